"""The function through which Python calls a kernel: `PyObject *entry(PyObject *constants, PyObject *arguments)`.

It checks and unpacks the arguments, runs the kernel without the GIL, and returns its result. If an argument has the
wrong type, it runs nothing and returns `NotImplemented`. It needs neither Numba's runtime nor a particular Python:
it calls only the stable ABI, and reads the array fields that NumPy 2 keeps fixed.
"""

import ctypes
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import from_dtype
from numba.core import cgutils, types

from kentroid.kernels.compiler.lower_intrinsics import JOB_FUNCTION
from kentroid.kernels.compiler.registry import I8, I32, I64, call
from kentroid.kernels.runtime.loader import ENTRY_CONSTANTS
from kentroid.kernels.runtime.signatures import ArrayType, ParameterType, Signature, StructType

_POINTER = I8.as_pointer()
_C_CONTIGUOUS = 1  # NPY_ARRAY_C_CONTIGUOUS


class _ObjectHeader(ctypes.Structure):
    _fields_: ClassVar[Any] = (
        ("reference_count", ctypes.c_char * (object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p))),
        ("type", ctypes.c_void_p),
    )


class _ArrayHeader(_ObjectHeader):
    """NumPy's `PyArrayObject_fields`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("ndim", ctypes.c_int),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("base", ctypes.c_void_p),
        ("dtype", ctypes.c_void_p),
        ("flags", ctypes.c_int),
    )


class _DtypeHeader(_ObjectHeader):
    """NumPy's `PyArray_Descr`."""

    _fields_ = (
        ("scalar_type", ctypes.c_void_p),
        ("kind", ctypes.c_char),
        ("char", ctypes.c_char),
        ("byteorder", ctypes.c_char),
        ("unused", ctypes.c_char),
        ("number", ctypes.c_int),
        ("flags", ctypes.c_uint64),
        ("itemsize", ctypes.c_ssize_t),
    )


def numba_type(parameter: ParameterType) -> Any:
    if isinstance(parameter, ArrayType):
        return types.Array(from_dtype(parameter.dtype), parameter.ndim, "C")
    if isinstance(parameter, StructType):
        return types.BaseTuple.from_types([numba_type(field) for field in parameter.fields.values()], parameter.cls)
    return {int: types.int64, float: types.float64, bool: types.boolean}[parameter]


