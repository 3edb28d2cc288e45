"""The nearest few centres of each row, by exhaustive search: for rows that are seen only once, so bounds cannot help.

Every row is scored against every centre by a low-precision matrix product. The scores rule out all but a short list
of candidates, which are then ranked by their float64 distances.
"""

from typing import Any

import numpy as np

from kentroid.kernels.packing import PackedCenters, PackedRows, pack_rows, packed_length, packing_bytes, product_error
from kentroid.kernels.products import (
    TILE_ROWS,
    ErrorBounds,
    error_bounds,
    load_row_stats,
    score_limit,
    score_tile,
    upper_bound,
)
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import BATCH, MAX_LANES, DenseRows, list_range, open_range, row_of, squared_distance_from
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, popcount, stack_array
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import Float64_2D, Int32_1D, Int32_2D
from kentroid.kernels.runtime.simd import (
    bitcast,
    compress_store,
    iota,
    load,
    movemask,
    reduce_min,
    splat,
    store,
    vmin,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import TILE_VARIANTS

DEFERRED = -2  # the label of a row that had too many candidates

_MAX_BLOCK_ROWS = 64  # rows that share each load of a panel of centres
_SCORE_BYTES = 1 << 18  # for the scores of a block, which should stay in the L2 cache
_BLOCK_STATS = 3 * _MAX_BLOCK_ROWS
_BLOCK_INDEX = _MAX_BLOCK_ROWS + BATCH


def block_rows(slots: int) -> int:
    """How many rows to score at a time."""
    return min(max(_SCORE_BYTES // (4 * slots) // BATCH, 1) * BATCH, _MAX_BLOCK_ROWS)


def scratch_bytes(rows: DenseRows, centers: PackedCenters) -> int:
    slots = centers.members.size
    for_each_row = 4 * (slots + MAX_LANES) + packed_length(rows.d) * centers.panels.itemsize
    return block_rows(slots) * for_each_row + 16 * (slots + MAX_LANES) + packing_bytes(rows.padded)


@device_function
def _score_block(
    rows: PackedRows, count: int, d: int, centers: PackedCenters, errors: ErrorBounds, scores: Pointer, stride: int
) -> None:
    """Fill `scores` (count, stride), and some rows after them."""
    slots = centers.members.size
    index = stack_array(np.int32, TILE_ROWS)
    for slot in range(0, slots, 2 * LANES):
        for top in range(0, count, TILE_ROWS):
            store(index, vmin(iota(TILE_ROWS) + top, count - 1))
            out = scores + (top * stride + slot)
            if slot + LANES < slots:
                score_tile(rows, index, d, centers, slot, 2, errors, out, stride)
            else:
                score_tile(rows, index, d, centers, slot, 1, errors, out, stride)


@inline_function
def _cutoff(scores: Pointer, slots: int, n_nearest: int, minima: Pointer) -> Any:
    """A score that at least `n_nearest` centres reach, and not many more.

    The centres are dealt into about `2 * n_nearest` buckets, and the cutoff is the n-th least of the buckets' minima.
    """
    if n_nearest == 1:
        smallest = load(scores)
        for slot in range(LANES, slots, LANES):
            smallest = vmin(load(scores + slot), smallest)
        return reduce_min(smallest)
    buckets = min((2 * n_nearest + LANES - 1) & -LANES, slots)
    for bucket in range(0, buckets, LANES):
        smallest = load(scores + bucket)
        slot = bucket + buckets
        while slot < slots:
            smallest = vmin(load(scores + slot), smallest)
            slot += buckets
        store(minima + bucket, smallest)
    cutoff = np.float32(np.inf)
    for bucket in range(buckets):
        rank = 0
        for other in range(0, buckets, LANES):
            rank += popcount(movemask(load(minima + other) <= minima[bucket]))
        cutoff = min(cutoff, minima[bucket] if rank >= n_nearest else cutoff)
    return cutoff


@inline_function
def _list_candidates(scores: Pointer, k: int, limit: Any, candidates: Pointer) -> int:
    """List the centres whose score is not above `limit`, in order, and return how many they are."""
    count = 0
    for slot in range(0, k, LANES):
        count += compress_store(candidates + count, ~(load(scores + slot) > limit), iota() + slot)
    while count and candidates[count - 1] >= k:
        count -= 1
    return count


@inline_function
def _write_nearest(
    candidates: Pointer, squared: Pointer, count: int, n_nearest: int, labels: Pointer, distances: Pointer
) -> None:
    """Write the `n_nearest` candidates and their `squared` distances, nearest first and the lowest first on a tie.

    A label stays -1 if there are too few finite distances.
    """
    for rank in range(n_nearest):
        labels[rank] = -1
        distances[rank] = np.inf
    if n_nearest == 1:
        for c in range(count):
            labels[0] = candidates[c] if squared[c] < distances[0] else labels[0]
            distances[0] = squared[c] if squared[c] < distances[0] else distances[0]
        return
    store(squared + count, splat(np.inf, 8))
    for c in range(count):
        rank = 0
        for other in range(0, count, 8):
            others = load(squared + other, 8)
            rank += popcount(movemask((others < squared[c]) | ((others == squared[c]) & (iota(8) < c - other))))
        if rank < n_nearest and squared[c] < np.inf:
            labels[rank] = candidates[c]
            distances[rank] = squared[c]


@generic_kernel(TILE_VARIANTS, dot_products=True)
def nearest_centers(
    queue: WorkQueue,
    rows: DenseRows,
    part_size: int,
    block_size: int,
    max_candidates: int,
    centers: Float64_2D,
    quantization: Quantization,
    packed: PackedCenters,
    labels: Int32_2D,
    squared_distances: Float64_2D,
    flags: Int32_1D,
) -> None:
    """Fill `labels` (n, n_nearest), nearest first, and likewise `squared_distances`.

    Centre j must be in slot j. `squared_distances` may be empty if `n_nearest` is 1. A row with too few finite
    distances gets -1 as its last label, and sets `flags[0]` to 1. A tie for the nearest centre sets `flags[1]`.
    A row with more than `max_candidates` gets only the first label `DEFERRED`, and sets `flags[2]`.
    """
    k, d = centers.shape
    n_nearest = labels.shape[1]
    slots = packed.members.size
    stride = slots + MAX_LANES  # the extra line keeps a power of two from mapping every row to the same cache set
    length = d + -d % MAX_LANES

    scores = thread_scratch(queue, np.float32)
    minima = scores + block_size * stride
    candidates = aligned(minima + stride, np.int32)
    squared = aligned(candidates + stride, np.float64)
    levels = aligned(squared + stride, packed.panels)
    buffer = aligned(levels + block_size * length, np.float64)
    stats = stack_array(np.float32, _BLOCK_STATS)
    block = PackedRows(levels, length, stats, np.int64(_MAX_BLOCK_ROWS))  # type: ignore[arg-type]
    index = stack_array(np.int32, _BLOCK_INDEX)
    limits = stack_array(np.float32, _MAX_BLOCK_ROWS)
    unwanted = stack_array(np.float64, 1)
    errors = error_bounds(packed, product_error(levels, d))

    for part in claim_parts(queue):
        end = min((part + 1) * part_size, rows.n)
        first = part * part_size
        while first < end:
            count = min(block_size, end - first)
            for r in range(0, count, BATCH):
                list_range(first + r, index + r)
            pack_rows(rows, first, index, count, quantization, buffer, block)
            _score_block(block, count, d, packed, errors, scores, stride)

            for r in range(count):
                limits[r] = _cutoff(scores + r * stride, slots, n_nearest, minima)
            for r in range(0, count, LANES):
                squared_norm, residual = load_row_stats(block, r)
                farthest = upper_bound(bitcast(load(limits + r), np.int32), 0, squared_norm, residual, errors)
                store(limits + r, score_limit(farthest, squared_norm, residual, errors))

            for r in range(count):
                i = first + r
                row_labels = pointer(labels) + i * n_nearest
                n_candidates = _list_candidates(scores + r * stride, k, limits[r], candidates)
                if n_candidates == 1 and not squared_distances.size and limits[r] < np.inf:
                    row_labels[0] = candidates[0]
                    continue
                if n_candidates > max_candidates and limits[r] < np.inf:
                    row_labels[0] = DEFERRED
                    pointer(flags)[2] = 1
                    continue
                row = row_of(open_range(rows, i, 1, buffer), 0)
                for c in range(n_candidates):
                    center = pointer(centers) + candidates[c] * d
                    squared[c] = squared_distance_from(row, center, pointer(quantization.scale), d, 0)
                distances = pointer(squared_distances) + i * n_nearest if squared_distances.size else unwanted
                _write_nearest(candidates, squared, n_candidates, n_nearest, row_labels, distances)
                if row_labels[n_nearest - 1] < 0:
                    pointer(flags)[0] = 1
                for c in range(n_candidates):
                    if squared[c] == distances[0] and candidates[c] != row_labels[0]:
                        pointer(flags)[1] = 1
            first += count
