"""A genetic algorithm for k-means, used by `effort="thorough"`.

Crossover pools the centres of two parents and reduces them to k again, as in Fränti's genetic algorithm (2000), but by
removing the centres of least utility instead of merging. Every child is taken to a local optimum by breathing k-means
and Hartigan's method. Small populations evolve separately, which keeps them varied (an island model), and their
winners then form a last population.

The constants were tuned on benchmarks/search.py, against the lowest known inertias.
"""

from itertools import pairwise

import numpy as np

from kentroid.algorithms.breathing import breathe
from kentroid.algorithms.local_search import LocalSearch
from kentroid.algorithms.seeding import kmeans_plusplus
from kentroid.algorithms.solution import Solution
from kentroid.core.types import Floats

_ISLAND_SIZE = 6  # solutions
_MAX_ISLANDS = 16
_ISLAND_SHARE = 0.75  # of the sweeps; the rest are for the winners
_PATIENCE = 3  # a population ends after this many children for each member have failed to beat its best

# Shares of the inertia.
_SUCCESS = 1e-5  # by which a child must beat the best
_SAME = 1e-7  # solutions closer than this are taken to be the same
_ROUGH_GAIN = 1e-4  # ends a child's first run of Lloyd's algorithm
_FINE_GAIN = 1e-7  # ends its last
_HARTIGAN_GAIN = 1e-5

# Limits on the stages of improving one child.
_ROUGH_MAX_ITER = 30
_BREATHING_PATIENCE = 3
_BREATHING_SWEEPS = 300
_FINE_MAX_ITER = 60
_HARTIGAN_ROUNDS = 5


def evolve(search: LocalSearch, start: Solution, max_sweeps: int) -> Solution:
    """The best solution found in about `max_sweeps`. It is never worse than `start`."""
    k = len(start.centers)
    winners = [_refine(search, start)]
    last_sweep = search.n_sweeps + max_sweeps
    last_island_sweep = search.n_sweeps + int(max_sweeps * _ISLAND_SHARE)
    while len(winners) < _MAX_ISLANDS and search.n_sweeps < last_island_sweep:
        island = [
            _local_optimum(search, kmeans_plusplus(search.rows, k, search.rng), start.inertia)
            for _ in range(_ISLAND_SIZE)
        ]
        winners.append(_evolve_population(search, island, last_island_sweep))
    return _evolve_population(search, winners, last_sweep)


def _evolve_population(search: LocalSearch, population: list[Solution], last_sweep: int) -> Solution:
    """A steady-state genetic algorithm: one child at a time replaces the worst member. Returns the best."""
    size = len(population)
    population = _best_distinct(population, size)
    failures = 0
    while len(population) > 1 and failures < _PATIENCE * size and search.n_sweeps < last_sweep:
        first, second = search.rng.choice(len(population), 2, replace=False)
        lowest = population[0].inertia
        child = _local_optimum(search, _crossover(search, population[first], population[second]), lowest)
        failures = 0 if child.inertia < lowest * (1 - _SUCCESS) else failures + 1
        population = _best_distinct([*population, child], size)
    return population[0]


def _crossover(search: LocalSearch, first: Solution, second: Solution) -> Floats:
    """Pool both parents' centres. Then halve the surplus again and again, with one Lloyd iteration after each time."""
    k = len(first.centers)
    centers = np.concatenate([first.centers, second.centers])
    while len(centers) > k:
        surplus = len(centers) - k
        centers = search.refiner.refine(search.remove_least_useful(centers, k + surplus // 2), max_iter=1).centers
    return centers


def _local_optimum(search: LocalSearch, centers: Floats, typical_inertia: float) -> Solution:
    solution = search.refiner.refine(centers, _ROUGH_MAX_ITER, typical_inertia * _ROUGH_GAIN)
    return _refine(search, breathe(search, solution, _BREATHING_PATIENCE, _BREATHING_SWEEPS))


def _refine(search: LocalSearch, solution: Solution) -> Solution:
    """Converge closely enough to tell solutions apart, and report the result."""
    inertia = solution.inertia
    solution = search.refiner.refine(solution.centers, _FINE_MAX_ITER, inertia * _FINE_GAIN)
    solution = search.refiner.polish(solution, _HARTIGAN_ROUNDS, inertia * _HARTIGAN_GAIN)
    solution = search.refiner.evaluate(solution.centers)
    search.report(solution)
    return solution


def _best_distinct(population: list[Solution], size: int) -> list[Solution]:
    """The `size` best solutions, best first, without duplicates."""
    ranked = sorted(population, key=lambda solution: solution.inertia)
    distinct = [worse for better, worse in pairwise(ranked) if worse.inertia > better.inertia * (1 + _SAME)]
    return [ranked[0], *distinct][:size]
