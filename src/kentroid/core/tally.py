"""What a source reports about a sweep: sums by cluster, and the rows farthest from their centres."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.space import Space
from kentroid.core.types import Floats, Ints

_SUM_DIGITS = 13  # decimal digits that incrementally updated float64 sums are trusted to keep


@dataclass(slots=True, eq=False)
class Tally:
    """The sufficient statistics of each cluster, over the rows that count. Tallies of separate rows add up.

    To save a copy at every iteration, the arrays may be views of an assigner's running sums. Copy any that must
    outlive the source's next sweep.
    """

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

    def errors(self, centers: Floats, space: Space, digits: int = 5) -> Floats | None:
        """Each cluster's sum of squared distances to its row of `centers`, (k,), without a pass over the rows.

        It expands `|x - c|^2 = |x|^2 - 2 x.c + |c|^2`. Returns None if cancellation would leave the total with fewer
        than `digits` correct digits.
        """
        offsets = centers - space.origin if space.has_origin else centers
        scaled = offsets if space.squared_scale is None else offsets * space.squared_scale
        errors: Floats = self.squared_norms - 2 * dots(scaled, self.sums) + self.weights * dots(scaled, offsets)
        if errors.sum() > 10.0 ** (digits - _SUM_DIGITS) * self.squared_norms.sum():
            return np.maximum(errors, 0)
        return None


class FarRows(NamedTuple):
    """The m rows farthest from their centres, farthest first."""

    rows: Floats  # (m, d)
    labels: Ints  # (m,)
    weights: Floats  # (m,)
    squared_distances: Floats  # (m,)
