"""Copying an array and looking at its values in one pass on several threads, which NumPy does in three on one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import generic_kernel
from kentroid.kernels.runtime.signatures import Any_1D, Int32_1D
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, parallel_for

_DTYPES = np.dtype(np.float32), np.dtype(np.float64)
_PART_VALUES = 1 << 15
_NANOSECONDS_PER_BYTE = 0.05


@generic_kernel([(dtype, dtype) for dtype in _DTYPES])
def _copy(queue: WorkQueue, values: Any_1D, out: Any_1D, limit: float, exceeded: Int32_1D) -> None:
    for part in claim_parts(queue):
        is_within = True
        for i in range(part * _PART_VALUES, min((part + 1) * _PART_VALUES, values.size)):
            value = pointer(out)[i] = pointer(values)[i]
            is_within &= abs(value) < np.float32(limit)
        if not is_within:
            exceeded[0] = 1


def checked_copy(X: Any, limit: float, threads: int) -> tuple[Any, bool]:
    """A copy of a dense or sparse matrix, and whether all its values are numbers of less magnitude than `limit`."""
    if not (isinstance(X, np.ndarray) and X.dtype in _DTYPES and X.flags.c_contiguous):
        X = X.copy()
        return X, float(X.min()) > -limit and float(X.max()) < limit
    copy: NDArray[Any] = np.empty_like(X)
    exceeded = np.zeros(1, np.int32)
    parts = -(-X.size // _PART_VALUES)
    parallel_for(_copy, threads, parts, X.nbytes * _NANOSECONDS_PER_BYTE, 0, X.ravel(), copy.ravel(), limit, exceeded)
    return copy, not exceeded[0]
