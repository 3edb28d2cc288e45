"""Reading cells as dates, counted in days since 1970."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.tables.cells import tidy

_DAY = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|(?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ]+\w{1,9}[-/., ]+[0-9]{2,4}"
_DATE = rf"^(?<day>{_DAY})(?:[T ,]+(?<hour>[0-9]{{1,2}}):(?<minute>[0-9]{{2}})(?::(?<second>[0-9]{{2}}))?.{{0,20}})?$"
_FORMATS = {
    "ymd": ("%Y %m %d",),
    "named": ("%d %B %y", "%d %B %Y", "%B %d %y", "%B %d %Y"),
    "dmy": ("%d %m %y", "%d %m %Y"),
    "mdy": ("%m %d %y", "%m %d %Y"),
}


def is_date_type(dtype: pl.DataType) -> bool:
    return dtype in (pl.Date, pl.Datetime)


def date_orders(cells: pl.Series) -> list[str]:
    """The orders of day and month that read these cells best. Empty if they are not dates; two if ambiguous."""
    if is_date_type(cells.dtype):
        return ["dmy"]
    text = tidy(cells).drop_nulls() if cells.dtype == pl.String else pl.Series(dtype=pl.String)
    if text.is_empty() or text.str.contains(_DATE).sum() < 0.8 * len(text):
        return []
    days = {order: read_dates(text, order) for order in ("dmy", "mdy")}
    read = {order: int(np.isfinite(values).sum()) for order, values in days.items()}
    best = [order for order in days if read[order] == max(read.values()) >= 0.8 * len(text)]
    settled = np.array_equal(days["dmy"], days["mdy"], equal_nan=True) or text.str.contains(r"^[0-9]+\.").all()
    return best[:1] if settled else best


def read_dates(cells: pl.Series, order: str) -> NDArray[np.float64]:
    """Days since 1970, or NaN. `order` settles dates that start with a day or a month in digits."""
    if is_date_type(cells.dtype):
        return (cells.cast(pl.Datetime("ms")).dt.epoch("ms") / 86_400_000).to_numpy()
    text = tidy(cells.cast(pl.String))
    day = pl.col("day").str.replace_all("[-/., ]+", " ")
    year_first = day.str.contains("^[0-9]{4}")
    read = [day.str.to_date(form, strict=False) for form in (*_FORMATS[order], *_FORMATS["named"])]
    days = pl.when(year_first).then(day.str.to_date(_FORMATS["ymd"][0], strict=False)).otherwise(pl.coalesce(read))
    hour, minute, second = (pl.col(part).cast(pl.Float64).fill_null(0) for part in ("hour", "minute", "second"))
    afternoon = pl.lit(text.str.contains("(?i)pm$")).cast(pl.Int8)
    hour = pl.when(text.str.contains("(?i)[ap]m$")).then(hour % 12 + 12 * afternoon).otherwise(hour)
    parts = text.str.extract_groups(_DATE).struct.unnest()
    return parts.select(days.cast(pl.Int32) + (hour * 3600 + minute * 60 + second) / 86_400).to_series().to_numpy()


def date_text(days: float) -> str:
    """2021-03-04, or "" for what is no date."""
    try:
        return (date(1970, 1, 1) + timedelta(days=days)).isoformat()
    except (OverflowError, ValueError):
        return ""
