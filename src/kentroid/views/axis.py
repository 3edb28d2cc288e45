"""Axes for the views that place their own ticks: the pages and the animation."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Marks = tuple[tuple[float, str], ...]  # (position, label)


@dataclass(frozen=True)
class Axis:
    """The stretch from `low` to `high`, with ticks as (position, label)."""

    title: str
    low: float
    high: float
    marks: Marks = ()

    def fraction(self, positions: ArrayLike) -> Floats:
        """How far along the axis each position lies, from 0 to 1."""
        return (np.asarray(positions, dtype=np.float64) - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The marks that fall on the axis, as (fraction, label)."""
        return [(float(self.fraction(at)), label) for at, label in self.marks if self.low <= at <= self.high]


def padded(positions: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    """The ends of an axis that holds the positions with room to spare."""
    low, high = float(np.min(positions)), float(np.max(positions))
    room = (high - low) * margin or abs(low) * margin or 1.0
    return low - room, high + room


def round_marks(low: float, high: float, most: int = 8) -> Marks:
    """Round numbers from `low` to `high` with their labels; fewer when the labels are long."""
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= most)
    values = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    labels = [tick_label(value, step, max(abs(low), abs(high))) for value in values]
    stride = 2 if len(values) > 2 and sum(len(label) for label in labels) > 30 else 1
    return tuple(zip(values, labels, strict=True))[::stride]


def tick_label(value: float, step: float, largest: float) -> str:
    """`value` with just enough digits to tell it from a neighbour `step` away."""
    if value == 0:
        return "0"
    power = math.floor(math.log10(step) + 1e-9)
    if largest >= 1e15 or power < -6:
        return f"{value:.{max(1, math.floor(math.log10(largest)) - power + 1)}g}"
    for size, suffix in ((1e12, "tn"), (1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if step >= size / 10 and largest >= max(size, 1e4) and step >= 1e3:
            return f"{value / size:,.10g}{suffix}"
    return f"{value:{',' if largest >= 1e4 else ''}.{max(0, -power)}f}"


def date_marks(low: float, high: float) -> Marks:
    """The starts of years, months or days between two times, which are in days since 1970."""
    span = high - low
    unit, days, most = ("Y", 365.25, 7) if span > 900 else ("M", 30.4, 4) if span > 75 else ("D", 1.0, 3)
    first, last = (np.datetime64(math.floor(end), "D").astype(f"M8[{unit}]") for end in (low, high))
    starts = np.arange(first.astype(int), last.astype(int) + 1, math.ceil(span / days / most)).astype(f"M8[{unit}]")
    return tuple((float(start.astype("M8[D]").astype(int)), str(start)) for start in starts)


def measured_marks(points: Floats, values: Floats, ends: tuple[float, float], *, dated: bool = False) -> Marks:
    """Ticks in original units on an axis of measured ones, from the same rows in both, which lie on a line."""
    first, last = np.argmin(points), np.argmax(points)
    if points[first] == points[last] or values[first] == values[last]:
        return ((float(points[first]), f"{values[first]:.6g}"),)
    slope = (values[last] - values[first]) / (points[last] - points[first])
    low, high = (float(values[first] + (end - points[first]) * slope) for end in ends)
    marks = date_marks(low, high) if dated else round_marks(low, high)
    return tuple((float(points[first] + (at - values[first]) / slope), label) for at, label in marks)


def logarithmic_marks(points: Floats, values: Floats) -> Marks:
    """The same for a column measured by its logarithm: round values, placed among the rows that lie either side."""
    order = np.argsort(values)
    points, values = points[order], values[order]
    positive = values[values > 0]
    if len(positive) == 0:
        return ()
    powers = range(math.floor(math.log10(positive[0])), math.ceil(math.log10(positive[-1])) + 1)
    gap = (points[-1] - points[0]) / 7
    marks: list[tuple[float, str]] = []
    for value in [0.0, *(factor * 10.0**power for factor in (1, 3, 2, 5) for power in powers)]:
        at = float(np.interp(value, values, points))
        if values[0] <= value <= values[-1] and all(abs(at - other) > gap for other, _ in marks):
            marks.append((at, tick_label(value, value, value)))
    return tuple(sorted(marks))
