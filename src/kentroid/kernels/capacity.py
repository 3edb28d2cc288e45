"""Finding the rows near a border when every cluster has a price.

A row's cost in a cluster is its weight times its square to the centre, and it goes where cost plus price is least.
The border between two clusters is then a plane. A row's `gap` is a lower bound on what any other cluster would
add to its bill, divided by the `span` of the pair, about twice the distance between their centres. For a row of weight
1 that is how far it lies from the nearest border, so only rows with a small gap need a visit when the borders move.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.mincostflow import CLUSTER, COST, FIELDS, FIRST, LENGTH, ROW, CandidateArcs
from kentroid.kernels.rows import BATCH, DenseRows, prefetch_rows, read_rows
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
from kentroid.kernels.runtime.signatures import (
    Float32_1D,
    Float32_2D,
    Float64_1D,
    Float64_2D,
    Int32_1D,
)
from kentroid.kernels.runtime.simd import (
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
from kentroid.kernels.screening import EPSILON, HUGE, TINY, LabelBuffers, Quantization, lookup

TURN, SHIFT, REPRICE, DRIFT, REACH = range(5)  # lines of the losses
PART_SIZE = 256  # rows visited at a time
_TOGETHER = 4
_TIE = 1e-13  # a row stays where it is unless it saves this share of its bill


class PricedCenters(NamedTuple):
    """Centres and prices, in a frame's units, for k clusters padded to whole vectors of 8."""

    columns: Float64_2D  # (d, padded)
    prices: Float64_1D  # (padded,), infinite after the last
    closeness: Float64_2D  # (k, padded), one over each pair's span


class CandidateMargins(NamedTuple):
    """Which rows make offers: those within their cluster's `reach` of a border, and within `depths` of the nearest.

    Between clusters that lie apart, a border has to cross a void before it meets any row.
    """

    reach: Float64_1D  # (k,)
    depths: Float64_1D  # (k,)
    clearances: Float64_2D  # (k, padded), a guess at each border's distance from the nearest row
    nearness: Float32_2D  # (k, padded), one over that distance among the rows visited; 0 before a visit


class CapacityBounds(NamedTuple):
    """Each padded to whole vectors."""

    labels: Int32_1D
    gaps: Float32_1D
    radii: Float32_1D  # upper bounds on the distance to the row's centre
    weights: Float32_1D  # about 1 on average; empty when every row counts once


@kernel
def bound_gap_losses(
    new: PricedCenters, old: PricedCenters, floor: float, reach: Float64_1D, losses: Float32_2D
) -> None:
    """Fill in `new.closeness`, with spans of at least twice `floor`, and bound what each cluster's gaps have lost.

    A row of weight w at radius r loses at most `w * (r * TURN + SHIFT) + abs(1 - w) * REPRICE`.
    """
    (k, padded), d, step = new.closeness.shape, len(new.columns), losses.shape[1]
    now, before, loss, zero = pointer(new.columns), pointer(old.columns), pointer(losses), splat(0.0, 8)
    for a in range(k):
        turn = shift = reprice = zero
        drift = 0.0
        for f in range(d):
            drift += (now[f * padded + a] - before[f * padded + a]) ** 2
        for b in range(0, padded, 8):
            square = old_square = along = turned = zero
            for f in range(0, d * padded, padded):
                apart, was = load(now + f + b, 8) - now[f + a], load(before + f + b, 8) - before[f + a]
                square, old_square = fma(apart, apart, square), fma(was, was, old_square)
                along = fma(apart, now[f + a] - before[f + a], along)
            at = pointer(new.closeness) + a * padded + b
            store(at, sqrt(square + floor * floor))
            for lane in range(8):
                at[lane] = 0.5 / at[lane]
            close, was_close = load(at, 8), load(pointer(old.closeness) + a * padded + b, 8)
            for f in range(0, d * padded, padded):
                apart, was = load(now + f + b, 8) - now[f + a], load(before + f + b, 8) - before[f + a]
                apart = apart * close - was * was_close
                turned = fma(apart, apart, turned)
            theirs = load(pointer(new.prices) + b, 8)
            real = theirs < np.inf
            priced = (theirs - new.prices[a]) * close - (load(pointer(old.prices) + b, 8) - old.prices[a]) * was_close
            turn = vmax(where(real, turned, 0.0), turn)
            shift = vmax(where(real, old_square * was_close - (square + 2 * along) * close - priced, 0.0), shift)
            reprice = vmax(where(real, abs(priced), 0.0), reprice)
        loss[TURN * step + a], loss[DRIFT * step + a] = 2 * math.sqrt(reduce_max(turn)), math.sqrt(drift)
        loss[SHIFT * step + a], loss[REPRICE * step + a] = reduce_max(shift), reduce_max(reprice)
        loss[REACH * step + a] = reach[a]


