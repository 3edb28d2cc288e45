"""The types of a kernel's parameters, read from its annotations.

A parameter is an `int`, a `float`, a `bool`, a C-contiguous array annotated with one of the aliases below, or a
`NamedTuple` of these. The types are fixed so that every kernel can be compiled before it is first called.
"""

import inspect
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray


class ArrayType(NamedTuple):
    dtype: np.dtype[Any] | None  # None until a variant of the kernel fills it in
    ndim: int


class StructType(NamedTuple):
    cls: type  # a NamedTuple
    fields: "Signature"


ParameterType = type | ArrayType | StructType
Signature = dict[str, ParameterType]

Float64_1D = Annotated[NDArray[np.float64], ArrayType(np.dtype(np.float64), 1)]
Float64_2D = Annotated[NDArray[np.float64], ArrayType(np.dtype(np.float64), 2)]
Float64_3D = Annotated[NDArray[np.float64], ArrayType(np.dtype(np.float64), 3)]
Float32_1D = Annotated[NDArray[np.float32], ArrayType(np.dtype(np.float32), 1)]
Float32_2D = Annotated[NDArray[np.float32], ArrayType(np.dtype(np.float32), 2)]
Int64_1D = Annotated[NDArray[np.int64], ArrayType(np.dtype(np.int64), 1)]
Int64_2D = Annotated[NDArray[np.int64], ArrayType(np.dtype(np.int64), 2)]
Int32_1D = Annotated[NDArray[np.int32], ArrayType(np.dtype(np.int32), 1)]
Int32_2D = Annotated[NDArray[np.int32], ArrayType(np.dtype(np.int32), 2)]
Bytes = Annotated[NDArray[np.uint8], ArrayType(np.dtype(np.uint8), 1)]
# Arrays whose dtype differs between the variants of a kernel.
Any_1D = Annotated[NDArray[Any], ArrayType(None, 1)]
Any_2D = Annotated[NDArray[Any], ArrayType(None, 2)]


def signature_of(function: Callable[..., Any], dtypes: Sequence[Any]) -> Signature:
    """The parameter types of `function`, where the `Any_1D` and `Any_2D` arrays have `dtypes`, in order."""
    return _read_annotations(function, iter(dtypes))


def _read_annotations(owner: Any, dtypes: Iterator[Any]) -> Signature:
    signature: Signature = {}
    for name, annotation in inspect.get_annotations(owner).items():
        if name == "return":
            continue
        if annotation in (int, float, bool):
            signature[name] = annotation
        elif hasattr(annotation, "__metadata__"):
            array = get_args(annotation)[1]
            signature[name] = array if array.dtype is not None else ArrayType(np.dtype(next(dtypes)), array.ndim)
        elif hasattr(annotation, "_fields"):
            signature[name] = StructType(annotation, _read_annotations(annotation, dtypes))
        else:
            raise TypeError(f"Annotate {name!r} of {owner.__qualname__} with a type that {__name__} lists.")
    return signature


def mismatch(signature: Signature, values: Sequence[Any]) -> str | None:
    """Why `values` do not fit `signature`, or None if they do."""
    if len(values) != len(signature):
        return f"expected {len(signature)} values ({', '.join(signature)}), not {len(values)}"
    for (name, expected), value in zip(signature.items(), values, strict=True):
        if isinstance(expected, StructType):
            if not isinstance(value, tuple):
                return f"{name} must be a {expected.cls.__name__}"
            if reason := mismatch(expected.fields, value):
                return f"in {name}, {reason}"
        elif isinstance(expected, ArrayType):
            is_array = isinstance(value, np.ndarray) and value.flags.c_contiguous
            if not is_array or (value.dtype, value.ndim) != expected:
                return f"{name} must be a C-contiguous {expected.ndim}-D array of {expected.dtype}"
        elif expected is not bool and not isinstance(value, numbers.Integral if expected is int else numbers.Real):
            return f"{name} must be {expected.__name__}, not {type(value).__name__}"
    return None
