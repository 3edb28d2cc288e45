"""Rows stored in panels, (n_panels, d, PANEL), so that one vector holds a column of `PANEL` rows.

That suits work that compares every row with a few points again and again. Distances come from differences, which
cannot cancel as expanded dot products do.
"""

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, list_range, read_rows
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import Any_1D, Float64_1D, Int32_1D
from kentroid.kernels.runtime.simd import convert, fma, load, reduce_add, splat, store
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch

PANEL = 2 * LANES  # rows


@generic_kernel([(np.float32,), (np.float64,)])
def pack(
    queue: WorkQueue,
    rows: DenseRows,
    index: Int32_1D,
    size: int,
    origin: Float64_1D,
    gain: Float64_1D,
    panels: Any_1D,
    squared_lengths: Float64_1D,
) -> None:
    """Write `(row - origin) * gain` and its squared length, for the rows `index` or for all, in parts of `size`.

    `origin` and `gain` are padded as the rows are. The rest of the last panel is filled with zeros.
    """
    n = squared_lengths.size
    d = rows.d
    batch = thread_scratch(queue, np.float64)
    adjacent = stack_array(np.int32, BATCH)
    for part in claim_parts(queue):
        end = min((part + 1) * size, n)
        for first in range(part * size, end, BATCH):
            count = min(BATCH, end - first)
            list_range(first, adjacent)
            read_rows(rows, pointer(index) + first if index.size else adjacent, count, batch)
            for r in range(count):
                row = batch + r * rows.padded
                squares = splat(0.0, 8)
                for f in range(0, rows.padded, 8):
                    values = (load(row + f, 8) - load(pointer(origin) + f, 8)) * load(pointer(gain) + f, 8)
                    squares = fma(values, values, squares)
                    store(row + f, values)
                pointer(squared_lengths)[first + r] = reduce_add(squares)
                target = row_in(pointer(panels), d, first + r)
                for f in range(d):
                    target[f * PANEL] = row[f]
        for i in range(end, end + -end % PANEL):
            for f in range(d):
                row_in(pointer(panels), d, i)[f * PANEL] = 0


@inline_function
def row_in(panels: Pointer, d: int, i: int) -> Pointer:
    """The first column of row `i`. Its columns are `PANEL` apart."""
    return panels + ((i & -PANEL) * d + (i & PANEL - 1))


@inline_function
def tile_squares(panel: Pointer, points: Pointer, d: int, count: int, squares: Pointer) -> None:
    """The squared distances from a panel's rows to each of a constant `count` of adjacent rows of another panel."""
    strided_tile_squares(panel, points, 1, PANEL, d, count, squares)


@inline_function
def strided_tile_squares(
    panel: Pointer, points: Pointer, point_stride: int, column_stride: int, d: int, count: int, squares: Pointer
) -> None:
    """The same for points in any layout."""
    for r in range(count):
        squares[r] = convert(splat(0.0, PANEL), panel)
    for f in range(d):
        column = load(panel + f * PANEL, PANEL)
        for r in range(count):
            differences = column - points[r * point_stride + f * column_stride]
            squares[r] = fma(differences, differences, squares[r])
