"""Turning Python values into Polars columns."""

import itertools
import re
from collections.abc import Collection, Iterable
from datetime import date, datetime
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")


def dtype_of(kinds: Collection[type]) -> pl.DataType:
    """The type of a column that holds values of these Python types. Mixed values are text."""
    present = [kind for kind in kinds if kind is not type(None)]

    def all_are(*classes: type) -> bool:
        return all(issubclass(kind, classes) for kind in present)

    if not present:
        return pl.Null()
    if all_are(bool, np.bool_):
        return pl.Boolean()
    if all_are(Real) and bool not in present:
        return pl.Int64() if all_are(Integral) else pl.Float64()
    if all_are(date):
        return pl.Date() if present == [date] else pl.Datetime("us")
    if all_are(list, tuple, np.ndarray):
        return pl.List(pl.Float64)
    return pl.String()


def column_of(values: Iterable[Any], dtype: pl.DataType | None = None) -> pl.Series:
    """A column of any values: Booleans, numbers, dates or vectors if they all are, and otherwise text."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return pl.Series(polars_compatible(values))
    cells = list(values)
    kinds = set(map(type, cells))
    dtype = dtype or dtype_of(kinds)
    try:
        if dtype == pl.Float64:
            return pl.Series(np.array(cells, np.float64), nan_to_null=True)
        if dtype == pl.List:
            return _vectors(cells)
        if dtype == pl.Datetime:
            cells = list(map(_local_datetime, cells))
        if dtype == pl.Boolean:
            cells = [None if cell is None else bool(cell) for cell in cells]
        if dtype != pl.String or kinds <= {str, type(None)}:
            return pl.Series(cells, dtype=dtype)
    except (TypeError, ValueError, OverflowError):
        pass  # such as a list of words, an integer of over 64 bits, or a lone surrogate
    return pl.Series([None if cell is None else _mixed_text(cell) for cell in cells], dtype=pl.String)


def _vectors(cells: list[Any]) -> pl.Series:
    vectors = [np.asarray(cell, np.float64).ravel() for cell in cells if cell is not None]
    positions = itertools.count()
    index = pl.Series([None if cell is None else next(positions) for cell in cells], dtype=pl.Int64)
    return pl.Series(vectors).cast(pl.List(pl.Float64)).gather(index)


def _local_datetime(value: date | None) -> datetime | None:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None) if value == value else None  # pandas' NaT is unequal to itself
    return None if value is None else datetime(value.year, value.month, value.day)


def cell_text(value: object) -> str:
    """A value as a spreadsheet would show it."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)


def _mixed_text(value: object) -> str:
    text = cell_text(value).encode(errors="replace").decode()
    if not isinstance(value, str) and _THREE_DECIMALS.fullmatch(text):
        return text + "0"  # the number 1.234 must not be mistaken for 1,234 with a thousands mark
    return text


def polars_compatible(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """A numeric array in a type that Polars has: native byte order, and neither half nor extended precision."""
    if isinstance(array, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    return np.asarray(array, array.dtype.newbyteorder("="))
