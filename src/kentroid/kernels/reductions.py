"""Simple passes over dense rows, in float64: column statistics, and distances to assigned centres.

Each part of the rows writes its own result. The caller adds those in order, so the threads do not affect rounding.
"""

import numpy as np

from kentroid.kernels.rows import (
    BATCH,
    PREFETCH_BYTES,
    DenseRows,
    load_columns,
    open_range,
    row_of,
    squared_distance_from,
    weight_of,
)
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, prefetch, stack_array
from kentroid.kernels.runtime.jit import device_function, kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Float64_3D, Int32_1D
from kentroid.kernels.runtime.simd import fma, load, splat, store, vmax, vmin
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch


@kernel
def column_stats(queue: WorkQueue, rows: DenseRows, part_size: int, weights: Float64_1D, out: Float64_3D) -> None:
    """Fill `out` (parts, 5, padded) with each column's statistics over the rows of positive weight.

    They are the minimum, the maximum, the first value, and the weighted sums of the offsets from that value and of
    their squares. Offsets keep the variance accurate when the mean is large. A NaN or an infinity shows in the sums.
    """
    buffer = thread_scratch(queue, np.float64)
    padded = rows.padded
    ahead = max(PREFETCH_BYTES, BATCH * rows.row_stride)
    for part in claim_parts(queue):
        begin = part * part_size
        end = min(begin + part_size, rows.n)
        minima = pointer(out) + part * 5 * padded
        maxima = minima + padded
        first_values = maxima + padded
        offset_sums = first_values + padded
        square_sums = offset_sums + padded

        while begin < end - 1 and not weight_of(weights, begin) > 0:
            begin += 1
        first_row = row_of(open_range(rows, begin, 1, buffer), 0)
        for f in range(0, padded, 8):
            store(minima + f, splat(np.inf, 8))
            store(maxima + f, splat(-np.inf, 8))
            store(first_values + f, load_columns(first_row, f) if weight_of(weights, begin) > 0 else splat(0.0, 8))
            store(offset_sums + f, splat(0.0, 8))
            store(square_sums + f, splat(0.0, 8))

        for start in range(begin, end, BATCH):
            count = min(BATCH, end - start)
            batch = open_range(rows, start, count, buffer)
            for f in range(0, padded, 8):
                low = load(minima + f, 8)
                high = load(maxima + f, 8)
                first = load(first_values + f, 8)
                offsets = load(offset_sums + f, 8)
                squares = load(square_sums + f, 8)
                for r in range(count):
                    row = row_of(batch, r)
                    prefetch(row.address + f * row.itemsize + ahead)
                    weight = weight_of(weights, start + r)
                    if weight > 0:
                        values = load_columns(row, f)
                        low = vmin(values, low)
                        high = vmax(values, high)
                        weighted = (values - first) * weight
                        offsets += weighted
                        squares = fma(weighted, values - first, squares)
                store(minima + f, low)
                store(maxima + f, high)
                store(offset_sums + f, offsets)
                store(square_sums + f, squares)


@device_function
def batch_distances(
    rows: DenseRows,
    start: int,
    count: int,
    centers: Float64_2D,
    scale: Float64_1D,
    labels: Pointer,
    buffer: Pointer,
    out: Pointer,
) -> None:
    """Write to `out[:count]` the squared distances from a batch of adjacent rows to `centers[labels]`."""
    batch = open_range(rows, start, count, buffer)
    for r in range(count):
        row = row_of(batch, r)
        prefetch(row.address + PREFETCH_BYTES)
        center = pointer(centers) + max(labels[start + r], 0) * rows.d
        out[r] = squared_distance_from(row, center, pointer(scale), rows.d, PREFETCH_BYTES)


@kernel
def assigned_distances(
    queue: WorkQueue,
    rows: DenseRows,
    part_size: int,
    weights: Float64_1D,
    scale: Float64_1D,
    centers: Float64_2D,
    labels: Int32_1D,
    totals: Float64_1D,
    out: Float64_1D,
) -> None:
    """Fill `totals` (parts,) with the weighted sums of squared distances from rows to `centers[labels]`.

    Unless it is empty, `out` (n,) receives each row's squared distance.
    """
    buffer = thread_scratch(queue, np.float64)
    unwanted = stack_array(np.float64, BATCH)
    for part in claim_parts(queue):
        end = min((part + 1) * part_size, rows.n)
        total = 0.0
        for start in range(part * part_size, end, BATCH):
            count = min(BATCH, end - start)
            squared = pointer(out) + start if out.size else unwanted
            batch_distances(rows, start, count, centers, scale, pointer(labels), buffer, squared)
            subtotal = 0.0
            for r in range(count):
                weight = weight_of(weights, start + r)
                if weight > 0:  # a row of no weight may be infinitely far
                    subtotal += weight * squared[r]
            total += subtotal
        pointer(totals)[part] = total
