"""One pass over a table: what each column holds, exactly, and a random sample of its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.dots import dots
from kentroid.errors import InputError
from kentroid.tables.dates import date_orders, read_dates
from kentroid.tables.piece import Piece, as_text, join
from kentroid.tables.typed import is_vector
from kentroid.tables.words import quoted

Kind = Literal["number", "text", "date", "vector"]
END_VALUES = 24  # distinct values remembered at each end of a column
_SAMPLE_CELLS = 1_000_000


class Moments:
    """A running mean and population deviation, of numbers or of each part of a vector."""

    def __init__(self) -> None:
        self.weight: Any = 0.0
        self.mean: Any = 0.0
        self._squares: Any = 0.0

    def add(self, values: NDArray[Any], weights: NDArray[np.float64] | None = None) -> "Moments":
        """Take in rows that have no gaps."""
        weight = len(values) if weights is None else weights.sum()
        if weight:
            with np.errstate(over="ignore", invalid="ignore"):
                mean = values.mean(axis=0, dtype=np.float64) if weights is None else dots(values.T, weights) / weight
                squares = np.square(values - mean)
                step, share = mean - self.mean, weight / (self.weight + weight)
                self._squares += squares.sum(axis=0) if weights is None else dots(squares.T, weights)
                self._squares += step * self.weight * step * share
                self.mean += step * share
                self.weight += weight
        return self

    @property
    def deviation(self) -> Any:
        return np.sqrt(self._squares / (self.weight or 1))


class End:
    """The lowest distinct values of a column, with how often each occurs."""

    def __init__(self) -> None:
        self._counts: dict[float, int] = {}
        self.limit = np.inf  # no greater value can be among them

    def add(self, values: NDArray[np.float64], counts: NDArray[np.intp]) -> None:
        """Take in distinct, rising values."""
        for value, count in zip(values[:END_VALUES].tolist(), counts[:END_VALUES].tolist(), strict=True):
            self._counts[value] = self._counts.get(value, 0) + count
        self._counts = dict(sorted(self._counts.items())[:END_VALUES])
        self.limit = max(self._counts) if len(self._counts) == END_VALUES else np.inf

    @property
    def values(self) -> NDArray[np.float64]:
        return np.array(list(self._counts))

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.array(list(self._counts.values()), np.int64)


@dataclass
class Column:
    """What one column holds, over the whole table."""

    name: str
    kind: Kind = "number"
    count: int = 0  # cells that hold a number, or a vector
    others: int = 0  # cells that hold anything else
    other_values: dict[str, int] = field(default_factory=dict)  # the first few of those, and a row where each is
    signs: frozenset[str] = frozenset()
    moments: Moments = field(default_factory=Moments)
    weighted: Moments = field(default_factory=Moments)  # the same object, unless rows have weights
    lows: End = field(default_factory=End)
    highs: End = field(default_factory=End)  # of the negated values
    whole: bool = True
    steps_of_one: int = 0  # numbers that are one more than the number before
    width: int = 0  # of its vectors
    dtype: np.dtype[Any] | None = None  # that holds all its vectors
    bounds: NDArray[np.float64] | None = None  # (2, width), the least and the greatest in each part of its vectors
    orders: list[str] = field(default_factory=list)  # of day and month, that fit its dates

    def add(self, piece: Piece, weights: NDArray[np.float64] | None, vector_statistics: bool) -> None:
        cells = piece.cells[self.name]
        if is_vector(cells.dtype):
            self._add_vectors(piece, weights, vector_statistics)
        elif self.name in piece.numbers:
            numbers = piece.numbers[self.name]
            self.signs |= numbers.signs
            self._add_others(piece, numbers.strays)
            self._add_numbers(numbers.values, weights)
        else:
            self._add_others(piece, np.flatnonzero(cells.is_not_null().to_numpy()))

    def _add_others(self, piece: Piece, rows: NDArray[np.intp]) -> None:
        self.others += len(rows)
        if len(rows) and len(self.other_values) < 5:
            for row, cell in zip(rows, as_text(piece.cells[self.name].gather(rows[:200])), strict=False):
                self.other_values.setdefault(cell.strip().casefold(), piece.start + int(row) + 1)

    def _add_numbers(self, values: NDArray[np.float64], weights: NDArray[np.float64] | None) -> None:
        present = ~np.isnan(values)
        values = values if present.all() else values[present]
        self.count += len(values)
        self.moments.add(values)
        self.weighted = self.moments if weights is None else self.weighted.add(values, weights[present])
        if len(ends := np.sort(values[(values <= self.lows.limit) | (values >= -self.highs.limit)])):
            edges = np.flatnonzero(np.concatenate([[True], ends[1:] != ends[:-1], [True]]))
            distinct, counts = ends[edges[:-1]], edges[1:] - edges[:-1]
            self.lows.add(distinct, counts)
            self.highs.add(-distinct[::-1], counts[::-1])
        self.whole = self.whole and bool((values == np.rint(values)).all())
        if self.whole:
            self.steps_of_one += int((values[1:] == values[:-1] + 1).sum())

    def _add_vectors(self, piece: Piece, weights: NDArray[np.float64] | None, statistics: bool) -> None:
        cells = piece.cells[self.name]
        lengths = cells.list.len() if cells.dtype == pl.List else cells.arr.len()
        lengths = lengths.filter(lengths > 0)
        self.width = self.width or (lengths[0] if len(lengths) else 0)
        self.count += len(lengths)
        if (lengths != self.width).any():
            self.others += int((lengths != self.width).sum())
        elif self.width:
            vectors = piece.vectors(self.name, self.width)
            gaps = np.isnan(vectors)
            own = np.float64 if (gaps.any(axis=1) != gaps.all(axis=1)).any() else vectors.dtype  # means fill gaps
            self.dtype = np.result_type(own, own if self.dtype is None else self.dtype)
            if not statistics:
                return
            present = ~gaps.any(axis=1)
            self.weighted.add(vectors[present], None if weights is None else weights[present])
            seen = vectors[present] if self.bounds is None else np.vstack([vectors[present], self.bounds])
            self.bounds = np.array([seen.min(axis=0), seen.max(axis=0)], np.float64) if len(seen) else None

    def settle(self, sample: Piece) -> None:
        """Decide the column's kind. Numbers may have a few strays among them, or a few words for 'no answer'."""
        if self.width:
            self.kind = "vector"
        elif not (10 * self.others <= self.count or (self.others < self.count and len(self.other_values) <= 3)):
            self.orders = date_orders(sample.cells[self.name].head(20_000))
            self.kind = "date" if self.orders else "text"

    def days(self, piece: Piece) -> NDArray[np.float64]:
        return read_dates(piece.cells[self.name], self.orders[0])


