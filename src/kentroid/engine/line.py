"""The best possible clusters of one column.

They are runs of the sorted values, so the task is to place cuts. With a price on each cluster, one pass of dynamic
programming finds the best cuts of any number; the price is then adjusted until there are k clusters. Neither memory
nor time grows with k times the rows.
"""

from typing import NamedTuple

import numpy as np

from kentroid.blocks.base import Block
from kentroid.core.dots import dots
from kentroid.core.types import Floats, Indices
from kentroid.kernels.exact_1d import optimal_cuts
from kentroid.sources.base import Source

_MOST_GATHERED = 1 << 20  # rows brought together from files or workers
# A mean squared distance, against the farthest value's square, that running sums see clearly; and that they lose.
_CLEAR, _DROWNED = 1e-7, 1e-14


class Chain(NamedTuple):
    """The places where a cut may fall, from before the first value to after the last, and what lies before each."""

    weights: Floats
    sums: Floats

    def at(self, places: Indices) -> "Chain":
        return Chain(self.weights[places], self.sums[places])

    def gain(self, cuts: Indices) -> float:
        """How much these clusters take off the sum of squares."""
        weights, sums = np.diff(self.weights[cuts]), np.diff(self.sums[cuts])
        return float(np.divide(sums * sums, weights, out=np.zeros(len(sums)), where=weights > 0).sum())

    def priced(self, price: float) -> tuple[Indices, Floats]:
        """The best cuts at this price for a cluster, and the best gain up to each place."""
        gains, room = np.empty(len(self.sums)), np.empty((3, len(self.sums)), np.int32)
        count = optimal_cuts(self.weights, self.sums, price, gains, room)
        return room[0, :count][::-1].copy(), gains


def exact_centers(source: Source, k: int) -> Floats | None:
    """The centres of least inertia, in rising order.

    None unless the rows are one column that memory can hold, with weights near enough in size for float64 to add.
    """
    if len(source.space.scale) != 1 or source.cosine:
        return None
    if not source.whole() and source.space.summary.rows > _MOST_GATHERED:
        return None
    values, weights = _distinct(source)
    if len(values) <= k:
        return np.pad(values, (0, k - len(values)), "edge")[:, None]
    line, bound = values, np.inf
    while True:
        cuts, depth = _best_cuts(line, weights, k)
        centers = _means(values, weights, cuts)
        if depth > _CLEAR:
            return centers[:, None]
        # Far values may have drowned the digits that matter. Narrow each gap that no good cluster could span.
        inertia = float(dots(np.square(values - np.repeat(centers, np.diff(cuts))), weights))
        gaps, widest = np.diff(values), 2 * np.sqrt(inertia) / np.sqrt(np.minimum(weights[:-1], weights[1:]))
        if not (0 < inertia < bound / 4 and (gaps > widest).any()):
            return centers[:, None] if depth > _DROWNED else None
        line, bound = np.cumulative_sum(np.minimum(gaps, widest), include_initial=True), inertia


def _means(values: Floats, weights: Floats, cuts: Indices) -> Floats:
    starts = cuts[:-1]
    offsets = np.repeat(values[starts], np.diff(cuts))
    offsets -= values
    offsets *= weights
    return values[starts] - np.add.reduceat(offsets, starts) / np.add.reduceat(weights, starts)


def _column(block: Block) -> tuple[Floats, Floats]:
    if not len(block.weights):
        return block.take(np.arange(block.n)).ravel(), np.ones(block.n)
    counted = np.flatnonzero(block.weights)
    return block.take(counted).ravel(), block.weights[counted]


def _distinct(source: Source) -> tuple[Floats, Floats]:
    """The different values in rising order, and the weight of each, at most 1 a row."""
    pieces = source.each(_column)
    values, weights = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    if weights.min() == weights.max():
        values.sort()
    else:
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    weights /= weights.max()
    fresh = np.append(True, values[1:] != values[:-1])
    if fresh.all():
        return values, weights
    starts = np.flatnonzero(fresh)
    return values[starts], np.add.reduceat(weights, starts)


