"""Choosing a file's reader by its first bytes, since names often mislead and a pipe has none."""

import re
from pathlib import Path

from kentroid.errors import InputError
from kentroid.io.input_file import InputFile
from kentroid.io.options import ReadOptions
from kentroid.io.read_array import NpyReader
from kentroid.io.read_csv import CsvReader
from kentroid.io.read_jsonl import JSON_SUFFIXES, JsonLinesReader
from kentroid.io.reader import Reader

_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_SAVE_AS = "Open it in a spreadsheet, and save it as XLSX or CSV."
_GIVE_A_TABLE = "Give a CSV, XLSX, Parquet, JSON Lines or .npy file."
_UNSUPPORTED = {
    rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": (
        "compressed. Unpack it first, or pipe it in: gzip -dc FILE | kentroid fit -"
    ),
    rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff": "a Feather (Arrow) file. Save it as Parquet.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP": f"an image, not a table. {_GIVE_A_TABLE}",
    rb"%PDF-": f"a PDF document. {_GIVE_A_TABLE}",
    rb"SQLite format 3": "an SQLite database. Export the table as CSV or Parquet.",
    rb"\x89HDF": "an HDF5 file. Save the table as Parquet, or the array as a .npy file.",
    rb"\x80[\x02-\x05]": "a Python pickle. Save the table as CSV or Parquet.",
    _TEXT_START + rb"(?i:<(?:!doctype|html|head|body|table|meta|style|div)\b)": f"an HTML page. {_SAVE_AS}",
    _TEXT_START + rb"<\?xml": f"an XML document. {_SAVE_AS}",
}


def open_file(path: Path, options: ReadOptions, snapshot: bool) -> Reader:
    """The readers of Parquet and of workbooks are imported on demand, since their libraries are slow to load."""
    source = path if path.is_dir() else InputFile(path, snapshot)
    if isinstance(source, Path) or source.first_bytes.startswith((b"PAR1\x15", b"PAR1\x19")):
        from kentroid.io.read_parquet import ParquetReader

        return ParquetReader(source)
    start = source.first_bytes
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from kentroid.io.read_excel import ExcelReader

        return ExcelReader(source, options)
    if start.startswith(b"\x93NUMPY"):
        return NpyReader(source)
    for signature, description in _UNSUPPORTED.items():
        if re.match(signature, start):
            raise InputError(f"{source.name} is {description}")
    if source.suffix in JSON_SUFFIXES or re.match(_TEXT_START + rb'(?:\[\s*)?\{\s*["}]', start):
        return JsonLinesReader(source, options)
    return CsvReader(source, options)
