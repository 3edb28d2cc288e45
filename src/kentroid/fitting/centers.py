"""Fitted centres of a table, and the rule that places a row among them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Ints
from kentroid.engine import Model
from kentroid.memberships import (
    VARIANCE_SAMPLE,
    estimate_variance,
    softmax,
    squared_distances,
    variance_without_rows,
)

_CHUNK_CELLS = 1 << 16  # offsets held at a time, so that they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Centers:
    """The distance from a row to a centre is the length of `((row - centre) * scale) @ projection`.

    A missing cell (NaN) takes the value of the centre that the row is compared with, and so adds nothing to the
    difference. This is the partial distance that k-POD minimises (Chi, Chi and Baraniuk, 2016). The cosine metric
    takes no missing cells.
    """

    values: Floats  # (k, d), in encoded coordinates
    projection: Floats | None = None  # (d, m)
    metric: str = "euclidean"
    scale: Floats | None = None  # (d,); never together with a projection
    variance: float | None = None  # of the soft memberships; None if it was not estimated from rows

    @cached_property
    def _model(self) -> Model:
        return Model(self.project(self.values), self.scale, self.metric)

    def project(self, points: NDArray[Any]) -> NDArray[Any]:
        """Complete rows (n, d) in the space where the engine clusters them, (n, m)."""
        return points if self.projection is None else points @ self.projection

    def complete(self, points: NDArray[Any], labels: Ints) -> NDArray[Any]:
        """The rows with each missing cell taken from the row's centre."""
        missing = np.isnan(points)
        return np.where(missing, self.values[labels], points) if missing.any() else points

    def nearest(self, points: NDArray[Any], n_jobs: int | None = None) -> Ints:
        """Each row's nearest centre; the lowest on a tie."""
        labels = np.empty(len(points), np.int32)
        incomplete = incomplete_rows(points)
        complete = ~incomplete if incomplete.any() else slice(None)
        if not incomplete.all():
            labels[complete] = self._model.predict(self.project(points[complete]), n_jobs)
        rows = np.flatnonzero(incomplete)
        for chunk in _chunks(len(rows), points.shape[1]):
            labels[rows[chunk]] = self._partial_squares(points[rows[chunk]]).argmin(axis=0)
        return labels

    def distances(self, points: NDArray[Any], labels: Ints) -> Floats:
        """From each row to the centre of its label, which need not be the nearest. Under cosine, 1 minus the cosine."""
        distances = np.empty(len(points))
        for chunk in _chunks(*points.shape):
            rows = points[chunk].astype(np.float64, copy=False)
            centers = self.values[labels[chunk]]
            if self.metric == "cosine":
                lengths = np.linalg.norm(rows, axis=1)
                cosines = np.vecdot(rows, centers) / np.where(lengths > 0, lengths, 1)
                distances[chunk] = np.maximum(1 - cosines, 0)
            else:
                offsets = rows - centers
                offsets[np.isnan(offsets)] = 0
                distances[chunk] = np.sqrt(self._squared_lengths(offsets))
        return distances

    def memberships(self, points: NDArray[Any], n_jobs: int | None = None) -> Floats:
        """The probability that each row belongs to each cluster, (n, k)."""
        squares = np.empty((len(points), len(self.values)))
        incomplete = incomplete_rows(points)
        complete = ~incomplete if incomplete.any() else slice(None)
        if not incomplete.all():
            squares[complete] = squared_distances(self._model, self.project(points[complete]), n_jobs)
        rows = np.flatnonzero(incomplete)
        for chunk in _chunks(len(rows), points.shape[1]):
            squares[rows[chunk]] = self._partial_squares(points[rows[chunk]]).T
        variance = variance_without_rows(self._model) if self.variance is None else self.variance
        return softmax(squares, variance, n_jobs=n_jobs)

    def with_variance_of(self, points: NDArray[Any], weights: Floats) -> "Centers":
        """These centres, with the variance of the soft memberships estimated from a sample of the fitted rows."""
        rows = slice(None, None, -(-len(points) // VARIANCE_SAMPLE))
        completed = self.complete(points[rows], self.nearest(points[rows]))
        return replace(self, variance=estimate_variance(self._model, self.project(completed), weights[rows]))

    def _partial_squares(self, points: NDArray[Any]) -> Floats:
        """Squared distances over the cells that are present, (k, n)."""
        missing = np.isnan(points)
        filled = np.where(missing, 0.0, points)
        present = (~missing).astype(np.float64)
        return np.array([self._squared_lengths(filled - present * center) for center in self.values])

    def _squared_lengths(self, offsets: Floats) -> Floats:
        offsets = self.project(offsets if self.scale is None else offsets * self.scale)
        squares: Floats = np.einsum("ij,ij->i", offsets, offsets)
        return squares


def incomplete_rows(points: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows have a missing cell."""
    if not (points.size and np.isnan(points.min())):  # the minimum is NaN if any cell is, and takes no memory
        return np.zeros(len(points), bool)
    return np.asarray(np.isnan(points).any(axis=1))


def _chunks(rows: int, width: int) -> list[slice]:
    size = max(_CHUNK_CELLS // width, 16)
    return [slice(start, start + size) for start in range(0, rows, size)]
