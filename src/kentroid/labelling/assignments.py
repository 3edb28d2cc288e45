"""What each row of a table was given. It is kept batch by batch, so that a large table need not fit in memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices, Ints
from kentroid.decisions import Decision
from kentroid.parsing.cache import SpillList
from kentroid.parsing.table import ParsedTable
from kentroid.text import counted

NO_CLUSTER = -1


class Assigned(NamedTuple):
    """Some rows that have a cluster."""

    positions: Indices  # in the table, rising
    labels: Ints
    distances: Floats
    outliers: NDArray[np.bool_]

    def take(self, rows: Indices | NDArray[np.bool_]) -> "Assigned":
        return Assigned._make(array[rows] for array in self)


def concatenate(parts: Sequence[Assigned]) -> Assigned:
    return Assigned(*map(np.concatenate, zip(*parts, strict=True)))


class Assignments:
    """`add` the rows of each of the table's batches in turn."""

    def __init__(self, table: ParsedTable, k: int, thresholds: Sequence[float] | None = None) -> None:
        self.table = table
        self.sizes = np.zeros(k, np.int64)
        self._thresholds = thresholds
        self._parts: SpillList[Assigned] = SpillList(table.cache_bytes // 4)

    def add(self, rows: Assigned) -> None:
        self.sizes += np.bincount(rows.labels, minlength=len(self.sizes))
        self._parts.append(rows, sum(array.nbytes for array in rows))

    def flag_outliers_beyond(self, thresholds: Sequence[float]) -> None:
        """From now on, a row is also an outlier if its distance exceeds its cluster's threshold."""
        self._thresholds = thresholds

    def __iter__(self) -> Iterator[Assigned]:
        for rows in self._parts:
            if self._thresholds is not None:
                too_far = rows.distances > np.asarray(self._thresholds)[rows.labels]
                rows = rows._replace(outliers=rows.outliers | too_far)
            yield rows

    @property
    def unlabelled(self) -> int:
        """How many data rows have no usable value."""
        return self.table.rows - int(self.sizes.sum())

    def count_outliers(self) -> int:
        return sum(int(rows.outliers.sum()) for rows in self)

    def at(self, positions: Indices) -> Assigned:
        """Those of these rows that have a cluster."""
        return concatenate([rows.take(np.isin(rows.positions, positions, kind="table")) for rows in self])

    def arrays(self) -> tuple[Ints, Floats, NDArray[np.bool_]]:
        """The labels, distances and outlier flags of every row that was given, totals too."""
        count = self.table.spans[-1].stop
        labels = np.full(count, NO_CLUSTER, np.int32)
        distances = np.full(count, np.nan)
        outliers = np.zeros(count, bool)
        for rows in self:
            labels[rows.positions] = rows.labels
            distances[rows.positions] = rows.distances
            outliers[rows.positions] = rows.outliers
        return labels, distances, outliers

    def decisions(self) -> Iterator[Decision]:
        if count := self.unlabelled:
            message = f"Left {counted(count, 'row')} with no usable value without a cluster."
            yield Decision("unlabelled_rows", message, count=count, sets_aside=True)
