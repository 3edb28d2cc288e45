"""What every reader is told, and what it hands back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from kentroid.errors import InputError
from kentroid.tables.words import folded

MAX_COLUMNS = 20_000
MAX_CELL = 1_000_000  # characters
PIECE_CELLS = 1_000_000
PIECE_CHARACTERS = 6_000_000


@dataclass(frozen=True)
class Reading:
    """What the user said about a file. Whatever is None is worked out from the file."""

    sheet: str | int | None = None
    header: int | None = None  # its line, from 1; 0 for none
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dates: str | None = None
    keep_totals: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"--dates must be dmy or mdy, not {self.dates!r}.")
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 0):
            raise InputError(f"--header must be the header's line number, or 0 for none, not {self.header!r}.")
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise InputError(f"--separator must be one plain character, or the word tab, not {self.separator!r}.")


@dataclass(frozen=True)
class Style:
    """How a file was saved, so that the output can be saved in the same way."""

    suffix: str = ".csv"
    separator: str = ","
    encoding: str = "utf-8"
    newline: str = "\n"
    sheet: str | None = None


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of one file."""

    cells: pl.DataFrame
    verbatim: pl.Series | None = None  # each row as the file has it, where one type a column cannot hold that

    def where(self, keep: pl.Series) -> "Rows":
        return Rows(self.cells.filter(keep), None if self.verbatim is None else self.verbatim.filter(keep))


@dataclass
class Part:
    """One file, or one object in memory, ready to be read any number of times."""

    name: str
    headings: dict[str, str]  # each column's unique name, and its heading as written ("" where there is none)
    read: Callable[[], Iterator[Rows]]
    style: Style = field(default_factory=Style)
    notes: list[str] = field(default_factory=list)
    laid_out: bool = False  # by a person: it may hold empty rows, totals and footnotes

    def __post_init__(self) -> None:
        check_width(self.name, len(self.headings))


def piece_scale(width: int) -> int:
    """Pieces of very many columns are made larger, since each column of each piece costs some calls."""
    return min(1 + width // 500, 4)


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Save wider data as a .npy file or as one Parquet column of vectors."
        )


def unique_names(headings: Iterable[str]) -> dict[str, str]:
    """Give every column a name of its own, on one line."""
    names: dict[str, str] = {}
    copies: dict[str, int] = {}
    for position, heading in enumerate(headings, 1):
        name = base = " ".join(heading.split()) or f"column {position}"
        if base.startswith("^") or base == "*":  # Polars would take these for patterns
            name = base = f"({base})"
        while name in names:
            copies[base] = copies.get(base, 1) + 1
            name = f"{base}_{copies[base]}"
        names[name] = heading
    return names


def find_names(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str | None]:
    """The column that each wanted name means: the same name, else the only one that is spelt nearly so."""
    exact = set(names)
    loose: dict[str, str | None] = {}
    for name in exact:
        loose[folded(name)] = None if folded(name) in loose else name
    asked = list(wanted)
    taken = exact.intersection(asked)
    near = {name: loose.get(folded(name)) for name in asked if name not in exact}
    return {name: name if name in exact else (None if near[name] in taken else near[name]) for name in asked}
