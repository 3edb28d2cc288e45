"""A run of the engine, cut into the frames that the GIF and the player both show."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kentroid.core.steps import Step
from kentroid.errors import InputError
from kentroid.text import counted
from kentroid.views.axis import Floats
from kentroid.views.plane import Chart, Cloud, Columns, Plane
from kentroid.views.regions import regions

MOST_CLUSTERS = 256
FIRST_STEPS, LAST_STEPS = 70, 30  # of a longer run, the middle is skipped, and a caption says so


@dataclass(frozen=True)
class Run:
    """What the engine did, and the rows to show it on."""

    cloud: Cloud
    steps: Sequence[Step]
    converged: bool
    assign: Callable[[Floats], NDArray[np.int32]]  # a step's centres -> the engine's labels for the cloud's rows
    measure: Callable[[Floats], Floats] = np.asarray  # a step's centres -> the same in the cloud's measured units
    trimmed: bool = False


@dataclass(frozen=True)
class Scene:
    """One step of the run, placed on the chart."""

    number: int  # from 1
    centers: Floats  # (k, 2)
    labels: NDArray[np.int32]  # (m,), the rows assigned to these centres
    switched: NDArray[np.intp]  # the rows whose label differs from the step before
    regions: list[Floats]  # empty unless the data has two columns: a projection's would be false
    inertia: float


@dataclass(frozen=True)
class Frame:
    """One picture. After a move the centres are a scene ahead of the colours."""

    kind: Literal["points", "start", "assign", "move", "jump", "end"]
    heading: str
    caption: str
    centers: int | None = None  # the scene whose centres show
    labels: int | None = None  # the scene whose labels colour the points


@dataclass(frozen=True)
class Film:
    chart: Chart
    spots: Floats  # (m, 2)
    scenes: list[Scene] = field(repr=False)
    frames: list[Frame] = field(repr=False)
    note: str
    title: str = ""

    @classmethod
    def of(cls, run: Run, columns: Columns = None, title: str = "", room: Sequence[Floats] = ()) -> Film:
        """`room` is measured rows that the chart must also hold, so that films side by side can share their axes."""
        k = len(run.steps[0].centers)
        if k > MOST_CLUSTERS:
            raise InputError(f"An animation shows up to {MOST_CLUSTERS} clusters, not {k:,}. Plot the result instead.")
        shown = [at for at in range(len(run.steps)) if at < FIRST_STEPS or at >= len(run.steps) - LAST_STEPS]
        plane = Plane.of(run.cloud, columns)
        chart = Chart.of(run.cloud, plane, np.vstack([*room, *(run.measure(run.steps[at].centers) for at in shown)]))
        scenes = list(_scenes(run, shown, chart))
        notes = [plane.note, run.cloud.note]
        if (len(set(plane.columns)) < len(run.cloud.names) or run.cloud.projection is not None) and k > 1:
            notes.append("A point's nearest centre may not look nearest here.")
        if run.trimmed:
            notes.append("The farthest points are trimmed: they pull on no centre.")
        spots = chart.place(run.cloud.points, spread=True)
        return cls(chart, spots, scenes, list(_frames(run, scenes)), " ".join(filter(None, notes)), title)

    def frame(self, index: int) -> Frame:
        """Beside a longer film, this one rests on its last frame."""
        return self.frames[min(index, len(self.frames) - 1)]


def _scenes(run: Run, shown: list[int], chart: Chart) -> Iterator[Scene]:
    needed = {*shown, *(max(at - 1, 0) for at in shown)}
    labels = {at: run.assign(run.steps[at].centers) for at in needed}
    flat = len(run.cloud.names) == len(set(chart.plane.columns)) == 2 and run.cloud.projection is None
    low, high = np.array([chart.x.low, chart.y.low]), np.array([chart.x.high, chart.y.high])
    for at in shown:
        centers = run.measure(run.steps[at].centers)
        switched = np.flatnonzero(labels[at] != labels[max(at - 1, 0)])
        polygons = regions(chart.plane.place(centers), low, high) if flat else []
        yield Scene(at + 1, chart.place(centers), labels[at], switched, polygons, float(run.steps[at].inertia))


def _frames(run: Run, scenes: list[Scene]) -> Iterator[Frame]:
    k = len(scenes[0].centers)
    yield Frame("points", "The points", f"{counted(run.cloud.total, 'point')}, in no cluster yet.")
    settled = run.converged and run.steps[-1].inertia > 0.999 * run.steps[0].inertia
    yield Frame(
        "start", "Place the centres", f"{counted(k, 'centre')} to start from{', well placed already' * settled}.", 0
    )
    yield Frame("assign", "Round 1: assign", f"Each point joins its nearest centre.{_idle(run, scenes[0])}", 0, 0)
    for index, scene in enumerate(scenes[1:], 1):
        step, before = run.steps[scene.number - 1], scenes[index - 1]
        if scene.number > before.number + 1:
            skipped = counted(scene.number - before.number - 1, "round")
            yield Frame("jump", "Fast forward", f"Skipping {skipped}, to keep this short.", index, index - 1)
        elif step.kind == "move":
            caption = f"Each centre moves to the mean of its points.{_idle(run, before)}"
            empty = np.setdiff1d(np.arange(k), before.labels)
            if _idle(run, before) and not np.allclose(scene.centers[empty], before.centers[empty]):
                caption = "Centres move to their means; an empty one restarts at a far point."
            yield Frame("move", f"Round {before.number}: move", caption, index, index - 1)
        else:
            caption = "The search finds better places for the centres." if step.moved else "The centres settle."
            yield Frame("jump", f"Round {before.number}: jump", caption, index, index - 1)
        switched = f"{counted(step.moved, 'point')} switched." if step.moved else "No point switched."
        yield Frame("assign", f"Round {scene.number}: assign", switched + _idle(run, scene), index, index)
    yield Frame("end", *_ending(run), len(scenes) - 1, len(scenes) - 1)


def _idle(run: Run, scene: Scene) -> str:
    """A remark on centres with no points. A sample cannot tell."""
    idle = len(scene.centers) - len(np.unique(scene.labels))
    if not idle or len(scene.labels) < run.cloud.total:
        return ""
    return f" {counted(idle, 'centre')} {'has' if idle == 1 else 'have'} no points."


def _ending(run: Run) -> tuple[str, str]:
    rounds, last = counted(len(run.steps), "round"), run.steps[-1]
    if not run.converged:
        return f"Stopped after {rounds}", "Not converged: max_iter or a callback ended the run."
    if last.kind == "jump":
        return f"Finished after {rounds}", "It stopped because the search found no better places."
    if last.moved:
        return f"Converged after {rounds}", "It stopped because the centres had all but stopped moving."
    return f"Converged after {rounds}", "It stopped because no point switched, so no centre can move."
