"""Exact nearest-centre search for fixed centres, as `predict`, `nearest` and `score` need it.

A search prepares the centres once. It keeps nothing about rows, so it serves any number of blocks and threads.
"""

from typing import Any, Protocol

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.parts import count_parts, new_label_buffers, part_size
from kentroid.blocks.screens import bounded
from kentroid.blocks.screens.packed import MAX_COLUMNS, choose_tile, new_packed_centers, pack_centers, slots_in_order
from kentroid.core.types import Floats, Ints
from kentroid.kernels import flat_search, selection
from kentroid.kernels.flat_search import BAD_ROWS, DEFERRED_ROWS, MEASURED, N_COUNTS, RESCORED_ROWS, TIES, Results
from kentroid.kernels.packing import PackedCenters
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import DenseRows
from kentroid.kernels.runtime.threadpool import parallel_for

_NO_DISTANCES = np.empty((0, 1))
# With fewer centres, or fewer values in them, int8 did not overtake int16 on an AMD Zen 5 on any data.
_MIN_INT8_CENTERS = 48
_MIN_INT8_VALUES = 8000
_INT8_PRODUCT_NS = 0.002  # for each column of a row and a centre. int16 takes twice as long
_TRIAL_ROWS = 128  # on which int8 is judged, at the least
# Measuring a candidate costs what scoring about 50 centres in int16 does. So beyond this share, a second search pays.
_MAX_CANDIDATE_SHARE = 1 / 48
_CANDIDATES_PER_NEIGHBOR = 16  # allowed besides, since no precision leaves fewer than are asked for
_DEFERRED_CELLS = 1 << 21  # values of deferred rows that are copied at a time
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
    return (ScreenSearch, kind) if count == 1 else (ShortlistSearch, f"shortlist of a {type(block).__name__}")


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

    int8 multiplies twice as fast as int16, but leaves more candidates, and how many depends on the data. So it is
    tried on a sample, and given up as soon as its candidates have cost more than it saved. Until then, single rows
    that lie among many nearly equal centres are searched again in int16.
    """

    def __init__(self, block: Block, centers: Floats, quantization: Quantization) -> None:
        k, d = centers.shape
        self._centers = centers
        self._quantization = quantization
        self._fine_tile = choose_tile(int8_pays=False)
        self._tile = choose_tile(int8_pays=k >= _MIN_INT8_CENTERS and k * d >= _MIN_INT8_VALUES)
        self._packed: dict[np.dtype[Any], PackedCenters] = {}
        self._row_ns = bounded.row_ns(k, d)
        self._int8_rows = 0  # searched so far,
        self._int8_gain_ns = 0.0  # and the estimated time that int16 would have taken more

    def nearest(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats]:
        labels, squared, _ = self._search(block, count, with_distances)
        return labels, squared

    def label(self, block: Block) -> tuple[Ints, bool]:
        """Each row's nearest centre (n,), and whether any row had a tie."""
        labels, _, counts = self._search(block, 1, with_distances=False)
        return labels[:, 0], bool(counts[TIES])

    def _search(self, block: Block, count: int, with_distances: bool) -> Results:
        if self._tile != self._fine_tile and self._int8_rows < _TRIAL_ROWS < block.n // 4:
            self._run(self._tile, block.subset(slice(None, None, block.n // _TRIAL_ROWS), None), count, with_distances)
        results = self._run(self._tile, block, count, with_distances)
        if results.counts[DEFERRED_ROWS]:
            self._search_deferred(block, results)
        if results.counts[BAD_ROWS]:
            block.raise_not_finite(int(np.argmax(results.labels[:, -1] < 0)))
        return results

    def _run(self, tile: np.dtype[Any], block: Block, count: int, with_distances: bool) -> Results:
        k, d = self._centers.shape
        if (packed := self._packed.get(tile)) is None:
            packed = new_packed_centers(slots_in_order(k), d, tile)
            pack_centers(self._centers, self._quantization, packed, block.threads)
            self._packed[tile] = packed
        squared = np.empty((block.n, count)) if with_distances or count > 1 else _NO_DISTANCES
        results = Results(np.empty((block.n, count), np.int32), squared, np.zeros(N_COUNTS, np.int64))
        is_fine = tile == self._fine_tile
        row_ns = self._row_ns + count * _candidate_ns(d)
        size = part_size(block.n, row_ns)
        parallel_for(
            flat_search.nearest_centers,
            block.threads,
            count_parts(block.n, size),
            block.n * row_ns,
            flat_search.scratch_bytes(block.rows, packed),
            block.rows,
            size,
            k if is_fine else int(_MAX_CANDIDATE_SHARE * k) + _CANDIDATES_PER_NEIGHBOR * count,
            self._centers,
            self._quantization,
            packed,
            results,
        )
        if not is_fine:
            self._judge_int8(results)
        return results

    def _judge_int8(self, results: Results) -> None:
        k, d = self._centers.shape
        counts = results.counts.tolist()
        n = len(results.labels)
        products_saved = n - counts[RESCORED_ROWS] - 2 * counts[DEFERRED_ROWS]
        extra_candidates = counts[MEASURED] - results.squared_distances.size
        self._int8_gain_ns += products_saved * k * d * _INT8_PRODUCT_NS - extra_candidates * _candidate_ns(d)
        self._int8_rows += n
        if self._int8_gain_ns < 0 and self._int8_rows >= _TRIAL_ROWS:
            self._tile = self._fine_tile
            self._packed = {}

    def _search_deferred(self, block: Block, results: Results) -> None:
        """Fill in the deferred rows of `results`."""
        labels, squared, counts = results
        deferred = np.flatnonzero(labels[:, 0] == flat_search.DEFERRED)
        size = _DEFERRED_CELLS // block.d + 1
        for start in range(0, len(deferred), size):
            rows = deferred[start : start + size]
            found = self._run(self._fine_tile, block.subset(rows, None), labels.shape[1], squared.size > 0)
            labels[rows] = found.labels
            if squared.size:
                squared[rows] = found.squared_distances
            counts += found.counts


def _candidate_ns(d: int) -> float:
    """The time to measure one candidate in float64."""
    return 10 + 0.1 * d


class ShortlistSearch:
    """Several nearest centres for any block: shortlist by pairwise distances, then measure the shortlist directly."""

    def __init__(self, block: Block, centers: Floats, quantization: Quantization) -> None:
        self._centers = centers
        self._scale = quantization.scale[: block.d]
        self._fill_distances = block.prepare_pairwise(centers, quantization, np.dtype(np.float64), rough=False)

    def nearest(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats]:
        labels = np.empty((block.n, count), np.int32)
        squared = np.empty((block.n, count))
        size = _SHORTLIST_CELLS // len(self._centers) + 1
        for start in range(0, block.n, size):
            rows = slice(start, start + size)
            piece = block.subset(rows, None, block.first_row + start)
            shortlist = np.sort(self._shortlist(piece, count), axis=1)  # so that the lowest index wins a tie
            exact = np.stack(
                [piece.squared_distances(self._centers, self._scale, column.copy()) for column in shortlist.T], 1
            )
            order = np.argsort(exact, axis=1, kind="stable")[:, :count]
            labels[rows] = np.take_along_axis(shortlist, order, axis=1)
            squared[rows] = np.take_along_axis(exact, order, axis=1)
        return labels, squared

    def _shortlist(self, block: Block, count: int) -> Ints:
        """Centres (n, m) that are sure to include each row's `count` nearest."""
        k = len(self._centers)
        distances = np.empty((block.n, k))
        self._fill_distances(block, distances)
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
