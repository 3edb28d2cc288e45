"""A table's fit: choose k and learn the distance on a sample, then cluster every row."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.types import Floats, Indices, Ints
from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.engine import Choice, Options, Step
from kentroid.fitting import notes
from kentroid.fitting.centers import Centers, incomplete_rows
from kentroid.fitting.columns import ColumnSpec
from kentroid.fitting.metric import column_shares, learner_for
from kentroid.fitting.missing import refine_on_present_cells
from kentroid.fitting.moments import cluster_means
from kentroid.fitting.sample import TrainingSample, fit_quietly, sample_options
from kentroid.fitting.selection import USUAL_MAX_K, choose_segments
from kentroid.fitting.storage import Resources, RowBuffer
from kentroid.text import counted

Batches = Callable[[], Iterable[tuple[NDArray[Any], Floats | None]]]

_LABELS_AT_A_TIME = 1 << 22
_RENUMBERINGS = 3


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

    Each call of `batches` passes over the rows again. A row of zero weight is labelled, but moves no centre. Clusters
    are numbered by size and empty ones are dropped, unless the options give their numbers a meaning. A `projection`
    is that of an earlier fit, for use without `learn`.
    """
    rows = TrainingSample(sample, sample_weights, columns)
    if not len(rows):  # the few rows that have any weight escaped the sample
        rows = _weighted_rows(batches, len(sample), columns)
    rows = rows.trimmed(USUAL_MAX_K if options.automatic else int(options.n_clusters), options)
    learner = learner_for(rows, options) if learn else None
    choice = None
    if options.automatic:
        count, weight = _totals(batches) if options.limited else (n_rows, None)
        choice = choose_segments(rows, learner, engine.allowed_counts(count, options, weight), options, repeated)
        options = replace(options, n_clusters=choice.k)
    k = int(options.n_clusters)
    if learner and k > 1:
        projection = learner.for_clusters(k, options.generator())

    stored = _store(batches, n_rows, rows, projection, options, resources)
    decode = _decoder(rows, projection)
    fit = stored.buffer.fit(_projected(options, projection, decode))
    centers = Centers(decode(fit.model.centers), projection, options.metric, fit.model.scale)
    centers, labels, sizes, order = _final_labels(batches, stored, fit, centers, options)
    centers = centers.with_variance_of(rows.points, rows.weights)

    choice = choice and replace(choice, centers=centers.values)
    history = fit.history and tuple(replace(step, centers=decode(step.centers)[order]) for step in fit.history)
    scaled = centers.values if centers.scale is None else centers.values * centers.scale
    shares = column_shares(scaled, sizes, projection, columns)
    decisions = (
        *notes.learned_distance(projection if learner else None),
        *notes.missing_cells(stored.incomplete),
        *notes.empty_segments(k, len(order)),
        *notes.dominant_column(rows, centers, columns, shares),
    )
    outcome = fit.outliers, fit.inertia, fit.converged, history
    return TableFit(centers, labels, *outcome, choice, shares, decisions, stored.imputer)


def _totals(batches: Batches) -> tuple[int, float]:
    """The number of rows and their total weight."""
    sizes = [(len(points), len(points) if weights is None else weights.sum()) for points, weights in batches()]
    return sum(count for count, _ in sizes), float(sum(weight for _, weight in sizes))


def _weighted_rows(batches: Batches, most: int, columns: Sequence[ColumnSpec]) -> TrainingSample:
    found = [TrainingSample(points, weights, columns) for points, weights in batches()]
    if not any(map(len, found)):
        raise OptionError("There is nothing to cluster: no usable row has any weight.", Remedy("weigh rows", "weights"))
    return TrainingSample(np.concatenate([part.points[:most] for part in found])[:most], None, columns)


def _decoder(rows: TrainingSample, projection: Floats | None) -> Callable[[Floats], Floats]:
    """A function from the engine's centres, (k, m), to encoded ones, (k, d), that project onto them."""
    if projection is None:
        return lambda centers: centers
    inverse = np.linalg.pinv(projection)
    if projection.shape[0] == projection.shape[1]:
        return lambda centers: centers @ inverse

    def decode(centers: Floats) -> Floats:
        # The directions that the projection drops are taken from each cluster's rows in the sample.
        labels = engine.Model(centers).predict(rows.imputed @ projection)
        means = cluster_means(rows.imputed, rows.weights, labels, centers @ inverse)
        return means + (centers - means @ projection) @ inverse

    return decode


