"""Driver of the kernels that measure how far the density of rows dips between neighbouring clusters."""

import numpy as np

from kentroid.blocks.assigner import Assigner
from kentroid.core.types import Floats, Ints
from kentroid.kernels import valleys
from kentroid.kernels.runtime.jit import LANES


def count_valleys(
    assigner: Assigner,
    means: Floats,
    between: Floats,
    parents: Ints,
    blurs: Floats,
    weights: Floats,
    noise: Floats,
    copies: float,
) -> tuple[Floats, float]:
    """See `MemorySource.count_valleys`."""
    block = assigner.block
    k = len(means)
    labels = assigner.labels()
    squared = np.empty(block.n * k + LANES, np.float32)[:-LANES].reshape(-1, k)  # kernels read whole vectors
    block.pairwise_distances(means, assigner.quantization, squared, rough=True)
    padded_parents = np.zeros(k + LANES, np.int32)
    padded_parents[:k] = parents

    totals = np.zeros((2, k))
    silhouette = valleys.silhouette(squared, labels, weights, totals, np.zeros(k + LANES, np.float32))
    valleys.leave_one_out(squared, labels, weights, copies, totals[0])
    counts = np.zeros((3, k))
    between = between * assigner.quantization.unit * assigner.quantization.unit
    valleys.count_valleys(
        squared, labels, weights, noise, between, padded_parents, blurs, counts, *valleys.workspace(k)
    )
    return counts / copies, silhouette
