"""Summing up a log. The columns that are needed are held in memory, and grouped at once."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from kentroid.aggregation.choosing import choose_aggregation
from kentroid.aggregation.groups import Groups
from kentroid.core.types import Floats
from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.errors import InputError
from kentroid.io import Table, find_names
from kentroid.io.cells import as_text
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.dates import numbers_as_days
from kentroid.parsing.dictionary import Dictionary
from kentroid.parsing.scan import Progress
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.aggregates import Aggregate, Aggregation
from kentroid.preprocessing.options import ColumnOptions, Names
from kentroid.preprocessing.plan import Plan
from kentroid.text import counted, date_text, listed, quoted

# The decisions about a log that bear on its sums. The others concern clustering, which is done on the sums.
_ABOUT_VALUES = ("unreadable_numbers", "missing_code")
_MEAN_DIGITS = 12


def sum_up_log(
    log: Table, per: str | int, exclude: Names, missing: Sequence[float] | None, progress: Progress
) -> tuple[Table, Aggregation]:
    """A table with a row for each value of the column `per`, and how it was made."""
    keys = log.find([per], "per") if isinstance(per, str | int) else []
    if len(keys) != 1:
        raise OptionError(f"The name of one column is needed, and not {per!r}.", Remedy("name it", "per", "NAME"))
    excluded = *keys, *_of_the_log(log, exclude)
    options = replace(ColumnOptions.resolve(log, missing=missing), exclude=excluded, per=Aggregation(keys[0], ()))
    parsed = ParsedTable(log, (), progress, keep=keys)
    with ThreadPoolExecutor(1) as pool:  # encoding the keys takes as long as the plan, and leaves the GIL free
        groups = pool.submit(Groups, _key_cells(parsed, keys[0]))
        plan = Plan(parsed, options)
        aggregation = choose_aggregation(plan, keys[0])
    decisions = [decision for decision in plan.decisions if decision.code in _ABOUT_VALUES]
    used = {aggregate.column for aggregate in aggregation.aggregates}
    if others := [name for name in log.columns if name not in used and name not in options.exclude]:
        message = f"Summing up left out {listed(others)}, which cannot be added or counted."
        decisions.append(Decision("not_summed", message, columns=tuple(others)))
    return _summed(parsed, groups.result(), aggregation, decisions)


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
    key = own[aggregation.key]
    parsed = ParsedTable(table, list(own.values()), progress, keep=[key])
    aggregates = []
    for aggregate in aggregation.aggregates:
        if aggregate.column in own:
            form = parsed.formats[own[aggregate.column]]
            order = form.date_order if form.kind == "date" and not form.doubt else aggregate.order
            if form.kind == "date":
                form.doubt = None  # the model's order of day and month settles it
            aggregates.append(msgspec.structs.replace(aggregate, column=own[aggregate.column], order=order))
    return _summed(parsed, Groups(_key_cells(parsed, key)), Aggregation(key, tuple(aggregates)), [])


def _summed(
    log: ParsedTable, groups: Groups, aggregation: Aggregation, decisions: list[Decision]
) -> tuple[Table, Aggregation]:
    key = aggregation.key
    by_column = {aggregate.column: aggregate for aggregate in aggregation.aggregates if aggregate.column != key}
    for name in by_column:
        if doubt := log.formats[name].doubt:
            raise doubt
    if groups.keys.is_empty():
        raise OptionError(f"Column {quoted(key)} has no values.", Remedy("name another", "per"))
    numbers = [name for name, aggregate in by_column.items() if _is_read_as_numbers(log, aggregate)]
    batches = list(log.batches("Summing up", numbers, [name for name in by_column if name not in numbers]))
    columns = list(_columns(log, batches, groups, aggregation, decisions))
    aggregation = Aggregation(key, tuple(aggregate for aggregate, _ in columns))
    frame = pl.DataFrame({key: groups.keys} | {aggregate.name: column for aggregate, column in columns})
    n_without_key = log.rows - int(groups.sizes.sum())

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


def _is_read_as_numbers(log: ParsedTable, aggregate: Aggregate) -> bool:
    if aggregate.statistic == "days_since_last":
        return log.formats[aggregate.column].kind == "number"
    return aggregate.statistic in ("total", "mean")


def _key_cells(log: ParsedTable, key: str) -> pl.Series:
    parts = (batch.cells[key] for batch in log.batches("Grouping", (), [key]))
    frames = [(cells if cells.dtype.is_numeric() else as_text(cells)).to_frame() for cells in parts]
    return pl.concat(frames, how="vertical_relaxed").to_series()


def _columns(
    log: ParsedTable, batches: list[ParsedBatch], groups: Groups, aggregation: Aggregation, decisions: list[Decision]
) -> Iterator[tuple[Aggregate, pl.Series]]:
    """Each aggregate as a model keeps it, and its value for each group. May add to `decisions`."""
    sums = {}  # a column's total and its mean share them
    for aggregate in aggregation.aggregates:
        name = aggregate.column
        if aggregate.statistic == "count":
            yield aggregate, pl.Series(groups.sizes, dtype=pl.Int64)
        elif aggregate.statistic == "mode":
            yield aggregate, groups.mode(_answers(batches, name))
        elif aggregate.statistic == "days_since_last":
            days = _without_far_dates(_days(log, batches, aggregate), name, batches, decisions)
            # Days are counted to the log's last date. A few new rows are not a whole log, so it never moves back.
            latest = float(np.fmax.reduce(days, initial=np.nan if aggregate.latest is None else aggregate.latest))
            since = pl.Series(latest - groups.maximum(days), nan_to_null=True).cast(pl.Int64)
            yield msgspec.structs.replace(aggregate, latest=None if np.isnan(latest) else latest), since
        else:
            if name not in sums:
                values = _values(batches, aggregate)
                sums[name] = groups.total(values), groups.count(values)
            total, count = sums[name]
            figures = pl.Series(total if aggregate.statistic == "total" else total / count, nan_to_null=True)
            yield aggregate, _tidy(figures if aggregate.statistic == "total" else figures.round_sig_figs(_MEAN_DIGITS))


def _answers(batches: list[ParsedBatch], name: str) -> Dictionary:
    """A column's answers, in one dictionary in alphabetical order."""
    parts = [batch.answers(name) for batch in batches]
    distinct = sorted({answer for answers, _ in parts for answer in answers if answer is not None})
    places = {answer: place for place, answer in enumerate([*distinct, None])}
    codes = [part.spread(np.array([places[a] for a in answers], np.int32), places[None]) for answers, part in parts]
    return Dictionary(pl.Series(distinct, dtype=pl.String), np.concatenate(codes))


