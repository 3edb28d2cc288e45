"""Names, counts and numbers as they appear in notes, messages, pictures and pages."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

EXCEL_1970 = 25_569  # Excel's number for 1 January 1970


def counted(count: int, noun: str) -> str:
    """Such as "1 point" and "1,200 points"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: object, width: int = 60) -> str:
    """One line of about `width` letters, without the control characters that a terminal would obey.

    The middle is cut, since long names tend to differ at their ends.
    """
    line = str(text)
    if len(line) > 8 * width:
        line = line[: 4 * width] + line[-4 * width :]
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in line).split())
    if display_width(line) <= width:
        return line
    kept = width * len(line) // display_width(line) - 1
    tail = kept // 3
    return f"{line[: kept - tail]}…{line[len(line) - tail :]}"


def display_width(text: str) -> int:
    """The terminal columns that a text takes. East Asian letters take two."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def grid(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Rows in aligned columns: those in `left` to the left, and the others to the right."""
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]

    def padded(i: int, cell: str) -> str:
        space = " " * (widths[i] - display_width(cell))
        return cell + space if i in left else space + cell

    return ["  " + "  ".join(padded(i, cell) for i, cell in enumerate(row)).rstrip() for row in rows]


def quoted(text: object, width: int = 60) -> str:
    """The user's text on one short line, in quotes."""
    return f"'{shortened(text, width)}'"


def joined(items: list[str]) -> str:
    """a, b and c."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def short_headings(headings: Sequence[str], width: int) -> dict[str, str]:
    """Each heading in about `width` letters, keeping the words by which it differs from the others."""
    if all(len(heading) <= width for heading in headings):
        return {heading: heading for heading in headings}
    frequency = Counter(word for heading in headings for word in set(map(_bare_word, heading.split())))
    return where_distinct({heading: _distinctive_part(heading, frequency, width) for heading in headings})


def where_distinct(short: dict[str, str]) -> dict[str, str]:
    """The short form of each heading, but the whole heading where two short forms are alike."""
    uses = Counter(text.casefold() for text in short.values())
    return {heading: text if uses[text.casefold()] == 1 else heading for heading, text in short.items()}


def _bare_word(word: str) -> str:
    return word.strip(",.;:?!()[]\"'-").casefold()


def _distinctive_part(heading: str, frequency: Counter[str], width: int) -> str:
    """Trim the words that most headings share from both ends, then those that fewer share, until the rest fits.

    The longest word that was trimmed from the start stays as a hint of the question: "satisfied … queues".
    """
    if len(heading) <= width:
        return heading
    words = heading.split()
    counts = [frequency[_bare_word(word)] for word in words]
    kept = words
    for shared_by in sorted(set(counts), reverse=True)[:-1]:
        rarer = [place for place, count in enumerate(counts) if count < shared_by]
        hint = max((word.strip(",.;:") for word in words[: rarer[0]]), key=len, default="")
        kept = words[rarer[0] : rarer[-1] + 1]
        text = " ".join([hint, "…", *kept] if hint else kept).strip(",.;:?- ")
        if len(text) <= width:
            return text
    for start in range(2, len(kept)):  # a question tends to end on its subject
        text = " ".join([max(kept[: start - 1], key=len), "…", *kept[start:]]).rstrip("?")
        if len(text) <= width:
            return text
    return shortened(" ".join(kept), width)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names in quotes: 'a', 'b' and 'c'."""
    items = list(names)
    short = short_headings(list(map(str, items[:most])), 60)
    shown = [quoted(short[str(name)]) for name in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return joined(shown)


def rounded(value: float, spread: float = 0.0) -> str:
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
        unit = 1000**thousands
        return rounded(value / unit, spread / unit) + {2: "M", 3: "bn", 4: "tn"}[thousands]
    decimals = max(0, 2 - math.floor(math.log10(size)))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def date_text(days: float) -> str:
    """Days since 1970 as 2021-03-04, or "" for what is no date."""
    try:
        return (date(1970, 1, 1) + timedelta(days=days)).isoformat()
    except (OverflowError, ValueError):
        return ""


def folded(name: str) -> str:
    """A name without the differences that people do not mean: letter case, spacing, and how accents are stored."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
