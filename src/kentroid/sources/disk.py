"""Rows in scratch files: one block at a time is in memory, with its labels and bounds."""

import bisect
import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.base import Block
from kentroid.blocks.kinds import block_of
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Matrix
from kentroid.sources.base import Source
from kentroid.sources.scratch import Scratch

T = TypeVar("T")
Piece = tuple[Matrix, Floats | None]  # some rows, and their weights

_SMALL = 1 << 15  # bytes of an array that is not worth moving to disk


class Joined:
    """Arrays on disk, end to end. A slice of it is a copy in memory."""

    def __init__(self, arrays: Sequence[NDArray[Any]], scratch: Scratch) -> None:
        self._arrays, self._scratch = arrays, scratch
        self._starts = [0, *itertools.accumulate(map(len, arrays))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, step = rows.indices(len(self))
        assert step == 1
        first = min(bisect.bisect_right(self._starts, start), len(self._arrays)) - 1
        last = max(bisect.bisect_left(self._starts, stop), first + 1)
        parts = [
            array[max(start - begin, 0) : max(stop - begin, 0)]
            for array, begin in zip(self._arrays[first:last], self._starts[first:last], strict=True)
        ]
        copy = np.concatenate(parts)
        for part in parts:
            self._scratch.release(part)
        return copy


class Disk(Source):
    """A block for each piece. Where a piece lies in `scratch`, so does everything large that its block makes."""

    def __init__(self, pieces: Sequence[Piece], scratch: Scratch, cosine: bool, threads: int) -> None:
        super().__init__(np.result_type(*{X.dtype for X, _ in pieces}), cosine, threads)
        self._scratch, self._blocks, first_row = scratch, [], 0
        for X, weights in pieces:
            self._blocks.append(block_of(X, weights, cosine, threads, first_row))
            self._put_away(self._blocks[-1])
            first_row += X.shape[0]

    def _put_away(self, block: Block) -> None:
        if self._scratch.holds(block.X):
            _Mover(self._scratch).put_away(block)

    def _visit(self, work: Callable[..., T], *arguments: Any) -> Iterator[T]:
        for block in self._blocks:
            yield work(block, *arguments)
            self._put_away(block)

    def each(self, work: Callable[..., T], *arguments: Any) -> list[T]:
        return list(self._visit(work, *arguments))

    def sweep(self, centers: Floats) -> Tally:
        return functools.reduce(operator.add, self._visit(Block.sweep, centers))

    def labels(self) -> Joined:
        return Joined([block.labels for block in self._blocks], self._scratch)


class _Mover:
    """Finds the large arrays that a block holds, moves any new ones to disk, and releases their memory.

    Views move with their array. A block must therefore keep no bare address but that of its rows.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._seen: set[int] = set()
        self._homes: dict[int, tuple[NDArray[Any], NDArray[Any]]] = {}  # by id: an array, and where it is now

    def put_away(self, block: Block) -> None:
        self._move(block)
        for _, home in self._homes.values():
            self._scratch.release(home)

    def _move(self, thing: Any) -> Any:
        if isinstance(thing, np.ndarray):
            return self._move_array(thing)
        if isinstance(thing, tuple | list):
            moved = [self._move(item) for item in thing]
            if any(map(operator.is_not, moved, thing)):
                return getattr(thing, "_make", type(thing))(moved)
        elif type(thing).__module__.startswith("kentroid.blocks") and id(thing) not in self._seen:
            self._seen.add(id(thing))
            vars(thing).update({name: self._move(value) for name, value in vars(thing).items()})
        return thing

    def _move_array(self, view: NDArray[Any]) -> NDArray[Any]:
        owner = view.base if isinstance(view.base, np.ndarray) else view
        if not owner.flags.owndata:
            self._homes[id(owner)] = owner, owner
            return view
        if owner.nbytes < _SMALL or not view.size:
            return view
        if id(owner) not in self._homes:
            self._homes[id(owner)] = owner, self._scratch.keep(owner.ravel("K"))
        offset = view.__array_interface__["data"][0] - owner.__array_interface__["data"][0]
        return np.ndarray(view.shape, view.dtype, self._homes[id(owner)][1], offset, view.strides)
