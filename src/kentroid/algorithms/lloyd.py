"""Lloyd's algorithm (Lloyd, 1982): assign each row to a centre, move each centre to the mean of its rows, repeat.

This is the only such loop in Kentroid. Training, the searches, choosing k, trimming and size limits all run on it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kentroid.algorithms.means import MeanFinder
from kentroid.core.types import Floats
from kentroid.sources.base import Source
from kentroid.tally import Tally, over_relaxed

# Successive over-relaxation: each centre goes this many times the way to its mean. Any factor under 2 still lowers the
# inertia. This one saved about a third of the iterations on benchmarks/search.py.
OVER_RELAXATION = 1.7


class LloydSettings(NamedTuple):
    max_iter: int = 300
    tol: float = 0.0  # as in scikit-learn: stop when the centres' squared shift is this small against the variance
    relocate: bool = True  # whether an empty cluster's centre moves to the farthest row
    relaxation: float = 1.0  # 1 for Lloyd's own steps, or `OVER_RELAXATION`


@dataclass(slots=True, eq=False)
class State:
    """Centres, and the result of assigning the rows to them."""

    centers: Floats  # (k, d)
    tally: Tally
    iteration: int = 0  # how many times the centres have moved
    gain: float = np.inf  # what the last move to the means took off the inertia, before any row changed cluster
    converged: bool = False
    labels_repeated: bool = False  # whether the run ended because no row switched, and not because of `tol`


class _Move(NamedTuple):
    centers: Floats  # (k, d)
    gain: float  # see `State`
    relocated: bool  # whether empty clusters are still being given rows
    within_tol: bool


def lloyd(source: Source, centers: Floats, settings: LloydSettings) -> Iterator[State]:
    """Yield the state after each assignment, starting from `centers` (k, d), until convergence or `max_iter`."""
    means = MeanFinder(source, settings.relocate)
    tally = source.sweep(centers)  # assign
    yield State(centers, tally)

    for iteration in range(1, settings.max_iter + 1):
        move = _move_centers(source, means, centers, tally, settings, iteration)  # move
        centers = move.centers
        tally = source.sweep(centers)  # assign again

        no_row_switched = not (tally.n_moved or move.relocated)
        within_tol = move.within_tol and not _has_new_empty_cluster(tally, settings)
        converged = no_row_switched or within_tol
        yield State(centers, tally, iteration, move.gain, converged, labels_repeated=converged and not within_tol)
        if converged:
            return


def converge(
    source: Source,
    centers: Floats,
    settings: LloydSettings,
    *,
    min_gain: float = 0.0,
    min_relative_gain: float = 0.0,
    stop: Callable[[State], bool] | None = None,
) -> State:
    """Run `lloyd` and return its last state. The source is left swept by that state's centres.

    The run also counts as converged once a move gains less than `min_gain`, or less than `min_relative_gain` times the
    first inertia. `stop` sees every state, and ends the run by returning true.
    """
    for state in lloyd(source, centers, settings):
        if stop is not None and stop(state):
            break
        if min_relative_gain and state.iteration == 0:
            min_gain = max(min_gain, min_relative_gain * source.approximate_inertia(state.centers, state.tally))
        if state.gain < min_gain:
            return replace(state, converged=True)
    return state


def scikit_learn_n_iter(state: State, max_iter: int) -> int:
    """`n_iter_` as scikit-learn counts it, which includes the iteration that finds that no row has switched."""
    return min(state.iteration + 1, max_iter) if state.labels_repeated else state.iteration


def _move_centers(
    source: Source, means: MeanFinder, centers: Floats, tally: Tally, settings: LloydSettings, iteration: int
) -> _Move:
    space = source.space
    moved, relocated = means.find(centers, tally)
    gain, squared_shift = tally.measure_step(centers, moved, space)
    within_tol = not relocated and _is_within_tol(squared_shift, source, centers, tally, settings.tol)
    # The first move is long, and overshooting it would throw centres out of their clusters.
    if settings.relaxation != 1 and iteration > 1 and space.metric.centers_are_means and not relocated:
        moved = over_relaxed(centers, moved, settings.relaxation)
    return _Move(moved, gain, relocated, within_tol)


def _is_within_tol(squared_shift: float, source: Source, centers: Floats, tally: Tally, tol: float) -> bool:
    """scikit-learn's test of the shift against the variance of the data, and the same test against that in clusters.

    A few far rows can inflate the variance of the data so much that the first test alone would stop at once.
    """
    space = source.space
    if squared_shift > tol * space.variance:
        return False
    if squared_shift == 0:
        return True
    variance_in_clusters = source.approximate_inertia(centers, tally) / (space.columns.weight * len(space.scale))
    return squared_shift <= tol * len(centers) * variance_in_clusters


def _has_new_empty_cluster(tally: Tally, settings: LloydSettings) -> bool:
    """Whether the last sweep may have emptied a cluster that another iteration would refill."""
    return settings.relocate and tally.n_moved > 0 and not tally.counts.all()
