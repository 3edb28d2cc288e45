"""What other numbers of segments would have given."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Ints
from kentroid.engine import Options
from kentroid.fitting.columns import ColumnSpec
from kentroid.fitting.metric import learner_for
from kentroid.fitting.missing import impute
from kentroid.fitting.sample import TrainingSample, fit_quietly, sample_options


def nearby_labels(
    points: NDArray[Any],
    weights: Floats | None,
    columns: Sequence[ColumnSpec],
    options: Options,
    learn: bool,
    ks: Iterable[int],
) -> dict[int, Ints]:
    """The labels of a sample for each k that it has enough rows for, found as `fit_table` would without size limits."""
    counts = list(ks)
    rows = TrainingSample(points, weights, columns).trimmed(max(counts, default=1), options)
    if not len(rows):
        return {}
    learner = learner_for(rows, options) if learn else None
    every_row = rows.imputed if len(rows) == len(points) else impute(points, np.ones(len(points)))
    found = {}
    for k in counts:
        if k > len(rows):
            continue
        fitted = rows.imputed
        labelled = every_row
        if learner:
            projection = learner.for_clusters(k, options.generator())
            fitted = rows.imputed @ projection
            labelled = fitted if every_row is rows.imputed else every_row @ projection
        found[k] = fit_quietly(fitted, sample_options(options, k), rows.weights).model.predict(labelled, options.n_jobs)
    return found
