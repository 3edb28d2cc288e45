"""Distances from sparse rows to every centre, as `|x|^2 - 2 x.c + |c|^2` with a bound on the rounding error.

The centres are transposed, so one stored value is multiplied by a few adjacent cache lines. Whatever the error bound
leaves in doubt is computed again directly. `assign` also skips rows by one bound each, as in Hamerly's algorithm.
docs/exactness.md derives the margins.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.runtime.intrinsics import (
    Pointer,
    aligned,
    pointer,
    popcount,
    prefetch,
    stack_array,
    trailing_zeros,
)
from kentroid.kernels.runtime.jit import device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import Any_2D, Float32_1D, Float64_1D, Float64_2D
from kentroid.kernels.runtime.simd import (
    convert,
    fma,
    gather,
    iota,
    load,
    movemask,
    reduce_add,
    reduce_min,
    splat,
    sqrt,
    store,
    transpose,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts
from kentroid.kernels.screening import EPSILON, HUGE, ROUND_DOWN, TINY, LabelBuffers, record_move
from kentroid.kernels.sparse_rows import (
    DRIFT,
    NONZEROS,
    NORM,
    SQUARED_NORM,
    SQUARED_NORM_ERROR,
    SparseCenters,
    SparseRow,
    SparseRows,
    center_stats,
    float64_error,
    read_sparse_row,
    sparse_squared_distance,
    two_sum,
    zeroed_scratch,
)

GROUP = 16  # centres in a cache line of float32
HALF_GROUP = 8
_MAX_GROUPS = 4  # whose sums are kept in registers at a time
_PREFETCH_VALUES = 24  # between asking for a line of the table and using it
_MAX_PRODUCT = 1e37  # of two norms. Beyond it a dot product may overflow float32


class _Buffers(NamedTuple):
    """One thread's working memory, all float64."""

    zeros: Pointer  # (d,)
    values: Pointer  # a row's stored values
    estimates: Pointer  # (padded k,): its squared distances, times `unit` squared
    errors: Pointer  # (padded k,): how far off each may be
    spare: Pointer  # room for two rows' values, or for a list of centres


@inline_function
def _thread_buffers(queue: WorkQueue, rows: SparseRows, packed: SparseCenters) -> _Buffers:
    padded_k = packed.stats.shape[1]
    zeros = zeroed_scratch(queue, rows.d)
    estimates = zeros + (rows.d + rows.max_row_length + 8)
    return _Buffers(zeros, zeros + rows.d, estimates, estimates + padded_k, estimates + 2 * padded_k)


@inline_function
def _load_eight_columns(centers: Float64_2D, first: int, f: int, columns: Pointer) -> None:
    """Fill `columns` with the columns from `f` on of the 8 centres from `first` on. The last centre stands for more."""
    k, d = centers.shape
    for r in range(8):
        start = pointer(centers) + (min(first + r, k - 1) * d + f)
        columns[r] = load(start, 8) if f + 8 <= d else gather(start, vmin(iota(8), d - 1 - f))
    transpose(columns)


@inline_function
def _pack_eight(centers: Float64_2D, first: int, packed: SparseCenters) -> None:
    d = centers.shape[1]
    columns = stack_array(splat(0.0, 8), 8)
    squares = square_errors = nonzeros = squared_drifts = splat(0.0, 8)
    for start in range(0, d, 8):
        _load_eight_columns(centers, first, start, columns)
        for f in range(start, min(start + 8, d)):
            values = columns[f - start] * pointer(packed.scale)[f]
            squares, square_errors = two_sum(squares, square_errors, values * values)
            nonzeros += where(values != 0, splat(1.0, 8), 0.0)
            if packed.table.size:
                line = pointer(packed.table) + (f * packed.table.shape[1] + first)
                values *= packed.unit
                moves = values - convert(load(line, 8), np.float64)
                squared_drifts = fma(moves, moves, squared_drifts)
                store(line, convert(values, packed.table))
    # The table held the old centres rounded, which may have hidden a share of their norms. NaN becomes infinity.
    old_norms = load(center_stats(packed, NORM) + first, 8)
    drifts = vmin(fma(sqrt(squared_drifts), 1 + EPSILON, old_norms * (2 * EPSILON)), np.inf)
    store(center_stats(packed, SQUARED_NORM) + first, squares)
    store(center_stats(packed, SQUARED_NORM_ERROR) + first, square_errors)
    store(center_stats(packed, NONZEROS) + first, nonzeros)
    store(center_stats(packed, NORM) + first, sqrt(squares + square_errors) * packed.unit + TINY)
    store(center_stats(packed, DRIFT) + first, drifts)


@generic_kernel([(np.float32,), (np.float64,)])
def pack_centers(queue: WorkQueue, centers: Float64_2D, packed: SparseCenters) -> None:
    """Bring `packed` up to date, with a `GROUP` of centres in each part. Drifts are from what the table held."""
    for part in claim_parts(queue):
        for first in range(part * GROUP, min((part + 1) * GROUP, len(centers)), 8):
            _pack_eight(centers, first, packed)


