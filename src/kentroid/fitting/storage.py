"""Where a table's encoded rows are kept while they are fitted: in memory, on disk, or on Dask's workers."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.types import Floats
from kentroid.decisions import OptionError, Remedy
from kentroid.engine import Options, RowStore, allowed_memory

_OVERHEAD = 500 << 20  # bytes for the libraries, the table's sample and the batch in hand
_ALWAYS_FITS = 4 << 20
_SIZE = re.compile(r"(?i)\s*(?P<number>\d{1,15}(?:\.\d+)?)\s*(?P<prefix>[kmgt]?)(?P<binary>i?)b?\s*")


@dataclass(frozen=True)
class Resources:
    """What the user said about memory and machines."""

    memory: int | str | None = None  # bytes, or text such as "2GB"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.memory is not None:
            self.budget()

    def budget(self) -> int:
        """The bytes that a fit may use."""
        if self.memory is None:
            return allowed_memory() * 3 // 4
        count = 0
        if size := _SIZE.fullmatch(str(self.memory)):
            power = " kmgt".index(size["prefix"].lower() or " ")
            count = int(float(size["number"]) * (1024 if size["binary"] else 1000) ** power)
        if count < 1000:
            problem = f"The memory limit must be a size with its unit, not {self.memory!r}."
            raise OptionError(problem, Remedy("give one", "memory", "800MB", "2GB"))
        return count


class RowBuffer:
    """`append` up to `capacity` rows of one type and width, and then `fit` them."""

    def __init__(self, capacity: int, width: int, dtype: np.dtype[Any], resources: Resources) -> None:
        needed = capacity * (width * (dtype.itemsize + 4) + 64)  # the rows, the engine's packed copy, labels and bounds
        is_small = needed <= _ALWAYS_FITS and resources == Resources()  # asking the system takes a millisecond
        budget = _OVERHEAD + _ALWAYS_FITS if is_small else resources.budget()
        self.on_disk = resources.scheduler is not None or needed > max(budget - _OVERHEAD, budget // 8)
        self.count = 0
        self._store = RowStore(max(budget // 6, 1 << 20), resources.scheduler) if self.on_disk else None
        self._rows = np.empty((0 if self.on_disk else capacity, width), dtype)
        self._weights: Floats | None = None

    def append(self, rows: NDArray[Any], projection: Floats | None, weights: Floats | None) -> None:
        """Add the rows, multiplied by the `projection` if there is one."""
        place = slice(self.count, self.count + len(rows))
        self.count = place.stop
        if self._store:
            rows = rows if projection is None else rows @ projection
            self._store.append(np.ascontiguousarray(rows, self._rows.dtype), weights)
            return
        if projection is None:
            self._rows[place] = rows
        else:
            np.matmul(rows, projection, out=self._rows[place])
        if weights is not None:
            if self._weights is None:
                self._weights = np.empty(len(self._rows))
            self._weights[place] = weights

    def fit(self, options: Options) -> engine.Fit:
        if self._store:
            return engine.fit(self._store, options)
        weights = None if self._weights is None else self._weights[: self.count]
        return engine.fit(self._rows[: self.count], options, weights)
