"""What differs between databases, and how names and values are quoted. Templates take one expression, `{0}`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_FLOAT = r"^\s*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9][0-9]?)?\s*$"


@dataclass(frozen=True)
class Dialect:
    number: str  # a cell of any type as a float; NULL if it is no plain, finite number
    is_text: str | None  # None if columns are assumed to have proper types
    character: str = "CHR"
    position: str = "INSTR({0}, {1})"
    vector: str = "CAST({0} AS DOUBLE[])"
    element: str = "{0}[{1} + 1]"  # from 0
    fence: str = ""  # keeps the optimizer from copying a step's expressions into each place that uses them


DIALECTS = {
    "sqlite": Dialect(
        # Comparing with a NUMERIC converts text only if it spells a number.
        number="CASE WHEN {0} = CAST({0} AS NUMERIC) AND ABS(CAST({0} AS REAL)) < 1e308 THEN CAST({0} AS REAL) END",
        is_text="TYPEOF({0}) = 'text'",
        character="CHAR",
        vector="NULLIF({0}, '')",
        element="JSON_EXTRACT({0}, '$[{1}]')",
        fence=" LIMIT -1 OFFSET 0",
    ),
    "duckdb": Dialect(
        number="CASE WHEN ISFINITE(TRY_CAST({0} AS DOUBLE)) THEN TRY_CAST({0} AS DOUBLE) END",
        is_text="TYPEOF({0}) = 'VARCHAR'",
        vector="TRY_CAST({0} AS DOUBLE[])",
    ),
    "postgres": Dialect(
        number=f"CASE WHEN CAST({{0}} AS TEXT) ~ '{_FLOAT}' THEN CAST(CAST({{0}} AS TEXT) AS DOUBLE PRECISION) END",
        is_text="CAST(PG_TYPEOF({0}) AS TEXT) IN ('text', 'character varying', 'character')",
        position="STRPOS({0}, {1})",
        vector="CAST(TRANSLATE(NULLIF(CAST({0} AS TEXT), ''), '[]', '{{}}') AS DOUBLE PRECISION[])",
        element="({0})[{1} + 1]",
        fence=" OFFSET 0",
    ),
}
# DuckDB's SQL without its special functions, which SQLGlot translates for every other database.
PORTABLE = Dialect(number="CAST({0} AS DOUBLE)", is_text=None, vector="{0}")


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""').replace("\0", "") + '"'


def quote_table(name: str) -> str:
    """A dot separates a schema from its table, unless it is within double quotes."""
    part = r'"[^"]+"|[^."]+'
    if not re.fullmatch(rf"(?:{part})(?:\.(?:{part}))*", name):
        return quote_name(name)
    return ".".join(quote_name(word.strip('"')) for word in re.findall(part, name))


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def quote_list(texts: Sequence[str]) -> str:
    return "(" + ", ".join(map(quote_text, texts)) + ")"


def literal(value: float) -> str:
    """A float with all its digits. Without an exponent, DuckDB would read it as a decimal of fixed width."""
    text = repr(float(value))
    text = text if "e" in text else text + "e0"
    return f"({text})" if text.startswith("-") else text


def combined(terms: Sequence[str], operator: str) -> str:
    """The terms joined by an operator, in nested groups, since parsers limit the depth of an expression."""
    if len(terms) <= 16:
        return f" {operator} ".join(terms)
    size = -(-len(terms) // 16)
    groups = (terms[start : start + size] for start in range(0, len(terms), size))
    return f" {operator} ".join(f"({combined(group, operator)})" for group in groups)
