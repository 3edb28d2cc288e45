"""`kentroid export`: a saved model as SQL."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kentroid.cli import flags
from kentroid.cli.terminal import say
from kentroid.files import refuse_earlier, refuse_inputs


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.json of an earlier fit.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .sql file; by default, standard output.")
    ] = None,
    dialect: Annotated[
        str, Option(metavar="NAME", help="sqlite, duckdb, postgres, or any other that SQLGlot knows, such as bigquery.")
    ] = "sqlite",
    table: Annotated[str, Option(metavar="NAME", help="The database's table, or SCHEMA.TABLE.")] = "data",
    force: flags.Force = False,
) -> None:
    """Write a model's rule as one SQL query, which gives each row its cluster."""
    from kentroid.segments.exporting import export_sql
    from kentroid.segments.model_file import read_model

    saved = read_model(model)
    if output is None:
        print(export_sql(saved, None, dialect, table), end="")
        return
    refuse_inputs([output], [model])
    refuse_earlier([output], force)
    export_sql(saved, output, dialect, table)
    say(f"Wrote {output}.")
