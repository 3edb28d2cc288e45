"""How to seed, converge and search. `engine.fitting` runs those stages in order, whatever the strategy.

`Strategy` is the usual way: k-means++, Lloyd's algorithm on all the rows, then breathing k-means. The subclasses here,
in `approximate` and in `constraints.sizes` replace single stages. `core.efforts` holds the numbers that differ between
efforts; the ones below were tuned on benchmarks/search.py.
"""

from collections.abc import Callable

import numpy as np

from kentroid.algorithms.breathing import breathe
from kentroid.algorithms.genetic import evolve
from kentroid.algorithms.initialization import MAX_KMEANS_PLUSPLUS, initial_centers
from kentroid.algorithms.lloyd import (
    OVER_RELAXATION,
    LloydSettings,
    State,
    converge,
    scikit_learn_n_iter,
)
from kentroid.algorithms.local_search import LocalSearch, OnImprovement, SearchStoppedError
from kentroid.algorithms.refinement import refiner_for
from kentroid.core.efforts import SearchEffort
from kentroid.core.options import Options
from kentroid.core.steps import StepKind
from kentroid.core.types import Floats
from kentroid.core.work import assignment_share, sweep_work
from kentroid.sources.base import MemorySource, Source
from kentroid.tally import Tally

# Is given the centres of the source's last sweep, and its tally if that is at hand. Returning true stops the fit.
ShowStep = Callable[[Floats, StepKind, Tally | None], bool]

_MAX_NARROW_COLUMNS = 32  # wider rows are searched on a smaller sample
_SEARCH_SLACK = 2  # a sample pays only if it is this many times smaller than the rows
_BREATHING_PATIENCE = 5  # cycles that may fail in a row; no more than k, as few centres have few local optima
_HARTIGAN_ROUNDS = 3
_SAMPLE_MAX_ITER = 100  # of the first run on the search's sample

# Shares of the inertia.
_SAMPLE_GAIN = 5e-5  # ends the first run on the search's sample
_HARTIGAN_GAIN = 2e-4  # ends the rounds of Hartigan's method
_MIN_IMPROVEMENT = 1e-9  # that the search must find; its inertias come from sums, which have fewer digits


