"""Loads from the user's matrix. Its dtype is a run-time value, so that one compiled kernel serves every dtype.

`compiler/lower_loads.py` implements them.
"""

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer
from kentroid.kernels.runtime.jit import intrinsic
from kentroid.kernels.runtime.simd import Vector

# What kernels can read, commonest first. A `dtype_code` is a position in this tuple.
DTYPES = tuple(np.dtype(code) for code in ("f8", "f4", "u1", "f2", "i1", "u2", "i2", "u4", "i4", "u8", "i8"))
TRANSPOSABLE_DTYPES = 3  # `load_transposed` takes this many of them: each one adds much code


@intrinsic
def load_as_float64(address: int, dtype_code: int, width: int) -> Vector:
    """A constant `width` of adjacent numbers."""


@intrinsic
def load_transposed(address: int, row_stride: int, index: Pointer, dtype_code: int) -> tuple[Vector, ...]:
    """Four adjacent columns, as float64 vectors, of the `LANES` rows at `address + index[r] * row_stride`."""
