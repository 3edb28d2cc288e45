"""Reading a cell in SQL as `kentroid.parsing` reads it, whether the database holds it as text or with a type.

SQLite has no regular expressions, so text is taken apart with LTRIM, RTRIM and REPLACE in every dialect.
"""

import string
import unicodedata
from collections.abc import Sequence

from kentroid.parsing.number_parser import MAGNITUDES, MAGNITUDES_OF_MONEY
from kentroid.parsing.numbers import Conventions
from kentroid.sql.dialects import literal, quote_list, quote_text
from kentroid.sql.steps import Steps

_AROUND_NUMBERS = string.ascii_letters + " !#$%&()*+-/:<=>[]_~€£¥₹₩₽°≈≤≥łč円元"
_CURRENCY_CODES = (
    "USD",
    "EUR",
    "GBP",
    "CHF",
    "JPY",
    "CNY",
    "INR",
    "CAD",
    "AUD",
    "SEK",
    "NOK",
    "DKK",
    "PLN",
    "kr",
    "zł",
)
_BLANKS = str.maketrans("\t\n\r", "   ")
_MONTHS = "'janfebmaraprmayjunjulaugsepoctnovdec'"
MISSING_WORDS = ("", "na", "n/a", "nan", "null", "none", "nil", "missing", "unknown", "#n/a", "?", "-", ".")


def _replaced(text: str, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        text = f"REPLACE({text}, {quote_text(old)}, {quote_text(new)})"
    return text


def _trimmed(steps: Steps, column: str) -> str:
    """A cell as text, with tabs, line breaks and no-break spaces as spaces, and none at its ends."""
    text = f"CAST({column} AS TEXT)"
    if steps.dialect.is_text is not None:
        for code in (9, 10, 13):
            text = f"REPLACE({text}, {steps.dialect.character}({code}), ' ')"
        text = _replaced(text, {"\u00a0": " "})
    return f"TRIM({text})"


def number(steps: Steps, column: str, decimal: str | None, conventions: Conventions) -> str:
    """A cell's number, or NULL. With a `decimal` mark, text may also have thousands marks, symbols and words."""
    plain = steps.dialect.number.format(column)
    if decimal is None or steps.dialect.is_text is None:
        return steps.let("number", plain)
    is_text = steps.dialect.is_text.format(column)
    tidy = _replaced(_trimmed(steps, column), {"\u2212": "-", "\u2013": "-", "\u2014": "-", "\u202f": " ", ". ": " "})
    text = steps.let("text", f"CASE WHEN {is_text} THEN {tidy} END")
    rest = steps.let("rest", f"LTRIM({text}, {quote_text(_AROUND_NUMBERS)})")
    before = steps.let("before", f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest}))")
    digits = steps.let("digits", f"RTRIM({rest}, {quote_text(_AROUND_NUMBERS + '.,')})")
    after = steps.let("after", f"TRIM(SUBSTR({rest}, LENGTH({digits}) + 1))")
    figure = steps.dialect.number.format(steps.let("figure", _without_thousands(digits, decimal)))

    cases = [f"WHEN NOT {is_text} THEN {plain}"]
    if conventions.zero_words:
        dash = f"{text} LIKE '%-%' AND LTRIM({text}, '- $€£¥') = ''"
        cases.append(f"WHEN LOWER({text}) IN ('none', 'nil') OR {dash} THEN 0")
    if not conventions.attached_words:
        has_word = f"LOWER({after}) <> UPPER({after}) OR {after} = '+'"
        cases.append(f"WHEN ({has_word}) AND {after} NOT IN {quote_list(_CURRENCY_CODES)} THEN NULL")
    value = f"{figure} * {_sign(before, after, conventions)} * {_magnitude(before, after)}"
    if conventions.percent_as_fraction:
        value += f" / CASE WHEN {text} LIKE '%!%%' ESCAPE '!' THEN 100 ELSE 1 END"
    return steps.let("number", f"CASE {' '.join(cases)} ELSE {value} END")


def _without_thousands(digits: str, decimal: str) -> str:
    """The other mark separates thousands if three digits or the decimal mark follow it. Otherwise it is decimal too."""
    other = "," if decimal == "." else "."
    grouped = f"{digits} LIKE '%{other}___' AND {digits} NOT LIKE '0%' OR {digits} LIKE '%{other}%{decimal}%'"
    ungrouped = f"CASE WHEN {grouped} THEN REPLACE({digits}, '{other}', '') ELSE {digits} END"
    return _replaced(ungrouped, {",": ".", " ": "", "'": "", "\u2019": ""})


def _sign(before: str, after: str, conventions: Conventions) -> str:
    south_or_west = ["°S", "°W", "S", "W"] if conventions.hemispheres else ["°S", "°W"]
    minus = f"{before} LIKE '%-%' AND {before} NOT LIKE '% - %'"
    in_brackets = f"{before} LIKE '%(%' AND ({before} NOT LIKE '%__ (%')"  # "Good (4)" is 4
    trailing = f"REPLACE({after}, ' ', '') IN {quote_list(['-', *south_or_west])}"
    return f"CASE WHEN {minus} OR {in_brackets} OR {trailing} THEN -1 ELSE 1 END"


