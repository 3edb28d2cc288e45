"""LLVM IR for the loads that `runtime/loads.py` declares, whose dtype is known only at run time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype
from numba.core import types

from kentroid.kernels.compiler.lower_simd import VectorType
from kentroid.kernels.compiler.registry import (
    I1,
    I32,
    I64,
    Definition,
    Lowering,
    convert_lanes,
    llvm_type,
    lowers,
    shuffle,
)
from kentroid.kernels.runtime import loads
from kentroid.kernels.runtime.loads import COMMON_DTYPES, DTYPES, FLOAT32
from kentroid.kernels.runtime.target import FEATURES, LANES


def _switch_on_dtype(builder: Any, code: Any, dtypes: Sequence[Any], emit: Callable[[Any], list[Any]]) -> list[Any]:
    """The values of `emit(dtypes[code])`, for a `code` that is known at run time.

    This is a chain of tests, commonest dtype first, which the CPU predicts better than a jump table.
    """
    done = builder.append_basic_block()
    branches = []
    for position, dtype in enumerate(dtypes):
        matched = builder.append_basic_block()
        otherwise = builder.append_basic_block()
        is_last = position == len(dtypes) - 1
        builder.cbranch(I1(1) if is_last else builder.icmp_signed("<=", code, I64(position)), matched, otherwise)
        builder.position_at_end(matched)
        branches.append((emit(dtype), builder.block))
        builder.branch(done)
        builder.position_at_end(otherwise)
    builder.unreachable()
    builder.position_at_end(done)
    results = [builder.phi(value.type) for value in branches[0][0]]
    for values, block in branches:
        for result, value in zip(results, values, strict=True):
            result.add_incoming(value, block)
    return results


def _load_raw(builder: Any, address: Any, dtype: np.dtype[Any], width: int) -> Any:
    element = types.int16 if dtype == np.float16 else from_dtype(dtype)  # Numba has no float16
    return builder.load(builder.inttoptr(address, ir.VectorType(llvm_type(element), width).as_pointer()), align=1)


def _float16_to_float32(builder: Any, bits: Any) -> Any:
    width = bits.type.count
    floats = ir.VectorType(ir.FloatType(), width)
    if FEATURES & {"f16c", "neon"}:
        return builder.fpext(builder.bitcast(bits, ir.VectorType(ir.HalfType(), width)), floats)

    def constant(value: int) -> Any:
        return ir.VectorType(I32, width)([value] * width)

    # Shift the exponent and fraction into place. Multiplying by 2^(127 - 15) then corrects the exponent's bias.
    shifted = builder.shl(builder.sext(bits, ir.VectorType(I32, width)), constant(13))
    shifted = builder.and_(shifted, constant(0x8FFFE000))
    finite = builder.fmul(builder.bitcast(shifted, floats), floats([2.0**112] * width))
    is_inf_or_nan = builder.icmp_unsigned(">=", builder.and_(shifted, constant(0x0FFFE000)), constant(0x0F800000))
    inf_or_nan = builder.bitcast(builder.or_(shifted, constant(0x7F800000)), floats)
    return builder.select(is_inf_or_nan, inf_or_nan, finite)


def _to_float64(builder: Any, raw: Any, dtype: np.dtype[Any]) -> Any:
    if dtype == np.float16:
        return convert_lanes(builder, _float16_to_float32(builder, raw), types.float32, types.float64)
    return convert_lanes(builder, raw, from_dtype(dtype), types.float64)


def _load_as_float64(dtypes: Sequence[Any]) -> Definition:
    def define(address: Any, dtype_code: Any, width: Any) -> Lowering:
        result = VectorType(types.float64, width.literal_value)

        def emit(builder: Any, start: Any, code: Any, _: Any) -> Any:
            def load(dtype: np.dtype[Any]) -> list[Any]:
                return [_to_float64(builder, _load_raw(builder, start, dtype, result.width), dtype)]

            return _switch_on_dtype(builder, code, dtypes, load)[0]

        return result, emit

    return define


lowers(loads.load_any_dtype)(_load_as_float64(DTYPES))
lowers(loads.load_common_dtype)(_load_as_float64(DTYPES[:COMMON_DTYPES]))


@lowers(loads.load_float32)
def _load_float32(address: Any, width: Any) -> Lowering:
    result = VectorType(types.float32, width.literal_value)
    return result, lambda builder, start, _: _load_raw(builder, start, DTYPES[FLOAT32], result.width)


def _concatenate(builder: Any, vectors: list[Any]) -> Any:
    if len(vectors) == 1:
        return vectors[0]
    left = _concatenate(builder, vectors[: len(vectors) // 2])
    right = _concatenate(builder, vectors[len(vectors) // 2 :])
    return shuffle(builder, left, right, range(2 * left.type.count))


def _transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Turn `LANES` rows of 4 values into 4 columns, by the usual 4 x 4 transpose within each group of 4 lanes."""

    def interleave(x: Any, y: Any, order: tuple[int, ...]) -> Any:
        """In `order`, 0 to 3 are the lanes of a group of `x`, and 4 to 7 those of the same group of `y`."""
        lanes = (group + lane % 4 + lane // 4 * LANES for group in range(0, LANES, 4) for lane in order)
        return shuffle(builder, x, y, lanes)

    row0, row1, row2, row3 = (_concatenate(builder, rows[r::4]) for r in range(4))
    halves = [(interleave(row0, row1, order), interleave(row2, row3, order)) for order in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [interleave(*half, order) for half in halves for order in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _load_columns(builder: Any, addresses: Any, offset: Any, dtype: np.dtype[Any]) -> list[Any]:
    starts = [builder.add(builder.load(builder.gep(addresses, [I32(r)])), offset) for r in range(LANES)]
    return _transpose(builder, [_load_raw(builder, start, dtype, 4) for start in starts])


@lowers(loads.load_transposed)
def _load_transposed(addresses: Any, offset: Any, dtype_code: Any) -> Lowering:
    result = types.UniTuple(VectorType(types.float64, LANES), 4)

    def emit(builder: Any, starts: Any, skip: Any, code: Any) -> Any:
        def load(dtype: np.dtype[Any]) -> list[Any]:
            return [_to_float64(builder, column, dtype) for column in _load_columns(builder, starts, skip, dtype)]

        columns = _switch_on_dtype(builder, code, DTYPES[:COMMON_DTYPES], load)
        return builder.context.make_tuple(builder, result, columns)

    return result, emit


@lowers(loads.load_transposed_float32)
def _load_transposed_float32(addresses: Any, offset: Any) -> Lowering:
    result = types.UniTuple(VectorType(types.float32, LANES), 4)

    def emit(builder: Any, starts: Any, skip: Any) -> Any:
        return builder.context.make_tuple(builder, result, _load_columns(builder, starts, skip, DTYPES[FLOAT32]))

    return result, emit
