"""Reading a number in SQL as `kentroid.parsing` does.

SQLite has no regular expressions, so text is taken apart with LTRIM, RTRIM and REPLACE in every dialect.
"""

import string

from kentroid.parsing.number_parser import MAGNITUDES, MAGNITUDES_OF_MONEY
from kentroid.parsing.numbers import Conventions
from kentroid.sql.dialects import literal, quote_list, quote_text
from kentroid.sql.steps import Steps
from kentroid.sql.text import replaced, trimmed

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


def number(steps: Steps, column: str, decimal: str | None, conventions: Conventions) -> str:
    """A cell's number, or NULL. With a `decimal` mark, text may also have thousands marks, symbols and words."""
    plain = steps.dialect.number.format(column)
    if decimal is None or steps.dialect.is_text is None:
        return steps.let("number", plain)
    is_text = steps.dialect.is_text.format(column)
    tidy = replaced(trimmed(steps, column), {"\u2212": "-", "\u2013": "-", "\u2014": "-", "\u202f": " ", ". ": " "})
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
    return replaced(ungrouped, {",": ".", " ": "", "'": "", "\u2019": ""})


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