class Strategy:
    _seeds_plainly = True  # whether `seed` returns what `init` asks for, and does nothing more

    def __init__(self, source: Source, k: int, options: Options, rng: np.random.Generator) -> None:
        self.source = source
        self.k = k
        self.options = options
        self.rng = rng
        self.effort = options.resolved_effort
        self.settings = LloydSettings(options.max_iter, options.tol, relocate=options.empty == "relocate")
        self.n_starts = options.n_starts  # how many times to seed and converge

    @property
    def starts_from_kmeans_plusplus(self) -> bool:
        """Whether the first step shows k-means++' own seeds, in the order drawn."""
        return self._seeds_plainly and self.options.uses_kmeans_plusplus and self.k <= MAX_KMEANS_PLUSPLUS

    def run(self, suggested: Floats | None, show: ShowStep | None) -> State:
        """One start: seed, and converge."""
        return self.converge(self.seed(suggested), show)

    def seed(self, suggested: Floats | None) -> Floats:
        """The centres (k, d) for one start. `suggested` ones stand in for the seeding that `init` asks for."""
        return initial_centers(self.source, self.k, self.options.init, self.rng) if suggested is None else suggested

    def converge(self, centers: Floats, show: ShowStep | None) -> State:
        """Run Lloyd's algorithm on all the rows. The source is left swept by the resulting centres."""

        def show_state(state: State) -> bool:
            return show is not None and show(state.centers, "move" if state.iteration else "start", state.tally)

        return converge(self.source, centers, self.settings, stop=None if show is None else show_state)

    def search(self, plain: State, effort: SearchEffort, on_improvement: OnImprovement | None) -> State | None:
        """Look for better centres than the converged `plain` ones. Returns a candidate, swept on all rows, or None."""
        source = self.source
        size = effort.narrow_sample if plain.centers.shape[1] <= _MAX_NARROW_COLUMNS else effort.wide_sample
        rows = source.sample_if_large(size.for_clusters(self.k), self.k, self.rng, _SEARCH_SLACK, plain.centers)
        max_sweeps = self._search_budget(rows, plain, effort)
        if rows is source:
            centers = search_centers(rows, plain.centers, self.rng, max_sweeps, effort.genetic, on_improvement)
        else:
            centers = search_centers(rows, plain.centers, self.rng, max_sweeps, effort.genetic, converged=False)
            del rows  # frees the sample before the bounds of all the rows are rebuilt
            if centers is not None:
                centers = self.converge_roughly(source, centers, effort.final_gain).centers
        if centers is None:
            return None
        return converge(source, centers, self.settings._replace(tol=0) if effort.runs_to_fixed_point else self.settings)

    def converge_roughly(self, rows: Source, centers: Floats, min_relative_gain: float) -> State:
        """Over-relaxed iterations, until one gains less than that share of the inertia."""
        settings = self.settings._replace(relaxation=OVER_RELAXATION)
        return converge(rows, centers, settings, min_relative_gain=min_relative_gain)

    def _search_budget(self, rows: MemorySource, plain: State, effort: SearchEffort) -> int:
        """Sweeps over `rows`: many where they cost next to nothing, and else in proportion to the plain fit's work."""
        k, d = plain.centers.shape
        n_iter = scikit_learn_n_iter(plain, self.settings.max_iter)
        by_work = effort.work / sweep_work(rows.n_rows, k, d)
        by_plain_fit = effort.plain_fits * n_iter * self.source.space.columns.n_rows / rows.n_rows
        sweeps = int(min(max(by_work, by_plain_fit, effort.min_sweeps), effort.max_sweeps))
        return int(sweeps * assignment_share(rows.n_rows, k, d, rows.values_per_row))


def search_centers(
    rows: MemorySource,
    centers: Floats,
    rng: np.random.Generator,
    max_sweeps: int,
    genetic: bool = False,
    on_improvement: OnImprovement | None = None,
    converged: bool = True,
) -> Floats | None:
    """Breathing k-means, then Hartigan's method or the genetic algorithm. Returns better centres (k, d), or None.

    Unless `centers` have `converged` on these rows, they do so first. That alone may have found better ones.
    """
    inertia = rows.approximate_inertia(centers, rows.tally_for(centers))
    if inertia == 0:
        return None
    refiner = refiner_for(rows, len(centers), inertia)
    start = refiner.refine(centers, 0 if converged else _SAMPLE_MAX_ITER, inertia * _SAMPLE_GAIN)
    search = LocalSearch(refiner, start, rng, on_improvement)
    try:
        best = breathe(search, start, min(_BREATHING_PATIENCE, len(centers)), max_sweeps)
        if genetic:
            best = evolve(search, best, max_sweeps)
        else:
            best = refiner.polish(best, _HARTIGAN_ROUNDS, best.inertia * _HARTIGAN_GAIN)
    except SearchStoppedError:
        return None
    if not best.inertia < (start.inertia if converged else inertia) * (1 - _MIN_IMPROVEMENT):
        return None
    refiner.hand_back(len(centers))
    return best.centers


class KnownOptimumStrategy(Strategy):
    """Starts from centres that are known to be optimal, so there is nothing to search for."""

    _seeds_plainly = False

    def __init__(self, source: Source, optimum: Floats, options: Options, rng: np.random.Generator) -> None:
        super().__init__(source, len(optimum), options, rng)
        self.n_starts = 1
        self._optimum = optimum

    def seed(self, suggested: Floats | None) -> Floats:
        return self._optimum

    def search(self, plain: State, effort: SearchEffort, on_improvement: OnImprovement | None) -> State | None:
        return None
