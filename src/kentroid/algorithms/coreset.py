"""A streaming coreset: a small weighted sample whose inertia, for any centres, estimates that of the whole stream.

Rows are kept by sensitivity sampling (see `sources.sensitivity`) against some rough centres. A group that comes late
is far from those centres, so it is kept whole until they have caught up. Whenever the sample has doubled it is reduced
by the same rule, as in merge-and-reduce (Har-Peled and Mazumdar, 2004), after seeding again if the rough centres no
longer fit.

The constants were tuned on benchmarks/scale.py.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.algorithms.seeding import greedy_kmeans_plusplus, kmeans_plusplus
from kentroid.core.dots import dots
from kentroid.core.efforts import SampleSize
from kentroid.core.metric import Metric
from kentroid.core.space import ColumnStats, Space
from kentroid.core.types import Floats, Ints, Matrix
from kentroid.inputs.arrays import stack_rows, take_rows
from kentroid.model import Model
from kentroid.sources.base import MemorySource
from kentroid.sources.sensitivity import Sensitivities

_ROWS_PER_CLUSTER = 256  # a mean of m rows adds about 1/m to its cluster's inertia
_MIN_ROWS = 8192
_BATCH_ROWS = 16384  # rows are taken in fixed batches, so that the result does not depend on how the stream is cut
_MAX_ERROR_GROWTH = 1.25  # the rough centres are replaced once the mean squared distance has grown this many times
_MAX_SCALE_CHANGE = 2  # or, when standardizing, once a column's standard deviation has changed this many times

# Sensitivities need only a coarse clustering, seeded on a small uniform sample.
_MIN_GUIDE_CENTERS = 16
_CLUSTERS_PER_GUIDE_CENTER = 16
_CHEAP_GUIDE = 1200  # centres * (columns + 4). In few columns more centres cost little, and make a better sample
_GUIDE_SAMPLE = SampleSize(1000, 10)
_GUIDE_LOCAL_TRIALS = 4
_MAX_MISSED_RANGE = 2  # that sample is used only if the rows span at most this many times what it does

_Piece = tuple[Matrix, Floats]  # rows (n, d) and their weights (n,)


class _Sampler(NamedTuple):
    model: Model  # the rough centres
    mean_error: float  # the mean squared distance to them when they were seeded
    sensitivities: Sensitivities


class StreamingCoreset:
    def __init__(self, k: int, standardize: bool, metric: Metric, threads: int, rng: np.random.Generator) -> None:
        self._k = k
        self._size = max(_ROWS_PER_CLUSTER * k, _MIN_ROWS)  # after a reduction
        self._standardize = standardize
        self._metric = metric
        self._threads = threads
        self._rng = rng
        self._kept: list[_Piece] = []
        self._n_kept = 0
        self._pending: list[_Piece] = []  # the start of the next batch
        self._n_pending = 0
        self._population: ColumnStats | None = None  # of all the batches so far; only when standardizing
        self._sampler: _Sampler | None = None  # until there is one, every row is kept

    @property
    def n_rows(self) -> int:
        return self._n_kept + self._n_pending

    @property
    def rough_centers(self) -> Floats | None:
        """The centres by which rows are being sampled, once there are any."""
        return None if self._sampler is None else self._sampler.model.centers

    def start_from(self, centers: Floats, weights: Floats, population: ColumnStats) -> None:
        """Begin with weighted centres (k, d), which stand for a `population` of rows that is no longer at hand."""
        self._keep(centers, weights)
        self._population = population if self._standardize else None

    def add(self, X: Matrix, weights: Floats) -> None:
        """Take in finite rows (n, d) of positive weight (n,). The caller must not change the arrays afterwards."""
        n = X.shape[0]
        start = 0
        while self._n_pending + n - start >= _BATCH_ROWS:
            end = start + _BATCH_ROWS - self._n_pending
            batch = _join([*self._pending, (X[start:end], weights[start:end])])
            self._pending = []
            self._n_pending = 0
            self._add_batch(*batch)
            start = end
        if start < n:
            # A slice is copied, since it would keep the whole piece in memory.
            self._pending.append((X[start:].copy(), weights[start:].copy()) if start else (X, weights))
            self._n_pending += n - start

    def source(self) -> MemorySource:
        """The coreset and the pending rows, opened in the space of the whole stream."""
        population = self._population
        if self._standardize and self._pending:
            population = self._population_with(*_join(self._pending))
        return self._source_of(*_join(self._kept + self._pending)).open(self._standardize, population)

    def _source_of(self, X: Matrix, weights: Floats) -> MemorySource:
        return MemorySource.of(X, weights, self._metric, self._threads)

    def _population_with(self, X: Matrix, weights: Floats) -> ColumnStats:
        stats = self._source_of(X, weights).column_stats()
        return stats if self._population is None else self._population + stats

    def _add_batch(self, X: Matrix, weights: Floats) -> None:
        if self._standardize:
            self._population = self._population_with(X, weights)
            if self._sampler and self._scale_has_changed(self._sampler.model, self._population):
                self._sampler = None
        if self._sampler:
            self._keep_sample(X, weights, self._sampler, *self._sampler.model.assign(X, self._threads))
        else:
            self._keep(X, weights)
        if self._n_kept > 2 * self._size:
            self._reduce()

    def _scale_has_changed(self, model: Model, population: ColumnStats) -> bool:
        assert model.scale is not None
        scale = Space.of(population, True, self._metric).scale
        return bool((np.maximum(scale, model.scale) > _MAX_SCALE_CHANGE * np.minimum(scale, model.scale)).any())

    def _keep(self, X: Matrix, weights: Floats) -> None:
        if len(weights):
            self._kept.append((X, weights))
            self._n_kept += len(weights)

    def _keep_sample(self, X: Matrix, weights: Floats, sampler: _Sampler, labels: Ints, squared: Floats) -> None:
        index, new_weights = sampler.sensitivities.draw(labels, squared, weights, self._rng)
        self._keep(take_rows(X, index), new_weights)

    def _reduce(self) -> None:
        """Sample the kept rows down to the target size, and set the probabilities for the batches to come."""
        X, weights = _join(self._kept)
        total_weight = float(weights.sum())
        still_fits = False
        if self._sampler:
            model, mean_error, _ = self._sampler
            labels, squared = model.assign(X, self._threads)
            still_fits = dots(weights, squared) <= _MAX_ERROR_GROWTH * mean_error * total_weight
        if not still_fits:
            rows = self._source_of(X, weights).open(self._standardize, self._population)
            scale = rows.space.scale if self._standardize else None
            model = Model(guide_centers(rows, self._k, self._rng), scale, self._metric.name)
            labels, squared = model.assign(X, self._threads)
            mean_error = float(dots(weights, squared)) / total_weight

        cluster_weights = np.bincount(labels, weights, len(model.centers)).astype(np.float64)
        inertia = float(dots(weights, squared))
        sensitivities = Sensitivities.for_sample(self._size, total_weight, cluster_weights, inertia)
        self._sampler = _Sampler(model, mean_error, sensitivities)
        self._kept = []
        self._n_kept = 0
        self._keep_sample(X, weights, self._sampler, labels, squared)


def guide_centers(rows: MemorySource, k: int, rng: np.random.Generator) -> Floats:
    """Up to `k` rough centres, by which to sample these rows for `k` clusters."""
    count = min(
        k, max(_MIN_GUIDE_CENTERS, k // _CLUSTERS_PER_GUIDE_CENTER, _CHEAP_GUIDE // (len(rows.space.scale) + 4))
    )
    sample = rows.sample_if_large(_GUIDE_SAMPLE.for_clusters(count), count, rng, slack=1)
    if _diagonal(rows.space.columns, rows.space) > _MAX_MISSED_RANGE * _diagonal(sample.column_stats(), rows.space):
        return kmeans_plusplus(rows, count, rng)  # far rows need centres, or they would take up the whole coreset
    return greedy_kmeans_plusplus(sample, count, rng, _GUIDE_LOCAL_TRIALS)


def _diagonal(columns: ColumnStats, space: Space) -> float:
    """Of the box that holds the rows."""
    ranges = (columns.high - columns.low) * space.scale
    return math.sqrt(dots(ranges, ranges))


def _join(pieces: list[_Piece]) -> _Piece:
    rows, weights = zip(*pieces, strict=True)
    return stack_rows(rows), stack_rows(weights)
