"""Finding the table on a page that a person laid out: its titles, its header, its row of units and its footnotes.

A row that could be data is kept. At worst it reaches the output with no cluster, whereas a dropped row is lost.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.io.cells import clean_text, is_number
from kentroid.io.reader import check_width, empty_file
from kentroid.text import counted, quoted

HEAD_ROWS = 200  # how many rows a reader shows of the start of its file
TAIL_ROWS = 50  # and of its end
_MAX_TITLE_ROWS = 100
_MAX_HEADER_ROWS = 3

# A unit has a symbol, or is an SI abbreviation, a currency code or a span of time; it may be in brackets.
_UNIT = re.compile(
    r"[(\[]?(?:\D*[%‰°º$€£¥µμ²³].*|[kcmnM]?(?:[mgslLtJWVA]|Wh|Hz|Pa|mol|cal)\d?(?:/\w+)?"
    r"|USD|EUR|GBP|[Uu]nits?|years?|days?|hours?|min)[)\]]?"
)
_NOTE = re.compile(r"(?i)(?:sources?|notes?|quelle|fuente) ?:|[*†‡]+ |©")


@dataclass(frozen=True)
class Layout:
    headings: list[str] | None  # None if there is no header
    last_header: Sequence[str]  # the lowest of the rows that were joined into the headings
    start: int  # the position of the first data row in the head
    numeric: list[int]  # the columns that mostly hold numbers
    decisions: list[Decision]


def find_layout(name: str, rows: Sequence[Sequence[str]], lines: Sequence[int], header_line: int | None) -> Layout:
    """Find the header among the first `rows` of a page, which start on these `lines`, unless the user gave its line."""
    if not any(cell.strip() for row in rows for cell in row):
        raise empty_file(name)
    check_width(name, max(map(len, rows)))
    head = _Head(rows)
    numeric = np.flatnonzero(head.numeric).tolist()
    if header_line == 0:
        return Layout(None, [], 0, numeric, [])
    if header_line is not None:
        if header_line not in lines:
            problem = f"No row at the top of {name} starts on line {header_line}."
            raise OptionError(problem, Remedy("name the header's line", "header"))
        header = lines.index(header_line)
        return Layout(list(rows[header]), [], header + 1, numeric, [])

    header_row = head.find_header()
    if header_row is None:
        start = head.first_data_row()
        message = f"{name} has no header, so its columns are named by position."
        no_header = Decision("no_header", message, Remedy("take its first row as the header", "header", lines[start]))
        return Layout(None, [], start, numeric, [no_header, *_titles(name, head, lines, start)])

    top, bottom, headings = head.join_header_rows(header_row)
    decisions = _titles(name, head, lines, top)
    if bottom > top:
        message = f"The header of {name} is on lines {lines[top]} to {lines[bottom]}, which were joined."
        decisions.append(Decision("header_rows", message, Remedy("use only the last", "header", lines[bottom])))
    elif head.numbers[top] > head.words[top] and (head.numbers[top] < 3 or not head.word[top].any()):
        message = f"Line {lines[top]} of {name} was taken as the header, although it holds numbers."
        decisions.append(Decision("numeric_header", message, Remedy("read it as data", "header", 0)))
    start = bottom + 1
    while start < min(len(rows) - 1, bottom + _MAX_HEADER_ROWS) and head.is_subheader(start):
        message = f"Line {lines[start]} of {name} holds units or second names for the columns, and was skipped."
        remedy = Remedy("read it as data", "header", lines[bottom])
        example = _first_cell(rows[start])
        decisions.append(Decision("units", message, remedy, (), 1, (lines[start],), example, sets_aside=True))
        start += 1
    return Layout(headings, rows[bottom] if bottom > top else [], start, numeric, decisions)


def _titles(name: str, head: "_Head", lines: Sequence[int], top: int) -> list[Decision]:
    titles = head.written[head.written < top].tolist()
    if not titles:
        return []
    message = f"Skipped {counted(len(titles), 'line')} above the table in {name}."
    remedy = Remedy("name the header's line", "header")
    first_lines = tuple(lines[row] for row in titles[:5])
    return [Decision("titles", message, remedy, (), len(titles), first_lines, _first_cell(head.rows[titles[0]]))]


def _first_cell(row: Sequence[str]) -> str:
    return quoted(next(cell for cell in row if cell.strip()))


class _Head:
    """The first rows of a page, with what each cell holds. Arrays are (rows, columns), (rows,) or (columns,)."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        width = max(map(len, rows))
        self.rows = [[*row, *[""] * (width - len(row))] for row in rows]
        self.lengths = list(map(len, rows))
        cells = pl.Series([cell for row in self.rows for cell in row], dtype=pl.String)
        text = clean_text(cells)
        shape = len(rows), width
        self.filled = (cells.str.strip_chars() != "").to_numpy().reshape(shape)
        self.number = is_number(text).to_numpy().reshape(shape)
        self.word = text.is_not_null().to_numpy().reshape(shape) & ~self.number
        self.values = text.cast(pl.Float64, strict=False).to_numpy().reshape(shape)
        self.n_filled = self.filled.sum(axis=1)
        self.written = np.flatnonzero(self.n_filled)
        # Titles are at the top, so the lower half shows what the data looks like.
        lower = self.written[len(self.written) // 2 :]
        self.numeric = self.number[lower].sum(axis=0) > self.word[lower].sum(axis=0)
        self.textual = ~self.numeric & self.word[lower].any(axis=0)
        self.usual_filled = np.sort(self.n_filled[lower])[(len(lower) - 1) // 2]
        # For each row, what it holds in the numeric columns.
        self.words = self.word[:, self.numeric].sum(axis=1)
        self.numbers = self.number[:, self.numeric].sum(axis=1)

    def find_header(self) -> int | None:
        """The fullest row of names above the data. Of several alike, the first that no empty row cuts off from it."""
        body = self._surely_data()
        wide = [int(row) for row in self.written if row <= body and 2 * self.n_filled[row] >= self.usual_filled]
        if not self.numeric.any():
            return max(wide, key=lambda row: min(self.n_filled[row], self.usual_filled), default=None)
        section = np.cumsum(self.n_filled == 0)
        candidates = [row for row in wide if self._holds_names(row) and not self._follows_data(row, section)]
        return max(candidates, key=lambda row: (self._breadth(row), section[row], -row), default=None)

    def first_data_row(self) -> int:
        """Where a table with no header starts."""
        figures = (self.numbers > 0) & ((self.words == 0) | (2 * self.n_filled > self.usual_filled))
        return int(np.argmax(figures | (self.n_filled >= self.usual_filled)))

    def _surely_data(self) -> int:
        """The first of three consecutive rows that are full and hold numbers."""
        data = ((self.numbers > self.words) & (self.n_filled >= self.usual_filled))[self.written]
        runs = (row for i, row in enumerate(self.written) if data[i : i + 3].all())
        return int(min(next(runs, _MAX_TITLE_ROWS), _MAX_TITLE_ROWS))

    def _holds_names(self, row: int) -> bool:
        return bool(self.words[row] > self.numbers[row]) or self._numbers_are_headings(row)

    def _breadth(self, row: int) -> int:
        """How much of the table a row names. The first column is left out, since row labels often have no heading."""
        names = {cell.strip() for cell in self.rows[row][0 if self.numeric[0] else 1 :]} - {""}
        return int(self.filled[row, self.numeric].sum()) + len(names)

    def _follows_data(self, row: int, section: NDArray[np.intp]) -> bool:
        data = (self.numbers > self.words) & (self.n_filled >= self.n_filled[row]) & (section == section[row])
        return any(not self._numbers_are_headings(above) for above in np.flatnonzero(data[:row]).tolist())

    def _numbers_are_headings(self, row: int) -> bool:
        """Whether a row's numbers are headings, such as years or wavelengths, rather than data."""
        below = self.written[self.written > row]
        columns = self.numeric & np.isfinite(self.values[row])
        if not columns.any() or not len(below):
            return False
        values = self.values[row, columns]
        later = self.values[below][:, columns]
        with np.errstate(all="ignore"):
            steps = np.diff(values)
            ascending_later = (np.diff(later) >= 0).all(axis=1).any()
            fractional = (later % 1 > 0).any(axis=0)
        years = ((values >= 1800) & (values <= 2100) & (values % 1 == 0)).all()
        even_steps = len(set(steps)) == 1 and steps[0] != 0
        if self.words[row] and not self.word[below][:, self.word[row] & self.numeric].any():
            return bool(years or (even_steps and steps[0] > 0))
        if years and (len(values) > 1 or self.word[row].any()):
            if (np.abs(later - 1950) <= 200).all(axis=1).mean() >= 0.1:
                return False  # the rows below hold years too
            consecutive = len(values) > 1 and (np.abs(steps) <= 10).all() and steps.any()
            beyond = ~(later <= values).any(axis=0) | ~(later >= values).any(axis=0)
            return bool(consecutive or (even_steps and len(values) > 2) or (beyond | fractional).all())
        if even_steps and values[0] == 0 and steps[0] == 1 and fractional.all():  # pandas' default headings
            return all(cell.strip().isdigit() for cell in self.rows[row] if cell.strip())
        return bool(len(values) >= 8 and (steps > 0).all() and not ascending_later)

    def join_header_rows(self, header: int) -> tuple[int, int, list[str]]:
        """The first and last row of a header whose upper rows name groups of columns, and the joined headings."""
        bottom = header
        while bottom + 2 < len(self.rows) and self._holds_names(bottom + 1) and self._names_groups(bottom):
            if self._n_names(bottom + 1) < 2 or not self._with_groups(bottom, self.rows[bottom + 1]):
                break
            bottom += 1
        top = bottom
        headings = self.rows[bottom][: self.lengths[bottom]]
        while top > 0 and self._names_groups(top - 1) and (joined := self._with_groups(top - 1, headings)):
            top -= 1
            headings = joined
        return top, bottom, headings

    def _n_names(self, row: int) -> int:
        """How many different texts a row has in the numeric columns."""
        return len({self.rows[row][column].strip() for column in np.flatnonzero(self.numeric)} - {""})

    def _names_groups(self, row: int) -> bool:
        """Whether a row has fewer names than there are numeric columns, and some beyond the first column."""
        return 0 < self._n_names(row) < self.numeric.sum() and bool(self.filled[row, 1:].any())

    def _with_groups(self, row: int, headings: list[str]) -> list[str] | None:
        """The headings with their group's name in front; None if `row` is more likely a title."""
        lower = [heading.strip() for heading in headings] + [""] * (len(self.rows[row]) - len(headings))
        upper = [cell.strip() for cell in self.rows[row]]
        joined = []
        group = ""
        for above, heading in zip(upper, lower, strict=True):
            group = above or (group if heading else "")  # a merged cell is saved in its first column only
            joined.append(f"{group} {heading}".strip() if group != heading else heading)
        repeats_told_apart = len(set(joined) - {""}) > len(set(lower) - {""})
        group_starts = np.flatnonzero(self.filled[row] & self.numeric)
        several_groups = len(group_starts) > 1 and np.diff(group_starts).max() > 1
        return joined if repeats_told_apart or several_groups else None

    def is_subheader(self, row: int) -> bool:
        """Whether a row under the header holds units or second names, and not a record whose values are words."""
        words = [self.rows[row][column].strip() for column in np.flatnonzero(self.word[row] & self.numeric)]
        if self.numbers[row] or 2 * sum(bool(re.match(r"\W*\d", word)) for word in words) >= len(words):
            return False
        later_words = np.argwhere(self.word & self.numeric & (self.numbers > 0)[:, None])
        if not set(words).isdisjoint(self.rows[i][j].strip() for i, j in later_words if i > row):
            return False  # the data uses these words as values
        labels = [self.rows[row][column].strip() for column in np.flatnonzero(self.word[row] & self.textual)]
        n_units = sum(bool(_UNIT.fullmatch(word)) for word in words)
        n_different = len(set(words))
        if n_different == self.numeric.sum() > 4:
            return True
        if not all(map(_UNIT.fullmatch, labels)):  # the row has a name, as a record does
            return n_different > 1 and 2 * n_units > len(words)
        if self.textual.any():
            return n_units > 0 or n_different == len(words) > 1
        return 2 * n_units >= len(words)


def count_footnotes(rows: Sequence[Sequence[str]], lines: Sequence[int], width: int, numeric: Sequence[int]) -> int:
    """How many of a page's last `rows` are footnotes. Empty rows are not given, but leave gaps in `lines`.

    A footnote is narrow and holds no figure. The first one must also stand apart from a record with missing values:
    by an empty row above it, by lacking the delimiters of a record, or by its wording.
    """
    cells = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
    figures = np.split(is_number(clean_text(cells)).to_numpy(), np.cumsum(list(map(len, rows))))
    gaps = np.diff(lines) - [sum(cell.count("\n") for cell in row) for row in rows[:-1]]
    count = 0
    for position in range(len(rows) - 1, 0, -1):
        row = rows[position]
        filled = {column: cell.strip() for column, cell in enumerate(row) if cell.strip()}
        if not numeric or figures[position].any() or 2 * len(filled) > width:
            break
        column, text = next(iter(filled.items()), (0, ""))
        after_gap = gaps[position - 1] > min(gaps)  # some files have an empty line after every row
        no_delimiters = len(row) < len(rows[0])
        prose = column in numeric and len(text.split()) > 2
        if after_gap or no_delimiters or prose or _NOTE.match(text):
            count = len(rows) - position
    return count


def skipped_rows(name: str, n_empty: int, footnotes: Sequence[Sequence[str]], lines: Sequence[int]) -> list[Decision]:
    """The records of a page's empty rows and of its `footnotes`, which start on these `lines`."""
    decisions = []
    if n_empty:
        decisions.append(Decision("empty_rows", f"Skipped {counted(n_empty, 'empty row')} in {name}.", count=n_empty))
    if footnotes:
        message = f"Skipped {counted(len(footnotes), 'footnote')} under the table in {name}."
        remedy = Remedy("read such rows as data", "keep_totals", True)
        example = _first_cell(footnotes[0])
        decisions.append(Decision("footnotes", message, remedy, (), len(footnotes), tuple(lines[:5]), example, True))
    return decisions
