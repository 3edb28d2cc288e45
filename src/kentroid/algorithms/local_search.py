"""The moves of a local search over sets of centres: adding centres, and removing them.

`breathing` and `genetic` decide which moves to make, and `refinement` takes each result to a local optimum.

The constants were tuned on benchmarks/search.py.
"""

from collections.abc import Callable

import numpy as np

from kentroid.algorithms.refinement import Refiner
from kentroid.algorithms.solution import Solution
from kentroid.core.types import Floats, Indices, Ints

# Is given each new best set of centres, while the rows are swept by them. Returning true stops the search.
OnImprovement = Callable[[Floats], bool]

_SPLIT_NOISE = 0.3  # standard deviation of the log-normal noise on cluster errors, so that retries differ
_SPLIT_OFFSET = 0.3  # the halves of a split cluster start this share of the way to one of its rows, and as far back
_MERGE_FACTOR = 1.3  # a utility is a looser bound than a merge cost, and this makes them comparable
_REMOVAL_CANDIDATES = 3  # the least useful centres that one sweep considers, for each that must go


class SearchStoppedError(Exception):
    """The `OnImprovement` callback asked the search to stop."""


class LocalSearch:
    """Makes moves on rows in memory, and reports each solution that is better than all since the `start`."""

    def __init__(
        self, refiner: Refiner, start: Solution, rng: np.random.Generator, on_improvement: OnImprovement | None
    ) -> None:
        self.refiner = refiner
        self.rows = refiner.rows
        self.rng = rng
        self._on_improvement = on_improvement
        self._lowest_inertia = start.inertia

    @property
    def n_sweeps(self) -> int:
        return self.refiner.n_sweeps

    def report(self, solution: Solution) -> None:
        """Pass on the refiner's last solution, if it is the best so far."""
        if self._on_improvement and solution.inertia < self._lowest_inertia:
            self._lowest_inertia = solution.inertia
            self.rows.tally_for(solution.swept_centers)
            if self._on_improvement(solution.swept_centers):
                raise SearchStoppedError

    def add_by_splitting(self, solution: Solution, count: int) -> Floats:
        """Split `count` clusters of large error in the refiner's last `solution`, giving (k + count, d)."""
        k = len(solution.centers)
        split = (solution.errors * self.rng.lognormal(0, _SPLIT_NOISE, k)).argsort()[-count:]
        means = solution.centers.take(split, axis=0)
        offsets = (self.rows.random_members(self.refiner.labels(), split, self.rng) - means) * _SPLIT_OFFSET
        centers = self._append(solution.centers, means + offsets)
        centers[split] = means - offsets
        return self.rows.metric.project(centers)

    def add_by_error(self, solution: Solution, count: int) -> Floats:
        """Add up to `count` centres by greedy k-means++. This reaches small groups of far rows, which no split would.

        Swapping such centres in is the local search of Lattanzi and Sohler (2019).
        """
        return self._append(solution.centers, self.refiner.far_rows(solution, count, self.rng))

    def _append(self, centers: Floats, new: Floats) -> Floats:
        origins = np.arange(len(centers) + len(new))
        origins[len(centers) :] = -1
        self.refiner.reindex(origins)
        return np.concatenate([centers, new])

    def remove_least_useful(self, centers: Floats, k: int, protect_added: bool = False) -> Floats:
        """Reduce `centers` to `k`. With `protect_added`, only centres among the first `k` may go."""
        while len(centers) > k:
            utilities, merge_costs, successors = self.refiner.removal_costs(centers)
            # For half of a split cluster the utility is twice the true cost, since the other half's centre will move.
            costs = np.minimum(utilities, _MERGE_FACTOR * merge_costs)
            if protect_added:
                costs[k:] = np.inf
            ranking = np.lexsort((utilities, costs))  # both halves have the same merge cost
            removed = _choose_removals(ranking, successors, len(centers) - k)
            origins = _origins_after_removal(len(centers), removed)
            centers = centers.take(origins, axis=0)
            self.refiner.reindex(origins)
        return centers


def _choose_removals(ranking: Indices, successors: Ints, count: int) -> dict[int, int]:
    """Up to `count` centres from the front of `ranking`, each mapped to its successor.

    Two neighbours can each look useless because the other is there. So a removed centre's successor is frozen.
    """
    candidates = ranking[: _REMOVAL_CANDIDATES * count]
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
    origins = list(range(n_left))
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
    for gap, j in zip(gaps, sorted(unplaced), strict=True):
        origins[gap] = j
    return np.array(origins)
