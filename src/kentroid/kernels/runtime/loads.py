"""Loads from the user's matrix. Its dtype is a run-time value, so that one compiled kernel serves every dtype.

`compiler/lower_loads.py` implements them.
"""

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer
from kentroid.kernels.runtime.jit import intrinsic
from kentroid.kernels.runtime.simd import Vector

# What kernels can read, commonest first. A `dtype_code` is a position in this tuple.
DTYPES = tuple(np.dtype(code) for code in ("f8", "f4", "u1", "f2", "i1", "u2", "i2", "u4", "i4", "u8", "i8"))
FLOAT64, FLOAT32 = range(2)
COMMON_DTYPES = 4  # inner loops read only this many of them in place, because each one adds code to every load


@intrinsic
def load_any_dtype(address: int, dtype_code: int, width: int) -> Vector:
    """A constant `width` of adjacent numbers, as float64."""


@intrinsic
def load_common_dtype(address: int, dtype_code: int, width: int) -> Vector:
    """The same for one of the `COMMON_DTYPES`."""


@intrinsic
def load_float32(address: int, width: int) -> Vector:
    """A constant `width` of adjacent float32 numbers."""


@intrinsic
def load_transposed(addresses: Pointer, offset: int, dtype_code: int) -> tuple[Vector, ...]:
    """Four adjacent columns of `LANES` rows of a common dtype, as float64. Row r's are at `addresses[r] + offset`."""


@intrinsic
def load_transposed_float32(addresses: Pointer, offset: int) -> tuple[Vector, ...]:
    """The same for float32 rows, as float32."""
