"""`cluster()`: the pipeline from a table to its segments.

read (`io`) > parse (`parsing`) > profile (`profiling`) > encode (`preprocessing`) > fit (`fitting`) >
label (`labelling`) > explain (`explaining`) > write (`Result.write`)
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Literal, TypeVar, Unpack

from kentroid.aggregation.summing import sum_up_again, sum_up_log
from kentroid.core.options import SizeLimit, is_whole
from kentroid.core.parameters import ClusterCount, EffortName, EmptyPolicy, Init, MetricName, Seed, StartCount
from kentroid.decisions import warn_of_set_aside
from kentroid.engine import Options, Step, as_centers
from kentroid.errors import InputError
from kentroid.files import PathLike
from kentroid.fitting import Resources
from kentroid.io import ReadOptions, Table
from kentroid.labelling.clustering import Problem, label_rows
from kentroid.labelling.columns import profiled_columns
from kentroid.parsing.scan import Progress, no_progress
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.encoders.base import Scale
from kentroid.preprocessing.initial_centers import encode_centers
from kentroid.preprocessing.options import ColumnOptions, Names
from kentroid.preprocessing.plan import Plan
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.segments.model_file import ModelFile, read_model
from kentroid.segments.refit import problem_like
from kentroid.segments.result import Result
from kentroid.segments.segmenter import Key, ReadArguments, Segmenter

T = TypeVar("T")
_RENAMED = {"n_clusters": "k=", "random_state": "seed=", "standardize": "scale='zscore'"}


class ClusterArguments(ReadArguments, total=False):
    """The parameters of `KMeans`, and where the work is done."""

    init: Init
    effort: EffortName
    n_init: StartCount
    max_iter: int
    tol: float
    metric: MetricName
    empty: EmptyPolicy
    trim: float
    size_min: SizeLimit
    size_max: SizeLimit
    size_by: Literal["rows", "weight"]
    history: bool
    callback: Callable[[Step], object] | None
    n_jobs: int | None
    memory: int | str | None
    scheduler: str | None


def cluster(
    data: Any,
    k: ClusterCount = "auto",
    columns: Names = None,
    exclude: Names = None,
    scale: Scale = "auto",
    seed: Seed = 0,
    key: Key | None = None,
    *,
    weights: str | int | None = None,
    missing: Sequence[float] | None = None,
    id: str | int | None = None,
    column_weights: Mapping[Any, float] | None = None,
    outcome: Names = None,
    per: str | int | None = None,
    like: PathLike | Segmenter | Result | None = None,
    progress: Progress = no_progress,
    **arguments: Unpack[ClusterArguments],
) -> Result:
    """Read a table, prepare its columns, and find its segments.

    `data` is a path or a list of paths, a frame, an array, a list of dicts, or any objects with
    `key=lambda item: (item.x, item.y)`. `k` is a number of segments, a range `(low, high)`, or "auto".

    `columns` and `exclude` name columns to cluster on or to leave out, `weights` one that holds each row's weight, and
    `id` one that names a row in the report. `column_weights` gives columns more or less say. `scale` is "auto",
    "zscore", "minmax" or "none". `missing` lists the numbers that stand for a missing value. `outcome` names columns
    that are never clustered on, and are shown first for each segment. With `per`, a log is first summed up to
    one row for each value of that column.

    `like` is an earlier model, its path, or an earlier result. The fit then keeps its preparation, k, segment numbers
    and names, and `result.findings.change` tells what moved.

    The other arguments are the parameters of `KMeans`, `memory`, `scheduler`, and those that say how to read a file:
    `sheet`, `header`, `separator`, `decimal`, `encoding`, `dates` and `keep_totals`.

    A `FitWarning` tells of any rows or values that were set aside. `result.notes` has every decision.
    """
    remaining = dict(arguments)
    reading = _pop_fields(ReadOptions, remaining)
    resources = _pop_fields(Resources, remaining)
    options = _fit_options(k, seed, remaining)
    if options.metric == "cosine" and scale == "auto" and like is None:
        scale = "none"  # scaling would change each row's direction

    table = data if isinstance(data, Table) else Table(data, reading, key)
    earlier = None if like is None else _earlier_model(like)
    aggregation = None
    earlier_key = earlier.per.key if earlier and earlier.per else None
    if earlier is not None and per is not None and table.find([per], "per") != [earlier_key]:
        raise InputError(f"The earlier model's rows were not summed up by {per!r}, and a refit keeps its preparation.")
    if earlier is not None and earlier.per:
        table, aggregation = sum_up_again(earlier.per, table, progress)
    elif per is not None:
        table, aggregation = sum_up_log(table, per, exclude, missing, progress)
    chosen = ColumnOptions.resolve(table, columns, exclude, scale, weights, missing, id, column_weights, outcome)
    chosen = replace(chosen, per=aggregation)
    if earlier is None:
        problem = _problem(table, chosen, options, resources, progress)
    else:
        problem = problem_like(earlier, table, chosen, options, resources, progress)
    result = Result(label_rows(problem, problem.fit()), key, earlier)
    warn_of_set_aside(result.decisions)
    return result


def _problem(
    table: Table, chosen: ColumnOptions, options: Options, resources: Resources, progress: Progress
) -> Problem:
    """Parse and profile the table, and decide how to encode its columns."""
    parsed = ParsedTable(table, chosen.needed, progress, resources.budget())
    given = as_centers(options.init, "init") if options.given_centers else None
    plan = Plan(parsed, chosen, None if given is None else given.shape[1], fill_missing=options.metric == "cosine")
    plan.require_columns()
    preprocessor = Preprocessor(plan.encoders)
    if given is not None:
        options = replace(options, init=encode_centers(given, preprocessor))
    return Problem(plan, preprocessor, options, resources, tuple(profiled_columns(plan)))


def _earlier_model(like: Any) -> ModelFile:
    if isinstance(like, Result | Segmenter):
        return like.model
    if isinstance(like, str | os.PathLike):
        return read_model(like)
    raise InputError(f"like takes the path of a model.json, or a result of cluster(); not a {type(like).__name__}.")


def _pop_fields(kind: Callable[..., T], arguments: dict[str, Any]) -> T:
    """A dataclass, made from those `arguments` that are its fields. They are removed."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: arguments.pop(name) for name in names if name in arguments})


def _fit_options(k: Any, seed: Any, arguments: dict[str, Any]) -> Options:
    for name, ours in _RENAMED.items():
        if name in arguments:
            raise InputError(f"cluster() takes {ours} in place of {name}.")
    if unknown := arguments.keys() - {field.name for field in fields(Options)}:
        raise TypeError(f"cluster() got an unexpected keyword argument {min(unknown)!r}")
    init = arguments.get("init", "")
    if isinstance(k, str) and not isinstance(init, str) and not callable(init):
        k = len(init)
    options = Options(n_clusters=k, random_state=seed, **arguments)
    if is_whole(seed):
        return options
    return replace(options, random_state=int(options.generator().integers(1 << 31)))  # so that a fit can be repeated
