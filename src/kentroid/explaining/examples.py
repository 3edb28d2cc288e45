"""The few rows that are worth showing: those nearest to each centre, and the farthest outliers.

A row shows its numbers and its common categories. It shows free text only from the column that the user named as `id`.
It shows a date only if that was clustered on, since a date of birth can identify a person.
"""

from collections.abc import Sequence

import numpy as np

from kentroid.core.types import Indices
from kentroid.explaining.evidence import Evidence
from kentroid.io.cells import as_text
from kentroid.labelling.clustering import Clustering
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.text import rounded, short_headings, shortened
from kentroid.views.findings import ColumnFinding, ShownRow

_EXAMPLES = 3  # for each segment
_COLUMNS = 12
_RARE = "(rare value)"


class Examples:
    def __init__(self, clustering: Clustering, evidence: Evidence, columns: Sequence[ColumnFinding]) -> None:
        """`columns` come most telling first."""
        self._clustering = clustering
        self._plan = clustering.problem.plan
        self._evidence = evidence
        self._findings = {column.name: column for column in columns}
        self._headings = short_headings(list(self._findings), 60)
        self.columns = self._shown_columns()

    def nearest(self) -> list[tuple[ShownRow, ...]]:
        """For each cluster. A missing value shortens a row's distance, so complete rows come first."""
        assigned = self._evidence.assigned
        incomplete = np.logical_or.reduce([np.isnan(block[:, 0]) for block in self._evidence.rows.values])
        order = np.lexsort((assigned.distances, incomplete, assigned.labels))
        labels = assigned.labels[order]
        rank_in_cluster = np.arange(len(order)) - np.searchsorted(labels, labels)
        found: list[tuple[ShownRow, ...]] = [()] * self._clustering.k
        for row in self._rows(order[rank_in_cluster < _EXAMPLES], with_reason=False):
            found[row.cluster] += (row,)
        return found

    def farthest(self) -> tuple[ShownRow, ...]:
        return tuple(self._rows(self._evidence.farthest, with_reason=True))

    def _shown_columns(self) -> tuple[str, ...]:
        """The id, the outcomes, and the most telling of the other columns."""
        options = self._plan.options
        formats = self._plan.table.formats
        profiled = [name for name in (*options.outcome, *self._findings) if name in formats]  # not a part of a vector
        shown = [name for name in profiled if formats[name].kind != "date" or self._plan.roles[name].used]
        return tuple(dict.fromkeys([*filter(None, [options.id]), *shown]))[:_COLUMNS]

    def _rows(self, chosen: Indices, with_reason: bool) -> list[ShownRow]:
        assigned = self._evidence.assigned
        columns = [self._cells(name, chosen) for name in self.columns]
        return [
            ShownRow(
                number=int(self._evidence.rows.batch.lines[row]),
                cluster=int(assigned.labels[row]),
                distance=float(assigned.distances[row]),
                cells=tuple(column[i] for column in columns),
                reason=self._reason(row) if with_reason else "",
            )
            for i, row in enumerate(chosen.tolist())
        ]

    def _cells(self, name: str, chosen: Indices) -> list[str]:
        plan = self._plan
        batch = self._evidence.rows.batch
        if name in plan.values and name != plan.options.id:
            values = batch.values(name, plan.table.formats[name].conventions)[chosen]
            factor, sign = (100, "%") if plan.table.is_percent(name) else (1, "")
            return ["" if np.isnan(value) else f"{factor * value:.12g}{sign}" for value in values]
        cells = [shortened(cell or "", 200) for cell in as_text(batch.cells[name].gather(chosen))]
        if name == plan.options.id:
            return cells
        if plan.table.formats[name].kind == "text":
            public = batch.category_codes(name, plan.public_values(name))[chosen] >= 0
            return [cell if shown or not cell else _RARE for cell, shown in zip(cells, public, strict=True)]
        is_date = ~np.isnan(batch.days(name, plan.table.formats[name].date_order)[chosen])
        return [cell if shown else "" for cell, shown in zip(cells, is_date, strict=True)]

    def _reason(self, row: int) -> str:
        """The value that lies farthest from the row's centre."""
        clustering = self._clustering
        preprocessor = clustering.problem.preprocessor
        label = self._evidence.assigned.labels[row]
        offsets = np.nan_to_num(abs(self._evidence.rows.points[row] - clustering.fit.centers.values[label]))
        place = int(np.argmax([offsets[coordinates].max() for coordinates in preprocessor.slices]))
        encoder = preprocessor.encoders[place]
        if not isinstance(encoder, ScalarEncoder) or not offsets.any():
            return ""
        value = encoder.show(self._evidence.rows.values[place][row, 0])
        mean = encoder.show(clustering.means[label, preprocessor.feature_names.index(encoder.name)])
        if column := self._findings.get(encoder.name):  # spelt as in the table of profiles
            mean = column.measures[0].segments[label].text or mean
        if self._plan.table.is_percent(encoder.name):
            value = rounded(100 * self._evidence.rows.values[place][row, 0]) + "%"
        heading = shortened(self._headings.get(encoder.name, encoder.name))
        return f"{heading} is {value}, against an average of {mean} in its segment"
