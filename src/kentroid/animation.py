"""`kentroid.animate`: a fitted model's run, step by step."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kentroid import fitted
from kentroid.files import PathLike
from kentroid.inputs.arrays import as_weights
from kentroid.views.animation import Animation, refuse_limits
from kentroid.views.projection import Columns
from kentroid.views.storyboard import Storyboard

if TYPE_CHECKING:
    from kentroid.estimator.kmeans import KMeans

MAX_POINTS = 3_000


def animate(
    model: KMeans,
    X: Any,
    path: PathLike | None = None,
    *,
    columns: Columns = None,
    seconds: float = 0.5,
    sample_weight: Any = None,
) -> Animation:
    """Show how `model`, fitted to `X` with `history=True`, found its clusters.

    `path` is a `.gif`, an `.html` player, or a folder for numbered PNG frames. The value returned shows as the player
    in a notebook, and has `save(path)`. A frame lasts `seconds`, or longer if it has much to read. More than two
    columns are projected, unless `columns` picks one or two; of more than 3,000 rows a random sample is drawn. Give the
    `sample_weight` of the fit, if it had one.
    """
    steps = fitted.history_of(model)
    refuse_limits(fitted.is_limited(model))
    data, rows = fitted.rows_of(model, X, MAX_POINTS)
    weights = None if sample_weight is None else as_weights(sample_weight, data.total)
    run = fitted.run_of(model.model_, steps, model.converged_, data)
    run = replace(run, trim=model.trim, weights=None if weights is None else weights[rows])
    animation = Animation([Storyboard.of(run, columns)], seconds)
    if path is not None:
        animation.save(path)
    return animation
