"""Sparse rows against every centre, as products with a proven error; close calls are worked out directly.

The centres lie in a table of one line a column, so a stored value meets them all in a few adjacent cache lines.
"""

import math

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, prefetch, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import (
    Any_2D,
    Float32_1D,
    Float64_1D,
    Float64_2D,
)
from kentroid.kernels.runtime.simd import (
    convert,
    fma,
    gather,
    iota,
    load,
    movemask,
    reduce_add,
    reduce_min,
    splat,
    sqrt,
    store,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts
from kentroid.kernels.screening import EPSILON, HUGE, TINY, LabelBuffers
from kentroid.kernels.sparse_rows import (
    DRIFT,
    FILLED,
    HIGH,
    LENGTH,
    LOW,
    SparseCenters,
    SparseRows,
    add_exactly,
    carve,
    direct,
    read,
)

GROUP = 16  # centres to a cache line of float32
_AHEAD = 24  # stored values between asking for a line of the table and using it
_DOUBLE = 2.0**-53


@generic_kernel([(np.float32,), (np.float64,)])
def pack_centers(queue: WorkQueue, centers: Float64_2D, plan: SparseCenters) -> None:
    """Bring `plan` up to these centres, a group to a part. A centre's drift is from what the table held."""
    (k, d), step = centers.shape, plan.notes.shape[1]
    for part in claim_parts(queue):
        first = part * GROUP
        places = convert(vmin(iota(GROUP) + first, k - 1), np.int64) * d
        high = low = filled = drift = splat(0.0, GROUP)
        for f in range(d):
            values = gather(pointer(centers) + f, places) * pointer(plan.scale)[f]
            high, low = add_exactly(high, low, values * values)
            filled += where(values != 0, splat(1.0, GROUP), 0.0)
            if plan.table.size:
                line, values = pointer(plan.table) + (f * step + first), values * plan.unit
                shift = values - convert(load(line, GROUP), np.float64)
                drift = fma(shift, shift, drift)
                store(line, convert(values, plan.table))
        notes = pointer(plan.notes) + first
        before, length = load(notes + LENGTH * step, GROUP), sqrt(high + low) * plan.unit + TINY
        store(notes + HIGH * step, high)
        store(notes + LOW * step, low)
        store(notes + FILLED * step, filled)
        store(notes + LENGTH * step, length)
        store(notes + DRIFT * step, vmin(fma(sqrt(drift), 1 + EPSILON, before * (2 * EPSILON)), np.inf))


@inline_function
def _multiply(
    seen: Pointer, columns: Pointer, count: int, last: int, table: Pointer, step: int, out: Pointer, groups: int
) -> None:
    zero = convert(splat(0.0, GROUP), table)
    sums = stack_array(zero, 4)
    for g in range(groups):
        sums[g] = zero
    for p in range(count):
        line, soon = table + columns[p] * step, table + columns[min(p + _AHEAD, last)] * step
        for g in range(groups):
            prefetch(soon + g * GROUP)
            sums[g] = fma(load(line + g * GROUP, GROUP), seen[p], sums[g])
    for g in range(groups):
        store(out + g * GROUP, convert(sums[g], np.float64))


@inline_function
def _last(rows: SparseRows, i: int) -> int:
    """How far one may look ahead from a row's first column."""
    return rows.columns.size - 1 - pointer(rows.starts)[i]


@device_function
def _estimate(
    values: Pointer, columns: Pointer, count: int, last: int, k: int, plan: SparseCenters, squares: Pointer
) -> None:
    """Write the row's squared distances, times `unit` squared, and after them how far off each may be."""
    step, table, notes = plan.notes.shape[1], pointer(plan.table), pointer(plan.notes)
    errors = squares + step
    scaled, seen = errors + step, aligned(errors + step + count + 8, table)
    for p in range(count if plan.scaled else 0):
        scaled[p] = values[p] * pointer(plan.scale)[columns[p]]
    sums = splat(0.0, 8)
    for p in range(0, count, 8):
        value = where(iota(8) < count - p, load((scaled if plan.scaled else values) + p, 8) * plan.unit, 0.0)
        sums = fma(value, value, sums)
        store(seen + p, convert(value, table))
    own = reduce_add(sums)
    whole = step & -4 * GROUP
    for j in range(0, whole, 4 * GROUP):
        _multiply(seen, columns, count, last, table + j, step, squares + j, 4)
    if step & 2 * GROUP:
        _multiply(seen, columns, count, last, table + whole, step, squares + whole, 2)
    if step & GROUP:
        _multiply(seen, columns, count, last, table + (step - GROUP), step, squares + (step - GROUP), 1)
    length, rounding = math.sqrt(own) + TINY, (count + 4) * plan.epsilon / max(1 - (count + 4) * plan.epsilon, 0.0)
    for j in range(0, step, 8):
        other, real = load(notes + LENGTH * step + j, 8), iota(8) < k - j
        both = fma((load(notes + HIGH * step + j, 8) + load(notes + LOW * step + j, 8)) * plan.unit, plan.unit, own)
        error = fma(other, 2 * rounding * length, both * ((5 * count + 300) * _DOUBLE))
        store(squares + j, where(real, fma(load(squares + j, 8), -2.0, both), np.inf))
        store(errors + j, where(real, where((other + 1) * (length + 1) < 1e37, error, np.inf), 0.0))


@generic_kernel([(np.float32,)])
def assign(
    queue: WorkQueue,
    rows: SparseRows,
    centers: Float64_2D,
    plan: SparseCenters,
    record: LabelBuffers,
    gaps: Float32_1D,
    losses: Float64_1D,
) -> None:
    """Label every row. A row's gap is how much farther at least any other centre is, and while it lasts it stays."""
    k, step, labels = len(centers), plan.notes.shape[1], pointer(record.labels)
    full, values = carve(queue, rows)
    squares = values + rows.longest + 8
    errors = squares + step
    for part in claim_parts(queue):
        begin, moved, visits = part * record.size, 0, 0
        for i in range(begin, min(rows.n, begin + record.size)):
            old = labels[i]
            if gaps.size and old >= 0 and not record.runners.size:
                pointer(gaps)[i] = pointer(gaps)[i] * (1 - 4 * EPSILON) - pointer(losses)[old]
                if pointer(gaps)[i] > 0:
                    continue
            visits += 1
            columns, count = read(rows, i, values)
            _estimate(values, columns, count, _last(rows, i), k, plan, squares)
            uppers = splat(np.inf, 8)
            for j in range(0, step, 8):
                uppers = vmin(load(squares + j, 8) + load(errors + j, 8), uppers)
            upper, rivals, new, others = reduce_min(uppers), 0, -1, splat(np.inf, 8)
            listed = aligned(errors + step, np.int32)
            for j in range(0, k, 8):
                lowers = vmax(load(squares + j, 8) - load(errors + j, 8), 0.0)
                beaten = lowers > upper
                others = vmin(where(beaten, lowers, np.inf), others)
                close = movemask(~beaten & (iota(8) < k - j))
                while close:
                    listed[rivals], rivals, close = j + trailing_zeros(close), rivals + 1, close & close - 1
            lower, best = reduce_min(others), np.inf
            if rivals == 1 and upper < np.inf:
                new = listed[0]
            else:
                second = np.inf
                for r in range(rivals):
                    square = direct(full, columns, count, centers, listed[r], plan)
                    if square < best:
                        new, best, second = listed[r], square, best
                    elif square < second:
                        second = square
                upper = best * plan.unit * plan.unit * (1 + EPSILON)
                lower = min(lower, second * plan.unit * plan.unit * (1 - EPSILON))
            if new < 0:
                pointer(record.bad_row)[0] = i
            if gaps.size:
                pointer(gaps)[i] = min(math.sqrt(lower), HUGE) - math.sqrt(upper) - TINY
            if record.runners.size:
                runner = 1 if new == 0 and k > 1 else 0
                for j in range(k):
                    if j != new and squares[j] < squares[runner]:
                        runner = j
                pointer(record.runners)[i] = runner
            labels[i] = new
            if new != old and record.moves.size:
                moves = pointer(record.moves) + begin + moved
                moves[0], moves[record.moves.shape[1]], moved = i, old, moved + 1
        pointer(record.counts)[part], pointer(record.work)[2 * part] = moved, visits


@generic_kernel([(np.float32, np.float32), (np.float64, np.float64)])
def pairwise_distances(
    queue: WorkQueue,
    rows: SparseRows,
    size: int,
    centers: Float64_2D,
    plan: SparseCenters,
    tolerance: float,
    plain: bool,
    out: Any_2D,
) -> None:
    """Fill `out` (n, k) with distances if `plain`, else with their squares times `unit` squared."""
    k, step = len(centers), plan.notes.shape[1]
    full, values = carve(queue, rows)
    squares = values + rows.longest + 8
    for part in claim_parts(queue):
        for i in range(part * size, min(rows.n, (part + 1) * size)):
            columns, count = read(rows, i, values)
            _estimate(values, columns, count, _last(rows, i), k, plan, squares)
            line, shrink = pointer(out) + i * k, 1 / plan.unit
            for j in range(k):
                line[j] = math.sqrt(squares[j]) * shrink if plain else squares[j]
            for j in range(k):
                if not squares[step + j] < tolerance * squares[j]:
                    square = direct(full, columns, count, centers, j, plan)
                    line[j] = math.sqrt(square) if plain else square * plan.unit * plan.unit
