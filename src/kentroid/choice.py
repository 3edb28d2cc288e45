"""Choosing the number of clusters."""

from typing import Any

from kentroid.blocks.parts import thread_count
from kentroid.core.options import Options, is_whole, require
from kentroid.engine.choosing import Choice, choose
from kentroid.engine.inputs import as_matrix, as_weights
from kentroid.sources.base import Memory

__all__ = ["Choice", "choose_k"]


def choose_k(
    X: Any,
    k_max: int | None = None,
    *,
    sample_weight: Any = None,
    standardize: bool = False,
    metric: str = "euclidean",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Choice:
    """Choose the number of clusters in the rows of `X`, from 1 (no structure) up to `k_max`."""
    require(k_max is None or is_whole(k_max, 1), "k_max", k_max, "a whole number, 1 or more, or None")
    options = Options("auto", standardize=standardize, metric=metric, random_state=random_state, n_jobs=n_jobs)
    X = as_matrix(X)
    source = Memory(X, as_weights(sample_weight, X.shape[0]), metric == "cosine", thread_count(n_jobs))
    source.open(standardize)
    return choose(source, options, options.generator(), k_max)
