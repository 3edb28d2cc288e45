"""The screen for rows of many columns: it groups the centres, and holds the arrays of `kernels.yinyang`.

The timings are from an AMD Zen 5, on `benchmarks/embeddings.py`.
"""

import numpy as np

from kentroid.blocks.parts import count_parts, round_up
from kentroid.blocks.screens import Keep
from kentroid.blocks.screens.bounded import BoundedScreen, MemoryBudget
from kentroid.blocks.screens.packed import choose_tile
from kentroid.core.dots import dots
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import yinyang
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import MAX_LANES, DenseRows
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.yinyang import YinyangBounds

_MAX_GROUPS = 128
_MIN_GROUP_PANELS = 2  # a tile of two panels multiplies twice as fast as a tile of one
_MAX_GROUPS_FOR_ONE_SWEEP = 8  # their bounds serve only the renumbering that may follow
_MIN_GROUP_BYTES = 16  # of lower bounds for each row, whatever the budget
_MIN_INT8_COLUMNS = 64
_MIN_INT8_CENTERS = 2048  # with bounds, which int8's wide margins weaken
_MIN_INT8_CENTERS_FOR_ONE_SWEEP = 256
_POWER_ITERATIONS = 2  # towards the principal axis, which need only be rough


class YinyangScreen(BoundedScreen):
    _kernel = yinyang.assign

    def __init__(
        self, quantization: Quantization, k: int, budget: MemoryBudget, once: bool, threads: int, keep: Keep
    ) -> None:
        """`once` says that the centres will not move."""
        d = budget.d
        min_int8_centers = _MIN_INT8_CENTERS_FOR_ONE_SWEEP if once else _MIN_INT8_CENTERS
        tile = choose_tile(int8_pays=d >= _MIN_INT8_COLUMNS and k >= min_int8_centers)
        if once:
            self._max_groups = min(1 + budget.row_bytes // 32, _MAX_GROUPS_FOR_ONE_SWEEP)
        else:
            # The shorter the rows, the larger a group must be for its products to outweigh its bookkeeping.
            wanted_groups = min(count_parts(k, LANES * max(_MIN_GROUP_PANELS, 1 + 64 // d)), _MAX_GROUPS)
            # With many centres, bounds save more time than packed copies do, and so take their share first.
            available = budget.per_row(k)
            spare = available - budget.packed_bytes(tile)
            group_bytes = max(spare, min(available, k / 4), min(k, budget.row_bytes) / 8, _MIN_GROUP_BYTES)
            self._max_groups = int(min(wanted_groups, group_bytes // 4))
        cache_bytes = 0.0 if once else budget.per_row(k) - 4 * self._max_groups
        super().__init__(quantization, budget, tile, cache_bytes, threads, keep)

    def _group_centers(self, centers: Floats) -> Ints:
        k, d = centers.shape
        group_slots = count_parts(count_parts(k, LANES), self._max_groups) * LANES
        if k > LANES:
            group_slots = round_up(group_slots, _MIN_GROUP_PANELS * LANES)
        members = np.full((count_parts(k, group_slots), group_slots), -1, np.int32)
        points = (centers - self._quantization.origin[:d]) * self._quantization.gain[:d]
        _group_by_bisection(points, np.arange(k), members)
        return members

    def _new_bounds(self, n_groups: int) -> YinyangBounds:
        n = self._budget.n
        # Not np.zeros, whose untouched pages would fault twice: once to read, and once to write.
        return YinyangBounds(
            upper_bounds=self._keep(np.full(n + MAX_LANES, 0, np.float32)),
            lower_bounds=self._keep(np.full(n * n_groups + MAX_LANES, 0, np.float32)),
        )

    def _scratch_bytes(self, rows: DenseRows, n_groups: int) -> int:
        return yinyang.scratch_bytes(rows, n_groups, self._tile.itemsize)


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
