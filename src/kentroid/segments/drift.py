"""Noticing when new rows are unlike those that a model was fitted to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kentroid.core.types import Floats
from kentroid.decisions import Decision
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.numbers import UNKNOWN, Flag
from kentroid.preprocessing.encoders import CategoricalEncoder, Encoder, NumericEncoder, OrdinalEncoder
from kentroid.preprocessing.preprocessor import Encoded
from kentroid.text import counted, quoted, rounded

_MOST_WARNINGS = 10


@dataclass
class ColumnTally:
    """Counts over the cells of one column."""

    encoder: Encoder
    present: int = 0
    missing: int = 0
    unreadable: int = 0
    unknown: int = 0  # texts that are none of the model's categories
    outside: int = 0  # numbers beyond the range that was fitted
    far: int = 0  # and beyond it by more than a tenth of that range
    total: float = 0.0

    def add(self, batch: ParsedBatch, values: Floats) -> None:
        encoder = self.encoder
        present = values[~np.isnan(values)]
        self.present += len(present)
        self.missing += len(values) - len(present)
        self.unreadable += sum(
            int(batch.column(name).flagged(Flag.UNREADABLE).sum()) for name in encoder.number_columns
        )
        if isinstance(encoder, CategoricalEncoder | OrdinalEncoder):
            known = encoder.categories if isinstance(encoder, CategoricalEncoder) else encoder.levels
            self.unknown += int((batch.category_codes(encoder.name, known) == UNKNOWN).sum())
        if isinstance(encoder, NumericEncoder) and encoder.usual:
            low, _, high = encoder.usual
            margin = 0.1 * (high - low)
            self.outside += int(((present < low) | (present > high)).sum())
            self.far += int(((present < low - margin) | (present > high + margin)).sum())
            with np.errstate(over="ignore", invalid="ignore"):
                self.total += float(present.sum())

    def warnings(self, rows: int) -> Iterator[Decision]:
        name = quoted(self.encoder.name)
        columns = (self.encoder.name,)
        if self.unreadable:
            message = f"In {name}, {counted(self.unreadable, 'cell')} with no readable number counted as missing."
            yield Decision("unreadable_numbers", message, columns=columns, count=self.unreadable)
        elif not self.present and rows > 1:
            yield Decision("empty_column", f"{name} has no values that the model can use.", columns=columns)
        if self.unknown:
            message = f"In {name}, {counted(self.unknown, 'row')} had a text that is none of the model's categories."
            yield Decision("unknown_categories", message, columns=columns, count=self.unknown)
        if isinstance(self.encoder, NumericEncoder) and self.encoder.usual and self.present:
            low, usual, high = self.encoder.usual
            mean = self.total / self.present
            # In a skewed column a smaller unit leaves the values inside the old range, or just below it.
            factor = 10 if self.outside > self.present / 10 else 200
            comparable = self.present >= 5 and low >= 0 and mean > 0
            if self.far > self.present / 3 or (comparable and not usual / factor < mean < usual * factor):
                message = (
                    f"The values of {name} lie far outside the fitted data: their mean is {rounded(mean)}, against "
                    f"{rounded(usual)} (from {rounded(low)} to {rounded(high)}). Is the unit the same?"
                )
                yield Decision("drift", message, columns=columns, count=self.far)


class Drift:
    def __init__(self, encoders: Sequence[Encoder]) -> None:
        self.tallies = [ColumnTally(encoder) for encoder in encoders]
        self._rows = 0

    def add(self, batch: ParsedBatch, usable: Encoded) -> None:
        self._rows += len(batch)
        for tally, values in zip(self.tallies, usable.values, strict=True):
            tally.add(batch, values[:, 0])

    def warnings(self, outliers: int) -> list[Decision]:
        found = [warning for tally in self.tallies for warning in tally.warnings(self._rows)]
        if not found and outliers > max(2, self._rows / 4):
            message = f"{outliers:,} of {self._rows:,} rows lie far outside the fitted data. Are the units the same?"
            return [Decision("drift", message, count=outliers)]
        if len(found) > _MOST_WARNINGS:
            more = len(found) - _MOST_WARNINGS + 1
            found[_MOST_WARNINGS - 1 :] = [Decision("drift", f"{more:,} more columns look unlike the fitted data.")]
        return found
