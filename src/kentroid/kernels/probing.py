"""Approximate assignment through an inverted file (Sivic and Zisserman, 2003), by Hartigan's criterion.

The centres are filed under coarse *cells*. A row *probes* the few cells nearest to it, and is compared only with their
centres. It joins the cluster where it adds least to the inertia (Hartigan, 1975). For a row of weight w at squared
distance s from a mean of weight W, that is `s W / (W + w)` for another cluster and `s W / (W - w)` for its own. With
few rows in a cluster and many columns, this escapes the local optima that hold Lloyd's algorithm, in which each row
stays with the mean that it has pulled towards itself.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.packed_table import Clusters, PackedTable, locate, offset_from, packed_rows_of, prefetch_packed
from kentroid.kernels.packing import RESIDUAL, PackedCenters, PackedRows, product_error
from kentroid.kernels.products import TILE_ROWS, ErrorBounds, error_bounds, score_tile
from kentroid.kernels.rows import MAX_LANES, weight_of
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float32_2D, Float64_1D, Int32_1D, Int32_2D
from kentroid.kernels.runtime.simd import (
    bitcast,
    fma,
    gather,
    iota,
    load,
    reduce_add,
    reduce_min,
    reduce_two_smallest,
    splat,
    store,
    vmin,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import TILE_VARIANTS
from kentroid.kernels.screening import TAGGED_INFINITY, keep_two_smallest, tag_mask, tagged

_TILE_SCORES = TILE_ROWS * 2 * LANES
_PACKED_VARIANTS = [(dtype, dtype) for (dtype,) in TILE_VARIANTS]  # the rows' levels, and the centres'

# A choice is an int64 with a cost's float32 bits above and a slot below, so that the cheaper is the smaller.
_SLOT_BITS = 32
_SLOT_MASK = (1 << _SLOT_BITS) - 1
_NO_CHOICE = TAGGED_INFINITY << _SLOT_BITS

# A row that holds most of its cluster's weight lies almost on the mean. A larger `W / (W - w)` would magnify rounding.
_MAX_STAY_FACTOR = 4
# A move must save this many times the row's squared rounding error. Among nearly equal rows, the centre that happened
# to round best would otherwise draw them all.
_MIN_SAVING = 6


class InvertedFile(NamedTuple):
    """Where the centres are filed, and what they weigh."""

    cell_starts: Int32_1D  # (cells + 1,): cell c has the slots `cell_starts[c]:cell_starts[c + 1]`, in whole panels
    join_factors: Float32_1D  # (slots,): `W / (W + w)` for a row that weighs as much as the cluster's average row
    join_weights: Float64_1D  # (slots,): that W
    slots: Int32_1D  # (k,): each centre's slot
    weights: Float64_1D  # (k,): W, for a row that stays
    mean_factors: Float64_1D  # (k,): a centre is its cluster's mean times this. Empty if that is always 1


class Choices(NamedTuple):
    """What `choose_clusters` finds for each of the m rows of a batch."""

    labels: Int32_1D  # (m,): the old label, which is replaced by the best
    runners_up: Int32_1D  # (m,): the second best, or -1
    costs: Float32_2D  # (2, m): what the row adds to each of those two, for each unit of its weight


class _Chunk(NamedTuple):
    """Some rows of a batch, and the two cheapest choices for each, as if it belonged to no cluster."""

    index: Pointer  # their numbers in the table
    best: Pointer
    second_best: Pointer


def nearest_cells_bytes(cells: PackedCenters) -> int:
    return 4 * TILE_ROWS * cells.members.size


def choose_clusters_bytes(chunk_size: int, n_probes: int, n_cells: int) -> int:
    return chunk_size * (20 + 4 * n_probes) + 4 * (n_cells + MAX_LANES)


@generic_kernel(_PACKED_VARIANTS, dot_products=True)
def nearest_cells(queue: WorkQueue, table: PackedTable, part_size: int, cells: PackedCenters, probes: Int32_2D) -> None:
    """Fill `probes` (n, n_probes) with each row's nearest cells, nearest first. Cell c must be in slot c."""
    rows = packed_rows_of(table)
    n, n_probes = probes.shape
    slots = cells.members.size
    mask = tag_mask(slots)
    errors = error_bounds(cells, product_error(rows.levels, table.d))
    scores = thread_scratch(queue, np.float32)
    index = stack_array(np.int32, TILE_ROWS)
    for part in claim_parts(queue):
        end = min((part + 1) * part_size, n)
        for first in range(part * part_size, end, TILE_ROWS):
            store(index, vmin(iota(TILE_ROWS) + first, end - 1))
            for r in range(first + 2 * TILE_ROWS, min(first + 3 * TILE_ROWS, end)):
                prefetch_packed(rows, r)
            for slot in range(0, slots, 2 * LANES):
                if slot + LANES < slots:
                    score_tile(rows, index, table.d, cells, slot, 2, errors, scores + slot, slots)
                else:
                    score_tile(rows, index, table.d, cells, slot, 1, errors, scores + slot, slots)
            for probe in range(n_probes):
                for r in range(TILE_ROWS):
                    smallest = splat(np.int32(TAGGED_INFINITY))
                    for slot in range(0, slots, LANES):
                        smallest = vmin(tagged(load(scores + (r * slots + slot)), iota() + slot, mask), smallest)
                    cell = reduce_min(smallest) & mask
                    scores[r * slots + cell] = np.inf
                    pointer(probes)[index[r] * n_probes + probe] = cell


