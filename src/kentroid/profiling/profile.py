"""One pass over a parsed table, for the exact figures of each column of numbers or vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.parsing.batch import ParsedBatch, vector_lengths
from kentroid.parsing.numbers import Conventions, Flag
from kentroid.parsing.table import ParsedTable
from kentroid.profiling.statistics import Moments, Tails
from kentroid.text import quoted


class NumberProfile:
    """A column of numbers, over the whole table."""

    def __init__(self, name: str, conventions: Conventions, weighted: bool) -> None:
        self.name = name
        self.conventions = conventions
        self.count = 0
        self.moments = Moments()
        self.weighted = Moments() if weighted else self.moments
        self.tails = Tails()
        self.whole = True
        self.steps_of_one = np.zeros(2, np.intp)  # how many values are one more, and one less, than the one before
        self.unreadable = 0
        self.first_unreadable = (0, 0)  # its position and its line

    def add(self, batch: ParsedBatch, weights: Floats | None) -> None:
        numbers = batch.column(self.name)
        if numbers.flags is not None and len(strays := np.flatnonzero(numbers.flagged(Flag.UNREADABLE))):
            if not self.unreadable:
                self.first_unreadable = int(batch.positions[strays[0]]), int(batch.lines[strays[0]])
            self.unreadable += len(strays)
        values = numbers.values(self.conventions)
        present = ~np.isnan(values)
        if not present.all():
            values = values[present]
        if weights is not None:
            self.weighted.add(values, weights[present])
        self.count += len(values)
        self.moments.add(values)
        self.tails.add(values)
        self.whole = self.whole and bool((values == np.rint(values)).all())
        if self.whole:
            steps = np.diff(values)
            self.steps_of_one += np.count_nonzero(steps == 1), np.count_nonzero(steps == -1)


class VectorProfile:
    """A column of lists of numbers, over the whole table."""

    def __init__(self, name: str, with_statistics: bool) -> None:
        self.name = name
        self.count = 0
        self.width = 0  # of the first list
        self.misfits = 0  # lists of another length
        self.dtype: np.dtype[Any] = np.dtype(bool)  # that holds all the vectors
        self.moments = Moments()
        self.bounds: Floats | None = None  # (2, width): the least and the greatest of each coordinate
        self._with_statistics = with_statistics  # they cost time, and only a scaling needs them

    def add(self, batch: ParsedBatch, weights: Floats | None) -> None:
        if not batch.cells[self.name].count():
            return
        lengths = vector_lengths(batch.cells[self.name])
        lengths = lengths[lengths > 0]
        self.width = self.width or int(lengths[:1].sum())
        self.count += len(lengths)
        self.misfits += int((lengths != self.width).sum())
        if self.misfits or not self.width:
            return
        vectors = batch.vectors(self.name, self.width)
        self.dtype = np.result_type(self.dtype, vectors.dtype)
        if self._with_statistics:
            complete = ~np.isnan(vectors).any(axis=1)
            self.moments.add(vectors[complete], None if weights is None else weights[complete])
            seen = vectors[complete] if self.bounds is None else np.vstack([vectors[complete], self.bounds])
            self.bounds = np.array([seen.min(axis=0), seen.max(axis=0)], np.float64) if len(seen) else None


@dataclass(frozen=True)
class Values:
    """A column's numbers without its codes for missing values: exact figures, and a sample."""

    count: int
    mean: float | None
    tails: Floats  # the lowest and the highest values, rising, each repeated as it occurs (up to a limit)
    distinct: int | None  # None if there are many
    exact: Moments | None  # weighted, over the whole table; None where codes were taken out
    sample: Floats
    weights: Floats | None  # of the sample

    @classmethod
    def of_sample(cls, sample: Floats, weights: Floats | None) -> "Values":
        """For a column that is known only from the sample, such as one of dates."""
        present = ~np.isnan(sample)
        values = sample[present]
        mean = float(values.mean()) if len(values) else None
        weights = None if weights is None else weights[present]
        return cls(len(values), mean, np.sort(values), len(np.unique(values)), None, values, weights)


@dataclass(frozen=True)
class TableProfile:
    """What a table holds."""

    table: ParsedTable
    numbers: dict[str, NumberProfile]
    vectors: dict[str, VectorProfile]
    weights: str | None  # the column that holds them

    def row_weights(self, batch: ParsedBatch) -> Floats | None:
        if self.weights is None:
            return None
        weights = batch.values(self.weights, self.table.formats[self.weights].conventions)
        if len(wrong := np.flatnonzero(~(weights >= 0))):
            weight = weights[wrong[0]]
            found = "no weight" if np.isnan(weight) else f"the weight {weight:g}"
            raise InputError(
                f"Row {batch.lines[wrong[0]]:,} has {found} in column {quoted(self.weights)}. "
                "Every weight must be a number, zero or more."
            )
        return weights

    def values(self, name: str, codes: Sequence[float]) -> Values:
        column = self.numbers[name]
        tails = column.tails
        sample = self.table.sample.values(name, column.conventions)
        is_code = _is_among(tails.values, codes)
        removed = dict(zip(tails.values[is_code], tails.counts[is_code], strict=True))
        for code in set(codes) - removed.keys():  # a code in the midst of the values can only be counted in the sample
            removed[code] = round((sample == code).mean() * self.table.rows)
        count = max(0, column.count - int(sum(removed.values())))
        mean = column.moments.mean
        if count < column.count:
            mean = (mean * column.count - sum(code * times for code, times in removed.items())) / (count or 1)
        kept = ~np.isnan(sample) & ~_is_among(sample, codes)
        weights = self.row_weights(self.table.sample)
        return Values(
            count=count,
            mean=float(mean) if count and np.isfinite(mean) else None,
            tails=np.repeat(tails.values[~is_code], np.minimum(tails.counts[~is_code], 100)),
            distinct=int((~is_code).sum()) if tails.complete else None,
            exact=column.weighted if count == column.count else None,
            sample=sample[kept],
            weights=None if weights is None else weights[kept],
        )


def _is_among(values: Floats, codes: Sequence[float]) -> NDArray[np.bool_]:
    return np.isin(values, codes) if codes else np.zeros(len(values), bool)  # few columns have any, and isin is slow


def profile_table(table: ParsedTable, weights: str | None, vector_statistics: bool) -> TableProfile:
    numbers = {
        name: NumberProfile(name, table.formats[name].conventions, bool(weights)) for name in table.numeric_columns
    }
    vector_columns = [name for name, form in table.formats.items() if form.kind == "vector"]
    vectors = {name: VectorProfile(name, vector_statistics) for name in vector_columns}
    profile = TableProfile(table, numbers, vectors, weights)
    for batch in table.batches("Profiling", {*numbers, *filter(None, [weights])}, vectors):
        row_weights = profile.row_weights(batch)
        for name, column in numbers.items():
            if name in batch.numbers:
                column.add(batch, row_weights)
        for vector in vectors.values():
            vector.add(batch, row_weights)
    return profile
