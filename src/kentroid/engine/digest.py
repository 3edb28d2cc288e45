"""A small weighted sample that stands for all the rows of a stream, in whatever order they come.

A row is kept with a chance that grows with its distance from some rough centres, and is weighted by the inverse of
that chance. So a group that comes late is kept whole until the centres have caught up with it. Whenever the sample
has doubled, the centres are placed afresh and it is thinned by the same rule.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.kinds import block_of, stacked
from kentroid.core.space import Space, Summary
from kentroid.core.types import Floats, Matrix
from kentroid.engine.model import Model
from kentroid.engine.seeding import plus_plus
from kentroid.sources.base import Memory

_EACH = 256  # rows kept for each cluster; centres from n rows each add about 1/n to the inertia
_LEAST = 8192
_BATCH = 16384  # rows taken in at a time, so that it does not matter how the stream is cut


class Odds(NamedTuple):
    """A row's chance is its weight times `rate * squared distance + floors[label]`, or 1."""

    rough: Model
    rate: float
    floors: Floats


class Sample(Memory):
    """Weighted rows, whose z-scores are those of all the rows that they stand for."""

    def __init__(self, X: Matrix, weights: Floats, cosine: bool, threads: int, whole: Summary) -> None:
        super().__init__(X, weights, cosine, threads)
        self._whole = whole

    def open(self, standardize: bool) -> None:
        own, whole = self.block.describe(), self._whole
        scatter = whole.scatter * (own.weight / whole.weight)
        self.enter(Space.of(replace(own, scatter=scatter), standardize, self.cosine))


class Digest:
    def __init__(self, k: int, standardize: bool, cosine: bool, rng: np.random.Generator) -> None:
        self._k, self._size = k, max(_EACH * k, _LEAST)
        self._standardize, self._cosine, self._rng = standardize, cosine, rng
        self._kept: list[tuple[Matrix, Floats]] = []
        self._waiting: list[tuple[Matrix, Floats]] = []
        self._held = self._queued = 0  # rows in each of those
        self._summary: Summary | None = None  # of the rows taken in
        self._odds: Odds | None = None

    def add(self, X: Matrix, weights: Floats, threads: int) -> None:
        """Take in finite rows that all have weight. Nobody may change them afterwards."""
        start, n = 0, X.shape[0]
        while self._queued + n - start >= _BATCH:
            end = start + _BATCH - self._queued
            batch = _joined([*self._waiting, (X[start:end], weights[start:end])])
            self._waiting, self._queued, start = [], 0, end
            self._take_in(*batch, threads)
        if start < n:
            self._waiting.append((X[start:].copy(), weights[start:].copy()) if start else (X, weights))
            self._queued += n - start

    def assume(self, centers: Floats, weights: Floats, summary: Summary) -> None:
        """Begin with centres, which stand for rows that are no longer at hand."""
        self._kept, self._held, self._summary = [(centers, weights)], len(centers), summary

    @property
    def rows(self) -> int:
        return self._held + self._queued

    def sample(self, threads: int) -> Sample:
        """All that is known, not yet opened."""
        summary = (
            self._with(block_of(*_joined(self._waiting), self._cosine, threads)) if self._queued else self._summary
        )
        assert summary is not None
        return Sample(*_joined(self._kept + self._waiting), self._cosine, threads, summary)

    def _with(self, block: Block) -> Summary:
        return block.describe() if self._summary is None else self._summary + block.describe()

    def _take_in(self, X: Matrix, weights: Floats, threads: int) -> None:
        self._summary = self._with(block_of(X, weights, self._cosine, threads))
        if self._odds and self._standardize and self._rescaled(self._odds.rough, self._summary):
            self._odds = None
        if self._odds:
            labels, distances = self._odds.rough.nearest(X, 1, threads)
            self._keep(X, weights, self._odds, labels[:, 0], self._squares(distances[:, 0]))
        else:
            self._kept.append((X.copy(), weights.copy()))
            self._held += len(weights)
        if self._held > 2 * self._size:
            self._thin(threads)

    def _squares(self, distances: Floats) -> Floats:
        return 2 * distances if self._cosine else np.square(distances)

    def _rescaled(self, rough: Model, summary: Summary) -> bool:
        """Whether some column now counts for much more or less than when the rough centres were placed."""
        assert rough.scale is not None
        scale = Space.of(summary, True, False).scale
        return bool((np.maximum(scale, rough.scale) > 2 * np.minimum(scale, rough.scale)).any())

    def _keep(self, X: Matrix, weights: Floats, odds: Odds, labels: Matrix, squares: Floats) -> None:
        with np.errstate(over="ignore"):
            chances = np.minimum(weights * (odds.rate * squares + odds.floors[labels]), 1)
        index = np.flatnonzero(self._rng.random(len(chances)) < chances)
        if len(index):
            self._kept.append((X[index], weights[index] / chances[index]))
            self._held += len(index)

    def _thin(self, threads: int) -> None:
        assert self._summary is not None
        X, weights = _joined(self._kept)
        rows, size = Sample(X, weights, self._cosine, threads, self._summary), self._size
        rows.open(self._standardize)
        centers = plus_plus(rows, self._k, self._rng)
        by_cluster, squares = rows.sweep(centers).weights, rows.block.squares(centers)
        floors = 0.5 / by_cluster.sum() + 0.1 / self._k / np.where(by_cluster > 0, by_cluster, np.inf)
        rough = Model(
            centers, rows.space.scale if self._standardize else None, "cosine" if self._cosine else "euclidean"
        )
        self._odds = Odds(rough, 0.4 * size / max(float(weights @ squares), 1e-290), size * floors)
        self._kept, self._held = [], 0
        self._keep(X, weights, self._odds, rows.labels(), squares)


def _joined(pieces: list[tuple[Matrix, Floats]]) -> tuple[Matrix, Floats]:
    return stacked([X for X, _ in pieces]), np.concatenate([weights for _, weights in pieces])
