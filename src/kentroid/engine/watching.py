"""Showing a fit's steps to the history and the callback."""

from dataclasses import replace

import numpy as np

from kentroid.core.options import Options
from kentroid.core.steps import Kind, Step
from kentroid.core.types import Floats, Indices
from kentroid.sources.base import Source


class Watcher:
    """Measures steps on all the rows, and only when somebody is watching."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._callback, self._keeps = source, options.callback, options.history
        self.active = bool(options.history or options.callback)
        self.stopped = False  # the callback asked for it
        self.steps: list[Step] = []

    def show(self, centers: Floats, kind: Kind) -> None:
        """Show the centres of the source's last sweep. A start begins a new history."""
        if not self.active:
            return
        source = self._source
        moved = source.changes()
        if kind == "start":
            self.steps, moved = [], source.space.summary.rows
        step = Step(_frozen(centers), source.inertia(centers) / (2 if source.cosine else 1), moved, kind)
        if self._keeps:
            self.steps.append(step)
        if self._callback and self._callback(step):
            self.stopped = True

    def history(self, order: Indices, centers: Floats, inertia: float) -> tuple[Step, ...] | None:
        """The steps, numbered as the result is, and ending on its very centres."""
        if not self._keeps:
            return None
        earlier = (replace(step, centers=_frozen(step.centers[order])) for step in self.steps[:-1])
        return (*earlier, replace(self.steps[-1], centers=_frozen(centers), inertia=inertia))


def _frozen(centers: Floats) -> Floats:
    copy = np.array(centers)
    copy.flags.writeable = False
    return copy
