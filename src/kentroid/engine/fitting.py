"""A whole fit, in four stages: seed, converge, search and finish.

The stages are the same for every effort and constraint. A `Strategy` says how to do the first three.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kentroid.algorithms.approximate import ApproximateStrategy
from kentroid.algorithms.exact_1d import optimal_centers
from kentroid.algorithms.initialization import initial_centers
from kentroid.algorithms.lloyd import State, scikit_learn_n_iter
from kentroid.algorithms.solution import INERTIA_ROUNDING
from kentroid.algorithms.strategies import KnownOptimumStrategy, Strategy
from kentroid.constraints.sizes.limits import feasible_counts
from kentroid.constraints.sizes.strategy import SizeLimitedStrategy, rule_for
from kentroid.constraints.trim.pilot import check_enough_rows, pilot_points, start_trimming
from kentroid.core.options import Options
from kentroid.core.steps import Step
from kentroid.core.types import Floats, Indices
from kentroid.engine.automatic import choose_within_constraints
from kentroid.engine.history import StepRecorder
from kentroid.errors import FitWarning
from kentroid.inputs.arrays import check_row_count
from kentroid.model import Model
from kentroid.selection.choose_k import Choice
from kentroid.sources.base import MemorySource, Source
from kentroid.sources.opening import source_for
from kentroid.tally import Tally

_COMPARED_DIGITS = 9  # of the inertias before and after the search
_MIN_SEARCH_GAIN = 10.0 ** (1 - _COMPARED_DIGITS)  # as a share of the inertia
_MAX_RENUMBERINGS = 3  # renumbering can tip ties and so change the sizes again; this stops a cycle


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of a fit."""

    model: Model
    labels: Any  # (n,) int32: an array, or for rows on disk or in Dask an object that is sliced like one
    inertia: float
    n_iter: int  # of the run before the search, as scikit-learn counts them
    converged: bool
    history: tuple[Step, ...] | None
    outliers: Any = None  # a boolean array (n,), with `trim`
    choice: Choice | None = None  # with an automatic k
    weights: Floats | None = None  # (k,), the total weight of each cluster
    dtype: Any = np.float64  # of the rows
    sample: Any = None  # if a `sample_size` was asked for, a copy of about that many rows, and their weights


def fit(
    X: Any, options: Options, weights: Any = None, warning: type[Warning] | None = FitWarning, sample_size: int = 0
) -> Fit:
    """Cluster the rows of `X` (n, d), with `weights` (n,). See `source_for` for the kinds of input."""
    with source_for(X, weights, options) as (source, read_labels):
        _check_size_limits(source, options)
        if not source.is_open:
            source.open(options.standardize)
        rng = options.generator()
        choice = choose_within_constraints(source, options, rng) if options.automatic else None
        k = choice.k if choice else int(options.n_clusters)
        strategy = _strategy_for(source, k, options, rng)
        recorder = StepRecorder(source, options)

        suggested = choice.centers if choice and options.uses_kmeans_plusplus else None
        state = _seed_and_converge(strategy, recorder, suggested)
        n_iter = scikit_learn_n_iter(state, options.max_iter)
        state = _search(strategy, recorder, state)
        order, centers, tally = _finish(
            source, state, renumber=not (options.given_centers or source.rule.keeps_numbering)
        )

        if warning is not None and (not recorder.stopped or state.converged):
            _warn_if_unfinished(state, tally, options, warning)
        converged = state.converged
        del state  # its centres and sums are large when k is
        inertia = source.metric.loss(source.inertia(centers))
        seeded = suggested is None and strategy.starts_from_kmeans_plusplus
        return Fit(
            model=Model(centers, source.space.scale if options.standardize else None, options.metric),
            labels=read_labels(),
            inertia=inertia,
            n_iter=n_iter,
            converged=converged,
            history=recorder.history(order, centers, inertia, seeded),
            outliers=source.outliers(),
            choice=choice,
            weights=tally.weights,
            dtype=source.dtype,
            sample=source.evenly_spaced_rows(sample_size) if sample_size else None,
        )


def _check_size_limits(source: Source, options: Options) -> None:
    """Refuse limits that these rows cannot meet, before any row is read."""
    if not options.limited:
        return
    if not isinstance(source, MemorySource):
        options.check_streamable()
    elif options.automatic:
        feasible_counts(source.n_rows, options, float(source.row_weights().sum()))
    else:
        rule_for(source, int(options.n_clusters), options)


