"""Nearest centres for rows of hundreds of columns: Elkan's algorithm, on int16 dot products.

A row keeps an upper bound on the distance to its centre, and a lower bound on the distance to every centre. The centres
whose lower bound does not exceed the upper are its *candidates*, and only those are scored. In a long row one such dot
product costs about what three do in a matrix product, and there are far fewer of them than `yinyang` would compute.

Elkan, "Using the Triangle Inequality to Accelerate k-Means", ICML 2003. Its test on the distances between centres is
left out, as in the simplified algorithm of Newling and Fleuret (ICML 2016).
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.packing import (
    N_STATS,
    SQUARED_NORM,
    STEP,
    PackedCenters,
    PackedRows,
    RowCache,
    pack_rows,
    packed_length,
    packed_rows_for,
    packing_bytes,
    product_error,
)
from kentroid.kernels.products import (
    TILE_ROWS,
    ErrorBounds,
    error_bounds,
    load_row_stats,
    lower_bound,
    score_tile,
    scores_of,
    upper_bound,
)
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import MAX_LANES, DenseRows, RowPointer, open_range, row_of, squared_distance_from
from kentroid.kernels.runtime.intrinsics import (
    Pointer,
    aligned,
    pointer,
    prefetch,
    stack_array,
    trailing_zeros,
)
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import ArrayType, Float32_1D, Float64_2D, Int32_1D
from kentroid.kernels.runtime.simd import (
    Mask,
    Vector,
    bitcast,
    compress_store,
    convert,
    fma,
    gather,
    iota,
    load,
    movemask,
    permute,
    reduce_add_each,
    scatter,
    splat,
    store,
    transpose,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import HAS_INT16, dot_accumulate_lanes, sums_as_float32
from kentroid.kernels.screening import ROUND_DOWN, ROUND_UP, LabelBuffers, panel_offset, record_moves
from kentroid.kernels.yinyang import CenterGroups

UInt16_1D = Annotated[NDArray[np.uint16], ArrayType(np.dtype(np.uint16), 1)]

# A lower bound is stored in 16 bits, as a number of steps. A step is this share of the row's upper bound.
_STEP = 2.0**-14
_MAX_STEPS = 65_535
_PAIRS = 4  # dot products that are computed side by side
_PAIR_COST = 2.8  # of one dot product, in those of a matrix product
_TILE_SCORES = TILE_ROWS * 2 * LANES
_TWO_PANELS = 2 * LANES  # slots
_LIST_ROOM = 2 * LANES  # for a vector to overshoot


class ElkanBounds(NamedTuple):
    """What carries over from sweep to sweep, besides the `RowCache`. Each array starts at its first cache line."""

    upper_bounds: Float32_1D  # (n,)
    lower_bounds: UInt16_1D  # (n * slots,), in steps: batch by batch, and within a batch slot by slot
    center_words: Int32_1D  # (slots * row_words(d),): the packed centres again, one after another


class _Centers(NamedTuple):
    d: int
    slots: int
    packed: PackedCenters
    words: Pointer  # see `ElkanBounds`
    errors: ErrorBounds


class _Batch(NamedTuple):
    """`LANES` adjacent rows, one in each lane of a vector, and the working arrays about them."""

    packed: PackedRows
    lower_bounds: Pointer  # (slots + 1, LANES), in float32. The last line takes what unused lanes write
    pair_rows: Pointer  # with the next, a list of (row in the batch, slot) to score
    pair_slots: Pointer


@inline_function
def row_words(d: int) -> int:
    """The 32-bit words of a packed point, each of two levels, rounded up to whole vectors."""
    n_words = (d + 1) // 2
    return n_words + -n_words % MAX_LANES


def scratch_bytes(rows: DenseRows, slots: int) -> int:
    lists = 4 * LANES * (3 * (slots + 1) + N_STATS)
    return lists + 2 * LANES * packed_length(rows.d) + packing_bytes(rows.padded)


@generic_kernel([(np.int16,)])
def copy_centers(packed: PackedCenters, d: int, drifts: Float32_1D, bounds: ElkanBounds) -> None:
    """Copy to `bounds.center_words` the centres in the slots that have `drifts`. Their padding stays zero."""
    n_words = (d + 1) // 2
    for slot in range(packed.members.size):
        source = aligned(pointer(packed.panels), np.int32) + panel_offset(slot, n_words)
        target = aligned(pointer(bounds.center_words), np.int32) + slot * row_words(d)
        for w in range(n_words if pointer(drifts)[slot] > 0 else 0):
            target[w] = source[w * LANES]


@inline_function
def _is_candidate(batch: _Batch, slot: int, upper: Vector) -> Mask:
    """The rows whose bounds do not rule out the slot's centre. NaN rules nothing out."""
    return ~(load(batch.lower_bounds + slot * LANES) > upper)


