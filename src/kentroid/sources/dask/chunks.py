"""Dask arrays and frames as chunks of whole rows, and weights and labels chunked to match.

Only `map_blocks`, `rechunk` and `from_array` are used, which arrays have with and without `array.query-planning`.
"""

# mypy: allow-untyped-calls

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from kentroid.core.types import Indices, Matrix
from kentroid.errors import InputError
from kentroid.inputs.arrays import as_matrix, as_weights
from kentroid.inputs.frames import is_dask, values_of


def as_row_chunks(X: Any) -> Any:
    """`X` as a Dask array of numbers (n, d) in which each chunk holds whole rows."""
    if X.ndim != 2:
        advice = "Reshape your data: X[:, None] for one column of an array, X.to_frame() for a series."
        raise InputError(f"Expected 2D array, got {X.ndim}D array instead. {advice}")
    if hasattr(X, "map_partitions"):
        X = X.map_partitions(values_of, meta=values_of(X._meta))
        if not hasattr(X, "shape"):
            raise InputError(
                "Dask cannot turn a frame into an array while its array.query-planning setting is on. Turn that off, "
                "or pass a Dask array."
            )
    if np.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    is_text = X.dtype.kind in "OSU"
    dtype = np.dtype(float) if is_text else as_matrix(np.zeros((1, X.shape[1]), X.dtype)).dtype
    return map_chunks(X.rechunk({1: -1}), as_matrix, dtype, X.shape[1])


def map_chunks(X: Any, function: Callable[[Matrix], Any], dtype: DTypeLike, width: int | None = None) -> Any:
    """Apply `function` to each chunk, lazily. It returns one value for each row, or `width` values."""
    empty = np.empty((0,) if width is None else (0, width), dtype)
    shape = {"drop_axis": 1} if width is None else {"chunks": (X.chunks[0], (width,))}
    return X.map_blocks(partial(_apply, function, empty), meta=empty, dtype=dtype, **shape)


def _apply(function: Callable[[Matrix], Any], empty: Any, chunk: Any, block_id: tuple[int, ...] = (0,)) -> Any:
    try:
        return function(chunk) if chunk.shape[0] else empty
    except InputError as error:
        raise InputError(f"In chunk {block_id[0]}, whose rows count from 0: {error}") from None


def with_known_lengths(array: Any) -> Any:
    """The same array, after computing the lengths of its chunks if Dask does not know them. Chunks hold whole rows."""
    if not np.isnan(array.shape[0]):
        return array
    lengths = reduce_chunks(array, lambda _, chunk: chunk.shape[0]).compute().ravel().tolist()
    return array.map_blocks(identity, chunks=(tuple(lengths), *array.chunks[1:]), meta=array._meta)


def reduce_chunks(array: Any, function: Callable[[int, Any], int]) -> Any:
    """A lazy array with the integer `function(number, chunk)` for each chunk of whole rows."""
    meta = np.empty((0,) * array.ndim, int)
    return array.map_blocks(_ChunkReducer(function), chunks=(1,) * array.ndim, meta=meta, dtype=int)


class _ChunkReducer:
    """It has a unique token, because Dask cannot hash a function with side effects, and must not merge two of them."""

    def __init__(self, function: Callable[[int, Any], int]) -> None:
        self._function = function
        self._token = uuid.uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self._token

    def __call__(self, chunk: Any, block_id: tuple[int, ...] = (0,)) -> Any:
        return np.full((1,) * chunk.ndim, self._function(block_id[0], chunk))


def identity(value: Any) -> Any:
    return value


def chunked_weights(weights: Any, sizes: list[int]) -> Any:
    """`sample_weight` as a Dask array (n,) in chunks of these sizes."""
    n = sum(sizes)
    chunks = (tuple(sizes),)
    if not is_dask(weights):
        if np.ndim(weights) == 0:
            return da.full(n, as_weights(weights, 1)[0], chunks=chunks)  # type: ignore[index]
        return da.from_array(as_weights(weights, n), chunks=chunks, name=False)
    if hasattr(weights, "to_dask_array"):
        weights = weights.to_dask_array()
    if weights.ndim == 1:
        weights = with_known_lengths(weights)
    if weights.shape != (n,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected {(n,)}! Give one weight for each row.")
    return weights.rechunk(chunks)


def chunked_labels(labels: Indices, sizes: list[int], like: Any) -> Any:
    """The `labels` (n,) as an int32 Dask array, in chunks of these sizes.

    It declares its chunks `like` the rows, even where their lengths are unknown to Dask, so that it can index them.
    """
    compact = da.from_array(labels, chunks=(tuple(sizes),), name=False)
    return compact.map_blocks(_as_int32, chunks=(like.chunks[0],), meta=np.empty(0, np.int32), dtype=np.int32)


def _as_int32(labels: Indices) -> Indices:
    return labels.astype(np.int32)
