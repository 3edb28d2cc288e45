"""Choosing the statistics for each column of a log, by its role."""

from collections.abc import Iterator

import polars as pl

from kentroid.io.names import free_names
from kentroid.parsing.batch import ParsedBatch
from kentroid.preprocessing.aggregates import Aggregate, Aggregation, Statistic
from kentroid.preprocessing.plan import Plan
from kentroid.profiling import roles

_LEAST_CONSTANT = 0.9  # the share of customers that keep one value, for a column to describe them and not their rows


def choose_aggregation(plan: Plan, key: str) -> Aggregation:
    table = plan.table
    names = [name for name in table.columns if name != key and name not in plan.options.exclude]
    names = [name for name in names if table.formats[name].kind != "vector" and table.filled(name)]
    constant = _constant_columns(table.sample, key, names)
    taken = [key, *constant]

    def unused(name: str) -> str:
        taken.append(free_names([name], taken)[name])
        return taken[-1]

    aggregates = [Aggregate(unused("Count"), key, "count")]
    for name in names:
        form = table.formats[name]
        for prefix, statistic in _statistics(plan, name, name in constant):
            label = unused(f"{prefix} {name}") if prefix else name
            codes = tuple(map(float, plan.codes.get(name, ())))
            aggregates.append(Aggregate(label, name, statistic, form.conventions, codes, form.date_order))
    return Aggregation(key, tuple(aggregates))


def _statistics(plan: Plan, name: str, is_constant: bool) -> Iterator[tuple[str, Statistic]]:
    """Each statistic, with the words that go before the column's name. Ids and free text of single rows have none."""
    role = plan.guessed[name]
    kind = plan.table.formats[name].kind
    if kind == "date":
        yield "Days since" if is_constant else "Days since last", "days_since_last"
    elif is_constant:
        yield "", "mean" if kind == "number" and role is roles.MEASUREMENT else "mode"
    elif role.categorical and role.describes:
        yield "Usual", "mode"
    elif kind == "number" and role is roles.MEASUREMENT:
        if not plan.table.is_percent(name):
            yield "Total", "total"
        yield "Mean", "mean"


def _constant_columns(sample: ParsedBatch, key: str, names: list[str]) -> set[str]:
    """The columns that are the same in all of a customer's rows, such as an age or a town."""
    rows = sample.cells[[key, *names]].drop_nulls(key)
    rows = rows.filter(rows[key].is_duplicated())
    constant = set()
    for name in names:
        counts = (
            rows.drop_nulls(name)
            .group_by(key)
            .agg(pl.struct(rows=pl.len(), values=pl.col(name).n_unique()).alias(name))
        )
        repeated = counts[name].struct.unnest().filter(pl.col("rows") > 1)
        if rows.is_empty() or (
            repeated.height and (repeated["values"] == 1).sum() >= _LEAST_CONSTANT * repeated.height
        ):
            constant.add(name)
    return constant
