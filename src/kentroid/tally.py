"""What a source reports about a sweep: sums by cluster, and the rows farthest from their centres."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kentroid.core.space import Space
from kentroid.core.types import Floats, Ints
from kentroid.kernels import center_update

_SUM_DIGITS = 13  # decimal digits that incrementally updated float64 sums are trusted to keep


@dataclass(slots=True, eq=False)
class Tally:
    """The sufficient statistics of each cluster, over the rows that count. Tallies of separate rows add up."""

    sums: Floats  # (k, d), of weight * (row - space.origin)
    counts: Floats  # (k,), rows
    weights: Floats  # (k,)
    squared_norms: Floats  # (k,), the sum of weight * |(row - space.origin) * space.scale|^2
    n_moved: int  # rows that changed cluster in this sweep
    n_distances: int  # row-to-centre distances computed in this sweep

    def __add__(self, other: Self) -> "Tally":
        return Tally(
            self.sums + other.sums,
            self.counts + other.counts,
            self.weights + other.weights,
            self.squared_norms + other.squared_norms,
            self.n_moved + other.n_moved,
            self.n_distances + other.n_distances,
        )

    def means(self, centers: Floats, space: Space) -> Floats:
        """A new array (k, d) with the best centre for each cluster. An empty cluster keeps its row of `centers`."""
        means = np.empty(centers.shape)
        center_update.means(self.sums, self.counts, self.weights, space.origin, centers, means)
        return space.metric.project(means, centers)

    def measure_step(self, centers: Floats, moved: Floats, space: Space) -> tuple[float, float]:
        """The gain of the step from `centers` to the means `moved` (k, d), and the sum of its squared shifts."""
        return center_update.squared_shifts(centers, moved, space.scale, self.weights)  # type: ignore[no-any-return]

    def errors(self, centers: Floats, space: Space, digits: int = 5) -> tuple[Floats, float] | None:
        """Each cluster's sum of squared distances to its row of `centers` (k,), and their total, from the sums alone.

        It expands `|x - c|^2 = |x|^2 - 2 x.c + |c|^2`. Returns None if cancellation would leave the total with fewer
        than `digits` correct digits.
        """
        errors = np.empty(len(centers))
        total, total_norms = center_update.errors(
            self.sums, self.weights, self.squared_norms, centers, space.origin, space.scale, errors
        )
        return (errors, total) if total > 10.0 ** (digits - _SUM_DIGITS) * total_norms else None


def over_relaxed(centers: Floats, means: Floats, factor: float) -> Floats:
    """A new array (k, d) of the points `factor` times as far from `centers` as `means` are."""
    beyond = np.empty(centers.shape)
    center_update.extrapolate(centers, means, factor, beyond)
    return beyond


class FarRows(NamedTuple):
    """The m rows farthest from their centres, farthest first."""

    rows: Floats  # (m, d)
    labels: Ints  # (m,)
    weights: Floats  # (m,)
    squared_distances: Floats  # (m,)


class RemovalCosts(NamedTuple):
    """Two upper bounds on the rise in inertia if a centre were removed. All fields are (k,)."""

    utilities: Floats  # if its rows went to their runners-up, and no centre moved (Fritzke, 1997)
    merge_costs: Floats  # if its cluster were merged with its successor's (Ward, 1963)
    successors: Ints  # the centre that would take most of its rows; -1 if it has none


class Duals(NamedTuple):
    """What an assignment within size limits reports besides its tally."""

    prices: Floats  # (k,), what each cluster charges for a unit of size, in units of the inertia
    work: float  # of all the sweeps so far, in the units of `core.work`
