"""Some rows of a table: the unit of all work on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.tables.cells import Numbers, tidy
from kentroid.tables.typed import is_vector
from kentroid.tables.words import quoted


@dataclass(frozen=True)
class Piece:
    """Rows as their cells were, and what these are as numbers."""

    start: int  # the first row's position in the table
    cells: pl.DataFrame
    numbers: dict[str, Numbers]  # for each column of numbers or text
    verbatim: pl.Series | None = None

    def __len__(self) -> int:
        return self.cells.height

    def take(self, rows: NDArray[np.intp]) -> "Piece":
        if len(rows) == len(self):
            return self
        numbers = {name: column.take(rows) for name, column in self.numbers.items()}
        return Piece(self.start, self.cells[rows], numbers, None if self.verbatim is None else self.verbatim[rows])

    def values(self, name: str) -> NDArray[np.float64]:
        """A column as numbers, with NaN where a cell holds none."""
        if name in self.numbers:
            return self.numbers[name].values
        if self.cells[name].dtype == pl.Boolean:
            return self.cells[name].cast(pl.Float64).to_numpy()
        return np.full(len(self), np.nan)

    def text(self, name: str) -> pl.Series:
        """A column as tidy text, with null where a cell is blank."""
        return tidy(as_text(self.cells[name]))

    def vectors(self, name: str, width: int) -> NDArray[Any]:
        """A column of vectors as a matrix, with NaN for what is absent or infinite."""
        column = self.cells[name]
        if not is_vector(column.dtype):
            if column.count():
                raise InputError(f"Column {quoted(name)} must hold vectors of {width} numbers.")
            return np.full((len(self), width), np.nan, np.float32)
        lengths = (column.list.len() if column.dtype == pl.List else column.arr.len()).fill_null(0).to_numpy()
        if len(wrong := np.flatnonzero((lengths != width) & (lengths > 0))):
            raise InputError(
                f"Row {self.start + wrong[0] + 1:,} of column {quoted(name)} is a vector of {lengths[wrong[0]]} "
                f"numbers, where {width} are needed. All vectors must have one length."
            )
        flat = (column if lengths.all() else column.filter(lengths > 0)).explode(empty_as_null=False)
        matrix = (flat.cast(pl.Float64) if flat.dtype.is_decimal() else flat).to_numpy().reshape(-1, width)
        if not lengths.all():
            present, matrix = matrix, np.full((len(self), width), np.nan, np.result_type(matrix, np.float32))
            matrix[lengths > 0] = present
        return np.where(np.isinf(matrix), np.nan, matrix) if np.isinf(matrix).any() else matrix


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text, with whole numbers spelt the same whatever their type."""
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)


def join(pieces: Sequence[Piece]) -> Piece:
    """Several pieces as one, for study: it does not know which cells were strays."""
    if len(pieces) == 1:
        return pieces[0]
    names = {name for piece in pieces for name in piece.numbers}
    numbers = {name: Numbers(np.concatenate([piece.values(name) for piece in pieces])) for name in names}
    if all(piece.cells.dtypes == pieces[0].cells.dtypes for piece in pieces):
        return Piece(0, pl.concat([piece.cells for piece in pieces]), numbers)
    columns = []
    for name in pieces[0].cells.columns:
        parts = [piece.cells[name] for piece in pieces]
        if len({part.dtype for part in parts}) > 1 and not any(is_vector(part.dtype) for part in parts):
            parts = [as_text(part) for part in parts]
        columns.append(pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series())
    return Piece(0, pl.DataFrame(columns), numbers)
