"""Running sums by cluster, updated from only the rows that change cluster.

Late in a fit few rows move, so this is far cheaper than summing every row at every iteration. Subtracting rows leaves
rounding errors behind; the kernel keeps track of them, and the sums are recomputed before the errors can matter.
"""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.parts import round_up
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import selection, sums
from kentroid.kernels.screening import LabelBuffers
from kentroid.tally import Tally

_RECOMPUTE_ROWS = 1 << 18  # rows listed at a time when recomputing, which keeps the list at 2 MB
_PART_SIZE = 4096  # moves in each part of a list that is built here


class ClusterSums:
    """The sums of a block's rows under one labelling. A label of -1 means no cluster, and all rows start so."""

    def __init__(self, block: Block, space: Space, k: int) -> None:
        self._block = block
        self._space = space
        self._set_table(np.zeros((k, round_up(block.d, 8) + sums.EXTRAS)))

    def _set_table(self, table: Floats) -> None:
        """Each line of the table holds a cluster's padded sum of rows, and then the kernel's `EXTRAS`."""
        self._table = table = self._block.keep(table)
        extras = table[:, -sums.EXTRAS :]
        self._tally_arrays = (
            table[:, : self._block.d],
            extras[:, sums.COUNT],
            extras[:, sums.WEIGHT],
            extras[:, sums.SQUARES],
        )

    def reindex(self, origins: Indices) -> None:
        """Make cluster `j` what cluster `origins[j]` was, or empty if that is -1."""
        table = self._table[origins]
        table[origins < 0] = 0
        self._set_table(table)

    def update(self, buffers: LabelBuffers, n_distances: int) -> Tally:
        """Apply the moves that a screen recorded."""
        self._block.apply_moves(
            self._table, self._space, buffers.labels, buffers.moves, buffers.move_counts, buffers.part_size
        )
        return self._finish(buffers.labels, n_distances)

    def update_rows(self, labels: Ints, rows: Indices, old_labels: Ints, n_distances: int) -> Tally:
        """Move `rows` (m,) from their `old_labels` (m,) to the clusters that `labels` (n,) now gives them."""
        self._move(labels, rows, old_labels)
        return self._finish(labels, n_distances)

    def _move(self, labels: Ints, rows: Indices, old_labels: Ints | int) -> None:
        moves = np.empty((2, len(rows)), np.int32)
        moves[0] = rows
        moves[1] = old_labels
        remaining = np.arange(len(rows), 0, -_PART_SIZE, dtype=np.int32)
        self._block.apply_moves(self._table, self._space, labels, moves, np.minimum(remaining, _PART_SIZE), _PART_SIZE)

    def _finish(self, labels: Ints, n_distances: int) -> Tally:
        n_moved, is_inaccurate = sums.finish_sweep(self._table)
        if is_inaccurate:
            self._recompute(labels)
        row_sums, counts, weights, squared_norms = self._tally_arrays
        return Tally(row_sums.copy(), counts.copy(), weights.copy(), squared_norms.copy(), n_moved, n_distances)

    def _recompute(self, labels: Ints) -> None:
        self._table[:] = 0
        for start in range(0, self._block.n, _RECOMPUTE_ROWS):
            self._move(labels, np.arange(start, min(start + _RECOMPUTE_ROWS, self._block.n), dtype=np.int32), -1)
        sums.finish_sweep(self._table)


class TrackingSums(ClusterSums):
    """Sums that find the rows that moved by themselves, for an assigner that has only a new array of labels."""

    def __init__(self, block: Block, space: Space, k: int) -> None:
        super().__init__(block, space, k)
        self._labels = block.keep(np.full(block.n, -1, np.int32))

    def reindex(self, origins: Indices) -> None:
        relabel(self._labels, origins, len(self._table))
        super().reindex(origins)

    def update_to(self, labels: Ints, n_distances: int) -> Tally:
        """Bring the sums to `labels` (n,). A row of positive weight that leaves for no cluster counts as moved too."""
        changed = np.flatnonzero(labels != self._labels)
        tally = self.update_rows(labels, changed, self._labels[changed], n_distances)
        self._labels[changed] = labels[changed]
        weights = self._block.weights_at(changed)
        tally.n_moved = len(changed) if weights is None else int(np.count_nonzero(weights))
        return tally


def relabel(labels: Ints, origins: Indices, old_k: int) -> None:
    """Renumber `labels` in place as `Assigner.reindex` describes. Rows of a dropped centre get -1."""
    new_numbers = np.full(old_k + 1, -1, np.int32)  # the extra place absorbs the origins that are -1
    new_numbers[origins] = np.arange(len(origins))
    selection.relabel(labels, new_numbers)
