"""Summing up a log. The columns that are needed are held in memory, and grouped at once."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from kentroid.aggregation.choosing import choose_aggregation
from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.errors import InputError
from kentroid.io import Table, find_names
from kentroid.io.cells import clean_text
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.scan import Progress
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.aggregates import Aggregate, Aggregation
from kentroid.preprocessing.options import ColumnOptions, Names
from kentroid.preprocessing.plan import Plan
from kentroid.text import counted, date_text, listed, quoted

# The decisions about a log that bear on its sums. The others concern clustering, which is done on the sums.
_ABOUT_VALUES = ("unreadable_numbers", "missing_code")


def sum_up_log(
    log: Table, per: str | int, exclude: Names, missing: Sequence[float] | None, progress: Progress
) -> tuple[Table, Aggregation]:
    """A table with a row for each value of the column `per`, and how it was made."""
    keys = log.find([per], "per") if isinstance(per, str | int) else []
    if len(keys) != 1:
        raise OptionError(f"The name of one column is needed, and not {per!r}.", Remedy("name it", "per", "NAME"))
    options = replace(ColumnOptions.resolve(log, missing=missing), exclude=(*keys, *_of_the_log(log, exclude)))
    parsed = ParsedTable(log, (), progress)
    plan = Plan(parsed, options)
    aggregation = choose_aggregation(plan, keys[0])
    decisions = [decision for decision in plan.decisions if decision.code in _ABOUT_VALUES]
    used = {aggregate.column for aggregate in aggregation.aggregates}
    if others := [name for name in log.columns if name not in used and name not in options.exclude]:
        message = f"Summing up left out {listed(others)}, which cannot be added or counted."
        decisions.append(Decision("not_summed", message, columns=tuple(others)))
    return _summed(parsed, aggregation, decisions)


def _of_the_log(log: Table, names: Names) -> list[str]:
    """Those of an option's names that are the log's columns. Others may be columns of the summed-up table."""
    words = [] if names is None else [names] if isinstance(names, str | int) else names
    positions = [word for word in words if not isinstance(word, str)]
    parts = [part for word in words if isinstance(word, str) for part in log.split_names(word)]
    return [*log.find(positions, "exclude"), *filter(None, find_names(parts, log.columns).values())]


def sum_up_again(aggregation: Aggregation, table: Table, progress: Progress) -> tuple[Table, Aggregation]:
    """A new log, summed up as a model's was. A table that is summed up already is returned as it is."""
    sources = [aggregation.key, *(aggregate.column for aggregate in aggregation.aggregates)]
    made = [aggregate.name for aggregate in aggregation.aggregates if aggregate.name != aggregate.column]
    found = find_names(dict.fromkeys(sources), table.columns)
    lacking = [name for name, match in found.items() if match is None]
    has_made = list(find_names(made, table.columns).values())
    is_already_summed = all(has_made) or (any(has_made) and lacking)
    if is_already_summed:
        return table, aggregation
    if aggregation.key in lacking:
        raise InputError(f"{table.name} lacks {quoted(aggregation.key)}, by which the model sums up its rows.")
    own = {name: match for name, match in found.items() if match}
    parsed = ParsedTable(table, list(own.values()), progress)
    aggregates = []
    for aggregate in aggregation.aggregates:
        if aggregate.column in own:
            form = parsed.formats[own[aggregate.column]]
            order = form.date_order if form.kind == "date" and not form.doubt else aggregate.order
            if form.kind == "date":
                form.doubt = None  # the model's order of day and month settles it
            aggregates.append(msgspec.structs.replace(aggregate, column=own[aggregate.column], order=order))
    return _summed(parsed, Aggregation(own[aggregation.key], tuple(aggregates)), [])


def _summed(log: ParsedTable, aggregation: Aggregation, decisions: list[Decision]) -> tuple[Table, Aggregation]:
    key = aggregation.key
    by_column = {aggregate.column: aggregate for aggregate in aggregation.aggregates if aggregate.column != key}
    for name in by_column:
        if doubt := log.formats[name].doubt:
            raise doubt
    numbers = [name for name, aggregate in by_column.items() if aggregate.statistic in ("total", "mean")]
    batches = log.batches("Summing up", numbers, [key, *(name for name in by_column if name not in numbers)])
    frames = [
        pl.DataFrame([_key(batch, key), *(_values(batch, one) for one in by_column.values())]) for batch in batches
    ]
    rows = pl.concat(frames, how="vertical_relaxed")
    n_without_key = rows[key].null_count()
    if n_without_key == rows.height:
        raise OptionError(f"Column {quoted(key)} has no values.", Remedy("name another", "per"))
    for name, aggregate in by_column.items():
        if aggregate.statistic == "days_since_last":
            rows = rows.with_columns(_without_far_dates(rows[name], log, decisions))
    aggregation = Aggregation(key, tuple(_with_latest(aggregate, rows) for aggregate in aggregation.aggregates))
    frame = rows.drop_nulls(key).group_by(key, maintain_order=True).agg(map(_expression, aggregation.aggregates))
    frame = frame.with_columns([_tidy(frame[one.name], one) for one in aggregation.aggregates])

    decisions = [*log.decisions(by_column), *decisions, *_decisions(log, aggregation, frame.height, n_without_key)]
    decisions += _differing_case(frame[key])
    source = log.source
    table = Table(
        frame.to_pandas() if source.is_pandas else frame,
        replace(source.options, keep_totals=True, decimal=log.output_decimal),
        name=source.name,
    )
    table.paths = source.paths
    table.origin = source.origin
    table.files[0].decisions = decisions
    table.positions = source.columns
    table.derived = {name: [] for name in source.columns if name != key}
    for aggregate in aggregation.aggregates[1:]:
        table.derived[aggregate.column].append(aggregate.name)
    return table, aggregation


