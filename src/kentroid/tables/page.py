"""One file of a table, or one object in memory, read as pieces of data rows."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.tables.cells import Marks, Numbers, read_numbers
from kentroid.tables.footer import Footer, inner_totals
from kentroid.tables.passes import Shelf
from kentroid.tables.piece import Piece
from kentroid.tables.reading import Part, Reading, Rows
from kentroid.tables.words import counted, listed, quoted


class Page:
    """One part of a table, with what has been learnt by reading it."""

    def __init__(self, part: Part, reading: Reading, path: Path | None = None, stamp: object = None) -> None:
        self.part, self.path, self.stamp = part, path, stamp
        self.marks = Marks(part.name, part.style.separator, reading.decimal)
        self.keep_totals = reading.keep_totals
        self.sources: dict[str, str | None] = {}  # in a later file, its own name for each of the table's columns
        self.places: dict[int, int | None] = {}  # of each piece's numbers, on the table's shelf
        self.heights: dict[int, int] = {}
        self.empty_rows = 0
        self.totals: dict[int, str] = {}  # rows of totals among the data, and their labels
        self.footer: list[str] | None = None  # each row that follows the data; None until the end has been seen

    def pieces(self, shelf: Shelf) -> Iterator[Piece]:
        """The numbers that text spells are read once, and kept on the `shelf`."""
        self.empty_rows = 0
        footer = Footer() if self.part.laid_out and not self.keep_totals else None
        for i, (rows, last) in enumerate(self._rows()):
            rows, after_gap = self._without_empty(rows)
            place = self.places.get(i)
            numbers = read_numbers(rows.cells, self.marks) if place is None else shelf.get(place)
            if i not in self.places:
                self.places[i] = shelf.put(numbers) if self.part.laid_out else None
            piece = Piece(0, rows.cells, numbers, rows.verbatim)
            if footer and last and not i and (totals := inner_totals(piece.cells, piece.numbers)):
                data = np.delete(np.arange(len(piece)), list(totals))
                piece, after_gap, self.totals, self.places[i] = piece.take(data), after_gap[data], totals, None
            if footer and self.footer is None:
                footer.add(piece.cells, piece.numbers)
                if last:
                    tail = piece.cells.tail(footer.length(piece.cells, piece.numbers, after_gap))
                    self.footer = [next(str(cell) for cell in row if cell is not None) for row in tail.rows()]
            if last and self.footer:
                piece = piece.take(np.arange(len(piece) - len(self.footer)))
            self.heights[i] = len(piece)
            if len(piece):
                yield piece

    def shelved(self, shelf: Shelf) -> Iterator[Piece]:
        """The pieces of the last pass, without their cells."""
        for i, place in self.places.items():
            if place is not None and (height := self.heights[i]):
                numbers = {name: Numbers(column.values[:height]) for name, column in shelf.get(place).items()}
                yield Piece(0, pl.DataFrame(height=height), numbers)

    def _rows(self) -> Iterator[tuple[Rows, bool]]:
        """The part's rows under the table's names, and whether they are the last."""
        try:
            self.check_unchanged()
            pieces = self.part.read()
            for rows, last in _with_end(pieces) if self.part.laid_out else zip(pieces, repeat(False)):
                self.check_unchanged()
                yield Rows(self._aligned(rows.cells) if self.sources else rows.cells, rows.verbatim), last
        except OSError as error:
            self.check_unchanged()
            raise unreadable(self.part.name, error) from None
        except InputError:
            self.check_unchanged()
            raise

    def _aligned(self, cells: pl.DataFrame) -> pl.DataFrame:
        if extra := [c.name for c in cells if c.name not in self.sources.values() and (c.cast(pl.String) != "").any()]:
            raise InputError(f"{self.part.name} has values in {listed(extra)}, which the first file lacks.")
        return cells.select(**{name: pl.col(own) if own else pl.lit(None) for name, own in self.sources.items()})

    def check_unchanged(self) -> None:
        if self.path and stamp_of(self.path) != self.stamp:
            raise InputError(f"{self.part.name} changed while it was being read. Run again once it is complete.")

    def _without_empty(self, rows: Rows) -> tuple[Rows, NDArray[np.bool_]]:
        """The rows that hold anything, and which of them follow an empty one."""
        empty = np.full(rows.cells.height, self.part.laid_out)
        for column in rows.cells:
            if not empty.any():
                return rows, empty
            cells = column.filter(empty)
            empty[empty] = (cells.str.strip_chars() == "" if cells.dtype == pl.String else cells.is_null()).fill_null(
                True
            )
        self.empty_rows += int(empty.sum())
        return rows.where(pl.Series(~empty)), np.append(False, empty[:-1])[~empty]

    def notes(self) -> list[str]:
        name, notes = self.part.name, list(self.part.notes)
        if self.empty_rows:
            notes.append(f"Skipped {counted(self.empty_rows, 'empty row')} in {name}.")
        if skipped := [*self.totals.values(), *(self.footer or ())]:
            notes.append(
                f"Skipped {counted(len(skipped), 'row')} of totals or footnotes in {name}, starting with "
                f"{quoted(skipped[0])}. To read such rows as data, use --keep-totals."
            )
        if commas := [column for column, mark in self.marks.known.items() if mark == ","]:
            notes.append(
                f"Read decimal commas in {name}, in {listed(commas, 4)}. For decimal points, use --decimal '.'."
            )
        for column, cell in self.marks.grouped.items():
            if self.marks.known[column] not in cell:
                other = "," if self.marks.known[column] == "." else "."
                notes.append(
                    f"Read {cell} in {quoted(column)} as thousands. If it has a decimal mark, use --decimal '{other}'."
                )
                break
        return notes


def _with_end(pieces: Iterator[Rows]) -> Iterator[tuple[Rows, bool]]:
    """Each piece, and whether it is the last. A very short one joins the one before, so that a footer stays whole."""
    held = next(pieces, None)
    for rows in pieces:
        assert held is not None
        if rows.cells.height < 20 <= held.cells.height and rows.verbatim is None:
            held = Rows(pl.concat([held.cells, rows.cells]))
        else:
            yield held, False
            held = rows
    if held is not None:
        yield held, True


def stamp_of(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def unreadable(name: str, error: OSError) -> InputError:
    return InputError(f"Cannot read {name}: {error.strerror or error}.")
