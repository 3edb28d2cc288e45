"""Finding the table on a page that a person laid out: its titles, its header, its row of units and its footnotes.

A row that could be data is kept. At worst it reaches the output with no cluster, whereas a dropped row is lost.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.io.cells import clean_text, is_number
from kentroid.io.head import Head
from kentroid.io.reader import check_width, empty_file
from kentroid.text import counted, quoted

HEAD_ROWS = 200  # how many rows a reader shows of the start of its file
TAIL_ROWS = 50  # and of its end
_MAX_HEADER_ROWS = 3
_NOTE = re.compile(r"(?i)(?:sources?|notes?|quelle|fuente) ?:|©")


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
    head = Head(rows)
    numeric = np.flatnonzero(head.numeric_columns).tolist()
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
    elif head.could_be_data(top):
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


def _titles(name: str, head: Head, lines: Sequence[int], top: int) -> list[Decision]:
    titles = head.filled_rows[head.filled_rows < top].tolist()
    if not titles:
        return []
    message = f"Skipped {counted(len(titles), 'line')} above the table in {name}."
    remedy = Remedy("name the header's line", "header")
    first_lines = tuple(lines[row] for row in titles[:5])
    return [Decision("titles", message, remedy, (), len(titles), first_lines, _first_cell(head.rows[titles[0]]))]


def _first_cell(row: Sequence[str]) -> str:
    return quoted(next(cell for cell in row if cell.strip()))


def count_footnotes(rows: Sequence[Sequence[str]], lines: Sequence[int], width: int, numeric: Sequence[int]) -> int:
    """How many of a page's last `rows` are footnotes. Empty rows are not given, but leave gaps in `lines`.

    A footnote fills at most half the columns and holds no number. So does a record with missing values, and therefore
    each footnote needs more evidence: it lacks a record's delimiters, starts as "Source:" does, or is a sentence or a
    stray cell below an empty row or another note.
    """
    if not numeric or len(rows) < 2:
        return 0
    cells = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
    has_number = [
        part.any() for part in np.split(is_number(clean_text(cells)).to_numpy(), np.cumsum(list(map(len, rows))))
    ]
    gaps = np.diff(lines) - [sum(cell.count("\n") for cell in row) for row in rows[:-1]]
    used_columns: set[int] = set()
    set_apart = False
    count = 0
    for position, row in enumerate(rows):
        filled = {column: cell.strip() for column, cell in enumerate(row) if cell.strip()}
        if position == 0 or has_number[position] or 2 * len(filled) > width:
            used_columns.update(filled)
            set_apart = False
            count = 0
            continue
        text = next(iter(filled.values()), "")
        is_note = bool(_NOTE.match(text))
        set_apart |= is_note or gaps[position - 1] > gaps.min()  # some files have an empty line after every row
        lacks_delimiters = len(row) < len(rows[0])
        is_sentence = len(text.split()) > 2
        is_stray = used_columns.isdisjoint(filled)
        count = count + 1 if is_note or lacks_delimiters or (set_apart and (is_sentence or is_stray)) else 0
    return count


def skipped_rows(name: str, n_empty: int, footnotes: Sequence[Sequence[str]], lines: Sequence[int]) -> list[Decision]:
    """The records of a page's empty rows and of its `footnotes`, which start on these `lines`."""
    decisions = []
    if n_empty:
        decisions.append(Decision("empty_rows", f"Skipped {counted(n_empty, 'empty row')} in {name}.", count=n_empty))
    if footnotes:
        message = f"Skipped {counted(len(footnotes), 'footnote')} under the table in {name}."
        remedy = Remedy("keep footnotes, and any rows of totals, as data", "keep_totals", True)
        example = _first_cell(footnotes[0])
        decisions.append(Decision("footnotes", message, remedy, (), len(footnotes), tuple(lines[:5]), example, True))
    return decisions
