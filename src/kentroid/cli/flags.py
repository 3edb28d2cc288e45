"""The arguments and options that several commands share."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kentroid.errors import InputError

if TYPE_CHECKING:
    from kentroid.tables.plan import Wishes

Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="CSV, TSV, XLSX, Parquet, JSON Lines or .npy; - reads standard input."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of the summary.")]
Force = Annotated[bool, Option("--force", help="Replace earlier results.")]
Jobs = Annotated[int | None, Option("--n-jobs", "--n_jobs", metavar="N", help="Threads; by default, one for each CPU.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="Stay within this, such as 2GB, by keeping rows on disk.")]

Columns = Annotated[list[str] | None, Option(metavar="A,B", help="Cluster on just these columns.")]
Exclude = Annotated[list[str] | None, Option(metavar="A,B", help="Leave these columns out.")]
Scale = Annotated[str, Option(metavar="HOW", help="auto, zscore, minmax or none.")]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="The column that holds each row's weight.")]
Missing = Annotated[str | None, Option(metavar="N,N", help="Numbers that stand for a gap, or the word none.")]

Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet, by name or number.")]
Header = Annotated[int | None, Option(metavar="LINE", help="The header's line, from 1; 0 if there is none.")]
Separator = Annotated[str | None, Option(metavar="CHARACTER", help="What parts the cells, or the word tab.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text's encoding, such as utf-8 or cp1252.")]
Dates = Annotated[str | None, Option(metavar="ORDER", help="dmy or mdy, for dates such as 01/02/2024.")]
KeepTotals = Annotated[bool, Option("--keep-totals", help="Read rows of totals and footnotes as data.")]


def wishes(
    columns: list[str] | None, exclude: list[str] | None, scale: str, weights: str | None, missing: str | None
) -> "Wishes":
    from kentroid.tables.plan import Wishes

    try:
        codes = None if missing is None else [float(code) for code in missing.split(",") if code.lower() != "none"]
    except ValueError:
        raise InputError(
            f"--missing takes numbers, as in --missing=-999,-1, or the word none; not {missing!r}."
        ) from None
    return Wishes(columns or (), exclude or (), scale, weights, codes)
