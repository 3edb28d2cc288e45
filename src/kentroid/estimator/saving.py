"""An estimator as a model file."""

from typing import TYPE_CHECKING, Any

import numpy as np

from kentroid.core.options import is_whole
from kentroid.fitting import Centers
from kentroid.segments.model_file import EstimatorState, ModelFile, SizeLimits

if TYPE_CHECKING:
    from kentroid.estimator.kmeans import KMeans

# The number of threads suits one machine. The others have keys of their own, which describe the fit even if the
# parameters were changed after it.
UNSAVED_PARAMETERS = {"n_jobs", "metric", "standardize"}


def to_file(estimator: "KMeans") -> ModelFile:
    """All but what is about single rows, such as `labels_`, and parameters that are arrays, functions or generators."""
    model = estimator.model_
    parameters = {name: _plain(value) for name, value in estimator.get_params(deep=False).items()}
    weights = estimator._weights_of_clusters()
    columns = estimator._known_columns()
    is_numbered = columns is not None and all(map(is_whole, columns))
    state = EstimatorState(
        name=estimator._saved_as,
        dtype="float32" if np.asarray(estimator.cluster_centers_).dtype == np.float32 else "float64",
        parameters={
            name: value for name, value in parameters.items() if value is not ... and name not in UNSAVED_PARAMETERS
        },
        inertia=getattr(estimator, "inertia_", None),
        n_iter=getattr(estimator, "n_iter_", None),
        n_steps=getattr(estimator, "n_steps_", None),
        converged=getattr(estimator, "converged_", None),
        weights=None if weights is None else tuple(weights.tolist()),
        column_numbers=tuple(map(int, columns or ())) if is_numbered else None,
    )
    centers = Centers(model.centers, None, model.metric, model.scale, estimator._membership_variance())
    names = None if columns is None else tuple(map(str, columns))
    return ModelFile.of(centers, columns=names, size_limits=SizeLimits.of(estimator), estimator=state)


def _plain(value: Any) -> Any:
    """A scalar, or a flat list of them, as JSON holds it. Anything else becomes `...`."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim < 2):
        value = value.tolist()
    if isinstance(value, list | tuple):
        items = [item.item() if isinstance(item, np.generic) else item for item in value]
        return items if all(isinstance(item, int | float | str) for item in items) else ...
    return value if value is None or isinstance(value, int | float | str) else ...
