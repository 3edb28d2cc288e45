"""How many clusters the rows hold."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from kentroid.core.options import MAX_CHOSEN_CLUSTERS, Options
from kentroid.core.types import Floats
from kentroid.selection.many import RESOLUTION, search_range
from kentroid.selection.merge_path import DEFAULT_MAX_K, MergePath, PathLevel, rows_for_path
from kentroid.selection.scores import FEW_CLUSTERS, ONE_CLUSTER, elbows, log_falls, score_path
from kentroid.sources.base import MemorySource, Source
from kentroid.sources.rules import NEAREST

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_RUNNERS_UP = 3
_CENTER_CELLS = 1 << 22  # past this many values in a set of centres, very wide rows are searched only half as far
_ELBOW_SPAN = 2  # it takes this many more solutions to see an elbow
_OVERSHOOT = 0.25
_ROWS_PER_CLUSTER = 4  # at the default cap
_CLOSE = 0.75  # a smaller lead is a close call
_SHARP_ELBOW = math.log(2)


@dataclass(frozen=True, eq=False)
class Choice:
    """A number of clusters, and the evidence for it."""

    k: int
    runners_up: tuple[int, ...]  # the next best values of k, best first
    reason: str  # in plain words, with any doubt
    scores: dict[int, float] = field(repr=False)  # for each k that was considered; higher is better
    inertia: dict[int, float] = field(repr=False)  # for the same k; estimated, if the rows were sampled
    centers: Floats = field(repr=False)  # (k, d), in original units

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each k's score and inertia."""
        from kentroid.views.evidence import draw_evidence

        return draw_evidence(self, ax)


def choose(source: Source, options: Options, rng: np.random.Generator, k_max: int | None = None) -> Choice:
    """Choose k for an opened source: within the options' range, or else from 1 to `k_max`."""
    low, k_max = (options.k_range[0], options.k_range[-1]) if options.k_range else (1, k_max)
    limit = min(k_max or 0, source.space.columns.n_rows)
    if limit > MAX_CHOSEN_CLUSTERS:
        return _choose_among_many(source, low, limit, rng)

    rows = rows_for_path(source, limit, options, rng)
    n = int(np.count_nonzero(rows.row_weights()))
    cap = min(k_max or _default_cap(n, len(rows.space.scale)), n)
    solutions = _path_past(cap, rows, n, rng, every_k=k_max is not None)
    if len(solutions) < low:
        padded = np.resize(solutions[-1].centers, (low, len(rows.space.scale)))
        return Choice(low, (), only_copies(len(solutions)), {}, {}, padded)

    high = cap
    if k_max is None and solutions[-1].inertia:
        high = min(cap, max(len(solutions) - _ELBOW_SPAN, 1))
    scores = dict(enumerate(score_path(solutions, source.space, n)[low - 1 : high], low))
    k, *others = sorted(scores, key=lambda each: -scores[each])
    runners_up = [other for other in others if other > 1 or scores[k] - scores[1] < _CLOSE]
    inertia = {each: source.metric.loss(solutions[each - 1].inertia) for each in scores}
    reason = _reason(solutions[k - 1], scores, others)
    if others and solutions[k - 1].inertia and k > 1:
        reason += _doubt_about_cap(k, max(scores), cap, solutions, n)
    return Choice(k, tuple(runners_up[:MAX_RUNNERS_UP]), reason, scores, inertia, solutions[k - 1].centers)


def _path_past(cap: int, rows: MemorySource, n: int, rng: np.random.Generator, every_k: bool) -> list[PathLevel]:
    """A merge path that starts beyond the `cap`, so that the first merges can repair the initial fit."""
    start = min(cap + max(int(cap * _OVERSHOOT), _ELBOW_SPAN), n)
    solutions = MergePath(rows, rng).solutions(start if every_k else FEW_CLUSTERS + _ELBOW_SPAN, start)
    rows.use(NEAREST)  # frees the bounds
    return solutions


def _choose_among_many(source: Source, low: int, high: int, rng: np.random.Generator) -> Choice:
    if low > high:
        reason = f"There are only {high:,} rows."
        return Choice(low, (), reason, {}, {}, np.resize(source.space.columns.mean, (low, len(source.space.scale))))
    k, centers, scores, inertia = search_range(source, max(low, 2), high, rng)
    reason = f"Of {len(scores)} numbers tried from {min(scores):,} to {high:,}, {k:,} has the best silhouette."
    if len(scores) > 1 and k in (low, high):
        reason += " That is the end of the range, so the rows may hold no natural number of clusters within it."
    elif RESOLUTION * k > 1:
        reason += f" Numbers within {RESOLUTION:.0%} of it were not all tried."
    runners_up = sorted(scores.keys() - {k}, key=lambda each: -scores[each])[:MAX_RUNNERS_UP]
    return Choice(k, tuple(runners_up), reason, scores, inertia, centers)


def only_copies(count: int) -> str:
    return "The rows are all alike." if count == 1 else f"The rows are copies of just {count} different ones."


def close_call(runner_up: int) -> str:
    return f" It is a close call: k = {runner_up} is nearly as good."


def _default_cap(n: int, d: int) -> int:
    """The largest k to look for: one for every four rows, but a few even among few rows."""
    reach = min(max(_CENTER_CELLS // d, DEFAULT_MAX_K // 2), DEFAULT_MAX_K)
    return max(min(n // _ROWS_PER_CLUSTER, reach), min(n // 2, FEW_CLUSTERS), 1)


def _reason(chosen: PathLevel, scores: dict[int, float], others: list[int]) -> str:
    k = chosen.k
    if not chosen.inertia:
        return only_copies(k)
    if not others:
        return "No other number was tried: that takes at least 4 rows, and room for more than one k."
    if k == 1:
        return (
            "The rows form one group: no way to divide them leaves clear gaps. "
            f"If you need slices all the same, k = {others[0]} fits best."
        )
    weakly = ", though weakly" if scores[k] < ONE_CLUSTER else ""
    reason = f"Of the numbers from {min(scores)} to {max(scores)}, {k} scores best{weakly}."
    if scores[k] - scores[others[0]] < _CLOSE:
        reason += close_call(others[0])
    return reason


def _doubt_about_cap(k: int, high: int, cap: int, solutions: list[PathLevel], n: int) -> str:
    """A sentence if the rows may hold more clusters than were tried.

    Scores that are still climbing are uneven, so the best of them can lie well short of the cap. It has no elbow.
    """
    still_climbing = high == cap and k > max(cap / 2, FEW_CLUSTERS)
    if k == high or (still_climbing and elbows(log_falls(solutions, n))[k - 2] < _SHARP_ELBOW):
        return f" The search reached its cap of {high}, so there may be more clusters: try a higher k_max or range."
    return ""
