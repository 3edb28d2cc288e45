"""What is counted and kept as a table's labelled pieces go by."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.analysis.examples import Examples
from kentroid.analysis.labelling import Labelled
from kentroid.analysis.training import Training
from kentroid.core.types import Floats, Indices, Ints
from kentroid.tables.piece import Piece, join
from kentroid.tables.survey import read_weights

_LEAST_SAMPLE = 200  # rows of each cluster, so that a small one is described as well as a large one


class Census:
    """Exact sizes and means, the rows worth showing, and a sample of each cluster."""

    def __init__(self, training: Training) -> None:
        self._plan, k = training.plan, training.k
        self.sizes = np.zeros(k, np.int64)
        self.outlier_count = 0
        self._sums, self._weights = np.zeros((2, *training.recipe.model.centers.shape))
        self.examples = Examples(training)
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
        self.examples.add(labelled)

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
