"""A table whose cells have been parsed: one pass over the input, and then any number over its values."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import polars as pl

from kentroid.core.host import allowed_memory
from kentroid.core.types import Indices
from kentroid.decisions import Decision, Remedy
from kentroid.files import PathLike
from kentroid.io import Table, write_table
from kentroid.parsing import formats, totals
from kentroid.parsing.batch import ParsedBatch, concatenate
from kentroid.parsing.numbers import Conventions
from kentroid.parsing.reporting import spelling_decisions
from kentroid.parsing.scan import Progress, Scan, no_progress
from kentroid.text import counted

T = TypeVar("T")
MAX_CACHE_BYTES = 200 << 20  # of parsed values, in memory; the rest go to a scratch file
MAX_OTHER_COLUMNS = 200  # that are read beside those asked for, to describe the segments


class ParsedTable:
    """Each column's format, a random sample of the rows, and the rows again in `batches`.

    The cells of the columns in `keep` are held, which spares reading the input again for them.
    """

    def __init__(
        self,
        table: Table,
        needed: Collection[str] = (),
        progress: Progress = no_progress,
        memory: int | None = None,
        keep: Collection[str] = (),
    ) -> None:
        self.source = table
        self.all_columns = [*table.columns, *(name for name in table.index_columns if name in needed)]
        others = [name for name in table.columns if name not in needed]
        self.unread = set(others[MAX_OTHER_COLUMNS:] if needed else ())
        self.columns = [name for name in self.all_columns if name not in self.unread]
        self.cache_bytes = min((memory or allowed_memory()) // 16, MAX_CACHE_BYTES)
        self._progress = progress
        self._scan = Scan(table, self.columns, self.cache_bytes, progress, keep)
        self.spans = self._scan.spans
        self.spellings = self._scan.spellings
        self.filled = self._scan.filled
        self.formats = formats.decide_formats(self._scan, self.columns)

        self.totals: Indices = np.empty(0, np.intp)  # positions
        self._total_lines: tuple[int, ...] = ()
        is_bare_array = not (table.paths or table.has_header)
        if not (table.options.keep_totals or is_bare_array):
            self._find_totals()
        self.sample = self._settled_sample()
        self.rows = self.spans[-1].stop - len(self.totals)  # of data
        for name in self.numeric_columns:
            conventions = formats.conventions_of(name, self.spellings[name], self.sample.column(name), self.rows)
            self.use_conventions(name, conventions)

    @property
    def numeric_columns(self) -> list[str]:
        return [name for name in self.columns if self.formats[name].kind == "number"]

    @property
    def decimal_marks(self) -> dict[str, str]:
        """Of each column of numbers, in the first file."""
        return {name: self.formats[name].decimal_marks[0] for name in self.numeric_columns}

    @property
    def is_small(self) -> bool:
        """Whether the table is one batch, all of which is in `sample`."""
        return len(self.spans) == 1 and len(self.sample) == self.rows

    def is_percent(self, name: str) -> bool:
        """Whether a column's values are fractions that were written as percentages."""
        return bool(self.spellings[name].percents) and self.formats[name].conventions.percent_as_fraction

    def use_conventions(self, name: str, conventions: Conventions) -> None:
        """Overrule what the column's own cells suggest, as a user or a saved model may."""
        self.formats[name].conventions = conventions

    def expect(self, name: str, usual: float) -> None:
        """Settle a column's doubtful marks by the size that its numbers usually have: the readings are 1,000 apart."""
        form = self.formats[name]
        for file, votes in self.spellings[name].marks.items():
            if votes.doubtful and not (formats.sure_mark(votes) or self.source.options.decimal):
                mark, cell = next(iter(votes.doubtful.items()))
                as_decimal = abs(float(cell.replace(",", ".")))
                is_decimal = usual < as_decimal * 1000**0.5
                form.doubt = None
                if is_decimal != (form.decimal_marks[file] == mark):
                    form.decimal_marks[file] = "," if form.decimal_marks[file] == "." else "."
                    self.sample = self._settled_sample()

    def batches(self, stage: str, numbers: Collection[str], cells: Collection[str] = ()) -> Iterator[ParsedBatch]:
        """The data rows, a batch for each span, with these columns as `numbers` and as `cells`."""
        if self.is_small:
            return iter([self.sample])
        batches = (self._finish(batch, scanned.file) for scanned, batch in self._scan.read_again(numbers, cells))
        return self._with_progress(stage, batches)

    def take(self, positions: Indices, numbers: Collection[str], cells: Collection[str]) -> ParsedBatch:
        batches = self.batches("Explaining", numbers, cells)
        rows = concatenate([b.take(np.flatnonzero(np.isin(b.positions, positions, kind="table"))) for b in batches])
        return self._scan.as_written(rows)

    def frame(self, numbers: Collection[str]) -> pl.DataFrame:
        """All the data rows, with these columns as numbers where they were text."""
        rows = self._scan.as_written(concatenate(list(self.batches("Reading", numbers, self.all_columns))))
        parsed = [name for name in numbers if rows.cells[name].dtype == pl.String]
        values = (
            pl.Series(name, rows.values(name, self.formats[name].conventions), nan_to_null=True) for name in parsed
        )
        return rows.cells.with_columns(values).select(self.all_columns)

    def write(self, path: PathLike, added: Iterable[pl.DataFrame]) -> list[Decision]:
        """Write the table as it was given, with the `added` columns, whose numbers take its usual decimal mark."""
        batches = self._with_progress("Writing", added)
        return write_table(path, self.source, batches, self.output_decimal, self.decimal_marks)

    @property
    def output_decimal(self) -> str:
        shown = [mark for name, mark in self.decimal_marks.items() if self.spellings[name].marks[0].shows_a_mark]
        return self.source.options.decimal or ("," if 2 * shown.count(",") > len(shown) else ".")

    def decisions(self, columns: Collection[str]) -> list[Decision]:
        """How the table was read, and the numbers in these columns."""
        decisions = list(self.source.decisions)
        if len(columns) < len(self.columns):  # an example could come from one of the others
            decisions = [replace(decision, example="") for decision in decisions]
        if count := len(self.totals):
            message = (
                f"Took {counted(count, 'row')} for totals, starting with row {self._total_lines[0]:,}, since the "
                "figures add up other rows. Totals stay in the output, with no cluster."
            )
            remedy = Remedy("cluster them too", "keep_totals", True)
            decisions.append(Decision("totals", message, remedy, (), count, self._total_lines, sets_aside=True))
        wanted = set(columns)
        spellings = {name: self.spellings[name] for name in self.numeric_columns if name in wanted}
        delimiters = [file.delimiter for file in self.source.files]
        return [*decisions, *spelling_decisions(spellings, self.formats, delimiters)]

    def _with_progress(self, stage: str, batches: Iterable[T]) -> Iterator[T]:
        for span, batch in zip(self.spans, batches, strict=True):
            self._progress(stage, span.start, self.spans[-1].stop)
            yield batch

    def _find_totals(self) -> None:
        checked = [name for name in self.numeric_columns if self.filled(name)][: totals.MAX_COLUMNS]
        if not checked:
            return
        finders = {file: totals.TotalsFinder(len(checked), end) for file, end in self._scan.file_ends.items()}
        for scanned, raw in self._scan.read_again(checked, ()):
            batch = self._finish(raw, scanned.file)
            values = np.array([batch.values(name, self.formats[name].conventions) for name in checked]).T
            finders[scanned.file].add(scanned.start, values, scanned.has_total_label)
        self.totals = np.array([row for finder in finders.values() for row in finder.rows()], np.intp)
        if len(self.totals):
            first = self.totals[:10]
            lines = (
                part.lines[np.isin(span, first)] for part, span in zip(self._scan.batches, self.spans, strict=True)
            )
            self._total_lines = tuple(np.concatenate(list(lines)).tolist())

    def _settled_sample(self) -> ParsedBatch:
        sample = self._scan.sample
        return self._finish(sample, self._scan.files_of(sample.positions))

    def _finish(self, batch: ParsedBatch, files: int | Indices) -> ParsedBatch:
        """The batch with its doubtful marks settled, and without totals. `files` says where its rows come from."""
        numbers = {}
        for name, column in batch.numbers.items():
            if column.flags is not None:
                column = column.with_thousands(self.formats[name].thousands_flags[files])
            numbers[name] = column
        batch = replace(batch, numbers=numbers)
        return batch.take(np.flatnonzero(~np.isin(batch.positions, self.totals))) if len(self.totals) else batch
