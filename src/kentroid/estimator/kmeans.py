"""`KMeans`, the scikit-learn estimator."""

import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from kentroid import engine
from kentroid.core.memory import aligned_copy
from kentroid.core.metric import METRICS
from kentroid.core.options import Options, SizeLimit
from kentroid.core.parameters import (
    Algorithm,
    ClusterCount,
    EffortName,
    EmptyPolicy,
    Init,
    MetricName,
    Seed,
    StartCount,
)
from kentroid.core.steps import Step
from kentroid.core.types import Floats, Ints
from kentroid.engine.progress import progress_bar
from kentroid.engine.stream import Stream
from kentroid.estimator import onnx
from kentroid.estimator.base import BaseKMeans, KMeansWarning
from kentroid.inputs.arrays import in_precision_of
from kentroid.inputs.frames import is_dask, values_of
from kentroid.memberships import VARIANCE_SAMPLE, Variance, predict_proba, variance_without_rows

_OPTION_NAMES = [field.name for field in fields(Options)]

# `partial_fit` leaves these attributes to be computed when they are first read.
_CENTER_ATTRIBUTES = ("cluster_centers_", "n_clusters_", "n_iter_", "converged_", "history_", "choice_")
_ROW_ATTRIBUTES = ("labels_", "inertia_", "outliers_")


