"""Finding a model's columns in new data, and noticing when its rows are unlike the old."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kentroid.analysis.labelling import Labelled
from kentroid.errors import InputError
from kentroid.tables.cells import Numbers
from kentroid.tables.dates import date_orders
from kentroid.tables.features import Feature
from kentroid.tables.piece import Piece
from kentroid.tables.reading import find_names
from kentroid.tables.table import Table
from kentroid.tables.typed import is_vector
from kentroid.tables.words import counted, figure, listed, quoted


class Match:
    """The model's features, as they are found in one table."""

    def __init__(self, features: Sequence[Feature], columns: Sequence[str] | None, table: Table, first: Piece) -> None:
        names = [name for name in table.headings if table.headings[name] or first.cells[name].count()]
        found = find_names([feature.name for feature in features], table.headings)
        vectors = [name for name in names if is_vector(first.cells[name].dtype)]
        by_name = columns is not None and table.has_header
        self._packed: list[str] = []  # columns of numbers that together are the model's vector
        self._unpacked: str | None = None  # a column of vectors that holds the model's numbers
        if features[0].kind == "vector" and len(features) == 1 and not (by_name and all(found.values())):
            self._packed = [] if vectors else names
            if len(vectors) > 1 or (not vectors and len(names) != features[0].width):
                raise _wrong_count(table, len(names), features[0].width)
            sources = vectors or [features[0].name]
        elif not by_name and len(vectors) == len(names) == 1:
            self._unpacked, sources = vectors[0], [feature.name for feature in features]
        elif by_name or (all(found.values()) and len(names) != len(features)):
            if lacking := [name for name, match in found.items() if match is None]:
                raise InputError(
                    f"{table.name} lacks {listed(lacking)}, which the model needs. It has {listed(names)}."
                )
            sources = [str(match) for match in found.values()]
        elif columns and len(names) == len(columns) and set(found) <= set(columns):
            sources = [names[columns.index(feature.name)] for feature in features]
        elif len(names) == len(features):
            sources = list(found) if set(found) == set(names) else names
        else:
            raise _wrong_count(table, len(names), len(features))
        self.features = [
            replace(
                feature,
                name=name,
                dates=feature.dates and _order(feature.dates, table, first.cells.get_column(name, default=None)),
            )
            for feature, name in zip(features, sources, strict=True)
        ]

    def view(self, piece: Piece) -> Piece:
        """The piece in the form that the features read."""
        if self._packed:
            matrix = np.column_stack([piece.values(name) for name in self._packed])
            return Piece(piece.start, pl.Series(self.features[0].name, matrix).to_frame(), {})
        if self._unpacked:
            matrix = piece.vectors(self._unpacked, len(self.features)).astype(np.float64)
            columns = {feature.name: column for feature, column in zip(self.features, matrix.T, strict=True)}
            return Piece(piece.start, pl.DataFrame(columns), {name: Numbers(v) for name, v in columns.items()})
        return piece


def _wrong_count(table: Table, has: int, needs: int) -> InputError:
    return InputError(
        f"{table.name} has {counted(has, 'column')}, and the model needs {needs:,}. Where either has no column names, "
        "give just the model's columns, in its order."
    )


def _order(fitted: str, table: Table, cells: pl.Series | None) -> str:
    orders = [] if cells is None else date_orders(cells.head(20_000))
    return table.reading.dates or (orders[0] if len(orders) == 1 else fitted)


class Drift:
    """Counts how new rows differ from those that were fitted."""

    def __init__(self, features: Sequence[Feature], k: int) -> None:
        self._features = features
        self.rows = self.outliers = 0
        self.sizes = np.zeros(k, np.int64)
        self._present, self._strays, self._outside, self._far, self._sums = np.zeros((5, len(features)))

    def add(self, labelled: Labelled) -> None:
        self.rows += len(labelled.piece)
        self.outliers += int(labelled.outliers.sum())
        self.sizes += np.bincount(labelled.labels, minlength=len(self.sizes))
        for i, (feature, block) in enumerate(zip(self._features, labelled.prepared.values, strict=True)):
            values = block[:, 0][~np.isnan(block[:, 0])]
            self._present[i] += len(values)
            if feature.kind == "text":
                self._outside[i] += (block.sum(axis=1) == 0).sum()
            elif feature.kind == "number" and feature.name in labelled.piece.numbers:
                self._strays[i] += len(labelled.piece.numbers[feature.name].strays)
            if feature.usual:
                low, _, high = feature.usual
                margin = 0.1 * (high - low)
                self._outside[i] += ((values < low) | (values > high)).sum()
                self._far[i] += ((values < low - margin) | (values > high + margin)).sum()
                with np.errstate(over="ignore", invalid="ignore"):
                    self._sums[i] += values.sum()

    def warnings(self) -> list[str]:
        found = list(self._column_warnings())
        if not found and self.outliers > max(2, self.sizes.sum() / 4):
            found.append(
                f"{self.outliers:,} of {self.rows:,} rows lie far outside the fitted data. Are the units the same?"
            )
        return (
            found if len(found) <= 10 else [*found[:9], f"{len(found) - 9:,} more columns look unlike the fitted data."]
        )

    def _column_warnings(self) -> Iterator[str]:
        counts = zip(self._features, self._present, self._strays, self._outside, self._far, self._sums, strict=True)
        for feature, present, strays, outside, far, total in counts:
            name = quoted(feature.name)
            if strays:
                yield f"In {name}, {counted(int(strays), 'cell')} with no readable number counted as missing."
            elif not present and self.rows > 1:
                yield f"{name} has no values, so every row took the mean of the fitted data."
            if feature.kind == "text" and outside:
                yield f"In {name}, {counted(int(outside), 'row')} had a text that the fitted data did not have."
            elif feature.kind == "number" and feature.usual and present:
                (low, usual, high), mean = feature.usual, total / present
                # In a skewed column a smaller unit leaves the values inside the old range, or just below it.
                factor = 10 if outside > present / 10 else 200
                rescaled = present >= 5 and low >= 0 < mean and not usual / factor < mean < usual * factor
                if far > present / 3 or rescaled:
                    yield (
                        f"The values of {name} lie far outside the fitted data: their mean is {figure(mean)}, against "
                        f"{figure(usual)} (from {figure(low)} to {figure(high)}). Is the unit the same?"
                    )

    def notes(self) -> list[str]:
        unlabelled = self.rows - int(self.sizes.sum())
        gaps = int(self.sizes.sum() * len(self._features) - self._present.sum())
        notes = [f"Filled {counted(gaps, 'gap')} with the means of the fitted data."] * bool(gaps)
        return notes + [f"Left {counted(unlabelled, 'row')} with no usable value without a cluster."] * bool(unlabelled)
