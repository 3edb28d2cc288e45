"""The nearest few centres of each row, by exhaustive search: for rows that are seen only once, so bounds cannot help.

Every row is scored against every centre by a low-precision matrix product. The scores rule out all but a short list
of candidates, which are then ranked by their float64 distances.

Storing every score costs more than computing it in few columns. So when one centre is wanted, only the smallest few
scores of each vector lane are kept. A row is scored again, in full, only if some lane may have dropped a candidate.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.candidates import cutoff_score, list_candidates, write_nearest
from kentroid.kernels.packing import (
    N_STATS,
    RESIDUAL,
    SQUARED_NORM,
    PackedCenters,
    PackedRows,
    count_words,
    pack_rows,
    packed_length,
    packing_bytes,
    product_error,
)
from kentroid.kernels.products import (
    TILE_ROWS,
    ErrorBounds,
    error_bounds,
    load_row_stats,
    score_limit,
    score_tile,
    score_tile_prefetching,
    upper_bound,
)
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import BATCH, MAX_LANES, DenseRows, list_range, open_range, row_of, squared_distance_from
from kentroid.kernels.runtime.intrinsics import CACHE_LINE, Pointer, aligned, atomic_add, pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import Float64_2D, Int32_2D, Int64_1D
from kentroid.kernels.runtime.simd import (
    Vector,
    bitcast,
    compress_store,
    gather,
    iota,
    load,
    movemask,
    reduce_two_smallest,
    splat,
    store,
    vmax,
    vmin,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import TILE_VARIANTS, zero_point
from kentroid.kernels.screening import TAGGED_INFINITY, tag_mask, tagged, untagged

DEFERRED = -2  # the first label of a row that had too many candidates

# What a search counts: rows with too few finite distances, whose last label is -1; rows with a tie for the nearest
# centre; deferred rows; rows that were scored twice; and float64 distances.
N_COUNTS = 5
BAD_ROWS, TIES, DEFERRED_ROWS, RESCORED_ROWS, MEASURED = range(N_COUNTS)

_MIN_BLOCK_ROWS = 32  # rows that share each load of a panel of centres
_MAX_BLOCK_ROWS = 128
_SCORE_BYTES = 1 << 18  # for the stored scores, which should stay in the L2 cache
_BLOCK_STATS = N_STATS * _MAX_BLOCK_ROWS
_BLOCK_INDEX = _MAX_BLOCK_ROWS + BATCH
_MAX_DEPTH = 3  # scores that a lane keeps
_LANE_MINIMA = _MAX_DEPTH * _MAX_BLOCK_ROWS
_LARGEST_INT32 = 2**31 - 1
_TILE_SCORES = 2 * LANES * TILE_ROWS


class Results(NamedTuple):
    """The output of `nearest_centers`."""

    labels: Int32_2D  # (n, n_nearest), nearest first
    squared_distances: Float64_2D  # likewise. It may be empty if `n_nearest` is 1
    counts: Int64_1D  # (N_COUNTS,), to which the threads add


class _Job(NamedTuple):
    """The arguments of a search, and one thread's working memory."""

    rows: DenseRows
    centers: Float64_2D
    scale: Pointer
    packed: PackedCenters
    errors: ErrorBounds
    results: Results
    block: PackedRows
    buffer: Pointer  # for a batch of rows
    candidates: Pointer
    squared: Pointer  # the candidates' distances
    counts: Pointer  # this thread's


