"""The test of separation: whether the density of rows dips between neighbouring clusters.

Neighbours are the edges of the centres' minimum spanning tree. For each edge, the rows in a window at each centre are
counted against those in the emptiest window between the two. Choosing k and the verdict on a table both rest on it.
The test is this project's own.
"""

from typing import NamedTuple

import numpy as np

from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import ward
from kentroid.kernels.spanning_tree import spanning_tree
from kentroid.selection.rounding import Rounding, rows_to_inspect
from kentroid.sources.base import MemorySource

# Fixed, so that the same rows and centres always get the same answer. It is not a seed that people pick, since noise
# drawn as generated data was would be correlated with that data.
_SEED = 0x9E3779B97F4A7C15

_UNEVENNESS = 1.05  # the square root of how much fuller a peak may be without counting, however many rows there are
_UNDECIDED_DEPTH = 1.45  # standard errors; a valley this deep counts neither for a cluster nor against it
_RAMP = 1.2  # standard errors over which the score moves from 0 to 0.76
_COARSE = 10  # columns are coarse if their values combine into fewer rows than this many times the rows there are


class Borders(NamedTuple):
    """The evidence on k clusters. Entry i of each array is about cluster i + 1 and its parent in the spanning tree."""

    parents: Ints  # (k - 1,)
    peaks: Floats  # (2, k - 1), rows near the cluster's centre, and near its parent's
    valleys: Floats  # (k - 1,), rows in the emptiest window between them
    silhouette: float  # of the whole clustering

    def depths(self) -> Floats:
        """How far each valley lies below each of its peaks, in standard errors, (2, k - 1).

        Anscombe's transform gives a Poisson count a variance of 1/2, so that a difference has variance 1.
        """
        return np.asarray(np.sqrt(2 * self.peaks + 0.75) - _UNEVENNESS * np.sqrt(2 * self.valleys + 0.75))

    def scores(self) -> Floats:
        """Each cluster by its shallowest valley, from -1 (a slice of something continuous) to 1 (separated), (k,)."""
        own, of_parents = self.depths()
        shallowest = np.append(np.inf, own)
        np.minimum.at(shallowest, self.parents, of_parents)
        return np.asarray(np.tanh((shallowest - _UNDECIDED_DEPTH) / _RAMP))


def center_distances(centers: Floats, scale: Floats) -> Floats:
    """The squared distances between centres, (k, k)."""
    between = np.empty((len(centers), len(centers)))
    ward.center_distances(centers, scale, between)
    return between


class SeparationTest:
    """Tests clusterings of one set of rows. If no `rounding` is given, it is estimated from the rows."""

    def __init__(self, rows: MemorySource, rounding: Rounding | None = None) -> None:
        weights = rows.row_weights()
        counted = np.flatnonzero(weights)
        rng = np.random.default_rng(_SEED)
        self._rows = rows
        self._weights = weights / weights.max()
        self._noise = rng.standard_normal(rows.n_rows)
        self._squared_scale = np.square(rows.space.scale)
        self._rounding = rounding or Rounding.of(rows.take(rows_to_inspect(counted, len(rows.space.scale))))
        # Where the columns allow few different rows, equal rows arise by chance, and each of them is evidence.
        coarse = np.log(self._rounding.levels).sum() < np.log(_COARSE * len(counted))
        self._copies = 1.0 if coarse else _typical_copies(rows, counted, rng)

    def borders(self, means: Floats, between: Floats) -> Borders:
        """Test the clusters of the last sweep, given their `means` (k, d) and the `center_distances` of those."""
        k = len(means)
        if k == 1:
            return Borders(np.empty(0, np.int32), np.empty((2, 0)), np.empty(0), 0.0)
        parents = np.zeros(k, np.int32)
        lengths = np.empty(k)
        spanning_tree(between, parents, lengths)
        # A row's position on the line from a centre to its parent is its dot product with this direction.
        directions = (means - means[parents]) * self._squared_scale
        blurs = self._rounding.blur(directions / np.where(lengths > 0, lengths, np.inf)[:, None])
        counts, silhouette = self._rows.count_valleys(
            means, between, parents, blurs, self._weights, self._noise, self._copies
        )
        return Borders(parents[1:], counts[:2, 1:], counts[2, 1:], silhouette)


def _typical_copies(rows: MemorySource, counted: Indices, rng: np.random.Generator) -> float:
    """How many times the median row is repeated, as after a join. Copies are equally far from a random point."""
    first, second = rows.take(counted[[0, -1]])
    point = first + rng.standard_normal(len(first)) * (abs(second - first).max() or 1)
    times = np.sort(np.unique(rows.squared_distances_to(point)[counted], return_counts=True)[1])
    return float(times[(len(times) - 1) // 2])