@inline_function
def _load_bounds(
    batch: _Batch, centers: _Centers, stored: Pointer, upper: Vector, own_slots: Vector, drifts: Pointer
) -> tuple[Vector, Mask]:
    """Decode the bounds, and loosen them by the drifts. Returns the upper ones, and the rows with another candidate."""
    steps = upper * (_STEP * ROUND_DOWN)
    upper = (upper + gather(drifts, own_slots)) * ROUND_UP
    has_rival = iota() < 0
    for slot in range(centers.slots):
        prefetch(stored + (centers.slots + slot) * LANES)  # the next batch's
        if pointer(centers.packed.members)[slot] >= 0:
            lower = fma(convert(load(stored + slot * LANES), np.float32), steps, -drifts[slot])
            store(batch.lower_bounds + slot * LANES, lower)
            has_rival |= ~(lower > upper) & (own_slots != slot)
    return upper, has_rival


@inline_function
def _store_bounds(batch: _Batch, centers: _Centers, stored: Pointer, upper: Vector) -> None:
    """Encode the lower bounds, rounding down."""
    inverse_steps = (ROUND_DOWN / _STEP) / upper
    for slot in range(centers.slots):
        steps = vmin(vmax(load(batch.lower_bounds + slot * LANES) * inverse_steps, 0), _MAX_STEPS)
        store(stored + slot * LANES, convert(convert(steps, np.int32), np.uint16))


@inline_function
def _dot_products(batch: _Batch, centers: _Centers, start: int, count: int, dots: Pointer) -> None:
    """For `count` listed pairs from `start` on, write a vector to `dots` whose lanes add up to their dot product.

    A row's last vector may reach into the next row. It meets the centre's padding, which is zero.
    """
    n_words = (centers.d + 1) // 2
    sums = stack_array(splat(np.int32(0)), _PAIRS)
    row_levels = stack_array(batch.packed.levels, _PAIRS)
    center_words = stack_array(centers.words, _PAIRS)
    for first in range(0, count, _PAIRS):
        for p in range(_PAIRS):
            sums[p] = splat(np.int32(0))
            row_levels[p] = batch.packed.levels + batch.pair_rows[start + first + p] * batch.packed.length
            center_words[p] = centers.words + batch.pair_slots[start + first + p] * row_words(centers.d)
        for w in range(0, n_words, LANES):
            for p in range(_PAIRS):
                sums[p] = dot_accumulate_lanes(sums[p], load(center_words[p] + w), row_levels[p] + 2 * w)
        for p in range(_PAIRS):
            dots[first + p] = sums[p]


