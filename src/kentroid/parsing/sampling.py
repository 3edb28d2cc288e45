"""A uniform random sample of a table's rows, drawn in one pass (reservoir sampling by random keys)."""

import numpy as np

from kentroid.core.types import Floats
from kentroid.parsing.batch import ParsedBatch, concatenate

_SEED = 0x6B656E74  # not 0: a table made up with the same seed would get keys that follow its own values
_MAX_CELLS = 1_000_000
_MIN_ROWS = 500
MAX_ROWS = 50_000
_MAX_PARTS = 50  # held before they are joined
_MAX_HELD = 3  # times the size of the sample


class Reservoir:
    """Gives each row a random key, and keeps the rows with the lowest."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(_SEED)
        self._parts: list[ParsedBatch] = []
        self._keys: list[Floats] = []  # of each part
        self._threshold = 1.0

    def add(self, batch: ParsedBatch, cells_per_row: int) -> None:
        size = int(np.clip(_MAX_CELLS // cells_per_row, _MIN_ROWS, MAX_ROWS))
        keys = self._random.random(len(batch))
        candidates = np.concatenate([*self._keys, keys[keys < self._threshold]])
        if len(candidates) > size:
            self._threshold = min(self._threshold, np.partition(candidates, size)[size])
        drawn = np.flatnonzero(keys < self._threshold)
        self._keys.append(keys[drawn])
        self._parts.append(batch.take(drawn))
        if sum(map(len, self._keys)) > _MAX_HELD * size or len(self._parts) > _MAX_PARTS:
            self._parts = [self.sample()]
            self._keys = [np.concatenate([keys[keys < self._threshold] for keys in self._keys])]

    def sample(self) -> ParsedBatch:
        return concatenate(self._parts).take(np.flatnonzero(np.concatenate(self._keys) < self._threshold))
