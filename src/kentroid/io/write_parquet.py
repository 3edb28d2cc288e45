"""Writing Parquet. A Parquet input keeps its types and its metadata."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from kentroid.errors import InputError
from kentroid.io.output import Output
from kentroid.io.read_parquet import ParquetReader
from kentroid.text import quoted

_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {"int8": "byte", "int16": "short", "int32": "integer", "int64": "long", "bool": "boolean"}


def write_parquet(path: Path, output: Output) -> None:
    tables = _copied(output) if output.can_copy(".parquet") else _converted(output)
    first = next(tables)
    schema = first.schema
    repeating = [field.name for field in schema if not (pa.types.is_floating(field.type) or field.type.num_fields)]
    with path.open("wb") as file, ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            writer.write_table(table if table.schema.equals(schema) else _cast(table, schema))


def _copied(output: Output) -> Iterator[Any]:
    assert isinstance(output.source, ParquetReader)
    metadata = None
    for batch, added in output.originals():
        table = batch.original
        columns = _to_arrow(added.cast({pl.Enum: pl.String, pl.Categorical: pl.String}))
        for field, column in zip(columns.schema, columns.columns, strict=True):
            table = table.append_column(field, column)
        metadata = metadata or _extended(output.source.schema.metadata or {}, columns.schema)
        yield table.replace_schema_metadata(metadata)


def _converted(output: Output) -> Iterator[Any]:
    return map(_to_arrow, output.frames())


def _to_arrow(frame: pl.DataFrame) -> Any:
    return frame.cast({pl.Null: pl.String}).to_arrow()


def _extended(given: dict[bytes, bytes], added: Any) -> dict[bytes, bytes]:
    """The metadata of pandas and of Spark describes the columns, so it must allow for the `added` ones."""
    metadata = dict(given)
    if b"pandas" in metadata:
        pandas = json.loads(metadata[b"pandas"])
        levels = pandas.get("column_indexes", [])
        if len(levels) > 1 or any(level.get("pandas_type") not in ("unicode", "object") for level in levels):
            pandas["column_indexes"] = []  # pandas would parse the added names as tuples, numbers or dates
        metadata[b"pandas"] = json.dumps(pandas).encode()
    if _SPARK_SCHEMA in metadata:
        spark = json.loads(metadata[_SPARK_SCHEMA])
        for field in added:
            kind = str(field.type).removeprefix("large_")
            spark["fields"].append(
                {"name": field.name, "type": _SPARK_TYPES.get(kind, kind), "nullable": True, "metadata": {}}
            )
        metadata[_SPARK_SCHEMA] = json.dumps(spark).encode()
    return metadata


def _cast(table: Any, schema: Any) -> Any:
    """The table with the first batch's types, provided that no value changes by it."""
    columns = []
    for column, field in zip(table.columns, schema, strict=True):
        try:
            columns.append(column.cast(field.type))
            unchanged = column.null_count == len(column) or columns[-1].cast(column.type).equals(column)
        except pa.ArrowException:
            unchanged = False
        if not unchanged and column.type != field.type:
            raise InputError(
                f"Column {quoted(field.name)} is {field.type} in one part of the input and {column.type} in another, "
                "and a Parquet column has one type. Give the parts the same types, or write CSV."
            )
    return pa.Table.from_arrays(columns, schema=schema)
