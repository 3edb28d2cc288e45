"""k-means as a textbook has it: slow, obvious, in float64, and importing nothing of ours."""

import math

import numpy as np


def seen(X, weights=None, cosine=False):
    """Rows and weights as float64. Under the cosine metric rows have length 1, and a row of zeros has no weight."""
    X = np.array(X, np.float64, order="C")
    weights = np.ones(len(X)) if weights is None else np.array(weights, np.float64)
    if cosine:
        lengths = np.array([math.hypot(*row) for row in X])
        X, weights = X / np.where(lengths > 0, lengths, 1)[:, None], np.where(lengths > 0, weights, 0)
    return X, weights


def mean(X, weights):
    """The weighted mean, taken about the heaviest row so that a common offset costs no digits."""
    X, weights = X[weights > 0], weights[weights > 0]
    anchor = X[weights.argmax()]
    return anchor + weights @ (X - anchor) / weights.sum()


def z_scale(X, weights):
    """One over each column's population deviation, or 0 for a constant column."""
    X, weights = X[weights > 0], weights[weights > 0]
    X = X - X[0]
    deviations = np.sqrt(weights @ (X - mean(X, weights)) ** 2 / weights.sum())
    return np.array([1 / deviation if deviation else 0.0 for deviation in deviations])


def squares(X, centers, scale=1.0):
    """The squared distance from each row to each centre, (n, k)."""
    X = np.ascontiguousarray(X, np.float64)
    return np.column_stack([(((X - center) * scale) ** 2).sum(axis=1) for center in np.asarray(centers, np.float64)])


def assign(X, centers, scale=1.0):
    """Each row's nearest centre; the lowest on a tie."""
    return squares(X, centers, scale).argmin(axis=1)


def has_cheaper_assignment(costs, labels, limits, tolerance):
    """Whether moving rows could lower the total of `costs` (n, k) within `limits` (2, k).

    That is so if the residual graph has a negative cycle, which Floyd and Warshall's algorithm finds. Its nodes are the
    clusters, and a hub through which a cluster with room can grow while one with rows to spare shrinks.
    """
    k = costs.shape[1]
    extra = costs - costs[np.arange(len(labels)), labels, None]
    sizes = np.bincount(labels, minlength=k)
    paths = np.full((k + 1, k + 1), np.inf)
    for a in np.flatnonzero(sizes):
        paths[a, :k] = extra[labels == a].min(axis=0) + tolerance
    paths[:k, k] = np.where(sizes < limits[1], 0, np.inf)
    paths[k, :k] = np.where(sizes > limits[0], 0, np.inf)
    for via in range(k + 1):
        paths = np.minimum(paths, paths[:, via, None] + paths[via])
    return bool((np.diag(paths) < 0).any())


def inertia(X, centers, weights=None, scale=1.0):
    nearest = squares(X, centers, scale).min(axis=1)
    return math.fsum(nearest if weights is None else weights[weights > 0] * nearest[weights > 0])


def move(X, weights, labels, centers, cosine=False):
    """Each centre at the mean of its rows. One with no rows stays."""
    moved = np.array(centers, np.float64)
    for j in np.unique(labels[weights > 0]):
        middle = mean(X[labels == j], weights[labels == j])
        if not cosine:
            moved[j] = middle
        elif (length := math.hypot(*middle)) > 1e-12:
            moved[j] = middle / length
    return moved


def lloyd(X, centers, weights=None, standardize=False, cosine=False):
    """Assign and move until no row changes cluster. Return the centres and labels of every step."""
    X, weights = seen(X, weights, cosine)
    scale = z_scale(X, weights) if standardize else 1.0
    centers, _ = seen(centers, cosine=cosine)
    steps = [(centers, assign(X, centers, scale))]
    while len(steps) == 1 or (steps[-1][1] != steps[-2][1])[weights > 0].any():
        centers = move(X, weights, steps[-1][1], centers, cosine)
        steps.append((centers, assign(X, centers, scale)))
    return steps
