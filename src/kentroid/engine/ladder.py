"""Clusters for every k in a range, each set made from its neighbour by the one loop."""

from typing import NamedTuple

import numpy as np

from kentroid.core.loop import Rules, lloyd, rough_inertia
from kentroid.core.types import Floats
from kentroid.engine.seeding import greedy
from kentroid.engine.separation import Gauge, spacing
from kentroid.kernels import joining
from kentroid.sources.base import Memory

_RULES = Rules(max_iter=8, tol=1e-4)
_ALWAYS = 12  # no k up to this is skipped
_PROMISING = 0.1  # the mean standing from which each k deserves a look


class Rung(NamedTuple):
    centers: Floats  # (k, d)
    weights: Floats  # (k,)
    apart: Floats  # (k, k), squared distances between the centres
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
            if not rungs[k - 1].inertia or not rungs[k].weights.all():
                return rungs[:k]
            if rungs[k].inertia > rungs[k - 1].inertia:
                rungs[k] = self._grown(rungs[k - 1])
        return rungs

    def _settled(self, centers: Floats) -> Rung:
        *_, state = lloyd(self._rows, centers, _RULES)
        centers, apart = state.centers, spacing(state.centers, self._rows.space.scale)
        self._swept = centers
        inertia = rough_inertia(self._rows, centers, state.tally)
        return Rung(centers, state.tally.weights.copy(), apart, self._gauge.standing(centers, apart), inertia)

    def _joined(self, rung: Rung, k: int) -> Rung:
        centers, weights = rung.centers.copy(), rung.weights / rung.weights.max()
        joining.join(centers, weights, rung.apart.copy(), rung.k - k)
        kept = np.flatnonzero(weights >= 0)
        centers = centers[kept]
        if self._rows.cosine:
            lengths = np.sqrt(np.vecdot(centers, centers))[:, None]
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
