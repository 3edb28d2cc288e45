"""A block of sparse rows, which are never made dense."""

import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.base import Block, Screen
from kentroid.blocks.parts import count_parts, frame_around, part_size
from kentroid.core.space import Summary
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.errors import InputError
from kentroid.kernels import sparse, sparse_rows
from kentroid.kernels.rows import DTYPES, NO_VALUES
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.jit import Compiled
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers, Quantization
from kentroid.kernels.sparse import GROUP
from kentroid.kernels.sparse_rows import DRIFT, LENGTH, SparseCenters, SparseRows


def _rows_of(X: Matrix) -> SparseRows:
    starts, columns = np.require(X.indptr, np.int64, ["C", "W"]), np.require(X.indices, np.int32, ["C", "W"])
    address, (n, d) = X.data.__array_interface__["data"][0], X.shape
    longest = int(np.diff(starts).max(initial=0))
    return SparseRows(address, X.dtype.itemsize, DTYPES.index(X.dtype), n, d, longest, starts, columns, NO_VALUES)


def _new_plan(k: int, d: int, scale: Floats, unit: float, dtype: Any) -> SparseCenters:
    """A plan for `k` centres, whose table has `d` lines and starts on a cache line."""
    step = count_parts(k, GROUP) * GROUP
    room = np.zeros(d * step + CACHE_LINE, dtype)
    skip = -room.ctypes.data % CACHE_LINE // room.itemsize
    table, epsilon = room[skip : skip + d * step].reshape(d, step), float(np.finfo(dtype).eps) / 2
    return SparseCenters(table, np.zeros((5, step)), scale, unit, bool((scale != 1).any()), epsilon)


def _frame_plan(k: int, d: int, frame: Quantization, dtype: Any) -> SparseCenters:
    return _new_plan(k, d, frame.scale[:d], frame.unit, dtype)


def _lay_out(centers: Floats, plan: SparseCenters, threads: int) -> None:
    parallel_for(sparse.pack_centers, threads, count_parts(len(centers), GROUP), centers.size, 0, centers, plan)


def _row_cost(rows: SparseRows, k: int) -> float:
    return 30 + k + float(rows.starts[-1]) / max(rows.n, 1) * (1 + k / GROUP)


def _scratch(rows: SparseRows, k: int) -> int:
    return 8 * (rows.d + 3 * (rows.longest + k + GROUP))


class SparseScreen:
    """Centres ready for `kernels.sparse`, and one bound a row that carries over from sweep to sweep."""

    def __init__(self, frame: Quantization, k: int, d: int, bounded_rows: int, threads: int) -> None:
        self.frame, self._threads = frame, threads
        self._plan = _frame_plan(k, d, frame, np.float32)
        self._gaps, self._losses = np.zeros(bounded_rows, np.float32), NO_VALUES

    def rearrange(self, origins: Indices) -> None:
        old, k = self._plan, len(origins)
        self._plan = _frame_plan(k, len(old.table), self.frame, np.float32)
        self._plan.table[:, :k] = old.table.take(origins, axis=1)
        self._plan.notes[LENGTH, :k] = np.where(origins < 0, np.inf, old.notes[LENGTH, origins])

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        _lay_out(centers, self._plan, self._threads)
        drifts = self._plan.notes[DRIFT, : len(centers)]
        second, most = np.sort(np.append(drifts, 0))[-2:]
        self._losses = drifts + np.where(drifts == most, second, most)

    def assign(self, rows: SparseRows, centers: Floats, record: LabelBuffers, threads: int) -> int:
        k, arguments = len(centers), (rows, centers, self._plan, record, self._gaps, self._losses)
        parallel_for(
            sparse.assign, threads, len(record.counts), rows.n * _row_cost(rows, k), _scratch(rows, k), *arguments
        )
        return int(record.work[:, 0].sum()) * k


