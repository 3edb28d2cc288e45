"""`kentroid fit` and `kentroid demo`: from a table to its three result files."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from kentroid.cli import flags
from kentroid.cli.terminal import compile_notice, print_json, progress, say
from kentroid.errors import InputError
from kentroid.files import refuse_earlier, refuse_inputs, whole

if TYPE_CHECKING:
    from kentroid.analysis.points import Room
    from kentroid.core.options import Options
    from kentroid.core.steps import Step
    from kentroid.tables.plan import Wishes
    from kentroid.tables.table import Table

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
NoReport = Annotated[bool, Option("--no-report", help="Write no report.html.")]


def fit(
    files: flags.Files,
    k: Annotated[
        str, Option("-k", "--n-clusters", "--n_clusters", metavar="N|auto", help="How many segments.")
    ] = "auto",
    output: Folder = Path("kentroid-results"),
    as_json: flags.Json = False,
    no_report: NoReport = False,
    force: flags.Force = False,
    columns: flags.Columns = None,
    exclude: flags.Exclude = None,
    scale: flags.Scale = "auto",
    weights: flags.Weights = None,
    missing: flags.Missing = None,
    sheet: flags.Sheet = None,
    header: flags.Header = None,
    separator: flags.Separator = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    dates: flags.Dates = None,
    keep_totals: flags.KeepTotals = False,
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
    effort: Annotated[str, Option(metavar="HOW", help="auto, plain, quick, standard or thorough.")] = "auto",
    init: Annotated[str, Option(metavar="HOW", help="First centres: k-means++, random or uniform.")] = "k-means++",
    n_init: Annotated[str, Option("--n-init", "--n_init", metavar="N|auto", help="How many starts.")] = "auto",
    max_iter: Annotated[int, Option("--max-iter", "--max_iter", metavar="N", help="The most steps of a run.")] = 300,
    tol: Annotated[float, Option(metavar="X", help="Stop once the centres move less; 0: once no row moves.")] = 1e-4,
    metric: Annotated[str, Option(metavar="NAME", help="euclidean or cosine.")] = "euclidean",
    empty: Annotated[str, Option(metavar="HOW", help="An empty cluster's centre: relocate or keep.")] = "relocate",
    trim: Annotated[float, Option(metavar="SHARE", help="The share of farthest rows that pull on no centre.")] = 0.0,
    size_min: Annotated[
        str | None, Option("--size-min", "--size_min", metavar="N", help="The fewest rows in a segment.")
    ] = None,
    size_max: Annotated[
        str | None, Option("--size-max", "--size_max", metavar="N", help="The most rows in a segment.")
    ] = None,
    standardize: Annotated[bool, Option("--standardize", help="The same as --scale zscore.")] = False,
    verbose: Annotated[bool, Option("--verbose", help="Print each step of the fit.")] = False,
    n_jobs: flags.Jobs = None,
    memory: flags.Memory = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on the workers of a Dask scheduler.")] = None,
) -> None:
    """Find a table's segments; write clustered.<ext>, model.json and report.html."""
    from kentroid.analysis.points import Room
    from kentroid.core.options import Options
    from kentroid.tables.reading import Reading
    from kentroid.tables.table import Table

    if standardize and scale not in ("auto", "zscore"):
        raise InputError(f"--standardize means --scale zscore, and so does not go with --scale {scale}.")
    options = Options(
        n_clusters=_count(k, "-k"),
        init=init,
        effort=effort,
        n_init=_count(n_init, "--n-init"),
        max_iter=max_iter,
        tol=tol,
        random_state=seed,
        metric=metric,
        empty=empty,
        trim=trim,
        size_min=_sizes(size_min, "--size-min"),
        size_max=_sizes(size_max, "--size-max"),
        callback=_say_step if verbose else None,
        n_jobs=n_jobs,
    )
    wishes = flags.wishes(columns, exclude, "zscore" if standardize else scale, weights, missing)
    table = Table(list(map(Path, files)), Reading(sheet, header, separator, decimal, encoding, dates, keep_totals))
    _run(table, wishes, options, Room(memory, scheduler), output, force, as_json, no_report)


