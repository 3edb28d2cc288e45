"""The frames of an animation, in order: what each one shows, and what it says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from kentroid.core.types import Floats, Indices, Ints
from kentroid.text import counted
from kentroid.views.run import Run
from kentroid.views.wording import figure

FrameKind = Literal["points", "seed", "start", "assign", "move", "search", "jump", "end"]


@dataclass(frozen=True)
class Scene:
    """One step of the run, placed on the chart."""

    number: int  # from 1
    centers: Floats  # (k, 2)
    labels: Ints  # (m,), the rows assigned to these centres
    weights: Floats  # (m,), with which the rows count towards the next means
    switched: Indices  # the rows whose label differs from the step before
    regions: list[Floats]  # empty unless the picture shows true distances


@dataclass(frozen=True)
class Frame:
    """One picture. After a move the centres are a scene ahead of the colours."""

    kind: FrameKind
    heading: str
    caption: str
    center_scene: int | None = None  # the scene whose centres show
    label_scene: int | None = None  # the scene whose labels colour the points
    inertia: float | None = None  # of those colours about those centres
    placed: tuple[int, ...] | None = None  # while seeding: the centres that show
    chances: Floats | None = None  # while seeding: (m,), each row's chance of being drawn next
    least_useful: int | None = None  # in the search: the centre that is about to move
    largest_error: int | None = None  # and the cluster that it will help


def frames_of(run: Run, scenes: list[Scene]) -> list[Frame]:
    return list(_Script(run, scenes).frames())


class _Script:
    def __init__(self, run: Run, scenes: list[Scene]) -> None:
        self._run = run
        self._scenes = scenes

    def frames(self) -> Iterator[Frame]:
        run = self._run
        yield Frame("points", "The points", f"{counted(len(run.data.points), 'point')}, in no cluster yet.")
        yield from self._seeding()
        settled = run.converged and run.steps[-1].inertia > 0.999 * run.steps[0].inertia
        caption = f"{counted(run.k, 'centre')} to start from{', well placed already' if settled else ''}."
        yield Frame("start", "Place the centres", caption, center_scene=0)
        yield self._picture(
            "assign", "Round 1: assign", f"Each point joins its nearest centre.{self._remark_on_empty(0)}", 0, 0
        )
        for before, after in pairwise(range(len(self._scenes))):
            yield from self._move(before, after)
            scene = self._scenes[after]
            count = len(scene.switched)
            among = " drawn here" if run.is_sample else ""
            caption = f"{counted(count, 'point')}{among} switched." if count else f"No point{among} switched."
            yield self._picture(
                "assign", f"Round {scene.number}: assign", caption + self._remark_on_empty(after), after, after
            )
        last = len(self._scenes) - 1
        yield self._picture("end", *self._ending(), last, last)

    def _centers(self, scene: int) -> Floats:
        return self._run.steps[self._scenes[scene].number - 1].centers

    def _picture(self, kind: FrameKind, heading: str, caption: str, center_scene: int, label_scene: int) -> Frame:
        colours = self._scenes[label_scene]
        losses = self._run.losses(self._centers(center_scene), colours.labels)
        counts = colours.weights > 0  # an extreme row's loss may be infinite
        inertia = float(colours.weights[counts] @ losses[counts])
        return Frame(kind, heading, caption, center_scene, label_scene, inertia)

    def _seeding(self) -> Iterator[Frame]:
        """k-means++: before each round, the centres so far and each row's chance of being the next."""
        run = self._run
        rounds = run.steps[0].seeding_rounds
        if rounds is None or run.trim:
            return
        losses = run.losses_to_all(self._centers(0))
        for number in np.unique(rounds).tolist():
            placed = np.flatnonzero(rounds < number)
            coming = int((rounds == number).sum())
            if len(placed):
                chances = run.row_weights * np.where(run.row_weights > 0, losses[:, placed].min(axis=1), 0)
                caption = (
                    "Darker points are likelier, by their squared distance from the stars. The best of a few wins."
                )
            else:
                chances = run.row_weights
                caption = "The first centre is a point drawn at random."
            which = (
                f"centres {len(placed) + 1} to {len(placed) + coming}" if coming > 1 else f"centre {len(placed) + 1}"
            )
            chances = chances / (chances.sum() or 1)
            yield Frame("seed", f"k-means++: draw {which}", caption, 0, placed=tuple(placed.tolist()), chances=chances)

    def _move(self, before: int, after: int) -> Iterator[Frame]:
        old, new = self._scenes[before], self._scenes[after]
        step = self._run.steps[new.number - 1]
        if skipped := new.number - old.number - 1:
            caption = f"Skipping {counted(skipped, 'round')}, to keep this short."
            yield self._picture("jump", "Fast forward", caption, after, before)
        elif step.kind == "move":
            empty = self._empty_clusters(before)
            caption = f"Each centre moves to the mean of its points.{self._remark_on_empty(before)}"
            if not np.allclose(new.centers[empty], old.centers[empty]):
                caption = "Centres move to their means; an empty one restarts at a far point."
            yield self._picture("move", f"Round {old.number}: move", caption, after, before)
        elif swap := self._swap(before, after):
            yield swap
            caption = (
                f"Centre {swap.least_useful} jumps into cluster {swap.largest_error}. The colours are now out of date."
            )
            yield self._picture("jump", "The search: move a centre", caption, after, before)
        else:
            caption = "The search finds better places for the centres." if step.moved else "The centres settle."
            yield self._picture("jump", f"Round {old.number}: jump", caption, after, before)

    def _swap(self, before: int, after: int) -> Frame | None:
        """Why the search moves a centre into another's cluster, if it does. Utility and error are Fritzke's (2020)."""
        run = self._run
        scene = self._scenes[before]
        if run.k < 2:
            return None
        old = run.measure(self._centers(before))
        new = run.measure(self._centers(after))
        mover = int(np.linalg.norm(new - old, axis=1).argmax())
        target = int(np.linalg.norm(old - new[mover], axis=1).argmin())
        if target == mover:
            return None
        counts = scene.weights > 0
        nearest, second = np.sort(run.losses_to_all(self._centers(before))[counts], axis=1)[:, :2].T
        errors = np.bincount(scene.labels[counts], scene.weights[counts] * nearest, run.k)
        utilities = np.bincount(scene.labels[counts], scene.weights[counts] * (second - nearest), run.k)
        use = "of least use" if utilities.argmin() == mover else "of little use"
        size = "the largest error" if errors.argmax() == target else "a large error"
        caption = (
            f"Centre {mover} is {use}: without it the inertia would rise by {figure(utilities[mover])}. "
            f"Cluster {target} has {size}, {figure(errors[target])}."
        )
        frame = self._picture("search", "The search: find a better place", caption, before, before)
        return replace(frame, least_useful=mover, largest_error=target)

    def _empty_clusters(self, scene: int) -> Indices:
        """Those with no point that counts. A sample cannot tell."""
        labels = self._scenes[scene].labels[self._scenes[scene].weights > 0]
        return np.empty(0, np.intp) if self._run.is_sample else np.setdiff1d(np.arange(self._run.k), labels)

    def _remark_on_empty(self, scene: int) -> str:
        count = len(self._empty_clusters(scene))
        if not count:
            return ""
        has_crosses = len(np.unique(self._scenes[scene].labels)) > self._run.k - count
        what = "no points that count" if has_crosses else "no points"
        return f" {counted(count, 'centre')} {'has' if count == 1 else 'have'} {what}."

    def _ending(self) -> tuple[str, str]:
        rounds = counted(len(self._run.steps), "round")
        last = self._run.steps[-1]
        if not self._run.converged:
            return f"Stopped after {rounds}", "Not converged: max_iter or a callback ended the run."
        if last.kind == "jump":
            return f"Finished after {rounds}", "It stopped because the search found no better places."
        if last.moved:
            return f"Converged after {rounds}", "It stopped because the centres had all but stopped moving."
        return f"Converged after {rounds}", "It stopped because no point switched, so no centre can move."
