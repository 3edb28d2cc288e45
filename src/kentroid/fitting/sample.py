"""The sample on which k is chosen and the distance is learned."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.types import Floats
from kentroid.engine import Options, Rounding
from kentroid.errors import FitWarning
from kentroid.fitting.columns import ColumnSpec, spans
from kentroid.fitting.missing import impute


class TrainingSample:
    """Encoded rows with positive weights, the greatest of which is 1."""

    def __init__(self, points: NDArray[Any], weights: Floats | None, columns: Sequence[ColumnSpec]) -> None:
        if weights is None:
            weights = np.ones(len(points))
        elif not weights.all():
            points, weights = points[weights > 0], weights[weights > 0]
        self.columns = columns
        self.points = points  # with NaN for missing cells
        self.weights: Floats = weights / weights.max(initial=1e-300)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def imputed(self) -> NDArray[Any]:
        return impute(self.points, self.weights)

    @cached_property
    def rounding(self) -> Rounding:
        """The step of each coordinate."""
        inspected = engine.rows_to_inspect(np.arange(len(self)), self.points.shape[1])
        vectors = any(column.kind == "vector" for column in self.columns)
        rounding = Rounding.of(self.points[inspected].astype(np.float64), point_masses=not vectors)
        for column, span in zip(self.columns, spans(self.columns), strict=True):
            if column.kind == "category":
                block = self.points[:, span]
                ranges = np.nan_to_num(np.fmax.reduce(block) - np.fmin.reduce(block))
                rounding.steps[span] = ranges * min(column.width, 2)  # one 0/1 coordinate falls as another rises
        return rounding

    def projected(self, projection: Floats | None) -> NDArray[Any]:
        """The imputed rows after a projection, if there is one."""
        return self.imputed if projection is None else self.imputed @ projection

    def trimmed(self, k: int, options: Options) -> "TrainingSample":
        """Without the rows that a fit of `k` clusters trims, if the options ask for trimming."""
        if not options.trim or len(self) < 4:
            return self
        trimming = replace(sample_options(options, min(k, len(self) // 4)), trim=options.trim)
        outliers = fit_quietly(self.imputed, trimming, self.weights).outliers
        return TrainingSample(self.points[~outliers], self.weights[~outliers], self.columns)


def sample_options(options: Options, k: int) -> Options:
    """For a fit on a sample: the user's distance, seed and threads, with no constraints and nobody watching."""
    return Options(
        k,
        metric=options.metric,
        standardize=options.standardize,
        random_state=options.random_state,
        n_jobs=options.n_jobs,
    )


def fit_quietly(points: NDArray[Any], options: Options, weights: Floats) -> engine.Fit:
    """A fit that the user did not ask for, and so hears no warning of."""
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return engine.fit(points, options, weights)
