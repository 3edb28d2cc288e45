"""Telling the columns of whole numbers that measure something from ids, years and codes.

The values decide. A name only tips a case that the values leave in doubt.
"""

import re

import numpy as np
import polars as pl

from kentroid.core.types import Floats
from kentroid.parsing.dates import NUMERIC_DATE_RANGES
from kentroid.profiling.profile import NumberProfile, Values

_ID_WORDS = frozenset(("id", "uuid", "key", "code", "zip", "postcode", "phone", "sku"))
_NUMBERING = re.compile(r"(id|code|no|nr|num|number|nummer|#)$|^(index|idx|row|rownames|unnamed|index level)$")
_CATEGORY_WORDS = frozenset(("type", "category", "class", "group", "label", "cluster", "segment", "region", "channel"))
_DATE_WORDS = frozenset(("date", "timestamp", "joined"))
_YEAR_WORDS = frozenset(("year", "yr", "jahr"))
_LEADING_ID = re.compile(r"id|[ck][oó]d(igo)?|kode")  # as in "id_cliente"
_PREPOSITIONS = frozenset(("of", "on", "per", "in", "by", "to"))  # what follows is not what is measured
_PARTS_OF_A_YEAR = (["month"], ["quarter"], ["weekday"])

_YEARS = (1900, 2060)
_DATE_RANGES = (_YEARS, *NUMERIC_DATE_RANGES)
_FEW = 20  # distinct values


