"""Nearest centres for rows of few columns: float32 differences, and one bound a row.

A row's `gap` is a lower bound on how much farther any other centre is than its own. A sweep lowers each gap by its
cluster's `loss` and visits only the rows left with none. Those first meet the centres near their own, then if need be
all centres; and where rounding could still decide the matter, float64 does.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.core.types import Floats, Singles
from kentroid.kernels.direct import two_nearest
from kentroid.kernels.frame import (
    EPSILON,
    HUGE,
    LAST,
    TINY,
    Frame,
    Record,
    lookup,
    note_moves,
    tag_mask,
    tagged,
    untagged,
)
from kentroid.kernels.jit import LANES, inlined, routine, steady
from kentroid.kernels.narrow_plan import LOSS, MOST_NEAR, REACH, SLACK, SPAN, Plan
from kentroid.kernels.primitives import Pointer, address_of, aligned, lowest_bit, pointer, raise_atomically, stack
from kentroid.kernels.rows import ACROSS, Rows, fetch_across, foresee, read
from kentroid.kernels.simd import (
    append,
    bits_of,
    convert,
    fma,
    gather,
    lane_numbers,
    least,
    load,
    most,
    root,
    scatter,
    spread,
    store,
    two_smallest,
    where,
)
from kentroid.kernels.team import Queue, Scratch, claim

_CHUNK = 8192  # rows scanned at a time
_LINE = _CHUNK + 112  # a list of them, with room to overshoot
_PAIR = 2 * LANES  # rows compared at a time
_AHEAD = 128  # rows between the one being fetched and the one being compared
_TOGETHER = 8 if LANES == 16 else 4  # rows whose sums fill the registers

# A list of rows is followed, a line later, by their old labels. Then come what each row found.
_NEARBY, _ANYWHERE, _MOVED, _FIRST, _SECOND, _OWN, _LINES = (_LINE * line for line in (0, 2, 4, 6, 7, 8, 9))


class _Desk(NamedTuple):
    """What one thread works with."""

    k: int
    d: int
    step: int  # between lines of `notes`
    notes: Pointer
    panels: Pointer
    near: Pointer
    listed: int
    lists: Pointer
    seen: Pointer  # `_PAIR` rows as the screen sees them, column by column
    batch: Pointer  # `LANES` rows in float64


def scratch_size(padded: int) -> int:
    return 4 * _LINES + 16 * LANES * padded


@inlined
def _look(rows: Rows, index: Pointer, frame: Frame, batch: Pointer, seen: Pointer) -> None:
    """Write `LANES` rows to `seen`."""
    address, step, width, kind = rows.address, rows.row_step, rows.column_step, rows.kind
    origin, gain, numbers = pointer(frame.origin), pointer(frame.gain), stack(np.int32, 16)
    if kind >= ACROSS or rows.factors.size or bits_of(~(load(index) < max(rows.packed, 0))):
        read(rows, index, LANES, batch)
        store(numbers, lane_numbers())
        address, step, width, kind, index = address_of(batch), 8 * rows.padded, 8, 0, numbers
    for f in range(0, rows.d, 4):
        w, x, y, z = fetch_across(address + f * width, step, index, kind)
        store(seen + f * _PAIR, convert((w - origin[f]) * gain[f], np.float32))
        store(seen + (f + 1) * _PAIR, convert((x - origin[f + 1]) * gain[f + 1], np.float32))
        if f + 2 < rows.d:
            store(seen + (f + 2) * _PAIR, convert((y - origin[f + 2]) * gain[f + 2], np.float32))
            store(seen + (f + 3) * _PAIR, convert((z - origin[f + 3]) * gain[f + 3], np.float32))


@inlined
def _meet_all(desk: _Desk, found: Pointer, mask: int) -> None:
    """The two smallest tagged squares of each row in `seen`. Rows lie across the lanes."""
    last, zero = spread(np.int32(LAST)), spread(np.float32(0))
    first, second, sums = stack(last, 2), stack(last, 2), stack(zero, 8)
    first[0] = first[1] = second[0] = second[1] = last
    for j in range(0, desk.k, 4):
        four = desk.panels + ((j & -LANES) * desk.d + (j & LANES - 1))
        for c in range(8):
            sums[c] = zero
        for f in range(desk.d):
            for c in range(8):
                offset = load(desk.seen + (f * _PAIR + (c & 1) * LANES)) - four[f * LANES + (c >> 1)]
                sums[c] = fma(offset, offset, sums[c])
        for c in range(8):
            score, half = tagged(sums[c], spread(np.int32(j + (c >> 1))), mask), c & 1
            first[half], second[half] = least(score, first[half]), least(most(score, first[half]), second[half])
    for half in range(2):
        store(found + (_FIRST + half * LANES), first[half])
        store(found + (_SECOND + half * LANES), second[half])


@inlined
def _meet_near(desk: _Desk, seen: Pointer, olds: Pointer, found: Pointer) -> None:
    """The same for `LANES` rows, each among the centres near its own. Centres lie across the lanes."""
    last, zero, d = spread(np.int32(LAST)), spread(np.float32(0)), desk.d
    firsts, seconds = stack(last, LANES), stack(last, LANES)
    sums, panel = stack(zero, _TOGETHER), stack(np.int64, _TOGETHER)
    for top in range(0, LANES, _TOGETHER):
        for start in range(0, desk.listed, LANES):
            for r in range(_TOGETHER):
                sums[r], panel[r] = zero, (olds[top + r] * desk.listed + desk.step + start) * d
            for f in range(d):
                for r in range(_TOGETHER):
                    offset = load(desk.panels + f * LANES + panel[r]) - seen[f * _PAIR + top + r]
                    sums[r] = fma(offset, offset, sums[r])
            for r in range(_TOGETHER):
                score, row = tagged(sums[r], lane_numbers() + start, MOST_NEAR - 1), top + r
                if start:
                    seconds[row] = least(most(score, firsts[row]), seconds[row])
                    firsts[row] = least(score, firsts[row])
                else:
                    firsts[row], seconds[row], found[_OWN + row] = score, last, score[0]
    first, second = two_smallest(firsts, seconds)
    store(found + _FIRST, first)
    store(found + _SECOND, second)


@routine
def _compare(rows: Rows, frame: Frame, desk: _Desk, todo: Pointer, count: int, local: bool) -> None:
    """Note what each listed row finds. The last is repeated to fill the vectors."""
    for r in range(0, _PAIR, LANES):
        store(todo + (count + r), spread(todo[count - 1]))
        store(todo + (_LINE + count + r), spread(todo[_LINE + count - 1]))
    mask = tag_mask(desk.k + 3)
    for at in range(-_AHEAD, count if local else count + _PAIR - 1 & -_PAIR, LANES):
        foresee(rows, todo + (at + _AHEAD), min(LANES, count - at - _AHEAD))
        if at < 0:
            continue
        _look(rows, todo + at, frame, desk.batch, desk.seen + (at & LANES))
        if local:
            _meet_near(desk, desk.seen + (at & LANES), todo + (_LINE + at), desk.lists + at)
        elif at & LANES:
            _meet_all(desk, desk.lists + (at - LANES), mask)


@routine
def _settle(rows: Rows, index: Pointer, centers: Floats, frame: Frame, row: Pointer) -> tuple[int, float, float]:
    """The nearest centre by float64 alone, or -1; and bounds on the two smallest distances."""
    read(rows, index, 1, row)
    label, _, first, second = two_nearest(row, centers, frame.scale)
    upper, lower = min(math.sqrt(first) * frame.unit, HUGE), min(math.sqrt(second) * frame.unit, HUGE)
    return label, upper * (1 + 4 * EPSILON) + TINY, lower * (1 - 4 * EPSILON)


@inlined
def _put(table: Pointer, index: Pointer, values: Pointer) -> None:
    if bits_of(load(index) - lane_numbers() != index[0]):
        scatter(table, index, values)
    else:
        store(table + index[0], load(values))


@inlined
def _scan(desk: _Desk, record: Record, gaps: Singles, begin: int, end: int) -> tuple[int, int]:
    """Lower the gaps, and list the rows to visit: how many near their own centre, and how many anywhere."""
    nearby, anywhere, lists = 0, 0, desk.lists
    for start in range(begin, end, LANES):
        due, label = lane_numbers() < end - start, spread(np.int32(-1))
        if gaps.size:
            label = load(pointer(record.labels) + start)
            loss = lookup(desk.notes + LOSS * desk.step, desk.k, most(label, 0))
            left = fma(load(pointer(gaps) + start), 1 - 4 * EPSILON, 0 - loss)
            store(pointer(gaps) + start, left)
            if not record.runners.size:
                due &= ~((left > 0) & (label > -1))
        if desk.listed:
            append(lists + (_NEARBY + _LINE + nearby), due & (label > -1), label)
            nearby += append(lists + (_NEARBY + nearby), due & (label > -1), lane_numbers() + start)
            due &= label < 0
            if not bits_of(due):
                continue
        append(lists + (_ANYWHERE + _LINE + anywhere), due, label)
        anywhere += append(lists + (_ANYWHERE + anywhere), due, lane_numbers() + start)
    return nearby, anywhere


@inlined
def _conclude(
    rows: Rows, centers: Floats, frame: Frame, desk: _Desk, record: Record, gaps: Singles, counts: Pointer, local: bool
) -> None:
    """Turn what the listed rows found into labels, gaps and moves. `counts` has each list's length."""
    k, lists, spans = desk.k, desk.lists, desk.notes + SPAN * desk.step
    todo, count = lists + (_NEARBY if local else _ANYWHERE), counts[1 - local]
    mask = MOST_NEAR - 1 if local else tag_mask(k + 3)
    rounding = (2 * mask + desk.d + 16) * EPSILON
    news, runners, uppers, lowers = (
        stack(np.int32, 16),
        stack(np.int32, 16),
        stack(np.float32, 16),
        stack(np.float32, 16),
    )
    for at in range(0, count, LANES):
        index, old, real = todo + at, load(todo + (_LINE + at)), lane_numbers() < count - at
        first, second = load(lists + (_FIRST + at)), load(lists + (_SECOND + at))
        label = gather(desk.near, old * MOST_NEAR + (first & mask)) if local else least(first & mask, k - 1)
        slack = lookup(desk.notes + SLACK * desk.step, k, label)
        upper = fma(root(untagged(first, mask)), 1 + rounding, slack)
        lower = least(root(untagged(second, mask)), HUGE) * (1 - rounding)
        if local:
            own = fma(root(untagged(load(lists + (_OWN + at)), mask)), 1 + rounding, slack)
            lower = least(lower, lookup(desk.notes + REACH * desk.step, k, old) - own)
        sure, screened = lower > upper, label
        if local:
            append(lists + (_ANYWHERE + _LINE + counts[1]), real & ~sure, old)
            counts[1] += append(lists + (_ANYWHERE + counts[1]), real & ~sure, load(index))
            label, real = where(sure, label, old), real & sure
        elif bits_of(~sure):
            doubts = bits_of(~sure)
            store(news, label)
            store(uppers, upper)
            store(lowers, lower)
            while doubts:
                r, doubts = lowest_bit(doubts), doubts & doubts - 1
                news[r], uppers[r], lowers[r] = _settle(rows, index + r, centers, frame, desk.batch)
                if news[r] < 0:
                    pointer(record.broken)[0] = index[r]
            label, upper, lower = load(news), load(uppers), load(lowers)
        store(news, label)
        _put(pointer(record.labels), index, news)
        if record.runners.size:
            runner = gather(desk.near, old * MOST_NEAR + (second & mask)) if local else least(second & mask, k - 1)
            store(runners, where(runner == label, screened, runner))
            _put(pointer(record.runners), index, runners)
        if gaps.size:
            store(lowers, lower - upper)
            _put(pointer(gaps), index, lowers)
            span = (lower + upper) * (1 + 4 * EPSILON)
            store(uppers, span)
            wider = bits_of(real & (label > -1) & (span > lookup(spans, k, most(label, 0))))
            while wider:
                r, wider = lowest_bit(wider), wider & wider - 1
                raise_atomically(spans + news[r], uppers[r])
            append(lists + (_MOVED + _LINE + counts[2]), real & (label != old), old)
            counts[2] += append(lists + (_MOVED + counts[2]), real & (label != old), load(index))


