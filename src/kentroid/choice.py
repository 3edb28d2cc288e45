"""Choosing the number of clusters."""

from typing import Any

from kentroid.core.options import Options, is_whole, require
from kentroid.core.parameters import MetricName, Seed
from kentroid.selection.choose_k import Choice, choose
from kentroid.sources.opening import source_for

__all__ = ["Choice", "choose_k"]


def choose_k(
    X: Any,
    k_max: int | None = None,
    *,
    sample_weight: Any = None,
    standardize: bool = False,
    metric: MetricName = "euclidean",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Choice:
    """Choose the number of clusters in the rows of `X` (n, d). The answer 1 means that they form one group.

    Every k up to `k_max` is scored; past 500, some twenty numbers from 2 are. Without it the search reaches 128, or a
    quarter of the rows, and scores only as far as clusters stand apart. `X` and the other parameters are as for
    `KMeans`.

    The result has `k`, `runners_up`, a `reason` in words, each k's `scores` and `inertia`, and `plot()`.
    """
    require(k_max is None or is_whole(k_max, 1), "k_max", k_max, "a whole number, 1 or more, or None")
    options = Options("auto", standardize=standardize, metric=metric, random_state=random_state, n_jobs=n_jobs)
    with source_for(X, sample_weight, options) as (source, _):
        return choose(source.open(standardize), options, options.generator(), k_max and int(k_max))
