"""How many clusters the rows hold."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from kentroid.algorithms.seeding import rough_centers
from kentroid.core.options import Options, require
from kentroid.core.space import Space
from kentroid.core.types import Floats
from kentroid.selection.merge_path import Level, MergePath
from kentroid.sources.base import Source
from kentroid.sources.rules import NEAREST

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST = 500  # the greatest `k_max`
_FEW, _FAR = 12, 128  # how far to look by default: at least, if there are two rows for each; and at most
_CELLS = 1 << 22  # in a set of centres, past which very wide rows are searched only half as far
_GUIDE_CLUSTERS = 16  # rough centres by which the sample is drawn

# Scores, in units of one cluster that stands apart.
_ONE = 1.95  # that of k=1: two clear clusters just beat it
_ONE_IF_LINKED = 0.3  # the same, where several columns divide the rows in the same way
_ELBOW = 1.6  # for an elbow where the inertia's fall slows e times
_CLOSE = 0.75  # a lead under this is unsure


@dataclass(frozen=True, eq=False)
class Choice:
    """A number of clusters, and the evidence for it."""

    k: int
    runners_up: tuple[int, ...]  # the next best, best first
    reason: str  # in plain words, with any doubt
    scores: dict[int, float] = field(repr=False)  # for each k from 1; higher is better
    inertia: dict[int, float] = field(repr=False)  # for the same k; estimated, if the rows were sampled
    centers: Floats = field(repr=False)  # (k, d), in original units

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each k's score and inertia."""
        from kentroid.views.evidence import draw_evidence

        return draw_evidence(self, ax)


def choose(source: Source, options: Options, rng: np.random.Generator, k_max: int | None = None) -> Choice:
    """Choose k for an opened source."""
    reach = min(k_max or 0, source.space.columns.n_rows)
    require(reach <= _MOST, "k_max", k_max, f"at most {_MOST}; for more clusters, compare a few fits by their inertia")
    size = max(options.resolved_effort.rows_to_choose_k, 40 * reach)
    rows = source.sample_if_large(size, _FAR, rng, 4 / 3, lambda: rough_centers(source, _GUIDE_CLUSTERS, size, rng))
    n = int(np.count_nonzero(rows.row_weights()))
    far = min(max(_CELLS // len(rows.space.scale), _FAR // 2), _FAR)
    top = min(k_max or max(min(n // 4, far), min(n // 2, _FEW), 1), n)
    levels = MergePath(rows, rng).levels(min(top + max(top // 4, 2), n), skipping=k_max is None)
    rows.use(NEAREST)  # frees the bounds
    if k_max is None and levels[-1].inertia:
        top = min(top, max(len(levels) - 2, 1))  # an elbow takes two more to see
    scores = _scores(levels, source.space, n)[:top]
    k, *others = (np.argsort(-scores, kind="stable") + 1).tolist()
    return Choice(
        k,
        tuple(other for other in others if other > 1 or scores[k - 1] - scores[0] < _CLOSE)[:3],
        _reason(levels[k - 1], scores, others),
        dict(enumerate(scores.tolist(), 1)),
        {level.k: source.metric.loss(level.inertia) for level in levels[:top]},
        levels[k - 1].centers,
    )


def _scores(levels: list[Level], space: Space, n: int) -> Floats:
    """For each k: the clusters that stand apart, less those that do not, plus the sharpness of the inertia's elbow."""
    inertia = np.array([level.inertia for level in levels])
    falls = np.maximum(-np.diff(np.log(inertia + (1e-12 * inertia[0] or 1))), 1e-4)
    if len(levels) == n > 2:  # a cluster for each row always ends at nothing
        falls[-1] = falls[-2]
    later = np.append(falls, [falls[-1:]] * 2)
    earlier = np.append(
        falls[:_FEW], np.minimum(falls[_FEW:], falls[_FEW - 1 : -1])
    )  # among many, one fall may be luck
    elbows = np.log(earlier / np.maximum(later[1:-1], later[2:])).clip(0, 3).tolist()
    scores = [_ONE_IF_LINKED if _linked(levels, space, n) else _ONE, *map(_score, levels[1:], falls.tolist(), elbows)]
    if not levels[-1].inertia and len(levels) <= min(_FEW, n / 2):  # the rows are copies of a few
        scores[-1] = max(scores) + 1
    return np.array(scores)


def _score(level: Level, fall: float, elbow: float) -> float:
    k, standing = level.k, sorted(level.standing.tolist())
    apart = sum(standing)
    # Two kinds of elbow are no sign of clusters: taking a few stray rows off a heavy tail, and cutting an evenly
    # filled box into cubes. The second never lowers the inertia faster than cutting up a line does.
    elbow *= _share(max(5 * _outside_largest(level), standing[-2]))
    elbow *= _share(max(0.6 + 0.6 * apart / k, fall / (2 * math.log(k / (k - 1))) - 1))
    # Rows that are lumpy at every scale have some clusters apart at any k. A large k needs most of them, or an elbow.
    doubted = max(apart - min(3, 6 * max(apart, 0) / k), 0)
    score = apart - doubted * _share((1 - apart / k - 0.3 * elbow) / 0.4) + _ELBOW * elbow
    return min(score, k + 0.8)  # an elbow makes up for doubt, but never outweighs one more clear cluster


def _share(value: float) -> float:
    return min(max(value, 0), 1)


def _outside_largest(level: Level) -> float:
    return float(1 - level.weights.max() / level.weights.sum())


def _linked(levels: list[Level], space: Space, n: int) -> bool:
    """Whether two large halves explain more than they could if the columns had nothing to do with each other."""
    if len(levels) < 2 or _outside_largest(levels[1]) < 0.2:
        return False
    scatter = space.columns.scatter * space.scale * space.scale
    by_chance = (np.sqrt(scatter.max()) + np.sqrt(scatter.sum() / n)) ** 2  # the main axis of independent columns
    return bool(levels[0].inertia - levels[1].inertia > 1.4 * by_chance)


def _reason(chosen: Level, scores: Floats, others: list[int]) -> str:
    k = chosen.k
    if not chosen.inertia:
        return "The rows are all alike." if k == 1 else f"The rows are copies of just {k} different ones."
    if not others:
        return "No other number was tried: that takes at least 4 rows, and a k_max over 1."
    if k == 1:
        return (
            "The rows form one group: no way to divide them leaves clear gaps. "
            f"If you need slices all the same, k = {others[0]} fits best."
        )
    weak = ", though weakly" if scores[k - 1] < _ONE else ""
    reason = f"Of the numbers from 1 to {len(scores)}, {k} scores best{weak}."
    if scores[k - 1] - scores[others[0] - 1] < _CLOSE:
        reason += f" It is a close call: k = {others[0]} is nearly as good."
    if k == len(scores):
        reason += " No larger number was tried, so there may be more."
    return reason
