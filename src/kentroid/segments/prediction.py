"""Labelling the rows of a new table with a saved model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kentroid.decisions import Decision, decisions_json, notes
from kentroid.errors import InputError
from kentroid.io import Table
from kentroid.labelling.assignments import Assigned, Assignments
from kentroid.labelling.output import added_columns, segment_frame
from kentroid.parsing.scan import Progress, no_progress
from kentroid.preprocessing.preprocessor import Encoded, Preprocessor
from kentroid.segments.drift import Drift
from kentroid.segments.matching import Match
from kentroid.segments.model_file import ModelFile
from kentroid.text import counted, quoted


@dataclass(frozen=True)
class Prediction:
    assignments: Assignments
    decisions: list[Decision]
    warnings: list[Decision]  # signs that the rows, or their labelling, are unlike those of the fit
    model: ModelFile
    match: Match
    n_jobs: int | None

    @property
    def shares(self) -> list[float]:
        """Each segment's share of the rows that have one."""
        sizes = self.assignments.sizes
        return [float(share) for share in sizes / max(sizes.sum(), 1)]

    def shares_frame(self) -> Any:
        """A pandas frame if the rows came in one, else a Polars frame."""
        k = len(self.shares)
        columns = {
            "cluster": np.arange(k),
            "name": list(self.model.segment_names),
            "size": self.assignments.sizes,
            "fitted_share": self.model.shares or np.full(k, np.nan),
            "share": self.shares,
        }
        return segment_frame(columns, self.match.table.source)

    def added_columns(self) -> Iterator[pl.DataFrame]:
        preprocessor = Preprocessor(self.match.encoders)
        points = (preprocessor.encode(batch).points for batch in self.match.batches())
        return added_columns(self.assignments, points, self.model.to_centers(), self.model.segment_names, self.n_jobs)

    def to_json(self) -> dict[str, Any]:
        """What `kentroid predict --json` prints."""
        return {
            "rows": self.assignments.table.rows,
            "k": len(self.assignments.sizes),
            "sizes": self.assignments.sizes.tolist(),
            "names": self.model.segment_names,
            "shares": self.shares,
            "fitted_shares": self.model.shares,
            "outliers": self.assignments.count_outliers(),
            "warnings": notes(self.warnings, "command"),
            **decisions_json([*self.warnings, *self.decisions]),
        }


def predict_table(
    model: ModelFile, table: Table, n_jobs: int | None = None, progress: Progress = no_progress
) -> Prediction:
    match = Match(model, table, progress)
    preprocessor = Preprocessor(match.encoders)
    centers = model.to_centers()
    assignments = Assignments(match.table, len(model.centers), model.outlier_thresholds)
    drift = Drift(match.encoders)
    for batch in match.batches():
        rows = preprocessor.encode(batch)
        if model.features is None:
            _refuse_missing(rows, preprocessor)
        labels = centers.nearest(rows.points, n_jobs)
        assignments.add(Assigned(rows.batch.positions, labels, centers.distances(rows.points, labels), rows.extreme))
        drift.add(batch, rows)
    decisions = [*match.table.decisions(preprocessor.columns), *_missing_values(drift), *assignments.decisions()]
    warnings = drift.warnings(assignments.count_outliers())
    if model.size_limits:
        message = "The model was fitted with size limits. They are ignored here: each row goes to its nearest segment."
        warnings = [*warnings, Decision("size_limits_ignored", message)]
    return Prediction(assignments, decisions, warnings, model, match, n_jobs)


def _refuse_missing(rows: Encoded, preprocessor: Preprocessor) -> None:
    missing = np.argwhere(np.isnan(rows.points))
    if len(missing):
        row, feature = missing[0]
        raise InputError(
            f"Row {rows.batch.lines[row]:,} has no number in {quoted(preprocessor.feature_names[feature])}, and a "
            "model from KMeans takes no missing values. Fill the cell, or drop the row."
        )


def _missing_values(drift: Drift) -> Iterator[Decision]:
    for filled, how in ((True, "took the mean of the fitted data"), (False, "did not count towards the distance")):
        counts = {tally.encoder.name: tally.missing for tally in drift.tallies if bool(tally.encoder.fill) == filled}
        if total := sum(counts.values()):
            columns = tuple(name for name, count in counts.items() if count)
            yield Decision("missing_values", f"{counted(total, 'missing value')} {how}.", columns=columns, count=total)
