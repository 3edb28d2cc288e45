"""A refit that follows an earlier model: `like`. It starts from that model's centres, and keeps all else of it."""

from dataclasses import replace

import numpy as np

from kentroid.decisions import OptionError, Remedy
from kentroid.engine import Options
from kentroid.errors import InputError
from kentroid.fitting import Resources
from kentroid.io import Table, find_names
from kentroid.labelling.clustering import Problem
from kentroid.labelling.columns import profiled_columns
from kentroid.parsing.scan import Progress
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.options import ColumnOptions
from kentroid.preprocessing.plan import Plan
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.segments.matching import Match, columns_by_name
from kentroid.segments.model_file import FittedWith, ModelFile
from kentroid.text import counted, quoted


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
            message = f"The model clusters on {quoted(used[0])}, and a refit keeps its columns."
            raise OptionError(message, Remedy("name another column", option))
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
        message = f"The model's rows were weighted by {quoted(earlier.weights)}, which is not there to use."
        raise OptionError(message, Remedy("name the column of weights", "weights"))
    return replace(
        given,
        scale=earlier.scale,
        exclude=(*given.exclude, *present(*earlier.exclude)),
        outcome=given.outcome or present(*earlier.outcome),
        id=given.id or next(iter(present(earlier.id)), None),
        weights=given.weights or next(iter(present(earlier.weights)), None),
    )