def _values(batches: list[ParsedBatch], aggregate: Aggregate) -> Floats:
    """What a total, a mean or a rate is taken of, with NaN for missing values."""
    name = aggregate.column
    if aggregate.statistic == "rate":
        answers = _answers(batches, name)
        matches = [answer.lower() == aggregate.category.lower() for answer in answers.distinct.to_list()]
        return answers.spread(np.array(matches, np.float64), np.nan)
    values = np.concatenate([batch.values(name, aggregate.conventions) for batch in batches])
    return np.where(np.isin(values, aggregate.missing), np.nan, values) if aggregate.missing else values


def _days(log: ParsedTable, batches: list[ParsedBatch], aggregate: Aggregate) -> Floats:
    """Each row's date in whole days since 1970, or NaN."""
    if _is_read_as_numbers(log, aggregate):
        days = numbers_as_days(_values(batches, aggregate))
    else:
        days = np.concatenate([batch.days(aggregate.column, aggregate.order) for batch in batches])
    return np.floor(days)


def _without_far_dates(days: Floats, name: str, batches: list[ParsedBatch], decisions: list[Decision]) -> Floats:
    """One mistyped year would move the day that all recency is counted to. Adds to `decisions` if it finds any."""
    known = days[~np.isnan(days)]
    if not len(known):
        return days
    known.sort()
    early, late = (known[int(share * (len(known) - 1))] for share in (0.01, 0.99))
    far = days > late + max(late - early, 365)
    if count := int(far.sum()):
        lines = np.concatenate([batch.lines for batch in batches])[far].tolist()
        message = (
            f"In {quoted(name)}, {counted(count, 'date')} far after the others counted as missing, "
            f"the first in row {lines[0]:,}."
        )
        decisions.append(Decision("far_dates", message, None, (name,), count, tuple(lines[:5]), sets_aside=True))
        return np.where(far, np.nan, days)
    return days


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


def _tidy(column: pl.Series) -> pl.Series:
    """The figures as integers, if they all are."""
    return column.cast(pl.Int64) if ((column % 1 == 0) & (column.abs() < 2.0**53)).all() else column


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
