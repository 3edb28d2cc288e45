"""Prediction on Dask arrays and frames, chunk by chunk."""

# mypy: allow-untyped-calls

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from kentroid.core.options import is_whole, require
from kentroid.core.types import Matrix
from kentroid.inputs.arrays import check_width
from kentroid.memberships import predict_proba
from kentroid.model import Model
from kentroid.sources.dask.chunks import as_row_chunks, chunked_weights, map_chunks, with_known_lengths


class DaskModel:
    """The methods of a `Model`, returning lazy arrays. A task defaults to one thread, as Dask runs many at once."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def _chunks(self, X: Any) -> Any:
        chunks = as_row_chunks(X)
        check_width(chunks.shape[1], self._model.centers.shape[1])
        return chunks

    def predict(self, X: Any, n_jobs: int | None = None) -> Any:
        return map_chunks(self._chunks(X), partial(self._model.predict, n_jobs=n_jobs or 1), np.int32)

    def transform(self, X: Any, n_jobs: int | None = None) -> Any:
        chunks = self._chunks(X)
        dtype = np.float32 if chunks.dtype == np.float32 else np.float64
        return map_chunks(chunks, partial(self._model.transform, n_jobs=n_jobs or 1), dtype, len(self._model.centers))

    def predict_proba(self, X: Any, variance: float, n_jobs: int | None = None) -> Any:
        work = partial(predict_proba, self._model, variance, n_jobs=n_jobs or 1)
        return map_chunks(self._chunks(X), work, np.float64, len(self._model.centers))

    def nearest(self, X: Any, count: int = 1, n_jobs: int | None = None) -> tuple[Any, Any]:
        k = len(self._model.centers)
        require(is_whole(count, 1) and count <= k, "count", count, f"a whole number from 1 to {k}")
        # A task has one result, so labels and distances travel side by side in one array.
        both = map_chunks(self._chunks(X), partial(_nearest, self._model, count, n_jobs or 1), np.float64, 2 * count)
        return both[:, :count].astype(np.int32), both[:, count:]

    def inertia(self, X: Any, weights: Any = None, n_jobs: int | None = None) -> float:
        chunks = self._chunks(X)
        inertia = partial(_inertia, self._model, n_jobs or 1)
        if weights is None:
            return float(map_chunks(chunks, inertia, np.float64).sum().compute())
        chunks = with_known_lengths(chunks)
        weights = chunked_weights(weights, list(chunks.chunks[0]))
        return float(
            da.blockwise(inertia, "i", chunks, "ij", weights, "i", concatenate=True, meta=np.empty(0)).sum().compute()
        )


def _nearest(model: Model, count: int, n_jobs: int, chunk: Matrix) -> Any:
    return np.hstack(model.nearest(chunk, count, n_jobs))


def _inertia(model: Model, n_jobs: int, chunk: Matrix, weights: Any = None) -> Any:
    return np.array([model.inertia(chunk, weights, n_jobs) if chunk.shape[0] else 0.0])
