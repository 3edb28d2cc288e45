"""Fitting a Dask array or frame: on the workers if there is a cluster, and otherwise in this process."""

# mypy: allow-untyped-calls

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from dask.base import get_scheduler

from kentroid.core.host import allowed_memory, thread_count
from kentroid.core.metric import METRICS, Metric
from kentroid.core.options import Options
from kentroid.core.types import Indices, Matrix
from kentroid.errors import InputError
from kentroid.inputs.arrays import MAX_BLOCK_ROWS, as_weights, stack_rows
from kentroid.sources.base import MemorySource, Source
from kentroid.sources.dask.chunks import as_row_chunks, chunked_labels, chunked_weights, identity, reduce_chunks
from kentroid.sources.dask.placement import busy_workers, place_blocks
from kentroid.sources.dask.source import DaskSource
from kentroid.sources.dask.worker import RemoteBlock
from kentroid.sources.disk import DiskSource, WeightedRows
from kentroid.sources.scratch import Scratch

# Without a cluster, chunks may take one part in this many of the memory, and the rest go to disk. Joining them doubles
# that, the fit adds as much again, and the program that made them needs its share.
_MEMORY_DIVISOR = 8


@contextmanager
def source_for_collection(X: Any, weights: Any, options: Options) -> Iterator[tuple[Source, Callable[[], Any]]]:
    """Compute the collection once. Yield it as a source, with a function that returns its labels as a Dask array.

    That array holds the labels themselves and not the recipe for them, which would keep the rows in a fitted model.
    """
    metric = METRICS[options.metric]
    threads = thread_count(options.n_jobs)
    client = getattr(get_scheduler(), "__self__", None)  # the scheduler is `Client.get` if there is a cluster
    if client is None:
        chunks = as_row_chunks(X)
        local, sizes = _compute_locally(chunks, weights, metric, threads)
        yield local, lambda: chunked_labels(_compact_labels(local), sizes, chunks)
        return
    options.check_streamable()
    chunks = as_row_chunks(X)
    with closing(DaskArraySource(client, chunks.dtype, metric, threads)) as remote:
        max_threads = options.n_jobs if options.n_jobs and options.n_jobs > 0 else None
        sizes = remote.load(chunks, weights, max_threads)
        yield remote, lambda: chunked_labels(_compact_labels(remote), sizes, chunks)


def _compact_labels(source: Source) -> Indices:
    """All the labels. With up to 256 clusters they take one byte a row."""
    assert source.swept_centers is not None
    return np.concatenate(source.each("compact_labels", len(source.swept_centers)))


def _first_rows(sizes: list[int]) -> list[int]:
    if not any(sizes):
        raise InputError("Found array with 0 sample(s) while a minimum of 1 is required.")
    return [0, *itertools.accumulate(sizes[:-1])]


def _compute_locally(X: Any, weights: Any, metric: Metric, threads: int) -> tuple[Source, list[int]]:
    """The chunks as one array if they are small enough, and else partly on disk. Also the rows in each chunk."""
    scratch = Scratch()
    lock = threading.Lock()
    bytes_left = allowed_memory() // _MEMORY_DIVISOR

    def compute(array: Any) -> list[Any]:
        """Each chunk is stored as soon as it is computed, so that they are never all in memory."""
        stored = {}

        def store(number: int, chunk: Any) -> int:
            nonlocal bytes_left
            with lock:
                bytes_left -= getattr(chunk, "nbytes", 0)
                stored[number] = scratch.copy_of(chunk) if bytes_left < 0 and isinstance(chunk, np.ndarray) else chunk
            return 0

        reduce_chunks(array, store).compute(scheduler="threads")
        return [stored.pop(number) for number in range(array.numblocks[0])]

    chunks = compute(X)
    sizes = [chunk.shape[0] for chunk in chunks]
    first_rows = _first_rows(sizes)
    chunk_weights = [None] * len(sizes) if weights is None else compute(chunked_weights(weights, sizes).astype(float))
    pieces = [
        WeightedRows(chunks[i], as_weights(chunk_weights[i], sizes[i], first_rows[i])) for i in np.flatnonzero(sizes)
    ]
    if bytes_left < 0 or sum(sizes) > MAX_BLOCK_ROWS:
        return DiskSource(pieces, scratch, metric, threads), sizes
    all_weights = None if weights is None else stack_rows([piece.weights for piece in pieces])
    return MemorySource.of(stack_rows([piece.X for piece in pieces]), all_weights, metric, threads), sizes


class DaskArraySource(DaskSource):
    """One block for each chunk that has rows. If a worker dies, Dask recomputes its blocks from the array's graph."""

    def load(self, X: Any, weights: Any, max_threads: int | None) -> list[int]:
        """Compute the chunks of `X`, spread them evenly over the workers, and return the rows in each."""
        client = self.client
        with self._persisted(X) as chunks:
            with _released(client.map(_count_rows, chunks, pure=False, **self._placement())) as counts:
                sizes: list[int] = client.gather(counts)
            first_rows = _first_rows(sizes)
            who_has = client.who_has(chunks)
            holders = [next(iter(who_has.get(chunk.key, ())), None) for chunk in chunks]
            places = place_blocks(sizes, holders, self.usable_workers())
            with self._persisted(None if weights is None else chunked_weights(weights, sizes)) as chunk_weights:
                for i in np.flatnonzero(sizes):
                    own_weights = chunk_weights[i] if chunk_weights else None
                    arguments = chunks[i], own_weights, sizes[i], first_rows[i], self.metric, max_threads
                    self.add_block(self.submit_to(places[i], _remote_block, *arguments), sizes[i], places[i])
        for future in self.futures:
            if (error := future.exception()) is not None:
                raise error
        return sizes

    def _placement(self) -> dict[str, Any]:
        """Keeps tasks off busy workers, behind whose work they would wait. Otherwise Dask places them."""
        if not busy_workers(self.client, self.prefix):
            return {}
        return {"workers": list(self.usable_workers()), "allow_other_workers": True}

    def _persisted(self, array: Any) -> Any:
        """A context with a future for each chunk. Their keys are new, so releasing them spares the caller's."""
        from distributed import futures_of

        if array is None:
            return _released([])
        renamed = array.map_blocks(identity, meta=array._meta, name=self.new_key())
        return _released(
            sorted(futures_of(self.client.persist(renamed, **self._placement())), key=lambda future: future.key[1:])
        )

    def resend(self, i: int) -> tuple[Any, str]:
        raise InputError(
            "A worker was lost with rows that Dask cannot recompute, such as scattered ones. "
            "Build the input from files or by a function, and fit again."
        )

    def labels(self) -> Any:
        return np.concatenate(self.each("labels"))


@contextmanager
def _released(futures: list[Any]) -> Iterator[list[Any]]:
    try:
        yield futures
    finally:
        for future in futures:
            future.release()


def _count_rows(chunk: Matrix) -> int:
    return int(chunk.shape[0])


def _remote_block(
    X: Matrix, weights: Any, n: int, first_row: int, metric: Metric, max_threads: int | None
) -> RemoteBlock:
    if X.shape[0] != n:
        raise InputError(
            f"The data changed during the fit: the chunk at row {first_row} had {n} rows, and now has {X.shape[0]}. "
            "Fit again once nothing is writing to it."
        )
    if isinstance(X, np.ndarray):
        X = np.ascontiguousarray(X)  # a frame is stored by column, and kernels read whole rows faster
    return RemoteBlock(X, as_weights(weights, n, first_row), metric, first_row, max_threads)
