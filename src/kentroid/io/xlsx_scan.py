"""What calamine does not report about the sheets of an XLSX file, taken from their XML (ECMA-376, part 1, 18.3).

calamine also holds a sheet as one dense rectangle, so that a single cell in a far corner costs gigabytes.
`compacted` closes up the empty rows and columns of such a sheet before calamine sees it.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

_TAG = r"<(?:\w+:)?"
_FILLED_CELL = rf'{_TAG}c\s(?:[^>]*?\s)?r="([A-Z]+)([0-9]+)"(?:[^>]*[^/>])?>'
_FORMULA_END = rf"(?:</(?:\w+:)?f>|{_TAG}f\s[^>]*/>)\s*"
_COUNTED = {
    "formulas": _FORMULA_END,
    "no_value": rf"{_FORMULA_END}(?:{_TAG}v ?/>|{_TAG}v></|</(?:\w+:)?c>)",
    "zero": rf"{_FORMULA_END}{_TAG}v>0</",
    "empty_text": rf'\st="str"[^>]*>\s*{_TAG}f(?:\s[^>]*)?(?:/>|>[^<]*</[^>]*>)\s*{_TAG}v(?: ?/>|></)',
    "hidden_rows": rf'{_TAG}row\s[^>]*hidden="(?:1|true)"(?:[^>]*[^/>])?>',
}
_HIDDEN_COLUMNS = rf'{_TAG}col\s[^>]*hidden="(?:1|true)"[^>]*>'


@dataclass(frozen=True)
class SheetScan:
    """Rows and columns count from 1."""

    member: str  # the sheet's file in the archive
    rows: list[int]  # those that hold a cell, in order
    columns: list[int]
    n_cells: int
    n_unsaved_formulas: int
    n_hidden_rows: int
    n_hidden_columns: int

    @property
    def is_sparse(self) -> bool:
        area = (self.rows[-1] - self.rows[0] + 1) * (self.columns[-1] - self.columns[0] + 1) if self.rows else 0
        return area > 100_000 + 4 * self.n_cells


def scan_sheet(archive: ZipFile, name: str) -> SheetScan:
    member = _member(archive, name)
    rows: set[int] = set()
    letters: set[str] = set()
    hidden: list[str] = []
    counts = dict.fromkeys(_COUNTED, 0)
    n_cells = 0
    for block in xml_blocks(archive, member):
        xml = pl.Series([block.decode(errors="replace")])
        tags = xml.str.extract_all(_FILLED_CELL).explode().drop_nulls()
        references = tags.str.split('r="').list.get(1).str.split('"').list.first()
        rows.update(references.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64).unique())
        letters.update(references.str.strip_chars_end("0123456789").unique())
        n_cells += len(references)
        hidden += xml.str.extract_all(_HIDDEN_COLUMNS).item().to_list()
        for kind, pattern in _COUNTED.items():
            counts[kind] += xml.str.count_matches(pattern).item()
    columns = sorted(map(_column_number, letters))
    spans = [dict(re.findall(r'(min|max)="(\d+)"', tag)) for tag in hidden]
    n_hidden_columns = sum(int(span["min"]) <= column <= int(span["max"]) for span in spans for column in columns)
    # XlsxWriter saves 0 as the value of every formula.
    all_zero = counts["zero"] == counts["formulas"]
    n_unsaved = counts["formulas"] if all_zero else counts["no_value"] - counts["empty_text"]
    return SheetScan(member, sorted(rows), columns, n_cells, n_unsaved, counts["hidden_rows"], n_hidden_columns)


def compacted(archive: ZipFile, scan: SheetScan) -> io.BytesIO:
    """A copy of the workbook in which the scanned sheet has no empty rows or columns, and the others are left out."""
    from xlsxwriter.utility import xl_col_to_name

    new_rows = {row: b"%d" % position for position, row in enumerate(scan.rows, 1)}
    new_columns = {xl_col_to_name(old - 1): xl_col_to_name(new) for new, old in enumerate(scan.columns)}

    def moved(cell: re.Match[bytes]) -> bytes:
        reference: bytes = new_columns[cell[1].decode()].encode() + new_rows[int(cell[2])]
        return cell.string[cell.start() : cell.start(1)] + reference + cell.string[cell.end(2) : cell.end()]

    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as copy:
        for member in archive.namelist():
            if member == scan.member:
                with copy.open(member, "w", force_zip64=True) as sheet:
                    for block in xml_blocks(archive, member):
                        sheet.write(re.sub(_FILLED_CELL.encode(), moved, block))
            elif member.endswith((".xml", ".rels")) and "/worksheets/" not in member:
                copy.writestr(member, archive.read(member))
    buffer.seek(0)
    return buffer


def _member(archive: ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    ids = {sheet.get("name"): value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    target = {link.get("Id"): link.get("Target", "") for link in links}[ids[name]]
    path = "xl/" + target.lstrip("/").removeprefix("xl/")
    return {member.lower().replace("\\", "/"): member for member in archive.namelist()}[path.lower()]


def xml_blocks(archive: ZipFile, member: str) -> Iterator[bytes]:
    """The XML in blocks that end with a row."""
    rest = b""
    with archive.open(member) as file:
        while block := file.read(1 << 22):
            whole, tag, rest = (rest + block).rpartition(b"row>")
            yield whole + tag
    yield rest


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
