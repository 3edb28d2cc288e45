"""Breathing k-means (Fritzke, 2020): a local search that escapes the local optima of Lloyd's algorithm.

One cycle adds m centres where the error is largest ("breathing in"), refines them, removes the m centres of least
utility ("breathing out"), and refines again. After a cycle that does not help, m shrinks.

Unlike the paper, refinement is cut short, a centre's utility is capped by the cost of merging its cluster, every other
retry adds centres on far rows instead of splitting clusters, and one retry forces a swap. The constants were tuned on
benchmarks/search.py.
"""

import math

from kentroid.algorithms.local_search import LocalSearch
from kentroid.algorithms.solution import Solution

_FIRST_DEPTH = 1.5  # m starts at this times the square root of k
_DEPTH_DECAY = 0.7  # and is multiplied by this after each failure
_SUCCESS = 4e-4  # the share of the inertia that a cycle must save to count as a success
_TOLERATED_RISE = 1.003  # the next cycle may go on from a solution this many times worse than the best
_FORCED_SWAP_AFTER = 3  # failures in a row

# The refinements within a cycle. Gains are shares of the mean cluster's error, times the root of m.
_IN_MAX_ITER = 4
_IN_MIN_GAIN = 0.05
_OUT_MAX_ITER = 20
_OUT_MIN_GAIN = 0.02

# A solution is left alone if no cluster has this many times the mean error, and every centre's utility is this many
# times the largest error. Moving any centre would then lose far more than splitting any cluster could gain.
_MAX_ERROR_RATIO = 3
_MIN_UTILITY_RATIO = 4


def breathe(search: LocalSearch, start: Solution, patience: int, max_sweeps: int) -> Solution:
    """The best solution found before `patience` cycles in a row fail, or about `max_sweeps` are spent.

    `start` must be the solution that the refiner found last.
    """
    k = len(start.centers)
    best = current = start
    depth = _FIRST_DEPTH * math.sqrt(k)
    failures = 0
    may_be_best = True
    last_sweep = search.n_sweeps + max_sweeps
    while failures < patience and search.n_sweeps < last_sweep and best.inertia > 0:
        m = min(max(round(depth), 1), k, search.rows.n_rows - k)
        if m == 0 or (may_be_best and _is_clearly_best(search, current)):
            break
        current = _cycle(search, current, m, failures, best.inertia / k)
        search.report(current)

        # A solution that is clearly best beats any other by far, so a small gain cannot have led to one.
        may_be_best = best.inertia - current.inertia > current.inertia / k
        if current.inertia < best.inertia * (1 - _SUCCESS):
            failures = 0
        else:
            failures += 1
            depth *= _DEPTH_DECAY
        if current.inertia < best.inertia:
            best = current
        elif current.inertia > best.inertia * _TOLERATED_RISE and failures < patience:
            current = search.refiner.evaluate(best.centers)
    return best


def _cycle(search: LocalSearch, solution: Solution, m: int, failures: int, mean_error: float) -> Solution:
    """Breathe in `m` centres, and breathe as many out."""
    # A new centre may prove its worth only after the others have adjusted to the loss of an old one. So once in a
    # series of failures, a single centre is added and is not allowed to be the one removed.
    forced_swap = failures == _FORCED_SWAP_AFTER
    if forced_swap:
        m = 1
    add_centers = search.add_by_error if failures % 2 else search.add_by_splitting
    gain_unit = mean_error * math.sqrt(m)

    enlarged = search.refiner.refine(add_centers(solution, m), _IN_MAX_ITER, gain_unit * _IN_MIN_GAIN)
    reduced = search.remove_least_useful(enlarged.centers, len(solution.centers), protect_added=forced_swap)
    return search.refiner.refine(reduced, _OUT_MAX_ITER, gain_unit * _OUT_MIN_GAIN)


def _is_clearly_best(search: LocalSearch, solution: Solution) -> bool:
    largest_error = solution.errors.max()
    if largest_error * len(solution.errors) >= _MAX_ERROR_RATIO * solution.inertia:
        return False
    utilities = search.refiner.removal_costs(solution.centers).utilities
    return bool(utilities.min() > _MIN_UTILITY_RATIO * largest_error)
