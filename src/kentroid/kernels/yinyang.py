"""Nearest centres for rows of many columns: Yinyang k-means, on low-precision matrix products.

The centres are divided into groups. A row keeps an upper bound on the distance to its centre, and for each group a
lower bound on the distance to any other centre in it. A row whose bounds cross is scored against its own group, and
then against each group that its lower bound does not rule out. If the error margins leave more than one centre in
question, float64 decides among those.

Ding, Zhao, Shen, Musuvathi and Mytkowicz, "Yinyang K-Means", ICML 2015. Its global and group filters are used here. Its
filter for single centres is not: in rows that are long enough for that to pay, `elkan` takes over.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.packing import (
    MIN_RESIDUAL,
    N_STATS,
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
    score_limit,
    score_tile,
    upper_bound,
)
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import BATCH, MAX_LANES, DenseRows, open_batch, prefetch_rows, row_of, squared_distance_from
from kentroid.kernels.runtime.intrinsics import (
    CACHE_LINE,
    Pointer,
    address_of,
    aligned,
    pointer,
    prefetch,
    stack_array,
    trailing_zeros,
)
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float64_2D, Int32_1D
from kentroid.kernels.runtime.simd import (
    Mask,
    compress_store,
    fma,
    gather,
    iota,
    load,
    movemask,
    reduce_two_smallest,
    scatter,
    splat,
    sqrt,
    store,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import TILE_VARIANTS
from kentroid.kernels.screening import (
    ROUND_DOWN,
    ROUND_UP,
    TAGGED_INFINITY,
    LabelBuffers,
    keep_two_smallest,
    lookup,
    record_moves,
    tag_mask,
    tagged,
    update_drift,
)

_CHUNK = 256  # rows that go through the groups together, so that a group's centres stay in the cache
_LIST = _CHUNK + 2 * MAX_LANES  # the length of an array about a chunk's rows, with room for vectors to overshoot
_N_LISTS = 7  # in a `_Chunk`, besides those for each group
_TILE_SCORES = TILE_ROWS * 2 * LANES
_NOT_SCORED = 0x7FFFFFFF  # in place of a tagged score
_SKIPPED = -2  # in place of a row's own group, when the row needs no more work
_PREFETCHED_BYTES = 512  # of a packed row. The CPU's prefetcher follows on from there


class CenterGroups(NamedTuple):
    """The groups of centres, and how far the centres have moved. Group g has the slots from `g * group_slots` on."""

    group_slots: int  # a multiple of `LANES`; for `elkan`, 1
    used_slots: Int32_1D  # (groups,): up to the last slot of the group that has a centre
    group_of: Int32_1D  # (k, padded to whole vectors)
    previous: Float64_2D  # (k, d): the centres of the last sweep
    drifts: Float32_1D  # (k, padded): how far each has moved since
    group_drifts: Float32_1D  # (groups,): the largest drift in each


class YinyangBounds(NamedTuple):
    """What carries over from sweep to sweep, besides the `RowCache`. Each array starts at its first cache line."""

    upper_bounds: Float32_1D  # (n,)
    lower_bounds: Float32_1D  # (n * groups,): chunk by chunk, and within a chunk group by group


class _Chunk(NamedTuple):
    """Up to `_CHUNK` adjacent rows, and the working arrays about them. Rows are numbered from the chunk's first."""

    first: int
    n_rows: int
    padded_rows: int  # rounded up to whole vectors
    packed: PackedRows
    upper_bounds: Pointer
    lower_bounds: Pointer  # (groups, padded_rows)
    labels: Pointer  # the new ones
    own_groups: Pointer  # the group of each row's old label, -1 if it has none, or `_SKIPPED`
    doubted_labels: Pointer  # the label with the best score if that is in doubt, or `_SKIPPED`
    best_scores: Pointer
    best_groups: Pointer
    group_scores: Pointer  # (groups, 2, _LIST): each row's two smallest tagged scores in each group
    listed: Pointer  # a list of rows
    spare: Pointer  # another list


class _Centers(NamedTuple):
    """Everything about the centres that the steps below share."""

    d: int
    packed: PackedCenters
    groups: CenterGroups
    errors: ErrorBounds
    mask: int  # for tags that number the slots of a group


def scratch_bytes(rows: DenseRows, n_groups: int, itemsize: int) -> int:
    lists = 4 * _LIST * (_N_LISTS + 2 * n_groups + N_STATS)
    return lists + _CHUNK * packed_length(rows.d) * itemsize + packing_bytes(rows.padded)


