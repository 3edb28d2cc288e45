"""Clusterings for every k in a range, from one fit with too many clusters.

Each is made from the one above it by Ward's merge (1963) and a few Lloyd iterations. That ends in far fewer poor local
optima than splitting upwards does.
"""

from typing import NamedTuple

import numpy as np

from kentroid.algorithms.lloyd import LloydSettings, converge
from kentroid.algorithms.seeding import greedy_kmeans_plusplus, rough_centers
from kentroid.core.options import Options
from kentroid.core.types import Floats
from kentroid.kernels import ward
from kentroid.selection.rounding import Rounding
from kentroid.selection.separation import SeparationTest, center_distances
from kentroid.sources.base import MemorySource, Source
from kentroid.tally import Tally

FEW_ITERATIONS = LloydSettings(max_iter=8, tol=1e-4)  # a merge moves few rows, and later levels go on improving them
DEFAULT_MAX_K = 128  # the largest k that is looked for, unless the user names a limit
_PROMISING = 0.1  # the mean separation from which every smaller k deserves a look
_ROWS_PER_CLUSTER = 40  # in the sample, when the user names a large limit
_GUIDE_CLUSTERS = 16  # rough centres by which the sample is drawn
_SAMPLE_SLACK = 4 / 3  # a sample that is hardly smaller than the rows would not repay its drawing
_SKIP = 0.75  # k shrinks by this factor at a time while nothing is separated; clusters show over a wider span than that


class PathLevel(NamedTuple):
    centers: Floats  # (k, d)
    means: Floats  # the same, but under the cosine metric shorter than 1
    weights: Floats  # (k,)
    between: Floats  # (k, k), squared distances between the means
    separation: Floats  # (k,), see `Borders.scores`
    silhouette: float
    inertia: float  # in squared Euclidean distances, under any metric

    @property
    def k(self) -> int:
        return len(self.centers)


def rows_for_path(source: Source, limit: int, options: Options, rng: np.random.Generator) -> MemorySource:
    """All the rows if they are few. Otherwise a coreset, which keeps small, distant groups."""
    size = max(options.resolved_effort.rows_to_choose_k, _ROWS_PER_CLUSTER * limit)
    return source.sample_if_large(
        size, max(limit, DEFAULT_MAX_K), rng, _SAMPLE_SLACK, lambda: rough_centers(source, _GUIDE_CLUSTERS, size, rng)
    )


def means_of(rows: MemorySource, centers: Floats, tally: Tally) -> Floats:
    """The clusters' plain means (k, d). Under the cosine metric they are not scaled to length 1, as centres are."""
    if rows.metric.centers_are_means:
        return tally.means(centers, rows.space)
    return tally.sums / np.maximum(tally.weights, 1e-300)[:, None]


class MergePath:
    def __init__(self, rows: MemorySource, rng: np.random.Generator, rounding: Rounding | None = None) -> None:
        self._rows = rows
        self._rng = rng
        self._test = SeparationTest(rows, rounding)

    def solutions(self, at_least: int, at_most: int) -> list[PathLevel]:
        """One for each k from 1, with inertia that never rises. They end early if every row lies on a centre.

        They reach `at_least`, and go on towards `at_most` only as far as some clusters are separated.
        """
        solution = self._refined(greedy_kmeans_plusplus(self._rows, at_most, self._rng))
        while solution.k > at_least and not _promising(solution):
            lower = self._merged(solution, max(int(solution.k * _SKIP), at_least))
            if _promising(lower):
                break
            solution = lower
        path = [solution]
        while path[-1].k > 1:
            path.append(self._merged(path[-1], path[-1].k - 1))
        path.reverse()
        for k in range(1, len(path)):
            below = path[k - 1]
            if below.inertia and (path[k].inertia > below.inertia or not path[k].weights.all()):
                path[k] = self._grown(below)
            if not (below.inertia and path[k].weights.all()):  # every row lies on a centre, but for rounding
                return [*path[: k - 1], below._replace(inertia=0.0)]
        return path

    def _refined(self, start: Floats) -> PathLevel:
        rows = self._rows
        state = converge(rows, start, FEW_ITERATIONS)
        centers = state.centers
        means = centers if rows.metric.centers_are_means else means_of(rows, centers, state.tally)
        between = center_distances(means, rows.space.scale)
        inertia = rows.approximate_inertia(centers, state.tally)
        borders = self._test.borders(means, between)
        weights = state.tally.weights.copy()
        return PathLevel(centers, means, weights, between, borders.scores(), borders.silhouette, inertia)

    def _merged(self, solution: PathLevel, k: int) -> PathLevel:
        means = solution.means.copy()
        weights = solution.weights / solution.weights.max()
        ward.merge_clusters(means, weights, solution.between.copy(), solution.k - k)
        kept = np.flatnonzero(weights >= 0)  # a cluster that was merged away weighs -1
        if solution.centers is self._rows.swept_centers:
            self._rows.reindex(kept)
        return self._refined(self._rows.metric.project(means[kept], solution.centers[kept]))

    def _grown(self, solution: PathLevel) -> PathLevel:
        """With one more centre, on the farthest row, which cannot be worse."""
        self._rows.sweep(solution.centers)
        farthest = self._rows.farthest_rows(solution.centers, 1).rows
        return self._refined(np.concatenate([solution.centers, farthest]))


def _promising(solution: PathLevel) -> bool:
    return bool(solution.separation.sum() >= _PROMISING * solution.k)
