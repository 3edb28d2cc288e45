"""A bounded sample of the user's rows, from whatever holds them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.text import counted
from kentroid.views.axis import Floats
from kentroid.views.projection import PlotData

MOST_CELLS = 20_000_000  # of very wide rows, fewer are drawn
FEWEST_ROWS = 100


def sample_rows(X: Any, most: int, names: Sequence[str] | None = None) -> tuple[PlotData, NDArray[np.intp]]:
    """Up to `most` rows of `X`, and their positions in it. With `names`, a frame's columns are matched to them."""
    table, found, remarks = _table(X, names)
    total, width = table.shape
    count = min(total, most, max(FEWEST_ROWS, MOST_CELLS // width))
    rows = np.sort(np.random.default_rng(0).choice(total, count, replace=False))
    values = _numbers(getattr(table, "iloc", table)[rows])
    complete = np.isfinite(values).all(axis=1)
    if not complete.any():
        raise InputError("No row can be drawn: each has a missing or infinite value. Fill them, or drop that column.")
    if not complete.all():
        if count == total:
            total = int(complete.sum())
        remarks.append(f"Not drawn, for missing values: {counted(int((~complete).sum()), 'row')}.")
    if found is None or (names is not None and len(names) == width):
        found = names if names is not None and len(names) == width else [f"Column {j}" for j in range(width)]
    values = values[complete]
    return PlotData(tuple(found), values, values, total, remark=" ".join(remarks)), rows[complete]


def _table(X: Any, wanted: Sequence[str] | None) -> tuple[Any, Sequence[str] | None, list[str]]:
    """Something whose rows can be picked, the names of its columns, and remarks for the picture."""
    names = None
    remarks = []
    X = X.collect() if hasattr(X, "collect") else X
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        numeric = [
            (j, str(name))
            for j, (name, kind) in enumerate(zip(X.columns, X.dtypes, strict=True))
            if _holds_numbers(kind)
        ]
        if wanted is not None:
            places = {name: j for j, name in numeric}
            if absent := [name for name in wanted if name not in places]:
                raise InputError(
                    f"The model was fitted on a column of numbers named {absent[0]!r}. X must have it too."
                )
            numeric = [(places[name], name) for name in wanted]
        elif len(numeric) < len(X.columns):
            remarks.append(f"Not used, for not being numbers: {counted(len(X.columns) - len(numeric), 'column')}.")
        if not numeric:
            raise InputError("X has no column of numbers to draw. For a table of text, use kentroid.cluster(X).plot().")
        names = [name for _, name in numeric]
        table = getattr(X, "iloc", X)[:, [j for j, _ in numeric]]
        if hasattr(table, "to_dask_array"):
            table = table.astype(np.float64).to_dask_array(lengths=True)
    elif hasattr(X, "tocsr"):
        table = X.tocsr()
    elif hasattr(X, "compute_chunk_sizes"):
        table = X[:].compute_chunk_sizes() if np.isnan(X.shape[0]) else X
    else:
        table = X if isinstance(X, np.ndarray) else _numbers(X)
    if len(table.shape) != 2 or 0 in table.shape:
        raise InputError(
            f"X must have rows and columns, not shape {table.shape}. For one column, use X.reshape(-1, 1)."
        )
    return table, names, remarks


def _holds_numbers(kind: Any) -> bool:
    """Whether a column's type, of pandas or of Polars, is a real number or a truth value."""
    return bool(kind.kind in "biuf" if hasattr(kind, "kind") else kind.is_numeric() or kind.to_python() is bool)


def _numbers(rows: Any) -> Floats:
    try:
        if hasattr(rows, "iloc"):
            rows = rows.to_numpy(np.float64, na_value=np.nan)
        elif hasattr(rows, "cast"):
            rows = rows.cast(float).to_numpy()
        elif hasattr(rows, "compute"):
            rows = rows.compute()
        dense = np.ma.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
        if dense.dtype.kind == "c":
            raise TypeError("they are complex")
        return np.asarray(np.ma.filled(dense.astype(np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be rows of real numbers, all of one length ({error}).") from error
