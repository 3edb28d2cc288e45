"""Dot products that do not depend on BLAS's threads."""

from typing import Any

import numpy as np

from kentroid.core.types import Floats

_LONGEST = 4096


def dots(left: Floats, right: Floats) -> Any:
    """`np.vecdot`. BLAS would split a long one among its own threads, which changes the bits and holds up ours."""
    return np.vecdot(left, right) if left.shape[-1] <= _LONGEST else np.einsum("...i,...i->...", left, right)
