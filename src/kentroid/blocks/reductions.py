"""Reductions over the last sweep that the local search needs. `MemorySource` documents each under the same name."""

import numpy as np

from kentroid.blocks.assigner import Assigner
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels.utilities import accumulate_utilities

_DRAWS_PER_CLUSTER = 12  # a cluster of average size is then missed with probability exp(-12)


def random_members(assigner: Assigner, clusters: Indices, k: int, rng: np.random.Generator) -> Floats:
    """Draws rows at random rather than scanning them all, and scans only for a cluster that the draws missed."""
    block = assigner.block
    labels = assigner.labels()
    drawn = rng.integers(block.n, size=_DRAWS_PER_CLUSTER * k)
    if block.weights is not None:
        drawn = drawn[block.weights[drawn] > 0]
    member = np.full(k, -1)
    member[labels[drawn]] = drawn
    for cluster in clusters[member[clusters] < 0]:
        member[cluster] = block.weigh((labels == cluster).astype(float)).argmax()
    return block.take(member[clusters])


def utilities(assigner: Assigner, centers: Floats, runners_up: Ints) -> tuple[Floats, Ints]:
    """Without its centre, each row would go to its runner-up. A majority vote finds the commonest runner-up."""
    block = assigner.block
    losses = block.squared_distances(centers, assigner.space.scale, runners_up)
    losses -= assigner.squared_distances(centers)
    totals_and_votes = np.zeros((2, len(centers)))
    successors = np.full(len(centers), -1, np.int32)
    accumulate_utilities(assigner.labels(), runners_up, block.weigh(losses), totals_and_votes, successors)
    return totals_and_votes[0], successors
