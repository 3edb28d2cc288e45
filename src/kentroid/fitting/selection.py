"""The number of segments for a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kentroid.engine import Choice, Options
from kentroid.fitting.columns import ColumnSpec
from kentroid.fitting.metric import MetricLearner
from kentroid.fitting.sample import Sample, fit_quietly, sample_options

USUAL_MAX_K = 10


def choose_segments(
    rows: Sample,
    columns: Sequence[ColumnSpec],
    learner: MetricLearner | None,
    options: Options,
    n_rows: int,
    rng: np.random.Generator,
) -> Choice:
    """The engine's choice, but at least 2 wherever the rows differ."""
    automatic = replace(sample_options(options, 1), n_clusters="auto")
    choice = fit_quietly(rows.imputed, automatic, rows.weights).choice
    assert choice is not None
    if choice.k == 1 and choice.runners_up:
        return replace(choice, k=choice.runners_up[0], runners_up=choice.runners_up[1:])
    return choice
