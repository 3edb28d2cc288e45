"""Teaching Numba new operations, and helpers for writing their LLVM IR.

An operation is given by a *definition*: a function from Numba's argument types to `(result type, emit)`, or to None if
it does not take those types. `emit(builder, *values)` writes the instructions, and finds Numba's target context in
`builder.context`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import default_manager
from numba.core.typing import templates
from numba.extending import lower_builtin

Lowering = tuple[Any, Callable[..., Any]] | None
Definition = Callable[..., Lowering]

I1 = ir.IntType(1)
I8 = ir.IntType(8)
I32 = ir.IntType(32)
I64 = ir.IntType(64)


def register(operation: Any, define: Definition, patterns: Iterable[Sequence[Any]]) -> None:
    """Make `define` the meaning of the callable `operation`, for argument types that match one of `patterns`."""

    def infer(self: Any, argument_types: Any, keywords: Any) -> Any:
        lowering = define(*argument_types)
        return None if lowering is None else templates.signature(lowering[0], *argument_types)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lowering = define(*signature.args)
        assert lowering is not None
        result_type, emit = lowering
        builder.context = context
        result = emit(builder, *values)
        return context.get_dummy_value() if result_type is types.void else result

    members = {"key": operation, "generic": infer, "prefer_literal": True}
    template = type(f"Template_{operation.__name__}", (templates.AbstractTemplate,), members)
    templates.infer_global(operation, types.Function(template))
    for pattern in patterns:
        lower_builtin(operation, *pattern)(lower)


def lowers(function: Callable[..., Any]) -> Callable[[Definition], Definition]:
    """A decorator that registers the definition of `function`, for any arguments."""

    def decorate(define: Definition) -> Definition:
        register(function, define, [[types.VarArg(types.Any)]])
        return define

    return decorate


def llvm_type(numba_type: Any) -> Any:
    return default_manager[numba_type].get_value_type()


def call(builder: Any, name: str, result_type: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic or a C function."""
    function_type = ir.FunctionType(result_type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), values)


def shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """The given lanes of two vectors, numbered as if `second` followed `first`."""
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(order))(order))


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, I32(0))
    return shuffle(builder, vector, vector, [0] * width)


def convert_lanes(builder: Any, vector: Any, source: Any, target: Any) -> Any:
    """Convert each lane from one of Numba's number types to another."""
    if source == target:
        return vector
    widens = target.bitwidth > source.bitwidth
    if isinstance(source, types.Float) and isinstance(target, types.Float):
        instruction = builder.fpext if widens else builder.fptrunc
    elif isinstance(source, types.Float):
        instruction = builder.fptosi
    elif isinstance(target, types.Float):
        instruction = builder.sitofp if source.signed else builder.uitofp
    elif widens:
        instruction = builder.sext if source.signed else builder.zext
    else:
        instruction = builder.trunc
    return instruction(vector, ir.VectorType(llvm_type(target), vector.type.count))
