"""A whole fit: look at the columns, seed, run the loop, search, and number the clusters."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.blocks.parts import thread_count
from kentroid.core.loop import State
from kentroid.core.options import Options
from kentroid.core.steps import Step
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices
from kentroid.engine.assigning import choose_within, refuse_misfits, ruled
from kentroid.engine.balancing import LimitedCourse
from kentroid.engine.choosing import Choice
from kentroid.engine.course import Course
from kentroid.engine.inputs import as_matrix, as_weights
from kentroid.engine.model import Model
from kentroid.engine.watching import Watcher
from kentroid.errors import FitWarning, InputError
from kentroid.sources.base import Memory, Source
from kentroid.sources.store import RowStore


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    labels: Any  # (n,) int32, as the source gives them
    inertia: float
    n_iter: int
    converged: bool
    history: tuple[Step, ...] | None
    outliers: Any = None
    choice: Choice | None = None
    weights: Floats | None = None  # (k,), of each cluster's rows


def fit(X: Any, options: Options, weights: Any = None, warning: type[Warning] = FitWarning) -> Fit:
    """Cluster the rows of a matrix, or of a `Source`, which then carries its own weights."""
    if isinstance(X, RowStore):
        options.check_streamable()
        with X.source(options.metric == "cosine", options.n_jobs) as stored:
            return fit(stored, options, warning=warning)
    if not isinstance(X, Source):
        X = as_matrix(X)
        X = Memory(X, as_weights(weights, X.shape[0]), options.metric == "cosine", thread_count(options.n_jobs))
    source: Source = X
    refuse_misfits(source, options)
    source.open(options.standardize)
    rng = options.generator()
    choice = choose_within(source, options, rng) if options.automatic else None
    k, whole = choice.k if choice else int(options.n_clusters), source.whole()
    rows = whole.block.n if whole else source.space.summary.rows
    if k > rows:
        raise InputError(f"n_samples={rows} should be >= n_clusters={k}. Ask for fewer clusters, or give more rows.")

    source = ruled(source, k, options, rng)
    watcher, course = Watcher(source, options), LimitedCourse if options.limited else Course
    state = course(source, k, options, rng, watcher).run(choice.centers if choice else None)

    order, centers, tally = _finish(source, state, renumber=not (options.given_centers or source.numbered))
    _warn(state, tally, options, watcher.stopped, warning)
    inertia = source.inertia(centers) / (2 if source.cosine else 1)
    model = Model(centers, source.space.scale if options.standardize else None, options.metric)
    history = watcher.history(order, centers, inertia)
    labels, outliers, weights = source.labels(), source.outliers(), tally.weights.copy()
    return Fit(model, labels, inertia, state.iteration, state.converged, history, outliers, choice, weights)


def _finish(source: Source, state: State, renumber: bool) -> tuple[Indices, Floats, Tally]:
    """Round the centres as the rows are rounded, and number them by size. Either can tip a tie, so sweep again."""
    centers, tally, order = source.rounded(state.centers), state.tally, np.arange(len(state.centers))
    if centers is not state.centers and not np.array_equal(centers, state.centers):
        tally = source.sweep(centers)
    for _ in range(3 if renumber else 0):
        if (tally.weights[:-1] >= tally.weights[1:]).all():
            break
        by_size = np.argsort(-tally.weights, kind="stable")
        order, centers = order[by_size], centers[by_size]
        source.rearrange(by_size)
        tally = source.sweep(centers)
    return order, centers, tally


def _warn(state: State, tally: Tally, options: Options, stopped: bool, warning: type[Warning]) -> None:
    k, used = len(tally.counts), np.count_nonzero(tally.counts)
    if not (state.converged or stopped):
        message = f"The fit reached max_iter={options.max_iter} before it converged. Raise max_iter to let it finish."
        warnings.warn(message, warning, stacklevel=4)
    elif used < k and state.converged and options.empty == "relocate":
        message = (
            f"Number of distinct clusters ({used}) found smaller than n_clusters ({k}). Possibly due to duplicate "
            f"points in X. Ask for {used} or fewer."
        )
        warnings.warn(message, warning, stacklevel=4)
