"""Loading a kernel's object code into this process, as a built-in Python function. LLVM acts as the linker."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from kentroid.kernels.runtime.target import Tier

# All that kernels call in Python's C API. They are in the stable ABI, so one build serves every Python.
PYTHON_API = (
    "PyErr_Clear",
    "PyErr_Occurred",
    "PyEval_RestoreThread",
    "PyEval_SaveThread",
    "PyFloat_AsDouble",
    "PyLong_AsLongLong",
    "PyObject_IsTrue",
    "PyThread_acquire_lock",
    "PyThread_release_lock",
    "PyTuple_GetItem",
    "PyTuple_Size",
    "PyType_IsSubtype",
    "Py_BuildValue",
)
YIELD_SYMBOL = "kentroid_yield"  # bound to the system call that gives up the CPU
# The Python objects that an entry point needs. It receives this tuple as its `self`.
ENTRY_CONSTANTS = (np.ndarray, NotImplemented)

_METH_VARARGS = 1


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
_definitions: list[_PyMethodDef] = []  # a built-in function does not keep its own definition alive


def target_machine(tier: Tier | None = None) -> Any:
    """LLVM's code generator for a tier of this machine's architecture."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        cpu=tier.cpu if tier else "",
        features=",".join(f"+{name}" for name in tier.features) if tier else "",
        opt=3,
        reloc={"x86": "static", "ppc": "pic"}.get(target.name[:3], "default"),  # what LLVM's in-memory linker takes
        jit=True,
    )


@functools.cache
def _linker() -> Any:
    for name in PYTHON_API:
        llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    system_yield = ctypes.CDLL("kernel32").SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield
    llvm.add_symbol(YIELD_SYMBOL, ctypes.cast(system_yield, ctypes.c_void_p).value)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    # Never freed: a daemon thread may still be inside a kernel while the interpreter shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    return engine


def load(code: bytes, symbol: str) -> Callable[..., Any]:
    """Link object code, and return its entry point `symbol`. See `compiler.entry_point` for how that behaves."""
    linker = _linker()
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    address = linker.get_function_address(symbol)
    if not address:
        raise RuntimeError(f"The compiled kernel {symbol} could not be linked on this platform.")
    definition = _PyMethodDef(symbol.encode(), address, _METH_VARARGS, None)
    _definitions.append(definition)
    return _new_builtin(ctypes.addressof(definition), ENTRY_CONSTANTS, None)
