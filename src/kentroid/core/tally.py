"""What a sweep over the rows sends back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kentroid.core.space import Space
from kentroid.core.types import Floats


@dataclass(slots=True, eq=False)
class Tally:
    """Sums by cluster, over rows that have any weight. Tallies of separate rows add up.

    The arrays may be a block's own, and then hold only until its next sweep.
    """

    sums: Floats  # (k, d), of weight * (row - space.base)
    counts: Floats  # (k,)
    weights: Floats  # (k,)
    squares: Floats  # (k,), of weight * squared scaled length of (row - space.base)
    moved: int  # rows that changed cluster
    distances: int  # computed in this sweep

    def __add__(self, other: Self) -> "Tally":
        return Tally(
            self.sums + other.sums,
            self.counts + other.counts,
            self.weights + other.weights,
            self.squares + other.squares,
            self.moved + other.moved,
            self.distances + other.distances,
        )

    def errors(self, centers: Floats, space: Space) -> Floats | None:
        """Each cluster's inertia about `centers`, to about five digits in all; None if the sums cannot give that."""
        offsets = centers - space.base
        scaled = offsets * (space.scale * space.scale)
        errors: Floats = self.squares - 2 * np.vecdot(scaled, self.sums) + self.weights * np.vecdot(scaled, offsets)
        return np.maximum(errors, 0) if errors.sum() > 1e-8 * self.squares.sum() else None