@device_function
def _score_pairs(batch: _Batch, centers: _Centers, count: int, upper_bounds: Pointer) -> None:
    """Tighten the lower bounds, and the `upper_bounds` (LANES,), by the scores of the listed pairs.

    This uses up the list.
    """
    # Copies of the last pair fill the last vector.
    store(batch.pair_rows + count, splat(batch.pair_rows[count - 1]))
    store(batch.pair_slots + count, splat(batch.pair_slots[count - 1]))
    staged = stack_array(np.float32, LANES)
    dots = stack_array(splat(np.int32(0)), LANES)
    for p in range(LANES):
        dots[p] = splat(np.int32(0))
    for start in range(0, count, LANES):
        _dot_products(batch, centers, start, min(LANES, count - start), dots)
        rows = load(batch.pair_rows + start)
        slots = load(batch.pair_slots + start)
        squared_norms, residuals = load_row_stats(batch.packed, 0)
        squared_norms = permute(squared_norms, rows)
        residuals = permute(residuals, rows)
        center_stats = pointer(centers.packed.stats)
        scores = scores_of(
            sums_as_float32(reduce_add_each(dots), batch.packed.levels),
            permute(load(batch.packed.stats + STEP * batch.packed.stats_stride), rows),
            squared_norms,
            gather(center_stats + STEP * centers.slots, slots),
            gather(center_stats + SQUARED_NORM * centers.slots, slots),
            centers.errors,
        )
        lower = lower_bound(bitcast(scores, np.int32), 0, squared_norms, residuals, centers.errors)
        upper = upper_bound(bitcast(scores, np.int32), 0, squared_norms, residuals, centers.errors)
        store(staged, lower)
        is_listed = iota() < count - start
        positions = batch.pair_slots + start
        store(positions, where(is_listed, slots, centers.slots) * LANES + rows)
        scatter(batch.lower_bounds, positions, staged)
        nearer = movemask(is_listed & (upper < permute(load(upper_bounds), rows)))
        while nearer:
            p = trailing_zeros(nearer)
            nearer &= nearer - 1
            upper_bounds[rows[p]] = min(upper[p], upper_bounds[rows[p]])


