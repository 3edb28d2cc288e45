"""Reading CSV, TSV and other delimited text, with every cell kept as it is written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from kentroid.decisions import OptionError, Remedy
from kentroid.errors import InputError
from kentroid.io import reader
from kentroid.io.csv_dialect import find_delimiter, find_dialect
from kentroid.io.csv_records import MAX_CELL, Records
from kentroid.io.input_file import InputFile, TextFile
from kentroid.io.layout import HEAD_ROWS, TAIL_ROWS, count_footnotes, find_layout, skipped_rows
from kentroid.io.names import unique_names
from kentroid.io.options import ReadOptions
from kentroid.io.reader import Batch, Reader, empty_file
from kentroid.text import quoted

CSV_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".psv")
_HEAD_BYTES = 1 << 16
_HEAD_CELLS = 50_000  # the head of a wide file has fewer rows
_DELIMITER_HINT = re.compile(r'"?sep=([ !#-~\t])"?[\s,;]*')  # Excel's convention for a first line


class CsvReader(Reader):
    delimiter: str

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self.name = file.name
        self.suffix = file.suffix if file.suffix in CSV_SUFFIXES else ".csv"
        self.text = TextFile(file, options.encoding)
        self._keep_footnotes = options.keep_totals
        self._find_dialect(options.separator)
        rows, lines = self._head()
        header = 2 if self.has_hint and options.header == 1 else options.header  # Excel does not show the hint
        layout = find_layout(self.name, rows, lines, header)
        body = [row for row in rows[layout.start :] if any(row)]
        if options.separator is None and layout.start and len(layout.headings or ()) < 2:
            self._refuse_decimal_commas(body)
        if layout.headings is None:
            headings = [""] * max(map(len, body), default=1)
        else:
            headings = _with_row_names(layout.headings, body)
        self._fields = unique_names(headings)
        super().__init__(self.name, self._fields, [*self.text.decisions, *layout.decisions])
        self.aliases = dict(zip(unique_names(layout.last_header), self._fields, strict=False))
        self._layout = layout
        self._last_header_line = lines[layout.start - 1] if layout.start else int(self.has_hint)
        self._even = len(set(map(len, body[:-1]))) == 1  # whether the first rows all have the same number of cells
        self._regular_blocks: set[int] = set()  # the first line of each block that later passes need not check
        self._plain_rows: dict[int, int] = {}  # see `Dialect.records`
        self._n_footnotes: int | None = None  # known after one whole pass
        if any(headings):
            self._drop_blank_columns()

    def _find_dialect(self, delimiter: str | None) -> None:
        start = ""
        for block in self.text.blocks(_HEAD_BYTES):
            start += block.decode()
            if start.count("\n") + start.count("\r") > 10:
                break
        if not start:
            raise empty_file(self.name)
        lines = re.split(r"\r\n?|\n", start, maxsplit=HEAD_ROWS)[:HEAD_ROWS]
        hint = _DELIMITER_HINT.fullmatch(lines[0])
        self.has_hint = hint is not None
        self.newline = "\r\n" if start.startswith("\r\n", len(lines[0])) else "\n"
        self.delimiter = delimiter or (hint[1] if hint else find_delimiter(lines))
        self.dialect = find_dialect(self.text, self.delimiter, lines[self.has_hint :])

    def _head(self) -> tuple[list[list[str]], list[int]]:
        """The cells of the first records, and the lines that they start on."""
        blocks = self.dialect.records(self.text.blocks(_HEAD_BYTES), self.name)
        records = (pair for block in blocks for pair in zip(block.text, block.lines.tolist(), strict=True))
        rows = []
        lines = []
        n_cells = 0
        for record, line in islice(records, self.has_hint, HEAD_ROWS):
            rows.append(self.dialect.split(record))
            lines.append(line)
            n_cells += len(rows[-1])
            if n_cells > _HEAD_CELLS and len(rows) > 10:
                break
        return rows, lines

    def _refuse_decimal_commas(self, body: list[list[str]]) -> None:
        could_be_numbers = all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in body)
        if self.delimiter == "," and could_be_numbers and any(len(row) == 2 for row in body):
            problem = f"{self.name} could be one column with decimal commas, or two columns with no header."
            raise OptionError(problem, Remedy("read the first or the second", "separator", ";", ","))

    def _drop_blank_columns(self) -> None:
        """Leave out the columns with neither a heading nor a value, such as a trailing delimiter makes."""
        blank = [name for name, heading in self._fields.items() if not heading.strip()]
        for batch in self.read(blank) if blank else ():
            blank = [name for name in blank if not (batch.cells[name].str.strip_chars() != "").any()]
            if not blank:
                break
        self.headings = dict(self._fields)
        for name in blank:
            del self.headings[name]

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        for records in self._data_records():
            yield Batch(0, self.parse(records, columns), records.lines)

    def originals(self) -> Iterator[Batch]:
        """`original` is the `Records`."""
        for records in self._data_records():
            yield Batch(0, pl.DataFrame(), records.lines, original=records)

    @property
    def has_blank_columns(self) -> bool:
        return len(self.headings) < len(self._fields)

    def parse(self, records: Records, columns: Sequence[str]) -> pl.DataFrame:
        if not columns:
            return pl.DataFrame(height=len(records))
        # A dummy first row keeps Polars from taking the first cell for a byte order mark or a compressed file.
        dummy = self.delimiter * (len(self._fields) - 1) or " "
        text = f"{dummy}\n".encode() + records.joined()
        wanted = set(columns)
        positions = [position for position, name in enumerate(self._fields) if name in wanted]
        has_quotes = self.dialect.quoted and b'"' in text
        cells = pl.read_csv(
            text,
            has_header=False,
            separator=self.delimiter,
            quote_char='"' if has_quotes else None,
            schema=dict.fromkeys(self._fields, pl.String),
            columns=positions if len(positions) < len(self._fields) else None,
            null_values="" if has_quotes else None,  # an empty cell without quotes is null anyway
        )
        cells = cells.rechunk().slice(1)
        return cells if cells.columns == list(columns) else cells[list(columns)]

    def _data_records(self) -> Iterator[Records]:
        """The records between the header and the footnotes, without empty ones, each with a field for each column."""
        size = reader.BATCH_BYTES * reader.batch_scale(len(self._fields))
        n_empty = 0

        def filled() -> Iterator[Records]:
            nonlocal n_empty
            blocks = _with_header_apart(self.text.blocks(size), self._last_header_line)
            for records in self.dialect.records(blocks, self.name, len(self._fields), self._plain_rows):
                below_header = records.lines > self._last_header_line
                empty = self.dialect.is_empty(records)
                n_empty += int((empty & below_header).sum())
                if (keep := below_header & ~empty).any():
                    yield records.filter(keep)

        for records, is_last in _with_last(filled()):
            if is_last:
                if self._n_footnotes is None:
                    self._n_footnotes = self._count_footnotes(records, n_empty)
                records = records.filter(np.arange(len(records)) < len(records) - self._n_footnotes)
                self._refuse_cut_short(records)
            is_regular = records.are_plain or int(records.lines[0]) in self._regular_blocks
            yield records if is_regular else self._rectangular(records)

    def _count_footnotes(self, records: Records, n_empty: int) -> int:
        """Count those that end the file's last `records`, and note what was skipped."""
        n_tail = min(TAIL_ROWS, max(5, _HEAD_CELLS // len(self._fields)))
        tail = [self.dialect.split(record) for record in records.text.tail(n_tail)]
        lines = records.lines[-n_tail:].tolist()
        count = 0 if self._keep_footnotes else count_footnotes(tail, lines, len(self._fields), self._layout.numeric)
        first = len(tail) - count
        skipped = skipped_rows(self.name, n_empty, tail[first:], lines[first:])
        self.decisions = [*self.text.decisions, *self._layout.decisions, *skipped]
        return count

    def _refuse_cut_short(self, records: Records) -> None:
        if records.terminated or not self._even or len(records) < 2:
            return
        before, last = self.dialect.count_fields(records.text.tail(2))
        n_named = sum(map(bool, self._fields.values())) or len(self._fields)
        if 1 < last < min(before, n_named):
            raise InputError(
                f"{self.name} ends in the middle of a row, at {quoted(records.text[-1])}. Is it cut short? "
                "Copy it again, or complete or remove its last line."
            )

    def _rectangular(self, records: Records) -> Records:
        """The records with missing fields added at the end, and surplus empty ones removed."""
        width = len(self._fields)
        text = records.text
        for row in (text.str.len_bytes() > MAX_CELL).arg_true():
            if max(map(len, self.dialect.split(text[row]))) > MAX_CELL:
                raise InputError(
                    f"A cell on line {records.lines[row]} of {self.name} has over {MAX_CELL:,} characters, the limit."
                )
        n_fields = self.dialect.count_fields(text)
        if (n_fields == width).all():
            self._regular_blocks.add(int(records.lines[0]))
        if (surplus := np.flatnonzero(n_fields > width)).size:
            trimmed = text.gather(surplus).str.replace(f'(?:{self.dialect.escaped}(?: *|""))+$', "")
            text = text.clone().scatter(surplus, trimmed)
            n_fields[surplus] = self.dialect.count_fields(trimmed)
        if (n_fields > width).any():
            row = int(np.argmax(n_fields > width))
            raise OptionError(
                f"Line {records.lines[row]} of {self.name} has {n_fields[row]} cells where the table has {width} "
                f"columns, with {quoted(self.dialect.split(text[row])[-1])} left over. "
                f"Put quotes around a cell that holds {self.delimiter!r}, or check the header's line.",
                Remedy("choose another delimiter", "separator"),
            )
        if (n_fields < width).any():
            padding = self.delimiter + self.dialect.empty_field
            lacking, which = np.unique(width - n_fields, return_inverse=True)
            text = text + pl.Series([padding * count for count in lacking.tolist()]).gather(which)
        return Records(text, records.lines)


def _with_row_names(headings: list[str], body: list[list[str]]) -> list[str]:
    """The headings, with a blank one in front where R has left it out above its row names."""
    if not body or not all(len(row) == len(headings) + 1 and row[-1] for row in body):
        return headings
    named = all(row[0] == str(number) or row[0][:1].isalpha() for number, row in enumerate(body, 1))
    unique = len({row[0] for row in body}) == len(body)
    return ["", *headings] if named and unique else headings


def _with_header_apart(blocks: Iterator[bytes], n_lines: int) -> Iterator[bytes]:
    """The blocks, with the first cut after `n_lines`, so that the rest of it may be all plain rows."""
    first = next(blocks, b"")
    header = re.match(rb"(?:[^\r\n]*+\r?\n){%d}" % n_lines, first)
    cut = header.end() if header else 0
    yield from filter(None, (first[:cut], first[cut:]))
    del first, header
    yield from blocks


def _with_last(blocks: Iterable[Records]) -> Iterator[tuple[Records, bool]]:
    """Each block, and whether it is the last. A very short one joins the one before, so that footnotes stay whole."""
    held = None
    for records in blocks:
        if held is None:
            held = records
        elif len(records) < TAIL_ROWS and records.text.estimated_size() + held.text.estimated_size() < 1 << 25:
            held = held.append(records)
        else:
            yield held, False
            held = records
    if held is not None:
        yield held, True
