"""Dask arrays and frames as chunks of whole rows, and what a model says of them, lazily."""

# mypy: allow-untyped-calls

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from kentroid.core.options import is_whole, require
from kentroid.core.types import Matrix
from kentroid.engine.frames import is_lazy, values_of
from kentroid.engine.inputs import as_matrix, as_weights
from kentroid.engine.model import Model
from kentroid.errors import InputError


def as_chunks(X: Any) -> Any:
    """`X` as a Dask array of numbers in which a chunk holds whole rows."""
    if X.ndim != 2:
        advice = "Reshape your data: X[:, None] for one column of an array, X.to_frame() for a series."
        raise InputError(f"Expected 2D array, got {X.ndim}D array instead. {advice}")
    if hasattr(X, "map_partitions"):
        X = X.map_partitions(values_of, meta=values_of(X._meta))
    if np.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    dtype = as_matrix(np.zeros((1, X.shape[1]), X.dtype)).dtype if X.dtype.kind not in "OSU" else np.dtype(float)
    return each_chunk(X.rechunk({1: -1}), as_matrix, dtype, X.shape[1])


def each_chunk(X: Any, function: Callable[[Matrix], Any], dtype: DTypeLike, width: int | None = None) -> Any:
    """`function` of each chunk, lazily: one value for each row, or `width` values."""
    empty = np.empty((0,) if width is None else (0, width), dtype)
    shape = {"drop_axis": 1} if width is None else {"chunks": (X.chunks[0], (width,))}
    return X.map_blocks(partial(_on_chunk, function, empty), meta=empty, dtype=dtype, **shape)


def _on_chunk(function: Callable[[Matrix], Any], empty: Any, chunk: Any, block_id: tuple[int, ...] = (0,)) -> Any:
    try:
        return function(chunk) if chunk.shape[0] else empty
    except InputError as error:
        raise InputError(f"In chunk {block_id[0]}, whose rows count from 0: {error}") from None


def weights_for(weights: Any, sizes: list[int]) -> Any:
    """The weights as a Dask array, in chunks of these sizes."""
    n = sum(sizes)
    if not is_lazy(weights):
        if np.ndim(weights) == 0:
            return da.full(n, as_weights(weights, 1)[0], chunks=(tuple(sizes),))  # type: ignore[index]
        return da.from_array(as_weights(weights, n), chunks=(tuple(sizes),), name=False)
    weights = weights.to_dask_array() if hasattr(weights, "to_dask_array") else weights.copy()
    if np.isnan(weights.shape).any():
        weights.compute_chunk_sizes()
    if weights.shape != (n,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected {(n,)}! Give one weight for each row.")
    return weights.rechunk((tuple(sizes),))


class LazyModel:
    """The methods of a `Model`, for Dask collections. Each task takes one thread, as Dask runs many at once."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def _chunks(self, X: Any) -> Any:
        X, d = as_chunks(X), self._model.centers.shape[1]
        if X.shape[1] != d:
            raise InputError(f"X has {X.shape[1]} features, but KMeans is expecting {d} features as input.")
        return X

    def predict(self, X: Any, n_jobs: int | None = None) -> Any:
        return each_chunk(self._chunks(X), partial(self._model.predict, n_jobs=n_jobs or 1), np.int32)

    def transform(self, X: Any, n_jobs: int | None = None) -> Any:
        X, transform = self._chunks(X), partial(self._model.transform, n_jobs=n_jobs or 1)
        return each_chunk(X, transform, np.float32 if X.dtype == np.float32 else np.float64, len(self._model.centers))

    def nearest(self, X: Any, count: int = 1, n_jobs: int | None = None) -> tuple[Any, Any]:
        k = len(self._model.centers)
        require(is_whole(count, 1) and count <= k, "count", count, f"a whole number from 1 to {k}")
        both = each_chunk(self._chunks(X), partial(_nearest, self._model, count, n_jobs or 1), np.float64, 2 * count)
        return both[:, :count].astype(np.int32), both[:, count:]

    def inertia(self, X: Any, weights: Any = None, n_jobs: int | None = None) -> float:
        X, inertia = self._chunks(X), partial(_inertia, self._model, n_jobs or 1)
        if weights is None:
            return float(each_chunk(X, inertia, np.float64).sum().compute())
        if np.isnan(X.shape[0]):
            X.compute_chunk_sizes()
        weights = weights_for(weights, list(X.chunks[0]))
        return float(da.blockwise(inertia, "i", X, "ij", weights, "i", concatenate=True, meta=np.empty(0)).sum())


def _nearest(model: Model, count: int, n_jobs: int, chunk: Matrix) -> Any:
    return np.hstack(model.nearest(chunk, count, n_jobs))


def _inertia(model: Model, n_jobs: int, chunk: Matrix, weights: Any = None) -> Any:
    return np.array([model.inertia(chunk, weights, n_jobs) if chunk.shape[0] else 0.0])
