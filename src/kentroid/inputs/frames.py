"""Reading the names and numbers of data frames: pandas, Polars, Arrow and whatever else Narwhals supports.

Narwhals is imported only when the input is not an array, a list or a sparse matrix.
"""

from typing import Any

import numpy as np

from kentroid.core.types import Matrix
from kentroid.errors import InputError
from kentroid.inputs.arrays import as_matrix


def is_dask(X: Any) -> bool:
    """Whether `X` is a Dask array, frame or series. Dask is optional, so this does not import it."""
    return type(X).__module__.startswith("dask.") and hasattr(X, "ndim")


def _as_frame(X: Any) -> Any:
    """`X` wrapped by Narwhals if it is an eager data frame, and else None."""
    if isinstance(X, np.ndarray | list | tuple) or hasattr(type(X), "tocsr") or is_dask(X):
        return None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(X, pass_through=True)
    if frame is X and hasattr(X, "__arrow_c_stream__") and hasattr(X, "num_rows"):  # such as an Arrow record batch
        frame = nw.from_arrow(X, backend="pyarrow")
    if isinstance(frame, nw.LazyFrame):
        raise InputError(f"The input is a lazy frame ({type(X).__name__}). Compute it first, as by X.collect().")
    return frame if isinstance(frame, nw.DataFrame) else None


def _is_pandas_frame(X: Any) -> bool:
    """pandas is read directly, because Narwhals refuses repeated column names and does not know sparse columns."""
    return hasattr(X, "iloc") and X.ndim == 2


def column_names(X: Any) -> list[Any] | None:
    """The names of a frame's columns, or None if `X` is not a frame."""
    if _is_pandas_frame(X):  # Dask frames too
        return list(X.columns)
    frame = _as_frame(X)
    return None if frame is None else list(frame.columns)


def values_of(X: Any) -> Any:
    """A frame's numbers as a matrix (n, d), without a copy where its layout allows. Anything else is returned as is."""
    if is_dask(X):
        return X
    if _is_pandas_frame(X):
        return _pandas_values(X)
    frame = _as_frame(X)
    return X if frame is None else frame.to_numpy()


def matrix_in_memory(X: Any) -> Matrix:
    """`X` as a validated array or CSR matrix, for work that needs all the rows at hand. Dask input is computed."""
    return as_matrix(values_of(X.compute() if is_dask(X) else X))


def _pandas_values(frame: Any) -> Any:
    dtypes = set(frame.dtypes)
    if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return frame.sparse.to_coo()
    is_one_numpy_dtype = len(dtypes) == 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes)
    if not is_one_numpy_dtype and all(dtype.kind in "biuf" for dtype in dtypes):
        return frame.to_numpy(np.float64, na_value=np.nan)  # by default, nullable or mixed columns become objects
    return np.asarray(frame)
