"""`kentroid animate`: the algorithm step by step."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kentroid.cli import flags
from kentroid.cli.terminal import bullets, compile_notice, say
from kentroid.decisions import notes
from kentroid.errors import FitWarning, InputError
from kentroid.files import refuse_inputs

if TYPE_CHECKING:
    from kentroid.segments.result import Result

_EXAMPLES = "uniform (the default), boxes, k-means++, bad-start, unscaled, outlier, rings or no-structure."
_EXAMPLE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]*\+*")  # any bare word, so that a misspelt name gets the list


@flags.with_reading
def animate(
    source: Annotated[str | None, Argument(metavar="[FILE]", help="A table, or the name of an example.")] = None,
    k: Annotated[int | None, Option("-k", metavar="N", min=1, help="How many clusters; needed for a file.")] = None,
    output: Annotated[
        str, Option("--output", "-o", metavar="OUT", help="A .gif, an .html player, or a folder for PNG frames.")
    ] = "kmeans.gif",
    example: Annotated[str | None, Option(metavar="NAME", help=_EXAMPLES)] = None,
    seconds: Annotated[float, Option(metavar="X", help="How long an ordinary frame lasts.")] = 0.5,
    axes: Annotated[str | None, Option(metavar="X,Y", help="Two columns to draw, in place of a projection.")] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Another seed gives other first centres.")] = 0,
    init: Annotated[
        str | None, Option(metavar="HOW", help="First centres: uniform (the default), random or k-means++.")
    ] = None,
    effort: Annotated[
        str | None, Option(metavar="HOW", help="plain (the default), or standard for the search too.")
    ] = None,
    max_iter: Annotated[int, Option("--max-iter", "--max_iter", metavar="N", help="The most iterations.")] = 300,
    force: Annotated[bool, Option("--force", help="Replace a file that is not an earlier animation.")] = False,
    columns: flags.Columns = None,
    exclude: flags.Exclude = None,
    scale: flags.Scale = "auto",
    weights: flags.Weights = None,
    missing: flags.Missing = None,
    *,
    reading: flags.Reading,
) -> None:
    """Show k-means step by step: place centres, assign, move, repeat."""
    from kentroid import lessons

    if source is not None and example is not None:
        raise InputError("Give a file or --example, not both.")
    if source and _EXAMPLE_NAME.fullmatch(source) and not Path(source).exists():
        source, example = None, source
    _check_output(output, source, seconds, force)
    given = {"n_clusters": k, "init": init, "effort": effort, "max_iter": max_iter}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    drawn = None if axes is None else [name.strip() for name in axes.split(",")]
    preparing = columns, exclude, scale, weights, missing
    # The captions tell of empty clusters and early stops.
    with compile_notice(), warnings.catch_warnings(action="ignore", category=FitWarning):
        if source is not None:
            result = _fit(source, preparing, reading, lessons.TEXTBOOK | options | {"seed": seed})
            animation = result.animate(columns=drawn, seconds=seconds)
        elif any((columns, exclude, scale != "auto", weights, missing, *reading)):
            raise InputError("Options such as --columns and --scale are for a file. Name one, or leave them out.")
        else:
            animation = lessons.animate_example(example or "uniform", seed, seconds, drawn, **options)
    animation.save(output)
    say(f"Wrote {output}: {len(animation)} frames.")


def _check_output(output: str, source: str | None, seconds: float, force: bool) -> None:
    from kentroid.views.animation import check_seconds, files_at, is_animation

    check_seconds(seconds)
    refuse_inputs([output], [Path(source)] if source else [])
    foreign = [file for file in files_at(output) if not is_animation(file)]
    if foreign and not force:
        raise InputError(f"{foreign[0]} exists and is not a Kentroid animation. Choose another -o, or add --force.")


def _fit(source: str, preparing: tuple[Any, ...], reading: flags.Reading, options: dict[str, Any]) -> "Result":
    from kentroid.segments.pipeline import cluster

    table = reading.open([source])
    if "n_clusters" not in options:
        raise InputError(
            f"Say how many clusters to look for, as in -k 3. `kentroid fit {source}` can suggest a number."
        )
    k = options.pop("n_clusters")
    result = cluster(table, k, history=True, **flags.column_arguments(*preparing), **options)
    for line in bullets("Decisions about the data", notes(result.decisions, "command"))[1:]:
        say(line)
    return result