class SparseBlock(Block):
    """`X` is a CSR matrix, whose columns may come in any order, and twice in a row."""

    rows: SparseRows

    def __init__(self, X: Matrix, weights: Floats | None, cosine: bool, threads: int, first_row: int = 0) -> None:
        super().__init__(X, weights, threads, first_row)
        self.rows = _rows_of(X)
        self._read_cost = _row_cost(self.rows, 0)
        found = np.full(2, -1, np.int32)
        self._pass(sparse_rows.check_columns, found)
        if (row := found[sparse_rows.OUTSIDE]) >= 0:
            raise InputError(f"Row {first_row + row} names a column outside the sparse matrix. Build the matrix again.")
        if found[sparse_rows.REPEATED] >= 0:
            self.X = type(X)((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)
            self.X.sum_duplicates()
            self.rows = _rows_of(self.X)
        if cosine:
            self.see_directions()

    def stored(self, row: int) -> NDArray[Any]:
        return self.X.data[self.rows.starts[row] : self.rows.starts[row + 1]]  # type: ignore[no-any-return]

    def _pass(self, work: Compiled, *arguments: Any, k: int = 0, size: int = 0) -> None:
        cost = _row_cost(self.rows, k)
        size = size or part_size(self.n, cost)
        parts = count_parts(self.n, size)
        parallel_for(work, self.threads, parts, self.n * cost, _scratch(self.rows, k), self.rows, size, *arguments)

    def describe(self) -> Summary:
        pieces = min(int(self.rows.starts[-1]) // (64 * self.d + 50_000), 16) or 1
        size = count_parts(self.n, pieces) or 1
        starts = range(0, self.n, size)
        found = np.zeros((len(starts), self.d, 8))
        self._pass(sparse_rows.column_stats, self.weights, found, size=size)
        if not np.isfinite(found[:, :, 4]).all() and not (finite := np.isfinite(self.X.data)).all():
            self.refuse(int(np.searchsorted(self.rows.starts, finite.argmin(), "right")) - 1)
        with np.errstate(all="ignore"):  # the space refuses a scale that overflows
            parts = map(self._with_zeros, (slice(start, start + size) for start in starts), found)
            return functools.reduce(operator.add, parts, Summary(0, 0.0, *np.zeros((4, self.d))))

    def _with_zeros(self, rows: slice, found: Floats) -> Summary:
        """The summary of some rows, from that of their stored values."""
        counts, low, high, first, offsets, squares, stored, stored_rest = found.T
        count = len(range(self.n)[rows])
        weight, rest = float(count), 0.0
        if len(self.weights):
            weights = self.weights[rows].tolist()
            count, weight = count - weights.count(0), math.fsum(weights)
            rest = math.fsum([*weights, -weight])
        gaps = counts < count
        zeros = np.where(gaps, np.maximum((weight - stored) + (rest - stored_rest), 0), 0)
        shift = np.divide(offsets, stored, out=np.zeros(self.d), where=counts > 0)
        middle, share_stored = first + shift, stored / (stored + zeros)
        scatter = np.maximum(squares - offsets * shift, 0) + middle * middle * share_stored * zeros
        low, high = np.where(gaps, np.minimum(low, 0), low), np.where(gaps, np.maximum(high, 0), high)
        return Summary(count, weight, low, high, middle * share_stored, scatter)

    def take(self, index: Indices) -> Floats:
        rows = self.X[index].astype(np.float64)
        if len(self.rows.factors):
            rows.data *= np.repeat(self.rows.factors[index], np.diff(rows.indptr))
        return rows.toarray()  # type: ignore[no-any-return]

    def measure(self, centers: Floats, scale: Floats, labels: Ints, each: Floats = NO_VALUES) -> float:
        plan, each = _new_plan(len(centers), 0, scale, 1.0, np.float32), each if len(each) else np.empty(self.n)
        _lay_out(centers, plan, self.threads)
        order = np.argsort(labels.astype(np.uint16), kind="stable").astype(np.int32)  # keeps one centre in the cache
        self._pass(sparse_rows.assigned_distances, centers, plan, labels, order, each)
        return float(self.weigh(each.copy()).sum())

    def distances(self, centers: Floats, frame: Quantization, out: NDArray[Any], rough: bool) -> None:
        single = out.dtype == np.float32
        plan = _frame_plan(len(centers), self.d, frame, out.dtype)
        _lay_out(centers, plan, self.threads)
        tolerance = 1e-3 if rough else 1e-4 if single else 1e-10
        self._pass(sparse.pairwise_distances, centers, plan, tolerance, not rough, out, k=len(centers))

    def frame(self) -> Quantization:
        return frame_around(np.zeros((1, self.d)), self.space.scale, self.space.extent)

    def new_screen(self, frame: Quantization, centers: Floats, bounded_rows: int) -> Screen:
        return SparseScreen(frame, len(centers), self.d, bounded_rows, self.threads)

    def row_cost(self, k: int) -> float:
        return _row_cost(self.rows, k)

    def transfer(self, table: Floats, labels: Ints, moves: Ints, counts: Ints, size: int) -> None:
        shares, cost = min(4 * self.threads, len(table)), int(counts.sum()) * 4 * self._read_cost
        arguments = self.rows, self.weights, self.space.base, self.space.scale, labels, moves, counts, size, shares
        parallel_for(sparse_rows.apply_moves, self.threads, shares, cost, 8 * self.rows.longest, *arguments, table)
