"""The arguments and options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from kentroid.errors import InputError

if TYPE_CHECKING:
    from kentroid.io import Table

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...",
        help="CSV, TSV, XLSX, Parquet (or a folder), JSON Lines or .npy; - reads standard input.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of the summary.")]
Force = Annotated[bool, Option("--force", help="Replace earlier results.")]
Jobs = Annotated[int | None, Option("--n-jobs", "--n_jobs", metavar="N", help="Threads; by default, one for each CPU.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="Stay within this, such as 2GB, by keeping rows on disk.")]

Columns = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Cluster on just these columns. A name may hold commas, and the flag may be repeated."),
]
Exclude = Annotated[
    list[str] | None, Option(metavar="A,B", help="Leave these columns out of the fit, the report and the model.")
]
Scale = Annotated[str, Option(metavar="HOW", help="auto, zscore, minmax or none.")]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="The column that holds each row's weight.")]
Missing = Annotated[str | None, Option(metavar="N,N", help="Numbers that stand for a missing value, or the word none.")]
Id = Annotated[str | None, Option(metavar="COLUMN", help="The column that names a row in the report.")]
Outcome = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Never cluster on these columns, and show them first for each segment."),
]
ColumnWeights = Annotated[
    list[str] | None,
    Option(
        "--column-weights", "--column_weights", metavar="A=2,B=0.5", help="How much say columns have; 1 by default."
    ),
]
Per = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Sum up a log to one row for each value of this column, and cluster those."),
]


class Reading(NamedTuple):
    """The flags that say how to read a file: the fields of `ReadOptions`."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet, by name or number.")] = None
    header: Annotated[int | None, Option(metavar="LINE", help="The header's line, from 1; 0 if there is none.")] = None
    separator: Annotated[
        str | None, Option(metavar="CHARACTER", help="The delimiter between cells, or the word tab.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as utf-8 or cp1252.")] = None
    dates: Annotated[str | None, Option(metavar="ORDER", help="dmy or mdy, for dates such as 01/02/2024.")] = None
    keep_totals: Annotated[bool, Option("--keep-totals", help="Read rows of totals and footnotes as data.")] = False

    def open(self, files: list[str]) -> "Table":
        from kentroid.io import ReadOptions, Table

        return Table(list(map(Path, files)), ReadOptions(**self._asdict()))


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer, which has no groups of options, the fields of `Reading` in place of the parameter `reading`."""

    @wraps(command)
    def run(**given: Any) -> None:
        reading = Reading(*map(given.pop, Reading._fields))
        command(**given, reading=reading)

    parameters = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for own in signature(command).parameters.values()
        for flag in (signature(Reading).parameters.values() if own.name == "reading" else [own])
    ]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in parameters}
    return run


def column_arguments(
    columns: list[str] | None,
    exclude: list[str] | None,
    scale: str,
    weights: str | None,
    missing: str | None,
    id: str | None = None,
    column_weights: list[str] | None = None,
    outcome: list[str] | None = None,
) -> dict[str, Any]:
    """The flags that concern columns, as `cluster` takes them."""
    return {
        "columns": columns,
        "exclude": exclude,
        "scale": scale,
        "weights": weights,
        "missing": None if missing is None else [code for code in missing.split(",") if code.lower() != "none"],
        "id": id,
        "outcome": outcome,
        "column_weights": _column_weights(",".join(column_weights)) if column_weights else None,
    }


def _column_weights(text: str) -> dict[str, float]:
    pair = r"(.+?)=\s*(\d+\.?\d*|\.\d+)\s*(?:,|$)"
    if re.sub(pair, "", text):
        raise InputError(f"--column-weights takes names and numbers, as in Spend=2,Age=0.5; not {text!r}.")
    return {name.strip(): float(weight) for name, weight in re.findall(pair, text)}
