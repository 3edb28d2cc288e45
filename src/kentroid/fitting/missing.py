"""Missing values in a sample: imputation for learning, and k-means over the cells that are present."""

from dataclasses import replace

import numpy as np

from kentroid.core.types import Floats
from kentroid.fitting.centers import Centers, incomplete_rows
from kentroid.fitting.moments import cluster_means, principal_axes
from kentroid.fitting.randomness import fixed_generator

_IMPUTATION_AXES = 32
_IMPUTATION_ROUNDS = 12
_SHRINKAGE = 1.0  # an axis with this multiple of the columns' mean variance is trusted by half
_SETTLED = 1e-5  # the mean squared change of a cell, over the columns' mean variance, at which imputation stops
_KPOD_ROUNDS = 10
_KPOD_ROWS = 10_000


def impute(points: Floats, weights: Floats) -> Floats:
    """The rows with each missing cell predicted from the row's other cells.

    This is regularised iterative PCA (Josse and Husson, 2012). It uses no clusters, so it cannot create any: filling
    with the mean gathers incomplete rows in the middle, and filling from centres opens gaps between them.
    """
    if not incomplete_rows(points).any():
        return points
    missing = np.isnan(points)
    means = cluster_means(points, weights, np.zeros(len(points), np.int32), np.zeros((1, points.shape[1])))
    filled = np.where(missing, means, points)
    for _ in range(_IMPUTATION_ROUNDS):
        mean = weights @ filled / weights.sum()
        centered = filled - mean
        axes, variances = principal_axes(centered, weights, _IMPUTATION_AXES)
        typical = variances.sum() / points.shape[1]
        if not typical:
            break
        trust = variances / (variances + _SHRINKAGE * typical)
        predicted = (centered @ axes * trust) @ axes.T + mean
        change = np.square(predicted - filled).mean(where=missing)
        np.copyto(filled, predicted, where=missing)
        if change < _SETTLED * typical:
            break
    return filled


def refine_on_present_cells(points: Floats, weights: Floats, centers: Centers) -> Centers:
    """Lloyd's algorithm on partial distances, whose fixed points are those of k-POD (Chi, Chi and Baraniuk, 2016)."""
    if len(points) > _KPOD_ROWS:
        chosen = fixed_generator().choice(len(points), _KPOD_ROWS, replace=False)
        points, weights = points[chosen], weights[chosen]
    labels = centers.nearest(points, n_jobs=1)
    for _ in range(_KPOD_ROUNDS):
        centers = replace(centers, values=cluster_means(points, weights, labels, centers.values))
        previous, labels = labels, centers.nearest(points, n_jobs=1)
        if np.array_equal(labels, previous):
            break
    return centers
