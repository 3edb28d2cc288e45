"""Reading the rows of a CSR matrix, the float64 distance that defines their labels, and simple passes over them."""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.rows import squared_distance, weight_of
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, prefetch
from kentroid.kernels.runtime.jit import device_function, generic_kernel, inline_function, kernel
from kentroid.kernels.runtime.loads import load_any_dtype
from kentroid.kernels.runtime.signatures import Any_2D, Float64_1D, Float64_2D, Float64_3D, Int32_1D, Int32_2D, Int64_1D
from kentroid.kernels.runtime.simd import Vector, load, store
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.sums import EXTRAS, extras_change
from kentroid.kernels.tree_search import child_of

# The lines of `SparseCenters.stats`.
SQUARED_NORM = 0
SQUARED_NORM_ERROR = 1  # what rounding took from it. Together the two have about 32 digits
NONZEROS = 2
NORM = 3  # times `unit`, rounded up
DRIFT = 4  # likewise
CENTER_STATS = 5

REPEATED, OUTSIDE = range(2)  # what `check_columns` can find

# A row is written out in full for a distance if it has at most this many columns, plus so many for each stored value.
_DENSE_COLUMNS = 256
_DENSE_COLUMNS_PER_VALUE = 4
# For each column, as a share of the centre's squared norm: a smaller distance is beyond even 32 digits.
_MIN_RESOLVED_SHARE = 1e-18
_UNDERFLOW = 1e-300  # covers the squares that float64 cannot hold
_PREFETCH_ROWS = 2  # ahead, for a row's values
_PREFETCH_STARTS = 6  # ahead, for where a row starts, which must arrive before its values can be asked for


class SparseRows(NamedTuple):
    """A CSR matrix in which no row has a column twice. Whoever holds this must keep its values alive."""

    address: int  # of the stored values
    itemsize: int
    dtype_code: int
    n: int
    d: int
    max_row_length: int  # in stored values
    starts: Int64_1D  # (n + 1,)
    columns: Int32_1D
    factors: Float64_1D  # (n,) to multiply each row by, or empty


class SparseCenters(NamedTuple):
    """Centres, transposed so that one stored value of a row is multiplied by adjacent numbers."""

    table: Any_2D  # (d, padded k): centre * scale * unit. Empty if only `stats` are wanted
    stats: Float64_2D  # (CENTER_STATS, padded k)
    scale: Float64_1D
    unit: float
    is_scaled: bool  # whether any of `scale` is not 1
    epsilon: float  # the largest relative error of one rounding to the table's dtype


class SparseRow(NamedTuple):
    values: Pointer  # float64
    columns: Pointer
    length: int


@inline_function
def center_stats(centers: SparseCenters, line: int) -> Pointer:
    return pointer(centers.stats) + line * centers.stats.shape[1]


@device_function
def read_sparse_row(rows: SparseRows, i: int, values: Pointer) -> SparseRow:
    """Copy the stored values of row `i`, times its factor, to `values` as float64. It may write 7 more."""
    first = pointer(rows.starts)[i]
    length = pointer(rows.starts)[i + 1] - first
    source = rows.address + first * rows.itemsize
    factor = weight_of(rows.factors, i)
    by_vectors = min(length + 7, pointer(rows.starts)[rows.n] - first) & -8  # as far as the matrix has values
    for p in range(0, by_vectors, 8):
        store(values + p, load_any_dtype(source + p * rows.itemsize, rows.dtype_code, 8) * factor)
    for p in range(by_vectors, length):
        values[p] = load_any_dtype(source + p * rows.itemsize, rows.dtype_code, 1)[0] * factor
    return SparseRow(values, pointer(rows.columns) + first, length)


@kernel
def densify(rows: SparseRows, index: Int64_1D, values: Float64_1D, out: Float64_2D) -> None:
    """Write the rows `index` into `out`, which starts as zeros. `values` has room for `read_sparse_row`."""
    for r in range(index.size):
        row = read_sparse_row(rows, pointer(index)[r], pointer(values))
        for p in range(row.length):
            pointer(out)[r * rows.d + row.columns[p]] = row.values[p]


