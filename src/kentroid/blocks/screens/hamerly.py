"""The screen for rows of few columns: it holds the arrays of `kernels.hamerly`, and chooses which searches to run.

The thresholds and timings are from an AMD Zen 5, on `benchmarks/engine.py`. They never change a label.
"""

import numpy as np

from kentroid.blocks.parts import round_up
from kentroid.blocks.screens import Keep
from kentroid.blocks.screens.packed import new_packed_centers, pack_centers, slots_in_order
from kentroid.core.types import Floats, Indices
from kentroid.kernels import hamerly, hamerly_centers
from kentroid.kernels.hamerly_centers import BOUNDS, MAX_NEIGHBORS, HamerlyCenters
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import MAX_LANES, DenseRows
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.runtime.tiles import HAS_INT16
from kentroid.kernels.screening import LabelBuffers, total_work

_INT16 = np.dtype(np.int16)
_NO_PRODUCTS = new_packed_centers(slots_in_order(0), 0, _INT16)
_MIN_PRODUCT_COLUMNS = 7  # in fewer, centres lie so close together that int16 leaves too many rows in doubt
_MAX_PRODUCT_COLUMNS = 1024  # the rounding error of `search_by_products` grows with the columns
_MIN_PRODUCT_WORK = 1e6  # n * k * d that repays packing the centres at each sweep
_MAX_PRODUCT_DOUBTS = 0.3  # the share of rows left in doubt at which the search by products is given up
_MIN_CENTERS_PER_NEIGHBOR = 4  # with fewer, comparing a row with every centre is as quick
_MIN_ROWS_TO_JUDGE = 1000  # a search is judged only on a sweep in which it took this many rows
_GAP_NS = 0.2  # to update one row's gap


def _difference_ns(k: int, d: int) -> float:
    """The time that one row takes in `search_by_differences`, beyond loading it."""
    return k / LANES * (0.3 + 0.14 * d)


def _product_ns(k: int, d: int) -> float:
    """Likewise in `search_by_products`."""
    if not HAS_INT16 or not _MIN_PRODUCT_COLUMNS <= d <= _MAX_PRODUCT_COLUMNS:
        return np.inf
    return (10 + d) / LANES + k / LANES * (0.55 + 0.04 * d)


def row_ns(k: int, d: int) -> float:
    """Estimated nanoseconds to compare one row with `k` centres."""
    return 1.5 + 0.1 * d + min(_difference_ns(k, d), _product_ns(k, d))


class HamerlyScreen:
    """With `bounded_rows` of 0 it keeps no gaps, and `assign` changes nothing in it, so threads may share it."""

    def __init__(self, quantization: Quantization, k: int, d: int, bounded_rows: int, threads: int, keep: Keep) -> None:
        self._quantization = quantization
        self._n = bounded_rows
        self._threads = threads
        self._keep = keep
        self._gaps = keep(np.empty(bounded_rows + MAX_LANES, np.float32))  # the first sweep fills it
        self._wanted_neighbors = 16 if d <= 3 else 32  # doubled when too many rows must look further
        self._n_neighbors = 0  # in the lists that are prepared
        self._products_work = not bounded_rows or bounded_rows * k * d >= _MIN_PRODUCT_WORK
        self._last_visits = 0.0  # rows that the last sweep visited; 0 before the first
        self._allocate_centers(k, d)

    def _allocate_centers(self, k: int, d: int) -> None:
        padded_k = round_up(k, LANES)
        has_lists = self._n > 0 and k >= _MIN_CENTERS_PER_NEIGHBOR * self._wanted_neighbors
        n_lists = k if has_lists else 0
        self._centers = HamerlyCenters(
            previous=self._keep(np.full((k, d), np.nan)),
            bounds=np.zeros((BOUNDS, padded_k), np.float32),
            panels=self._keep(np.empty((padded_k + n_lists * MAX_NEIGHBORS) * d + MAX_LANES, np.float32)),
            neighbors=self._keep(np.empty((n_lists, MAX_NEIGHBORS), np.int32)),
        )
        self._packed = _NO_PRODUCTS
        if self._products_work and _product_ns(k, d) < _difference_ns(k, d):
            self._packed = new_packed_centers(slots_in_order(k), d, _INT16, self._keep)

    def reindex(self, origins: Indices) -> None:
        old = self._centers
        self._allocate_centers(len(origins), old.previous.shape[1])
        kept = np.flatnonzero(origins >= 0)
        self._centers.previous[kept] = old.previous[origins[kept]]
        self._centers.bounds[:, kept] = old.bounds[:, origins[kept]]

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing large."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        k, d = centers.shape
        self._n_neighbors = 0
        if self._wanted_neighbors <= min(len(self._centers.neighbors) // _MIN_CENTERS_PER_NEIGHBOR, MAX_NEIGHBORS):
            visits = self._n if every_row else self._last_visits
            # A neighbour costs about twice what another centre does, and a list as much as a dozen rows.
            is_quicker = _difference_ns(2 * self._wanted_neighbors, d) < _product_ns(k, d)
            if is_quicker and visits > 12 * k + 3000:
                self._n_neighbors = self._wanted_neighbors
        hamerly_centers.prepare(centers, self._quantization, self._centers, self._n_neighbors, self._n > 0)
        if self._packed is not _NO_PRODUCTS:
            pack_centers(centers, self._quantization, self._packed, self._threads)

    def assign(self, rows: DenseRows, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        k = len(centers)
        visits = rows.n if len(buffers.runners_up) or not self._last_visits else self._last_visits
        parallel_for(
            hamerly.assign,
            threads,
            len(buffers.move_counts),
            _GAP_NS * rows.n + visits * row_ns(self._n_neighbors or k, rows.d),
            hamerly.scratch_bytes(rows),
            rows,
            centers,
            self._quantization,
            self._centers,
            self._packed,
            self._n_neighbors,
            buffers,
            self._gaps,
            self._last_visits > 0,
        )
        by_neighbors, by_products, by_differences = total_work(buffers)
        against_all = max(by_products, by_differences)
        if self._n:
            self._last_visits = max(by_neighbors, against_all, 1)
            lists_are_too_short = against_all * k > 1.5 * by_neighbors * self._n_neighbors
            if by_neighbors > _MIN_ROWS_TO_JUDGE and lists_are_too_short and not len(buffers.runners_up):
                self._wanted_neighbors *= 2
            if by_products > _MIN_ROWS_TO_JUDGE and by_differences > _MAX_PRODUCT_DOUBTS * by_products:
                self._products_work = False
                self._packed = _NO_PRODUCTS
        return int(by_neighbors * self._n_neighbors + (by_products + by_differences) * k)
