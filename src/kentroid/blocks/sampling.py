"""Drawing rows with unequal probabilities.

Both stratified and systematic sampling lay the probabilities end to end and pick the rows at evenly spread positions.
They have less variance than independent draws, and take one pass over the rows.
"""

import numpy as np

from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import selection


def stratified_draw(mass: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` row numbers in rising order, drawn in proportion to `mass` (n,): one from each equal share of it."""
    index = np.empty(count, np.int32)
    if count:
        selection.sample_by_mass(mass, (np.arange(count) + rng.random(count)) / count, index)
    return index


def systematic_draw(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """Row numbers in rising order, each included with its probability (at most 1), from one random offset."""
    total = float(probabilities.sum())
    positions = np.arange(rng.random(), total)
    index = np.empty(len(positions), np.int32)
    if len(positions):
        selection.sample_by_mass(probabilities, positions / total, index)
    return index


def importance_sample(probabilities: Floats, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Draw rows, and return their numbers (m,) with the inverse-probability weights (m,) that keep sums unbiased.

    A row whose probability is 1 or more is always taken, with weight 1. Overwrites `probabilities` (n,).
    """
    certain = np.flatnonzero(probabilities >= 1)
    probabilities[certain] = 0
    count = int(float(probabilities.sum()) + rng.random())
    drawn = stratified_draw(probabilities, count, rng)
    probabilities[certain] = 1
    index, times_drawn = np.unique(np.concatenate([drawn, certain]), return_counts=True)
    return index, times_drawn / probabilities[index]


def stratified_by_cluster(labels: Ints, count: int, rng: np.random.Generator) -> Indices:
    """`count` row numbers at random, in which each cluster has its share of the rows to within one or two.

    Labels must be under 32,768: as 16-bit numbers they get NumPy's radix sort.
    """
    positions = (np.arange(count) + rng.random(count)) * (len(labels) / count)
    return np.argsort(labels.astype(np.int16), kind="stable").take(positions.astype(np.int64), mode="clip")
