"""Nearest centres for rows of few columns: float32 differences, centres across the lanes, one bound a row.

A row's `gap` is a lower bound on how much farther any other centre is than its own. A sweep lowers each gap by its
cluster's `loss` and visits only the rows left with none. Those first meet the centres near their own, then if need be
all centres; and where rounding could still decide the matter, float64 does.

A cluster's `span` bounds `2 * distance + gap` over its rows. A centre farther away than that cannot close a gap, so
what happens elsewhere costs the cluster nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.core.types import Floats, Ints, Singles
from kentroid.kernels.frame import EPSILON, HUGE, TINY, Frame, Record, drift_of, framed, lookup, tagged, untagged
from kentroid.kernels.jit import LANES, inlined, kernel, routine
from kentroid.kernels.primitives import Pointer, aligned, count_bits, lowest_bit, pointer, raise_atomically, stack
from kentroid.kernels.rows import Rows, exact, foresee, read
from kentroid.kernels.simd import (
    Vector,
    append_lanes,
    bits_of,
    fma,
    gather,
    lane_numbers,
    largest,
    least,
    load,
    most,
    root,
    smallest,
    spread,
    store,
    two_smallest,
    where,
)
from kentroid.kernels.team import Queue, Scratch, claim

LOSS, SPAN, SLACK, REACH, DRIFT, APART = range(6)  # lines of `Plan.notes`
MOST_NEAR = 64
CHUNK = 2048  # rows scanned at a time
_TOGETHER = 8 if LANES == 16 else 4  # rows whose sums fill the registers
_LAST = 0x7F800000  # infinity, tagged


class Plan(NamedTuple):
    """The centres, ready for a sweep. A panel is `LANES` centres, column by column; infinity pads the last."""

    before: Floats  # (k, d), the centres of the last sweep
    notes: Singles  # (6, k padded to whole vectors)
    panels: Singles  # from its first cache line on: all centres, then for each centre those near it, itself first
    near: Ints  # (k, MOST_NEAR), who those are; any other is at least `REACH` away


@inlined
def _list_near(j: int, k: int, d: int, count: int, notes: Pointer, step: int, panels: Pointer, near: Pointer) -> None:
    """List up to `count` centres nearest to centre `j`, by adjusting a radius from the one that served last time."""
    apart, radius, low, high = notes + APART * step, notes[REACH * step + j], 0.0, np.inf
    apart[j] = np.inf
    if not 0 < radius < HUGE / 2:
        nearest = spread(np.float32(HUGE))
        for start in range(0, k, LANES):
            nearest = least(load(apart + start), nearest)
        radius = largest(nearest)
    for _ in range(40):
        inside = 0
        for start in range(0, k, LANES):
            inside += count_bits(bits_of(load(apart + start) < radius))
        if inside >= count:
            high = radius
        else:
            low = radius
            if 8 * inside >= 7 * (count - 1):
                break
        radius = np.float32((low + high) / 2 if high < np.inf else 1.2 * low)
    members, found, reach = stack(np.int32, 96), 1, spread(np.float32(HUGE))
    members[0] = j
    for start in range(0, k, LANES):
        within = load(apart + start) < low
        found += append_lanes(members + found, within, start)
        reach = least(where(within, HUGE, load(apart + start)), reach)
    notes[REACH * step + j] = smallest(reach)
    own = panels + (step + j * count) * d
    for place in range(count):
        other = near[place] = members[place] if place < found else j
        source, target = panels + (other & -LANES) * d + (other & LANES - 1), own + (place & -LANES) * d
        for f in range(d):
            target[f * LANES + (place & LANES - 1)] = source[f * LANES] if place < found else np.inf


@kernel
def prepare(centers: Floats, frame: Frame, plan: Plan, listed: int) -> None:
    """Bring `plan` up to these centres, with `listed` near centres for each."""
    k, d = centers.shape
    notes, step, panels = pointer(plan.notes), plan.notes.shape[1], aligned(pointer(plan.panels), np.float32)
    origin, gain, rounding = pointer(frame.origin), pointer(frame.gain), (d + 8) * EPSILON
    for j in range(step):
        center, square = pointer(centers) + j * d, 0.0
        for f in range(d):
            value = (center[f] - origin[f]) * gain[f] if j < k else np.inf
            panels[(j & -LANES) * d + f * LANES + (j & LANES - 1)] = value
            square += value * value
        if j < k:
            notes[SLACK * step + j] = min(8 * EPSILON * math.sqrt(square) + TINY, HUGE)
            notes[DRIFT * step + j] = drift_of(
                center, pointer(plan.before) + j * d, pointer(frame.scale), d, frame.unit
            )
    for j in range(k):
        drift, span, slack = notes[DRIFT * step + j], notes[SPAN * step + j], notes[SLACK * step + j]
        own, loss = panels + (j & -LANES) * d + (j & LANES - 1), spread(np.float32(0))
        beyond = (span + 2.0 * drift) * (1 + 4 * EPSILON)
        for start in range(0, k, LANES):
            others = load(notes + DRIFT * step + start)
            if listed or (span > 0 and (drift > 0 or bits_of(others > 0))):
                sums = spread(np.float32(0))
                for f in range(d):
                    offset = load(panels + start * d + f * LANES) - own[f * LANES]
                    sums = fma(offset, offset, sums)
                apart = (
                    most(least(root(sums), HUGE) * (1 - rounding) - slack, 0) if slack < 1e10 else spread(np.float32(0))
                )
                store(notes + APART * step + start, where(lane_numbers() < k - start, apart, np.inf))
                harm = least(others + drift, beyond - apart)
                loss = most(where((lane_numbers() != j - start) & (lane_numbers() < k - start), harm, 0), loss)
        worst = largest(loss) * (1 + 4 * EPSILON)
        notes[LOSS * step + j] = worst if worst < span else np.inf
        notes[SPAN * step + j] = (beyond - worst) * (1 + 4 * EPSILON) if worst < span else 0.0
        if listed:
            _list_near(j, k, d, listed, notes, step, panels, pointer(plan.near) + j * MOST_NEAR)


@inlined
def _compare(
    seen: Pointer,
    padded: int,
    d: int,
    panels: Pointer,
    offsets: Pointer,
    count: int,
    mask: int,
    own: Pointer,
    apart: bool,
) -> tuple[Vector, Vector]:
    """The two smallest tagged squares for `LANES` rows, among `count` centres.

    If `apart`, each row has its own panels, from `offsets` on, and its square to their first centre goes to `own`.
    """
    last = spread(np.int32(_LAST))
    firsts, seconds = stack(last, LANES), stack(last, LANES)
    first, second, sums = stack(last, _TOGETHER), stack(last, _TOGETHER), stack(spread(np.float32(0)), _TOGETHER)
    for top in range(0, LANES, _TOGETHER):
        for r in range(_TOGETHER):
            first[r] = second[r] = last
        for start in range(0, count, LANES):
            for r in range(_TOGETHER):
                sums[r] = spread(np.float32(0))
            for f in range(d):
                column = panels + (start * d + f * LANES)
                for r in range(_TOGETHER):
                    offset = load(column + offsets[top + r] if apart else column) - seen[(top + r) * padded + f]
                    sums[r] = fma(offset, offset, sums[r])
            for r in range(_TOGETHER):
                score = tagged(sums[r], lane_numbers() + start, mask)
                first[r], second[r] = least(score, first[r]), least(most(score, first[r]), second[r])
            for r in range(_TOGETHER if apart and start == 0 else 0):
                own[top + r] = sums[r][0]
        for r in range(_TOGETHER):
            firsts[top + r], seconds[top + r] = first[r], second[r]
    return two_smallest(firsts, seconds)  # type: ignore[no-any-return]


@routine
def _settle(row: Pointer, centers: Floats, scale: Pointer) -> tuple[int, float, float]:
    """The nearest centre by float64 alone, and the two smallest distances."""
    k, d = centers.shape
    label, first, second = -1, np.inf, np.inf
    for j in range(k):
        squared = exact(row, pointer(centers) + j * d, scale, d)
        if squared < first:
            label, first, second = j, squared, first
        elif squared < second:
            second = squared
    return label, math.sqrt(first), math.sqrt(second)


@kernel
def assign(
    queue: Queue,
    scratch: Scratch,
    rows: Rows,
    centers: Floats,
    frame: Frame,
    plan: Plan,
    listed: int,
    record: Record,
    gaps: Singles,
) -> None:
    """Label every row. With no `gaps`, or if `record` wants runners-up, every row is visited."""
    k, d = centers.shape
    notes, step, panels = pointer(plan.notes), plan.notes.shape[1], aligned(pointer(plan.panels), np.float32)
    labels, gap, padded = pointer(record.labels), pointer(gaps), rows.padded
    batch = aligned(pointer(scratch), np.float64)
    seen = aligned(batch + LANES * padded, np.float32)
    close_by, everywhere = stack(np.int32, 2112), stack(np.int32, 2112)  # CHUNK, and room to overshoot
    offsets, olds, news, seconds = stack(np.int32, 16), stack(np.int32, 16), stack(np.int32, 16), stack(np.int32, 16)
    own, found, spans = (
        stack(np.float32, 16),
        stack(np.float32, 16),
        stack(np.float32, 16),
    )
    wide_mask = LANES - 1
    while wide_mask < k - 1:
        wide_mask += wide_mask + 1
    part = claim(queue, -1)
    while part >= 0:
        begin, end = part * record.size, min(rows.n, (part + 1) * record.size)
        moves, moved, work = pointer(record.moves) + begin, 0, pointer(record.work) + 2 * part
        work[0] = work[1] = 0
        for chunk in range(begin, end, CHUNK):
            nearby, anywhere = 0, 0
            for start in range(chunk, min(chunk + CHUNK, end), LANES):
                due = lane_numbers() < end - start
                if gaps.size:
                    label = load(labels + start)
                    left = fma(load(gap + start), 1 - 4 * EPSILON, 0 - lookup(notes + LOSS * step, k, most(label, 0)))
                    store(gap + start, left)
                    if not record.runners.size:
                        due &= ~((left > 0) & (label > -1))
                    if listed:
                        nearby += append_lanes(close_by + nearby, due & (label > -1), start)
                        due &= label < 0
                if bits_of(due):
                    anywhere += append_lanes(everywhere + anywhere, due, start)
            for local in (True, False):
                todo, waiting = (close_by, nearby) if local else (everywhere, anywhere)
                mask = MOST_NEAR - 1 if local else wide_mask
                rounding = (2 * mask + d + 16) * EPSILON
                work[1 - local] += waiting
                for at in range(0, waiting, LANES):
                    index, count = todo + at, min(LANES, waiting - at)
                    foresee(rows, index + 2 * LANES, min(LANES, waiting - at - 2 * LANES))
                    read(rows, index, count, batch)
                    for f in range(0, padded, 8):
                        for r in range(LANES):
                            store(
                                seen + r * padded + f,
                                framed(batch + r * padded, pointer(frame.origin), pointer(frame.gain), f),
                            )
                    for r in range(LANES):
                        olds[r] = labels[index[min(r, count - 1)]]
                    old = load(olds)
                    if local:
                        store(offsets, (old * listed + step) * d)
                        first, second = _compare(seen, padded, d, panels, offsets, listed, mask, own, True)
                        label = (
                            gather(pointer(plan.near), old * MOST_NEAR + (first & mask))
                            if bits_of(first & mask != 0)
                            else old
                        )
                    else:
                        first, second = _compare(seen, padded, d, panels, offsets, k, mask, own, False)
                        label = least(first & mask, k - 1)
                    slack = lookup(notes + SLACK * step, k, label)
                    upper = fma(root(untagged(first, mask)), 1 + rounding, slack)
                    lower = least(root(untagged(second, mask)), HUGE) * (1 - rounding)
                    if local:
                        outside = lookup(notes + REACH * step, k, old) - root(load(own)) * (1 + rounding) - slack
                        lower = least(lower, outside)
                    margin, span = lower - upper, (lower + upper) * (1 + 4 * EPSILON)
                    store(found, margin)
                    for r in range(count if gaps.size else 0):
                        gap[index[r]] = found[r]
                    if record.runners.size:
                        store(seconds, second & mask)
                        for r in range(count):
                            runner = pointer(plan.near)[olds[r] * MOST_NEAR + seconds[r]] if local else seconds[r]
                            pointer(record.runners)[index[r]] = min(runner, k - 1)
                    unusual = ~(margin > 0) | (label != old)
                    if gaps.size:
                        unusual |= span > lookup(notes + SPAN * step, k, label)
                    store(news, label)
                    store(spans, span)
                    pending = bits_of(unusual) & (1 << count) - 1
                    while pending:
                        r = lowest_bit(pending)
                        pending &= pending - 1
                        i, new = index[r], news[r]
                        if not found[r] > 0:
                            if local:
                                everywhere[anywhere] = i
                                anywhere += 1
                                continue
                            new, near, far = _settle(batch + r * padded, centers, pointer(frame.scale))
                            near, far = near * frame.unit * (1 + rounding), min(far * frame.unit, HUGE) * (1 - rounding)
                            spans[r] = min(near + far, HUGE) * (1 + rounding)
                            if new < 0:
                                pointer(record.broken)[0] = i
                            if gaps.size:
                                gap[i] = far - near - TINY
                            if record.runners.size and new != news[r]:
                                pointer(record.runners)[i] = news[r]
                        if gaps.size and new >= 0 and spans[r] > notes[SPAN * step + new]:
                            raise_atomically(notes + SPAN * step + new, spans[r])
                        labels[i] = new
                        if new != olds[r] and record.moves.size:
                            moves[moved], moves[record.moves.shape[1] + moved] = i, olds[r]
                            moved += 1
        pointer(record.counts)[part] = moved
        part = claim(queue, part)
