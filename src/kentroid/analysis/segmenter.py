"""A saved model at work: labelling new rows."""

import math
import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from kentroid.analysis.labelling import Labelled, label
from kentroid.analysis.matching import Drift, Match
from kentroid.analysis.modelfile import Recipe, read_model, to_json
from kentroid.core.types import Ints
from kentroid.errors import FitWarning, InputError
from kentroid.files import PathLike, write_text
from kentroid.tables.features import Feature, prepare
from kentroid.tables.objects import Key
from kentroid.tables.reading import Reading
from kentroid.tables.table import Report, Table, reported, silently
from kentroid.tables.typed import VECTOR
from kentroid.tables.words import quoted


def load(path: PathLike) -> "Segmenter":
    """Read a model that `kentroid fit`, `cluster(...).save` or `KMeans.save` wrote."""
    return Segmenter(read_model(path))


class Segmenter:
    """Centres, with the preparation that leads from a table's columns to them."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.k = len(recipe.model.centers)
        self.names = recipe.names

    def __repr__(self) -> str:
        return f"<Kentroid model of {self.k} clusters>"

    def save(self, path: PathLike) -> None:
        write_text(path, to_json(self._recipe))

    def predict(self, data: Any, key: Key | None = None, **reading: Any) -> Ints:
        """Each row's cluster; -1 for a row with no usable value. `data` and `reading` are as in `cluster`.

        Columns are matched by name. A `FitWarning` says when the rows lie far outside those that were fitted.
        """
        if self._recipe.features is None and (isinstance(data, np.ndarray) or hasattr(data, "tocsr")):
            return self._recipe.model.predict(data)
        drift, pieces = self.label(Table(data, Reading(**reading), key))
        labels = np.concatenate([labelled.columns()[0] for labelled in pieces])
        for message in drift.warnings():
            warnings.warn(message, FitWarning, stacklevel=2)
        return labels

    def label(
        self, table: Table, n_jobs: int | None = None, report: Report = silently
    ) -> tuple[Drift, Iterator[Labelled]]:
        """The table's pieces, labelled as they are read, and what will have been noticed by their end."""
        recipe, pieces = self._recipe, reported(table.pieces(), "Labelling", None, report)
        first = next(pieces)
        match = Match(recipe.features or self._bare_features(), recipe.columns, table, first)
        drift = Drift(match.features, self.k)

        def labelled() -> Iterator[Labelled]:
            for piece in chain([first], pieces):
                prepared = prepare(match.features, match.view(piece))
                if recipe.features is None and np.isnan(prepared.points).any():
                    row, column = np.argwhere(np.isnan(prepared.points))[0]
                    name = [name for feature in match.features for name in feature.coordinates][column]
                    raise InputError(
                        f"Row {piece.start + np.flatnonzero(prepared.usable)[row] + 1:,} has no number in "
                        f"{quoted(name)}, and a model from KMeans fills no gaps. Fill the cell, or drop the row."
                    )
                done = label(piece, prepared, recipe.model, recipe.reach, n_jobs)
                drift.add(done)
                yield done

        return drift, labelled()

    def _bare_features(self) -> list[Feature]:
        if self._recipe.columns is None:
            return [Feature(VECTOR, "vector", self._recipe.model.centers.shape[1], fill=(math.nan,))]
        return [Feature(name, fill=(math.nan,)) for name in self._recipe.columns]
