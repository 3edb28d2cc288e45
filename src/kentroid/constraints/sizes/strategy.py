"""Seeding and searching with size limits.

A sweep within limits costs many ordinary ones, so most of the work is done coarse to fine: first without limits on a
small sample, then with scaled limits on ever larger samples, and only then on all the rows.

The constants were tuned on benchmarks/limits.py.
"""

from dataclasses import replace

import numpy as np

from kentroid.algorithms.lloyd import State, converge
from kentroid.algorithms.local_search import OnImprovement
from kentroid.algorithms.seeding import initial_centers
from kentroid.algorithms.strategies import ShowStep, Strategy, search_centers
from kentroid.constraints.sizes.limits import scaled_limits, size_limits
from kentroid.constraints.sizes.rule import SizeLimited
from kentroid.constraints.sizes.search import SplitMergeSearch
from kentroid.constraints.trim.rule import Trimmed
from kentroid.core import work
from kentroid.core.efforts import SampleSize, SearchEffort
from kentroid.core.options import Options
from kentroid.core.types import Floats, Indices, Ints
from kentroid.sources.base import MemorySource

_FREE_SAMPLE = SampleSize(1600, 96)  # for the search without limits
_FREE_GAIN = 1e-3  # the share of the inertia that ends its first run of Lloyd's algorithm
_FREE_SWEEPS = 60  # its budget

_FIRST_SAMPLE = SampleSize(400, 24)  # for the first search within limits
_GROWTH = 8  # each later sample is this many times larger
_QUICK_SAMPLE = SampleSize(3000, 100)  # `effort="quick"` stops after a sample of at least this size
_SAMPLE_SLACK = 3  # a sample pays only if it is this many times smaller than the rows
_MIN_ROWS_PER_CLUSTER = 4  # of positive weight, for a sample to be usable

# The budget of the search, in the units of `core.work`.
_WORK_PER_DISTANCE = 480  # for each row and centre
_MIN_WORK = 3e7
_MAX_WORK = 1e9
_MIN_TRIALS = 20  # the standard effort does not search all the rows if the budget allows fewer
_EXTRA_PATIENCE = 12  # it gives up after k plus this many failed trials in a row
_FINAL_TOL_FACTOR = 0.1  # the last run converges more tightly than `tol`, as its gain over the plain fit is small


class SizeLimitedStrategy(Strategy):
    source: MemorySource

    def __init__(self, source: MemorySource, k: int, options: Options, rng: np.random.Generator) -> None:
        super().__init__(source, k, options, rng)
        n = source.n_rows
        self._free = source.unconstrained()  # the same rows without limits, and without any outliers
        self._rule = SizeLimited(size_limits(n, k, options), n)
        source.use(Trimmed(options.trim, self._rule) if options.trim else self._rule)
        if not self._rule.allows_relocation:
            self.settings = self.settings._replace(relocate=False)

        search = self.effort.search
        self._budget = min(max(_WORK_PER_DISTANCE * n * k, _MIN_WORK), _MAX_WORK)
        self._budget *= search.size_limit_work if search else 1

        # On many rows, the quick effort trusts its last sample, and makes only one iteration on all of them.
        self._is_quick = self.effort.training_sample is not None
        many_rows = n > _GROWTH * _SAMPLE_SLACK * _QUICK_SAMPLE.for_clusters(k)
        self._iterates_once = self._is_quick and many_rows and not options.given_centers
        if self._iterates_once:
            self.settings = self.settings._replace(max_iter=1)

    def seed(self, suggested: Floats | None) -> Floats:
        """Seeds that are numbered to suit their limits, and improved on samples unless the effort is plain."""
        free = self._free
        centers = initial_centers(free, self.k, self.options.init, self.rng) if suggested is None else suggested
        if self.options.given_centers or self.k == 1:
            return centers
        warms_up = self.effort.size_limit_warmup > 0
        if warms_up:
            centers = self._improve_without_limits(centers)

        uses_samples = warms_up and free.n_rows > _SAMPLE_SLACK * _FIRST_SAMPLE.for_clusters(self.k)
        if uses_samples or self._rule.keeps_numbering:
            sizes = free.sweep(centers).counts
            if self._rule.keeps_numbering:
                centers = centers[_match_by_size(sizes, self._rule.limits)]
        return self._improve_on_samples(centers, free.labels()) if uses_samples else centers

    def _improve_without_limits(self, centers: Floats) -> Floats:
        one_stratum = np.zeros(self._free.n_rows, np.int32)
        rows = self._sample(_FREE_SAMPLE.for_clusters(self.k), one_stratum) or self._free
        centers = self.converge_roughly(rows, centers, _FREE_GAIN).centers
        better = search_centers(rows, centers, self.rng, _FREE_SWEEPS)
        return centers if better is None else better

    def _improve_on_samples(self, centers: Floats, labels: Ints) -> Floats:
        """Search on the smallest sample, which shows the large gains soonest. On the larger ones, only converge."""
        size = _FIRST_SAMPLE.for_clusters(self.k)
        budget = self._budget * self.effort.size_limit_warmup
        while (sample := self._sample(size, labels)) is not None:
            rule = SizeLimited(scaled_limits(self._rule.limits, size, self._free.n_rows), size)
            centers = SplitMergeSearch(sample.use(rule), rule, self.rng).improve(centers, budget, patience=self.k)
            if self._is_quick and size >= _QUICK_SAMPLE.for_clusters(self.k):
                break
            size *= _GROWTH
            budget = 0
        return centers

    def _sample(self, size: int, labels: Ints) -> MemorySource | None:
        """`size` rows, stratified by `labels` (n,); or None if a sample would not pay or has too few rows that count.

        Limits count rows, so each sampled row must stand for equally many. That rules out a coreset.
        """
        if self._free.n_rows <= _SAMPLE_SLACK * size:
            return None
        sample = self._free.stratified_sample(size, labels, self.rng)
        return sample if np.count_nonzero(sample.row_weights()) >= _MIN_ROWS_PER_CLUSTER * self.k else None

    def converge(self, centers: Floats, show: ShowStep | None) -> State:
        state = super().converge(centers, show)
        return replace(state, converged=True) if self._iterates_once else state

    def search(self, plain: State, effort: SearchEffort, on_improvement: OnImprovement | None) -> State | None:
        k, d = plain.centers.shape
        if not effort.genetic and _MIN_TRIALS * work.least_flow_trial(self.source.n_rows, k, d) > self._budget:
            return None
        patience = (k + _EXTRA_PATIENCE) * effort.size_limit_patience
        centers = SplitMergeSearch(self.source, self._rule, self.rng).improve(plain.centers, self._budget, patience)
        tol = 0.0 if effort.runs_to_fixed_point else self.settings.tol * _FINAL_TOL_FACTOR
        state = converge(self.source, centers, self.settings._replace(tol=tol))
        return state if state.converged else None


def _match_by_size(sizes: Floats, limits: Indices) -> Indices:
    """For each pair of limits (2, k), the cluster that takes it: the larger the cluster, the more room it gets."""
    clusters = np.empty(len(sizes), np.int64)
    clusters[np.argsort(limits.sum(axis=0), kind="stable")] = np.argsort(sizes, kind="stable")
    return clusters
