"""A block of sparse rows in CSR format. The rows are never made dense; the centres are dense."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.base import Block
from kentroid.blocks.parts import count_parts, part_size
from kentroid.blocks.screens import Keep, Screen
from kentroid.blocks.screens import sparse as screen
from kentroid.core.metric import Metric
from kentroid.core.space import ColumnStats, Space
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.errors import InputError
from kentroid.kernels import sparse, sparse_rows
from kentroid.kernels.quantization import Quantization, quantization_around
from kentroid.kernels.rows import DTYPES, NO_VALUES
from kentroid.kernels.runtime.jit import Compiled
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.sparse_rows import SparseRows

_MAX_STATS_PARTS = 16  # each needs a table of 64 bytes a column, and they are merged in Python

# The relative error allowed in a squared distance before it is recomputed without the expansion that cancels.
_ROUGH_TOLERANCE = 1e-3
_FLOAT32_TOLERANCE = 1e-4
_FLOAT64_TOLERANCE = 1e-10


def _sparse_rows(X: Matrix) -> SparseRows:
    starts = np.require(X.indptr, np.int64, ["C", "W"])
    columns = np.require(X.indices, np.int32, ["C", "W"])
    address = X.data.__array_interface__["data"][0]
    longest = int(np.diff(starts).max(initial=0))
    n, d = X.shape
    return SparseRows(address, X.dtype.itemsize, DTYPES.index(X.dtype), n, d, longest, starts, columns, NO_VALUES)


class SparseBlock(Block):
    """The column indices of a row may be in any order. If one is repeated, the block works on a summed copy."""

    rows: SparseRows

    def __init__(
        self, X: Matrix, weights: Floats | None, metric: Metric, threads: int, first_row: int, keep: Keep
    ) -> None:
        super().__init__(X, weights, metric, threads, first_row, keep)
        self.rows = _sparse_rows(X)
        problems = np.full(2, -1, np.int32)  # for each kind of problem, a row that has it
        self._run_pass(sparse_rows.check_columns, problems)
        if (row := problems[sparse_rows.OUTSIDE]) >= 0:
            raise InputError(f"Row {first_row + row} names a column outside the sparse matrix. Build the matrix again.")
        if problems[sparse_rows.REPEATED] >= 0:
            self.X = type(X)((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)
            self.X.sum_duplicates()
            self.rows = _sparse_rows(self.X)
        if metric.normalizes_rows:
            self._normalize_rows()

    @property
    def values_per_row(self) -> float:
        return float(self.rows.starts[-1]) / max(self.n, 1)

    def stored_values(self, row: int) -> NDArray[Any]:
        return self.X.data[self.rows.starts[row] : self.rows.starts[row + 1]]  # type: ignore[no-any-return]

    def take(self, index: Indices) -> Floats:
        out = np.zeros((len(index), self.d))
        values = np.empty(self.rows.max_row_length + 8)
        sparse_rows.densify(self.rows, np.asarray(index, np.int64) % self.n, values, out)
        return out

    def _run_pass(self, kernel: Compiled, *arguments: Any, k: int = 0, size: int = 0) -> None:
        """Run a kernel that compares each row with `k` centres, in parts of `size` rows or of a suitable size."""
        row_ns = self.row_cost(k)
        size = size or part_size(self.n, row_ns)
        scratch_bytes = screen.scratch_bytes(self.rows, k)
        parts = count_parts(self.n, size)
        parallel_for(kernel, self.threads, parts, self.n * row_ns, scratch_bytes, self.rows, size, *arguments)

    def column_stats(self) -> ColumnStats:
        # A part must hold enough values to repay clearing and merging its table.
        n_parts = int(self.rows.starts[-1]) // (64 * self.d + 50_000)
        size = count_parts(self.n, min(max(n_parts, 1), _MAX_STATS_PARTS)) or 1
        starts = range(0, self.n, size)
        found = np.zeros((len(starts), self.d, 8))
        self._run_pass(sparse_rows.column_stats, self.kernel_weights, found, size=size)
        offsets = found[:, :, 4]
        if not np.isfinite(offsets).all():
            finite = np.isfinite(self.X.data)
            if not finite.all():
                self.raise_not_finite(int(np.searchsorted(self.rows.starts, finite.argmin(), "right")) - 1)
        with np.errstate(all="ignore"):  # `Space.of` refuses values that overflow
            parts = map(self._part_stats, (slice(start, start + size) for start in starts), found)
            return functools.reduce(operator.add, parts, ColumnStats.empty(self.d))

    def _part_stats(self, rows: slice, found: Floats) -> ColumnStats:
        """The statistics of one part, from those of its stored values (d, 8) and the implicit zeros."""
        n_stored, low, high, first, offsets, squared_offsets, stored_weight, stored_weight_error = found.T
        count = len(range(self.n)[rows])
        weight = float(count)
        weight_error = 0.0
        if self.weights is not None:
            weights = self.weights[rows].tolist()
            count -= weights.count(0)
            weight = math.fsum(weights)
            weight_error = math.fsum([*weights, -weight])

        # The weight of the zeros is a difference of two sums, so both come with their rounding errors.
        has_zeros = n_stored < count
        zero_weight = (weight - stored_weight) + (weight_error - stored_weight_error)
        zero_weight = np.where(has_zeros, np.maximum(zero_weight, 0), 0)
        stored_share = stored_weight / (stored_weight + zero_weight)

        shift = np.divide(offsets, stored_weight, out=np.zeros(self.d), where=n_stored > 0)
        stored_mean = first + shift
        scatter = np.maximum(squared_offsets - offsets * shift, 0)
        scatter += stored_mean * stored_mean * stored_share * zero_weight
        low = np.where(has_zeros, np.minimum(low, 0), low)
        high = np.where(has_zeros, np.maximum(high, 0), high)
        return ColumnStats(count, weight, low, high, stored_mean * stored_share, scatter)

    def assigned_distances(self, centers: Floats, scale: Floats, labels: Ints, out: Floats = NO_VALUES) -> float:
        if not len(out):
            out = np.empty(self.n)
        norms = screen.center_norms(centers, scale, self.threads)
        # Visiting the rows cluster by cluster keeps one dense centre in the cache. 16 bits make it a radix sort.
        order = np.argsort(labels.astype(np.uint16), kind="stable").astype(np.int32)
        self._run_pass(sparse_rows.assigned_distances, centers, norms, labels, order, out)
        return float(self.weigh(out.copy()).sum())

    def prepare_pairwise(
        self, centers: Floats, quantization: Quantization, dtype: np.dtype[Any], rough: bool
    ) -> Callable[["SparseBlock", NDArray[Any]], None]:
        table = screen.quantized_table(len(centers), self.d, quantization, dtype)
        screen.pack_centers(centers, table, self.threads)
        tolerance = _FLOAT32_TOLERANCE if dtype == np.float32 else _FLOAT64_TOLERANCE
        if rough:
            tolerance = _ROUGH_TOLERANCE

        def fill(block: SparseBlock, out: NDArray[Any]) -> None:
            block._run_pass(sparse.pairwise_distances, centers, table, tolerance, not rough, out, k=len(centers))

        return fill

    def quantization(self, space: Space) -> Quantization:
        return quantization_around(np.zeros((1, self.d)), space.scale, space.extent)  # a shift would fill the zeros

    def new_screen(self, quantization: Quantization, k: int, bounded_rows: int, once: bool = False) -> Screen:
        return screen.SparseScreen(quantization, k, self.d, bounded_rows, self.threads)

    def row_cost(self, k: int) -> float:
        return screen.row_cost(self.rows, k)

    def apply_moves(self, table: Floats, space: Space, labels: Ints, moves: Ints, counts: Ints, size: int) -> None:
        cluster_ranges = min(4 * self.threads, len(table))  # threads share the table, each taking a range of clusters
        parallel_for(
            sparse_rows.apply_moves,
            self.threads,
            cluster_ranges,
            int(counts.sum()) * 4 * self.row_cost(0),
            8 * self.rows.max_row_length,
            self.rows,
            self.kernel_weights,
            space.origin,
            space.scale,
            labels,
            moves,
            counts,
            size,
            cluster_ranges,
            table,
        )
