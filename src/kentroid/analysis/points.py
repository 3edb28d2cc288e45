"""Where a table's prepared rows are kept while they are fitted: in memory, on disk, or on Dask's workers."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.options import Options
from kentroid.core.types import Floats
from kentroid.engine import RowStore, allowed_memory
from kentroid.errors import InputError

_OVERHEAD = 500 << 20  # bytes: the libraries, a sample of the table, and the piece in hand


@dataclass(frozen=True)
class Room:
    """What the user said about memory and machines."""

    memory: int | str | None = None  # bytes, or text such as "2GB"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.memory is not None:
            self.budget()

    def budget(self) -> int:
        if self.memory is None:
            return allowed_memory() * 3 // 4
        size = re.fullmatch(r"(?i)\s*(\d{1,15}(?:\.\d+)?)\s*([kmgt]?)(i?)b?\s*", str(self.memory))
        count = (
            int(float(size[1]) * (1024 if size[3] else 1000) ** " kmgt".index(size[2].lower() or " ")) if size else 0
        )
        if count < 1000:
            raise InputError(f"--memory must be a size with its unit, such as 800MB or 2GB; not {self.memory!r}.")
        return count


class Points:
    """`append` up to `most` rows of one type and width, then `fit` them."""

    def __init__(self, most: int, width: int, dtype: np.dtype[Any], weighted: bool, room: Room) -> None:
        self.count = 0
        budget, needed = room.budget(), most * (width * (dtype.itemsize + 4) + 64)
        self.on_disk = room.scheduler is not None or needed > max(budget - _OVERHEAD, budget // 8)
        self._store = RowStore(max(budget // 6, 1 << 20), room.scheduler) if self.on_disk else None
        self._rows = np.empty((0 if self.on_disk else most, width), dtype)
        self._weights = np.empty(len(self._rows)) if weighted else None

    def append(self, rows: NDArray[Any], weights: Floats | None) -> None:
        place = slice(self.count, self.count + len(rows))
        self.count = place.stop
        if self._store:
            self._store.append(np.ascontiguousarray(rows, self._rows.dtype), weights)
            return
        self._rows[place] = rows
        if self._weights is not None:
            self._weights[place] = weights

    def fit(self, options: Options) -> engine.Fit:
        if not self._store:
            weights = None if self._weights is None else self._weights[: self.count]
            return engine.fit(self._rows[: self.count], options, weights)
        return engine.fit(self._store, options)
