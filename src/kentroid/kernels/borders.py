"""Finding the rows near a border when every cluster has a price.

A row's cost in a cluster is its weight times its square to the centre, and it goes where cost plus price is least.
The border between two clusters is then a plane. A row's `gap` is a lower bound on what any other cluster would
add to its bill, divided by the `span` of the pair, about twice the distance between their centres. For a row of weight
1 that is how far it lies from the nearest border, so only rows with a small gap need a visit when the borders move.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.core.types import Floats, Ints, Singles
from kentroid.kernels.flow import CLUSTER, COST, FIELDS, FIRST, LENGTH, ROW, Offers
from kentroid.kernels.frame import EPSILON, HUGE, TINY, Frame, Record, lookup
from kentroid.kernels.jit import LANES, inlined, kernel
from kentroid.kernels.primitives import (
    Pointer,
    add_atomically,
    aligned,
    count_bits,
    lowest_bit,
    pointer,
    raise_atomically,
    stack,
)
from kentroid.kernels.rows import BATCH, Rows, foresee, read
from kentroid.kernels.simd import (
    append,
    bits_of,
    convert,
    fma,
    lane_numbers,
    largest,
    least,
    load,
    most,
    root,
    smallest,
    spread,
    store,
    where,
)
from kentroid.kernels.team import Queue, Scratch, claim

TURN, SHIFT, REPRICE, DRIFT, REACH = range(5)  # lines of the losses
PART = 256  # rows visited at a time
_TOGETHER = 4
_TIE = 1e-13  # a row stays where it is unless it saves this share of its bill


class Layout(NamedTuple):
    """Centres and prices, in a frame's units, for k clusters padded to whole vectors of 8."""

    columns: Floats  # (d, padded)
    prices: Floats  # (padded,), infinite after the last
    closeness: Floats  # (k, padded), one over each pair's span


class Margins(NamedTuple):
    """Which rows make offers: those within their cluster's `reach` of a border, and within `depths` of the nearest.

    Between clusters that lie apart, a border has to cross a void before it meets any row.
    """

    reach: Floats  # (k,)
    depths: Floats  # (k,)
    voids: Floats  # (k, padded), a guess at each border's distance from the nearest row
    nearness: Singles  # (k, padded), one over that distance among the rows visited; 0 before a visit


class Bounds(NamedTuple):
    """Each padded to whole vectors."""

    labels: Ints
    gaps: Singles
    radii: Singles  # upper bounds on the distance to the row's centre
    weights: Singles  # about 1 on average; empty when every row counts once


@kernel
def survey(new: Layout, old: Layout, floor: float, reach: Floats, losses: Singles) -> None:
    """Fill in `new.closeness`, with spans of at least twice `floor`, and bound what each cluster's gaps have lost.

    A row of weight w at radius r loses at most `w * (r * TURN + SHIFT) + abs(1 - w) * REPRICE`.
    """
    (k, padded), d, step = new.closeness.shape, len(new.columns), losses.shape[1]
    now, before, loss, zero = pointer(new.columns), pointer(old.columns), pointer(losses), spread(0.0, 8)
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
            store(at, root(square + floor * floor))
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
            turn = most(where(real, turned, 0.0), turn)
            shift = most(where(real, old_square * was_close - (square + 2 * along) * close - priced, 0.0), shift)
            reprice = most(where(real, abs(priced), 0.0), reprice)
        loss[TURN * step + a], loss[DRIFT * step + a] = 2 * math.sqrt(largest(turn)), math.sqrt(drift)
        loss[SHIFT * step + a], loss[REPRICE * step + a] = largest(shift), largest(reprice)
        loss[REACH * step + a] = reach[a]


