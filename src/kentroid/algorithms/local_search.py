"""The moves of a local search over sets of centres: adding centres, removing them, and Hartigan's method.

`breathing` and `genetic` decide which moves to make. Every move tells the source how the centres were renumbered, so
the rows keep their bounds, and a move in one place costs almost nothing far from it.

The constants were tuned on benchmarks/search.py.
"""

from collections.abc import Callable

import numpy as np

from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, converge
from kentroid.algorithms.solution import Solution
from kentroid.core.types import Floats, Indices, Ints
from kentroid.sources.base import MemorySource

# Is given each new best set of centres, while the rows are swept by them. Returning true stops the search.
OnImprovement = Callable[[Floats], bool]

_FULL_SWEEP_COST = 3  # sweeps that the budget is charged for one that cannot use bounds
_SPLIT_NOISE = 0.3  # standard deviation of the log-normal noise on cluster errors, so that retries differ
_SPLIT_OFFSET = 0.3  # the halves of a split cluster start this share of the way to one of its rows, and as far back
_LOCAL_TRIALS = 4  # rows drawn by their error, for each centre that is added on one
_REMOVAL_CANDIDATES = 3  # the least useful centres that one sweep considers, for each that must go
_HARTIGAN_PASS_SHARE = 0.1  # passes within a round stop at this share of the gain that ends the rounds


class SearchStoppedError(Exception):
    """The `OnImprovement` callback asked the search to stop."""


class LocalSearch:
    """Makes moves on rows in memory, counts the sweeps that they take, and reports each new best solution."""

    def __init__(self, rows: MemorySource, rng: np.random.Generator, on_improvement: OnImprovement | None) -> None:
        self.rows = rows
        self.rng = rng
        self.n_sweeps = 0
        self._on_improvement = on_improvement
        self._lowest_inertia = np.inf

    def start(self, centers: Floats) -> Solution:
        """Evaluate the centres that the search must beat."""
        solution = self.evaluate(centers)
        self._lowest_inertia = solution.inertia
        return solution

    def report(self, solution: Solution) -> None:
        """Pass on the solution of the last sweep, if it is the best so far."""
        if solution.inertia < self._lowest_inertia:
            self._lowest_inertia = solution.inertia
            if self._on_improvement and self._on_improvement(solution.swept_centers):
                raise SearchStoppedError

    def evaluate(self, centers: Floats) -> Solution:
        """Assign the rows to `centers` once."""
        self.n_sweeps += 1
        return Solution.of(self.rows, centers, self.rows.sweep(centers))

    def run_lloyd(self, centers: Floats, max_iter: int, min_gain: float = 0.0) -> Solution:
        state = converge(self.rows, centers, LloydSettings(max_iter, relaxation=OVER_RELAXATION), min_gain=min_gain)
        self.n_sweeps += state.iteration + 1
        return Solution.of(self.rows, state.centers, state.tally)

    def add_by_splitting(self, solution: Solution, count: int) -> Floats:
        """Split `count` clusters of large error in two, giving (k + count, d). `solution` must be the last sweep's."""
        k = len(solution.centers)
        split = np.argsort(solution.errors * self.rng.lognormal(0, _SPLIT_NOISE, k))[-count:]
        offsets = (self.rows.random_members(split, k, self.rng) - solution.centers[split]) * _SPLIT_OFFSET
        centers = self._append(solution.centers, solution.centers[split] + offsets)
        centers[split] -= offsets
        return self.rows.metric.project(centers)

    def add_by_error(self, solution: Solution, count: int) -> Floats:
        """Add up to `count` centres by greedy k-means++. This reaches small groups of far rows, which no split would.

        Swapping such centres in is the local search of Lattanzi and Sohler (2019).
        """
        state = self.rows.start_seeding(solution.centers)
        n_candidates = min(count * _LOCAL_TRIALS, state.max_candidates)
        return self._append(solution.centers, state.next_centers(count, n_candidates, self.rng, count_own_gain=True))

    def _append(self, centers: Floats, new: Floats) -> Floats:
        origins = np.arange(len(centers) + len(new))
        origins[len(centers) :] = -1
        self.rows.reindex(origins)
        return np.concatenate([centers, new])

    def utilities(self, centers: Floats) -> tuple[Floats, Ints]:
        """Each centre's utility (Fritzke, 1997), which is the rise in inertia without it; and its successor.

        The successor is the centre that would take most of its rows. Both are (k,).
        """
        self.n_sweeps += _FULL_SWEEP_COST
        return self.rows.utilities(centers)

    def remove_least_useful(self, centers: Floats, k: int, protect_added: bool = False) -> Floats:
        """Reduce `centers` to `k`. With `protect_added`, only centres among the first `k` may go."""
        while len(centers) > k:
            utilities, successors = self.utilities(centers)
            if protect_added:
                utilities[k:] = np.inf
            removed = _choose_removals(utilities, successors, len(centers) - k)
            origins = _origins_after_removal(len(centers), removed)
            centers = centers[origins]
            self.rows.reindex(origins)
        return centers

    def run_hartigan(self, solution: Solution, max_rounds: int, min_gain: float) -> Solution:
        """Hartigan's method (Hartigan and Wong, 1979): move single rows, counting how both means follow.

        It can go on where Lloyd's algorithm has converged. Rows that do not support it return `solution` as it is.
        """
        move_rows = self.rows.hartigan_moves()
        if move_rows is None:
            return solution
        for _ in range(max_rounds):
            self.n_sweeps += _FULL_SWEEP_COST
            tally, runners_up = self.rows.sweep_with_runners_up(solution.centers)
            solution = Solution.of(self.rows, solution.centers, tally)
            labels = self.rows.labels().copy()
            gain = move_rows(
                solution.centers, tally.weights.copy(), labels, runners_up, min_gain * _HARTIGAN_PASS_SHARE
            )
            solution = solution._replace(inertia=solution.inertia - gain)  # its centres were updated in place
            if gain <= min_gain:
                break
        return solution


def _choose_removals(utilities: Floats, successors: Ints, count: int) -> dict[int, int]:
    """Up to `count` centres of low utility, each mapped to its successor.

    Two neighbours can each look useless because the other is there. So a removed centre's successor is frozen.
    """
    candidates = np.argsort(utilities, kind="stable")[: _REMOVAL_CANDIDATES * count]
    frozen: set[int] = set()
    removed: dict[int, int] = {}
    for j, successor in zip(candidates.tolist(), successors[candidates].tolist(), strict=True):
        if len(removed) < count and j not in frozen and successor not in removed:
            frozen.add(successor)
            removed[j] = successor
    return removed


def _origins_after_removal(n_centers: int, removed: dict[int, int]) -> Indices:
    """The old number of each remaining centre.

    Centres keep their numbers where they can, so that few rows seem to move. The last ones fill the gaps, and take the
    number of a centre that they succeed if there is one.
    """
    n_left = n_centers - len(removed)
    origins = np.arange(n_left)
    unplaced = {j for j in range(n_left, n_centers) if j not in removed}
    gaps = []
    for j, successor in removed.items():
        if j >= n_left:
            continue
        if successor in unplaced:
            origins[j] = successor
            unplaced.remove(successor)
        else:
            gaps.append(j)
    origins[gaps] = sorted(unplaced)
    return origins
