"""How kernels are compiled and cached, and for which CPU."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, codegen, config

from kentroid.errors import InputError

Compiled = Callable[..., Any]

_FEATURE_LIST: str = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(name[1:] for name in _FEATURE_LIST.split(",") if name.startswith("+"))


def _lanes() -> int:
    native = 16 if "avx512bw" in FEATURES else 8 if "avx" in FEATURES else 4
    wanted = os.environ.get("KENTROID_LANES", str(native))
    if wanted not in ("4", "8", "16"):
        raise InputError(f"KENTROID_LANES is {wanted!r}. Set it to 4, 8 or 16, or leave it out.")
    return int(wanted)


LANES = _lanes()  # float32 values in a vector

# Kernels inline each other across files and hold the lane count as a constant, which Numba's own cache key misses.
_STAMP = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    + f"{LANES} {config.CPU_NAME} {_FEATURE_LIST}".encode()
).hexdigest()[:12]

# Without Numba's runtime a kernel cannot allocate, and pays nothing for counting references.
_FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_listeners: list[Callable[[], object]] = []


class _StampedFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{_STAMP}"


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _StampedFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = self._load_overload(signature, context)  # without the slow refresh that only compiling needs
        except (OSError, EOFError, pickle.UnpicklingError):  # another user's file, or one cut short by a crash
            found = None
            with suppress(OSError):
                self.flush()
        if found is not None and found.signature.args == tuple(signature):  # two first runs can mix up their files
            return found
        _announce()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # a full disk costs a compilation, not the fit
            super().save_overload(signature, compiled)


class _NoCache(caching.NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce()


def _announce() -> None:
    while _listeners:
        _listeners.pop()()


@contextmanager
def on_compile(listener: Callable[[], object]) -> Iterator[None]:
    """Call `listener`, once, if a kernel has to be compiled within the block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        with suppress(ValueError):
            _listeners.remove(listener)


def kernel(function: Callable[..., Any]) -> Compiled:
    """Compile a function that Python calls: on first use, without the GIL, and cached if there is anywhere to write."""
    compiled: Any = numba.njit(**_FLAGS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        compiled._cache = _NoCache()
    return compiled  # type: ignore[no-any-return]


def steady(function: Callable[..., Any]) -> Compiled:
    """A `kernel` whose arguments always have the same types, so that only its first call works them out.

    That takes Numba a few microseconds, which on a small table is as long as the kernel runs.
    """
    compiled: Any = kernel(function)
    entry: Compiled | None = None

    def call(*arguments: Any) -> Any:
        nonlocal entry
        if entry is None:
            entry = compiled.compile(tuple(map(numba.typeof, arguments)))
        return entry(*arguments)

    call.overloads = compiled.overloads  # type: ignore[attr-defined]
    return call


def device_function(function: Callable[..., Any]) -> Compiled:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_FLAGS)(function)  # type: ignore[no-any-return]


def inline_function(function: Callable[..., Any]) -> Compiled:
    """Compile a function into each of its callers, so that its constant arguments fold away."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_FLAGS)(function)  # type: ignore[no-any-return]