@kernel
def select(bounds: Bounds, n: int, k: int, losses: Singles, out: Ints) -> int:
    """Lower every gap by its loss, and list the rows left with less than their cluster's reach."""
    loss, step, count = pointer(losses), losses.shape[1], 0
    for i in range(0, n, LANES):
        labels, radii = most(load(pointer(bounds.labels) + i), 0), load(pointer(bounds.radii) + i)
        lost = fma(lookup(loss + TURN * step, k, labels), radii, lookup(loss + SHIFT * step, k, labels))
        if bounds.weights.size:
            weights = load(pointer(bounds.weights) + i)
            lost = fma(lost, weights, (abs(1 - weights) + EPSILON) * lookup(loss + REPRICE * step, k, labels))
        gaps = (load(pointer(bounds.gaps) + i) - lost * (1 + 16 * EPSILON)) * (1 - 4 * EPSILON)
        store(pointer(bounds.gaps) + i, gaps)
        store(pointer(bounds.radii) + i, (radii + lookup(loss + DRIFT * step, k, labels)) * (1 + 4 * EPSILON))
        count += append(pointer(out) + count, ~(gaps > lookup(loss + REACH * step, k, labels)), lane_numbers() + i)
    while count and out[count - 1] >= n:
        count -= 1
    return count


@inlined
def _square_up(batch: Pointer, rows: Rows, count: int, frame: Frame, layout: Layout, squares: Pointer) -> None:
    """The squares from a batch of rows to every centre."""
    padded, sums = layout.prices.size, stack(spread(0.0, 8), _TOGETHER)
    for r in range(count):
        for f in range(0, rows.padded, 8):
            at = batch + r * rows.padded + f
            store(at, (load(at, 8) - load(pointer(frame.origin) + f, 8)) * load(pointer(frame.gain) + f, 8))
    for top in range(0, count, _TOGETHER):
        for j in range(0, padded, 8):
            for r in range(_TOGETHER):
                sums[r] = spread(0.0, 8)
            for f in range(rows.d):
                column = load(pointer(layout.columns) + f * padded + j, 8)
                for r in range(_TOGETHER):
                    offset = column - batch[(top + r) * rows.padded + f]
                    sums[r] = fma(offset, offset, sums[r])
            for r in range(_TOGETHER):
                store(squares + (top + r) * padded + j, least(sums[r], 1e250))


@inlined
def _cheapest(square: Pointer, weight: float, prices: Pointer, padded: int, label: int) -> int:
    """The cluster with the lowest bill; `label`, unless that is -1, if it is as good."""
    bills = spread(np.inf, 8)
    for j in range(0, padded, 8):
        bills = least(load(square + j, 8) * weight + load(prices + j, 8), bills)
    best = smallest(bills)
    if label >= 0:
        cost = square[label] * weight
        if cost + prices[label] - best <= _TIE * (cost + abs(prices[label])):
            return label
    for j in range(0, padded, 8):
        found = bits_of(load(square + j, 8) * weight + load(prices + j, 8) <= best)
        if found:
            return j + lowest_bit(found)  # type: ignore[no-any-return]
    return 0


