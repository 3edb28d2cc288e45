"""The decisions that the fit records, each given only where it applies."""

from collections.abc import Iterator, Sequence

import numpy as np

from kentroid.core.types import Floats, Ints
from kentroid.decisions import Decision, Remedy
from kentroid.fitting.centers import Centers
from kentroid.fitting.columns import ColumnSpec, spans
from kentroid.fitting.sample import TrainingSample
from kentroid.text import counted, quoted

_DOMINANT_SHARE = 0.9  # of the variance between the segments
_RESTATED = 0.97  # the share of wrong guesses at a row's segment that knowing one category prevents
_ROWS_CHECKED = 2000


def learned_distance(projection: Floats | None) -> Iterator[Decision]:
    if projection is None:
        return
    message = (
        "Learned the distance from the rows: columns that vary little inside segments count for more, "
        "and columns that repeat each other count for less."
    )
    if projection.shape[0] > projection.shape[1]:
        message += f" It uses the first {projection.shape[1]} principal components."
    yield Decision("learned_distance", message, Remedy("count every column alike", "scale", "zscore"))


def missing_cells(rows: int) -> Iterator[Decision]:
    if rows:
        cells = "the values that it has" if rows == 1 else "the values that they have"
        yield Decision(
            "partial_distances", f"Placed {counted(rows, 'row')} with missing values by {cells}.", count=rows
        )


def empty_segments(asked: int, filled: int) -> Iterator[Decision]:
    if filled < asked:
        message = f"Made {counted(filled, 'segment')}, not {asked:,}: the rows are too much alike to fill more."
        yield Decision("empty_segments", message, count=asked - filled)


def dominant_column(
    rows: TrainingSample, centers: Centers, columns: Sequence[ColumnSpec], shares: Floats
) -> Iterator[Decision]:
    """Point out a column that the segments merely restate."""
    if len(columns) < 3 or len(centers.values) < 2:
        return
    name = None
    if shares.max() >= _DOMINANT_SHARE:
        name = columns[int(shares.argmax())].name
    elif any(column.kind == "category" for column in columns):
        points = rows.points[:: len(rows) // _ROWS_CHECKED + 1]
        labels = centers.nearest(points, n_jobs=1)
        for column, span in zip(columns, spans(columns), strict=True):
            if column.kind == "category" and _predicts(points[:, span], labels):
                name = column.name
                break
    if name is not None:
        message = f"The segments mostly restate one column, {quoted(name)}."
        yield Decision("dominant_column", message, Remedy("see what else divides the rows", "exclude", [name]), (name,))


def _predicts(block: Floats, labels: Ints) -> bool:
    """Whether a category's value nearly settles the label, by Goodman and Kruskal's lambda."""
    block = np.nan_to_num(block, nan=np.inf)  # a missing value is one more value
    codes = np.where(np.isinf(block[:, 0]), -1, block.argmax(axis=1)) if block.shape[1] > 1 else block[:, 0]
    values = np.unique(codes, return_inverse=True)[1]
    k = int(labels.max()) + 1
    table = np.bincount(values * k + labels, minlength=(values.max() + 1) * k).reshape(-1, k)
    blind_errors = len(labels) - table.sum(axis=0).max()
    errors = len(labels) - table.max(axis=1).sum()
    return bool(blind_errors > 0 and errors <= (1 - _RESTATED) * blind_errors)
