"""Reading CSV and its kin, in pieces, with every cell kept as text."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, AnyStr, TextIO

import numpy as np
import polars as pl

from kentroid.errors import InputError
from kentroid.tables import reading as limits
from kentroid.tables.layout import HEAD_ROWS, find_layout
from kentroid.tables.reading import MAX_CELL, Part, Reading, Rows, Style, check_width, unique_names
from kentroid.tables.words import quoted

_SEPARATORS = "\t;|,"  # on a tie the comma loses, since it also turns up inside numbers
_HEAD_CHARACTERS = 2_000_000
_MAX_LINE = 20_000_000


@dataclass(frozen=True)
class _Record:
    line: int  # where it starts, from 1
    cells: list[str]


def open_delimited(path: Path, name: str, reading: Reading) -> Part:
    encoding = reading.encoding or find_encoding(path)
    with open_text(path, name, encoding) as file:
        lines = _head(file, name)
    if hint := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]):
        lines[0] = "\n"
    separator = reading.separator or (hint[1] if hint else _find_separator(lines))
    with open_text(path, name, encoding) as file:
        source = chain(lines, islice(_lines(file, name), len(lines), None))
        head = list(_records(source, name, separator, first_line=1, enough=len(lines)))
    check_width(name, max(len(record.cells) for record in head))
    layout = find_layout(name, [record.cells for record in head], [record.line for record in head], reading.header)
    body = [record.cells for record in head[layout.start :] if any(record.cells)]
    if layout.header is None:
        if reading.separator is None and layout.start and all(re.fullmatch(r"-?\d+,\d+", ",".join(r)) for r in body):
            raise InputError(
                f"{name} could be one column with decimal commas, or two columns with no header. "
                "Use --separator ';' for the first, or --separator , for the second."
            )
        headings = [""] * max(map(len, body), default=1)
    else:
        headings = _headings(head[layout.header].cells, body)
    start = head[layout.start].line if layout.start < len(head) else len(lines) + 1
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    style = Style(path.suffix.lower() or ".csv", separator, encoding, newline)
    even, lone_returns = len(set(map(len, body[:-1]))) == 1, any(line.endswith("\r") for line in lines)
    reader = _Reader(path, name, style, unique_names(headings), start, even, lone_returns)
    notes = layout.notes
    if not reading.encoding and not encoding.lower().startswith("utf"):
        notes.append(f"{name} was read as {encoding} text. To choose another, use --encoding.")
    return Part(name, reader.headings, reader.read, style, notes, laid_out=True)


def find_encoding(path: Path) -> str:
    """The encoding of a text file, judged by its first words that are not ASCII."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 20) + file.readline(1 << 20), b"")
        block = next((block for block in blocks if not block.isascii()), None)
    if block is None:
        return "utf-8"
    import chardet

    words = b" ".join(dict.fromkeys(word for word in re.split(rb"[,;\t\r\n]", block) if not word.isascii()))
    era = chardet.EncodingEra.MODERN_WEB
    guess = chardet.detect(words, max_bytes=len(words), encoding_era=era, prefer_superset=True)
    # A few stray bytes, such as pound signs, are no evidence of a language; a run of them is.
    believed = guess["confidence"] > 0.07 or re.search(rb"[\x80-\xff]{3}", words)
    name = codecs.lookup((believed and guess["encoding"]) or "cp1252").name
    return "cp932" if name == "shift_jis" else name  # the form that Windows writes, which has more letters


@contextmanager
def open_text(path: Path, name: str, encoding: str) -> Iterator[TextIO]:
    try:
        file = path.open(encoding=encoding, newline="")
    except LookupError:
        raise InputError(f"--encoding {encoding} is not known. Try utf-8, cp1252 or utf-16.") from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{name} is not {encoding} text. Name its encoding with --encoding, or save it as CSV in UTF-8."
        ) from None


def _lines(file: IO[AnyStr], name: str) -> Iterator[AnyStr]:
    while line := file.readline(_MAX_LINE):
        if len(line) == _MAX_LINE:
            raise InputError(f"{name} has a line of over {_MAX_LINE:,} characters, the limit. Is it a table?")
        yield line


def _head(file: TextIO, name: str) -> list[str]:
    lines, size = [], 0
    for line in islice(_lines(file, name), HEAD_ROWS):
        lines.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(lines) > 10:
            break
    if not lines:
        raise InputError(f"{name} is empty. Give a table with a row for each thing to cluster.")
    if 10 * sum(line.count("\0") for line in lines) > size:
        raise InputError(f"{name} is not text. Give CSV, XLSX, Parquet, JSON Lines or .npy, or name an --encoding.")
    return [lines[0].removeprefix("\ufeff") or "\n", *lines[1:]]


