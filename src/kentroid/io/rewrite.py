"""Copying a table that `write_table` wrote, with new text in one of its added columns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from kentroid.decisions import Decision
from kentroid.errors import InputError
from kentroid.files import PathLike
from kentroid.io.csv_records import Dialect
from kentroid.io.options import ReadOptions
from kentroid.io.output import Output
from kentroid.io.read_csv import CsvReader
from kentroid.io.read_jsonl import JsonLinesReader
from kentroid.io.reader import Batch
from kentroid.io.table import Table
from kentroid.io.write import output_suffix, write_output
from kentroid.text import quoted


def rewrite_column(path: PathLike, draft: PathLike, column: str, key: str, texts: Sequence[str]) -> list[Decision]:
    """Copy the table at `path` to `draft`, with `column` set to `texts[key]`, and all else as it was."""
    table = Table(path, ReadOptions(header=1, keep_totals=True))
    column, key = table.find([column, key], "The model")
    return write_output(draft, _Rewritten(table, column, key, texts))


class _Rewritten(Output):
    def __init__(self, table: Table, column: str, key: str, texts: Sequence[str]) -> None:
        super().__init__(table, [pl.DataFrame()], output_suffix(table), {})
        self._column = column
        self._key = key
        self._texts = {str(number): text for number, text in enumerate(texts)}

    def _new_cells(self, keys: pl.DataFrame) -> pl.Series:
        numbers = keys[self._key].cast(pl.String)
        if not numbers.drop_nulls().is_in(list(self._texts)).all():
            raise InputError(f"Column {quoted(self._key)} of {self.table.name} does not match the model. Fit again.")
        return numbers.replace_strict(self._texts, default=None, return_dtype=pl.String).alias(self._column)

    def frames(self) -> Iterator[pl.DataFrame]:
        for batch in self.table.batches():
            yield batch.cells.with_columns(self._new_cells(batch.cells))

    def originals(self) -> Iterator[tuple[Batch, pl.DataFrame]]:
        for batch, keys in zip(self.table.originals(), self.table.batches([self._key]), strict=True):
            yield replace(batch, original=self._replaced(batch.original, self._new_cells(keys.cells))), pl.DataFrame()

    def _replaced(self, original: Any, cells: pl.Series) -> Any:
        position = list(self.headings).index(self._column)
        if isinstance(self.source, CsvReader):
            text = _with_field(original.text, self.source.dialect, len(self.headings) - position, cells)
            return replace(original, content=text)
        if isinstance(self.source, JsonLinesReader):
            encoded = {text: json.dumps(text, ensure_ascii=False) for text in self._texts.values()}
            return _with_member(original, self.headings[self._column], cells.replace_strict(encoded, default="null"))
        if isinstance(original, list):
            return [*original[:position], cells.to_list(), *original[position + 1 :]]
        field = original.field(position)
        return original.set_column(position, field, cells.to_arrow().cast(field.type))


def _with_field(records: pl.Series, dialect: Dialect, from_end: int, cells: pl.Series) -> pl.Series:
    """The records with `cells` in place of a field that is not their first. The last field is 1 `from_end`."""
    field = dialect.escaped + dialect.field_pattern
    ending = records.str.extract(f"(?:{field}){{{from_end}}}$", 0)
    new_ending = dialect.delimiter + dialect.fields(cells) + ending.str.replace(f"^{field}", "")
    return (records.str.strip_suffix(ending) + new_ending).fill_null(records)


def _with_member(objects: pl.Series, name: str, values: pl.Series) -> pl.Series:
    """The JSON objects with `values` in place of the text or null that their last member of this name has."""
    start = objects.str.extract(rf"^.*{pl.escape_regex(json.dumps(name, ensure_ascii=False))}\s*:\s*", 0)
    rest = objects.str.strip_prefix(start)
    old = rest.str.extract(r'^(?:null|"(?:[^"\\]|\\.)*")', 0)
    return (start + values + rest.str.strip_prefix(old)).fill_null(objects)