@inline_function
def two_sum(total: Vector, error: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Add `term` to a `total`, and what rounding takes from that to its `error`: Knuth's TwoSum."""
    rounded = total + term
    added = rounded - total
    return rounded, error + ((total - (rounded - added)) + (term - added))


@inline_function
def zeroed_scratch(queue: WorkQueue, d: int) -> Pointer:
    """This thread's scratch memory, starting with a dense row of zeros for `sparse_squared_distance`."""
    zeros = thread_scratch(queue, np.float64)
    for f in range(d):
        zeros[f] = 0.0
    return zeros


@device_function
def sparse_squared_distance(
    row: SparseRow, centers: Float64_2D, packed: SparseCenters, j: int, zeros: Pointer
) -> float:
    """The squared distance from a row to centre `j`.

    The columns that the row does not store add the centre's squared norm, less the part of it in the stored columns.
    That difference is kept to 32 digits. If those are too few, or the row is nearly dense anyway, the row is written
    into `zeros` for a moment and measured as a dense one.
    """
    d = centers.shape[1]
    center = pointer(centers) + j * d
    scale = pointer(packed.scale)
    if d > _DENSE_COLUMNS + _DENSE_COLUMNS_PER_VALUE * row.length:
        in_stored = 0.0
        elsewhere = center_stats(packed, SQUARED_NORM)[j]
        elsewhere_error = center_stats(packed, SQUARED_NORM_ERROR)[j]
        nonzeros_elsewhere = center_stats(packed, NONZEROS)[j]
        for p in range(row.length):
            column = row.columns[p]
            factor = scale[column] if packed.is_scaled else 1.0
            difference = (row.values[p] - center[column]) * factor
            in_stored += difference * difference
            coordinate = center[column] * factor
            elsewhere, elsewhere_error = two_sum(elsewhere, elsewhere_error, -(coordinate * coordinate))
            nonzeros_elsewhere -= coordinate != 0
        if not nonzeros_elsewhere:
            return in_stored
        squared = in_stored + (elsewhere + elsewhere_error)
        if squared > _MIN_RESOLVED_SHARE * d * center_stats(packed, SQUARED_NORM)[j]:
            return squared
    for p in range(row.length):
        zeros[row.columns[p]] = row.values[p]
    squared = squared_distance(zeros, center, scale, d)
    for p in range(row.length):
        zeros[row.columns[p]] = 0.0
    return squared


@inline_function
def float64_error(length: int) -> float:
    """The rounding of an expanded and of a direct squared distance, as a share of the two points' squared norms."""
    return (5 * length + 300) * 2.0**-53


@inline_function
def _is_sorted_and_inside(rows: SparseRows, begin: int, end: int) -> bool:
    """Whether the columns of these rows are valid, and fall or repeat only where a row starts."""
    starts, columns = pointer(rows.starts), pointer(rows.columns)
    first, last = starts[begin], starts[end]
    if first == last:
        return True
    low = high = columns[first]
    n_falls = 0
    for p in range(first + 1, last):
        low = min(low, columns[p])
        high = max(high, columns[p])
        n_falls += columns[p] <= columns[p - 1]
    for i in range(begin, end):
        if first < starts[i] < starts[i + 1]:
            n_falls -= columns[starts[i]] <= columns[starts[i] - 1]
    return bool(n_falls == 0 and low >= 0 and high < rows.d)


@kernel
def check_columns(queue: WorkQueue, rows: SparseRows, part_size: int, problems: Int32_1D) -> None:
    """Set `problems[REPEATED]` to a row with a column twice, and `problems[OUTSIDE]` to one with an invalid column."""
    last_row_with = thread_scratch(queue, np.int32)
    is_cleared = False
    for part in claim_parts(queue):
        begin = part * part_size
        end = min(begin + part_size, rows.n)
        if not is_cleared:
            if _is_sorted_and_inside(rows, begin, end):
                continue
            for f in range(rows.d):
                last_row_with[f] = -1
            is_cleared = True
        for i in range(begin, end):
            for p in range(pointer(rows.starts)[i], pointer(rows.starts)[i + 1]):
                column = pointer(rows.columns)[p]
                if not 0 <= column < rows.d:
                    pointer(problems)[OUTSIDE] = i
                elif last_row_with[column] == i:
                    pointer(problems)[REPEATED] = i
                else:
                    last_row_with[column] = i


_COUNT, _MINIMUM, _MAXIMUM, _FIRST, _OFFSETS, _SQUARED_OFFSETS, _WEIGHT, _WEIGHT_ERROR = range(8)


@kernel
def column_stats(queue: WorkQueue, rows: SparseRows, part_size: int, weights: Float64_1D, out: Float64_3D) -> None:
    """Fill `out` (parts, d, 8), which starts as zeros, with statistics of the values stored in rows of positive weight.

    They are the count, the minimum, the maximum, the first value, the weighted sums of the offsets from that value and
    of their squares, the total weight, and the rounding error of that.
    """
    values = thread_scratch(queue, np.float64)
    for part in claim_parts(queue):
        for i in range(part * part_size, min((part + 1) * part_size, rows.n)):
            weight = weight_of(weights, i)
            if not weight > 0:
                continue
            row = read_sparse_row(rows, i, values)
            for p in range(row.length):
                stats = pointer(out) + (part * rows.d + row.columns[p]) * 8
                value = values[p]
                if not stats[_COUNT]:
                    stats[_MINIMUM] = stats[_MAXIMUM] = stats[_FIRST] = value
                offset = value - stats[_FIRST]
                stats[_COUNT] += 1
                stats[_MINIMUM] = min(stats[_MINIMUM], value)
                stats[_MAXIMUM] = max(stats[_MAXIMUM], value)
                stats[_OFFSETS] += weight * offset
                stats[_SQUARED_OFFSETS] += weight * offset * offset
                stats[_WEIGHT], stats[_WEIGHT_ERROR] = two_sum(stats[_WEIGHT], stats[_WEIGHT_ERROR], weight)


@generic_kernel([(np.float32,)])
def assigned_distances(
    queue: WorkQueue,
    rows: SparseRows,
    part_size: int,
    centers: Float64_2D,
    packed: SparseCenters,
    labels: Int32_1D,
    order: Int32_1D,
    out: Float64_1D,
) -> None:
    """Fill `out` (n,) with each row's squared distance to `centers[labels]`, taking the rows in the given `order`."""
    zeros = zeroed_scratch(queue, rows.d)
    starts = pointer(rows.starts)
    for part in claim_parts(queue):
        for position in range(part * part_size, min((part + 1) * part_size, rows.n)):
            prefetch(starts + pointer(order)[min(position + _PREFETCH_STARTS, rows.n - 1)])
            upcoming = pointer(order)[min(position + _PREFETCH_ROWS, rows.n - 1)]
            for p in range(starts[upcoming], starts[upcoming + 1], 8):
                prefetch(pointer(rows.columns) + p)
                prefetch(rows.address + p * rows.itemsize)
            i = pointer(order)[position]
            row = read_sparse_row(rows, i, zeros + rows.d)
            pointer(out)[i] = sparse_squared_distance(row, centers, packed, pointer(labels)[i], zeros)


@inline_function
def _margin_between(row: SparseRow, centers: Float64_2D, packed: SparseCenters, first: int) -> tuple[float, float]:
    """How much farther the next centre is than the `first`, in squared distance, and how far off that may be."""
    d = centers.shape[1]
    center = pointer(centers) + first * d
    difference = row_square = 0.0
    for p in range(row.length):
        difference += row.values[p] * (center[row.columns[p]] - center[d + row.columns[p]])
        row_square += row.values[p] * row.values[p]
    squares = center_stats(packed, SQUARED_NORM) + first
    rests = center_stats(packed, SQUARED_NORM_ERROR) + first
    error = (2 * row_square + squares[0] + squares[1]) * float64_error(row.length) + _UNDERFLOW
    return 2 * difference + ((squares[1] + rests[1]) - (squares[0] + rests[0])), 2 * error


@generic_kernel([(np.float32,)])
def descend(
    queue: WorkQueue,
    rows: SparseRows,
    part_size: int,
    centers: Float64_2D,
    packed: SparseCenters,
    children: Int32_1D,
    labels: Int32_1D,
) -> None:
    """As `tree_search.descend`, with scales of 1. One dot product decides a split, except close to its border."""
    zeros = zeroed_scratch(queue, rows.d)
    for part in claim_parts(queue):
        for i in range(part * part_size, min((part + 1) * part_size, rows.n)):
            row = read_sparse_row(rows, i, zeros + rows.d)
            place = 0
            while place >= 0:
                to_first = 0.0
                to_second, error = _margin_between(row, centers, packed, 2 * place)
                if not abs(to_second) > error:
                    to_first = sparse_squared_distance(row, centers, packed, 2 * place, zeros)
                    to_second = sparse_squared_distance(row, centers, packed, 2 * place + 1, zeros)
                place = child_of(children, place, to_first, to_second)
            pointer(labels)[i] = ~place


@inline_function
def _add_row(
    row: SparseRow, weight: float, sign: float, origin: Float64_1D, scale: Float64_1D, line: Pointer, width: int
) -> None:
    squared_norm = 0.0
    for p in range(row.length):
        column = row.columns[p]
        offset = row.values[p] - pointer(origin)[column]
        line[column] += offset * (sign * weight)
        offset *= pointer(scale)[column]
        squared_norm += offset * offset
    extras = line + (width - EXTRAS)
    store(extras, load(extras, 8) + extras_change(weight, squared_norm, sign))


@kernel
def apply_moves(
    queue: WorkQueue,
    rows: SparseRows,
    weights: Float64_1D,
    origin: Float64_1D,
    scale: Float64_1D,
    labels: Int32_1D,
    moves: Int32_2D,
    move_counts: Int32_1D,
    part_size: int,
    cluster_ranges: int,
    table: Float64_2D,
) -> None:
    """As `sums.apply_moves`, with one table. A row that has weight must store every column where `origin` is not 0."""
    k, width = table.shape
    values = thread_scratch(queue, np.float64)
    for job in claim_parts(queue):
        first_cluster = k * job // cluster_ranges
        end_cluster = k * (job + 1) // cluster_ranges
        for part in range(move_counts.size):
            for position in range(part * part_size, part * part_size + pointer(move_counts)[part]):
                i = pointer(moves)[position]
                old = pointer(moves)[moves.shape[1] + position]
                weight = weight_of(weights, i)
                for j, sign in ((old, -1.0), (pointer(labels)[i], 1.0)):
                    if first_cluster <= j < end_cluster and weight > 0:
                        row = read_sparse_row(rows, i, values)
                        _add_row(row, weight, sign, origin, scale, pointer(table) + j * width, width)