def _find_separator(lines: list[str]) -> str:
    """The separator that gives most lines one and the same number of cells."""
    bare = [line.strip(" \r\n") for line in re.split(r"\r\n?|\n", re.sub(r'"[^"]*"', "x", "".join(lines)))]
    bare = [line for line in bare if line]

    def agreement(separator: str) -> float:
        counts = Counter(line.count(separator) for line in bare)
        alike = max((lines for count, lines in counts.items() if count), default=0)
        return (len(bare) - counts[0] + alike) / (2 * len(bare) or 1)

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) >= 0.5:
        return best
    # Spaces part columns only between figures that are not groups of thousands.
    spaced = [line.split() for line in bare[len(bare) // 2 :] if re.search(r"\d +[-.\d]", line)]
    grouped = all(re.fullmatch(r"\d{3}([.,]\d+)?", cell) for cells in spaced for cell in cells[1:])
    return " " if 4 * len(spaced) > len(bare) and not (grouped and " " not in bare[0]) else ","


def _headings(header: list[str], body: list[list[str]]) -> list[str]:
    """The header's cells, with a blank one in front where R has left it out above its row names."""
    longer = body and all(len(row) == len(header) + 1 and row[-1] for row in body)
    if longer and all(row[0] == str(i) or row[0][:1].isalpha() for i, row in enumerate(body, 1)):
        return ["", *header] if len({row[0] for row in body}) == len(body) else header
    return header


def _records(lines: Iterable[str], name: str, separator: str, first_line: int, enough: int) -> Iterator[_Record]:
    """The records that start in the first `enough` lines."""
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from (line.strip(" \r\n") + "\n" for line in lines) if separator == " " else lines
        ended = True

    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    source = watched()
    first = next(source, "")
    padded = separator == " " or f'{separator} "' in first or first.count(f"{separator} ") == first.count(separator) > 0
    reader = csv.reader(chain([first], source), delimiter=separator, skipinitialspace=padded)
    while reader.line_num < enough:
        line = first_line + reader.line_num
        try:
            cells = next(reader)
        except csv.Error:
            raise _long_cell(name, f"on line {line}") from None
        if ended:
            raise InputError(f"A quote on line {line} of {name} is never closed. Is the file cut short?")
        yield _Record(line, cells)


def _long_cell(name: str, place: str) -> InputError:
    return InputError(
        f"A cell {place} of {name} has over {MAX_CELL:,} characters, the limit. Shorten it, or close its quote."
    )


@dataclass(frozen=True)
class _Reader:
    path: Path
    name: str
    style: Style
    headings: dict[str, str]
    start: int  # the first line of data
    even: bool  # whether the first rows all have the same number of cells
    lone_returns: bool  # whether some of them end as on old Macs

    def read(self) -> Iterator[Rows]:
        with open_text(self.path, self.name, self.style.encoding) as file:
            raw = self.style.encoding.startswith("utf-8") and not self.lone_returns  # Polars reads such bytes itself
            rest = map(bytes.decode, _lines(file.buffer, self.name)) if raw else _lines(file, self.name)
            line = 1 + sum(1 for _ in islice(rest, self.start - 1))
            size = limits.PIECE_CHARACTERS * limits.piece_scale(len(self.headings))
            while data := file.buffer.read(size) if raw else file.read(size).encode(errors="replace"):
                end = next(_lines(file.buffer, self.name), b"") if raw else next(rest, "").encode(errors="replace")
                data = (data + end).removeprefix(codecs.BOM_UTF8)
                cells = self._quickly(data)
                if cells is None:
                    cells, length = self._carefully(data.decode(), rest, line)
                else:
                    length = data.count(b"\n") if b'"' in data else cells.height
                self._check_end(data, cells)
                line += length
                yield Rows(cells)

    def _quickly(self, data: bytes) -> pl.DataFrame | None:
        """Polars's reading, for text that keeps strictly to the rules of CSV."""
        lone_returns = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
        if self.style.separator == " " or lone_returns or not _quotes_are_regular(data, self.style.separator):
            return None
        try:
            cells = pl.read_csv(
                data,
                has_header=False,
                separator=self.style.separator,
                schema=dict.fromkeys(self.headings, pl.String),
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            return None
        too_long = cells.select(pl.max_horizontal(pl.all().str.len_bytes().max()) > MAX_CELL).item()
        return None if too_long else cells

    def _carefully(self, text: str, rest: Iterator[str], line: int) -> tuple[pl.DataFrame, int]:
        """The standard library's reading, which takes stray quotes as spreadsheets do, and knows line numbers."""
        lines = io.StringIO(text, newline="").readlines()
        count = len(lines)
        source = chain(lines, (lines.append(more) or more for more in rest))  # type: ignore[func-returns-value]
        width = len(self.headings)
        rows = []
        for record in _records(source, self.name, self.style.separator, line, count):
            if extra := "".join(record.cells[width:]).strip():
                raise InputError(
                    f"Line {record.line} of {self.name} has {len(record.cells)} cells where the table has {width} "
                    f"columns, with {quoted(extra)} left over. Put quotes around a cell that holds "
                    f"{self.style.separator!r}, or use --separator or --header."
                )
            rows.append(record.cells[:width] + [""] * (width - len(record.cells)))
        columns = {name: pl.Series(cells, dtype=pl.String) for name, cells in zip(self.headings, zip(*rows))}  # noqa: B905
        return pl.DataFrame(columns).select(pl.all().replace("", None)), len(lines)

    def _check_end(self, data: bytes, cells: pl.DataFrame) -> None:
        if not self.even or data.endswith((b"\n", b"\r")) or cells.is_empty():
            return
        last = data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :].decode()
        named = sum(bool(heading) for heading in self.headings.values()) or len(self.headings)
        if 0 < last.count(self.style.separator) < named - 1 and '"' not in last and cells.row(-1)[named - 1] is None:
            raise InputError(
                f"{self.name} ends in the middle of a row, at {quoted(last)}. Is it cut short? "
                "Copy it again, or complete or remove its last line."
            )


def _quotes_are_regular(data: bytes, separator: str) -> bool:
    """Whether quotes come in pairs that enclose whole cells."""
    if b'"' not in data:
        return True
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    quotes = np.flatnonzero(codes == ord('"'))
    edge = np.zeros(256, bool)
    edge[list(f'{separator}"\r\n'.encode())] = True
    return len(quotes) % 2 == 0 and bool(edge[codes[quotes[::2] - 1]].all() and edge[codes[quotes[1::2] + 1]].all())
