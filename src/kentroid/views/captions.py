"""The frames of an animation, in order: what each one shows, and its caption."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from kentroid.core.types import Floats, Indices, Ints
from kentroid.text import counted
from kentroid.views.run import Run
from kentroid.views.wording import figure

# "points": the rows alone. "seed": a draw of k-means++. "start": the first centres.
# "assign" and "move": the two halves of a Lloyd iteration, which captions call a round.
# "search": why the search will move a centre. "jump": centres that go elsewhere than to their means.
# "end": why the run stopped.
FrameKind = Literal["points", "seed", "start", "assign", "move", "search", "jump", "end"]

MAX_SEEDING_FRAMES = 8  # later draws of k-means++ teach nothing new
READING_TIME = 8  # the duration of a frame whose caption is long
_WELL_PLACED = 0.999  # the share of the first inertia that remains when a run had next to nothing to do


@dataclass(frozen=True)
class Scene:
    """One step of the run, in the chart's coordinates. Frames refer to scenes, so several can share their arrays."""

    number: int  # the step's position in the run, from 1
    centers: Floats  # (k, 2)
    labels: Ints  # (m,), each row's nearest of these centres
    weights: Floats  # (m,), with which the rows count towards the next means; 0 for a trimmed row
    switched: Indices  # the rows whose label differs from the step before
    regions: list[Floats]  # the centres' Voronoi polygons; empty unless the picture shows true distances


@dataclass(frozen=True)
class Frame:
    """One picture. After a move, it takes the centres from one scene and the labels from the scene before."""

    kind: FrameKind
    heading: str
    caption: str
    center_scene: int | None = None  # the index of the scene whose centres show
    label_scene: int | None = None  # the index of the scene whose labels colour the points
    inertia: float | None = None  # of those labels about those centres
    duration: int = 1  # in multiples of the animation's `seconds`
    placed: tuple[int, ...] | None = None  # while seeding: the centres that have been drawn so far
    chances: Floats | None = None  # while seeding: (m,), each row's probability of being drawn next
    least_useful: int | None = None  # in the search: the centre that is about to move
    largest_error: int | None = None  # in the search: the cluster that it will move into


def frames_of(run: Run, scenes: list[Scene]) -> list[Frame]:
    return list(_FrameWriter(run, scenes).frames())