@kernel
def select_rows(bounds: CapacityBounds, n: int, k: int, losses: Float32_2D, out: Int32_1D) -> int:
    """Lower every gap by its loss, and list the rows left with less than their cluster's reach."""
    loss, step, count = pointer(losses), losses.shape[1], 0
    for i in range(0, n, LANES):
        labels, radii = vmax(load(pointer(bounds.labels) + i), 0), load(pointer(bounds.radii) + i)
        lost = fma(lookup(loss + TURN * step, k, labels), radii, lookup(loss + SHIFT * step, k, labels))
        if bounds.weights.size:
            weights = load(pointer(bounds.weights) + i)
            lost = fma(lost, weights, (abs(1 - weights) + EPSILON) * lookup(loss + REPRICE * step, k, labels))
        gaps = (load(pointer(bounds.gaps) + i) - lost * (1 + 16 * EPSILON)) * (1 - 4 * EPSILON)
        store(pointer(bounds.gaps) + i, gaps)
        store(pointer(bounds.radii) + i, (radii + lookup(loss + DRIFT * step, k, labels)) * (1 + 4 * EPSILON))
        count += compress_store(pointer(out) + count, ~(gaps > lookup(loss + REACH * step, k, labels)), iota() + i)
    while count and out[count - 1] >= n:
        count -= 1
    return count


@inline_function
def _square_up(
    batch: Pointer, rows: DenseRows, count: int, frame: Quantization, layout: PricedCenters, squares: Pointer
) -> None:
    """The squares from a batch of rows to every centre."""
    padded, sums = layout.prices.size, stack_array(splat(0.0, 8), _TOGETHER)
    for r in range(count):
        for f in range(0, rows.padded, 8):
            at = batch + r * rows.padded + f
            store(at, (load(at, 8) - load(pointer(frame.origin) + f, 8)) * load(pointer(frame.gain) + f, 8))
    for top in range(0, count, _TOGETHER):
        for j in range(0, padded, 8):
            for r in range(_TOGETHER):
                sums[r] = splat(0.0, 8)
            for f in range(rows.d):
                column = load(pointer(layout.columns) + f * padded + j, 8)
                for r in range(_TOGETHER):
                    offset = column - batch[(top + r) * rows.padded + f]
                    sums[r] = fma(offset, offset, sums[r])
            for r in range(_TOGETHER):
                store(squares + (top + r) * padded + j, vmin(sums[r], 1e250))


@inline_function
def _cheapest(square: Pointer, weight: float, prices: Pointer, padded: int, label: int) -> int:
    """The cluster with the lowest bill; `label`, unless that is -1, if it is as good."""
    bills = splat(np.inf, 8)
    for j in range(0, padded, 8):
        bills = vmin(load(square + j, 8) * weight + load(prices + j, 8), bills)
    best = reduce_min(bills)
    if label >= 0:
        cost = square[label] * weight
        if cost + prices[label] - best <= _TIE * (cost + abs(prices[label])):
            return label
    for j in range(0, padded, 8):
        found = movemask(load(square + j, 8) * weight + load(prices + j, 8) <= best)
        if found:
            return j + trailing_zeros(found)
    return 0


