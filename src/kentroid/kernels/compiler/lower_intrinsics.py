"""LLVM IR for the operations that `runtime/intrinsics.py` declares, and for pointer arithmetic."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from kentroid.kernels.compiler.registry import I1, I8, I32, I64, Lowering, call, llvm_type, lowers, register
from kentroid.kernels.runtime import intrinsics
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.loader import YIELD_SYMBOL

JOB_FUNCTION = ir.FunctionType(ir.VoidType(), [I64])


@lowers(intrinsics.pointer)
def _pointer(array: Any) -> Lowering:
    def emit(builder: Any, value: Any) -> Any:
        return builder.context.make_array(array)(builder.context, builder, value).data

    return types.CPointer(array.dtype), emit


@lowers(intrinsics.address_of)
def _address_of(start: Any) -> Lowering:
    return types.int64, lambda builder, value: builder.ptrtoint(value, I64)


@lowers(intrinsics.cast_pointer)
def _cast_pointer(start: Any, element: Any) -> Lowering:
    result = types.CPointer(element.dtype)
    return result, lambda builder, value, _: builder.bitcast(value, llvm_type(result))


@lowers(intrinsics.aligned)
def _aligned(start: Any, element: Any) -> Lowering:
    result = types.CPointer(element.dtype)

    def emit(builder: Any, value: Any, _: Any) -> Any:
        padding = builder.and_(builder.neg(builder.ptrtoint(value, I64)), I64(CACHE_LINE - 1))
        first_byte = builder.gep(builder.bitcast(value, I8.as_pointer()), [padding])
        return builder.bitcast(first_byte, llvm_type(result))

    return result, emit


@lowers(intrinsics.stack_array)
def _stack_array(like: Any, count: Any) -> Lowering:
    if not isinstance(count, types.IntegerLiteral):
        return None
    element = like.dtype if isinstance(like, types.NumberClass) else types.unliteral(like)

    def emit(builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            array = builder.alloca(ir.ArrayType(llvm_type(element), count.literal_value))
            array.align = CACHE_LINE
        return builder.bitcast(array, llvm_type(element).as_pointer())

    return types.CPointer(element), emit


def _advance(start: Any, count: Any) -> Lowering:
    if not isinstance(start, types.CPointer):
        return None

    def emit(builder: Any, value: Any, offset: Any) -> Any:
        return builder.gep(value, [builder.context.cast(builder, offset, count, types.int64)])

    return start, emit


register(operator.add, _advance, [[types.CPointer, types.Integer]])


@lowers(intrinsics.prefetch)
def _prefetch(address: Any) -> Lowering:
    def emit(builder: Any, value: Any) -> None:
        to_pointer = builder.inttoptr if value.type == I64 else builder.bitcast
        for_reading = I32(0)
        into_l2 = I32(2)
        as_data = I32(1)
        target = to_pointer(value, I8.as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), target, for_reading, into_l2, as_data)

    return types.void, emit


@lowers(intrinsics.popcount)
def _popcount(bits: Any) -> Lowering:
    return types.int64, lambda builder, value: builder.ctpop(value)


@lowers(intrinsics.trailing_zeros)
def _trailing_zeros(bits: Any) -> Lowering:
    return types.int64, lambda builder, value: builder.cttz(value, I1(1))


@lowers(intrinsics.atomic_add)
def _atomic_add(counter: Any, amount: Any) -> Lowering:
    return types.int64, lambda builder, address, value: builder.atomic_rmw("add", address, value, "seq_cst")


@lowers(intrinsics.atomic_max)
def _atomic_max(target: Any, floor: Any) -> Lowering:
    def emit(builder: Any, address: Any, value: Any) -> None:
        # Floats that are not negative have the same order as their bits.
        builder.atomic_rmw("max", builder.bitcast(address, I32.as_pointer()), builder.bitcast(value, I32), "monotonic")

    return types.void, emit


class _SharedRange(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("shared_range", types.int64)


@register_model(_SharedRange)
class _SharedRangeModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, iterator: _SharedRange) -> None:
        super().__init__(manager, iterator, [("counter", types.CPointer(types.int64)), ("end", types.int64)])


@lowers(intrinsics.shared_range)
def _shared_range(counter: Any, end: Any) -> Lowering:
    return _SharedRange(), lambda builder, *fields: cgutils.make_anonymous_struct(builder, fields)


def _next_in_shared_range(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    counter, end = cgutils.unpack_tuple(builder, arguments[0], 2)
    value = builder.atomic_rmw("add", counter, I64(1), "seq_cst")
    result.set_valid(builder.icmp_signed("<", value, end))
    result.yield_(value)


lower_builtin("iternext", _SharedRange)(iternext_impl(RefType.UNTRACKED)(_next_in_shared_range))


@lowers(intrinsics.atomic_load)
def _atomic_load(source: Any) -> Lowering:
    return types.int64, lambda builder, address: builder.load_atomic(address, "seq_cst", align=8)


@lowers(intrinsics.atomic_exchange)
def _atomic_exchange(target: Any, value: Any) -> Lowering:
    return types.int64, lambda builder, address, new: builder.atomic_rmw("xchg", address, new, "seq_cst")


@lowers(intrinsics.compare_and_swap)
def _compare_and_swap(target: Any, expected: Any, value: Any) -> Lowering:
    def emit(builder: Any, address: Any, old: Any, new: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(address, old, new, "seq_cst"), 1)

    return types.boolean, emit


@lowers(intrinsics.lock_acquire)
def _lock_acquire(lock: Any) -> Lowering:
    def emit(builder: Any, address: Any) -> None:
        wait = I32(1)
        call(builder, "PyThread_acquire_lock", I32, builder.inttoptr(address, I8.as_pointer()), wait)

    return types.void, emit


@lowers(intrinsics.lock_release)
def _lock_release(lock: Any) -> Lowering:
    def emit(builder: Any, address: Any) -> None:
        call(builder, "PyThread_release_lock", ir.VoidType(), builder.inttoptr(address, I8.as_pointer()))

    return types.void, emit


@lowers(intrinsics.yield_cpu)
def _yield_cpu() -> Lowering:
    return types.void, lambda builder: call(builder, YIELD_SYMBOL, I32)


@lowers(intrinsics.call_job)
def _call_job(job: Any) -> Lowering:
    def emit(builder: Any, address: Any) -> None:
        function = builder.load(builder.inttoptr(address, JOB_FUNCTION.as_pointer().as_pointer()))
        builder.call(function, [address])

    return types.void, emit
