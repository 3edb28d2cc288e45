"""A uniform random sample of a table's rows, drawn in one pass (reservoir sampling by random keys)."""

import numpy as np

from kentroid.parsing.batch import ParsedBatch, concatenate

_SEED = 0x6B656E74  # not 0: a table made up with the same seed would get keys that follow its own values
_MAX_CELLS = 1_000_000
_MIN_ROWS = 500
MAX_ROWS = 50_000
_MAX_PARTS = 50  # held before they are joined


class Reservoir:
    """Gives each row a random key, and keeps the rows with the lowest."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(_SEED)
        self._parts: list[ParsedBatch] = []
        self._keys = np.empty(0)
        self._threshold = 1.0
        self._size = MAX_ROWS

    def add(self, batch: ParsedBatch, cells_per_row: int) -> None:
        self._size = int(np.clip(_MAX_CELLS // cells_per_row, _MIN_ROWS, MAX_ROWS))
        keys = self._random.random(len(batch))
        drawn = np.flatnonzero(keys < self._threshold)
        self._keys = np.append(self._keys, keys[drawn])
        self._parts.append(batch.take(drawn))
        if len(self._keys) > 2 * self._size or len(self._parts) > _MAX_PARTS:
            self._parts = [self.sample()]

    def sample(self) -> ParsedBatch:
        if len(self._keys) > self._size:
            self._threshold = np.partition(self._keys, self._size)[self._size]
        kept = self._keys < self._threshold
        self._keys = self._keys[kept]
        return concatenate(self._parts).take(np.flatnonzero(kept))
