"""The map of a table's segments, as the report and `result.plot()` both show it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kentroid.text import counted
from kentroid.views.axis import Floats
from kentroid.views.findings import Findings
from kentroid.views.projection import Chart, Columns, PlotData, Projection

_MARGIN = 0.3  # how far the frame may grow on each side to take in an outlier, as a share of its size
_TRIED_PLACES = 600  # for each label
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


@dataclass(frozen=True)
class SegmentMap:
    """The ordinary rows set the frame, since one extreme value would squeeze all the others into a corner."""

    chart: Chart
    positions: Floats  # (m, 2), each row of the sample from 0 to 1 on each axis
    inside: NDArray[np.bool_]  # (m,), all but the outliers beyond the frame
    note: str

    @classmethod
    def of(cls, findings: Findings, columns: Columns = None) -> SegmentMap:
        sample = findings.sample
        data = PlotData.of(findings)
        ordinary = data.only(~sample.outliers | sample.outliers.all())
        projection = Projection.of(ordinary, columns)

        tight_chart = Chart.of(ordinary, projection, sample.centers)
        from_middle = abs(tight_chart.place(data.points) - 0.5).max(axis=1)
        chart = Chart.of(data.only(from_middle < 0.5 + _MARGIN), projection, sample.centers)

        positions = chart.place(data.points, spread=True)
        inside = np.asarray(((positions >= 0) & (positions <= 1)).all(axis=1))
        notes = [projection.note, data.note]
        if beyond := int((~inside).sum()):
            notes.append(f"Beyond the edge: {counted(beyond, 'outlier')}.")
        return cls(chart, positions, inside, " ".join(filter(None, notes)))


def label_positions(anchors: Floats, diameter: float, aspect: float) -> Floats:
    """Places for round labels, each as near to its anchor as it can be without touching an earlier one.

    Positions (k, 2) run from 0 to 1 on each axis of a frame whose height is `aspect` times its width. The `diameter`
    is a share of that width. Places are tried along a spiral around the anchor.
    """
    turns = np.arange(_TRIED_PLACES)
    angles = turns * _GOLDEN_ANGLE
    spiral = 0.3 * diameter * np.sqrt(turns)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    frame = np.array([1, aspect])
    placed = np.empty((0, 2))
    for anchor in anchors * frame:
        places = (anchor + spiral).clip(diameter / 2, frame - diameter / 2)
        clearance = np.linalg.norm(places[:, None] - placed, axis=2).min(axis=1, initial=diameter)
        placed = np.vstack([placed, places[clearance.argmax()]])
    return np.asarray(placed / frame)
