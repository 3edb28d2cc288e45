"""The estimators that `kentroid.load` returns. Their `predict` also reads tables, as every saved model's does."""

from numbers import Real
from typing import Any, Unpack

import numpy as np

from kentroid.core.types import Ints
from kentroid.engine import Model
from kentroid.estimator import kmeans, minibatch
from kentroid.estimator.saving import UNSAVED_PARAMETERS, to_file
from kentroid.inputs.frames import column_names, is_dask, values_of
from kentroid.memberships import Variance
from kentroid.segments.model_file import EstimatorState, ModelFile
from kentroid.segments.segmenter import Key, ReadArguments, Segmenter


class KMeans(kmeans.KMeans):
    names = None  # of the clusters, which only a table's model has

    @property
    def k(self) -> int:
        return len(self.cluster_centers_)

    def predict(self, X: Any, key: Key | None = None, **reading: Unpack[ReadArguments]) -> Ints:
        """Each row's nearest centre. `X` may be a path or a table as in `cluster`; columns are matched by name."""
        if key is None and not reading:
            if is_dask(X):
                return super().predict(X)
            if (numbers := self._plain_numbers(X)) is not None:
                return self.model_.predict(numbers, self.n_jobs)
        return Segmenter(to_file(self)).predict(X, key, **reading)

    def _plain_numbers(self, X: Any) -> Any:
        """The values of an array, of lists of numbers, or of a numeric frame with the fitted columns; else None."""
        if isinstance(X, np.ndarray) or hasattr(X, "tocsr"):
            return X
        if isinstance(X, list | tuple) and len(X) and isinstance(X[0], list | tuple | np.ndarray):
            is_numeric = all(isinstance(value, Real) for value in X[0])
            return X if is_numeric else None
        names = column_names(X)
        if names is None or self._known_columns() not in (None, names):
            return None
        values = values_of(X)
        return values if values.dtype.kind in "biuf" else None


class MiniBatchKMeans(minibatch.MiniBatchKMeans, KMeans):
    pass


def from_file(file: ModelFile) -> KMeans:
    state = file.estimator or EstimatorState()
    kind = MiniBatchKMeans if state.name == "MiniBatchKMeans" else KMeans
    estimator = kind.from_model(Model(file.centers, file.scale, file.metric), np.dtype(state.dtype))
    for name in state.parameters.keys() & estimator.get_params().keys() - UNSAVED_PARAMETERS:
        value = state.parameters[name]
        setattr(estimator, name, tuple(value) if name == "n_clusters" and isinstance(value, list) else value)

    attributes = {
        "inertia_": state.inertia,
        "n_iter_": state.n_iter,
        "n_steps_": state.n_steps,
        "converged_": state.converged,
        "_cluster_weights": None if state.weights is None else np.array(state.weights),
        "_variance": None if file.variance is None else Variance(file.variance),
    }
    for name, value in attributes.items():
        if value is not None:
            setattr(estimator, name, value)
    if file.columns is not None:
        estimator._name_columns(list(state.column_numbers or file.columns))
    return estimator
