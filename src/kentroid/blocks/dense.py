"""A block of dense rows, read in place whatever their dtype and memory layout.

The timings here are estimates from an AMD Zen 5, tuned on `benchmarks/engine.py`. They choose kernels and divide work
among threads, and never change a label.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.base import Block, HartiganMoves
from kentroid.blocks.parts import count_parts, part_size
from kentroid.blocks.screens import Keep, Screen, bounded, elkan, hamerly, kdtree
from kentroid.blocks.screens.bounded import MemoryBudget
from kentroid.blocks.screens.brute_force import BruteForceScreen
from kentroid.blocks.screens.hamerly import HamerlyScreen
from kentroid.blocks.screens.packed import MAX_COLUMNS
from kentroid.blocks.screens.yinyang import YinyangScreen
from kentroid.core.metric import Metric
from kentroid.core.space import ColumnStats, Space
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import hartigan, pairwise, reductions, sums
from kentroid.kernels.quantization import Quantization, quantization_around
from kentroid.kernels.rows import NO_VALUES, batch_bytes, dense_rows
from kentroid.kernels.runtime.jit import Compiled
from kentroid.kernels.runtime.threadpool import parallel_for

_MAX_BRUTE_FORCE = 40_000  # n * k * (6 + d), about 10 microseconds: less than preparing any other screen
_MAX_VECTOR_BRUTE_FORCE = 120_000  # the same for under 8 columns, where it takes 8 rows at a time
_REPEATED_SHARE = 0.3  # of those for a fit, whose many sweeps share the preparing
_MIN_KDTREE_CENTERS = 2048
_PAIR_NS = 0.5  # for each pair of centres in a sweep with Hamerly's bounds, on one thread
_BOUNDED_ROW_NS = 15  # and for each row
_MIN_PASS_ROWS = 1024  # in a part of a simple pass over the rows
_MAX_STATS_PARTS = 16  # their statistics are merged in Python
_QUANTIZATION_ROWS = 32  # evenly spaced rows whose median is the origin
_MAX_HARTIGAN_PASSES = 12  # tuned on benchmarks/search.py


class DenseBlock(Block):
    def __init__(
        self, X: NDArray[Any], weights: Floats | None, metric: Metric, threads: int, first_row: int, keep: Keep
    ) -> None:
        super().__init__(X, weights, metric, threads, first_row, keep)
        self.rows = dense_rows(X)
        self._read_ns = 0.8 + 0.2 * self.d  # to read one row
        self._pass_size = max(part_size(self.n, self._read_ns), _MIN_PASS_ROWS)
        if metric.normalizes_rows:
            self._normalize_rows()

    @property
    def values_per_row(self) -> float:
        return self.d

    def stored_values(self, row: int) -> NDArray[Any]:
        return self.X[row]  # type: ignore[no-any-return]

    def take(self, index: Indices) -> Floats:
        rows = np.ascontiguousarray(self.matrix_of(index), np.float64)
        return rows * self.rows.factors[index, None] if len(self.rows.factors) else rows

    def _run_pass(self, kernel: Compiled, size: int, *arguments: Any, extra_ns: float = 0.0) -> None:
        """Run a kernel over all the rows in parts of `size`. It spends `extra_ns` on a row besides reading it."""
        scratch_bytes = 2 * batch_bytes(self.rows.padded)
        total_ns = self.n * (self._read_ns + extra_ns)
        parts = count_parts(self.n, size)
        parallel_for(kernel, self.threads, parts, total_ns, scratch_bytes, self.rows, size, *arguments)

    def column_stats(self) -> ColumnStats:
        size = max(self._pass_size, count_parts(self.n, _MAX_STATS_PARTS))
        starts = range(0, self.n, size)
        found = np.empty((len(starts), 5, self.rows.padded))
        self._run_pass(reductions.column_stats, size, self.kernel_weights, found)
        with np.errstate(all="ignore"):  # `Space.of` refuses values that overflow
            parts = map(self._part_stats, (slice(start, start + size) for start in starts), found[:, :, : self.d])
            return functools.reduce(operator.add, parts)

    def _part_stats(self, rows: slice, found: Floats) -> ColumnStats:
        """The statistics of one part, from the kernel's sums of offsets from the part's first value."""
        low, high, first, offsets, squared_offsets = found
        if not np.isfinite(offsets).all():
            finite = np.isfinite(self.X[rows]).all(axis=1)
            if not finite.all():
                self.raise_not_finite(rows.start + int(finite.argmin()))
        if self.weights is None:
            count = min(rows.stop, self.n) - rows.start
            weight = float(count)
        else:
            count = int(np.count_nonzero(self.weights[rows]))
            weight = float(self.weights[rows].sum())
        shift = offsets / weight
        return ColumnStats(count, weight, low, high, first + shift, np.maximum(squared_offsets - offsets * shift, 0))

    def assigned_distances(self, centers: Floats, scale: Floats, labels: Ints, out: Floats = NO_VALUES) -> float:
        totals = np.empty(count_parts(self.n, self._pass_size))
        arguments = self.kernel_weights, scale, centers, labels, totals, out
        self._run_pass(reductions.assigned_distances, self._pass_size, *arguments)
        return float(totals.sum())

    def prepare_pairwise(
        self, centers: Floats, quantization: Quantization, dtype: np.dtype[Any], rough: bool
    ) -> Callable[["DenseBlock", NDArray[Any]], None]:
        float32_suffices = dtype == np.float32 and self.d > 32 and 1e-20 < quantization.unit < 1e30
        panels = pairwise.allocate_panels(len(centers), self.d, np.float32 if rough or float32_suffices else np.float64)
        pairwise.pack_centers(centers, quantization, panels)
        # A distance that is this small beside the norms has lost digits to cancellation, and is computed directly.
        cancelled = 2.0**-4 if float32_suffices and not rough else 2.0**-12
        extra_ns = len(centers) * (0.05 + 0.01 * self.d)

        def fill(block: DenseBlock, out: NDArray[Any]) -> None:
            size = part_size(block.n, extra_ns + block._read_ns)
            arguments = centers, quantization, panels, cancelled, not rough, out
            block._run_pass(pairwise.pairwise_distances, size, *arguments, extra_ns=extra_ns)

        return fill

    def quantization(self, space: Space) -> Quantization:
        if self.weights is None or self.weights.all():
            index = np.arange(0, self.n, self.n // _QUANTIZATION_ROWS + 1)
        else:
            counted = np.flatnonzero(self.weights)
            index = counted[:: len(counted) // _QUANTIZATION_ROWS + 1]
        points = self.take(index) if len(index) else space.origin[None]
        return quantization_around(points, space.scale, space.extent)

    def screen_kind(self, k: int, bounded: bool) -> str:
        """The fastest screen for this shape. The thresholds are where their timings crossed.

        "yinyang" stands for all that work on packed rows: also Elkan's screen, and without bounds the flat search.
        """
        n, d = self.X.shape
        max_work = _MAX_BRUTE_FORCE if d >= 8 else _MAX_VECTOR_BRUTE_FORCE
        if n * k * (6 + d) <= (max_work * _REPEATED_SHARE if bounded else max_work):
            return "brute force"
        if d < 7 and self._kdtree_pays(k, bounded):
            return "k-d tree"
        if d < 7 or d > MAX_COLUMNS:
            return "hamerly"
        if d < 64 and n * k * d < 2e6:  # too little work to repay packing the rows
            return "hamerly"
        if not bounded:
            return "yinyang" if d >= (96 if k > 16 else 112) or (d >= 12 and k * d >= 9000) else "hamerly"
        can_cache_packed_rows = d * (self.X.itemsize - 3) >= 24  # an int16 copy fits the memory budget
        # The copy is read in place of the rows, which saves more the wider their dtype is.
        groups_pay = k * d >= 6000 or k * (d - 16) >= (2800 / self.X.itemsize if can_cache_packed_rows else 2000)
        return "yinyang" if groups_pay else "hamerly"

    def _kdtree_pays(self, k: int, bounded: bool) -> bool:
        """Whether the tree is quicker than Hamerly's screen, which with bounds compares all pairs of centres."""
        by_hamerly = _PAIR_NS * k * k / self.n + _BOUNDED_ROW_NS if bounded else hamerly.row_ns(k, self.d)
        return k >= _MIN_KDTREE_CENTERS and kdtree.row_ns(k, self.d) < by_hamerly

    def new_screen(self, quantization: Quantization, k: int, bounded_rows: int, once: bool = False) -> Screen:
        kind = self.screen_kind(k, bounded_rows > 0 and not once)
        if kind == "yinyang":
            budget = MemoryBudget(bounded_rows, self.d, self.d * self.X.itemsize)
            if not once and elkan.pays(k, budget):
                return elkan.ElkanScreen(quantization, k, budget, self.threads, self.keep)
            return YinyangScreen(quantization, k, budget, once, self.threads, self.keep)
        if kind == "hamerly":
            return HamerlyScreen(quantization, k, self.d, bounded_rows, self.threads, self.keep)
        if kind == "k-d tree":
            return kdtree.KdTreeScreen(quantization, self.keep)
        return BruteForceScreen(quantization)

    def row_cost(self, k: int) -> float:
        return min(bounded.row_ns(k, self.d), hamerly.row_ns(k, self.d))

    def hartigan_moves(self, space: Space) -> HartiganMoves | None:
        return functools.partial(self._run_hartigan, space.padded_scale)

    def _run_hartigan(self, scale: Floats, partition: hartigan.Partition, min_gain: float) -> float:
        scratch = np.empty(batch_bytes(self.rows.padded), np.uint8)
        candidates = np.arange(self.n, dtype=np.int32)
        total_gain = 0.0
        for _ in range(_MAX_HARTIGAN_PASSES):
            n_close, gain = hartigan.quick_transfer(
                scratch, self.rows, self.kernel_weights, scale, partition, candidates
            )
            candidates = candidates[:n_close]  # later passes look only at rows that came close to moving
            total_gain += gain
            if gain <= min_gain:
                break
        return total_gain

    def apply_moves(self, table: Floats, space: Space, labels: Ints, moves: Ints, counts: Ints, size: int) -> None:
        n_moved = sum(counts.tolist())
        if not n_moved:
            return
        k = len(table)
        total_ns = n_moved * (5 + 2 * self._read_ns)

        # Many moves are divided among several tables, which are added up afterwards. Their number must not depend on
        # the threads, or the rounding would.
        n_tables = min(int(total_ns / 30_000), n_moved // (64 * k), len(counts), 32)
        cluster_ranges = 1
        if self.d > 32:  # tables of long rows are large, so threads also share one, each taking a range of clusters
            n_tables = min(n_tables, self.X.nbytes // (40 * table.nbytes))
            if total_ns > 50_000:
                cluster_ranges = min(count_parts(self.threads, max(n_tables, 1)), k)
        tables = np.zeros((n_tables, *table.shape)) if n_tables > 1 else table[None]

        parallel_for(
            sums.apply_moves,
            self.threads,
            len(tables) * cluster_ranges,
            total_ns,
            batch_bytes(self.rows.padded),
            self.rows,
            self.kernel_weights,
            space.padded_origin,
            space.padded_scale,
            labels,
            moves,
            counts,
            size,
            cluster_ranges,
            tables,
        )
        if n_tables > 1:
            table += tables.sum(axis=0)
