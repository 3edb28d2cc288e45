"""Dask arrays and frames as chunks of whole rows, and weights and labels chunked to match."""

# mypy: allow-untyped-calls

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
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


def chunked_weights(weights: Any, sizes: list[int]) -> Any:
    """`sample_weight` as a Dask array (n,) in chunks of these sizes."""
    n = sum(sizes)
    chunks = (tuple(sizes),)
    if not is_dask(weights):
        if np.ndim(weights) == 0:
            return da.full(n, as_weights(weights, 1)[0], chunks=chunks)  # type: ignore[index]
        return da.from_array(as_weights(weights, n), chunks=chunks, name=False)
    weights = weights.to_dask_array() if hasattr(weights, "to_dask_array") else weights.copy()
    if np.isnan(weights.shape).any():
        weights.compute_chunk_sizes()
    if weights.shape != (n,):
        raise InputError(f"sample_weight.shape == {weights.shape}, expected {(n,)}! Give one weight for each row.")
    return weights.rechunk(chunks)


def chunked_labels(labels: list[Indices], sizes: list[int], like: Any) -> Any:
    """An int32 Dask array (n,), from the `labels` of each chunk whose size is not 0.

    It is chunked `like` the rows, even where their lengths are unknown to Dask, so that it can index or join them.
    """
    remaining = iter(labels)
    chunks = []
    for size, declared_size in zip(sizes, like.chunks[0], strict=True):
        values = next(remaining) if size else np.empty(0, np.int32)
        task = delayed(np.asarray, pure=False)(values, np.int32)
        chunks.append(da.from_delayed(task, (declared_size,), np.int32))
    return da.concatenate(chunks)
