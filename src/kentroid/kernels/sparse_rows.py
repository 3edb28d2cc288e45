"""Reading sparse rows, the direct float64 distance to one of them, and plain passes over them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Ints
from kentroid.kernels.rows import fetch, squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, prefetch
from kentroid.kernels.runtime.jit import device_function, inline_function, kernel
from kentroid.kernels.runtime.simd import Vector, load, store
from kentroid.kernels.runtime.threadpool import Queue, Scratch, next_part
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
    starts: NDArray[np.int64]  # (n + 1,)
    columns: Ints
    factors: Floats  # (n,) to multiply each row by, or empty


class SparseCenters(NamedTuple):
    """The centres, ready to meet sparse rows."""

    table: NDArray[Any]  # (d, k padded to whole groups) of centre * scale * unit, or empty if only notes are wanted
    notes: Floats  # (5, k padded). LENGTH and DRIFT are times `unit`
    scale: Floats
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
        store(values + p, fetch(at + p * rows.step, rows.kind, 8) * factor)
    for p in range(count & -8, count):
        values[p] = fetch(at + p * rows.step, rows.kind, 1)[0] * factor
    return pointer(rows.columns) + first, count


@inline_function
def add_exactly(high: Vector, low: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Add to a sum kept in two parts, `low` catching what rounding takes from `high` (Knuth's two-sum)."""
    rounded = high + term
    taken = rounded - high
    return rounded, low + ((high - (rounded - taken)) + (term - taken))


@inline_function
def carve(scratch: Scratch, rows: SparseRows) -> tuple[Pointer, Pointer]:
    """Room for one row written out in full, all zeros; and after it, room for a row's stored values."""
    full = aligned(pointer(scratch), np.float64)
    for f in range(rows.d):
        full[f] = 0.0
    return full, full + rows.d


@device_function
def direct(full: Pointer, columns: Pointer, count: int, centers: Floats, j: int, plan: SparseCenters) -> float:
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
    return square  # type: ignore[no-any-return]


@kernel
def check_columns(queue: Queue, scratch: Scratch, rows: SparseRows, size: int, found: Ints) -> None:
    """Note in `found` a row that names a column twice, and one that names a column outside the matrix."""
    last_seen = aligned(pointer(scratch), np.int32)
    for f in range(rows.d):
        last_seen[f] = -1
    part = next_part(queue, -1)
    while part >= 0:
        for i in range(part * size, min(rows.n, (part + 1) * size)):
            for p in range(pointer(rows.starts)[i], pointer(rows.starts)[i + 1]):
                column = pointer(rows.columns)[p]
                if not 0 <= column < rows.d:
                    pointer(found)[OUTSIDE] = i
                elif last_seen[column] == i:
                    pointer(found)[REPEATED] = i
                else:
                    last_seen[column] = i
        part = next_part(queue, part)


@kernel
def column_stats(queue: Queue, scratch: Scratch, rows: SparseRows, size: int, weights: Floats, out: Floats) -> None:
    """Fill `out` (parts, d, 8), which starts as zeros, from the values stored in rows of any weight.

    For each column: their count, lowest, highest and first, the sums of offsets from that and of their squares, and
    their weight in two parts.
    """
    values = aligned(pointer(scratch), np.float64)
    part = next_part(queue, -1)
    while part >= 0:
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
        part = next_part(queue, part)


@kernel
def assigned_distances(
    queue: Queue,
    scratch: Scratch,
    rows: SparseRows,
    size: int,
    centers: Floats,
    plan: SparseCenters,
    labels: Ints,
    order: Ints,
    each: Floats,
) -> None:
    """Each row's squared distance to its centre, taking the rows in the given `order`."""
    full, values = carve(scratch, rows)
    part = next_part(queue, -1)
    while part >= 0:
        for at in range(part * size, min(rows.n, (part + 1) * size)):
            i, soon = pointer(order)[at], pointer(order)[min(at + 2, rows.n - 1)]
            prefetch(pointer(rows.starts) + pointer(order)[min(at + 6, rows.n - 1)])
            for p in range(pointer(rows.starts)[soon], pointer(rows.starts)[soon + 1], 8):
                prefetch(pointer(rows.columns) + p)
                prefetch(rows.address + p * rows.step)
            columns, count = read(rows, i, values)
            pointer(each)[i] = direct(full, columns, count, centers, pointer(labels)[i], plan)
        part = next_part(queue, part)


@kernel
def apply_moves(
    queue: Queue,
    scratch: Scratch,
    rows: SparseRows,
    weights: Floats,
    base: Floats,
    scale: Floats,
    labels: Ints,
    moves: Ints,
    counts: Ints,
    size: int,
    shares: int,
    table: Floats,
) -> None:
    """As `ledger.transfer`, with one table. Every row of any weight stores the columns where `base` is not 0."""
    (k, width), values = table.shape, aligned(pointer(scratch), np.float64)
    part = next_part(queue, -1)
    while part >= 0:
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
        part = next_part(queue, part)
