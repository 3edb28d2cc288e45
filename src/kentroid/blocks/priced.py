"""The screen that keeps cluster sizes within limits, by a price for each cluster."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.kinds import block_of
from kentroid.blocks.parts import NO_SINGLES, count_parts, new_record
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import borders, flow
from kentroid.kernels.frame import Record
from kentroid.kernels.jit import LANES
from kentroid.kernels.rows import BATCH, NO_VALUES, Rows, rows_of
from kentroid.kernels.team import share

_NO_SQUARES = np.empty((0, 0))
_CELLS = 1 << 19  # squares held at a time, for rows that the kernel cannot read
_THINNING = 8  # rows for each one in the sample that gives the first prices


def share_of(limits: Indices, part: int, whole: int) -> Indices:
    """Lowest and highest sizes (2, k) for `part` of the rows, rounded outwards."""
    return np.stack([limits[0] * part // whole, -(-limits[1] * part // whole)])


class PricedScreen:
    """Gives the cheapest assignment within `limits`: the lowest and highest sizes, (2, k).

    Prices carry over from one sweep to the next, so that little is left to solve, and only for rows near a border.
    """

    def __init__(self, block: Block, limits: Indices) -> None:
        self._block, self.frame = block, block.frame()
        n, k = block.n, limits.shape[1]
        room, width = (n + 63) & -64, (k + 8) & -8
        self._weights, weights = NO_VALUES, NO_SINGLES
        if len(block.weights):  # a row of no weight still prefers its nearest centre
            self._weights = np.maximum(block.weights / block.weights.mean(), 1e-100)
            weights = np.resize(self._weights.astype(np.float32), room)
        self._bounds = np.zeros(room, np.float32), np.zeros(room, np.float32), weights
        self._noted, self._lists = np.full(room, -1, np.int32), np.empty((3, room + LANES), np.int32)
        self._graph = flow.Graph(
            np.full((k + 1, width), np.inf),
            np.empty((k, width), np.int32),
            np.zeros((5, width), np.int64),
            np.zeros((4, width)),
        )
        self._limits = self._graph.books[: flow.SIZE, :k]
        self._limits[:] = limits
        self._offers = self._room_for(n // 4 + min(8 * n, 200_000) + 32 * k + 4096)
        self._losses = np.zeros((5, (k + LANES - 1) & -LANES), np.float32)
        self._layout = self._lay_out(np.zeros((k, block.d)), np.zeros(k))
        self.prices, self._trend = np.zeros(k), np.zeros(k)
        self._margins, self._radius = np.zeros(k), 0.0
        self.work = 0.0  # rough nanoseconds so far, counted and not timed
        self._before, self._step = np.full((k, block.d), np.nan), np.zeros((k, block.d))

    @staticmethod
    def _room_for(offers: int) -> flow.Offers:
        return flow.Offers(np.empty((offers, flow.FIELDS), np.int32), np.empty((offers, 2)), np.zeros(1, np.int64))

    def _lay_out(self, framed: Floats, prices: Floats) -> borders.Layout:
        k, d = framed.shape
        padded = (k + 7) & -8
        layout = borders.Layout(np.zeros((d, padded)), np.full(padded, np.inf), np.zeros((k, padded)))
        layout.columns[:, :k], layout.prices[:k] = framed.T, prices
        return layout

    def rearrange(self, origins: Indices) -> None:
        """Renumber the clusters, which must all stay, and have the same limits."""
        k, old = len(origins), self._layout
        self._layout = self._lay_out(old.columns.T[origins], old.prices[origins])
        self._layout.closeness[:, :k] = old.closeness[np.ix_(origins, origins)]
        for values in self.prices, self._trend, self._margins, self._before, self._step, self._graph.books[flow.SIZE]:
            values[:k] = values[origins]
        self._noted = np.append(np.argsort(origins), -1).astype(np.int32)[self._noted]

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        """Guess the prices: while the centres go on as they went, so do they."""
        step, last = (centers - self._before) * self.frame.gain[: centers.shape[1]], self._step
        self._before, self._step, self._from = centers.copy(), step, self.prices
        with np.errstate(all="ignore"):
            length, sway = np.vdot(step, step), np.vdot(step, last) / np.vdot(last, last)
        if not length < (0.3 * self._radius) ** 2 * len(centers):
            self._start_afresh(centers)
        elif 0 < sway < 2:
            guess = self.prices + sway * self._trend
            self.prices = np.where((guess * self.prices > 0) | (self._limits[0] == self._limits[1]), guess, 0.0)

    def _start_afresh(self, centers: Floats) -> None:
        block, k = self._block, len(centers)
        self.prices, self._step, self._radius = np.zeros(k), np.zeros_like(centers), 0.0
        self._margins[:] = 0
        count = block.n // _THINNING
        if count < 12 * k + 500:
            return
        index = _THINNING * np.arange(count) + np.random.default_rng(0).integers(_THINNING, size=count)
        weights = self._weights[index] if len(self._weights) else None
        few = block_of(block.X[index], weights, block.space.cosine, block.threads)
        few.open(block.space)
        coarse = PricedScreen(few, share_of(self._limits, count, block.n))
        coarse.prepare(centers)
        coarse.assign(few.rows, centers, new_record(count, count + 64 & -64, lasting=True), block.threads)
        self.work += coarse.work
        ratio = self.frame.unit / coarse.frame.unit
        self.prices, self._radius = coarse.prices * ratio**2, coarse._radius * ratio
        self._margins[:] = 2 * self._radius * np.sqrt(k / count)

    def assign(self, rows: object, centers: Floats, record: Record, threads: int) -> int:
        """Label the rows, and return how many distances that took."""
        (k, d), n, graph = centers.shape, self._block.n, self._graph
        bounds, margins, visits = borders.Bounds(record.labels, *self._bounds), self._margins, 0
        framed = np.clip((centers - self.frame.origin[:d]) * self.frame.gain[:d], -1e100, 1e100)
        while True:
            old, layout = self._layout, self._lay_out(framed, self.prices)
            borders.survey(layout, old, 0.25 * self._radius or 1.0, margins, self._losses)
            self._layout, self._offers.used[0] = layout, 0
            listed, olds, firsts = self._lists[:, : borders.select(bounds, n, k, self._losses, self._lists[0])]
            self._visit(centers, bounds, listed, olds, firsts)
            flow.recount(record.labels, listed, olds, graph.books[flow.SIZE])
            visits += len(listed)
            if (used := int(self._offers.used[0])) > len(self._offers.links):
                self._offers = self._room_for(used + used // 2)
                continue
            left, steps = flow.balance(
                graph, self._offers, firsts, layout.prices, layout.closeness, margins, *bounds[:2]
            )
            self.work += 60_000 + n / 4 + k * k * (4 + d / 4) + 10 * used + steps * (25 + k / 4)
            self.prices = graph.paths[flow.PRICE, :k].copy()
            if (self._limits[0] == self._limits[1]).all():
                self.prices -= np.median(self.prices)
            self._adapt(bounds, bool(left))
            if not left:
                break
        self._trend = self.prices - self._from
        borders.list_moves(self._noted, record)
        return visits * len(centers)

    def _adapt(self, bounds: borders.Bounds, stuck: bool) -> None:
        """Set each margin by how far the new prices have moved that cluster's borders."""
        n, k, layout = self._block.n, len(self.prices), self._layout
        if not self._radius:
            radii = np.sort(bounds.radii[: n : n // 200 + 1])
            self._radius = float(min(radii[len(radii) // 2] or radii[-1] or 2.0**30, 2.0**40))
            self._margins[:] = 0.3 * self._radius
            return
        rise = self.prices - layout.prices[:k]
        moved = ((rise[:, None] - rise) * layout.closeness[:, :k]).max(axis=1)
        least = self._radius * min(2 * k / n, 0.1)
        np.maximum(self._margins * (1.5 if stuck else 0.6), np.maximum(3 * moved, least), out=self._margins)

    def _visit(self, centers: Floats, bounds: borders.Bounds, listed: Ints, olds: Ints, firsts: Ints) -> None:
        block, k, padded = self._block, len(centers), len(self._layout.prices)
        dense = isinstance(block.rows, Rows)
        rows, given = block.rows if dense else rows_of(centers[:, :1]), _NO_SQUARES
        size = block.n if dense else _CELLS // k + 1
        for start in range(0, len(listed), size):
            lists = [each[start : start + size] for each in (listed, olds, firsts)]
            count = len(lists[0])
            if not dense:
                distances, given = np.empty((count, k)), np.zeros((count, padded))
                piece = block_of(block.X[lists[0]], None, block.space.cosine, block.threads)
                piece.distances(centers, self.frame, distances, rough=False)
                np.square(np.minimum(distances * self.frame.unit, 1e125), out=given[:, :k])
            arguments = (
                rows,
                given,
                self._weights,
                self.frame,
                self._layout,
                self._margins,
                bounds,
                *lists,
                self._offers,
            )
            cost, scratch = count * (20 + padded * (0.3 + 0.02 * rows.d)), 8 * BATCH * (rows.padded + padded)
            self.work += cost if dense else count * block.row_cost(k)
            share(borders.visit, block.threads, count_parts(count, borders.PART), cost, scratch, *arguments)
