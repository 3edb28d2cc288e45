"""Choosing the number of clusters."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kentroid.blocks.parts import thread_count
from kentroid.core.options import Options, is_whole, require
from kentroid.engine.choosing import Choice, choose
from kentroid.engine.frames import is_lazy, values_of
from kentroid.engine.inputs import as_matrix, as_weights
from kentroid.sources.base import Memory, Source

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
    """Choose the number of clusters in the rows of `X` (n, d). The answer 1 means that they form one group.

    Every k up to `k_max` (at most 500) is scored. Without it the search reaches 128, or a quarter of the rows, and
    scores only as far as clusters stand apart. `X` and the other parameters are as for `KMeans`.

    The result has `k`, `runners_up`, a `reason` in words, each k's `scores` and `inertia`, and `plot()`.
    """
    require(k_max is None or is_whole(k_max, 1), "k_max", k_max, "a whole number, 1 or more, or None")
    options = Options("auto", standardize=standardize, metric=metric, random_state=random_state, n_jobs=n_jobs)
    with _source_of(X, sample_weight, metric == "cosine", n_jobs) as source:
        source.open(standardize)
        return choose(source, options, options.generator(), k_max and int(k_max))


@contextmanager
def _source_of(X: Any, weights: Any, cosine: bool, n_jobs: int | None) -> Iterator[Source]:
    if is_lazy(X):
        from kentroid.engine.lazy import source_of

        with source_of(X, weights, cosine, n_jobs) as source:
            yield source
    else:
        X = as_matrix(values_of(X))
        yield Memory(X, as_weights(weights, X.shape[0]), cosine, thread_count(n_jobs))
