"""The notes that record how the fit was run, where that differs from plain k-means on every row."""

from collections.abc import Iterator

import numpy as np

from kentroid.decisions import Decision, Remedy
from kentroid.engine import Options
from kentroid.preprocessing.options import ColumnOptions
from kentroid.text import counted, listed, quoted


def setting_decisions(columns: ColumnOptions, options: Options, converged: bool) -> Iterator[Decision]:
    if columns.outcome:
        message = f"Did not cluster on {listed(columns.outcome)}, which the segments are measured by."
        yield Decision("outcome", message, columns=columns.outcome, count=len(columns.outcome))
    if columns.exclude:
        message = f"Left {counted(len(columns.exclude), 'column')} out of the fit and the report, as you asked."
        yield Decision("excluded", message, count=len(columns.exclude))
    if columns.weights:
        message = f"Weighted each row by {quoted(columns.weights)}, in the fit and in the averages. Sizes count rows."
        yield Decision("weights", message, columns=(columns.weights,))
    if options.metric == "cosine":
        message = "Measured cosine distances, so only the direction of a row counts, and not its length."
        yield Decision("cosine", message, Remedy("measure straight distances", "metric", "euclidean"))
    if options.trim:
        message = (
            f"Trimmed the farthest {100 * options.trim:g}% of the rows. "
            "They are labelled and flagged as outliers, but are left out of the means."
        )
        yield Decision("trim", message, Remedy("keep every row", "trim", 0))
    if options.limited:
        limits = [
            (word, limit)
            for word, limit in (("least", options.size_min), ("most", options.size_max))
            if limit is not None
        ]
        held = " and ".join(f"at {word} {', '.join(map(str, np.ravel(limit)))}" for word, limit in limits)
        yield Decision("size_limits", f"Held each segment's size to {held}, so some rows are not in the nearest one.")
    if not converged:
        message = f"The fit stopped before it converged, within {counted(options.max_iter, 'step')}."
        yield Decision("not_converged", message, Remedy("let it finish", "max_iter", max(300, 10 * options.max_iter)))
