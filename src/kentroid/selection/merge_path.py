"""Clusters for every k in a range: from many down to one, by Ward's merges (1963) and a few Lloyd iterations each."""

from typing import NamedTuple

import numpy as np

from kentroid.algorithms.lloyd import LloydSettings, approximate_inertia, converge
from kentroid.algorithms.seeding import greedy_kmeans_plusplus
from kentroid.core.types import Floats
from kentroid.kernels import ward
from kentroid.selection.separation import SeparationTest, spacing
from kentroid.sources.base import MemorySource

_SETTINGS = LloydSettings(max_iter=8, tol=1e-4)
_ALWAYS = 12  # no k up to this is skipped
_PROMISING = 0.1  # the mean standing from which each k deserves a look


class Level(NamedTuple):
    centers: Floats  # (k, d)
    means: Floats  # the same, but under the cosine metric shorter than 1
    weights: Floats  # (k,)
    apart: Floats  # (k, k), squared distances between the means
    standing: Floats  # (k,), see `SeparationTest.standing`
    inertia: float

    @property
    def k(self) -> int:
        return len(self.centers)


class MergePath:
    """Starts from too many clusters and joins them, which strands far fewer centres than splitting does."""

    def __init__(self, rows: MemorySource, rng: np.random.Generator) -> None:
        self._rows, self._rng, self._separation = rows, rng, SeparationTest(rows, rng)
        self._swept: Floats | None = None  # the centres that the rows' labels and bounds refer to

    def levels(self, top: int, skipping: bool) -> list[Level]:
        """For k from 1 to `top`, or to the number of different rows. Inertia never rises along them.

        With `skipping` they stop short of the k at which hardly any cluster stands apart.
        """
        level = self._settled(greedy_kmeans_plusplus(self._rows, top, self._rng))
        while skipping and level.k > _ALWAYS + 2 and not _promising(level):
            lower = self._joined(level, max(level.k * 3 // 4, _ALWAYS + 2))
            if _promising(lower):
                break
            level = lower
        levels = [level]
        while levels[-1].k > 1:
            levels.append(self._joined(levels[-1], levels[-1].k - 1))
        levels.reverse()
        for k in range(1, len(levels)):
            below = levels[k - 1]
            if below.inertia and (levels[k].inertia > below.inertia or not levels[k].weights.all()):
                levels[k] = self._grown(below)
            if not (below.inertia and levels[k].weights.all()):  # every row lies on a centre, but for rounding
                return [*levels[: k - 1], below._replace(inertia=0.0)]
        return levels

    def _settled(self, centers: Floats) -> Level:
        state = converge(self._rows, centers, _SETTINGS)
        self._swept = centers = state.centers
        weights = state.tally.weights.copy()
        means = centers
        if not self._rows.metric.centers_are_means:
            means = state.tally.sums / np.maximum(weights, 1e-300)[:, None]
        apart, inertia = spacing(means, self._rows.space.scale), approximate_inertia(self._rows, centers, state.tally)
        return Level(centers, means, weights, apart, self._separation.standing(means, apart), inertia)

    def _joined(self, level: Level, k: int) -> Level:
        means, weights = level.means.copy(), level.weights / level.weights.max()
        ward.merge_clusters(means, weights, level.apart.copy(), level.k - k)
        kept = np.flatnonzero(weights >= 0)
        centers = self._rows.metric.project(means[kept], level.centers[kept])
        if level.centers is self._swept:
            self._rows.reindex(kept)
        return self._settled(centers)

    def _grown(self, level: Level) -> Level:
        """With one more centre, on the farthest row, which cannot be worse."""
        self._rows.sweep(level.centers)
        return self._settled(np.concatenate([level.centers, self._rows.farthest_rows(level.centers, 1).rows]))


def _promising(level: Level) -> bool:
    return bool(level.standing.sum() >= _PROMISING * level.k)
