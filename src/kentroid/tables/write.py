"""Writing a table again, every cell as it was, with more columns at the right."""

import codecs
import io
import math
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kentroid.errors import InputError
from kentroid.tables.cells import is_number, tidy
from kentroid.tables.passes import ahead
from kentroid.tables.piece import Piece, as_text
from kentroid.tables.reading import Style
from kentroid.tables.table import Table
from kentroid.tables.words import folded, quoted

Labelled = Iterable[tuple[Piece, pl.DataFrame]]  # each piece, and its new columns

ADDED = ("cluster", "distance", "outlier")
_JSON = (".jsonl", ".ndjson", ".json")
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".psv")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def output_suffix(table: Table) -> str:
    """The input's format. A bare array has no cells to keep, so it gets a list of its rows' labels."""
    return table.style.suffix if table.style.suffix in (".xlsx", ".parquet", *_JSON, *_TEXT) else ".csv"


def added_names(table: Table) -> list[str]:
    """Names for the new columns that take the place of none that the table has."""
    taken = {folded(name) for name in table.headings}
    choices = (chain([name], map(f"{name}_{{}}".format, count(2))) for name in ADDED)
    return [next(name for name in names if folded(name) not in taken) for names in choices]


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in ("", ".xlsx", ".parquet", *_JSON, *_TEXT):
        raise InputError(f"Cannot write a {path.suffix} file. End its name with .csv, .tsv, .xlsx, .parquet or .jsonl.")


def write_table(path: Path, table: Table, labelled: Labelled, columns: Iterable[str]) -> None:
    """Write these `columns` of the table, and the new ones, in the format that the path's suffix names."""
    suffix = path.suffix.lower() or output_suffix(table)
    kept = {name: table.headings[name] for name in columns}
    if table.style.suffix == ".npy" and suffix != ".parquet":
        kept = {"row": "row"}
        labelled = ((_numbered(piece), added) for piece, added in labelled)
    output = _Output(path, table, kept, added_names(table))
    writers = {".xlsx": output.workbook, ".parquet": output.parquet, **dict.fromkeys(_JSON, output.json_lines)}
    writers.get(suffix, output.delimited)(ahead(labelled))


def _numbered(piece: Piece) -> Piece:
    return Piece(piece.start, pl.DataFrame({"row": np.arange(len(piece)) + piece.start}), {})


@dataclass(frozen=True)
class _Output:
    path: Path
    table: Table
    kept: dict[str, str]  # names and headings
    added: list[str]

    def _frame(self, piece: Piece, added: pl.DataFrame) -> pl.DataFrame:
        return piece.cells[list(self.kept)].hstack(added.rename(dict(zip(ADDED, self.added, strict=True))))

    def _header(self) -> list[str]:
        return [*(self.kept.values() if self.table.has_header else self.kept), *self.added]

    def _style(self) -> Style:
        style, suffix = self.table.style, self.path.suffix.lower()
        if suffix in (".tsv", ".tab") and suffix != style.suffix:
            return replace(style, separator="\t")
        return replace(style, separator=",") if suffix == ".csv" and style.suffix in (".tsv", ".tab") else style

    def delimited(self, labelled: Labelled) -> None:
        style = self._style()
        encoder = codecs.getincrementalencoder(style.encoding)()
        header = _defused(pl.Series([name or None for name in self._header()], dtype=pl.String)).to_frame().transpose()
        with self.path.open("wb") as file:
            for frame in chain([header], (self._as_text(piece, added) for piece, added in labelled)):
                buffer = io.BytesIO()
                frame.write_csv(
                    buffer,
                    include_header=False,
                    separator=style.separator,
                    line_terminator=style.newline,
                    decimal_comma=self.table.decimal == ",",
                )
                data = buffer.getvalue()
                file.write(data if style.encoding == "utf-8" else encoder.encode(data.decode()))

    def _as_text(self, piece: Piece, added: pl.DataFrame) -> pl.DataFrame:
        frame = self._frame(piece, added)
        texts = [name for name, dtype in frame.schema.items() if not (dtype.is_numeric() or dtype == pl.Boolean)]
        texts = [name for name in texts if name not in piece.numbers or len(piece.numbers[name].strays)]
        return frame.with_columns([_defused(as_text(frame[name])) for name in texts])

    def json_lines(self, labelled: Labelled) -> None:
        with self.path.open("wb") as file:
            for piece, added in labelled:
                frame = self._frame(piece, added)
                if piece.verbatim is None or piece.verbatim.dtype != pl.String:
                    file.write(frame.write_ndjson().encode())
                    continue
                opening = piece.verbatim.str.strip_suffix("}").str.strip_chars_end()
                closing = frame[self.added].to_struct().struct.json_encode().str.strip_prefix("{")
                lines = (opening + "," + closing + "\n").str.replace(r"^\{,", "{")
                file.write(lines.str.join().item().encode())

    def parquet(self, labelled: Labelled) -> None:
        from pyarrow.parquet import ParquetWriter

        frames = (self._frame(piece, added) for piece, added in labelled)
        first = next(frames)
        schema = {name: pl.String() if dtype == pl.Null else dtype for name, dtype in first.schema.items()}
        repeating = [name for name, dtype in schema.items() if not (dtype.is_float() or dtype.is_nested())]
        layout = pl.DataFrame(schema=schema).to_arrow().schema
        with self.path.open("wb") as file, ParquetWriter(file, layout, use_dictionary=repeating) as writer:
            for frame in chain([first], frames):
                writer.write_table(_with_schema(frame, schema).to_arrow())

    def workbook(self, labelled: Labelled) -> None:
        import xlsxwriter

        with tempfile.TemporaryDirectory(prefix="kentroid-") as scratch:
            packed = io.BytesIO()
            book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True})
            sheet = _Sheet(book, self.table.style.sheet)
            sheet.append(self._header())
            for piece, added in labelled:
                if piece.start + len(piece) >= _SHEET_ROWS or len(self.kept) + len(ADDED) > _SHEET_COLUMNS:
                    raise InputError("The table is too large for a spreadsheet. Save it as CSV or Parquet.")
                for cells, more in zip(
                    self._sheet_rows(piece), added.cast({"distance": pl.Float64}).iter_rows(), strict=True
                ):
                    sheet.append([*cells, *more])
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
            self.path.write_bytes(packed.getvalue())

    def _sheet_rows(self, piece: Piece) -> Iterable[Iterable[Any]]:
        if piece.verbatim is not None and piece.verbatim.dtype == pl.Object and len(self.table.paths) == 1:
            return ([row[name] for name in self.kept] for row in piece.verbatim)
        return zip(*(_typed(piece, name) for name in self.kept), strict=True)


