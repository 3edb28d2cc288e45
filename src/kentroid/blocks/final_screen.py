"""The screen for many centres that will hardly move again, such as those that approximate training found.

Bounds would not repay their cost, so it searches as `predict` does. Two things may follow, and neither takes a second
full search. Renumbering the centres changes no row's cluster, unless some row had a tie. And when the centres of empty
clusters move, each row need only be compared with those.
"""

import math
from typing import Any

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.search import FlatSearch, choose_search
from kentroid.core import progress
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.screening import LabelBuffers

_NS_PER_REPORT = 1e9  # of progress
_COMPARED_CENTERS = 4096  # at a time, so that no copy of them all is made


def suits_final_screen(block: Block, k: int) -> bool:
    return choose_search(block, k, 1)[0] is FlatSearch


class FinalScreen:
    """It gives no runners-up."""

    def __init__(self, block: Block, quantization: Quantization) -> None:
        self._block = block
        self._quantization = quantization
        self._previous: Floats | None = None  # the centres of the last sweep, unless a row had a tie
        self._origins: Indices = np.empty(0, np.int64)  # the row of `_previous` that each centre was

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        assert not every_row

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing large."""

    def reindex(self, origins: Indices) -> None:
        if len(origins) != len(self._origins) or origins.min() < 0:
            self._previous = None
        else:
            self._origins = self._origins[origins]

    def assign(self, rows: Any, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        labels = buffers.labels[: self._block.n]
        has_moved = self._has_moved(centers)
        self._previous = None
        any_tie = False
        if has_moved.all() or has_moved[labels].any():
            has_moved[:] = True
            labels, any_tie = self._search(centers)
        elif has_moved.any():
            labels, any_tie = self._offer(centers, np.flatnonzero(has_moved), labels)
        self._previous = None if any_tie else centers
        self._origins = np.arange(len(centers))
        _write_labels(labels, buffers)
        return len(labels) * int(np.count_nonzero(has_moved))

    def _has_moved(self, centers: Floats) -> Any:
        """A mask (k,) of the centres that differ from the last sweep's."""
        has_moved = np.ones(len(centers), bool)
        if self._previous is not None:
            for start in range(0, len(centers), _COMPARED_CENTERS):
                some = slice(start, start + _COMPARED_CENTERS)
                has_moved[some] = (centers[some] != self._previous[self._origins[some]]).any(axis=1)
        return has_moved

    def _search(self, centers: Floats) -> tuple[Ints, bool]:
        """Each row's nearest centre (n,), and whether any row had a tie."""
        block = self._block
        search = FlatSearch(block, centers, self._quantization)
        labels = np.empty(block.n, np.int32)
        any_tie = False
        size = math.ceil(_NS_PER_REPORT * block.threads / block.row_cost(len(centers)))
        for start in range(0, block.n, size):
            rows = slice(start, start + size)
            piece = block if size >= block.n else block.subset(rows, None, block.first_row + start)
            labels[rows], has_tie = search.label(piece)
            any_tie |= has_tie
            progress.advance(piece.n)
        return labels, any_tie

    def _offer(self, centers: Floats, moved: Indices, labels: Ints) -> tuple[Ints, bool]:
        """The same, given that each row's `labels` is its nearest among the centres that have not `moved`."""
        nearest_moved, any_tie = self._search(centers[moved])
        rivals = moved.astype(np.int32)[nearest_moved]
        scale = self._quantization.scale[: self._block.d]
        own = self._block.squared_distances(centers, scale, labels)
        to_rivals = self._block.squared_distances(centers, scale, rivals)
        ties = to_rivals == own
        return np.where((to_rivals < own) | (ties & (rivals < labels)), rivals, labels), any_tie or bool(ties.any())


def _write_labels(labels: Ints, buffers: LabelBuffers) -> None:
    for part, start in enumerate(range(0, len(labels), buffers.part_size)):
        new = labels[start : start + buffers.part_size]
        old = buffers.labels[start : start + len(new)]
        moved = np.flatnonzero(new != old)
        buffers.moves[0, start : start + len(moved)] = start + moved
        buffers.moves[1, start : start + len(moved)] = old[moved]
        buffers.move_counts[part] = len(moved)
        old[:] = new
