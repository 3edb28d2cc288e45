"""Sums of Euclidean distances from rows to whole clusters, for the silhouette. The rows are sorted by cluster.

Dense rows come in `panels`, and each pair of them is measured once.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.panels import PANEL, row_in, tile_squares
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import LANES, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float64_1D, Float64_2D, Int32_1D, Int64_1D
from kentroid.kernels.runtime.simd import convert, iota, load, movemask, reduce_add, splat, sqrt, store, vmax, vmin
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch

BLOCK = 256  # rows in a strip, and in a part of the work. A multiple of every `PANEL`

# Rows that meet a panel at once. Their sums take half of the vector registers.
_TILE_FLOAT32 = 8 if LANES == 16 else 4
_TILE_FLOAT64 = _TILE_FLOAT32 // 2
_TILE_CELLS = _TILE_FLOAT32 * PANEL

# A squared distance under this share of the two squared lengths has lost too many digits in |x|^2 - 2 x.y + |y|^2.
_MIN_RELIABLE_SHARE = 1e-7


class ClusterRuns(NamedTuple):
    labels: Int32_1D  # (n,), in rising order
    starts: Int64_1D  # (k + 1,): cluster `c` is the rows `starts[c]:starts[c + 1]`


class EarlierRows(NamedTuple):
    """What each row has met in the strips before its own. The arrays are padded to whole panels."""

    open_sums: Float64_1D  # of the distances to the cluster that the last strip ended in
    nearest: Float64_1D  # the least mean distance to any cluster before that one


class SparseMatrix(NamedTuple):
    """A CSR or CSC matrix."""

    starts: Int64_1D
    indices: Int32_1D
    values: Float64_1D


@kernel
def measure_strip_float32(
    queue: WorkQueue,
    panels: Float32_1D,
    d: int,
    first: int,
    clusters: ClusterRuns,
    earlier: EarlierRows,
    sums: Float64_2D,
) -> None:
    """Measure the strip of `BLOCK` rows from `first` against itself and all later rows, one block in each part.

    The later rows take their distances into `earlier`. For the strip's row `i`, the distances to the rows of block `b`
    that are in cluster `c` are added to `sums[b + c - labels[first], i]`. No two parts share a row of `sums`.
    """
    for part in claim_parts(queue):
        _measure_block(pointer(panels), d, first, part, clusters, earlier, pointer(sums), _TILE_FLOAT32)


@kernel
def measure_strip_float64(
    queue: WorkQueue,
    panels: Float64_1D,
    d: int,
    first: int,
    clusters: ClusterRuns,
    earlier: EarlierRows,
    sums: Float64_2D,
) -> None:
    """`measure_strip_float32`, in double precision."""
    for part in claim_parts(queue):
        _measure_block(pointer(panels), d, first, part, clusters, earlier, pointer(sums), _TILE_FLOAT64)


@inline_function
def _measure_block(
    panels: Pointer,
    d: int,
    first: int,
    part: int,
    clusters: ClusterRuns,
    earlier: EarlierRows,
    sums: Pointer,
    tile: int,
) -> None:
    n = clusters.labels.size
    labels = pointer(clusters.labels)
    starts = pointer(clusters.starts)
    strip_end = min(first + BLOCK, n)
    squares = stack_array(load(panels, PANEL), _TILE_FLOAT32)
    distances = stack_array(np.float64, _TILE_CELLS)
    block_sums = sums + ((part - labels[first]) * BLOCK - first)  # indexed by label * BLOCK + row

    for j in range(first + part * BLOCK, min(first + (part + 1) * BLOCK, n), PANEL):
        open_sums = load(pointer(earlier.open_sums) + j, PANEL)
        nearest = pointer(earlier.nearest) + j
        is_one_cluster = j + PANEL <= starts[labels[j] + 1]
        for top in range(first, strip_end, tile):
            tile_squares(panels + j * d, row_in(panels, d, top), d, tile, squares)
            for r in range(tile):
                store(distances + r * PANEL, convert(sqrt(squares[r]), np.float64))

            for i in range(top, min(top + tile, strip_end)):
                to_panel = distances + (i - top) * PANEL
                open_sums += load(to_panel, PANEL)
                if i + 1 == starts[labels[i] + 1]:
                    store(nearest, vmin(open_sums * (1 / (i + 1 - starts[labels[i]])), load(nearest, PANEL)))
                    open_sums = splat(0.0, PANEL)
                if is_one_cluster:
                    block_sums[labels[j] * BLOCK + i] += _total(to_panel)
                else:
                    for lane in range(min(PANEL, n - j)):
                        block_sums[labels[j + lane] * BLOCK + i] += to_panel[lane]
        store(pointer(earlier.open_sums) + j, open_sums)


@inline_function
def _total(values: Pointer) -> float:
    """The sum of `PANEL` values."""
    sums = load(values, 8)
    for lane in range(8, PANEL, 8):
        sums += load(values + lane, 8)
    return reduce_add(sums)


@kernel
def measure_sparse(
    queue: WorkQueue,
    size: int,
    by_row: SparseMatrix,
    by_column: SparseMatrix,
    squared_lengths: Float64_1D,
    clusters: ClusterRuns,
    own_sums: Float64_1D,
    nearest: Float64_1D,
) -> None:
    """Each row's sum of distances to its own cluster, and its least mean distance to another, in parts of `size` rows.

    A row's dot products with all the others are gathered from the columns in which it has a value. The scratch memory
    holds them. It and `squared_lengths` are padded to a multiple of 8.
    """
    n = clusters.labels.size
    starts = pointer(clusters.starts)
    lengths = pointer(squared_lengths)
    scratch = thread_scratch(queue, np.float64)
    for part in claim_parts(queue):
        for i in range(part * size, min((part + 1) * size, n)):
            for j in range(0, n, 8):
                store(scratch + j, splat(0.0, 8))
            _add_dot_products(by_row, by_column, i, scratch)
            for j in range(0, n, 8):
                both_lengths = load(lengths + j, 8) + lengths[i]
                squares = both_lengths - load(scratch + j, 8) * 2.0
                store(scratch + j, sqrt(vmax(squares, 0.0)))
                cancelled = movemask((squares < both_lengths * _MIN_RELIABLE_SHARE) & (iota(8) < n - j))
                while cancelled:
                    other = j + trailing_zeros(cancelled)
                    scratch[other] = sqrt(_direct_square(by_row, i, other))
                    cancelled &= cancelled - 1

            least = np.inf
            for c in range(clusters.starts.size - 1):
                total = _sum_range(scratch, starts[c], starts[c + 1])
                if c == pointer(clusters.labels)[i]:
                    pointer(own_sums)[i] = total
                else:
                    least = min(least, total / (starts[c + 1] - starts[c]))
            pointer(nearest)[i] = least


@inline_function
def _add_dot_products(by_row: SparseMatrix, by_column: SparseMatrix, i: int, dots: Pointer) -> None:
    for p in range(pointer(by_row.starts)[i], pointer(by_row.starts)[i + 1]):
        column = pointer(by_row.indices)[p]
        value = pointer(by_row.values)[p]
        for q in range(pointer(by_column.starts)[column], pointer(by_column.starts)[column + 1]):
            dots[pointer(by_column.indices)[q]] += value * pointer(by_column.values)[q]


@inline_function
def _direct_square(by_row: SparseMatrix, i: int, j: int) -> float:
    """The squared distance between two rows, from their differences. Their columns must be in rising order."""
    columns = pointer(by_row.indices)
    values = pointer(by_row.values)
    starts = pointer(by_row.starts)
    total = 0.0
    q = starts[j]
    for p in range(starts[i], starts[i + 1]):
        difference = values[p]
        while q < starts[j + 1] and columns[q] <= columns[p]:
            if columns[q] == columns[p]:
                difference -= values[q]
            else:
                total += values[q] * values[q]
            q += 1
        total += difference * difference
    for rest in range(q, starts[j + 1]):
        total += values[rest] * values[rest]
    return total


@inline_function
def _sum_range(values: Pointer, start: int, end: int) -> float:
    vector_end = end - (end - start) % 8
    sums = splat(0.0, 8)
    for j in range(start, vector_end, 8):
        sums += load(values + j, 8)
    total = reduce_add(sums)
    for j in range(vector_end, end):
        total += values[j]
    return total
