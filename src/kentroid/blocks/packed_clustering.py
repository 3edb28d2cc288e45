"""The state of `algorithms.inverted_file`: clusters of a packed copy of dense rows, filed under coarse cells.

Errors, gains and costs are in the units of the packed rows, with weights whose mean is 1.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.packed_table import empty_clusters, nearest_cells, pack_table, rounding_noise, scan_ns, search_ns
from kentroid.blocks.parts import count_parts
from kentroid.blocks.screens.packed import (
    choose_tile,
    new_packed_centers,
    pack_centers,
    pack_rows_as_centers,
    slots_in_order,
)
from kentroid.blocks.sums import ClusterSums
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import bisection, packed_table, probing
from kentroid.kernels.packing import PackedCenters
from kentroid.kernels.quantization import Quantization, quantization_around
from kentroid.kernels.rows import NO_VALUES, DenseRows, dense_rows
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.tally import Tally

# The power method multiplies three coordinates and then squares the result, so the data is scaled this much smaller
# than a screen would scale it.
_HEADROOM = 2.0**30
_MIN_INT8_COLUMNS = 32  # narrower clusters are small beside the data's extent, and int8 would blur them
_ROWS_PER_CELL = 32  # that should probe each cell in one chunk of a batch, so that the tiles are full
_CHUNK_ROWS = 256, 8192  # the least and the most
_ROWS_TO_COUNT_PROBES = 4096
_MIN_MEAN_LENGTH = 1e-6  # of unit vectors. A shorter mean has no direction to speak of


class _Filing(NamedTuple):
    """The centres in order of their cells, for the length of one pass."""

    cell_starts: Ints  # (cells + 1,), in slots
    slots: Ints  # (k,)
    packed: PackedCenters


class _Centers(NamedTuple):
    """The centres as rows that kernels read, and their weights W (k,) in Hartigan's criterion."""

    rows: DenseRows
    join_weights: Floats
    stay_weights: Floats