@kernel
def update_groups(centers: Float64_2D, quantization: Quantization, members: Int32_1D, groups: CenterGroups) -> None:
    """Bring `groups` up to date with the centres, and with the `members` of the slots."""
    d = centers.shape[1]
    for group in range(groups.used_slots.size):
        used = 1
        largest_drift = 0.0
        for position in range(groups.group_slots):
            j = pointer(members)[group * groups.group_slots + position]
            if j >= 0:
                previous = pointer(groups.previous) + j * d
                drift = update_drift(
                    pointer(centers) + j * d, previous, pointer(quantization.scale), d, quantization.unit
                )
                pointer(groups.drifts)[j] = drift
                pointer(groups.group_of)[j] = group
                largest_drift = max(largest_drift, drift)
                used = position + 1
        pointer(groups.used_slots)[group] = used
        pointer(groups.group_drifts)[group] = largest_drift


@inline_function
def _update_bounds(chunk: _Chunk, centers: _Centers, buffers: LabelBuffers) -> int:
    """Loosen the bounds by the centres' drifts, and list the rows whose bounds cross: the global filter."""
    groups = centers.groups
    k = len(groups.previous)
    n_groups = groups.used_slots.size
    n_listed = 0
    for r in range(0, chunk.padded_rows, LANES):
        labels = load(pointer(buffers.labels) + (chunk.first + r))
        upper = (load(chunk.upper_bounds + r) + lookup(pointer(groups.drifts), k, vmax(labels, 0))) * ROUND_UP
        store(chunk.upper_bounds + r, upper)
        least_lower = splat(np.float32(np.inf))
        for group in range(n_groups):
            bounds = chunk.lower_bounds + (group * chunk.padded_rows + r)
            prefetch(bounds + n_groups * _CHUNK)  # the next chunk's
            lower = fma(load(bounds), ROUND_DOWN, -pointer(groups.group_drifts)[group])
            store(bounds, lower)
            least_lower = vmin(lower, least_lower)
        visit = iota() < chunk.n_rows - r
        if not buffers.runners_up.size:
            visit &= ~((least_lower > upper) & (labels > -1))
        own_groups = where(labels > -1, lookup(pointer(groups.group_of), k, vmax(labels, 0)), -1)
        store(chunk.own_groups + r, where(visit, own_groups, _SKIPPED))
        store(chunk.labels + r, labels)
        n_listed += compress_store(chunk.listed + n_listed, visit, iota() + (chunk.first + r))
    return n_listed


@inline_function
def _passes_group_filter(chunk: _Chunk, group: int, r: int) -> Mask:
    """The group filter, for the rows from `r` on."""
    return ~(load(chunk.lower_bounds + (group * chunk.padded_rows + r)) > load(chunk.upper_bounds + r))


@inline_function
def _score_panels(
    chunk: _Chunk,
    centers: _Centers,
    index: Pointer,
    group: int,
    position: int,
    n_panels: int,
    firsts: Pointer,
    seconds: Pointer,
) -> None:
    """Score a tile, and fold its scores into each row's two smallest for each lane."""
    scores = stack_array(np.float32, _TILE_SCORES)
    slot = group * centers.groups.group_slots + position
    score_tile(chunk.packed, index, centers.d, centers.packed, slot, n_panels, centers.errors, scores, 2 * LANES)
    for r in range(TILE_ROWS):
        first = tagged(load(scores + 2 * r * LANES), iota() + position, centers.mask)
        second = splat(np.int32(TAGGED_INFINITY))
        if n_panels == 2:
            other = tagged(load(scores + (2 * r + 1) * LANES), iota() + (position + LANES), centers.mask)
            second = vmax(first, other)
            first = vmin(first, other)
        if position == 0:
            firsts[r] = first
            seconds[r] = second
        else:
            keep_two_smallest(first, firsts, seconds, r)
            seconds[r] = vmin(second, seconds[r])


