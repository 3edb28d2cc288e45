"""Reading sparse rows, the direct float64 distance to one of them, and plain passes over them."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.rows import squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, prefetch
from kentroid.kernels.runtime.jit import device_function, generic_kernel, inline_function, kernel
from kentroid.kernels.runtime.loads import load_as_float64
from kentroid.kernels.runtime.signatures import Any_2D, Float64_1D, Float64_2D, Float64_3D, Int32_1D, Int32_2D, Int64_1D
from kentroid.kernels.runtime.simd import Vector, load, store
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.sums import EXTRAS, entry

HIGH, LOW, FILLED, LENGTH, DRIFT = range(5)  # lines of the centres' notes; the squared length is HIGH + LOW
REPEATED, OUTSIDE = range(2)  # what `inspect` can find


class SparseRows(NamedTuple):
    """A CSR matrix with no column twice in a row. Whoever holds this keeps its values alive."""

    address: int  # of the stored values
    step: int  # bytes in each
    kind: int  # index in `rows.KINDS`
    n: int
    d: int
    longest: int  # the most values in a row
    starts: Int64_1D  # (n + 1,)
    columns: Int32_1D
    factors: Float64_1D  # (n,) to multiply each row by, or empty


class SparseCenters(NamedTuple):
    """The centres, ready to meet sparse rows."""

    table: Any_2D  # (d, k padded to whole groups) of centre * scale * unit, or empty if only notes are wanted
    notes: Float64_2D  # (5, k padded). LENGTH and DRIFT are times `unit`
    scale: Float64_1D
    unit: float
    scaled: bool  # whether any of `scale` is not 1
    epsilon: float  # the relative error of one rounding in the table's type


@device_function
def read(rows: SparseRows, i: int, values: Pointer) -> tuple[Pointer, int]:
    """Copy a row's stored values as float64. Return their columns, and how many they are."""
    first = pointer(rows.starts)[i]
    count, at = pointer(rows.starts)[i + 1] - first, rows.address + first * rows.step
    factor = pointer(rows.factors)[i] if rows.factors.size else 1.0
    for p in range(0, count & -8, 8):
        store(values + p, load_as_float64(at + p * rows.step, rows.kind, 8) * factor)
    for p in range(count & -8, count):
        values[p] = load_as_float64(at + p * rows.step, rows.kind, 1)[0] * factor
    return pointer(rows.columns) + first, count


