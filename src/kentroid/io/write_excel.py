"""Writing an XLSX workbook."""

import io
import math
import re
import tempfile
import unicodedata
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
_MAX_DIGITS = 15  # that a spreadsheet shows
_FORMATTED_NUMBER = {  # for each decimal mark
    decimal: re.compile(
        rf"(?P<sign>-?)(?P<before>[^0-9-])?\s?"
        rf"(?P<whole>0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{thousands}'\s][0-9]{{2,3}})*[{thousands}'\s][0-9]{{3}})"
        rf"(?:[{decimal}](?P<fraction>[0-9]+))?\s?(?P<after>[^0-9])?"
    )
    for decimal, thousands in (".,", ",.")
}
_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and some floats need 17."""

    def __format__(self, specification: str) -> str:
        return float.__repr__(self)


class _Formatted(NamedTuple):
    """A number, and the format that shows it as it was written: 1.10, $1,200 or 58%."""

    value: float
    code: str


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
            cells.append(text and (_formatted_number(text, decimal) or text))
        else:
            cells.append(_Formatted(value, _decimals_code(decimals)) if decimals else value)
    return cells


def _decimals_code(decimals: int) -> str:
    return "0." + "0" * min(decimals, 30) if decimals else "0"


def _formatted_number(text: str, decimal: str) -> _Formatted | None:
    """A number with thousands separators, a currency or a percent sign. As text, a spreadsheet's SUM would skip it."""
    match = _FORMATTED_NUMBER[decimal].fullmatch(text.strip())
    if match is None:
        return None
    before, after = match["before"] or "", match["after"] or ""
    is_percentage = after == "%"
    currency = before + ("" if is_percentage else after)
    if any(unicodedata.category(symbol) != "Sc" for symbol in currency):
        return None
    whole = re.sub("[^0-9]", "", match["whole"])
    fraction = match["fraction"] or ""
    if len(whole + fraction) > _MAX_DIGITS:
        return None
    value = float(f"{match['sign']}{whole}.{fraction}e{-2 if is_percentage else 0}")
    digits = ("#,##" if whole != match["whole"] else "") + _decimals_code(len(fraction))
    prefix = before and f'"{before}"'
    suffix = after if is_percentage else after and f'" {after}"'
    return _Formatted(value, prefix + digits + suffix)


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
            elif kind is _Formatted:
                sheet.write_number(row, column, _Exact(cell.value), self._format(cell.code))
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