@inline_function
def _block_sizes(slots: int) -> tuple[int, int]:
    """How many rows are packed at a time, and for how many at a time all the scores are stored.

    With few centres the time goes to reading rows, and short blocks overlap that with the arithmetic better.
    """
    block_size = min(max(slots // 4 & -BATCH, _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
    return block_size, min(max(_SCORE_BYTES // (4 * slots) & -TILE_ROWS, TILE_ROWS), block_size)


def scratch_bytes(rows: DenseRows, centers: PackedCenters) -> int:
    slots = centers.members.size
    block_size, n_stored = _block_sizes(slots)
    levels = block_size * packed_length(rows.d) * centers.panels.itemsize
    return levels + (4 * n_stored + 16) * (slots + MAX_LANES) + packing_bytes(rows.padded)


@inline_function
def _limits(cutoffs: Vector, mask: int, squared_norm: Vector, residual: Vector, errors: ErrorBounds) -> Vector:
    """For each row, a score beyond which a centre is surely farther than any whose tagged score reaches the cutoff."""
    return score_limit(upper_bound(cutoffs, mask, squared_norm, residual, errors), squared_norm, residual, errors)


@inline_function
def _rank_candidates(job: _Job, i: int, count: int) -> None:
    """Write the results of row `i`, which are among `job.candidates[:count]`."""
    labels, squared_distances, _ = job.results
    n_nearest = labels.shape[1]
    d = job.rows.d
    row = row_of(open_range(job.rows, i, 1, job.buffer), 0)
    for c in range(count):
        job.squared[c] = squared_distance_from(row, pointer(job.centers) + job.candidates[c] * d, job.scale, d, 0)
    nearest = pointer(labels) + i * n_nearest
    distances = pointer(squared_distances) + i * n_nearest if squared_distances.size else stack_array(np.float64, 1)
    write_nearest(job.candidates, job.squared, count, n_nearest, nearest, distances)
    n_equal = 0
    for c in range(count):
        n_equal += job.squared[c] == distances[0]
    job.counts[BAD_ROWS] += nearest[n_nearest - 1] < 0
    job.counts[TIES] += n_equal > 1
    job.counts[MEASURED] += count


@inline_function
def _depth(block: PackedRows) -> int:
    """How many scores a lane keeps. int8 leaves more candidates, and has more time to spare for each score."""
    return _MAX_DEPTH if zero_point(block.levels) else 2


@inline_function
def _keep_smallest(scores: Pointer, slot: int, n_panels: int, mask: int, depth: int, minima: Pointer) -> None:
    """Tag a tile's scores with their panels, and merge them into its rows' `minima`."""
    for r in range(TILE_ROWS):
        low = tagged(load(scores + 2 * r * LANES), splat(np.int32(slot // LANES)), mask)
        high = splat(np.int32(_LARGEST_INT32))
        if n_panels == 2:
            other = tagged(load(scores + (2 * r + 1) * LANES), splat(np.int32(slot // LANES + 1)), mask)
            low, high = vmin(low, other), vmax(low, other)
        displaced = vmax(minima[r], low)
        rival = vmin(minima[_MAX_BLOCK_ROWS + r], high)
        minima[r] = vmin(minima[r], low)
        minima[_MAX_BLOCK_ROWS + r] = vmin(displaced, rival)
        if depth == 3:
            minima[2 * _MAX_BLOCK_ROWS + r] = vmin(minima[2 * _MAX_BLOCK_ROWS + r], vmax(displaced, rival))


@device_function
def _find_lane_minima(job: _Job, first: int, count: int, mask: int, minima: Pointer) -> None:
    """Fill `minima` (depth, _MAX_BLOCK_ROWS) with each lane's smallest tagged scores, in order.

    Meanwhile the rows of the next block are fetched, at an even rate.
    """
    rows, packed, block = job.rows, job.packed, job.block
    slots = packed.members.size
    depth = _depth(block)
    index = stack_array(np.int32, TILE_ROWS)
    store(index, iota(TILE_ROWS))
    scores = stack_array(np.float32, _TILE_SCORES)
    for rank in range(depth):
        for r in range(count + -count % BATCH):
            minima[rank * _MAX_BLOCK_ROWS + r] = splat(np.int32(TAGGED_INFINITY))
    words = count_words(block.levels, rows.d)
    words_per_row = words * ((slots + LANES) // (2 * LANES))
    bytes_per_word = min(max(TILE_ROWS * rows.row_stride // words_per_row, 0) + 1, CACHE_LINE)
    ahead = rows.address + (first + count) * rows.row_stride
    for slot in range(0, slots, 2 * LANES):
        for top in range(0, count, TILE_ROWS):
            tile = PackedRows(block.levels + top * block.length, block.length, block.stats + top, block.stats_stride)
            if slot + LANES < slots:
                score_tile_prefetching(
                    tile, index, rows.d, packed, slot, 2, job.errors, scores, 2 * LANES, ahead, bytes_per_word
                )
                _keep_smallest(scores, slot, 2, mask, depth, minima + top)
            else:
                score_tile_prefetching(
                    tile, index, rows.d, packed, slot, 1, job.errors, scores, 2 * LANES, ahead, bytes_per_word
                )
                _keep_smallest(scores, slot, 1, mask, depth, minima + top)
            ahead += words * bytes_per_word


@device_function
def _search_by_lane_minima(job: _Job, first: int, count: int, undecided: Pointer) -> int:
    """Find the nearest centre of each row of the block. List the rows for which that fails, and return how many."""
    mask = tag_mask(job.packed.members.size // LANES)
    depth = _depth(job.block)
    minima = stack_array(splat(np.int32(0)), _LANE_MINIMA)
    _find_lane_minima(job, first, count, mask, minima)
    n_undecided = 0
    for top in range(0, count, LANES):
        smallest, _ = reduce_two_smallest(minima + top, minima + (_MAX_BLOCK_ROWS + top))
        squared_norm, residual = load_row_stats(job.block, top)
        limits = _limits(smallest, mask, squared_norm, residual, job.errors)
        for r in range(top, min(top + LANES, count)):
            limit = limits[r - top]
            if movemask(~(untagged(minima[(depth - 1) * _MAX_BLOCK_ROWS + r], mask) > limit)):
                undecided[n_undecided] = r
                n_undecided += 1
                continue
            n_candidates = 0
            for rank in range(depth - 1):
                scores = minima[rank * _MAX_BLOCK_ROWS + r]
                slots = (scores & mask) * LANES + iota()
                n_candidates += compress_store(job.candidates + n_candidates, ~(untagged(scores, mask) > limit), slots)
            if n_candidates == 1 and not job.results.squared_distances.size:
                pointer(job.results.labels)[first + r] = job.candidates[0]
            else:
                _rank_candidates(job, first + r, n_candidates)
    job.counts[RESCORED_ROWS] += n_undecided
    return n_undecided


@device_function
def _search_by_all_scores(
    job: _Job, first: int, listed: Pointer, count: int, max_candidates: int, scores: Pointer, stride: int
) -> None:
    """Find the nearest centres of the block's rows `listed[:count]`. `scores` has a spare row after theirs."""
    packed, block = job.packed, job.block
    k, d = job.centers.shape
    slots = packed.members.size
    n_nearest = job.results.labels.shape[1]
    for slot in range(0, slots, 2 * LANES):
        for top in range(0, count, TILE_ROWS):
            out = scores + (top * stride + slot)
            if slot + LANES < slots:
                score_tile(block, listed + top, d, packed, slot, 2, job.errors, out, stride)
            else:
                score_tile(block, listed + top, d, packed, slot, 1, job.errors, out, stride)

    cutoffs = stack_array(np.float32, LANES)
    for top in range(0, count, LANES):
        end = min(top + LANES, count)
        for r in range(top, end):
            cutoffs[r - top] = cutoff_score(scores + r * stride, slots, n_nearest, scores + count * stride)
        squared_norm = gather(block.stats + SQUARED_NORM * block.stats_stride, load(listed + top))
        residual = gather(block.stats + RESIDUAL * block.stats_stride, load(listed + top))
        limits = _limits(bitcast(load(cutoffs), np.int32), 0, squared_norm, residual, job.errors)
        for r in range(top, end):
            i = first + listed[r]
            n_candidates = list_candidates(scores + r * stride, k, limits[r - top], job.candidates)
            if n_candidates > max_candidates and limits[r - top] < np.inf:
                pointer(job.results.labels)[i * n_nearest] = DEFERRED
                job.counts[DEFERRED_ROWS] += 1
            else:
                _rank_candidates(job, i, n_candidates)


@generic_kernel(TILE_VARIANTS, dot_products=True)
def nearest_centers(
    queue: WorkQueue,
    rows: DenseRows,
    part_size: int,
    max_candidates: int,
    centers: Float64_2D,
    quantization: Quantization,
    packed: PackedCenters,
    results: Results,
) -> None:
    """Fill `results`. Centre j must be in slot j. A row with more than `max_candidates` may be deferred."""
    d = rows.d
    block_size, n_stored = _block_sizes(packed.members.size)
    stride = packed.members.size + MAX_LANES  # the extra line keeps every row from mapping to the same cache set
    length = d + -d % MAX_LANES
    scores = thread_scratch(queue, np.float32)
    candidates = aligned(scores + (n_stored + 1) * stride, np.int32)
    squared = aligned(candidates + stride, np.float64)
    levels = aligned(squared + stride, packed.panels)
    buffer = aligned(levels + block_size * length, np.float64)
    stats = stack_array(np.float32, _BLOCK_STATS)
    block = PackedRows(levels, length, stats, np.int64(_MAX_BLOCK_ROWS))  # type: ignore[arg-type]
    errors = error_bounds(packed, product_error(levels, d))
    counts = stack_array(np.int64, 8)
    store(counts, splat(0, 8))
    scale = pointer(quantization.scale)
    job = _Job(rows, centers, scale, packed, errors, results, block, buffer, candidates, squared, counts)
    index = stack_array(np.int32, _BLOCK_INDEX)
    listed = stack_array(np.int32, _BLOCK_INDEX)

    for part in claim_parts(queue):
        end = min((part + 1) * part_size, rows.n)
        first = part * part_size
        while first < end:
            count = min(block_size, end - first)
            for r in range(0, count, BATCH):
                list_range(first + r, index + r)
                list_range(r, listed + r)
            pack_rows(rows, first, index, count, quantization, buffer, block)
            n_listed = _search_by_lane_minima(job, first, count, listed) if results.labels.shape[1] == 1 else count
            store(listed + n_listed, splat(np.int32(0)))  # a tile may reach past the end of the list
            start = 0
            while start < n_listed:
                size = min(n_stored, n_listed - start)
                _search_by_all_scores(job, first, listed + start, size, max_candidates, scores, stride)
                start += size
            first += count
    for name in range(N_COUNTS):
        atomic_add(pointer(results.counts) + name, counts[name])
