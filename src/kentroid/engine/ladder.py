"""Centres for every k in a range, each set made from its neighbour."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kentroid.core.loop import Rules, lloyd, rough_inertia
from kentroid.core.types import Floats
from kentroid.engine.seeding import greedy
from kentroid.kernels import valleys
from kentroid.sources.base import Memory

_RULES = Rules(max_iter=8, tol=1e-4)


class Rung(NamedTuple):
    centers: Floats  # (k, d)
    weights: Floats  # (k,)
    apart: Floats  # (k, k), squared distances between the centres; infinite from each to itself
    inertia: float


def settle(rows: Memory, centers: Floats) -> Rung:
    *_, state = lloyd(rows, centers, _RULES)
    centers, apart = state.centers, np.empty((len(centers), len(centers)))
    valleys.spacing(centers, rows.space.scale, apart)
    return Rung(centers, state.tally.weights.copy(), apart, rough_inertia(rows, centers, state.tally))


def merged(rows: Memory, rung: Rung) -> Rung:
    """One cluster fewer: join the two that cost least to join, by Ward's measure."""
    k, weights = len(rung.centers), np.maximum(rung.weights, 1e-300)
    i, j = sorted(divmod(int((rung.apart / (1 / weights[:, None] + 1 / weights)).argmin()), k))
    kept = np.flatnonzero(np.arange(k) != j)
    centers = rung.centers[kept]
    centers[i] += (rung.centers[j] - centers[i]) * (weights[j] / (weights[i] + weights[j]))
    rows.rearrange(kept)
    return settle(rows, centers)


def descend(rows: Memory, top: int, rng: np.random.Generator) -> Iterator[Rung]:
    rung = settle(rows, greedy(rows.block, top, rng))
    yield rung
    while len(rung.centers) > 1:
        rung = merged(rows, rung)
        yield rung