@device_function
def _score_all(batch: _Batch, centers: _Centers, index: Pointer, upper_bounds: Pointer) -> None:
    """Set all the bounds by a matrix product. Lane r gets those of the row `index[r]`."""
    scores = stack_array(splat(np.float32(0)), _TWO_PANELS)  # a vector for each row, then transposed: for each slot
    tile = stack_array(np.float32, _TILE_SCORES)
    squared_norms, residuals = load_row_stats(batch.packed, 0)
    squared_norms = permute(squared_norms, load(index))
    residuals = permute(residuals, load(index))
    least = splat(np.float32(np.inf))
    for slot in range(0, centers.slots, 2 * LANES):
        n_panels = min((centers.slots - slot) // LANES, 2)
        for top in range(0, LANES, TILE_ROWS):
            rows = index + top
            if n_panels == 2:
                score_tile(batch.packed, rows, centers.d, centers.packed, slot, 2, centers.errors, tile, 2 * LANES)
            else:
                score_tile(batch.packed, rows, centers.d, centers.packed, slot, 1, centers.errors, tile, 2 * LANES)
            for p in range(n_panels):
                for r in range(TILE_ROWS):
                    scores[p * LANES + top + r] = load(tile + (2 * r + p) * LANES)
        for p in range(n_panels):
            transpose(scores + p * LANES)
        for s in range(n_panels * LANES):
            least = vmin(scores[s], least)
            lower = lower_bound(bitcast(scores[s], np.int32), 0, squared_norms, residuals, centers.errors)
            store(batch.lower_bounds + (slot + s) * LANES, lower)
    store(upper_bounds, upper_bound(bitcast(least, np.int32), 0, squared_norms, residuals, centers.errors))


@inline_function
def _score_candidates(batch: _Batch, centers: _Centers, visited: Mask, own_slots: Vector, upper_bounds: Pointer) -> int:
    """Score the `visited` rows against their own centres, then against their other candidates.

    Returns how many scores that took, or 0 if it has stopped because a matrix product would be quicker.
    """
    compress_store(batch.pair_rows, visited, iota())
    n_visited = compress_store(batch.pair_slots, visited, own_slots)
    store(upper_bounds, where(visited, np.inf, load(upper_bounds)))
    _score_pairs(batch, centers, n_visited, upper_bounds)

    upper = load(upper_bounds)
    n_pairs = 0
    for slot in range(centers.slots):  # pairs that share a centre are adjacent, so it is read into the cache once
        if pointer(centers.packed.members)[slot] >= 0:
            wanted = visited & _is_candidate(batch, slot, upper) & (own_slots != slot)
            store(batch.pair_slots + n_pairs, splat(np.int32(slot)))
            n_pairs += compress_store(batch.pair_rows + n_pairs, wanted, iota())
    if n_pairs * _PAIR_COST > LANES * centers.slots and not movemask(~visited):
        return 0
    if n_pairs:
        _score_pairs(batch, centers, n_pairs, upper_bounds)
    return n_visited + n_pairs


@inline_function
def _sole_candidates(batch: _Batch, centers: _Centers, upper: Vector) -> Vector:
    """Each row's only candidate, or -1 if it is in doubt."""
    labels = splat(np.int32(-1))
    counts = splat(np.int32(0))
    for slot in range(centers.slots):
        j = pointer(centers.packed.members)[slot]
        if j >= 0:
            labels = where(_is_candidate(batch, slot, upper), j, labels)
            counts = where(_is_candidate(batch, slot, upper), counts + 1, counts)
    return where((counts == 1) & (upper < np.inf), labels, -1)


@device_function
def _nearest_candidate(
    row: RowPointer, exact_centers: Float64_2D, scale: Pointer, batch: _Batch, centers: _Centers, r: int, upper: float
) -> int:
    """The candidate of the batch's row `r` that is nearest in float64, or -1 if no distance is finite."""
    label = -1
    least = np.inf
    for slot in range(centers.slots):
        j = pointer(centers.packed.members)[slot]
        if not batch.lower_bounds[slot * LANES + r] > upper and j >= 0:
            squared = squared_distance_from(row, pointer(exact_centers) + j * centers.d, scale, centers.d, 0)
            if squared < least or (squared == least and j < label):
                least = squared
                label = j
    return label


@inline_function
def _runners_up(batch: _Batch, centers: _Centers, labels: Vector) -> Vector:
    """Each row's centre of least lower bound, apart from its own."""
    runners_up = splat(np.int32(0))
    least = splat(np.float32(np.inf))
    for slot in range(centers.slots):
        j = pointer(centers.packed.members)[slot]
        if j >= 0:
            lower = where(labels == j, np.inf, load(batch.lower_bounds + slot * LANES))
            runners_up = where(lower < least, j, runners_up)
            least = vmin(lower, least)
    return runners_up


@inline_function
def _write_labels(buffers: LabelBuffers, first: int, labels: Vector, old_labels: Vector, position: int) -> int:
    """Write the labels of the batch from row `first`, and its moves from `position` on. Returns how many rows moved."""
    moved_rows = stack_array(np.int32, _LIST_ROOM)
    moved_from = stack_array(np.int32, _LIST_ROOM)
    store(pointer(buffers.labels) + first, labels)
    compress_store(moved_from, labels != old_labels, old_labels)
    n_moved = compress_store(moved_rows, labels != old_labels, iota() + first)
    record_moves(buffers, position, moved_rows, moved_from, n_moved)
    return n_moved


@generic_kernel([(np.int16, np.int16)] if HAS_INT16 else [], dot_products=True)
def assign(
    queue: WorkQueue,
    rows: DenseRows,
    exact_centers: Float64_2D,
    quantization: Quantization,
    packed: PackedCenters,
    groups: CenterGroups,
    buffers: LabelBuffers,
    cache: RowCache,
    bounds: ElkanBounds,
) -> None:
    """Label every row, and count the scores computed in `buffers.work[:, 0]`. Each of the `groups` is one slot.

    No row has bounds until the cache is filled. For runners-up every row is scored against every centre.
    """
    slots = packed.members.size
    pair_rows = thread_scratch(queue, np.int32)
    pair_slots = pair_rows + LANES * (slots + 1)
    lower_bounds = aligned(pair_slots + LANES * (slots + 1), np.float32)
    stats = lower_bounds + LANES * (slots + 1)
    levels = aligned(stats + N_STATS * LANES, packed.panels)
    uncached = PackedRows(levels, rows.d + -rows.d % MAX_LANES, stats, np.int64(LANES))  # type: ignore[arg-type]
    buffer = aligned(levels + LANES * uncached.length, np.float64)
    errors = error_bounds(packed, product_error(levels, rows.d))
    centers = _Centers(rows.d, slots, packed, aligned(pointer(bounds.center_words), np.int32), errors)
    scale = pointer(quantization.scale)
    listed = stack_array(np.int32, _LIST_ROOM)
    new_labels = stack_array(np.int32, LANES)
    for slot in range(slots):  # `_load_bounds` skips the empty slots, but `_store_bounds` reads them
        store(lower_bounds + slot * LANES, splat(np.float32(0)))

    for part in claim_parts(queue):
        begin = part * buffers.part_size
        end = min(begin + buffers.part_size, rows.n)
        n_moved = 0
        n_scores = 0
        for first in range(begin, end, LANES):
            count = min(LANES, end - first)
            packed_rows, is_packed = packed_rows_for(cache, first, count, uncached)
            batch = _Batch(packed_rows, lower_bounds, pair_rows, pair_slots)
            stored = aligned(pointer(bounds.lower_bounds), np.uint16) + first * slots
            upper_bounds = pointer(bounds.upper_bounds) + first
            old_labels = load(pointer(buffers.labels) + first)
            own_slots = gather(pointer(groups.group_of), vmax(old_labels, 0))

            visited = iota() < count
            has_bounds = cache.is_filled and not buffers.runners_up.size and not movemask(visited & (old_labels < 0))
            if has_bounds:
                drifts = pointer(groups.group_drifts)
                upper, has_rival = _load_bounds(batch, centers, stored, load(upper_bounds), own_slots, drifts)
                store(upper_bounds, upper)
                visited &= has_rival

            if movemask(visited):
                n_visited = compress_store(listed, visited, iota() + first)
                if not is_packed:
                    pack_rows(rows, first, listed, n_visited, quantization, buffer, packed_rows)
                n_pairs = _score_candidates(batch, centers, visited, own_slots, upper_bounds) if has_bounds else 0
                if not n_pairs:  # every row of the batch is visited, and so is packed
                    store(listed, vmin(iota(), count - 1))
                    _score_all(batch, centers, listed, upper_bounds)
                n_scores += n_pairs if n_pairs else count * len(exact_centers)

                store(new_labels, where(visited, _sole_candidates(batch, centers, load(upper_bounds)), old_labels))
                in_doubt = movemask(visited & (load(new_labels) < 0))
                while in_doubt:
                    r = trailing_zeros(in_doubt)
                    in_doubt &= in_doubt - 1
                    row = row_of(open_range(rows, first + r, 1, buffer), 0)
                    new_labels[r] = _nearest_candidate(row, exact_centers, scale, batch, centers, r, upper_bounds[r])
                    if new_labels[r] < 0:
                        pointer(buffers.bad_row)[0] = first + r
                if buffers.runners_up.size:
                    store(pointer(buffers.runners_up) + first, _runners_up(batch, centers, load(new_labels)))
                n_moved += _write_labels(buffers, first, load(new_labels), old_labels, begin + n_moved)
            _store_bounds(batch, centers, stored, load(upper_bounds))
        pointer(buffers.move_counts)[part] = n_moved
        buffers.work[part, 0] = n_scores
