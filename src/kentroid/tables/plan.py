"""Deciding what to do with each column of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kentroid.errors import InputError
from kentroid.tables import numeric
from kentroid.tables.features import Feature
from kentroid.tables.notes import notes_on
from kentroid.tables.piece import Piece
from kentroid.tables.roles import MAX_CATEGORIES, USED, Role, by_reason, roles
from kentroid.tables.survey import Column, Survey, survey
from kentroid.tables.table import Table
from kentroid.tables.words import counted, listed, quoted

SCALES = ("auto", "zscore", "minmax", "none")
Names = Sequence[str | int]


@dataclass(frozen=True)
class Wishes:
    """What the user said about the columns."""

    columns: Names = ()
    exclude: Names = ()
    scale: str = "auto"
    weights: str | int | None = None
    missing: Sequence[float] | None = None  # numbers that stand for a gap; None to recognise the evident ones

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise InputError(f"--scale must be auto, zscore, minmax or none, not {self.scale!r}.")


@dataclass
class Plan:
    """What is done with a table."""

    survey: Survey
    weights: str | None
    roles: dict[str, Role]
    values: dict[str, numeric.Values] = field(default_factory=dict)  # of each column of numbers
    days: dict[str, numeric.Values] = field(default_factory=dict)  # of each column of dates that is used
    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)
    features: list[Feature] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def missing(self, name: str) -> int:
        column = self.survey.columns[name]
        present = self.values[name].count if name in self.values else column.count + column.others * (not column.width)
        return self.survey.rows - present

    @property
    def has_wild_values(self) -> bool:
        return any(self.wild_values(feature) for feature in self.features)

    def wild_values(self, feature: Feature) -> list[float]:
        """A column's values beyond its fences: the highest first, and then the lowest."""
        if not feature.fences:
            return []
        values, (low, high) = self.values.get(feature.name) or self.days[feature.name], feature.fences
        return [*values.highs[values.highs > high], *values.lows[values.lows < low]]

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the prepared rows. Whole vectors that are used as they are keep their own, often narrow, type."""
        first = self.features[0]
        own = self.survey.columns[first.name].dtype
        return own if own is not None and len(self.features) == 1 and not first.scaled else np.dtype(np.float64)

    def to_json(self) -> dict[str, Any]:
        used = {feature.name for feature in self.features}
        columns = [
            {
                "name": name,
                "kind": "number" if column.kind == "vector" else column.kind,
                "used": name in used,
                "reason": self.roles[name].reason,
                "missing": self.missing(name),
                "mean": _finite(self.values[name].mean) if name in self.values else None,
            }
            for name, column in self.survey.columns.items()
        ]
        return {"rows": self.survey.rows, "columns": columns, "notes": list(self.notes)}

    def require_features(self, source: str) -> None:
        if not self.features:
            reasons = "; ".join(f"{listed(names, 4)}: {reason}" for reason, names in by_reason(self.roles).items())
            raise InputError(f"{source} has no column of numbers to cluster on ({reasons}). Name some with --columns.")


def make_plan(table: Table, wishes: Wishes, pieces: Iterable[Piece]) -> Plan:
    """Study the table's `pieces`, and decide."""
    chosen, excluded = table.find(wishes.columns, "--columns"), table.find(wishes.exclude, "--exclude")
    weights = None if wishes.weights is None else table.find([wishes.weights], "--weights")[0]
    found = survey(pieces, weights, vector_statistics=wishes.scale in ("zscore", "minmax"))
    if table.laid_out:
        kept = {
            n: c for n, c in found.columns.items() if table.headings[n].strip() or c.count + c.others or n in chosen
        }
        found = replace(found, columns=kept)
    plan = Plan(found, weights, roles(found), notes=table.notes())
    for column in found.columns.values():
        if column.kind == "number":
            _read_numbers(plan, column, wishes)
        elif column.kind == "date":
            _read_dates(plan, column, table.reading.dates, column.name in chosen)
    for name in _choose(plan, chosen, excluded):
        plan.features.append(_feature(plan, found.columns[name], wishes.scale))
    plan.notes += notes_on(plan, wishes)
    return plan


