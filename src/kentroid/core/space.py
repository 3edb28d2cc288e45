"""Statistics of the columns, and the space in which a fit measures distances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kentroid.core.metric import Metric
from kentroid.core.types import Floats
from kentroid.errors import InputError

# float64 reaches from about 1e-308 to 1e308. These limits leave room to square a value and add up many squares.
MAX_MAGNITUDE = 1e140  # of a value; its inverse is the smallest range that the data may have
_MAX_WEIGHTED_SQUARE = 1e303  # total weight times the largest squared value
_MIN_WEIGHTED_SQUARE = 1e-290  # total weight times the squared range


@dataclass(frozen=True, eq=False)
class ColumnStats:
    """Statistics of each column, over the rows that have positive weight."""

    n_rows: int
    weight: float  # of those rows in all
    low: Floats  # (d,)
    high: Floats  # (d,)
    mean: Floats  # (d,)
    scatter: Floats  # (d,), the weighted sum of squared deviations from the mean

    @classmethod
    def empty(cls, d: int) -> Self:
        return cls(0, 0.0, *np.zeros((4, d)))

    def __add__(self, other: Self) -> "ColumnStats":
        """The statistics of both sets of rows, by the pairwise update of Chan, Golub and LeVeque (1979)."""
        if not other.n_rows:
            return self
        if not self.n_rows:
            return other
        weight = self.weight + other.weight
        shift = other.mean - self.mean
        return ColumnStats(
            self.n_rows + other.n_rows,
            weight,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.mean + shift * (other.weight / weight),
            self.scatter + other.scatter + shift * shift * (self.weight / weight * other.weight),
        )


@dataclass(frozen=True, eq=False)
class Space:
    """How distances are measured: the squared distance is `sum(((row - centre) * scale) ** 2)`.

    Rows and centres always stay in their original units. Standardizing only sets `scale`.
    """

    metric: Metric
    scale: Floats  # (d,), all ones, or one over each column's standard deviation
    origin: Floats  # (d,); rows are summed as offsets from it, so that a large common offset costs no digits
    extent: float  # the largest range of any column, scaled
    variance: float  # the mean variance of the columns, scaled
    columns: ColumnStats

    @cached_property
    def padded_scale(self) -> Floats:
        return padded(self.scale)

    @cached_property
    def padded_origin(self) -> Floats:
        return padded(self.origin)

    @classmethod
    def of(cls, columns: ColumnStats, standardize: bool, metric: Metric) -> Self:
        """The space for rows with these statistics. Raises `InputError` if float64 cannot hold their distances."""
        d = len(columns.low)
        ranges = columns.high - columns.low
        _check_not_too_large(columns)
        _check_not_too_small(ranges, columns.weight, every_column=standardize)

        variances = columns.scatter / columns.weight
        scale = np.ones(d)
        if standardize:
            scale = np.divide(1, np.sqrt(variances), out=np.zeros(d), where=variances > 0)
            ranges = ranges * scale
            variances = variances * scale * scale

        origin = np.zeros(d)
        if metric.centers_are_means:
            # Where all values lie within a factor of two, subtracting one of them is exact (Sterbenz's lemma).
            far_from_zero = columns.high - columns.low <= np.minimum(abs(columns.low), abs(columns.high))
            origin = np.where(far_from_zero, columns.low, 0.0)
        return cls(metric, scale, origin, float(ranges.max()), float(variances.sum()) / d, columns)


def padded(values: Floats) -> Floats:
    """`values` (d,) followed by zeros, up to the whole vectors of 8 that kernels read."""
    result = np.zeros(-(-len(values) // 8) * 8)
    result[: len(values)] = values
    return result


def _check_not_too_large(columns: ColumnStats) -> None:
    magnitudes = np.maximum(-columns.low, columns.high)
    column = int(magnitudes.argmax())
    largest = float(magnitudes[column])
    if not (largest <= MAX_MAGNITUDE and columns.weight * max(largest, 1) ** 2 < _MAX_WEIGHTED_SQUARE):
        raise InputError(
            f"Column {column} reaches {largest:.3g}, with a total weight of {columns.weight:.3g}: at that scale "
            f"squared distances overflow. Divide the data so that it stays under {MAX_MAGNITUDE:g}, or use smaller "
            "weights."
        )


def _check_not_too_small(ranges: Floats, weight: float, every_column: bool) -> None:
    """Check the widest column; or `every_column` that varies, since standardizing makes them all count."""
    column = int(np.where(ranges > 0, ranges, np.inf).argmin() if every_column else ranges.argmax())
    width = float(ranges[column])
    if 0 < width < 1 / MAX_MAGNITUDE:
        raise InputError(
            f"Column {column} varies by only {width:.3g}: at that scale squared distances vanish. "
            f"Multiply the data so that it varies by more than {1 / MAX_MAGNITUDE:g}."
        )
    if weight * min(width or 1, 1) ** 2 < _MIN_WEIGHTED_SQUARE:
        raise InputError(
            f"Column {column} varies by {width:.3g}, with a total weight of only {weight:.3g}: at that scale weighted "
            "squared distances vanish. Multiply sample_weight by a large number, which changes no cluster."
        )
