"""segments.xlsx: writing it, and renaming the segments in it."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from xml.sax.saxutils import escape, unescape
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import polars as pl

from kentroid.errors import InputError
from kentroid.files import PathLike
from kentroid.io import check_output
from kentroid.io.output import Output
from kentroid.io.write_excel import add_table, new_workbook
from kentroid.io.xlsx_scan import xml_blocks
from kentroid.parsing.table import ParsedTable
from kentroid.text import listed
from kentroid.views.findings import Findings
from kentroid.views.workbook import NAME_CELLS, add_sheets

# A cell of text, as XlsxWriter saves it in its constant-memory mode.
_TEXT_CELL = r'(<c r="({reference})"[^>]* t="inlineStr"><is>)<t[^>]*>([^<]*)</t>'


def write_workbook(
    path: PathLike, findings: Findings, table: ParsedTable, added: Iterable[pl.DataFrame], excluded: Collection[str]
) -> None:
    """The workbook is made to be sent on, so its rows lack the `excluded` columns."""
    check_output("segments.xlsx", table.source)
    remark = f"The sheet Rows leaves out {listed(excluded)}." if excluded else ""
    with new_workbook(Path(path)) as book:
        add_sheets(book, findings, remark)
        add_table(book, "Rows", Output(table.source, added, ".xlsx", table.decimal_marks, omit=excluded))


def rename_workbook(path: PathLike, draft: PathLike, old_names: Sequence[str], new_names: Sequence[str]) -> None:
    """Copy the workbook with other names for its segments. No library rewrites XLSX without losing its charts."""
    names = dict(zip(old_names, new_names, strict=True))
    changed = InputError(
        f"{path} was saved again by another program, so its names cannot be changed. Move it out of the folder."
    )

    def renamed(cell: re.Match[str]) -> str:
        text = unescape(cell[3])
        return f'{cell[1]}<t xml:space="preserve">{escape(names[text])}</t>' if text in names else cell[0]

    try:
        with ZipFile(path) as old, ZipFile(draft, "w", ZIP_DEFLATED) as new:
            rows_sheet = max(member for member in old.namelist() if member.startswith("xl/worksheets/sheet"))
            header = re.findall(_TEXT_CELL.format(reference="[A-Z]+1"), next(xml_blocks(old, rows_sheet)).decode())
            columns = [cell[:-1] for _, cell, text in header if re.fullmatch(r"segment(_[0-9]+)?", text)]
            if not columns:
                raise changed
            references = NAME_CELLS | {Path(rows_sheet).name: f'{columns[-1]}(?!1")[0-9]+'}
            for member in old.namelist():
                reference = references.get(Path(member).name)
                with new.open(member, "w", force_zip64=old.getinfo(member).file_size > 1 << 30) as file:
                    for block in xml_blocks(old, member):
                        if reference:
                            block = re.sub(_TEXT_CELL.format(reference=reference), renamed, block.decode()).encode()
                        file.write(block)
    except (BadZipFile, ValueError):
        raise changed from None