def words_of(name: str) -> list[str]:
    """The words of a name: customer and id, from CustomerID or customer_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+|#", spaced) or [""]


def has_few_values(values: Values) -> bool:
    return values.distinct is not None and values.distinct <= _FEW


def is_calendar(column: NumberProfile, values: Values) -> bool:
    """Whether a column holds years, months, or dates as a spreadsheet or a clock counts them."""
    low, high = values.tails[[0, -1]]
    words = words_of(column.name)
    if words in _PARTS_OF_A_YEAR:
        return bool(column.whole and low >= 0 and high <= 12)
    if _DATE_WORDS.intersection(words) and not _ends_in_a_phrase(words):
        return any(first <= low and high <= last for first, last in _DATE_RANGES)
    if _YEAR_WORDS.intersection(words) and not _ends_in_a_phrase(words):
        return bool(_YEARS[0] <= low and high <= _YEARS[1])
    neighbouring = high - low <= 40 and 2 * (values.distinct or 0) > high - low
    return bool(column.whole and neighbouring and 1990 <= high <= _YEARS[1])


def counts_up(column: NumberProfile, values: Values) -> bool:
    """Whether a column numbers the rows: 1, 2, 3 and so on, in any order."""
    low, high = values.tails[[0, -1]]
    long_enough = column.count >= _FEW or (low in (0, 1) and column.count >= 4) or low >= 100
    cycles = has_few_values(values) and values.distinct != column.count  # as hours or ratings in turn do
    in_order = column.steps_of_one.max() >= 0.8 * (column.count - 1) and not cycles
    shuffled = high - low + 1 == column.count and column.tails.counts.max() == 1 and column.count >= 8
    return bool(long_enough and (in_order or shuffled))


def is_spelt_as_code(values: Values, cells: pl.Series) -> bool:
    """Whether a column has leading zeros, or more digits than any measurement."""
    if cells.dtype == pl.String:
        padded = not has_few_values(values) and cells.str.contains(r"^0[0-9]{2,}$").any()
        return padded or (cells.count() > 0 and cells.drop_nulls().str.contains(r"^[0-9]{16,30}$").all())
    return cells.dtype.is_integer() and bool(values.tails[0] >= 1e15)


def is_named_as_id(name: str, values: Values) -> bool:
    """An "id" or a "code" needs only whole numbers. A "number" may be a count, and so must look like an id too."""
    words = words_of(name)
    if _ends_in_a_phrase(words):
        return False
    if words[-1] in _ID_WORDS or (len(words) > 1 and _LEADING_ID.fullmatch(words[0])):
        return True
    if has_few_values(values) or not _NUMBERING.search(" ".join(words)):
        return False
    sample = values.sample
    set_off = len(words) > 1 and len(words[-1]) <= len("number") and _NUMBERING.fullmatch(words[-1])
    if set_off or _NUMBERING.fullmatch(" ".join(words)):
        return _is_uniform(sample) or _is_nearly_unique(sample) or _is_sorted(sample)
    return _have_one_length(values) and (_is_nearly_unique(sample) or _is_sorted(sample))  # "userid", but not "paid"


def looks_like_id(values: Values) -> bool:
    """Whether numbers look issued, in order or at random. They may still be measurements, if they tell of others."""
    sample = values.sample
    if len(sample) < 30 or not _have_one_length(values):
        return False
    if _is_sorted(sample):
        steps = np.diff(np.unique(sample))
        consecutive = np.median(steps) == 1
        prefixed = steps.max() > 1000 * np.median(steps)  # as where the first digits name a region
        return bool(consecutive or prefixed)
    low, high = values.tails[[0, -1]]
    digits = len(str(int(high)))
    fills_its_digits = low < 0.15 * 10**digits and high > 0.9 * 10**digits
    at_random = _is_uniform(sample) and (digits >= 7 or (digits >= 5 and fills_its_digits))
    return _is_nearly_unique(sample) and (at_random or digits >= 10)


def is_named_as_category(name: str, values: Values) -> bool:
    """Whether a column holds codes from 1 (or 0) up, under a name such as "Region" or "Store type"."""
    words = words_of(name)
    return _are_small_codes(values) and words[-1] in _CATEGORY_WORDS and len(words) <= 2


def comes_in_blocks(values: Values) -> bool:
    """Whether a column reads 1, 1, ..., 2, 2, ..., as the known groups of a sorted table do."""
    return _are_small_codes(values) and len(values.sample) >= 30 and _is_sorted(values.sample)


def is_related(column: Floats, others: list[Floats]) -> bool:
    """Whether a column's rank correlation (Spearman) with any other is beyond chance. Arrays may hold NaN."""
    for other in others:
        both = ~np.isnan(column + other)
        if both.sum() > 3:
            ranks = [pl.Series(values[both]).rank().to_numpy() for values in (column, other)]
            with np.errstate(invalid="ignore"):
                correlation = abs(np.corrcoef(ranks)[0, 1])
            if correlation > max(3.5 / np.sqrt(both.sum()), 0.1):
                return True
    return False


def _ends_in_a_phrase(words: list[str]) -> bool:
    """Whether a name is like "lines of code", where the last word does not say what the column is."""
    return len(words) > 2 and words[-2] in _PREPOSITIONS and words[0] not in _DATE_WORDS | _YEAR_WORDS


def _are_small_codes(values: Values) -> bool:
    low, high = values.tails[[0, -1]]
    return has_few_values(values) and low in (0, 1) and high - low + 1 == values.distinct


def _have_one_length(values: Values) -> bool:
    """Whether all numbers have the same number of digits, four or more."""
    low, high = values.tails[[0, -1]]
    return bool(low >= 1000 and len(str(int(low))) == len(str(int(high))))


def _is_sorted(sample: Floats) -> bool:
    steps = np.diff(sample)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_nearly_unique(sample: Floats) -> bool:
    return len(np.unique(sample)) >= 0.95 * len(sample)


def _is_uniform(sample: Floats) -> bool:
    """The Kolmogorov-Smirnov test, which evenly spread values fail about once in a thousand times."""
    ordered = np.sort(sample)
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        return False
    shares = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    distance = abs(shares - np.linspace(0, 1, len(ordered))).max()
    return bool(distance < max(1.95 / np.sqrt(len(ordered)), 0.05))
