"""Nearest centres for rows of many columns: products in low precision, and a bound for each group of centres.

A row keeps an `upper` bound on the distance to its centre, and for each group a `lower` bound on the distance to any
other centre in it. A row whose bounds cross meets its own group, and then every group that is still in reach. Where
the error margin leaves more than one centre in question, float64 decides among those.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.packing import FLOOR, RESIDUAL, SIZE, SQUARE, YinyangCenters, noise, pack
from kentroid.kernels.packing import scratch_size as packing_scratch_size
from kentroid.kernels.rows import DenseRows, prefetch_rows, read_rows, squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, prefetch, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import (
    Any_1D,
    Float32_1D,
    Float32_2D,
    Float64_2D,
)
from kentroid.kernels.runtime.simd import (
    Vector,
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
from kentroid.kernels.runtime.tiles import (
    TILE_VARIANTS,
    columns_per_word,
    dot_accumulate,
    sums_as_float32,
)
from kentroid.kernels.screening import (
    EPSILON,
    HUGE,
    LAST,
    LabelBuffers,
    Quantization,
    lookup,
    note_moves,
    tag_mask,
    tagged,
    untagged,
)

RUN = 256  # rows that go through the groups together
_LINE = RUN + 32
_TOGETHER = min(LANES, 8)  # rows whose sums fill the registers
_UNMET, _SKIPPED = 0x7FFFFFFF, -2

# Lines of whole numbers about a run: a list of rows, and another; each row's own group (or `_SKIPPED`), its new label,
# and the score and group of its best. Then two lines for each group: the two smallest scores that rows found there.
_TODO, _OLDS, _OWN, _LABEL, _BEST, _BEST_GROUP, _FOUND = (_LINE * line for line in range(7))


class YinyangState(NamedTuple):
    """What carries over from sweep to sweep. All are empty if nothing does."""

    uppers: Float32_1D  # (n padded,)
    lowers: Float32_1D  # (n padded * groups,): run by run, and within a run group by group
    packed: Any_1D  # from its first cache line on, the first `facts.shape[1]` rows
    facts: Float32_2D  # (3, rows kept)
    filled: bool  # whether those have been written


class _Run(NamedTuple):
    """Some adjacent rows. Every pointer but `room` starts at the first of them."""

    begin: int
    rows: int
    length: int  # `rows`, padded to whole vectors
    packed: Pointer
    facts: Pointer
    step: int  # between lines of `facts`
    uppers: Pointer
    lowers: Pointer
    notes: Pointer
    squares: Pointer  # of the best exact distance so far
    room: Pointer
    noise: float


def scratch_size(padded: int, groups: int, itemsize: int) -> int:
    return 4 * (_FOUND + (3 * groups + 6) * _LINE) + RUN * padded * itemsize + packing_scratch_size(padded)


@inline_function
def _bounds(
    scores: Vector, square: Vector, residual: Vector, plan: YinyangCenters, run: _Run, mask: int
) -> tuple[Vector, Vector]:
    """The least and the most that a true distance can be, given a score and the row's facts.

    A score is the packed rows' squared distance, plus a bias that is at least its rounding error's fixed part. A centre
    is no longer than the row plus the distance, which bounds its residual when some far centre has a large one.
    """
    worst, steepest = pointer(plan.errors)[0], pointer(plan.errors)[1]
    rounding, length, scores = 4 * run.noise + 2 * mask * EPSILON, sqrt(square), untagged(scores, mask)
    far = sqrt(scores) * (1 + rounding)
    near = vmin(sqrt(vmax(scores * (1 - 2 * rounding) - square * (8 * run.noise), 0)), HUGE)
    lower = near - vmin((length + near) * steepest, worst) - (residual + FLOOR)
    return lower, far + vmin((length + far) * steepest, worst) + (residual + FLOOR)


@inline_function
def _row_bounds(scores: Vector, at: int, plan: YinyangCenters, run: _Run, mask: int) -> tuple[Vector, Vector]:
    """`_bounds` for a score of each of the rows from `at` on."""
    square, residual = load(run.facts + (SQUARE * run.step + at)), load(run.facts + (RESIDUAL * run.step + at))
    return _bounds(scores, square, residual, plan, run, mask)


@device_function
def _score(plan: YinyangCenters, run: _Run, padded: int, index: Pointer, slot: int, out: Pointer) -> None:
    """The scores of `_TOGETHER` rows against the panel that starts at `slot`."""
    columns = columns_per_word(run.packed)
    words, slots = padded // columns, plan.members.size
    panel, start = aligned(pointer(plan.panels), np.int32) + slot * words, load(pointer(plan.starts) + slot)
    sums, lines = stack_array(start, _TOGETHER), stack_array(run.packed, _TOGETHER)
    for r in range(_TOGETHER):
        sums[r], lines[r] = start, run.packed + index[r] * padded
    for w in range(words):
        centers = load(panel + w * LANES)
        for r in range(_TOGETHER):
            sums[r] = dot_accumulate(sums[r], centers, lines[r] + w * columns)
    factors = load(pointer(plan.facts) + (SIZE * slots + slot)) * -2
    squares, biased = load(pointer(plan.facts) + (SQUARE * slots + slot)), np.float32(1 + 4 * run.noise)
    for r in range(_TOGETHER):
        both = fma(splat(run.facts[SQUARE * run.step + index[r]]), biased, squares)
        out[r] = fma(sums_as_float32(sums[r], run.packed) * factors, run.facts[SIZE * run.step + index[r]], both)


@inline_function
def _padded_list(todo: Pointer, count: int) -> None:
    store(todo + count, splat(todo[count - 1]))


@inline_function
def _meet(plan: YinyangCenters, run: _Run, padded: int, group: int, count: int, mask: int) -> None:
    """Note each listed row's two smallest scores in a group."""
    last, width, todo = splat(np.int32(LAST)), plan.members.shape[1], run.notes + _TODO
    firsts, seconds, scores = (
        stack_array(last, LANES),
        stack_array(last, LANES),
        stack_array(splat(np.float32(0)), _TOGETHER),
    )
    found, both = run.notes + (_FOUND + 2 * group * _LINE), stack_array(np.int32, 32)
    _padded_list(todo, count)
    for at in range(0, count, LANES):
        for r in range(at + LANES, min(at + 2 * LANES, count)):
            for column in range(0, min(padded, 256), 32):
                prefetch(run.packed + (todo[r] * padded + column))
        for top in range(0, LANES, _TOGETHER):
            for start in range(0, pointer(plan.widths)[group], LANES):
                if at + top < count:  # else the rows and their scores are the last one's again
                    _score(plan, run, padded, todo + (at + top), group * width + start, scores)
                for r in range(_TOGETHER):
                    score, row = tagged(scores[r], iota() + start, mask), top + r
                    seconds[row] = vmin(vmax(score, firsts[row]), seconds[row]) if start else last
                    firsts[row] = vmin(score, firsts[row]) if start else score
        first, second = reduce_two_smallest(firsts, seconds)
        store(both, first)
        store(both + LANES, second)
        store(todo + at, where(iota() < count - at, load(todo + at), RUN))
        scatter(found, todo + at, both)
        scatter(found + _LINE, todo + at, both + LANES)


