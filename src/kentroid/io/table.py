"""A table: one or more files, or data in memory, read in batches as often as needed."""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kentroid.decisions import Decision
from kentroid.errors import InputError
from kentroid.io.formats import open_file
from kentroid.io.names import find_names
from kentroid.io.options import ReadOptions
from kentroid.io.process import check_address_space, check_fork
from kentroid.io.reader import Batch, Reader, prefetch
from kentroid.text import counted, listed, quoted

if TYPE_CHECKING:
    from kentroid.io.read_objects import InMemory


class Table:
    """Rows and named columns, from wherever they are."""

    def __init__(
        self, data: Any, options: ReadOptions | None = None, key: Callable[[Any], Any] | None = None, name: str = ""
    ) -> None:
        self.options = options or ReadOptions()
        self.paths = _paths(data) if key is None else []
        check_address_space(self.paths)
        check_fork()
        self.in_memory: InMemory | None = None
        if self.paths:
            self.files = [open_file(path, self.options, snapshot=len(self.paths) <= 4) for path in self.paths]
        else:
            from kentroid.io.read_objects import open_objects

            self.in_memory = open_objects(data, key)
            self.files = [self.in_memory.reader]
        first = self.files[0]
        self.origin = first  # the input whose format an output follows
        self.derived: dict[str, list[str]] = {}  # in a summed-up table, the columns made from each of the input's
        others = f" and {counted(len(self.files) - 1, 'more file')}" if len(self.files) > 1 else ""
        self.name = name or first.name + others
        self.index_columns = list(first.index_columns)
        self.headings = {name: text for name, text in first.headings.items() if name not in self.index_columns}
        self.columns = list(self.headings)
        self.positions = self.columns  # what an option means by a position; in a summed-up table, the input's columns
        self.has_header = any(self.headings.values())
        self.aliases = first.aliases
        self.is_pandas = self.in_memory is not None and self.in_memory.is_pandas
        self.n_rows: int | None = None  # known after one whole pass
        self._own_names = [_align(file, first) for file in self.files]

    @property
    def decisions(self) -> list[Decision]:
        """How the table was read. Complete after one whole pass."""
        return [decision for file in self.files for decision in file.decisions]

    def take(self, positions: NDArray[np.intp]) -> Any:
        """The very rows or objects that were given; None for files."""
        return None if self.in_memory is None else self.in_memory.take(positions)

    def find(self, wanted: Sequence[str | int], option: str) -> list[str]:
        """The columns that an option names. An integer that is no column's name is a position, from 0."""
        names = []
        for word in wanted:
            if (
                isinstance(word, int | np.integer)
                and str(word) not in self.headings
                and 0 <= word < len(self.positions)
            ):
                names.append(self.positions[word])
            else:
                names += self.split_names(str(word))
        names = [name if name in self.headings else self.aliases.get(name, name) for name in names]
        sources = find_names(names, [*self.derived, *self.columns])
        names = [made for name in names for made in self.derived.get(sources[name] or "", [name])]
        found = find_names(names, self.columns)
        for name, match in found.items():
            if match is None:
                close = difflib.get_close_matches(name, self.columns, n=1)
                hint = f"Did you mean {quoted(close[0])}?" if close else f"Its columns are {listed(self.columns, 30)}."
                raise InputError(f"{option} names {quoted(name)}, but {self.name} has no such column. {hint}")
        return list(dict.fromkeys(match for match in found.values() if match))

    def split_names(self, text: str) -> list[str]:
        """The names in a list with commas between them. The longest run that is a column's name stays whole."""
        parts = text.split(",")
        longest = 1 + max((name.count(",") for name in self.columns), default=0)
        with_commas = [name for name in self.columns if "," in name]
        names = []
        while parts:
            runs = [",".join(parts[:length]) for length in range(min(longest, len(parts)), 1, -1)]
            found = find_names(runs, with_commas)
            name = next((run for run in runs if found[run]), parts[0])
            names.append(name)
            del parts[: name.count(",") + 1]
        return names

    def batches(self, columns: Iterable[str] | None = None) -> Iterator[Batch]:
        """The rows in batches, which end at the same rows on every call. `columns` may include `index_columns`."""
        wanted = self.columns if columns is None else list(dict.fromkeys(columns))
        return self._chain(self._read(position, wanted) for position in range(len(self.files)))

    def originals(self) -> Iterator[Batch]:
        """The same batches, for a writer of the files' own format: see `Reader.originals`."""
        return self._chain(file.originals() for file in self.files)

    def count_rows(self) -> int:
        if self.n_rows is None:
            return sum(map(len, self.batches([])))
        return self.n_rows

    def _read(self, position: int, columns: list[str]) -> Iterator[Batch]:
        """One file's batches, under the table's names."""
        own = [self._own_names[position][name] for name in columns]
        for batch in self.files[position].read(own):
            yield (
                batch
                if own == columns
                else replace(batch, cells=batch.cells.rename(dict(zip(own, columns, strict=True))))
            )

    def _chain(self, files: Iterable[Iterator[Batch]]) -> Iterator[Batch]:
        check_fork()
        start = 0
        for position, batch in prefetch((position, batch) for position, file in enumerate(files) for batch in file):
            yield replace(batch, start=start, file=position)
            start += len(batch)
        if not start:
            raise InputError(f"There is nothing to cluster: {self.name} has no data rows.")
        self.n_rows = start


def _paths(data: Any) -> list[Path]:
    if isinstance(data, str | os.PathLike):
        return [Path(data).expanduser()]
    if isinstance(data, list | tuple) and all(map(_is_path, data)):
        return [Path(path).expanduser() for path in data]
    return []


def _is_path(item: object) -> bool:
    if isinstance(item, str):
        return item == "-" or Path(item).suffix[1:2].isalpha() or os.path.exists(item)
    return isinstance(item, os.PathLike)


def _align(file: Reader, first: Reader) -> dict[str, str]:
    """A file's own name for each column of the first file."""
    found = find_names(first.headings, file.headings)
    matched = {name: own for name, own in found.items() if own is not None}
    differences = []
    if lacking := [name for name in found if name not in matched]:
        differences.append(f"lacks {listed(lacking)}")
    if extra := set(file.headings).difference(matched.values()):
        differences.append(f"also has {listed(sorted(extra))}")
    if differences:
        raise InputError(f"{file.name} must have the same columns as {first.name}, but it {' and '.join(differences)}.")
    return matched
