"""A table whose cells have been parsed: one pass over the input, and then any number over its values."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.host import allowed_memory
from kentroid.core.types import Indices
from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.files import PathLike
from kentroid.io import Batch, Table, is_vector, write_table
from kentroid.parsing import formats, totals
from kentroid.parsing.batch import ParsedBatch, concatenate, vector_lengths
from kentroid.parsing.cache import SpillList
from kentroid.parsing.dates import DateOrder, date_orders, is_date_type
from kentroid.parsing.dictionary import as_enum, has_repeats
from kentroid.parsing.formats import ColumnFormat
from kentroid.parsing.number_parser import Spellings, parse_column, parse_plain
from kentroid.parsing.numbers import Flag, Numbers
from kentroid.parsing.sampling import Reservoir
from kentroid.text import counted, quoted

T = TypeVar("T")
Progress = Callable[[str, int, int | None], object]  # is told the stage of the work, the rows done, and of how many
MAX_CACHE_BYTES = 200 << 20  # of parsed values, in memory; the rest go to a scratch file
MAX_OTHER_COLUMNS = 200  # that are read beside those asked for, to describe the segments


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Report to nobody."""


@dataclass(frozen=True)
class _Scanned:
    """What is kept of a batch. Cells that carry their own type are cheap to read again, and so are not."""

    start: int
    lines: NDArray[np.int64]
    file: int
    numbers: dict[str, Numbers]  # parsed from text
    categories: dict[str, pl.Series]  # text of few values, as Enums
    has_total_label: NDArray[np.bool_]


