"""Dot products whose result does not depend on the number of BLAS threads."""

from typing import Any

import numpy as np

from kentroid.core.types import Floats

_MAX_BLAS_LENGTH = 4096  # elements; safely below the length at which OpenBLAS starts to use threads


def dots(left: Floats, right: Floats) -> Any:
    """The dot products along the last axis, as `np.vecdot` gives them.

    BLAS splits a long product among its own threads. That changes the rounding with the thread count, and its threads
    then spin and compete with ours. Long products therefore go through `einsum`, which does not call BLAS.
    """
    if left.shape[-1] <= _MAX_BLAS_LENGTH:
        return np.vecdot(left, right)
    return np.einsum("...i,...i->...", left, right)
