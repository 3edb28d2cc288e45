"""Assignment within size limits for many clusters, or for limits on weight, by column generation.

Each row keeps a short list of candidate clusters, and the flow is solved on those alone, so nothing grows with k^2.
Lloyd's iterations reuse the lists. When the best assignment is wanted, rows are compared with every centre at the
current prices, and the flow is solved again, until no row finds anything cheaper.

The constants were tuned on benchmarks/limits.py.
"""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.parts import count_parts
from kentroid.blocks.sampling import stratified_draw
from kentroid.constraints.sizes.exchange import repair_by_exchanges
from kentroid.constraints.sizes.limits import limits_on_resample
from kentroid.constraints.sizes.solver import MAX_DENSE_CLUSTERS, FlowSolver
from kentroid.core import work
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import priced_assignment
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for

_CANDIDATES = 10  # for each row
_FEW_CANDIDATES = 5  # enough when clusters are few and large, since only rows at a border ever move
_MANY_CLUSTERS = 100
_TABLE_CELLS = 1 << 21  # distances held at a time (8 MB)
_MAX_STALE_DRIFT = 0.5  # the lists are renewed once the centres have moved this share of a row's distance to its own
_MAX_ROUNDS = 100  # of column generation, once the limits are met
_MAX_WEIGHT_ROUNDS = 3  # with limits on weight, where more lists do not help and no optimum can be proven
_MAX_PASSES = 4  # over the clusters; a later one mends only what rounding or unequal sizes left
_SETTLED_PER_CALL = 50_000  # clusters, between returns to Python, where Ctrl-C is noticed

# Margins around the borders, as shares of the mean cost.
_FIRST_MARGIN = 0.05
_MIN_MARGIN = 0.005
_MARGIN_GROWTH = 3

_MIN_WEIGHT = 1e-30  # relative to the mean; so that a row of zero weight still prefers its nearest centre
_ROUNDING = 1e-5  # of a cost computed in float32


