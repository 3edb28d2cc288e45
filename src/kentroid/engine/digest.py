"""A small weighted sample that stands for all the rows of a stream, in whatever order they come.

A row is kept with a chance that grows with its distance from some rough centres, and is weighted by the inverse of
that chance. So a group that comes late is kept whole until the centres have caught up with it. Whenever the sample
has doubled, it is thinned by the same rule, after placing the centres afresh if they no longer suit it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kentroid.blocks.kinds import block_of, stacked
from kentroid.core.dots import dots
from kentroid.core.space import Space, Summary
from kentroid.core.types import Floats, Ints, Matrix
from kentroid.engine.model import Model
from kentroid.engine.seeding import plus_plus
from kentroid.kernels import selection
from kentroid.sources.base import Memory

_EACH = 256  # rows kept for each cluster; centres from n rows each add about 1/n to the inertia
_LEAST = 8192
_BATCH = 16384  # rows taken in at a time, so that it does not matter how the stream is cut


class Odds(NamedTuple):
    """A row's chance is its weight times `rate * squared distance + floors[label]`, or 1."""

    rough: Model
    usual: float  # the mean squared distance when those centres were placed
    rate: float
    floors: Floats


class Sample(Memory):
    """Weighted rows, whose z-scores are those of all the rows that they stand for."""

    def __init__(self, X: Matrix, weights: Floats, cosine: bool, threads: int, whole: Summary | None) -> None:
        super().__init__(X, weights, cosine, threads)
        self._whole = whole

    def open(self, standardize: bool) -> None:
        own, whole = self.block.describe(), self._whole
        if whole:
            own = replace(own, scatter=whole.scatter * (own.weight / whole.weight))
        self.enter(Space.of(own, standardize, self.cosine))


class Digest:
    def __init__(self, k: int, standardize: bool, cosine: bool, rng: np.random.Generator) -> None:
        self._k, self._size = k, max(_EACH * k, _LEAST)
        self._standardize, self._cosine, self._rng = standardize, cosine, rng
        self._kept: list[tuple[Matrix, Floats]] = []
        self._waiting: list[tuple[Matrix, Floats]] = []
        self._held = self._queued = 0  # rows in each of those
        self._summary: Summary | None = None  # of the rows taken in, if z-scores need it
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
        self._kept, self._held, self._summary = (
            [(centers, weights)],
            len(centers),
            summary if self._standardize else None,
        )

    @property
    def rows(self) -> int:
        return self._held + self._queued

    def sample(self, threads: int) -> Sample:
        """All that is known, not yet opened."""
        summary = self._with(*_joined(self._waiting), threads) if self._standardize and self._queued else self._summary
        return Sample(*_joined(self._kept + self._waiting), self._cosine, threads, summary)

    def _with(self, X: Matrix, weights: Floats, threads: int) -> Summary:
        summary = block_of(X, weights, self._cosine, threads).describe()
        return self._summary + summary if self._summary else summary

    def _take_in(self, X: Matrix, weights: Floats, threads: int) -> None:
        if self._standardize:
            self._summary = self._with(X, weights, threads)
        if self._odds and self._summary and self._rescaled(self._odds.rough, self._summary):
            self._odds = None
        if self._odds:
            self._keep(X, weights, self._odds, *self._nearest(self._odds.rough, X, threads))
        else:
            self._kept.append((X.copy(), weights.copy()))
            self._held += len(weights)
        if self._held > 2 * self._size:
            self._thin(threads)

    def _nearest(self, rough: Model, X: Matrix, threads: int) -> tuple[Ints, Floats]:
        labels = rough.predict(X, threads)
        block, squares = block_of(X, None, self._cosine, threads), np.empty(len(labels))
        block.measure(rough.centers, np.ones(block.d) if rough.scale is None else rough.scale, labels, squares)
        return labels, squares

    def _rescaled(self, rough: Model, summary: Summary) -> bool:
        """Whether some column now counts for much more or less than when the rough centres were placed."""
        assert rough.scale is not None
        scale = Space.of(summary, True, False).scale
        return bool((np.maximum(scale, rough.scale) > 2 * np.minimum(scale, rough.scale)).any())

    def _keep(self, X: Matrix, weights: Floats, odds: Odds, labels: Ints, squares: Floats) -> None:
        """Lay the chances end to end, and keep the rows under the teeth of a comb."""
        with np.errstate(over="ignore"):
            selection.sampling_mass(squares, odds.rate, odds.floors, labels)
            chances = np.minimum(np.multiply(squares, weights, out=squares), 1, out=squares)
        total = float(chances.sum())
        teeth = np.arange(self._rng.random(), total)
        if len(teeth):
            index = np.empty(len(teeth), np.int32)
            selection.sample_by_mass(chances, teeth / total, index)
            self._kept.append((X[index], weights[index] / chances[index]))
            self._held += len(index)

    def _thin(self, threads: int) -> None:
        X, weights = _joined(self._kept)
        weight, odds = float(weights.sum()), self._odds
        if odds:
            rough, usual = odds.rough, odds.usual
            labels, squares = self._nearest(rough, X, threads)
        if not odds or dots(weights, squares) > 1.25 * usual * weight:
            rows = Sample(X, weights, self._cosine, threads, self._summary)
            rows.open(self._standardize)
            scale, metric = rows.space.scale if self._standardize else None, "cosine" if self._cosine else "euclidean"
            rough = Model(plus_plus(rows, self._k, self._rng), scale, metric)
            labels, squares = self._nearest(rough, X, threads)
            usual = float(dots(weights, squares)) / weight
        by_cluster, error = np.bincount(labels, weights, self._k), float(dots(weights, squares))
        floors = 0.5 / weight + 0.1 / self._k / np.where(by_cluster > 0, by_cluster, np.inf)
        self._odds = Odds(rough, usual, 0.4 * self._size / max(error, 1e-290), self._size * floors)
        self._kept, self._held = [], 0
        self._keep(X, weights, self._odds, labels, squares)


def _joined(pieces: list[tuple[Matrix, Floats]]) -> tuple[Matrix, Floats]:
    if len(pieces) == 1:
        return pieces[0]
    rows = [X for X, _ in pieces]
    if len({isinstance(X, np.ndarray) for X in rows}) > 1:
        from scipy.sparse import csr_array

        rows = [csr_array(X) for X in rows]
    return stacked(rows), np.concatenate([weights for _, weights in pieces])
