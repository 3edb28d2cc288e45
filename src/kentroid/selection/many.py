"""Choosing among thousands of clusters, where scoring every k would take time in k squared.

A few numbers spread evenly on a log scale are fitted, and the intervals beside the best are halved until they are
short. The score is the simplified silhouette (Hruschka, de Castro and Campello, 2004), which measures distances to
centres in place of distances to rows.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.algorithms.lloyd import LloydSettings
from kentroid.algorithms.training import Trainer
from kentroid.core.efforts import QUICK_TRAINING, SampleSize
from kentroid.core.types import Floats
from kentroid.model import Model
from kentroid.sources.base import MemorySource, Source

RESOLUTION = 0.01  # the search ends when the numbers tried next to the best are within this share of it
_FIRST_NUMBERS = 7
_SAMPLE = SampleSize(6000, 40)
_SAMPLE_SLACK = 2


class RangeResult(NamedTuple):
    k: int
    centers: Floats  # (k, d)
    scores: dict[int, float]  # of each k that was tried, in rising order
    inertia: dict[int, float]


def search_range(source: Source, low: int, high: int, rng: np.random.Generator) -> RangeResult:
    """The best k from `low` to `high`. Both must be from 2 to the number of rows."""
    rows = source.sample_if_large(_SAMPLE.for_clusters(high), high, rng, _SAMPLE_SLACK)
    trainer = Trainer(QUICK_TRAINING, LloydSettings(), rng)
    scores: dict[int, float] = {}
    inertia: dict[int, float] = {}
    best = np.empty((0, 0))
    untried = np.unique(np.geomspace(low, high, _FIRST_NUMBERS).round().astype(int)).tolist()
    while untried:
        for k in untried:
            centers = trainer.from_tree(rows, k).centers
            scores[k], inertia[k] = _silhouette_and_inertia(rows, centers)
            if not len(best) or (scores[k], -k) > (scores[len(best)], -len(best)):
                best = centers
        untried = _midpoints_beside(len(best), sorted(scores))
    return RangeResult(len(best), best, dict(sorted(scores.items())), dict(sorted(inertia.items())))


def _midpoints_beside(k: int, tried: list[int]) -> list[int]:
    place = tried.index(k)
    neighbors = tried[max(place - 1, 0) : place + 2]
    return [round(math.sqrt(k * other)) for other in neighbors if abs(other - k) > max(RESOLUTION * k, 1)]


def _silhouette_and_inertia(rows: MemorySource, centers: Floats) -> tuple[float, float]:
    """A row is measured against the mean of the other rows in its cluster. Otherwise tiny clusters would score best."""
    weights = rows.row_weights()
    labels, distances = Model(centers, rows.space.scale, rows.metric.name).nearest(rows.matrix, 2, rows.threads)
    losses = distances if rows.metric.normalizes_rows else np.square(distances)
    own, other = np.sqrt(losses).T
    sizes = np.bincount(labels[:, 0], weights > 0)[labels[:, 0]]
    own = own * sizes / np.maximum(sizes - 1, 1)
    larger = np.maximum(own, other)
    silhouettes = np.divide(other - own, larger, out=np.zeros(len(own)), where=(sizes > 1) & (larger > 0))
    return float(np.average(silhouettes, weights=weights)), float((weights * losses[:, 0]).sum())
