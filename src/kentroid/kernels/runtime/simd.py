"""A vector type for Numba, on portable LLVM vectors: AVX-512, AVX2 or NEON, whichever the CPU has.

Arithmetic and comparison operators work lane by lane, and a scalar operand stands for every lane. Nothing is fused or
reordered unless the code says so.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from kentroid.kernels.runtime.intrinsics import I8, I32, I64, Emitter, call, intrinsic, llvm_type, register
from kentroid.kernels.runtime.jit import FEATURES, LANES

Vector = Any

_PERMUTES = {16: ("avx512f", "llvm.x86.avx512.permvar.si.512"), 8: ("avx2", "llvm.x86.avx2.permd")}


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"{element}x{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.element].get_value_type(), kind.width))


def shuffle(b: Any, first: Any, second: Any, lanes: Any) -> Any:
    order = list(lanes)
    return b.shuffle_vector(first, second, ir.VectorType(I32, len(order))(order))


def broadcast(b: Any, scalar: Any, width: int) -> Any:
    one = b.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, I32(0))
    return shuffle(b, one, one, [0] * width)


def converted(b: Any, value: Any, source: Any, target: Any) -> Any:
    """Convert each lane between two of Numba's number types."""
    result = ir.VectorType(llvm_type(target), value.type.count)
    grows = target.bitwidth > source.bitwidth
    if source == target:
        return value
    if isinstance(source, types.Float):
        return (b.fptosi if isinstance(target, types.Integer) else b.fpext if grows else b.fptrunc)(value, result)
    if isinstance(target, types.Float):
        return (b.sitofp if source.signed else b.uitofp)(value, result)
    return (b.trunc if not grows else b.sext if source.signed else b.zext)(value, result)


def _lanewise(emit: Callable[..., Any], compares: bool = False) -> Callable[..., Emitter]:
    """Define an operation from `emit(builder, element type, *vectors)`, spreading any scalar arguments."""

    def define(*kinds: Any) -> Emitter:
        vectors = [kind for kind in kinds if isinstance(kind, VectorType)]
        if not vectors:
            return None
        shape = next((kind for kind in vectors if kind.element != types.boolean), vectors[0])

        def spread_and_emit(b: Any, *values: Any) -> Any:
            operands = [
                value if kind in vectors else broadcast(b, b.context.cast(b, value, kind, shape.element), shape.width)
                for kind, value in zip(kinds, values, strict=True)
            ]
            return emit(b, shape.element, *operands)

        return VectorType(types.boolean, shape.width) if compares else shape, spread_and_emit

    return define


def _compare(b: Any, element: Any, sign: str, left: Any, right: Any) -> Any:
    return (b.fcmp_ordered if isinstance(element, types.Float) else b.icmp_signed)(sign, left, right)


def _arithmetic(whole: str, real: str) -> Callable[..., Emitter]:
    return _lanewise(lambda b, element, x, y: getattr(b, real if isinstance(element, types.Float) else whole)(x, y))


def _comparison(sign: str) -> Callable[..., Emitter]:
    return _lanewise(lambda b, element, x, y: _compare(b, element, sign, x, y), compares=True)


def _extreme(sign: str) -> Callable[..., Emitter]:
    return _lanewise(lambda b, element, x, y: b.select(_compare(b, element, sign, x, y), x, y))


def _builtin(name: str) -> Callable[..., Emitter]:
    return _lanewise(
        lambda b, element, *x: call(b, f"llvm.{name}.v{x[0].type.count}f{element.bitwidth}", x[0].type, *x)
    )


_PAIRS = ([VectorType, VectorType], [VectorType, types.Number], [types.Number, VectorType])
for _keys, _define in [
    ((operator.add, operator.iadd), _arithmetic("add", "fadd")),
    ((operator.sub, operator.isub), _arithmetic("sub", "fsub")),
    ((operator.mul, operator.imul), _arithmetic("mul", "fmul")),
    ((operator.and_, operator.iand), _arithmetic("and_", "")),
    ((operator.or_, operator.ior), _arithmetic("or_", "")),
    ((operator.lt,), _comparison("<")),
    ((operator.le,), _comparison("<=")),
    ((operator.gt,), _comparison(">")),
    ((operator.eq,), _comparison("==")),
    ((operator.ne,), _comparison("!=")),
]:
    for _key in _keys:
        register(_key, _define, *_PAIRS)
