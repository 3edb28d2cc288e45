"""`kentroid inspect`: how a table is read, and what a fit would do with each column."""

from dataclasses import replace

from kentroid.cli import flags
from kentroid.cli.terminal import bullets, print_json, progress
from kentroid.text import counted, grid, rounded, shortened


@flags.with_reading
def inspect(
    files: flags.Files,
    as_json: flags.Json = False,
    columns: flags.Columns = None,
    exclude: flags.Exclude = None,
    scale: flags.Scale = "auto",
    weights: flags.Weights = None,
    missing: flags.Missing = None,
    id: flags.Id = None,
    column_weights: flags.ColumnWeights = None,
    outcome: flags.Outcome = None,
    per: flags.Per = None,
    *,
    reading: flags.Reading,
) -> None:
    """Show how a table is read, and what fit would do with each column."""
    from kentroid.aggregation.summing import sum_up_log
    from kentroid.parsing.table import ParsedTable
    from kentroid.preprocessing.options import ColumnOptions
    from kentroid.preprocessing.plan import Plan

    table = reading.open(files)
    arguments = flags.column_arguments(columns, exclude, scale, weights, missing, id, column_weights, outcome)
    with progress() as report:
        aggregation = None
        if per is not None:
            table, aggregation = sum_up_log(table, per, exclude, arguments["missing"], report)
        options = replace(ColumnOptions.resolve(table, **arguments), per=aggregation)
        fields = Plan(ParsedTable(table, options.needed, report), options).to_json()
    if as_json:
        print_json(fields)
        return
    rows = [["column", "kind", "missing", "mean", "used"]]
    for column in fields["columns"]:
        mean = "" if column["mean"] is None else rounded(column["mean"])
        used = "yes" if column["used"] else f"no: {column['reason']}"
        rows.append([shortened(column["name"], 40), column["kind"], f"{column['missing']:,}", mean, used])
    title = f"{shortened(table.name)}: {counted(fields['rows'], 'row')}, {counted(len(rows) - 1, 'column')}"
    print("\n".join([title, "", *grid(rows, (0, 1, 4)), *bullets("Decisions about the data", fields["notes"])]))
