"""Showing a fit's steps to the history and the callback."""

from dataclasses import replace

import numpy as np

from kentroid.core.options import Options
from kentroid.core.steps import Kind, Step
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices
from kentroid.sources.base import Source


class Watcher:
    """Measures steps on all the rows, and only when somebody is watching."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._callback, self._keeps = source, options.callback, options.history
        self.active = bool(options.history or options.callback)
        self.stopped = False  # the callback asked for it
        self.steps: list[Step] = []
        self.shown: Floats | None = None  # the last step's centres
        self._lowest = np.inf

    def show(self, centers: Floats, kind: Kind, tally: Tally | None = None, last: bool = False) -> bool:
        """Show the centres of the source's last sweep, and say whether to stop.

        A start begins a new history. A jump is shown only if it is the best so far, or the `last` and has other
        labels. The sweep's `tally` usually saves a pass over the rows.
        """
        if not self.active:
            return False
        source = self._source
        errors = None if tally is None else tally.errors(centers, source.space, digits=10)
        inertia = (source.inertia(centers) if errors is None else float(errors.sum())) / (2 if source.cosine else 1)
        no_better = kind == "jump" and inertia >= self._lowest * (1 - 1e-12)
        moved = source.changes() if last or not no_better else 0
        if no_better and not moved:
            return False
        self._lowest = min(inertia, self._lowest)
        if kind == "start":
            self.steps, moved, self._lowest = [], source.space.summary.rows, inertia
        step = Step(_frozen(centers), inertia, moved, kind)
        self.shown = centers
        if self._keeps:
            self.steps.append(step)
        if self._callback and self._callback(step):
            self.stopped = True
        return self.stopped

    def resume(self, steps: list[Step], centers: Floats) -> None:
        """Go back to an earlier history, whose last `centers` the source has swept again."""
        self.steps = steps
        if self.active:
            self._source.changes()
            self._lowest = self._source.inertia(centers) / (2 if self._source.cosine else 1)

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
