"""From a kernel's Python source to object code for a tier of CPU.

Numba would optimise each function and generate machine code for it, for the host's CPU. Here it only emits IR. A kernel
and all that it calls are then linked, and optimised once for the tier.
"""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from kentroid.kernels.compiler import lower_intrinsics, lower_loads, lower_simd, lower_tiles  # noqa: F401
from kentroid.kernels.compiler.entry_point import entry_point_module, numba_type
from kentroid.kernels.compiler.registry import Lowering, lowers
from kentroid.kernels.runtime.jit import DEVICE_FUNCTIONS
from kentroid.kernels.runtime.loader import PYTHON_API, YIELD_SYMBOL, target_machine
from kentroid.kernels.runtime.signatures import Signature, StructType
from kentroid.kernels.runtime.target import Tier
from kentroid.kernels.runtime.threadpool import WorkQueue, await_workers, post_job

# What object code may call. Python itself links the C maths library.
_ALWAYS_PRESENT = {*PYTHON_API, YIELD_SYMBOL, "sqrt", "sqrtf", "exp", "expf", "log", "logf"}


class _IRLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A Numba code library that keeps its IR as it was emitted."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        self._finalized = True


@functools.cache
def _emit_ir(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> Any:
    """Numba's compile result for `function`."""
    flags = compiler.Flags()
    flags.nrt = False  # no allocation, and so no reference counts
    flags.error_model = "numpy"
    flags.no_compile = True
    flags.no_cpython_wrapper = True
    flags.no_cfunc_wrapper = True
    flags.forceinline = DEVICE_FUNCTIONS.get(function, False)
    context = cpu_target.target_context
    library = _IRLibrary(context.codegen(), function.__qualname__)
    return compiler.compile_extra(
        cpu_target.typing_context, context, function, argument_types, None, flags, {}, library
    )


@functools.cache
def _register_device_function(function: Callable[..., Any]) -> None:
    @lowers(function)
    def define(*argument_types: Any) -> Lowering:
        compiled = _emit_ir(function, tuple(map(types.unliteral, argument_types)))

        def emit(builder: Any, *values: Any) -> Any:
            builder.context.add_linking_libs([compiled.library])
            # The status is dropped, as device functions do not raise.
            return builder.context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, values)[1]

        return compiled.signature.return_type, emit


def _link(module: Any, library: Any, linked: set[Any]) -> None:
    """Link a library, and all that it calls, into `module`."""
    if library in linked:
        return
    linked.add(library)
    if not isinstance(library, _IRLibrary):  # one of Numba's own, such as `max`
        module.link_in(library._get_module_for_linking(), preserve=True)
        return
    module.link_in(library._final_module, preserve=True)
    for callee in library._linking_libraries:
        _link(module, callee, linked)


def _optimize(module: Any, machine: Any) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = True
    options.slp_vectorization = False
    for _ in range(2):  # the first round unrolls short loops, and only then can their stack arrays become registers
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)


def _is_parallel(signature: Signature) -> bool:
    first = next(iter(signature.values()), None)
    return isinstance(first, StructType) and first.cls is WorkQueue


def compile_kernel(function: Callable[..., Any], signature: Signature, symbol: str, tier: Tier) -> bytes:
    """Object code whose only public symbol is the kernel's entry point."""
    with global_compiler_lock:
        for device_function in list(DEVICE_FUNCTIONS):
            _register_device_function(device_function)
        compiled = _emit_ir(function, tuple(map(numba_type, signature.values())))
        pool_calls = []
        if _is_parallel(signature):
            pool_calls = [
                _emit_ir(call, (compiled.signature.args[0], types.int64)) for call in (post_job, await_workers)
            ]
        module = llvm.parse_assembly(str(entry_point_module(compiled, signature, symbol, pool_calls)))
        linked: set[Any] = set()
        for callee in (compiled, *pool_calls):
            _link(module, callee.library, linked)
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.name != symbol:
                value.linkage = "internal"
        machine = target_machine(tier)
        _optimize(module, machine)
        needed = {value.name for value in module.functions if value.is_declaration}
        if missing := {name for name in needed if not name.startswith("llvm.")} - _ALWAYS_PRESENT:
            raise TypeError(f"{symbol} calls {', '.join(sorted(missing))}, which may be missing where it is loaded.")
        return machine.emit_object(module)
