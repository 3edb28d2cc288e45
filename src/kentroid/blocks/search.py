"""Exact nearest-centre search for fixed centres, as `predict`, `nearest` and `score` need it.

A search prepares the centres once. It keeps nothing about rows, so it serves any number of blocks and threads.
"""

from typing import Protocol

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.parts import count_parts, new_label_buffers, part_size
from kentroid.blocks.screens import yinyang
from kentroid.blocks.screens.packed import MAX_COLUMNS, choose_tile, new_packed_centers, pack_centers, slots_in_order
from kentroid.core.types import Floats, Ints
from kentroid.kernels import flat_search, selection
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import DenseRows
from kentroid.kernels.runtime.threadpool import parallel_for

_NO_DISTANCES = np.empty((0, 1))
# Where int8 products overtook int16 on an AMD Zen 5. With fewer, its extra candidates cost more than it saves.
_MIN_INT8_CENTERS = 256
_MIN_INT8_COLUMNS = 64
# Measuring a candidate costs what scoring about 50 centres in int16 does. So beyond this share, a second search pays.
_MAX_CANDIDATE_SHARE = 1 / 48
_CANDIDATES_PER_NEIGHBOR = 16  # allowed besides, since no precision leaves fewer than are asked for
_DEFERRED_CELLS = 1 << 21  # values of deferred rows that are copied at a time
_CANDIDATE_NS = 0.15  # for each column of a float64 distance
_SHORTLIST_CELLS = 1 << 21  # distances held at a time (16 MB)
_SHORTLIST_TOLERANCE = 1e-8  # the relative error of `Block.pairwise_distances` in float64, with room to spare


class Search(Protocol):
    def __init__(self, block: Block, centers: Floats, quantization: Quantization) -> None:
        """Prepare `centers` (k, d) for blocks like this one."""

    def nearest(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats]:
        """Each row's `count` nearest centres, nearest first, and its squared distances to them: both (n, count).

        The distances may be empty unless they are asked for.
        """


def choose_search(block: Block, k: int, count: int) -> tuple[type[Search], str]:
    """The fastest search for this job, and a name that is equal for jobs that can share one."""
    kind = block.screen_kind(k, bounded=False) if count == 1 else "several"
    if kind in ("yinyang", "several") and isinstance(block.rows, DenseRows) and block.d <= MAX_COLUMNS:
        return FlatSearch, "flat"
    return ScreenSearch if count == 1 else ShortlistSearch, kind


class ScreenSearch:
    """The single nearest centre, by a screen that keeps no bounds."""

    def __init__(self, block: Block, centers: Floats, quantization: Quantization) -> None:
        self._centers = centers
        self._scale = quantization.scale[: block.d]
        self._screen = block.new_screen(quantization, len(centers), 0)
        self._screen.prepare(centers)

    def nearest(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats]:
        buffers = new_label_buffers(block.n, part_size(block.n, block.row_cost(len(self._centers))), track_moves=False)
        labels = buffers.labels[: block.n]
        screen_measures = with_distances and isinstance(block.rows, DenseRows)
        if screen_measures:
            buffers = buffers._replace(squared_distances=np.empty(block.n))
        block.assign_nearest(self._screen, self._centers, buffers)
        squared = buffers.squared_distances
        if with_distances and not screen_measures:
            squared = block.squared_distances(self._centers, self._scale, labels)
        return labels[:, None], squared[:, None]


