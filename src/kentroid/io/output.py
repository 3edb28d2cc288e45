"""What every writer is given: a table's rows, and the columns to add to them."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np
import polars as pl

from kentroid.io.names import free_names
from kentroid.io.read_array import NpyReader
from kentroid.io.reader import Batch, prefetch
from kentroid.io.table import Table


class Output:
    """`added` has one frame for each batch of the table. `numbers` gives the decimal mark of text read as numbers."""

    def __init__(
        self,
        table: Table,
        added: Iterable[pl.DataFrame],
        suffix: str,
        numbers: Mapping[str, str],
        omit: Collection[str] = (),
    ) -> None:
        self.table = table
        self.suffix = suffix
        self.numbers = numbers
        self.source = table.files[0]
        # A .npy file has no cells worth repeating as text, so its rows are given by position.
        self._positions_only = isinstance(self.source, NpyReader) and suffix != ".parquet"
        kept = {name: heading for name, heading in self.source.headings.items() if name not in omit}
        self.headings = {"row": "row"} if self._positions_only else kept
        frames = iter(added)
        first = next(frames)
        self.added_names = free_names(first.columns, self.headings)
        self._added = prefetch(frame.rename(self.added_names) for frame in chain([first], frames))

    def header(self) -> list[str]:
        given = self.headings.values() if self.table.has_header else self.headings
        return [*given, *self.added_names.values()]

    def can_copy(self, suffix: str) -> bool:
        """Whether all inputs are files of the format with this suffix, and have their columns in the same order."""
        return self.table.in_memory is None and all(
            type(file) is type(self.source) and file.suffix == suffix and list(file.headings) == list(self.headings)
            for file in self.table.files
        )

    def originals(self) -> Iterator[tuple[Batch, pl.DataFrame]]:
        """Each batch in its file's own representation, with its added columns."""
        return zip(self.table.originals(), self._added, strict=True)

    def frames(self) -> Iterator[pl.DataFrame]:
        """Each batch's cells, followed by its added columns."""
        batches = self.table.batches([] if self._positions_only else self.headings)
        for batch, added in zip(batches, self._added, strict=True):
            if self._positions_only:
                yield pl.DataFrame({"row": batch.start + np.arange(len(batch))}).hstack(added)
            else:
                yield batch.cells.hstack(added)


def plain_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The value of each cell that spells a number in the plainest way, and null for the others.

    Text such as 007, $5 or 1,234.5 says more than its value, and so does an integer too long for a float.
    """
    plain = text.str.contains(rf"^ *-?(?:0|[1-9][0-9]{{0,14}})(?:[{decimal}][0-9]+)?(?:[eE][+-]?[0-9]{{1,2}})? *$")
    digits = text.set(~plain.fill_null(False), None).str.strip_chars(" ")
    return digits.str.replace(",", ".", literal=True).cast(pl.Float64)
