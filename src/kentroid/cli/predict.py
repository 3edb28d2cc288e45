"""`kentroid predict`: labelling new rows with a saved model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kentroid.cli import flags
from kentroid.cli.terminal import bullets, compile_notice, print_json, progress, say
from kentroid.decisions import notes
from kentroid.files import atomic_write, refuse_earlier, refuse_inputs
from kentroid.text import counted, grid, shortened
from kentroid.views.wording import share_text

_LISTED_SEGMENTS = 20


@flags.with_reading
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model.json of an earlier fit.")],
    files: flags.Files,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUTFILE", help="A .csv, .tsv, .xlsx, .parquet or .jsonl.")
    ],
    as_json: flags.Json = False,
    force: flags.Force = False,
    *,
    reading: flags.Reading,
    n_jobs: flags.Jobs = None,
) -> None:
    """Label new rows with a saved model."""
    from kentroid.io import check_output
    from kentroid.segments.model_file import read_model
    from kentroid.segments.prediction import predict_table

    saved = read_model(model)
    table = reading.open(files)
    refuse_inputs([output], [model, *table.paths])
    refuse_earlier([output], force)
    check_output(output, table)
    with compile_notice(), progress() as report, atomic_write(output) as draft:
        prediction = predict_table(saved, table, n_jobs, report)
        assignments = prediction.assignments
        prediction.decisions.extend(assignments.table.write(draft, prediction.added_columns()))
    fields = prediction.to_json()
    for warning in fields["warnings"]:
        say(f"Warning: {warning}")
    if as_json:
        print_json(fields | {"files": [str(output)]})
        return
    lines = [f"{shortened(table.name)}: {counted(fields['rows'], 'row')}, {counted(fields['outliers'], 'outlier')}", ""]
    lines += _segments(fields)
    lines += bullets("Decisions about the data", notes(prediction.decisions, "command"))
    show = print if output.is_file() and output.parent != Path("/dev") else say  # standard output may hold the table
    show("\n".join([*lines, "", f"Wrote {output}."]))


def _segments(fields: dict[str, Any]) -> list[str]:
    """Each segment's share of the fitted rows, if the model says, and of these rows."""
    rows = [["", "rows", "then", "now", "change", ""]]
    for cluster, size in enumerate(fields["sizes"][:_LISTED_SEGMENTS]):
        now = fields["shares"][cluster]
        then = fields["fitted_shares"][cluster] if fields["fitted_shares"] else now
        change = f"{round(100 * (now - then), 1) + 0:+.1f} points"
        name = shortened(fields["names"][cluster], 70)
        rows.append([str(cluster), f"{size:,}", share_text(then, 1), share_text(now, 1), change, name])
    if not fields["fitted_shares"]:
        rows = [[cluster, size, now.replace("now", "share"), name] for cluster, size, _, now, _, name in rows]
    lines = grid(rows, left=(len(rows[0]) - 1,))
    if more := fields["sizes"][_LISTED_SEGMENTS:]:
        lines.append(f"  and {counted(len(more), 'more segment')}")
    return lines
