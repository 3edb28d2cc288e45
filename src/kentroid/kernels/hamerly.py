"""Nearest centres for rows of few columns: Hamerly's algorithm, with one number for each row.

That number is the row's *gap*: its lower bound less its upper bound, and so at most how much farther any other centre
is than its own. A sweep lowers each gap by what the centres' moves can have cost it (`hamerly_centers`), and visits
only the rows that have no gap left. Those go through a cascade of searches (`hamerly_search`). A row leaves it as soon
as one search proves a positive gap, and if none does, float64 decides.

Hamerly, "Making k-means even faster", SDM 2010.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.brute_force import two_nearest
from kentroid.kernels.hamerly_centers import GAP_LOSS, SPAN, HamerlyCenters, bounds_line
from kentroid.kernels.hamerly_search import (
    TILE_SIZE,
    NearestTwo,
    load_tile,
    search_by_differences,
    search_by_products,
    search_neighbors,
    transposed_product_error,
)
from kentroid.kernels.packing import PackedCenters
from kentroid.kernels.products import error_bounds
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.reductions import batch_distances
from kentroid.kernels.rows import BATCH, DenseRows, batch_bytes, prefetch_rows, read_rows
from kentroid.kernels.runtime.intrinsics import (
    Pointer,
    aligned,
    atomic_max,
    cast_pointer,
    pointer,
    prefetch,
    stack_array,
    trailing_zeros,
)
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import Float32_1D, Float64_2D
from kentroid.kernels.runtime.simd import (
    Mask,
    Vector,
    compress_store,
    fma,
    iota,
    load,
    movemask,
    scatter,
    splat,
    sqrt,
    store,
    vmax,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import HAS_INT16
from kentroid.kernels.screening import HUGE, ROUND_DOWN, ROUND_UP, TINY, LabelBuffers, lookup, record_moves

# The searches, in the order of the cascade. Each has a list of rows, and one more list has the rows that moved.
NEIGHBORS, PRODUCTS, DIFFERENCES, _MOVED = range(4)

_CHUNK = 4096  # rows whose gaps are updated at a time. Their lists stay in the L2 cache
_LIST = _CHUNK + 80  # with room to fill the last tile. It is no multiple of a page, so lists use different cache sets
_N_LISTS = 2 * (_MOVED + 1)
_N_FINDINGS = len(NearestTwo._fields)
_PREFETCH_ROWS = 128  # between the row that is being loaded and the one that is being compared
_PREFETCH_GAPS = 512  # likewise for labels and gaps


class _Workspace(NamedTuple):
    """One thread's working memory."""

    lists: Pointer  # (4, 2, _LIST): for each list, its rows and their old labels
    lengths: Pointer  # (4,)
    findings: NearestTwo
    tile: Pointer  # (d + LANES, TILE_SIZE)
    buffer: Pointer  # for a batch of rows


def scratch_bytes(rows: DenseRows) -> int:
    return 4 * (_N_LISTS + _N_FINDINGS) * _LIST + 4 * TILE_SIZE * (rows.d + LANES) + batch_bytes(rows.padded)


@inline_function
def _listed_rows(workspace: _Workspace, name: int) -> Pointer:
    return workspace.lists + 2 * name * _LIST


@inline_function
def _listed_labels(workspace: _Workspace, name: int) -> Pointer:
    return workspace.lists + (2 * name + 1) * _LIST


@inline_function
def _append(workspace: _Workspace, name: int, length: int, mask: Mask, rows: Vector, old_labels: Vector) -> int:
    """Add rows to a list of that `length`, and return its new length."""
    compress_store(_listed_labels(workspace, name) + length, mask, old_labels)
    return length + compress_store(_listed_rows(workspace, name) + length, mask, rows)


@inline_function
def _update_gaps(
    workspace: _Workspace,
    centers: HamerlyCenters,
    buffers: LabelBuffers,
    gaps: Pointer,
    begin: int,
    end: int,
    has_neighbors: bool,
    full_search: int,
) -> None:
    """Lower the gaps of the rows `begin:end`, and list those that have none left for their first search."""
    k = len(centers.previous)
    n_for_neighbors = 0
    n_for_full_search = 0
    for start in range(begin, end, LANES):
        prefetch(pointer(buffers.labels) + (start + _PREFETCH_GAPS))
        prefetch(gaps + (start + _PREFETCH_GAPS))
        labels = load(pointer(buffers.labels) + start)
        losses = lookup(bounds_line(centers, GAP_LOSS), k, vmax(labels, 0))
        remaining = fma(load(gaps + start), ROUND_DOWN, 0 - losses)
        store(gaps + start, remaining)
        visit = iota() < end - start
        if not buffers.runners_up.size:
            visit &= ~((remaining > 0) & (labels > -1))
        if has_neighbors:
            n_for_neighbors = _append(
                workspace, NEIGHBORS, n_for_neighbors, visit & (labels > -1), iota() + start, labels
            )
            visit &= labels < 0
            if not movemask(visit):
                continue
        n_for_full_search = _append(workspace, full_search, n_for_full_search, visit, iota() + start, labels)
    workspace.lengths[NEIGHBORS] = n_for_neighbors
    workspace.lengths[full_search] = n_for_full_search


