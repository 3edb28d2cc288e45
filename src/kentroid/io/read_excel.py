"""Reading one sheet of a workbook: XLSX, and also XLS, XLSB and ODS."""

import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
import python_calamine as calamine

from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.errors import InputError
from kentroid.io.input_file import InputFile
from kentroid.io.layout import HEAD_ROWS, TAIL_ROWS, count_footnotes, find_layout, skipped_rows
from kentroid.io.names import find_names, unique_names
from kentroid.io.options import ReadOptions
from kentroid.io.reader import Batch, Reader, batch_rows, frame_of, reporting_damage
from kentroid.io.values import cell_text, column_of
from kentroid.io.xlsx_scan import SheetScan, compacted, scan_sheet
from kentroid.text import counted, listed, quoted

_MAX_CELLS = 100_000_000
_MAX_SPARSE_CELLS = 10_000_000  # in a sheet that is mostly empty even without its empty rows and columns
_DAMAGE = (
    calamine.CalamineError,
    BadZipFile,
    ParseError,
    KeyError,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    OSError,
)


@dataclass(frozen=True)
class _Sheet:
    cells: calamine.CalamineSheet
    lines: Sequence[int]  # the sheet's own number for each row of `cells`, from 1
    columns: Sequence[int]  # likewise
    merges: list[tuple[tuple[int, int], tuple[int, int]]]  # the first and last (row, column) of each, from 0
    scan: SheetScan | None  # only for XLSX

    def weight(self) -> tuple[float, int]:
        """About how many numbers it holds, and how many cells."""
        head = self.cells.to_python(nrows=HEAD_ROWS) if self.cells.height else []
        n_numbers = sum(isinstance(cell, int | float) for row in head for cell in row)
        return n_numbers * self.cells.height / max(len(head), 1), self.cells.height * self.cells.width


class ExcelReader(Reader):
    suffix = ".xlsx"

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        with file.open() as stream, reporting_damage(file.name, "a workbook", *_DAMAGE):
            sheet, decisions = _choose_sheet(stream.read(), file.name, options.sheet)
            rows: list[list[Any]] = sheet.cells.to_python(preserve_errors=True, empty_as_none=True)
        self.sheet_name = sheet.cells.name
        head, head_lines = _head(rows, sheet.lines)
        layout = find_layout(file.name, head, head_lines, options.header)
        last_header_line = head_lines[layout.start - 1] if layout.start else 0
        body = {line: row for line, row in zip(sheet.lines, rows, strict=True) if line > last_header_line}
        n_merged = _fill_merged(body, sheet)
        lines = [line for line, row in body.items() if any(map(_is_filled, row))]
        tail_lines = lines[-TAIL_ROWS:]
        tail = [_texts(body[line]) for line in tail_lines]
        n_footnotes = 0 if options.keep_totals else count_footnotes(tail, tail_lines, len(head[0]), layout.numeric)
        first_footnote = len(tail) - n_footnotes
        lines = lines[: len(lines) - n_footnotes]
        n_empty = lines[-1] - lines[0] + 1 - len(lines) if lines else 0

        headings = unique_names(layout.headings or [""] * len(head[0]))
        self._lines = np.array(lines, np.int64)
        self._values: dict[str, list[Any]] = {}
        for position, (name, heading) in enumerate(headings.items()):
            values = [body[line][position] for line in lines]
            if heading.strip() or any(map(_is_filled, values)):
                self._values[name] = _without_errors(values)
        self._cells = pl.DataFrame({name: _column(values) for name, values in self._values.items()})
        decisions += layout.decisions
        decisions += skipped_rows(file.name, n_empty, tail[first_footnote:], tail_lines[first_footnote:])
        decisions += _sheet_decisions(file.name, sheet.scan, n_merged)
        super().__init__(file.name, {name: headings[name] for name in self._values}, decisions)
        self.aliases = dict(zip(unique_names(layout.last_header), headings, strict=False))

    def _slices(self) -> Iterator[slice]:
        step = batch_rows(self._cells)
        return (slice(start, start + step) for start in range(0, len(self._lines), step))

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        for rows in self._slices():
            lines = self._lines[rows]
            yield Batch(0, frame_of({name: self._cells[name][rows] for name in columns}, len(lines)), lines)

    def originals(self) -> Iterator[Batch]:
        """`original` is a list of Python values for each column."""
        for batch, rows in zip(self.read([]), self._slices(), strict=True):
            yield replace(batch, original=[values[rows] for values in self._values.values()])


