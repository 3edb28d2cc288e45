"""Giving a table back with more columns at the right: as a file, or as a data frame."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kentroid.decisions import Decision
from kentroid.errors import InputError
from kentroid.files import PathLike
from kentroid.io.cells import as_text
from kentroid.io.names import free_names
from kentroid.io.output import Output, plain_numbers
from kentroid.io.read_csv import CSV_SUFFIXES
from kentroid.io.read_jsonl import JSON_SUFFIXES, JsonLinesReader
from kentroid.io.table import Table
from kentroid.io.write_csv import write_csv


def output_suffix(table: Table) -> str:
    """The suffix of the input's format; ".csv" for an array and for data in memory."""
    return table.origin.suffix


def check_output(path: PathLike, table: Table, n_rows: int | None = None, n_added: int = 5) -> None:
    """Raise if the table cannot be written to `path`. Cheap enough to call before the fit."""
    suffix = _suffix(path, table)
    if suffix not in (".xlsx", ".parquet", *JSON_SUFFIXES, *CSV_SUFFIXES):
        raise InputError(f"Cannot write a {suffix} file. End its name with .csv, .tsv, .xlsx, .parquet or .jsonl.")
    if suffix != ".xlsx":
        return
    from kentroid.io.write_excel import MAX_SHEET_COLUMNS, MAX_SHEET_ROWS

    n_columns = len(table.files[0].headings) + n_added
    if n_columns > MAX_SHEET_COLUMNS:
        excess = f"{n_columns:,} columns, and a sheet holds {MAX_SHEET_COLUMNS:,}"
    elif (n_rows := n_rows or table.count_rows()) >= MAX_SHEET_ROWS:
        excess = f"{n_rows:,} rows, and a sheet holds {MAX_SHEET_ROWS - 1:,} under its header"
    else:
        return
    raise InputError(f"The output is too large for XLSX: it has {excess}. Use CSV or Parquet instead.")


def _suffix(path: PathLike, table: Table) -> str:
    return Path(path).suffix.lower() or output_suffix(table)


def write_table(
    path: PathLike,
    table: Table,
    added: Iterable[pl.DataFrame],
    decimal: str = ".",
    numbers: Mapping[str, str] | None = None,
) -> list[Decision]:
    """Write the table and the `added` columns, one frame for each batch, in the format that the path's suffix names.

    `decimal` is the mark for the numbers written into delimited text. `numbers` maps the text columns that were read
    as numbers to their decimal marks. The file is written in place: give a draft from `atomic_write`.
    """
    suffix = _suffix(path, table)
    table.count_rows()  # a table with no rows raises here
    output = Output(table, added, suffix, numbers or {})
    check_output(path, table, n_added=len(output.added_names))
    return write_output(path, output, decimal)


def write_output(path: PathLike, output: Output, decimal: str = ".") -> list[Decision]:
    if output.suffix in CSV_SUFFIXES:
        return write_csv(Path(path), output, decimal)
    if output.suffix in JSON_SUFFIXES:
        _write_json_lines(Path(path), output)
    elif output.suffix == ".parquet":
        from kentroid.io.write_parquet import write_parquet

        write_parquet(Path(path), output)
    else:
        from kentroid.io.write_excel import write_excel

        write_excel(Path(path), output)
    return []


def _write_json_lines(path: Path, output: Output) -> None:
    with path.open("wb") as file:
        if not all(isinstance(source, JsonLinesReader) for source in output.table.files):
            for frame in output.frames():
                binary = [as_text(column) for column in frame if column.dtype == pl.Binary]
                file.write(frame.with_columns(binary).write_ndjson().encode())
            return
        for batch, added in output.originals():
            lines = batch.original
            if added.width:
                opening = lines.str.strip_suffix("}").str.strip_chars_end()
                closing = added.to_struct().struct.json_encode().str.strip_prefix("{")
                lines = (opening + "," + closing).str.replace(r"^\{,", "{")
            file.write((lines + "\n").str.join().item().encode())


def labelled_frame(table: Table, added: Iterable[pl.DataFrame], numbers: Mapping[str, str] | None = None) -> Any:
    """The rows as given and the `added` columns, in the library of the given frame, or else in Polars.

    A text column in `numbers` becomes numeric if each of its cells is a plain number.
    """
    given = table.in_memory.frame if table.in_memory else None
    if given is None:
        frame = pl.concat(Output(table, added, ".parquet", {}).frames(), how="vertical_relaxed")
        texts = {name: mark for name, mark in (numbers or {}).items() if frame.schema.get(name) == pl.String}
        return frame.with_columns([_numeric_if_plain(frame[name], mark) for name, mark in texts.items()])
    new = pl.concat(added, how="vertical_relaxed")
    new = new.rename(free_names(new.columns, table.columns))
    if table.is_pandas:
        return given.assign(**{column.name: _pandas_array(column) for column in new})
    import narwhals as nw

    native = nw.from_native(given, eager_only=True)
    columns = nw.from_arrow(
        new.to_arrow() if native.implementation.is_pyarrow() else new, backend=native.implementation
    )
    return native.with_columns(*columns.iter_columns()).to_native()


def _numeric_if_plain(text: pl.Series, decimal: str) -> pl.Series:
    values = plain_numbers(text, decimal)
    if values.null_count() > text.null_count():
        return text
    return values if text.str.contains("[.,eE]").any() else values.cast(pl.Int64)


def _pandas_array(column: pl.Series) -> Any:
    """Integers and Booleans with missing values need pandas' nullable types."""
    values = column.to_pandas()
    if column.has_nulls() and (column.dtype.is_integer() or column.dtype == pl.Boolean):
        values = values.astype("Int64" if column.dtype.is_integer() else "boolean")
    return values.array
