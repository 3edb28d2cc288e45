"""Writing delimited text, in the input's dialect and encoding."""

import codecs
import io
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import polars as pl

from kentroid.decisions import Decision
from kentroid.io.cells import as_text
from kentroid.io.csv_records import Dialect, Records
from kentroid.io.output import Output
from kentroid.io.read_csv import CsvReader
from kentroid.io.reader import prefetch
from kentroid.text import counted

_TAB_SUFFIXES = (".tsv", ".tab")
# Spreadsheets take text that starts with = + - or @ for a formula (CWE-1236). After the last three it can do something
# only if it calls a function, links to a file or program, or refers to a cell. "+44 (0)20" and "@ann" do none of these.
_CALL = r"\pL[\w.]*\s*\(|[|!\[]"
_CELL_REFERENCE = r"(?:.*[^\w.])?\$?[A-Z]{1,3}\$?[0-9]"
_FORMULA = rf"(?s)\s*(?:=|[-+@].*(?:{_CALL})|[-+]{_CELL_REFERENCE})"


def write_csv(path: Path, output: Output, decimal: str) -> list[Decision]:
    writer = _CsvWriter(output, decimal)
    encoding = writer.source.text.encoding if writer.source else "utf-8"
    decisions = []
    with path.open("wb") as file:
        if encoding in ("utf-8", "utf-8-sig"):
            file.write("".encode(encoding))
            writer.write(file)
        elif not _write_encoded(file, writer, encoding):
            message = f"The output is in UTF-8, since {encoding} lacks some of its characters."
            decisions.append(Decision("output_encoding", message))
    if writer.n_escaped:
        message = (
            f"In the output, an apostrophe was put before {counted(writer.n_escaped, 'cell')} "
            "that a spreadsheet would run as a formula."
        )
        decisions.append(Decision("formulas_escaped", message, count=writer.n_escaped))
    return decisions


def _write_encoded(file: BinaryIO, writer: "_CsvWriter", encoding: str) -> bool:
    """Write in `encoding` if it has every character, and otherwise in UTF-8 with the byte order mark Excel needs."""
    with tempfile.TemporaryFile() as utf8:
        writer.write(utf8)

        def encoded() -> Iterator[bytes]:
            utf8.seek(0)
            return codecs.iterencode(codecs.iterdecode(iter(lambda: utf8.read(1 << 20), b""), "utf-8"), encoding)

        try:
            sum(map(len, encoded()))  # a trial run, since a pipe cannot be rewound
        except UnicodeEncodeError:
            utf8.seek(0)
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(utf8, file)
            return False
        file.writelines(encoded())
    return True


