"""A run of the engine, and the rows to show it on. Every figure of an animation is computed from these rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kentroid.core.steps import Step
from kentroid.core.types import Floats, Ints
from kentroid.views.projection import PlotData


@dataclass(frozen=True)
class Run:
    """Centres are in the engine's coordinates, which the three functions know and the views do not."""

    data: PlotData  # the m rows that are drawn
    steps: Sequence[Step]
    converged: bool
    assign: Callable[[Floats], Ints]  # centres -> the engine's labels (m,) for the rows
    losses: Callable[[Floats, Ints], Floats]  # centres and labels -> what each row adds to the inertia, unweighted
    unit: str  # the words that follow an inertia, such as "in squared z-scores"
    measure: Callable[[Floats], Floats] = np.asarray  # centres -> the same in the coordinates of `data.points`
    weights: Floats | None = None  # (m,); 0 for a row with an extreme value
    trim: float = 0.0
    filled: NDArray[np.bool_] | None = None  # (m,), the rows whose missing values were filled in
    within_axes: NDArray[np.bool_] | None = None  # (m,), the rows that the axes must cover; by default, all

    @property
    def k(self) -> int:
        return len(self.steps[0].centers)

    @property
    def is_sample(self) -> bool:
        return len(self.data.points) < self.data.total

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.data.points)) if self.weights is None else self.weights

    def trimmed_weights(self, centers: Floats, labels: Ints) -> Floats:
        """The rows' weights, with 0 for the `trim` share of the weight that lies farthest from its centres."""
        weights = self.row_weights.copy()
        if self.trim:
            order = np.argsort(-self.losses(centers, labels), kind="stable")
            # A row is trimmed if at least half of its weight falls within the share.
            weight_to_middle = weights[order].cumsum() - weights[order] / 2
            weights[order[weight_to_middle <= self.trim * weights.sum()]] = 0
        return weights

    def losses_to_all(self, centers: Floats) -> Floats:
        """What each row would add to the inertia under each centre, (m, k)."""
        rows = len(self.data.points)
        return np.column_stack([self.losses(centers, np.full(rows, cluster, np.int32)) for cluster in range(self.k)])
