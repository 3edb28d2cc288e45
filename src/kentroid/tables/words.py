"""Small pieces of wording, shared by notes and messages."""

import math
import re
import unicodedata
from collections.abc import Iterable

from kentroid.views.wording import counted as counted
from kentroid.views.wording import shorten


def quoted(text: object, limit: int = 60) -> str:
    """The user's text on one short line, in quotes."""
    return f"'{shortened(text, limit)}'"


def shortened(text: object, limit: int = 60) -> str:
    """The user's text on one short line, without the control characters that a terminal would obey."""
    whole = str(text)
    return shorten(whole if len(whole) < 8 * limit else whole[: 4 * limit] + whole[-4 * limit :], limit)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names in quotes: 'a', 'b' and 'c'."""
    items = list(names)
    return joined([quoted(name) for name in items[:most]] + [f"{len(items) - most:,} more"] * (len(items) > most))


def joined(items: list[str]) -> str:
    """a, b and c."""
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def figure(value: float, spread: float = 0.0) -> str:
    """A number for reading: three significant digits, or more where the column's `spread` lies below them."""
    if not math.isfinite(value):
        return ""
    if value == 0:
        return "0"
    size = min(abs(value), 10 * spread) if spread > 0 else abs(value)
    if abs(value) >= 1e15 or size < 1e-9:
        return f"{value:.4g}"
    if size >= 1e6:
        thousands = int(math.log10(size) // 3)
        return figure(value / 1000**thousands, spread / 1000**thousands) + {2: "M", 3: "bn", 4: "tn"}[thousands]
    text = f"{value:,.{max(0, 2 - math.floor(math.log10(size)))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def folded(name: str) -> str:
    """A name without the differences that people do not mean: letter case, spacing, and how accents are stored."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