def _read_numbers(plan: Plan, column: Column, wishes: Wishes) -> None:
    codes = wishes.missing
    if codes is None:
        codes = numeric.evident_codes(column) if wishes.scale == "auto" else ()
    plan.codes[column.name] = tuple(codes)
    values = plan.values[column.name] = numeric.without_codes(column, plan.survey, codes)
    if plan.roles[column.name] is USED and values.distinct < 2:
        plan.roles[column.name] = Role("the same in every row")
    if column.others:
        cell, row = next(iter(column.other_values.items()))
        plan.notes.append(
            f"In {quoted(column.name)}, {counted(column.others, 'cell')} with no readable number counted as missing, "
            f"the first being {quoted(cell)} in data row {row:,}. To leave the column out, use --exclude."
        )


def _read_dates(plan: Plan, column: Column, order: str | None, used: bool) -> None:
    if order:
        column.orders = [order]
    elif len(column.orders) > 1:
        doubt = f"The dates in {quoted(column.name)} could have the day or the month first"
        if used:
            raise InputError(f"{doubt}. Say which, with --dates dmy or --dates mdy.")
        plan.notes.append(f"{doubt}; they were read day first. For month first, use --dates mdy.")


def _choose(plan: Plan, chosen: list[str], excluded: list[str]) -> list[str]:
    """The columns to cluster on. Every other one is given its reason."""
    left_out = dict.fromkeys(excluded, "excluded") | ({plan.weights: "the weights"} if plan.weights else {})
    names = [name for name in chosen or plan.roles if name not in left_out and (chosen or plan.roles[name] is USED)]
    if not names and len(plan.roles) == 1 and not left_out:  # a lone list of numbers is meant, whatever it looks like
        names = [name for name, values in plan.values.items() if values.count]
    for name, role in plan.roles.items():
        if name in names:
            plan.roles[name] = Role("named in --columns", describes=True) if chosen else USED
        elif name in left_out or role is USED:
            plan.roles[name] = replace(role, reason=left_out.get(name, "not named in --columns"))
    return names


def _feature(plan: Plan, column: Column, scale: str) -> Feature:
    name, sample = column.name, plan.survey.sample
    if plan.missing(name) == plan.survey.rows:
        raise InputError(f"Column {quoted(name)} has no values. Leave it out of --columns.")
    if column.kind == "text":
        return _text_feature(name, sample)
    if column.kind == "vector":
        return _vector_feature(column, sample, scale)
    if column.kind == "date":
        values = plan.days[name] = numeric.sampled(column.days(sample), plan.survey.sample_weights)
        return numeric.fit_number(Feature(name, "date", dates=column.orders[0]), values, None, scale)
    values = plan.values[name]
    exact = column.weighted if values.count == column.count else None
    return numeric.fit_number(Feature(name, missing=plan.codes[name]), values, exact, scale)


def _text_feature(name: str, sample: Piece) -> Feature:
    text = sample.text(name).drop_nulls()
    categories = text.filter(text.str.to_lowercase().is_first_distinct()).sort()
    if not 0 < len(categories) <= MAX_CATEGORIES:
        raise InputError(
            f"Column {quoted(name)} has {len(categories):,} different texts, and at most {MAX_CATEGORIES} can be "
            "clustered on. Leave it out of --columns, or group its values."
        )
    feature = Feature(name, "text", len(categories), tuple(categories))
    return replace(feature, fill=tuple(np.nanmean(feature.read(sample), axis=0).tolist()))


def _vector_feature(column: Column, sample: Piece, scale: str) -> Feature:
    feature = Feature(column.name, "vector", column.width)
    if column.others or column.bounds is None:
        vectors = sample.vectors(column.name, column.width) if not column.others else np.zeros((1, 1))
        present = np.maximum((~np.isnan(vectors)).sum(axis=0), 1)
        return replace(feature, fill=tuple((np.nansum(vectors, axis=0, dtype=np.float64) / present).tolist()))
    mean, span = column.weighted.mean, column.bounds[1] - column.bounds[0]
    center, spread = (column.bounds[0], span) if scale == "minmax" else (mean, column.weighted.deviation)
    spread = np.where((span > 0) & (spread > 0), spread, 1.0)
    return replace(feature, fill=tuple(mean.tolist()), center=tuple(center.tolist()), spread=tuple(spread.tolist()))


def _finite(value: float | None) -> float | None:
    return value if value is not None and np.isfinite(value) else None
