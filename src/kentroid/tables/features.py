"""The preparation of a table: plain data that turns its columns into the points that are clustered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.tables.dates import date_text, read_dates
from kentroid.tables.piece import Piece
from kentroid.tables.survey import Kind
from kentroid.tables.words import figure


@dataclass(frozen=True)
class Feature:
    """One column that the segments are made from. Its steps apply in the order of these fields."""

    name: str
    kind: Kind = "number"
    width: int = 1  # how many coordinates it makes
    categories: tuple[str, ...] = ()  # text: each makes a coordinate of 0 or 1
    dates: str | None = None  # the order of day and month
    missing: tuple[float, ...] = ()  # numbers that stand for a gap
    fences: tuple[float, ...] = ()  # a value beyond these two is moved to the nearer, and its row is an outlier
    log_shift: float | None = None  # the value becomes log(value + log_shift)
    fill: tuple[float, ...] = (0.0,)  # this and the next two have one entry, or one for each coordinate
    center: tuple[float, ...] = (0.0,)
    spread: tuple[float, ...] = (1.0,)
    usual: tuple[float, ...] = ()  # the least, mean and greatest ordinary value, to tell when new rows are unlike them

    @property
    def coordinates(self) -> list[str]:
        if self.kind == "vector":
            return [f"{self.name}[{i}]" for i in range(self.width)]
        return [f"{self.name} = {category}" for category in self.categories] or [self.name]

    def read(self, piece: Piece) -> NDArray[Any]:
        """The column in its original units, (n, width), with NaN in the gaps."""
        if self.kind == "vector":
            return piece.vectors(self.name, self.width)
        if self.kind == "text":
            text = piece.text(self.name).str.to_lowercase()
            known = pl.Series(self.categories).str.to_lowercase()
            places = text.replace_strict(known, range(self.width), default=-1, return_dtype=pl.Int32).to_numpy()
            return np.where(text.is_null().to_numpy()[:, None], np.nan, places[:, None] == np.arange(self.width))
        values = read_dates(piece.cells[self.name], self.dates) if self.dates else piece.values(self.name)
        return (np.where(np.isin(values, self.missing), np.nan, values) if self.missing else values)[:, None]

    def shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        """Values after the fences and the logarithm."""
        if self.fences:
            values = values.clip(self.fences[0], self.fences[1])
        return values if self.log_shift is None else np.log(np.maximum(values + self.log_shift, 1e-300))

    def unshaped(self, values: Any) -> Any:
        return values if self.log_shift is None else np.exp(values) - self.log_shift

    def shown(self, value: float) -> str:
        """One of its values, for reading."""
        return (
            date_text(value) if self.dates else figure(value, (self.usual[2] - self.usual[0]) / 4 if self.usual else 0)
        )

    @property
    def filler(self) -> NDArray[np.float64]:
        """What a gap stands for, in original units."""
        return np.asarray(self.unshaped(np.broadcast_to(self.fill, self.width)))

    @property
    def scaled(self) -> bool:
        return self.center != (0.0,) or self.spread != (1.0,)


@dataclass(frozen=True)
class Prepared:
    """A piece, prepared. All but `usable` cover only the usable rows."""

    usable: NDArray[np.bool_]  # which of the piece's rows have a value in any feature
    points: NDArray[Any]  # (m, d)
    values: list[NDArray[Any]]  # for each feature, (m, width) in original units, with gaps
    wild: NDArray[np.bool_]  # (m,) which rows have a value beyond a fence


def prepare(features: Sequence[Feature], piece: Piece) -> Prepared:
    values = [feature.read(piece) for feature in features]
    gaps = [np.isnan(block) for block in values]
    usable = ~np.logical_and.reduce([gap.all(axis=1) for gap in gaps])
    if not usable.all():
        values, gaps = [block[usable] for block in values], [gap[usable] for gap in gaps]
    wild = np.zeros(len(values[0]), bool)
    if features[0].kind == "vector" and len(features) == 1 and not features[0].scaled and not gaps[0].any():
        return Prepared(usable, values[0], values, wild)  # vectors keep their own, often narrow, type
    points = np.empty((len(wild), sum(feature.width for feature in features)), order="F")
    start = 0
    for feature, block, gap in zip(features, values, gaps, strict=True):
        if feature.fences:
            wild |= (block[:, 0] < feature.fences[0]) | (block[:, 0] > feature.fences[1])
        out = points[:, start : start + feature.width]
        shaped = feature.shaped(block)
        with np.errstate(over="ignore"):
            np.subtract(np.where(gap, feature.fill, shaped) if gap.any() else shaped, feature.center, out=out)
            out /= feature.spread
        start += feature.width
    return Prepared(usable, points, values, wild)
