"""The few rows that are worth showing: those nearest to each centre, and the farthest outliers."""

from dataclasses import replace

import numpy as np
import polars as pl

from kentroid.analysis.labelling import Labelled
from kentroid.analysis.training import Training
from kentroid.core.findings import Row
from kentroid.core.types import Floats, Indices
from kentroid.tables.piece import as_text
from kentroid.tables.typed import is_vector
from kentroid.tables.words import shortened

_EXAMPLES, _OUTLIERS, _COLUMNS = 3, 10, 12


class Examples:
    """Keeps the candidates as pieces go by, and spells them out only if asked."""

    def __init__(self, training: Training) -> None:
        self._plan, self._centers = training.plan, training.recipe.model.centers
        self.columns = self._shown_columns()
        self._best = np.full((training.k, _EXAMPLES), np.inf)  # the least ranks so far
        self._near: list[tuple[list[Row], pl.DataFrame, Floats]] = []
        self._far: list[tuple[Row, pl.DataFrame]] = []

    def add(self, labelled: Labelled) -> None:
        # A filled gap draws a row towards the middle, which does not make it a good example.
        gaps = np.logical_or.reduce([np.isnan(block[:, 0]) for block in labelled.prepared.values])
        ranks = labelled.distances / (1 + labelled.distances) + gaps
        near = np.flatnonzero(ranks < self._best[labelled.labels, -1])
        near = near[np.argsort(ranks[near], kind="stable")]
        near = near[np.argsort(labelled.labels[near], kind="stable")]
        labels = labelled.labels[near]
        places = np.arange(len(near)) - np.searchsorted(labels, labels)
        near, labels, places = near[few := places < _EXAMPLES], labels[few], places[few]
        if len(near):
            new = np.full_like(self._best, np.inf)
            new[labels, places] = ranks[near]
            self._best = np.sort(np.hstack([self._best, new]))[:, :_EXAMPLES]
            self._near.append((*self._taken(labelled, near), ranks[near]))
        self._add_outliers(labelled)

    def _add_outliers(self, labelled: Labelled) -> None:
        least = self._far[-1][0].distance if len(self._far) == _OUTLIERS else -1
        far = np.flatnonzero(labelled.outliers & (labelled.distances > least))
        if len(far := far[np.argsort(-labelled.distances[far], kind="stable")[:_OUTLIERS]]):
            rows, cells = self._taken(labelled, far)
            rows = [replace(row, reason=self._reason(labelled, i)) for row, i in zip(rows, far.tolist(), strict=True)]
            self._far += zip(rows, cells.iter_slices(1), strict=True)
            self._far = sorted(self._far, key=lambda kept: -kept[0].distance)[:_OUTLIERS]

    def nearest(self) -> list[tuple[Row, ...]]:
        """For each cluster."""
        found: list[tuple[Row, ...]] = [()] * len(self._best)
        ranked = [pair for rows, cells, ranks in self._near for pair in zip(ranks, _spelt(rows, cells), strict=True)]
        for _, row in sorted(ranked, key=lambda pair: pair[0]):
            found[row.cluster] = (*found[row.cluster], row)[:_EXAMPLES]
        return found

    def farthest(self) -> tuple[Row, ...]:
        return tuple(_spelt([row], cells)[0] for row, cells in self._far)

    def _taken(self, labelled: Labelled, chosen: Indices) -> tuple[list[Row], pl.DataFrame]:
        places = np.flatnonzero(labelled.prepared.usable)[chosen]
        parts = labelled.piece.start + places + 1, labelled.labels[chosen], labelled.distances[chosen]
        rows = [
            Row(number, cluster, distance, ())
            for number, cluster, distance in zip(*(p.tolist() for p in parts), strict=True)
        ]
        cells = labelled.piece.cells
        return rows, cells[list(self.columns)][places] if self.columns else pl.DataFrame(height=len(rows))

    def _reason(self, labelled: Labelled, row: int) -> str:
        """The value that lies farthest from the row's centre."""
        center, start, farthest, reason = self._centers[labelled.labels[row]], 0, 0.0, ""
        gaps = abs(labelled.prepared.points[row] - center)
        for feature, values in zip(self._plan.features, labelled.prepared.values, strict=True):
            if feature.usual and gaps[start] > farthest and not np.isnan(value := values[row, 0]):
                usual = feature.shown(feature.unshaped(center[start] * feature.spread[0] + feature.center[0]))
                farthest = gaps[start]
                reason = f"{shortened(feature.name)} is {feature.shown(value)}, against {usual} at its centre"
            start += feature.width
        return reason

    def _shown_columns(self) -> tuple[str, ...]:
        """A column or two that name a row, then those used, then the rest; in the table's order."""
        plan, types = self._plan, self._plan.survey.sample.cells.schema
        names = [name for name in plan.survey.columns if not is_vector(types[name])]
        used = {feature.name for feature in plan.features}
        others = [name for name in names if name not in used and plan.roles[name].telling]
        shown = set([*others[:2], *(name for name in names if name in used), *others[2:]][:_COLUMNS])
        return tuple(name for name in names if name in shown)


def _spelt(rows: list[Row], cells: pl.DataFrame) -> list[Row]:
    columns = [as_text(column).to_list() for column in cells]
    return [
        replace(row, cells=tuple(shortened(column[i] or "", 200) for column in columns)) for i, row in enumerate(rows)
    ]
