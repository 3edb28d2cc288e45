"""Choosing the statistics for each column of a log, by its role."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from kentroid.io.names import free_names
from kentroid.parsing.dates import numbers_as_days
from kentroid.preprocessing.aggregates import Aggregate, Aggregation, Statistic
from kentroid.preprocessing.plan import Plan
from kentroid.profiling import roles

_LEAST_CONSTANT = 0.9  # the share of customers that keep one value, for a column to describe them and not their rows
_YES = ("yes", "y", "true", "1")


def choose_aggregation(plan: Plan, key: str) -> Aggregation:
    table = plan.table
    names = [name for name in table.columns if name != key and name not in plan.options.exclude]
    names = [name for name in names if table.formats[name].kind != "vector" and table.filled(name)]
    rows = table.sample.cells.drop_nulls(key)
    repeated = rows.filter(rows[key].is_duplicated())
    taken = list(table.all_columns)

    def unused(name: str) -> str:
        taken.append(free_names([name], taken)[name])
        return taken[-1]

    aggregates = [Aggregate(unused("Count"), key, "count")]
    for name in names:
        form = table.formats[name]
        codes = tuple(map(float, plan.codes.get(name, ())))
        for label, statistic, category in _statistics(plan, name, _constant_share(repeated, key, name)):
            label = name if label == name else unused(label)
            aggregates.append(Aggregate(label, name, statistic, category, form.conventions, codes, form.date_order))
    return Aggregation(key, tuple(aggregates))


def _statistics(plan: Plan, name: str, constant_share: float) -> Iterator[tuple[str, Statistic, str]]:
    """The name, the statistic and the category of each new column. Ids and free text of single rows give none."""
    role = plan.guessed[name]
    kind = plan.table.formats[name].kind
    is_constant = constant_share >= _LEAST_CONSTANT
    is_measurement = kind == "number" and role is roles.MEASUREMENT
    categories = plan.categories_of(name).values if role.categorical or kind == "text" else []
    is_numeric_date = role is roles.CALENDAR and np.isfinite(numbers_as_days(plan.values[name].tails)).any()
    if kind == "date" or is_numeric_date:
        yield f"Days since {name}" if is_constant else f"Days since last {name}", "days_since_last", ""
    elif len(categories) == 2 and constant_share < 1:  # the mode would hide a rare event, such as a return
        yes = [category for category in categories if category.lower() in _YES]
        yield (f"{name} rate", "rate", yes[0]) if yes else (f"{name} {categories[1]} rate", "rate", categories[1])
    elif is_constant:
        yield name, "mean" if is_measurement else "mode", ""
    elif role.categorical and role.describes:
        yield f"Usual {name}", "mode", ""
    elif is_measurement:
        if not plan.table.is_percent(name):
            yield f"Total {name}", "total", ""
        yield f"Mean {name}", "mean", ""


def _constant_share(repeated: pl.DataFrame, key: str, name: str) -> float:
    """Of the customers with several values in a column, the share for whom they are all the same, as an age is."""
    if repeated.is_empty():
        return 1.0
    rows = pl.DataFrame({"key": repeated[key], "value": repeated[name]}).drop_nulls()
    counts = rows.group_by("key").agg(n_rows=pl.len(), n_values=pl.col("value").n_unique())
    n_values = counts.filter(pl.col("n_rows") > 1)["n_values"]
    return int((n_values == 1).sum()) / len(n_values) if len(n_values) else 0.0
