"""A store for rows that arrive in pieces and may not fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.metric import Metric
from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.sources.base import DEFAULT_SAMPLE_BYTES, Source
from kentroid.sources.disk import DiskSource, WeightedRows
from kentroid.sources.scratch import Scratch

_MAX_BLOCK_BYTES = 256 << 20  # larger blocks were no faster on benchmarks/scale.py
_PACKED_BYTES = 4  # for each value, at most, in a screen's low-precision copy of the rows
_STATE_BYTES = 64  # for each row: its label, moves, bounds and temporary values


class RowStore:
    """`append` rows, which go to scratch files, and then pass the store to `engine.fit`.

    The fit keeps about `memory` bytes in use however many rows there are. Given the address of a Dask `scheduler`, it
    runs on that cluster's workers.
    """

    def __init__(self, memory: int = _MAX_BLOCK_BYTES, scheduler: str | None = None) -> None:
        self._memory = memory
        self._scheduler = scheduler
        self._scratch = Scratch()
        self._blocks: list[WeightedRows] = []
        self._filled = 0  # rows written to the last block

    @property
    def n_rows(self) -> int:
        return sum(len(block.X) for block in self._blocks[:-1]) + self._filled

    def append(self, X: NDArray[Any], weights: Floats | None = None) -> None:
        """Add rows (n, d). Every piece must have the first one's dtype and width, and have weights if that had."""
        rest = WeightedRows(X, weights)
        while len(rest.X):
            if not self._blocks or self._filled == len(self._blocks[-1].X):
                self._add_block(rest)
            first = self._blocks[0]
            assert X.dtype == first.X.dtype
            assert (weights is None) == (first.weights is None)
            target = self._blocks[-1].sliced(slice(self._filled, self._filled + len(rest.X)))
            count = len(target.X)
            self._scratch.write(target.X, rest.X[:count])
            if target.weights is not None and rest.weights is not None:
                self._scratch.write(target.weights, rest.weights[:count])
            self._filled += count
            rest = rest.sliced(slice(count, None))

    def _add_block(self, like: WeightedRows) -> None:
        d = like.X.shape[1]
        row_bytes = d * (like.X.itemsize + _PACKED_BYTES) + _STATE_BYTES
        n = max(min(self._memory, _MAX_BLOCK_BYTES) // row_bytes // 64, 1) * 64
        weights = None if like.weights is None else self._scratch.reserve((n,), np.float64)
        self._blocks.append(WeightedRows(self._scratch.reserve((n, d), like.X.dtype), weights))
        self._filled = 0

    @contextmanager
    def source(self, metric: Metric, threads: int) -> Iterator[Source]:
        """The rows as a source, not yet opened."""
        if not self._blocks:
            raise InputError("There are no rows to cluster. Give at least one.")
        pieces = [*self._blocks[:-1], self._blocks[-1].sliced(slice(self._filled))]
        sample_bytes = min(DEFAULT_SAMPLE_BYTES, self._memory // 2)  # a sample exists twice while it is joined
        if self._scheduler is None:
            yield DiskSource(pieces, self._scratch, metric, threads, sample_bytes)
            return
        if not (find_spec("dask") and find_spec("distributed")):
            raise InputError(
                "A scheduler needs Dask, which is not installed. Install it with: pip install 'kentroid[dask]'"
            )
        from kentroid.sources.dask.from_store import scattered

        with scattered(self._scheduler, pieces, self._scratch, metric, threads, sample_bytes) as source:
            yield source
