"""Telling frames and Dask collections from arrays, without importing their libraries."""

from typing import Any

import numpy as np


def is_lazy(X: Any) -> bool:
    """Whether `X` is a Dask array, frame or series."""
    return type(X).__module__.startswith("dask.") and hasattr(X, "ndim")


def values_of(X: Any) -> Any:
    """A frame's numbers as an array, a view where the frame allows it; anything else as it is."""
    if is_lazy(X) or not hasattr(X, "to_numpy"):
        return X
    if hasattr(X, "iloc") and X.ndim == 2:
        kinds = set(X.dtypes)
        if kinds and all(getattr(kind, "fill_value", None) == 0 for kind in kinds):
            return X.sparse.to_coo()
        mixed = len(kinds) > 1 or not all(isinstance(kind, np.dtype) for kind in kinds)
        if mixed and all(kind.kind in "biuf" for kind in kinds):  # pandas would make Python objects of some of these
            return X.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(X)


def dtype_of(X: Any) -> Any:
    """The type that `values_of(X)` has or will have, without converting any rows."""
    if hasattr(X, "head"):
        X = values_of(X._meta if is_lazy(X) else X.head(0))
    return getattr(X, "dtype", None)


def is_empty(X: Any) -> bool:
    return not X if isinstance(X, list | tuple) else getattr(X, "shape", ())[:1] == (0,)
