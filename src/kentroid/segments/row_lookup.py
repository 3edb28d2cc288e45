"""Finding the row that a user asks about, and explaining it with a fit or with a saved model."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from kentroid.errors import InputError
from kentroid.explaining.means_text import SegmentMeans
from kentroid.explaining.row import RowExplainer
from kentroid.io import Table, find_names
from kentroid.io.cells import as_text, normalized
from kentroid.labelling.clustering import Clustering
from kentroid.parsing.batch import ParsedBatch
from kentroid.parsing.scan import Progress, no_progress
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.preprocessor import Preprocessor
from kentroid.segments.matching import Match
from kentroid.segments.model_file import ModelFile
from kentroid.text import counted, joined, quoted, shortened
from kentroid.views.row_explanation import RowExplanation


class SheetRow(NamedTuple):
    """A row's number as the sheet and the report show it."""

    number: int


def explain_fitted_row(clustering: Clustering, model: ModelFile, row: Any) -> RowExplanation:
    """`row` is a position from 0, or an id. Under size limits, its segment need not be the nearest."""
    problem = clustering.problem
    table = problem.plan.table
    preprocessor = problem.preprocessor
    position, identity = _find(table, row, problem.plan.options.id or (model.per.key if model.per else None))
    batches = table.batches("Explaining", preprocessor.number_columns, preprocessor.cell_columns)
    labels = clustering.assignments.at(np.array([position])).labels
    return _explain(model, preprocessor, table, batches, position, identity, int(labels[0]) if len(labels) else None)


def explain_with_model(
    model: ModelFile, table: Table, row: Any, id: str | None = None, progress: Progress = no_progress
) -> RowExplanation:
    """`row` is a position from 0, a `SheetRow`, or an id."""
    match = Match(model, table, progress)
    table = match.table.source  # summed up, if the model's was
    if id is None and model.per:
        id = find_names([model.per.key], table.columns)[model.per.key]
    elif id is not None:
        id = table.find([id], "id")[0]
    elif model.fitted_with and model.fitted_with.id:
        id = find_names([model.fitted_with.id], table.columns)[model.fitted_with.id]
    position, identity = _find(match.table, row, id)
    return _explain(model, Preprocessor(match.encoders), match.table, match.batches(), position, identity, None)


def _explain(
    model: ModelFile,
    preprocessor: Preprocessor,
    table: ParsedTable,
    batches: Iterable[ParsedBatch],
    position: int,
    identity: str,
    label: int | None,
) -> RowExplanation:
    batch = next((batch for batch in batches if position in batch.positions), None)
    if batch is None:
        raise InputError("That row was taken for totals, and so has no segment.")
    row = preprocessor.encode(batch.take(np.flatnonzero(batch.positions == position)))
    if not len(row):
        raise InputError("That row has no value in any column that the segments were made from, and so no segment.")
    centers = model.to_centers()
    means = SegmentMeans(table, preprocessor, centers.values, model.means)
    return RowExplainer(centers, model.segment_names, means).explain(row, identity, label)


def _find(table: ParsedTable, row: Any, id: str | None) -> tuple[int, str]:
    """The row's position, and its id in words if there is a column for that."""
    if isinstance(row, str):
        column, value = _column_and_value(table.source, row, id)
        return _find_value(table.source, column, value), f"{shortened(column)} {shortened(value)}"
    count = table.spans[-1].stop
    if isinstance(row, SheetRow):
        position = _find_number(table, row.number)
    elif isinstance(row, Integral) and -count <= int(row) < count:
        position = int(row) % count
    else:
        raise InputError(f"Give the row's position, from 0 to {count - 1:,}, or its id as text; not {row!r:.60}.")
    if id is None:
        return position, ""
    batch = next(batch for batch in table.source.batches([id]) if position < batch.start + len(batch))
    cell = as_text(batch.cells[id].slice(position - batch.start, 1)).item()
    return position, f"{shortened(id)} {shortened(cell)}" if cell else ""


def _find_number(table: ParsedTable, number: int) -> int:
    ends = []
    for batch in table.batches("Finding", ()):
        if len(found := batch.positions[batch.lines == number]):
            return int(found[0])
        ends += [*batch.lines[:1], *batch.lines[-1:]]
    raise InputError(
        f"Row {number:,} of {table.source.name} holds no data. Rows are numbered as the sheet shows them, "
        f"from {ends[0]:,} to {ends[-1]:,}. To find a row by a number in a column, give COLUMN=VALUE."
    )


def _column_and_value(table: Table, text: str, id: str | None) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if equals and (column := find_names([name.strip()], [*table.columns, *table.index_columns])[name.strip()]):
        return column, value.strip()
    if id is None:
        raise InputError(f"No column is known to name the rows. Give the row as COLUMN=VALUE, not as {quoted(text)}.")
    return id, text.strip()


def _find_value(table: Table, column: str, value: str) -> int:
    positions: list[int] = []
    lines: list[int] = []
    for batch in table.batches([column]):
        found = (normalized(as_text(batch.cells[column])) == value).arg_true().to_numpy().astype(np.intp)
        positions += (batch.start + found).tolist()
        lines += batch.lines[found].tolist()
    if not positions:
        raise InputError(f"No row of {table.name} has {quoted(value)} in {quoted(column)}.")
    if len(positions) > 1:
        raise InputError(
            f"{counted(len(positions), 'row')} have {quoted(value)} in {quoted(column)}, starting with rows "
            f"{joined([f'{line:,}' for line in lines[:3]])}. Name one of them."
        )
    return positions[0]
