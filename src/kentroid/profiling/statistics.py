"""Statistics of a column that are gathered batch by batch, in constant memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.dots import dots
from kentroid.core.types import Floats

TAIL_VALUES = 48  # distinct values that are remembered at each end of a column
_BOTH_ENDS = np.r_[0:TAIL_VALUES, -TAIL_VALUES:0]


class Moments:
    """A running mean and population standard deviation, merged as in Chan, Golub and LeVeque (1979)."""

    def __init__(self) -> None:
        self.weight: Any = 0.0
        self.mean: Any = 0.0
        self._squares: Any = 0.0

    def add(self, values: NDArray[Any], weights: Floats | None = None) -> "Moments":
        """Take in numbers (n,) or vectors (n, width), with no missing values."""
        weight = len(values) if weights is None else weights.sum()
        if weight:
            with np.errstate(over="ignore", invalid="ignore"):
                mean = values.mean(axis=0, dtype=np.float64) if weights is None else dots(values.T, weights) / weight
                squares = np.square(values - mean)
                step = mean - self.mean
                share = weight / (self.weight + weight)
                self._squares += squares.sum(axis=0) if weights is None else dots(squares.T, weights)
                self._squares += step * self.weight * step * share
                self.mean += step * share
                self.weight += weight
        return self

    @property
    def deviation(self) -> Any:
        return np.sqrt(self._squares / (self.weight or 1))


class Tails:
    """The lowest and the highest distinct values of a column, rising, with how often each occurs."""

    def __init__(self) -> None:
        self.values: Floats = np.empty(0)
        self.counts: NDArray[np.intp] = np.empty(0, np.intp)
        self.complete = True  # whether these are all of the column's values

    def add(self, values: Floats) -> None:
        if not len(values):
            return
        if not self.complete:
            values = values[(values <= self.values[TAIL_VALUES - 1]) | (values >= self.values[-TAIL_VALUES])]
        ordered = np.concatenate([self.values, values])
        ordered.sort()
        is_first = np.ones(len(ordered) + 1, bool)  # of a run of equal values; the last entry closes the last run
        np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:-1])
        (edges,) = is_first.nonzero()
        distinct = ordered[edges[:-1]]
        counts = edges[1:] - edges[:-1]
        counts[distinct.searchsorted(self.values)] += self.counts - 1  # each earlier value was sorted in once
        if len(distinct) > 2 * TAIL_VALUES:
            self.complete = False
            distinct, counts = distinct[_BOTH_ENDS], counts[_BOTH_ENDS]
        self.values, self.counts = distinct, counts