@inline_function
def _loosen(plan: YinyangCenters, run: _Run, record: LabelBuffers, k: int, bounded: bool) -> int:
    """Widen the bounds by what the centres have drifted, and list the rows whose bounds cross."""
    due_rows = 0
    for at in range(0, run.length, LANES):
        due, group, label = iota() < run.rows - at, splat(np.int32(-1)), splat(np.int32(-1))
        if bounded:
            label, nearest = load(pointer(record.labels) + (run.begin + at)), splat(np.float32(np.inf))
            upper = (load(run.uppers + at) + lookup(pointer(plan.drifts), k, vmax(label, 0))) * (1 + 4 * EPSILON)
            store(run.uppers + at, upper)
            for g in range(len(plan.members)):
                lower = fma(load(run.lowers + (g * run.length + at)), 1 - 4 * EPSILON, -pointer(plan.shifts)[g])
                store(run.lowers + (g * run.length + at), lower)
                nearest = vmin(lower, nearest)
            if not record.runners.size:
                due &= ~((nearest > upper) & (label > -1))
            group = where(label > -1, lookup(pointer(plan.groups), k, vmax(label, 0)), -1)
        store(run.notes + (_OWN + at), where(due, group, _SKIPPED))
        store(run.notes + (_LABEL + at), label)
        due_rows += compress_store(run.notes + (_TODO + due_rows), due, iota() + (run.begin + at))
    return due_rows


@inline_function
def _visit(plan: YinyangCenters, run: _Run, padded: int, mask: int, runners: bool) -> int:
    """Let rows meet their own groups, then any other in reach. Return how many distances that took."""
    notes, distances = run.notes, 0
    for others in range(2):
        for g in range(len(plan.members)):
            count = 0
            for at in range(0, run.length, LANES):
                own = load(notes + (_OWN + at))
                due = own == g
                if others:
                    beyond = load(run.lowers + (g * run.length + at)) > load(run.uppers + at)
                    due = ~(due | beyond | (own == _SKIPPED))
                count += compress_store(notes + (_TODO + count), due, iota() + at)
            if count:
                _meet(plan, run, padded, g, count, mask)
                distances += count * pointer(plan.widths)[g]
        for at in range(0, 0 if others else run.length, LANES):
            own = load(notes + (_OWN + at))
            scores = gather(notes + (_FOUND + runners * _LINE + at), vmax(own, 0) * (2 * _LINE) + iota())
            reach = where(own > -1, _row_bounds(scores, at, plan, run, mask)[1], np.inf)
            store(run.uppers + at, where(own == _SKIPPED, load(run.uppers + at), reach))
    return distances


