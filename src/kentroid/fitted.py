"""Adapters from a fitted `KMeans` and its rows to the inputs of the plots and the animation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.metric import METRICS
from kentroid.core.steps import Step
from kentroid.engine import Model
from kentroid.errors import InputError
from kentroid.views.axis import Floats
from kentroid.views.projection import PlotData, unit_length
from kentroid.views.run import Run

if TYPE_CHECKING:
    from kentroid.estimator.kmeans import KMeans


def model_of(estimator: KMeans) -> Model:
    if not (hasattr(estimator, "model_") and hasattr(estimator, "nearest")):  # BisectingKMeans labels by its tree
        raise InputError(
            "This needs a fitted kentroid.KMeans: call fit(X) first. "
            "A result of kentroid.cluster() has its own plot() and animate()."
        )
    return estimator.model_


def history_of(estimator: KMeans) -> Sequence[Step]:
    model_of(estimator)
    history: Sequence[Step] | None = getattr(estimator, "history_", None)
    if not history:
        raise InputError("The model has not recorded its steps. Fit it with KMeans(..., history=True).")
    return history


def is_limited(estimator: KMeans) -> bool:
    """Whether size limits keep some rows from their nearest centre."""
    return estimator.size_min is not None or estimator.size_max is not None


def rows_of(estimator: KMeans, X: Any, most: int) -> tuple[PlotData, NDArray[np.intp]]:
    """Up to `most` rows of `X` in the model's columns, and their positions in `X`."""
    from kentroid.views.sampling import sample_rows

    names = getattr(estimator, "feature_names_in_", None)
    data, rows = sample_rows(X, most, None if names is None else [str(name) for name in names])
    width = model_of(estimator).centers.shape[1]
    if len(data.names) != width:
        raise InputError(
            f"X has {len(data.names)} columns of numbers, but the model has {width}. Give it the same ones."
        )
    return data, rows


def as_measured(model: Model, data: PlotData) -> PlotData:
    """The rows as the model measures them. Under the cosine metric only a row's direction counts."""
    data = replace(data, points=_measure(model, data.values))
    return data.as_directions() if METRICS[model.metric].normalizes_rows else data


def labels_at(model: Model, centers: Floats, values: Floats) -> NDArray[np.int32]:
    return Model(centers, scale=model.scale, metric=model.metric).predict(values)


def run_of(model: Model, steps: Sequence[Step], converged: bool, data: PlotData) -> Run:
    measured = as_measured(model, data)
    is_cosine = model.metric == "cosine"

    def losses(centers: Floats, labels: NDArray[np.int32]) -> Floats:
        squares = np.square(measured.points - _measure(model, centers)[labels]).sum(axis=1)
        return np.where(measured.points.any(axis=1), squares / 2, 0) if is_cosine else np.asarray(squares)

    unit = "in the columns' units, squared" if model.scale is None else "in squared z-scores"
    return Run(
        measured,
        steps,
        converged,
        assign=lambda centers: labels_at(model, centers, data.values),
        losses=losses,
        unit="as a sum of cosine distances" if is_cosine else unit,
        measure=lambda centers: _measure(model, centers),
    )


def _measure(model: Model, values: Floats) -> Floats:
    points = np.asarray(values if model.scale is None else values * model.scale, dtype=np.float64)
    return unit_length(points) if METRICS[model.metric].normalizes_rows else points
