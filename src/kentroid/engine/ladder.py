"""Clusters for every k in a range, each set made from its neighbour by the one loop."""

from typing import NamedTuple

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.loop import Rules, last_of, lloyd, rough_inertia
from kentroid.core.types import Floats
from kentroid.engine.seeding import greedy
from kentroid.engine.separation import Gauge, spacing
from kentroid.kernels import ward
from kentroid.sources.base import Memory

_RULES = Rules(max_iter=8, tol=1e-4)
_ALWAYS = 12  # no k up to this is skipped
_PROMISING = 0.1  # the mean standing from which each k deserves a look


class Rung(NamedTuple):
    centers: Floats  # (k, d)
    means: Floats  # the same, but under the cosine metric shorter than 1
    weights: Floats  # (k,)
    apart: Floats  # (k, k), squared distances between the means
    standing: Floats  # (k,), see `Gauge.standing`
    inertia: float

    @property
    def k(self) -> int:
        return len(self.centers)


class Ladder:
    """Starts from too many clusters and joins them, which strands far fewer centres than splitting does."""

    def __init__(self, rows: Memory, rng: np.random.Generator) -> None:
        self._rows, self._rng, self._gauge = rows, rng, Gauge(rows.block, rng)
        self._swept: Floats | None = None  # the centres that the rows' labels and bounds refer to

    def rungs(self, top: int, skipping: bool) -> list[Rung]:
        """For k from 1 to `top`, or to the number of different rows. Inertia never rises along them.

        With `skipping` they stop short of the k at which hardly any cluster stands apart.
        """
        rung = self._settled(greedy(self._rows.block, top, self._rng))
        while skipping and rung.k > _ALWAYS + 2 and not _promising(rung):
            lower = self._joined(rung, max(rung.k * 3 // 4, _ALWAYS + 2))
            if _promising(lower):
                break
            rung = lower
        rungs = [rung]
        while rungs[-1].k > 1:
            rungs.append(self._joined(rungs[-1], rungs[-1].k - 1))
        rungs.reverse()
        for k in range(1, len(rungs)):
            below = rungs[k - 1]
            if below.inertia and (rungs[k].inertia > below.inertia or not rungs[k].weights.all()):
                rungs[k] = self._grown(below)
            if not (below.inertia and rungs[k].weights.all()):  # every row lies on a centre, but for rounding
                return [*rungs[: k - 1], below._replace(inertia=0.0)]
        return rungs

    def _settled(self, centers: Floats) -> Rung:
        state = last_of(lloyd(self._rows, centers, _RULES))
        self._swept = centers = state.centers
        weights = state.tally.weights.copy()
        means = state.tally.sums / np.maximum(weights, 1e-300)[:, None] if self._rows.cosine else centers
        apart, inertia = spacing(means, self._rows.space.scale), rough_inertia(self._rows, centers, state.tally)
        return Rung(centers, means, weights, apart, self._gauge.standing(means, apart), inertia)

    def _joined(self, rung: Rung, k: int) -> Rung:
        means, weights = rung.means.copy(), rung.weights / rung.weights.max()
        ward.merge_clusters(means, weights, rung.apart.copy(), rung.k - k)
        kept = np.flatnonzero(weights >= 0)
        centers = means[kept]
        if self._rows.cosine:
            lengths = np.sqrt(dots(centers, centers))[:, None]
            centers = np.divide(centers, lengths, out=rung.centers[kept], where=lengths > 1e-6)
        if rung.centers is self._swept:
            self._rows.rearrange(kept)
        return self._settled(centers)

    def _grown(self, rung: Rung) -> Rung:
        """With one more centre, on the farthest row, which cannot be worse."""
        self._rows.sweep(rung.centers)
        return self._settled(np.concatenate([rung.centers, self._rows.strays(rung.centers, 1).rows]))


def _promising(rung: Rung) -> bool:
    return bool(rung.standing.sum() >= _PROMISING * rung.k)
