"""Each cluster's running sums, updated from only the rows that change cluster.

The sums form a table of one line for each cluster. A line has the weighted sum of the rows' offsets from an origin,
padded to a multiple of 8 columns, and then the `EXTRAS` below.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.rows import (
    BATCH,
    DenseRows,
    RowPointer,
    load_columns,
    open_batch,
    prefetch_rows,
    row_of,
    weight_of,
)
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, prefetch, stack_array
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Float64_3D, Int32_1D, Int32_2D
from kentroid.kernels.runtime.simd import Vector, fma, halves, iota, load, reduce_add, splat, store, where
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch

EXTRAS = 8  # one vector
COUNT = 0  # of the cluster's rows
WEIGHT = 1
SQUARES = 2  # the weighted sum of squared distances from the origin
SQUARES_TURNOVER = 3  # all the squares that have been added or subtracted, whose rounding errors stay in the sums
WEIGHT_TURNOVER = 4  # likewise. Unit weights add up exactly, and need none
ARRIVALS = 5  # rows that have joined since `finish_sweep`. Only the total over all the lines matters

_MAX_TURNOVER = 2.0**14  # times a sum's present size. Past it, a sum may have lost more than 14 of its 53 bits
_GATHERED_MOVES = 512  # taken from the parts' lists at a time, so that rows can be prefetched across short lists
_PREFETCH_ROWS = 4 * BATCH
_LISTED = _GATHERED_MOVES + BATCH


@inline_function
def extras_change(weight: float, squared_norm: float, sign: float) -> Vector:
    """What one row adds to a line's extras on joining (`sign` is 1) or leaving (-1)."""
    lane = iota(8)
    ones = splat(1.0, 8)
    amounts = where((lane == WEIGHT) | (lane == WEIGHT_TURNOVER), weight, ones)
    amounts = where((lane == SQUARES) | (lane == SQUARES_TURNOVER), weight * squared_norm, amounts)
    if sign > 0:
        return amounts
    return amounts * where(lane < SQUARES_TURNOVER, -1.0, where(lane < ARRIVALS, ones, 0.0))


class _Table(NamedTuple):
    lines: Pointer  # (k, padded + EXTRAS)
    d: int
    padded: int
    origin: Pointer
    scale: Pointer
    n_extras: int  # that are updated row by row


@inline_function
def add_to(sums: Pointer, values: Vector, factor: float, count: int) -> None:
    """`sums[:8] += values * factor`, where only the first `count` values can be other than 0.

    It goes in halves: the next row often reads the same sums, and can read back 32 bytes sooner than 64.
    """
    low, high = halves(values)
    store(sums, fma(low, factor, load(sums, 4)))
    if count > 4:
        store(sums + 4, fma(high, factor, load(sums + 4, 4)))


@inline_function
def _move_columns(table: _Table, f: int, count: int, values: Vector, weight: float, old: int, new: int) -> Vector:
    """`_move_row` for `count` columns, up to 8, from `f` on. Returns their scaled offsets from the origin."""
    offsets = values - load(table.origin + f, 8)
    if old >= 0:
        add_to(table.lines + (old * (table.padded + EXTRAS) + f), offsets, -weight, count)
    if new >= 0:
        add_to(table.lines + (new * (table.padded + EXTRAS) + f), offsets, weight, count)
    return offsets * load(table.scale + f, 8)


@inline_function
def _move_row(table: _Table, row: RowPointer, weight: float, old: int, new: int, next_row: int) -> None:
    """Subtract a row from the line `old` and add it to the line `new`. Either may be -1, for none."""
    last = table.padded - 8
    squares = splat(0.0, 8)
    for f in range(0, last, 8):
        prefetch(next_row + f * row.itemsize)
        offsets = _move_columns(table, f, 8, load_columns(row, f), weight, old, new)
        squares = fma(offsets, offsets, squares)
    last_values = where(iota(8) < table.d - last, load_columns(row, last), 0.0)
    offsets = _move_columns(table, last, table.d - last, last_values, weight, old, new)
    low, high = halves(fma(offsets, offsets, squares))
    squared_norm = reduce_add(low + high)
    if old >= 0:
        extras = table.lines + (old * (table.padded + EXTRAS) + table.padded)
        add_to(extras, extras_change(weight, squared_norm, -1.0), 1.0, table.n_extras)
    if new >= 0:
        extras = table.lines + (new * (table.padded + EXTRAS) + table.padded)
        add_to(extras, extras_change(weight, squared_norm, 1.0), 1.0, table.n_extras)


