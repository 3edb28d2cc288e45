"""The cheapest assignment of rows to centres within size limits: a minimum-cost flow, warm-started from the last one.

The flow runs on a graph of the k clusters, by successive shortest paths (Ahuja, Magnanti and Orlin, 1993). The node
potentials are the clusters' prices. They carry over from one sweep to the next, so little is left to solve each time.
Bounds like Hamerly's find the rows near a border between clusters, and only those rows supply arcs. If the flow needs
an arc that was left out, the margins widen and the round is repeated, so the result is always optimal.

Distances and prices here are in the units of the block's quantization.

The constants were tuned on benchmarks/limits.py. They never change an assignment. They do change the rounds, visits
and arcs that `work` counts, so retuning one can change where a search stops. None depends on the CPU or the threads.
"""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.parts import NO_SINGLES, count_parts, round_up
from kentroid.blocks.sampling import stratified_by_cluster
from kentroid.constraints.sizes.limits import scaled_limits
from kentroid.core import work
from kentroid.core.efforts import SampleSize
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import capacity, mincostflow
from kentroid.kernels.rows import BATCH, NO_VALUES, DenseRows, dense_rows
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for

MAX_DENSE_CLUSTERS = 256  # each round does work for every pair of clusters; beyond this `CandidateSolver` is faster

_MIN_WEIGHT = 1e-100  # relative to the mean; so that a row of zero weight still prefers its nearest centre
_MAX_COORDINATE = 1e100  # centres and distances are clipped, so that sums of their squares stay finite
_MAX_DISTANCE = 1e125
_MAX_SPARSE_DISTANCES = 1 << 19  # held at a time (4 MB) for sparse rows, which the kernel cannot read itself
_NO_DISTANCES = np.empty((0, 0))

# Lengths, as shares of the typical distance from a row to its centre.
_MAX_WARM_STEP = 0.3  # if the centres move farther than this (root mean square), the old prices are useless
_MIN_SPAN = 0.25  # centres that are closer together count as this far apart, which keeps their border's bounds finite
_MIN_FIRST_DEPTH = 0.02  # how far from a border rows supply arcs in the first round; more if many rows must move,
_MAX_FIRST_DEPTH = 0.3  # up to this
_MAX_DEPTH_FLOOR = 0.1  # the depth never shrinks below what holds about two rows of a cluster, or this

_MAX_REACH_IN_DEPTHS = 1.5  # once the flow is solved, borders have crossed any empty space, and the reach can shrink
_MIN_ROWS_FOR_CLEARANCES = 150  # for each cluster; with fewer, measuring the empty space at borders costs too much
_RADIUS_ROWS = 200  # sampled for the typical distance

# A cold start gets its first prices from a smaller sample, if that has enough rows and enough rows must move.
_COARSE_RATIO = 8
_MIN_COARSE_ROWS = SampleSize(500, 12)
_MIN_COARSE_EXCESS = SampleSize(500, 20)

_MAX_REPEATED_SHARE = 2  # of their last step; if the centres speed up more than this, prices are not extrapolated
_TINY_REACH = 1e-30  # keeps its reciprocal within float32

# Space for arcs at first: 8 for each of the first rows, a quarter for each later one, and some for threads' leftovers.
_ARCS_PER_EARLY_ROW = 8
_MAX_EARLY_ARCS = 100_000
_ARCS_PER_ROW = 0.25
_SPARE_ARCS = SampleSize(4096, 32)
_ARC_GROWTH = 1.25  # if that proves too little, this many times what was needed