def _choose_sheet(content: bytes, name: str, wanted: str | int | None) -> tuple[_Sheet, list[Decision]]:
    """The sheet that the user named, or else the visible one that holds most numbers."""
    archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive and not any(member.startswith(("xl/", "content.xml")) for member in archive.namelist()):
        is_npz = all(member.endswith(".npy") for member in archive.namelist())
        raise InputError(
            f"{name} is a NumPy .npz archive. Save the array to cluster with numpy.save, as a .npy file."
            if is_npz
            else f"{name} is a ZIP archive, and not a workbook. Unpack it, and give the table inside."
        )
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    except calamine.PasswordError:
        raise InputError(f"{name} is protected by a password. Save a copy without one.") from None
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        by_number = {str(number): sheet for number, sheet in enumerate(names, 1)}
        found = find_names([str(wanted)], names)[str(wanted)] or by_number.get(str(wanted))
        if found is None:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. Its sheets are {listed(names, 30)}.")
        return _load_sheet(book, archive, found, name), []
    visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible] or names
    if not visible:
        raise InputError(f"{name} has no sheet of cells.")
    best = max((_load_sheet(book, archive, sheet, name) for sheet in visible), key=_Sheet.weight)
    others = [sheet for sheet in visible if sheet != best.cells.name]
    message = f"Read the sheet {quoted(best.cells.name)} of {name}, and not {listed(others)}."
    return best, [Decision("sheet", message, Remedy("choose another", "sheet", others[0]))] if others else []


def _load_sheet(book: calamine.CalamineWorkbook, archive: ZipFile | None, sheet_name: str, name: str) -> _Sheet:
    scan = None
    lines: Sequence[int] = range(1, 2**31)
    columns: Sequence[int] = range(1, 2**31)
    if archive and "xl/workbook.xml" in archive.namelist():
        scan = scan_sheet(archive, sheet_name)
        area = len(scan.rows) * len(scan.columns)
        if area > min(_MAX_CELLS, _MAX_SPARSE_CELLS + 10 * scan.n_cells):
            raise OptionError(
                f"The sheet {quoted(sheet_name)} of {name} spans {area:,} cells, too many. Save it as CSV.",
                Remedy("read another sheet", "sheet"),
            )
        if scan.is_sparse:
            book = calamine.CalamineWorkbook.from_filelike(compacted(archive, scan))
            lines = scan.rows
            columns = scan.columns
    has_merges = archive is None or "content.xml" not in archive.namelist()  # calamine has none for ODS
    cells = book.get_sheet_by_name(sheet_name, load_merged_cells=has_merges)
    top, left = cells.start or (0, 0)
    merges = cells.merged_cell_ranges if has_merges else []
    return _Sheet(cells, lines[top : top + cells.height], columns[left : left + cells.width], merges, scan)


def _head(rows: list[list[Any]], lines: Sequence[int]) -> tuple[list[list[str]], list[int]]:
    """The first rows as text, with an empty one wherever a compacted sheet had some."""
    head: list[list[str]] = []
    head_lines: list[int] = []
    for row, line in zip(rows[:HEAD_ROWS], lines, strict=False):
        if head and line > head_lines[-1] + 1:
            head.append([""] * len(row))
            head_lines.append(line - 1)
        head.append(_texts(row))
        head_lines.append(line)
    return head, head_lines


def _fill_merged(body: dict[int, list[Any]], sheet: _Sheet) -> int:
    """Copy each merged cell's value to all the rows of the table that it spans. Returns how many cells gained one."""
    positions = {column: position for position, column in enumerate(sheet.columns)}
    n_filled = 0
    for (top, left), (bottom, _) in sheet.merges:
        position = positions.get(left + 1)
        if position is None or top + 1 not in body or body[top + 1][position] is None:
            continue
        for line in range(top + 2, min(bottom + 1, sheet.lines[-1]) + 1):
            if line in body and any(map(_is_filled, body[line])):
                body[line][position] = body[top + 1][position]
                n_filled += 1
    return n_filled


def _sheet_decisions(name: str, scan: SheetScan | None, n_merged: int) -> list[Decision]:
    decisions = []
    if n_merged:
        message = (
            f"A merged cell in {name} gives its value to each of its rows, which filled {counted(n_merged, 'cell')}."
        )
        decisions.append(Decision("merged_cells", message, count=n_merged))
    if scan and scan.n_unsaved_formulas:
        message = (
            f"{name} has {counted(scan.n_unsaved_formulas, 'formula')} with no saved result, read as missing or 0. "
            "Open the file in a spreadsheet and save it, so that the results are calculated."
        )
        decisions.append(Decision("unsaved_formulas", message, count=scan.n_unsaved_formulas, sets_aside=True))
    for noun, count in (("row", scan.n_hidden_rows), ("column", scan.n_hidden_columns)) if scan else ():
        if count:
            message = f"{name} has {counted(count, 'hidden ' + noun)}. Hidden cells are read like any others."
            decisions.append(Decision(f"hidden_{noun}s", message, count=count))
    return decisions


def _is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _without_errors(cells: list[Any]) -> list[Any]:
    """The cells, with each error as its text, such as #DIV/0!."""
    if calamine.CellError not in set(map(type, cells)):
        return cells
    return [cell.value if isinstance(cell, calamine.CellError) else cell for cell in cells]


def _texts(row: list[Any]) -> list[str]:
    return list(map(cell_text, _without_errors(row)))


def _column(values: list[Any]) -> pl.Series:
    """A workbook stores every number as a float."""
    column = column_of(values)
    if column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