def _key(batch: ParsedBatch, key: str) -> pl.Series:
    cells = batch.cells[key]
    if cells.dtype.is_numeric():
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    text = cells.cast(pl.String).str.strip_chars()
    distinct = text.filter(text.str.len_bytes() < 8).unique()  # only short text can be a word for a missing value
    return text.set(text.is_in(distinct.filter(clean_text(distinct).is_null()).implode()).fill_null(False), None)


def _values(batch: ParsedBatch, aggregate: Aggregate) -> pl.Series:
    name = aggregate.column
    if aggregate.statistic == "mode":
        answers, dictionary = batch.answers(name)
        return pl.Series(name, [*answers, None], pl.String).cast(pl.Categorical).gather(dictionary.codes)
    if aggregate.statistic == "rate":
        answers, dictionary = batch.answers(name)
        is_category = [None if answer is None else answer.lower() == aggregate.category.lower() for answer in answers]
        return pl.Series(name, [*is_category, None], pl.Boolean).gather(dictionary.codes)
    if aggregate.statistic == "days_since_last":
        return pl.Series(name, np.floor(batch.days(name, aggregate.order)), nan_to_null=True)
    values = batch.values(name, aggregate.conventions)
    if aggregate.missing:
        values = np.where(np.isin(values, aggregate.missing), np.nan, values)
    return pl.Series(name, values, nan_to_null=True)


def _without_far_dates(days: pl.Series, log: ParsedTable, decisions: list[Decision]) -> pl.Series:
    """One mistyped year would move the day that all recency is counted to. Adds to `decisions` if it finds any."""
    if not days.count():
        return days
    early, late = np.quantile(days.drop_nulls().to_numpy(), [0.01, 0.99], method="lower")
    far = (days > late + max(late - early, 365)).fill_null(False)
    if count := int(far.sum()):
        lines = np.concatenate([batch.lines for batch in log.batches("Summing up", ())])[far.to_numpy()].tolist()
        message = (
            f"In {quoted(days.name)}, {counted(count, 'date')} far after the others counted as missing, "
            f"the first in row {lines[0]:,}."
        )
        decisions.append(Decision("far_dates", message, None, (days.name,), count, tuple(lines[:5]), sets_aside=True))
    return days.set(far, None)


def _differing_case(keys: pl.Series) -> list[Decision]:
    """Some systems issue ids that differ only in letter case, so such keys are reported and not merged."""
    if keys.dtype != pl.String:
        return []
    later = keys.filter(~keys.str.to_lowercase().is_first_distinct())
    if later.is_empty():
        return []
    message = (
        f"In {quoted(keys.name)}, {counted(len(later), 'value')} differed from another only in letter case, and "
        "stayed apart. If they are the same, spell them alike."
    )
    return [Decision("key_case", message, None, (keys.name,), len(later), example=quoted(later[0]), sets_aside=True)]


def _with_latest(aggregate: Aggregate, rows: pl.DataFrame) -> Aggregate:
    """Days are counted to the log's last date. A few new rows are not a whole log, so it never moves back."""
    if aggregate.statistic != "days_since_last":
        return aggregate
    known = [day for day in (rows[aggregate.column].max(), aggregate.latest) if isinstance(day, float)]
    return msgspec.structs.replace(aggregate, latest=max(known, default=None))


def _expression(aggregate: Aggregate) -> pl.Expr:
    values = pl.col(aggregate.column)
    expressions = {
        "count": pl.len().cast(pl.Int64),
        "total": pl.when(values.count() > 0).then(values.sum()),
        "mean": values.mean(),
        "rate": values.mean(),
        "days_since_last": (pl.lit(aggregate.latest, pl.Float64) - values.max()).cast(pl.Int64),
        "mode": values.drop_nulls().mode().min(),  # on a tie, the first in alphabetical order
    }
    return expressions[aggregate.statistic].alias(aggregate.name)


def _tidy(column: pl.Series, aggregate: Aggregate) -> pl.Series:
    """Sums without the noise of rounding, so that they do not depend on the order of the rows."""
    if aggregate.statistic == "mode":
        return column.cast(pl.String)
    if aggregate.statistic not in ("total", "mean", "rate"):
        return column
    column = column.round_sig_figs(12)
    return column.cast(pl.Int64) if ((column % 1 == 0) & (column.abs() < 1e12)).all() else column


def _decisions(log: ParsedTable, aggregation: Aggregation, n_groups: int, n_without_key: int) -> list[Decision]:
    key = aggregation.key
    sentences = [f"Summed up {counted(log.rows - n_without_key, 'row')} into {n_groups:,}, one for each {quoted(key)}."]
    for aggregate in aggregation.aggregates:
        if aggregate.latest is not None:
            sentences.append(f"{quoted(aggregate.name)} is counted to {date_text(aggregate.latest)}.")
    decisions = [Decision("summed_up", " ".join(sentences), columns=(key,), count=n_groups)]
    if n_without_key:
        message = f"Left out {counted(n_without_key, 'row')} with no {quoted(key)}."
        decisions.append(Decision("no_key", message, columns=(key,), count=n_without_key, sets_aside=True))
    return decisions
