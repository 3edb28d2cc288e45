"""Telling headings from data in the first rows of a page."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.io.cells import clean_text, is_number

_MAX_TITLE_ROWS = 100
_MIN_SECOND_NAMES = 10  # no record has so many different words in place of its numbers
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
# A unit has a symbol, or is an SI abbreviation, a currency code or a span of time; it may be in brackets.
_UNIT = re.compile(
    r"[(\[]?(?:\D*[%‰°º$€£¥µμ²³].*|[kcmnM]?(?:[mgslLtJWVA]|Wh|Hz|Pa|mol|cal)\d?(?:/\w+)?"
    r"|USD|EUR|GBP|[Uu]nits?|years?|days?|hours?|min)[)\]]?"
)


class Head:
    """The first rows of a page, with what each cell holds. A word is any text but a number or a missing value."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        width = max(map(len, rows))
        self.rows = [[*row, *[""] * (width - len(row))] for row in rows]
        self._lengths = list(map(len, rows))
        cells = pl.Series([cell for row in self.rows for cell in row], dtype=pl.String)
        text = clean_text(cells)
        # For each cell.
        shape = len(rows), width
        self.is_filled = (cells.str.strip_chars() != "").to_numpy().reshape(shape)
        self.is_number = is_number(text).to_numpy().reshape(shape)
        self.is_word = text.is_not_null().to_numpy().reshape(shape) & ~self.is_number
        self.values = text.cast(pl.Float64, strict=False).to_numpy().reshape(shape)
        # For each column. Titles are at the top, so the lower half of the rows shows what the data looks like.
        self.filled_rows = np.flatnonzero(self.is_filled.any(axis=1))
        lower = self.filled_rows[len(self.filled_rows) // 2 :]
        self.numeric_columns = self.is_number[lower].sum(axis=0) > self.is_word[lower].sum(axis=0)
        self.text_columns = ~self.numeric_columns & self.is_word[lower].any(axis=0)
        # For each row. Words and numbers are counted in the numeric columns only.
        self.n_filled = self.is_filled.sum(axis=1)
        self.n_words = self.is_word[:, self.numeric_columns].sum(axis=1)
        self.n_numbers = self.is_number[:, self.numeric_columns].sum(axis=1)
        self.usual_filled = np.sort(self.n_filled[lower])[(len(lower) - 1) // 2]

    def _texts(self, row: int, columns: NDArray[np.bool_]) -> list[str]:
        return [self.rows[row][column].strip() for column in np.flatnonzero(columns & self.is_filled[row])]

    def find_header(self) -> int | None:
        """The fullest row of names above the data. Of several alike, the first that no empty row cuts off from it."""
        above_data = self.filled_rows[self.filled_rows <= self._surely_data()].tolist()
        if not self.numeric_columns.any():
            first = self.first_data_row()
            return None if self._is_text_record(first) else first
        wide = [row for row in above_data if 2 * self.n_filled[row] >= self.usual_filled]
        section = np.cumsum(self.n_filled == 0)
        candidates = [row for row in wide if self._holds_names(row) and not self._follows_data(row, section)]
        return max(candidates, key=lambda row: (self._breadth(row), section[row], -row), default=None)

    def first_data_row(self) -> int:
        """Where a table with no header starts."""
        mostly_filled = 2 * self.n_filled > self.usual_filled
        if not self.numeric_columns.any():
            return int(np.argmax(mostly_filled))
        has_figures = (self.n_numbers > 0) & ((self.n_words == 0) | mostly_filled)
        return int(np.argmax(has_figures | (self.n_filled >= self.usual_filled)))

    def could_be_data(self, header: int) -> bool:
        """Whether a header of numbers leaves a doubt. One with a label and a run of years does not."""
        labelled_run = self.n_numbers[header] > 2 and self.is_word[header].any()
        return bool(self.n_numbers[header] > self.n_words[header] and not labelled_run)

    def _surely_data(self) -> int:
        """The first of three consecutive rows that are full and hold numbers."""
        is_data = ((self.n_numbers > self.n_words) & (self.n_filled >= self.usual_filled))[self.filled_rows]
        runs = (row for i, row in enumerate(self.filled_rows) if is_data[i : i + 3].all())
        return int(min(next(runs, _MAX_TITLE_ROWS), _MAX_TITLE_ROWS))

    def _is_text_record(self, row: int) -> bool:
        """In a table with no numbers: whether a row has an e-mail address, or values that its columns have below."""
        n_recurring = 0
        for column in np.flatnonzero(self.is_filled[row]):
            below = {later[column] for later in self.rows[row + 1 :]} - {""}
            n_recurring += self.rows[row][column] in below and len(below) > 1  # a tick box repeats only its heading
        return 2 * n_recurring >= self.n_filled[row] or any(map(_EMAIL.fullmatch, self.rows[row]))

    def _holds_names(self, row: int) -> bool:
        return bool(self.n_words[row] > self.n_numbers[row]) or self._numbers_are_headings(row)

    def _breadth(self, row: int) -> int:
        """How much of the table a row names. The first column is left out, since row labels often have no heading."""
        names = {cell.strip() for cell in self.rows[row][0 if self.numeric_columns[0] else 1 :]} - {""}
        return int(self.is_filled[row, self.numeric_columns].sum()) + len(names)

    def _follows_data(self, row: int, section: NDArray[np.intp]) -> bool:
        alike = (self.n_filled >= self.n_filled[row]) & (section == section[row])
        above = np.flatnonzero(alike & (self.n_numbers > self.n_words))
        return not all(map(self._numbers_are_headings, above[above < row].tolist()))

    @np.errstate(all="ignore")
    def _numbers_are_headings(self, row: int) -> bool:
        """Whether a row's numbers are years, wavelengths or the like, and not data."""
        rows_below = self.filled_rows[self.filled_rows > row]
        columns = self.numeric_columns & np.isfinite(self.values[row])
        if not columns.any() or not len(rows_below):
            return False
        numbers = self.values[row, columns]
        below = self.values[rows_below][:, columns]
        are_years = bool(((numbers >= 1800) & (numbers <= 2100) & (numbers % 1 == 0)).all())
        steps = np.diff(numbers)
        count_up = len(set(steps)) == 1 and bool(steps[0] > 0)

        named_columns = self.is_word[row] & self.numeric_columns
        if named_columns.any() and not self.is_word[rows_below][:, named_columns].any():
            return are_years or count_up  # beside true headings, as in "Area,2020,2021"
        if are_years and (len(numbers) > 1 or self.is_word[row].any()):
            return _years_stand_out(numbers, below)
        if count_up and numbers[0] == 0 and steps[0] == 1 and (below % 1 > 0).any(axis=0).all():
            return all(cell.strip().isdigit() for cell in self.rows[row] if cell.strip())  # as pandas numbers columns
        others_ascend = (np.diff(below) >= 0).all(axis=1).any()
        return bool(len(numbers) >= 8 and (steps > 0).all() and not others_ascend)

    def join_header_rows(self, header: int) -> tuple[int, int, list[str]]:
        """The first and last row of a header whose upper rows name groups of columns, and the joined headings."""
        bottom = header
        while bottom + 2 < len(self.rows) and self._holds_names(bottom + 1) and self._names_groups(bottom):
            if self._n_names(bottom + 1) < 2 or not self._with_groups(bottom, self.rows[bottom + 1]):
                break
            bottom += 1
        top = bottom
        headings = self.rows[bottom][: self._lengths[bottom]]
        while top > 0 and self._names_groups(top - 1) and (joined := self._with_groups(top - 1, headings)):
            top -= 1
            headings = joined
        return top, bottom, headings

    def _n_names(self, row: int) -> int:
        """How many different texts a row has in the numeric columns."""
        return len(set(self._texts(row, self.numeric_columns)))

    def _names_groups(self, row: int) -> bool:
        """Whether a row has fewer names than there are numeric columns, and some beyond the first column."""
        return 0 < self._n_names(row) < self.numeric_columns.sum() and bool(self.is_filled[row, 1:].any())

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
        group_starts = np.flatnonzero(self.is_filled[row] & self.numeric_columns)
        several_groups = len(group_starts) > 1 and np.diff(group_starts).max() > 1
        return joined if repeats_told_apart or several_groups else None

    def is_subheader(self, row: int) -> bool:
        """Whether a row under the header holds units or second names, and not a record whose values are words."""
        words = self._texts(row, self.is_word[row] & self.numeric_columns)
        if self.n_numbers[row] or not words or self._are_values(words, row):
            return False
        n_different = len(set(words))
        names_every_column = n_different == self.numeric_columns.sum()
        if names_every_column and n_different >= _MIN_SECOND_NAMES:
            return True
        n_units = sum(bool(_UNIT.fullmatch(word)) for word in words)
        if not self.text_columns.any():
            return 2 * n_units >= len(words)
        labels = self._texts(row, self.is_word[row] & self.text_columns)
        has_name = not all(map(_UNIT.fullmatch, labels))  # as a record does, so the evidence must be stronger
        if has_name:
            return 2 * n_units > len(words) and n_different > 1
        return n_units > 0 or (len(words) > 1 and n_different == len(words))

    def _are_values(self, words: list[str], row: int) -> bool:
        """Whether a row's words start with a figure, as "3.5 m" does, or recur in the records below it."""
        if 2 * sum(bool(re.match(r"\W*\d", word)) for word in words) >= len(words):
            return True
        records = [later for later in range(row + 1, len(self.rows)) if self.n_numbers[later] and self.n_words[later]]
        return any(not set(words).isdisjoint(self._texts(record, self.numeric_columns)) for record in records)


def _years_stand_out(years: Floats, below: Floats) -> bool:
    """Whether a row of numbers that could be years is unlike the rows `below`."""
    if (np.abs(below - 1950) <= 200).all(axis=1).mean() >= 0.1:
        return False  # those hold years too
    steps = np.diff(years)
    neighbouring = steps.any() and (np.abs(steps) <= 10).all()
    evenly_spaced = len(years) > 2 and len(set(steps)) == 1 and steps.any()
    out_of_range = ~(below <= years).any(axis=0) | ~(below >= years).any(axis=0)
    among_fractions = (below % 1 > 0).any(axis=0)
    return bool(neighbouring or evenly_spaced or (out_of_range | among_fractions).all())