@inline_function
def _conclude(plan: YinyangCenters, run: _Run, record: LabelBuffers, mask: int) -> bool:
    """Label the visited rows and renew their bounds. Only those in doubt stay due; say whether there are any."""
    notes, (groups, width), members, doubts = run.notes, plan.members.shape, pointer(plan.members), 0
    for at in range(0, run.length, LANES):
        due = load(notes + (_OWN + at)) != _SKIPPED
        if not movemask(due):
            continue
        best = second = splat(np.int32(_UNMET))
        best_group = second_group = splat(np.int32(0))
        for g in range(groups):
            score = load(notes + (_FOUND + 2 * g * _LINE + at))
            best_group, best = where(score < best, g, best_group), vmin(score, best)
        upper, unsure = _row_bounds(best, at, plan, run, mask)[1], due & ~due
        for g in range(groups):
            found, lowers = notes + (_FOUND + 2 * g * _LINE + at), run.lowers + (g * run.length + at)
            met = load(found) != _UNMET
            if movemask(met):
                score = where(best_group == g, load(found + _LINE), load(found))
                second_group, second = (
                    where(met & (score < second), g, second_group),
                    where(met, vmin(score, second), second),
                )
                lower = _row_bounds(score, at, plan, run, mask)[0]
                unsure |= met & ~(lower > upper)
                store(lowers, where(met, lower, load(lowers)))
                store(found, splat(np.int32(_UNMET)))
        label = gather(members, best_group * width + vmin(best & mask, width - 1))
        store(notes + (_LABEL + at), where(due, label, load(notes + (_LABEL + at))))
        store(run.uppers + at, where(due, upper, load(run.uppers + at)))
        store(notes + (_OWN + at), where(unsure, label, _SKIPPED))
        store(notes + (_BEST_GROUP + at), best_group)
        store(notes + (_BEST + at), best)
        if record.runners.size:
            runner = gather(members, second_group * width + vmin(second & mask, width - 1))
            store(pointer(record.runners) + (run.begin + at), vmax(runner, 0))
        doubts |= movemask(unsure)
    return doubts != 0


@inline_function
def _decide(
    rows: DenseRows, centers: Float64_2D, frame: Quantization, plan: YinyangCenters, run: _Run, group: int, count: int
) -> None:
    """Measure the listed rows against each centre of a group that the screen cannot rule out."""
    todo, labels, width, d = run.notes + _TODO, run.notes + _LABEL, plan.members.shape[1], rows.d
    scores, index = stack_array(splat(np.float32(0)), _TOGETHER), stack_array(np.int32, 16)
    _padded_list(todo, count)
    for at in range(0, count, _TOGETHER):
        store(index, load(todo + at, _TOGETHER) + run.begin)
        prefetch_rows(rows, index, _TOGETHER)
        held = -1
        for slot in range(group * width, group * width + pointer(plan.widths)[group], LANES):
            _score(plan, run, rows.padded, todo + at, slot, scores)
            for r in range(min(_TOGETHER, count - at)):
                i, members = todo[at + r], pointer(plan.members) + slot
                square, residual = splat(run.facts[SQUARE * run.step + i]), splat(run.facts[RESIDUAL * run.step + i])
                lower = _bounds(tagged(scores[r], splat(np.int32(0)), 0), square, residual, plan, run, 0)[0]
                close = movemask(~(lower > run.uppers[i]) & (load(members) > -1))
                if close and held != r:
                    read_rows(rows, index + r, 1, run.room)
                    held = r
                while close:
                    j, close = members[trailing_zeros(close)], close & close - 1
                    squared = squared_distance(run.room, pointer(centers) + j * d, pointer(frame.scale), d)
                    if squared < run.squares[i] or (squared == run.squares[i] and j < labels[i]):
                        run.squares[i], labels[i] = squared, j
                        run.uppers[i] = min(math.sqrt(squared) * frame.unit * (1 + 4 * EPSILON) + FLOOR, run.uppers[i])