@inline_function
def _fold_costs(
    scores: Pointer, join_factors: Pointer, position: int, mask: int, firsts: Pointer, seconds: Pointer
) -> None:
    """Turn one panel of a tile's scores into costs, and keep each row's two smallest for each lane."""
    factors = load(join_factors + position)
    for r in range(TILE_ROWS):
        costs = load(scores + 2 * r * LANES) * factors
        keep_two_smallest(tagged(costs, iota() + position, mask), firsts, seconds, r)


@device_function
def _probe_cell(
    rows: PackedRows,
    d: int,
    centers: PackedCenters,
    errors: ErrorBounds,
    file: InvertedFile,
    cell: int,
    chunk: _Chunk,
    listed: Pointer,
    n_listed: int,
) -> None:
    """Bring the choices of the chunk's rows `listed[:n_listed]` up to date with the centres of one cell."""
    first_slot = pointer(file.cell_starts)[cell]
    n_slots = pointer(file.cell_starts)[cell + 1] - first_slot
    join_factors = pointer(file.join_factors) + first_slot
    mask = tag_mask(n_slots)
    scores = stack_array(np.float32, _TILE_SCORES)
    index = stack_array(np.int32, LANES)
    firsts = stack_array(splat(np.int32(0)), LANES)
    seconds = stack_array(splat(np.int32(0)), LANES)
    for start in range(0, n_listed, LANES):
        count = min(LANES, n_listed - start)
        for m in range(start + LANES, min(start + 2 * LANES, n_listed)):
            prefetch_packed(rows, chunk.index[listed[m]])
        members = where(iota() < count, load(listed + start), listed[start])
        store(index, gather(chunk.index, members))
        for r in range(LANES):
            firsts[r] = seconds[r] = splat(np.int32(TAGGED_INFINITY))

        for top in range(0, count, TILE_ROWS):
            for position in range(0, n_slots, 2 * LANES):
                slot = first_slot + position
                if position + LANES < n_slots:
                    score_tile(rows, index + top, d, centers, slot, 2, errors, scores, 2 * LANES)
                    _fold_costs(scores + LANES, join_factors, position + LANES, mask, firsts + top, seconds + top)
                else:
                    score_tile(rows, index + top, d, centers, slot, 1, errors, scores, 2 * LANES)
                _fold_costs(scores, join_factors, position, mask, firsts + top, seconds + top)

        first, second = reduce_two_smallest(firsts, seconds)
        for m in range(count):
            r = listed[start + m]
            cheapest = _choice(first[m], mask, first_slot)
            rival = min(chunk.second_best[r], _choice(second[m], mask, first_slot))
            chunk.second_best[r] = min(max(chunk.best[r], cheapest), rival)
            chunk.best[r] = min(chunk.best[r], cheapest)


@inline_function
def _choice(tagged_cost: int, mask: int, first_slot: int) -> int:
    return (np.int64(tagged_cost & ~mask) << _SLOT_BITS) | (first_slot + (tagged_cost & mask))  # type: ignore[return-value]


@inline_function
def _cost_of(choice: int) -> Any:
    return bitcast(splat(np.int32(choice >> _SLOT_BITS)), np.float32)[0]


@inline_function
def _choice_at_cost(cost: float, slot: int) -> int:
    return _choice(bitcast(splat(np.float32(cost)), np.int32)[0], 0, slot)


@inline_function
def _for_weight(choice: int, file: InvertedFile, weight: float) -> int:
    """A choice with its true cost for a row of that weight."""
    if choice >= _NO_CHOICE:
        return choice
    slot = choice & _SLOT_MASK
    total = pointer(file.join_weights)[slot]
    return _choice_at_cost(_cost_of(choice) / pointer(file.join_factors)[slot] * total / (total + weight), slot)


@inline_function
def _distance_to_own(table: PackedTable, i: int, clusters: Clusters, file: InvertedFile, j: int) -> Any:
    """The squared distance from row `i` to centre `j`, as `f^2 |row / f - mean|^2` for the mean's factor f."""
    factor = np.float32(weight_of(file.mean_factors, j))
    mean = pointer(clusters.means) + j * table.length
    levels, step = locate(packed_rows_of(table), i)
    squares = splat(np.float32(0))
    for f in range(0, table.length, LANES):
        offsets = offset_from(mean, levels, step / factor, f)
        squares = fma(offsets, offsets, squares)
    return reduce_add(squares) * factor * factor


