"""Reading cells as dates, counted in days since 1970."""

from typing import Literal

import numpy as np
import polars as pl

from kentroid.core.types import Floats
from kentroid.io.cells import clean_text
from kentroid.parsing.dictionary import Dictionary
from kentroid.text import EXCEL_1970

DateOrder = Literal["dmy", "mdy"]

_DAY = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|(?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ]+\w{1,9}[-/., ]+[0-9]{2,4}"
_DATE = rf"^(?<day>{_DAY})(?:[T ,]+(?<hour>[0-9]{{1,2}}):(?<minute>[0-9]{{2}})(?::(?<second>[0-9]{{2}}))?.{{0,20}})?$"
_ISO_DAY = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"
_ISO_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}$"
_YEAR_FIRST = "%Y %m %d"
_NAMED_MONTH = ("%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y")
_FORMATS: dict[DateOrder, tuple[str, str]] = {"dmy": ("%d %m %y", "%d %m %Y"), "mdy": ("%m %d %y", "%m %d %Y")}
_LEAST_SHARE = 0.8  # of a column's filled cells must be dates, for it to be a column of dates
_SECONDS_A_DAY = 86_400

# Dates that are written as numbers. Each range covers recent decades, and none overlaps another.
_SERIAL_DAYS = 32_000, 55_000  # as spreadsheets count them
_YYYYMMDD = 19_000_101, 20_601_231
_UNIX_SECONDS = 6e8, 3e9
_UNIX_MILLISECONDS = 6e11, 3e12
NUMERIC_DATE_RANGES = _SERIAL_DAYS, _YYYYMMDD, _UNIX_SECONDS, _UNIX_MILLISECONDS


def is_date_type(dtype: pl.DataType) -> bool:
    return dtype in (pl.Date, pl.Datetime)


def date_orders(cells: pl.Series) -> list[DateOrder]:
    """The orders of day and month that read these cells best. Empty if they are not dates; two if ambiguous."""
    if is_date_type(cells.dtype):
        return ["dmy"]
    if cells.dtype != pl.String or not _may_be_dates(cells):
        return []
    dictionary = Dictionary.of(cells.drop_nulls())
    text = clean_text(dictionary.distinct)
    counts = np.bincount(dictionary.codes)
    n_filled = counts[text.is_not_null().to_numpy()].sum()
    if not n_filled or counts[text.str.contains(_DATE).fill_null(False).to_numpy()].sum() < _LEAST_SHARE * n_filled:
        return []
    text = text.drop_nulls().unique()
    days = {order: read_dates(text, order) for order in _FORMATS}
    read = {order: int(np.isfinite(values).sum()) for order, values in days.items()}
    most = max(read.values())
    if most < _LEAST_SHARE * len(text):
        return []
    best = [order for order in days if read[order] == most]
    order_is_moot = np.array_equal(days["dmy"], days["mdy"], equal_nan=True)
    dotted = text.str.contains(r"^[0-9]+\.").all()  # 01.02.2024 is written only where the day comes first
    return best[:1] if order_is_moot or dotted else best


def _may_be_dates(cells: pl.Series) -> bool:
    """A quick test that spares names and ids a closer look. A date has three parts, the last of them a number."""
    return cells.str.contains("[^0-9A-Za-z].+[^0-9A-Za-z][0-9]").any()


def numbers_as_days(numbers: Floats) -> Floats:
    """Days since 1970 for the numbers in one of `NUMERIC_DATE_RANGES`, and NaN for the others."""
    is_serial, is_digits, is_seconds, is_milliseconds = (
        (low <= numbers) & (numbers <= high) for low, high in NUMERIC_DATE_RANGES
    )
    readings = [numbers - EXCEL_1970, numbers / _SECONDS_A_DAY, numbers / (1000 * _SECONDS_A_DAY)]
    days = np.select([is_serial, is_seconds, is_milliseconds], readings, np.nan)
    digits = pl.Series(numbers[is_digits]).cast(pl.Int64).cast(pl.String)
    days[is_digits] = read_dates(digits.str.to_date("%Y%m%d", strict=False), "dmy")
    return days


def read_dates(cells: pl.Series, order: DateOrder) -> Floats:
    """Days since 1970, or NaN. `order` settles dates that start with a day or a month in digits."""
    if is_date_type(cells.dtype):
        return (cells.cast(pl.Datetime("ms")).dt.epoch("ms") / (1000 * _SECONDS_A_DAY)).to_numpy()
    text = cells.cast(pl.String)
    if text.head(1).str.contains(_ISO_DAY).any() and text.str.contains(_ISO_DAY).all():
        return read_dates(text.str.to_date("%Y-%m-%d", strict=False, cache=False), order)
    if text.head(1).str.contains(_ISO_TIME).any() and text.str.contains(_ISO_TIME).all():  # a log's usual form
        times = text.str.replace("T", " ", literal=True).str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False, cache=False)
        return read_dates(times, order)
    text = clean_text(text)
    day = pl.col("day").str.replace_all("[-/., ]+", " ")
    readings = [day.str.to_date(form, strict=False) for form in (*_FORMATS[order], *_NAMED_MONTH)]
    year_first = day.str.contains("^[0-9]{4}")
    days = pl.when(year_first).then(day.str.to_date(_YEAR_FIRST, strict=False)).otherwise(pl.coalesce(readings))
    hour, minute, second = (pl.col(part).cast(pl.Float64).fill_null(0) for part in ("hour", "minute", "second"))
    afternoon = pl.lit(text.str.contains("(?i)pm$")).cast(pl.Int8)
    hour = pl.when(text.str.contains("(?i)[ap]m$")).then(hour % 12 + 12 * afternoon).otherwise(hour)
    seconds = hour * 3600 + minute * 60 + second
    parts = text.str.extract_groups(_DATE).struct.unnest()
    return parts.select(days.cast(pl.Int32) + seconds / _SECONDS_A_DAY).to_series().to_numpy()