@device_function
def _settle(
    rows: DenseRows,
    centers: Float64_2D,
    frame: Quantization,
    plan: YinyangCenters,
    run: _Run,
    record: LabelBuffers,
    mask: int,
) -> None:
    """Label the rows in doubt by float64."""
    notes = run.notes
    for i in range(run.rows):
        if notes[_OWN + i] != _SKIPPED:
            run.squares[i], notes[_LABEL + i] = np.inf, -1
    for g in range(len(plan.members)):
        count = 0
        for at in range(0, run.length, LANES):
            beyond = load(run.lowers + (g * run.length + at)) > load(run.uppers + at)
            due = (load(notes + (_OWN + at)) != _SKIPPED) & (~beyond | (load(notes + (_BEST_GROUP + at)) == g))
            count += compress_store(notes + (_TODO + count), due, iota() + at)
        if count:
            _decide(rows, centers, frame, plan, run, g, count)
    for at in range(0, run.length, LANES):
        screened = load(notes + (_OWN + at))
        if movemask((screened != _SKIPPED) & (load(notes + (_LABEL + at)) < 0)):
            pointer(record.bad_row)[0] = run.begin
        upsets = movemask((screened != _SKIPPED) & (screened != load(notes + (_LABEL + at))))
        lower = _row_bounds(load(notes + (_BEST + at)), at, plan, run, mask)[0]
        while upsets:  # the screen's favourite is now one of the others, and the nearest of them in its group
            r, upsets = trailing_zeros(upsets), upsets & upsets - 1
            run.lowers[notes[_BEST_GROUP + at + r] * run.length + at + r] = lower[r]
            if record.runners.size:
                pointer(record.runners)[run.begin + at + r] = max(screened[r], 0)


@inline_function
def _publish(run: _Run, record: LabelBuffers, place: int) -> int:
    """Write the run's labels and moves to the record, and return how many moved."""
    moved, notes, labels = 0, run.notes, pointer(record.labels) + run.begin
    for at in range(0, run.length, LANES):
        old, new = load(labels + at), load(notes + (_LABEL + at))
        store(labels + at, new)
        compress_store(notes + (_OLDS + moved), old != new, old)
        moved += compress_store(notes + (_TODO + moved), old != new, iota() + (run.begin + at))
    return note_moves(record, place, notes + _TODO, notes + _OLDS, moved if record.moves.size else 0)


@generic_kernel(TILE_VARIANTS, dot_products=True)
def assign(
    queue: WorkQueue,
    rows: DenseRows,
    centers: Float64_2D,
    frame: Quantization,
    plan: YinyangCenters,
    record: LabelBuffers,
    kept: YinyangState,
) -> None:
    """Label every row. With nothing `kept`, or if `record` wants runners-up, every row is visited."""
    (groups, width), padded, bounded = plan.members.shape, rows.padded, kept.uppers.size > 0
    notes, mask = thread_scratch(queue, np.int32), tag_mask(width)
    spare = aligned(notes + (_FOUND + 2 * groups * _LINE), np.float32)  # facts, uppers and lowers, if none are kept
    squares = aligned(spare + (4 + groups) * _LINE, np.float64)
    spare_rows = aligned(squares + _LINE, kept.packed)
    room = aligned(spare_rows + RUN * padded, np.float64)
    for at in range(0, groups * _LINE, LANES):
        store(notes + (_FOUND + at + at // _LINE * _LINE), splat(np.int32(_UNMET)))
    for part in claim_parts(queue):
        first, end, moved, distances = part * record.size, min(rows.n, (part + 1) * record.size), 0, 0
        for begin in range(first, end, RUN):
            count, packed, facts, step = min(RUN, end - begin), spare_rows, spare, _LINE
            length, held = count + LANES - 1 & -LANES, begin + count <= kept.facts.shape[1] - LANES
            if held:
                packed, step = aligned(pointer(kept.packed), kept.packed) + begin * padded, kept.facts.shape[1]
                facts = pointer(kept.facts) + begin
            uppers = pointer(kept.uppers) + begin if bounded else spare + 3 * _LINE
            lowers = pointer(kept.lowers) + begin * groups if bounded else spare + 4 * _LINE
            run = _Run(
                begin, count, length, packed, facts, step, uppers, lowers, notes, squares, room, noise(packed, rows.d)
            )
            due = _loosen(plan, run, record, len(centers), bounded)
            if due:
                if not (held and kept.filled):
                    pack(rows, notes + _TODO, due, frame, room, packed + -begin * padded, facts + -begin, step)
                distances += _visit(plan, run, padded, mask, record.runners.size > 0)
                if _conclude(plan, run, record, mask):
                    _settle(rows, centers, frame, plan, run, record, mask)
                moved += _publish(run, record, first + moved)
        pointer(record.counts)[part], pointer(record.work)[2 * part] = moved, distances
