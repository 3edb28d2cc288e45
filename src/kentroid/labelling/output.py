"""The columns that the output table gains: cluster, distance, outlier, segment and confidence."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Floats, Ints
from kentroid.fitting import Centers
from kentroid.io import Table
from kentroid.labelling.assignments import Assignments

_MEMBERSHIP_CELLS = 1 << 18  # held at a time, whatever k is
_LEAST_ROWS = 256
_CONFIDENCE_DECIMALS = 4


def added_columns(
    assignments: Assignments,
    batches: Iterable[NDArray[Any]],
    centers: Centers,
    names: Sequence[str],
    n_jobs: int | None = None,
) -> Iterator[pl.DataFrame]:
    """A frame for each of the table's batches, whose encoded rows are `batches`. A row with no cluster has nulls.

    The confidence takes each row's distance to every centre, so it is worked out only here, when a table is asked for.
    """
    segments = pl.Series(names, dtype=pl.String)
    for span, rows, points in zip(assignments.table.spans, assignments, batches, strict=True):
        frame = pl.DataFrame(
            {
                "cluster": rows.labels,
                "distance": rows.distances,
                "outlier": rows.outliers,
                "segment": segments.gather(rows.labels),
                "confidence": confidences(centers, points, rows.labels, n_jobs),
            }
        )
        if frame.height < len(span):
            places = pl.repeat(None, len(span), dtype=pl.UInt32, eager=True)
            places.scatter(rows.positions - span.start, np.arange(frame.height))
            frame = frame.select(pl.all().gather(places))
        yield frame


def segment_frame(columns: dict[str, Any], table: Table) -> Any:
    """A frame with a row for each segment: pandas if the table came as that, else Polars."""
    if table.is_pandas:
        import pandas

        return pandas.DataFrame(columns)
    return pl.DataFrame(columns)


def confidences(centers: Centers, points: NDArray[Any], labels: Ints, n_jobs: int | None = None) -> Floats:
    """Each row's soft membership of its own cluster, from 0 to 1."""
    found = np.empty(len(points))
    step = max(_MEMBERSHIP_CELLS // len(centers.values), _LEAST_ROWS)
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        memberships = centers.memberships(points[rows], n_jobs)
        found[rows] = memberships[np.arange(len(memberships)), labels[rows]]
    return found.round(_CONFIDENCE_DECIMALS)
