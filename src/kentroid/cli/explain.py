"""`kentroid explain`: why a row is in its segment."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kentroid.cli import flags
from kentroid.cli.terminal import compile_notice, print_json, progress, say


@flags.with_reading
def explain(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.json of an earlier fit.")],
    file: Annotated[str, Argument(metavar="FILE", help="The table that holds the row.")],
    row: Annotated[str, Option(metavar="N|ID|COLUMN=VALUE", help="The row's number as the sheet shows it, or its id.")],
    id: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that names a row; by default, the fit's.")
    ] = None,
    as_json: flags.Json = False,
    *,
    reading: flags.Reading,
) -> None:
    """Show why a row is in its segment, and not in the next nearest."""
    from kentroid.segments.model_file import read_model
    from kentroid.segments.row_lookup import SheetRow, explain_with_model

    saved = read_model(model)
    table = reading.open([file])
    digits = row.replace(",", "")  # as the report prints it
    wanted = SheetRow(int(digits)) if digits.isdecimal() and len(digits) < 19 else row
    with compile_notice(), progress() as report:
        explanation = explain_with_model(saved, table, wanted, id, report)
    column, _, value = explanation.id.rpartition(" ")
    if isinstance(wanted, SheetRow) and value.isdecimal() and value != digits:
        say(f"This is row {digits} of the sheet. For {column} {digits}, give --row '{column}={digits}'.")
    if as_json:
        print_json(asdict(explanation))
    else:
        print(explanation)
