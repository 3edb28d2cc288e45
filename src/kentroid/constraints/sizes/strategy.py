"""Seeding and searching with size limits.

A sweep within limits costs many ordinary ones, so most of the work is done coarse to fine: first without limits on a
small sample, then with scaled limits on ever larger samples, and only then on all the rows.

The constants were tuned on benchmarks/limits.py.
"""

from dataclasses import replace

import numpy as np

from kentroid.algorithms.initialization import initial_centers
from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, State, converge
from kentroid.algorithms.local_search import OnImprovement
from kentroid.algorithms.strategies import ShowStep, Strategy, search_centers
from kentroid.constraints.sizes.limits import limits_on_resample, row_limits, scaled_limits, weight_limits
from kentroid.constraints.sizes.rule import SizeLimited
from kentroid.constraints.sizes.search import SplitMergeSearch
from kentroid.constraints.sizes.solver import MAX_DENSE_CLUSTERS
from kentroid.constraints.trim.rule import Trimmed
from kentroid.core import work
from kentroid.core.efforts import SampleSize, SearchEffort
from kentroid.core.options import Options
from kentroid.core.types import Floats, Ints
from kentroid.sources.base import MemorySource

_FREE_SAMPLE = SampleSize(1600, 96)  # for the search without limits
_FREE_GAIN = 1e-3  # the share of the inertia that ends its first run of Lloyd's algorithm
_FREE_SWEEPS = 60  # its budget

_FIRST_SAMPLE = SampleSize(400, 24)  # for the first search within limits
_GROWTH = 8  # each later sample is this many times larger
_QUICK_SAMPLE = SampleSize(3000, 100)  # `effort="quick"` stops after a sample of at least this size
_SAMPLE_SLACK = 3  # a sample pays only if it is this many times smaller than the rows
_MIN_ROWS_PER_CLUSTER = 4  # of positive weight, for a sample to be usable

_MIN_RESAMPLE = SampleSize(0, 50)  # with limits on weight; enough to tell the rows' weights apart

# Evening out many clusters before the limits apply.
_RESEED_ROUNDS = 20
_RESEED_MAX_ITER = 2  # after each
_RESEED_SHARE = 0.15  # of the centres, at most, move in one round,
_RESEED_RATIO = 2.0  # each to a cluster that is at least this many times as large as its own
_SPLIT_OFFSET = 0.3  # the halves of a split cluster start this share of the way to one of its rows, and as far back
_MAX_SEARCHED_CLUSTERS = 4096  # even by the thorough effort, since the search compares every pair of clusters

# The budget of the search, in the units of `core.work`.
_WORK_PER_DISTANCE = 480  # for each row and centre
_MIN_WORK = 3e7
_MAX_WORK = 1e9
_MIN_TRIALS = 20  # the standard effort does not search all the rows if the budget allows fewer
_EXTRA_PATIENCE = 12  # it gives up after k plus this many failed trials in a row
_FINAL_TOL_FACTOR = 0.1  # the last run converges more tightly than `tol`, as its gain over the plain fit is small


