"""Reductions over labelled rows that the local search needs."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import local_search
from kentroid.tally import RemovalCosts


def random_members(block: Block, labels: Ints, clusters: Indices, rng: np.random.Generator) -> Floats:
    members = np.empty(len(clusters), np.int32)
    local_search.random_members(labels, block.kernel_weights, clusters, rng.random(len(clusters)), members)
    return block.take(members)


def removal_costs(
    block: Block, centers: Floats, scale: Floats, labels: Ints, runners_up: Ints, losses: Floats
) -> RemovalCosts:
    """The utilities are each cluster's weighted sum of `losses` (n,)."""
    found = np.zeros((4, len(centers)))
    successors = np.empty(len(centers), np.int32)
    local_search.removal_costs(labels, runners_up, losses, block.kernel_weights, centers, scale, found, successors)
    return RemovalCosts(found[0], found[1], successors)
