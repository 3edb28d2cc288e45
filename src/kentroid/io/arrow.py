"""Turning Arrow arrays into Polars columns, including the types that Polars lacks."""

import importlib.util
import json
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from kentroid.io.values import column_of

_SPARK_VECTOR = ["type", "size", "indices", "values"]
_INTERVALS = {"right": "({}, {}]", "left": "[{}, {})", "both": "[{}, {}]", "neither": "({}, {})"}


def column_from_arrow(array: Any, field: Any = None) -> pl.Series:
    """An Arrow array as a column. Its `field` names an extension type that this process has not registered."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    metadata = (field is not None and field.metadata) or {}
    extension = metadata.get(b"ARROW:extension:name", b"").decode()
    parameters = metadata.get(b"ARROW:extension:metadata", b"")
    if isinstance(kind, pa.ExtensionType):
        parameters = kind.__arrow_ext_serialize__()
    if isinstance(kind, pa.BaseExtensionType):
        extension = kind.extension_name
        if extension in ("arrow.uuid", "arrow.bool8"):
            return column_of(array.to_pylist())
        array = array.storage
    if extension == "pandas.period":
        return _periods(array, json.loads(parameters)["freq"])
    if extension == "pandas.interval":
        form = _INTERVALS[json.loads(parameters)["closed"]]
        return column_of((cell and form.format(*cell.values()) for cell in array.to_pylist()), pl.String())
    if pa.types.is_struct(kind) and [child.name for child in kind] == _SPARK_VECTOR:
        return column_of(map(_spark_vector, array.to_pylist()), pl.List(pl.Float64))
    if pa.types.is_dictionary(kind):
        return _categorical(array)
    if pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")):  # Polars has only named time zones
        array = array.cast(pa.timestamp(kind.unit, "UTC"))
    if _polars_lacks(array.type):
        return column_of(array.to_pylist(), pl.String())
    column = pl.Series(array)
    while isinstance(column.dtype, pl.Array) and len(column.dtype.shape) > 1:  # a tensor is one long vector
        column = column.reshape((len(column), -1))
    return column.cast(pl.Float32) if column.dtype == pl.Float16 else column


def _polars_lacks(kind: Any) -> bool:
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_decimal256(kind) or pa.types.is_union(kind):
        return True
    if pa.types.is_timestamp(kind):
        return (kind.tz or "").startswith(("+", "-"))
    if pa.types.is_interval(kind) or pa.types.is_run_end_encoded(kind) or pa.types.is_list_view(kind):
        return True
    return any(_polars_lacks(kind.field(child).type) for child in range(kind.num_fields))


def _categorical(array: Any) -> pl.Series:
    categories = column_from_arrow(array.dictionary)
    column = categories.gather(pl.Series(array.indices))
    if array.type.ordered and categories.dtype == pl.String:
        return column.cast(pl.Enum(categories.drop_nulls().unique(maintain_order=True)))
    if categories.dtype.is_integer() and not array.type.ordered:  # codes, which must not pass for measurements
        return column.cast(pl.String).cast(pl.Categorical)
    return column


def _periods(ordinals: Any, frequency: str) -> pl.Series:
    """pandas stores a period as its count since 1970, which would pass for a measurement."""
    counts = ordinals.to_pylist()
    names = {count: f"period {count} ({frequency})" for count in set(counts) - {None}}
    if importlib.util.find_spec("pandas"):
        import pandas

        names = {count: str(pandas.Period(ordinal=count, freq=frequency)) for count in names}
    return pl.Series([names.get(count) for count in counts], dtype=pl.String)


def _spark_vector(cell: dict[str, Any] | None) -> Any:
    """Spark ML saves a dense vector as its `values`, and a sparse one with its `size` and `indices` too."""
    if cell is None or cell["indices"] is None:
        return cell and cell["values"]
    dense = np.zeros(cell["size"])
    dense[cell["indices"]] = cell["values"]
    return dense