class ParsedTable:
    """Each column's format, a random sample of the rows, and the rows again in `batches`."""

    def __init__(
        self, table: Table, needed: Collection[str] = (), progress: Progress = no_progress, memory: int | None = None
    ) -> None:
        self.source = table
        self.all_columns = [*table.columns, *(name for name in table.index_columns if name in needed)]
        others = [name for name in table.columns if name not in needed]
        self.unread = set(others[MAX_OTHER_COLUMNS:] if needed else ())
        self.columns = [name for name in self.all_columns if name not in self.unread]
        self.spans: list[range] = []  # the positions that each batch covers
        self.spellings: dict[str, Spellings] = defaultdict(Spellings)
        self.cache_bytes = min((memory or allowed_memory()) // 16, MAX_CACHE_BYTES)
        self._progress = progress
        self._scanned: SpillList[_Scanned] = SpillList(self.cache_bytes)
        self._typed: Counter[str] = Counter()  # cells that are numbers by their type
        self._other: Counter[str] = Counter()  # cells of any other type but text
        self._kept_as_categories: Counter[str] = Counter()  # batches
        self._file_ends: dict[int, int] = {}

        sample = self._scan()
        self.formats = self._decide_formats(sample)
        self.totals: Indices = np.empty(0, np.intp)  # positions
        self._total_lines: tuple[int, ...] = ()
        is_bare_array = not (table.paths or table.has_header)
        if not (table.options.keep_totals or is_bare_array):
            self._find_totals(sample)
        self._unsettled_sample = sample
        self.sample = self._settled_sample()
        self.rows = self.spans[-1].stop - len(self.totals)  # of data
        for name in self.numeric_columns:
            conventions = formats.conventions_of(name, self.spellings[name], self.sample.column(name), self.rows)
            self.formats[name].conventions = conventions

    @property
    def numeric_columns(self) -> list[str]:
        return [name for name in self.columns if self.formats[name].kind == "number"]

    def filled(self, name: str) -> int:
        """How many of a column's cells hold a value of any kind."""
        tally = self.spellings[name]
        return tally.bare + tally.worded + tally.unreadable + self._other[name]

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
        batches = (self._finish(batch, scanned.file) for scanned, batch in self._read_again(numbers, cells))
        return self._with_progress(stage, batches)

    def take(self, positions: Indices, numbers: Collection[str], cells: Collection[str]) -> ParsedBatch:
        batches = self.batches("Explaining", numbers, cells)
        rows = concatenate([b.take(np.flatnonzero(np.isin(b.positions, positions, kind="table"))) for b in batches])
        return self._as_written(rows)

    def frame(self, numbers: Collection[str]) -> pl.DataFrame:
        """All the data rows, with these columns as numbers where they were text."""
        rows = self._as_written(concatenate(list(self.batches("Reading", numbers, self.all_columns))))
        parsed = [name for name in numbers if rows.cells[name].dtype == pl.String]
        values = (
            pl.Series(name, rows.values(name, self.formats[name].conventions), nan_to_null=True) for name in parsed
        )
        return rows.cells.with_columns(values).select(self.all_columns)

    def write(self, path: PathLike, added: Iterable[pl.DataFrame]) -> list[Decision]:
        """Write the table as it was given, with the `added` columns, whose numbers take its usual decimal mark."""
        marks = self.decimal_marks
        shown = [mark for name, mark in marks.items() if self.spellings[name].marks[0].shows_a_mark]
        decimal = self.source.options.decimal or ("," if 2 * shown.count(",") > len(shown) else ".")
        return write_table(path, self.source, self._with_progress("Writing", added), decimal, marks)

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
        spellings = {name: self.spellings[name] for name in self.numeric_columns if name in columns}
        delimiters = [file.delimiter for file in self.source.files]
        return [*decisions, *formats.spelling_decisions(spellings, self.formats, delimiters)]

    def _as_written(self, rows: ParsedBatch) -> ParsedBatch:
        """The rows with their text as String again."""
        names = [name for name in rows.cells.columns if self._kept_as_categories[name]]
        return replace(rows, cells=rows.cells.cast(dict.fromkeys(names, pl.String)))

    def _with_progress(self, stage: str, batches: Iterable[T]) -> Iterator[T]:
        for span, batch in zip(self.spans, batches, strict=True):
            self._progress(stage, span.start, self.spans[-1].stop)
            yield batch

    def _scan(self) -> ParsedBatch:
        """Parse every batch, and draw the sample."""
        reservoir = Reservoir()
        self._progress("Reading", 0, None)
        for batch in self.source.batches(self.columns):
            parsed, cells_per_row = self._scan_batch(batch)
            reservoir.add(parsed, cells_per_row)
            self.spans.append(range(batch.start, batch.start + len(batch)))
            self._file_ends[batch.file] = self.spans[-1].stop
            self._progress("Reading", self.spans[-1].stop, None)
        return reservoir.sample()

    def _scan_batch(self, batch: Batch) -> tuple[ParsedBatch, int]:
        filled = [column for column in batch.cells if column.count()]
        text = pl.DataFrame([column for column in filled if column.dtype == pl.String])
        scanned = self._scan_text(batch, text)
        typed = _typed_numbers(filled)
        cells_per_row = batch.cells.width
        for column in filled:
            if column.name in typed:
                self._typed[column.name] += column.count()
                self.spellings[column.name].add_plain(typed[column.name].figures)
            elif column.dtype != pl.String:
                self._other[column.name] += column.count()
                cells_per_row += int(vector_lengths(column).max()) if is_vector(column.dtype) else 0
        positions = np.arange(batch.start, batch.start + len(batch))
        return ParsedBatch(positions, batch.lines, batch.cells, scanned.numbers | typed), cells_per_row

    def _scan_text(self, batch: Batch, text: pl.DataFrame) -> _Scanned:
        """Parse a batch's columns of text, and keep the result."""
        numbers = parse_plain(text, self.spellings, batch.file) if text.width else {}
        scanned = _Scanned(batch.start, batch.lines, batch.file, numbers, {}, np.zeros(len(batch), bool))
        for name in [name for name in text.columns if name not in numbers]:
            cells = text[name]
            if has_repeats(cells):
                cells = scanned.categories[name] = as_enum(cells)
            if parsed := parse_column(cells, self.spellings[name], batch.start, batch.file):
                numbers[name] = parsed
            scanned.has_total_label[totals.has_label(cells)] = True
        self._kept_as_categories.update(scanned.categories.keys())
        self._scanned.append(scanned, size=len(batch) * (9 * len(numbers) + 4 * len(scanned.categories) + 9))
        return scanned

    def _decide_formats(self, sample: ParsedBatch) -> dict[str, ColumnFormat]:
        # A saved model may read any column of text as numbers, so each is given its decimal mark.
        decided = {name: self._format_of(sample.cells[name]) for name in self.columns}
        numeric = [name for name, form in decided.items() if form.kind == "number"]
        for index, file in enumerate(self.source.files):
            votes = {name: self.spellings[name].marks[index] for name in decided}
            given = self.source.options.decimal
            marks_in_file = {given} if given else set(filter(None, (formats.sure_mark(votes[n]) for n in numeric)))
            for name, form in decided.items():
                mark = given or formats.decimal_mark(votes[name], file.delimiter, marks_in_file)
                form.decimal_marks.append(mark or ".")
                if mark is None and form.kind == "number":
                    form.doubt = formats.doubtful_mark_error(file.name, name, votes[name])
                if form.kind == "number" and formats.lists_options(votes[name], file.delimiter, marks_in_file):
                    form.kind = "text"
        return decided

    def _format_of(self, cells: pl.Series) -> ColumnFormat:
        if not self._other[cells.name] and formats.holds_numbers(self.spellings[cells.name]):
            return ColumnFormat("number")
        if is_vector(cells.dtype):
            return ColumnFormat("vector")
        orders = date_orders(cells)
        if not orders:
            return ColumnFormat("text")
        given = None if is_date_type(cells.dtype) else self.source.options.dates
        form = ColumnFormat("date", date_order=cast(DateOrder, given or orders[0]))
        if len(orders) > 1 and not given:
            problem = f"The dates in {quoted(cells.name)} could have the day or the month first."
            form.doubt = OptionError(problem, Remedy("say which", "dates", "dmy", "mdy"))
        return form

    def _find_totals(self, sample: ParsedBatch) -> None:
        checked = [name for name in self.numeric_columns if self.filled(name)][: totals.MAX_COLUMNS]
        if not checked:
            return
        finders = {file: totals.TotalsFinder(len(checked), end) for file, end in self._file_ends.items()}
        is_all_in_sample = len(self.spans) == 1 and len(sample) == len(self.spans[0])
        batches = zip(self._scanned, [sample], strict=True) if is_all_in_sample else self._read_again(checked, ())
        for scanned, raw in batches:
            batch = self._finish(raw, scanned.file)
            values = np.array([batch.values(name, self.formats[name].conventions) for name in checked]).T
            finders[scanned.file].add(scanned.start, values, scanned.has_total_label)
        self.totals = np.array([row for finder in finders.values() for row in finder.rows()], np.intp)
        if len(self.totals):
            first = self.totals[:10]
            lines = (part.lines[np.isin(span, first)] for part, span in zip(self._scanned, self.spans, strict=True))
            self._total_lines = tuple(np.concatenate(list(lines)).tolist())

    def _read_again(self, numbers: Collection[str], cells: Collection[str]) -> Iterator[tuple[_Scanned, ParsedBatch]]:
        """Every row, with doubtful marks still open. The input is read only for what the scan did not keep."""
        typed = dict.fromkeys(name for name in numbers if self._typed[name] or self._other[name])
        kept = {name for name in cells if self._kept_as_categories[name] == len(self.spans)}
        wanted = [name for name in dict.fromkeys([*cells, *typed]) if name not in kept]
        frames = (batch.cells for batch in self.source.batches(wanted)) if wanted else repeat(pl.DataFrame())
        for scanned, frame in zip(self._scanned, frames, strict=bool(wanted)):
            if kept:
                frame = pl.DataFrame([*frame, *(scanned.categories[name] for name in kept)])
            parsed = {name: scanned.numbers[name] for name in numbers if name in scanned.numbers}
            parsed |= _typed_numbers([_codes_as_numbers(c) for c in frame if c.name in typed and c.count()])
            positions = np.arange(scanned.start, scanned.start + len(scanned.lines))
            yield scanned, ParsedBatch(positions, scanned.lines, frame, parsed)

    def _settled_sample(self) -> ParsedBatch:
        places = np.searchsorted(list(self._file_ends.values()), self._unsettled_sample.positions, side="right")
        return self._finish(self._unsettled_sample, np.array(list(self._file_ends))[places])

    def _finish(self, batch: ParsedBatch, files: int | Indices) -> ParsedBatch:
        """The batch with its doubtful marks settled, and without totals. `files` says where its rows come from."""
        numbers = {}
        for name, column in batch.numbers.items():
            if column.flags is not None:
                column = column.with_thousands(self.formats[name].thousands_flags[files])
            numbers[name] = column
        batch = replace(batch, numbers=numbers)
        return batch.take(np.flatnonzero(~np.isin(batch.positions, self.totals))) if len(self.totals) else batch


def _codes_as_numbers(column: pl.Series) -> pl.Series:
    """A saved model may read as numbers what is now a categorical column."""
    return column.cast(pl.String).cast(pl.Float64, strict=False) if column.dtype == pl.Categorical else column


def _typed_numbers(columns: list[pl.Series]) -> dict[str, Numbers]:
    """The columns that are numbers by their type. A duration is in days, and an infinite value is unreadable."""
    numbers = {}
    for column in columns:
        if column.dtype == pl.Duration:
            column = column.dt.total_days(fractional=True)
        if column.dtype.is_numeric():
            values = column.cast(pl.Float64).to_numpy()
            infinite = np.isinf(values)
            if infinite.any():
                flags = np.where(infinite, Flag.UNREADABLE, 0).astype(np.uint8)
                numbers[column.name] = Numbers(np.where(infinite, np.nan, values), flags)
            else:
                numbers[column.name] = Numbers(values)
    return numbers