@device_function
def _score_group(chunk: _Chunk, centers: _Centers, group: int, n_listed: int, prefetching: bool) -> None:
    """Find each listed row's two smallest scores in a group."""
    listed = chunk.listed
    used = pointer(centers.groups.used_slots)[group]
    group_scores = chunk.group_scores + 2 * group * _LIST
    firsts = stack_array(splat(np.int32(0)), LANES)
    seconds = stack_array(splat(np.int32(0)), LANES)
    reduced = stack_array(np.int32, LANES)
    row_bytes = address_of(chunk.packed.levels + chunk.packed.length) - address_of(chunk.packed.levels)
    store(listed + n_listed, splat(listed[n_listed - 1]))
    for start in range(0, n_listed, LANES):
        if prefetching:
            for m in range(start + LANES, min(start + 2 * LANES, n_listed)):
                for offset in range(0, min(row_bytes, _PREFETCHED_BYTES), CACHE_LINE):
                    prefetch(address_of(chunk.packed.levels) + listed[m] * row_bytes + offset)
        for top in range(0, min(LANES, n_listed - start), TILE_ROWS):
            index = listed + (start + top)
            for position in range(0, used, 2 * LANES):
                if position + LANES < used:
                    _score_panels(chunk, centers, index, group, position, 2, firsts + top, seconds + top)
                else:
                    _score_panels(chunk, centers, index, group, position, 1, firsts + top, seconds + top)
        first, second = reduce_two_smallest(firsts, seconds)
        # Lanes past the end of the list hold nothing. They are written beyond the chunk's rows.
        store(listed + start, where(iota() < n_listed - start, load(listed + start), _CHUNK))
        store(reduced, first)
        scatter(group_scores, listed + start, reduced)
        store(reduced, second)
        scatter(group_scores + _LIST, listed + start, reduced)


@inline_function
def _score_groups(chunk: _Chunk, centers: _Centers, own: bool) -> int:
    """Score rows against their `own` groups, or else the others that pass the filter. Returns how many scores."""
    n_scores = 0
    for group in range(centers.groups.used_slots.size):
        n_listed = 0
        for r in range(0, chunk.padded_rows, LANES):
            own_groups = load(chunk.own_groups + r)
            wanted = own_groups == group
            if not own:
                wanted = ~wanted & (own_groups != _SKIPPED) & _passes_group_filter(chunk, group, r)
            n_listed += compress_store(chunk.listed + n_listed, wanted, iota() + r)
        if n_listed:
            _score_group(chunk, centers, group, n_listed, own)
            n_scores += n_listed * pointer(centers.groups.used_slots)[group]
    return n_scores


@inline_function
def _tighten_upper_bounds(chunk: _Chunk, centers: _Centers, to_runner_up: bool) -> None:
    """Set each visited row's upper bound by the best score in its own group, or the second best."""
    scores = chunk.group_scores + (_LIST if to_runner_up else 0)
    for r in range(0, chunk.padded_rows, LANES):
        own_groups = load(chunk.own_groups + r)
        own_scores = gather(scores + r, vmax(own_groups, 0) * (2 * _LIST) + iota())
        squared_norm, residual = load_row_stats(chunk.packed, r)
        upper = where(
            own_groups > -1, upper_bound(own_scores, centers.mask, squared_norm, residual, centers.errors), np.inf
        )
        store(chunk.upper_bounds + r, where(own_groups == _SKIPPED, load(chunk.upper_bounds + r), upper))


@inline_function
def _choose_labels(chunk: _Chunk, centers: _Centers, buffers: LabelBuffers) -> bool:
    """Give the visited rows the label with the best score, and new bounds. Returns whether any row is in doubt."""
    n_groups = centers.groups.used_slots.size
    group_slots = centers.groups.group_slots
    members = pointer(centers.packed.members)
    mask = centers.mask
    any_doubt = False
    for r in range(0, chunk.padded_rows, LANES):
        visited = load(chunk.own_groups + r) != _SKIPPED
        if not movemask(visited):
            store(chunk.doubted_labels + r, splat(np.int32(_SKIPPED)))
            continue
        best = runner_up = splat(np.int32(_NOT_SCORED))
        best_group = runner_up_group = splat(np.int32(0))
        for group in range(n_groups):
            scores = load(chunk.group_scores + (2 * group * _LIST + r))
            best_group = where(scores < best, group, best_group)
            best = vmin(scores, best)
        squared_norm, residual = load_row_stats(chunk.packed, r)
        upper = upper_bound(best, mask, squared_norm, residual, centers.errors)

        in_doubt = iota() < 0
        for group in range(n_groups):
            group_scores = chunk.group_scores + (2 * group * _LIST + r)
            scored = load(group_scores) != _NOT_SCORED
            if not movemask(scored):
                continue
            rival = where(best_group == group, load(group_scores + _LIST), load(group_scores))
            runner_up_group = where(scored & (rival < runner_up), group, runner_up_group)
            runner_up = where(scored, vmin(rival, runner_up), runner_up)
            lower = lower_bound(rival, mask, squared_norm, residual, centers.errors)
            in_doubt |= scored & ~(lower > upper)
            bounds = chunk.lower_bounds + (group * chunk.padded_rows + r)
            store(bounds, where(scored, lower, load(bounds)))
            store(group_scores, splat(np.int32(_NOT_SCORED)))

        labels = gather(members, best_group * group_slots + vmin(best & mask, group_slots - 1))
        store(chunk.labels + r, where(visited, labels, load(chunk.labels + r)))
        store(chunk.upper_bounds + r, where(visited, upper, load(chunk.upper_bounds + r)))
        store(chunk.doubted_labels + r, where(in_doubt, labels, _SKIPPED))
        store(chunk.best_groups + r, best_group)
        store(chunk.best_scores + r, best)
        if buffers.runners_up.size:
            runners_up = gather(members, runner_up_group * group_slots + vmin(runner_up & mask, group_slots - 1))
            store(pointer(buffers.runners_up) + (chunk.first + r), vmax(runners_up, 0))
        any_doubt |= movemask(in_doubt) != 0
    return any_doubt


