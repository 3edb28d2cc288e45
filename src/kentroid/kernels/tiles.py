"""The product tiles: all that differs between the precisions in which the wide screen can multiply.

A tile is named by the type of its packed rows. Four bytes of a row, a word, hold 1, 2 or 4 columns; one instruction
multiplies a word by the same columns of `LANES` centres, and adds up the products for each.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from kentroid.kernels.runtime.intrinsics import I32, Emitter, call, intrinsic, llvm_type
from kentroid.kernels.runtime.jit import FEATURES, LANES
from kentroid.kernels.runtime.simd import VectorType, broadcast, converted

_BITS = 32 * LANES
_VNNI = "avx512vnni" in FEATURES or ("avxvnni" in FEATURES and LANES < 16)
_PAIRS = {
    16: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512"),
    8: ("avx2", "llvm.x86.avx2.pmadd.wd"),
    4: ("sse2", "llvm.x86.sse2.pmadd.wd"),
}[LANES]

# The tiles that this CPU has instructions for. Rows are stored as uint8 because VNNI wants one side unsigned.
TILES = {
    name: np.dtype(code)
    for name, code, runs in [("float32", "f4", True), ("int16", "i2", _PAIRS[0] in FEATURES), ("int8", "u1", _VNNI)]
    if runs
}
_SUMS = ir.VectorType(I32, LANES)


@intrinsic
def tile_facts(packed: Any) -> Emitter:
    """The columns in a word, the largest whole number stored (0 for floats), and what is added to each."""
    facts = {32: (1, 0, 0), 16: (2, 32767, 0), 8: (4, 127, 128)}[packed.dtype.bitwidth]
    result = types.UniTuple(types.int64, 3)
    return result, lambda b, _: b.context.make_tuple(b, result, [ir.IntType(64)(fact) for fact in facts])


@intrinsic
def encode(packed: Any, vector: Any) -> Emitter:
    """Store float32 lanes, which for an integer tile are whole numbers in its range."""

    def emit(b: Any, at: Any, value: Any) -> None:
        if packed.dtype != types.float32:
            value = converted(b, converted(b, value, types.float32, types.int32), types.int32, packed.dtype)
        b.store(value, b.bitcast(at, value.type.as_pointer()), align=1)

    return types.void, emit


@intrinsic
def multiply_add(sums: Any, words: Any, packed: Any) -> Emitter:
    """Add the products of the word at `packed` with each of the centres' `words`. Floats travel as their bits."""

    def emit(b: Any, total: Any, centers: Any, at: Any) -> Any:
        row = broadcast(b, b.load(b.bitcast(at, I32.as_pointer()), align=1), LANES)
        if packed.dtype == types.float32:
            floats = ir.VectorType(ir.FloatType(), LANES)
            operands = (b.bitcast(x, floats) for x in (centers, row, total))
            return b.bitcast(call(b, f"llvm.fmuladd.v{LANES}f32", floats, *operands), _SUMS)
        if _VNNI:
            kind = "busd" if packed.dtype == types.uint8 else "wssd"
            return call(b, f"llvm.x86.avx512.vpdp{kind}.{_BITS}", _SUMS, total, row, centers)
        halves = ir.VectorType(ir.IntType(16), 2 * LANES)
        return b.add(total, call(b, _PAIRS[1], _SUMS, b.bitcast(row, halves), b.bitcast(centers, halves)))

    return sums, emit


@intrinsic
def products(sums: Any, packed: Any) -> Emitter:
    """Finished sums, as float32."""
    result = VectorType(types.float32, LANES)
    return result, lambda b, x, _: (b.bitcast if packed.dtype == types.float32 else b.sitofp)(x, llvm_type(result))