@inline_function
def _list_all(workspace: _Workspace, buffers: LabelBuffers, begin: int, end: int, search: int) -> None:
    for position in range(0, end - begin, LANES):
        store(_listed_rows(workspace, search) + position, iota() + (begin + position))
        if buffers.moves.size:  # otherwise the old labels are not initialised, and do not matter
            store(_listed_labels(workspace, search) + position, load(pointer(buffers.labels) + (begin + position)))
    workspace.lengths[search] = end - begin


@device_function
def _search(
    search: int,
    rows: DenseRows,
    quantization: Quantization,
    centers: HamerlyCenters,
    packed: PackedCenters,
    n_neighbors: int,
    wants_runners_up: bool,
    workspace: _Workspace,
) -> None:
    """Run one search on its list of rows. The last row is repeated to fill the last tile."""
    count = workspace.lengths[search]
    index = _listed_rows(workspace, search)
    old_labels = _listed_labels(workspace, search)
    for position in range(count, count + TILE_SIZE, LANES):
        store(index + position, splat(index[count - 1]))
        store(old_labels + position, splat(old_labels[count - 1]))
    errors = error_bounds(packed, transposed_product_error(rows.d))
    prefetch_rows(rows, index, min(count, _PREFETCH_ROWS))
    for start in range(0, count, TILE_SIZE):
        for position in range(start, start + TILE_SIZE, LANES):
            prefetch_rows(rows, index + (position + _PREFETCH_ROWS), min(LANES, count - position - _PREFETCH_ROWS))
            load_tile(rows, index + position, quantization, workspace.buffer, workspace.tile + (position - start))
        if search == NEIGHBORS:
            for position in range(start, min(start + TILE_SIZE, count), LANES):
                tile = workspace.tile + (position - start)
                search_neighbors(
                    tile, old_labels + position, centers, n_neighbors, wants_runners_up, workspace.findings, position
                )
        elif search == DIFFERENCES:
            search_by_differences(workspace.tile, centers, workspace.findings, start)
        elif HAS_INT16:
            search_by_products(workspace.tile, len(centers.previous), rows.d, packed, errors, workspace.findings, start)


@device_function
def _resolve_doubts(
    rows: DenseRows, exact_centers: Float64_2D, quantization: Quantization, buffers: LabelBuffers, workspace: _Workspace
) -> None:
    """Replace the last search's findings by float64 ones wherever they prove no gap."""
    findings = workspace.findings
    for start in range(0, workspace.lengths[DIFFERENCES], LANES):
        in_doubt = movemask(~(load(findings.lower_bounds + start) > load(findings.upper_bounds + start)))
        while in_doubt:
            m = start + trailing_zeros(in_doubt)
            in_doubt &= in_doubt - 1
            index = _listed_rows(workspace, DIFFERENCES) + m
            read_rows(rows, index, 1, workspace.buffer)
            label, runner_up, squared, second_squared = two_nearest(workspace.buffer, exact_centers, quantization.scale)
            if label < 0:
                pointer(buffers.bad_row)[0] = index[0]
            findings.nearest[m] = label
            findings.runners_up[m] = runner_up
            findings.upper_bounds[m] = min(sqrt(squared) * quantization.unit, HUGE) * ROUND_UP + TINY
            findings.lower_bounds[m] = min(sqrt(second_squared) * quantization.unit, HUGE) * ROUND_DOWN


@inline_function
def _store_at(target: Pointer, index: Pointer, adjacent: bool, values: Vector) -> None:
    """`target[index[:LANES]] = values`."""
    if adjacent:
        store(target + index[0], values)
    else:
        staged = stack_array(values[0], LANES)
        store(staged, values)
        scatter(target, index, staged)


