"""Encoders of the columns that make one coordinate: numbers, dates and ordered answers."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.parsing.numbers import Conventions
from kentroid.preprocessing.encoders.base import Encoder, Geometry, Positive
from kentroid.text import date_text, rounded

if TYPE_CHECKING:
    from kentroid.parsing.batch import ParsedBatch

_FARTHEST = 1e100  # a coordinate beyond this would overflow when squared and summed


class ScalarEncoder(Encoder, frozen=True, kw_only=True):
    """A value becomes (value - center) / spread, perhaps after a logarithm."""

    fences: tuple[float, float] | None = None  # a value beyond these is extreme
    clip: bool = False  # whether an extreme value is moved to its fence
    log_shift: float | None = None  # if set, the value first becomes log(value + log_shift)
    center: float = 0.0
    spread: Positive = 1.0
    indicator: bool = False  # whether it has only two values, or nearly always one
    usual: tuple[float, float, float] | None = None  # the least, mean and greatest ordinary value that was fitted

    @property
    def geometry(self) -> Geometry:
        return "category" if self.indicator else "number"

    def compress(self, values: Floats) -> Floats:
        """Values after the logarithm, if any. Below the lower fence it goes on as a straight line."""
        if self.fences and self.clip:
            values = values.clip(*self.fences)
        if self.log_shift is None:
            return values
        floor = max(self.fences[0] + self.log_shift, 1e-300) if self.fences else 1e-300
        shifted = values + self.log_shift
        logarithms = np.log(np.maximum(shifted, floor))
        return logarithms + np.minimum(shifted - floor, 0) / floor if self.fences else logarithms

    def transform(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            points = self.compress(values) - self.center
            points /= self.spread
        return points.clip(-_FARTHEST, _FARTHEST, out=points) if self.fences else points

    def decode(self, points: Floats) -> Floats:
        """The inverse of `encode`, for ordinary values."""
        values = points / self.weight * self.spread + self.center
        with np.errstate(over="ignore"):
            return values if self.log_shift is None else np.exp(values) - self.log_shift

    def is_extreme(self, values: Floats) -> NDArray[np.bool_] | None:
        if self.fences is None:
            return None
        beyond = (values < self.fences[0]) | (values > self.fences[1])
        return beyond[:, 0] if beyond.shape[1] == 1 else np.asarray(beyond.any(axis=1))  # see `stacking`

    def show(self, value: float) -> str:
        """One of its values, for reading."""
        return rounded(value, (self.usual[2] - self.usual[0]) / 4 if self.usual else 0)


class NumericEncoder(ScalarEncoder, frozen=True, kw_only=True, tag="number"):
    conventions: Conventions = Conventions()
    missing: tuple[float, ...] = ()  # numbers that stand for a missing value

    @property
    def number_columns(self) -> tuple[str, ...]:
        return (self.name,)

    def read(self, batch: "ParsedBatch") -> Floats:
        values = batch.values(self.name, self.conventions)
        if self.missing:
            values = np.where(np.isin(values, self.missing), np.nan, values)
        return values[:, None]


class DateEncoder(ScalarEncoder, frozen=True, kw_only=True, tag="date"):
    """A date's value is in days since 1970."""

    order: Literal["dmy", "mdy"] = "dmy"

    def read(self, batch: "ParsedBatch") -> Floats:
        return batch.days(self.name, self.order)[:, None]

    def show(self, value: float) -> str:
        return date_text(value)


class OrdinalEncoder(ScalarEncoder, frozen=True, kw_only=True, tag="ordinal"):
    """An answer's value is its step on the scale, from 1. Any other text is missing."""

    levels: tuple[str, ...]

    def read(self, batch: "ParsedBatch") -> Floats:
        codes = batch.category_codes(self.name, self.levels)
        return np.where(codes >= 0, codes + 1.0, np.nan)[:, None]

    def show(self, value: float) -> str:
        return self.levels[int(np.clip(round(value), 1, len(self.levels))) - 1]
