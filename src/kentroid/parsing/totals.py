"""Finding rows of totals, subtotals and averages by their arithmetic.

A row is a total if, in most columns, its figure is the sum or the mean of the rows above it, and if chance would
rarely give such a match. The evidence is counted in bits: a sum of 1,553 that is right to the unit gives about 11.
A label such as "Total" adds to the evidence, but never suffices.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.parsing.dictionary import Dictionary

_LABEL = r"(?i)\b(?:(?:sub)?tota+l\w{0,2}|sum(?:me?|a)?|somme|\w*gesamt\w*|average|mean|overall|итого)\b|[合总][計计]"
MAX_COLUMNS = 12  # that are checked; more add time and no certainty

_NEEDED_BITS = 14.0  # one chance in 16,000
_LABEL_BITS = 11.0
_SUM_TOLERANCE = 0.002  # relative, since a total is often worked out before its parts are rounded
# With no label, a sum needs enough columns or enough addends. In a doubling series, each term is the sum of those
# before it, in one column and with three effective addends.
_LEAST_COLUMNS_AND_ADDENDS = 4.5
_FIRST_WINDOW = 32  # rows searched at once; the window doubles while nothing is found


def has_label(cells: pl.Series) -> NDArray[np.bool_]:
    """Which cells, String or Enum, have a word such as "Total"."""
    if cells.dtype == pl.String:
        return cells.str.contains(_LABEL).fill_null(False).to_numpy()
    assert isinstance(cells.dtype, pl.Enum)
    labels = has_label(cells.dtype.categories)
    return Dictionary.of(cells).spread(labels, False) if labels.any() else np.zeros(len(cells), bool)


@dataclass(frozen=True)
class _Sums:
    """The count, sum and sum of squares of each column over some data rows: (3, columns)."""

    moments: Floats

    @classmethod
    def of(cls, rows: Floats) -> "_Sums":
        counts = np.full(rows.shape[1], len(rows))
        if (missing := np.isnan(rows)).any():
            counts -= missing.sum(axis=0)
            rows = np.where(missing, 0, rows)
        return cls(np.array([counts, rows.sum(axis=0), np.vecdot(rows.T, rows.T)]))

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.moments + other.moments)

    def __sub__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.moments - other.moments)


class TotalsFinder:
    """Give it the rows of one file in order, and then take `rows`."""

    def __init__(self, columns: int, end: int) -> None:
        self._end = end  # the position after the file's last row
        self._rows: list[int] = []
        self._first: tuple[int, Floats, bool] | None = None
        self._above = _Sums(np.zeros((3, columns)))  # all data rows so far
        # Where a total's rows may start, as `_above` stood there.
        self._file_start = self._above
        self._section_start = self._above  # after the last total
        self._previous_start = self._above  # of the section that the last total closed: an average may follow it
        self._group_start = self._above  # after the last total of several sections

    def add(self, start: int, values: Floats, labelled: NDArray[np.bool_]) -> None:
        """Take in rows (n, columns), and which of them have a label such as "Total"."""
        if self._first is None:
            self._first = start, values[0], bool(labelled[0])
        done = 0
        window = _FIRST_WINDOW
        with np.errstate(all="ignore"):
            while done < len(values):
                rows = slice(done, done + window)
                found = self._search(start + done, values[rows], labelled[rows])
                done += window if found is None else found + 1
                window = 2 * window if found is None else _FIRST_WINDOW

    def rows(self) -> list[int]:
        """The positions of the totals. The first row is one if it adds up all the others."""
        assert self._first is not None
        position, values, labelled = self._first
        with np.errstate(all="ignore"):
            on_top = _is_total(values, self._above - _Sums.of(values[None]), labelled, last=False)
        return [position, *self._rows] if on_top else self._rows

    def _search(self, start: int, values: Floats, labelled: NDArray[np.bool_]) -> int | None:
        """Take in rows up to the first total among them, and return its index."""
        done = 0
        for row in self._candidates(start, values, labelled).tolist():
            self._above += _Sums.of(values[done:row])
            done = row
            if self._close_section(start + row, values[row], bool(labelled[row])):
                return int(row)
        self._above += _Sums.of(values[done:])
        return None

    def _candidates(self, start: int, values: Floats, labelled: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The rows worth a full test: labelled, last, right after a total, or near a running sum."""
        chosen = labelled.copy()
        chosen[0] |= self._follows_total(start)
        chosen[-1] |= start + len(values) == self._end
        highest = np.fmax.reduce(values, axis=0)
        lowest = np.fmin.reduce(values, axis=0)
        for first in (self._file_start, self._section_start) if self._rows else (self._file_start,):
            sums = self._above - first
            _, total, squares = sums.moments
            out_of_reach = (lowest >= 0) & (total > 2 * highest)  # so it is, in most of a long table
            filled = np.nan_to_num(values[:, ~out_of_reach])
            running = total[~out_of_reach] + filled.cumsum(axis=0) - filled
            running_squares = squares[~out_of_reach] + np.square(filled).cumsum(axis=0) - np.square(filled)
            near = abs(filled - running) < _SUM_TOLERANCE * abs(filled)
            chosen |= (near & (np.square(running) > running_squares)).any(axis=1)
        return np.flatnonzero(chosen)

    def _follows_total(self, position: int) -> bool:
        return bool(self._rows) and self._rows[-1] == position - 1

    def _close_section(self, position: int, values: Floats, labelled: bool) -> bool:
        """Record the row if it is a total."""
        follows_total = self._follows_total(position)
        starts = [self._previous_start, self._group_start] if follows_total else [self._section_start]
        last = position == self._end - 1
        if not any(_is_total(values, self._above - start, labelled, last) for start in (*starts, self._file_start)):
            return False
        self._rows.append(position)
        if follows_total:
            self._group_start = self._above
        else:
            self._previous_start = self._section_start
            self._section_start = self._above
        return True