@kernel
def visit(
    queue: Queue,
    scratch: Scratch,
    rows: Rows,
    given: Floats,
    weights: Floats,
    frame: Frame,
    layout: Layout,
    margins: Margins,
    bounds: Bounds,
    listed: Ints,
    olds: Ints,
    firsts: Ints,
    offers: Offers,
) -> None:
    """Give each `listed` row its cheapest cluster, and write offers for the borders that the `margins` say.

    Squares are `given` (listed, padded), or else come from `rows`. `olds` receives the labels as they were, and
    `firsts` where each row's offers start, or -1. If the offers do not fit, `offers.used` says how many there are.
    """
    padded, prices = layout.prices.size, pointer(layout.prices)
    batch = aligned(pointer(scratch), np.float64)
    squares = aligned(batch + BATCH * rows.padded, np.float64)
    free = end = 0  # this thread's stretch of the offers
    part = claim(queue, -1)
    while part >= 0:
        for start in range(part * PART, min(listed.size, (part + 1) * PART), BATCH):
            count = min(BATCH, listed.size - start)
            if not given.size:
                foresee(rows, pointer(listed) + start + count, min(BATCH, listed.size - start - count))
                read(rows, pointer(listed) + start, count, batch)
                _square_up(batch, rows, count, frame, layout, squares)
            for at in range(start, start + count):
                i = pointer(listed)[at]
                square = pointer(given) + at * padded if given.size else squares + (at - start) * padded
                weight, old = pointer(weights)[i] if weights.size else 1.0, pointer(bounds.labels)[i]
                a = _cheapest(square, weight, prices, padded, old)
                own, close, reach = square[a], pointer(layout.closeness) + a * padded, pointer(margins.reach)[a]
                square[a], bill, gaps = np.inf, own * weight + prices[a], spread(HUGE, 8)
                nearness = pointer(margins.nearness) + a * padded
                for j in range(0, padded, 8):
                    apart = (load(square + j, 8) * weight + load(prices + j, 8) - bill) * load(close + j, 8)
                    gaps, apart = least(apart, gaps), most(apart, TINY)
                    nearer = bits_of(apart * convert(load(nearness + j, 8), np.float64) < 1)
                    while nearer:
                        lane = lowest_bit(nearer)
                        nearer &= nearer - 1
                        raise_atomically(nearness + (j + lane), np.float32(1 / apart[lane]))
                gap = smallest(gaps)
                pointer(bounds.labels)[i], pointer(bounds.gaps)[i], pointer(bounds.radii)[i] = a, gap, math.sqrt(own)
                pointer(olds)[at], pointer(firsts)[at] = old, -1
                if gap >= reach:
                    continue
                if free + padded > end:
                    free = add_atomically(pointer(offers.used), 4 * padded + 512)
                    end = free + 4 * padded + 512
                first, fits = free, end <= len(offers.links)
                free += 1
                for j in range(0, padded, 8):
                    extra = load(square + j, 8) * weight + load(prices + j, 8) - bill
                    margin = least(load(pointer(margins.voids) + a * padded + j, 8) + pointer(margins.depths)[a], reach)
                    near = bits_of(extra * load(close + j, 8) < margin)
                    free += 0 if fits else count_bits(near)
                    while near and fits:
                        b = j + lowest_bit(near)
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
        part = claim(queue, part)


@kernel
def cap(layout: Layout, margins: Margins, seen_all: bool, ceilings: Floats) -> None:
    """After a visit, note the voids that it found, and the least that a row without an offer would ask to cross."""
    k = margins.reach.size
    for a in range(k):
        for b in range(k):
            reach, nearness = margins.reach[a], np.float64(margins.nearness[a, b])
            offered = min(margins.voids[a, b] + margins.depths[a], reach)
            void = (1 - 4 * EPSILON) / max(nearness, 1e-37) - TINY
            margins.voids[a, b] = void = max(void if seen_all else min(void, reach), 0.0)
            ceilings[a, b] = max(offered, void) / layout.closeness[a, b] + layout.prices[a] - layout.prices[b]


@kernel
def adapt(layout: Layout, margins: Margins, prices: Floats, stuck: bool, least_depth: float) -> None:
    """Set the margins by how far the new `prices` have moved each cluster's borders, and how far in among its rows."""
    k = margins.reach.size
    for a in range(k):
        moved = bitten = 0.0
        for b in range(k):
            shift = (prices[a] - layout.prices[a] - (prices[b] - layout.prices[b])) * layout.closeness[a, b]
            moved, bitten = max(moved, shift), max(bitten, shift - margins.voids[a, b])
            margins.voids[a, b] = max(margins.voids[a, b] - shift, 0.0)
        depth = margins.depths[a] = max(margins.depths[a] * (1.2 if stuck else 0.6), 3 * bitten, least_depth)
        margins.reach[a] = max(margins.reach[a] * (1.5 if stuck else 0.6), 3 * moved, depth)


@kernel
def list_moves(noted: Ints, record: Record) -> None:
    """List in `record` the rows whose label is not the one `noted`, and bring that up to date."""
    labels, moves, length = pointer(record.labels), pointer(record.moves), record.labels.size
    for part in range(record.counts.size):
        start, count = part * record.size, 0
        for i in range(start, min(start + record.size, length), LANES):
            count += append(moves + start + count, load(labels + i) != load(pointer(noted) + i), lane_numbers() + i)
        for at in range(start, start + count):
            moves[length + at], pointer(noted)[moves[at]] = pointer(noted)[moves[at]], labels[moves[at]]
        record.counts[part] = count
