"""Fitting centres to a table, and then labelling its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.analysis.labelling import NO_CLUSTER, Labelled, distances_to, label, usual_reach
from kentroid.analysis.modelfile import Recipe
from kentroid.analysis.points import Points, Room
from kentroid.core.options import Options, is_whole
from kentroid.core.types import Floats, Ints
from kentroid.engine import as_centers
from kentroid.errors import InputError
from kentroid.tables.features import Feature, Prepared, prepare
from kentroid.tables.piece import Piece
from kentroid.tables.plan import Plan, Wishes, make_plan
from kentroid.tables.survey import read_weights
from kentroid.tables.table import Report, Table, reported, silently
from kentroid.tables.words import counted


@dataclass(frozen=True)
class Training:
    """A table, and the centres that were fitted to it."""

    table: Table
    plan: Plan
    options: Options
    room: Room
    fit: engine.Fit  # its labels are of use only under size limits, and then cover every row of the table
    recipe: Recipe
    sample: Labelled  # the survey's sample

    @property
    def k(self) -> int:
        return len(self.recipe.model.centers)

    def with_history(self) -> engine.Fit:
        """The fit with its steps. Recording them costs time, so unless it was asked for the fit is done again."""
        if self.fit.history is not None:
            return self.fit
        return _fit(self.table, self.plan, replace(self.options, history=True, callback=None), self.room, silently)

    def labelled(self, stage: str, report: Report) -> Iterator[Labelled]:
        """Every piece. Size limits and trimming weigh the rows together, so there the fit has the last word."""
        model, options, end = self.recipe.model, self.options, 0
        for piece in reported(self.table.pieces(), stage, self.plan.survey.rows, report):
            prepared = prepare(self.plan.features, piece)
            done = label(piece, prepared, model, self.recipe.reach, options.n_jobs)
            if options.limited:
                done = _as_limited(done, self.fit.labels[piece.start : piece.start + len(piece)], model)
            if options.trim:
                fitted, idle = _fitted(prepared, options), prepared.wild.copy()
                rows = slice(end, end := end + int(fitted.sum()))
                idle[fitted] |= self.fit.outliers[rows]
                done = replace(done, outliers=idle, idle=idle)
            yield done


def train(
    table: Table, wishes: Wishes, options: Options, room: Room | None = None, report: Report = silently
) -> Training:
    room = room or Room()
    as_they_are = options.metric == "cosine" and wishes.scale == "auto"
    plan = make_plan(
        table,
        replace(wishes, scale="none") if as_they_are else wishes,
        reported(table.pieces(), "Reading", None, report),
    )
    plan.require_features(table.name)
    if as_they_are:
        plan.notes.append(
            "Took the numbers as they are, as scaling would turn the rows. To scale them, use --scale zscore."
        )
    if not is_whole(options.random_state):  # so that `with_history` can repeat the fit
        options = replace(options, random_state=int(options.generator().integers(1 << 31)))
    if options.given_centers:
        options = replace(options, init=_placed(options.init, plan.features))
    fit = _fit(table, plan, options, room, report)

    prepared = prepare(plan.features, plan.survey.sample)
    sample = label(plan.survey.sample, prepared, fit.model, None, options.n_jobs)
    if options.limited:
        sample = _as_limited(sample, fit.labels[plan.survey.sample_rows], fit.model)
    reach = usual_reach(sample, len(fit.model.centers), options.trim)
    columns = tuple(plan.survey.columns) if table.has_header else None
    recipe = Recipe(fit.model, columns, tuple(plan.features), reach)
    return Training(table, plan, options, room, fit, recipe, sample.within(reach))


def _as_limited(done: Labelled, labels: Ints, model: engine.Model) -> Labelled:
    """The piece with the `labels` that size limits gave to its rows."""
    labels = labels[done.prepared.usable]
    return replace(done, labels=labels, distances=distances_to(model, done.prepared.points, labels))


def _placed(centers: Any, features: list[Feature]) -> Floats:
    """Centres that were given in original units, prepared as the rows are."""
    values, ends = as_centers(centers, "init"), np.cumsum([feature.width for feature in features])
    if values.shape[1] != ends[-1]:
        raise InputError(f"init has {counted(values.shape[1], 'column')}, but {ends[-1]:,} are clustered on.")
    blocks = zip(features, np.split(values, ends[:-1], axis=1), strict=True)
    return np.hstack([(feature.shaped(block) - feature.center) / feature.spread for feature, block in blocks])


def _fitted(prepared: Prepared, options: Options) -> NDArray[np.bool_]:
    """The rows that the engine is given. A wild row is among them only to count towards a size limit."""
    return ~prepared.wild | options.limited


def _fit(table: Table, plan: Plan, options: Options, room: Room, report: Report) -> engine.Fit:
    weighted = plan.weights is not None or (options.limited and plan.has_wild_values)
    points = Points(plan.survey.rows, sum(feature.width for feature in plan.features), plan.dtype, weighted, room)
    if points.on_disk:
        options.check_streamable()
    left_out, usable = [], []
    pieces = table.numbers() if all(feature.kind == "number" for feature in plan.features) else table.pieces()
    for piece in reported(pieces, "Preparing", plan.survey.rows, report):
        prepared = prepare(plan.features, piece)
        fitted = _fitted(prepared, options)
        weights = _weights(piece, prepared, plan.weights)[fitted] if weighted else None
        points.append(prepared.points if fitted.all() else prepared.points[fitted], weights)
        usable += [prepared.usable] * options.limited
        left_out.append(prepared.points[~fitted])
    if not options.automatic and int(options.n_clusters) > points.count:
        raise InputError(
            f"{table.name} has {counted(points.count, 'usable row')}, too few for {options.n_clusters:,} clusters. "
            "Ask for fewer."
        )
    report("Clustering", 0, None)
    fit = points.fit(options)
    if options.limited:
        labels = np.full(plan.survey.rows, NO_CLUSTER, np.int32)
        labels[np.concatenate(usable)] = fit.labels
        return replace(fit, labels=labels)
    wild = np.concatenate(left_out)
    return _by_size(fit, points.count, wild) if len(wild) and not (weighted or options.given_centers) else fit


def _weights(piece: Piece, prepared: Prepared, name: str | None) -> Floats:
    weights = read_weights(piece, name)
    return np.where(prepared.wild, 0.0, 1.0 if weights is None else weights[prepared.usable])


def _by_size(fit: engine.Fit, rows: int, wild: Floats) -> engine.Fit:
    """The fit with its clusters numbered by size, now that they gain the rows that it never saw."""
    k, step = len(fit.model.centers), 1 << 22
    sizes = np.bincount(fit.model.predict(wild), minlength=k)
    for start in range(0, rows, step):
        sizes += np.bincount(fit.labels[start : start + step], minlength=k)
    order = np.argsort(-sizes, kind="stable")
    history = fit.history and tuple(replace(step, centers=step.centers[order]) for step in fit.history)
    return replace(fit, model=fit.model.moved_to(fit.model.centers[order]), labels=None, history=history)
