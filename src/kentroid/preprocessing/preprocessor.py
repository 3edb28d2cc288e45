"""Applying a table's encoders to a batch of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Indices
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.encoders import Encoder
from kentroid.preprocessing.stacking import stack_encoders


@dataclass(frozen=True)
class Encoded:
    """The rows of a batch that have a value in some column that is clustered on."""

    batch: ParsedBatch
    values: list[NDArray[Any]]  # for each encoder, (n, features) in original units, with NaN for missing values
    points: NDArray[Any]  # (n, d)
    extreme: NDArray[np.bool_]  # (n,): which rows have a value beyond a fence

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: Indices) -> "Encoded":
        """These rows, in rising order."""
        if len(rows) == len(self):
            return self
        values = [block[rows] for block in self.values]
        return Encoded(self.batch.take(rows), values, self.points[rows], self.extreme[rows])


class Preprocessor:
    def __init__(self, encoders: Sequence[Encoder]) -> None:
        self.encoders = tuple(encoders)
        ends = np.cumsum([encoder.width for encoder in encoders]).tolist()
        self.slices = [slice(end - encoder.width, end) for encoder, end in zip(encoders, ends, strict=True)]
        self.columns = [name for encoder in encoders for name in encoder.columns]
        self.number_columns = [name for encoder in encoders for name in encoder.number_columns]
        self.cell_columns = [encoder.name for encoder in encoders if not encoder.number_columns]
        self.feature_names = [name for encoder in encoders for name in encoder.feature_names]
        self._stacks = list(stack_encoders(self.encoders, self.slices))

    def batches(
        self, table: ParsedTable, stage: str, numbers: Sequence[str] = (), cells: Sequence[str] = ()
    ) -> Iterator[Encoded]:
        """The whole table, encoded. Its batches also carry these other columns as `numbers` and as `cells`."""
        return map(self.encode, table.batches(stage, {*self.number_columns, *numbers}, {*self.cell_columns, *cells}))

    def encode(self, batch: ParsedBatch) -> Encoded:
        values = [encoder.read(batch) for encoder in self.encoders]
        usable = np.zeros(len(batch), bool)
        for block in values:
            usable |= ~np.isnan(block).all(axis=1)
            if usable.all():
                break
        else:
            batch = batch.take(np.flatnonzero(usable))
            values = [block[usable] for block in values]
        extreme = np.zeros(len(batch), bool)
        for stack in self._stacks:
            if (beyond := stack.encoder.is_extreme(stack.gather(values))) is not None:
                extreme |= beyond
        return Encoded(batch, values, self.points(values), extreme)

    def points(self, values: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Coordinates (n, d), from each encoder's values in original units."""
        if len(self.encoders) == 1:  # vectors keep their own, often narrow, type
            return self.encoders[0].encode(values[0])
        points = np.empty((len(values[0]), self.slices[-1].stop), order="F")
        for stack in self._stacks:
            points[:, stack.coordinates] = stack.encoder.encode(stack.gather(values))
        return points
