"""Checking the arrays that callers hand over, without copying or changing them."""

from typing import Any

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.types import Floats, Matrix
from kentroid.errors import InputError
from kentroid.kernels.rows import DTYPES

MOST_ROWS = 2**31 - 65  # in one block
MOST_SPARSE_COLUMNS = 1 << 27


def as_matrix(X: Any) -> Matrix:
    """`X` as a 2-D array or CSR matrix that the kernels can read. Whether it is finite is seen as it is read."""
    sparse = not isinstance(X, np.ndarray) and hasattr(type(X), "tocsr")
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2 and np.ma.is_masked(X):
        row, column = np.argwhere(X.mask)[0]
        raise InputError(f"The input is masked at row {row}, column {column}. Fill that cell or drop the row.")
    try:
        X = X if sparse else np.asarray(X)
    except ValueError as error:
        raise InputError(f"Every row of the input must hold equally many numbers ({error}).") from error
    if X.ndim != 2:
        advice = "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        raise InputError(f"Expected 2D array, got {X.ndim}D array instead, of shape {X.shape}. {advice}")
    for count, what in zip(X.shape, ("sample(s)", "feature(s)"), strict=True):
        if not count:
            raise InputError(f"Found array with 0 {what} (shape={X.shape}) while a minimum of 1 is required.")
    if X.shape[0] > MOST_ROWS:
        raise InputError(f"The input has {X.shape[0]:,} rows, and one array may have {MOST_ROWS:,}. Pass a Dask array.")
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as separate columns.")
    if sparse:
        return _as_csr(X)
    return X if X.dtype in DTYPES else _as_numbers(X)


def _as_csr(X: Any) -> Matrix:
    if X.shape[1] > MOST_SPARSE_COLUMNS:
        raise InputError(
            f"The sparse matrix has {X.shape[1]:,} columns, and may have {MOST_SPARSE_COLUMNS:,}, since centres are "
            "dense. Drop the empty columns, or hash into fewer."
        )
    X = X.tocsr()
    starts = X.indptr
    if len(starts) != X.shape[0] + 1 or np.diff(starts, prepend=0, append=min(len(X.data), len(X.indices))).min() < 0:
        raise InputError("The sparse matrix's indptr does not fit its values. Build the matrix again.")
    if X.dtype in DTYPES and X.data.flags.c_contiguous:
        return X
    return X.copy().astype(X.dtype if X.dtype in DTYPES else np.uint8 if X.dtype == bool else np.float64, copy=False)


def _as_numbers(X: Matrix) -> Matrix:
    if X.dtype.kind == "b":
        return X.view(np.uint8)
    if X.dtype.newbyteorder("=") in DTYPES:
        return X.astype(X.dtype.newbyteorder("="))
    if X.dtype.kind in "mMV":
        raise InputError(f"The input holds {X.dtype} values. Convert them to numbers first.")
    try:
        return X.astype(np.float64)
    except (TypeError, ValueError) as error:
        row, column = next(place for place, cell in np.ndenumerate(X) if not _is_number(cell))
        kind = NotNumberError if isinstance(error, TypeError) else InputError
        raise kind(
            f"The input has {str(X[row, column])[:60]!r} at row {row}, column {column} ({str(error)[:120]}). "
            "Give numbers only, or let kentroid.cluster() prepare the table."
        ) from None


class NotNumberError(InputError, TypeError):
    """A cell of a type that is no number, for which NumPy and scikit-learn raise a `TypeError`."""


def _is_number(cell: Any) -> bool:
    try:
        return np.ndim(np.float64(cell)) == 0
    except (TypeError, ValueError):
        return False


def as_weights(weights: Any, n: int, first_row: int = 0) -> Floats | None:
    if weights is None:
        return None
    try:
        values = np.asarray(np.ma.filled(weights, np.nan) if np.ma.is_masked(weights) else weights, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers ({error}).") from error
    if values.ndim and values.shape != (n,):
        raise InputError(f"sample_weight.shape == {values.shape}, expected {(n,)}! Give one weight for each row.")
    values = np.require(values if values.ndim else np.full(n, values), requirements=["C", "A", "W"])
    if n and not (values.min() >= 0 and values.max() < np.inf):
        row = int(np.argmin((values >= 0) & (values < np.inf)))
        raise InputError(f"sample_weight is {values[row]} at row {first_row + row}. Give finite weights, 0 or more.")
    return values


def as_centers(centers: Any, name: str, cosine: bool) -> Floats:
    """A private float64 copy of centres that a caller gave, at length 1 under the cosine metric."""
    try:
        matrix = as_matrix(centers.toarray() if hasattr(centers, "toarray") else centers)
    except InputError as error:
        raise InputError(f"{name} must be a table of centres, one a row. {error}") from None
    values = np.array(matrix, np.float64, order="C")
    if not abs(values).max() < 1e150:
        row, column = np.argwhere(~(abs(values) < 1e150))[0]
        raise InputError(f"{name} has {values[row, column]} at row {row}, column {column}. Give numbers under 1e150.")
    if cosine:
        lengths = np.sqrt(dots(values, values))
        if not lengths.all():
            raise InputError(f"Row {lengths.argmin()} of {name} is all zeros, but a cosine centre needs a direction.")
        lengths[abs(lengths - 1) < 1e-6] = 1  # centres that a fit rounded to float32 keep their very values
        values /= lengths[:, None]
    return values
