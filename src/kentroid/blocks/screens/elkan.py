"""The screen for rows of hundreds of columns: it holds the arrays of `kernels.elkan`.

The thresholds are from an AMD Zen 5, on `benchmarks/embeddings.py`. They never change a label.
"""

import numpy as np

from kentroid.blocks.parts import round_up
from kentroid.blocks.screens import Keep
from kentroid.blocks.screens.bounded import BoundedScreen, MemoryBudget
from kentroid.blocks.screens.packed import choose_tile, slots_in_order
from kentroid.core.types import Floats, Ints
from kentroid.kernels import elkan
from kentroid.kernels.elkan import ElkanBounds
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import MAX_LANES, DenseRows
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.jit import LANES

_INT16 = np.dtype(np.int16)
_MIN_COLUMNS = 320
_MIN_CENTERS = 24


def _bound_bytes(k: int) -> int:
    return 2 * round_up(k, LANES)


def pays(k: int, budget: MemoryBudget) -> bool:
    """Whether a bound for every centre fits the budget, and is quicker than Yinyang's bounds for groups."""
    has_int16 = choose_tile(int8_pays=False) == _INT16
    return has_int16 and budget.d >= _MIN_COLUMNS and k >= _MIN_CENTERS and _bound_bytes(k) <= budget.per_row(k)


class ElkanScreen(BoundedScreen):
    _kernel = elkan.assign

    def __init__(self, quantization: Quantization, k: int, budget: MemoryBudget, threads: int, keep: Keep) -> None:
        super().__init__(quantization, budget, _INT16, budget.per_row(k) - _bound_bytes(k), threads, keep)

    def _group_centers(self, centers: Floats) -> Ints:
        return slots_in_order(len(centers))[:, None]

    def _new_bounds(self, n_groups: int) -> ElkanBounds:
        n, d, _ = self._budget
        return ElkanBounds(
            upper_bounds=self._keep(np.empty(n, np.float32)),
            lower_bounds=self._keep(np.empty(n * n_groups + CACHE_LINE, np.uint16)),
            center_words=self._keep(np.zeros(n_groups * elkan.row_words(d) + MAX_LANES, np.int32)),
        )

    def _scratch_bytes(self, rows: DenseRows, n_groups: int) -> int:
        return elkan.scratch_bytes(rows, n_groups)

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        super().prepare(centers)
        assert self._arrays is not None
        packed, groups, _, bounds = self._arrays
        elkan.copy_centers(packed, centers.shape[1], groups.group_drifts, bounds)
