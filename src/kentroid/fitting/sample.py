"""The sample on which k is chosen and the distance is learned."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.types import Floats
from kentroid.engine import Options
from kentroid.errors import FitWarning
from kentroid.fitting.missing import impute


class Sample:
    """Encoded rows with positive weights, the greatest of which is 1."""

    def __init__(self, points: NDArray[Any], weights: Floats | None) -> None:
        if weights is None:
            weights = np.ones(len(points))
        elif not weights.all():
            points, weights = points[weights > 0], weights[weights > 0]
        self.points = points  # with NaN for missing cells
        self.weights: Floats = weights / weights.max(initial=1e-300)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def imputed(self) -> NDArray[Any]:
        return impute(self.points, self.weights)

    def trimmed(self, k: int, options: Options) -> "Sample":
        """Without the rows that a fit of `k` clusters trims, if the options ask for trimming."""
        if not options.trim or len(self) < 4:
            return self
        trimming = replace(sample_options(options, min(k, len(self) // 4)), trim=options.trim)
        outliers = fit_quietly(self.imputed, trimming, self.weights).outliers
        return Sample(self.points[~outliers], self.weights[~outliers])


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
