"""Out-of-core k-means: rows in scratch files, of which one block at a time is in memory.

A block's labels, bounds and sums are in the scratch files too, so the peak of memory does not grow with the rows.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.factory import block_of
from kentroid.blocks.screens import keep_in_memory
from kentroid.core.metric import Metric
from kentroid.core.types import Floats, Matrix
from kentroid.sources.base import DEFAULT_SAMPLE_BYTES, Source
from kentroid.sources.scratch import Scratch, ScratchArrays
from kentroid.sources.shard import Shard, ShardWork


class WeightedRows(NamedTuple):
    X: Matrix  # (n, d)
    weights: Floats | None  # (n,)

    def sliced(self, rows: slice) -> "WeightedRows":
        return WeightedRows(self.X[rows], None if self.weights is None else self.weights[rows])

    def release(self, scratch: Scratch) -> None:
        """Give back the memory behind whichever of the arrays are in `scratch`."""
        for array in self:
            if isinstance(array, np.ndarray):
                scratch.release(array)


class DiskSource(Source):
    """One block for each of the `pieces`. A piece that is not in `scratch` stays in memory, with its state."""

    def __init__(
        self,
        pieces: Sequence[WeightedRows],
        scratch: Scratch,
        metric: Metric,
        threads: int,
        sample_bytes: int = DEFAULT_SAMPLE_BYTES,
    ) -> None:
        first_rows = [0, *itertools.accumulate(piece.X.shape[0] for piece in pieces)]
        dtype = np.result_type(*{piece.X.dtype for piece in pieces})
        super().__init__(first_rows[-1], len(pieces), dtype, metric, threads, sample_bytes)
        self._scratch = scratch
        self._pieces = pieces
        self._state = [ScratchArrays(scratch) for _ in pieces]
        self._shards = []
        for i, (X, weights) in enumerate(pieces):
            keep = self._state[i].keep if scratch.holds(X) else keep_in_memory
            self._shards.append(Shard(block_of(X, weights, metric, threads, first_rows[i], keep)))
            self._release(i)

    def _release(self, i: int) -> None:
        self._pieces[i].release(self._scratch)
        self._state[i].release()

    def visit(self, work: ShardWork) -> Iterator[Any]:
        """A generator, so that the caller can reduce each result before the block's memory is released."""
        for i, shard in enumerate(self._shards):
            yield work(shard)
            self._release(i)

    def labels(self) -> "ChainedArray":
        return ChainedArray(self.each("labels"), self._scratch)


class ChainedArray:
    """Several arrays on disk, read as if joined end to end. A slice is a copy in memory."""

    def __init__(self, arrays: Sequence[NDArray[Any]], scratch: Scratch) -> None:
        self.arrays = arrays
        self._scratch = scratch
        self._starts = [0, *itertools.accumulate(map(len, arrays))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError(f"Labels on disk are read in slices such as [100:200], not by {rows!r}.")
        start, stop, _ = rows.indices(len(self))
        # At least one array takes part, so that an empty slice has the right dtype and shape.
        first = min(bisect.bisect_right(self._starts, start), len(self.arrays)) - 1
        end = max(bisect.bisect_left(self._starts, stop), first + 1)
        parts = [
            array[max(start - offset, 0) : max(stop - offset, 0)]
            for array, offset in zip(self.arrays[first:end], self._starts[first:end], strict=True)
        ]
        copy = np.concatenate(parts)
        for part in parts:
            self._scratch.release(part)
        return copy
