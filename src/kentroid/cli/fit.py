"""`kentroid fit` and `kentroid demo`: from a table to its three result files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kentroid.cli import flags
from kentroid.cli.terminal import compile_notice, print_json, progress, say
from kentroid.errors import InputError
from kentroid.files import refuse_earlier, refuse_inputs
from kentroid.text import joined

if TYPE_CHECKING:
    from kentroid.engine import Step
    from kentroid.io import Table

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
NoReport = Annotated[bool, Option("--no-report", help="Write no report.html.")]


@flags.with_reading
def fit(
    files: flags.Files,
    k: Annotated[
        str, Option("-k", "--n-clusters", "--n_clusters", metavar="N|LOW-HIGH|auto", help="How many segments.")
    ] = "auto",
    output: Folder = Path("kentroid-results"),
    as_json: flags.Json = False,
    no_report: NoReport = False,
    workbook: Annotated[bool, Option("--workbook", help="Also write segments.xlsx, with profiles and charts.")] = False,
    force: flags.Force = False,
    columns: flags.Columns = None,
    exclude: flags.Exclude = None,
    scale: flags.Scale = "auto",
    weights: flags.Weights = None,
    missing: flags.Missing = None,
    id: flags.Id = None,
    column_weights: flags.ColumnWeights = None,
    outcome: flags.Outcome = None,
    per: flags.Per = None,
    like: Annotated[
        Path | None, Option(metavar="MODEL", help="Refit, keeping this model's preparation, segment numbers and names.")
    ] = None,
    *,
    reading: flags.Reading,
    seed: Annotated[
        int,
        Option(
            "--seed",
            "--random-state",
            "--random_state",
            metavar="N",
            min=0,
            help="The same seed gives the same result.",
        ),
    ] = 0,
    effort: Annotated[str, Option(metavar="HOW", help="auto, rough, quick, plain, standard or thorough.")] = "auto",
    init: Annotated[str, Option(metavar="HOW", help="First centres: k-means++, random or uniform.")] = "k-means++",
    n_init: Annotated[str, Option("--n-init", "--n_init", metavar="N|auto", help="How many starts.")] = "auto",
    max_iter: Annotated[int, Option("--max-iter", "--max_iter", metavar="N", help="The most steps of a run.")] = 300,
    tol: Annotated[float, Option(metavar="X", help="Stop once the centres move less; 0: once no row moves.")] = 1e-4,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean or cosine.")] = "euclidean",
    empty: Annotated[str, Option(metavar="HOW", help="An empty cluster's centre: relocate or keep.")] = "relocate",
    trim: Annotated[float, Option(metavar="SHARE", help="The share of farthest rows to leave out of the means.")] = 0.0,
    size_min: Annotated[
        str | None, Option("--size-min", "--size_min", metavar="N", help="The smallest segment: N, or 90% of even.")
    ] = None,
    size_max: Annotated[
        str | None, Option("--size-max", "--size_max", metavar="N", help="The largest segment: N, or 110% of even.")
    ] = None,
    size_by: Annotated[
        str, Option("--size-by", "--size_by", metavar="WHAT", help="What those sizes count: rows or weight.")
    ] = "rows",
    standardize: Annotated[bool, Option("--standardize", help="The same as --scale zscore.")] = False,
    verbose: Annotated[bool, Option("--verbose", help="Print each step of the fit.")] = False,
    n_jobs: flags.Jobs = None,
    memory: flags.Memory = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on the workers of a Dask scheduler.")] = None,
) -> None:
    """Find a table's segments; write clustered.<ext>, model.json and report.html."""
    if standardize and scale not in ("auto", "zscore"):
        raise InputError(f"--standardize means --scale zscore, and so does not go with --scale {scale}.")
    arguments = {
        "k": _clusters(k),
        "init": init,
        "effort": effort,
        "n_init": _count(n_init, "--n-init"),
        "max_iter": max_iter,
        "tol": tol,
        "seed": seed,
        "metric": metric,
        "empty": empty,
        "trim": trim,
        "size_min": _sizes(size_min, "--size-min"),
        "size_max": _sizes(size_max, "--size-max"),
        "size_by": size_by,
        "callback": _say_step if verbose else None,
        "n_jobs": n_jobs,
        "memory": memory,
        "scheduler": scheduler,
        "like": like,
    }
    scale = "zscore" if standardize else scale
    arguments |= flags.column_arguments(columns, exclude, scale, weights, missing, id, column_weights, outcome)
    table = reading.open(files)
    _run(table, arguments | {"per": per}, output, force, as_json, no_report, workbook)


def demo(
    output: Folder = Path("kentroid-demo"),
    as_json: flags.Json = False,
    no_report: NoReport = False,
    force: flags.Force = False,
) -> None:
    """Do the whole job on a made-up table of customers."""
    from kentroid import datasets
    from kentroid.io import Table

    _run(Table(datasets.customers(), name="Made-up customers"), {}, output, force, as_json, no_report)
    if not as_json:
        print("Now try a table of your own: kentroid fit FILE")


def _clusters(text: str) -> int | str | tuple[int | str, int | str]:
    low, dash, high = text.partition("-")
    if dash and low.isdecimal() and high.isdecimal():
        return _count(low, "-k"), _count(high, "-k")
    return _count(text, "-k")


def _count(text: str, flag: str) -> int | str:
    if text.lower() != "auto" and not (text.isdecimal() and len(text) < 10 and int(text)):
        raise InputError(f"{flag} must be a whole number from 1 up, or auto; not {text!r}.")
    return int(text) if text.isdecimal() else "auto"


def _sizes(text: str | None, flag: str) -> float | list[float] | str | None:
    if text is None or text.strip().endswith("%"):
        return text
    try:
        sizes = [int(size) if size.strip().isdecimal() else float(size) for size in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} must be a number of rows, one for each segment as in 10,20,30, or a share of an even split as in "
            f"110%; not {text!r}."
        ) from None
    return sizes[0] if len(sizes) == 1 else sizes


def _say_step(step: "Step") -> None:
    say(f"{step.kind}: inertia {step.inertia:.7g}, {step.moved:,} moved")


def _run(
    table: "Table",
    arguments: dict[str, Any],
    folder: Path,
    force: bool,
    as_json: bool,
    no_report: bool,
    workbook: bool = False,
) -> None:
    from kentroid.cli.summary import summary
    from kentroid.io import check_output
    from kentroid.segments.pipeline import cluster
    from kentroid.segments.result import result_paths

    paths = result_paths(folder, table)
    refuse_inputs(paths, [*table.paths, *filter(None, [arguments.get("like")])])
    refuse_earlier(paths, force)
    if not arguments.get("per") and not arguments.get("like"):  # or the output may have fewer rows than the input
        for path in [paths[0], paths[-1]] if workbook else paths[:1]:
            check_output(path, table)
    with compile_notice(), progress() as report:
        result = cluster(table, progress=report, **arguments)
        written = list(map(str, result.write(folder, report=not no_report, interface="command", workbook=workbook)))
    if as_json:
        print_json(result.to_json() | {"files": written})
    else:
        print(f"{summary(result.findings, result.decisions)}\n\nWrote {joined(written)}.")
