"""Weighted means, covariances and principal axes of a sample."""

import numpy as np

from kentroid.core.types import Floats, Indices, Ints
from kentroid.fitting.randomness import fixed_generator

_OVERSAMPLING = 16  # spare directions for the randomized range finder
_POWER_ITERATIONS = 2


def weights_by_cluster(labels: Ints | Indices, weights: Floats, k: int) -> Floats:
    """Each row's weight in each cluster, (k, n)."""
    table = np.zeros((k, len(labels)))
    table[labels, np.arange(len(labels))] = weights
    return table


def cluster_means(points: Floats, weights: Floats, labels: Ints, previous: Floats) -> Floats:
    """The means of the cells that are present, (k, d). Where a cluster has none, its `previous` value stays."""
    members = weights_by_cluster(labels, weights, len(previous))
    present = ~np.isnan(points)
    totals = members @ present
    sums = members @ np.where(present, points, 0.0)
    return np.divide(sums, totals, out=previous.copy(), where=totals > 0)


def principal_axes(centered: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """At most `count` leading axes as orthonormal columns, (d, m), and the variance along each, (m,).

    Wide rows go through a randomized range finder first (Halko, Martinsson and Tropp, 2011), in time linear in d.
    """
    rows = centered * np.sqrt(weights / weights.sum())[:, None]
    basis = None
    if rows.shape[1] > 2 * count:
        basis = fixed_generator().standard_normal((rows.shape[1], count + _OVERSAMPLING))
        for _ in range(_POWER_ITERATIONS):
            basis = rows.T @ (rows @ basis)
        basis = np.linalg.qr(basis)[0]
        rows = rows @ basis
    variances, axes = np.linalg.eigh(rows.T @ rows)
    variances = variances[::-1][:count].clip(0)
    axes = axes[:, ::-1][:, :count]
    return axes if basis is None else basis @ axes, variances