@dataclass(frozen=True)
class Survey:
    rows: int
    columns: dict[str, Column]
    sample: Piece  # all the rows of a small table
    sample_rows: NDArray[np.intp]  # their positions
    sample_weights: NDArray[np.float64] | None


def survey(pieces: Iterable[Piece], weights: str | None = None, vector_statistics: bool = False) -> Survey:
    """Study every piece. The means and ranges of vectors cost time, and so are left out unless asked for."""
    columns: dict[str, Column] = {}
    sampler = _Sampler()
    rows = 0
    for piece in pieces:
        columns = columns or {name: Column(name) for name in piece.cells.columns}
        row_weights = read_weights(piece, weights)
        for column in columns.values():
            column.add(piece, row_weights, vector_statistics)
        sampler.add(piece, sum(max(1, column.width) for column in columns.values()))
        rows += len(piece)
    sample = sampler.sample()
    for column in columns.values():
        column.settle(sample)
    return Survey(rows, columns, sample, sampler.rows, read_weights(sample, weights))


def read_weights(piece: Piece, name: str | None) -> NDArray[np.float64] | None:
    if name is None:
        return None
    weights = piece.values(name)
    if len(wrong := np.flatnonzero(~(weights >= 0))):
        cell = piece.cells[name][int(wrong[0])]
        raise InputError(
            f"Row {piece.start + wrong[0] + 1:,} has the weight {quoted('' if cell is None else cell)} in column "
            f"{quoted(name)}. Every weight must be a number, zero or more."
        )
    return weights


class _Sampler:
    """Gives each row a random ticket and keeps the lowest, so that every row is as likely to be kept."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._pieces: list[Piece] = []
        self._tickets = np.empty(0)
        self.rows = np.empty(0, np.intp)
        self._limit = 1.0
        self._size = 0

    def add(self, piece: Piece, width: int) -> None:
        self._size = int(np.clip(_SAMPLE_CELLS // width, 500, 50_000))
        tickets = self._random.random(len(piece))
        drawn = np.flatnonzero(tickets < self._limit)
        self._tickets, self.rows = np.append(self._tickets, tickets[drawn]), np.append(self.rows, piece.start + drawn)
        self._pieces.append(piece.take(drawn))
        if len(self._tickets) > 1.5 * self._size or len(self._pieces) > 50:
            self._pieces = [self.sample()]

    def sample(self) -> Piece:
        if len(self._tickets) > self._size:
            self._limit = np.partition(self._tickets, self._size)[self._size]
        keep = self._tickets < self._limit
        self._tickets, self.rows = self._tickets[keep], self.rows[keep]
        return join(self._pieces).take(np.flatnonzero(keep))
