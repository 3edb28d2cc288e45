"""Saying what was decided about a table's columns, and how to undo it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kentroid.tables import numeric
from kentroid.tables.roles import by_reason
from kentroid.tables.words import counted, joined, listed, quoted

if TYPE_CHECKING:
    from kentroid.tables.plan import Plan, Wishes


def notes_on(plan: "Plan", wishes: "Wishes") -> Iterable[str]:
    columns = plan.survey.columns
    used = {feature.name: feature for feature in plan.features}
    if signed := [name for name in plan.values if columns[name].signs]:
        signs = sorted(frozenset[str]().union(*(columns[name].signs for name in signed)))
        yield f"Read {listed(signed, 4)} as plain numbers, without {listed(signs)}."
    for name in signed:
        if len(columns[name].signs) > 1:
            mixed = listed(sorted(columns[name].signs))
            yield f"{quoted(name)} mixes {mixed}, with no conversion. To leave it out, use --exclude."
    aside = by_reason({name: role for name, role in plan.roles.items() if name not in used})
    for reason, names in aside.items():
        if reason not in ("excluded", "the weights", "not named in --columns"):
            yield f"Did not cluster on {listed(names)}: {reason}." + " To choose, use --columns." * (reason != "empty")
    yield from _code_notes(plan, wishes)
    if gaps := {name: plan.missing(name) for name in used if plan.missing(name)}:
        worst = [f"{gaps[name]:,} in {quoted(name)}" for name in sorted(gaps, key=lambda name: -gaps[name])]
        where = joined(worst if len(gaps) <= 5 else [*worst[:4], f"others in {len(gaps) - 4:,} more columns"])
        where = f" ({where})" if len(gaps) > 1 else f" in {listed(gaps)}"
        count = counted(sum(gaps.values()), "gap")
        yield f"Filled {count}{where} with the column's mean. To drop a column, use --exclude."
    yield from _scale_notes(plan, wishes.scale)


def _code_notes(plan: "Plan", wishes: "Wishes") -> Iterable[str]:
    coded = defaultdict(list)
    for name in plan.values if wishes.missing is None else ():
        for code in numeric.evident_codes(plan.survey.columns[name]):
            coded[code].append(name)
    for code, names in coded.items():
        if wishes.scale == "auto":
            yield f"Took {code:g} to mean 'missing' in {listed(names, 4)}. To keep it as a number, use --missing none."
        else:
            yield (
                f"{code:g} seems to mean 'missing' in {listed(names, 4)}, but --scale {wishes.scale} takes numbers as "
                f"they are. To make it a gap, use --missing={code:g}."
            )


def _scale_notes(plan: "Plan", scale: str) -> Iterable[str]:
    numbers = [feature for feature in plan.features if feature.kind == "number"]
    undo = "To undo this, use --scale zscore."
    if scale == "auto" and any(feature.kind in ("number", "date") for feature in plan.features):
        yield "Scaled the columns to z-scores, so that each counts alike. To keep their units, use --scale none."
    if logged := [feature.name for feature in numbers if feature.log_shift is not None]:
        yield f"Took logarithms of {listed(logged)}, where a few values dwarf the rest. {undo}"
    if scale == "auto" and (flags := [f.name for f in numbers if numeric.is_flag(f, plan.values[f.name])]):
        yield f"Scaled {listed(flags)} from 0 to 1, as z-scores inflate rare values. {undo}"
    if wild := {feature: values for feature in plan.features if (values := plan.wild_values(feature))}:
        examples = [
            f"{f.shown(values[0])} in {quoted(f.name)} (otherwise {f.shown(f.usual[0])} to {f.shown(f.usual[2])})"
            for f, values in list(wild.items())[:3]
        ]
        count = sum(map(len, wild.values()))
        yield (
            f"Found {counted(count, 'value')} far beyond the rest{':' if count == len(examples) else ', such as'} "
            f"{joined(examples)}. Such a row is labelled, and flagged as an outlier, but pulls on no centre. {undo}"
        )
    for feature in plan.features:
        if feature.kind == "text":
            yield f"Clustered on {quoted(feature.name)} as {feature.width} columns of 0 and 1, one for each value."
        elif feature.kind == "vector" and scale == "auto":
            yield f"Used the vectors of {feature.width:,} numbers as they are. To standardise them, use --scale zscore."
