"""A block of dense rows, read where they lie."""

import functools
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.base import Block, Screen
from kentroid.blocks.direct import DirectScreen
from kentroid.blocks.narrow import NarrowScreen
from kentroid.blocks.parts import count_parts, frame_around, padded, part_size
from kentroid.blocks.wide import WideScreen
from kentroid.core.space import Space, Summary
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import hartigan, pairwise, reductions, sums
from kentroid.kernels.rows import BATCH, NO_VALUES, dense_rows
from kentroid.kernels.runtime.jit import Compiled
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import Quantization

_MOST_DIRECT = 40_000  # about 10 microseconds of work


class DenseBlock(Block):
    def __init__(self, X: NDArray[Any], weights: Floats | None, cosine: bool, threads: int, first_row: int = 0) -> None:
        super().__init__(X, weights, threads, first_row)
        self.rows = dense_rows(X)
        self._read_cost = 0.8 + 0.2 * self.d
        self._size = max(part_size(self.n, self._read_cost), 1024)
        self._frame: Quantization | None = None
        self.trades = not cosine
        if cosine:
            self.see_directions()

    def stored(self, row: int) -> NDArray[Any]:
        return self.X[row]  # type: ignore[no-any-return]

    def _pass(self, work: Compiled, *arguments: Any, cost: float = 0.0, size: int = 0) -> None:
        size = size or self._size
        scratch, cost = 16 * BATCH * self.rows.padded, self.n * (self._read_cost + cost)
        parallel_for(work, self.threads, count_parts(self.n, size), cost, scratch, self.rows, size, *arguments)

    def describe(self) -> Summary:
        size = max(self._size, count_parts(self.n, 16))
        starts = range(0, self.n, size)
        found = np.empty((len(starts), 5, self.rows.padded))
        self._pass(reductions.column_stats, self.weights, found, size=size)
        parts = [Summary(0, 0.0, *np.zeros((4, self.d)))]
        with np.errstate(all="ignore"):  # the space refuses a scale that overflows
            for start, (low, high, first, offsets, squares) in zip(starts, found[:, :, : self.d], strict=True):
                count = min(size, self.n - start)
                weight = float(count)
                if len(self.weights):
                    weights = self.weights[start : start + size]
                    count, weight = int(np.count_nonzero(weights)), float(weights.sum())
                if not np.isfinite(offsets).all():
                    self._check(start, size)
                shift = offsets / weight
                parts.append(Summary(count, weight, low, high, first + shift, np.maximum(squares - offsets * shift, 0)))
            return functools.reduce(operator.add, parts)

    def _check(self, start: int, size: int) -> None:
        finite = np.isfinite(self.X[start : start + size]).all(axis=1)
        if not finite.all():
            self.refuse(start + int(finite.argmin()))

    def open(self, space: Space) -> None:
        super().open(space)
        self._base, self._scale = padded(space.base), padded(space.scale)

    def take(self, index: Indices) -> Floats:
        rows = np.ascontiguousarray(self.X[index], np.float64)
        return rows * self.rows.factors[index, None] if len(self.rows.factors) else rows

    def measure(self, centers: Floats, scale: Floats, labels: Ints, each: Floats = NO_VALUES) -> float:
        totals = np.empty(count_parts(self.n, self._size))
        self._pass(reductions.assigned_distances, self.weights, scale, centers, labels, totals, each)
        return float(totals.sum())

    def distances(self, centers: Floats, frame: Quantization, out: NDArray[Any], rough: bool) -> None:
        single = rough or (out.dtype == np.float32 and self.d > 32 and 1e-20 < frame.unit < 1e30)
        room = pairwise.allocate_panels(len(centers), self.d, np.float32 if single else np.float64)
        pairwise.pack_centers(centers, frame, room)
        cost = len(centers) * (0.05 + 0.01 * self.d)
        cancelled = 2.0**-4 if single and not rough else 2.0**-12
        size = part_size(self.n, cost + self._read_cost)
        self._pass(pairwise.pairwise_distances, centers, frame, room, cancelled, not rough, out, cost=cost, size=size)

    def frame(self) -> Quantization:
        if self._frame is None:
            index = np.flatnonzero(self.weights) if len(self.weights) and not self.weights.all() else range(self.n)
            few = self.take(np.array(index[:: len(index) // 32 + 1], int)) if len(index) else self.space.base[None]
            self._frame = frame_around(few, self.space.scale, self.space.extent)
        return self._frame

    def screen_kind(self, k: int, bounded: bool) -> str:
        """The quickest screen, by where they were measured to cross."""
        n, d = self.n, self.d
        if n * k * (6 + d) <= _MOST_DIRECT:
            return "direct"
        stay_packed = d * (self.X.itemsize - 3) >= 24  # there is room to keep the rows in int16
        products_pay = k * d >= (500 if stay_packed else 2000) if bounded else k * (d - 16) >= 1000
        return "wide" if products_pay and 7 <= d <= 1 << 20 and (d >= 64 or n * k * d >= 2e6) else "narrow"

    def new_screen(self, frame: Quantization, centers: Floats, bounded_rows: int) -> Screen:
        k, kind = len(centers), self.screen_kind(len(centers), bounded_rows > 0 and not self.once)
        if kind == "wide":
            return WideScreen(frame, k, self.d, bounded_rows, self.d * self.X.itemsize, self.once)
        return NarrowScreen(frame, k, self.d, bounded_rows) if kind == "narrow" else DirectScreen(frame)

    def make_room(self, rows: int) -> None:
        screen = self._state and self._state[0]
        if isinstance(screen, WideScreen) and 1.5 * rows * self.d * self.X.itemsize > screen.spare:
            screen.shed()

    def row_cost(self, k: int) -> float:
        return min(WideScreen.cost(k, self.d), NarrowScreen.cost(k, self.d))

    def trade(self, means: Floats, sizes: Floats, runners: Ints, enough: float) -> float:
        todo, labels, whole = np.arange(self.n, dtype=np.int32), self.labels.copy(), 0.0
        scratch = np.empty(8 * BATCH * self.rows.padded + 64, np.uint8)
        for _ in range(12):
            kept, gain = hartigan.move_rows(
                scratch, self.rows, self.weights, self._scale, means, sizes, todo, labels, runners
            )
            todo, whole = todo[:kept], whole + gain
            if gain <= enough:
                break
        return whole

    def transfer(self, table: Floats, labels: Ints, moves: Ints, counts: Ints, size: int) -> None:
        moved = sum(counts.tolist())
        cost = moved * (5 + 2 * self._read_cost)
        if not moved:
            return
        pieces = min(int(cost / 30_000), moved // (64 * len(table)), len(counts), 32)
        if self.d > 32:  # threads can share one table of long rows, and more would take much memory
            pieces = min(pieces, self.X.nbytes // (40 * table.nbytes))
        tables = np.zeros((pieces, *table.shape)) if pieces > 1 else table[None]
        shares = min(-(-self.threads // len(tables)), len(table)) if self.d > 32 and cost > 50_000 else 1
        arguments = self.rows, self.weights, self._base, self._scale, labels, moves, counts, size, shares, tables
        parallel_for(
            sums.apply_moves, self.threads, len(tables) * shares, cost, 8 * BATCH * self.rows.padded, *arguments
        )
        if pieces > 1:
            table += tables.sum(axis=0)
