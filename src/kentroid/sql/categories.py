"""Matching a cell with a category in SQL, in any letter case."""

import string
import unicodedata
from collections.abc import Sequence

from kentroid.sql.dialects import quote_list
from kentroid.sql.steps import Steps
from kentroid.sql.text import trimmed

_BLANKS = str.maketrans("\t\n\r", "   ")
# The commonest matches of `kentroid.io.cells.MISSING`, a regular expression that SQLite cannot run.
MISSING_WORDS = ("", "na", "n/a", "nan", "null", "none", "nil", "missing", "unknown", "#n/a", "?", "-", ".")


def category_key(steps: Steps, column: str) -> str:
    return steps.let("key", f"LOWER({trimmed(steps, column)})")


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