def _magnitude(before: str, after: str) -> str:
    has_currency = f"LTRIM({before}, '$€£¥') <> {before}"
    factors = {word.strip(): literal(factor) for word, factor in MAGNITUDES.items()}
    for word, factor in MAGNITUDES_OF_MONEY.items():
        factors[word] = f"CASE WHEN {has_currency} THEN {literal(factor)} ELSE 1 END"
    cases = (f"WHEN {quote_text(word)} THEN {factor}" for word, factor in factors.items())
    return f"CASE {after} {' '.join(cases)} ELSE 1 END"


def category_key(steps: Steps, column: str) -> str:
    return steps.let("key", f"LOWER({_trimmed(steps, column)})")


def category_code(steps: Steps, key: str, categories: Sequence[str]) -> str:
    """The place of a `category_key` among the categories, from 1; NULL for any other."""
    categories = [category.translate(_BLANKS) for category in categories]
    exact = {category.lower() for category in categories}
    cases = []
    for code, category in enumerate(categories, 1):
        spellings = {category.lower()} | (_other_spellings(category) - exact)
        cases.append(f"WHEN {key} IN {quote_list(sorted(spellings))} THEN {code}")
    return steps.let("code", f"CASE {' '.join(cases)} END")


def _other_spellings(category: str) -> set[str]:
    """How a database may give a category after LOWER, which in SQLite changes only the letters A to Z."""
    ascii_lower = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
    cases = category, category.lower(), category.upper(), category.title(), category.capitalize()
    spellings = {unicodedata.normalize(form, text).translate(ascii_lower) for text in cases for form in ("NFC", "NFD")}
    if category.removeprefix("-").isdecimal():
        spellings.add(category + ".0")
    return spellings | {"true": {"1", "1.0"}, "false": {"0", "0.0"}}.get(category.lower(), set())


def days(steps: Steps, column: str, order: str) -> str:
    """A date's days since 1970, or NULL. A typed date is read from its ISO 8601 text."""
    if steps.dialect.is_text is None:
        return steps.let("days", f"EPOCH(CAST({column} AS TIMESTAMP)) / 86400e0")
    text = steps.let("text", f"LOWER({_trimmed(steps, column)})")
    spaced = f"CASE WHEN {text} LIKE '____-__-__t%' THEN REPLACE({text}, 't', ' ') ELSE {text} END"
    rest = _replaced(spaced, dict.fromkeys(["-", "/", ".", ",", ":", "+", "z", "am", "pm"], " "))
    words = []
    for _ in range(6):
        rest = steps.let("rest", f"LTRIM({rest}) || ' '")
        end = steps.dialect.position.format(rest, "' '")
        words.append(steps.let("word", f"SUBSTR({rest}, 1, {end} - 1)"))
        rest = f"SUBSTR({rest}, {end})"
    first, second, third, hour, minute, seconds = (_date_part(steps, word) for word in words)

    year_first = f"LENGTH({words[0]}) = 4 AND {first} > 12"
    month_first = f"{words[0]} >= 'a'" if order == "dmy" else f"{words[1]} < 'a'"
    full_year = f"{third} + CASE WHEN {third} < 70 THEN 2000 WHEN {third} < 100 THEN 1900 ELSE 0 END"
    year = steps.let("year", f"CASE WHEN {year_first} THEN {first} ELSE {full_year} END")
    month = steps.let("month", f"CASE WHEN NOT ({year_first}) AND {month_first} THEN {first} ELSE {second} END")
    day = steps.let("day", f"CASE WHEN {year_first} THEN {third} WHEN {month_first} THEN {second} ELSE {first} END")
    # The Gregorian calendar, in years that start on 1 March, so that the leap day comes last.
    years = steps.let("years", f"{year} - CASE WHEN {month} < 3 THEN 1 ELSE 0 END")
    months = f"({month} + CASE WHEN {month} < 3 THEN 9 ELSE -3 END)"
    leap_days = f"FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400)"
    date = f"365 * {years} + {leap_days} + FLOOR((153 * {months} + 2) / 5) + {day} - 719469"
    afternoon = f"WHEN {text} LIKE '%pm' AND {hour} < 12 THEN 12"
    noon = f"CASE {afternoon} WHEN {text} LIKE '%am' AND {hour} = 12 THEN -12 ELSE 0 END"
    time = f"COALESCE(({hour} + {noon}) * 3600 + {minute} * 60 + COALESCE({seconds}, 0), 0) / 86400"
    return steps.let("days", f"CASE WHEN {month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND 31 THEN {date} + {time} END")


def _date_part(steps: Steps, word: str) -> str:
    """A number, or the number of a month's English name."""
    found = steps.dialect.position.format(_MONTHS, f"SUBSTR({word}, 1, 3)")
    month = f"CASE WHEN LENGTH({word}) > 2 AND {found} % 3 = 1 THEN ({found} + 2) / 3e0 END"
    return steps.let("part", f"COALESCE({steps.dialect.number.format(word)}, {month})")
