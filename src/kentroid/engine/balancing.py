"""The course of a fit with size limits, and its search.

Adding centres for a while, as the search without limits does, would change what the limits mean. This one moves
centres instead: from where they are least use to where they gain most, counting what the prices say room is worth.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kentroid.blocks.priced import share_of, thinned
from kentroid.core.loop import Rules, State, last_of, lloyd, move, rough_inertia
from kentroid.core.types import Floats, Indices, Ints
from kentroid.engine.course import Course
from kentroid.engine.inputs import as_centers
from kentroid.engine.moves import STRIDE
from kentroid.engine.search import improve
from kentroid.engine.seeding import first_centers
from kentroid.sources.base import Memory, Source
from kentroid.sources.limited import Limited
from kentroid.sources.trimmed import Trimmed

_SETTLED = 2e-5  # the share of the inertia that a step must gain for a trial to go on
_HOPE = 30  # a trial ends once it is behind by more steps than this, at its present rate
_FEWER = 3  # a sample is worth drawing if the rows are more than this many times as many
_SPLIT = 0.35  # the share of its error that a cluster loses by being split, roughly


class _Found(NamedTuple):
    centers: Floats  # the means of the clusters
    inertia: float
    errors: Floats
    weights: Floats
    rents: Floats  # each cluster's price times its rows: what its limit costs the others
    labels: Ints


class _Search:
    """Trials on some rows, each from the best centres so far."""

    def __init__(self, rows: Source, rng: np.random.Generator) -> None:
        self._rows, self._limited, self._rng = rows, _limited(rows), rng

    def settle(self, centers: Floats, record: float = np.inf) -> _Found | None:
        """Run the loop from these centres, unless it becomes clear that they will not beat the `record`."""
        rows = self._rows
        for state in lloyd(rows, centers, Rules(200, 0.0, self._limited.refills, STRIDE)):
            inertia = rough_inertia(rows, state.centers, state.tally)
            if state.iteration > 2 and inertia - record > _HOPE * state.gain:
                return None
            if state.gain <= _SETTLED * inertia:
                break
        means, _ = move(rows, state.centers, state.tally, relocate=False)
        errors, block = state.tally.errors(means, rows.space), self._limited.block
        inertia = inertia if errors is None else float(errors.sum())
        if inertia >= record:
            return None
        if errors is None:
            errors = np.bincount(block.labels, block.weigh(block.squares(means)), len(means)).astype(float)
        rents = self._limited.prices() * state.tally.counts
        return _Found(means, inertia, errors, state.tally.weights.copy(), rents, block.labels.copy())

    def improve(self, centers: Floats, work: float, patience: int) -> Floats:
        """The best centres found before that much `work` is done, or `patience` trials in a row have failed."""
        best, failures = self.settle(centers), 0
        assert best is not None
        end = self._limited.screen.work + work
        while self._limited.screen.work < end and failures < patience and best.inertia:
            swap = self._limited.numbered and self._rng.random() < 0.5
            found = self.settle(self._swapped(best) if swap else self._moved(best, failures), best.inertia * (1 - 1e-6))
            failures = 0 if found and found.inertia < best.inertia * (1 - 1e-4) else failures + 1
            best = found or best
        return best.centers

    def _swapped(self, best: _Found) -> Floats:
        """Let a cluster that wants more room trade limits with one that has it."""
        rng, k, centers = self._rng, len(best.centers), best.centers.copy()
        prices, sizes = best.rents / np.maximum(best.weights, 1e-300), best.weights
        gains = (prices[:, None] - prices) * (sizes - sizes[:, None])
        gains += rng.gumbel(size=(k, k)) * (0.2 * abs(gains).max() + 1e-300)
        limits = self._limited.limits
        gains[(limits[:, :, None] == limits[:, None]).all(axis=0)] = -np.inf
        a, b = divmod(int(gains.argmax()), k)
        centers[[a, b]] = centers[[b, a]]
        return centers

    def _moved(self, best: _Found, failures: int) -> Floats:
        """Merge a few clusters into their neighbours, and split as many others. Each failure widens the choice."""
        rng, space, (centers, _, errors, weights, rents, labels) = self._rng, self._rows.space, best
        k, moved = len(centers), centers.copy()
        points = (centers - centers.mean(axis=0)) * space.scale
        products = np.einsum("af,bf->ab", points, points)  # BLAS would give other bits on other threads
        merging = products.diagonal()[:, None] + products.diagonal() - 2 * products
        merging *= weights[:, None] * (weights / np.maximum(weights[:, None] + weights, 1e-300))
        np.fill_diagonal(merging, np.inf)
        luck = rng.gumbel(size=(2, k)) * (0.1 + 0.06 * failures) * errors.mean()
        rents = rents * (rng.random() < 0.75)
        gains = np.where(weights > 0, _SPLIT * errors + rents + luck[0], -np.inf)
        splits = np.argsort(-gains)[: 1 + rng.integers(k // 8 + 1)]
        losses = merging.min(axis=1) + rents - luck[1]
        losses[splits] = np.inf
        for split in splits:
            spare = int(losses.argmin())
            heir = int(merging[spare].argmin())
            losses[[spare, heir]] = np.inf
            if heir not in splits and weights[spare]:
                moved[heir] += (centers[spare] - centers[heir]) * (weights[spare] / (weights[spare] + weights[heir]))
            members = np.flatnonzero(labels == split)
            if len(members):
                push = self._limited.block.take(rng.choice(members, 1))[0] - centers[split]
                moved[spare], moved[split] = centers[split] + push, centers[split] - push
        return as_centers(moved, "centers", True) if space.cosine and moved.any(axis=1).all() else moved


def _limited(source: Source) -> Limited:
    limited = source.rows if isinstance(source, Trimmed) else source
    assert isinstance(limited, Limited)
    return limited


class LimitedCourse(Course):
    def run(self, suggested: Floats | None) -> State:
        self.rules = self.rules._replace(relocate=self.rules.relocate and _limited(self.source).refills)
        return super().run(suggested)

    @property
    def _enough(self) -> int:
        """Rows on which a quick fit may stop."""
        return 3000 + 100 * self.k

    def _free(self) -> Memory:
        free = self.source.whole()
        assert free is not None
        return free

    def _first_centers(self, suggested: Floats | None) -> Floats:
        """Seeds, numbered to suit their limits; and unless the effort is plain, trained on a sample."""
        options, free, k = self.options, self._free(), self.k
        centers = first_centers(free, k, options.init, self.rng) if suggested is None else suggested
        if options.given_centers or k == 1:
            return centers
        effort, limits = options.chosen_effort, _limited(self.source).limits
        size, n, labels = 400 + 24 * k, free.block.n, np.zeros(free.block.n, np.int32)
        if effort != "plain":
            few = self._thinned(4 * size, labels)
            centers = self._hurried(few, centers, 1e-3).centers
            better = improve(few, centers, self.rng, sweeps=60)
            centers = centers if better is None else better
        sampled = effort != "plain" and n > _FEWER * size
        if sampled or self.source.numbered:
            sizes, labels = free.sweep(centers).counts, free.labels()
            centers = centers[_matched(sizes, limits)] if self.source.numbered else centers
        work = self._work / (20 if effort == "quick" else 4)  # a small sample shows the large gains, and soonest
        while sampled and (few := self._thinned(size, labels)) is not free:
            centers = _Search(Limited(few, share_of(limits, size, n)), self.rng).improve(centers, work, k)
            sampled, size, work = effort != "quick" or size < self._enough, 8 * size, 0
        return centers

    def _thinned(self, size: int, labels: Ints) -> Memory:
        """All the rows if they are not many more than `size`, else that many, each standing for as many rows."""
        free = self._free()
        block = free.block
        if block.n <= _FEWER * size:
            return free
        index = thinned(labels, size, self.rng)
        weights = block.weights[index] if len(block.weights) else None
        if weights is not None and np.count_nonzero(weights) < 4 * self.k:
            return free
        few = Memory(block.X[index], weights, free.cosine, free.threads)
        summary = free.space.summary
        few.enter(replace(free.space, summary=replace(summary, rows=size, weight=summary.weight * size / block.n)))
        return few

    @property
    def _work(self) -> float:
        """What the search may spend, in the screen's rough nanoseconds."""
        work = min(max(480 * self._free().block.n * self.k, 3e7), 1e9)
        return 30 * work if self.options.chosen_effort == "thorough" else work

    def _quick(self) -> State:
        if self.options.given_centers or self._free().block.n <= 8 * _FEWER * self._enough:
            return self._plain(None)
        self.rules = self.rules._replace(max_iter=1)
        return replace(self._plain(None), converged=True)

    def _searched(self, plain: State, effort: str) -> State:
        source, watcher, thorough = self.source, self.watcher, effort == "thorough"
        before, shown = source.inertia(plain.centers), len(watcher.steps)
        trial = 20 * self._free().block.n * (5 + self.k * len(source.space.scale) / 100)  # its work, at the least
        if self.k == 1 or not before or (20 * trial > self._work and not thorough):
            return plain
        centers = _Search(source, self.rng).improve(plain.centers, self._work, (self.k + 12) * (10 if thorough else 1))
        state = last_of(lloyd(source, centers, self.rules._replace(tol=0.0 if thorough else self.rules.tol / 10)))
        if state.converged and source.inertia(state.centers) < before * (1 - 1e-12):
            watcher.show(state.centers, "jump")
            return replace(state, iteration=plain.iteration)
        return self._back_to(plain, watcher.steps[:shown])


def _matched(sizes: Floats, limits: Indices) -> Indices:
    """For each pair of limits, which cluster takes it: the larger the cluster, the more room it gets."""
    order = np.empty(len(sizes), np.int64)
    order[np.argsort(limits.sum(axis=0), kind="stable")] = np.argsort(sizes, kind="stable")
    return order
