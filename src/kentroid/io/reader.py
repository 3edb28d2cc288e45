"""What all readers share: the `Reader` interface, the `Batch` that they yield, and the limits on size."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.decisions import Decision
from kentroid.errors import InputError

T = TypeVar("T")

MAX_COLUMNS = 20_000
BATCH_CELLS = 1_000_000
BATCH_BYTES = 6_000_000


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one input."""

    start: int  # the first row's position in the table, from 0
    cells: pl.DataFrame
    lines: NDArray[np.int64]  # each row's number as a spreadsheet or an editor shows it
    file: int = 0  # an index into `Table.files`
    original: Any = None  # from `Reader.originals`: the rows in their format's own representation

    def __len__(self) -> int:
        return len(self.lines)


class Reader(ABC):
    """One file, folder or object in memory, which can be read any number of times."""

    suffix = ".csv"  # of an output in the same format
    delimiter: str | None = None
    is_slow = False  # whether its typed cells cost more to read again than to keep
    index_columns: Sequence[str] = ()  # row labels: written to the output, but not offered as columns

    def __init__(self, name: str, headings: dict[str, str], decisions: Iterable[Decision] = ()) -> None:
        check_width(name, len(headings))
        self.name = name
        self.headings = headings  # from each unique name to the heading as written, or ""
        self.decisions = list(decisions)
        self.aliases: dict[str, str] = {}  # under a header of several rows, from its last row's names to the full ones

    @abstractmethod
    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        """The cells of these columns. Batches end at the same rows whatever the columns. `Table` sets their `start`."""

    def originals(self) -> Iterator[Batch]:
        """The same batches for a writer of the same format, with `original` set and perhaps no cells."""
        raise NotImplementedError


def numbered(frames: Iterable[pl.DataFrame]) -> Iterator[Batch]:
    """Batches for data that has no lines, so that a row's number is its position from 1."""
    start = 0
    for frame in frames:
        yield Batch(start, frame, np.arange(start, start + frame.height) + 1)
        start += frame.height


def frame_of(columns: dict[str, pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its height even with no columns."""
    return (
        pl.DataFrame([column.alias(name) for name, column in columns.items()])
        if columns
        else pl.DataFrame(height=height)
    )


def is_vector(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def batch_scale(width: int) -> int:
    """Batches of very many columns are made larger, since each column of each batch costs some calls."""
    return min(1 + width // 500, 4)


def batch_rows(sample: pl.DataFrame) -> int:
    """How many rows like these make a batch."""
    row_bytes = sample.estimated_size() / max(sample.height, 1)
    rows = min(BATCH_CELLS / max(sample.width, 1), 2 * BATCH_BYTES / max(row_bytes, 1))
    return max(1, int(rows * batch_scale(sample.width)))


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"There are at least {width:,} columns in {name}; the limit is {MAX_COLUMNS:,}. "
            "Save wider data as a .npy file or as one Parquet column of vectors."
        )


def empty_file(name: str) -> InputError:
    return InputError(f"{name} is empty. Give a table with a row for each thing to cluster.")


@contextmanager
def reporting_damage(name: str, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn the `errors` that a library raises for a corrupt file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        if not isinstance(error, errors) and type(error).__name__ != "PanicException":  # each Rust library has its own
            raise
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name} as {kind} ({reason}). Is it damaged or cut short?") from None


def prefetch(items: Iterable[T]) -> Iterator[T]:
    """The same items, none of them None, with the next one being made on another thread while one is in use."""
    source = iter(items)
    with ThreadPoolExecutor(1) as pool:
        item = next(source, None)
        while item is not None:
            coming = pool.submit(next, source, None)
            yield item
            item = coming.result()
