"""What is counted and kept as a table's labelled pieces go by."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.analysis.labelling import Labelled
from kentroid.analysis.training import Training
from kentroid.core.findings import Row
from kentroid.core.types import Floats, Indices, Ints
from kentroid.tables.piece import Piece, as_text, join
from kentroid.tables.survey import read_weights
from kentroid.tables.typed import is_vector
from kentroid.tables.words import shortened

_EXAMPLES, _OUTLIERS, _ROW_COLUMNS = 3, 10, 12
_LEAST_SAMPLE = 200  # rows of each cluster, so that a small one is described as well as a large one


class Census:
    """Exact sizes and means, the rows worth showing, and a sample of each cluster."""

    def __init__(self, training: Training) -> None:
        self._plan, self._centers, k = training.plan, training.recipe.model.centers, training.k
        self.sizes = np.zeros(k, np.int64)
        self.outlier_count = 0
        self._sums, self._weights = np.zeros((2, *self._centers.shape))
        self.row_columns = self._shown_columns()
        self.examples: list[list[Row]] = [[] for _ in range(k)]
        self.outliers: list[Row] = []
        seen, rows = len(training.sample.piece), self._plan.survey.rows
        expected = (np.bincount(training.sample.labels, minlength=k) + 0.5) * rows / seen
        self._chances = np.maximum(seen / rows, min(_LEAST_SAMPLE, seen / k) / expected)
        self._random = np.random.default_rng(0)
        self._drawn: list[tuple[Piece, Ints]] = []

    def counting(self, pieces: Iterable[Labelled]) -> Iterator[Labelled]:
        for labelled in pieces:
            self._add(labelled)
            yield labelled

    @property
    def centers(self) -> Floats:
        """Each cluster's mean in original units, over the values that it has and without its idle rows."""
        fillers = np.concatenate([feature.filler for feature in self._plan.features])
        return np.where(self._weights > 0, self._sums / np.maximum(self._weights, 1e-300), fillers)

    def sample(self) -> tuple[Piece, Ints]:
        pieces, labels = zip(*self._drawn, strict=True)
        return join(pieces), np.concatenate(labels)

    def _add(self, labelled: Labelled) -> None:
        labels, rows = labelled.labels, np.flatnonzero(labelled.prepared.usable)
        self.sizes += np.bincount(labels, minlength=len(self.sizes))
        self.outlier_count += int(labelled.outliers.sum())
        self._add_means(labelled)
        drawn = self._random.random(len(labels)) < self._chances[labels]
        self._drawn.append((labelled.piece.take(rows[drawn]), labels[drawn]))
        self._add_examples(labelled)
        far = np.flatnonzero(labelled.outliers)
        far = far[np.argsort(-labelled.distances[far], kind="stable")[:_OUTLIERS]]
        rows_far = zip(self._rows(labelled, far), far.tolist(), strict=True)
        found = [replace(row, reason=self._reason(labelled, i)) for row, i in rows_far]
        self.outliers = sorted(self.outliers + found, key=lambda row: -row.distance)[:_OUTLIERS]

    def _reason(self, labelled: Labelled, row: int) -> str:
        """The value that lies farthest from the row's centre."""
        center, start, farthest, reason = self._centers[labelled.labels[row]], 0, 0.0, ""
        gaps = abs(labelled.prepared.points[row] - center)
        for feature, values in zip(self._plan.features, labelled.prepared.values, strict=True):
            if feature.usual and gaps[start] > farthest and not np.isnan(value := values[row, 0]):
                usual = feature.unshaped(center[start] * feature.spread[0] + feature.center[0])
                farthest = gaps[start]
                reason = (
                    f"{shortened(feature.name)} is {feature.shown(value)}, against {feature.shown(usual)} at its centre"
                )
            start += feature.width
        return reason

    def _add_means(self, labelled: Labelled) -> None:
        prepared, k = labelled.prepared, len(self.sizes)
        weights = read_weights(labelled.piece, self._plan.weights)
        weights = None if weights is None else weights[prepared.usable]
        labels = np.where(labelled.idle, k, labelled.labels).astype(np.intp)
        totals = np.bincount(labels, weights, k + 1)[:k, None]
        start = 0
        for block in prepared.values:
            columns = slice(start, start := start + block.shape[1])
            gaps = np.isnan(block)
            if gaps.any():
                block = np.where(gaps, 0, block)
            self._sums[:, columns] += _sums_by_label(block, labels, weights, k)
            self._weights[:, columns] += _sums_by_label(~gaps, labels, weights, k) if gaps.any() else totals

    def _add_examples(self, labelled: Labelled) -> None:
        # A filled gap draws a row towards the middle, which does not make it a good example.
        gaps = np.logical_or.reduce([np.isnan(block[:, 0]) for block in labelled.prepared.values])
        limits = np.array([rows[-1].distance if len(rows) == _EXAMPLES else np.inf for rows in self.examples])
        near = np.flatnonzero(labelled.distances < limits[labelled.labels])
        near = near[np.lexsort((labelled.distances[near], gaps[near], labelled.labels[near]))]
        labels = labelled.labels[near]
        best = near[np.arange(len(near)) - np.searchsorted(labels, labels) < _EXAMPLES]
        for row in self._rows(labelled, best):
            rows = self.examples[row.cluster]
            rows[:] = sorted([*rows, row], key=lambda row: row.distance)[:_EXAMPLES]

    def _rows(self, labelled: Labelled, chosen: Indices) -> list[Row]:
        places = np.flatnonzero(labelled.prepared.usable)[chosen]
        columns = [as_text(labelled.piece.cells[name].gather(places)).to_list() for name in self.row_columns]
        return [
            Row(
                labelled.piece.start + int(place) + 1,
                int(labelled.labels[row]),
                float(labelled.distances[row]),
                tuple(shortened(column[i] or "", 200) for column in columns),
            )
            for i, (row, place) in enumerate(zip(chosen, places, strict=True))
        ]

    def _shown_columns(self) -> tuple[str, ...]:
        """A column or two that name a row, then those used, then the rest; in the table's order."""
        plan = self._plan
        names = [name for name in plan.survey.columns if not is_vector(plan.survey.sample.cells[name].dtype)]
        used = {feature.name for feature in plan.features}
        others = [name for name in names if name not in used and plan.roles[name].telling]
        shown = set([*others[:2], *(name for name in names if name in used), *others[2:]][:_ROW_COLUMNS])
        return tuple(name for name in names if name in shown)


def _sums_by_label(block: NDArray[Any], labels: Indices, weights: Floats | None, k: int) -> Floats:
    """(k, width). Rows labelled k count for nothing."""
    if block.shape[1] <= 8:
        columns = block.T if weights is None else block.T * weights
        return np.column_stack([np.bincount(labels, column, k + 1)[:k] for column in columns])
    from scipy.sparse import csc_array

    members = csc_array(
        (np.ones(len(labels)) if weights is None else weights, labels, np.arange(len(labels) + 1)), (k + 1, len(labels))
    )
    return np.asarray(members @ block.astype(np.float64, copy=False))[:k]
