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

MAX_CLUSTERS = 256
FIRST_STEPS = 70  # of a longer run, the middle is skipped, and a caption says so
LAST_STEPS = 30
_SAME_PLACE = 1 / 600  # of the picture's width: about a pixel
_EDGE = 0.015  # how far inside the axes a row that lies beyond them is drawn, so that its mark is whole


@dataclass(frozen=True)
class Storyboard:
    """All that is needed to draw one run."""

    chart: Chart
    positions: Floats  # (m, 2), from 0 to 1 on each axis; a row beyond the axes is on their edge
    filled: NDArray[np.bool_]  # (m,), drawn hollow
    scenes: list[Scene] = field(repr=False)
    frames: list[Frame] = field(repr=False)
    unit: str  # of the inertia
    note: str  # the small print under the picture
    title: str = ""

    @classmethod
    def of(cls, run: Run, columns: Columns = None, title: str = "", extra_points: Sequence[Floats] = ()) -> Storyboard:
        """`extra_points` widen the axes, so that runs side by side can have the same ones."""
        if run.k > MAX_CLUSTERS:
            raise InputError(f"An animation shows up to {MAX_CLUSTERS} clusters, not {run.k:,}. Plot it instead.")
        count = len(run.steps)
        shown = [step for step in range(count) if step < FIRST_STEPS or step >= count - LAST_STEPS]
        covered_rows = run.data if run.within_axes is None else run.data.only(run.within_axes)
        centers = [run.measure(run.steps[step].centers) for step in shown]
        chart = Chart.of(covered_rows, Projection.of(covered_rows, columns), np.vstack([*extra_points, *centers]))
        scenes = [_scene(run, step, chart) for step in shown]
        positions = chart.place(run.data.points, spread=True)
        filled = np.zeros(len(positions), bool) if run.filled is None else run.filled
        note = " ".join(filter(None, [*_notes_on_axes(run, chart), *_notes_on_rows(run, scenes, positions)]))
        unit = f"{run.unit}, over the rows drawn" if run.is_sample else run.unit
        positions = np.select([positions < 0, positions > 1], [_EDGE, 1 - _EDGE], positions)
        return cls(chart, positions, filled, scenes, frames_of(run, scenes), unit, note, title)

    def frame(self, index: int) -> Frame:
        """The frame at `index`, or the last one, which stays in view while a longer run goes on beside it."""
        return self.frames[min(index, len(self.frames) - 1)]


def _shows_true_distances(run: Run, chart: Chart) -> bool:
    """Whether every column is drawn, and no learned distance lies between the picture and the fit."""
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
        notes.append(
            f"Points with an extreme value or no weight ({weightless:,} here) are crosses, "
            "and are left out of the means and the inertia."
        )
    if beyond := int(((positions < 0) | (positions > 1)).any(axis=1).sum()):
        notes.append(f"{_points_are(beyond)} beyond the axes, and drawn at their edge.")
    if run.filled is not None and run.filled.any():
        notes.append(f"{_points_are(int(run.filled.sum()))} hollow, because a missing value was filled in.")
    if hidden := len(positions) - len(np.unique(np.rint(positions.clip(0, 1) / _SAME_PLACE), axis=0)):
        notes.append(f"{_points_are(hidden)} hidden under others in the same place.")
    return notes


def _points_are(count: int) -> str:
    return f"{counted(count, 'point')} {'is' if count == 1 else 'are'}"