class PackedClustering:
    """Room for `k` clusters. At first there is one for each of the `cell_centers` (cells, d), and the rest are empty.

    Each row remembers its `max_probes` nearest cells. If `precise`, the rows are not packed into 8 bits.
    """

    def __init__(
        self, block: Block, space: Space, cell_centers: Floats, k: int, max_probes: int, precise: bool
    ) -> None:
        self._block = block
        self._space = space
        self._threads = block.threads
        self._n_cells = len(cell_centers)
        self._tile: np.dtype[Any] = choose_tile(int8_pays=not precise and block.d >= _MIN_INT8_COLUMNS)
        self.is_precise = self._tile.itemsize > 1

        # Means are normalized about the true origin, so the cosine metric must keep it.
        self._is_spherical = space.metric.normalizes_rows
        points = np.zeros((1, block.d)) if self._is_spherical else cell_centers
        quantization = quantization_around(points, space.scale, space.extent * _HEADROOM)
        self._unit = quantization.unit
        self._counted = np.arange(block.n, dtype=np.int32)
        weights = NO_VALUES
        if block.weights is not None:
            weights = block.weights / block.weights.mean(where=block.weights > 0)
            self._counted = self._counted[weights > 0]
        self._table = pack_table(block.rows, quantization, self._tile, self._threads, weights)

        length = self._table.length
        self._unchanged = Quantization(np.zeros(length), np.ones(length), np.ones(length), 1.0, np.zeros(length, "f4"))
        self._cells = new_packed_centers(slots_in_order(self._n_cells), block.d, self._tile)
        pack_centers(cell_centers, quantization, self._cells, self._threads)
        self._probes = nearest_cells(self._table, self._cells, min(max_probes, self._n_cells), self._threads)

        self._clusters = empty_clusters(k, length)
        self._splits = bisection.Splits(np.zeros(k), np.zeros(k), np.zeros(block.n, np.uint8))
        self._labels = np.full(block.n, -1, np.int32)
        self._runners_up = np.full(block.n, -1, np.int32)
        self._costs = np.zeros((2, block.n), np.float32)  # of each row in its cluster, and in its runner-up
        self._move(self._counted, self._probes[self._counted, 0].clip(max=self._n_cells - 1))

    @property
    def counts(self) -> Ints:
        """The rows in each cluster, (k,)."""
        return self._clusters.counts

    def relative_sizes(self) -> Floats:
        """Each cluster against the average of all k, in rows or in weight, whichever is less, (k,)."""
        weights = self._clusters.weights
        return np.minimum(self.counts / self.counts.mean(), weights / weights.mean())  # type: ignore[no-any-return]

    def rounding_noise(self) -> float:
        return rounding_noise(self._table)

    def tally(self) -> Tally:
        """The clusters' sums, from the rows as they were given."""
        sums = ClusterSums(self._block, self._space, len(self.counts))
        return sums.update_rows(self._labels, self._counted, np.full(len(self._counted), -1, np.int32), 0)

    def release_rows(self) -> None:
        """Free the packed rows and all that goes with them. Only `tally` works afterwards."""
        del self._table, self._probes, self._costs, self._runners_up

    def _move(self, rows: Ints, labels: Ints) -> None:
        n_parts = 1 << (self._threads - 1).bit_length()
        arguments = self._table, rows, self._labels[rows], labels, n_parts, self._clusters
        parallel_for(packed_table.move_rows, self._threads, n_parts, len(rows) * scan_ns(self._table), 0, *arguments)
        self._labels[rows] = labels

    def _mean_lengths(self) -> Floats:
        """Under the cosine metric, the length of each cluster's mean (k,), where rows have length 1."""
        means = self._clusters.means
        lengths = np.sqrt(np.einsum("ij,ij->i", means, means), dtype=np.float64) / self._unit
        return np.maximum(lengths, _MIN_MEAN_LENGTH)  # type: ignore[no-any-return]

    # Splitting and removing clusters.

    def find_splits(self, clusters: Indices) -> tuple[Floats, Floats]:
        """Find how to split each of the `clusters` (m,). Returns their errors, and what splitting would take off."""
        starts = np.cumsum(self.counts, dtype=np.int32) - self.counts
        order = np.empty(len(self._labels), np.int32)
        packed_table.sort_by_label(self._labels, starts.copy(), order)
        self._splits.errors[clusters] = self._splits.gains[clusters] = 0
        wanted = clusters[self.counts[clusters] > 1].astype(np.int32)
        parallel_for(
            bisection.find_splits,
            self._threads,
            count_parts(len(wanted), bisection.CLUSTERS_PER_PART),
            4 * scan_ns(self._table) * int(self.counts[wanted].sum()),
            bisection.scratch_bytes(self._table),
            *(self._table, self._clusters, wanted, starts, order, self._splits),
        )
        errors = self._splits.errors[clusters]
        gains = self._splits.gains[clusters]
        if not self._is_spherical:
            return errors, gains
        # About a centre of length 1 the error is 2 W (1 - r), where r is the mean's length, and not W (1 - r^2).
        # A split raises r^2 by gain / W, if it does so equally for both halves.
        lengths = self._mean_lengths()[clusters]
        totals = np.maximum(self._clusters.weights[clusters], np.finfo(float).tiny) * self._unit**2
        new_lengths = np.sqrt(np.square(lengths) + gains / totals)
        return 2 * errors / (1 + lengths), 2 * gains / (lengths + new_lengths)

    def split(self, clusters: Indices, empty: Indices) -> None:
        """Split the `clusters` (m,) as `find_splits` found. Their second halves become the `empty` clusters (m,)."""
        targets = np.full(len(self.counts) + 1, -1, np.int32)  # the last is for rows in no cluster
        targets[clusters] = empty
        new_labels = targets.take(self._labels)
        rows = np.flatnonzero((new_labels >= 0) & self._splits.sides.view(bool)).astype(np.int32)
        self._move(rows, new_labels[rows])

    def rehoming_costs(self) -> tuple[Floats, Ints]:
        """What each cluster's rows would add to their runners-up of the last pass (k,), and one of those, or -1."""
        k = len(self.counts)
        counted = self._labels >= 0
        labels = self._labels[counted]
        costs = self._costs[1, counted]
        if len(self._table.weights):
            costs *= self._table.weights[counted]
        successors = np.full(k, -1, np.int32)
        successors[labels] = self._runners_up[counted]
        return np.bincount(labels, costs, k).astype(np.float64, copy=False), successors

    def remove(self, clusters: Indices) -> None:
        """Empty the `clusters`. Their rows are in no cluster until the next pass."""
        is_removed = np.zeros(len(self.counts) + 1, bool)
        is_removed[clusters] = True
        self._labels[is_removed.take(self._labels)] = -1
        self._clusters.counts[clusters] = 0
        self._clusters.weights[clusters] = 0

    # Passes over the rows.

    def reassign(self, n_candidates: float, min_probes: int, n_batches: int, n_exhaustive: int) -> int:
        """Give each row a chance to change cluster, and update the means after each batch. Returns how many changed.

        A row probes as many cells as hold `n_candidates` centres on average. Then the `n_exhaustive` rows that
        fit worst, which are the likeliest to have missed their cluster, are compared with every centre.
        """
        filing = self._file_centers()
        some_rows = self._probes[:: len(self._probes) // _ROWS_TO_COUNT_PROBES + 1]
        compared = np.diff(filing.cell_starts).take(some_rows, mode="clip").mean(axis=0).cumsum()
        n_probes = min(max(int(np.count_nonzero(compared <= n_candidates)), min_probes), len(compared))
        row_ns = search_ns(self._table, compared[n_probes - 1])
        self._clusters.changed[:] = 1
        batches = (self._counted[first::n_batches].copy() for first in range(n_batches))
        n_moved = sum(self._reassign_batch(batch, filing, n_probes, row_ns) for batch in batches)
        if n_exhaustive and n_probes < self._n_cells:
            worst = np.argpartition(self._costs[0, self._counted], -n_exhaustive)[-n_exhaustive:]
            row_ns = search_ns(self._table, len(self.counts))
            n_moved += self._reassign_batch(self._counted[np.sort(worst)], filing, 0, row_ns)
        return n_moved

    def _centers(self) -> _Centers:
        rows = dense_rows(self._clusters.means[:, : self._table.d])
        weights = self._clusters.weights
        if not self._is_spherical:
            return _Centers(rows, weights, weights)
        # To second order, a row at cosine c changes the length L of a cluster's sum as Hartigan's criterion says for a
        # weight of 2 L / (1 + c). For a member, c is about the mean's length. For a row near enough to join, it is
        # about the squared length of an average mean.
        lengths = self._mean_lengths()
        twice_sums = 2 * weights * lengths
        joining = np.average(np.square(lengths), weights=weights)
        return _Centers(rows._replace(factors=1 / lengths), twice_sums / (1 + joining), twice_sums / (1 + lengths))

    def _file_centers(self) -> _Filing:
        """File each centre under its nearest cell."""
        centers = pack_table(self._centers().rows, self._unchanged, self._tile, self._threads)
        cell_of = nearest_cells(centers, self._cells, 1, self._threads)[:, 0]
        filled = np.flatnonzero(self.counts)
        filled = filled[np.argsort(cell_of[filled], kind="stable")]
        sizes = np.bincount(cell_of[filled], minlength=self._n_cells)
        padding = -sizes % LANES
        slots = np.zeros(len(self.counts), np.int32)
        slots[filled] = np.arange(len(filled)) + np.repeat(np.cumsum(padding) - padding, sizes)
        cell_starts = np.append(0, np.cumsum(sizes + padding)).astype(np.int32)
        members = np.full(cell_starts[-1], -1, np.int32)
        members[slots[filled]] = filled
        return _Filing(cell_starts, slots, new_packed_centers(members, self._table.d, self._tile))

    def _reassign_batch(self, batch: Ints, filing: _Filing, n_probes: int, row_ns: float) -> int:
        members = filing.packed.members
        members[self.counts[members] == 0] = -1
        centers = self._centers()
        pack_rows_as_centers(centers.rows, self._unchanged, filing.packed, self._threads, self._clusters.changed)
        self._clusters.changed[:] = 0
        join_weights = centers.join_weights[members]
        row_weights = self._clusters.weights[members] / np.maximum(self.counts[members], 1)
        join_factors = np.ones(len(members), np.float32)
        np.divide(join_weights, join_weights + row_weights, out=join_factors, where=(members >= 0) & (join_weights > 0))
        file = probing.InvertedFile(
            filing.cell_starts, join_factors, join_weights, filing.slots, centers.stay_weights, centers.rows.factors
        )

        old_labels = self._labels[batch]
        choices = probing.Choices(
            old_labels.copy(), np.empty(len(batch), np.int32), np.empty((2, len(batch)), np.float32)
        )
        chunk_size = int(np.clip(_ROWS_PER_CELL * self._n_cells // (n_probes or self._n_cells), *_CHUNK_ROWS))
        parallel_for(
            probing.choose_clusters,
            self._threads,
            count_parts(len(batch), chunk_size),
            len(batch) * row_ns,
            probing.choose_clusters_bytes(chunk_size, n_probes, self._n_cells),
            *(self._table, batch, chunk_size, self._probes, n_probes, filing.packed, self._clusters, file, choices),
        )
        self._runners_up[batch] = choices.runners_up
        self._costs[:, batch] = choices.costs
        allowed = self.counts // 2  # and one more may join, so that a cluster of one row can grow
        probing.ration_moves(old_labels, choices.labels, allowed + 1, allowed)
        moved = np.flatnonzero(choices.labels != old_labels)
        self._move(batch[moved], choices.labels[moved])
        return len(moved)
