"""Setting a block's farthest rows aside. Each function here is work for `Source.each`, after a sweep."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.kinds import block_of
from kentroid.blocks.ledger import Ledger
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices

T = TypeVar("T")

BINS = 4096
INFINITY = 0x7FF0_0000_0000_0000  # squares are binned by their bits, which are in the same order
_MANY = 20_000  # rows, from which it pays to look at only some


class Cut(NamedTuple):
    """Which rows are set aside."""

    centers: Floats  # of the last sweep
    amounts: dict[int, float]  # by each block's first row, the weight of its farthest rows that goes
    nearest: bool  # whether the sweep gave every row its nearest centre


class _Suspects(NamedTuple):
    """The rows that were far from some centres. No other was farther than `reach`."""

    rows: Indices
    block: Block
    centers: Floats
    reach: float


class _Trimmer:
    """What a block remembers from one cut to the next. It can be lost, and is then built again."""

    def __init__(self, block: Block, k: int) -> None:
        self.k, self._ledger = k, Ledger(k, block.n, block.d)
        self._labels = np.full(block.n, -1, np.int32)  # as the ledger has them
        self._suspects: _Suspects | None = None
        self._floor = np.inf  # under the last cut, and so likely under the next
        self._last: tuple[bytes, float, Indices] | None = None
        self._inertia: float | None = None  # of the last cut, if known

    def far(self, block: Block, cut: Cut) -> Indices:
        key = cut.centers.tobytes(), cut.amounts[block.first_row]
        if self._last is None or self._last[:2] != key:
            self._inertia = None
            self._last = *key, self._find(block, cut, key[1])
        return self._last[2]

    def _find(self, block: Block, cut: Cut, amount: float) -> Indices:
        if self._suspects and cut.nearest:
            index, few, before, reach = self._suspects
            squares = few.squares(cut.centers, block.labels[index])
            far, path = farthest(squares, few.weights, amount), (cut.centers - before) * block.space.scale
            reach = (reach + np.sqrt(np.square(path).sum(axis=1).max())) * (1 + 1e-9)
            if np.delete(few.weigh(np.ones(few.n)), far)[np.delete(squares, far) > reach**2].any():
                return index[far]  # a row that stays is farther than any that was not looked at
        squares, self._suspects = block.squares(cut.centers), None
        index, floor = _holding(squares, block.weights, amount, self._floor)
        weights = block.weights[index] if len(block.weights) else block.weights
        self._floor = floor if block.n < _MANY and len(index) < block.n // 8 else np.inf
        if cut.nearest and len(cut.amounts) == 1 and block.n >= max(_MANY, 4 * len(index)):
            few = block_of(block.X[index], weights if len(weights) else None, block.space.cosine, block.threads)
            few.open(block.space)
            self._suspects = _Suspects(index, few, cut.centers.copy(), floor**0.5)
        return self._note(block, squares, index[farthest(squares[index], weights, amount)])

    def _note(self, block: Block, squares: Floats, far: Indices) -> Indices:
        squares[far] = 0
        self._inertia = float(block.weigh(squares).sum())
        return far

    def inertia(self, block: Block, cut: Cut) -> float:
        far = self.far(block, cut)
        if self._inertia is None:
            self._note(block, block.squares(cut.centers), far)
        assert self._inertia is not None
        return self._inertia

    def tally(self, block: Block, cut: Cut) -> Tally:
        labels = block.labels.copy()
        labels[self.far(block, cut)] = -1
        (changed,) = (labels != self._labels).nonzero()
        moves = np.empty((2, len(changed)), np.int32)
        moves[0], moves[1], self._labels = changed, self._labels[changed], labels
        counts = np.minimum(np.arange(len(changed), 0, -4096, dtype=np.int32), 4096)
        tally = self._ledger.update(block.transfer, labels, moves, counts, 4096, 0)
        tally.moved = int(np.count_nonzero(block.weights[changed])) if len(block.weights) else len(changed)
        return tally


def _trimmer(block: Block, cut: Cut) -> _Trimmer:
    """It is kept on the block, so that it goes wherever the block goes: to disk, or away with a lost worker."""
    trimmer: _Trimmer | None = vars(block).get("_trimmer")
    if trimmer is None or trimmer.k != len(cut.centers):
        trimmer = vars(block)["_trimmer"] = _Trimmer(block, len(cut.centers))
    return trimmer


def _holding(squares: Floats, weights: Floats, amount: float, guess: float) -> tuple[Indices, float]:
    """Some far rows that weigh more than `amount`, or else all rows; and a square that no other row reaches."""

    def floors() -> Iterator[float]:
        yield guess
        few = np.sort(squares[:: len(squares) // (2000 if len(squares) >= _MANY else 200) + 1])[::-1]
        rank = int(len(few) * (0.02 + 2.5 * amount / ((weights.sum() if len(weights) else len(squares)) or 1)))
        while rank < len(few):
            yield float(few[rank])
            rank = 2 * rank + 1

    for floor in floors():
        (index,) = (squares >= floor).nonzero()
        if (weights[index].sum() if len(weights) else len(index)) > amount:
            return index, floor
    return np.arange(len(squares)), 0.0


def farthest(squares: Floats, weights: Floats, amount: float) -> Indices:
    """The farthest rows whose weight comes nearest to `amount`; of equally far rows, the first."""
    if len(weights):
        order = np.argsort(-squares, kind="stable")
        own = weights[order]
        fitting = np.flatnonzero((np.cumsum(own) - own / 2 <= amount) & (own > 0))
        return order[: fitting[-1] + 1 if len(fitting) else 0]
    count = min(int(amount + 0.5), len(squares))
    least = np.partition(squares, -count)[-count] if count else np.inf
    (index,) = (squares >= least).nonzero()
    if len(index) > count:
        return np.delete(index, np.flatnonzero(squares[index] == least)[count - len(index) :])
    return index


def spread_of(block: Block, centers: Floats, low: int, shift: int) -> tuple[int, Floats]:
    """The block's first row, and its weight by square: below `low`, in `BINS` of `2**shift` from there, and above."""
    bins = block.squares(centers).view(np.int64)
    bins -= low - (1 << shift)
    bins >>= shift
    weights = np.bincount(np.clip(bins, 0, BINS + 1, out=bins), block.weights if len(block.weights) else None, BINS + 2)
    return block.first_row, weights.astype(float)


def far_rows(block: Block, cut: Cut) -> tuple[Indices, int]:
    """The rows set aside, numbered among all the rows, and where the block ends."""
    return _trimmer(block, cut).far(block, cut) + block.first_row, block.first_row + block.n


def kept_tally(block: Block, cut: Cut) -> Tally:
    """Sums over the kept rows alone: taking a huge row out of the sums of all would leave only its rounding error."""
    return _trimmer(block, cut).tally(block, cut)


def kept_inertia(block: Block, cut: Cut) -> float:
    return _trimmer(block, cut).inertia(block, cut)


def kept_weights(block: Block, cut: Cut) -> Floats:
    weights = block.weigh(np.ones(block.n))
    weights[_trimmer(block, cut).far(block, cut)] = 0
    return weights


def on_kept(block: Block, cut: Cut, work: Callable[..., T], *arguments: Any) -> T:
    """`work(block, *arguments)`, which must change nothing, as if the far rows had no weight."""
    view = copy.copy(block)
    view.weights = kept_weights(block, cut)
    return work(view, *arguments)