register(operator.invert, _lanewise(lambda b, _, x: b.not_(x)), [VectorType])
register(abs, _builtin("fabs"), [VectorType])
register(
    operator.getitem,
    lambda v, _: (v.element, lambda b, x, lane: b.extract_element(x, lane)) if isinstance(v, VectorType) else None,
    [VectorType, types.Integer],
)

vmin = intrinsic(_extreme("<"))  # of two vectors; the second where either is NaN
vmax = intrinsic(_extreme(">"))
fma = intrinsic(_builtin("fmuladd"))
sqrt = intrinsic(_builtin("sqrt"))
rint = intrinsic(_builtin("rint"))
where = intrinsic(_lanewise(lambda b, _, mask, x, y: b.select(mask, x, y)))


def _width(count: Any) -> int:
    return LANES if count is None else int(count.literal_value)


@intrinsic
def load(start: Any, count: Any = None) -> Emitter:
    """The next `count` elements, by default `LANES`."""
    result = VectorType(start.dtype, _width(count))
    return result, lambda b, at, *_: b.load(b.bitcast(at, llvm_type(result).as_pointer()), align=1)


@intrinsic
def store(start: Any, vector: Any) -> Emitter:
    if start.dtype != vector.element:
        return None
    return types.void, lambda b, at, value: b.store(value, b.bitcast(at, value.type.as_pointer()), align=1)


@intrinsic
def masked_store(start: Any, vector: Any, mask: Any) -> Emitter:
    """Store the lanes that `mask` picks, and touch no other memory."""

    def emit(b: Any, at: Any, value: Any, chosen: Any) -> None:
        name = f"llvm.masked.store.v{vector.width}f{vector.element.bitwidth}.p0"
        call(b, name, ir.VoidType(), value, b.bitcast(at, value.type.as_pointer()), I32(1), chosen)

    return types.void, emit


@intrinsic
def splat(scalar: Any, count: Any = None) -> Emitter:
    return VectorType(types.unliteral(scalar), _width(count)), lambda b, x, *_: broadcast(b, x, _width(count))


@intrinsic
def iota(count: Any = None) -> Emitter:
    width = _width(count)
    return VectorType(types.int32, width), lambda *_: ir.VectorType(I32, width)(list(range(width)))


@intrinsic
def convert(vector: Any, target: Any) -> Emitter:
    """Each lane as another type of number, given as its class or as a pointer to it."""
    return VectorType(target.dtype, vector.width), lambda b, x, _: converted(b, x, vector.element, target.dtype)


@intrinsic
def bitcast(vector: Any, target: Any) -> Emitter:
    """The same bits as another type of the same size."""
    result = VectorType(target.dtype, vector.width)
    return result, lambda b, x, _: b.bitcast(x, llvm_type(result))


@intrinsic
def movemask(mask: Any) -> Emitter:
    """A comparison's result as an integer, lane 0 lowest."""
    return types.int64, lambda b, x: b.zext(b.bitcast(x, ir.IntType(mask.width)), I64)


def _folding(combine: Callable[..., Emitter]) -> Callable[..., Emitter]:
    def define(vector: Any) -> Emitter:
        step = combine(vector, vector)
        assert step is not None

        def emit(b: Any, x: Any) -> Any:
            for level in range(vector.width.bit_length() - 1):  # neighbours first, as NumPy adds its partial sums
                x = step[1](b, x, shuffle(b, x, x, (lane ^ (1 << level) for lane in range(vector.width))))
            return b.extract_element(x, I32(0))

        return vector.element, emit

    return define


reduce_add = intrinsic(_folding(_arithmetic("add", "fadd")))
reduce_min = intrinsic(_folding(_extreme("<")))
reduce_max = intrinsic(_folding(_extreme(">")))


