"""Reading arrays of numbers: a `.npy` file, or an array in memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from kentroid.decisions import Decision, Remedy
from kentroid.errors import InputError
from kentroid.io import reader
from kentroid.io.input_file import InputFile
from kentroid.io.names import VECTOR, unique_names
from kentroid.io.reader import Batch, Reader, frame_of, numbered, reporting_damage
from kentroid.io.values import polars_compatible

VECTOR_WIDTH = 64  # an array in memory at least this wide is taken for embeddings or pixels


class ArrayReader(Reader):
    """A matrix, as one column of vectors or as separate columns. `load` returns it anew for each batch."""

    def __init__(self, name: str, load: Callable[[], Any], as_vectors: bool | None = None) -> None:
        self._load = load
        array = load()
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
            raise InputError(f"Cannot cluster {name}: it must hold real numbers, in a row for each thing to cluster.")
        if not array.size:
            raise InputError(f"There is nothing to cluster: {name} has no data rows.")
        self._height = len(array)
        self._width = array.size // len(array)
        self.as_vectors = self._width >= VECTOR_WIDTH if as_vectors is None else as_vectors
        if self.as_vectors:
            headings = {VECTOR: ""}
            message = f"Each row of {name} was read as one vector, whose numbers are not rescaled by default."
            decision = Decision("array_as_vectors", message, Remedy("standardize each column", "scale", "zscore"))
        else:
            headings = unique_names([""] * self._width)
            message = (
                f"The rows have fewer than {VECTOR_WIDTH} numbers, so these were read as separate measurements, "
                "which are rescaled by default."
            )
            decision = Decision("array_as_columns", message, Remedy("use the numbers as they are", "scale", "none"))
        super().__init__(name, headings, [decision] if self._width > 1 else [])

    def read(self, columns: Sequence[str]) -> Iterator[Batch]:
        step = max(1, reader.BATCH_CELLS // self._width)
        return numbered(self._cells(slice(start, start + step), columns) for start in range(0, self._height, step))

    def _cells(self, rows: slice, columns: Sequence[str]) -> pl.DataFrame:
        block = self._load()[rows].reshape(-1, self._width)
        if not columns:
            return frame_of({}, len(block))
        block = polars_compatible(block.astype(np.uint8) if block.dtype == bool else block)
        if self.as_vectors:
            return pl.DataFrame({VECTOR: pl.Series(np.array(block, order="C"))})
        return pl.DataFrame(dict(zip(self.headings, block.T, strict=True)))[list(columns)]


class NpyReader(ArrayReader):
    def __init__(self, file: InputFile) -> None:
        self._file = file
        super().__init__(file.name, self._map, as_vectors=True)

    def _map(self) -> Any:
        """The file is mapped anew for each batch, so that the pages already read do not stay in this process."""
        with self._file.open() as stream, reporting_damage(self._file.name, "a NumPy array", ValueError, EOFError):
            return np.load(self._file.path, mmap_mode="r") if self._file.content is None else np.load(stream)