@inline_function
def add_exactly(high: Vector, low: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Add to a sum kept in two parts, `low` catching what rounding takes from `high` (Knuth's two-sum)."""
    rounded = high + term
    taken = rounded - high
    return rounded, low + ((high - (rounded - taken)) + (term - taken))


@inline_function
def carve(queue: WorkQueue, rows: SparseRows) -> tuple[Pointer, Pointer]:
    """Room for one row written out in full, all zeros; and after it, room for a row's stored values."""
    full = thread_scratch(queue, np.float64)
    for f in range(rows.d):
        full[f] = 0.0
    return full, full + rows.d


@device_function
def direct(full: Pointer, columns: Pointer, count: int, centers: Float64_2D, j: int, plan: SparseCenters) -> float:
    """The squared distance to centre `j` from the row whose values were read into the room after `full`.

    The columns that the row leaves out add the centre's squared length less its part in the others. That difference
    is kept to 32 digits. Where those are too few, or the row is short enough, it is written out and met as a dense one.
    """
    d, scale, notes, step = centers.shape[1], plan.scale, plan.notes, plan.notes.shape[1]
    values, center, note = full + d, pointer(centers) + j * d, pointer(notes) + j
    if d > 256 + 4 * count:
        stored, high, low, left = 0.0, note[HIGH * step], note[LOW * step], note[FILLED * step]
        for p in range(count):
            value, factor = center[columns[p]], pointer(scale)[columns[p]] if plan.scaled else 1.0
            gap, own = (values[p] - value) * factor, value * factor
            stored += gap * gap
            high, low = add_exactly(high, low, -(own * own))
            left -= own != 0
        square = stored + (high + low) if left else stored
        if not left or square > 1e-18 * d * note[HIGH * step]:
            return square
    for p in range(count):
        full[columns[p]] = values[p]
    square = squared_distance(full, center, pointer(scale), d)
    for p in range(count):
        full[columns[p]] = 0.0
    return square


@kernel
def check_columns(queue: WorkQueue, rows: SparseRows, size: int, found: Int32_1D) -> None:
    """Note in `found` a row that names a column twice, and one that names a column outside the matrix."""
    last_seen = thread_scratch(queue, np.int32)
    for f in range(rows.d):
        last_seen[f] = -1
    for part in claim_parts(queue):
        for i in range(part * size, min(rows.n, (part + 1) * size)):
            for p in range(pointer(rows.starts)[i], pointer(rows.starts)[i + 1]):
                column = pointer(rows.columns)[p]
                if not 0 <= column < rows.d:
                    pointer(found)[OUTSIDE] = i
                elif last_seen[column] == i:
                    pointer(found)[REPEATED] = i
                else:
                    last_seen[column] = i


@kernel
def column_stats(queue: WorkQueue, rows: SparseRows, size: int, weights: Float64_1D, out: Float64_3D) -> None:
    """Fill `out` (parts, d, 8), which starts as zeros, from the values stored in rows of any weight.

    For each column: their count, lowest, highest and first, the sums of offsets from that and of their squares, and
    their weight in two parts.
    """
    values = thread_scratch(queue, np.float64)
    for part in claim_parts(queue):
        for i in range(part * size, min(rows.n, (part + 1) * size)):
            weight = pointer(weights)[i] if weights.size else 1.0
            columns, count = read(rows, i, values)
            for p in range(count if weight > 0 else 0):
                found, value = pointer(out) + (part * rows.d + columns[p]) * 8, values[p]
                if not found[0]:
                    found[1] = found[2] = found[3] = value
                offset = value - found[3]
                found[0], found[1], found[2] = found[0] + 1, min(found[1], value), max(found[2], value)
                found[4], found[5] = found[4] + weight * offset, found[5] + weight * offset * offset
                found[6], found[7] = add_exactly(found[6], found[7], weight)


@generic_kernel([(np.float32,)])
def assigned_distances(
    queue: WorkQueue,
    rows: SparseRows,
    size: int,
    centers: Float64_2D,
    plan: SparseCenters,
    labels: Int32_1D,
    order: Int32_1D,
    each: Float64_1D,
) -> None:
    """Each row's squared distance to its centre, taking the rows in the given `order`."""
    full, values = carve(queue, rows)
    for part in claim_parts(queue):
        for at in range(part * size, min(rows.n, (part + 1) * size)):
            i, soon = pointer(order)[at], pointer(order)[min(at + 2, rows.n - 1)]
            prefetch(pointer(rows.starts) + pointer(order)[min(at + 6, rows.n - 1)])
            for p in range(pointer(rows.starts)[soon], pointer(rows.starts)[soon + 1], 8):
                prefetch(pointer(rows.columns) + p)
                prefetch(rows.address + p * rows.step)
            columns, count = read(rows, i, values)
            pointer(each)[i] = direct(full, columns, count, centers, pointer(labels)[i], plan)


@kernel
def apply_moves(
    queue: WorkQueue,
    rows: SparseRows,
    weights: Float64_1D,
    base: Float64_1D,
    scale: Float64_1D,
    labels: Int32_1D,
    moves: Int32_2D,
    counts: Int32_1D,
    size: int,
    shares: int,
    table: Float64_2D,
) -> None:
    """As `ledger.transfer`, with one table. Every row of any weight stores the columns where `base` is not 0."""
    (k, width), values = table.shape, thread_scratch(queue, np.float64)
    for part in claim_parts(queue):
        low, high = k * part // shares, k * (part + 1) // shares
        for run in range(counts.size):
            for at in range(run * size, run * size + pointer(counts)[run]):
                i = pointer(moves)[at]
                weight = pointer(weights)[i] if weights.size else 1.0
                for j, sign in ((pointer(moves)[moves.shape[1] + at], -1.0), (pointer(labels)[i], 1.0)):
                    if low <= j < high and weight > 0:
                        columns, count = read(rows, i, values)
                        line, squares = pointer(table) + j * width, 0.0
                        for p in range(count):
                            offset = values[p] - pointer(base)[columns[p]]
                            line[columns[p]] += offset * (sign * weight)
                            offset *= pointer(scale)[columns[p]]
                            squares += offset * offset
                        extras = line + (width - EXTRAS)
                        store(extras, load(extras, 8) + entry(weight, squares, sign))
