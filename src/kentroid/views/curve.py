"""A figure against a count, such as inertia by step or score by k, for the line charts of pages."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from kentroid.views.axis import Axis, padded, round_marks


@dataclass(frozen=True)
class Curve:
    x: Axis
    y: Axis
    spots: dict[int, tuple[float, float]]  # by count, from 0 to 1 on each axis

    @classmethod
    def of(cls, figures: Mapping[int, float], across: str, up: str, *, from_zero: bool = False) -> Curve | None:
        """None where there is nothing to draw."""
        figures = finite(figures)
        if not figures:
            return None
        first, last = min(figures), max(figures)
        x = Axis(across, *padded([first, last]), round_marks(first, max(last, first + 10), most=10))
        low, high = padded([*figures.values(), *[0.0] * from_zero], 0.1)
        low = 0.0 if from_zero else low
        y = Axis(up, low, high, round_marks(low, high, most=5))
        return cls(x, y, {at: (float(x.fraction(at)), float(y.fraction(value))) for at, value in figures.items()})


def finite(figures: Mapping[int, float]) -> dict[int, float]:
    """The figures that can be drawn, in order."""
    return {at: value for at, value in sorted(figures.items()) if math.isfinite(value)}