class _Sheet:
    """Writes each cell by its type, so that text is never taken for a formula or a link."""

    def __init__(self, book: Any, name: str | None) -> None:
        self._sheet = book.add_worksheet(name[:31] if name else None)
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, _SHEET_COLUMNS - 1, 14)
        forms = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
        self._formats = {kind: book.add_format({"num_format": form}) for kind, form in forms.items()}
        self._row = 0

    def append(self, cells: Iterable[Any]) -> None:
        sheet, row = self._sheet, self._row
        for column, cell in enumerate(cells):
            kind = type(cell)
            if (kind is float and math.isfinite(cell)) or (kind is int and abs(cell) < 1e15):
                sheet.write_number(row, column, cell)
            elif kind is bool:
                sheet.write_boolean(row, column, cell)
            elif kind in self._formats:
                sheet.write_datetime(row, column, cell, self._formats[kind])
            elif cell is not None and sheet.write_string(row, column, str(getattr(cell, "value", cell))):
                raise InputError(f"Row {row:,} has a text too long for a spreadsheet. Save it as CSV or Parquet.")
        self._row += 1


def _typed(piece: Piece, name: str) -> list[Any]:
    """A column for a spreadsheet: text that spells a number in the plainest way becomes that number."""
    cells = piece.cells[name]
    if cells.dtype != pl.String:
        return cells.to_list()
    plain = cells.str.contains(r"^-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?$").fill_null(False)
    values = piece.values(name).tolist()
    return [
        value if number and value == value else cell for cell, value, number in zip(cells, values, plain, strict=True)
    ]


def _defused(text: pl.Series) -> pl.Series:
    """Text with an apostrophe before whatever a spreadsheet would run as a formula."""
    risky = text.str.contains(r"^\s*[=@+\-]").fill_null(False).arg_true()
    if risky.is_empty():
        return text
    cells = text.gather(risky)
    harmless = is_number(tidy(cells)) | cells.str.contains(r"(?i)^\s*(-+|[+-]?(inf|infinity|nan))\s*$")
    return text.clone().scatter(risky.filter(~harmless), "'" + cells.filter(~harmless))


def _with_schema(frame: pl.DataFrame, schema: dict[str, Any]) -> pl.DataFrame:
    """The frame with the first piece's types, provided that no cell changes by it."""
    for name, dtype in frame.schema.items():
        if dtype != schema[name]:
            cast = frame[name].cast(schema[name], strict=False)
            if not cast.cast(dtype, strict=False).equals(frame[name]):
                raise InputError(
                    f"Column {quoted(name)} is {schema[name]} in one part of the input and {dtype} in another, "
                    "and a Parquet column has one type. Give the files the same types."
                )
            frame = frame.with_columns(cast)
    return frame
