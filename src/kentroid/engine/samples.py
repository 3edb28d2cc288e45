"""Single steps of the engine on a sample in memory, for a caller that chooses k and learns a distance by itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.algorithms.lloyd import converge
from kentroid.algorithms.seeding import greedy_kmeans_plusplus
from kentroid.core.host import thread_count
from kentroid.core.metric import EUCLIDEAN, METRICS
from kentroid.core.options import Options
from kentroid.core.types import Floats, Ints
from kentroid.inputs.arrays import as_matrix
from kentroid.selection.merge_path import FEW_ITERATIONS, MergePath, PathLevel, means_of, rows_for_path
from kentroid.selection.rounding import Rounding
from kentroid.selection.separation import Borders, SeparationTest, center_distances
from kentroid.sources.base import MemorySource


def rough_labels(X: Floats, weights: Floats, start: int | Floats, rng: np.random.Generator, restarts: int = 1) -> Ints:
    """Labels after a few Lloyd iterations, from the centres `start`, or the best of several seedings of that many."""
    rows = MemorySource.of(X, weights, EUCLIDEAN, 1).open(standardize=False)
    runs = []
    for _ in range(restarts):
        centers = greedy_kmeans_plusplus(rows, start, rng) if isinstance(start, int) else start
        state = converge(rows, centers, FEW_ITERATIONS)
        if restarts == 1:
            return rows.labels()
        runs.append((rows.approximate_inertia(state.centers, state.tally), rows.labels().copy()))
    return min(runs, key=lambda run: run[0])[1]


def merge_path(
    X: NDArray[Any],
    weights: Floats,
    rounding: Rounding,
    reach: tuple[int, int],
    options: Options,
    rng: np.random.Generator,
) -> list[PathLevel]:
    """See `MergePath.solutions`, whose two limits are `reach`. Here inertia is in the units of the options' metric."""
    at_least, at_most = reach
    rows = rows_for_path(_opened(X, weights, options), at_least, options, rng)
    at_most = min(at_most, int(np.count_nonzero(rows.row_weights())))
    solutions = MergePath(rows, rng, rounding).solutions(at_least, at_most)
    return [solution._replace(inertia=rows.metric.loss(solution.inertia)) for solution in solutions]


def borders(X: NDArray[Any], weights: Floats, rounding: Rounding, centers: Floats, options: Options) -> Borders:
    """The test of separation, with each row in the cluster of its nearest centre."""
    rows = _opened(X, weights, options)
    means = means_of(rows, centers, rows.sweep(centers))
    return SeparationTest(rows, rounding).borders(means, center_distances(means, rows.space.scale))


def _opened(X: NDArray[Any], weights: Floats, options: Options) -> MemorySource:
    rows = MemorySource.of(as_matrix(X), weights, METRICS[options.metric], thread_count(options.n_jobs))
    return rows.open(options.standardize)
