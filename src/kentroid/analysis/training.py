"""Fitting centres to a table, and then labelling its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.analysis.labelling import Labelled, flag, nearest, usual_reach
from kentroid.analysis.modelfile import Recipe
from kentroid.core.options import Options
from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.tables.features import prepare
from kentroid.tables.piece import Piece
from kentroid.tables.plan import Plan, Wishes, make_plan
from kentroid.tables.table import Report, Table, silently
from kentroid.tables.words import counted


def engine_options(k: int | str, seed: Any, options: dict[str, Any]) -> Options:
    known = {field.name for field in fields(Options)} - {"n_clusters", "random_state", "standardize"}
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"cluster() got an unexpected keyword argument {unknown[0]!r}")
    return Options(n_clusters=k, random_state=seed, **options)


@dataclass(frozen=True)
class Training:
    """A table, and the centres that were fitted to it."""

    table: Table
    plan: Plan
    options: Options
    fit: engine.Fit
    recipe: Recipe
    sample: Labelled  # the survey's sample, by nearest centre

    @property
    def k(self) -> int:
        return len(self.recipe.model.centers)

    def with_history(self) -> engine.Fit:
        """The fit with its steps. Recording them costs time, so unless it was asked for the fit is done again."""
        if self.fit.history is not None:
            return self.fit
        points, weights = _gather(self.plan, self.table.pieces())
        return engine.fit(points, replace(self.options, history=True, callback=None), weights)

    def labelled(self, stage: str, report: Report) -> Iterator[Labelled]:
        model = self.recipe.model
        for piece in self.table.reported(stage, self.plan.survey.rows, report):
            prepared = prepare(self.plan.features, piece)
            labels, distances = nearest(model, prepared.points, self.options.n_jobs)
            yield Labelled(piece, prepared, labels, distances, flag(prepared, labels, distances, self.recipe.reach))


def train(table: Table, wishes: Wishes, options: Options, report: Report = silently) -> Training:
    plan = make_plan(table, wishes, table.reported("Reading", None, report))
    plan.require_features(table.name)
    points, weights = _gather(plan, table.reported("Preparing", plan.survey.rows, report))
    if isinstance(k := options.n_clusters, int) and k > len(points):
        raise InputError(
            f"{table.name} has {counted(len(points), 'usable row')}, too few for {k:,} clusters. Lower -k."
        )
    report("Clustering", 0, None)
    fit = engine.fit(points, options, weights)
    prepared = prepare(plan.features, plan.survey.sample)
    labels, distances = nearest(fit.model, prepared.points, options.n_jobs)
    reach = usual_reach(labels, distances, len(fit.model.centers))
    sample = Labelled(plan.survey.sample, prepared, labels, distances, flag(prepared, labels, distances, reach))
    columns = tuple(plan.survey.columns) if table.has_header else None
    return Training(table, plan, options, fit, Recipe(fit.model, columns, tuple(plan.features), reach), sample)


def _gather(plan: Plan, pieces: Iterator[Piece]) -> tuple[NDArray[Any], Floats | None]:
    """The prepared rows that may pull on a centre, and their weights."""
    points: NDArray[Any] | None = None
    weights = None if plan.weights is None else np.empty(plan.survey.rows)
    end = 0
    for piece in pieces:
        prepared = prepare(plan.features, piece)
        rows = prepared.points[~prepared.wild] if prepared.wild.any() else prepared.points
        if points is None:
            points = np.empty((plan.survey.rows, rows.shape[1]), rows.dtype)
        points = points.astype(np.result_type(points, rows), copy=False)
        points[end : end + len(rows)] = rows
        if weights is not None:
            weights[end : end + len(rows)] = piece.values(str(plan.weights))[prepared.usable][~prepared.wild]
        end += len(rows)
    assert points is not None
    return points[:end], None if weights is None else weights[:end]
