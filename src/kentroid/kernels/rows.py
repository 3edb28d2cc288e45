"""Reading dense rows in place, whatever their dtype and layout, and the float64 distance that defines every label.

Kernels take rows in batches of up to `BATCH`. `open_batch` locates them in the user's matrix, and copies them only if
vector loads cannot read them there. `read_rows` always copies, for kernels that use each value many times.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.runtime.intrinsics import (
    CACHE_LINE,
    Pointer,
    address_of,
    cast_pointer,
    pointer,
    prefetch,
    stack_array,
)
from kentroid.kernels.runtime.jit import LANES, device_function, inline_function
from kentroid.kernels.runtime.loads import COMMON_DTYPES, FLOAT32, FLOAT64, load_any_dtype, load_common_dtype
from kentroid.kernels.runtime.loads import DTYPES as DTYPES
from kentroid.kernels.runtime.signatures import Float64_1D
from kentroid.kernels.runtime.simd import (
    Vector,
    convert,
    iota,
    load,
    movemask,
    reduce_add,
    splat,
    store,
    transpose,
    where,
)

BATCH = 16  # rows
MAX_LANES = 16  # columns in the widest vector load
NO_VALUES = np.empty(0)  # for an optional array: no weights, no factors, or no output wanted

PREFETCH_BYTES = 4096  # how far ahead to ask for adjacent rows. The CPU's own prefetcher stops at each page
_COLUMN_PREFETCH_BYTES = 512  # the same down each column, of which there are many at once
_PREFETCHED_LINES = 8  # of a row that is picked from a list. The CPU's prefetcher follows on from there

_DTYPE_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}


class DenseRows(NamedTuple):
    """Where an (n, d) matrix lies in memory. Whoever holds this must keep the matrix alive."""

    address: int
    n: int
    d: int
    padded: int  # d, rounded up to a multiple of 8
    row_stride: int  # bytes
    column_stride: int
    dtype_code: int
    n_vector_rows: int  # the first rows, in which vector loads find adjacent columns and stay within the matrix
    factors: Float64_1D  # (n,) to multiply each row by, or empty


def dense_rows(X: NDArray[Any]) -> DenseRows:
    n, d = X.shape
    row_stride, column_stride = X.strides
    n_vector_rows = 0
    if (column_stride == X.itemsize or d == 1) and row_stride > 0:
        column_stride = X.itemsize
        overhang = -d % MAX_LANES * X.itemsize  # bytes that the last load of a row reads past its end
        n_vector_rows = max(n - (overhang + row_stride - 1) // row_stride, 0)
    padded = d + -d % 8
    code = _DTYPE_CODES[X.dtype]
    return DenseRows(X.ctypes.data, n, d, padded, row_stride, column_stride, code, n_vector_rows, NO_VALUES)


def batch_bytes(padded: int) -> int:
    """The size of a buffer for `open_batch` or `read_rows`."""
    return 8 * BATCH * (padded + 3)


@inline_function
def batch_size(rows: DenseRows) -> int:
    """The same in float64 values, for kernels."""
    return BATCH * (rows.padded + 3)


@inline_function
def weight_of(weights: Float64_1D, i: int) -> float:
    """`weights[i]`, or 1 if there are none."""
    return pointer(weights)[i] if weights.size else 1.0


@inline_function
def list_range(start: int, index: Pointer) -> None:
    """Write the row numbers `start`, `start + 1`, ... to `index[:BATCH]`."""
    for r in range(0, BATCH, LANES):
        store(index + r, iota() + (start + r))


@inline_function
def _transpose_columns(rows: DenseRows, first_row: int, dtype_code: int, out: Pointer) -> None:
    """Copy `BATCH` adjacent rows of a column-major matrix, 8 rows by 8 columns at a time."""
    square = stack_array(splat(0.0, 8), 8)
    for f in range(0, rows.d, 8):
        for top in range(0, BATCH, 8):
            for c in range(8):
                source = (
                    rows.address + (first_row + top) * rows.row_stride + min(f + c, rows.d - 1) * rows.column_stride
                )
                prefetch(source + _COLUMN_PREFETCH_BYTES)
                square[c] = load_any_dtype(source, dtype_code, 8) if f + c < rows.d else splat(0.0, 8)
            transpose(square)
            for r in range(8):
                store(out + ((top + r) * rows.padded + f), square[r])


@inline_function
def _copy_columns(rows: DenseRows, index: Pointer, count: int, dtype_code: int, itemsize: int, out: Pointer) -> None:
    """`_copy_rows` for a matrix whose columns are not adjacent, such as a data frame's."""
    if count == BATCH and rows.row_stride == itemsize and not movemask(load(index, BATCH) != iota(BATCH) + index[0]):
        _transpose_columns(rows, index[0], dtype_code, out)
        return
    offsets = stack_array(np.int64, BATCH)
    for r in range(count):
        offsets[r] = index[r] * rows.row_stride
        store(out + ((r + 1) * rows.padded - 8), splat(0.0, 8))
    for f in range(rows.d):
        column = rows.address + f * rows.column_stride
        for r in range(count):
            prefetch(column + offsets[r] + _COLUMN_PREFETCH_BYTES)
            out[r * rows.padded + f] = load_any_dtype(column + offsets[r], dtype_code, 1)[0]