@inline_function
def _measure_group(
    rows: DenseRows,
    exact_centers: Float64_2D,
    quantization: Quantization,
    chunk: _Chunk,
    centers: _Centers,
    group: int,
    n_listed: int,
    limits: Pointer,
    nearest: Pointer,
    buffer: Pointer,
) -> None:
    """Compute float64 distances from the listed rows to each centre of a group that scores within their `limits`.

    `nearest` has each row's least squared distance so far.
    """
    scores = stack_array(np.float32, _TILE_SCORES)
    index = stack_array(np.int32, BATCH)
    first_slot = group * centers.groups.group_slots
    store(chunk.listed + n_listed, splat(chunk.listed[n_listed - 1]))
    for start in range(0, n_listed, TILE_ROWS):
        count = min(TILE_ROWS, n_listed - start)
        store(index, load(chunk.listed + start) + chunk.first)
        prefetch_rows(rows, index, count)
        batch = open_batch(rows, index, count, buffer)
        for slot in range(first_slot, first_slot + pointer(centers.groups.used_slots)[group], LANES):
            score_tile(
                chunk.packed, chunk.listed + start, rows.d, centers.packed, slot, 1, centers.errors, scores, LANES
            )
            members = pointer(centers.packed.members) + slot
            for m in range(count):
                r = chunk.listed[start + m]
                candidates = movemask(~(load(scores + m * LANES) > limits[r]) & (load(members) > -1))
                while candidates:
                    j = members[trailing_zeros(candidates)]
                    candidates &= candidates - 1
                    center = pointer(exact_centers) + j * rows.d
                    squared = squared_distance_from(row_of(batch, m), center, pointer(quantization.scale), rows.d, 0)
                    if squared < nearest[r] or (squared == nearest[r] and j < chunk.labels[r]):
                        nearest[r] = squared
                        chunk.labels[r] = j
                        upper = sqrt(squared) * quantization.unit * ROUND_UP + MIN_RESIDUAL
                        chunk.upper_bounds[r] = min(upper, chunk.upper_bounds[r])


@device_function
def _resolve_doubts(
    rows: DenseRows,
    exact_centers: Float64_2D,
    quantization: Quantization,
    chunk: _Chunk,
    centers: _Centers,
    buffers: LabelBuffers,
    buffer: Pointer,
) -> None:
    """Label the rows in doubt by float64 distances."""
    nearest = stack_array(np.float64, _LIST)
    limits = stack_array(np.float32, _LIST)
    for r in range(0, chunk.padded_rows, LANES):
        in_doubt = load(chunk.doubted_labels + r) != _SKIPPED
        store(chunk.labels + r, where(in_doubt, -1, load(chunk.labels + r)))
        store(nearest + r, splat(np.inf))
        if movemask(in_doubt):
            squared_norm, residual = load_row_stats(chunk.packed, r)
            store(limits + r, score_limit(load(chunk.upper_bounds + r), squared_norm, residual, centers.errors))

    for group in range(centers.groups.used_slots.size):
        n_listed = 0
        for r in range(0, chunk.padded_rows, LANES):
            wanted = _passes_group_filter(chunk, group, r) | (load(chunk.best_groups + r) == group)
            wanted &= load(chunk.doubted_labels + r) != _SKIPPED
            n_listed += compress_store(chunk.listed + n_listed, wanted, iota() + r)
        if n_listed:
            _measure_group(rows, exact_centers, quantization, chunk, centers, group, n_listed, limits, nearest, buffer)

    for start in range(0, chunk.padded_rows, LANES):
        best_scored = load(chunk.doubted_labels + start)
        labels = load(chunk.labels + start)
        if movemask((best_scored != _SKIPPED) & (labels < 0)):
            pointer(buffers.bad_row)[0] = chunk.first
        overruled = movemask((best_scored != _SKIPPED) & (best_scored != labels))
        if not overruled:
            continue
        # The centre with the best score is now one of the others, so its group's lower bound must cover it.
        squared_norm, residual = load_row_stats(chunk.packed, start)
        lower = lower_bound(load(chunk.best_scores + start), centers.mask, squared_norm, residual, centers.errors)
        while overruled:
            lane = trailing_zeros(overruled)
            overruled &= overruled - 1
            r = start + lane
            chunk.lower_bounds[chunk.best_groups[r] * chunk.padded_rows + r] = lower[lane]
            if buffers.runners_up.size:
                pointer(buffers.runners_up)[chunk.first + r] = max(best_scored[lane], 0)


