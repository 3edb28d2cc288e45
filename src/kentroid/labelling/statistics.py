"""The exact figures of each segment, over every row: the means of its columns and the shares of their categories."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices, Ints
from kentroid.decisions import Decision
from kentroid.labelling.columns import CategoryColumn, Column, NumberColumn
from kentroid.labelling.means import Sums
from kentroid.preprocessing.encoders import LocationEncoder
from kentroid.preprocessing.preprocessor import Encoded, Preprocessor
from kentroid.text import counted, listed


class ColumnMeans(NamedTuple):
    """A column's features are its categories, the parts of a vector, a latitude and a longitude, or just itself."""

    segments: Floats  # (k, features), with NaN where a segment has no value
    overall: Floats  # (features,)
    totals: Floats  # (k, features)
    missing: int  # rows with no value


class SegmentStatistics:
    """Outcomes count every row. Other columns leave out the rows that the fit did, and their own extreme values."""

    def __init__(self, columns: Sequence[Column], preprocessor: Preprocessor, k: int) -> None:
        self.columns = columns
        self.weights = np.zeros(k)  # of all the rows of each segment
        self.rows_left_out = 0
        self._preprocessor = preprocessor
        self._extreme_values: Counter[str] = Counter()  # in the columns that are not used
        self._features = Sums.zeros(k, len(preprocessor.feature_names))
        self._feature_slices: dict[str, slice] = {}
        end = 0
        for encoder in preprocessor.encoders:
            self._feature_slices[encoder.name] = slice(end, end + len(encoder.feature_names))
            end += len(encoder.feature_names)
        self._sums: dict[str, Sums] = {}  # of the columns whose figures are not the means of their features
        for column in columns:
            if isinstance(column, CategoryColumn):
                self._sums[column.name] = Sums.zeros(k, len(column.categories))
            elif column.purpose != "used" or isinstance(column.encoder, LocationEncoder):
                self._sums[column.name] = Sums.zeros(k, column.encoder.width)

    def add(self, rows: Encoded, labels: Ints, weights: Floats | None, left_out: NDArray[np.bool_]) -> None:
        k = len(self.weights)
        every_row = labels.astype(np.intp)
        fitted_rows = np.where(left_out, k, every_row)
        self.weights += np.bincount(every_row, weights, k)
        self.rows_left_out += int(left_out.sum())
        self._features.add(rows.values, fitted_rows, weights)
        for column in self.columns:
            if column.name in self._sums:
                self._add_column(column, rows, every_row if column.purpose == "outcome" else fitted_rows, weights)

    def of(self, column: Column) -> ColumnMeans:
        sums = self._sums.get(column.name) or self._features[self._feature_slices[column.name]]
        segments = sums.means
        overall = sums.overall
        if isinstance(column, NumberColumn) and isinstance(column.encoder, LocationEncoder):
            segments = column.encoder.degrees(segments)
            overall = column.encoder.degrees(overall[None])[0]
            # Only longitudes need the globe. There, the mean of places all round the tropics would lie near a pole.
            plain = self._features[self._feature_slices[column.name]]
            segments[:, 0], overall[0] = plain.means[:, 0], plain.overall[0]
        return ColumnMeans(segments, overall, sums.totals, int(sums.missing[:1].sum()))

    def feature_means(self) -> Floats:
        """(k, features) of the used columns. Where a segment has no value, it takes the overall mean."""
        means = self._features.means
        overall = self._features.overall
        for column in self.columns:
            if isinstance(column, NumberColumn) and isinstance(column.encoder, LocationEncoder):
                features = self._feature_slices[column.name]
                means[:, features], overall[features] = self.of(column)[:2]
        return np.where(np.isnan(means), np.nan_to_num(overall), means)

    def decisions(self) -> Iterator[Decision]:
        treatments = {"describes": "The averages leave such values out.", "outcome": "An outcome counts every value."}
        for purpose, treatment in treatments.items():
            names = tuple(c.name for c in self.columns if c.purpose == purpose and self._extreme_values[c.name])
            if count := sum(self._extreme_values[name] for name in names):
                message = f"Found {counted(count, 'value')} far beyond the rest in {listed(names, 4)}. {treatment}"
                yield Decision("extreme_not_used", message, columns=names, count=count)

    def _add_column(self, column: Column, rows: Encoded, groups: Indices, weights: Floats | None) -> None:
        sums = self._sums[column.name]
        if isinstance(column, CategoryColumn):
            sums.add_categories(column.codes(rows.batch), groups, weights)
        elif isinstance(column.encoder, LocationEncoder):  # averaged on the globe: the mean of 179° and -179° is not 0°
            coordinates = self._preprocessor.slices[self._preprocessor.encoders.index(column.encoder)]
            sums.add([rows.points[:, coordinates]], groups, weights)
        else:
            values = column.encoder.read(rows.batch)
            extreme = column.encoder.is_extreme(values)
            if extreme is not None and extreme.any():
                self._extreme_values[column.name] += int(extreme.sum())
                if column.purpose == "describes":
                    groups = np.where(extreme, len(self.weights), groups)
            sums.add([values], groups, weights)
