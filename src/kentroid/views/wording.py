"""Numbers and names as they appear in pictures and pages."""

import re
from unicodedata import east_asian_width


def counted(count: int, noun: str) -> str:
    """Such as "1 point" and "1,200 points"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """A whole percentage that is never rounded to none or all."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{max(share, 0):.0%}"


def figure(value: float) -> str:
    """A measured number, to four digits or more."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def cell(text: str) -> str:
    """A cell of the user's table, without the long tail of a computed number."""
    if re.fullmatch(r"-?\d{1,12}\.\d{9,20}(e[-+]?\d\d?)?", text):
        return f"{float(text):.2f}" if 1e4 <= abs(float(text)) < 1e12 else f"{float(text):.6g}"
    return shorten(text, 80)


def shorten(text: str, width: int) -> str:
    """One line of about `width` letters. The middle goes, since long names tend to differ at their ends."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    wide = sum(east_asian_width(letter) in "WF" for letter in text)
    if len(text) + wide <= width:
        return text
    keep = width * len(text) // (len(text) + wide) - 1
    return f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}"
