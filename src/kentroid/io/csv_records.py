"""Splitting delimited text into records that keep strictly to RFC 4180, so that Polars can parse them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.io.csv_plain import count_plain_rows

MAX_CELL = 1_000_000  # characters
_LINE_END = re.compile(r"\r\n|\r|\n|\Z")
_UNCLOSED = re.compile(r'"(?:[^"]++|"")*+\Z')


@dataclass(frozen=True)
class Records:
    """Consecutive records."""

    content: pl.Series | bytes  # a string for each; or the file's own lines, if all are plain rows
    lines: NDArray[np.int64]  # where each starts, from 1
    terminated: bool = True  # whether a line ending follows the last

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def are_plain(self) -> bool:
        return isinstance(self.content, bytes)

    @cached_property
    def text(self) -> pl.Series:
        """Each record, without its line ending."""
        return split_lines(self.content) if isinstance(self.content, bytes) else self.content

    def joined(self) -> bytes:
        """The records as lines of text."""
        return self.content if isinstance(self.content, bytes) else self.content.str.join("\n").cast(pl.Binary).item()

    def filter(self, keep: NDArray[np.bool_]) -> "Records":
        if keep.all():
            return self
        return Records(self.text.filter(keep), self.lines[keep], self.terminated or not keep[-1])

    def append(self, later: "Records") -> "Records":
        return Records(pl.concat([self.text, later.text]), np.append(self.lines, later.lines), later.terminated)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True  # False if quotation marks are ordinary characters, as in most TSV files

    @cached_property
    def escaped(self) -> str:
        """The delimiter, for use in a regular expression of Python or of Polars."""
        return f"\\x{ord(self.delimiter):02x}"

    @cached_property
    def field_pattern(self) -> str:
        if not self.quoted:
            return rf"[^\r\n{self.escaped}]*"
        return rf'(?:"[^"]*(?:""[^"]*)*"|[^"\r\n{self.escaped}]*)'

    @cached_property
    def strict_pattern(self) -> str:
        """A record in which every quotation mark belongs to a quoted field."""
        return rf"{self.field_pattern}(?:{self.escaped}{self.field_pattern})*"

    @cached_property
    def _strict_record(self) -> re.Pattern[str]:
        # Possessive quantifiers keep Python's backtracking matcher linear in time and memory.
        return re.compile(rf"({self.strict_pattern.replace('*', '*+')})(?:{_LINE_END.pattern})")

    @cached_property
    def _field(self) -> re.Pattern[str]:
        """A quoted field, perhaps padded; or else text up to the next delimiter, with any quotation marks in it."""
        padding = "" if self.delimiter == " " else " *"
        in_quotes = rf'{padding}"(?P<quoted>(?:[^"]++|"")*+)"{padding}(?=[\r\n{self.escaped}]|\Z)'
        return re.compile(rf"{in_quotes}|[^\r\n{self.escaped}]*")

    def split(self, record: str) -> list[str]:
        """The cells of a record."""
        if not self.quoted or '"' not in record:
            return record.split(self.delimiter)
        return self._scan(record, 0)[0]

    def join(self, cells: Iterable[str]) -> str:
        if not self.quoted:
            return self.delimiter.join(cells)
        special = {self.delimiter, '"', "\r", "\n"}
        fields = (cell if special.isdisjoint(cell) else '"' + cell.replace('"', '""') + '"' for cell in cells)
        return self.delimiter.join(field or self.empty_field for field in fields)

    @property
    def empty_field(self) -> str:
        return '""' if self.delimiter == " " else ""  # since a run of spaces is one delimiter

    def fields(self, text: pl.Series) -> pl.Series:
        """Cells as they stand in a record."""
        special = text.str.contains_any([self.delimiter, '"', "\r", "\n"]).fill_null(False)
        fields = text
        if self.quoted and special.any():
            fields = ('"' + text.str.replace_all('"', '""', literal=True) + '"').zip_with(special, text)
        return fields.fill_null(self.empty_field).alias(text.name)

    def count_fields(self, records: pl.Series) -> NDArray[np.int64]:
        if self.quoted:
            quoted_delimiter = rf'^(?:[^"]*"[^"]*")*[^"]*"[^"]*{self.escaped}'
            rows = records.str.contains('"', literal=True).arg_true()
            rows = rows.filter(records.gather(rows).str.contains(quoted_delimiter))
            if len(rows):
                records = records.clone().scatter(rows, records.gather(rows).str.replace_all('"[^"]*"', ""))
        return records.str.count_matches(self.delimiter, literal=True).to_numpy().astype(np.int64) + 1

    def is_empty(self, records: Records) -> NDArray[np.bool_]:
        if records.are_plain:
            return np.zeros(len(records), bool)
        blank = r'\s*(?:"\s*"\s*)?' if self.quoted else r"\s*"
        return records.text.str.contains(f"^{blank}(?:{self.escaped}{blank})*$").to_numpy()

    def records(
        self, blocks: Iterable[bytes], name: str, width: int = 0, plain_rows: dict[int, int] | None = None
    ) -> Iterator[Records]:
        """The records of a file, given in `blocks` of whole lines.

        A block of plain rows of `width` cells stays whole. `plain_rows` keeps their count for later passes, by line.
        """
        plain_rows = {} if plain_rows is None else plain_rows
        line = 1
        rest = b""  # the start of a record whose quoted field goes on in the next block
        for block in blocks:
            if not rest and line not in plain_rows:
                plain_rows[line] = count_plain_rows(block, self.delimiter, self.quoted, width, MAX_CELL)
            if not rest and plain_rows[line]:
                yield Records(block, line + np.arange(plain_rows[line]))
                line += plain_rows[line]
                continue
            text = rest + block
            lines = split_lines(text)
            if self.delimiter == " " and b'"' not in text:
                lines = lines.str.strip_chars(" ").str.replace_all("  +", " ")
            if self._are_records(lines, text):
                starts = np.arange(len(lines) + 1)
                rest = b""
            else:
                lines, starts, rest = self._records_one_by_one(text.decode())
            yield Records(lines, line + starts[:-1], text.endswith((b"\n", b"\r")))
            line += int(starts[-1])
            if len(rest) > 4 * MAX_CELL:
                break
        if rest:
            raise InputError(f"A quote in the row on line {line} of {name} is never closed. Is the file cut short?")

    def _are_records(self, lines: pl.Series, text: bytes) -> bool:
        if b"\r" in text and (text.endswith(b"\r") or lines.str.contains("\r", literal=True).any()):
            return False
        if not self.quoted or b'"' not in text:
            return True
        return self.delimiter != " " and lines.str.contains(f"^{self.strict_pattern}$").all()

    def _records_one_by_one(self, text: str) -> tuple[pl.Series, NDArray[np.int64], bytes]:
        """The slow path, for line breaks in cells, stray quotes and old Mac line endings.

        Returns the records, the line offset of each and of their end, and the text of an unfinished record.
        """
        records = []
        starts = [0]
        position = 0
        while position < len(text):
            strict = self.delimiter != " " and self._strict_record.match(text, position)
            if strict:
                record = strict[1]
                position = strict.end()
            else:
                cells, end = self._scan(text, position)
                if end is None:
                    break
                record = self.join(cells)
                position = end
            records.append(record)
            starts.append(starts[-1] + 1 + record.count("\n"))
        return pl.Series(records, dtype=pl.String), np.array(starts), text[position:].encode()

    def _scan(self, text: str, position: int) -> tuple[list[str], int | None]:
        """The cells of the record at `position`, and its end; None if the text ends inside quotes."""
        cells = []
        while not _UNCLOSED.match(text, position):
            field = self._field.match(text, position)
            assert field is not None
            if field["quoted"] is not None:
                cells.append(field["quoted"].replace('""', '"'))
            elif field[0] or self.delimiter != " ":  # a run of spaces is one delimiter
                cells.append(field[0])
            if line_end := _LINE_END.match(text, field.end()):
                return cells, line_end.end()
            position = field.end() + 1
        return cells, None


def split_lines(text: bytes) -> pl.Series:
    """The lines of UTF-8 text, without their LF or CRLF."""
    # The empty first line keeps Polars from taking the text for a compressed file.
    return pl.read_lines(b"\n" + text).to_series().slice(1)
