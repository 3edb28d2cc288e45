"""Writing an XLSX workbook."""

import io
import math
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import xlsxwriter

from kentroid.errors import InputError
from kentroid.io.cells import as_text
from kentroid.io.output import Output, plain_numbers

MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_SHEET_TEXT = 32_767  # characters in a cell
_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and some floats need 17."""

    def __format__(self, specification: str) -> str:
        return float.__repr__(self)


class _Padded(NamedTuple):
    """A number that was written with trailing zeros, as 1.10 is, and is shown so."""

    value: float
    decimals: int


def write_excel(path: Path, output: Output) -> None:
    with new_workbook(path) as book:
        add_table(book, getattr(output.source, "sheet_name", ""), output)


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An XlsxWriter workbook that keeps its rows on disk, and so takes each sheet's rows in order."""
    with tempfile.TemporaryDirectory(prefix="kentroid-") as scratch:
        packed = io.BytesIO()
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        try:
            yield book
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
        path.write_bytes(packed.getvalue())


def add_table(book: Any, name: str, output: Output) -> None:
    sheet = _SheetWriter(book, name, output.header())
    for columns in _columns(output):
        for row in zip(*columns, strict=True):
            sheet.append(row)


def _columns(output: Output) -> Iterator[list[list[Any]]]:
    """For each batch, the Python values of each column."""
    if output.can_copy(".xlsx"):
        for batch, added in output.originals():
            yield [*batch.original, *(_values(column, None) for column in added)]
    else:
        for frame in output.frames():
            yield [_values(column, output.numbers.get(column.name)) for column in frame]


def _values(column: pl.Series, decimal: str | None) -> list[Any]:
    """Text becomes a number only in a column that was read as numbers, with this `decimal` mark."""
    if column.dtype == pl.Float32:
        return column.cast(pl.String).cast(pl.Float64).to_list()  # 0.1, and not 0.10000000149
    if column.dtype.is_nested():
        return as_text(column).to_list()
    if column.dtype != pl.String or decimal is None:
        return column.to_list()
    padding = column.str.extract(r"[.,]([0-9]*0) *$").str.len_bytes()
    cells = []
    for text, value, decimals in zip(column, plain_numbers(column, decimal), padding, strict=True):
        if value is None:
            cells.append(text)
        else:
            cells.append(_Padded(value, decimals) if decimals else value)
    return cells


class _SheetWriter:
    """Writes each cell by its type, so that text is never taken for a formula or a link.

    A value that a spreadsheet cannot hold exactly is written as text.
    """

    def __init__(self, book: Any, name: str, header: list[str]) -> None:
        self._book = book
        self._sheet = book.add_worksheet(re.sub(r"[\[\]:*?/\\]", " ", name)[:31].strip("' ") or None)
        self._sheet.freeze_panes(1, 0)
        self._formats: dict[str, Any] = {}
        bold = book.add_format({"bold": True})
        for column, heading in enumerate(header):
            self._sheet.set_column(column, column, 36 if heading == "segment" else min(max(len(heading) + 4, 14), 40))
            self._sheet.write_string(0, column, heading, bold)
        self._sheet.autofilter(0, 0, 0, len(header) - 1)
        self._row = 1

    def _format(self, code: str) -> Any:
        if code not in self._formats:
            self._formats[code] = self._book.add_format({"num_format": code})
        return self._formats[code]

    def append(self, cells: Iterable[Any]) -> None:
        sheet = self._sheet
        row = self._row
        for column, cell in enumerate(cells):
            kind = type(cell)
            if kind is float and math.isfinite(cell):
                sheet.write_number(row, column, cell if cell.is_integer() and abs(cell) < 1e15 else _Exact(cell))
            elif kind is int and abs(cell) < 1e15:
                sheet.write_number(row, column, cell)
            elif kind is _Padded:
                sheet.write_number(row, column, _Exact(cell.value), self._format("0." + "0" * min(cell.decimals, 30)))
            elif kind is Decimal and Decimal(repr(float(cell))) == cell:
                sheet.write_number(row, column, _Exact(cell))
            elif kind is bool:
                sheet.write_boolean(row, column, cell)
            elif kind in _DATE_FORMATS and _is_excel_date(cell):
                sheet.write_datetime(row, column, cell, self._format(_DATE_FORMATS[kind]))
            elif cell is not None and cell == cell:  # NaN is an empty cell
                self._write_text(column, str(cell))
        self._row += 1

    def _write_text(self, column: int, text: str) -> None:
        if len(text) > MAX_SHEET_TEXT:
            raise InputError(
                f"Row {self._row + 1:,} of the output has a text of {len(text):,} characters, and a spreadsheet's cell "
                f"holds {MAX_SHEET_TEXT:,}. Write CSV or Parquet instead."
            )
        self._sheet.write_string(self._row, column, text)


def _is_excel_date(value: date | time | timedelta) -> bool:
    """Excel has no time zones, and its calendar is right only from March 1900."""
    if isinstance(value, date) and (value.year, value.month) < (1900, 3):
        return False
    return getattr(value, "tzinfo", None) is None
