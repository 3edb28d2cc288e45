"""Recording the steps of a fit for `history_`, and showing them to `callback`."""

from dataclasses import replace

import numpy as np

from kentroid.algorithms.seeding import seeding_rounds
from kentroid.algorithms.solution import INERTIA_ROUNDING
from kentroid.core.options import Options
from kentroid.core.steps import Step, StepKind
from kentroid.core.types import Floats, Indices
from kentroid.sources.base import Source
from kentroid.tally import Tally

_INERTIA_DIGITS = 10  # a step's inertia is taken from its tally if that has this many correct digits


class StepRecorder:
    """Measures each step on all the rows. That has a cost, so callers skip it unless `is_active`.

    Every `show` method takes the centres (k, d) of the source's last sweep.
    """

    last_centers: Floats  # of the last step shown

    def __init__(self, source: Source, options: Options) -> None:
        self._source = source
        self._callback = options.callback
        self._keeps_history = options.history
        self._lowest_inertia = np.inf
        self.is_active = bool(options.history or options.callback)
        self.stopped = False  # whether the callback has asked the fit to stop
        self.steps: list[Step] = []  # of the current start

    def show(self, centers: Floats, kind: StepKind, tally: Tally | None) -> bool:
        """Show a start, which begins a new history, or a move. Returns whether to stop."""
        inertia = self._inertia(centers, tally)
        moved = self._source.count_changes()
        if kind == "start":
            self.steps = []
            self._lowest_inertia = inertia
            moved = self._source.space.columns.n_rows
        return self._record(centers, inertia, moved, kind)

    def show_improvement(self, centers: Floats) -> bool:
        """Show centres that the search has found, if they are the best so far. Returns whether to stop."""
        inertia = self._inertia(centers)
        if not self._is_best(inertia):
            return False
        return self._record(centers, inertia, self._source.count_changes(), "jump")

    def show_result_of_search(self, centers: Floats) -> None:
        """Show the search's final centres, unless the last step already had their labels and their inertia."""
        if self.is_active:
            inertia = self._inertia(centers)
            moved = self._source.count_changes()
            if moved or self._is_best(inertia):
                self._record(centers, inertia, moved, "jump")

    def rewind(self, steps: list[Step], centers: Floats) -> None:
        """Go back to an earlier history, whose last `centers` the source has swept again."""
        self.steps = steps
        if self.is_active:
            self._source.count_changes()  # so that the next count starts from these labels
            self._lowest_inertia = self._inertia(centers)

    def history(
        self, order: Indices, centers: Floats, inertia: float, from_kmeans_plusplus: bool
    ) -> tuple[Step, ...] | None:
        """The steps with their clusters in the final `order` (k,), ending on exactly the final centres and inertia."""
        if not self._keeps_history:
            return None
        steps = [replace(step, centers=_read_only(step.centers[order])) for step in self.steps[:-1]]
        steps.append(replace(self.steps[-1], centers=_read_only(centers), inertia=inertia))
        if from_kmeans_plusplus:
            steps[0] = replace(steps[0], seeding_rounds=seeding_rounds(*centers.shape)[order])
        return tuple(steps)

    def _inertia(self, centers: Floats, tally: Tally | None = None) -> float:
        source = self._source
        if tally is None:
            return source.metric.loss(source.inertia(centers))
        return source.metric.loss(source.approximate_inertia(centers, tally, _INERTIA_DIGITS))

    def _is_best(self, inertia: float) -> bool:
        return inertia < self._lowest_inertia * (1 - INERTIA_ROUNDING)

    def _record(self, centers: Floats, inertia: float, moved: int, kind: StepKind) -> bool:
        self._lowest_inertia = min(inertia, self._lowest_inertia)
        self.last_centers = centers
        step = Step(_read_only(centers), inertia, moved, kind)
        if self._keeps_history:
            self.steps.append(step)
        if self._callback and self._callback(step):
            self.stopped = True
        return self.stopped


def _read_only(centers: Floats) -> Floats:
    copy = np.array(centers)
    copy.flags.writeable = False
    return copy
