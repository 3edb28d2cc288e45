"""`BisectingKMeans`, the scikit-learn estimator."""

import sys
import warnings
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np

from kentroid.algorithms.bisecting import bisect
from kentroid.core.host import thread_count
from kentroid.core.metric import EUCLIDEAN
from kentroid.core.options import Options, is_whole, require
from kentroid.core.parameters import Algorithm, BisectingStrategy, Seed, Whole
from kentroid.core.types import Ints
from kentroid.engine import Model
from kentroid.estimator.base import BaseKMeans, KMeansWarning
from kentroid.inputs.arrays import as_weights, check_row_count, check_width, in_precision_of
from kentroid.inputs.frames import matrix_in_memory
from kentroid.sources.base import MemorySource


class BisectingKMeans(BaseKMeans):
    """A drop-in for `sklearn.cluster.BisectingKMeans`: it splits one cluster in two until there are enough.

    The clusters form a tree, so with one seed those for a larger `n_clusters` lie within those for a smaller one. A
    row's label is the leaf that it reaches, which need not have the nearest centre.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"random", "k-means++"} or callable, default="random"
        Either word starts each split from the best of several short runs on a sample. A callable is given each
        cluster's rows, and returns two centres.
    n_init : int, default=1
        How many times to make each split.
    max_iter, tol : int and float, default=300 and 1e-4
        A split ends after that many iterations, or at one that lowers the cluster's inertia by about that share.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Which cluster is split next.
    verbose : int, default=0
        Print the result's inertia on standard error.
    random_state, copy_x, algorithm, n_jobs
        As in `KMeans`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (k, d), the means of the leaves from left to right
    labels_, inertia_, n_features_in_, feature_names_in_
        As in `KMeans`.
    """

    def __init__(
        self,
        n_clusters: Whole = 8,
        *,
        init: Literal["random", "k-means++"] | Callable[..., Any] = "random",
        n_init: int = 1,
        random_state: Seed = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: Algorithm = "lloyd",
        bisecting_strategy: BisectingStrategy = "biggest_inertia",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X` (n, d). A weight counts its row that many times; `y` is ignored."""
        options = self._options()
        k = options.n_clusters
        rows = matrix_in_memory(X)
        check_row_count(rows.shape[0], k)
        weights = as_weights(sample_weight, rows.shape[0])
        source = MemorySource.of(rows, weights, EUCLIDEAN, thread_count(self.n_jobs)).open(standardize=False)
        self._tree, means, self.labels_ = bisect(source, options, self.bisecting_strategy == "largest_cluster")
        if len(means) < k:
            message = (
                f"Number of distinct clusters ({len(means)}) found smaller than n_clusters ({k}). Possibly due to "
                f"duplicate points in X. Ask for {len(means)} or fewer."
            )
            warnings.warn(message, KMeansWarning, stacklevel=2)
        centers = source.rounded(np.resize(means, (k, means.shape[1])))
        self.cluster_centers_ = np.array(in_precision_of(centers, rows.dtype))
        self._model = Model(centers)
        self.inertia_ = source.inertia_of(centers, self.labels_)
        self.n_features_in_ = rows.shape[1]
        self._set_columns(X)
        if self.verbose:
            print(f"Bisecting k-means: {len(means):,} clusters, inertia {self.inertia_:.7g}", file=sys.stderr)
        return self

    def predict(self, X: Any) -> Ints:
        """The leaf that each row reaches, going to the nearer centre at each split."""
        if "_tree" not in self.__dict__:
            raise self._not_fitted()
        self._check_columns(X)
        rows = matrix_in_memory(X)
        check_width(rows.shape[1], self.n_features_in_)
        if self._tree is None:
            return self.model_.predict(rows, self.n_jobs)  # which checks the values
        return self._tree.predict(rows, self.n_jobs)

    def _options(self) -> Options:
        self._check_compatibility_parameters()
        for name in ("n_clusters", "n_init"):
            require(is_whole(getattr(self, name), 1), name, getattr(self, name), "a whole number, 1 or more")
        is_known = callable(self.init) or str(self.init) in ("random", "k-means++")
        require(is_known, "init", self.init, "'random', 'k-means++' or a callable")
        is_known = str(self.bisecting_strategy) in ("biggest_inertia", "largest_cluster")
        require(is_known, "bisecting_strategy", self.bisecting_strategy, "'biggest_inertia' or 'largest_cluster'")
        names = ("n_clusters", "init", "n_init", "random_state", "max_iter", "tol", "n_jobs")
        return Options(**{name: getattr(self, name) for name in names})
