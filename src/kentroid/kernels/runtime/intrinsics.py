"""Operations that emit LLVM directly: how they are declared, and those on pointers, bits and shared counters.

A primitive is a function from argument types to `(result type, emit)`, or to None for types that it does not take.
`emit(builder, *values)` writes the instructions. That compiles far faster than a jitted function of the same size.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.core.typing import templates
from numba.extending import lower_builtin

from kentroid.kernels.runtime.jit import Compiled

Pointer = Any  # indexed like an array, with no bounds and no wrap-around; `pointer + n` moves it by n elements
Emitter = tuple[Any, Callable[..., Any]] | None

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
CACHE_LINE = 64  # bytes in a cache line, and in the widest vector


def register(key: Any, define: Callable[..., Emitter], *patterns: Sequence[Any]) -> None:
    """Make `define` the meaning of the callable `key`, for arguments that match one of `patterns`."""

    def generic(self: Any, arguments: Any, keywords: Any) -> Any:
        found = define(*arguments)
        return None if found is None else templates.signature(found[0], *arguments)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = define(*signature.args)
        assert found is not None
        builder.context = context
        result = found[1](builder, *values)
        return context.get_dummy_value() if found[0] is types.void else result

    members = {"key": key, "generic": generic, "prefer_literal": True}
    template = type(f"Primitive_{key.__name__}", (templates.AbstractTemplate,), members)
    templates.infer_global(key, types.Function(template))
    for pattern in patterns:
        lower_builtin(key, *pattern)(lower)


def intrinsic(define: Callable[..., Emitter]) -> Compiled:
    register(define, define, [types.VarArg(types.Any)])
    return define


def llvm_type(kind: Any) -> Any:
    return default_manager[kind].get_value_type()


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@intrinsic
def pointer(array: Any) -> Emitter:
    """The first element of an array."""
    return types.CPointer(array.dtype), lambda b, value: b.context.make_array(array)(b.context, b, value).data


@intrinsic
def address_of(start: Any) -> Emitter:
    return types.int64, lambda b, value: b.ptrtoint(value, I64)


@intrinsic
def aligned(start: Any, element: Any) -> Emitter:
    """The first cache line at or after a pointer, as a pointer to `element`."""
    result = types.CPointer(element.dtype)

    def emit(b: Any, value: Any, _: Any) -> Any:
        gap = b.and_(b.neg(b.ptrtoint(value, I64)), I64(CACHE_LINE - 1))
        return b.bitcast(b.gep(b.bitcast(value, I8.as_pointer()), [gap]), llvm_type(result))

    return result, emit


@intrinsic
def stack_array(like: Any, count: Any) -> Emitter:
    """Room for a constant number of values, given their class or one of them. A short one ends up in registers."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    element = like.dtype if isinstance(like, types.NumberClass) else types.unliteral(like)

    def emit(b: Any, *_: Any) -> Any:
        with b.goto_entry_block():
            room = b.alloca(ir.ArrayType(llvm_type(element), count.literal_value))
            room.align = CACHE_LINE
        return b.bitcast(room, llvm_type(element).as_pointer())

    return types.CPointer(element), emit


def _advance(start: Any, count: Any) -> Emitter:
    if not isinstance(start, types.CPointer):
        return None
    return start, lambda b, value, by: b.gep(value, [b.context.cast(b, by, count, types.int64)])


register(operator.add, _advance, [types.CPointer, types.Integer])


@intrinsic
def prefetch(address: Any) -> Emitter:
    """Start loading into the second-level cache, which can wait for far more lines at once than the first."""

    def emit(b: Any, value: Any) -> None:
        place = b.inttoptr(value, I8.as_pointer()) if value.type == I64 else b.bitcast(value, I8.as_pointer())
        call(b, "llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(2), I32(1))

    return types.void, emit


@intrinsic
def popcount(bits: Any) -> Emitter:
    return types.int64, lambda b, value: b.ctpop(value)


@intrinsic
def trailing_zeros(bits: Any) -> Emitter:
    return types.int64, lambda b, value: b.cttz(value, ir.IntType(1)(1))


@intrinsic
def atomic_add(place: Any, amount: Any) -> Emitter:
    """Add to an int64 that threads share, and return what it held."""
    return types.int64, lambda b, at, value: b.atomic_rmw("add", at, value, "seq_cst")


@intrinsic
def atomic_max(place: Any, floor: Any) -> Emitter:
    """Raise a non-negative float32 that threads share. Such numbers are ordered as their bits are."""

    def emit(b: Any, at: Any, value: Any) -> None:
        b.atomic_rmw("max", b.bitcast(at, I32.as_pointer()), b.bitcast(value, I32), "monotonic")

    return types.void, emit
