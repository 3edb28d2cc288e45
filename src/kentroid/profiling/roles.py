"""The role of each column: whether it is clustered on by default, and if not, why."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from kentroid.profiling import identifiers
from kentroid.profiling.categories import MAX_CATEGORIES, Categories
from kentroid.profiling.profile import TableProfile, Values

MAX_USED_CATEGORIES = 20
_MOST_MISSING = 0.85  # the share of a column's cells beyond which it says too little
_LEAST_EMBEDDING = 8  # numbers in a list, for it to be taken for the thing to cluster on
_MOST_COMPARED = 30  # columns, when asking whether one says anything of the others
_PERSONAL = re.compile(r"\S@\S|://")  # e-mail addresses and links
_ADDED_COLUMN = re.compile(r"(cluster|distance|outlier|segment|confidence)(_\d+)?")


@dataclass(frozen=True)
class Role:
    reason: str
    used: bool = False
    describes: bool = False  # whether its values may be shown, to describe the segments
    categorical: bool = False  # whether its values are only names, even if they are numbers
    names_rows: bool = False  # whether it says whom or what a row is about


MEASUREMENT = Role("a measurement", used=True, describes=True)
CATEGORY = Role("a category", used=True, describes=True, categorical=True)
TICK_BOX = Role("a tick box", used=True, describes=True, categorical=True)
EMPTY = Role("empty")
CONSTANT = Role("the same in every row")
IDENTIFIER = Role("an id", names_rows=True)
CALENDAR = Role("years, months or dates", describes=True)
_FREE_TEXT = Role("names or free text", names_rows=True)
_MOSTLY_MISSING = Role("nearly all missing")


def assign_roles(
    profile: TableProfile, values: Mapping[str, Values], categories_of: Callable[[str], Categories], key: str | None
) -> dict[str, Role]:
    """The role that each column has unless the user says otherwise. `key` is the column that a log is summed up by."""
    table = profile.table
    roles = {}
    for name, form in table.formats.items():
        if not table.filled(name):
            roles[name] = EMPTY
        elif form.kind == "number":
            roles[name] = _number_role(profile, name, values[name])
        elif form.kind == "text":
            roles[name] = _FREE_TEXT if name == key else _text_role(name, categories_of(name), len(table.sample))
        elif form.kind == "date":
            roles[name] = Role("dates", describes=True)
        else:
            vector = profile.vectors[name]
            is_regular = vector.width and 10 * vector.misfits <= vector.count
            roles[name] = MEASUREMENT if is_regular else Role("lists of different lengths")
    roles |= _unnamed_ids(profile, values, roles)
    roles |= _earlier_result(roles)
    roles |= _beside_vectors(profile, roles)
    return roles


def _number_role(profile: TableProfile, name: str, values: Values) -> Role:
    table = profile.table
    column = profile.numbers[name]
    if not values.count:
        return EMPTY
    if values.distinct == 1:
        return TICK_BOX if values.tails[0] == 1 and 3 <= column.count < 0.9 * table.rows else CONSTANT
    if values.count < (1 - _MOST_MISSING) * table.rows:
        return _MOSTLY_MISSING
    if table.spellings[name].symbols:
        return MEASUREMENT
    if identifiers.is_calendar(column, values):
        return CALENDAR
    if not column.whole or values.tails[0] < 0:
        return MEASUREMENT
    if identifiers.counts_up(column, values):
        return Role("a row number")
    unnamed_labels = not table.source.headings.get(name) and table.source.paths and identifiers.comes_in_blocks(values)
    if unnamed_labels or identifiers.is_named_as_category(name, values):
        return Role("codes for groups", describes=True, categorical=True)
    if identifiers.is_named_as_id(name, values):
        shared = identifiers.has_few_values(values) and values.count >= 10 * (values.distinct or 0)
        return Role("an id or a code, by its name", describes=shared, categorical=True, names_rows=True)
    return IDENTIFIER if identifiers.is_spelt_as_code(values, table.sample.cells[name]) else MEASUREMENT


def _text_role(name: str, categories: Categories, rows: int) -> Role:
    """Text is a category if few values fill the column, each in many rows. Anything else may be private."""
    distinct = len(categories.values)
    if distinct <= 1 and categories.filled >= 0.9 * rows:
        return CONSTANT
    common = categories.common()
    names_rows = identifiers.words_of(name)[-1] in ("name", "id", "email") and distinct > 5
    if (
        not common
        or names_rows
        or _are_full_names(categories)
        or any(_PERSONAL.search(value) or len(value) > 100 for value in common)
    ):
        return _FREE_TEXT
    if distinct == 1:
        return TICK_BOX
    if categories.filled < (1 - _MOST_MISSING) * rows:
        return _MOSTLY_MISSING
    # The fewer the rows, the fewer values can each be common enough to mark a segment.
    most_used = int(np.clip(np.sqrt(2 * categories.filled), 3, MAX_USED_CATEGORIES))
    if categories.coverage(most_used) >= 0.9:
        return CATEGORY if len(common) > 1 else Role("the same in nearly every row")
    if categories.coverage(min(MAX_CATEGORIES, categories.filled // 10)) >= 0.9:
        return Role("too many different values", describes=True, categorical=True, names_rows=True)
    return _FREE_TEXT


def _are_full_names(categories: Categories) -> bool:
    """Whether every value is two or three capitalised words, none of which many values share."""
    names = [value.replace(",", " ").split() for value in categories.values[:MAX_CATEGORIES]]
    if len(names) < 4 or not all(len(words) in (2, 3) and all(word.istitle() for word in words) for words in names):
        return False
    return len({word for words in names for word in words}) >= 1.5 * len(names) and not categories.order()


def _unnamed_ids(profile: TableProfile, values: Mapping[str, Values], roles: dict[str, Role]) -> dict[str, Role]:
    """Numbers that look issued, and that say nothing of the columns that do not."""
    table = profile.table
    measured = [name for name in profile.numbers if roles[name] is MEASUREMENT]
    plain = [name for name in measured if profile.numbers[name].whole and not table.spellings[name].symbols]
    suspects = {name for name in plain if identifiers.looks_like_id(values[name])}
    others = [table.sample.column(name).figures for name in measured if name not in suspects][:_MOST_COMPARED]
    if not others:  # several such columns and nothing else are more likely coordinates
        return {}
    return {
        name: IDENTIFIER for name in suspects if not identifiers.is_related(table.sample.column(name).figures, others)
    }


def _earlier_result(roles: dict[str, Role]) -> dict[str, Role]:
    if not {"cluster", "distance", "outlier"} <= roles.keys():
        return {}
    added = [name for name in list(roles)[list(roles).index("cluster") :] if _ADDED_COLUMN.fullmatch(name)]
    reason = "part of an earlier result"
    return {name: Role(reason, describes=name.startswith("cluster"), categorical=True) for name in added}


def _beside_vectors(profile: TableProfile, roles: dict[str, Role]) -> dict[str, Role]:
    """An embedding is clustered on alone. A short list displaces nothing, and counts only where it is all there is."""
    vectors = [name for name in profile.vectors if roles[name].used]
    if not vectors:
        return {}
    widest = max(vectors, key=lambda name: profile.vectors[name].width)
    measurements = sum(roles[name] is MEASUREMENT for name in profile.numbers)
    if measurements and profile.vectors[widest].width < max(_LEAST_EMBEDDING, measurements):
        return dict.fromkeys(vectors, Role("short lists of numbers"))
    return {
        name: Role("beside a column of vectors", describes=name not in vectors, categorical=role.categorical)
        for name, role in roles.items()
        if role.used and name != widest
    }
