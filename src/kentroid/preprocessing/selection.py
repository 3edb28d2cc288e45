"""Choosing the columns to cluster on: the guessed roles, overruled by the user's options."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kentroid.decisions import Decision, Remedy
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.options import ColumnOptions
from kentroid.profiling.roles import EMPTY, MEASUREMENT, TICK_BOX, Role
from kentroid.text import listed

CHOOSE = Remedy("choose the columns yourself", "columns")
_NOT_ASKED_FOR = "not asked for"


def choose_columns(
    table: ParsedTable, guessed: dict[str, Role], options: ColumnOptions, given_features: int | None
) -> dict[str, Role]:
    """`given_features` is the width of any first centres that the user gave."""
    chosen = dict(guessed)
    withheld = _withheld(options)
    for name in withheld.keys() & chosen.keys():
        describes = chosen[name].describes and name not in options.exclude and withheld[name] != "names the rows"
        chosen[name] = replace(chosen[name], reason=withheld[name], used=False, describes=describes)
    for name in options.outcome:
        role = guessed[name]
        categorical = table.formats[name].kind == "text" or role.categorical
        chosen[name] = Role(withheld[name], describes=True, categorical=categorical)
    asked_for = {*options.columns, *options.column_weights} - withheld.keys()
    # A named scale is one for numbers, and so are first centres that cover just the numbers.
    measurements = sum(role is MEASUREMENT for role in chosen.values())
    numbers_only = measurements and (options.scale != "auto" or given_features == measurements)
    for name, role in chosen.items():
        if name in asked_for:
            categorical = table.formats[name].kind == "text" or role is TICK_BOX
            chosen[name] = Role("asked for", used=True, describes=True, categorical=categorical)
        elif role.used and options.columns:
            chosen[name] = replace(role, reason=_NOT_ASKED_FOR, used=False)
        elif role.used and role.categorical and numbers_only:
            chosen[name] = replace(role, reason="categories, in a fit on numbers", used=False)
    is_lone_list = len(chosen) == 1 and table.numeric_columns and EMPTY not in chosen.values()
    if is_lone_list and not withheld:  # it is meant, whatever it looks like
        return dict.fromkeys(chosen, MEASUREMENT)
    return chosen


def _withheld(options: ColumnOptions) -> dict[str, str]:
    """The columns that the user keeps out of the fit, and why."""
    withheld = {name: "given no weight" for name, weight in options.column_weights.items() if not weight}
    if options.id and options.id not in options.columns:
        withheld[options.id] = "names the rows"
    if options.per:
        withheld[options.per.key] = "names the rows"
    if options.weights:
        withheld[options.weights] = "the weights"
    return withheld | dict.fromkeys(options.outcome, "an outcome") | dict.fromkeys(options.exclude, "excluded")


def unused_columns(roles: dict[str, Role], options: ColumnOptions) -> Iterator[Decision]:
    """The columns that were left out by a guess, and not by the user."""
    withheld = _withheld(options)
    unused = {name: role for name, role in roles.items() if not role.used and name not in withheld}
    for reason, names in by_reason(unused).items():
        if reason != _NOT_ASKED_FOR:
            message = f"Did not cluster on {listed(names)}: {reason}."
            remedy = None if reason == EMPTY.reason else CHOOSE
            yield Decision("column_not_used", message, remedy, tuple(names), len(names))


def by_reason(roles: dict[str, Role]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, role in roles.items():
        groups[role.reason].append(name)
    return groups
