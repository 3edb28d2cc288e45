"""Assigning rows when every cluster has a price, and listing the arcs that `mincostflow` needs to meet size limits.

A row's cost in a cluster is its weight times its squared distance to the centre. It goes where cost plus price is
least, which makes the clusters the cells of a power diagram, with flat borders (Aurenhammer, Hoffmann and Aronov,
"Minkowski-type theorems and least-squares clustering", Algorithmica 20, 1998).

A row's *gap* is a lower bound on what any other cluster would add to that total, divided by about twice the distance
between the two centres. For a row of weight 1 it is the distance to the nearest border. As in Hamerly's algorithm,
gaps are lowered when the borders move, and only rows with a small gap are visited.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.mincostflow import CLUSTER, COST, FIELDS, FIRST, LENGTH, ROW, CandidateArcs
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import BATCH, DenseRows, prefetch_rows, read_rows, weight_of
from kentroid.kernels.runtime.intrinsics import (
    Pointer,
    aligned,
    atomic_add,
    atomic_max,
    pointer,
    popcount,
    stack_array,
    trailing_zeros,
)
from kentroid.kernels.runtime.jit import LANES, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float32_2D, Float64_1D, Float64_2D, Int32_1D
from kentroid.kernels.runtime.simd import (
    Vector,
    compress_store,
    convert,
    fma,
    iota,
    load,
    movemask,
    reduce_max,
    reduce_min,
    splat,
    sqrt,
    store,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.screening import EPSILON, HUGE, ROUND_DOWN, ROUND_UP, TINY, lookup

# The lines of the gap losses. For each cluster, they bound how much any of its borders has...
_ROTATION = 0  # turned, as the change in its unit normal
_SHIFT = 1  # come nearer to the centre
_REPRICING = 2  # moved because of the prices alone
_DRIFT = 3  # And this is how far the centre has moved
_REACH = 4  # a copy of `CandidateMargins.reach`

PART_SIZE = 256  # rows
_TILE_ROWS = 4  # whose sums fill the registers
_MAX_SQUARE = 1e250  # squared distances are clipped, so that weights and prices cannot make them overflow
_MIN_SAVING = 1e-13  # a row stays where it is unless it saves this share of its total, so that ties do not flip
_RESERVED_ARCS = 512  # a thread reserves this many at a time, besides room for a few rows with an arc to every cluster
_MIN_INVERSE_CLEARANCE = 1e-37

# How the margins change from round to round. They affect only speed, and were tuned on benchmarks/limits.py.
_DEPTH_GROWTH = 1.2  # when the arcs ran out
_REACH_GROWTH = 1.5
_SHRINKAGE = 0.6  # when they did not
_MOVES_COVERED = 3  # a margin covers this many times the borders' last move


class PricedCenters(NamedTuple):
    """Quantized centres and their prices, for k clusters padded to a multiple of 8."""

    columns: Float64_2D  # (d, padded k)
    prices: Float64_1D  # (padded k,), infinite in the padding
    inverse_separations: Float64_2D  # (k, padded k): one over about twice the distance between each pair


class CandidateMargins(NamedTuple):
    """Which rows get arcs across each border.

    All three are distances from a border, into the cluster:

    - the *clearance* is the empty space before the first row, which is large between clusters that lie apart;
    - the *depth* is how far beyond that rows still get an arc across it;
    - the *reach* is how far rows are visited at all.
    """

    reach: Float64_1D  # (k,)
    depths: Float64_1D  # (k,)
    clearances: Float64_2D  # (k, padded k), estimated
    inverse_clearances: Float32_2D  # (k, padded k): one over the least distance to the border among the rows visited


class CapacityBounds(NamedTuple):
    """Values for each row, padded to whole vectors."""

    labels: Int32_1D
    gaps: Float32_1D
    radii: Float32_1D  # upper bounds on the distance to the row's centre
    weights: Float32_1D  # about 1 on average, or empty


@inline_function
def _offsets(centers: PricedCenters, f: int, a: int, b: int) -> Vector:
    """Column `f` of the 8 centres from `b` on, less that of centre `a`."""
    column = pointer(centers.columns) + f * centers.prices.size
    return load(column + b, 8) - column[a]


@inline_function
def _price_differences(centers: PricedCenters, a: int, b: int) -> Vector:
    return load(pointer(centers.prices) + b, 8) - centers.prices[a]


@kernel
def bound_gap_losses(
    new: PricedCenters, old: PricedCenters, min_distance: float, reach: Float64_1D, losses: Float32_2D
) -> None:
    """Fill `new.inverse_separations`, and `losses` (5, padded k) with what the change from `old` costs the gaps.

    A row of weight w at radius r loses at most `w * (r * rotation + shift) + abs(1 - w) * repricing`. Centres count as
    at least `min_distance` apart, which keeps that finite.
    """
    k, padded_k = new.inverse_separations.shape
    d = len(new.columns)
    for a in range(k):
        squared_rotations = shifts = repricings = splat(0.0, 8)
        for b in range(0, padded_k, 8):
            squares = old_squares = drift_along = splat(0.0, 8)
            for f in range(d):
                offsets = _offsets(new, f, a, b)
                old_offsets = _offsets(old, f, a, b)
                squares = fma(offsets, offsets, squares)
                old_squares = fma(old_offsets, old_offsets, old_squares)
                drift_along = fma(
                    offsets,
                    pointer(new.columns)[f * padded_k + a] - pointer(old.columns)[f * padded_k + a],
                    drift_along,
                )
            inverse_separations = 0.5 / sqrt(squares + min_distance * min_distance)
            old_inverse_separations = load(pointer(old.inverse_separations) + (a * padded_k + b), 8)
            store(pointer(new.inverse_separations) + (a * padded_k + b), inverse_separations)

            rotation = splat(0.0, 8)
            for f in range(d):
                change = _offsets(new, f, a, b) * inverse_separations - _offsets(old, f, a, b) * old_inverse_separations
                rotation = fma(change, change, rotation)
            repricing = (
                _price_differences(new, a, b) * inverse_separations
                - _price_differences(old, a, b) * old_inverse_separations
            )
            shift = (
                old_squares * old_inverse_separations - (squares + 2 * drift_along) * inverse_separations - repricing
            )
            exists = load(pointer(new.prices) + b, 8) < np.inf
            squared_rotations = vmax(where(exists, rotation, 0.0), squared_rotations)
            shifts = vmax(where(exists, shift, 0.0), shifts)
            repricings = vmax(where(exists, abs(repricing), 0.0), repricings)

        squared_drift = 0.0
        for f in range(d):
            squared_drift += (new.columns[f, a] - old.columns[f, a]) ** 2
        losses[_ROTATION, a] = 2 * sqrt(reduce_max(squared_rotations))
        losses[_SHIFT, a] = reduce_max(shifts)
        losses[_REPRICING, a] = reduce_max(repricings)
        losses[_DRIFT, a] = sqrt(squared_drift)
        losses[_REACH, a] = reach[a]


@inline_function
def _for_labels(losses: Float32_2D, line: int, k: int, labels: Vector) -> Vector:
    return lookup(pointer(losses) + line * losses.shape[1], k, labels)


@kernel
def select_rows(bounds: CapacityBounds, n: int, k: int, losses: Float32_2D, out: Int32_1D) -> int:
    """Lower every gap by its loss, and list in `out` the rows within their cluster's reach. Returns how many."""
    count = 0
    for i in range(0, n, LANES):
        labels = vmax(load(pointer(bounds.labels) + i), 0)
        radii = load(pointer(bounds.radii) + i)
        loss = fma(_for_labels(losses, _ROTATION, k, labels), radii, _for_labels(losses, _SHIFT, k, labels))
        if bounds.weights.size:
            weights = load(pointer(bounds.weights) + i)
            loss = fma(loss, weights, (abs(1 - weights) + EPSILON) * _for_labels(losses, _REPRICING, k, labels))
        # The loss comes from rounded float32 values by up to 8 operations, and 16 roundings' worth covers that.
        gaps = (load(pointer(bounds.gaps) + i) - loss * (1 + 16 * EPSILON)) * ROUND_DOWN
        store(pointer(bounds.gaps) + i, gaps)
        store(pointer(bounds.radii) + i, (radii + _for_labels(losses, _DRIFT, k, labels)) * ROUND_UP)
        count += compress_store(pointer(out) + count, ~(gaps > _for_labels(losses, _REACH, k, labels)), iota() + i)
    while count and out[count - 1] >= n:
        count -= 1
    return count


