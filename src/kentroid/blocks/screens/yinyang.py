"""The screen for rows of many columns: it groups the centres, and holds the arrays of `kernels.yinyang`.

Its bounds and its cache of packed rows are sized so that a whole fit needs no more than 32 bytes a row plus three
quarters of the input's size. The timings are from an AMD Zen 5, on `benchmarks/embeddings.py`.
"""

import numpy as np

from kentroid.blocks.parts import count_parts, round_up
from kentroid.blocks.screens import Keep
from kentroid.blocks.screens.packed import choose_tile, new_packed_centers, pack_centers
from kentroid.core.dots import dots
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import yinyang
from kentroid.kernels.packing import PackedCenters, packed_length
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import MAX_LANES, DenseRows
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers
from kentroid.kernels.yinyang import CenterGroups, YinyangState

_MAX_GROUPS = 128
_MIN_GROUP_PANELS = 2  # a tile of two panels multiplies twice as fast as a tile of one
_MAX_GROUPS_FOR_ONE_SWEEP = 8  # their bounds serve only the renumbering that may follow
_MIN_GROUP_BYTES = 16  # of lower bounds for each row, whatever the budget
_MIN_INT8_COLUMNS = 64
_MIN_INT8_CENTERS = 2048  # with bounds, which int8's wide margins weaken
_MIN_INT8_CENTERS_FOR_ONE_SWEEP = 256
_MIN_SCORED_SHARE = 0.2  # of all distances: below it, a sweep's time goes to bookkeeping

# The memory budget.
_INPUT_SHARE = 0.72  # of the three quarters, with a little left for the kernels' scratch memory
_OTHER_ROW_BYTES = 40  # labels, moves, and the arrays that seeding and sampling hold for a while
_ROW_ALLOWANCE = 32  # counted only for short rows; for long ones it is left as a safety margin
_MAX_SHORT_COLUMNS = 64
_CENTER_BYTES = 60  # for each value of a centre: a fit holds several copies
_MIN_BUDGET = 1 << 18  # bytes, however small the input

_POWER_ITERATIONS = 2  # towards the principal axis, which need only be rough


def row_ns(k: int, d: int) -> float:
    """Estimated nanoseconds to compare one row with `k` centres."""
    return 5 + 0.08 * d + count_parts(k, LANES) * (1.5 + 0.08 * d)


