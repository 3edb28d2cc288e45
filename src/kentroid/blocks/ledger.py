"""A block's running sums."""

from collections.abc import Callable

import numpy as np

from kentroid.blocks.parts import count_parts
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import sums

# Posts moves to a table, given the labels, then moves, counts and part size as in `kernels.screening.LabelBuffers`.
Transfer = Callable[[Floats, Ints, Ints, Ints, int], None]

_RUN = 1 << 18  # rows listed at a time when sums are added afresh


class Ledger:
    """Sums by cluster for one labelling of a block's rows. A label of -1 is no cluster."""

    def __init__(self, k: int, n: int, d: int) -> None:
        self._n, self._d = n, d
        self._adopt(np.zeros((k, ((d + 7) & -8) + sums.EXTRAS)))

    def _adopt(self, table: Floats) -> None:
        self._table, extras = table, table[:, -sums.EXTRAS :]
        self._views = table[:, : self._d], extras[:, sums.COUNT], extras[:, sums.WEIGHT], extras[:, sums.SQUARES]

    def rearrange(self, origins: Indices) -> None:
        table = self._table[origins]
        table[origins < 0] = 0
        self._adopt(table)

    def update(self, transfer: Transfer, labels: Ints, moves: Ints, counts: Ints, size: int, distances: int) -> Tally:
        """Take in the rows that `moves` lists, with their old labels; `labels` has their new ones."""
        transfer(self._table, labels, moves, counts, size)
        moved = sums.finish_sweep(self._table)
        if moved < 0:
            moved = -1 - moved
            self._recount(transfer, labels)
        return Tally(*self._views, moved, distances)

    def _recount(self, transfer: Transfer, labels: Ints) -> None:
        """Add up every row afresh."""
        self._table[:] = 0
        for start in range(0, self._n, _RUN):
            rows = np.arange(start, min(start + _RUN, self._n), dtype=np.int32)
            counts = np.minimum(len(rows) - 4096 * np.arange(count_parts(len(rows), 4096)), 4096).astype(np.int32)
            transfer(self._table, labels, np.stack([rows, np.full_like(rows, -1)]), counts, 4096)
        sums.finish_sweep(self._table)