@kernel
def assign_rows(
    queue: WorkQueue,
    rows: DenseRows,
    given: Float64_2D,
    weights: Float64_1D,
    frame: Quantization,
    layout: PricedCenters,
    margins: CandidateMargins,
    bounds: CapacityBounds,
    listed: Int32_1D,
    olds: Int32_1D,
    firsts: Int32_1D,
    offers: CandidateArcs,
) -> None:
    """Give each `listed` row its cheapest cluster, and write offers for the borders that the `margins` say.

    Squares are `given` (listed, padded), or else come from `rows`. `olds` receives the labels as they were, and
    `firsts` where each row's offers start, or -1. If the offers do not fit, `offers.used` says how many there are.
    """
    padded, prices = layout.prices.size, pointer(layout.prices)
    batch = thread_scratch(queue, np.float64)
    squares = aligned(batch + BATCH * rows.padded, np.float64)
    free = end = 0  # this thread's stretch of the offers
    for part in claim_parts(queue):
        for start in range(part * PART_SIZE, min(listed.size, (part + 1) * PART_SIZE), BATCH):
            count = min(BATCH, listed.size - start)
            if not given.size:
                prefetch_rows(rows, pointer(listed) + start + count, min(BATCH, listed.size - start - count))
                read_rows(rows, pointer(listed) + start, count, batch)
                _square_up(batch, rows, count, frame, layout, squares)
            for at in range(start, start + count):
                i = pointer(listed)[at]
                square = pointer(given) + at * padded if given.size else squares + (at - start) * padded
                weight, old = pointer(weights)[i] if weights.size else 1.0, pointer(bounds.labels)[i]
                a = _cheapest(square, weight, prices, padded, old)
                own, close, reach = square[a], pointer(layout.closeness) + a * padded, pointer(margins.reach)[a]
                square[a], bill, gaps = np.inf, own * weight + prices[a], splat(HUGE, 8)
                nearness = pointer(margins.nearness) + a * padded
                for j in range(0, padded, 8):
                    apart = (load(square + j, 8) * weight + load(prices + j, 8) - bill) * load(close + j, 8)
                    gaps, apart = vmin(apart, gaps), vmax(apart, TINY)
                    nearer = movemask(apart * convert(load(nearness + j, 8), np.float64) < 1)
                    while nearer:
                        lane = trailing_zeros(nearer)
                        nearer &= nearer - 1
                        atomic_max(nearness + (j + lane), np.float32(1 / apart[lane]))
                gap = reduce_min(gaps)
                pointer(bounds.labels)[i], pointer(bounds.gaps)[i], pointer(bounds.radii)[i] = a, gap, math.sqrt(own)
                pointer(olds)[at], pointer(firsts)[at] = old, -1
                if gap >= reach:
                    continue
                if free + padded > end:
                    free = atomic_add(pointer(offers.used), 4 * padded + 512)
                    end = free + 4 * padded + 512
                first, fits = free, end <= len(offers.links)
                free += 1
                for j in range(0, padded, 8):
                    extra = load(square + j, 8) * weight + load(prices + j, 8) - bill
                    margin = vmin(
                        load(pointer(margins.clearances) + a * padded + j, 8) + pointer(margins.depths)[a], reach
                    )
                    near = movemask(extra * load(close + j, 8) < margin)
                    free += 0 if fits else popcount(near)
                    while near and fits:
                        b = j + trailing_zeros(near)
                        near &= near - 1
                        pointer(offers.links)[free * FIELDS + CLUSTER] = b
                        pointer(offers.links)[free * FIELDS + FIRST] = first
                        pointer(offers.values)[2 * free + COST] = (square[b] - own) * weight
                        free += 1
                if free == first + 1:
                    free = first
                elif fits:
                    link = pointer(offers.links) + first * FIELDS
                    link[CLUSTER], link[FIRST], link[ROW], link[LENGTH] = a, first, i, free - first
                    pointer(offers.values)[2 * first + COST], pointer(firsts)[at] = 0.0, first


@kernel
def bound_missing_arcs(layout: PricedCenters, margins: CandidateMargins, seen_all: bool, ceilings: Float64_2D) -> None:
    """After a visit, note the voids that it found, and the least that a row without an offer would ask to cross."""
    k = margins.reach.size
    for a in range(k):
        for b in range(k):
            reach, nearness = margins.reach[a], np.float64(margins.nearness[a, b])
            offered = min(margins.clearances[a, b] + margins.depths[a], reach)
            void = (1 - 4 * EPSILON) / max(nearness, 1e-37) - TINY
            margins.clearances[a, b] = void = max(void if seen_all else min(void, reach), 0.0)
            ceilings[a, b] = max(offered, void) / layout.closeness[a, b] + layout.prices[a] - layout.prices[b]


@kernel
def adapt_margins(
    layout: PricedCenters, margins: CandidateMargins, prices: Float64_1D, stuck: bool, least_depth: float
) -> None:
    """Set the margins by how far the new `prices` have moved each cluster's borders, and how far in among its rows."""
    k = margins.reach.size
    for a in range(k):
        moved = bitten = 0.0
        for b in range(k):
            shift = (prices[a] - layout.prices[a] - (prices[b] - layout.prices[b])) * layout.closeness[a, b]
            moved, bitten = max(moved, shift), max(bitten, shift - margins.clearances[a, b])
            margins.clearances[a, b] = max(margins.clearances[a, b] - shift, 0.0)
        depth = margins.depths[a] = max(margins.depths[a] * (1.2 if stuck else 0.6), 3 * bitten, least_depth)
        margins.reach[a] = max(margins.reach[a] * (1.5 if stuck else 0.6), 3 * moved, depth)


@kernel
def list_moves(noted: Int32_1D, record: LabelBuffers) -> None:
    """List in `record` the rows whose label is not the one `noted`, and bring that up to date."""
    labels, moves, length = pointer(record.labels), pointer(record.moves), record.labels.size
    for part in range(record.counts.size):
        start, count = part * record.size, 0
        for i in range(start, min(start + record.size, length), LANES):
            count += compress_store(moves + start + count, load(labels + i) != load(pointer(noted) + i), iota() + i)
        for at in range(start, start + count):
            moves[length + at], pointer(noted)[moves[at]] = pointer(noted)[moves[at]], labels[moves[at]]
        record.counts[part] = count
