"""Numba's type for SIMD vectors, and LLVM IR for the operations that `runtime/simd.py` declares."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import models, register_model

from kentroid.kernels.compiler.registry import (
    I8,
    I32,
    I64,
    Definition,
    Lowering,
    broadcast,
    call,
    convert_lanes,
    llvm_type,
    lowers,
    register,
    shuffle,
)
from kentroid.kernels.runtime import simd
from kentroid.kernels.runtime.target import FEATURES, LANES

# For each width, the feature and the instruction that permute 32-bit lanes. LLVM does not find them by itself.
_PERMUTES = {16: ("avx512f", "llvm.x86.avx512.permvar.si.512"), 8: ("avx2", "llvm.x86.avx2.permd")}


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element = element
        self.width = width
        super().__init__(f"{element}x{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager[vector.element].get_value_type(), vector.width))


# Operations that work lane by lane.


def _lanewise(emit: Callable[..., Any], gives_mask: bool = False) -> Definition:
    """Define an operation by `emit(builder, element type, *vectors)`. Scalar arguments are broadcast first."""

    def define(*argument_types: Any) -> Lowering:
        vectors = [argument for argument in argument_types if isinstance(argument, VectorType)]
        if not vectors:
            return None
        shape = next((vector for vector in vectors if vector.element != types.boolean), vectors[0])

        def as_vector(builder: Any, argument_type: Any, value: Any) -> Any:
            if isinstance(argument_type, VectorType):
                return value
            return broadcast(builder, builder.context.cast(builder, value, argument_type, shape.element), shape.width)

        def emit_on_vectors(builder: Any, *values: Any) -> Any:
            operands = [as_vector(builder, *pair) for pair in zip(argument_types, values, strict=True)]
            return emit(builder, shape.element, *operands)

        return VectorType(types.boolean, shape.width) if gives_mask else shape, emit_on_vectors

    return define


def _compare(builder: Any, element: Any, relation: str, x: Any, y: Any) -> Any:
    instruction = builder.fcmp_ordered if isinstance(element, types.Float) else builder.icmp_signed
    return instruction(relation, x, y)


def _arithmetic(instruction: str) -> Definition:
    """An instruction such as "add", which for floats is "fadd"."""

    def emit(builder: Any, element: Any, x: Any, y: Any) -> Any:
        return getattr(builder, f"f{instruction}" if isinstance(element, types.Float) else instruction)(x, y)

    return _lanewise(emit)


def _comparison(relation: str) -> Definition:
    return _lanewise(lambda builder, element, x, y: _compare(builder, element, relation, x, y), gives_mask=True)


def _select_if(relation: str) -> Definition:
    return _lanewise(lambda builder, element, x, y: builder.select(_compare(builder, element, relation, x, y), x, y))


def _float_intrinsic(name: str) -> Definition:
    def emit(builder: Any, element: Any, *operands: Any) -> Any:
        vector = operands[0].type
        return call(builder, f"llvm.{name}.v{vector.count}f{element.bitwidth}", vector, *operands)

    return _lanewise(emit)


def _extract_lane(vector: Any, lane: Any) -> Lowering:
    if not isinstance(vector, VectorType):
        return None
    return vector.element, lambda builder, value, index: builder.extract_element(value, index)


_BINARY_OPERANDS = ([VectorType, VectorType], [VectorType, types.Number], [types.Number, VectorType])
for _operators, _define in [
    ((operator.add, operator.iadd), _arithmetic("add")),
    ((operator.sub, operator.isub), _arithmetic("sub")),
    ((operator.mul, operator.imul), _arithmetic("mul")),
    ((operator.truediv,), _arithmetic("div")),
    ((operator.and_, operator.iand), _arithmetic("and_")),
    ((operator.or_, operator.ior), _arithmetic("or_")),
    ((operator.lt,), _comparison("<")),
    ((operator.le,), _comparison("<=")),
    ((operator.gt,), _comparison(">")),
    ((operator.eq,), _comparison("==")),
    ((operator.ne,), _comparison("!=")),
]:
    for _operator in _operators:
        register(_operator, _define, _BINARY_OPERANDS)
register(operator.invert, _lanewise(lambda builder, _, x: builder.not_(x)), [[VectorType]])
register(abs, _float_intrinsic("fabs"), [[VectorType]])
register(operator.getitem, _extract_lane, [[VectorType, types.Integer]])

lowers(simd.vmin)(_select_if("<"))
lowers(simd.vmax)(_select_if(">"))
lowers(simd.fma)(_float_intrinsic("fmuladd"))
lowers(simd.rint)(_float_intrinsic("rint"))
lowers(simd.where)(_lanewise(lambda builder, _, mask, x, y: builder.select(mask, x, y)))


@lowers(simd.sqrt)
def _sqrt(x: Any) -> Lowering:
    if isinstance(x, types.Float):
        return x, lambda builder, value: call(builder, f"llvm.sqrt.f{x.bitwidth}", value.type, value)
    return _float_intrinsic("sqrt")(x)


# Making and converting vectors.


def _width(literal: Any) -> int:
    return LANES if literal is None else int(literal.literal_value)


@lowers(simd.splat)
def _splat(scalar: Any, width: Any = None) -> Lowering:
    result = VectorType(types.unliteral(scalar), _width(width))
    return result, lambda builder, value, *_: broadcast(builder, value, result.width)


@lowers(simd.iota)
def _iota(width: Any = None) -> Lowering:
    result = VectorType(types.int32, _width(width))
    return result, lambda *_: llvm_type(result)(list(range(result.width)))


@lowers(simd.convert)
def _convert(vector: Any, element: Any) -> Lowering:
    result = VectorType(element.dtype, vector.width)
    return result, lambda builder, value, _: convert_lanes(builder, value, vector.element, result.element)


@lowers(simd.halves)
def _halves(vector: Any) -> Lowering:
    half = vector.width // 2
    result = types.UniTuple(VectorType(vector.element, half), 2)

    def emit(builder: Any, value: Any) -> Any:
        parts = [shuffle(builder, value, value, range(start, start + half)) for start in (0, half)]
        return builder.context.make_tuple(builder, result, parts)

    return result, emit


@lowers(simd.bitcast)
def _bitcast(vector: Any, element: Any) -> Lowering:
    result = VectorType(element.dtype, vector.width)
    return result, lambda builder, value, _: builder.bitcast(value, llvm_type(result))


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


@lowers(simd.movemask)
def _movemask(mask: Any) -> Lowering:
    return types.int64, _mask_bits


def _emit_permute(builder: Any, vector: Any, index: Any) -> Any:
    width = vector.type.count
    feature, instruction = _PERMUTES.get(width, ("", ""))
    if feature in FEATURES:
        permuted = call(builder, instruction, index.type, builder.bitcast(vector, index.type), index)
        return builder.bitcast(permuted, vector.type)
    index = builder.and_(index, index.type([width - 1] * width))
    result = vector
    for lane in map(I32, range(width)):
        value = builder.extract_element(vector, builder.extract_element(index, lane))
        result = builder.insert_element(result, value, lane)
    return result


@lowers(simd.permute)
def _permute(vector: Any, index: Any) -> Lowering:
    return vector, _emit_permute


@lowers(simd.transpose)
def _transpose(vectors: Any) -> Lowering:
    width = vectors.dtype.width

    def emit(builder: Any, array: Any) -> None:
        addresses = [builder.gep(array, [I32(r)]) for r in range(width)]
        rows = [builder.load(address) for address in addresses]
        for size in (1 << level for level in range(width.bit_length() - 1)):  # swap blocks of this size, pair by pair
            low_halves = [width + lane - size if lane & size else lane for lane in range(width)]
            high_halves = [lane + size for lane in low_halves]
            rows = [
                shuffle(builder, rows[r & ~size], rows[r | size], high_halves if r & size else low_halves)
                for r in range(width)
            ]
        for address, row in zip(addresses, rows, strict=True):
            builder.store(row, address)

    return types.void, emit


# Reductions across lanes.


def _reduction(combine: Definition) -> Definition:
    def define(vector: Any) -> Lowering:
        lowering = combine(vector, vector)
        assert lowering is not None
        _, emit_combine = lowering

        def emit(builder: Any, value: Any) -> Any:
            for level in range(vector.width.bit_length() - 1):
                partners = shuffle(builder, value, value, (lane ^ (1 << level) for lane in range(vector.width)))
                value = emit_combine(builder, value, partners)
            return builder.extract_element(value, I32(0))

        return vector.element, emit

    return define


lowers(simd.reduce_add)(_reduction(_arithmetic("add")))
lowers(simd.reduce_min)(_reduction(_select_if("<")))
lowers(simd.reduce_max)(_reduction(_select_if(">")))


def _reduce_each(builder: Any, arrays: Sequence[Any], width: int, combine: Callable[..., list[Any]]) -> list[Any]:
    """Reduce the lanes of `width` rows at once, as in a transpose, so that row r ends in lane r.

    A row has one vector in each of `arrays`. `combine(low, high)` merges two lists of such vectors lane by lane.
    """

    def merge(row: int, stride: int) -> list[Any]:
        """The rows `row::stride`, each reduced to `stride` adjacent lanes."""
        if stride == width:
            return [builder.load(builder.gep(array, [I32(row)])) for array in arrays]
        pairs = list(zip(merge(row, 2 * stride), merge(row + stride, 2 * stride), strict=True))
        low_halves = [width + lane - stride if lane & stride else lane for lane in range(width)]
        high_halves = [lane + stride for lane in low_halves]
        return combine(*([shuffle(builder, *pair, lanes) for pair in pairs] for lanes in (low_halves, high_halves)))

    return merge(0, 1)


def _reduction_of_each(combine: Definition) -> Definition:
    def define(vectors: Any) -> Lowering:
        lowering = combine(vectors.dtype, vectors.dtype)
        assert lowering is not None
        _, emit_combine = lowering

        def emit(builder: Any, array: Any) -> Any:
            def combine_halves(low: list[Any], high: list[Any]) -> list[Any]:
                return [emit_combine(builder, low[0], high[0])]

            return _reduce_each(builder, [array], vectors.dtype.width, combine_halves)[0]

        return vectors.dtype, emit

    return define


lowers(simd.reduce_add_each)(_reduction_of_each(_arithmetic("add")))
lowers(simd.reduce_max_each)(_reduction_of_each(_select_if(">")))


@lowers(simd.reduce_two_smallest)
def _reduce_two_smallest(firsts: Any, seconds: Any) -> Lowering:
    result = types.UniTuple(firsts.dtype, 2)

    def emit(builder: Any, *arrays: Any) -> Any:
        def select(relation: str, x: Any, y: Any) -> Any:
            return builder.select(builder.icmp_signed(relation, x, y), x, y)

        def combine_halves(low: list[Any], high: list[Any]) -> list[Any]:
            first = select("<", low[0], high[0])
            second = select("<", select(">", low[0], high[0]), select("<", low[1], high[1]))
            return [first, second]

        return builder.context.make_tuple(builder, result, _reduce_each(builder, arrays, LANES, combine_halves))

    return result, emit


# Loads and stores.


def store_unaligned(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


@lowers(simd.load)
def _load(start: Any, width: Any = None) -> Lowering:
    result = VectorType(start.dtype, _width(width))

    def emit(builder: Any, address: Any, *_: Any) -> Any:
        return builder.load(builder.bitcast(address, llvm_type(result).as_pointer()), align=1)

    return result, emit


@lowers(simd.store)
def _store(start: Any, vector: Any) -> Lowering:
    return (types.void, store_unaligned) if start.dtype == vector.element else None


@lowers(simd.masked_store)
def _masked_store(start: Any, vector: Any, mask: Any) -> Lowering:
    def emit(builder: Any, address: Any, value: Any, selected: Any) -> None:
        name = f"llvm.masked.store.v{vector.width}f{vector.element.bitwidth}.p0"
        alignment = I32(1)
        call(
            builder, name, ir.VoidType(), value, builder.bitcast(address, value.type.as_pointer()), alignment, selected
        )

    return types.void, emit


@lowers(simd.gather)
def _gather(table: Any, index: Any) -> Lowering:
    result = VectorType(table.dtype, index.width)

    def emit(builder: Any, start: Any, offsets: Any) -> Any:
        vector = llvm_type(result)(ir.Undefined)
        for lane in map(I32, range(index.width)):
            value = builder.load(builder.gep(start, [builder.extract_element(offsets, lane)]))
            vector = builder.insert_element(vector, value, lane)
        return vector

    return result, emit


@lowers(simd.scatter)
def _scatter(table: Any, index: Any, values: Any) -> Lowering:
    def emit(builder: Any, start: Any, offsets: Any, source: Any) -> None:
        # Four loads, then four stores: some CPUs hold a load back until every earlier store has its address.
        for first in range(0, LANES, 4):
            lanes = [I32(lane) for lane in range(first, first + 4)]
            pairs = [[builder.load(builder.gep(array, [lane])) for array in (offsets, source)] for lane in lanes]
            for offset, value in pairs:
                builder.store(value, builder.gep(start, [offset]))

    return types.void, emit


def _compress_with_avx512(builder: Any, address: Any, mask: Any, values: Any) -> Any:
    compressed = call(builder, "llvm.x86.avx512.mask.compress.v16i32", values.type, values, values, mask)
    store_unaligned(builder, address, compressed)
    return builder.ctpop(_mask_bits(builder, mask))


def _compress_with_table(builder: Any, address: Any, mask: Any, values: Any) -> Any:
    """Compress up to 8 lanes at a time, by a table that has the permutation for each mask."""
    width = min(LANES, 8)
    permutations = [bytes(lane for lane in range(width) if bits >> lane & 1) for bits in range(1 << width)]
    data = bytearray(b"".join(lanes.ljust(width, b"\0") for lanes in permutations))
    table = builder.context.insert_unique_const(builder.module, "permutations", ir.ArrayType(I8, len(data))(data))
    table = builder.bitcast(table, ir.VectorType(I8, width).as_pointer())
    all_bits = _mask_bits(builder, mask)
    count = I64(0)
    for first in range(0, LANES, width):
        bits = builder.and_(builder.lshr(all_bits, I64(first)), I64((1 << width) - 1))
        permutation = builder.zext(builder.load(builder.gep(table, [bits]), align=1), ir.VectorType(I32, width))
        compressed = _emit_permute(builder, shuffle(builder, values, values, range(first, first + width)), permutation)
        store_unaligned(builder, builder.gep(address, [count]), compressed)
        count = builder.add(count, builder.ctpop(bits))
    return count


@lowers(simd.compress_store)
def _compress_store(start: Any, mask: Any, vector: Any) -> Lowering:
    return types.int64, _compress_with_avx512 if LANES == 16 and "avx512f" in FEATURES else _compress_with_table