def _strategy_for(source: Source, k: int, options: Options, rng: np.random.Generator) -> Strategy:
    """Put the source under the options' constraints, and pick the strategy that suits them and the effort."""
    check_row_count(source.n_rows, k)
    if options.trim:
        check_enough_rows(source, k, options.trim)
        if options.given_centers:
            pilots = initial_centers(source, k, options.init, rng)
        else:
            pilots = pilot_points(source, k, options.trim, rng)
        start_trimming(source, options.trim, pilots)
    if options.limited:
        assert isinstance(source, MemorySource)
        return SizeLimitedStrategy(source, k, options, rng)

    effort = options.resolved_effort
    if effort.training:
        return ApproximateStrategy(source, k, options, rng)
    if effort.exact_1d and not (options.trim or options.given_centers):
        optimum = optimal_centers(source, k)
        if optimum is not None:
            return KnownOptimumStrategy(source, optimum, options, rng)
    return Strategy(source, k, options, rng)


def _seed_and_converge(strategy: Strategy, recorder: StepRecorder, suggested: Floats | None) -> State:
    """Run from each start, and return the best result. The source is left swept by its centres."""
    show = recorder.show if recorder.is_active else None
    best = strategy.run(suggested, show)
    if strategy.n_starts == 1:
        return best
    lowest = strategy.source.inertia(best.centers)
    best_steps = recorder.steps
    for _ in range(strategy.n_starts - 1):
        if recorder.stopped:
            break
        state = strategy.run(None, show)
        inertia = strategy.source.inertia(state.centers)
        if inertia < lowest * (1 - INERTIA_ROUNDING):
            best = state
            lowest = inertia
            best_steps = recorder.steps
    return _restore(strategy.source, recorder, best, best_steps)


def _search(strategy: Strategy, recorder: StepRecorder, plain: State) -> State:
    """Search from the plain fit if the effort asks for it, and return the better of the two."""
    source = strategy.source
    effort = strategy.effort.search
    if effort is None or strategy.k == 1 or recorder.stopped or not plain.converged:
        return plain
    plain_inertia = source.approximate_inertia(plain.centers, plain.tally, _COMPARED_DIGITS)
    if plain_inertia == 0:
        return plain

    plain_steps = list(recorder.steps)
    candidate = strategy.search(plain, effort, recorder.show_improvement if recorder.is_active else None)
    if recorder.stopped:
        return State(recorder.last_centers, source.sweep(recorder.last_centers))
    if candidate is not None:
        inertia = source.approximate_inertia(candidate.centers, candidate.tally, _COMPARED_DIGITS)
        if inertia < plain_inertia * (1 - _MIN_SEARCH_GAIN):
            recorder.show_result_of_search(candidate.centers)
            return candidate
    return _restore(source, recorder, plain, plain_steps)


def _restore(source: Source, recorder: StepRecorder, state: State, steps: list[Step]) -> State:
    """Take the source and the history back to an earlier state."""
    state = replace(state, tally=source.tally_for(state.centers))
    recorder.rewind(steps, state.centers)
    return state


def _finish(source: Source, state: State, renumber: bool) -> tuple[Indices, Floats, Tally]:
    """Round the centres to the rows' precision, and number them by size. Either can tip a tie, so each is swept again.

    Returns each cluster's old number (k,), the final centres (k, d), and their tally.
    """
    centers = source.rounded(state.centers)
    tally = state.tally
    if centers is not state.centers and not np.array_equal(centers, state.centers):
        tally = source.sweep(centers)
    order = np.arange(len(centers))
    for _ in range(_MAX_RENUMBERINGS):
        if not renumber or (tally.weights[:-1] >= tally.weights[1:]).all():
            break
        by_size = np.argsort(-tally.weights, kind="stable")
        order = order[by_size]
        centers = centers[by_size]
        source.reindex(by_size)
        tally = source.sweep(centers)
    return order, centers, tally


def _warn_if_unfinished(state: State, tally: Tally, options: Options, warning: type[Warning]) -> None:
    k = len(tally.counts)
    n_used = np.count_nonzero(tally.counts)
    if not state.converged:
        message = f"The fit reached max_iter={options.max_iter} before it converged. Raise max_iter to let it finish."
    elif n_used < k and options.empty == "relocate":
        message = (
            f"Number of distinct clusters ({n_used}) found smaller than n_clusters ({k}). Possibly due to duplicate "
            f"points in X. Ask for {n_used} or fewer."
        )
    else:
        return
    warnings.warn(message, warning, stacklevel=4)  # the line that called `KMeans.fit`
