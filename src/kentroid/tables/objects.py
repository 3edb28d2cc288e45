"""Reading what a Python program holds: frames, arrays, lists of dicts, and any objects with a key."""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.tables.reading import Part, Rows, check_width, unique_names
from kentroid.tables.typed import VECTOR, as_matrix, piece_rows, vector_frame
from kentroid.tables.words import quoted

Key = Callable[[Any], Any]
UNNAMED = "the data"
_VECTOR_WIDTH = 64  # an array at least this wide is taken for embeddings or pixels, not for separate measurements


@dataclass(frozen=True)
class Held:
    """Data in memory: its table, and a way to take some of its rows as the user's own objects."""

    part: Part
    take: Callable[[NDArray[np.intp]], Any]


def open_objects(data: Any, key: Key | None = None) -> Held:
    if type(data).__module__.startswith(("scipy.sparse", "dask")):
        raise InputError(f"cluster() takes tables in memory or in files. Give a {type(data).__name__} to KMeans.")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if key is None and (held := _open_frame(data)):
        return held
    if key is None and hasattr(data, "__array__"):
        array = np.asanyarray(data)
        return Held(_array_part(array), array.__getitem__)
    if not isinstance(data, Iterable) or hasattr(data, "columns"):
        raise InputError(
            f"Cannot cluster a {type(data).__name__}{' with key=' if key else ''}. Give a path, a frame, an array, "
            "a list of dicts, or a list of any objects with key=lambda item: (item.x, item.y)."
        )
    items = list(data)
    return Held(_items_part([key(item) for item in items] if key else items), lambda rows: [items[i] for i in rows])


def is_pandas(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def _open_frame(data: Any) -> Held | None:
    if isinstance(data, pl.DataFrame | pl.Series):
        frame = data if isinstance(data, pl.DataFrame) else data.to_frame()
        return Held(_part(frame.columns, frame.get_columns()), data.__getitem__)
    if is_pandas(data):
        items = list((data.to_frame() if data.ndim == 1 else data).items())
        names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name, _ in items]
        return Held(_part(names, [_pandas_column(column) for _, column in items]), data.iloc.__getitem__)
    if isinstance(data, Mapping):
        whole = [values for values in data.values() if isinstance(values, Iterable) and not isinstance(values, str)]
        columns = list(map(_column, whole))
        if len(whole) < len(data) or len({len(column) for column in columns}) > 1:
            raise InputError("The dict's values must be columns of one length. Put a single row in a list: [row].")
        part = _part([str(name) for name in data], columns)
        return Held(part, lambda rows: {name: [values[i] for i in rows] for name, values in data.items()})
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "take"):
        frame = pl.DataFrame(data)
        return Held(_part(frame.columns, frame.get_columns()), data.take)
    return None


def _pandas_column(column: Any) -> pl.Series:
    if column.dtype.kind in "iuf":
        plain = isinstance(column.dtype, np.dtype)
        return pl.Series(column.to_numpy() if plain else column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind == "M":
        return pl.Series(column.dt.tz_localize(None).to_numpy("datetime64[us]"))
    return _column(column.astype(object).where(column.notna(), None).tolist())


def _array_part(array: NDArray[Any]) -> Part:
    if array.dtype.names:
        return _part(array.dtype.names, [_column(array[name]) for name in array.dtype.names])
    if array.dtype.kind in "OUS":
        return _items_part(array.tolist())
    matrix = as_matrix(array, UNNAMED.capitalize())
    if isinstance(matrix, np.ma.MaskedArray):
        matrix = np.ma.filled(matrix.astype(np.float64), np.nan)
    matrix = np.asarray(matrix, matrix.dtype.newbyteorder("="))
    if matrix.shape[1] >= _VECTOR_WIDTH:
        return _part([""], vector_frame(np.ascontiguousarray(matrix)).get_columns(), {VECTOR: ""})
    matrix = matrix.view(np.uint8) if matrix.dtype == bool else matrix
    return _part([""] * matrix.shape[1], [pl.Series(column) for column in matrix.T])


def _items_part(items: list[Any]) -> Part:
    if not items:
        raise InputError("There is nothing to cluster: the data has no rows.")
    rows = [_row(item, position) for position, item in enumerate(items)]
    if all(isinstance(row, Mapping) for row in rows):
        frame = frame_of_records(rows)
        return _part(frame.columns, frame.get_columns())
    for position, row in enumerate(rows):
        if isinstance(row, Mapping) != isinstance(rows[0], Mapping) or len(row) != len(rows[0]):
            raise InputError(f"Item {position} does not have the {len(rows[0])} values that item 0 has, in its form.")
    if len(rows[0]) >= _VECTOR_WIDTH and (array := np.asarray(rows)).dtype.kind in "iuf":
        return _array_part(array)
    return _part([""] * len(rows[0]), [_column(column) for column in zip(*rows, strict=True)])


def _row(item: Any, position: int) -> Any:
    if hasattr(item, "_asdict"):
        return item._asdict()
    if isinstance(item, tuple | list | dict | Mapping) or (isinstance(item, np.ndarray) and item.ndim == 1):
        return item
    if item is None or isinstance(item, Real | str | date | np.generic) or hasattr(item, "as_integer_ratio"):
        return (item,)
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    raise InputError(
        f"Item {position} is a {quoted(type(item).__name__)}. Say which values to cluster on, "
        "with key=lambda item: (item.x, item.y)."
    )


def frame_of_records(records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    keys = dict.fromkeys(key for record in records for key in record)
    check_width(UNNAMED, len(keys))
    return pl.DataFrame({str(key): _column([record.get(key) for record in records]) for key in keys})


def _column(values: Any) -> pl.Series:
    """One column of any Python values: numbers, dates or vectors if they all are, and otherwise text."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return pl.Series(values)
    values = list(values)
    kinds = set(map(type, values)) - {type(None)}
    try:
        if bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
            return pl.Series(np.array(values, dtype=np.float64))
        if all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
            return pl.Series([None if value is None else np.asarray(value, np.float64).ravel() for value in values])
    except (TypeError, ValueError, OverflowError):
        pass
    text = values if kinds == {str} else [None if value is None else str(value) for value in values]
    try:
        return pl.Series(text, dtype=pl.String)
    except UnicodeError:
        return pl.Series([cell and cell.encode(errors="replace").decode() for cell in text], dtype=pl.String)


def _part(headings: Sequence[str], columns: list[pl.Series], names: dict[str, str] | None = None) -> Part:
    names = names or unique_names(headings)
    columns = [_column(column.to_list()) if column.dtype == pl.Object else column for column in columns]
    frame = pl.DataFrame(dict(zip(names, columns, strict=True)))

    def read() -> Iterator[Rows]:
        return map(Rows, frame.iter_slices(piece_rows(frame.head(100))))

    return Part(UNNAMED, names, read)