@device_function
def _copy_rows(rows: DenseRows, index: Pointer, count: int, out: Pointer) -> None:
    if not rows.n_vector_rows and rows.dtype_code == FLOAT64:
        _copy_columns(rows, index, count, FLOAT64, 8, out)
        return
    if not rows.n_vector_rows and rows.dtype_code == FLOAT32:
        _copy_columns(rows, index, count, FLOAT32, 4, out)
        return
    last = rows.padded - 8
    is_column = iota(8) < rows.d - last
    adjacent = count > 1 and index[count - 1] - index[0] == count - 1
    ahead = PREFETCH_BYTES if adjacent else 0
    for r in range(count):
        source = rows.address + index[r] * rows.row_stride
        target = out + r * rows.padded
        if index[r] < rows.n_vector_rows:
            for f in range(0, last, 8):
                prefetch(source + f * rows.column_stride + ahead)
                store(target + f, load_any_dtype(source + f * rows.column_stride, rows.dtype_code, 8))
            source += last * rows.column_stride
            prefetch(source + ahead)
            store(target + last, where(is_column, load_any_dtype(source, rows.dtype_code, 8), 0.0))
        else:
            store(target + last, splat(0.0, 8))
            for f in range(rows.d):
                target[f] = load_any_dtype(source + f * rows.column_stride, rows.dtype_code, 1)[0]


@inline_function
def read_rows(rows: DenseRows, index: Pointer, count: int, out: Pointer) -> None:
    """Copy the rows `index[:count]`, times their factors, to `out` as float64 (count, padded), padded with zeros."""
    _copy_rows(rows, index, count, out)
    if rows.factors.size:
        for r in range(count):
            row = out + r * rows.padded
            for f in range(0, rows.padded, 8):
                store(row + f, load(row + f, 8) * pointer(rows.factors)[index[r]])


@inline_function
def read_range(rows: DenseRows, start: int, count: int, out: Pointer) -> None:
    """`read_rows` for up to `BATCH` adjacent rows."""
    index = stack_array(np.int32, BATCH)
    list_range(start, index)
    read_rows(rows, index, count, out)


class RowBatch(NamedTuple):
    """Up to `BATCH` rows of a common dtype that vector loads can read."""

    addresses: Pointer  # (BATCH,)
    factors: Pointer  # (BATCH,)
    dtype_code: int
    itemsize: int


class RowPointer(NamedTuple):
    """One row of a `RowBatch`."""

    address: int
    factor: float
    dtype_code: int
    itemsize: int


