"""The first pass over a table: parse each batch, keep what was costly to parse, and draw a sample."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Indices
from kentroid.io import Batch, Table, is_vector
from kentroid.parsing import totals
from kentroid.parsing.batch import ParsedBatch, vector_lengths
from kentroid.parsing.cache import SpillList
from kentroid.parsing.dictionary import as_enum, has_repeats
from kentroid.parsing.number_parser import Spellings, parse_column, parse_plain
from kentroid.parsing.numbers import Flag, Numbers, SparseNumbers
from kentroid.parsing.sampling import Reservoir

Progress = Callable[[str, int, int | None], object]  # is told the stage of the work, the rows done, and of how many


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Report to nobody."""


@dataclass(frozen=True)
class ScannedBatch:
    """What is kept of a batch. Cells that carry their own type are not, if they are cheap to read again."""

    start: int
    lines: NDArray[np.int64]
    file: int
    numbers: dict[str, Numbers | SparseNumbers]
    text: dict[str, pl.Series]  # as Enums where it has few values, and otherwise only if it was asked for
    has_total_label: NDArray[np.bool_]

    @property
    def nbytes(self) -> int:
        views = sum(16 * len(cells) for cells in self.text.values() if cells.dtype == pl.String)  # Polars omits these
        text = views + sum(int(cells.estimated_size()) for cells in self.text.values())
        return sum(column.nbytes for column in self.numbers.values()) + text + 9 * len(self.lines)


class Scan:
    """Reads the table once. `read_again` then gives its rows from what was kept, as far as that goes.

    The text of the columns in `keep` is always kept.
    """

    def __init__(
        self, source: Table, columns: list[str], cache_bytes: int, progress: Progress, keep: Collection[str] = ()
    ) -> None:
        self.source = source
        self._keep = keep
        self.spans: list[range] = []  # the positions that each batch covers
        self.file_ends: dict[int, int] = {}  # the position after each file's last row
        self.spellings: dict[str, Spellings] = defaultdict(Spellings)
        self.batches: SpillList[ScannedBatch] = SpillList(cache_bytes)
        self.other_cells: Counter[str] = Counter()  # by column: cells whose type is neither a number nor text
        self._not_kept: set[str] = set()  # columns with numbers that must be read again
        self._kept_text: Counter[str] = Counter()  # batches

        reservoir = Reservoir()
        progress("Reading", 0, None)
        for batch in source.batches(columns):
            reservoir.add(*self._scan_batch(batch))
            end = batch.start + len(batch)
            self.spans.append(range(batch.start, end))
            self.file_ends[batch.file] = end
            progress("Reading", end, None)
        self.sample = reservoir.sample()

    def filled(self, name: str) -> int:
        """How many of a column's cells hold a value of any kind."""
        tally = self.spellings[name]
        return tally.bare + tally.worded + tally.unreadable + self.other_cells[name]

    def files_of(self, positions: Indices) -> Indices:
        """The file that each of these rows comes from."""
        places = np.searchsorted(list(self.file_ends.values()), positions, side="right")
        return np.array(list(self.file_ends))[places]

    def read_again(
        self, numbers: Collection[str], cells: Collection[str]
    ) -> Iterator[tuple[ScannedBatch, ParsedBatch]]:
        """Every row, with doubtful marks still open. The input is read only for what the scan did not keep."""
        if len(self.spans) == 1 and len(self.sample) == len(self.spans[0]):
            yield next(iter(self.batches)), self.sample
            return
        typed = dict.fromkeys(name for name in numbers if name in self._not_kept or self.other_cells[name])
        kept = {name for name in cells if self._kept_text[name] == len(self.spans)}
        wanted = [name for name in dict.fromkeys([*cells, *typed]) if name not in kept]
        frames = (batch.cells for batch in self.source.batches(wanted)) if wanted else repeat(pl.DataFrame())
        for scanned, frame in zip(self.batches, frames, strict=bool(wanted)):
            if kept:
                frame = pl.DataFrame([*frame, *(scanned.text[name] for name in kept)])
            parsed = {name: scanned.numbers[name].expand() for name in numbers if name in scanned.numbers}
            parsed |= _typed_numbers([column for column in frame if column.name in typed and column.count()])
            positions = np.arange(scanned.start, scanned.start + len(scanned.lines))
            yield scanned, ParsedBatch(positions, scanned.lines, frame, parsed)

    def as_written(self, rows: ParsedBatch) -> ParsedBatch:
        """The rows with their text as String again."""
        names = [name for name in rows.cells.columns if self._kept_text[name]]
        return replace(rows, cells=rows.cells.cast(dict.fromkeys(names, pl.String)))

    def _scan_batch(self, batch: Batch) -> tuple[ParsedBatch, int]:
        """The batch parsed, and the cells in one of its rows, counting each number of a vector."""
        filled = [column for column in batch.cells if column.count()]
        text = {column.name: column for column in filled if column.dtype == pl.String}
        parsed, kept_text, has_total_label = self._scan_text(batch, text)
        typed = _typed_numbers([column for column in filled if column.name not in text])
        cells_per_row = batch.cells.width
        for column in filled:
            if column.name in typed:
                self.spellings[column.name].add_plain(typed[column.name].figures)
            elif column.name not in text:
                self.other_cells[column.name] += column.count()
                cells_per_row += int(vector_lengths(column).max()) if is_vector(column.dtype) else 0
        numbers = parsed | typed
        kept = numbers if self.source.files[batch.file].is_slow else parsed
        self._not_kept.update(numbers.keys() - kept.keys())
        self._kept_text.update(kept_text.keys())
        compact = {name: column.compact() for name, column in kept.items()}
        scanned = ScannedBatch(batch.start, batch.lines, batch.file, compact, kept_text, has_total_label)
        self.batches.append(scanned, scanned.nbytes)
        positions = np.arange(batch.start, batch.start + len(batch))
        return ParsedBatch(positions, batch.lines, batch.cells, numbers), cells_per_row

    def _scan_text(
        self, batch: Batch, text: dict[str, pl.Series]
    ) -> tuple[dict[str, Numbers], dict[str, pl.Series], NDArray[np.bool_]]:
        """The numbers in a batch's columns of text, the text to keep, and which rows have a label such as "Total"."""
        numbers = parse_plain(text.values(), self.spellings, batch.file)
        kept = {name: text[name] for name in self._keep if name in text}
        has_total_label = np.zeros(len(batch), bool)
        for name in [name for name in text if name not in numbers]:
            cells = text[name]
            if has_repeats(cells):
                cells = kept[name] = as_enum(cells)
            if parsed := parse_column(cells, self.spellings[name], batch.start, batch.file):
                numbers[name] = parsed
            has_total_label |= totals.has_label(cells)
        return numbers, kept, has_total_label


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
