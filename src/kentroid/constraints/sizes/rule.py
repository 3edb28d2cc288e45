"""The assignment rule for size limits, and its assigner. They need all the rows in one block."""

from typing import Any

import numpy as np

from kentroid.blocks.assigner import Assigner
from kentroid.blocks.base import Block
from kentroid.blocks.sums import TrackingSums
from kentroid.constraints.sizes.candidate_solver import CandidateSolver
from kentroid.constraints.sizes.limits import tightened
from kentroid.constraints.sizes.solver import MAX_DENSE_CLUSTERS, FlowSolver
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Ints
from kentroid.sources.rules import AssignmentRule
from kentroid.tally import Duals, Tally


class SizeLimitedAssigner(Assigner):
    """Each sweep gives the cheapest assignment within `limits` (2, k), the lowest and highest sizes.

    Unless the limits are `by_weight`, every row takes one place, even a row of zero weight.
    """

    def __init__(self, block: Block, space: Space, limits: Any, by_weight: bool) -> None:
        super().__init__(block, space)
        _check_weightless_rows(block, space)
        self._limits = limits
        self._by_weight = by_weight
        self._start()

    def _start(self) -> None:
        self._solver: FlowSolver | CandidateSolver
        if self._by_weight or self._limits.shape[1] > MAX_DENSE_CLUSTERS:
            self._solver = CandidateSolver(self.block, self.space, self._limits, self._by_weight)
        else:
            self._solver = FlowSolver(self.block, self.space, self._limits)
        self._sums = TrackingSums(self.block, self.space, self._limits.shape[1])

    def labels(self) -> Ints:
        return self._solver.labels[: self.block.n]

    def sweep(self, centers: Floats, final: bool = False) -> Tally:
        assert len(centers) == self._limits.shape[1]
        n_distances = self._solver.solve(centers, final)
        return self._sums.update_to(self.labels(), n_distances)

    def duals(self) -> Duals:
        return Duals(self._solver.prices(), self._solver.work)

    def reindex(self, origins: Indices) -> None:
        """The solver's state survives only a renumbering of clusters that all have the same limits."""
        is_permutation = np.array_equal(np.sort(origins), np.arange(self._limits.shape[1]))
        if is_permutation and not _differ_by_cluster(self._limits):
            self._solver.permute(origins)
            self._sums.reindex(origins)
        else:
            self._start()


class SizeLimited(AssignmentRule):
    """Assigns `n` rows within `limits` (2, k)."""

    def __init__(self, limits: Any, n: int, by_weight: bool = False) -> None:
        self.by_weight = by_weight
        self.keeps_numbering = _differ_by_cluster(limits)
        self.limits: Any = limits if by_weight else tightened(limits, n)
        # With lower limits, a far row may not be free to leave for an empty cluster, so relocating would never end.
        self.allows_relocation = not (by_weight or self.limits[0].any())

    def new_assigner(self, block: Block, space: Space) -> Assigner:
        return SizeLimitedAssigner(block, space, self.limits, self.by_weight)


def _differ_by_cluster(limits: Indices) -> bool:
    return bool((limits != limits[:, :1]).any())


def _check_weightless_rows(block: Block, space: Space) -> None:
    """Refuse NaN and infinity in rows of zero weight. The column statistics skip those, and so does the solver."""
    if block.weights is not None and not block.weights.all():
        squared = block.squared_distances(space.columns.mean[None], space.scale, np.zeros(block.n, np.int32))
        finite = np.isfinite(squared)
        if not finite.all():
            block.raise_not_finite(int(finite.argmin()))