@inline_function
def _dot_products(row: SparseRow, last: int, packed: SparseCenters, first: int, n_groups: int, out: Pointer) -> None:
    """Write the row's dot products with a constant `n_groups` of centres, from `first` on, to `out[first:]`.

    The row's values have the table's dtype. `row.columns[last]` is the last column index of the whole matrix.
    """
    padded_k = packed.stats.shape[1]
    table = pointer(packed.table) + first
    zeros = convert(splat(0.0, GROUP), table)
    sums = stack_array(zeros, _MAX_GROUPS)
    for g in range(n_groups):
        sums[g] = zeros
    for p in range(row.length):
        line = table + row.columns[p] * padded_k
        upcoming = table + row.columns[min(p + _PREFETCH_VALUES, last)] * padded_k
        for g in range(n_groups):
            prefetch(upcoming + g * GROUP)
            sums[g] = fma(load(line + g * GROUP, GROUP), row.values[p], sums[g])
    for g in range(n_groups):
        store(out + (first + g * GROUP), convert(sums[g], np.float64))


@inline_function
def _few_dot_products(row: SparseRow, packed: SparseCenters, out: Pointer) -> None:
    """The same for a table of half a group. It suits the caches, and two sums halve the wait for additions."""
    table = pointer(packed.table)
    even = odd = convert(splat(0.0, HALF_GROUP), table)
    for p in range(0, row.length, 2):
        following = row.columns[min(p + 1, row.length - 1)]  # past the end, its value is 0
        even = fma(load(table + row.columns[p] * HALF_GROUP, HALF_GROUP), row.values[p], even)
        odd = fma(load(table + following * HALF_GROUP, HALF_GROUP), row.values[p + 1], odd)
    store(out, convert(even + odd, np.float64))


@device_function
def _estimate_distances(rows: SparseRows, i: int, k: int, packed: SparseCenters, buffers: _Buffers) -> SparseRow:
    """Read row `i`, and fill the `estimates` and `errors` of `buffers`."""
    row = read_sparse_row(rows, i, buffers.values)
    scaled = row.values
    if packed.is_scaled:
        scaled = buffers.spare
        for p in range(row.length):
            scaled[p] = row.values[p] * pointer(packed.scale)[row.columns[p]]
    rounded = SparseRow(aligned(buffers.spare + (row.length + 8), packed.table), row.columns, row.length)
    squares = splat(0.0, 8)
    for p in range(0, row.length, 8):
        values = where(iota(8) < row.length - p, load(scaled + p, 8) * packed.unit, 0.0)
        squares = fma(values, values, squares)
        store(rounded.values + p, convert(values, packed.table))
    squared_norm = reduce_add(squares)

    padded_k = packed.stats.shape[1]
    last = rows.columns.size - 1 - pointer(rows.starts)[i]
    done = padded_k & -(_MAX_GROUPS * GROUP)
    for first in range(0, done, _MAX_GROUPS * GROUP):
        _dot_products(rounded, last, packed, first, _MAX_GROUPS, buffers.estimates)
    if padded_k & (2 * GROUP):
        _dot_products(rounded, last, packed, done, 2, buffers.estimates)
    if padded_k == HALF_GROUP:
        _few_dot_products(rounded, packed, buffers.estimates)
    if padded_k & GROUP:
        _dot_products(rounded, last, packed, padded_k - GROUP, 1, buffers.estimates)

    norm = sqrt(squared_norm) + TINY
    roundings = (row.length + 4) * packed.epsilon
    product_error = 2 * norm * roundings / max(1 - roundings, 0.0)
    for j in range(0, k, 8):
        center_norms = load(center_stats(packed, NORM) + j, 8)
        center_squares = load(center_stats(packed, SQUARED_NORM) + j, 8) + load(
            center_stats(packed, SQUARED_NORM_ERROR) + j, 8
        )
        both_squares = fma(center_squares * packed.unit, packed.unit, squared_norm)
        errors = fma(center_norms, product_error, both_squares * float64_error(row.length))
        errors = where((center_norms + 1) * (norm + 1) < _MAX_PRODUCT, errors, np.inf)
        is_center = iota(8) < k - j
        store(buffers.estimates + j, where(is_center, fma(load(buffers.estimates + j, 8), -2.0, both_squares), np.inf))
        store(buffers.errors + j, where(is_center, errors, 0.0))
    return row


@inline_function
def _append_lanes(out: Pointer, first: int, lanes: int) -> int:
    """Write `first` plus the position of each bit of `lanes`, and return how many."""
    count = popcount(lanes)
    out[0] = first + trailing_zeros(lanes | 256)
    for position in range(1, count):
        lanes &= lanes - 1
        out[position] = first + trailing_zeros(lanes)
    return count