class SizeLimitedStrategy(Strategy):
    source: MemorySource

    _seeds_plainly = False

    def __init__(self, source: MemorySource, k: int, options: Options, rng: np.random.Generator) -> None:
        super().__init__(source, k, options, rng)
        n = source.n_rows
        self._free = source.unconstrained()  # the same rows without limits, and without any outliers
        self._rule = rule_for(source, k, options)
        source.use(Trimmed(options.trim, self._rule) if options.trim else self._rule)
        if not self._rule.allows_relocation:
            self.settings = self.settings._replace(relocate=False)

        search = self.effort.search
        self._budget = min(max(_WORK_PER_DISTANCE * n * k, _MIN_WORK), _MAX_WORK)
        self._budget *= search.size_limit_work if search else 1

        # On many rows, the quick effort trusts its last sample, and makes only one iteration on all of them.
        self._is_quick = self.effort.size_limit_trusts_sample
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
        if self.k > MAX_DENSE_CLUSTERS:  # samples with a few rows for each cluster would save nothing
            if self.effort.search is not None:
                centers = self._improve_without_limits(centers)
            return self._number_by_size(self._seed_many(centers))
        if self._rule.by_weight:
            return self._fit_resample(centers)
        warms_up = self.effort.size_limit_warmup > 0
        if warms_up:
            centers = self._improve_without_limits(centers)

        centers = self._number_by_size(centers)
        has_many_rows = free.n_rows > _SAMPLE_SLACK * _FIRST_SAMPLE.for_clusters(self.k)
        if warms_up and has_many_rows:
            free.sweep(centers)
            return self._improve_on_samples(centers, free.labels())
        return centers

    def _fit_resample(self, centers: Floats) -> Floats:
        """Fit and search rows drawn in proportion to their weight. Among those, a limit on weight is one on rows."""
        if self.effort.size_limit_warmup == 0:
            return self._number_by_size(centers)
        size = max(self._free.n_rows, _MIN_RESAMPLE.for_clusters(self.k))
        low, high = limits_on_resample(self._rule.limits, float(self.source.row_weights().sum()), size)
        options = replace(self.options, n_clusters=self.k, size_min=low, size_max=high, size_by="rows", trim=0.0)
        on_rows = SizeLimitedStrategy(self._free.resample(size, self.rng), self.k, options, self.rng)
        state = on_rows.run(centers, None)
        if self.effort.search is not None:
            state = on_rows.search(state, self.effort.search, None) or state
        return state.centers

    def _number_by_size(self, centers: Floats) -> Floats:
        """If the limits differ by cluster, order the centres so that the larger a cluster, the more room it gets."""
        if not self._rule.keeps_numbering:
            return centers
        tally = self._free.sweep(centers)
        sizes = tally.weights if self._rule.by_weight else tally.counts
        ordered = np.empty_like(centers)
        ordered[np.argsort(self._rule.limits.sum(axis=0), kind="stable")] = centers[np.argsort(sizes, kind="stable")]
        return ordered

    def _seed_many(self, centers: Floats) -> Floats:
        """Even out the sizes by splitting large clusters and dropping small ones, with sweeps that ignore the limits.

        The flow then has few rows to move, and only over short distances.
        """
        free = self._free
        low, high = self._rule.limits.mean(axis=1)
        for _ in range(_RESEED_ROUNDS):
            state = converge(free, centers, LloydSettings(_RESEED_MAX_ITER, relaxation=OVER_RELAXATION))
            centers = state.tally.means(state.centers, free.space)
            sizes = state.tally.weights if self._rule.by_weight else state.tally.counts
            smallest = np.argsort(sizes, kind="stable")[: int(self.k * _RESEED_SHARE)]
            largest = np.argsort(-sizes, kind="stable")[: len(smallest)]
            breaks_limit = (sizes[largest] > high) | (sizes[smallest] < low)
            pays = breaks_limit & (sizes[largest] > _RESEED_RATIO * sizes[smallest])
            if not pays.any():
                break
            split = largest[pays]
            offsets = (free.random_members(free.labels(), split, self.rng) - centers[split]) * _SPLIT_OFFSET
            centers[smallest[pays]] = centers[split] + offsets
            centers[split] -= offsets
            centers = free.metric.project(centers, state.centers)
        return centers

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
        state = self._made_optimal(super().converge(centers, show))
        return replace(state, converged=True) if self._iterates_once else state

    def _made_optimal(self, state: State) -> State:
        """Among many clusters, the iterations do not look for the very cheapest assignment. A last sweep does."""
        return replace(state, tally=self.source.sweep(state.centers, final=True))

    def search(self, plain: State, effort: SearchEffort, on_improvement: OnImprovement | None) -> State | None:
        k, d = plain.centers.shape
        if k > (_MAX_SEARCHED_CLUSTERS if effort.size_limit_always else MAX_DENSE_CLUSTERS):
            return None
        if self._rule.by_weight and k <= MAX_DENSE_CLUSTERS and not self.options.given_centers:
            return None  # seeding has searched already
        if (
            not effort.size_limit_always
            and _MIN_TRIALS * work.least_flow_trial(self.source.n_rows, k, d) > self._budget
        ):
            return None
        patience = (k + _EXTRA_PATIENCE) * effort.size_limit_patience
        centers = SplitMergeSearch(self.source, self._rule, self.rng).improve(plain.centers, self._budget, patience)
        tol = 0.0 if effort.runs_to_fixed_point else self.settings.tol * _FINAL_TOL_FACTOR
        state = converge(self.source, centers, self.settings._replace(tol=tol))
        return self._made_optimal(state) if state.converged else None


def rule_for(source: MemorySource, k: int, options: Options) -> SizeLimited:
    """The rule for the options' limits on these rows. Raises `InputError` if they cannot be met."""
    if options.size_by == "weight":
        weights = source.row_weights()
        if (weights != 1).any():  # otherwise weight is the number of rows, for which the assignment is exact
            return SizeLimited(weight_limits(weights, k, options), source.n_rows, by_weight=True)
    return SizeLimited(row_limits(source.n_rows, k, options), source.n_rows)
