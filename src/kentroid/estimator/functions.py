"""`k_means` and `kmeans_plusplus`, as in `sklearn.cluster`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.algorithms.seeding import greedy_kmeans_plusplus
from kentroid.blocks.panels import choose_rows
from kentroid.blocks.sampling import importance_sample
from kentroid.core.dots import dots
from kentroid.core.efforts import SampleSize
from kentroid.core.host import thread_count
from kentroid.core.metric import EUCLIDEAN
from kentroid.core.options import generator_for, is_whole, require
from kentroid.core.parameters import Algorithm, ClusterCount, Init, Seed, StartCount, Whole
from kentroid.core.types import Floats, Indices, Matrix
from kentroid.engine import Model
from kentroid.errors import InputError
from kentroid.estimator.kmeans import KMeans
from kentroid.inputs.arrays import as_weights, check_row_count, take_rows
from kentroid.inputs.frames import matrix_in_memory
from kentroid.sources.base import MemorySource
from kentroid.sources.sensitivity import Sensitivities

# Tuned on benchmarks/family.py. Work is counted as rows * (columns + _ROW_OVERHEAD) * centres.
_ROW_OVERHEAD = 4
_MAX_UNSAMPLED_WORK = 4e6
_MAX_KERNEL_WORK = 3e8  # beyond it, the engine's seeding is faster: it uses threads and chooses centres in rounds
_CORESET = SampleSize(600, 16)
_GUIDE_SHARE = 4  # the rough centres by which the coreset is drawn come from a sample this many times smaller
_CORESET_SLACK = 2
_MAX_ENGINE_TRIALS = 16


def k_means(
    X: Any,
    n_clusters: ClusterCount,
    *,
    sample_weight: Any = None,
    init: Init = "k-means++",
    n_init: StartCount = "auto",
    max_iter: int = 300,
    verbose: bool = False,
    tol: float = 1e-4,
    random_state: Seed = None,
    copy_x: bool = True,
    algorithm: Algorithm = "lloyd",
    return_n_iter: bool = False,
) -> tuple[Any, ...]:
    """Fit a `KMeans` with these parameters, and return its centres, labels and inertia; and `n_iter_` if asked."""
    require(isinstance(return_n_iter, bool | np.bool_), "return_n_iter", return_n_iter, "True or False")
    model = KMeans(
        n_clusters,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        verbose=verbose,
        tol=tol,
        random_state=random_state,
        copy_x=copy_x,
        algorithm=algorithm,
    ).fit(X, sample_weight=sample_weight)
    results = model.cluster_centers_, model.labels_, model.inertia_
    return (*results, model.n_iter_) if return_n_iter else results


def kmeans_plusplus(
    X: Any,
    n_clusters: Whole,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Seed = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[NDArray[np.floating[Any]], NDArray[np.intp]]:
    """Choose rows as initial centres, by greedy k-means++ (Arthur and Vassilvitskii, 2007).

    Returns the centres (k, d) and their row numbers (k,). Many rows are first reduced to a coreset, which keeps small,
    distant groups. Each centre is the best of `n_local_trials` candidates, by default at least `2 + ln k`.
    `x_squared_norms` is not needed, and only its length is checked.
    """
    require(is_whole(n_clusters, 1), "n_clusters", n_clusters, "a whole number, 1 or more")
    require(n_local_trials is None or is_whole(n_local_trials, 1), "n_local_trials", n_local_trials, "1 or more")
    rows = matrix_in_memory(X)
    n, k = rows.shape[0], int(n_clusters)
    check_row_count(n, k)
    if x_squared_norms is not None and len(x_squared_norms) != n:
        raise InputError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length of n_samples {n}."
        )
    weights = as_weights(sample_weight, n)
    if weights is not None and not weights.any():
        raise InputError("There is nothing to choose from: every row has zero weight. Give at least one that counts.")

    n_trials = int(n_local_trials or 4 * math.ceil((2 + int(math.log(k))) / 4))  # four cost no more than one
    index = _Seeding(k, n_trials, generator_for(random_state), thread_count(n_jobs)).choose(rows, weights)
    centers = rows[index] if isinstance(rows, np.ndarray) else rows[index].toarray()
    return centers.astype(np.float32 if rows.dtype == np.float32 else np.float64, copy=False), index.astype(np.intp)


class _Seeding:
    """As `algorithms.seeding.kmeans_plusplus`, but it keeps track of the rows' numbers."""

    def __init__(self, k: int, n_trials: int, rng: np.random.Generator, threads: int) -> None:
        self._k = k
        self._n_trials = n_trials
        self._rng = rng
        self._threads = threads

    def choose(self, X: Matrix, weights: Floats | None) -> Indices:
        size = _CORESET.for_clusters(self._k)
        if X.shape[0] <= _CORESET_SLACK * size or self._work(X) <= _MAX_UNSAMPLED_WORK:
            return self._choose_among_all(X, weights, self._n_trials)
        index, new_weights = self._coreset(X, weights, size)
        return index[self._choose_among_all(take_rows(X, index), new_weights, self._n_trials)]

    def _work(self, X: Matrix) -> float:
        return float(X.shape[0] * (X.shape[1] + _ROW_OVERHEAD) * self._k)

    def _coreset(self, X: Matrix, weights: Floats | None, size: int) -> tuple[Indices, Floats]:
        """The numbers of about `size` rows, and their new weights."""
        n = X.shape[0]
        total_weight = n if weights is None else float(weights.sum())
        few = size // _GUIDE_SHARE
        index, sample_weights = importance_sample(n, few, weights, few / total_weight, self._rng)
        try:
            guide = X[index[self._choose_among_all(X[index], sample_weights, min(self._n_trials, 2))]]
        except InputError:
            self._source(X, weights)  # raises the same, with the row's number in `X`
            raise
        labels, squared = Model(guide).assign(X, self._threads)
        inertia = float(squared.sum() if weights is None else dots(squared, weights))
        cluster_weights = np.bincount(labels, weights, self._k).astype(np.float64)
        sensitivities = Sensitivities.for_sample(size, total_weight, cluster_weights, inertia)
        return sensitivities.draw(labels, squared, weights, self._rng)

    def _choose_among_all(self, X: Matrix, weights: Floats | None, n_trials: int) -> Indices:
        if isinstance(X, np.ndarray) and self._work(X) * n_trials <= 4 * _MAX_KERNEL_WORK:
            chosen = choose_rows(X, weights, self._k, n_trials, self._rng, self._threads)
            if chosen is not None:
                return chosen
        source = self._source(X, weights)
        centers = greedy_kmeans_plusplus(source, self._k, self._rng, min(n_trials, _MAX_ENGINE_TRIALS))
        return _find_rows(source, centers)

    def _source(self, X: Matrix, weights: Floats | None) -> MemorySource:
        return MemorySource.of(X, weights, EUCLIDEAN, self._threads).open(standardize=False)


def _find_rows(source: MemorySource, centers: Floats) -> Indices:
    """A row of positive weight that equals each centre. A repeated centre gets the row of the first."""
    labels, squared = Model(centers).assign(source.matrix, source.threads)
    matches = np.flatnonzero((squared == 0) & (source.row_weights() > 0))
    index = np.full(len(centers), matches[labels[matches] == 0][0])
    index[labels[matches]] = matches
    return index
