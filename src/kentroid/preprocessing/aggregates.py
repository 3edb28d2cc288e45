"""How a log is summed up. A model file stores this, so that it sums up a new log alike."""

from typing import Literal

import msgspec

from kentroid.parsing.numbers import Conventions

Statistic = Literal["count", "total", "mean", "rate", "days_since_last", "mode"]


class Aggregate(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One column of the summed-up table."""

    name: str
    column: str  # of the log
    statistic: Statistic
    category: str = ""  # whose rate it is
    conventions: Conventions = Conventions()  # of a column of numbers
    missing: tuple[float, ...] = ()  # likewise: the codes for a missing value
    order: Literal["dmy", "mdy"] = "dmy"  # of a column of dates
    latest: float | None = None  # likewise: the last one in the fitted log, in days since 1970


class Aggregation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    key: str  # the column whose values become the rows
    aggregates: tuple[Aggregate, ...]
