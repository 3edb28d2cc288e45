"""Validating arrays, sparse matrices, weights and centres. The caller's data is never changed, and rarely copied."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.metric import EUCLIDEAN, Metric
from kentroid.core.types import Floats, Indices, Matrix
from kentroid.errors import InputError

MAX_BLOCK_ROWS = 2**31 - 65  # kernels number rows in int32, padded to a multiple of 64
MAX_SPARSE_COLUMNS = 1 << 27  # one dense centre then takes 1 GB
_MAX_CENTER = 1e150  # its square must fit float64
UNIT_TOLERANCE = 1e-6  # how far from length 1 rounding to float32 can take a unit vector


class NotNumberError(InputError, TypeError):
    """A cell whose type is not numeric. NumPy and scikit-learn raise a `TypeError` for that."""


def as_matrix(X: Any) -> Matrix:
    """`X` as a 2-D array or CSR matrix (n, d) of a dtype that the kernels read.

    NaN and infinity are not looked for here. The first pass over the rows finds them at no extra cost.
    """
    is_sparse = not isinstance(X, np.ndarray) and hasattr(type(X), "tocsr")
    if not is_sparse:
        X = _as_array(X)
    _check_shape(X.shape)
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as separate columns.")
    if is_sparse:
        return _as_csr(X)
    return X if _is_readable(X.dtype) else _as_numbers(X)


def _is_readable(dtype: np.dtype[Any]) -> bool:
    """Whether kernels read this dtype in place: any integer or float of up to 64 bits, in native byte order."""
    return dtype.kind in "fiu" and dtype.char != "g" and dtype.isnative


def _as_array(X: Any) -> Matrix:
    if type(X) is np.ndarray:
        return X
    if isinstance(X, np.ma.MaskedArray) and X.ndim == 2 and np.ma.is_masked(X):
        row, column = np.argwhere(X.mask)[0]
        raise InputError(f"The input is masked at row {row}, column {column}. Fill that cell or drop the row.")
    try:
        return np.asarray(X)
    except ValueError as error:
        raise InputError(f"Every row of the input must hold equally many numbers ({error}).") from error


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        advice = "X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row"
        if len(shape) > 2:
            advice = (
                f"X.reshape(-1, {shape[-1]}) to cluster along the last axis, such as the pixels of an image by "
                f"colour; X.reshape({shape[0]}, -1) for one row for each item of the first axis"
            )
        raise InputError(
            f"Expected 2D array, got {len(shape)}D array instead, of shape {shape}. Reshape your data: {advice}."
        )
    if 0 in shape:
        what = "feature(s)" if shape[0] else "sample(s)"
        raise InputError(f"Found array with 0 {what} (shape={shape}) while a minimum of 1 is required.")
    if shape[0] > MAX_BLOCK_ROWS:
        raise InputError(
            f"The input has {shape[0]:,} rows, and one array may have {MAX_BLOCK_ROWS:,}. Pass a Dask array."
        )


def _as_csr(X: Any) -> Matrix:
    if X.shape[1] > MAX_SPARSE_COLUMNS:
        raise InputError(
            f"The sparse matrix has {X.shape[1]:,} columns, and may have {MAX_SPARSE_COLUMNS:,}, since centres are "
            "dense. Drop the empty columns, or hash into fewer."
        )
    X = X.tocsr()
    # Kernels follow indptr without bounds checks, so it must rise from 0 to at most the number of values.
    n_values = min(len(X.data), len(X.indices))
    if len(X.indptr) != X.shape[0] + 1 or np.diff(X.indptr, prepend=0, append=n_values).min() < 0:
        raise InputError("The sparse matrix's indptr does not fit its values. Build the matrix again.")
    if _is_readable(X.dtype):
        return X if X.data.flags.c_contiguous else X.copy()
    return X.copy().astype(np.uint8 if X.dtype == bool else np.float64, copy=False)


def _as_numbers(X: Matrix) -> Matrix:
    if X.dtype.kind == "b":
        return X.view(np.uint8)
    if X.dtype.kind in "fiu" and _is_readable(X.dtype.newbyteorder("=")):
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


def _is_number(cell: Any) -> bool:
    try:
        return np.ndim(np.float64(cell)) == 0
    except (TypeError, ValueError):
        return False


def stack_rows(pieces: Sequence[Matrix]) -> Matrix:
    """The rows of several matrices as one: a CSR matrix if any piece is sparse."""
    if len(pieces) == 1:
        return pieces[0]
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    from scipy import sparse

    return sparse.vstack([p if sparse.issparse(p) else sparse.csr_array(p) for p in pieces], format="csr")


def take_rows(X: Matrix, index: Indices) -> Matrix:
    """`X[index]`. `take` is several times faster, but it would first copy all of an array of any other layout."""
    is_plain = isinstance(X, np.ndarray) and X.flags.c_contiguous and X.flags.aligned
    return X.take(index, axis=0) if is_plain else X[index]


def check_row_count(n: int, k: int) -> None:
    if k > n:
        raise InputError(f"n_samples={n} should be >= n_clusters={k}. Ask for fewer clusters, or give more rows.")


def check_width(width: int, expected: int) -> None:
    """Refuse new rows whose number of columns is not that of the fitted ones."""
    if width != expected:
        raise InputError(f"X has {width} features, but KMeans is expecting {expected} features as input.")


def as_weights(weights: Any, n: int, first_row: int = 0) -> Floats | None:
    """`sample_weight` as a float64 array (n,), or None. Messages count rows from `first_row`."""
    if weights is None:
        return None
    try:
        values = np.asarray(np.ma.filled(weights, np.nan) if np.ma.is_masked(weights) else weights, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be numbers ({error}).") from error
    if values.ndim == 0:
        values = np.full(n, values)
    if values.shape != (n,):
        raise InputError(f"sample_weight.shape == {values.shape}, expected {(n,)}! Give one weight for each row.")
    if n and not (values.min() >= 0 and values.max() < np.inf):
        row = int(np.argmin((values >= 0) & (values < np.inf)))
        raise InputError(f"sample_weight is {values[row]} at row {first_row + row}. Give finite weights, 0 or more.")
    return np.require(values, requirements=["C", "A", "W"])


def as_centers(centers: Any, name: str, metric: Metric = EUCLIDEAN) -> Floats:
    """A float64 copy (k, d) of the centres that a caller gave as the parameter `name`, made valid for the metric."""
    try:
        matrix = as_matrix(centers.toarray() if hasattr(centers, "toarray") else centers)
    except InputError as error:
        raise InputError(f"{name} must be a table of centres, one a row. {error}") from None
    values = np.array(matrix, np.float64, order="C")
    if not (values.max() < _MAX_CENTER and values.min() > -_MAX_CENTER):
        row, column = np.argwhere(~(abs(values) < _MAX_CENTER))[0]
        raise InputError(f"{name} has {values[row, column]} at row {row}, column {column}. Give numbers under 1e150.")
    if metric.normalizes_rows:
        lengths = np.sqrt(dots(values, values))
        if not lengths.all():
            raise InputError(f"Row {lengths.argmin()} of {name} is all zeros, but a cosine centre needs a direction.")
        lengths[abs(lengths - 1) < UNIT_TOLERANCE] = 1  # fitted centres keep their exact values, and so their labels
        values /= lengths[:, None]
    return values


def in_precision_of(centers: Floats, dtype: Any) -> Any:
    """The centres as a model of rows of that `dtype` stores them: in float32 if the rows are, and else unchanged.

    Centres beyond the range of float32, which only `init` can cause, also stay in float64.
    """
    if dtype != np.float32:
        return centers
    with np.errstate(over="ignore"):
        rounded = centers.astype(np.float32)
    return rounded if np.isfinite(rounded).all() else centers