@steady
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
    lists = aligned(pointer(scratch), np.int32)
    batch = aligned(lists + _LINES, np.float64)
    seen, panels = aligned(batch + LANES * rows.padded, np.float32), aligned(pointer(plan.panels), np.float32)
    desk = _Desk(k, d, plan.notes.shape[1], pointer(plan.notes), panels, pointer(plan.near), listed, lists, seen, batch)
    counts = stack(np.int64, 3)
    part = claim(queue, -1)
    while part >= 0:
        begin, end = part * record.size, min(rows.n, (part + 1) * record.size)
        moved, work = 0, pointer(record.work) + 2 * part
        work[0] = work[1] = 0
        for chunk in range(begin, end, _CHUNK):
            counts[0], counts[1] = _scan(desk, record, gaps, chunk, min(chunk + _CHUNK, end))
            counts[2] = 0
            for turn in range(2):
                if counts[turn]:
                    work[turn] += counts[turn]
                    _compare(rows, frame, desk, lists + (_ANYWHERE if turn else _NEARBY), counts[turn], not turn)
                    _conclude(rows, centers, frame, desk, record, gaps, counts, not turn)
            moved += note_moves(record, begin + moved, lists + _MOVED, lists + (_MOVED + _LINE), counts[2])
        pointer(record.counts)[part] = moved
        part = claim(queue, part)
