"""The layout of a line chart over whole numbers, such as inertia by step or score by k."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from kentroid.views.axis import Axis, padded, round_marks

_LEAST_TICK_SPAN = 10  # ticks are chosen as for at least this span, so that they are whole numbers


@dataclass(frozen=True)
class Curve:
    x: Axis
    y: Axis
    positions: dict[int, tuple[float, float]]  # for each x value, its point from 0 to 1 on each axis

    @classmethod
    def of(cls, values: Mapping[int, float], x_title: str, y_title: str, *, from_zero: bool = False) -> Curve | None:
        """None where there is nothing to draw."""
        values = finite(values)
        if not values:
            return None
        first, last = min(values), max(values)
        x_ticks = round_marks(first, max(last, first + _LEAST_TICK_SPAN), most=_LEAST_TICK_SPAN)
        x = Axis(x_title, *padded([first, last]), x_ticks)
        if from_zero:
            low, high = 0.0, padded([0.0, *values.values()], 0.1)[1]
        else:
            low, high = padded(list(values.values()), 0.1)
        y = Axis(y_title, low, high, round_marks(low, high, most=5))
        return cls(x, y, {at: (float(x.fraction(at)), float(y.fraction(value))) for at, value in values.items()})


def finite(values: Mapping[int, float]) -> dict[int, float]:
    """The values that can be drawn, by rising key."""
    return {at: value for at, value in sorted(values.items()) if math.isfinite(value)}