@inline_function
def _commit_labels(chunk: _Chunk, buffers: LabelBuffers, position: int) -> int:
    """Write the chunk's labels, and record its moves from `position` on. Returns how many rows moved."""
    labels = pointer(buffers.labels) + chunk.first
    n_moved = 0
    for r in range(0, chunk.padded_rows, LANES):
        old = load(labels + r)
        new = load(chunk.labels + r)
        store(labels + r, new)
        compress_store(chunk.spare + n_moved, old != new, old)
        n_moved += compress_store(chunk.listed + n_moved, old != new, iota() + (chunk.first + r))
    record_moves(buffers, position, chunk.listed, chunk.spare, n_moved)
    return n_moved


@generic_kernel([(dtype, dtype) for (dtype,) in TILE_VARIANTS], dot_products=True)
def assign(
    queue: WorkQueue,
    rows: DenseRows,
    exact_centers: Float64_2D,
    quantization: Quantization,
    packed: PackedCenters,
    groups: CenterGroups,
    buffers: LabelBuffers,
    cache: RowCache,
    bounds: YinyangBounds,
) -> None:
    """Label every row, and count the scores computed in `buffers.work[:, 0]`. For runners-up every row is visited."""
    n_groups = groups.used_slots.size
    length = rows.d + -rows.d % MAX_LANES
    lists = thread_scratch(queue, np.int32)
    group_scores = lists + _N_LISTS * _LIST
    uncached_stats = aligned(group_scores + 2 * n_groups * _LIST, np.float32)
    uncached_levels = aligned(uncached_stats + N_STATS * _LIST, packed.panels)
    uncached = PackedRows(uncached_levels, length, uncached_stats, np.int64(_LIST))  # type: ignore[arg-type]
    buffer = aligned(uncached_levels + _CHUNK * length, np.float64)
    errors = error_bounds(packed, product_error(uncached_levels, rows.d))
    centers = _Centers(rows.d, packed, groups, errors, tag_mask(groups.group_slots))
    for group in range(n_groups):
        for r in range(0, _LIST, LANES):
            store(group_scores + (2 * group * _LIST + r), splat(np.int32(_NOT_SCORED)))

    for part in claim_parts(queue):
        begin = part * buffers.part_size
        end = min(begin + buffers.part_size, rows.n)
        n_moved = 0
        n_scores = 0
        for first in range(begin, end, _CHUNK):
            count = min(_CHUNK, end - first)
            packed_rows, is_packed = packed_rows_for(cache, first, count, uncached)
            chunk = _Chunk(
                first=first,
                n_rows=count,
                padded_rows=(count + LANES - 1) & -LANES,
                packed=packed_rows,
                upper_bounds=aligned(pointer(bounds.upper_bounds), np.float32) + first,
                lower_bounds=aligned(pointer(bounds.lower_bounds), np.float32) + first * n_groups,
                labels=lists,
                own_groups=lists + _LIST,
                best_scores=lists + 2 * _LIST,
                best_groups=lists + 3 * _LIST,
                group_scores=group_scores,
                listed=lists + 4 * _LIST,
                spare=lists + 5 * _LIST,
                doubted_labels=lists + 6 * _LIST,
            )
            n_visited = _update_bounds(chunk, centers, buffers)
            if not n_visited:
                continue
            if not is_packed:
                pack_rows(rows, first, chunk.listed, n_visited, quantization, buffer, packed_rows)
            n_scores += _score_groups(chunk, centers, True)
            _tighten_upper_bounds(chunk, centers, buffers.runners_up.size > 0)
            n_scores += _score_groups(chunk, centers, False)
            if _choose_labels(chunk, centers, buffers):
                _resolve_doubts(rows, exact_centers, quantization, chunk, centers, buffers, buffer)
            n_moved += _commit_labels(chunk, buffers, begin + n_moved)
        pointer(buffers.move_counts)[part] = n_moved
        buffers.work[part, 0] = n_scores
