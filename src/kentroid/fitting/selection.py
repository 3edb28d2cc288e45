"""The number of segments for a table.

Real tables seldom have gaps between their groups, so the engine's answer would often be 1. Here the best silhouette
decides, from 2 up. The test of separation raises k where more segments are plainly there, and is the only way past ten.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid import engine
from kentroid.core.options import MAX_CHOSEN_CLUSTERS
from kentroid.core.types import Floats, Ints
from kentroid.engine import Choice, Options, PathLevel, Rounding
from kentroid.fitting.agreement import adjusted_rand_index
from kentroid.fitting.metric import MetricLearner
from kentroid.fitting.randomness import fixed_generator
from kentroid.fitting.sample import TrainingSample

USUAL_MAX_K = 10
_MAX_K = 128
_ROWS_PER_USUAL_SEGMENT = 5  # on average, for more than half the usual number
_ROWS_PER_SEGMENT = 8  # on average, for more than the usual number
_BEYOND = 3  # more solutions than are scored, since the first few merges repair the initial fit

# Separation runs from -1 to 1; see `Borders.scores`.
_SEPARATED = 0.92  # for a segment that holds a fair share of the rows
_SEPARATED_IF_SMALL = 0.6  # five rows beside an empty valley score no more
_SMALL = 0.2  # times the mean size of a segment
_MOSTLY_SEPARATED = 0.5  # on average, for the silhouette to choose more than the usual number
_STILL_SEPARATED = 0.7  # on average, beyond the largest k considered: the rows then form clumps at every scale
_SOME_SEPARATED = 0.1  # on average, for a learned distance to be followed beyond the usual numbers

_SEPARATION_BONUS = 0.1  # the share by which the mean separation raises or lowers a silhouette
_ELBOW_BONUS = 0.01  # the most that an elbow adds, likewise
_SAME_GROUPS = 0.5  # the adjusted Rand index from which two solutions are taken to show the same groups
_CLOSE = 0.95  # the share of the best score that makes a close call


class _Limits(NamedTuple):
    low: int
    usual: int  # up to here, no k needs its segments to be separated
    high: int

    @property
    def reach(self) -> tuple[int, int]:
        """How far the solutions must go, and how far they may."""
        return self.usual + _BEYOND, max(self.high * 5 // 4, self.usual + _BEYOND)


class _Path(NamedTuple):
    """Solutions for each k from 1, in the space of the `points`."""

    solutions: list[PathLevel]
    points: Floats
    limits: _Limits

    def scores(self, high: int) -> dict[int, float]:
        return {each.k: self._score(each) for each in self.solutions[self.limits.low - 1 : high]}

    def best_by_score(self) -> int:
        """The best usual k; or a larger one, if it is the best of all and its segments are mostly separated."""
        scores = self.scores(len(self.solutions))
        k = max(scores, key=scores.__getitem__)
        if k <= self.limits.high and self.solutions[k - 1].separation.mean() >= _MOSTLY_SEPARATED:
            return k
        return max(self.scores(self.limits.usual), key=scores.__getitem__)

    def largest_separated(self) -> int:
        """The largest k at which every segment is separated. It is 0 if there is none, or if that has no end."""
        last = self.solutions[-1]
        if last.k > self.limits.high and last.inertia and last.separation.mean() > _STILL_SEPARATED:
            return 0
        candidates = self.solutions[max(self.limits.low, 2) - 1 : self.limits.high]
        return max((each.k for each in candidates if _is_separated(each)), default=0)

    def labels(self, k: int) -> Ints:
        return engine.Model(self.solutions[k - 1].centers).predict(self.points, n_jobs=1)

    def _score(self, solution: PathLevel) -> float:
        score = solution.silhouette * (1 + _SEPARATION_BONUS * sum(solution.separation.tolist()) / solution.k)
        # Among many segments, one more or less hardly moves the silhouette. An elbow in the inertia settles it.
        if USUAL_MAX_K < solution.k < len(self.solutions):
            fall = self.solutions[solution.k - 2].inertia - solution.inertia
            next_fall = solution.inertia - self.solutions[solution.k].inertia
            if fall > next_fall > 0:
                score *= 1 + _ELBOW_BONUS * min(math.log(fall / next_fall), 1)
        return score


def choose_segments(
    rows: TrainingSample, learner: MetricLearner | None, allowed: range, options: Options, repeated: bool
) -> Choice:
    """Choose among the `allowed` numbers.

    Rows that are `repeated` for each firm or customer form a clump for each, so they get only the usual numbers.
    """
    limits = _limits(allowed, len(rows), options.k_range is not None, repeated)
    if limits.low > MAX_CHOSEN_CLUSTERS:
        reason = f"The size limits allow no fewer than {limits.low:,} segments."
        return Choice(limits.low, (), reason, {}, {}, np.empty((0, 0)))
    rng = fixed_generator()

    def path_of(points: Floats, rounding: Rounding, reach: tuple[int, int]) -> _Path:
        return _Path(engine.merge_path(points, rows.weights, rounding, reach, options, rng), points, limits)

    path = path_of(rows.imputed, rows.rounding, limits.reach)
    if (distinct := len(path.solutions)) < limits.low:
        return Choice(max(distinct, allowed.start), (), engine.only_copies(distinct), {}, {}, np.empty((0, 0)))
    separated = 0 if repeated else path.largest_separated()

    # Noise columns or copies may hide separated segments from the plain distance, which then scores best either a few
    # segments or many slices of each.
    if learner and not repeated and separated <= limits.usual:
        projection = learner.for_unknown_k(rng)
        view = rows.imputed @ projection, rows.rounding.after(projection)
        near, far = limits.reach
        learned = path_of(*view, (near, near))
        if far > near and learned.solutions[-1].separation.mean() >= _SOME_SEPARATED:
            learned = path_of(*view, (near, far))
        if (found := learned.largest_separated()) > separated:
            separated = found
            # Silhouettes under a learned distance are less steady, so they count only where the plain ones mislead.
            if found > distinct or _agreement(path, learned, found, rows.weights) < _SAME_GROUPS:
                path = learned
    return _choice(path, separated)


def _limits(allowed: range, rows: int, ranged: bool, repeated: bool) -> _Limits:
    if ranged:
        return _Limits(allowed[0], allowed[-1], allowed[-1])
    low = min(max(allowed[0], 2), allowed[-1])
    affordable = max(rows // _ROWS_PER_USUAL_SEGMENT, min(rows // 2, USUAL_MAX_K // 2))
    usual = max(min(USUAL_MAX_K, affordable, allowed[-1]), low)
    high = min(rows // _ROWS_PER_SEGMENT, _MAX_K, allowed[-1])
    return _Limits(low, usual, usual if repeated else max(high, usual))


def _is_separated(solution: PathLevel) -> bool:
    small = solution.weights < _SMALL * solution.weights.mean()
    return bool((solution.separation > np.where(small, _SEPARATED_IF_SMALL, _SEPARATED)).all())


def _agreement(first: _Path, second: _Path, k: int, weights: Floats) -> float:
    return adjusted_rand_index(first.labels(k), second.labels(k), weights)


def _choice(path: _Path, separated: int) -> Choice:
    best = path.best_by_score()
    k = max(best, separated)
    scores = path.scores(path.limits.usual if k <= path.limits.usual else min(k + _BEYOND, path.limits.high))
    others = sorted(scores.keys() - {k}, key=lambda other: -scores[other])
    if k > best:
        reason = f"The silhouette score is best at {best}, but the rows also thin out between each of {k} segments."
    else:
        reason = f"Of the numbers from {min(scores)} to {max(scores)}, {k} has the best silhouette score."
        if others and scores[others[0]] > _CLOSE * scores[k]:
            reason += engine.close_call(others[0])
    inertia = {each: path.solutions[each - 1].inertia for each in scores}
    return Choice(k, tuple(others[:3]), reason, scores, inertia, path.solutions[k - 1].centers)
