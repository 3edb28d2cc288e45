"""Reading what a Python program holds: data frames, arrays, lists of dicts, and any objects with a key function."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from numbers import Number
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.io.names import unique_names
from kentroid.io.read_array import VECTOR_WIDTH, ArrayReader
from kentroid.io.reader import Batch, Reader, batch_rows, check_width, frame_of, numbered
from kentroid.io.values import column_of
from kentroid.text import quoted

NAME = "the data"


@dataclass(frozen=True)
class InMemory:
    reader: Reader
    take: Callable[[NDArray[np.intp]], Any]  # the user's own rows or objects at some positions
    frame: Any = None  # the data as a frame of the user's library, if it is one
    is_pandas: bool = False


class FrameReader(Reader):
    """Columns that are already in memory."""

    def __init__(self, headings: Sequence[str], columns: Sequence[pl.Series]) -> None:
        super().__init__(NAME, unique_names(headings))
        columns = [column_of(column.to_list()) if column.dtype == pl.Object else column for column in columns]
        self._frame = pl.DataFrame(dict(zip(self.headings, columns, strict=True)))
        self._batch_rows = batch_rows(self._frame[np.arange(min(100, self._frame.height))])

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        for batch in numbered(self._frame.iter_slices(self._batch_rows)):
            cells = batch.cells[list(columns)] if columns else frame_of({}, len(batch))
            yield dataclasses.replace(batch, cells=cells)


def open_objects(data: Any, key: Callable[[Any], Any] | None) -> InMemory:
    if type(data).__module__.startswith(("scipy.sparse", "dask")):
        raise InputError(f"cluster() takes tables in memory or in files. Give a {type(data).__name__} to KMeans.")
    if key is None:
        if isinstance(data, pl.DataFrame):
            return InMemory(FrameReader(data.columns, data.get_columns()), data.__getitem__, data)
        from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

        if is_pandas_dataframe(data) or is_pandas_series(data):
            return _open_pandas(data)
        if isinstance(data, Mapping):
            return _open_dict(data)
        if opened := _open_frame(data):
            return opened
        if hasattr(data, "__array__"):
            array = np.asanyarray(data)
            return InMemory(_array_reader(array), array.__getitem__)
    if not isinstance(data, Iterable) or isinstance(data, str) or hasattr(data, "columns"):
        raise InputError(
            f"Cannot cluster a {type(data).__name__}{' with key=' if key else ''}. Give a path, a frame, an array, "
            "a list of dicts, or a list of any objects with key=lambda item: (item.x, item.y)."
        )
    items = list(data)
    rows = items if key is None else [key(item) for item in items]
    return InMemory(_items_reader(rows), lambda positions: [items[i] for i in positions])


def _open_frame(data: Any) -> InMemory | None:
    """A frame or series of any library that Narwhals knows, or that exports Arrow."""
    import narwhals as nw

    try:
        given = nw.from_native(data, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"Cannot cluster {NAME}. {error}") from None
    if isinstance(given, nw.LazyFrame):
        given = given.collect()
    if not isinstance(given, nw.DataFrame | nw.Series):
        if not hasattr(data, "__arrow_c_stream__"):
            return None
        given = nw.from_arrow(data, backend="pyarrow")
    frame = given.to_frame() if isinstance(given, nw.Series) else given
    check_width(NAME, len(frame.columns))
    if frame.implementation.is_polars():
        columns = frame.to_native().get_columns()
    else:
        from kentroid.io.arrow import column_from_arrow

        table = frame.to_arrow()
        columns = [column_from_arrow(table[i], field) for i, field in enumerate(table.schema)]
    return InMemory(FrameReader(frame.columns, columns), lambda rows: given[rows].to_native(), frame.to_native())


def _open_pandas(data: Any) -> InMemory:
    """Narwhals' own frames cannot have the repeated names and mixed values that pandas allows."""
    frame = data.to_frame() if data.ndim == 1 else data
    check_width(NAME, frame.shape[1])
    headings = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    columns = [_pandas_column(column) for _, column in frame.items()]
    return InMemory(FrameReader(headings, columns), data.iloc.__getitem__, frame, is_pandas=True)


def _pandas_column(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column_of(column.to_numpy())
    if column.dtype.kind == "M" and getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if column.dtype != object:
        import pyarrow as pa

        from kentroid.io.arrow import column_from_arrow

        try:
            return column_from_arrow(pa.array(column))
        except (pa.ArrowException, TypeError, UnicodeError):
            pass  # such as sparse or complex columns
    return column_of(column.astype(object).where(column.notna(), None).tolist())


def _open_dict(data: Mapping[Any, Any]) -> InMemory:
    lists = [values for values in data.values() if isinstance(values, Iterable) and not isinstance(values, str)]
    columns = list(map(column_of, lists))
    if len(columns) < len(data) or len(set(map(len, columns))) > 1:
        raise InputError("The dict's values must be columns of one length. Put a single row in a list: [row].")

    def take(positions: NDArray[np.intp]) -> Any:
        return {name: np.fromiter(values, object)[positions].tolist() for name, values in data.items()}

    return InMemory(FrameReader(list(map(str, data)), columns), take)


def _array_reader(array: NDArray[Any]) -> Reader:
    if array.dtype.names:
        return FrameReader(array.dtype.names, [column_of(array[name]) for name in array.dtype.names])
    if array.dtype.kind in "OUS" and array.ndim:
        return _items_reader(array.tolist())
    return ArrayReader(NAME, lambda: array)


def _items_reader(items: list[Any]) -> Reader:
    rows = [_row(item, position) for position, item in enumerate(items)]
    if not any(map(len, rows)):
        raise InputError(f"There is nothing to cluster: {NAME} has no rows.")
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        check_width(NAME, len(keys))
        return FrameReader(list(map(str, keys)), [column_of([row.get(key) for row in rows]) for key in keys])
    for position, row in enumerate(rows):
        if isinstance(row, Mapping) != isinstance(rows[0], Mapping) or len(row) != len(rows[0]):
            raise InputError(f"Item {position} does not have the {len(rows[0])} values that item 0 has, in its form.")
    columns = [column_of(column) for column in zip(*rows, strict=True)] if len(rows[0]) < VECTOR_WIDTH else []
    if all(column.dtype.is_numeric() for column in columns) and (array := np.asarray(rows)).dtype.kind in "biuf":
        return ArrayReader(NAME, lambda: array)
    return FrameReader([""] * len(rows[0]), columns or [column_of(column) for column in zip(*rows, strict=True)])


def _row(item: Any, position: int) -> Any:
    """An item as a mapping or a sequence of values."""
    if hasattr(item, "_asdict"):
        return item._asdict()
    if isinstance(item, tuple | list | Mapping) or (isinstance(item, np.ndarray) and item.ndim == 1):
        return item
    if item is None or isinstance(item, Number | str | date | np.generic):
        return (item,)
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    raise InputError(
        f"Item {position} is a {quoted(type(item).__name__)}. Say which values to cluster on, "
        "with key=lambda item: (item.x, item.y)."
    )
