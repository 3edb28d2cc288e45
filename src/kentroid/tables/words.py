"""Small pieces of wording, shared by notes and messages."""

import math
import re
import unicodedata
from collections.abc import Iterable


def quoted(text: object, limit: int = 60) -> str:
    """The user's text on one short line, in quotes."""
    return f"'{shortened(text, limit)}'"


def shortened(text: object, limit: int = 60) -> str:
    """The user's text on one short line, without the control characters that a terminal would obey."""
    line = " ".join("".join(c if c.isprintable() else " " for c in str(text)[: 4 * limit]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names in quotes: 'a', 'b' and 'c'."""
    items = list(names)
    return joined([quoted(name) for name in items[:most]] + [f"{len(items) - most:,} more"] * (len(items) > most))


def joined(items: list[str]) -> str:
    """a, b and c."""
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def counted(count: int, noun: str) -> str:
    """1 row; 1,200 rows."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float, spread: float = 0.0) -> str:
    """A number for reading: three significant digits, or more where the column's `spread` lies below them."""
    if not math.isfinite(value):
        return ""
    if value == 0:
        return "0"
    size = min(abs(value), 10 * spread) if spread > 0 else abs(value)
    if abs(value) >= 1e15 or size < 1e-9:
        return f"{value:.4g}"
    text = f"{value:,.{max(0, 2 - math.floor(math.log10(size)))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def folded(name: str) -> str:
    """A name without the differences that people do not mean: letter case, spacing, and how accents are stored."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
