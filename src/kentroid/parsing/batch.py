"""Some rows of a table, parsed: the unit of work for every later stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices
from kentroid.errors import InputError
from kentroid.io import is_vector
from kentroid.io.cells import answer_in, as_text
from kentroid.parsing.dates import DateOrder, read_dates
from kentroid.parsing.dictionary import Dictionary
from kentroid.parsing.numbers import EMPTY, UNKNOWN, Conventions, Numbers
from kentroid.text import quoted


@dataclass(frozen=True)
class ParsedBatch:
    """Rows as their cells were written, and as numbers."""

    positions: Indices  # of each row in the table, from 0
    lines: NDArray[np.int64]  # each row's number as the sheet shows it
    cells: pl.DataFrame  # only the columns that were asked for
    numbers: dict[str, Numbers]  # of the columns that hold any

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Indices) -> "ParsedBatch":
        """These rows, in rising order."""
        if len(rows) == len(self):
            return self
        cells = self.cells[rows] if self.cells.width else self.cells
        numbers = {name: column.take(rows) for name, column in self.numbers.items()}
        return ParsedBatch(self.positions[rows], self.lines[rows], cells, numbers)

    def column(self, name: str) -> Numbers:
        if name in self.numbers:
            return self.numbers[name]
        cells = self.cells.get_column(name, default=None)
        if cells is not None and cells.dtype in (pl.Categorical, pl.Enum):  # a saved model may read codes as numbers
            return Numbers(cells.cast(pl.String).cast(pl.Float64, strict=False).to_numpy())
        return Numbers(np.full(len(self), np.nan))

    def values(self, name: str, conventions: Conventions) -> Floats:
        """A column as numbers, with NaN where a cell holds none."""
        return self.column(name).values(conventions)

    def days(self, name: str, order: DateOrder) -> Floats:
        cells = self.cells[name]
        if isinstance(cells.dtype, pl.Enum):
            dictionary = Dictionary.of(cells)
            return dictionary.spread(read_dates(dictionary.distinct, order), np.nan)
        return read_dates(cells, order)

    def answers(self, name: str) -> tuple[list[str | None], Dictionary]:
        """A column's different cells as normalized text, or None where they say that there is no value."""
        cells = self.cells[name]
        dictionary = Dictionary.of(cells if isinstance(cells.dtype, pl.Enum) else as_text(cells))
        return [answer_in(cell) for cell in dictionary.distinct.to_list()], dictionary

    def category_codes(self, name: str, categories: Sequence[str]) -> NDArray[np.int32]:
        """Each cell's place among the `categories`, in any letter case; else `UNKNOWN` or `EMPTY`."""
        answers, dictionary = self.answers(name)
        places = {category.lower(): place for place, category in reversed(list(enumerate(categories)))}
        places.setdefault("none", EMPTY)  # where it is no category, it says that there is no value
        codes = [EMPTY if answer is None else places.get(answer.lower(), UNKNOWN) for answer in answers]
        return dictionary.spread(np.array(codes, np.int32), EMPTY)

    def vectors(self, name: str, width: int) -> NDArray[Any]:
        """A column of vectors as a matrix, with NaN for what is absent or infinite."""
        column = self.cells[name]
        if not is_vector(column.dtype):
            if column.count():
                raise InputError(f"Column {quoted(name)} must hold vectors of {width} numbers.")
            return np.full((len(self), width), np.nan, np.float32)
        lengths = vector_lengths(column)
        present = lengths > 0
        if len(wrong := np.flatnonzero(present & (lengths != width))):
            raise InputError(
                f"Row {self.lines[wrong[0]]:,} of column {quoted(name)} is a vector of {lengths[wrong[0]]} "
                f"numbers, where {width} are needed. All vectors must have one length."
            )
        flat = (column if present.all() else column.filter(present)).explode(empty_as_null=False)
        matrix = (flat.cast(pl.Float64) if flat.dtype.is_decimal() else flat).to_numpy().reshape(-1, width)
        if not present.all():
            padded = np.full((len(self), width), np.nan, np.result_type(matrix, np.float32))
            padded[present] = matrix
            matrix = padded
        infinite = np.isinf(matrix)
        return np.where(infinite, np.nan, matrix) if infinite.any() else matrix


def vector_lengths(column: pl.Series) -> NDArray[np.uint32]:
    lengths = column.list.len() if column.dtype == pl.List else column.arr.len()
    return lengths.fill_null(0).to_numpy()


def concatenate(batches: Sequence[ParsedBatch]) -> ParsedBatch:
    if len(batches) == 1:
        return batches[0]
    names = dict.fromkeys(name for batch in batches for name in batch.numbers)
    return ParsedBatch(
        np.concatenate([batch.positions for batch in batches]),
        np.concatenate([batch.lines for batch in batches]),
        _concatenate_cells([batch.cells for batch in batches]),
        {name: Numbers.concatenate([batch.column(name) for batch in batches]) for name in names},
    )


def _concatenate_cells(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs from file to file becomes text."""
    if all(frame.dtypes == frames[0].dtypes for frame in frames):
        return pl.concat(frames)
    columns = []
    for name in frames[0].columns:
        parts = [frame[name] for frame in frames]
        dtypes = {part.dtype for part in parts} - {pl.Null()}
        if len(dtypes) > 1 and not any(map(is_vector, dtypes)):
            parts = [as_text(part) for part in parts]
        columns.append(pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series())
    return pl.DataFrame(columns)
