"""What a single cell of text says: that it is empty, or which number it spells."""

import re
import unicodedata

import polars as pl

# Spellings of "no value", from spreadsheets, databases and statistics packages.
MISSING = (
    r"(?i:|n/?a|n\.a\.?|n\.?d\.?|k\.a\.|-?nan|nat|null|none|nil|missing|unknown|<na>|\\n|\?+|[-–—]+|\.+|:"  # noqa: RUF001
    r"|#(?:n/[av]|[a-z/0]+[!?]|#+))"
)
# A currency or a percent sign, on either side of the digits.
SYMBOL = r"(?:[A-Z]{0,2}\p{Sc}|%|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|[Kk]r\.?|Rs\.?|zł|Kč|円|元)"
DIGITS = r"(?:[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]*)?|[.,]?[0-9][0-9.,]*)(?:[eE][+-]?[0-9]+)?"  # noqa: RUF001
_AMOUNT = rf"(?:{SYMBOL} ?)?{DIGITS}(?: ?{SYMBOL})?"
# Negative amounts come as -$5, $-5, 5-, ($5) and $(5).
NUMBER = rf"'?(?:[+-]? ?{_AMOUNT}|{SYMBOL} ?[+-] ?{DIGITS}|{_AMOUNT}-|\({_AMOUNT}\)|{SYMBOL} ?\({DIGITS}\))"
# Digits that make sense with each decimal mark. Thousands in groups of two are the Indian way.
VALID_WITH = {
    ".": r"^[+-]?(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?$",
    ",": r"^[+-]?(?:[0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]*)?(?:[eE][+-]?[0-9]+)?$",
}
_PADDING = " \t\r\n\x00\u200b\ufeff"
_IS_MISSING = re.compile(MISSING).fullmatch


def normalized(cells: pl.Series) -> pl.Series:
    """Text without padding or typographic forms."""
    if cells.str.contains(r"[^\x00-\x7f]").any():
        cells = cells.str.normalize("NFKC")
    return cells.str.strip_chars(_PADDING)


def clean_text(cells: pl.Series) -> pl.Series:
    """Normalized text, with null where it says that there is no value."""
    text = normalized(cells)
    return text.set(text.str.contains(f"^{MISSING}$").fill_null(False), None)


def answer_in(cell: str) -> str | None:
    """One cell of a categorical column, as `clean_text` gives it. Here "None" is an answer."""
    text = unicodedata.normalize("NFKC", cell).strip(_PADDING)
    return None if _IS_MISSING(text) and text.lower() != "none" else text


def digits_of(text: pl.Series) -> pl.Series:
    """The minus sign, digits and marks of each clean cell that looks like a number; null for the others."""
    text = text.str.replace("[\u2212\u2013]", "-")
    numeric = text.str.contains(f"^{NUMBER}$").fill_null(False)
    if not text.filter(numeric).str.contains("[^0-9.,-]|-$").any():
        return text.set(~numeric, None)
    cell = pl.first()
    bare = cell.str.extract(DIGITS, 0).str.replace_all("[ '\u2019]", "")
    negative = cell.str.contains(r"^[^0-9]*[-(]|-$")
    return text.to_frame().select(pl.when(numeric & negative).then("-" + bare).when(numeric).then(bare)).to_series()


def is_number(text: pl.Series) -> pl.Series:
    """Which clean cells spell a number and nothing else, with either decimal mark."""
    digits = digits_of(text)
    return (digits.str.contains(VALID_WITH["."]) | digits.str.contains(VALID_WITH[","])).fill_null(False)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text, with whole numbers spelt the same whatever their type."""
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)
