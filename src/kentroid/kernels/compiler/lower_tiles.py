"""LLVM IR for the matrix-product tiles that `runtime/tiles.py` declares."""

from typing import Any

from llvmlite import ir
from numba.core import types

from kentroid.kernels.compiler.lower_simd import VectorType, store_unaligned
from kentroid.kernels.compiler.registry import I32, I64, Lowering, broadcast, call, convert_lanes, lowers
from kentroid.kernels.runtime import tiles
from kentroid.kernels.runtime.target import LANES

_WORDS = ir.VectorType(I32, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT16_PAIRS = ir.VectorType(ir.IntType(16), 2 * LANES)
_PMADDWD = {16: "llvm.x86.avx512.pmaddw.d.512", 8: "llvm.x86.avx2.pmadd.wd", 4: "llvm.x86.sse2.pmadd.wd"}[LANES]


def _constant(value: int) -> Lowering:
    return types.int64, lambda *_: I64(value)


@lowers(tiles.columns_per_word)
def _columns_per_word(packed: Any) -> Lowering:
    return _constant(32 // packed.dtype.bitwidth)


@lowers(tiles.largest_level)
def _largest_level(packed: Any) -> Lowering:
    return _constant({types.float32: 0, types.int16: 32767, types.uint8: 127}[packed.dtype])


@lowers(tiles.zero_point)
def _zero_point(packed: Any) -> Lowering:
    return _constant(128 if packed.dtype == types.uint8 else 0)


@lowers(tiles.store_packed)
def _store_packed(packed: Any, values: Any) -> Lowering:
    def emit(builder: Any, address: Any, vector: Any) -> None:
        if packed.dtype != types.float32:
            vector = convert_lanes(builder, vector, types.float32, types.int32)
            vector = convert_lanes(builder, vector, types.int32, packed.dtype)
        store_unaligned(builder, address, vector)

    return types.void, emit


def _emit_dot_products(builder: Any, dtype: Any, totals: Any, centers: Any, row: Any) -> Any:
    if dtype == types.float32:
        operands = (builder.bitcast(vector, _FLOATS) for vector in (centers, row, totals))
        return builder.bitcast(call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, *operands), _WORDS)
    if tiles.HAS_VNNI:
        instruction = "vpdpbusd" if dtype == types.uint8 else "vpdpwssd"
        return call(builder, f"llvm.x86.avx512.{instruction}.{32 * LANES}", _WORDS, totals, row, centers)
    operands = (builder.bitcast(vector, _INT16_PAIRS) for vector in (row, centers))
    return builder.add(totals, call(builder, _PMADDWD, _WORDS, *operands))


@lowers(tiles.dot_accumulate)
def _dot_accumulate(sums: Any, words: Any, packed: Any) -> Lowering:
    def emit(builder: Any, totals: Any, centers: Any, address: Any) -> Any:
        row = broadcast(builder, builder.load(builder.bitcast(address, I32.as_pointer()), align=1), LANES)
        return _emit_dot_products(builder, packed.dtype, totals, centers, row)

    return sums, emit


@lowers(tiles.dot_accumulate_lanes)
def _dot_accumulate_lanes(sums: Any, words: Any, packed: Any) -> Lowering:
    def emit(builder: Any, totals: Any, centers: Any, address: Any) -> Any:
        row = builder.load(builder.bitcast(address, _WORDS.as_pointer()), align=1)
        return _emit_dot_products(builder, packed.dtype, totals, centers, row)

    return sums, emit


@lowers(tiles.sums_as_float32)
def _sums_as_float32(sums: Any, packed: Any) -> Lowering:
    def emit(builder: Any, totals: Any, _: Any) -> Any:
        return builder.bitcast(totals, _FLOATS) if packed.dtype == types.float32 else builder.sitofp(totals, _FLOATS)

    return VectorType(types.float32, LANES), emit
