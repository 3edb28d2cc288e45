"""Each cluster's sums, kept up from the rows that change cluster."""

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, prefetch_rows, read_rows
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, stack_array
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import (
    Float64_1D,
    Float64_2D,
    Float64_3D,
    Int32_1D,
    Int32_2D,
)
from kentroid.kernels.runtime.simd import Vector, fma, iota, load, reduce_add, splat, store, where
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch

# After its sums, a cluster's line holds its rows, weight and squares; then all the weight and squares that ever
# came or went, whose rounding errors stay behind; then how many rows came.
COUNT, WEIGHT, SQUARES, WEIGHT_PASSED, SQUARES_PASSED, ARRIVALS = range(6)
EXTRAS = 8
_STAGED = 512  # moves listed at a time, so that their rows can be fetched ahead
_WORN = 2.0**14  # sums are added afresh once this many times their size has passed through them


@inline_function
def entry(weight: float, squares: float, sign: float) -> Vector:
    """What one row adds to a line's extras on coming (`sign` 1) or going (-1)."""
    lane, one = iota(8), splat(1.0, 8)
    amounts = where((lane == WEIGHT) | (lane == WEIGHT_PASSED), weight, one)
    amounts = where((lane == SQUARES) | (lane == SQUARES_PASSED), weight * squares, amounts)
    return amounts if sign > 0 else amounts * where(lane < WEIGHT_PASSED, -1.0, where(lane < ARRIVALS, one, 0.0))


@inline_function
def _move(
    table: Pointer, row: Pointer, padded: int, base: Float64_1D, scale: Float64_1D, weight: float, old: int, new: int
) -> None:
    leaves, joins, sums = table + old * (padded + EXTRAS), table + new * (padded + EXTRAS), splat(0.0, 8)
    for f in range(0, padded, 8):
        offset = load(row + f, 8) - load(pointer(base) + f, 8)
        if old >= 0:
            store(leaves + f, fma(offset, -weight, load(leaves + f, 8)))
        if new >= 0:
            store(joins + f, fma(offset, weight, load(joins + f, 8)))
        offset *= load(pointer(scale) + f, 8)
        sums = fma(offset, offset, sums)
    squares = reduce_add(sums)
    if old >= 0:
        store(leaves + padded, load(leaves + padded, 8) + entry(weight, squares, -1.0))
    if new >= 0:
        store(joins + padded, load(joins + padded, 8) + entry(weight, squares, 1.0))


@kernel
def apply_moves(
    queue: WorkQueue,
    rows: DenseRows,
    weights: Float64_1D,
    base: Float64_1D,
    scale: Float64_1D,
    labels: Int32_1D,
    moves: Int32_2D,
    counts: Int32_1D,
    size: int,
    shares: int,
    tables: Float64_3D,
) -> None:
    """Move rows from their old cluster's line to their new one's; a label of -1 is no cluster.

    `moves` is (2, n or more): rows and their old labels, `counts[p]` of them from `p * size` on. These lists are
    divided among the `tables` (pieces, k, padded + EXTRAS), and each table's clusters among `shares` threads.
    """
    pieces, k, width = tables.shape
    batch, padded = thread_scratch(queue, np.float64), rows.padded
    index, olds, news = stack_array(np.int32, _STAGED), stack_array(np.int32, _STAGED), stack_array(np.int32, _STAGED)
    for part in claim_parts(queue):
        piece, mine = divmod(part, shares)
        table, low, high = pointer(tables) + piece * k * width, k * mine // shares, k * (mine + 1) // shares
        run, last, at = counts.size * piece // pieces, counts.size * (piece + 1) // pieces, 0
        while run < last:
            count = 0
            while run < last and count < _STAGED:
                moved, end = pointer(moves) + run * size, min(pointer(counts)[run], at + _STAGED - count)
                for m in range(at, end):
                    i, old = moved[m], moved[moves.shape[1] + m]
                    new = pointer(labels)[i]
                    index[count], olds[count] = i, old if low <= old < high else -1
                    news[count] = new if low <= new < high else -1
                    count += (olds[count] & news[count] >= 0) & (not weights.size or pointer(weights)[i] != 0)
                run, at = (run + 1, 0) if end == pointer(counts)[run] else (run, end)
            for start in range(-2 * BATCH, count, BATCH):
                prefetch_rows(rows, index + (start + 2 * BATCH), min(BATCH, count - start - 2 * BATCH))
                if start < 0:
                    continue
                read_rows(rows, index + start, min(BATCH, count - start), batch)
                for r in range(start, min(start + BATCH, count)):
                    weight = pointer(weights)[index[r]] if weights.size else 1.0
                    if padded == 8:  # as a constant, it takes half the time
                        _move(table, batch + (r - start) * 8, 8, base, scale, weight, olds[r], news[r])
                    else:
                        _move(table, batch + (r - start) * padded, padded, base, scale, weight, olds[r], news[r])


@kernel
def finish_sweep(table: Float64_2D) -> int:
    """End a sweep: return how many rows came to a new cluster, or -1 minus that if the sums are worn."""
    k, width = table.shape
    arrivals, worn = 0, False
    for j in range(k):
        line = pointer(table) + j * width
        extras = line + (width - EXTRAS)
        arrivals += int(extras[ARRIVALS])
        extras[ARRIVALS] = 0.0
        for f in range(width if extras[COUNT] == 0 else 0):
            line[f] = 0.0
        worn |= extras[WEIGHT_PASSED] > _WORN * extras[WEIGHT] or extras[SQUARES_PASSED] > _WORN * extras[SQUARES]
    return -1 - arrivals if worn else arrivals
