"""The update step of Lloyd's algorithm: the mean of each cluster, and new centres for empty clusters."""

from dataclasses import replace
from typing import Any

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.space import Space
from kentroid.core.types import Floats
from kentroid.sources.base import Source
from kentroid.tally import Tally

# A row that is given to an empty cluster is taken out of its old cluster's sums only if it holds less than this share
# of their weight. Otherwise what remained would be mostly rounding error.
_MAX_REMOVED_SHARE = 0.999999
_ROUNDING_CHECK_INTERVAL = 25  # iterations; most runs end sooner, and so never pay for the check


class MeanFinder:
    """Finds the next centres at each iteration of one run.

    With `relocate`, each empty cluster gets one of the rows farthest from their centres, as in scikit-learn.

    Rows that differ only in their last digits can lie closer together than the rounding error of a mean. Clusters
    would then stay empty, or the run would never end. Once that is seen, the rest of the run uses the slower, corrected
    two-pass mean.
    """

    def __init__(self, source: Source, relocate: bool) -> None:
        self._source = source
        self._relocate = relocate
        self._uses_two_passes = False
        self._n_calls = 0

    def find(self, centers: Floats, tally: Tally) -> tuple[Floats, bool]:
        """New centres (k, d) for the last sweep's clusters, and whether empty clusters are still being given rows."""
        self._n_calls += 1
        if self._n_calls % _ROUNDING_CHECK_INTERVAL == 0 and self._spread_is_rounding(centers, tally):
            self._uses_two_passes = True
        if self._uses_two_passes:
            return self._find_in_two_passes(centers, tally)
        if self._relocate and np.count_nonzero(tally.counts) < len(centers):
            return self._find_with_relocation(centers, tally)
        return tally.means(centers, self._source.space), False

    def _spread_is_rounding(self, centers: Floats, tally: Tally) -> bool:
        space = self._source.space
        if not space.metric.centers_are_means or tally.errors(centers, space) is not None:
            return False
        rounding = _rounding_of_mean(centers, tally.counts[:, None], space)
        return self._source.inertia(centers) <= float(dots(rounding, tally.weights))

    def _find_with_relocation(self, centers: Floats, tally: Tally) -> tuple[Floats, bool]:
        space = self._source.space
        empty = np.flatnonzero(tally.counts == 0).tolist()
        farthest = self._source.farthest_rows(centers, len(empty))
        if not farthest.squared_distances.any():  # every row lies exactly on a centre, which a rounded mean would not
            return centers.copy(), False

        remaining = replace(tally, sums=tally.sums.copy(), counts=tally.counts.copy(), weights=tally.weights.copy())
        moved = centers.copy()
        for row, j, weight, squared_distance in zip(*farthest, strict=True):
            count = remaining.counts[j]
            if count == 1 or squared_distance == 0:
                continue
            if squared_distance > _rounding_of_mean(centers[j], count, space):
                moved[empty.pop(0)] = row
                if weight < _MAX_REMOVED_SHARE * remaining.weights[j]:
                    remaining.sums[j] -= weight * (row - space.origin)
                    remaining.weights[j] -= weight
                    remaining.counts[j] -= 1
            elif space.metric.centers_are_means:
                self._uses_two_passes = True
                return self._find_in_two_passes(centers, tally)
        filled = tally.counts > 0
        moved[filled] = remaining.means(centers, space)[filled]
        # If the farthest row was alone in its cluster, nothing was relocated; but another can be after this move.
        return moved, bool((moved != centers).any())

    def _find_in_two_passes(self, centers: Floats, tally: Tally) -> tuple[Floats, bool]:
        """Correct each mean by the mean of its rows' offsets from it. Identical rows then lie exactly on it."""
        means = tally.means(centers, self._source.space)
        filled = tally.counts > 0
        means[filled] += self._source.summed_offsets(means)[filled] / tally.weights[filled, None]
        empty = np.flatnonzero(~filled)
        if not (self._relocate and len(empty)):
            return means, False
        farthest = self._source.farthest_rows(means, len(empty))
        rows = farthest.rows[farthest.squared_distances > 0]
        means[empty[: len(rows)]] = rows
        return means, len(rows) > 0


def _rounding_of_mean(center: Floats, count: float | Floats, space: Space) -> Any:
    """The largest squared distance that rounding can put between `count` identical rows and their computed mean."""
    error = (abs(center - space.origin) * count + abs(center)) * space.scale * np.finfo(float).eps
    return dots(error, error)
