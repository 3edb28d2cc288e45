"""Soft memberships: the probability that a row belongs to each cluster.

The model is the mixture for which k-means' rule is the best one: Gaussians about the centres, with equal weights and
one variance. The posterior is then the softmax of `-squared distance / (2 * variance)`, and the nearest centre is
always the most probable.

Only the spread along the line that joins two centres affects the odds between them. So the variance is measured along
such lines, and not averaged over all directions, which in wide or sparse data would make every row look certain.
"""

import sys
from typing import Any

import numpy as np

from kentroid.blocks.parts import NO_INTS
from kentroid.core.host import thread_count
from kentroid.core.metric import METRICS
from kentroid.core.types import Floats, Ints, Matrix
from kentroid.kernels import softmax as softmax_kernel
from kentroid.model import Model

VARIANCE_SAMPLE = 1000  # rows that are enough to estimate the variance to about 5%
_MAX_SAMPLED_CENTERS = 1000


def softmax(squares: Floats, variance: float, labels: Ints = NO_INTS, n_jobs: int | None = 1) -> Floats:
    """Turn squared distances (n, k) into probabilities, in place if their layout allows.

    Given the nearest centres as `labels` (n,), each row has its largest there. They settle ties, and any that rounding
    creates.
    """
    values = np.ascontiguousarray(squares, np.float64)
    factor = -0.5 / max(variance, sys.float_info.min)  # a variance of 0 gives hard memberships
    softmax_kernel.softmax(values, factor, labels, thread_count(n_jobs))
    return values


def predict_proba(model: Model, variance: float, X: Any, n_jobs: int | None = None) -> Floats:
    """The memberships (n, k) of rows that have no missing values."""
    return softmax(squared_distances(model, X, n_jobs), variance, model.predict(X, n_jobs), n_jobs)


def squared_distances(model: Model, X: Any, n_jobs: int | None = None) -> Floats:
    """From each row to every centre, (n, k). Under the cosine metric, between their unit vectors."""
    return _squared(model, model.transform(X, n_jobs))


class Variance:
    """A variance that is estimated when it is first needed, so that a fit does not pay for it.

    Until then it holds the arguments of `estimate_variance`. A pickle or a copy holds only the number.
    """

    def __init__(self, value_or_sample: float | tuple[Model, Matrix, Floats]) -> None:
        self._state = value_or_sample

    @property
    def value(self) -> float:
        state = self._state
        if isinstance(state, tuple):
            state = self._state = estimate_variance(*state)
        return state

    def __reduce__(self) -> tuple[Any, ...]:
        return Variance, (self.value,)


def estimate_variance(model: Model, X: Any, weights: Floats | None = None) -> float:
    """The mean squared offset of the rows from their centres, each towards that centre's nearest neighbour."""
    if len(model.centers) == 1 or not X.shape[0]:
        return variance_without_rows(model)
    labels, to_own = model.assign(X)
    used, positions = np.unique(labels, return_inverse=True)
    neighbours, spacings = _neighbours(model, model.centers[used])
    neighbours, spacings = neighbours[positions], spacings[positions]
    counted = (spacings > 0) * (1.0 if weights is None else weights)  # two equal centres have no line between them
    if not counted.any():
        return 0.0
    to_neighbour = model.squared_distances(X, neighbours)
    offsets = (to_own + spacings - to_neighbour) / (2 * np.sqrt(np.where(spacings > 0, spacings, 1)))  # law of cosines
    return float(np.average(offsets**2, weights=counted))


def variance_without_rows(model: Model) -> float:
    """For centres that came with no rows: the variance of rows spread evenly between typical neighbouring centres."""
    k = len(model.centers)
    if k == 1:
        return 0.0
    _, spacings = _neighbours(model, model.centers[:: -(-k // _MAX_SAMPLED_CENTERS)])
    return float(np.median(spacings)) / 12


def _neighbours(model: Model, centers: Floats) -> tuple[Ints, Floats]:
    """The nearest other centre of some of the model's centres, and the squared distance to it."""
    labels, distances = model.nearest(centers, 2)
    return labels[:, 1], _squared(model, distances[:, 1])


def _squared(model: Model, distances: Any) -> Floats:
    return METRICS[model.metric].squared(distances)
