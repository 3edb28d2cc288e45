"""The score of each k on a merge path, in units of one separated cluster.

This is Kentroid's own heuristic. A cluster is separated if the density of rows has a valley between it and each of its
neighbours, as `separation.py` tests; it scores from -1 (no valley) to 1. A k scores the sum over its clusters, plus a
bonus where the inertia has an elbow. The constants were tuned on the data of benchmarks/choosing.py.
"""

import math

import numpy as np

from kentroid.core.space import Space
from kentroid.core.types import Floats
from kentroid.selection.merge_path import PathLevel

FEW_CLUSTERS = 12
ONE_CLUSTER = 1.95  # the score of k = 1, which two separated clusters just beat
_ONE_CLUSTER_IF_LINKED = 0.3  # the same, where several columns divide the rows in the same way
_LINKED = 1.4  # times the variance that one cut could explain if the columns were independent
_SMALL_SHARE = 0.2  # of the rows; a cut that takes off less may only have found a tail

_ZERO_INERTIA = 1e-12  # the share of the first inertia that stands in for zero under the logarithm
_LEAST_FALL = 1e-4  # keeps the ratio of two falls finite
_ELBOW_BONUS = 1.6  # where the fall of the log inertia slows by a factor of e
_MAX_ELBOW = 3.0
_MAX_LEAD = 0.8  # over k; so an elbow makes up for doubt, but never outweighs one more separated cluster
_VALLEY_FOR_ELBOW = 0.4, 0.85  # the separation at which the best valley starts to support an elbow, and does so fully
_ELBOW_IF_UNDECIDED = 0.6  # the share of an elbow that counts when the mean separation is 0
_FIRST_FEW = 3  # separated clusters, that count even when most others are not separated
_MOST = 0.6  # the mean separation from which further clusters start to count
_ELBOW_AS_SEPARATION = 0.3  # what a unit of elbow adds to that mean


def log_falls(solutions: list[PathLevel], n_rows: int) -> Floats:
    """How far the log inertia falls on the way to each k from 2."""
    inertia = np.array([solution.inertia for solution in solutions])
    falls: Floats = np.maximum(-np.diff(np.log(inertia + (_ZERO_INERTIA * inertia[0] or 1))), _LEAST_FALL)
    if n_rows > 2 and len(solutions) == n_rows:  # a cluster for each row always ends at zero
        falls[-1] = falls[-2]
    return falls


def elbows(falls: Floats) -> Floats:
    """For each k from 2, the log of how many times greater the fall to it is than either of the next two."""
    after = np.append(falls, [falls[-1:]] * 2)
    before = falls.copy()
    before[FEW_CLUSTERS:] = np.minimum(falls[FEW_CLUSTERS:], falls[FEW_CLUSTERS - 1 : -1])  # one fall may be luck
    return np.asarray(np.log(before / np.maximum(after[1:-1], after[2:])).clip(0, _MAX_ELBOW))


def score_path(solutions: list[PathLevel], space: Space, n_rows: int) -> list[float]:
    """The score of each k from 1."""
    falls = log_falls(solutions, n_rows)
    linked = _columns_are_linked(solutions, space, n_rows)
    scores = [_ONE_CLUSTER_IF_LINKED if linked else ONE_CLUSTER]
    for solution, fall, elbow in zip(solutions[1:], falls.tolist(), elbows(falls).tolist(), strict=True):
        scores.append(_score(solution, fall, elbow, linked))
    if not solutions[-1].inertia and len(solutions) <= min(FEW_CLUSTERS, n_rows / 2):  # the rows are copies of a few
        scores[-1] = max(scores) + 1
    return scores


def _score(solution: PathLevel, fall: float, elbow: float, linked: bool) -> float:
    separation = sorted(solution.separation.tolist())
    best_valley = separation[-2]  # a valley has two sides
    mean = sum(separation) / solution.k
    elbow *= _not_a_tail(solution, best_valley) * _not_a_box(solution.k, fall, mean, best_valley, linked)
    return float(min(_counted_separation(solution.k, mean, elbow) + _ELBOW_BONUS * elbow, solution.k + _MAX_LEAD))


def _not_a_tail(solution: PathLevel, best_valley: float) -> float:
    """From 0 to 1. Taking a few stray rows off a heavy tail makes an elbow that is no sign of clusters."""
    return _clipped(max(_outside_largest(solution) / _SMALL_SHARE, best_valley))


def _not_a_box(k: int, fall: float, mean: float, best_valley: float, linked: bool) -> float:
    """From 0 to 1. Cutting an evenly filled box into cubes makes an elbow too.

    So an elbow needs a valley or linked columns, or else a steeper fall than any box gives. The steepest is that of a
    line, whose inertia goes as 1 / k^2.
    """
    by_valleys = _ELBOW_IF_UNDECIDED * (1 + mean)
    if not linked:
        low, high = _VALLEY_FOR_ELBOW
        by_valleys = min(by_valleys, (best_valley - low) / (high - low))
    by_steepness = fall / (2 * math.log(k / (k - 1))) - 1
    return _clipped(max(by_valleys, by_steepness))


def _counted_separation(k: int, mean: float, elbow: float) -> float:
    """The sum of the clusters' separation, where only the first few count unless most clusters are separated.

    Rows that form clumps at every scale have some separated clusters at any k. An elbow shows that this k is special.
    """
    total = k * mean
    first_few = min(total, _FIRST_FEW * _clipped(2 * mean))
    share_of_rest = _clipped((mean + _ELBOW_AS_SEPARATION * elbow - _MOST) / (1 - _MOST))
    return first_few + share_of_rest * (total - first_few)


def _clipped(value: float) -> float:
    return min(max(value, 0), 1)


def _outside_largest(solution: PathLevel) -> float:
    return float(1 - solution.weights.max() / solution.weights.sum())


def _columns_are_linked(solutions: list[PathLevel], space: Space, n_rows: int) -> bool:
    """Whether two large halves explain more than they could if the columns were independent."""
    if len(solutions) < 2 or _outside_largest(solutions[1]) < _SMALL_SHARE:
        return False
    scatter = space.columns.scatter * space.scale * space.scale
    by_chance = (np.sqrt(scatter.max()) + np.sqrt(scatter.sum() / n_rows)) ** 2  # bounds the largest sample eigenvalue
    return bool(solutions[0].inertia - solutions[1].inertia > _LINKED * by_chance)
