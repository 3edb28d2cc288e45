"""Reading files whose cells carry their own types: Parquet, JSON Lines and NumPy arrays."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.tables import reading as limits
from kentroid.tables.delimited import find_encoding, open_text
from kentroid.tables.reading import Part, Reading, Rows, Style, piece_scale, unique_names

VECTOR = "vector"  # the name of an array's one column


def is_vector(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def piece_rows(first: pl.DataFrame) -> int:
    """How many rows like these make a piece."""
    cells = sum(max(1, len(c[0] if c[0] is not None else ()) if is_vector(c.dtype) else 1) for c in first if len(c))
    text = first.estimated_size() / max(first.height, 1)
    return max(
        1,
        int(
            piece_scale(first.width)
            * min(limits.PIECE_CELLS / max(cells, 1), 2 * limits.PIECE_CHARACTERS / max(text, 1))
        ),
    )


@contextmanager
def _damage(name: str, kind: str, *others: type[Exception]) -> Iterator[None]:
    faults: tuple[type[BaseException], ...] = (pl.exceptions.PolarsError, pl.exceptions.PanicException, *others)
    try:
        yield
    except InputError:
        raise
    except faults as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name} as {kind} ({reason}). Is it damaged or cut short?") from None


def open_parquet(path: Path, name: str, reading: Reading) -> Part:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    def frames(rows: int) -> Iterator[pl.DataFrame]:
        # Polars would hold a whole row group, and that can be the whole file.
        with path.open("rb") as file, _damage(name, "Parquet", OSError, ValueError, pyarrow.ArrowException):
            for batch in ParquetFile(file, buffer_size=1 << 16, pre_buffer=False).iter_batches(rows):
                yield pl.DataFrame(batch.rename_columns(list(headings)))

    with path.open("rb") as file, _damage(name, "Parquet", OSError, ValueError, pyarrow.ArrowException):
        headings = unique_names(ParquetFile(file).schema_arrow.names)
    first = next(frames(100), pl.DataFrame())
    return Part(name, headings, lambda: map(Rows, frames(piece_rows(first))), Style(".parquet"))


def open_json_lines(path: Path, name: str, reading: Reading) -> Part:
    encoding = reading.encoding or find_encoding(path)

    def pieces() -> Iterator[Rows]:
        line = 1
        with open_text(path, name, encoding) as file:
            while lines := file.readlines(limits.PIECE_CHARACTERS):
                text = pl.Series(lines).str.strip_chars(" \t\r\n\ufeff")
                yield _objects(text, name, line)
                line += len(lines)

    # A key may first turn up on the last line.
    keys = list(dict.fromkeys(key for rows in pieces() for key in rows.cells.columns))
    if not keys:
        raise InputError(f"{name} is empty. Give a table with a row for each thing to cluster.")
    headings = unique_names(keys)

    def read() -> Iterator[Rows]:
        for rows in pieces():
            absent = pl.repeat(None, 0 if rows.verbatim is None else len(rows.verbatim), eager=True)
            cells = {new: rows.cells.get_column(key, default=absent) for new, key in headings.items()}
            yield Rows(pl.DataFrame(cells), rows.verbatim)

    return Part(name, headings, read, Style(path.suffix.lower() or ".jsonl"))


def _objects(lines: pl.Series, name: str, first_line: int) -> Rows:
    written = lines.filter(lines != "")
    if (written.str.starts_with("{") & written.str.ends_with("}")).all():
        try:
            cells = pl.read_ndjson(written.str.join("\n").item().encode(), infer_schema_length=None)
            if cells.height == len(written):
                return Rows(cells, written)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            pass  # Python's own reader takes NaN and mixed types, and finds the line at fault.
    from kentroid.tables.objects import frame_of_records

    records = []
    for number, line in enumerate(lines, first_line):
        try:
            records += [json.loads(line)] if line else []
        except (ValueError, RecursionError):
            records.append(None)
        if line and not isinstance(records[-1], dict):
            raise InputError(
                f"Line {number} of {name} is not one whole JSON object. JSON Lines has one on each line, such as "
                '{"age": 31}, with no commas between them and no brackets around them.'
            )
    return Rows(frame_of_records(records), written)


def open_array_file(path: Path, name: str, reading: Reading) -> Part:
    with _damage(name, "a NumPy array of numbers", ValueError, EOFError):
        shape = as_matrix(np.load(path, mmap_mode="r"), name).shape
    step = max(1, limits.PIECE_CELLS // shape[1])

    def read() -> Iterator[Rows]:
        for start in range(0, shape[0], step):
            # Mapped anew for each piece, so that the pages already read do not count as this process's memory.
            with _damage(name, "a NumPy array of numbers", ValueError, EOFError):
                rows = as_matrix(np.load(path, mmap_mode="r"), name)[start : start + step]
            yield Rows(vector_frame(np.array(rows, rows.dtype.newbyteorder("="), order="C")))

    return Part(name, {VECTOR: ""}, read, Style(".npy"))


def as_matrix(array: Any, name: str) -> NDArray[Any]:
    if (
        not isinstance(array, np.ndarray)
        or array.dtype.kind not in "biuf"
        or array.ndim not in (1, 2)
        or not array.size
    ):
        raise InputError(f"{name} must hold real numbers, as a table with a row for each thing to cluster.")
    return array.reshape(len(array), -1)


def vector_frame(rows: NDArray[Any]) -> pl.DataFrame:
    return pl.Series(VECTOR, rows.view(np.uint8) if rows.dtype == bool else rows).to_frame()
