"""Whether each cluster stands apart from its neighbours, or is a piece cut from something continuous."""

import numpy as np

from kentroid.core.types import Floats, Indices
from kentroid.kernels import ward
from kentroid.sources.base import MemorySource

_DOUBTFUL, _SOFTNESS = (
    1.6,
    1.2,
)  # in standard errors: the depth of valley that counts neither way, and the ramp around it


def spacing(centers: Floats, scale: Floats) -> Floats:
    """The squared distances between centres, (k, k)."""
    apart = np.empty((len(centers), len(centers)))
    ward.center_distances(centers, scale, apart)
    return apart


class SeparationTest:
    """Judges the clusters of some rows in memory."""

    def __init__(self, rows: MemorySource, rng: np.random.Generator) -> None:
        weights = rows.row_weights()
        self._rows = rows
        self._weights = weights / weights.max()
        self._noise = rng.standard_normal(rows.n_rows) / 2
        counted = np.flatnonzero(weights)
        self._steps, levels = _rounding(rows, counted)
        coarse = np.log(levels).sum() < np.log(10 * len(counted))  # then rows are alike by chance, and each counts
        self._copies = 1.0 if coarse else _copies(rows, counted, rng)

    def standing(self, means: Floats, apart: Floats) -> Floats:
        """Each cluster of the last sweep, from -1 (a piece) to 1 (it stands apart), given its mean and `spacing`."""
        if len(means) == 1:
            return np.ones(1)
        depths = self._rows.valley_depths(means, apart, self._weights, self._copies, self._noise, self._steps)
        standing: Floats = np.tanh((depths - _DOUBTFUL) / _SOFTNESS)
        return standing


def _rounding(rows: MemorySource, counted: Indices) -> tuple[Floats, Indices]:
    """From a few rows: each column's usual step from one of its values to the next, and how many values it has."""
    few = rows.take(counted[:: len(counted) // min(512, (1 << 20) // len(rows.space.scale) + 8) + 1])
    few.sort(axis=0)
    gaps = np.diff(few, axis=0, prepend=few[:1])
    gaps.sort(axis=0)
    count = np.count_nonzero(gaps, axis=0)
    return gaps[-1 - count // 2, np.arange(len(rows.space.scale))], count + 1


def _copies(rows: MemorySource, counted: Indices, rng: np.random.Generator) -> float:
    """How many times the typical row is repeated, as after a join. Its copies are equally far from any point."""
    first, second = rows.take(counted[[0, -1]])
    point = first + rng.standard_normal(len(rows.space.scale)) * (abs(second - first).max() or 1)
    squares = rows.squared_distances_to(point)
    times = np.sort(np.unique(squares[counted], return_counts=True)[1])
    return float(times[(len(times) - 1) // 2])