def demo(
    output: Folder = Path("kentroid-demo"),
    as_json: flags.Json = False,
    no_report: NoReport = False,
    force: flags.Force = False,
) -> None:
    """Do the whole job on a made-up table of customers."""
    from kentroid import datasets
    from kentroid.core.options import Options
    from kentroid.tables.plan import Wishes
    from kentroid.tables.table import Table

    table = Table(datasets.customers(), name="Made-up customers")
    _run(table, Wishes(), Options("auto", random_state=0), None, output, force, as_json, no_report)
    if not as_json:
        print("Now try a table of your own: kentroid fit FILE")


def _count(text: str, flag: str) -> int | str:
    if text.lower() != "auto" and not (text.isdecimal() and len(text) < 10 and int(text)):
        raise InputError(f"{flag} must be a whole number from 1 up, or auto; not {text!r}.")
    return int(text) if text.isdecimal() else "auto"


def _sizes(text: str | None, flag: str) -> int | list[int] | None:
    try:
        sizes = [int(size) for size in (text or "").split(",") if text is not None]
    except ValueError:
        raise InputError(
            f"{flag} must be a number of rows, or one for each segment as in 10,20,30; not {text!r}."
        ) from None
    return sizes[0] if len(sizes) == 1 else sizes or None


def _say_step(step: "Step") -> None:
    say(f"{step.kind}: inertia {step.inertia:.7g}, {step.moved:,} moved")


def _run(
    table: "Table",
    wishes: "Wishes",
    options: "Options",
    room: "Room | None",
    folder: Path,
    force: bool,
    as_json: bool,
    no_report: bool,
) -> None:
    from kentroid.analysis.census import Census
    from kentroid.analysis.explaining import Explanation
    from kentroid.analysis.modelfile import to_json
    from kentroid.analysis.training import train
    from kentroid.cli.summary import summary
    from kentroid.tables.words import joined
    from kentroid.tables.write import output_suffix, write_table

    paths = [folder / f"clustered{output_suffix(table)}", folder / "model.json", folder / "report.html"]
    refuse_inputs(paths, table.paths)
    refuse_earlier(paths, force)
    written = paths[:2] if no_report else paths
    with compile_notice(), progress() as report:
        training = train(table, wishes, options, room, report)
        census = Census(training)
        explanation = Explanation(training, census)
        with ExitStack() as stack:  # no file takes its place until all are written
            pieces = census.counting(training.labelled("Writing", report))
            draft = stack.enter_context(whole(paths[0]))
            write_table(draft, table, ((done.piece, done.frame()) for done in pieces), training.plan.survey.columns)
            report("Explaining", 0, None)
            stack.enter_context(whole(paths[1])).write_bytes(to_json(explanation.recipe).encode())
            findings = explanation.findings
            if not no_report:
                from kentroid.views.report import render_report

                stack.enter_context(whole(paths[2])).write_bytes(render_report(findings).encode(errors="replace"))
    if no_report:
        paths[2].unlink(missing_ok=True)  # it would describe the result that was just replaced
    if not as_json:
        print(f"{summary(findings)}\n\nWrote {joined(list(map(str, written)))}.")
        return
    fields: dict[str, Any] = training.plan.to_json() | {
        "notes": findings.notes,
        "k": training.k,
        "sizes": census.sizes.tolist(),
        "names": explanation.names,
        "features": findings.sample.features,
        "centers": census.centers.tolist(),
        "inertia": training.fit.inertia,
        "converged": training.fit.converged,
        "explained": findings.explained,
        "separated": findings.separated.answer,
        "repeatable": findings.repeatable.answer,
        "runners_up": findings.why_k.runners_up,
        "outliers": findings.outlier_count,
        "files": list(map(str, written)),
    }
    print_json(fields)
