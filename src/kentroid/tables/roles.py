"""Which columns measure something, and which only name, number or describe the rows."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from kentroid.tables.piece import Piece, as_text
from kentroid.tables.survey import END_VALUES, Column, Survey

MAX_CATEGORIES = 100

_ID_WORDS = frozenset(
    ("id", "uid", "uuid", "guid", "identifier", "rownames", "rowid", "idx", "unnamed", "pk", "sku", "isbn", "ssn",
     "fips", "zip", "zipcode", "postcode", "postal", "plz", "serial", "customerid", "custid", "userid", "kundennummer")
)  # fmt: skip
_ID_ENDINGS = frozenset(("code", "key", "ref", "phone", "telephone"))
_NUMBER_ENDINGS = frozenset(("no", "nr", "num", "number", "#"))  # of ids, but also of counts
_COUNTER_NAMES = frozenset(("index", "row", "n", "seq", "obs"))
_CATEGORY_WORDS = frozenset(
    ("channel", "region", "type", "class", "category", "group", "cluster", "segment", "label", "target", "species",
     "status", "state", "country", "district", "department", "store", "branch", "variety", "cultivar")
)  # fmt: skip
_CALENDAR_WORDS = frozenset(
    (
        "year",
        "yr",
        "jahr",
        "année",
        "año",
        "date",
        "datum",
        "fecha",
        "timestamp",
        "joined",
        "created",
        "updated",
        "registered",
        "signup",
        "born",
        "dob",
    )
)
_MEASURE_WORDS = frozenset(
    ("income", "salary", "price", "amount", "revenue", "sales", "spend", "spent", "spending", "cost", "value", "total",
     "balance", "population", "area", "count", "size", "volume", "weight", "mass", "length", "height", "distance",
     "duration", "score", "age", "of", "per", "views", "profit", "budget", "usd", "eur", "x", "y", "z", "turnover",
     "mileage", "miles", "km", "kg", "wage", "pay", "paid", "debt", "loan", "rent", "fee", "limit", "quantity",
     "steps", "seconds", "bytes", "points", "visits", "followers", "umsatz", "einkommen", "gehalt", "preis", "betrag")
)  # fmt: skip


@dataclass(frozen=True)
class Role:
    """Why a column is set aside."""

    reason: str
    describes: bool = False  # whether it can still say something about the segments
    category: bool = False  # whether its numbers are only names

    @property
    def telling(self) -> bool:
        """Whether it tells one row from another."""
        return self.reason not in ("empty", "the same in every row")


USED = Role("a measurement", describes=True)


def roles(survey: Survey) -> dict[str, Role]:
    """The role that each column has unless the user says otherwise."""
    found = {name: _role(column, survey.sample) for name, column in survey.columns.items()}
    measured = [survey.columns[name] for name, role in found.items() if role is USED]
    # Several such columns are more likely coordinates than ids.
    drawn = [column.name for column in measured if _drawn_at_random(column, survey.sample)]
    if len(drawn) == 1 < len(measured):
        found[drawn[0]] = Role("an id: large whole numbers, all different and evenly spread")
    if {"cluster", "distance", "outlier"} <= found.keys():
        earlier = [name for name in found if re.fullmatch(r"(cluster|distance|outlier)(_\d+)?", name)]
        found |= {name: Role("part of an earlier result", name.startswith("cluster"), True) for name in earlier}
    if vectors := [name for name, role in found.items() if role is USED and survey.columns[name].kind == "vector"]:
        widest = max(vectors, key=lambda name: survey.columns[name].width)
        for name, role in found.items():
            if role is USED and name != widest:
                found[name] = Role("beside a column of vectors", describes=name not in vectors)
    return found


def _role(column: Column, sample: Piece) -> Role:
    if not column.count + column.others:
        return Role("empty")
    if column.kind == "vector":
        return Role("lists of different lengths") if column.others and 10 * column.others > column.count else USED
    if column.kind == "date":
        return Role("dates", describes=True)
    if column.kind == "text":
        text = sample.text(column.name).drop_nulls()
        distinct = text.n_unique()
        if len(column.other_values) == 1 == distinct and len(text) == len(sample):
            return Role("the same in every row")
        return Role("text", describes=distinct <= min(MAX_CATEGORIES, len(text) // 2))
    if len(column.lows.values) == 1:
        return Role("the same in every row")
    if _in_calendar(column):
        return Role("a place in the calendar", describes=True)
    return _whole_number_role(column, sample) if column.whole and not column.signs else USED


def _in_calendar(column: Column) -> bool:
    """Whether a column holds years, months, or dates as a spreadsheet or a clock counts them."""
    words, low, high = _words(column.name), column.lows.values[0], -column.highs.values[0]
    if column.signs or _MEASURE_WORDS.intersection(words):
        return False
    if words in (["month"], ["quarter"], ["weekday"]):
        return bool(column.whole and low >= 0 and high <= 12)
    return bool(
        _CALENDAR_WORDS.intersection(words) and low >= 1600 and (column.whole or high < 2200 or "date" in words)
    )


def _whole_number_role(column: Column, sample: Piece) -> Role:
    words = _words(column.name)
    low, high = column.lows.values[0], -column.highs.values[0]
    few = len(column.lows.values) < END_VALUES
    measure = bool(_MEASURE_WORDS.intersection(words))
    numbered = (
        words[-1] in _NUMBER_ENDINGS and len(words) in (2, 3) and (not few or _CATEGORY_WORDS.intersection(words))
    )
    if low >= 0 and (_ID_WORDS.intersection(words) or ((numbered or words[-1] in _ID_ENDINGS) and not measure)):
        return Role("an id or a code, by its name", describes=few and column.count > 2 * END_VALUES, category=True)
    if words == ["index", "level"]:  # as pandas saves its index
        return Role("a row number")
    once = column.lows.counts.max() == 1 == column.highs.counts.max()
    counts_up = column.steps_of_one >= 0.8 * (column.count - 1) or (once and high - low + 1 == column.count)
    if counts_up and not measure and (column.count >= 8 or low in (0, 1) or words[0] in _COUNTER_NAMES):
        return Role("a row number")
    if once and len(words) == 1 and words[0] in _COUNTER_NAMES | _NUMBER_ENDINGS:
        return Role("a row number")
    cells = sample.cells[column.name]
    if cells.dtype == pl.String and not few and cells.str.contains(r"^0[0-9]{2,}$").any() and not measure:
        return Role("an id or a code: it has leading zeros")
    if 1e15 <= low < 1e30 and not (measure or cells.dtype.is_float() or as_text(cells).str.contains("[.eE]").any()):
        return Role("an id or a code: it has more digits than a measurement")
    if few and words[-1] in _CATEGORY_WORDS and not measure:
        return Role("codes for categories", describes=True, category=True)
    return USED


def _drawn_at_random(column: Column, sample: Piece) -> bool:
    if column.kind != "number" or not column.whole or column.signs or column.lows.values[0] < 0:
        return False
    values = np.sort(sample.values(column.name))
    values = values[~np.isnan(values)]
    if (
        len(values) < 30
        or values[-1] < max(9_000, 10 * len(values))
        or _MEASURE_WORDS.intersection(_words(column.name))
    ):
        return False
    span = values[-1] - values[0]
    gaps = np.diff(values)
    if 0 < gaps.std() < 0.6 * gaps.mean():  # more regular than chance: something that grows steadily
        return False
    repeats = (gaps == 0).sum()
    # Kolmogorov's distance from an even spread, which chance puts over this bound about once in a thousand times.
    uneven = np.abs((values - values[0]) / span - np.linspace(0, 1, len(values))).max() > 1.95 / np.sqrt(len(values))
    return not uneven and repeats <= 2 + len(values) ** 2 / span and not re.search(r"[(\[].+[)\]]", column.name)


def _words(name: str) -> list[str]:
    """The words of a name: customer and id, from CustomerID or customer_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+|#", spaced) or [""]


def by_reason(roles: dict[str, Role]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, role in roles.items():
        groups[role.reason].append(name)
    return groups