class KMeans(BaseKMeans):
    """k-means clustering, as a drop-in for `sklearn.cluster.KMeans`.

    Parameters
    ----------
    n_clusters : int, "auto" or (low, high), default=8
        The number of clusters; "auto" to let `kentroid.choose_k` decide; or a range for it to decide within.
    init : {"k-means++", "random", "uniform"}, array of shape (k, d) or callable, default="k-means++"
        The first centres: greedy k-means++, random rows, anywhere within each column's range, those given, or those
        that `init(X, n_clusters, random_state)` returns. Given centres keep their order; otherwise clusters are
        numbered by size, largest first. Past 1,024 centres, a tree of small fits stands in for k-means++.
    effort : {"auto", "rough", "quick", "plain", "standard", "thorough"}, default="auto"
        "plain" seeds and runs Lloyd's algorithm. "standard" then searches for better centres, and "thorough" searches
        long. "rough" and "quick" train approximately, which suits large k, and still label every row exactly. "auto"
        is "standard" with k-means++, else "plain".
    n_init : int or "auto", default="auto"
        How many times to seed. "auto" is ten for "random" or a callable, else one.
    max_iter : int, default=300
        The most iterations in one run of Lloyd's algorithm.
    tol : float, default=1e-4
        Stop when the centres' squared shift is this small against the variance. 0 runs until no label changes.
    verbose : int, default=0
        Show progress on standard error.
    random_state : int, Generator, RandomState or None, default=None
        The same seed gives the same bits on any number of threads.
    copy_x, algorithm
        Accepted for scikit-learn's sake. The input is never changed, and the answer is the same.
    standardize : bool, default=False
        Measure distances in z-scores. Centres, in and out, stay in original units.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", centres have length 1 and a distance is 1 minus the cosine.
    empty : {"relocate", "keep"}, default="relocate"
        Whether an empty cluster's centre moves to the farthest row, or stays where it is.
    trim : float, default=0.0
        The share of the rows, those farthest from their centres, to leave out of the means as outliers.
    size_min, size_max : number, list or str, default=None
        Hard limits on the clusters' sizes in `labels_`: one for all, one for each, or a share of an even split such as
        "110%". `predict` still gives each row its nearest centre.
    size_by : {"rows", "weight"}, default="rows"
        Whether those limits count rows, or add up `sample_weight`.
    history : bool, default=False
        Record every step in `history_`.
    callback : callable, default=None
        Called with each step. A true return value stops the fit, with a usable model.
    n_jobs : int, default=None
        Threads; by default the CPUs that this process may use.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (k, d)
    labels_ : ndarray of shape (n,)
    inertia_ : float
    n_iter_ : int
    n_clusters_ : int
    choice_ : the evidence for an automatic number of clusters, as `choose_k` gives it; None if the number was given
    converged_ : bool
    outliers_ : boolean ndarray of shape (n,), the rows that `trim` set aside; None without `trim`
    history_ : sequence of steps, each with `centers`, `inertia`, `moved` and `kind`; None without `history`
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,), when the input's columns have text names
    """

    n_iter_: int
    n_clusters_: int
    converged_: bool

    _saved_as: Literal["KMeans", "MiniBatchKMeans"] = "KMeans"
    _warning: type[Warning] | None = KMeansWarning  # of a fit that is unfinished

    def __init__(
        self,
        n_clusters: ClusterCount = 8,
        *,
        init: Init = "k-means++",
        effort: EffortName = "auto",
        n_init: StartCount = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: Algorithm = "lloyd",
        standardize: bool = False,
        metric: MetricName = "euclidean",
        empty: EmptyPolicy = "relocate",
        trim: float = 0.0,
        size_min: SizeLimit = None,
        size_max: SizeLimit = None,
        size_by: Literal["rows", "weight"] = "rows",
        history: bool = False,
        callback: Callable[[Step], object] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.effort = effort
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.standardize = standardize
        self.metric = metric
        self.empty = empty
        self.trim = trim
        self.size_min = size_min
        self.size_max = size_max
        self.size_by = size_by
        self.history = history
        self.callback = callback
        self.n_jobs = n_jobs

    @classmethod
    def from_centers(cls, centers: ArrayLike, metric: MetricName = "euclidean") -> Self:
        """A fitted estimator with these centres (k, d), ready for `predict`. float32 centres stay float32."""
        values = values_of(centers)
        return cls.from_model(engine.Model(values, metric=metric), dtype=getattr(values, "dtype", None))

    @classmethod
    def from_model(cls, model: engine.Model, dtype: Any = np.float64) -> Self:
        """A fitted estimator around the engine's model."""
        estimator = cls(len(model.centers))
        estimator.standardize = model.scale is not None
        estimator.metric = cast(MetricName, model.metric)
        estimator._set_model(model, dtype)
        return estimator

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X` (n, d). A weight counts its row that many times; `y` is ignored."""
        options = self._for_fit(self._options(), X)
        with progress_bar(options) if self.verbose else nullcontext(options) as shown:
            result = engine.fit(X, shown, sample_weight, self._warning, VARIANCE_SAMPLE)
        self._clear_results()
        self._set_columns(X)
        self._set_model(result.model, result.dtype)
        self.labels_ = result.labels
        self.inertia_ = result.inertia
        self.n_iter_ = result.n_iter
        self.converged_ = result.converged
        self.history_ = result.history
        self.choice_ = result.choice
        self.outliers_ = result.outliers
        self._cluster_weights = result.weights
        rows, weights = result.sample
        self._variance = Variance((result.model, rows, weights))
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a piece to the rows seen so far, or to those of an earlier `fit`. It may be short or empty.

        The estimator keeps a weighted sample of those rows, and fits the centres to it when they are next asked for.
        `labels_`, `inertia_` and `outliers_` are about the last piece. The first call settles the parameters.
        """
        if is_dask(X):
            X = X.compute()
        rows = values_of(X)
        stream = self.__dict__.get("_stream") or self._new_stream()
        if _has_no_rows(rows):
            return self
        width = self.__dict__.get("n_features_in_")
        if width:
            self._check_columns(X)
        stream.add(rows, sample_weight, width)
        self._clear_results()
        if not width:
            self._set_columns(X)
        self._stream: Stream = stream
        self.n_features_in_ = stream.last_piece[0].shape[1]
        return self

    def _new_stream(self) -> Stream:
        stream = Stream(self._options())
        if "cluster_centers_" in self.__dict__:
            k = len(self.cluster_centers_)
            weights = self.__dict__.get("_cluster_weights", ())
            stream.resume(self.model_, weights if len(weights) == k else np.ones(k))
        return stream

    def _clear_results(self) -> None:
        for name in (*_CENTER_ATTRIBUTES, *_ROW_ATTRIBUTES, "_stream", "_model"):
            self.__dict__.pop(name, None)

    if not TYPE_CHECKING:  # a type checker would accept every misspelt attribute

        def __getattr__(self, name: str) -> Any:
            """Python calls this only for an attribute that is not set."""
            if "_stream" in self.__dict__ and name in _CENTER_ATTRIBUTES:
                self._fit_stream()
            elif "_stream" in self.__dict__ and name in _ROW_ATTRIBUTES:
                self._label_last_piece()
            return super().__getattribute__(name)

    def _fit_stream(self) -> None:
        """Fit centres to what `partial_fit` has seen. Attributes that the user has assigned since then stay."""
        stream = self._stream
        if stream.missing_rows:
            raise NotFittedError(
                f"partial_fit needs {stream.missing_rows} more rows to place {self.n_clusters} centres."
            )
        assigned = {name: self.__dict__[name] for name in _CENTER_ATTRIBUTES if name in self.__dict__}
        result = stream.solve(self._warning)
        self._set_model(result.model, stream.last_piece[0].dtype)
        self._model = result.model.moved_to(self.cluster_centers_)  # they may have been rounded to float32
        self._outlier_distance = result.outlier_distance
        self.n_iter_ = result.n_iter
        self.converged_ = result.converged
        self.history_ = None
        self.choice_ = result.choice
        self.__dict__.update(assigned)

    def _label_last_piece(self) -> None:
        model = self.model_
        results = self._stream.label_last_piece(model, self.__dict__.get("_outlier_distance", np.inf))
        for name, value in zip(_ROW_ATTRIBUTES, results, strict=True):
            self.__dict__.setdefault(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return "cluster_centers_" in self.__dict__ or ("_stream" in self.__dict__ and not self._stream.missing_rows)

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre by a direct float64 calculation; the lowest index on a tie."""
        if found := self._search_directly(X, 1):
            return found[0].ravel()
        return self._model_for(X).predict(values_of(X), self.n_jobs)

    def predict_proba(self, X: Any) -> Floats:
        """Soft memberships, (n, k). Each row sums to 1, and its largest is that of `predict`.

        They are the posterior of a mixture of Gaussians about the centres, with equal weights and one variance.
        """
        model = self._model_for(X)
        if isinstance(model, engine.Model):
            return predict_proba(model, self._membership_variance(), values_of(X), self.n_jobs)
        return model.predict_proba(X, self._membership_variance(), self.n_jobs)  # type: ignore[no-any-return]

    def _membership_variance(self) -> float:
        """Over the rows of the last `fit`, and those of `partial_fit` since."""
        model = self.model_
        state = self.__dict__
        if "_stream" in state:
            earlier = self._variance.value if "_variance" in state else 0.0
            return self._stream.membership_variance(model, state.get("_outlier_distance", np.inf), earlier)
        return self._variance.value if "_variance" in state else variance_without_rows(model)

    def _weights_of_clusters(self) -> Floats | None:
        """The total weight (k,) of those same rows, if it is known."""
        if "_stream" in self.__dict__:
            return self._stream.cluster_weights(self.model_, self.__dict__.get("_outlier_distance", np.inf))
        return self.__dict__.get("_cluster_weights")

    def nearest(self, X: Any, count: int = 1) -> tuple[Ints, Floats]:
        """The `count` nearest centres of each row, nearest first, and the distances to them: both (n, count)."""
        if found := self._search_directly(X, count):
            return found[0], METRICS[self._model.metric].distances(found[1])
        return self._model_for(X).nearest(values_of(X), count, self.n_jobs)

    def _search_directly(self, X: Any, count: int) -> tuple[Ints, Floats] | None:
        """The nearest centres of a few rows of an array and the squared distances, if that short way is open."""
        state = self.__dict__
        if "_model" not in state or "feature_names_in_" in state or state.get("_columns"):
            return None
        return self._model.direct_search.nearest(state.get("cluster_centers_"), X, count, self.n_jobs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `kentroid.load` and `kentroid predict`: as JSON, or in binary if `path` ends in .npz."""
        from kentroid.estimator.saving import to_file

        to_file(self).save(path)

    def onnx_converter(self) -> Callable[..., None]:
        """skl2onnx looks for this method and the next, and so needs no registration."""
        return onnx.add_nodes

    def onnx_shape_calculator(self) -> Callable[..., None]:
        return onnx.set_output_types

    @property
    def model_(self) -> engine.Model:
        """The engine's model. It follows `cluster_centers_`, which users may edit, reorder or assign."""
        state = self.__dict__
        if "cluster_centers_" not in state and "_stream" not in state:
            raise self._not_fitted()
        centers = self.cluster_centers_
        if "_model" not in state and "_stream" in state and not self._stream.missing_rows:
            self._fit_stream()  # the centres were assigned, but the scale of the columns must come from the stream
        if "_model" not in state:
            return engine.Model(centers, metric=self.metric)
        return self._model.moved_to(centers, self.n_jobs)

    def _options(self) -> Options:
        self._check_compatibility_parameters()
        options = Options(**{name: getattr(self, name) for name in _OPTION_NAMES})
        if options.given_centers and self.n_init not in ("auto", 1):
            message = f"Explicit initial center position passed: performing only one init, not n_init={self.n_init}."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return options

    def _for_fit(self, options: Options, X: Any) -> Options:
        """The options for `fit`, where a subclass makes them differ from those for `partial_fit`."""
        return options

    def _set_model(self, model: engine.Model, dtype: Any) -> None:
        self._model = model
        self.cluster_centers_ = aligned_copy(in_precision_of(model.centers, dtype))
        self.n_clusters_, self.n_features_in_ = model.centers.shape


def _has_no_rows(X: Any) -> bool:
    return len(X) == 0 if isinstance(X, list | tuple) else getattr(X, "shape", ())[:1] == (0,)
