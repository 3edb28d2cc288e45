"""Reading dense rows where they lie, and the direct float64 distance that defines every label."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.runtime.intrinsics import (
    CACHE_LINE,
    Pointer,
    pointer,
    prefetch,
    stack_array,
)
from kentroid.kernels.runtime.jit import LANES, device_function, inline_function
from kentroid.kernels.runtime.loads import DTYPES as DTYPES
from kentroid.kernels.runtime.loads import load_as_float64
from kentroid.kernels.runtime.signatures import Float64_1D
from kentroid.kernels.runtime.simd import iota, load, reduce_add, splat, store, where


class DenseRows(NamedTuple):
    """Where a matrix lies. Whoever holds this keeps the matrix alive."""

    address: int
    n: int
    d: int
    padded: int  # d, rounded up to whole vectors of 8
    row_step: int  # bytes
    column_step: int
    kind: int  # index in KINDS
    packed: int  # rows before this one can be read 8 columns at a time without leaving the matrix
    factors: Float64_1D  # (n,) to multiply each row by, or empty


NO_VALUES = np.empty(0)
BATCH = 16  # rows read at a time
_AHEAD = 6144  # bytes; the CPU itself does not fetch ahead across pages


def dense_rows(X: NDArray[Any], factors: NDArray[np.float64] = NO_VALUES) -> DenseRows:
    (n, d), (row_step, column_step) = X.shape, X.strides
    padded, packed = (d + 7) & -8, 0
    if (column_step == X.itemsize or d == 1) and row_step > 0:
        packed, column_step = n + (d - padded) * X.itemsize // row_step, X.itemsize
    address = X.__array_interface__["data"][0]
    return DenseRows(address, n, d, padded, row_step, column_step, DTYPES.index(X.dtype), packed, factors)


@device_function
def read_rows(rows: DenseRows, index: Pointer, count: int, out: Pointer) -> None:
    """Copy the rows `index[:count]` to `out` as float64, `rows.padded` apart, with zeros after each."""
    address, _, d, padded, row_step, column_step, kind, packed, factors = rows
    last = padded - 8
    real = iota(8) < d - last
    ahead = _AHEAD if count > 1 and index[count - 1] - index[0] == count - 1 else 0  # adjacent rows: more will follow
    for r in range(count):
        at, row = address + index[r] * row_step, out + r * padded
        if index[r] < packed:
            prefetch(at + last * column_step + ahead)
            for f in range(0, last, 8):
                prefetch(at + f * column_step + ahead)
                store(row + f, load_as_float64(at + f * column_step, kind, 8))
            store(row + last, where(real, load_as_float64(at + last * column_step, kind, 8), 0.0))
        else:
            store(row + last, splat(0.0, 8))
            for f in range(d):
                row[f] = load_as_float64(at + f * column_step, kind, 1)[0]
    for r in range(count if factors.size else 0):
        row, factor = out + r * padded, pointer(factors)[index[r]]
        for f in range(0, padded, 8):
            store(row + f, load(row + f, 8) * factor)


@inline_function
def read_range(rows: DenseRows, start: int, count: int, out: Pointer) -> None:
    """`read` the rows from `start` on, at most `BATCH` of them."""
    index = stack_array(np.int32, BATCH)
    for r in range(0, BATCH, LANES):
        store(index + r, iota() + (start + r))
    read_rows(rows, index, count, out)


@inline_function
def prefetch_rows(rows: DenseRows, index: Pointer, count: int) -> None:
    """Start loading the rows `index[:count]`, or the start of long ones."""
    length = min(rows.d * rows.column_step, 8 * CACHE_LINE)
    if count <= 0 or rows.packed <= 0 or (index[count - 1] - index[0]) * rows.row_step < count * CACHE_LINE // 2:
        return  # the CPU foresees rows that lie so close
    for offset in range(0, length + CACHE_LINE - 1, CACHE_LINE):
        start = rows.address + min(offset, length - 1)
        for r in range(count):
            prefetch(start + index[r] * rows.row_step)


@inline_function
def squared_distance(row: Pointer, center: Pointer, scale: Pointer, d: int) -> float:
    """The squared distance, `(((row - center) * scale) ** 2).sum()`, added in the order that NumPy adds a short row."""
    result, whole = 0.0, d & -8
    if whole:
        sums = splat(0.0, 8)
        for f in range(0, whole, 8):
            apart = (load(row + f, 8) - load(center + f, 8)) * load(scale + f, 8)
            sums += apart * apart
        result = reduce_add(sums)
    for f in range(whole, d):
        gap = (row[f] - center[f]) * scale[f]
        result += gap * gap
    return result
