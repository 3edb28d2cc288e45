"""Copying a table that `write_table` wrote, with new text in one of its added columns."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from kentroid.decisions import Decision
from kentroid.errors import InputError
from kentroid.files import PathLike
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
        super().__init__(table, (pl.DataFrame() for _ in table.batches([])), output_suffix(table), {})
        self._column = column
        self._key = key
        self._texts = {str(number): text for number, text in enumerate(texts)}

    def _new_cells(self) -> Iterator[pl.Series]:
        for batch in self.table.batches([self._key]):
            keys = batch.cells[self._key].cast(pl.String)
            if not keys.drop_nulls().is_in(list(self._texts)).all():
                raise InputError(
                    f"Column {quoted(self._key)} of {self.table.name} does not match the model. Fit again."
                )
            yield keys.replace_strict(self._texts, default=None, return_dtype=pl.String).alias(self._column)

    def frames(self) -> Iterator[pl.DataFrame]:
        for batch, cells in zip(self.table.batches(), self._new_cells(), strict=True):
            yield batch.cells.with_columns(cells)

    def originals(self) -> Iterator[tuple[Batch, pl.DataFrame]]:
        for batch, cells in zip(self.table.originals(), self._new_cells(), strict=True):
            yield replace(batch, original=self._replaced(batch.original, cells)), pl.DataFrame()

    def _replaced(self, original: Any, cells: pl.Series) -> Any:
        position = list(self.headings).index(self._column)
        if isinstance(self.source, CsvReader):
            dialect = self.source.dialect
            later_fields = rf"(?:{dialect.escaped}{dialect.field_pattern}){{{len(self.headings) - position - 1}}}"
            text = _spliced(original.text, dialect.escaped, dialect.field_pattern, later_fields, dialect.fields(cells))
            return replace(original, content=text)
        if isinstance(self.source, JsonLinesReader):
            name = pl.escape_regex(json.dumps(self.headings[self._column], ensure_ascii=False))
            encoded = cells.replace_strict(
                {text: json.dumps(text, ensure_ascii=False) for text in self._texts.values()}, default="null"
            )
            return _spliced(original, rf"{name}\s*:\s*", r'(?:null|"(?:[^"\\]|\\.)*")', ".*", encoded)
        if isinstance(original, list):
            return [*original[:position], cells.to_list(), *original[position + 1 :]]
        field = original.field(position)
        return original.set_column(position, field, cells.to_arrow().cast(field.type))


def _spliced(records: pl.Series, before: str, value: str, after: str, new: pl.Series) -> pl.Series:
    """The records with `new` in place of the last match of the pattern `value` between the other two."""
    parts = records.str.extract_groups(rf"(?s)^(.*{before}){value}({after})$").struct.unnest()
    return (parts.to_series(0) + new + parts.to_series(1)).fill_null(records)
