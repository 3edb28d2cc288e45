"""The best way to split each cluster of a packed table in two.

A cluster is cut across its principal axis (Boley, "Principal direction divisive partitioning", 1998), which a few power
iterations find. Iterations of 2-means then improve the cut. Both read only a sample of a large cluster.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.packed_table import (
    PREFETCH_ROWS,
    Clusters,
    PackedTable,
    locate,
    offset_from,
    packed_rows_of,
    prefetch_packed,
)
from kentroid.kernels.rows import weight_of
from kentroid.kernels.runtime.intrinsics import Pointer, pointer
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import Bytes, Float64_1D, Int32_1D
from kentroid.kernels.runtime.simd import fma, load, reduce_add, splat, sqrt, store
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import TILE_VARIANTS

# Tuned on benchmarks/indexes.py.
_SAMPLE_ROWS = 64
_POWER_ITERATIONS = 2
_TWO_MEANS_ITERATIONS = 1

CLUSTERS_PER_PART = 4


class Splits(NamedTuple):
    """What `find_splits` reports."""

    errors: Float64_1D  # (k,): each cluster's sum of squared distances to its mean
    gains: Float64_1D  # (k,): what splitting takes off that
    sides: Bytes  # (n,): 1 if the row would leave for the new cluster


class _Cluster(NamedTuple):
    members: Pointer
    size: int
    mean: Pointer


class _Totals(NamedTuple):
    """Of the rows that one scan reads."""

    weight: float
    weight_beyond: float  # of those beyond the threshold
    error: float


def scratch_bytes(table: PackedTable) -> int:
    return 3 * 4 * table.length


@device_function
def _scan(
    table: PackedTable, cluster: _Cluster, stride: int, threshold: float, is_cut: bool, vectors: Pointer, sides: Pointer
) -> _Totals:
    """Project every `stride`-th row on an axis, and add up the rows' offsets from the mean.

    `vectors` holds the axis, then room for the sum and for one offset. For a cut, the sum is over the rows beyond the
    `threshold`. Otherwise each row counts by its projection, which makes a step of the power method.
    """
    rows = packed_rows_of(table)
    axis = vectors
    total = vectors + rows.length
    offset = total + rows.length
    for f in range(0, rows.length, LANES):
        store(total + f, splat(np.float32(0)))
    weight_read = weight_beyond = 0.0
    errors = splat(np.float32(0))
    for m in range(0, cluster.size, stride):
        prefetch_packed(rows, cluster.members[min(m + PREFETCH_ROWS * stride, cluster.size - 1)])
        i = cluster.members[m]
        weight = weight_of(table.weights, i)
        levels, step = locate(rows, i)
        # Two sums of each kind take turns, so that an addition need not wait for the one before.
        products = other_products = squares = other_squares = splat(np.float32(0))
        for f in range(0, rows.length, LANES):
            values = offset_from(cluster.mean, levels, step, f)
            store(offset + f, values)
            products, other_products = other_products, fma(values, load(axis + f), products)
            squares, other_squares = other_squares, fma(values, values, squares)
        projection = reduce_add(products + other_products)
        is_beyond = projection > threshold
        sides[i] = is_beyond
        weight_read += weight
        weight_beyond += weight * is_beyond
        errors = fma(squares + other_squares, weight, errors)
        factor = np.float32(weight * (is_beyond if is_cut else projection))
        for f in range(0, rows.length, LANES):
            store(total + f, fma(load(offset + f), factor, load(total + f)))
    return _Totals(weight_read, weight_beyond, np.float64(reduce_add(errors)))


@inline_function
def _turn_axis_to_sum(vectors: Pointer, length: int) -> Any:
    """Make the axis the direction of the last scan's sum, and return that sum's norm."""
    total = vectors + length
    squares = splat(np.float32(0))
    for f in range(0, length, LANES):
        squares = fma(load(total + f), load(total + f), squares)
    norm = sqrt(reduce_add(squares))
    inverse = np.float32(1 / norm if norm > 0 else 0)
    for f in range(0, length, LANES):
        store(vectors + f, load(total + f) * inverse)
    return norm


@inline_function
def _split(table: PackedTable, cluster: _Cluster, vectors: Pointer, sides: Pointer) -> tuple[float, float]:
    """Write the side of each row, and return the cluster's error and the gain."""
    levels, step = locate(packed_rows_of(table), cluster.members[cluster.size // 2])
    for f in range(0, table.length, LANES):
        store(vectors + (table.length + f), offset_from(cluster.mean, levels, step, f))
    _turn_axis_to_sum(vectors, table.length)

    stride = max(cluster.size // _SAMPLE_ROWS, 1)
    for _ in range(_POWER_ITERATIONS):
        _scan(table, cluster, stride, 0.0, False, vectors, sides)
        _turn_axis_to_sum(vectors, table.length)

    # The offsets of the two sides add up to zero, so their means lie at `norm / beyond` and `-norm / rest`.
    threshold = error = gain = 0.0
    for remaining in range(_TWO_MEANS_ITERATIONS, -1, -1):
        weight, beyond, error = _scan(table, cluster, stride if remaining else 1, threshold, True, vectors, sides)
        rest = weight - beyond
        threshold = gain = 0.0
        if beyond > 0 and rest > 0:
            norm = np.float64(_turn_axis_to_sum(vectors, table.length))
            threshold = (norm / beyond - norm / rest) / 2
            gain = norm * norm * (1 / beyond + 1 / rest)
    return error, gain


@generic_kernel(TILE_VARIANTS, dot_products=True)
def find_splits(
    queue: WorkQueue,
    table: PackedTable,
    clusters: Clusters,
    wanted: Int32_1D,
    starts: Int32_1D,
    order: Int32_1D,
    out: Splits,
) -> None:
    """Report on the `wanted` clusters, none of them empty. `order` lists cluster j's rows from `starts[j]` on."""
    vectors = thread_scratch(queue, np.float32)
    for part in claim_parts(queue):
        for position in range(part * CLUSTERS_PER_PART, min((part + 1) * CLUSTERS_PER_PART, wanted.size)):
            j = pointer(wanted)[position]
            start = pointer(starts)[j]
            mean = pointer(clusters.means) + j * table.length
            cluster = _Cluster(pointer(order) + start, np.int64(pointer(clusters.counts)[j]), mean)  # type: ignore[arg-type]
            error, gain = _split(table, cluster, vectors, pointer(out.sides))
            pointer(out.errors)[j] = error
            pointer(out.gains)[j] = gain