def _is_plain(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Boolean


def _may_hold_formula(text: bytes) -> bool:
    """Every match of `_FORMULA` has one of a few signs or a capital letter. Those are quicker to look for."""
    if any(sign in text for sign in b"=(|!["):
        return True
    return bool((np.frombuffer(text, np.uint8) - ord("A")).min(initial=255) < 26)


class _CsvWriter:
    def __init__(self, output: Output, decimal: str) -> None:
        self._output = output
        self._decimal = decimal
        self.source = output.table.origin if isinstance(output.table.origin, CsvReader) else None
        self._newline = self.source.newline if self.source else "\n"
        self._delimiter = self._choose_delimiter()
        self._fields: dict[str | None, str] = {}  # the added names so far, as they stand in a record
        self.n_escaped = 0

    def _choose_delimiter(self) -> str:
        """The input's, unless the output's suffix asks for another."""
        suffix = self._output.suffix
        if self.source and suffix == self.source.suffix:
            return self.source.delimiter
        if suffix in _TAB_SUFFIXES:
            return "\t"
        if self.source is None or (suffix == ".csv" and self.source.suffix in _TAB_SUFFIXES):
            return ","
        return self.source.delimiter

    def write(self, file: BinaryIO) -> None:
        """Write the table in UTF-8."""
        if self.source and self.source.has_hint:
            file.write(f"sep={self._delimiter}{self._newline}".encode())
        header = self._escaped(pl.Series(self._output.header(), dtype=pl.String))
        if self.source and self._can_copy(self.source):
            dialect = self.source.dialect
            body = self._copied(self.source)
        else:
            dialect = Dialect(self._delimiter)
            body = map(self._formatted, self._output.frames())
        file.write((dialect.join(header) + self._newline).encode())
        file.writelines(prefetch(body))

    def _can_copy(self, source: CsvReader) -> bool:
        """Whether the input's records can be written as they are, which is exact and needs no parsing."""
        # Added text may hold a comma and so need quotes, which a file without quoting cannot take.
        dialect = Dialect(self._delimiter, source.dialect.quoted or self._delimiter != "\t")
        files = self._output.table.files
        alike = all(
            isinstance(file, CsvReader) and file.dialect == dialect and not file.has_blank_columns for file in files
        )
        return alike and self._output.can_copy(source.suffix)

    def _copied(self, source: CsvReader) -> Iterator[bytes]:
        for batch, added in self._output.originals():
            fields = [self._added_field(column, source.dialect) for column in added]
            records = self._escaped_records(batch.original, source).alias(" ")
            yield self._bytes(pl.DataFrame([records, *fields]), quote_style="never")

    def _added_field(self, column: pl.Series, dialect: Dialect) -> pl.Series:
        if _is_plain(column) and self._delimiter not in (self._decimal, " "):
            return column  # it needs no quotes, and Polars formats numbers fastest itself
        if column.dtype == pl.String:
            names = column.unique().to_list()  # added text is a few names, repeated
            new = pl.Series([name for name in names if name not in self._fields], dtype=pl.String)
            if len(new) and not new.str.contains(f"^{_FORMULA}").any():
                self._fields.update(zip(new, dialect.fields(new), strict=True))
            if self._fields.keys() >= set(names):
                return column.replace_strict(names, [self._fields[name] for name in names], return_dtype=pl.String)
        return dialect.fields(self._as_text(column))

    def _escaped_records(self, original: Records, source: CsvReader) -> pl.Series:
        """Only the records that may hold a formula are parsed, and only those that do are written anew."""
        records = original.text
        if not _may_hold_formula(original.joined()):
            return records
        is_suspect = records.str.contains(rf'(?:^|["{source.dialect.escaped}]){_FORMULA}')
        suspects = is_suspect.arg_true()
        if suspects.is_empty():
            return records
        cells = source.parse(original.filter(is_suspect.to_numpy()), list(source.headings))
        found = cells.select(pl.any_horizontal(pl.all().str.contains(f"^{_FORMULA}"))).to_series().arg_true()
        escaped = pl.DataFrame([self._escaped(column) for column in cells[found]]).fill_null("")
        rewritten = pl.Series(map(source.dialect.join, escaped.iter_rows()), dtype=pl.String)
        return records.clone().scatter(suspects.gather(found), rewritten)

    def _as_text(self, column: pl.Series) -> pl.Series:
        if not _is_plain(column):
            return self._escaped(as_text(column))
        text = column.cast(pl.String)
        return text.str.replace(".", ",", literal=True) if self._decimal == "," else text

    def _formatted(self, frame: pl.DataFrame) -> bytes:
        return self._bytes(frame.with_columns([self._as_text(column) for column in frame if not _is_plain(column)]))

    def _bytes(self, frame: pl.DataFrame, quote_style: Literal["necessary", "never"] = "necessary") -> bytes:
        buffer = io.BytesIO()
        frame.write_csv(
            buffer,
            include_header=False,
            separator=self._delimiter,
            line_terminator=self._newline,
            decimal_comma=self._decimal == ",",
            quote_style=quote_style,
        )
        return buffer.getvalue()

    def _escaped(self, text: pl.Series) -> pl.Series:
        """The text with an apostrophe before each formula, so that a spreadsheet shows it instead of running it."""
        formulas = text.str.contains(f"^{_FORMULA}").fill_null(False).arg_true()
        if formulas.is_empty():
            return text
        self.n_escaped += len(formulas)
        return text.clone().scatter(formulas, "'" + text.gather(formulas))
