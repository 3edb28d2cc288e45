"""Whether each cluster stands apart from its neighbours, or is a piece cut from something continuous."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.core.types import Floats, Indices
from kentroid.kernels import joining, valleys
from kentroid.kernels.jit import LANES

_DOUBTFUL, _SOFTNESS = (
    1.6,
    1.2,
)  # in standard errors: the depth of valley that counts neither way, and the ramp around it


def spacing(centers: Floats, scale: Floats) -> Floats:
    """The squared distances between centres, (k, k)."""
    apart = np.empty((len(centers), len(centers)))
    joining.spacing(centers, scale, apart)
    return apart


class Gauge:
    """Judges clusters of one block's rows."""

    def __init__(self, block: Block, rng: np.random.Generator) -> None:
        weights = block.weigh(np.ones(block.n))
        self._block, self._frame = block, block.frame()
        self._weights, self._noise = weights / weights.max(), rng.standard_normal(block.n) / 2
        gain = block.space.scale * self._frame.unit
        self._steps = _steps(block, np.flatnonzero(weights)) * gain * gain

    def standing(self, centers: Floats, apart: Floats) -> Floats:
        """For each centre of the last sweep, from -1 (a piece) to 1 (it stands apart). `apart` is their `spacing`."""
        block, k, unit = self._block, len(centers), self._frame.unit
        if k == 1:
            return np.ones(1)
        squares = np.empty(block.n * k + LANES, np.float32)[:-LANES].reshape(-1, k)
        depths, labels = np.full(k, np.inf), block.labels
        block.distances(centers, self._frame, squares, rough=True)
        valleys.step_back(squares, labels, self._weights, unit * unit, block.space.cosine, np.zeros(k))
        arguments = squares, labels, self._weights, self._noise, centers, self._steps, apart * unit * unit, depths
        valleys.valleys(*arguments, *valleys.room(k))
        standing: Floats = np.tanh((depths - _DOUBTFUL) / _SOFTNESS)
        return standing


def _steps(block: Block, counted: Indices) -> Floats:
    """Each column's usual step from one of its values to the next: 1 for ratings, nearly 0 for fine measurements."""
    few = block.take(counted[:: len(counted) // min(512, (1 << 20) // block.d + 8) + 1])
    few.sort(axis=0)
    gaps = np.diff(few, axis=0, prepend=few[:1])
    gaps.sort(axis=0)
    steps: Floats = gaps[-1 - np.count_nonzero(gaps, axis=0) // 2, np.arange(block.d)]
    return steps
