"""What is known of the columns before a fit, and the space in which distances are measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kentroid.core.types import Floats
from kentroid.errors import InputError

LIMIT = 1e140  # sums of squares of anything larger, or of differences smaller than its inverse, leave float64


@dataclass(frozen=True, eq=False)
class Summary:
    """The columns of the rows that have any weight. Summaries of separate rows add up."""

    rows: int
    weight: float
    low: Floats
    high: Floats
    mean: Floats
    scatter: Floats  # weighted sum of squared offsets from the mean

    def __add__(self, other: Self) -> "Summary":
        if not (self.rows and other.rows):
            return self if self.rows else other
        weight, apart = self.weight + other.weight, other.mean - self.mean
        return Summary(
            self.rows + other.rows,
            weight,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.mean + apart * (other.weight / weight),
            self.scatter + other.scatter + apart * apart * (self.weight / weight * other.weight),
        )


@dataclass(frozen=True, eq=False)
class Space:
    """Distance is `norm((row - centre) * scale)`. Rows and centres always stay in original units."""

    scale: Floats  # (d,)
    base: Floats  # (d,); rows are summed as offsets from it, so that a large common offset costs no digits
    extent: float  # the widest column's range, scaled
    variance: float  # the columns' mean variance, scaled
    cosine: bool  # rows count by their direction, and centres have length 1
    summary: Summary

    @cached_property
    def scaled(self) -> bool:
        return bool(np.count_nonzero(self.scale != 1))

    @cached_property
    def offset(self) -> bool:
        return bool(np.count_nonzero(self.base))

    @classmethod
    def of(cls, summary: Summary, standardize: bool, cosine: bool) -> Self:
        low, high = summary.low, summary.high
        ranges, variances = high - low, summary.scatter / summary.weight
        _check_scale(summary, ranges, standardize)
        scale = np.ones(len(low))
        if standardize:
            scale = np.divide(1, np.sqrt(variances), out=np.zeros(len(low)), where=variances > 0)
            ranges, variances = ranges * scale, variances * scale * scale
        base = np.zeros(len(low)) if cosine else np.where(high - low <= np.minimum(abs(low), abs(high)), low, 0.0)
        return cls(scale, base, float(ranges.max()), float(variances.sum()) / len(low), cosine, summary)


def _check_scale(summary: Summary, ranges: Floats, standardize: bool) -> None:
    sizes = np.maximum(-summary.low, summary.high)
    column = int(sizes.argmax())
    if not (sizes[column] <= LIMIT and summary.weight * max(float(sizes[column]), 1) ** 2 < 1e303):
        raise InputError(
            f"Column {column} reaches {sizes[column]:.3g}, with a total weight of {summary.weight:.3g}: at that scale "
            f"squared distances overflow. Divide the data so that it stays under {LIMIT:g}, or use smaller weights."
        )
    column = int(np.where(ranges > 0, ranges, np.inf).argmin() if standardize else ranges.argmax())
    if 0 < ranges[column] < 1 / LIMIT:
        raise InputError(
            f"Column {column} varies by only {ranges[column]:.3g}: at that scale squared distances vanish. "
            f"Multiply the data so that it varies by more than {1 / LIMIT:g}."
        )