@inline_function
def _rank_with_own(
    table: PackedTable, i: int, clusters: Clusters, file: InvertedFile, j: int, best: int, second_best: int
) -> tuple[int, int]:
    """The two cheapest choices for row `i`, once its own cluster `j` is among them at the cost of staying."""
    slot = pointer(file.slots)[j]
    if second_best < _NO_CHOICE and second_best & _SLOT_MASK == slot:
        best, second_best = second_best, best
    if best < _NO_CHOICE and best & _SLOT_MASK == slot:
        squared = _cost_of(best) / pointer(file.join_factors)[slot]
        best = second_best
        second_best = _NO_CHOICE
    else:
        squared = _distance_to_own(table, i, clusters, file, j)
    total = pointer(file.weights)[j]
    cost = squared * total / max(total - weight_of(table.weights, i), total / _MAX_STAY_FACTOR)
    residual = pointer(table.stats)[RESIDUAL * table.stats.shape[1] + i]
    cost -= _MIN_SAVING * residual * residual
    if pointer(clusters.counts)[j] == 1 or not cost > 0:
        cost = 0.0
    own = _choice_at_cost(cost, slot)
    if table.weights.size:
        best = _for_weight(best, file, pointer(table.weights)[i])
        second_best = _for_weight(second_best, file, pointer(table.weights)[i])
        best, second_best = min(best, second_best), max(best, second_best)
    return min(own, best), min(max(own, best), second_best)


@inline_function
def _list_by_cell(
    index: Pointer, count: int, probes: Int32_2D, n_probes: int, n_cells: int, ends: Pointer, listed: Pointer
) -> None:
    """Counting sort: list the places in `index` of the rows that probe each cell. Cell c's list stops at `ends[c]`."""
    for cell in range(n_cells + 1):
        ends[cell] = 0
    for r in range(count):
        for probe in range(n_probes):
            ends[pointer(probes)[index[r] * probes.shape[1] + probe] + 1] += 1
    for cell in range(n_cells):
        ends[cell + 1] += ends[cell]
    for r in range(count):
        for probe in range(n_probes):
            cell = pointer(probes)[index[r] * probes.shape[1] + probe]
            listed[ends[cell]] = r
            ends[cell] += 1


@generic_kernel(_PACKED_VARIANTS, dot_products=True)
def choose_clusters(
    queue: WorkQueue,
    table: PackedTable,
    batch: Int32_1D,
    chunk_size: int,
    probes: Int32_2D,
    n_probes: int,
    centers: PackedCenters,
    clusters: Clusters,
    file: InvertedFile,
    out: Choices,
) -> None:
    """Find each `batch` row's two cheapest clusters: in the first `n_probes` of its cells, or if 0 in all."""
    rows = packed_rows_of(table)
    n_cells = file.cell_starts.size - 1
    errors = error_bounds(centers, product_error(rows.levels, table.d))
    members = pointer(centers.members)
    best = thread_scratch(queue, np.int64)
    second_best = best + chunk_size
    ends = aligned(second_best + chunk_size, np.int32)
    listed = ends + (n_cells + 1)

    for part in claim_parts(queue):
        first = part * chunk_size
        count = min(chunk_size, batch.size - first)
        chunk = _Chunk(pointer(batch) + first, best, second_best)
        for r in range(count):
            best[r] = second_best[r] = _NO_CHOICE
            listed[r] = r
        _list_by_cell(chunk.index, count, probes, n_probes, n_cells, ends, listed)
        for cell in range(n_cells):
            start = ends[cell - 1] if cell else 0
            n_listed = ends[cell] - start if n_probes else count
            _probe_cell(rows, table.d, centers, errors, file, cell, chunk, listed + start, n_listed)

        for r in range(count):
            winner = best[r]
            runner_up = second_best[r]
            label = pointer(out.labels)[first + r]
            if label >= 0:
                winner, runner_up = _rank_with_own(table, chunk.index[r], clusters, file, label, winner, runner_up)
            pointer(out.labels)[first + r] = members[winner & _SLOT_MASK] if winner < _NO_CHOICE else label
            pointer(out.runners_up)[first + r] = members[runner_up & _SLOT_MASK] if runner_up < _NO_CHOICE else -1
            pointer(out.costs)[first + r] = _cost_of(winner)
            pointer(out.costs)[batch.size + first + r] = _cost_of(runner_up)


@kernel
def ration_moves(old_labels: Int32_1D, new_labels: Int32_1D, arrivals: Int32_1D, departures: Int32_1D) -> None:
    """Undo the moves in `new_labels` (m,) beyond each cluster's allowance of `arrivals` and `departures` (k,).

    The rows of a batch choose without knowing of each other. Unchecked, they would all rush into a small cluster.
    """
    for m in range(old_labels.size):
        old = pointer(old_labels)[m]
        new = pointer(new_labels)[m]
        if old >= 0 and new != old:
            if pointer(departures)[old] > 0 and pointer(arrivals)[new] > 0:
                pointer(departures)[old] -= 1
                pointer(arrivals)[new] -= 1
            else:
                pointer(new_labels)[m] = old
