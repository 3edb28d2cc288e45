"""Setting a block's farthest rows aside. Nothing here keeps any state, so a block may be rebuilt at any time."""

import copy
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.ledger import Ledger
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices

T = TypeVar("T")

BINS = 4096
INFINITY = 0x7FF0_0000_0000_0000  # squares are handled by their bits, which are in the same order


class Cut(NamedTuple):
    """Which rows are set aside: by each block's first row, the weight of its farthest rows that goes."""

    centers: Floats
    amounts: dict[int, float]


class Aside(NamedTuple):
    """What came of a cut in one block."""

    tally: Tally  # of the rows set aside
    inertia: float  # of the others
    mark: int  # changes with the set of rows


def spread_of(block: Block, centers: Floats, low: int, shift: int) -> tuple[int, Floats]:
    """The block's first row, and its weight by square: below `low`, in `BINS` of `2**shift` from there, and above."""
    bins = block.squares(centers).view(np.int64)
    bins -= low - (1 << shift)
    bins >>= shift
    weights = np.bincount(np.clip(bins, 0, BINS + 1, out=bins), block.weights if len(block.weights) else None, BINS + 2)
    return block.first_row, weights.astype(float)


def farthest(squares: Floats, weights: Floats, amount: float) -> Indices:
    """The farthest rows whose weight comes nearest to `amount`, in order of row; of equals, the first."""
    n, weighed = len(squares), len(weights) > 0
    few = np.sort(squares[:: n // 256 + 1])[::-1]
    rank = int(1.5 * len(few) * amount / ((weights.sum() if weighed else n) or 1)) + 4
    while True:
        index = np.flatnonzero(squares >= (few[rank] if rank < len(few) else 0))
        if rank >= len(few) or (weights[index].sum() if weighed else len(index)) >= amount:
            break
        rank *= 2
    found = squares[index]
    if weighed:
        order = np.argsort(-found, kind="stable")
        own = weights[index[order]]
        count = int(np.searchsorted(np.cumsum(own) - own / 2, amount, "right"))
        return np.sort(index[order[: count and np.flatnonzero(np.append(1, own[:count]))[-1]]])
    count = min(int(amount + 0.5), len(index))
    if not count:
        return index[:0]
    least = np.partition(found, -count)[-count]
    taken = found > least
    taken[np.flatnonzero(found == least)[: count - np.count_nonzero(taken)]] = True
    return index.compress(taken)


def _cut(block: Block, cut: Cut) -> tuple[Indices, Floats]:
    squares = block.squares(cut.centers)
    return farthest(squares, block.weights, cut.amounts[block.first_row]), squares


def far_rows(block: Block, cut: Cut) -> tuple[Indices, int]:
    """The rows set aside, numbered among all the rows, and where the block ends."""
    return _cut(block, cut)[0] + block.first_row, block.first_row + block.n


def set_aside(block: Block, cut: Cut) -> Aside:
    far, squares = _cut(block, cut)
    squares[far] = 0
    return Aside(_tally_of(block, far, len(cut.centers)), float(block.weigh(squares).sum()), zlib.crc32(far.tobytes()))


def kept_tally(block: Block, cut: Cut) -> Tally:
    return _tally_of(block, np.delete(np.arange(block.n), _cut(block, cut)[0]), len(cut.centers))


def _tally_of(block: Block, rows: Indices, k: int) -> Tally:
    moves = np.full((2, len(rows)), -1, np.int32)
    moves[0] = rows
    counts = np.minimum(np.arange(len(rows), 0, -4096, dtype=np.int32), 4096)
    return Ledger(k, block.n, block.d, block.transfer).update(block.labels, moves, counts, 4096, 0)


def kept_weights(block: Block, cut: Cut) -> Floats:
    weights = block.weigh(np.ones(block.n))
    weights[_cut(block, cut)[0]] = 0
    return weights


def on_kept(block: Block, cut: Cut, work: Callable[..., T], *arguments: Any) -> T:
    """`work(block, *arguments)`, which must change nothing, as if the far rows had no weight."""
    view = copy.copy(block)
    view.weights = kept_weights(block, cut)
    return work(view, *arguments)