class FlowSolver:
    """Assigns a block's rows within `limits` (2, k), the lowest and highest sizes."""

    def __init__(self, block: Block, space: Space, limits: Indices) -> None:
        n = block.n
        k = limits.shape[1]
        self._block = block
        self._space = space
        self._quantization = block.quantization(space)
        self._sizes_are_fixed = bool((limits[0] == limits[1]).all())
        self.work = 0.0  # so far, in the units of `core.work`

        length = round_up(n, 64)
        self._weights = NO_VALUES
        single_weights = NO_SINGLES
        if block.weights is not None:
            self._weights = np.maximum(block.weights / block.weights.mean(), _MIN_WEIGHT)
            single_weights = np.resize(self._weights.astype(np.float32), length)
        self.labels = np.full(length, -1, np.int32)  # padded; -1 before the first solution
        gaps, radii = np.zeros((2, length), np.float32)
        self._bounds = capacity.CapacityBounds(self.labels, gaps, radii, single_weights)
        self._row_lists = np.empty((3, length + LANES), np.int32)  # rows to visit, their old labels, their first arcs
        self._gap_losses = np.zeros((5, round_up(k, LANES)), np.float32)

        width = round_up(k + 1, 8)  # the clusters and a hub
        self._graph = mincostflow.FlowGraph(
            np.full((k + 1, width), np.inf),
            np.empty((k, width)),
            np.empty((k, width), np.int32),
            np.zeros((5, width), np.int64),
            np.zeros((4, width)),
        )
        self._limits = self._graph.counts[: mincostflow.SIZE, :k]
        self._limits[:] = limits
        early_arcs = min(_ARCS_PER_EARLY_ROW * n, _MAX_EARLY_ARCS)
        self._arcs = _allocate_arcs(early_arcs + int(_ARCS_PER_ROW * n) + _SPARE_ARCS.for_clusters(k))

        self._priced = _priced_centers(np.zeros((k, block.d)), np.zeros(k))
        pairs = self._priced.inverse_separations.shape
        self._margins = capacity.CandidateMargins(
            np.zeros(k), np.zeros(k), np.zeros(pairs), np.zeros(pairs, np.float32)
        )
        self._radius = 0.0  # the typical distance from a row to its centre; 0 while the prices are unknown

        self._prices = np.zeros(k)
        self._last_price_step = np.zeros(k)
        self._last_centers = np.full((k, block.d), np.nan)
        self._last_center_step = np.zeros((k, block.d))

    def prices(self) -> Floats:
        """What each cluster charged a row in the last solution, (k,), in units of the inertia."""
        unit = self._quantization.unit
        mean_weight = 1.0 if self._block.weights is None else float(self._block.weights.mean())
        return self._prices / unit / unit * mean_weight

    def permute(self, origins: Indices) -> None:
        """Renumber the clusters, so that `j` is what `origins[j]` was. They must all have the same limits."""
        k = len(origins)
        pairs = np.ix_(origins, origins)
        old = self._priced
        self._priced = _priced_centers(old.columns.T[origins], old.prices[origins])
        self._priced.inverse_separations[:, :k] = old.inverse_separations[pairs]
        reach, depths, clearances, _ = self._margins
        clearances[:, :k] = clearances[pairs]
        sizes = self._graph.counts[mincostflow.SIZE]
        history = self._last_price_step, self._last_centers, self._last_center_step
        for by_cluster in (self._prices, reach, depths, sizes, *history):
            by_cluster[:k] = by_cluster[origins]
        new_numbers = np.append(np.argsort(origins), -1).astype(np.int32)  # the last keeps the padding at -1
        self.labels[:] = new_numbers[self.labels]

    def solve(self, centers: Floats, final: bool = False) -> int:
        """Bring `labels` to the cheapest assignment to `centers`, `final` or not. Returns the distances computed."""
        k = len(centers)
        d = self._block.d
        last_prices = self._prices
        self._extrapolate_prices(centers)
        quantized = (centers - self._quantization.origin[:d]) * self._quantization.gain[:d]
        quantized = np.clip(quantized, -_MAX_COORDINATE, _MAX_COORDINATE)

        n_visited = 0
        while True:
            first_arcs, measured_clearances = self._collect_arcs(centers, quantized)
            n_visited += len(first_arcs)
            excess = self._push_flow(first_arcs, measured_clearances)
            if not self._radius:
                self._start_cold(centers, excess)
            if self._sizes_are_fixed:  # then only differences between prices count, and small numbers hold them best
                self._prices -= np.sort(self._prices)[k // 2]
            if not excess:
                break
        reach, depths, _, _ = self._margins
        np.minimum(reach, _MAX_REACH_IN_DEPTHS * depths, out=reach)
        self._last_price_step = self._prices - last_prices
        return n_visited * k

    def _extrapolate_prices(self, centers: Floats) -> None:
        """Guess the new prices: if the centres repeat a share of their last step, so do the prices."""
        k, d = centers.shape
        step = (centers - self._last_centers) * self._quantization.gain[:d]
        last_step = self._last_center_step
        self._last_centers = centers.copy()
        self._last_center_step = step
        with np.errstate(all="ignore"):  # both are NaN at first, which fails the tests below
            squared_length = np.square(step).sum()
            repeated_share = (step * last_step).sum() / np.square(last_step).sum()

        if not squared_length < (_MAX_WARM_STEP * self._radius) ** 2 * k:
            self._prices = np.zeros(k)
            self._last_center_step = np.zeros_like(centers)
            self._radius = 0.0
            self._margins.reach[:] = 0
            self._margins.depths[:] = 0
        elif 0 < repeated_share < _MAX_REPEATED_SHARE:
            guess = self._prices + repeated_share * self._last_price_step
            # The sign of a price says which limit binds, so a guess may not change it unless the limits are equal.
            is_allowed = (guess * self._prices > 0) | (self._limits[0] == self._limits[1])
            self._prices = np.where(is_allowed, guess, 0.0)

    def _collect_arcs(self, centers: Floats, quantized: Floats) -> tuple[Ints, bool]:
        """Give each row near a border its cheapest cluster at the current prices, and list its arcs to the others.

        Returns each visited row's first arc or -1, and whether the empty space at every border was measured.
        """
        n = self._block.n
        k = len(centers)
        margins = self._margins
        while True:
            old = self._priced
            self._priced = _priced_centers(quantized, self._prices)
            min_span = _MIN_SPAN * self._radius or 1.0
            capacity.bound_gap_losses(self._priced, old, min_span, margins.reach, self._gap_losses)
            count = capacity.select_rows(self._bounds, n, k, self._gap_losses, self._row_lists[0])
            rows, old_labels, first_arcs = self._row_lists[:, :count]

            measures_clearances = count == n and n > _MIN_ROWS_FOR_CLEARANCES * k
            margins.inverse_clearances[:] = (
                0 if measures_clearances else 1 / np.maximum(margins.reach[:, None], _TINY_REACH)
            )
            self._arcs.used[0] = 0
            self._visit_rows(centers, rows, old_labels, first_arcs)
            mincostflow.update_sizes(self.labels, rows, old_labels, self._graph.counts[mincostflow.SIZE])

            needed = int(self._arcs.used[0])
            if needed <= len(self._arcs.links):
                return first_arcs, measures_clearances
            del self._arcs  # first, so that old and new are never in memory together
            self._arcs = _allocate_arcs(int(needed * _ARC_GROWTH))

    def _visit_rows(self, centers: Floats, rows: Ints, old_labels: Ints, first_arcs: Ints) -> None:
        block = self._block
        if isinstance(block.rows, DenseRows):
            self._run_kernel(block.rows, _NO_DISTANCES, rows, old_labels, first_arcs)
            return
        k = len(centers)
        placeholder = dense_rows(centers[:, :1])  # the kernel reads no rows when it is given the distances
        size = _MAX_SPARSE_DISTANCES // k + 1
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            subset = block.subset(rows[part], None)
            distances = np.empty((subset.n, k))
            subset.pairwise_distances(centers, self._quantization, distances, rough=False)
            squared = np.zeros((subset.n, len(self._priced.prices)))
            np.square(np.minimum(distances * self._quantization.unit, _MAX_DISTANCE), out=squared[:, :k])
            self._run_kernel(placeholder, squared, rows[part], old_labels[part], first_arcs[part])

    def _run_kernel(self, matrix: DenseRows, squared: Floats, rows: Ints, old_labels: Ints, first_arcs: Ints) -> None:
        padded_k = len(self._priced.prices)
        parallel_for(
            capacity.assign_rows,
            self._block.threads,
            count_parts(len(rows), capacity.PART_SIZE),
            len(rows) * (20 + padded_k * (0.3 + 0.02 * matrix.d)),  # nanoseconds
            8 * (BATCH + 1) * (matrix.padded + padded_k),  # bytes of scratch
            matrix,
            squared,
            self._weights,
            self._quantization,
            self._priced,
            self._margins,
            self._bounds,
            rows,
            old_labels,
            first_arcs,
            self._arcs,
        )

    def _push_flow(self, first_arcs: Ints, measured_clearances: bool) -> int:
        """Move rows along the arcs, and update the prices and margins. Returns how many rows must still move."""
        block = self._block
        k = len(self._prices)
        n_arcs = int(self._arcs.links[first_arcs[first_arcs >= 0], mincostflow.LENGTH].sum())
        capacity.bound_missing_arcs(self._priced, self._margins, measured_clearances, self._graph.ceilings)
        excess, n_steps = mincostflow.successive_shortest_paths(
            self._graph, self._arcs, first_arcs, self._priced.prices, self.labels, self._bounds.gaps
        )
        self._prices = self._graph.paths[mincostflow.PRICE, :k].copy()
        min_depth = self._radius * min(2 * k / block.n, _MAX_DEPTH_FLOOR)
        capacity.adapt_margins(self._priced, self._margins, self._prices, excess > 0, min_depth)
        self.work += work.flow_round(block.n, k, block.d, block.values_per_row, len(first_arcs), n_arcs, n_steps)
        return int(excess)

    def _start_cold(self, centers: Floats, excess: int) -> None:
        """Set the first margins, with rows at their nearest centres. If many must move, get prices from a sample."""
        n = self._block.n
        k = len(centers)
        radii = np.sort(self._bounds.radii[: n : n // _RADIUS_ROWS + 1])
        # The quantization scales the data to about 2**36, so these stand in for a radius of zero or of infinity.
        self._radius = float(min(radii[len(radii) // 2] or radii[-1] or 2.0**30, 2.0**40))
        reach, depths, clearances, _ = self._margins
        depths[:] = self._radius * min(_MIN_FIRST_DEPTH + 2 * excess / n, _MAX_FIRST_DEPTH)

        n_sampled = n // _COARSE_RATIO
        sample_is_large_enough = n_sampled > _MIN_COARSE_ROWS.for_clusters(k)
        many_must_move = excess > _MIN_COARSE_EXCESS.for_clusters(k)
        if sample_is_large_enough and many_must_move:
            self._prices = self._prices_of_sample(centers, n_sampled)
            reach[:] = 0
            clearances[:] = 0
            depths[:] = 2 * self._radius * np.sqrt(k / n_sampled)  # two standard errors of a sampled border
        np.maximum(reach, depths, out=reach)

    def _prices_of_sample(self, centers: Floats, n_sampled: int) -> Floats:
        """Solve the same problem on a sample, which may itself start from a smaller one."""
        block = self._block
        index = stratified_by_cluster(self.labels[: block.n], n_sampled, np.random.default_rng(0))
        sample = block.subset(index, self._weights[index] if len(self._weights) else None)
        coarse = FlowSolver(sample, self._space, scaled_limits(self._limits, n_sampled, block.n))
        coarse.solve(centers)
        self.work += coarse.work + work.stratified_sample(block.n)
        return coarse._prices.copy()


def _allocate_arcs(count: int) -> mincostflow.CandidateArcs:
    links = np.empty((count, mincostflow.FIELDS), np.int32)
    return mincostflow.CandidateArcs(links, np.empty((count, 2)), np.zeros(1, np.int64))


def _priced_centers(quantized: Floats, prices: Floats) -> capacity.PricedCenters:
    """Centres (k, d) and prices (k,) as the kernels take them. Infinite prices keep rows out of the padding."""
    k, d = quantized.shape
    padded_k = round_up(k, 8)
    priced = capacity.PricedCenters(np.zeros((d, padded_k)), np.full(padded_k, np.inf), np.zeros((k, padded_k)))
    priced.columns[:, :k] = quantized.T
    priced.prices[:k] = prices
    return priced
