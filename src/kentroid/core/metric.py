"""The metrics: Euclidean k-means, and spherical k-means for cosine distance (Dhillon and Modha, 2001).

The kernels know only squared Euclidean distances. For unit vectors `|x - c|^2 = 2 (1 - cos(x, c))`, so the cosine
metric is the Euclidean one on rows and centres scaled to length 1. A `Metric` holds everything that differs.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kentroid.core.dots import dots
from kentroid.core.types import Floats

Squared = TypeVar("Squared", float, Floats)

_MIN_LENGTH = 1e-12  # a shorter mean of unit vectors is rounding error, and has no direction


class Metric:
    """The Euclidean metric, and the interface of every metric."""

    name = "euclidean"
    normalizes_rows = False  # whether blocks read each row scaled to length 1
    centers_are_means = True  # over-relaxation, Hartigan's method and the exact 1-D solver rely on it

    def project(self, points: Floats, fallback: Floats | None = None) -> Floats:
        """The valid centres (m, d) nearest to `points`. A point that has none takes its row of `fallback`, or stays."""
        return points

    def loss(self, squared: Squared) -> Squared:
        """The inertia that users see, given a sum of squared Euclidean distances."""
        return squared

    def distances(self, squared: NDArray[Any]) -> NDArray[Any]:
        """Turn squared Euclidean distances into the distances that users see, in place."""
        return np.sqrt(squared, out=squared)  # type: ignore[no-any-return]

    def squared(self, distances: NDArray[Any]) -> Floats:
        """The inverse of `distances`, in a new array of float64."""
        return np.square(distances, dtype=np.float64)  # type: ignore[no-any-return]


class CosineMetric(Metric):
    """Distance is 1 minus the cosine. Centres have length 1."""

    name = "cosine"
    normalizes_rows = True
    centers_are_means = False

    def project(self, points: Floats, fallback: Floats | None = None) -> Floats:
        lengths = np.sqrt(dots(points, points))[:, None]
        result = (points if fallback is None else fallback).copy()
        np.divide(points, lengths, out=result, where=lengths > _MIN_LENGTH)
        return result

    def loss(self, squared: Squared) -> Squared:
        return squared / 2

    def distances(self, squared: NDArray[Any]) -> NDArray[Any]:
        squared /= 2
        return squared

    def squared(self, distances: NDArray[Any]) -> Floats:
        return np.multiply(distances, 2, dtype=np.float64)  # type: ignore[no-any-return]


EUCLIDEAN = Metric()
COSINE = CosineMetric()
METRICS = {metric.name: metric for metric in (EUCLIDEAN, COSINE)}