@inline_function
def _nearest_center(row: SparseRow, centers: Float64_2D, packed: SparseCenters, buffers: _Buffers) -> tuple[int, float]:
    """From a row's estimates: its nearest centre, or -1 if no distance is finite, and a lower bound on its gap."""
    k = len(centers)
    uppers = splat(np.inf, 8)
    for j in range(0, k, 8):
        uppers = vmin(load(buffers.estimates + j, 8) + load(buffers.errors + j, 8), uppers)
    upper = reduce_min(uppers)

    candidates = aligned(buffers.spare, np.int32)
    n_candidates = 0
    ruled_out_lowers = splat(np.inf, 8)
    for j in range(0, k, 8):
        lowers = vmax(load(buffers.estimates + j, 8) - load(buffers.errors + j, 8), 0.0)
        ruled_out = lowers > upper
        ruled_out_lowers = vmin(where(ruled_out, lowers, np.inf), ruled_out_lowers)
        n_candidates += _append_lanes(candidates + n_candidates, j, movemask(~ruled_out & (iota(8) < k - j)))
    lower = reduce_min(ruled_out_lowers)

    label = -1
    if n_candidates == 1 and upper < np.inf:
        label = candidates[0]
    else:
        best = second_best = np.inf
        for c in range(n_candidates):
            squared = sparse_squared_distance(row, centers, packed, candidates[c], buffers.zeros)
            if squared < best:
                label = candidates[c]
                second_best = best
                best = squared
            elif squared < second_best:
                second_best = squared
        upper = best * packed.unit * packed.unit * (1 + EPSILON)
        lower = min(lower, second_best * packed.unit * packed.unit * (1 - EPSILON))
    return label, min(sqrt(lower), HUGE) - sqrt(upper) - TINY


@inline_function
def _runner_up(estimates: Pointer, k: int, label: int) -> int:
    runner_up = 1 if label == 0 and k > 1 else 0
    for j in range(k):
        if j != label and estimates[j] < estimates[runner_up]:
            runner_up = j
    return runner_up


@generic_kernel([(np.float32,)])
def assign(
    queue: WorkQueue,
    rows: SparseRows,
    centers: Float64_2D,
    packed: SparseCenters,
    out: LabelBuffers,
    gaps: Float32_1D,
    gap_losses: Float64_1D,
) -> None:
    """Label every row, and count the rows visited in `out.work[:, 0]`.

    `gaps` (n,) has a lower bound on how much farther any other centre is than a row's own, or is empty. Each is lowered
    by its cluster's entry in `gap_losses` (k,), and a row whose gap stays positive is not visited.
    """
    k = len(centers)
    labels = pointer(out.labels)
    buffers = _thread_buffers(queue, rows, packed)
    for part in claim_parts(queue):
        begin = part * out.part_size
        n_moved = 0
        n_visited = 0
        for i in range(begin, min(begin + out.part_size, rows.n)):
            old = labels[i]
            if gaps.size and old >= 0 and not out.runners_up.size:
                pointer(gaps)[i] = pointer(gaps)[i] * ROUND_DOWN - pointer(gap_losses)[old]
                if pointer(gaps)[i] > 0:
                    continue
            n_visited += 1
            row = _estimate_distances(rows, i, k, packed, buffers)
            label, gap = _nearest_center(row, centers, packed, buffers)
            labels[i] = label
            if label < 0:
                pointer(out.bad_row)[0] = i
            if gaps.size:
                pointer(gaps)[i] = gap
            if out.runners_up.size:
                pointer(out.runners_up)[i] = _runner_up(buffers.estimates, k, label)
            if out.moves.size and label != old:
                record_move(out, begin + n_moved, i, old)
                n_moved += 1
        pointer(out.move_counts)[part] = n_moved
        out.work[part, 0] = n_visited


@generic_kernel([(np.float32, np.float32), (np.float64, np.float64)])
def pairwise_distances(
    queue: WorkQueue,
    rows: SparseRows,
    part_size: int,
    centers: Float64_2D,
    packed: SparseCenters,
    tolerance: float,
    take_root: bool,
    out: Any_2D,
) -> None:
    """Fill `out` (n, k) with distances if `take_root`, and otherwise with squared distances times `unit` squared.

    A squared distance whose relative error may exceed `tolerance` is computed again.
    """
    k = len(centers)
    buffers = _thread_buffers(queue, rows, packed)
    estimates = buffers.estimates
    inverse_unit = 1 / packed.unit
    for part in claim_parts(queue):
        for i in range(part * part_size, min((part + 1) * part_size, rows.n)):
            row = _estimate_distances(rows, i, k, packed, buffers)
            line = pointer(out) + i * k
            for j in range(k):
                line[j] = sqrt(estimates[j]) * inverse_unit if take_root else estimates[j]
            for j in range(k):
                if not buffers.errors[j] < tolerance * estimates[j]:
                    squared = sparse_squared_distance(row, centers, packed, j, buffers.zeros)
                    line[j] = sqrt(squared) if take_root else squared * packed.unit * packed.unit
