"""Finding the table on a page that a person laid out: its header, and where its data starts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.tables.cells import is_number, tidy
from kentroid.tables.words import counted, quoted

HEAD_ROWS = 200  # what a reader shows of its file
_TITLE_ROWS = 100


@dataclass(frozen=True)
class Layout:
    """Positions count the rows of the head, from 0."""

    header: int | None
    start: int
    notes: list[str]


class _Grid:
    """The first rows of a page, with what kind of thing each cell holds."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        width = max(map(len, rows))
        cells = pl.Series([cell for row in rows for cell in (*row, *[""] * (width - len(row)))], dtype=pl.String)
        text = tidy(cells)
        shape = len(rows), width
        self.rows = rows
        self.filled = (cells.str.strip_chars() != "").to_numpy().reshape(shape)
        self.number = is_number(text).to_numpy().reshape(shape)
        self.word = text.is_not_null().to_numpy().reshape(shape) & ~self.number
        self.values = text.cast(pl.Float64, strict=False).to_numpy().reshape(shape)
        self.cover = self.filled.sum(axis=1)
        self.written = np.flatnonzero(self.cover)
        # Titles are at the top, so the lower rows show which columns hold numbers.
        low = self.written[len(self.written) // 2 :]
        self.numeric = self.number[low].sum(axis=0) > self.word[low].sum(axis=0)
        self.usual_cover = np.sort(self.cover[low])[(len(low) - 1) // 2]
        self.words = self.word[:, self.numeric].sum(axis=1)
        self.numbers = self.number[:, self.numeric].sum(axis=1)

    def body(self) -> int:
        """A row that is surely data: the first of three in a row that are full and hold numbers."""
        data = ((self.numbers > self.words) & (self.cover >= self.usual_cover))[self.written]
        runs = (row for i, row in enumerate(self.written) if data[i : i + 3].all())
        return int(min(next(runs, _TITLE_ROWS), _TITLE_ROWS))

    def header(self) -> int | None:
        """The fullest row of names above the data. Of several alike, the first that no empty row cuts off."""
        body = self.body()
        wide = [int(row) for row in self.written if row <= body and 2 * self.cover[row] >= self.usual_cover]
        if not self.numeric.any():
            return max(wide, key=lambda row: min(self.cover[row], self.usual_cover), default=None)
        block = np.cumsum(self.cover == 0)
        named = [row for row in wide if self._names(row) and not self._follows_data(row, block)]
        return max(named, key=lambda row: (self._breadth(row), block[row], -row), default=None)

    def _names(self, row: int) -> bool:
        return bool(self.words[row] > self.numbers[row]) or self._counts_up(row)

    def _breadth(self, row: int) -> int:
        return int(self.filled[row, self.numeric].sum() + len({cell.strip() for cell in self.rows[row]} - {""}))

    def _follows_data(self, row: int, block: NDArray[np.intp]) -> bool:
        data = (self.numbers > self.words) & (self.cover >= self.cover[row]) & (block == block[row])
        return bool(data[:row].any())

    def _counts_up(self, row: int) -> bool:
        """Whether a row's numbers are headings, such as years or wavelengths, rather than data."""
        below = self.written[self.written > row]
        numbers = self.numeric & np.isfinite(self.values[row])
        values, later = self.values[row, numbers], self.values[below][:, numbers]
        if not len(values) or not len(below):
            return False
        steps = np.diff(values)
        years = ((values >= 1800) & (values <= 2100) & (values % 1 == 0)).all() and len(set(values)) == len(values)
        if self.words[row] and not self.word[below][:, self.word[row] & self.numeric].any():
            return bool(years or (len(values) > 1 and (steps > 0).all() and len(set(steps)) == 1))
        if years and (len(values) > 1 or self.word[row].any()):
            return bool((np.abs(later - 1950) <= 200).all(axis=1).mean() < 0.1)
        numbered = len(values) > 1 and values[0] in (0, 1) and (steps == 1).all()
        if numbered and values[0] == 0 and (later % 1 > 0).any(axis=0).all():
            return all(cell.strip().isdigit() for cell in self.rows[row] if cell.strip())
        return bool(len(values) >= 8 and (steps > 0).all() and not (np.diff(later) >= 0).all(axis=1).any())

    def subheader(self, row: int) -> bool:
        """Whether a row under the header holds units or more names, where numbers should be."""
        named_row = self.word[row, ~self.numeric].any()
        return bool(self.numbers[row] == 0 and self.words[row] > (1 if named_row else 0))


def find_layout(name: str, rows: Sequence[Sequence[str]], lines: Sequence[int], header_line: int | None) -> Layout:
    """Find the header in the first `rows` of a page, which start on these `lines`, unless the user named its line."""
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError(f"{name} is empty. Give a table with a row for each thing to cluster.")
    if header_line == 0:
        return Layout(None, 0, [])
    if header_line is not None:
        if header_line not in lines:
            raise InputError(f"No row of {name} starts on line {header_line}, so --header cannot name it.")
        return Layout(lines.index(header_line), lines.index(header_line) + 1, [])
    grid = _Grid(rows)
    header = grid.header()
    notes = []
    if header is None:
        data = (grid.numbers > 0) & ((grid.words == 0) | (2 * grid.cover > grid.usual_cover))
        top = start = int(next(row for row in grid.written if data[row] or grid.cover[row] >= grid.usual_cover))
        notes.append(
            f"{name} has no header, so its columns are named by position. If line {lines[top]} is the header, "
            f"use --header {lines[top]}."
        )
    else:
        top, start = header, header + 1
        while start < min(len(rows) - 1, header + 3) and grid.subheader(start):
            notes.append(
                f"Line {lines[start]} of {name} is a second header or a row of units, and was skipped. "
                f"To read it as data, use --header {lines[header]}; to take the names from it, --header {lines[start]}."
            )
            start += 1
    if len(titles := grid.written[grid.written < top]):
        first = next(cell for cell in rows[titles[0]] if cell.strip())
        notes.append(
            f"Skipped {counted(len(titles), 'line')} above the table in {name}, starting with {quoted(first)}. "
            "To name another header, use --header LINE."
        )
    return Layout(header, start, notes)
