"""Nearest centres for rows of few columns: float32 differences, and one bound a row.

A row's `gap` is a lower bound on how much farther any other centre is than its own. A sweep lowers each gap by its
cluster's `loss` and visits only the rows left with none. Those first meet the centres near their own, then if need be
all centres; and where rounding could still decide the matter, float64 does.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.brute_force import two_nearest
from kentroid.kernels.hamerly_centers import LOSS, MAX_NEIGHBORS, REACH, SLACK, SPAN, HamerlyCenters
from kentroid.kernels.rows import DenseRows, prefetch_rows, read_rows
from kentroid.kernels.runtime.intrinsics import (
    Pointer,
    address_of,
    aligned,
    atomic_max,
    pointer,
    stack_array,
    trailing_zeros,
)
from kentroid.kernels.runtime.jit import LANES, device_function, inline_function, kernel
from kentroid.kernels.runtime.loads import TRANSPOSABLE_DTYPES, load_transposed
from kentroid.kernels.runtime.signatures import (
    Float32_1D,
    Float64_2D,
)
from kentroid.kernels.runtime.simd import (
    compress_store,
    convert,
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
from kentroid.kernels.screening import (
    EPSILON,
    HUGE,
    LAST,
    TINY,
    LabelBuffers,
    Quantization,
    lookup,
    note_moves,
    tag_mask,
    tagged,
    untagged,
)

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


@inline_function
def _look(rows: DenseRows, index: Pointer, frame: Quantization, batch: Pointer, seen: Pointer) -> None:
    """Write `LANES` rows to `seen`."""
    address, step, width, kind = rows.address, rows.row_step, rows.column_step, rows.kind
    origin, gain, numbers = pointer(frame.origin), pointer(frame.gain), stack_array(np.int32, 16)
    if kind >= TRANSPOSABLE_DTYPES or rows.factors.size or movemask(~(load(index) < max(rows.packed, 0))):
        read_rows(rows, index, LANES, batch)
        store(numbers, iota())
        address, step, width, kind, index = address_of(batch), 8 * rows.padded, 8, 0, numbers
    for f in range(0, rows.d, 4):
        w, x, y, z = load_transposed(address + f * width, step, index, kind)
        store(seen + f * _PAIR, convert((w - origin[f]) * gain[f], np.float32))
        store(seen + (f + 1) * _PAIR, convert((x - origin[f + 1]) * gain[f + 1], np.float32))
        if f + 2 < rows.d:
            store(seen + (f + 2) * _PAIR, convert((y - origin[f + 2]) * gain[f + 2], np.float32))
            store(seen + (f + 3) * _PAIR, convert((z - origin[f + 3]) * gain[f + 3], np.float32))


@inline_function
def _meet_all(desk: _Desk, found: Pointer, mask: int) -> None:
    """The two smallest tagged squares of each row in `seen`. Rows lie across the lanes."""
    last, zero = splat(np.int32(LAST)), splat(np.float32(0))
    first, second, sums = stack_array(last, 2), stack_array(last, 2), stack_array(zero, 8)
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
            score, half = tagged(sums[c], splat(np.int32(j + (c >> 1))), mask), c & 1
            first[half], second[half] = vmin(score, first[half]), vmin(vmax(score, first[half]), second[half])
    for half in range(2):
        store(found + (_FIRST + half * LANES), first[half])
        store(found + (_SECOND + half * LANES), second[half])


@inline_function
def _meet_near(desk: _Desk, seen: Pointer, olds: Pointer, found: Pointer) -> None:
    """The same for `LANES` rows, each among the centres near its own. Centres lie across the lanes."""
    last, zero, d = splat(np.int32(LAST)), splat(np.float32(0)), desk.d
    firsts, seconds = stack_array(last, LANES), stack_array(last, LANES)
    sums, panel = stack_array(zero, _TOGETHER), stack_array(np.int64, _TOGETHER)
    for top in range(0, LANES, _TOGETHER):
        for start in range(0, desk.listed, LANES):
            for r in range(_TOGETHER):
                sums[r], panel[r] = zero, (olds[top + r] * desk.listed + desk.step + start) * d
            for f in range(d):
                for r in range(_TOGETHER):
                    offset = load(desk.panels + f * LANES + panel[r]) - seen[f * _PAIR + top + r]
                    sums[r] = fma(offset, offset, sums[r])
            for r in range(_TOGETHER):
                score, row = tagged(sums[r], iota() + start, MAX_NEIGHBORS - 1), top + r
                if start:
                    seconds[row] = vmin(vmax(score, firsts[row]), seconds[row])
                    firsts[row] = vmin(score, firsts[row])
                else:
                    firsts[row], seconds[row], found[_OWN + row] = score, last, score[0]
    first, second = reduce_two_smallest(firsts, seconds)
    store(found + _FIRST, first)
    store(found + _SECOND, second)


@device_function
def _compare(rows: DenseRows, frame: Quantization, desk: _Desk, todo: Pointer, count: int, local: bool) -> None:
    """Note what each listed row finds. The last is repeated to fill the vectors."""
    for r in range(0, _PAIR, LANES):
        store(todo + (count + r), splat(todo[count - 1]))
        store(todo + (_LINE + count + r), splat(todo[_LINE + count - 1]))
    mask = tag_mask(desk.k + 3)
    for at in range(-_AHEAD, count if local else count + _PAIR - 1 & -_PAIR, LANES):
        prefetch_rows(rows, todo + (at + _AHEAD), min(LANES, count - at - _AHEAD))
        if at < 0:
            continue
        _look(rows, todo + at, frame, desk.batch, desk.seen + (at & LANES))
        if local:
            _meet_near(desk, desk.seen + (at & LANES), todo + (_LINE + at), desk.lists + at)
        elif at & LANES:
            _meet_all(desk, desk.lists + (at - LANES), mask)


@device_function
def _settle(
    rows: DenseRows, index: Pointer, centers: Float64_2D, frame: Quantization, row: Pointer
) -> tuple[int, float, float]:
    """The nearest centre by float64 alone, or -1; and bounds on the two smallest distances."""
    read_rows(rows, index, 1, row)
    label, _, first, second = two_nearest(row, centers, frame.scale)
    upper, lower = min(math.sqrt(first) * frame.unit, HUGE), min(math.sqrt(second) * frame.unit, HUGE)
    return label, upper * (1 + 4 * EPSILON) + TINY, lower * (1 - 4 * EPSILON)


@inline_function
def _put(table: Pointer, index: Pointer, values: Pointer) -> None:
    if movemask(load(index) - iota() != index[0]):
        scatter(table, index, values)
    else:
        store(table + index[0], load(values))


@inline_function
def _scan(desk: _Desk, record: LabelBuffers, gaps: Float32_1D, begin: int, end: int) -> tuple[int, int]:
    """Lower the gaps, and list the rows to visit: how many near their own centre, and how many anywhere."""
    nearby, anywhere, lists = 0, 0, desk.lists
    for start in range(begin, end, LANES):
        due, label = iota() < end - start, splat(np.int32(-1))
        if gaps.size:
            label = load(pointer(record.labels) + start)
            loss = lookup(desk.notes + LOSS * desk.step, desk.k, vmax(label, 0))
            left = fma(load(pointer(gaps) + start), 1 - 4 * EPSILON, 0 - loss)
            store(pointer(gaps) + start, left)
            if not record.runners.size:
                due &= ~((left > 0) & (label > -1))
        if desk.listed:
            compress_store(lists + (_NEARBY + _LINE + nearby), due & (label > -1), label)
            nearby += compress_store(lists + (_NEARBY + nearby), due & (label > -1), iota() + start)
            due &= label < 0
            if not movemask(due):
                continue
        compress_store(lists + (_ANYWHERE + _LINE + anywhere), due, label)
        anywhere += compress_store(lists + (_ANYWHERE + anywhere), due, iota() + start)
    return nearby, anywhere


@inline_function
def _conclude(
    rows: DenseRows,
    centers: Float64_2D,
    frame: Quantization,
    desk: _Desk,
    record: LabelBuffers,
    gaps: Float32_1D,
    counts: Pointer,
    local: bool,
) -> None:
    """Turn what the listed rows found into labels, gaps and moves. `counts` has each list's length."""
    k, lists, spans = desk.k, desk.lists, desk.notes + SPAN * desk.step
    todo, count = lists + (_NEARBY if local else _ANYWHERE), counts[1 - local]
    mask = MAX_NEIGHBORS - 1 if local else tag_mask(k + 3)
    rounding = (2 * mask + desk.d + 16) * EPSILON
    news, runners, uppers, lowers = (
        stack_array(np.int32, 16),
        stack_array(np.int32, 16),
        stack_array(np.float32, 16),
        stack_array(np.float32, 16),
    )
    for at in range(0, count, LANES):
        index, old, real = todo + at, load(todo + (_LINE + at)), iota() < count - at
        first, second = load(lists + (_FIRST + at)), load(lists + (_SECOND + at))
        label = gather(desk.near, old * MAX_NEIGHBORS + (first & mask)) if local else vmin(first & mask, k - 1)
        slack = lookup(desk.notes + SLACK * desk.step, k, label)
        upper = fma(sqrt(untagged(first, mask)), 1 + rounding, slack)
        lower = vmin(sqrt(untagged(second, mask)), HUGE) * (1 - rounding)
        if local:
            own = fma(sqrt(untagged(load(lists + (_OWN + at)), mask)), 1 + rounding, slack)
            lower = vmin(lower, lookup(desk.notes + REACH * desk.step, k, old) - own)
        sure, screened = lower > upper, label
        if local:
            compress_store(lists + (_ANYWHERE + _LINE + counts[1]), real & ~sure, old)
            counts[1] += compress_store(lists + (_ANYWHERE + counts[1]), real & ~sure, load(index))
            label, real = where(sure, label, old), real & sure
        elif movemask(~sure):
            doubts = movemask(~sure)
            store(news, label)
            store(uppers, upper)
            store(lowers, lower)
            while doubts:
                r, doubts = trailing_zeros(doubts), doubts & doubts - 1
                news[r], uppers[r], lowers[r] = _settle(rows, index + r, centers, frame, desk.batch)
                if news[r] < 0:
                    pointer(record.bad_row)[0] = index[r]
            label, upper, lower = load(news), load(uppers), load(lowers)
        store(news, label)
        _put(pointer(record.labels), index, news)
        if record.runners.size:
            runner = gather(desk.near, old * MAX_NEIGHBORS + (second & mask)) if local else vmin(second & mask, k - 1)
            store(runners, where(runner == label, screened, runner))
            _put(pointer(record.runners), index, runners)
        if gaps.size:
            store(lowers, lower - upper)
            _put(pointer(gaps), index, lowers)
            span = (lower + upper) * (1 + 4 * EPSILON)
            store(uppers, span)
            wider = movemask(real & (label > -1) & (span > lookup(spans, k, vmax(label, 0))))
            while wider:
                r, wider = trailing_zeros(wider), wider & wider - 1
                atomic_max(spans + news[r], uppers[r])
            compress_store(lists + (_MOVED + _LINE + counts[2]), real & (label != old), old)
            counts[2] += compress_store(lists + (_MOVED + counts[2]), real & (label != old), load(index))


@kernel
def assign(
    queue: WorkQueue,
    rows: DenseRows,
    centers: Float64_2D,
    frame: Quantization,
    plan: HamerlyCenters,
    listed: int,
    record: LabelBuffers,
    gaps: Float32_1D,
) -> None:
    """Label every row. With no `gaps`, or if `record` wants runners-up, every row is visited."""
    k, d = centers.shape
    lists = thread_scratch(queue, np.int32)
    batch = aligned(lists + _LINES, np.float64)
    seen, panels = aligned(batch + LANES * rows.padded, np.float32), aligned(pointer(plan.panels), np.float32)
    desk = _Desk(k, d, plan.notes.shape[1], pointer(plan.notes), panels, pointer(plan.near), listed, lists, seen, batch)
    counts = stack_array(np.int64, 3)
    for part in claim_parts(queue):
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
