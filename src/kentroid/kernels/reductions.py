"""Plain passes over dense rows, in float64. Each part of `size` rows writes its own line of the result."""

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, read_range, squared_distance
from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import (
    Float64_1D,
    Float64_2D,
    Float64_3D,
    Int32_1D,
)
from kentroid.kernels.runtime.simd import fma, load, splat, store, vmax, vmin
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch


@kernel
def column_stats(queue: WorkQueue, rows: DenseRows, size: int, weights: Float64_1D, out: Float64_3D) -> None:
    """Each column's lowest and highest value, a first value, and the sums of offsets from it and of their squares.

    `out` is (parts, 5, padded). Rows of no weight are passed over. A NaN shows in the sums.
    """
    batch, padded = thread_scratch(queue, np.float64), rows.padded
    for part in claim_parts(queue):
        end, found, fresh = min(rows.n, (part + 1) * size), pointer(out) + part * 5 * padded, True
        for start in range(part * size, end, BATCH):
            count, empty = min(BATCH, end - start), fresh
            read_range(rows, start, count, batch)
            for f in range(0, padded, 8):
                low, high, first = splat(np.inf, 8), splat(-np.inf, 8), splat(0.0, 8)
                offsets = squares = first
                fresh, at = empty, found + f
                if not fresh:
                    low, high, first = load(at, 8), load(at + padded, 8), load(at + 2 * padded, 8)
                    offsets, squares = load(at + 3 * padded, 8), load(at + 4 * padded, 8)
                for r in range(count):
                    weight = pointer(weights)[start + r] if weights.size else 1.0
                    if weight > 0:
                        value = load(batch + r * padded + f, 8)
                        if fresh:
                            first, fresh = value, False
                        low, high = vmin(value, low), vmax(value, high)
                        pull = (value - first) * weight
                        offsets, squares = offsets + pull, fma(pull, value - first, squares)
                store(at, low)
                store(at + padded, high)
                store(at + 2 * padded, first)
                store(at + 3 * padded, offsets)
                store(at + 4 * padded, squares)


@kernel
def assigned_distances(
    queue: WorkQueue,
    rows: DenseRows,
    size: int,
    weights: Float64_1D,
    scale: Float64_1D,
    centers: Float64_2D,
    labels: Int32_1D,
    totals: Float64_1D,
    each: Float64_1D,
) -> None:
    """Each part's weighted sum of squared distances from rows to their centres; and each row's, if `each` has room."""
    batch, d = thread_scratch(queue, np.float64), rows.d
    for part in claim_parts(queue):
        end, result = min(rows.n, (part + 1) * size), 0.0
        for start in range(part * size, end, BATCH):
            count, subtotal = min(BATCH, end - start), 0.0
            read_range(rows, start, count, batch)
            for r in range(count):
                center = pointer(centers) + pointer(labels)[start + r] * d
                squared = squared_distance(batch + r * rows.padded, center, pointer(scale), d)
                weight = pointer(weights)[start + r] if weights.size else 1.0
                if weight > 0:
                    subtotal += weight * squared
                if each.size:
                    pointer(each)[start + r] = squared
            result += subtotal
        pointer(totals)[part] = result
