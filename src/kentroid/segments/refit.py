"""A refit that follows an earlier model: `like`. It starts from that model's centres, and keeps all else of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kentroid.core.types import Floats
from kentroid.decisions import Decision, OptionError, Remedy
from kentroid.engine import Options
from kentroid.errors import InputError
from kentroid.explaining.means_text import SegmentMeans, category_shares
from kentroid.fitting import Resources
from kentroid.io import Table, find_names
from kentroid.labelling.clustering import Clustering, Problem
from kentroid.labelling.columns import profiled_columns
from kentroid.parsing.scan import Progress
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.encoders import CategoricalEncoder, Encoder, VectorEncoder
from kentroid.preprocessing.options import ColumnOptions
from kentroid.preprocessing.plan import Plan
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.segments.drift import Drift
from kentroid.segments.matching import Match, columns_by_name
from kentroid.segments.model_file import FittedWith, ModelFile
from kentroid.text import counted, quoted, short_headings, shortened
from kentroid.views.findings import Change

_MOST_SHIFTS = 3  # that are told for each segment
_LEAST_SHIFT = 0.02  # in encoded units, which are about a standard deviation


def fitted_with(problem: Problem) -> FittedWith:
    """The options that a model records for its refits."""
    given = problem.plan.options
    return FittedWith(given.scale, given.exclude, given.outcome, given.id, given.weights, float(problem.options.trim))


def stored_means(clustering: Clustering) -> list[list[float]] | None:
    """The means that a model records. Those of vectors are never shown, and would double the size of the file."""
    if any(isinstance(encoder, VectorEncoder) for encoder in clustering.problem.plan.encoders):
        return None
    return clustering.means.tolist() if np.isfinite(clustering.means).all() else None


def problem_like(
    model: ModelFile, table: Table, given: ColumnOptions, options: Options, resources: Resources, progress: Progress
) -> Problem:
    """The model's preparation, distance and centres, applied to another table."""
    _refuse_conflicts(model, given, options)
    earlier = model.fitted_with or FittedWith()
    chosen = _inherited(table, given, earlier)
    needed = replace(chosen, columns=columns_by_name(model, table)).needed
    parsed = ParsedTable(table, needed, progress, resources.budget())
    match = Match(model, table, progress, parsed)
    if match.is_reshaped:
        raise InputError(
            f"The model and {table.name} differ in form: one has a column of vectors, and the other has columns of "
            "numbers. Give the table in the form that was fitted."
        )
    preprocessor = Preprocessor(match.encoders)
    for option, names in {"exclude": chosen.exclude, "outcome": chosen.outcome, "weights": [chosen.weights]}.items():
        if used := [name for name in preprocessor.columns if name in names]:
            problem = f"The model clusters on {quoted(used[0])}, and a refit keeps its columns."
            raise OptionError(problem, Remedy("name another column", option))
    plan = Plan(parsed, replace(chosen, columns=tuple(preprocessor.columns)), encoders=match.encoders)

    centers = model.to_centers()
    k = len(centers.values)
    if (limits := model.size_limits) and not (options.limited or options.trim):
        options = replace(options, n_clusters=k, size_min=limits.min, size_max=limits.max, size_by=limits.by)
    trim = options.trim or (0.0 if options.limited else earlier.trim)
    options = replace(options, n_clusters=k, init=centers.values, metric=model.metric, empty="keep", trim=trim)
    projection = centers.projection if centers.scale is None else np.diag(centers.scale)
    return Problem(plan, preprocessor, options, resources, tuple(profiled_columns(plan)), projection, is_refit=True)


def _refuse_conflicts(model: ModelFile, given: ColumnOptions, options: Options) -> None:
    conflicts = {
        "k": options.n_clusters not in ("auto", len(model.centers)),
        "columns": given.columns,
        "scale": given.scale not in ("auto", (model.fitted_with or FittedWith()).scale),
        "column_weights": given.column_weights,
        "init": not options.uses_kmeans_plusplus,
        "metric": options.metric not in ("euclidean", model.metric),
    }
    for option, is_given in conflicts.items():
        if is_given:
            raise InputError(
                f"The option like keeps the model's {counted(len(model.centers), 'segment')} and its preparation, "
                f"and so does not go with the option {option}. Leave one of them out."
            )