class CandidateSolver:
    """Assigns a block's rows within `limits` (2, k), which count rows or, if `by_weight`, their weight."""

    def __init__(self, block: Block, space: Space, limits: Floats | Indices, by_weight: bool) -> None:
        n = block.n
        k = limits.shape[1]
        c = min(k, _CANDIDATES if k > _MANY_CLUSTERS else _FEW_CANDIDATES)
        self._block = block
        self._space = space
        self._by_weight = by_weight
        self._quantization = block.quantization(space)
        self.work = 0.0  # so far, in the units of `core.work`
        self.labels = np.full(n, -1, np.int32)

        # A limit on weight charges its price for each unit of weight, so the weight cancels out of a row's choice.
        weights = block.row_weights()
        self._mean_weight = float(weights.mean())
        self._factors = np.ones(n) if by_weight else np.maximum(weights / self._mean_weight, _MIN_WEIGHT)
        sizes = weights if by_weight else np.ones(n)
        low, high = limits.astype(np.float64)
        self._slack = min(float(sizes.max()), float((high - low).min()) / 4) if by_weight else 0.5

        self._graph = priced_assignment.CandidateGraph(
            np.zeros((n, c), np.int32),
            np.empty((n, c)),
            sizes,
            np.zeros(n, np.int32),
            np.empty(2 * n * c, np.int64),
            np.empty(k + 2, np.int64),
        )
        search_state = np.full(k, np.inf), np.empty(k, np.int32), np.empty(k, np.int64), np.empty(k, np.int32)
        self._clusters = priced_assignment.ClusterState(low, high, np.zeros(k), np.zeros(k), *search_state)
        self._first_arcs = np.arange(n) * c
        self._listed_centers: Floats | None = None  # those for which the lists were made
        self._mean_cost = 0.0
        self._has_margin = by_weight and k <= MAX_DENSE_CLUSTERS  # clusters are then large, and most rows never move
        self._margin = np.inf  # see `choose_cheapest`
        self._optimal_for: Floats | None = None  # centres for which `labels` are the best assignment

    def prices(self) -> Floats:
        """What each cluster charged in the last solution for a row, or a unit of weight: (k,), in units of inertia."""
        return self._clusters.prices * (1.0 if self._by_weight else self._mean_weight)

    def permute(self, origins: Indices) -> None:
        """Renumber the clusters, so that `j` is what `origins[j]` was. They must all have the same limits."""
        new_numbers = np.argsort(origins).astype(np.int32)
        self._clusters.prices[:] = self._clusters.prices[origins]
        self._graph.candidates[:] = new_numbers[self._graph.candidates]
        if self._listed_centers is not None:
            self.labels[:] = new_numbers[self.labels]
            self._listed_centers = self._listed_centers[origins]
        if self._optimal_for is not None:
            self._optimal_for = self._optimal_for[origins]

    def solve(self, centers: Floats, final: bool = False) -> int:
        """Bring `labels` within the limits, and if `final` to their best. Returns the distances computed."""
        if self._optimal_for is not None and np.array_equal(centers, self._optimal_for):
            return 0
        n = self._block.n
        previous = None if self._listed_centers is None else self.labels.copy()
        self._optimal_for = centers.copy() if final else None
        is_stale = self._lists_are_stale(centers)
        if is_stale and self._has_margin:
            self._start_from_resample(centers)
        n_listed = n if final or is_stale else 0
        bounds = self._list_candidates(centers, np.arange(n)) if n_listed else np.full(n, np.inf)

        # Until limits on rows are met, each round moves at least one row for good, so n rounds always meet them.
        max_rounds = _MAX_WEIGHT_ROUNDS if self._by_weight else n + _MAX_ROUNDS
        for round_number in range(max_rounds):
            listed_prices = self._clusters.prices.copy()
            is_feasible = self._balance(centers)
            if is_feasible and (not final or self._by_weight or round_number >= _MAX_ROUNDS):
                break
            # `bounds` has the least that each row would pay outside its list, where prices may since have fallen.
            bounds += (self._clusters.prices - listed_prices).min()
            rows = np.flatnonzero(self._priced_costs() > bounds) if is_feasible else np.arange(n)
            if not len(rows):
                break
            bounds[rows] = self._list_candidates(centers, rows)
            n_listed += len(rows)
            if not is_feasible:
                bounds[self._open_new_arcs()] = -np.inf
        if self._by_weight:
            self._settle_weights(centers, previous, is_feasible)
        return n_listed * len(centers) + self._graph.costs.size

    def _lists_are_stale(self, centers: Floats) -> bool:
        if self._listed_centers is None:
            return True
        squared_drifts = np.square((centers - self._listed_centers) * self._space.scale).sum(axis=1)
        # With few clusters it is a search that moves single centres far. With many, all move a little.
        drift = squared_drifts.mean() if len(centers) > _MANY_CLUSTERS else squared_drifts.max()
        return bool(drift > _MAX_STALE_DRIFT**2 * self._mean_cost)

    def _priced_costs(self) -> Floats:
        """What each row pays in its cluster, (n,)."""
        return self._graph.costs.take(self._first_arcs + self._graph.chosen) + self._clusters.prices[self.labels]

    def _list_candidates(self, centers: Floats, rows: Indices) -> Floats:
        """Give `rows` their cheapest clusters at the current prices. Returns the least each would pay elsewhere."""
        block = self._block
        k = len(centers)
        c = self._graph.candidates.shape[1]
        unit = self._quantization.unit
        lowest_price = self._clusters.prices.min()
        prices = np.zeros(k + LANES, np.float32)
        prices[:k] = np.minimum((self._clusters.prices - lowest_price) * unit * unit, 1e37)

        found = np.empty((len(rows), c), np.int32)
        costs = np.empty((len(rows), c))
        step = max(_TABLE_CELLS // k, 256)
        table = np.zeros(min(step, len(rows)) * k + LANES, np.float32)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            subset = block.subset(rows[part], None)
            subset.pairwise_distances(centers, self._quantization, table[: subset.n * k].reshape(-1, k), rough=True)
            parts = count_parts(subset.n, priced_assignment.PART_ROWS)
            arguments = table, self._factors[rows[part]], prices, found[part], costs[part]
            total_ns = subset.n * (50 + k / 8)
            parallel_for(priced_assignment.cheapest_candidates, block.threads, parts, total_ns, 0, *arguments)

        # A row's own cluster stays on its list, so that the assignment so far remains possible.
        labels = self.labels[rows]
        is_own = found == labels[:, None]
        is_missing = ~is_own.any(axis=1) & (labels >= 0)
        found[is_missing, -1] = labels[is_missing]
        self._graph.candidates[rows] = found
        self._graph.chosen[rows] = np.where(is_missing, c - 1, is_own.argmax(axis=1))
        if len(rows) == block.n:
            self._listed_centers = centers.copy()
        self.work += work.list_candidates(len(rows), k, block.d)
        if c == k:
            return np.full(len(rows), np.inf)
        elsewhere: Floats = costs[:, -1] * (1 + _ROUNDING) / unit / unit + lowest_price
        return elsewhere

    def _open_new_arcs(self) -> Indices:
        """The lists cannot meet the limits. Give rows that may leave an arc to a cluster that needs or has room.

        The clusters are dealt out in turn, because even identical rows must not all get the same one. Returns the rows.
        """
        low, high, loads = self._clusters[:3]
        if (loads > high).any():
            sources = loads > high
            targets = np.flatnonzero(loads < high)
        else:
            sources = loads > low
            targets = np.flatnonzero(loads < low)
        rows = np.flatnonzero(sources[self.labels])
        if len(targets):
            last = self._graph.candidates.shape[1] - 1
            positions = np.where(self._graph.chosen[rows] == last, last - 1, last)
            self._graph.candidates[rows, positions] = np.resize(targets, len(rows))
        return rows

    def _balance(self, centers: Floats) -> bool:
        """Solve the flow on the lists, and set `labels`. Returns whether the limits are met."""
        graph = self._graph
        clusters = self._clusters
        block = self._block
        for position, candidates in enumerate(np.ascontiguousarray(graph.candidates.T)):
            graph.costs[:, position] = block.squared_distances(centers, self._space.scale, candidates)
        np.multiply(graph.costs, self._factors[:, None], out=graph.costs)

        while True:
            old_prices = clusters.prices.copy()
            priced_assignment.choose_cheapest(graph, clusters, self._margin)
            self._augment_all()
            is_feasible = bool(((clusters.low <= clusters.loads) & (clusters.loads <= clusters.high)).all())
            if self._adapt_margin(is_feasible, float(np.ptp(clusters.prices - old_prices))):
                break
        chosen_arcs = self._first_arcs + graph.chosen
        graph.candidates.take(chosen_arcs, out=self.labels)
        self._mean_cost = float(graph.costs.take(chosen_arcs).mean())
        return is_feasible

    def _adapt_margin(self, is_feasible: bool, price_change: float) -> bool:
        """Set the margin for the next flow, and return whether the last flow's result stands.

        That flow ignored rows beyond the margin, which was right only if the prices moved by less than the margin.
        """
        if self._margin == np.inf:  # every row took part
            if self._has_margin and price_change < self._mean_cost:
                self._margin = max(price_change, _FIRST_MARGIN * self._mean_cost)
            return True
        if is_feasible and price_change <= self._margin:
            self._margin = max(self._margin / 2, _MARGIN_GROWTH * price_change, _MIN_MARGIN * self._mean_cost)
            return True
        self._margin *= _MARGIN_GROWTH
        if self._margin == 0 or self._margin >= self._mean_cost:
            self._margin = np.inf
        return False

    def _augment_all(self) -> None:
        graph = self._graph
        k = len(self._clusters.prices)
        n_settled = 0
        for _ in range(_MAX_PASSES):
            before = self._clusters.loads.copy()
            task = 0
            while task < 2 * k:
                task, count = priced_assignment.balance(
                    graph, self._clusters, self._margin, self._slack, task, _SETTLED_PER_CALL
                )
                n_settled += count
            if np.array_equal(before, self._clusters.loads):
                break
        self.work += work.candidate_flow(graph.costs.size, k, self._block.values_per_row, n_settled)

    def _start_from_resample(self, centers: Floats) -> None:
        """Get the first prices for limits on weight from limits on rows, which `FlowSolver` meets quickly."""
        block = self._block
        weights = self._graph.sizes
        resample = block.subset(stratified_draw(weights, block.n, np.random.default_rng(0)), None)
        limits = limits_on_resample(np.stack(self._clusters[:2]), float(weights.sum()), block.n)
        solver = FlowSolver(resample, self._space, limits)
        solver.solve(centers)
        self._clusters.prices[:] = solver.prices()
        self._mean_cost = resample.assigned_distances(centers, self._space.scale, solver.labels[: block.n]) / block.n
        self._margin = _FIRST_MARGIN * self._mean_cost

    def _settle_weights(self, centers: Floats, previous: Ints | None, is_feasible: bool) -> None:
        """Limits on weight are met only heuristically. Keeping the better of old and new lets Lloyd's algorithm end."""
        block = self._block
        scale = self._space.scale
        if previous is None and not is_feasible:
            limits = np.stack([self._clusters.low, self._clusters.high])
            repair_by_exchanges(block, centers, self._space, self.labels, limits)
        elif previous is not None:
            new_inertia = block.assigned_distances(centers, scale, self.labels)
            old_inertia = block.assigned_distances(centers, scale, previous)
            if not is_feasible or old_inertia <= new_inertia:
                self.labels[:] = previous
        # The lists may lack these labels. Each row's next solution starts from its cheapest candidate in any case.
        self._clusters.loads[:] = np.bincount(self.labels, self._graph.sizes, len(centers))
