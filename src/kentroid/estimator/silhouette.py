"""`silhouette_score` and `silhouette_samples`, as in `sklearn.metrics`."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kentroid.blocks.factory import block_of
from kentroid.blocks.silhouette import silhouettes
from kentroid.core.host import thread_count
from kentroid.core.metric import METRICS
from kentroid.core.options import is_whole, require
from kentroid.core.types import Floats, Matrix
from kentroid.errors import InputError
from kentroid.inputs.frames import matrix_in_memory

Distance = Literal["euclidean", "cosine"] | str | Callable[..., float]

_OWN_METRICS = METRICS | {"l2": METRICS["euclidean"]}


def silhouette_samples(
    X: Any, labels: ArrayLike, *, metric: Distance = "euclidean", n_jobs: int | None = None, **kwds: Any
) -> NDArray[np.floating[Any]]:
    """The silhouette coefficient of each row, (n,); in float32 if the rows are.

    It runs from -1, for a row that lies in another cluster, to 1, for one that is far from all others. A row that is
    alone in its cluster has 0.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix of shape (n, d)
    labels : array-like of shape (n,)
        Numbers or text. There must be from 2 to n - 1 different ones.
    metric : str or callable, default="euclidean"
        "euclidean" and "cosine" are computed here, with no n x n array. Any other goes to scikit-learn, with `kwds`.
    n_jobs : int, default=None
        Threads; by default the CPUs that this process may use.
    """
    if not _is_own(metric, kwds):
        from sklearn import metrics

        return np.asarray(metrics.silhouette_samples(X, labels, metric=metric, n_jobs=n_jobs, **kwds))
    rows, labels = _rows_and_labels(X, labels)
    coefficients = _coefficients(rows, labels, str(metric), n_jobs)
    return coefficients.astype(np.float32) if rows.dtype == np.float32 else coefficients


def silhouette_score(
    X: Any,
    labels: ArrayLike,
    *,
    metric: Distance = "euclidean",
    sample_size: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`.

    With `sample_size`, only that many random rows take part. A `random_state` draws the same ones as in scikit-learn.
    """
    if not _is_own(metric, kwds):
        from sklearn import metrics

        sampling = {"sample_size": sample_size, "random_state": random_state}
        return float(metrics.silhouette_score(X, labels, metric=metric, n_jobs=n_jobs, **sampling, **kwds))
    require(sample_size is None or is_whole(sample_size, 1), "sample_size", sample_size, "a number of rows, or None")
    rows, labels = _rows_and_labels(X, labels)
    if sample_size is not None:
        from sklearn.utils import check_random_state

        drawn = check_random_state(random_state).permutation(len(labels))[:sample_size]
        rows, labels = rows[drawn], labels[drawn]
    return float(_coefficients(rows, labels, str(metric), n_jobs).mean())


def _is_own(metric: Distance, kwds: dict[str, Any]) -> bool:
    """Whether Kentroid has this metric. `working_memory` limits an array that it never makes."""
    return isinstance(metric, str) and metric in _OWN_METRICS and set(kwds) <= {"working_memory"}


def _rows_and_labels(X: Any, labels: ArrayLike) -> tuple[Matrix, NDArray[Any]]:
    rows = matrix_in_memory(X)
    values = np.asarray(labels)
    if values.shape not in ((rows.shape[0],), (rows.shape[0], 1)):
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: X has {rows.shape[0]:,} rows, and labels "
            f"has the shape {values.shape}. Give one label for each row."
        )
    return rows, values.ravel()


def _coefficients(rows: Matrix, labels: NDArray[Any], metric: str, n_jobs: int | None) -> Floats:
    try:
        distinct, numbers = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("The labels mix numbers, text or missing values. Give labels of one kind.") from None
    if (distinct != distinct).any():
        raise InputError("The labels contain NaN. Leave out the rows that have no label.")
    if not 1 < len(distinct) < len(labels):
        raise InputError(f"Number of labels is {len(distinct)}. Valid values are 2 to n_samples - 1 (inclusive)")
    return silhouettes(block_of(rows, None, _OWN_METRICS[metric], thread_count(n_jobs)), numbers)