@inline_function
def open_batch(rows: DenseRows, index: Pointer, count: int, buffer: Pointer) -> RowBatch:
    """Locate the rows `index[:count]`. `index` must be readable to the end of its last vector."""
    addresses = cast_pointer(buffer, np.int64)
    factors = buffer + BATCH
    unreadable = 0
    for r in range(0, count, LANES):
        numbers = load(index + r)
        unreadable |= movemask(~(numbers < rows.n_vector_rows) & (iota() < count - r))
        store(addresses + r, convert(numbers, np.int64) * rows.row_stride + rows.address)
        store(factors + r, splat(1.0))
    if rows.factors.size:
        for r in range(count):
            factors[r] = pointer(rows.factors)[index[r]]
    if not unreadable and rows.dtype_code < COMMON_DTYPES:
        return RowBatch(addresses, factors, rows.dtype_code, rows.column_stride)
    copies = buffer + 2 * BATCH
    _copy_rows(rows, index, count, copies)
    for r in range(count):
        addresses[r] = address_of(copies + r * rows.padded)
    return RowBatch(addresses, factors, np.int64(FLOAT64), np.int64(8))  # type: ignore[arg-type]


@inline_function
def open_range(rows: DenseRows, start: int, count: int, buffer: Pointer) -> RowBatch:
    """`open_batch` for adjacent rows."""
    index = stack_array(np.int32, BATCH)
    list_range(start, index)
    return open_batch(rows, index, count, buffer)


@inline_function
def row_of(batch: RowBatch, r: int) -> RowPointer:
    return RowPointer(batch.addresses[r], batch.factors[r], batch.dtype_code, batch.itemsize)


@inline_function
def load_columns(row: RowPointer, f: int) -> Vector:
    """Columns `f:f + 8` as float64. Lanes past the last column hold other values, which may be NaN."""
    return load_common_dtype(row.address + f * row.itemsize, row.dtype_code, 8) * row.factor


@inline_function
def prefetch_rows(rows: DenseRows, index: Pointer, count: int) -> None:
    """Start loading the rows `index[:count]` as far as vector loads read them, or the beginning of long ones."""
    if count <= 0 or rows.n_vector_rows == 0:
        return
    row_bytes = min(rows.padded * rows.column_stride, _PREFETCHED_LINES * CACHE_LINE)
    first = rows.address + index[0] * rows.row_stride
    span = (index[count - 1] - index[0]) * rows.row_stride + row_bytes
    if 0 < span <= count * (row_bytes + CACHE_LINE // 2):  # so close together that nearly every line is needed
        for offset in range(0, span, CACHE_LINE):
            prefetch(first + offset)
        return
    for offset in range(0, row_bytes + CACHE_LINE - 1, CACHE_LINE):
        start = rows.address + min(offset, row_bytes - 1)
        for r in range(count):
            prefetch(start + index[r] * rows.row_stride)


@inline_function
def squared_distance_from(row: RowPointer, center: Pointer, scale: Pointer, d: int, prefetch_bytes: int) -> float:
    """`(((row - center) * scale) ** 2).sum()` in float64, added in the order in which NumPy adds a short row.

    A row's label is the centre for which this is least. If `prefetch_bytes` is not 0, it asks for the memory that far
    beyond the row as it goes.
    """
    total = 0.0
    vector_columns = d & -8
    if vector_columns:
        sums = splat(0.0, 8)
        for f in range(0, vector_columns, 8):
            if prefetch_bytes:
                prefetch(row.address + f * row.itemsize + prefetch_bytes)
            differences = (load_columns(row, f) - load(center + f, 8)) * load(scale + f, 8)
            sums += differences * differences
        total = reduce_add(sums)
    for f in range(vector_columns, d):
        value = load_common_dtype(row.address + f * row.itemsize, row.dtype_code, 1)[0] * row.factor
        difference = (value - center[f]) * scale[f]
        total += difference * difference
    return total


@inline_function
def squared_distance(point: Pointer, center: Pointer, scale: Pointer, d: int) -> float:
    """`squared_distance_from` for a point that is already in float64."""
    row = RowPointer(address_of(point), 1.0, np.int64(FLOAT64), np.int64(8))  # type: ignore[arg-type]
    return squared_distance_from(row, center, scale, d, 0)
