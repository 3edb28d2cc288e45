"""Whether each cluster stands apart from its neighbours, or is a piece cut from something continuous."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.core.types import Floats, Indices
from kentroid.kernels import valleys, ward
from kentroid.kernels.runtime.jit import LANES

_DOUBTFUL, _SOFTNESS = (
    1.6,
    1.2,
)  # in standard errors: the depth of valley that counts neither way, and the ramp around it


def spacing(centers: Floats, scale: Floats) -> Floats:
    """The squared distances between centres, (k, k)."""
    apart = np.empty((len(centers), len(centers)))
    ward.center_distances(centers, scale, apart)
    return apart


class Gauge:
    """Judges clusters of one block's rows."""

    def __init__(self, block: Block, rng: np.random.Generator) -> None:
        weights = block.weigh(np.ones(block.n))
        self._block, self._frame = block, block.frame()
        self._weights, self._noise = weights / weights.max(), rng.standard_normal(block.n) / 2
        gain = block.space.scale * self._frame.unit
        counted = np.flatnonzero(weights)
        steps, levels = _rounding(block, counted)
        self._steps = steps * gain * gain
        coarse = np.log(levels).sum() < np.log(10 * len(counted))  # then rows are alike by chance, and each counts
        self._copies = 1.0 if coarse else _copies(block, counted, rng)

    def standing(self, means: Floats, apart: Floats) -> Floats:
        """Each cluster of the last sweep, from -1 (a piece) to 1 (it stands apart), given its mean and `spacing`."""
        block, k, unit = self._block, len(means), self._frame.unit
        if k == 1:
            return np.ones(1)
        squares = np.empty(block.n * k + LANES, np.float32)[:-LANES].reshape(-1, k)
        depths, labels = np.full(k, np.inf), block.labels
        block.distances(means, self._frame, squares, rough=True)
        valleys.step_back(squares, labels, self._weights, self._copies, np.zeros(k))
        rows = squares, labels, self._weights, self._copies, self._noise
        valleys.valleys(*rows, means, self._steps, apart * unit * unit, depths, *valleys.room(k))
        standing: Floats = np.tanh((depths - _DOUBTFUL) / _SOFTNESS)
        return standing


def _rounding(block: Block, counted: Indices) -> tuple[Floats, Indices]:
    """From a few rows: each column's usual step from one of its values to the next, and how many values it has."""
    few = block.take(counted[:: len(counted) // min(512, (1 << 20) // block.d + 8) + 1])
    few.sort(axis=0)
    gaps = np.diff(few, axis=0, prepend=few[:1])
    gaps.sort(axis=0)
    count = np.count_nonzero(gaps, axis=0)
    return gaps[-1 - count // 2, np.arange(block.d)], count + 1


def _copies(block: Block, counted: Indices, rng: np.random.Generator) -> float:
    """How many times the typical row is repeated, as after a join. Its copies are equally far from any point."""
    first, second = block.take(counted[[0, -1]])
    point = (first + rng.standard_normal(block.d) * (abs(second - first).max() or 1))[None]
    squares = block.squares(point, np.zeros(block.n, np.int32))
    times = np.sort(np.unique(squares[counted], return_counts=True)[1])
    return float(times[(len(times) - 1) // 2])
