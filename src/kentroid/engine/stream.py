"""`partial_fit`: clustering rows that are seen once.

Pieces go into a streaming coreset, and centres are fitted to the coreset when they are asked for. Unlike mini-batch
k-means, the result does not depend on the order of the rows or on the size of the pieces.

The constants were tuned on benchmarks/scale.py.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.algorithms.coreset import StreamingCoreset, guide_centers
from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, converge
from kentroid.algorithms.solution import Solution
from kentroid.algorithms.strategies import Strategy
from kentroid.core.efforts import EFFORTS, SampleSize
from kentroid.core.host import thread_count
from kentroid.core.metric import METRICS
from kentroid.core.options import Options
from kentroid.core.types import Floats, Ints, Matrix
from kentroid.core.work import sweep_work
from kentroid.engine.fitting import fit
from kentroid.inputs.arrays import as_matrix, as_weights, check_width
from kentroid.memberships import VARIANCE_SAMPLE, estimate_variance
from kentroid.model import Model
from kentroid.selection.choose_k import Choice
from kentroid.sources.base import MemorySource, checked_copy

_AUTOMATIC_CLUSTERS = 40  # that the coreset is sized for when k is "auto"
_SAFE_MAGNITUDE = 1e30  # values below this cannot overflow, and need no closer look
_MIN_GAIN = 1e-4  # the share of the inertia that ends a refinement; the coreset's own error is larger

# The last centres are only refined, without a new search, while the stream stays within these ratios of what it was.
_MAX_WEIGHT_GROWTH = 1.5
_MAX_ERROR_GROWTH = 1.01  # of the mean squared distance

# A search of the whole coreset could cost more than reading the stream did. So it runs on a sample: the largest of
# this size, the size at which a sweep takes this much work, and one in this many of the rows seen.
_SEARCH_SAMPLE = SampleSize(1000, 40)
_SEARCH_SWEEP_WORK = 2e5
_ROWS_SEEN_PER_SAMPLED = 256
_SAMPLE_SLACK = 2
# Runs on that sample end early, since the result is refined afterwards.
_SAMPLE_GAIN = 3e-3  # of the inertia
_SAMPLE_TOL = 0.1


class StreamFit(NamedTuple):
    model: Model
    inertia: float  # of the coreset
    n_iter: int
    converged: bool
    outlier_distance: float = math.inf  # beyond which `trim` leaves a row out
    choice: Choice | None = None


class Stream:
    last_piece: tuple[Matrix, Floats | None]  # a copy of its rows and weights

    def __init__(self, options: Options) -> None:
        options.check_streamable()
        self._options = replace(options, history=False, callback=None)
        self._metric = METRICS[options.metric]
        self._threads = thread_count(options.n_jobs)
        self._min_rows = (options.k_range or [1])[0] if options.automatic else int(options.n_clusters)
        rng = options.generator()
        k = _AUTOMATIC_CLUSTERS if options.automatic else self._min_rows
        self._coreset = StreamingCoreset(k, options.standardize, self._metric, self._threads, rng)
        self._seed = int(rng.integers(1 << 62))  # fits get their own generator, so they cannot change what is kept
        self._n_seen = 0
        self._resumed_weight = 0.0
        self._model: Model | None = None  # the centres last given out
        self._weight_at_search = 0.0  # the stream's total weight at the last full fit,
        self._error_at_search = 0.0  # and its inertia for each unit of weight

    def resume(self, model: Model, weights: Floats) -> None:
        """Go on from fitted centres, each of which stands for rows of that much weight (k,)."""
        population = MemorySource.of(model.centers, weights, self._metric, 1).column_stats()
        if model.scale is not None:  # the rows were more spread out than their centres
            variances = np.divide(1, model.scale**2, out=np.zeros(len(model.scale)), where=model.scale > 0)
            population = replace(population, scatter=population.weight * variances)
        used = weights > 0
        self._coreset.start_from(model.centers[used], weights[used], population)
        self._resumed_weight = float(weights.sum())
        self._model = model

    def add(self, X: Any, weights: Any, width: int | None) -> None:
        """Take in a piece, which must have `width` columns if that is known. After an error, nothing has changed."""
        X, is_plain = checked_copy(as_matrix(X), _SAFE_MAGNITUDE, self._threads)
        n, d = X.shape
        check_width(d, width or d)
        given = as_weights(weights, n)
        if given is not None:
            given = given.copy()
        counted = given if is_plain and not self._metric.normalizes_rows else self._counted_weights(X, given)
        self.last_piece = X, given
        self._n_seen += n
        if counted is None:
            self._coreset.add(X, np.ones(n))
        else:
            index = np.flatnonzero(counted)
            self._coreset.add(X if len(index) == n else X[index], counted[index])

    def _counted_weights(self, X: Matrix, weights: Floats | None) -> Floats:
        """Validate a piece, and return its weights with zeros for any rows that the metric cannot use."""
        piece = MemorySource.of(X, weights, self._metric, self._threads)
        counted = piece.row_weights()
        if counted.any():
            piece.open(standardize=False)  # raises for NaN, infinity and overflow
        return counted

    @property
    def missing_rows(self) -> int:
        """How many more rows it takes before there can be centres."""
        return 0 if self._model else max(self._min_rows - self._coreset.n_rows, 0)

    def label_last_piece(self, model: Model, outlier_distance: float) -> tuple[Ints, float, NDArray[np.bool_] | None]:
        """The last piece's labels, its inertia, and with `trim` its outliers."""
        X, weights = self.last_piece
        if not self._options.trim:
            return model.predict(X, self._threads), model.inertia(X, weights, self._threads), None
        labels, distances = model.nearest(X, 1, self._threads)
        outliers = distances[:, 0] > outlier_distance
        kept_weights = np.where(outliers, 0.0, 1.0 if weights is None else weights)
        return labels[:, 0], model.inertia(X, kept_weights, self._threads), outliers

    def cluster_weights(self, model: Model, outlier_distance: float) -> Floats:
        """The weight (k,) that each of the model's centres stands for, without the outliers."""
        rows = self._coreset.source()
        labels, weights = self._without_outliers(model, outlier_distance, rows.matrix, rows.row_weights())
        return np.bincount(labels, weights, len(model.centers)).astype(np.float64)

    def membership_variance(self, model: Model, outlier_distance: float, resumed_variance: float) -> float:
        """The variance of the soft memberships, without the outliers.

        Centres that the stream resumed from lack the spread of their rows, so `resumed_variance` is added for them.
        """
        rows = self._coreset.source()
        total = float(rows.row_weights().sum())
        # Drawn by weight, since the coreset's weights are very unequal.
        sample = rows.sample_if_large(VARIANCE_SAMPLE, len(model.centers), np.random.default_rng(self._seed), slack=2)
        _, weights = self._without_outliers(model, outlier_distance, sample.matrix, sample.row_weights())
        return estimate_variance(model, sample.matrix, weights) + resumed_variance * self._resumed_weight / total

    def _without_outliers(self, model: Model, distance: float, X: Matrix, weights: Floats) -> tuple[Ints, Floats]:
        """The rows' labels, and their weights with zeros for those beyond that distance."""
        labels, distances = model.nearest(X, 1, self._threads)
        return labels[:, 0], weights * (distances[:, 0] <= distance)

    def solve(self, warning: type[Warning] | None) -> StreamFit:
        """Centres for all the rows so far. Clusters keep the numbers that they had at the last call."""
        rows = self._coreset.source()
        weight = rows.space.columns.weight
        rng = np.random.default_rng(self._seed)
        previous = self._model
        if previous is not None and rows.n_rows < self._min_rows:  # resumed from a model that had empty clusters
            return self._keep(self._refine(rows, previous.centers, relocate=False))
        if previous is not None and self._can_refine and weight < _MAX_WEIGHT_GROWTH * self._weight_at_search:
            refined = self._refine(rows, previous.centers)
            if refined.inertia <= _MAX_ERROR_GROWTH * weight * self._error_at_search:
                return self._keep(refined)

        result = self._search(rows, rng, warning)
        if previous and len(previous.centers) == len(result.model.centers) and not self._options.given_centers:
            result = result._replace(model=_numbered_like(result.model, previous))
        self._weight_at_search = weight
        self._error_at_search = result.inertia / weight
        return self._keep(result)

    def _keep(self, result: StreamFit) -> StreamFit:
        self._model = result.model
        return result

    @property
    def _can_refine(self) -> bool:
        """Whether `_refine`, which knows neither trimming nor `empty="keep"`, honours the options."""
        return not self._options.trim and self._options.empty == "relocate"

    def _search(self, rows: MemorySource, rng: np.random.Generator, warning: type[Warning] | None) -> StreamFit:
        """A full fit of the coreset; or, where that would cost too much, a fit of a sample that is then refined."""
        options = replace(self._options, random_state=rng)
        is_default = options.resolved_effort is EFFORTS["standard"] and not (options.given_centers or options.automatic)
        sample = rows
        if is_default and self._can_refine:
            k = self._min_rows
            affordable = _SEARCH_SWEEP_WORK / sweep_work(1, k, len(rows.space.scale))
            size = int(max(_SEARCH_SAMPLE.for_clusters(k), affordable, self._n_seen / _ROWS_SEEN_PER_SAMPLED))
            guide = self._coreset.rough_centers
            find_guide = partial(guide_centers, rows, k, rng)
            sample = rows.sample_if_large(size, k, rng, _SAMPLE_SLACK, find_guide if guide is None else guide)
            is_estimate = sample is not rows or guide is not None
            if is_estimate and (centers := _search_roughly(sample, k, options, rng)) is not None:
                return self._refine(rows, centers, sort_by_size=True)
        result = fit(sample, options, warning=warning)
        if sample is not rows:
            return self._refine(rows, result.model.centers, sort_by_size=True)

        outlier_distance = math.inf
        if result.outliers is not None:
            _, distances = result.model.nearest(rows.matrix, 1, self._threads)
            outlier_distance = float(distances[~result.outliers].max())
        return StreamFit(result.model, result.inertia, result.n_iter, result.converged, outlier_distance, result.choice)

    def _refine(
        self, rows: MemorySource, centers: Floats, relocate: bool = True, sort_by_size: bool = False
    ) -> StreamFit:
        """Run Lloyd's algorithm on the coreset from centres that are already good."""
        options = self._options
        start = Solution.of(rows, centers, rows.sweep(centers))
        settings = LloydSettings(options.max_iter, relocate=relocate, relaxation=OVER_RELAXATION)
        state = converge(rows, start.centers, settings, min_gain=_MIN_GAIN * start.inertia)
        centers, _, inertia, _ = Solution.of(rows, state.centers, state.tally)
        if sort_by_size:
            centers = centers[np.argsort(-state.tally.weights, kind="stable")]
        model = Model(centers, rows.space.scale if options.standardize else None, options.metric)
        return StreamFit(model, self._metric.loss(inertia), state.iteration, state.converged)


def _search_roughly(sample: MemorySource, k: int, options: Options, rng: np.random.Generator) -> Floats | None:
    """The standard effort's centres, not run to convergence. None where a whole fit would do more, or would warn."""
    strategy = Strategy(sample, k, replace(options, tol=_SAMPLE_TOL), rng)
    if strategy.n_starts > 1 or k == 1 or len(sample.space.scale) == 1 or strategy.effort.search is None:
        return None
    plain = converge(
        sample,
        strategy.seed(None),
        LloydSettings(options.max_iter, relaxation=OVER_RELAXATION),
        min_relative_gain=_SAMPLE_GAIN,
    )
    if not (plain.converged and plain.tally.counts.all()):
        return None
    return (strategy.search(plain, strategy.effort.search, None) or plain).centers


def _numbered_like(model: Model, previous: Model) -> Model:
    """Give each centre the number of a previous one, by the matching of least total distance."""
    from scipy.optimize import linear_sum_assignment

    _, matches = linear_sum_assignment(model.transform(previous.centers))
    return model.moved_to(model.centers[matches])