@intrinsic
def two_smallest(firsts: Any, seconds: Any) -> Emitter:
    """Given each lane's two smallest integers for `LANES` rows, the two smallest of each row: row r in lane r.

    Folding rows into each other as they halve costs a few instructions a row, where each row alone would take 20.
    """

    def emit(b: Any, first_at: Any, second_at: Any) -> Any:
        def low(x: Any, y: Any) -> Any:
            return b.select(b.icmp_signed("<", x, y), x, y)

        def fold(row: int, half: int) -> list[Any]:
            if half == LANES:
                return [b.load(b.gep(at, [I32(row)])) for at in (first_at, second_at)]
            near = [LANES + lane - half if lane & half else lane for lane in range(LANES)]
            sides = list(zip(fold(row, 2 * half), fold(row + half, 2 * half), strict=True))
            x, x2 = (shuffle(b, *side, near) for side in sides)
            y, y2 = (shuffle(b, *side, (lane + half for lane in near)) for side in sides)
            return [low(x, y), low(b.select(b.icmp_signed(">", x, y), x, y), low(x2, y2))]

        return b.context.make_tuple(b, types.UniTuple(firsts.dtype, 2), fold(0, 1))

    return types.UniTuple(firsts.dtype, 2), emit


def _picked(b: Any, x: Any, index: Any) -> Any:
    width = x.type.count
    feature, name = _PERMUTES.get(width, ("", ""))
    if feature in FEATURES:  # LLVM does not find these in the portable form
        return b.bitcast(call(b, name, index.type, b.bitcast(x, index.type), index), x.type)
    index, result = b.and_(index, index.type([width - 1] * width)), x
    for lane in map(I32, range(width)):
        result = b.insert_element(result, b.extract_element(x, b.extract_element(index, lane)), lane)
    return result


@intrinsic
def permute(vector: Any, lanes: Any) -> Emitter:
    """`vector[lanes % LANES]`, which is one instruction."""
    return vector, _picked


@intrinsic
def gather(table: Any, index: Any) -> Emitter:
    """`table[index]` for a vector of indices."""
    kind = VectorType(table.dtype, index.width)

    def emit(b: Any, start: Any, at: Any) -> Any:
        result = llvm_type(kind)(ir.Undefined)
        for lane in map(I32, range(index.width)):
            result = b.insert_element(result, b.load(b.gep(start, [b.extract_element(at, lane)])), lane)
        return result

    return kind, emit


@intrinsic
def scatter(table: Any, index: Any, values: Any) -> Emitter:
    """`table[index[r]] = values[r]` for `LANES` indices and values in memory."""

    def emit(b: Any, start: Any, at: Any, given: Any) -> None:
        for four in range(0, LANES, 4):  # loads first: some CPUs hold a load back until earlier stores have addresses
            pairs = [[b.load(b.gep(line, [I32(four + r)])) for line in (at, given)] for r in range(4)]
            for place, value in pairs:
                b.store(value, b.gep(start, [place]))

    return types.void, emit


@intrinsic
def compress_store(out: Any, mask: Any, vector: Any) -> Emitter:
    """Write the int32 lanes that `mask` picks, and return how many. It may overwrite `LANES` in all."""
    width = min(LANES, 8)

    def compress(b: Any, at: Any, chosen: Any, values: Any) -> Any:
        packed = call(b, "llvm.x86.avx512.mask.compress.v16i32", values.type, values, values, chosen)
        b.store(packed, b.bitcast(at, packed.type.as_pointer()), align=4)
        return b.ctpop(b.zext(b.bitcast(chosen, ir.IntType(16)), I64))

    def look_up(b: Any, at: Any, chosen: Any, values: Any) -> Any:
        lists = [bytes(lane for lane in range(width) if bits >> lane & 1) for bits in range(1 << width)]
        data = bytearray(b"".join(lanes.ljust(width, b"\0") for lanes in lists))
        table = b.context.insert_unique_const(b.module, "lane_lists", ir.ArrayType(I8, len(data))(data))
        table = b.bitcast(table, ir.VectorType(I8, width).as_pointer())
        every, count = b.zext(b.bitcast(chosen, ir.IntType(LANES)), I64), I64(0)
        for skip in range(0, LANES, width):
            bits = b.and_(b.lshr(every, I64(skip)), I64((1 << width) - 1))
            lanes = b.zext(b.load(b.gep(table, [bits]), align=1), ir.VectorType(I32, width))
            packed = _picked(b, shuffle(b, values, values, range(skip, skip + width)), lanes)
            b.store(packed, b.bitcast(b.gep(at, [count]), packed.type.as_pointer()), align=4)
            count = b.add(count, b.ctpop(bits))
        return count

    return types.int64, compress if LANES == 16 and "avx512f" in FEATURES else look_up
