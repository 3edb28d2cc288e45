"""`kentroid predict`: labelling new rows with a saved model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kentroid.cli import flags
from kentroid.cli.terminal import bullets, compile_notice, grid, print_json, progress, say
from kentroid.files import refuse_earlier, refuse_inputs, whole


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.json of an earlier fit.")],
    files: flags.Files,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUTFILE", help="A .csv, .tsv, .xlsx, .parquet or .jsonl.")
    ],
    as_json: flags.Json = False,
    force: flags.Force = False,
    sheet: flags.Sheet = None,
    header: flags.Header = None,
    separator: flags.Separator = None,
    decimal: flags.Decimal = None,
    encoding: flags.Encoding = None,
    dates: flags.Dates = None,
    keep_totals: flags.KeepTotals = False,
    n_jobs: flags.Jobs = None,
) -> None:
    """Label new rows with a saved model."""
    from kentroid.analysis.segmenter import load
    from kentroid.tables.reading import Reading
    from kentroid.tables.table import Table
    from kentroid.tables.words import counted, shortened
    from kentroid.tables.write import check_suffix, write_table

    check_suffix(output)
    segmenter = load(model)
    table = Table(list(map(Path, files)), Reading(sheet, header, separator, decimal, encoding, dates, keep_totals))
    refuse_inputs([output], [model, *table.paths])
    refuse_earlier([output], force)
    with compile_notice(), progress() as report, whole(output) as draft:
        drift, pieces = segmenter.label(table, n_jobs, report)
        write_table(draft, table, ((done.piece, done.frame()) for done in pieces), table.headings)
    warnings, notes, sizes = drift.warnings(), table.notes() + drift.notes(), drift.sizes.tolist()
    for warning in warnings:
        say(f"Warning: {warning}")
    if as_json:
        counts = {"rows": drift.rows, "k": segmenter.k, "sizes": sizes, "outliers": drift.outliers}
        print_json({**counts, "warnings": warnings, "notes": warnings + notes, "files": [str(output)]})
        return
    names = segmenter.names or [""] * segmenter.k
    rows = [
        [str(cluster), counted(size, "row"), shortened(names[cluster], 90)] for cluster, size in enumerate(sizes[:20])
    ]
    lines = [f"{shortened(table.name)}: {counted(drift.rows, 'row')}, {counted(drift.outliers, 'outlier')}", ""]
    lines += grid(rows, (2,)) + [f"  and {len(sizes) - 20:,} more segments"] * (len(sizes) > 20)
    text = "\n".join([*lines, *bullets("Decisions about the data", notes), "", f"Wrote {output}."])
    (print if output.is_file() and output.parent != Path("/dev") else say)(text)
