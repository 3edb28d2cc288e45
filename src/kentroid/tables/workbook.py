"""Reading one sheet of a spreadsheet."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from kentroid.errors import InputError
from kentroid.tables.layout import HEAD_ROWS, find_layout
from kentroid.tables.reading import Part, Reading, Rows, Style, find_names, unique_names
from kentroid.tables.words import listed, quoted

_MAX_CELLS = 100_000_000


def open_workbook(path: Path, name: str, reading: Reading) -> Part:
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheet, notes = _choose_sheet(book, name, reading.sheet)
            if sheet.height * sheet.width > _MAX_CELLS:
                raise InputError(f"{name} spans over {_MAX_CELLS:,} cells, the limit for a sheet. Save it as CSV.")
            grid: list[list[Any]] = sheet.to_python(preserve_errors=True, empty_as_none=True)
    except CalamineError as error:
        raise InputError(f"Cannot read {name} as a workbook ({error}). Save it again, with no password.") from None
    head = [[_text(cell) or "" for cell in row] for row in grid[:HEAD_ROWS]]
    first_line = sheet.start[0] + 1 if sheet.start else 1
    layout = find_layout(name, head, range(first_line, first_line + len(head)), reading.header)
    headings = unique_names([""] * len(head[0]) if layout.header is None else head[layout.header])
    body = grid[layout.start :]
    cells = pl.DataFrame({heading: _column([row[i] for row in body]) for i, heading in enumerate(headings)})
    verbatim = pl.Series([dict(zip(headings, row, strict=True)) for row in body], dtype=pl.Object)
    rows = Rows(cells, verbatim)
    return Part(name, headings, lambda: iter([rows]), Style(".xlsx", sheet=sheet.name), notes + layout.notes, True)


def _choose_sheet(book: CalamineWorkbook, name: str, wanted: str | int | None) -> tuple[CalamineSheet, list[str]]:
    """The sheet that the user named, or else the visible one that holds most numbers."""
    pages = [page for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
    names = [page.name for page in pages]
    if wanted is not None:
        numbered = {str(number): sheet for number, sheet in enumerate(names, 1)}
        found = find_names([str(wanted)], names)[str(wanted)] or numbered.get(str(wanted))
        if found is None:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. Its sheets are {listed(names, 30)}.")
        return book.get_sheet_by_name(found, load_merged_cells=False), []
    visible = [page.name for page in pages if page.visible == SheetVisibleEnum.Visible] or names
    if not visible:
        raise InputError(f"{name} has no sheet of cells.")
    sheet = max((book.get_sheet_by_name(page, load_merged_cells=False) for page in visible), key=_weight)
    others = [other for other in visible if other != sheet.name]
    note = f"Read the sheet {quoted(sheet.name)} of {name}, and not {listed(others)}. To choose, use --sheet."
    return sheet, [note] if others else []


def _weight(sheet: CalamineSheet) -> tuple[float, int]:
    head = sheet.to_python(nrows=HEAD_ROWS) if sheet.height else []
    numbers = sum(isinstance(cell, int | float) for row in head for cell in row)
    return numbers * sheet.height / max(len(head), 1), sheet.height * sheet.width


def _column(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    return pl.Series([_text(cell) for cell in cells], dtype=pl.String)


def _text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date) and not isinstance(cell, datetime) else str(cell)
