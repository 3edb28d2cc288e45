"""What a sweep over the rows sends back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kentroid.core.dots import dots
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

    def errors(self, centers: Floats, space: Space, digits: int = 5) -> Floats | None:
        """Each cluster's inertia about `centers`, to about that many digits in all; None if the sums cannot give it."""
        offsets = centers - space.base if space.offset else centers
        scaled = offsets * (space.scale * space.scale) if space.scaled else offsets
        errors: Floats = self.squares - 2 * dots(scaled, self.sums) + self.weights * dots(scaled, offsets)
        return np.maximum(errors, 0) if errors.sum() > 10.0 ** (digits - 13) * self.squares.sum() else None
