"""A local search for better centres within size limits, by split-and-merge moves.

Breathing k-means does not apply, because extra centres would change what the limits mean. Each trial here merges a few
clusters into their neighbours, at Ward's cost, and uses the freed centres to split others. The clusters' prices say
what room is worth, so centres tend to move to where the limits bind. If the limits differ by cluster, a trial may
instead let two clusters exchange theirs.

The constants were tuned on benchmarks/limits.py.
"""

from typing import NamedTuple

import numpy as np

from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, State, converge
from kentroid.algorithms.solution import Solution
from kentroid.constraints.sizes.rule import SizeLimited
from kentroid.core.types import Floats, Ints
from kentroid.sources.base import MemorySource

_MAX_ITER = 200  # in one trial
_MIN_ITER = 2  # before a trial can be abandoned
_MAX_ITER_BEHIND = 30  # it is abandoned if, at its present rate, it needs more iterations than this to catch up

# Shares of the inertia.
_MIN_GAIN = 2e-5  # ends a trial's iterations
_MIN_IMPROVEMENT = 1e-6  # for a trial to be accepted
_SUCCESS = 1e-4  # for it to count as a success

_SPLIT_GAIN = 0.35  # the share of a cluster's error that splitting it typically removes
_CLUSTERS_PER_SPLIT = 8  # a trial splits up to one cluster in this many
_EXCHANGE_PROBABILITY = 0.5  # of a trial that exchanges limits, where they differ
_PRICE_PROBABILITY = 0.75  # that a trial takes the prices into account

# Gumbel noise randomizes the choices. Its scale is a share of the mean error, or for exchanges of the largest gain.
_NOISE = 0.1
_NOISE_PER_FAILURE = 0.06
_EXCHANGE_NOISE = 0.2

_TINY = 1e-300  # keeps divisors positive


class _PricedSolution(NamedTuple):
    centers: Floats  # (k, d), the means
    inertia: float
    errors: Floats  # (k,)
    weights: Floats  # (k,)
    limit_costs: Floats  # (k,), each cluster's price times its rows: roughly what its limit adds to the inertia
    labels: Ints  # (n,)


class SplitMergeSearch:
    """Searches on a source whose rule is, or includes, `rule`."""

    def __init__(self, rows: MemorySource, rule: SizeLimited, rng: np.random.Generator) -> None:
        self._rows = rows
        self._rule = rule
        self._rng = rng

    def improve(self, centers: Floats, max_work: float, patience: int) -> Floats:
        """The best centres (k, d) found before `max_work` is spent, or `patience` trials in a row have failed."""
        best = self._try(centers, np.inf)
        assert best is not None
        last_work = self._rows.duals().work + max_work
        failures = 0
        while self._rows.duals().work < last_work and failures < patience and best.inertia > 0:
            if self._rule.keeps_numbering and self._rng.random() < _EXCHANGE_PROBABILITY:
                proposal = self._exchange_limits(best)
            else:
                proposal = self._split_and_merge(best, failures)
            better = self._try(proposal, best.inertia * (1 - _MIN_IMPROVEMENT))
            is_success = better is not None and better.inertia < best.inertia * (1 - _SUCCESS)
            failures = 0 if is_success else failures + 1
            best = better or best
        return best.centers

    def _try(self, centers: Floats, to_beat: float) -> _PricedSolution | None:
        """Run Lloyd's algorithm from `centers`. Returns None as soon as it is clear that they will not win."""
        rows = self._rows
        abandoned = False

        def should_stop(state: State) -> bool:
            nonlocal abandoned
            inertia = rows.approximate_inertia(state.centers, state.tally)
            abandoned = state.iteration > _MIN_ITER and inertia - to_beat > _MAX_ITER_BEHIND * state.gain
            return abandoned or state.gain <= _MIN_GAIN * inertia

        settings = LloydSettings(_MAX_ITER, relocate=self._rule.allows_relocation, relaxation=OVER_RELAXATION)
        state = converge(rows, centers, settings, stop=should_stop)
        if abandoned:
            return None
        means, errors, inertia, _ = Solution.of(rows, state.centers, state.tally)
        if inertia >= to_beat:
            return None
        sizes = state.tally.weights if self._rule.by_weight else state.tally.counts
        limit_costs = rows.duals().prices * sizes
        return _PricedSolution(means, inertia, errors, state.tally.weights, limit_costs, rows.labels().copy())

    def _exchange_limits(self, best: _PricedSolution) -> Floats:
        """Swap two centres, so that a small, crowded cluster gets the limits of a large one with room to spare."""
        k = len(best.centers)
        sizes = best.weights
        prices = best.limit_costs / np.maximum(sizes, _TINY)
        gains = (prices[:, None] - prices) * (sizes - sizes[:, None])
        gains += self._rng.gumbel(size=(k, k)) * (_EXCHANGE_NOISE * abs(gains).max() + _TINY)
        limits = self._rule.limits
        have_same_limits = (limits[:, :, None] == limits[:, None]).all(axis=0)
        gains[have_same_limits] = -np.inf
        a, b = divmod(int(gains.argmax()), k)
        centers = best.centers.copy()
        centers[[a, b]] = centers[[b, a]]
        return centers

    def _split_and_merge(self, best: _PricedSolution, failures: int) -> Floats:
        """Split a few clusters, and merge as many others into their neighbours. Each failure adds randomness."""
        rng = self._rng
        k = len(best.centers)
        weights = best.weights
        merge_costs = _ward_costs(best.centers, weights, self._rows.space.scale)
        split_noise, merge_noise = (
            rng.gumbel(size=(2, k)) * (_NOISE + _NOISE_PER_FAILURE * failures) * best.errors.mean()
        )
        limit_costs = best.limit_costs if rng.random() < _PRICE_PROBABILITY else np.zeros(k)

        split_gains = np.where(weights > 0, _SPLIT_GAIN * best.errors + limit_costs + split_noise, -np.inf)
        to_split = np.argsort(-split_gains)[: 1 + rng.integers(k // _CLUSTERS_PER_SPLIT + 1)]
        merge_losses = merge_costs.min(axis=1) + limit_costs - merge_noise
        merge_losses[to_split] = np.inf

        centers = best.centers.copy()
        for split in to_split:
            freed = int(merge_losses.argmin())
            neighbor = int(merge_costs[freed].argmin())
            merge_losses[[freed, neighbor]] = np.inf
            if neighbor not in to_split and weights[freed]:
                share = weights[freed] / (weights[freed] + weights[neighbor])
                centers[neighbor] += (best.centers[freed] - best.centers[neighbor]) * share
            members = np.flatnonzero(best.labels == split)
            if len(members):
                offset = self._rows.take(rng.choice(members, 1))[0] - best.centers[split]
                centers[freed] = best.centers[split] + offset
                centers[split] = best.centers[split] - offset
        return self._rows.metric.project(centers, best.centers)


def _ward_costs(centers: Floats, weights: Floats, scale: Floats) -> Floats:
    """The rise in inertia from merging each pair of clusters (Ward, 1963), (k, k), with infinity on the diagonal."""
    points = (centers - centers.mean(axis=0)) * scale
    products = np.einsum("af,bf->ab", points, points)  # not BLAS, whose rounding depends on its thread count
    costs: Floats = products.diagonal()[:, None] + products.diagonal() - 2 * products
    costs *= weights[:, None] * (weights / np.maximum(weights[:, None] + weights, _TINY))
    np.fill_diagonal(costs, np.inf)
    return costs