class FlatSearch:
    """Any number of nearest centres for dense rows, by `kernels.flat_search`.

    int8 cannot tell nearly equal centres apart. Rows that lie among many such centres are searched again in int16.
    """

    def __init__(self, block: Block, centers: Floats, quantization: Quantization, allow_int8: bool = True) -> None:
        k, d = centers.shape
        self._centers = centers
        self._quantization = quantization
        tile = choose_tile(int8_pays=allow_int8 and k >= _MIN_INT8_CENTERS and d >= _MIN_INT8_COLUMNS)
        self._defers = tile != choose_tile(int8_pays=False)
        self._finer: FlatSearch | None = None
        self._packed = new_packed_centers(slots_in_order(k), d, tile)
        pack_centers(centers, quantization, self._packed, block.threads)
        self._row_ns = yinyang.row_ns(k, d)
        self._block_rows = flat_search.block_rows(len(self._packed.members))
        self._scratch_bytes = flat_search.scratch_bytes(block.rows, self._packed)

    def nearest(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats]:
        return self._search(block, count, with_distances)[:2]

    def label(self, block: Block) -> tuple[Ints, bool]:
        """Each row's nearest centre (n,), and whether any row had a tie."""
        labels, _, any_tie = self._search(block, 1, with_distances=False)
        return labels[:, 0], any_tie

    def _search(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats, bool]:
        labels = np.empty((block.n, count), np.int32)
        squared = np.empty((block.n, count)) if with_distances or count > 1 else _NO_DISTANCES
        flags = np.zeros(3, np.int32)
        k = len(self._centers)
        max_candidates = int(_MAX_CANDIDATE_SHARE * k) + _CANDIDATES_PER_NEIGHBOR * count if self._defers else k
        row_ns = self._row_ns + count * _CANDIDATE_NS * block.d
        size = part_size(block.n, row_ns)
        parallel_for(
            flat_search.nearest_centers,
            block.threads,
            count_parts(block.n, size),
            block.n * row_ns,
            self._scratch_bytes,
            block.rows,
            size,
            self._block_rows,
            max_candidates,
            self._centers,
            self._quantization,
            self._packed,
            labels,
            squared,
            flags,
        )
        any_bad_row, any_tie, any_deferred = flags.tolist()
        if any_deferred:
            any_tie |= self._search_deferred(block, labels, squared)
        if any_bad_row:
            block.raise_not_finite(int(np.argmax(labels[:, -1] < 0)))
        return labels, squared, bool(any_tie)

    def _search_deferred(self, block: Block, labels: Ints, squared: Floats) -> bool:
        """Fill in the deferred rows of `labels` and `squared`. Returns whether any had a tie."""
        if self._finer is None:
            self._finer = FlatSearch(block, self._centers, self._quantization, allow_int8=False)
        deferred = np.flatnonzero(labels[:, 0] == flat_search.DEFERRED)
        size = _DEFERRED_CELLS // block.d + 1
        any_tie = False
        for start in range(0, len(deferred), size):
            rows = deferred[start : start + size]
            found, distances, has_tie = self._finer._search(block.subset(rows, None), labels.shape[1], squared.size > 0)
            labels[rows] = found
            if squared.size:
                squared[rows] = distances
            any_tie |= has_tie
        return any_tie


class ShortlistSearch:
    """Several nearest centres for any block: shortlist by pairwise distances, then measure the shortlist directly."""

    def __init__(self, block: Block, centers: Floats, quantization: Quantization) -> None:
        self._centers = centers
        self._quantization = quantization

    def nearest(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats]:
        labels = np.empty((block.n, count), np.int32)
        squared = np.empty((block.n, count))
        size = _SHORTLIST_CELLS // len(self._centers) + 1
        for start in range(0, block.n, size):
            rows = slice(start, start + size)
            piece = block.subset(rows, None, block.first_row + start)
            shortlist = np.sort(self._shortlist(piece, count), axis=1)  # so that the lowest index wins a tie
            scale = self._quantization.scale[: block.d]
            exact = np.stack(
                [piece.squared_distances(self._centers, scale, column.copy()) for column in shortlist.T], 1
            )
            order = np.argsort(exact, axis=1, kind="stable")[:, :count]
            labels[rows] = np.take_along_axis(shortlist, order, axis=1)
            squared[rows] = np.take_along_axis(exact, order, axis=1)
        return labels, squared

    def _shortlist(self, block: Block, count: int) -> Ints:
        """Centres (n, m) that are sure to include each row's `count` nearest."""
        k = len(self._centers)
        distances = np.empty((block.n, k))
        block.pairwise_distances(self._centers, self._quantization, distances, rough=False)
        if not distances.max() < np.inf:
            block.raise_not_finite(int(np.isfinite(distances).all(axis=1).argmin()))
        length = min(count + 1, k)
        while True:
            shortlist = np.empty((block.n, length), np.int32)
            selection.arg_smallest_per_row(distances, shortlist)
            last_wanted, last_listed = np.take_along_axis(distances, shortlist[:, [count - 1, -1]], axis=1).T
            if length == k or (last_listed > last_wanted * (1 + _SHORTLIST_TOLERANCE)).all():
                return shortlist
            length = min(2 * length, k)  # there are near ties at the end of the list