def _best_cuts(values: Floats, weights: Floats, k: int) -> tuple[Indices, float]:
    """Cuts for k clusters, both ends included, and their mean squared distance against the farthest value's square."""
    values = values - dots(values, weights) / weights.sum()
    values /= max(-values[0], values[-1])
    chain = Chain(np.zeros(len(values) + 1), np.zeros(len(values) + 1))
    np.cumsum(weights, out=chain.weights[1:])
    total = float(dots(np.multiply(values, weights, out=chain.sums[1:]), values))
    np.cumsum(chain.sums, out=chain.sums)
    price, bins = 4 * total / k**3, int(k * np.sqrt(len(values)) / 4)
    if len(values) > max(16 * bins, 2000):
        places, price = _hopeful_places(chain, values, k, bins, price, 1e-12 * total)
        cuts = places[_exactly(chain.at(places), k, price)[0]]
    else:
        cuts, _ = _exactly(chain, k, price)
    return cuts, (total - chain.gain(cuts)) / chain.weights[-1]


def _exactly(chain: Chain, k: int, price: float) -> tuple[Indices, float]:
    """The best cuts for k clusters and a price at which they are best, starting from a guess at that price."""
    few: Indices = np.array([0, len(chain.sums) - 1])
    many: Indices = np.arange(len(chain.sums))
    guessing = True
    while len(few) - 1 < k < len(many) - 1:
        if not guessing:  # at this price the two tie, so anything better has a number of clusters between theirs
            price = (chain.gain(many) - chain.gain(few)) / (len(many) - len(few))
        cuts, _ = chain.priced(price)
        if len(few) < len(cuts) < len(many):
            few, many = (cuts, many) if len(cuts) - 1 <= k else (few, cuts)
            guessing = len(cuts) - 1 != k and (len(few) == 2 or len(many) == len(chain.sums))
            price *= ((len(cuts) - 1) / k) ** 3.5  # for smooth data the power is 3; more, to get past k
        elif guessing:
            guessing = False
        else:
            return _spliced(few, many, k), price
    return (few if len(few) - 1 == k else many), price


def _spliced(few: Indices, many: Indices, k: int) -> Indices:
    """Given two best solutions at one price, one with k clusters that is as good: the start of `many`, then `few`.

    They are joined where a cluster of `many` lies within a cluster of `few`.
    """
    extra = k + 1 - len(few)
    i = int(np.argmax(many[extra + 1 : extra + len(few)] <= few[1:]))
    return np.concatenate([many[: i + extra + 1], few[i + 1 :]])


def _hopeful_places(
    chain: Chain, values: Floats, k: int, bins: int, price: float, rounding: float
) -> tuple[Indices, float]:
    """The few places where a best cut can fall, and about the right price.

    Move each bin's weight out to its least and greatest value, keeping its mean. No centres gain less on that small
    problem than on the true one. So a bin holds no best cut if, cut there, even the small problem gains less than
    some true clusters do.
    """
    by_count, by_value = np.linspace(0, len(values), bins).astype(int), np.linspace(values[0], values[-1], bins)
    edges = np.union1d(by_count, np.searchsorted(values, by_value))
    ends, low, high = chain.at(edges), values[edges[:-1]], values[edges[1:] - 1]
    weights = np.diff(ends.weights)
    lower = np.divide(high * weights - np.diff(ends.sums), high - low, out=weights / 2, where=high > low)
    lower = lower.clip(0, weights)
    small = chain.at(np.repeat(edges, 2)[:-1])
    small.weights[1::2] += lower
    small.sums[1::2] += lower * low

    cuts, price = _exactly(small, k, price)
    true_cuts = np.searchsorted(chain.weights, small.weights[cuts]).clip(max=len(values))
    _, forward = small.priced(price)
    _, backward = Chain(-small.weights[::-1], -small.sums[::-1]).priced(price)
    hopeful = forward + backward[::-1] + price * k >= chain.gain(true_cuts) - rounding
    hopeful[[0, -1]] = True
    kept = np.append(np.repeat(hopeful[:-1:2] | hopeful[1::2] | hopeful[2::2], np.diff(edges)), True)
    kept[1:] |= kept[:-1]
    kept[true_cuts] = True
    return np.flatnonzero(kept), price
