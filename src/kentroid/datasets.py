"""Made-up data for trying Kentroid: points in boxes, the lessons of `kentroid animate`, and a customer table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kentroid.errors import InputError

if TYPE_CHECKING:
    import polars as pl

__all__ = ["boxes", "customers", "rings", "three_boxes", "uniform"]


def boxes(boxes: Iterable[tuple[int, ArrayLike, ArrayLike]], seed: int | None = 0) -> NDArray[np.float64]:
    """Points spread evenly in boxes, one box after another.

    Each box is `(n, low, high)`: its number of points, and two opposite corners. `(50, (0, 0), (400, 500))` is 50
    points with x from 0 to 400 and y from 0 to 500. A single number as a corner stands for every column; if no corner
    says otherwise there are two columns.
    """
    rng = np.random.default_rng(seed)
    try:
        specs = [(n, np.asarray(low, dtype=float), np.asarray(high, dtype=float)) for n, low, high in boxes]
        (width,) = np.broadcast_shapes(*(corner.shape for _, *corners in specs for corner in corners)) or (2,)
        return np.concatenate([rng.uniform(low, high, (n, width)) for n, low, high in specs])
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            "Give one or more boxes as (n, low, high), such as (50, (0, 0), (400, 500)): a whole number of points, "
            f"then the low and the high corner, with as many finite numbers in every corner ({error})."
        ) from error


def uniform(n: int = 100, seed: int | None = 0) -> NDArray[np.float64]:
    """Points with no structure at all, with x and y from 0 to 100."""
    return boxes([(n, 0, 100)], seed)


def three_boxes(seed: int | None = 0) -> NDArray[np.float64]:
    """220 points in three boxes that overlap."""
    return boxes([(50, (0, 0), (400, 500)), (100, (200, 300), (400, 500)), (70, (300, 400), (500, 700))], seed)


def rings(seed: int | None = 0) -> NDArray[np.float64]:
    """A ring of 60 points inside a ring of 140: plain to the eye, and beyond k-means."""
    rng = np.random.default_rng(seed)
    radius = rng.normal(np.repeat([1.0, 3.0], [60, 140]), 0.15)
    angle = rng.uniform(0, 2 * np.pi, len(radius))
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def customers(n: int = 800, seed: int | None = 0) -> pl.DataFrame:
    """A shop's customers, in four kinds, with what real tables have: an id, text, a date, gaps and a few oddities."""
    import polars as pl

    rng = np.random.default_rng(seed)
    # Age, orders a year, average order, days since the last order, and percent of orders with a discount.
    means = np.array([[29, 15, 38, 30, 62], [44, 32, 66, 14, 20], [41, 4, 48, 200, 34], [57, 10, 175, 52, 11]])
    deviations = np.array([[5, 3.5, 9, 14, 10], [8, 4.5, 13, 7, 7], [11, 1.5, 14, 38, 11], [7, 3, 24, 20, 5]])
    kind = rng.choice(4, n, p=[0.36, 0.28, 0.22, 0.14])
    values = rng.normal(means[kind], deviations[kind]).clip([18, 1, 8, 1, 0], [90, 365, 1000, 365, 100])
    values[rng.choice(n, n // 250, replace=False), 2] += 260
    age, orders, basket, days, discount = values.T
    age[rng.random(n) < 0.015] = np.nan
    return pl.DataFrame(
        {
            "Customer ID": [f"C-{number:05}" for number in range(1, n + 1)],
            "Region": rng.choice(["North", "East", "South", "West"], n).tolist(),
            "Joined": np.datetime64("2018-01-01") + rng.integers(0, 2000, n),
            "Age": pl.Series(age.round(), nan_to_null=True).cast(pl.Int64),
            "Orders a year": orders.round().astype(np.int64),
            "Average order": basket.round(2),
            "Days since last order": days.round().astype(np.int64),
            "Discount use (%)": discount.round().astype(np.int64),
        }
    )