class YinyangScreen:
    def __init__(
        self, quantization: Quantization, k: int, d: int, n: int, row_bytes: int, once: bool, threads: int, keep: Keep
    ) -> None:
        """`n` rows take `row_bytes` each in the input. `once` says that the centres will not move."""
        self._quantization = quantization
        self._n = n
        self._d = d
        self._threads = threads
        self._keep = keep
        min_int8_centers = _MIN_INT8_CENTERS_FOR_ONE_SWEEP if once else _MIN_INT8_CENTERS
        self._tile = choose_tile(int8_pays=d >= _MIN_INT8_COLUMNS and k >= min_int8_centers)
        self._scored_share = 1.0  # of all distances, in the last sweep
        self._arrays: tuple[PackedCenters, CenterGroups, YinyangState] | None = None

        self._max_groups = min(1 + row_bytes // 32, _MAX_GROUPS_FOR_ONE_SWEEP)
        self._n_cached = 0
        self._spare_bytes = 0.0  # of the budget
        if not once:
            self._divide_budget(k, row_bytes)

    def _divide_budget(self, k: int, row_bytes: int) -> None:
        """Share each row's bytes between lower bounds, at 4 bytes a group, and its packed copy."""
        d = self._d
        budget = _INPUT_SHARE * row_bytes - _OTHER_ROW_BYTES + (_MIN_BUDGET - _CENTER_BYTES * k * d) / self._n
        if d <= _MAX_SHORT_COLUMNS:
            budget += _ROW_ALLOWANCE
        packed_bytes = packed_length(d) * self._tile.itemsize + 12

        # The shorter the rows, the larger a group must be for its products to outweigh its bookkeeping.
        wanted_groups = min(count_parts(k, LANES * max(_MIN_GROUP_PANELS, 1 + 64 // d)), _MAX_GROUPS)
        # With many centres, bounds save more time than packed copies do, and so take their share first.
        group_bytes = max(budget - packed_bytes, min(budget, k / 4), min(k, row_bytes) / 8, _MIN_GROUP_BYTES)
        self._max_groups = int(min(wanted_groups, group_bytes // 4))
        budget -= 4 * self._max_groups
        self._n_cached = int(min(max(budget / packed_bytes, 0), 1) * self._n) // MAX_LANES * MAX_LANES
        self._spare_bytes = max(budget - packed_bytes, (0.74 - _INPUT_SHARE) * row_bytes) * self._n

    def make_room(self, n_bytes: int) -> None:
        if 1.5 * n_bytes > self._spare_bytes:  # a sample that large will soon have a screen of its own
            self._arrays = None

    def _allocate(self, centers: Floats) -> tuple[PackedCenters, CenterGroups, YinyangState]:
        k, d = centers.shape
        group_slots = count_parts(count_parts(k, LANES), self._max_groups) * LANES
        if k > LANES:
            group_slots = round_up(group_slots, _MIN_GROUP_PANELS * LANES)
        n_groups = count_parts(k, group_slots)
        members = np.full((n_groups, group_slots), -1, np.int32)
        _group_by_bisection(
            (centers - self._quantization.origin[:d]) * self._quantization.gain[:d], np.arange(k), members
        )
        keep = self._keep
        groups = CenterGroups(
            group_slots=group_slots,
            used_slots=np.zeros(n_groups, np.int32),
            group_of=np.zeros(members.size, np.int32),
            previous=keep(np.full((k, d), np.nan)),
            drifts=np.zeros(members.size, np.float32),
            group_drifts=np.zeros(n_groups, np.float32),
        )
        # Not np.zeros, whose untouched pages would fault twice: once to read, and once to write.
        state = YinyangState(
            upper_bounds=keep(np.full(self._n + MAX_LANES, 0, np.float32)),
            lower_bounds=keep(np.full(self._n * n_groups + MAX_LANES, 0, np.float32)),
            n_cached=self._n_cached,
            cached_levels=keep(np.empty(self._n_cached * packed_length(d) + CACHE_LINE, self._tile)),
            cached_stats=keep(np.empty(3 * self._n_cached + 2 * MAX_LANES, np.float32)),
            cache_is_filled=False,
        )
        return new_packed_centers(members.ravel(), d, self._tile, keep), groups, state

    def reindex(self, origins: Indices) -> None:
        """Centres keep their slots, and so their groups' bounds. New ones take empty slots, if there are enough."""
        if self._arrays is None:
            return
        packed, groups, state = self._arrays
        self._arrays = None
        slots = len(packed.members)
        if not slots / 2 - LANES <= len(origins) <= slots:
            return
        new_numbers = np.full(len(groups.previous) + 1, -1, np.int32)
        new_numbers[origins] = np.arange(len(origins))
        new_numbers[-1] = -1  # for the empty slots
        members = new_numbers[packed.members]
        added = np.flatnonzero(origins < 0)
        members[np.flatnonzero(members < 0)[: len(added)]] = added
        previous = groups.previous[origins]
        previous[added] = np.nan
        self._arrays = packed._replace(members=members), groups._replace(previous=self._keep(previous)), state

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        self._arrays = self._arrays or self._allocate(centers)
        packed, groups, _ = self._arrays
        yinyang.update_groups(centers, self._quantization, packed.members, groups)
        pack_centers(centers, self._quantization, packed, self._threads, groups.drifts)

    def assign(self, rows: DenseRows, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        assert self._arrays is not None
        packed, groups, state = self._arrays
        k = len(centers)
        parallel_for(
            yinyang.assign,
            threads,
            len(buffers.move_counts),
            rows.n * row_ns(k, rows.d) * max(self._scored_share, _MIN_SCORED_SHARE),
            yinyang.scratch_bytes(rows, len(groups.used_slots), self._tile.itemsize),
            rows,
            centers,
            self._quantization,
            packed,
            groups,
            buffers,
            state,
        )
        if not state.cache_is_filled:
            self._arrays = packed, groups, state._replace(cache_is_filled=True)
        n_scores = int(buffers.work[:, 0].sum())
        self._scored_share = n_scores / (rows.n * k)
        return n_scores


def _group_by_bisection(points: Floats, index: Indices, members: Ints) -> None:
    """Fill `members` (groups, slots) with `index`, near points together, by halving across their principal axis."""
    if len(members) == 1:
        members[0, : len(index)] = index
        return
    centered = np.nan_to_num(points[index]).clip(-1e15, 1e15)  # so that fourth powers stay finite
    centered -= centered.mean(axis=0)
    positions = dots(centered, centered[dots(centered, centered).argmax()])
    for _ in range(_POWER_ITERATIONS):
        axis = np.einsum("i,ij->j", positions / (abs(positions).max() or 1), centered)
        positions = dots(centered, axis)
    index = index[np.argsort(positions, kind="stable")]
    half = len(members) // 2
    cut = half * members.shape[1]
    _group_by_bisection(points, index[:cut], members[:half])
    _group_by_bisection(points, index[cut:], members[half:])