def _is_total(row: Floats, above: _Sums, labelled: bool, last: bool) -> bool:
    """Whether a row's figures are the sums or the means of the rows `above`."""
    count, total, squares = above.moments
    present = ~np.isnan(row) & (row != 0) & (count > 0)  # a zero agrees with too much
    if not present.any():
        return False
    mean = total / count
    deviation = np.sqrt(np.maximum(squares / count - mean * mean, 0))
    rounding = _rounding(row)
    addends = total * total / squares  # the effective number: few, where one value dwarfs the rest

    is_sum = present & (abs(row - total) <= _SUM_TOLERANCE * abs(row)) & ((addends > 1.01) | labelled)
    is_mean = present & ~is_sum & (abs(row - mean) <= rounding) & (deviation > 4 * rounding)
    is_rate = present & (abs(row - mean) <= deviation + rounding)  # such as a weighted mean: no evidence, but no clash
    sum_bits = np.log2(abs(row) / (2 * np.maximum(rounding, abs(row - total)))) + 2 * np.log2(addends)
    mean_bits = np.log2(deviation / rounding)
    # Columns in proportion to one another, such as a dose and its cost, are one piece of evidence.
    independent = np.flatnonzero(is_sum)[np.unique(addends[is_sum].round(6), return_index=True)[1]]
    bits = sum_bits[independent].sum() + mean_bits[is_mean].sum() + (_LABEL_BITS if labelled else 0)

    if is_sum.any():
        agreeing = (is_sum | is_mean | is_rate).sum()
        plausible = labelled or len(independent) + addends[is_sum].max() >= _LEAST_COLUMNS_AND_ADDENDS
    else:  # an ordinary row can lie at the mean, but seldom the very last
        agreeing = (present & (abs(row - mean) <= rounding)).sum()
        plausible = is_mean.any() and (labelled or (last and is_mean.sum() > 1))
    return bool(plausible and 2 * agreeing > present.sum() and bits >= _NEEDED_BITS)


def _rounding(values: Floats) -> Floats:
    """Half a unit of each figure's last significant digit: 0.005 for 1.25, and 50 for 300."""
    units = 10.0 ** np.arange(6, -10, -1)
    scaled = values[:, None] / units
    exact = (abs(scaled - np.rint(scaled)) < 1e-6) & (abs(scaled) > 0.5)
    return np.maximum(np.where(exact.any(axis=1), units[exact.argmax(axis=1)] / 2, 0), 1e-9 * abs(values))
