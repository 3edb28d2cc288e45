"""A run of the engine, cut into the frames that the GIF and the player both show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.text import counted
from kentroid.views.captions import Frame, Scene, frames_of
from kentroid.views.projection import Chart, Columns, Projection
from kentroid.views.regions import regions
from kentroid.views.run import Run

MOST_CLUSTERS = 256
FIRST_STEPS = 70  # of a longer run, the middle is skipped, and a caption says so
LAST_STEPS = 30
_SAME_PLACE = 1 / 600  # of the picture's width: about a pixel


@dataclass(frozen=True)
class Storyboard:
    chart: Chart
    positions: Floats  # (m, 2), from 0 to 1 on each axis; a row beyond the axes is on their edge
    filled: NDArray[np.bool_]  # (m,), drawn hollow
    scenes: list[Scene] = field(repr=False)
    frames: list[Frame] = field(repr=False)
    unit: str
    note: str
    title: str = ""

    @classmethod
    def of(cls, run: Run, columns: Columns = None, title: str = "", also_hold: Sequence[Floats] = ()) -> Storyboard:
        """`also_hold` is more points for the axes to hold, so that runs side by side can share them."""
        if run.k > MOST_CLUSTERS:
            raise InputError(f"An animation shows up to {MOST_CLUSTERS} clusters, not {run.k:,}. Plot it instead.")
        count = len(run.steps)
        shown = [step for step in range(count) if step < FIRST_STEPS or step >= count - LAST_STEPS]
        framed = run.data if run.in_frame is None else run.data.only(run.in_frame)
        centers = [run.measure(run.steps[step].centers) for step in shown]
        chart = Chart.of(framed, Projection.of(framed, columns), np.vstack([*also_hold, *centers]))
        scenes = [_scene(run, step, chart) for step in shown]
        positions = chart.place(run.data.points, spread=True)
        filled = np.zeros(len(positions), bool) if run.filled is None else run.filled
        note = " ".join(filter(None, [*_notes_on_axes(run, chart), *_notes_on_rows(run, scenes, positions)]))
        unit = f"{run.unit}, over the rows drawn" if run.is_sample else run.unit
        return cls(chart, positions.clip(0, 1), filled, scenes, frames_of(run, scenes), unit, note, title)

    def frame(self, index: int) -> Frame:
        """Beside a longer run, this one rests on its last frame."""
        return self.frames[min(index, len(self.frames) - 1)]


def _shows_true_distances(run: Run, chart: Chart) -> bool:
    return len(set(chart.projection.columns)) == len(run.data.names) and run.data.whitening is None


def _scene(run: Run, step: int, chart: Chart) -> Scene:
    centers = run.steps[step].centers
    labels = run.assign(centers)
    earlier_labels = run.assign(run.steps[step - 1].centers) if step else labels
    measured = run.measure(centers)
    polygons = []
    if _shows_true_distances(run, chart) and len(run.data.names) == 2:
        low = np.array([chart.x.low, chart.y.low])
        high = np.array([chart.x.high, chart.y.high])
        polygons = regions(chart.projection.place(measured), low, high)
    switched = np.flatnonzero(labels != earlier_labels)
    return Scene(step + 1, chart.place(measured), labels, run.trimmed_weights(centers, labels), switched, polygons)


def _notes_on_axes(run: Run, chart: Chart) -> list[str]:
    notes = [chart.projection.note]
    stretch = (chart.y.high - chart.y.low) / ((chart.x.high - chart.x.low) * chart.aspect)
    if len(chart.projection.columns) != 1 and not 0.95 < stretch < 1.05:
        longer, shorter = ("up", "across") if stretch > 1 else ("across", "up")
        factor = max(stretch, 1 / stretch)
        times = f"{factor:,.0f}" if factor >= 10 else f"{factor:.1f}"
        notes.append(f"The axes differ in scale: a step {longer} counts {times} times as much as one {shorter}.")
    if not _shows_true_distances(run, chart) and run.k > 1:
        notes.append("A point's nearest centre may not look nearest here.")
    return notes


def _notes_on_rows(run: Run, scenes: list[Scene], positions: Floats) -> list[str]:
    notes = [run.data.note]
    if run.is_sample:
        notes.append("The stars are the means of all the rows.")
    elif run.weights is None and not run.trim:
        last = run.steps[-1]
        if not np.isclose(run.losses(last.centers, scenes[-1].labels).sum(), last.inertia, rtol=1e-3, atol=1e-9):
            notes.append("The fit had weights or other rows, so the stars are not the means of these points.")
    if len(np.unique(run.row_weights[run.row_weights > 0])) > 1:
        notes.append("A dot's area is its weight, and each star is a weighted mean.")
    if run.trim:
        notes.append(f"Crosses are the farthest {100 * run.trim:g}%, which are left out of the means and the inertia.")
    if weightless := int((run.row_weights == 0).sum()):
        notes.append(f"Left out of the means and the inertia, as crosses: {counted(weightless, 'outlier')}.")
    if beyond := int(((positions < 0) | (positions > 1)).any(axis=1).sum()):
        notes.append(f"Beyond the axes, and drawn on their edge: {counted(beyond, 'point')}.")
    if run.filled is not None and run.filled.any():
        notes.append(f"Hollow, with a missing value filled in: {counted(int(run.filled.sum()), 'point')}.")
    if covered := len(positions) - len(np.unique(np.rint(positions.clip(0, 1) / _SAME_PLACE), axis=0)):
        notes.append(f"Hidden under others in the same place: {counted(covered, 'point')}.")
    return notes
