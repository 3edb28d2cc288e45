"""How coarsely the columns are recorded. Rounding leaves empty space between values, which is no sign of clusters."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kentroid.core.types import Floats, Indices

_ROWS = 512  # that are looked at
_CELLS = 1 << 20  # and no more cells than this
_COMMON = 0.1  # the share of rows from which one value is a point mass
_SCALE_LEVELS = 12  # the most values on a rating scale
_MOST_SCALES = 256  # that are compared with each other
# The variance, in squared steps, of one rating given another. Below the first figure their rounding errors are the
# same, and from the second on they are unrelated.
_SHARED_ROUNDING = 0.2, 0.45


def rows_to_inspect(counted: Indices, d: int) -> Indices:
    """An even selection from the row numbers `counted`, for `Rounding.of`."""
    return counted[:: len(counted) // min(_ROWS, _CELLS // d + 8) + 1]


@dataclass(frozen=True, eq=False)
class Rounding:
    """A recorded value stands for a true one that is spread around it, with a standard deviation of half a step.

    That is just enough blur to merge two neighbouring values into one mode.
    """

    steps: Floats  # (d,), the usual distance from one of a column's values to the next
    levels: Indices  # (d,), the number of different values seen
    shared: Floats  # (d,), from 0 to 1: how far a rating has the same rounding error as another that it repeats
    projection: Floats | None = None  # (d, m), if the rows are clustered after this linear map

    @classmethod
    def of(cls, rows: Floats, point_masses: bool = False) -> Self:
        """Estimate from a few dense rows, in which NaN is a missing value.

        With `point_masses`, a value that many rows share, such as the zero of an amount, widens its column's step.
        """
        ordered = np.sort(rows, axis=0)
        gaps = np.nan_to_num(np.diff(ordered, axis=0, prepend=ordered[:1]))
        count = np.count_nonzero(gaps, axis=0)
        steps = np.sort(gaps, axis=0)[-1 - count // 2, np.arange(rows.shape[1])]
        levels = count + 1
        shared = _shared_rounding(rows, steps, levels)
        if point_masses:
            steps = np.maximum(steps, _point_mass_widths(ordered, gaps, levels))
        return cls(steps, levels, shared)

    def after(self, projection: Floats) -> Self:
        return replace(self, projection=projection)

    def blur(self, directions: Floats) -> Floats:
        """The standard deviation of noise that hides rounding in the rows' dot products with each direction, (p,).

        It is half the largest jump that one step can make. Ratings with shared rounding jump together.
        """
        if self.projection is not None:
            directions = directions @ self.projection.T
        jumps = abs(directions * self.steps)
        return np.asarray(np.maximum(jumps.max(axis=1), jumps @ self.shared) / 2)


def _shared_rounding(rows: Floats, steps: Floats, levels: Indices) -> Floats:
    """See `Rounding.shared`. Each rating scale is judged by the other one that predicts it best."""
    shared = np.zeros(len(steps))
    scales = np.flatnonzero((levels > 2) & (levels <= _SCALE_LEVELS))[:_MOST_SCALES]
    if len(scales) < 2:
        return shared
    ratings = rows[:, scales] / steps[scales]
    ratings = np.nan_to_num(ratings - np.nanmean(ratings, axis=0))
    covariance = ratings.T @ ratings / len(ratings)
    variances = covariance.diagonal().copy()
    np.fill_diagonal(covariance, 0)
    explained = (np.square(covariance) / variances).max(axis=1)
    correlated = explained > variances / 2
    shared[scales] = correlated * np.interp(variances - explained, _SHARED_ROUNDING, (1, 0))
    return shared


def _point_mass_widths(ordered: Floats, gaps: Floats, levels: Indices) -> Floats:
    """For each sorted column, the room that its commonest value needs, or 0 if that value is not common.

    That is the distance to the nearest other value. In a column of many values it is also no less than the value's
    share of the rows times the column's range, which spreads it as thinly as an even filling would.
    """
    n, d = ordered.shape
    columns = np.arange(d)
    present = ~np.isnan(ordered)
    counts = present.sum(axis=0)
    index = np.arange(n)[:, None]
    run_starts = np.maximum.accumulate(np.where(gaps > 0, index, 0), axis=0)
    last = ((index - run_starts) * present).argmax(axis=0)
    first = run_starts[last, columns]
    shares = (last - first + 1) / np.maximum(counts, 1)

    beside = np.array([gaps[first, columns], gaps[(last + 1) % n, columns]])
    nearest = np.where(beside > 0, beside, np.inf).min(axis=0)
    even = np.where(levels > _SCALE_LEVELS, shares * gaps.sum(axis=0), 0)
    return np.where((shares >= _COMMON) & (last - first >= 4) & (levels > 1), np.maximum(nearest, even), 0.0)
