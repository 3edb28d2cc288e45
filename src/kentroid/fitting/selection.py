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
from kentroid.engine import Choice, Options, Solution
from kentroid.fitting.agreement import adjusted_rand_index
from kentroid.fitting.metric import MetricLearner
from kentroid.fitting.randomness import fixed_generator
from kentroid.fitting.sample import TrainingSample

USUAL_MAX_K = 10
_MAX_K = 128
_ROWS_PER_USUAL_SEGMENT = 5  # on average, for more than half the usual number
_ROWS_PER_SEGMENT = 12  # on average, for more than the usual number
_BEYOND = 3  # more solutions than are scored, since the first few merges repair the initial fit

# Separation runs from -1 to 1; see `Borders.scores`.
_SEPARATED = 0.9  # of every segment, for a solution to count as separated
_MOSTLY_SEPARATED = 0.5  # of the mean segment, for more than the usual number
_LUMPY = 0.7  # of the mean segment at the largest k tried: the rows are then lumpy at every scale
_SEPARATION_BONUS = 0.1  # the share by which the mean separation raises or lowers a silhouette
_ELBOW_BONUS = 0.01  # the most that an elbow adds, likewise
_SEPARATED_LEAD = 0.05  # by which a larger, separated k is scored above the best silhouette
_SAME_GROUPS = 0.5  # the adjusted Rand index from which two solutions are taken to show the same groups
_CLOSE = 0.95  # the share of the best score that makes a close call


class _Path(NamedTuple):
    """Solutions for each k from 1, in the space of the `points`."""

    solutions: list[Solution]
    points: Floats

    def largest_separated(self, candidates: range) -> int:
        """The largest candidate at which every segment is separated, or 0."""
        tried = self.solutions[candidates.start - 1 : candidates.stop - 1]
        return max((each.k for each in tried if each.k > 1 and each.separation.min() > _SEPARATED), default=0)

    def labels(self, k: int) -> Ints:
        return engine.Model(self.solutions[k - 1].centers).predict(self.points, n_jobs=1)


def choose_segments(
    rows: TrainingSample, learner: MetricLearner | None, options: Options, n_rows: int, weight: float | None = None
) -> Choice:
    """Choose among the numbers that `options.n_clusters` and any size limits on `n_rows` rows allow."""
    allowed = engine.allowed_counts(n_rows, options, weight)
    usual, top = _candidates(allowed, len(rows), ranged=options.k_range is not None)
    if usual.start > MAX_CHOSEN_CLUSTERS:
        reason = f"The size limits allow no fewer than {usual.start:,} segments."
        return Choice(usual.start, (), reason, {}, {}, np.empty((0, 0)))
    rng = fixed_generator()
    reach = usual.stop - 1 + _BEYOND
    farthest = max(top * 5 // 4, reach)
    solutions = engine.merge_path(rows.imputed, rows.weights, rows.rounding, (reach, farthest), options, rng)
    path = _Path(solutions, rows.imputed)
    if len(solutions) < usual.start:
        return _no_choice(solutions, allowed)

    if (many := _many_segments(solutions, usual, top)) is not None:
        scores = _scores(solutions, range(usual.start, top + 1))
        reason = f"More than {usual.stop - 1} groups are plainly there, and {many} has the best silhouette."
        return _choice(many, scores, solutions, reason)

    separated = 0
    if len(solutions) < reach or solutions[-1].separation.mean() <= _LUMPY:
        separated = path.largest_separated(usual)
        if learner:
            path, separated = _with_learned_distance(path, separated, rows, learner, usual, options, rng)
    scores = _scores(path.solutions, usual)
    k = max(scores, key=scores.__getitem__)
    reason = f"Of the numbers from {min(scores)} to {max(scores)}, {k} has the best silhouette."
    if separated > k:
        reason = f"The silhouette is best at {k}, but the rows also thin out between each of {separated} segments."
        scores[separated] = scores[k] + _SEPARATED_LEAD
        k = separated
    return _choice(k, scores, path.solutions, reason)


def _candidates(allowed: range, rows: int, ranged: bool) -> tuple[range, int]:
    """The numbers that need no proof, and the largest number that is considered at all."""
    if ranged:
        return allowed, allowed.stop - 1
    most = allowed.stop - 1
    low = min(max(allowed.start, 2), most)
    affordable = max(rows // _ROWS_PER_USUAL_SEGMENT, min(rows // 2, USUAL_MAX_K // 2))
    high = min(max(min(USUAL_MAX_K, affordable), low), most)
    return range(low, high + 1), max(min(rows // _ROWS_PER_SEGMENT, _MAX_K, most), high)


def _scores(solutions: list[Solution], candidates: range) -> dict[int, float]:
    tried = solutions[candidates.start - 1 : candidates.stop - 1]
    scores = {each.k: each.silhouette * (1 + _SEPARATION_BONUS * float(each.separation.mean())) for each in tried}
    # Among many segments, one more or less hardly moves the silhouette. An elbow in the inertia settles it.
    for k in range(max(candidates.start, USUAL_MAX_K + 1), min(candidates.stop, len(solutions))):
        before, at, after = (solution.inertia for solution in solutions[k - 2 : k + 1])
        if before - at > at - after > 0:
            scores[k] *= 1 + _ELBOW_BONUS * min(math.log((before - at) / (at - after)), 1)
    return scores


def _many_segments(solutions: list[Solution], usual: range, top: int) -> int | None:
    """A k beyond the usual ones, if its silhouette is the best of all and its segments are mostly separated."""
    scores = _scores(solutions, range(usual.start, len(solutions) + 1))
    k = max(scores, key=scores.__getitem__)
    return k if usual.stop <= k <= top and solutions[k - 1].separation.mean() >= _MOSTLY_SEPARATED else None


def _with_learned_distance(
    plain: _Path,
    separated: int,
    rows: TrainingSample,
    learner: MetricLearner,
    usual: range,
    options: Options,
    rng: np.random.Generator,
) -> tuple[_Path, int]:
    """Look again for separated segments, which noise columns or copies may have hidden from the plain distance.

    Returns the path whose silhouettes count, and the largest separated k on either. Silhouettes under a learned
    distance are the less steady, so they count only where the plain distance has missed the groups altogether.
    """
    projection = learner.for_survey(rng)
    points = rows.imputed @ projection
    reach = min(usual.stop - 1 + _BEYOND, len(plain.solutions))
    solutions = engine.merge_path(points, rows.weights, rows.rounding.after(projection), (reach, reach), options, rng)
    learned = _Path(solutions, points)
    k = learned.largest_separated(usual)
    if k <= separated:
        return plain, separated
    missed = adjusted_rand_index(plain.labels(k), learned.labels(k), rows.weights) < _SAME_GROUPS
    return learned if missed else plain, k


def _choice(k: int, scores: dict[int, float], solutions: list[Solution], reason: str) -> Choice:
    others = sorted(scores.keys() - {k}, key=lambda other: -scores[other])
    if others and scores[others[0]] > _CLOSE * scores[k]:
        reason += f" It is a close call: k = {others[0]} is nearly as good."
    inertia = {each: solutions[each - 1].inertia for each in scores}
    return Choice(k, tuple(others[:3]), reason, scores, inertia, solutions[k - 1].centers)


def _no_choice(solutions: list[Solution], allowed: range) -> Choice:
    """There are fewer different rows than the least k."""
    k = len(solutions)
    return Choice(max(k, allowed.start), (), engine.only_copies(k), {}, {}, solutions[-1].centers)
