"""Reading dense rows where they lie, and the direct float64 distance that defines every label."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numpy.typing import NDArray

from kentroid.kernels.runtime.intrinsics import (
    CACHE_LINE,
    I32,
    I64,
    Emitter,
    Pointer,
    intrinsic,
    llvm_type,
    pointer,
    prefetch,
    stack_array,
)
from kentroid.kernels.runtime.jit import FEATURES, LANES, device_function, inline_function
from kentroid.kernels.runtime.simd import VectorType, converted, iota, load, reduce_add, shuffle, splat, store, where

# The type is a run-time value, so that one compilation serves them all, in any layout.
DTYPES = tuple(np.dtype(code) for code in ("f8", "f4", "u1", "f2", "i1", "u2", "i2", "u4", "i4", "u8", "i8"))
ACROSS = 3  # how many of them `fetch_across` knows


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
    factors: NDArray[np.float64]  # (n,) to multiply each row by, or empty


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


def _from_half(b: Any, bits: Any) -> Any:
    width = bits.type.count
    singles = ir.VectorType(ir.FloatType(), width)
    if FEATURES & {"f16c", "neon"}:
        return b.fpext(b.bitcast(bits, ir.VectorType(ir.HalfType(), width)), singles)
    words = ir.VectorType(I32, width)
    moved = b.and_(b.shl(b.sext(bits, words), words([13] * width)), words([0x8FFFE000] * width))
    special = b.icmp_unsigned(">=", b.and_(moved, words([0x0FFFE000] * width)), words([0x0F800000] * width))
    finite = b.fmul(b.bitcast(moved, singles), singles([2.0**112] * width))
    return b.select(special, b.bitcast(b.or_(moved, words([0x7F800000] * width)), singles), finite)


def _by_kind(b: Any, which: Any, kinds: int, emit: Callable[[Any], list[Any]]) -> list[Any]:
    """The values of `emit(dtype)` for one of the first `kinds`, chosen at run time.

    It is a chain of tests, commonest first, which the CPU predicts better than a jump table.
    """
    done, found = b.append_basic_block(), []
    for code in range(kinds):
        here, other = b.append_basic_block(), b.append_basic_block()
        b.cbranch(b.icmp_signed("<=", which, I64(code)) if code + 1 < kinds else ir.IntType(1)(1), here, other)
        b.position_at_end(here)
        found.append((emit(DTYPES[code]), b.block))
        b.branch(done)
        b.position_at_end(other)
    b.unreachable()
    b.position_at_end(done)
    results = [b.phi(value.type) for value in found[0][0]]
    for values, block in found:
        for result, value in zip(results, values, strict=True):
            result.add_incoming(value, block)
    return results


def _raw(b: Any, address: Any, dtype: np.dtype[Any], count: int) -> Any:
    element = types.int16 if dtype == np.float16 else from_dtype(dtype)
    return b.load(b.inttoptr(address, ir.VectorType(llvm_type(element), count).as_pointer()), align=1)


def _doubles(b: Any, raw: Any, dtype: np.dtype[Any]) -> Any:
    if dtype == np.float16:
        return converted(b, _from_half(b, raw), types.float32, types.float64)
    return converted(b, raw, from_dtype(dtype), types.float64)


@intrinsic
def fetch(address: Any, kind: Any, count: Any) -> Emitter:
    """`count` adjacent numbers of the given kind, as float64."""
    width = count.literal_value

    def emit(b: Any, at: Any, which: Any, _: Any) -> Any:
        return _by_kind(b, which, len(DTYPES), lambda dtype: [_doubles(b, _raw(b, at, dtype, width), dtype)])[0]

    return VectorType(types.float64, width), emit


@intrinsic
def fetch_across(address: Any, step: Any, index: Any, kind: Any) -> Emitter:
    """Four adjacent columns of the `LANES` rows at `address + index[r] * step`, each as a float64 vector."""
    result = types.UniTuple(VectorType(types.float64, LANES), 4)

    def joined(b: Any, pieces: list[Any]) -> Any:
        if len(pieces) == 1:
            return pieces[0]
        left, right = joined(b, pieces[: len(pieces) // 2]), joined(b, pieces[len(pieces) // 2 :])
        return shuffle(b, left, right, range(2 * left.type.count))

    def mixed(b: Any, x: Any, y: Any, order: tuple[int, ...]) -> Any:
        return shuffle(b, x, y, (four + at % 4 + at // 4 * LANES for four in range(0, LANES, 4) for at in order))

    def emit(b: Any, start: Any, stride: Any, at: Any, which: Any) -> Any:
        def columns(dtype: np.dtype[Any]) -> list[Any]:
            numbers = [b.zext(b.load(b.gep(at, [I32(r)])), I64) for r in range(LANES)]
            rows = [_raw(b, b.add(start, b.mul(number, stride)), dtype, 4) for number in numbers]
            w, x, y, z = (joined(b, rows[r::4]) for r in range(4))
            halves = [(mixed(b, w, x, order), mixed(b, y, z, order)) for order in ((0, 4, 1, 5), (2, 6, 3, 7))]
            found = [mixed(b, *half, order) for half in halves for order in ((0, 1, 4, 5), (2, 3, 6, 7))]
            return [_doubles(b, column, dtype) for column in found]

        return b.context.make_tuple(b, result, _by_kind(b, which, ACROSS, columns))

    return result, emit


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
                store(row + f, fetch(at + f * column_step, kind, 8))
            store(row + last, where(real, fetch(at + last * column_step, kind, 8), 0.0))
        else:
            store(row + last, splat(0.0, 8))
            for f in range(d):
                row[f] = fetch(at + f * column_step, kind, 1)[0]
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