@inline_function
def _batch_distances(
    batch: Pointer, rows: DenseRows, count: int, quantization: Quantization, centers: PricedCenters, out: Pointer
) -> None:
    """Quantize a batch of rows in place, and fill `out` (count, padded k) with their squared distances."""
    padded_k = centers.prices.size
    for r in range(count):
        row = batch + r * rows.padded
        for f in range(0, rows.padded, 8):
            store(
                row + f,
                (load(row + f, 8) - load(pointer(quantization.origin) + f, 8))
                * load(pointer(quantization.gain) + f, 8),
            )
    sums = stack_array(splat(0.0, 8), _TILE_ROWS)
    for top in range(0, count, _TILE_ROWS):
        for j in range(0, padded_k, 8):
            for r in range(_TILE_ROWS):
                sums[r] = splat(0.0, 8)
            for f in range(rows.d):
                column = load(pointer(centers.columns) + (f * padded_k + j), 8)
                for r in range(_TILE_ROWS):
                    differences = column - batch[(top + r) * rows.padded + f]
                    sums[r] = fma(differences, differences, sums[r])
            for r in range(_TILE_ROWS):
                store(out + ((top + r) * padded_k + j), vmin(sums[r], _MAX_SQUARE))


@inline_function
def _totals(squared: Pointer, weight: float, centers: PricedCenters, j: int) -> Vector:
    """A row's cost plus price in the 8 clusters from `j` on."""
    return load(squared + j, 8) * weight + load(pointer(centers.prices) + j, 8)


