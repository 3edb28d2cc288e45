"""The decorators that mark functions for compiling, and the lazy loading of their machine code.

Kernels run without the GIL and cannot allocate or raise. They check no bounds, and divide by zero as NumPy does.
"""

import functools
import inspect
import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from kentroid.errors import InputError
from kentroid.kernels.runtime import cache, loader
from kentroid.kernels.runtime.signatures import mismatch, signature_of
from kentroid.kernels.runtime.target import LANES as LANES
from kentroid.kernels.runtime.target import TIER, runs_here

Compiled = Callable[..., Any]
Variant = tuple[Any, ...]  # a dtype for each `Any_1D` or `Any_2D` array among a kernel's parameters
_Function = TypeVar("_Function", bound=Callable[..., Any])

# Each function that only kernels call, and whether it is inlined.
DEVICE_FUNCTIONS: dict[Callable[..., Any], bool] = {}

_lock = threading.RLock()  # held while a kernel is compiled or linked
_listeners: list[Callable[[], object]] = []


def _reset_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    # A fork waits for another thread to finish compiling, or the child would inherit Numba's locks held.
    os.register_at_fork(
        before=lambda: _lock.acquire(), after_in_parent=lambda: _lock.release(), after_in_child=_reset_lock
    )


class Kernel:
    """A function that Python calls and that runs as machine code."""

    def __init__(self, function: Callable[..., Any], variants: Sequence[Variant], dot_products: bool) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.variants = variants
        self.dot_products = dot_products
        self.tier = TIER if dot_products else TIER.base or TIER
        self._loaded: dict[Variant, Compiled] = {}

    def __call__(self, *arguments: Any) -> Any:
        for entry_point in self._loaded.values():
            result = entry_point(*arguments)
            if result is not NotImplemented:
                return result
        result = self.entry_point_for(arguments)(*arguments)
        if result is NotImplemented:
            raise TypeError(f"{self.function.__qualname__} was given a number that does not fit in 64 bits.")
        return result

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def entry_point_for(self, arguments: Sequence[Any]) -> Compiled:
        """The machine code that takes these arguments, loaded or compiled now if need be."""
        reason = None
        for variant in self.variants:
            reason = mismatch(signature_of(self.function, variant), arguments)
            if reason is None:
                return self._load(variant)
        raise TypeError(f"In the call of {self.function.__module__}.{self.function.__qualname__}, {reason}.")

    def symbol(self, variant: Variant) -> str:
        module = self.function.__module__.rpartition(".")[2]
        return "_".join([module, self.function.__name__, *(np.dtype(dtype).name for dtype in variant)])

    def file_name(self, variant: Variant) -> str:
        return cache.file_name(self.symbol(variant), Path(inspect.getfile(self.function)), self.tier)

    def compile(self, variant: Variant) -> bytes:
        """The object code of one variant."""
        from kentroid.kernels.compiler.pipeline import compile_kernel

        return compile_kernel(self.function, signature_of(self.function, variant), self.symbol(variant), self.tier)

    def _load(self, variant: Variant) -> Compiled:
        if not runs_here(TIER):
            raise InputError(f"KENTROID_CPU is {TIER.name!r}, which this CPU cannot run. Leave it out.")
        with _lock:
            if variant not in self._loaded:
                code = cache.read(self.file_name(variant))
                if code is None:
                    _announce_compiling()
                    code = self.compile(variant)
                    cache.save(self.file_name(variant), code)
                # A new dict, because other threads may be looping over the old one.
                self._loaded = {**self._loaded, variant: loader.load(code, self.symbol(variant))}
            return self._loaded[variant]


def kernel(function: Callable[..., Any]) -> Kernel:
    """Mark a function that Python calls. Its annotations fix the types of its arguments: see `signatures`."""
    return Kernel(function, [()], dot_products=False)


def generic_kernel(variants: Sequence[Variant], dot_products: bool = False) -> Callable[[Callable[..., Any]], Kernel]:
    """Mark a kernel that is compiled once for each of `variants`. With `dot_products` it may use VNNI instructions."""
    return lambda function: Kernel(function, variants, dot_products)


def device_function(function: _Function) -> _Function:
    """Mark a function that only kernels call. Its argument types are those of each call."""
    DEVICE_FUNCTIONS[function] = False
    return function


def inline_function(function: _Function) -> _Function:
    """Mark a device function that is compiled into each caller, so that constant arguments fold away."""
    DEVICE_FUNCTIONS[function] = True
    return function


def intrinsic(declaration: _Function) -> _Function:
    """Declare an operation that has no Python body: a module of `compiler/` emits its instructions."""

    @functools.wraps(declaration)
    def outside_a_kernel(*arguments: Any) -> NoReturn:
        raise TypeError(f"{declaration.__name__} can only be called inside a kernel.")

    return cast(_Function, outside_a_kernel)


@contextmanager
def on_compile(listener: Callable[[], object]) -> Iterator[None]:
    """If this process starts compiling kernels within the block, call `listener` in place of logging that."""
    _listeners.append(listener)
    try:
        yield
    finally:
        with suppress(ValueError):
            _listeners.remove(listener)


@functools.cache  # once in a process
def _announce_compiling() -> None:
    if _listeners:
        _listeners[-1]()
    else:
        logging.getLogger("kentroid").warning(
            "Kentroid is compiling its kernels for this CPU. That takes some seconds, and the result is cached."
        )
