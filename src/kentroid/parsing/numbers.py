"""A parsed column of numbers, and the conventions that settle what its doubtful cells mean.

Each cell is parsed on its own, and flagged where its meaning depends on the rest of the column. The flags are
resolved once the whole column has been seen, so the result does not depend on the size of the file.
"""

import math
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices

UNKNOWN = -1  # the code of a text that is none of a column's categories
EMPTY = -2  # the code of a cell with no value


class Flag(IntFlag):
    """How a cell departs from a plain number."""

    DOUBTFUL_POINT = 1  # 1.234: the point may separate thousands
    DOUBTFUL_COMMA = 2  # 1,234: likewise
    PERCENT = 4
    WORD = 8  # 5+, 41.2 b, about 5
    ZERO_WORD = 16  # a dash, or "none": either zero or a missing value
    UNREADABLE = 32  # neither a number nor empty
    SOUTH_OR_WEST = 64  # 33.87 S, with no degree sign: the letter may be a unit


class Conventions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the flagged cells of one column mean. A model stores them, so that it reads new rows alike."""

    percent_as_fraction: bool = True  # 58% is 0.58, and not 58
    zero_words: bool = False  # a dash or "none" is 0, and not missing
    attached_words: bool = True  # 5+ is 5, and not missing
    hemispheres: bool = False  # 33.87 S is -33.87, and not so many siemens


@dataclass(frozen=True)
class Numbers:
    """One column of cells, read as numbers."""

    figures: Floats  # the figure in each cell, with a doubtful mark taken as the decimal one; NaN if there is none
    flags: NDArray[np.uint8] | None = None  # None where every cell is plain or empty

    def flagged(self, flag: Flag) -> NDArray[np.bool_]:
        if self.flags is None:
            return np.zeros(len(self.figures), bool)
        return (self.flags & int(flag)).astype(bool)

    def take(self, rows: Indices) -> "Numbers":
        return Numbers(self.figures[rows], None if self.flags is None else self.flags[rows])

    def with_thousands(self, marks: int | NDArray[np.uint8]) -> "Numbers":
        """These numbers, where the doubtful `marks` (flags, for all rows or for each) separate thousands."""
        if self.flags is None:
            return self
        grouped = (self.flags & marks).astype(bool)
        figures = self.figures.copy()
        figures[grouped] = np.rint(figures[grouped] * 1000)
        return Numbers(figures, self.flags)

    def values(self, conventions: Conventions) -> Floats:
        if self.flags is None:
            return self.figures
        values = self.figures.copy()
        if conventions.percent_as_fraction:
            values[self.flagged(Flag.PERCENT)] /= 100
        if conventions.zero_words:
            values[self.flagged(Flag.ZERO_WORD)] = 0
        if conventions.hemispheres:
            values[self.flagged(Flag.SOUTH_OR_WEST)] *= -1
        if not conventions.attached_words:
            values[self.flagged(Flag.WORD)] = np.nan
        return values

    def compact(self) -> "Numbers | SparseNumbers":
        """The same numbers for keeping, in less memory if nearly all are missing."""
        if self.flags is not None or not math.isnan(self.figures[0]):  # the first row spares most columns a full look
            return self
        rows = np.flatnonzero(~np.isnan(self.figures))
        return SparseNumbers(len(self.figures), rows, self.figures[rows]) if 4 * len(rows) < len(self.figures) else self

    def expand(self) -> "Numbers":
        return self

    @property
    def nbytes(self) -> int:
        return 9 * len(self.figures)

    @staticmethod
    def concatenate(parts: list["Numbers"]) -> "Numbers":
        figures = np.concatenate([part.figures for part in parts])
        if all(part.flags is None for part in parts):
            return Numbers(figures)
        flags = [np.zeros(len(part.figures), np.uint8) if part.flags is None else part.flags for part in parts]
        return Numbers(figures, np.concatenate(flags))


class SparseNumbers(NamedTuple):
    """Plain numbers in a few of `length` rows."""

    length: int
    rows: Indices
    figures: Floats

    def expand(self) -> Numbers:
        figures = np.full(self.length, np.nan)
        figures[self.rows] = self.figures
        return Numbers(figures)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.figures.nbytes