@inline_function
def _commit(
    search: int, next_search: int, workspace: _Workspace, centers: HamerlyCenters, buffers: LabelBuffers, gaps: Pointer
) -> None:
    """Turn a search's findings into labels, gaps and moves. Rows without a proven gap go on to the `next_search`."""
    k = len(centers.previous)
    findings = workspace.findings
    spans = bounds_line(centers, SPAN)
    count = workspace.lengths[search]
    n_moved = workspace.lengths[_MOVED]
    for start in range(0, count, LANES):
        index = _listed_rows(workspace, search) + start
        old = load(_listed_labels(workspace, search) + start)
        labels = load(findings.nearest + start)
        upper = load(findings.upper_bounds + start)
        lower = load(findings.lower_bounds + start)
        decided = iota() < count - start
        if search != DIFFERENCES:
            in_doubt = ~(lower > upper)
            length = workspace.lengths[next_search]
            workspace.lengths[next_search] = _append(
                workspace, next_search, length, decided & in_doubt, load(index), old
            )
            labels = where(in_doubt, old, labels)
            decided &= ~in_doubt

        adjacent = not movemask(load(index) - iota() != index[0])
        if buffers.runners_up.size:
            _store_at(pointer(buffers.runners_up), index, adjacent, load(findings.runners_up + start))
        if not buffers.moves.size:
            _store_at(pointer(buffers.labels), index, adjacent, labels)
            continue
        n_moved = _append(workspace, _MOVED, n_moved, decided & (labels != old), load(index), old)
        _store_at(gaps, index, adjacent, lower - upper)
        span = (lower + upper) * ROUND_UP  # twice the upper bound, plus the gap
        farther = movemask(decided & (labels > -1) & (span > lookup(spans, k, vmax(labels, 0))))
        while farther:
            lane = trailing_zeros(farther)
            farther &= farther - 1
            atomic_max(spans + labels[lane], span[lane])
        _store_at(pointer(buffers.labels), index, adjacent, labels)
    workspace.lengths[_MOVED] = n_moved


@generic_kernel([(np.int16,)], dot_products=True)
def assign(
    queue: WorkQueue,
    rows: DenseRows,
    exact_centers: Float64_2D,
    quantization: Quantization,
    centers: HamerlyCenters,
    packed: PackedCenters,
    n_neighbors: int,
    buffers: LabelBuffers,
    gaps: Float32_1D,
    has_gaps: bool,
) -> None:
    """Label every row, and count in `buffers.work` the rows that each search took.

    The search among neighbours is left out if `n_neighbors` is 0, and that by products if `packed` has no slots.
    `gaps` (n,) starts at its first cache line. It is written only if `buffers` tracks moves. Until it `has_gaps`, every
    row is visited, as it is for runners-up.
    """
    lists = thread_scratch(queue, np.int32)
    found = lists + _N_LISTS * _LIST
    bounds = cast_pointer(found + 2 * _LIST, np.float32)
    findings = NearestTwo(found, found + _LIST, bounds, bounds + _LIST)
    tile = aligned(bounds + 2 * _LIST, np.float32)
    buffer = aligned(tile + TILE_SIZE * (rows.d + LANES), np.float64)
    workspace = _Workspace(lists, stack_array(np.int64, 4), findings, tile, buffer)
    row_gaps = aligned(pointer(gaps), np.float32)
    full_search = PRODUCTS if packed.members.size else DIFFERENCES

    for part in claim_parts(queue):
        begin = part * buffers.part_size
        end = min(begin + buffers.part_size, rows.n)
        n_moved = 0
        for search in range(_MOVED):
            buffers.work[part, search] = 0
        for first in range(begin, end, _CHUNK):
            last = min(first + _CHUNK, end)
            for name in range(_MOVED + 1):
                workspace.lengths[name] = 0
            if has_gaps:
                _update_gaps(workspace, centers, buffers, row_gaps, first, last, n_neighbors > 0, full_search)
            else:
                _list_all(workspace, buffers, first, last, full_search)

            for search in range(_MOVED):
                if not workspace.lengths[search]:
                    continue
                buffers.work[part, search] += workspace.lengths[search]
                _search(
                    search, rows, quantization, centers, packed, n_neighbors, buffers.runners_up.size > 0, workspace
                )
                if search == DIFFERENCES:
                    _resolve_doubts(rows, exact_centers, quantization, buffers, workspace)
                _commit(search, max(search + 1, full_search), workspace, centers, buffers, row_gaps)

            moved = _listed_rows(workspace, _MOVED)
            record_moves(buffers, begin + n_moved, moved, _listed_labels(workspace, _MOVED), workspace.lengths[_MOVED])
            n_moved += workspace.lengths[_MOVED]
            if buffers.squared_distances.size:  # now, while the rows are still in the cache
                for start in range(first, last, BATCH):
                    out = pointer(buffers.squared_distances) + start
                    count = min(BATCH, last - start)
                    batch_distances(
                        rows, start, count, exact_centers, quantization.scale, pointer(buffers.labels), buffer, out
                    )
        pointer(buffers.move_counts)[part] = n_moved
