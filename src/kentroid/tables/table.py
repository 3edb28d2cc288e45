"""A table: one or more files, or data in memory, read in pieces as often as needed."""

import difflib
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.files import PathLike
from kentroid.tables.delimited import open_delimited
from kentroid.tables.objects import Key, open_objects
from kentroid.tables.page import Page, stamp_of, unreadable
from kentroid.tables.passes import Shelf, ahead
from kentroid.tables.piece import Piece
from kentroid.tables.reading import Part, Reading, find_names
from kentroid.tables.typed import open_array_file, open_json_lines, open_parquet
from kentroid.tables.words import counted, listed, quoted

_KEPT_CELLS = 2_500_000  # a table up to this size is parsed once and kept

Report = Callable[[str, int, int | None], object]  # told the stage of the work, the rows done, and of how many


def silently(stage: str, done: int, total: int | None) -> None:
    """Report to nobody."""


class Table:
    """Rows and named columns, from wherever they are."""

    def __init__(self, data: Any, reading: Reading | None = None, key: Key | None = None, name: str = "") -> None:
        self.reading = reading or Reading()
        self.take: Callable[[NDArray[np.intp]], Any] | None = None  # the user's own objects for some rows
        self.paths = _paths(data) if key is None else []
        if self.paths:
            self._pages = [self._open(path) for path in self.paths]
        else:
            held = open_objects(data, key)
            self._pages, self.take = [Page(held.part, self.reading)], held.take
        first = self._pages[0].part
        self.headings, self.style, self.laid_out = first.headings, first.style, first.laid_out
        self.name = name or first.name + (f" and {counted(len(self.paths) - 1, 'more file')}" if self.paths[1:] else "")
        for page in self._pages[1:]:
            page.sources = _align(page.part, first)
        self._kept: list[Piece] | None = None
        self._shelf = Shelf()

    @property
    def has_header(self) -> bool:
        return any(self.headings.values())

    @property
    def decimal(self) -> str:
        return self._pages[0].marks.usual

    def notes(self) -> list[str]:
        """How the table was read. Complete once all its pieces have been."""
        notes = [note for page in self._pages for note in page.notes()]
        return notes if len(notes) <= 20 else [*notes[:20], f"And {len(notes) - 20:,} more notes on reading."]

    def find(self, wanted: Sequence[str | int], option: str) -> list[str]:
        """The columns that an option names. A whole number that is no column's name is a position, from 0."""
        names = list(self.headings)
        asked = [
            names[w] if isinstance(w, int) and str(w) not in names and 0 <= w < len(names) else str(w) for w in wanted
        ]
        # One word of the command line may be a list, unless the commas are part of a name.
        whole = find_names(asked, names)
        found = find_names((part for w in asked for part in ([w] if whole[w] else w.split(","))), names)
        for name, match in found.items():
            if match is None:
                close = difflib.get_close_matches(name, names, n=1)
                hint = f"Did you mean {quoted(close[0])}?" if close else f"Its columns are {listed(names, 30)}."
                raise InputError(f"{option} names {quoted(name)}, but {self.name} has no such column. {hint}")
        return list(dict.fromkeys(match for match in found.values() if match))

    def pieces(self) -> Iterator[Piece]:
        if self._kept is not None:
            yield from self._kept
            return
        kept: list[Piece] | None = []
        pieces, size = _numbered(piece for page in self._pages for piece in page.pieces(self._shelf)), 0
        for piece in ahead(pieces):
            size += max(len(piece) * piece.cells.width, int(piece.cells.estimated_size()) // 16)
            kept = [*kept, piece] if kept is not None and size <= _KEPT_CELLS else None
            yield piece
        if not size:
            raise InputError(f"There is nothing to cluster: {self.name} has no data rows.")
        self._kept = kept

    def numbers(self) -> Iterator[Piece]:
        """After a first pass: the pieces, which may then have no cells, so that text need not be parsed again."""
        if self._kept is not None or any(None in page.places.values() for page in self._pages):
            return self.pieces()
        return ahead(_numbered(piece for page in self._pages for piece in page.shelved(self._shelf)))

    def _open(self, path: Path) -> Page:
        name = "standard input" if str(path) == "-" else path.name
        try:
            if str(path) == "-":
                path = self._spool(sys.stdin.buffer)
            elif not path.is_file():  # a pipe can be read only once
                with path.open("rb") as pipe:
                    path = self._spool(pipe)
            path = path.absolute()
            stamp = stamp_of(path)
            return Page(_opener(path)(path, name, self.reading), self.reading, path, stamp)
        except OSError as error:
            raise unreadable(str(path), error) from None

    def _spool(self, stream: BinaryIO) -> Path:
        folder = tempfile.mkdtemp(prefix="kentroid-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with Path(folder, "input").open("wb") as file:
            shutil.copyfileobj(stream, file)
        return Path(folder, "input")


def reported(pieces: Iterable[Piece], stage: str, total: int | None, report: Report) -> Iterator[Piece]:
    report(stage, 0, total)
    for piece in pieces:
        yield piece
        report(stage, piece.start + len(piece), total)


def _numbered(pieces: Iterable[Piece]) -> Iterator[Piece]:
    start = 0
    for piece in pieces:
        yield replace(piece, start=start)
        start += len(piece)


def _paths(data: Any) -> list[Path]:
    if isinstance(data, str | os.PathLike):
        return [Path(data).expanduser()]
    paths: Sequence[PathLike] = data if isinstance(data, list | tuple) else []
    if paths and all(isinstance(path, os.PathLike) or (isinstance(path, str) and _is_path(path)) for path in paths):
        return [Path(path).expanduser() for path in paths]
    return []


def _is_path(text: str) -> bool:
    return Path(text).suffix[1:2].isalpha() or os.path.exists(text)


def _opener(path: Path) -> Callable[[Path, str, Reading], Part]:
    """The reader for a file, by its first bytes, since names often mislead and a pipe has none."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from kentroid.tables.workbook import open_workbook

        return open_workbook
    if start.startswith(b"\x93NUMPY") or path.suffix.lower() == ".npy":
        return open_array_file
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        return open_parquet
    if start.startswith((b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise InputError(f"{path.name} is compressed. Unpack it first, or pipe it in: gzip -dc FILE | kentroid fit -")
    if start.lstrip().startswith(b'{"') or path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return open_json_lines
    return open_delimited


def _align(part: Part, first: Part) -> dict[str, str | None]:
    """A later file's name for each column of the first. Only columns with no heading may be absent."""
    found = find_names(first.headings, part.headings)
    lacking = [name for name, match in found.items() if match is None and first.headings[name]]
    extra = [name for name, heading in part.headings.items() if heading and name not in found.values()]
    if lacking or extra or (None in found.values() and not any(first.headings.values())):
        differences = [f"lacks {listed(lacking)}"] * bool(lacking) + [f"also has {listed(extra)}"] * bool(extra)
        raise InputError(
            f"{part.name} must have the same columns as {first.name}, "
            f"but it {' and '.join(differences) or 'has fewer'}."
        )
    return found