@inline_function
def _cheapest_cluster(squared: Pointer, weight: float, centers: PricedCenters, old: int) -> int:
    """The cluster with the least total. That is `old`, unless it is -1, if it is as good."""
    totals = splat(np.inf, 8)
    for j in range(0, centers.prices.size, 8):
        totals = vmin(_totals(squared, weight, centers, j), totals)
    least = reduce_min(totals)
    if old >= 0:
        cost = squared[old] * weight
        price = pointer(centers.prices)[old]
        if cost + price - least <= _MIN_SAVING * (cost + abs(price)):
            return old
    for j in range(0, centers.prices.size, 8):
        lanes = movemask(_totals(squared, weight, centers, j) <= least)
        if lanes:
            return j + trailing_zeros(lanes)
    return 0


@inline_function
def _measure_gaps(
    squared: Pointer, weight: float, label: int, centers: PricedCenters, margins: CandidateMargins, out: Pointer
) -> float:
    """Write a row's gap to each other cluster to `out`, raise the `inverse_clearances`, and return the least gap."""
    padded_k = centers.prices.size
    inverse_separations = pointer(centers.inverse_separations) + label * padded_k
    inverse_clearances = pointer(margins.inverse_clearances) + label * padded_k
    own_total = squared[label] * weight + pointer(centers.prices)[label]
    least_gaps = splat(HUGE, 8)
    for j in range(0, padded_k, 8):
        gaps = (_totals(squared, weight, centers, j) - own_total) * load(inverse_separations + j, 8)
        gaps = where(iota(8) == label - j, np.inf, gaps)
        store(out + j, gaps)
        least_gaps = vmin(gaps, least_gaps)
        gaps = vmax(gaps, TINY)
        nearer = movemask(gaps * convert(load(inverse_clearances + j, 8), np.float64) < 1)
        while nearer:
            lane = trailing_zeros(nearer)
            nearer &= nearer - 1
            atomic_max(inverse_clearances + (j + lane), np.float32(1 / gaps[lane]))
    return reduce_min(least_gaps)


@inline_function
def _write_arcs(
    i: int,
    label: int,
    squared: Pointer,
    weight: float,
    gaps: Pointer,
    margins: CandidateMargins,
    arcs: CandidateArcs,
    first: int,
    fits: bool,
) -> int:
    """Write the arcs of row `i` from position `first` on, or only count them unless it `fits`. Returns how many."""
    padded_k = margins.clearances.shape[1]
    links = pointer(arcs.links)
    arc = first + 1  # the first is for the row's own cluster
    for j in range(0, padded_k, 8):
        clearances = load(pointer(margins.clearances) + (label * padded_k + j), 8)
        near = movemask(
            load(gaps + j, 8) < vmin(clearances + pointer(margins.depths)[label], pointer(margins.reach)[label])
        )
        if not fits:
            arc += popcount(near)
            continue
        while near:
            other = j + trailing_zeros(near)
            near &= near - 1
            links[arc * FIELDS + CLUSTER] = other
            links[arc * FIELDS + FIRST] = first
            pointer(arcs.values)[2 * arc + COST] = (squared[other] - squared[label]) * weight
            arc += 1
    if arc == first + 1:
        return 0
    if fits:
        links[first * FIELDS + CLUSTER] = label
        links[first * FIELDS + FIRST] = first
        links[first * FIELDS + ROW] = i
        links[first * FIELDS + LENGTH] = arc - first
        pointer(arcs.values)[2 * first + COST] = 0.0
    return arc - first


