"""What the screens of Yinyang and Elkan share: groups of packed centres, a cache of packed rows, and a memory budget.

The timings are from an AMD Zen 5, on `benchmarks/embeddings.py`.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kentroid.blocks.parts import count_parts
from kentroid.blocks.screens import Keep
from kentroid.blocks.screens.packed import new_packed_centers, pack_centers
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels.packing import N_STATS, PackedCenters, RowCache, packed_length
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import MAX_LANES, DenseRows
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.jit import LANES, Kernel
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers, total_work
from kentroid.kernels.yinyang import CenterGroups, update_groups

_MIN_SCORED_SHARE = 0.2  # of all distances: below it, a sweep's time goes to bookkeeping

_INPUT_SHARE = 0.72  # of the three quarters, with a little left for the kernels' scratch memory
_SPARE_SHARE = 0.02  # of the input, that may be allocated besides
_OTHER_ROW_BYTES = 40  # labels, moves, and the arrays that seeding and sampling hold for a while
_ROW_ALLOWANCE = 32  # counted only for short rows; for long ones it is left as a safety margin
_MAX_SHORT_COLUMNS = 64
_CENTER_BYTES = 60  # for each value of a centre: a fit holds several copies
_MIN_BUDGET = 1 << 18  # bytes, however small the input


def row_ns(k: int, d: int) -> float:
    """Estimated nanoseconds to compare one row with `k` centres."""
    return 5 + 0.08 * d + count_parts(k, LANES) * (1.5 + 0.08 * d)


class MemoryBudget(NamedTuple):
    """A whole fit may take 32 bytes a row, plus three quarters of the input's size."""

    n: int
    d: int
    row_bytes: int  # in the input

    def per_row(self, k: int) -> float:
        """The bytes for each row's bounds and its packed copy."""
        allowance = _ROW_ALLOWANCE if self.d <= _MAX_SHORT_COLUMNS else 0
        shared = _MIN_BUDGET - _CENTER_BYTES * k * self.d
        return _INPUT_SHARE * self.row_bytes - _OTHER_ROW_BYTES + allowance + shared / self.n

    def packed_bytes(self, tile: np.dtype[Any]) -> int:
        return packed_length(self.d) * tile.itemsize + 4 * N_STATS


class _Arrays(NamedTuple):
    packed: PackedCenters
    groups: CenterGroups
    cache: RowCache
    bounds: Any  # the kernel's own


class BoundedScreen(ABC):
    """Each row has a lower bound for each group of centres. A subclass forms the groups, and names the kernel."""

    _kernel: ClassVar[Kernel]

    def __init__(
        self,
        quantization: Quantization,
        budget: MemoryBudget,
        tile: np.dtype[Any],
        cache_bytes: float,
        threads: int,
        keep: Keep,
    ) -> None:
        """`cache_bytes` is what the bounds leave of each row's budget."""
        self._quantization = quantization
        self._budget = budget
        self._tile = tile
        self._threads = threads
        self._keep = keep
        packed_bytes = budget.packed_bytes(tile)
        self._n_cached = int(min(max(cache_bytes / packed_bytes, 0), 1) * budget.n) // MAX_LANES * MAX_LANES
        self._spare_bytes = max(cache_bytes - packed_bytes, _SPARE_SHARE * budget.row_bytes) * budget.n
        self._scored_share = 1.0  # of all distances, in the last sweep
        self._arrays: _Arrays | None = None

    @abstractmethod
    def _group_centers(self, centers: Floats) -> Ints:
        """The centre in each slot (groups, slots in a group), or -1."""

    @abstractmethod
    def _new_bounds(self, n_groups: int) -> Any:
        """The arrays for the kernel's bounds, which its first sweep fills."""

    @abstractmethod
    def _scratch_bytes(self, rows: DenseRows, n_groups: int) -> int:
        """For each thread of the kernel."""

    def make_room(self, n_bytes: int) -> None:
        if 1.5 * n_bytes > self._spare_bytes:  # a sample that large will soon have a screen of its own
            self._arrays = None

    def _allocate(self, centers: Floats) -> _Arrays:
        k, d = centers.shape
        keep = self._keep
        members = self._group_centers(centers)
        n_groups, group_slots = members.shape
        groups = CenterGroups(
            group_slots=group_slots,
            used_slots=np.zeros(n_groups, np.int32),
            group_of=np.zeros(members.size, np.int32),
            previous=keep(np.full((k, d), np.nan)),
            drifts=np.zeros(members.size, np.float32),
            group_drifts=np.zeros(n_groups, np.float32),
        )
        cache = RowCache(
            n_rows=self._n_cached,
            levels=keep(np.empty(self._n_cached * packed_length(d) + CACHE_LINE, self._tile)),
            stats=keep(np.empty(N_STATS * self._n_cached + 2 * MAX_LANES, np.float32)),
            is_filled=False,
        )
        packed = new_packed_centers(members.ravel(), d, self._tile, keep)
        return _Arrays(packed, groups, cache, self._new_bounds(n_groups))

    def reindex(self, origins: Indices) -> None:
        """Centres keep their slots, and so their groups' bounds. New ones take empty slots, if there are enough."""
        if self._arrays is None:
            return
        packed, groups, cache, bounds = self._arrays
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
        groups = groups._replace(previous=self._keep(previous))
        self._arrays = _Arrays(packed._replace(members=members), groups, cache, bounds)

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        self._arrays = self._arrays or self._allocate(centers)
        packed, groups, _, _ = self._arrays
        update_groups(centers, self._quantization, packed.members, groups)
        pack_centers(centers, self._quantization, packed, self._threads, groups.drifts)

    def assign(self, rows: DenseRows, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        assert self._arrays is not None
        packed, groups, cache, bounds = self._arrays
        k = len(centers)
        parallel_for(
            self._kernel,
            threads,
            len(buffers.move_counts),
            rows.n * row_ns(k, rows.d) * max(self._scored_share, _MIN_SCORED_SHARE),
            self._scratch_bytes(rows, len(groups.used_slots)),
            rows,
            centers,
            self._quantization,
            packed,
            groups,
            buffers,
            cache,
            bounds,
        )
        if not cache.is_filled:
            self._arrays = self._arrays._replace(cache=cache._replace(is_filled=True))
        n_scores = int(total_work(buffers)[0])
        self._scored_share = n_scores / (rows.n * k)
        return n_scores
