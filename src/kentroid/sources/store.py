"""Rows that arrive in pieces, kept on disk until they are fitted."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.parts import thread_count
from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.sources.base import Source
from kentroid.sources.disk import Disk, Joined, Piece
from kentroid.sources.scratch import Scratch

MOST_USEFUL = 256 << 20  # bytes; larger blocks are no faster


def block_rows(X: NDArray[Any], memory: int) -> int:
    """How many such rows fit in `memory`, beside a packed copy, their labels and bounds, and a pass's own arrays."""
    return max(min(memory, MOST_USEFUL) // (X.shape[1] * (X.itemsize + 4) + 64) & -64, 64)


class RowStore:
    """`append` rows, then fit its `source`, which keeps about `memory` bytes in use however many there are."""

    def __init__(self, memory: int = MOST_USEFUL, scheduler: str | None = None) -> None:
        self._scheduler = scheduler
        self._memory, self._scratch = memory, Scratch()
        self._rooms: list[Piece] = []
        self._filled = 0  # rows in the last room

    def append(self, X: NDArray[Any], weights: Floats | None = None) -> None:
        """Add rows (n, d). Every piece has the first one's type and width, and has weights if that had."""
        while len(X):
            if not self._rooms or self._filled == len(self._rooms[-1][0]):
                self._add_room(X, weights is not None)
            room, room_weights = self._rooms[-1]
            assert (X.dtype, weights is None) == (self._rooms[0][0].dtype, self._rooms[0][1] is None)
            count = min(len(X), len(room) - self._filled)
            place = slice(self._filled, self._filled + count)
            self._scratch.write(room[place], X[:count])
            if weights is not None and room_weights is not None:
                self._scratch.write(room_weights[place], weights[:count])
                weights = weights[count:]
            X, self._filled = X[count:], place.stop

    def _add_room(self, X: NDArray[Any], weighted: bool) -> None:
        rows, reserve = block_rows(X, self._memory), self._scratch.reserve
        self._rooms.append((reserve((rows, X.shape[1]), X.dtype), reserve((rows,), np.float64) if weighted else None))
        self._filled = 0

    def _pieces(self) -> list[Piece]:
        if not self._rooms:
            raise InputError("There are no rows to cluster. Give at least one.")
        X, weights = self._rooms[-1]
        return [*self._rooms[:-1], (X[: self._filled], None if weights is None else weights[: self._filled])]

    @property
    def rows(self) -> Joined:
        """The rows so far, to be read in slices."""
        return Joined([X for X, _ in self._pieces()], self._scratch)

    @contextmanager
    def source(self, cosine: bool = False, n_jobs: int | None = None) -> Iterator[Source]:
        """The rows, to be fitted here or by the workers of a Dask `scheduler`. Their labels are read in slices."""
        arguments = self._pieces(), self._scratch, cosine, thread_count(n_jobs)
        place: AbstractContextManager[Source]
        if self._scheduler is None:
            place = nullcontext(Disk(*arguments))
        else:
            _require_dask()
            from kentroid.sources.shipped import shipped

            place = shipped(self._scheduler, *arguments)
        with place as source:
            source.room = min(source.room, self._memory // 2)  # a sample is held twice as it is put together
            yield source


def _require_dask() -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise InputError(
            "A scheduler needs Dask, which is not installed. Install it with: pip install 'kentroid[dask]'"
        )
