"""Fitting Dask arrays and frames: on the workers if there is a cluster, else here."""

# mypy: allow-untyped-calls

import itertools
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.delayed import delayed

from kentroid.blocks.kinds import stacked
from kentroid.blocks.parts import thread_count
from kentroid.core.options import Options
from kentroid.core.types import Matrix
from kentroid.engine import fitting
from kentroid.engine.chunks import LazyModel, as_chunks, weights_for
from kentroid.engine.inputs import MOST_ROWS, as_weights
from kentroid.engine.model import Model
from kentroid.errors import InputError
from kentroid.sources.base import Memory, Source
from kentroid.sources.cluster import Cluster, balance, workers_of
from kentroid.sources.disk import Disk
from kentroid.sources.held import Held
from kentroid.sources.host import allowed_memory
from kentroid.sources.scratch import Scratch


def fit(X: Any, options: Options, weights: Any, warning: type[Warning]) -> fitting.Fit:
    """`engine.fit` for a Dask collection. The labels are a lazy array, in the rows' chunks."""
    if _client() is not None:
        options.check_streamable()
    with source_of(X, weights, options.metric == "cosine", options.n_jobs) as source:
        result = fitting.fit(source, options, warning=warning)
    if options.limited:  # a row's label is then not always its nearest centre
        return replace(result, labels=da.from_array(result.labels, name=False))
    return replace(result, labels=LazyModel(result.model).predict(X))


@contextmanager
def source_of(X: Any, weights: Any, cosine: bool, n_jobs: int | None) -> Iterator[Source]:
    """The rows of a Dask collection, computed once. Nothing stays on the workers afterwards."""
    client = _client()
    if client is None:
        yield _here(as_chunks(X), weights, cosine, thread_count(n_jobs))
        return
    with closing(Spread(client, as_chunks(X), cosine, thread_count(n_jobs))) as source:
        source.load(weights, n_jobs if n_jobs and n_jobs > 0 else None)
        yield source


def _client() -> Any:
    """The cluster's client, if Dask would compute on one."""
    return getattr(get_scheduler(), "__self__", None)


def _first_rows(sizes: list[int]) -> list[int]:
    if not any(sizes):
        raise InputError("Found array with 0 sample(s) while a minimum of 1 is required.")
    return [0, *itertools.accumulate(sizes[:-1])]


def _here(X: Any, weights: Any, cosine: bool, threads: int) -> Source:
    """The chunks as one array if that is easily afforded; else with what is over on disk."""
    scratch, lock, room = Scratch(), threading.Lock(), allowed_memory() // 8

    def keep(chunk: Any) -> Any:
        nonlocal room
        with lock:
            room -= getattr(chunk, "nbytes", 0)
            return chunk if room >= 0 or not isinstance(chunk, np.ndarray) else scratch.keep(chunk)

    def computed(array: Any) -> list[Any]:
        task = delayed(keep, name="keep", pure=False)
        return list(delayed(list)([task(chunk) for chunk in array.to_delayed().flat]).compute(scheduler="threads"))

    chunks = computed(X)
    sizes = [chunk.shape[0] for chunk in chunks]
    starts = _first_rows(sizes)
    each = [None] * len(sizes) if weights is None else computed(weights_for(weights, sizes).astype(float))
    pieces = [(X, as_weights(w, n, start)) for X, w, n, start in zip(chunks, each, sizes, starts, strict=True) if n]
    if room < 0 or sum(sizes) > MOST_ROWS:
        return Disk(pieces, scratch, cosine, threads)
    joined = None if weights is None else np.concatenate([w for _, w in pieces if w is not None])
    return Memory(stacked([X for X, _ in pieces]), joined, cosine, threads)


class Spread(Cluster):
    """A piece for each chunk that has rows."""

    def __init__(self, client: Any, X: Any, cosine: bool, threads: int) -> None:
        super().__init__(client, X.dtype, cosine, threads)
        self._X = X

    def load(self, weights: Any, most_threads: int | None) -> None:
        """Compute the chunks, and even them out among the workers."""
        client, workers = self.client, workers_of(self.client)
        with self._computed(self._X) as chunks:
            with _released(client.map(_count_rows, chunks, pure=False)) as counts:
                sizes = client.gather(counts)
            starts, holders = _first_rows(sizes), client.who_has(chunks)
            homes = balance(sizes, [next(iter(holders.get(chunk.key, ())), None) for chunk in chunks], workers)
            with self._computed(None if weights is None else weights_for(weights, sizes)) as each:
                for i in np.flatnonzero(sizes):
                    arguments = chunks[i], each[i] if each else None, sizes[i], starts[i], self.cosine, most_threads
                    where = {"key": self.key(len(self.futures)), "workers": [homes[i]], "allow_other_workers": True}
                    self.futures.append(client.submit(_hold, *arguments, **where))
        for future in self.futures:
            if (error := future.exception()) is not None:
                raise error

    def _computed(self, array: Any) -> Any:
        """A future for each chunk, under keys that the caller's own futures do not share."""
        from distributed import futures_of

        if array is None:
            return _released([])
        own = array.map_blocks(_same, meta=array._meta, name=self.key(f"{array.ndim}d"))
        return _released(sorted(futures_of(self.client.persist(own)), key=lambda future: future.key[1:]))

    def replace(self, i: int) -> Any:
        raise InputError(
            "A worker was lost with rows that Dask cannot recompute, such as scattered ones. "
            "Build the input from files or by a function, and fit again."
        )

    def labels(self) -> Any:
        return LazyModel(Model(self.centers, self.space.scale, "cosine" if self.cosine else "euclidean")).predict(
            self._X
        )


@contextmanager
def _released(futures: list[Any]) -> Iterator[list[Any]]:
    try:
        yield futures
    finally:
        for future in futures:
            future.release()


def _same(chunk: Any) -> Any:
    return chunk


def _count_rows(chunk: Matrix) -> int:
    return int(chunk.shape[0])


def _hold(X: Matrix, weights: Any, n: int, first_row: int, cosine: bool, threads: int | None) -> Held:
    if X.shape[0] != n:
        raise InputError(
            f"The data changed during the fit: the chunk at row {first_row} had {n} rows, and now has {X.shape[0]}. "
            "Fit again once nothing is writing to it."
        )
    if isinstance(X, np.ndarray):
        X = np.ascontiguousarray(X)  # a frame's rows are strewn over its columns
    return Held(X, as_weights(weights, n, first_row), cosine, first_row, threads)
