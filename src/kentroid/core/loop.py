"""The one loop: assign, move, repeat."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.space import Space
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Ints


class Strays(NamedTuple):
    """The rows farthest from their centres, farthest first."""

    rows: Floats  # (m, d)
    labels: Ints
    weights: Floats
    squares: Floats


class Sweepable(Protocol):
    """What the loop needs of the rows, wherever they are."""

    space: Space

    def sweep(self, centers: Floats) -> Tally: ...

    def inertia(self, centers: Floats) -> float: ...

    def strays(self, centers: Floats, count: int) -> Strays: ...


class Rules(NamedTuple):
    max_iter: int = 300
    tol: float = 0.0
    relocate: bool = True
    stride: float = 1.0  # of the way to its mean that a centre goes; anything under 2 lowers the inertia


@dataclass(slots=True, eq=False)
class State:
    """Centres, and the rows assigned to them."""

    centers: Floats
    tally: Tally
    iteration: int  # as scikit-learn counts them
    converged: bool
    gain: float  # what the last move took off the inertia, before rows changed cluster


def lloyd(source: Sweepable, centers: Floats, rules: Rules) -> Iterator[State]:
    """Yield the first assignment and each later one, until nothing moves, little moves or `max_iter` is reached."""
    space = source.space
    squared_scale = space.scale * space.scale if space.scaled else None
    tally = source.sweep(centers)
    yield State(centers, tally, 0, False, np.inf)
    for iteration in range(1, rules.max_iter + 1):
        means, relocated = move(source, centers, tally, rules.relocate)
        path = means - centers
        shifts = dots(path, path if squared_scale is None else path * squared_scale)
        gain = float(dots(shifts, tally.weights))
        if rules.stride != 1 and iteration > 1 and not (relocated or space.cosine):
            path *= rules.stride - 1
            means += path
        settled = not relocated and _is_slight(sum(shifts.tolist()), source, centers, tally, rules.tol)

        centers, tally = means, source.sweep(means)
        if tally.moved and settled and rules.relocate:
            settled = bool(tally.counts.all())
        if settled or not (tally.moved or relocated):
            yield State(centers, tally, min(iteration + (not settled), rules.max_iter), True, gain)
            return
        yield State(centers, tally, iteration, False, gain)


def last_of(states: Iterator[State]) -> State:
    """Run the loop to its end, keeping no earlier centres."""
    return deque(states, maxlen=1)[0]


def move(source: Sweepable, centers: Floats, tally: Tally, relocate: bool) -> tuple[Floats, bool]:
    """Each centre at the mean of its rows, and whether empty clusters are still being given rows."""
    space, sums, weights = source.space, tally.sums, tally.weights
    if np.count_nonzero(tally.counts) == len(centers):
        return _means(sums, weights, centers, space), False
    filled = tally.counts > 0
    empty, means = np.flatnonzero(~filled), centers.copy()
    taken = 0
    if relocate:
        strays = source.strays(centers, len(empty))
        if not strays.squares.any():  # every row lies on a centre, which a mean could only blur
            return means, False
        sums, weights, counts = sums.copy(), weights.copy(), tally.counts.copy()
        for row, j, weight, square in zip(*strays, strict=True):
            if counts[j] > 1 and square > _blur(centers[j], counts[j], space):
                means[empty[taken]], taken = row, taken + 1
                if weight < 0.999999 * weights[j]:
                    sums[j] -= weight * (row - space.base)
                    weights[j] -= weight
                    counts[j] -= 1
    means[filled] = _means(sums[filled], weights[filled], centers[filled], space)
    return means, relocate and bool((means != centers).any())  # if the farthest row was alone in its cluster, try again


def _means(sums: Floats, weights: Floats, centers: Floats, space: Space) -> Floats:
    if space.cosine:  # rows that cancel out have no direction, and leave their centre where it is
        lengths = np.sqrt(dots(sums, sums))[:, None]
        means = centers.copy()
        np.divide(sums, lengths, out=means, where=lengths > 1e-12 * weights[:, None])
        return means
    means = sums / weights[:, None]
    if space.offset:
        means += space.base
    return means


def _blur(center: Floats, count: float, space: Space) -> float:
    """How far, squared, rounding can put a mean from `count` identical rows."""
    error = (abs(center - space.base) * count + abs(center)) * space.scale * np.finfo(float).eps
    return float(dots(error, error))


def _is_slight(shift: float, source: Sweepable, centers: Floats, tally: Tally, tol: float) -> bool:
    """scikit-learn's test of the squared shift against the variance, unless far rows have inflated the variance."""
    space = source.space
    if shift > tol * space.variance:
        return False
    k, d = centers.shape
    return shift == 0 or shift <= tol * k * rough_inertia(source, centers, tally) / (space.summary.weight * d)


def rough_inertia(source: Sweepable, centers: Floats, tally: Tally) -> float:
    """The inertia to about five digits, from the tally where that is possible."""
    errors = tally.errors(centers, source.space)
    return source.inertia(centers) if errors is None else float(errors.sum())
