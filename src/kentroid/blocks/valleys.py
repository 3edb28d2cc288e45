"""Driver of the kernels that measure how far the density of rows dips between neighbouring clusters."""

import numpy as np

from kentroid.blocks.assigner import Assigner
from kentroid.core.types import Floats
from kentroid.kernels import valleys
from kentroid.kernels.runtime.jit import LANES


def valley_depths(
    assigner: Assigner, means: Floats, between: Floats, weights: Floats, copies: float, noise: Floats, steps: Floats
) -> Floats:
    """See `MemorySource.valley_depths`."""
    block = assigner.block
    k = len(means)
    unit = assigner.quantization.unit
    gain = assigner.space.scale * unit
    labels = assigner.labels()

    squared = np.empty(block.n * k + LANES, np.float32)[:-LANES].reshape(-1, k)  # kernels read whole vectors
    block.pairwise_distances(means, assigner.quantization, squared, rough=True)
    valleys.step_back(squared, labels, weights, copies, np.zeros(k))
    depths = np.full(k, np.inf)
    per_row = squared, labels, weights, copies, noise
    valleys.valleys(*per_row, means, steps * gain * gain, between * unit * unit, depths, *valleys.room(k))
    return depths
