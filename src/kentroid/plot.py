"""Pictures of data and of fitted models. Each draws on `ax`, or on a new figure, and returns the Axes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from kentroid import fitted
from kentroid.errors import InputError
from kentroid.text import counted
from kentroid.views.evidence import draw_convergence
from kentroid.views.projection import Columns
from kentroid.views.sampling import sample_rows
from kentroid.views.scatter import draw_clusters, draw_points

if TYPE_CHECKING:
    from kentroid.estimator.kmeans import KMeans

__all__ = ["clusters", "convergence", "points"]

_MOST_POINTS = 10_000


def points(X: Any, *, columns: Columns = None, ax: Axes | None = None) -> Axes:
    """The rows of `X` as grey dots.

    More than two columns are projected on the plane that holds most variance, unless `columns` picks one or two, by
    name or position. Of more than 10,000 rows a random sample is drawn. The picture says so in both cases.
    """
    data, _ = sample_rows(X, _MOST_POINTS)
    return draw_points(data, ax, columns)


def clusters(
    model: KMeans, X: Any, step: int | None = None, *, columns: Columns = None, ax: Axes | None = None
) -> Axes:
    """The rows of `X` in their clusters' colours, with the centres as stars.

    `step` is an index into `model.history_`; by default the final clusters are drawn. `columns` is as for `points`.
    """
    final = fitted.model_of(model)
    data, rows = fitted.rows_of(model, X, _MOST_POINTS)
    centers = final.centers
    title = counted(len(final.centers), "cluster")
    if step is not None:
        history = fitted.history_of(model)
        if not isinstance(step, int | np.integer) or not -len(history) <= step < len(history):
            raise InputError(f"There is no step {step!r}. Choose one from 0 to {len(history) - 1}, or -1 for the last.")
        centers = history[step].centers
        title = f"{title} at step {step % len(history)} (of 0 to {len(history) - 1})"
    labels = fitted.labels_at(final, centers, data.values)
    outliers = np.zeros(len(rows), dtype=np.bool_)
    if step is None and np.shape(getattr(model, "labels_", ())) == (data.total,) and data.total > rows[-1]:
        if fitted.is_limited(model):
            labels = model.labels_[rows]
        if getattr(model, "outliers_", None) is not None and np.array_equal(labels, model.labels_[rows]):
            outliers = np.asarray(model.outliers_[rows])
    elif fitted.is_limited(model):
        data = replace(data, remark=f"{data.remark} Colours show the nearest centre, without size limits.".strip())
    stars = fitted.as_measured(final, replace(data, values=np.asarray(centers, dtype=np.float64)))
    return draw_clusters(fitted.as_measured(final, data), labels, outliers, stars, title, ax, columns)


def convergence(model: KMeans, *, ax: Axes | None = None) -> Axes:
    """The inertia at each step of a model fitted with `history=True`."""
    return draw_convergence(fitted.history_of(model), model.converged_, ax)