class _EntryPointBuilder:
    def __init__(self, context: Any, module: Any, symbol: str) -> None:
        self.context = context
        function = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER, _POINTER]), symbol)
        self.constants, self.arguments = function.args
        start = function.append_basic_block()
        self.wrong_type = function.append_basic_block()
        self.builder = ir.IRBuilder(self.wrong_type)
        call(self.builder, "PyErr_Clear", ir.VoidType())
        self.builder.ret(self.build_value("O", self.constant(NotImplemented)))
        self.builder.position_at_end(start)

    def constant(self, value: Any) -> Any:
        return call(self.builder, "PyTuple_GetItem", _POINTER, self.constants, I64(ENTRY_CONSTANTS.index(value)))

    def build_value(self, layout: str, *values: Any) -> Any:
        function_type = ir.FunctionType(_POINTER, [_POINTER], var_arg=True)
        function = cgutils.get_or_insert_function(self.builder.module, function_type, "Py_BuildValue")
        return self.builder.call(function, [self.context.insert_const_string(self.builder.module, layout), *values])

    def field(self, python_object: Any, field: Any, field_type: Any) -> Any:
        address = self.builder.gep(python_object, [I64(field.offset)])
        return self.builder.load(self.builder.bitcast(address, field_type.as_pointer()))

    def require(self, value: Any, relation: str, expected: Any) -> None:
        """Go on only if the relation holds."""
        holds = self.builder.append_basic_block()
        self.builder.cbranch(self.builder.icmp_signed(relation, value, value.type(expected)), holds, self.wrong_type)
        self.builder.position_at_end(holds)

    def unpack_tuple(self, python_tuple: Any, signature: Signature) -> list[Any]:
        self.require(call(self.builder, "PyTuple_Size", I64, python_tuple), "==", len(signature))
        return [
            self.unpack(call(self.builder, "PyTuple_GetItem", _POINTER, python_tuple, I64(position)), parameter)
            for position, parameter in enumerate(signature.values())
        ]

    def unpack(self, value: Any, parameter: ParameterType) -> Any:
        builder = self.builder
        if isinstance(parameter, StructType):
            return self.context.make_tuple(builder, numba_type(parameter), self.unpack_tuple(value, parameter.fields))
        if isinstance(parameter, ArrayType):
            return self.unpack_array(value, parameter)
        if parameter is int:
            number = call(builder, "PyLong_AsLongLong", I64, value)
        elif parameter is float:
            number = call(builder, "PyFloat_AsDouble", ir.DoubleType(), value)
        else:
            number = builder.icmp_signed(">", call(builder, "PyObject_IsTrue", I32, value), I32(0))
        self.require(call(builder, "PyErr_Occurred", _POINTER), "==", None)
        return number

    def unpack_array(self, value: Any, parameter: ArrayType) -> Any:
        builder = self.builder
        expected = np.dtype(parameter.dtype)
        value_type = self.field(value, _ObjectHeader.type, _POINTER)
        self.require(call(builder, "PyType_IsSubtype", I32, value_type, self.constant(np.ndarray)), "!=", 0)
        self.require(self.field(value, _ArrayHeader.ndim, I32), "==", parameter.ndim)
        self.require(builder.and_(self.field(value, _ArrayHeader.flags, I32), I32(_C_CONTIGUOUS)), "!=", 0)
        dtype = self.field(value, _ArrayHeader.dtype, _POINTER)
        self.require(self.field(dtype, _DtypeHeader.kind, I8), "==", ord(expected.kind))
        self.require(self.field(dtype, _DtypeHeader.itemsize, I64), "==", expected.itemsize)
        self.require(self.field(dtype, _DtypeHeader.byteorder, I8), "!=", ord(np.dtype(int).newbyteorder().byteorder))

        def per_dimension(field: Any) -> list[Any]:
            numbers = self.field(value, field, I64.as_pointer())
            return [builder.load(builder.gep(numbers, [I32(axis)])) for axis in range(parameter.ndim)]

        array = self.context.make_array(numba_type(parameter))(self.context, builder)
        self.context.populate_array(
            array,
            data=self.field(value, _ArrayHeader.data, array.data.type),
            shape=per_dimension(_ArrayHeader.shape),
            strides=per_dimension(_ArrayHeader.strides),
            itemsize=expected.itemsize,
            meminfo=None,
        )
        return array._getvalue()

    def pack(self, value: Any, value_type: Any) -> Any:
        """A kernel's result as a Python object: None, a number, or a tuple of numbers."""
        if value_type is types.void:
            return self.build_value("")
        if isinstance(value_type, types.BaseTuple):
            items = list(zip(cgutils.unpack_tuple(self.builder, value), value_type, strict=True))
        else:
            items = [(value, value_type)]
        layout = ""
        numbers = []
        for item, item_type in items:
            is_float = isinstance(item_type, types.Float)
            layout += "d" if is_float else "L"
            numbers.append(self.context.cast(self.builder, item, item_type, types.float64 if is_float else types.int64))
        return self.build_value(layout, *numbers)


def _call_compiled(builder: Any, compiled: Any, values: Sequence[Any]) -> Any:
    return compiled.target_context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, values)[1]


def _run_on_threads(builder: Any, compiled: Any, values: list[Any], post_job: Any, await_workers: Any) -> None:
    """Put the arguments in a job on the stack, offer it to the thread pool's workers, and run it on this thread too."""
    job_type = ir.LiteralStructType([JOB_FUNCTION.as_pointer(), *(value.type for value in values)])
    run = ir.Function(builder.module, JOB_FUNCTION, "run_job")
    run.attributes.add("noinline")
    run_builder = ir.IRBuilder(run.append_basic_block())
    contents = run_builder.load(run_builder.inttoptr(run.args[0], job_type.as_pointer()))
    _call_compiled(run_builder, compiled, cgutils.unpack_tuple(run_builder, contents, len(job_type))[1:])
    run_builder.ret_void()

    job = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, [run, *values], job_type))
    address = builder.ptrtoint(job, I64)
    _call_compiled(builder, post_job, [values[0], address])
    builder.call(run, [address])
    _call_compiled(builder, await_workers, [values[0], address])


def entry_point_module(compiled: Any, signature: Signature, symbol: str, pool_calls: Sequence[Any]) -> Any:
    """An LLVM module that defines `symbol`, the entry point of the kernel that Numba has `compiled`.

    For a parallel kernel, `pool_calls` are the compiled `post_job` and `await_workers`. Otherwise it is empty.
    """
    module = compiled.library.create_ir_module(symbol)
    entry = _EntryPointBuilder(compiled.target_context, module, symbol)
    builder = entry.builder
    values = entry.unpack_tuple(entry.arguments, signature)
    thread_state = call(builder, "PyEval_SaveThread", _POINTER)
    result = None
    if pool_calls:
        _run_on_threads(builder, compiled, values, *pool_calls)
    else:
        result = _call_compiled(builder, compiled, values)
    call(builder, "PyEval_RestoreThread", ir.VoidType(), thread_state)
    builder.ret(entry.pack(result, compiled.signature.return_type))
    return module
