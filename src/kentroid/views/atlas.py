"""The map of a table's segments, as the report and `result.plot()` both show it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kentroid.text import counted
from kentroid.views.axis import Floats
from kentroid.views.findings import Findings
from kentroid.views.plane import Chart, Cloud, Columns, Plane

ROOM = 0.3  # how far the frame may grow on each side to take in an outlier, as a share of its size


@dataclass(frozen=True)
class SegmentMap:
    """The ordinary rows set the frame, since one wild value would squeeze all the others into a corner."""

    chart: Chart
    spots: Floats  # (m, 2), each row of the sample from 0 to 1 on each axis
    inside: NDArray[np.bool_]  # (m,), all but the outliers beyond the frame
    note: str

    @classmethod
    def of(cls, findings: Findings, columns: Columns = None) -> SegmentMap:
        sample, cloud = findings.sample, Cloud.of(findings)
        ordinary = ~sample.outliers | sample.outliers.all()
        plane = Plane.of(cloud.only(ordinary), columns)
        tight = Chart.of(cloud.only(ordinary), plane, sample.centers)
        near = np.asarray(abs(tight.place(cloud.points) - 0.5).max(axis=1) < 0.5 + ROOM)
        chart = Chart.of(cloud.only(near), plane, sample.centers)
        spots = chart.place(cloud.points, spread=True)
        inside = np.asarray(((spots >= 0) & (spots <= 1)).all(axis=1))
        beyond = int((~inside).sum())
        notes = [plane.note, cloud.note, f"Beyond the edge: {counted(beyond, 'outlier')}." if beyond else ""]
        return cls(chart, spots, inside, " ".join(filter(None, notes)))