@kernel
def assign_rows(
    queue: WorkQueue,
    rows: DenseRows,
    given_squares: Float64_2D,
    weights: Float64_1D,
    quantization: Quantization,
    centers: PricedCenters,
    margins: CandidateMargins,
    bounds: CapacityBounds,
    listed: Int32_1D,
    old_labels: Int32_1D,
    first_arcs: Int32_1D,
    arcs: CandidateArcs,
) -> None:
    """Give each `listed` row its cheapest cluster, and write its arcs across the borders that are within the `margins`.

    Squared distances come from `given_squares` (listed, padded k), or if that is empty from `rows`. For each listed
    row, `old_labels` receives its label as it was, and `first_arcs` its first arc or -1. If the arcs do not fit,
    `arcs.used` says how much room they need. The scratch memory holds a batch of rows, and `BATCH + 1` lines of k.
    """
    padded_k = centers.prices.size
    batch = thread_scratch(queue, np.float64)
    batch_squares = aligned(batch + BATCH * rows.padded, np.float64)
    gaps = batch_squares + BATCH * padded_k
    next_arc = end_arc = 0  # the arcs that this thread has reserved
    for part in claim_parts(queue):
        for start in range(part * PART_SIZE, min((part + 1) * PART_SIZE, listed.size), BATCH):
            count = min(BATCH, listed.size - start)
            squares = pointer(given_squares) + start * padded_k
            if not given_squares.size:
                prefetch_rows(rows, pointer(listed) + (start + count), min(BATCH, listed.size - start - count))
                read_rows(rows, pointer(listed) + start, count, batch)
                _batch_distances(batch, rows, count, quantization, centers, batch_squares)
                squares = batch_squares
            for m in range(start, start + count):
                i = pointer(listed)[m]
                squared = squares + (m - start) * padded_k
                weight = weight_of(weights, i)
                old = pointer(bounds.labels)[i]
                label = _cheapest_cluster(squared, weight, centers, old)
                gap = _measure_gaps(squared, weight, label, centers, margins, gaps)
                pointer(bounds.labels)[i] = label
                pointer(bounds.gaps)[i] = gap
                pointer(bounds.radii)[i] = sqrt(squared[label])
                pointer(old_labels)[m] = old
                pointer(first_arcs)[m] = -1
                if gap >= pointer(margins.reach)[label]:
                    continue
                if next_arc + padded_k > end_arc:
                    n_reserved = 4 * padded_k + _RESERVED_ARCS
                    next_arc = atomic_add(pointer(arcs.used), n_reserved)
                    end_arc = next_arc + n_reserved
                fits = end_arc <= len(arcs.links)
                n_arcs = _write_arcs(i, label, squared, weight, gaps, margins, arcs, next_arc, fits)
                if n_arcs and fits:
                    pointer(first_arcs)[m] = next_arc
                next_arc += n_arcs


@kernel
def bound_missing_arcs(
    centers: PricedCenters, margins: CandidateMargins, visited_all: bool, ceilings: Float64_2D
) -> None:
    """After `assign_rows`: update the clearances, and fill `ceilings` for the rows that have no arc."""
    k = margins.reach.size
    for a in range(k):
        for b in range(k):
            reach = margins.reach[a]
            covered_by_arcs = min(margins.clearances[a, b] + margins.depths[a], reach)
            clearance = ROUND_DOWN / max(np.float64(margins.inverse_clearances[a, b]), _MIN_INVERSE_CLEARANCE) - TINY
            if not visited_all:  # a row that was not visited may be just beyond the reach
                clearance = min(clearance, reach)
            clearance = max(clearance, 0.0)
            margins.clearances[a, b] = clearance
            ceilings[a, b] = (
                max(covered_by_arcs, clearance) / centers.inverse_separations[a, b]
                + centers.prices[a]
                - centers.prices[b]
            )


@kernel
def adapt_margins(
    centers: PricedCenters, margins: CandidateMargins, new_prices: Float64_1D, ran_out: bool, min_depth: float
) -> None:
    """Set the next round's margins by how far `new_prices` move each cluster's borders, and how far into its rows."""
    k = margins.reach.size
    for a in range(k):
        largest_shift = 0.0
        largest_depth = 0.0
        for b in range(k):
            price_change = new_prices[a] - centers.prices[a] - (new_prices[b] - centers.prices[b])
            shift = price_change * centers.inverse_separations[a, b]
            largest_shift = max(largest_shift, shift)
            largest_depth = max(largest_depth, shift - margins.clearances[a, b])
            margins.clearances[a, b] = max(margins.clearances[a, b] - shift, 0.0)
        depth = margins.depths[a] * (_DEPTH_GROWTH if ran_out else _SHRINKAGE)
        reach = margins.reach[a] * (_REACH_GROWTH if ran_out else _SHRINKAGE)
        margins.depths[a] = max(depth, _MOVES_COVERED * largest_depth, min_depth)
        margins.reach[a] = max(reach, _MOVES_COVERED * largest_shift, margins.depths[a])
