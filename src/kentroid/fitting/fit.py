"""A table's fit: choose k and learn the distance on a sample, then cluster every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.options import MAX_CHOSEN_CLUSTERS
from kentroid.core.types import Floats
from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.engine import Choice, Options, Step
from kentroid.fitting import notes
from kentroid.fitting.centers import Centers
from kentroid.fitting.columns import ColumnSpec
from kentroid.fitting.loading import Batches, decoder, store_rows
from kentroid.fitting.metric import column_shares, learner_for
from kentroid.fitting.numbering import final_labels
from kentroid.fitting.sample import TrainingSample
from kentroid.fitting.selection import USUAL_MAX_K, choose_segments
from kentroid.fitting.storage import Resources


@dataclass(frozen=True, eq=False)
class TableFit:
    centers: Centers
    labels: Any  # labels[a:b] are those of the rows that the batches gave
    outliers: Any  # likewise the trimmed rows, or None
    inertia: float
    converged: bool
    history: tuple[Step, ...] | None  # with centres in encoded coordinates
    choice: Choice | None
    shares: Floats  # each column's share of the variance between the clusters
    decisions: tuple[Decision, ...]
    imputer: Centers | None = None  # the centres from which the engine's rows took their missing cells


def fit_table(
    batches: Batches,
    n_rows: int,
    sample: NDArray[Any],
    sample_weights: Floats | None,
    columns: Sequence[ColumnSpec],
    options: Options,
    resources: Resources,
    learn: bool,
    projection: Floats | None = None,
    repeated: bool = False,
) -> TableFit:
    """Cluster at most `n_rows` encoded rows, with NaN for missing cells, of which `sample` is a random part.

    The rows are `repeated` if a firm or customer has several of them.

    Each call of `batches` passes over the rows again. A row of zero weight is labelled, but moves no centre. Clusters
    are numbered by size and empty ones are dropped, unless the options give their numbers a meaning. A `projection`
    is that of an earlier fit, for use without `learn`.
    """
    rows = TrainingSample(sample, sample_weights, columns)
    if not len(rows):  # the few rows that have any weight escaped the sample
        rows = _weighted_rows(batches, len(sample), columns)
    rows = rows.trimmed(USUAL_MAX_K if options.automatic else int(options.n_clusters), options)
    # The sample is too small to choose among thousands of clusters, so the engine does that, on all the rows.
    engine_chooses = options.k_range is not None and options.k_range[-1] > MAX_CHOSEN_CLUSTERS
    learner = learner_for(rows, options) if learn and not engine_chooses else None
    choice = None
    if options.automatic and not engine_chooses:
        count, weight = _totals(batches) if options.limited else (n_rows, None)
        choice = choose_segments(rows, learner, engine.allowed_counts(count, options, weight), options, repeated)
        options = replace(options, n_clusters=choice.k)
    if learner and int(options.n_clusters) > 1:
        projection = learner.for_clusters(int(options.n_clusters), options.generator())

    stored = store_rows(batches, n_rows, rows, projection, options, resources)
    decode = decoder(rows, projection)
    fit = stored.buffer.fit(_projected(options, projection, decode))
    centers = Centers(decode(fit.model.centers), projection, options.metric, fit.model.scale)
    centers, labels, sizes, order = final_labels(batches, stored, fit, centers, options)
    centers = centers.with_variance_of(rows.points, rows.weights)

    choice = choice or fit.choice
    choice = choice and replace(choice, centers=centers.values)
    history = fit.history and tuple(replace(step, centers=decode(step.centers)[order]) for step in fit.history)
    scaled = centers.values if centers.scale is None else centers.values * centers.scale
    shares = column_shares(scaled, sizes, projection, columns)
    decisions = (
        *notes.learned_distance(projection if learner else None),
        *notes.missing_cells(stored.incomplete),
        *notes.empty_segments(len(fit.model.centers), len(order)),
        *notes.dominant_column(rows, centers, columns, shares),
    )
    return TableFit(
        centers=centers,
        labels=labels,
        outliers=fit.outliers,
        inertia=fit.inertia,
        converged=fit.converged,
        history=history,
        choice=choice,
        shares=shares,
        decisions=decisions,
        imputer=stored.imputer,
    )


def _totals(batches: Batches) -> tuple[int, float]:
    """The number of rows and their total weight."""
    sizes = [(len(points), len(points) if weights is None else weights.sum()) for points, weights in batches()]
    return sum(count for count, _ in sizes), float(sum(weight for _, weight in sizes))


def _weighted_rows(batches: Batches, most: int, columns: Sequence[ColumnSpec]) -> TrainingSample:
    found = [TrainingSample(points, weights, columns) for points, weights in batches()]
    if not any(map(len, found)):
        raise OptionError("There is nothing to cluster: no usable row has any weight.", Remedy("weigh rows", "weights"))
    return TrainingSample(np.concatenate([part.points[:most] for part in found])[:most], None, columns)


def _projected(options: Options, projection: Floats | None, decode: Callable[[Floats], Floats]) -> Options:
    """The options for the engine, which sees only projected rows."""
    if projection is None:
        return options
    if options.given_centers and not callable(options.init):
        options = replace(options, init=np.asarray(options.init, np.float64) @ projection)
    if callback := options.callback:
        options = replace(options, callback=lambda step: callback(replace(step, centers=decode(step.centers))))
    return options
