"""What the estimators share: the checks of parameters and columns, and the methods that need only the centres."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import validate_data

from kentroid import engine
from kentroid.core.options import is_whole, require
from kentroid.errors import FitWarning, InputError
from kentroid.inputs.frames import column_names, is_dask, values_of

if TYPE_CHECKING:
    from kentroid.sources.dask.predict import DaskModel


class KMeansWarning(FitWarning, ConvergenceWarning):  # type: ignore[misc]
    """A `FitWarning` that filters written for scikit-learn catch too."""


class BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass has `fit` and `predict`."""

    cluster_centers_: NDArray[np.floating[Any]]
    labels_: Any  # an int32 array (n,), which is lazy after a fit on Dask
    inertia_: float
    n_features_in_: int
    n_jobs: int | None
    _model: engine.Model

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.floating[Any]]:
        """Fit, and return each row's distance to every centre."""
        self.fit(X, sample_weight=sample_weight)
        return self._model_for(X).transform(values_of(X), self.n_jobs)

    def transform(self, X: Any) -> NDArray[np.floating[Any]]:
        """Each row's distance to every centre, (n, k)."""
        return self._model_for(X).transform(values_of(X), self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X` about the fitted centres."""
        return -self._model_for(X).inertia(values_of(X), sample_weight, self.n_jobs)

    @property
    def model_(self) -> engine.Model:
        """The engine's model. It follows `cluster_centers_`, which users may edit, reorder or assign."""
        if "cluster_centers_" not in self.__dict__:
            raise self._not_fitted()
        if "_model" not in self.__dict__:
            return engine.Model(self.cluster_centers_)
        return self._model.moved_to(self.cluster_centers_, self.n_jobs)

    def _not_fitted(self) -> Exception:
        message = f"This {type(self).__name__} instance is not fitted yet. Call 'fit' before using this estimator."
        return NotFittedError(message)  # type: ignore[no-any-return]

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags

    def _check_compatibility_parameters(self) -> None:
        """Check scikit-learn's parameters that the engine does not see."""
        require(isinstance(self.copy_x, bool | np.bool_), "copy_x", self.copy_x, "True or False")
        require(str(self.algorithm) in ("lloyd", "elkan"), "algorithm", self.algorithm, "'lloyd' or 'elkan'")
        is_level = isinstance(self.verbose, bool | np.bool_) or is_whole(self.verbose, 0)
        require(is_level, "verbose", self.verbose, "0 or more")

    def _set_columns(self, X: Any) -> None:
        self._name_columns(column_names(X))

    def _name_columns(self, names: list[Any] | None) -> None:
        self._columns = names
        self.__dict__.pop("feature_names_in_", None)
        if self._columns and all(isinstance(name, str) for name in self._columns):
            self.feature_names_in_ = np.array(self._columns, dtype=object)

    def _model_for(self, X: Any) -> "engine.Model | DaskModel":
        model = self.model_
        self._check_columns(X)
        if not is_dask(X):
            return model
        from kentroid.sources.dask.predict import DaskModel

        return DaskModel(model)

    def _known_columns(self) -> list[Any] | None:
        state = self.__dict__
        return list(state["feature_names_in_"]) if "feature_names_in_" in state else state.get("_columns")

    def _check_columns(self, X: Any) -> None:
        """Refuse columns other than the fitted ones, and warn as scikit-learn does if only one side has names."""
        names = column_names(X)
        known = self._known_columns()
        if names == known:
            return
        if names is None or known is None or (hasattr(X, "iloc") and all(isinstance(n, str) for n in names + known)):
            validate_data(self, X._meta if is_dask(X) else X, reset=False, skip_check_array=True, ensure_2d=False)
        if names is not None and known is not None:  # scikit-learn does not check every kind of frame or name
            raise InputError(f"The columns are {names}, but were {known} in the fit. Pass those, in that order.")
