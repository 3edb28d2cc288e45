"""Taking centres to a nearby local optimum, which a search does after each of its moves.

Lloyd's algorithm does that for any rows, with bounds and threads. Where a pass over the rows is cheap, Hartigan's
method (Hartigan and Wong, 1979) does it sooner: it moves single rows and lets both means follow at once, so it needs
fewer passes, and it can go on where Lloyd's algorithm has converged.
"""

from abc import ABC, abstractmethod

import numpy as np

from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, converge
from kentroid.algorithms.solution import Solution
from kentroid.core.types import Floats, Indices, Ints
from kentroid.sources.base import MemorySource, PanelClustering, Partition
from kentroid.tally import RemovalCosts

_FULL_SWEEP_COST = 3  # sweeps that the budget is charged for one that cannot use bounds
_LOCAL_TRIALS = 4  # rows drawn by their error, for each centre that is added on one
_MIN_CANDIDATES = 16  # such rows in all
_PASS_SHARE = 0.1  # passes within a round of polishing stop at this share of the gain that ends the rounds
_PASSES_PER_ROUND = 5
_MAX_HARTIGAN_WORK = 1e7  # rows * centres * (columns + 2); tuned on benchmarks/search.py


class Refiner(ABC):
    """Keeps a label for each row, and counts the sweeps that it takes."""

    def __init__(self, rows: MemorySource) -> None:
        self.rows = rows
        self.n_sweeps = 0

    @abstractmethod
    def refine(self, centers: Floats, max_iter: int, min_gain: float = 0.0) -> Solution:
        """Assign the rows to `centers` (k, d), and improve on that until an iteration gains less than `min_gain`."""

    def evaluate(self, centers: Floats) -> Solution:
        """Assign the rows to `centers` once."""
        return self.refine(centers, max_iter=0)

    @abstractmethod
    def polish(self, solution: Solution, max_rounds: int, min_gain: float) -> Solution:
        """Finish by Hartigan's method, if the rows allow it."""

    @abstractmethod
    def labels(self) -> Ints:
        """Each row's cluster in the last solution, (n,)."""

    @abstractmethod
    def reindex(self, origins: Indices) -> None:
        """The next centres are renumbered, as for `Source.reindex`."""

    @abstractmethod
    def removal_costs(self, centers: Floats) -> RemovalCosts:
        """Assign the rows, and estimate the rise in inertia without each of `centers` (k, d)."""

    @abstractmethod
    def far_rows(self, solution: Solution, count: int, rng: np.random.Generator) -> Floats:
        """Up to `count` rows (m, d) that greedy k-means++ would add to the centres of the last `solution`."""

    def hand_back(self, k: int) -> None:  # noqa: B027
        """The search has found `k` better centres, and the source is about to sweep them."""


def refiner_for(rows: MemorySource, k: int, inertia: float) -> Refiner:
    """The quicker way for up to `2 * k` centres, where `k` centres have about that inertia."""
    work = rows.n_rows * k * (len(rows.space.scale) + 2)
    if work <= _MAX_HARTIGAN_WORK and rows.metric.centers_are_means:
        clustering = rows.start_panel_clustering(2 * k, inertia)
        if clustering is not None:
            return HartiganRefiner(rows, clustering)
    return LloydRefiner(rows)


class LloydRefiner(Refiner):
    """The rows keep their bounds as centres come and go, so a move in one place costs almost nothing far from it."""

    def refine(self, centers: Floats, max_iter: int, min_gain: float = 0.0) -> Solution:
        state = converge(self.rows, centers, LloydSettings(max_iter, relaxation=OVER_RELAXATION), min_gain=min_gain)
        self.n_sweeps += state.iteration + 1
        return Solution.of(self.rows, state.centers, state.tally)

    def polish(self, solution: Solution, max_rounds: int, min_gain: float) -> Solution:
        """In each round, a sweep finds the runners-up, and only moves to those are tried."""
        move_rows = self.rows.hartigan_moves()
        if move_rows is None:
            return solution
        for _ in range(max_rounds):
            self.n_sweeps += _FULL_SWEEP_COST
            tally, runners_up = self.rows.sweep_with_runners_up(solution.centers)
            solution = Solution.of(self.rows, solution.centers, tally)
            partition = Partition(
                solution.centers, tally.weights.copy(), solution.errors, self.labels().copy(), runners_up
            )
            gain = move_rows(partition, min_gain * _PASS_SHARE)
            solution = solution._replace(inertia=solution.inertia - gain)  # its arrays were updated in place
            if gain <= min_gain:
                break
        return solution

    def labels(self) -> Ints:
        return self.rows.labels()

    def reindex(self, origins: Indices) -> None:
        self.rows.reindex(origins)

    def removal_costs(self, centers: Floats) -> RemovalCosts:
        self.n_sweeps += _FULL_SWEEP_COST
        return self.rows.removal_costs(centers)

    def far_rows(self, solution: Solution, count: int, rng: np.random.Generator) -> Floats:
        state = self.rows.start_seeding(solution.centers)
        n_candidates = min(count * _LOCAL_TRIALS, state.max_candidates)
        return state.next_centers(count, n_candidates, rng, count_own_gain=True)


class HartiganRefiner(Refiner):
    """It works on a copy of the rows, and leaves the source's own labels alone."""

    def __init__(self, rows: MemorySource, clustering: PanelClustering) -> None:
        super().__init__(rows)
        self._clustering = clustering

    def refine(self, centers: Floats, max_iter: int, min_gain: float = 0.0) -> Solution:
        partition, inertia = self._clustering.start_partition(centers)
        self.n_sweeps += 1
        for _ in range(max_iter):
            gain = self._clustering.transfer_pass(partition)
            self.n_sweeps += 1
            inertia -= gain
            if gain <= min_gain:
                break
        return Solution(partition.means, partition.errors, max(inertia, 0.0), partition.means)

    def polish(self, solution: Solution, max_rounds: int, min_gain: float) -> Solution:
        return self.refine(solution.centers, max_rounds * _PASSES_PER_ROUND, min_gain * _PASS_SHARE)

    def labels(self) -> Ints:
        return self._clustering.labels()

    def reindex(self, origins: Indices) -> None:
        """It keeps no bounds."""

    def removal_costs(self, centers: Floats) -> RemovalCosts:
        self.n_sweeps += 1
        return self._clustering.removal_costs(centers)

    def far_rows(self, solution: Solution, count: int, rng: np.random.Generator) -> Floats:
        n_local_trials = max(_LOCAL_TRIALS, _MIN_CANDIDATES // count)
        return self.rows.take(self._clustering.far_rows(solution.centers, count, n_local_trials, rng))

    def hand_back(self, k: int) -> None:
        """The source's running sums start afresh. Their rounding would depend on whether a callback had them swept."""
        self.rows.reindex(np.full(k, -1))
