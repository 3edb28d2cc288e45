"""`MiniBatchKMeans`, the scikit-learn estimator."""

import math
import warnings
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from kentroid.core.efforts import QUICK_TRAINING, Effort, SampleSize
from kentroid.core.options import Options, is_whole, require
from kentroid.core.parameters import Init, Seed, StartCount, Whole
from kentroid.estimator.kmeans import KMeans

_RANDOM_STARTS = 3  # what n_init="auto" means for random rows or a callable, as in scikit-learn

# Tuned on benchmarks/family.py.
_SAMPLE_SHARE = 8
_MAX_SAMPLE_ROWS = 200_000  # besides those for each cluster
_ROWS_PER_CLUSTER_PER_START = 4000
_MAX_STARTS = 3


@dataclass(frozen=True, eq=False)
class _MiniBatchOptions(Options):
    """`effort="quick"`, with more work on many rows, since scikit-learn's estimator then takes more steps too."""

    n_rows: int = 0

    @property
    def resolved_effort(self) -> Effort:
        base, per_cluster = QUICK_TRAINING.sample
        sample = SampleSize(max(base, min(self.n_rows // _SAMPLE_SHARE, _MAX_SAMPLE_ROWS)), per_cluster)
        return replace(super().resolved_effort, training=replace(QUICK_TRAINING, sample=sample))

    @property
    def n_starts(self) -> int:
        if self.n_init != "auto" or self.given_centers:
            return super().n_starts
        return min(1 + self.n_rows // (_ROWS_PER_CLUSTER_PER_START * int(self.n_clusters)), _MAX_STARTS)


class MiniBatchKMeans(KMeans):
    """A drop-in for `sklearn.cluster.MiniBatchKMeans`: good centres without many passes over the rows.

    It does not take scikit-learn's steps. Like `KMeans(effort="quick")`, `fit` trains on one sample and then labels
    every row. `partial_fit` and the other methods are those of `KMeans`.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, tol, n_jobs
        As in `KMeans`.
    max_iter, batch_size : int, default=100 and 1024
        The centres move at most `max_iter * n / batch_size` times, as in scikit-learn.
    compute_labels : bool, default=True
        Whether `fit` keeps `labels_`.
    n_init : int or "auto", default="auto"
        How many times to seed. "auto" is three for "random" or a callable; else one, or up to three on many rows.
    max_no_improvement, init_size, reassignment_ratio
        Checked, and otherwise without effect.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_features_in_, feature_names_in_
        As in `KMeans`.
    n_steps_ : int
        How many times the centres moved in `fit`, plus the calls of `partial_fit` since.
    n_iter_ : int
        After `fit`, `n_steps_` in the unit of `max_iter`.
    """

    _saved_as = "MiniBatchKMeans"
    _warning = None  # as in scikit-learn: stopping early is what it is for

    # The parameters of `KMeans` that this estimator does not take.
    effort = "quick"
    copy_x = True
    algorithm = "lloyd"
    standardize = False
    metric = "euclidean"
    empty = "relocate"
    trim = 0.0
    size_min = None
    size_max = None
    size_by = "rows"
    history = False
    callback = None

    def __init__(
        self,
        n_clusters: Whole = 8,
        *,
        init: Init = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Seed = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: StartCount = "auto",
        reassignment_ratio: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X` (n, d). A weight counts its row that many times; `y` is ignored."""
        super().fit(X, y, sample_weight)
        self.n_steps_ = self.n_iter_
        self.n_iter_ = math.ceil(self.n_steps_ / self._count_batches(X))
        if not self.compute_labels:
            del self.labels_
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a piece to the rows seen so far, as `KMeans.partial_fit` does."""
        super().partial_fit(X, y, sample_weight)
        self.n_steps_ = self.__dict__.get("n_steps_", 0) + 1
        return self

    def _options(self) -> Options:
        require(is_whole(self.n_clusters, 1), "n_clusters", self.n_clusters, "a whole number, 1 or more")
        options = super()._options()
        require(is_whole(self.batch_size, 1), "batch_size", self.batch_size, "a whole number, 1 or more")
        require(isinstance(self.compute_labels, bool | np.bool_), "compute_labels", self.compute_labels, "a bool")
        for name, least in (("max_no_improvement", 0), ("init_size", 1)):
            value = getattr(self, name)
            require(value is None or is_whole(value, least), name, value, f"a whole number from {least} up, or None")
        ratio = self.reassignment_ratio
        require(isinstance(ratio, float | Real) and ratio >= 0, "reassignment_ratio", ratio, "a number, 0 or more")
        if self.init_size is not None and self.init_size < options.n_clusters:
            message = f"init_size={self.init_size} should be larger than n_clusters={self.n_clusters}. It is ignored."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        if self.n_init == "auto" and options.n_starts > 1:
            return replace(options, n_init=_RANDOM_STARTS)
        return options

    def _for_fit(self, options: Options, X: Any) -> Options:
        parameters = {field.name: getattr(options, field.name) for field in fields(Options)}
        parameters.update(max_iter=int(self.max_iter * self._count_batches(X)), n_rows=_count_rows(X))
        return _MiniBatchOptions(**parameters)

    def _count_batches(self, X: Any) -> float:
        """In one pass over the rows."""
        return max(_count_rows(X) / self.batch_size, 1)


def _count_rows(X: Any) -> int:
    """0 if their number is not known without reading them."""
    n: Any = len(X) if isinstance(X, list | tuple) else (*getattr(X, "shape", ()), None)[0]
    return int(n) if is_whole(n) else 0