def _inherited(table: Table, given: ColumnOptions, earlier: FittedWith) -> ColumnOptions:
    """What the user said of the columns last time still holds, for those that are there. Exclusions add up."""

    def present(*names: str | None) -> tuple[str, ...]:
        named_now = {*given.exclude, *given.outcome, given.id, given.weights}
        found = find_names(filter(None, names), table.columns).values()
        return tuple(name for name in found if name and name not in named_now)

    if earlier.weights and not (given.weights or present(earlier.weights)):
        problem = f"The model's rows were weighted by {quoted(earlier.weights)}, which is not there to use."
        raise OptionError(problem, Remedy("name the column of weights", "weights"))
    return replace(
        given,
        scale=earlier.scale,
        exclude=(*given.exclude, *present(*earlier.exclude)),
        outcome=given.outcome or present(*earlier.outcome),
        id=given.id or next(iter(present(earlier.id)), None),
        weights=given.weights or next(iter(present(earlier.weights)), None),
    )


def compare_with_earlier(model: ModelFile, clustering: Clustering) -> tuple[Change, list[Decision]]:
    """One more pass over the rows. The decisions tell of the refit, and of any values that are unlike the model's."""
    problem = clustering.problem
    earlier = model.to_centers()
    drift = Drift(problem.preprocessor.encoders)
    gained, lost = np.zeros((2, clustering.k), np.int64)
    for rows, assigned in zip(problem.encoded("Comparing"), clustering.assignments, strict=True):
        before = earlier.nearest(rows.points, problem.options.n_jobs)
        moved = before != assigned.labels
        gained += np.bincount(assigned.labels[moved], minlength=clustering.k)
        lost += np.bincount(before[moved], minlength=clustering.k)
        drift.add(rows.batch, rows)
    change = Change(tuple(model.shares or ()), tuple(gained.tolist()), tuple(lost.tolist()), _shifts(model, clustering))
    message = (
        "Kept the earlier model's columns, scaling, distance, segment numbers and names, and fitted from its centres. "
        f"That moved {counted(change.moved, 'row')} to another segment."
    )
    doubts = [replace(d, sets_aside=True) for d in drift.warnings(outliers=0) if d.code != "unreadable_numbers"]
    return change, [Decision("refit", message, count=change.moved), *doubts]


def _shifts(model: ModelFile, clustering: Clustering) -> tuple[str, ...]:
    """For each segment, the columns in which its centre moved farthest, with their averages then and now."""
    preprocessor = clustering.problem.preprocessor
    table = clustering.problem.plan.table
    centers = clustering.fit.centers.values
    then = SegmentMeans(table, preprocessor, model.centers, model.means)
    now = SegmentMeans(table, preprocessor, centers, None if model.means is None else clustering.means)
    steps = centers - model.centers
    lengths = np.sqrt(np.add.reduceat(np.square(steps), [place.start for place in preprocessor.slices], axis=1))
    headings = short_headings([", ".join(encoder.columns) for encoder in preprocessor.encoders], 40)

    def shifts_of(cluster: int) -> Iterator[str]:
        for index in np.argsort(-lengths[cluster], kind="stable")[:_MOST_SHIFTS]:
            encoder = preprocessor.encoders[index]
            old, new = then.of(encoder, cluster), now.of(encoder, cluster)
            category, suffix = _most_changed_category(encoder, old, new)
            old_text, new_text = then.text(encoder, old, category), now.text(encoder, new, category)
            heading = shortened(headings[", ".join(encoder.columns)]) + suffix
            if lengths[cluster, index] < _LEAST_SHIFT or not clustering.assignments.sizes[cluster]:
                return
            if not old_text:  # a vector
                yield f"{heading} moved by {lengths[cluster, index]:.3g}"
            elif old_text != new_text:
                yield f"{heading} {old_text} → {new_text}"

    return tuple("; ".join(shifts_of(cluster)) for cluster in range(clustering.k))


def _most_changed_category(encoder: Encoder, old: Floats, new: Floats) -> tuple[int, str]:
    """Its place, and the words to put after the column's name."""
    if not isinstance(encoder, CategoricalEncoder):
        return 0, ""
    changes = abs(category_shares(encoder, new) - category_shares(encoder, old))
    place = len(changes) - 1 if encoder.drop_first else int(changes.argmax())
    return place, f": {shortened(encoder.categories[place], 30)}"