@inline_function
def _move_rows(
    table: _Table,
    rows: DenseRows,
    weights: Float64_1D,
    index: Pointer,
    olds: Pointer,
    news: Pointer,
    count: int,
    buffer: Pointer,
) -> None:
    """Move the rows `index[:count]`. The commonest cases get copies of the code with constants, for speed."""
    # Short rows without weights update only the first half of the extras.
    narrow = _Table(table.lines, table.d, np.int64(8), table.origin, table.scale, np.int64(WEIGHT_TURNOVER))  # type: ignore[arg-type]
    for start in range(-_PREFETCH_ROWS, count, BATCH):
        prefetch_rows(rows, index + (start + _PREFETCH_ROWS), min(BATCH, count - start - _PREFETCH_ROWS))
        if start < 0:
            continue
        end = min(start + BATCH, count)
        batch = open_batch(rows, index + start, end - start, buffer)
        if table.padded == 8 and not weights.size:
            arrivals = 0
            for m in range(start, end):
                _move_row(narrow, row_of(batch, m - start), 1.0, olds[m], news[m], 0)
                arrivals += news[m] >= 0
            table.lines[table.padded + ARRIVALS] += arrivals
            continue
        for m in range(start, end):
            row = row_of(batch, m - start)
            weight = weight_of(weights, index[m])
            next_row = rows.address + index[min(m + 2, count - 1)] * rows.row_stride
            if olds[m] < 0 and news[m] >= 0:
                _move_row(table, row, weight, -1, news[m], next_row)
            else:
                _move_row(table, row, weight, olds[m], news[m], next_row)


@kernel
def apply_moves(
    queue: WorkQueue,
    rows: DenseRows,
    weights: Float64_1D,
    origin: Float64_1D,
    scale: Float64_1D,
    labels: Int32_1D,
    moves: Int32_2D,
    move_counts: Int32_1D,
    part_size: int,
    cluster_ranges: int,
    tables: Float64_3D,
) -> None:
    """Move rows from the line of their old label to that of their new one. A label of -1 is no cluster.

    `moves`, `move_counts` and `part_size` are as in `LabelBuffers`. The lists of moves are divided among the `tables`
    (n_tables, k, padded + EXTRAS), and each table's clusters into `cluster_ranges`. Each such piece is one job.
    """
    n_tables, k, width = tables.shape
    buffer = thread_scratch(queue, np.float64)
    index = stack_array(np.int32, _LISTED)
    olds = stack_array(np.int32, _LISTED)
    news = stack_array(np.int32, _LISTED)
    for job in claim_parts(queue):
        table_number = job // cluster_ranges
        lines = pointer(tables) + table_number * k * width
        table = _Table(lines, rows.d, rows.padded, pointer(origin), pointer(scale), np.int64(EXTRAS))  # type: ignore[arg-type]
        first_cluster = k * (job % cluster_ranges) // cluster_ranges
        end_cluster = k * (job % cluster_ranges + 1) // cluster_ranges
        part = move_counts.size * table_number // n_tables
        end_part = move_counts.size * (table_number + 1) // n_tables
        position = 0  # in the list of `part`
        while part < end_part:
            count = 0
            while part < end_part and count < _GATHERED_MOVES:
                moved_rows = pointer(moves) + part * part_size
                old_labels = moved_rows + moves.shape[1]
                end = min(pointer(move_counts)[part], position + _GATHERED_MOVES - count)
                if cluster_ranges == 1 and not weights.size:
                    for m in range(position, end):
                        index[count] = moved_rows[m]
                        olds[count] = old_labels[m]
                        news[count] = pointer(labels)[moved_rows[m]]
                        count += 1
                else:
                    for m in range(position, end):
                        i = moved_rows[m]
                        new = pointer(labels)[i]
                        index[count] = i
                        olds[count] = old_labels[m] if first_cluster <= old_labels[m] < end_cluster else -1
                        news[count] = new if first_cluster <= new < end_cluster else -1
                        count += (max(olds[count], news[count]) >= 0) & (weight_of(weights, i) != 0)
                position = end
                if end == pointer(move_counts)[part]:
                    part += 1
                    position = 0
            _move_rows(table, rows, weights, index, olds, news, count, buffer)


@kernel
def finish_sweep(table: Float64_2D) -> tuple[int, bool]:
    """Clear the lines of empty clusters. Returns how many rows moved, and whether the sums need recomputing."""
    k, width = table.shape
    arrivals = 0
    inaccurate = False
    for j in range(k):
        line = pointer(table) + j * width
        extras = line + (width - EXTRAS)
        arrivals += int(extras[ARRIVALS])
        extras[ARRIVALS] = 0.0
        if extras[COUNT] == 0:
            for f in range(width):
                line[f] = 0.0
        inaccurate |= extras[WEIGHT_TURNOVER] > _MAX_TURNOVER * extras[WEIGHT]
        inaccurate |= extras[SQUARES_TURNOVER] > _MAX_TURNOVER * extras[SQUARES]
    return arrivals, inaccurate