class _FrameWriter:
    """Its methods' `scene`, `before` and `after` are indices into `scenes`, which may skip steps of a long run."""

    def __init__(self, run: Run, scenes: list[Scene]) -> None:
        self._run = run
        self._scenes = scenes

    def frames(self) -> Iterator[Frame]:
        yield Frame("points", "The points", f"{counted(len(self._run.data.points), 'point')}, in no cluster yet.")
        yield from self._seeding()
        yield self._start()
        yield self._assign(0)
        for before, after in pairwise(range(len(self._scenes))):
            yield from self._move(before, after)
            yield self._assign(after)
        yield self._end()

    def _centers(self, scene: int) -> Floats:
        """In the engine's coordinates, where the scene has the chart's."""
        return self._run.steps[self._scenes[scene].number - 1].centers

    def _frame(self, kind: FrameKind, heading: str, caption: str, center_scene: int, label_scene: int) -> Frame:
        """A frame with coloured points, and the inertia of just what it shows."""
        labelled = self._scenes[label_scene]
        losses = self._run.losses(self._centers(center_scene), labelled.labels)
        weighted = labelled.weights > 0  # the loss of a row with an extreme value may be infinite
        inertia = float(labelled.weights[weighted] @ losses[weighted])
        return Frame(kind, heading, caption, center_scene, label_scene, inertia)

    def _seeding(self) -> Iterator[Frame]:
        """k-means++: before each draw, the centres so far and each row's chance of being the next."""
        run = self._run
        rounds = run.steps[0].seeding_rounds
        if rounds is None or run.trim:  # a trimmed fit seeds without its outliers, so these chances would be wrong
            return
        losses = run.losses_to_all(self._centers(0))
        for draw in np.unique(rounds)[:MAX_SEEDING_FRAMES].tolist():
            placed = np.flatnonzero(rounds < draw)
            coming = int((rounds == draw).sum())
            if len(placed):
                odds = run.row_weights * np.where(run.row_weights > 0, losses[:, placed].min(axis=1), 0)
                which = "next centre" if coming == 1 else f"next {coming} centres"
                caption = (
                    "A darker point is more likely to be drawn, in proportion to its squared distance from the "
                    "nearest star. The best of a few draws is kept."
                )
            else:
                odds = run.row_weights
                which = "first centre"
                caption = "The first centre is a point drawn at random."
            yield Frame(
                "seed",
                f"k-means++: {which}",
                caption,
                center_scene=0,
                duration=READING_TIME if len(placed) == 1 else 1,
                placed=tuple(placed.tolist()),
                chances=odds / (odds.sum() or 1),
            )

    def _start(self) -> Frame:
        run = self._run
        caption = f"{counted(run.k, 'centre')} to start from, shown as {'a star' if run.k == 1 else 'stars'}."
        if run.converged and run.steps[-1].inertia > _WELL_PLACED * run.steps[0].inertia:
            caption += " There is little left to improve."
        return Frame("start", "Place the centres", caption, center_scene=0)

    def _assign(self, scene: int) -> Frame:
        switched = len(self._scenes[scene].switched)
        among = " drawn here" if self._run.is_sample else ""
        if scene == 0:
            caption = "Each point joins its nearest centre."
        elif switched:
            caption = f"{counted(switched, 'point')}{among} switched (ringed)."
        else:
            caption = f"No point{among} switched."
        heading = f"Round {self._scenes[scene].number}: assign"
        return self._frame("assign", heading, caption + self._remark_on_empty(scene), scene, scene)

    def _move(self, before: int, after: int) -> Iterator[Frame]:
        """The centres go from one scene to the next, while the points keep their colours."""
        old, new = self._scenes[before], self._scenes[after]
        step = self._run.steps[new.number - 1]
        if skipped := new.number - old.number - 1:
            caption = f"Skipping {counted(skipped, 'round')}, to keep this short."
            yield self._frame("jump", "Fast forward", caption, after, before)
        elif step.kind == "move":
            empty = self._empty_clusters(before)
            caption = f"Each centre moves to the mean of its points.{self._remark_on_empty(before)}"
            if not np.allclose(new.centers[empty], old.centers[empty]):
                caption = "Centres move to their means; an empty one restarts at a far point."
            yield self._frame("move", f"Round {old.number}: move", caption, after, before)
        elif swap := self._swap(before, after):
            yield from self._search(before, after, *swap)
        else:
            caption = "The search finds better places for the centres." if step.moved else "The centres settle."
            yield self._frame("jump", f"Round {old.number}: jump", caption, after, before)

    def _swap(self, before: int, after: int) -> tuple[int, int] | None:
        """The centre that jumps farthest, and the cluster in which it lands; None if that is its own."""
        old, new = (self._run.measure(self._centers(scene)) for scene in (before, after))
        mover = int(np.linalg.norm(new - old, axis=1).argmax())
        target = int(np.linalg.norm(old - new[mover], axis=1).argmin())
        return None if target == mover else (mover, target)

    def _search(self, before: int, after: int, mover: int, target: int) -> Iterator[Frame]:
        """Why the search moves a centre, and then the move. Utility and error are Fritzke's (2020).

        The engine records only where the search ends, so the captions claim "least" and "largest" only where true.
        """
        run = self._run
        scene = self._scenes[before]
        weighted = scene.weights > 0
        labels, weights = scene.labels[weighted], scene.weights[weighted]
        nearest, second_nearest = np.sort(run.losses_to_all(self._centers(before))[weighted], axis=1)[:, :2].T
        errors = np.bincount(labels, weights * nearest, run.k)
        utilities = np.bincount(labels, weights * (second_nearest - nearest), run.k)
        use = "of least use" if utilities.argmin() == mover else "of little use"
        size = "the largest error" if errors.argmax() == target else "a large error"
        caption = (
            f"Centre {mover} is {use}: without it the inertia would rise by {figure(utilities[mover])}. "
            f"Cluster {target} has {size}, {figure(errors[target])}."
        )
        stuck = self._frame("search", "Stuck in a local optimum", caption, before, before)
        yield replace(stuck, duration=READING_TIME, least_useful=mover, largest_error=target)
        caption = (
            f"Centre {mover} jumps into cluster {target}, and the centres settle. "
            "The inertia falls only once the points are assigned again."
        )
        yield replace(self._frame("jump", "The search moves a centre", caption, after, before), duration=READING_TIME)

    def _empty_clusters(self, scene: int) -> Indices:
        """The clusters with no row of positive weight. A sample cannot show that there are any."""
        if self._run.is_sample:
            return np.empty(0, np.intp)
        labels = self._scenes[scene].labels[self._scenes[scene].weights > 0]
        return np.setdiff1d(np.arange(self._run.k), labels)

    def _remark_on_empty(self, scene: int) -> str:
        empty = self._empty_clusters(scene)
        if not len(empty):
            return ""
        but = " but crosses" if np.isin(self._scenes[scene].labels, empty).any() else ""
        return f" {counted(len(empty), 'centre')} {'has' if len(empty) == 1 else 'have'} no points{but}."

    def _end(self) -> Frame:
        last_step = self._run.steps[-1]
        if not self._run.converged:
            outcome, caption = "Stopped", "Not converged: max_iter or a callback ended the run."
        elif last_step.kind == "jump":
            outcome, caption = "Finished", "It stopped because the search found no better places."
        elif last_step.moved:
            outcome, caption = "Converged", "It stopped because the centres had all but stopped moving."
        else:
            outcome, caption = "Converged", "It stopped because no point switched, so no centre can move."
        heading = f"{outcome} after {counted(len(self._run.steps), 'round')}"
        last = len(self._scenes) - 1
        return self._frame("end", heading, caption + self._remark_on_empty(last), last, last)
