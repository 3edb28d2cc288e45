"""The screen that keeps cluster sizes within limits, by a price for each cluster."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.kinds import block_of
from kentroid.blocks.parts import NO_SINGLES, count_parts, new_record
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import capacity, mincostflow
from kentroid.kernels.rows import BATCH, NO_VALUES, DenseRows, dense_rows
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers

_NO_SQUARES = np.empty((0, 0))
_CELLS = 1 << 19  # squares held at a time, for rows that the kernel cannot read
_THINNING = 8  # rows for each one in the sample that gives the first prices


def share_of(limits: Indices, part: int, whole: int) -> Indices:
    """Lowest and highest sizes (2, k) for `part` of the rows, rounded outwards."""
    return np.stack([limits[0] * part // whole, -(-limits[1] * part // whole)])


def thinned(labels: Ints, count: int, rng: np.random.Generator) -> Indices:
    """That many rows at random, with each cluster's very share: chance alone would leave some over their limits."""
    places = (np.arange(count) + rng.random(count)) * (len(labels) / count)
    return np.argsort(labels.astype(np.int16), kind="stable").take(places.astype(np.int64), mode="clip")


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
        self._graph = mincostflow.FlowGraph(
            np.full((k + 1, width), np.inf),
            np.empty((k, width)),
            np.empty((k, width), np.int32),
            np.zeros((5, width), np.int64),
            np.zeros((4, width)),
        )
        self._limits = self._graph.counts[: mincostflow.SIZE, :k]
        self._limits[:] = limits
        self._offers = self._room_for(n // 4 + min(8 * n, 100_000) + 32 * k + 4096)
        self._losses = np.zeros((5, (k + LANES - 1) & -LANES), np.float32)
        self._layout = self._lay_out(np.zeros((k, block.d)), np.zeros(k))
        self.prices, self._trend = np.zeros(k), np.zeros(k)
        pairs = self._layout.closeness.shape
        self._margins = capacity.CandidateMargins(
            np.zeros(k), np.zeros(k), np.zeros(pairs), np.zeros(pairs, np.float32)
        )
        self._radius = 0.0  # of a usual row from its centre; 0 while the prices are unknown
        self.work = 0.0  # rough nanoseconds so far, counted and not timed
        self._before, self._step = np.full((k, block.d), np.nan), np.zeros((k, block.d))

    @staticmethod
    def _room_for(offers: int) -> mincostflow.CandidateArcs:
        return mincostflow.CandidateArcs(
            np.empty((offers, mincostflow.FIELDS), np.int32), np.empty((offers, 2)), np.zeros(1, np.int64)
        )

    def _lay_out(self, framed: Floats, prices: Floats) -> capacity.PricedCenters:
        k, d = framed.shape
        padded = (k + 7) & -8
        layout = capacity.PricedCenters(np.zeros((d, padded)), np.full(padded, np.inf), np.zeros((k, padded)))
        layout.columns[:, :k], layout.prices[:k] = framed.T, prices
        return layout

    def rearrange(self, origins: Indices) -> None:
        """Renumber the clusters, which must all stay, and have the same limits."""
        k, old = len(origins), self._layout
        self._layout = self._lay_out(old.columns.T[origins], old.prices[origins])
        for new, was in (self._layout.closeness, old.closeness), (self._margins.clearances,) * 2:
            new[:, :k] = was[np.ix_(origins, origins)]
        sizes = self._graph.counts[mincostflow.SIZE]
        for values in self.prices, self._trend, *self._margins[:2], self._before, self._step, sizes:
            values[:k] = values[origins]
        self._noted = np.append(np.argsort(origins), -1).astype(np.int32)[self._noted]

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        """Guess the prices: while the centres go on as they went, so do they."""
        step, last = (centers - self._before) * self.frame.gain[: centers.shape[1]], self._step
        self._before, self._step, self._from = centers.copy(), step, self.prices
        with np.errstate(all="ignore"):
            length, sway = np.square(step).sum(), (step * last).sum() / np.square(last).sum()
        if not length < (0.3 * self._radius) ** 2 * len(centers):
            self.prices, self._step, self._radius = np.zeros(len(centers)), np.zeros_like(centers), 0.0
            self._margins.reach[:] = self._margins.depths[:] = 0
        elif 0 < sway < 2:
            guess = self.prices + sway * self._trend
            self.prices = np.where((guess * self.prices > 0) | (self._limits[0] == self._limits[1]), guess, 0.0)

    def assign(self, rows: object, centers: Floats, record: LabelBuffers, threads: int) -> int:
        """Label the rows, and return how many distances that took."""
        (k, d), n, graph, margins = centers.shape, self._block.n, self._graph, self._margins
        bounds, visits = capacity.CapacityBounds(record.labels, *self._bounds), 0
        framed = np.clip((centers - self.frame.origin[:d]) * self.frame.gain[:d], -1e100, 1e100)
        while True:
            old, layout = self._layout, self._lay_out(framed, self.prices)
            capacity.bound_gap_losses(layout, old, 0.25 * self._radius or 1.0, margins.reach, self._losses)
            self._layout, self._offers.used[0] = layout, 0
            listed, olds, firsts = self._lists[:, : capacity.select_rows(bounds, n, k, self._losses, self._lists[0])]
            farther = len(listed) == n > 150 * k  # whether voids beyond the reach can be measured, and at little cost
            margins.nearness[:] = 0 if farther else 1 / np.maximum(margins.reach[:, None], 1e-30)
            self._visit(centers, bounds, listed, olds, firsts)
            mincostflow.update_sizes(record.labels, listed, olds, graph.counts[mincostflow.SIZE])
            visits += len(listed)
            if (used := int(self._offers.used[0])) > len(self._offers.links):
                del self._offers
                self._offers = self._room_for(used + used // 4)
                continue
            capacity.bound_missing_arcs(layout, margins, farther, graph.ceilings)
            left, steps = mincostflow.successive_shortest_paths(
                graph, self._offers, firsts, layout.prices, bounds.labels, bounds.gaps
            )
            self.work += 60_000 + n / 4 + k * k * (8 + d / 4) + 10 * used + steps * (25 + k / 4)
            self.prices = graph.paths[mincostflow.PRICE, :k].copy()
            capacity.adapt_margins(layout, margins, self.prices, left > 0, self._radius * min(2 * k / n, 0.1))
            if not self._radius:
                self._begin(centers, bounds, left)
            if (self._limits[0] == self._limits[1]).all():  # only differences count, and small numbers hold them best
                self.prices -= np.sort(self.prices)[k // 2]
            if not left:
                break
        np.minimum(margins.reach, 1.5 * margins.depths, out=margins.reach)  # any void has been crossed by now
        self._trend = self.prices - self._from
        capacity.list_moves(self._noted, record)
        return visits * len(centers)

    def _begin(self, centers: Floats, bounds: capacity.CapacityBounds, excess: int) -> None:
        """Take the measure of rows that are at their nearest centres. If many must move, get prices from a sample."""
        block, k, count = self._block, len(centers), self._block.n // _THINNING
        radii = np.sort(bounds.radii[: block.n : block.n // 200 + 1])
        self._radius = float(min(radii[len(radii) // 2] or radii[-1] or 2.0**30, 2.0**40))
        reach, depths, voids, _ = self._margins
        depths[:] = self._radius * min(0.02 + 2 * excess / block.n, 0.3)
        if count > 12 * k + 500 and excess > 20 * k + 500:
            index = thinned(bounds.labels[: block.n], count, np.random.default_rng(0))
            weights = self._weights[index] if len(self._weights) else None
            few = block_of(block.X[index], weights, block.space.cosine, block.threads)
            few.open(block.space)
            coarse = PricedScreen(few, share_of(self._limits, count, block.n))
            coarse.prepare(centers)
            coarse.assign(few.rows, centers, new_record(count, count + 64 & -64, lasting=True), block.threads)
            self.work += coarse.work + 10 * block.n
            self.prices, reach[:], voids[:] = coarse.prices.copy(), 0, 0
            depths[:] = 2 * self._radius * np.sqrt(k / count)
        np.maximum(reach, depths, out=reach)

    def _visit(self, centers: Floats, bounds: capacity.CapacityBounds, listed: Ints, olds: Ints, firsts: Ints) -> None:
        block, k, padded = self._block, len(centers), len(self._layout.prices)
        dense = isinstance(block.rows, DenseRows)
        rows, given = block.rows if dense else dense_rows(centers[:, :1]), _NO_SQUARES
        size = block.n if dense else _CELLS // k + 1
        for start in range(0, len(listed), size):
            lists = [each[start : start + size] for each in (listed, olds, firsts)]
            count = len(lists[0])
            if not dense:
                distances, given = np.empty((count, k)), np.zeros((count, padded))
                piece = block_of(block.X[lists[0]], None, block.space.cosine, block.threads)
                piece.distances(centers, self.frame, distances, rough=False)
                np.square(np.minimum(distances * self.frame.unit, 1e125), out=given[:, :k])
            state = self._weights, self.frame, self._layout, self._margins, bounds
            cost, scratch = count * (20 + padded * (0.3 + 0.02 * rows.d)), 8 * BATCH * (rows.padded + padded)
            self.work += cost if dense else count * block.row_cost(k)
            parallel_for(
                capacity.assign_rows,
                block.threads,
                count_parts(count, capacity.PART_SIZE),
                cost,
                scratch,
                rows,
                given,
                *state,
                *lists,
                self._offers,
            )
