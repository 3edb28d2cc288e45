"""Reading JSON Lines: one JSON object on each line."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from kentroid.errors import InputError
from kentroid.io import reader
from kentroid.io.csv_records import Records, split_lines
from kentroid.io.input_file import InputFile, TextFile
from kentroid.io.names import unique_names
from kentroid.io.options import ReadOptions
from kentroid.io.reader import Batch, Reader, check_width, empty_file, frame_of
from kentroid.io.values import column_of, dtype_of

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NUMERIC = {int, float, type(None)}


class JsonLinesReader(Reader):
    is_slow = True

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self.name = file.name
        self.suffix = file.suffix if file.suffix in JSON_SUFFIXES else ".jsonl"
        self._text = TextFile(file, options.encoding)
        kinds = self._scan()
        if not kinds:
            raise empty_file(self.name)
        super().__init__(self.name, unique_names(map(_valid_unicode, kinds)), self._text.decisions)
        self._keys = dict(zip(self.headings, kinds, strict=True))
        self._dtypes = {key: dtype_of(kinds[key]) for key in kinds}
        # Polars would respell the numbers in a column of mixed or nested values.
        self._mixed = {key for key in kinds if self._dtypes[key] == pl.String and kinds[key] - {str, type(None)}}

    def _scan(self) -> dict[str, set[type]]:
        """The Python types of each key's values, over the whole file, since a key may first appear on the last line."""
        kinds: dict[str, set[type]] = defaultdict(set)
        for records in self._records(n_rows=1000):
            for record in self._decode(records):
                for key, value in record.items():
                    kind = type(value)
                    if kind is list and not _NUMERIC.issuperset(map(type, value)):
                        kind = object  # a list that is no vector
                    elif kind is int and value.bit_length() > 63:
                        kind = object
                    kinds[key].add(kind)
            check_width(self.name, len(kinds))
        return kinds

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        width = len(self.headings)
        keys = [self._keys[name] for name in columns]
        for records in self._records(max(1, reader.BATCH_CELLS * reader.batch_scale(width) // width)):
            cells = self._parse(records, keys) if keys else []
            yield Batch(
                0, frame_of(dict(zip(columns, cells, strict=True)), len(records)), records.lines, 0, records.text
            )

    def originals(self) -> Iterator[Batch]:
        """`original` is a series with the text of each object."""
        return self.read([])

    def _records(self, n_rows: int) -> Iterator[Records]:
        line = 1
        for block in self._text.blocks(reader.BATCH_BYTES):
            text = split_lines(block).str.strip_chars(" \t\r\ufeff")
            records = Records(text, line + np.arange(len(text))).filter((text != "").to_numpy())
            for start in range(0, len(records), n_rows):
                yield Records(records.text.slice(start, n_rows), records.lines[start : start + n_rows])
            line += len(text)

    def _parse(self, records: Records, keys: list[str]) -> list[pl.Series]:
        columns = {}
        try:
            if schema := {key: self._dtypes[key] for key in keys if key not in self._mixed}:
                frame = pl.read_ndjson(records.text.str.join("\n").item().encode(), schema=schema)
                columns = dict(zip(schema, frame.get_columns(), strict=True))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError):
            pass  # Python's parser also takes NaN, Infinity and integers of any size.
        if len(columns) < len(keys):
            objects = self._decode(records)
            for key in keys:
                if key not in columns:
                    values = [record.get(key) for record in objects]
                    if key in self._mixed:
                        values = [json.dumps(v, ensure_ascii=False) if type(v) in (list, dict) else v for v in values]
                    columns[key] = column_of(values, self._dtypes[key])
        return [columns[key] for key in keys]

    def _decode(self, records: Records) -> list[dict[str, Any]]:
        objects = []
        for text, line in zip(records.text.to_list(), records.lines.tolist(), strict=True):
            record = _decode_line(text)
            if not isinstance(record, dict):
                raise InputError(
                    f"Line {line} of {self.name} is not one whole JSON object. JSON Lines has one on each line, such "
                    'as {"age": 31}, with no commas between them and no brackets around them.'
                )
            objects.append(record)
        return objects


def _decode_line(text: str) -> object:
    """msgspec is several times faster, but only the standard library takes the NaN that Python programs write."""
    for decode in (msgspec.json.decode, json.loads):
        try:
            return decode(text)
        except (ValueError, RecursionError, msgspec.DecodeError):
            continue
    return None


def _valid_unicode(key: str) -> str:
    return key.encode(errors="replace").decode()
