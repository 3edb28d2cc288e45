"""Arrays that start on a cache line. NumPy promises only 16 bytes, and a vector load that straddles lines is slower."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64  # bytes


def aligned_zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    memory = np.zeros(size + _CACHE_LINE, dtype)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[start : start + size]


def aligned_copy(values: NDArray[Any]) -> NDArray[Any]:
    copy = aligned_zeros(values.size, values.dtype).reshape(values.shape)
    copy[...] = values
    return copy
