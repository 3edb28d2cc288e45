"""Comparing two large arrays on several threads, which `numpy.array_equal` does on one and with a temporary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Bytes, Int32_1D
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, parallel_for

_PART_BYTES = 1 << 16
_NANOSECONDS_PER_BYTE = 0.03


@kernel
def _find_difference(queue: WorkQueue, first: Bytes, second: Bytes, differs: Int32_1D) -> None:
    for part in claim_parts(queue):
        difference = np.uint8(0)
        for i in range(part * _PART_BYTES, min((part + 1) * _PART_BYTES, first.size)):
            difference = np.uint8(difference | (pointer(first)[i] ^ pointer(second)[i]))
        if difference:
            differs[0] = 1


def identical(first: NDArray[Any], second: NDArray[Any], threads: int) -> bool:
    """Whether two arrays have the same shape, dtype and bits."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.nbytes <= _PART_BYTES or first.dtype.hasobject:
        return first.tobytes() == second.tobytes()
    differs = np.zeros(1, np.int32)
    arguments = first.ravel().view(np.uint8), second.ravel().view(np.uint8), differs
    parts = -(-first.nbytes // _PART_BYTES)
    parallel_for(_find_difference, threads, parts, first.nbytes * _NANOSECONDS_PER_BYTE, 0, *arguments)
    return not differs[0]