def _projected(options: Options, projection: Floats | None, decode: Callable[[Floats], Floats]) -> Options:
    """The options for the engine, which sees only projected rows."""
    if projection is None:
        return options
    if options.given_centers and not callable(options.init):
        options = replace(options, init=np.asarray(options.init, np.float64) @ projection)
    if callback := options.callback:
        options = replace(options, callback=lambda step: callback(replace(step, centers=decode(step.centers))))
    return options


@dataclass
class _Stored:
    buffer: RowBuffer
    incomplete: int = 0  # rows with a missing cell
    unit_weights: bool = True  # whether every weight is 0 or 1
    imputer: Centers | None = None


def _store(
    batches: Batches,
    n_rows: int,
    rows: TrainingSample,
    projection: Floats | None,
    options: Options,
    resources: Resources,
) -> _Stored:
    """Complete and project every row. Missing cells come from the nearest centre of a k-POD fit to the sample."""
    k = int(options.n_clusters)

    @cache
    def sample_centers() -> Centers:
        projected = rows.imputed if projection is None else rows.imputed @ projection
        fit = fit_quietly(projected, sample_options(options, min(k, len(rows))), rows.weights)
        centers = Centers(_decoder(rows, projection)(fit.model.centers), projection, options.metric, fit.model.scale)
        return refine_on_present_cells(rows.points, rows.weights, centers)

    if projection is None:
        stored = _Stored(RowBuffer(n_rows, rows.points.shape[1], rows.points.dtype, resources))
    else:
        stored = _Stored(RowBuffer(n_rows, projection.shape[1], projection.dtype, resources))
    if stored.buffer.on_disk:
        options.check_streamable()
    for points, weights in batches():
        if count := int(incomplete_rows(points).sum()):
            stored.incomplete += count
            stored.imputer = sample_centers()
            points = stored.imputer.complete(points, stored.imputer.nearest(points, options.n_jobs))
        if weights is not None and not ((weights == 0) | (weights == 1)).all():
            stored.unit_weights = False
        stored.buffer.append(points, projection, weights)
    if k > stored.buffer.count:
        problem = f"There are only {counted(stored.buffer.count, 'usable row')}, too few for {k:,} clusters."
        raise OptionError(problem, Remedy("ask for fewer", "k"))
    return stored


def _final_labels(
    batches: Batches, stored: _Stored, fit: engine.Fit, centers: Centers, options: Options
) -> tuple[Centers, Any, Floats, Indices]:
    """The centres in their final order, each row's label, the clusters' sizes, and the engine's number for each.

    The engine's labels stand, unless rows have missing cells or the clusters need other numbers. Then the rows are
    placed again, since a new order can tip a tie.
    """
    labels = fit.labels
    order = np.arange(len(centers.values))
    if stored.incomplete and not options.limited:
        labels, sizes = _place(batches, stored, centers, options)
    elif stored.unit_weights:
        starts = range(0, stored.buffer.count, _LABELS_AT_A_TIME)
        counts = [np.bincount(labels[start : start + _LABELS_AT_A_TIME], minlength=len(order)) for start in starts]
        sizes = np.sum(counts, axis=0, dtype=np.float64)
    else:
        assert fit.weights is not None
        sizes = fit.weights
    numbered = options.given_centers or np.ndim(options.size_min) or np.ndim(options.size_max)
    for _ in range(0 if numbered else _RENUMBERINGS):
        by_size = np.argsort(-sizes, kind="stable")
        if options.empty != "keep":
            by_size = by_size[sizes[by_size] > 0]
        if np.array_equal(by_size, np.arange(len(order))):
            break
        centers = replace(centers, values=centers.values[by_size])
        if options.limited:
            numbers = np.zeros(len(order), np.int32)
            numbers[by_size] = np.arange(len(by_size))
            labels, sizes = numbers[labels], sizes[by_size]
        else:
            labels, sizes = _place(batches, stored, centers, options)
        order = order[by_size]
    return centers, labels, sizes, order


def _place(batches: Batches, stored: _Stored, centers: Centers, options: Options) -> tuple[Ints, Floats]:
    """Every row's nearest centre, and the clusters' sizes."""
    if stored.buffer.on_disk:
        with tempfile.TemporaryFile() as file:
            labels: Ints = np.memmap(file, np.int32, "w+", shape=stored.buffer.count)
    else:
        labels = np.empty(stored.buffer.count, np.int32)
    sizes = np.zeros(len(centers.values))
    end = 0
    for points, weights in batches():
        nearest = centers.nearest(points, options.n_jobs)
        labels[end : end + len(points)] = nearest
        end += len(points)
        sizes += np.bincount(nearest, None if stored.unit_weights else weights, len(sizes))
    return labels, sizes
