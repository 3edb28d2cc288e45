"""Drawing rows with unequal probabilities.

Stratified sampling lays the probabilities end to end, and picks one row at random from each equal stretch. It has less
variance than independent draws.
"""

import numpy as np

from kentroid.blocks.parts import NO_INTS
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import selection
from kentroid.kernels.importance_sampling import draw_rows
from kentroid.kernels.rows import NO_VALUES

_MAX_UNIFORMS = 2048  # random numbers for one sample; strata that far apart may share one


def stratified_draw(mass: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` row numbers in rising order, drawn in proportion to `mass` (n,): one from each equal share of it."""
    index = np.empty(count, np.int32)
    if count:
        selection.sample_by_mass(mass, (np.arange(count) + rng.random(count)) / count, index)
    return index


def importance_sample(
    n: int,
    size: int,
    weights: Floats | None,
    rate: float,
    rng: np.random.Generator,
    squared: Floats = NO_VALUES,
    labels: Ints = NO_INTS,
    floors: Floats = NO_VALUES,
) -> tuple[Ints, Floats]:
    """Draw about `size` or fewer of `n` rows, each with probability `weight * (rate * squared + floors[label])`.

    Without `squared` distances the probability is `weight * rate`. Returns the rows' numbers (m,), and the
    inverse-probability weights (m,) that keep sums unbiased.
    """
    capacity = min(n, size + size // 8 + 8)  # the probabilities add up to `size` only approximately
    index = np.empty(capacity, np.int32)
    new_weights = np.empty(capacity)
    uniforms = rng.random(min(capacity + 1, _MAX_UNIFORMS))
    weights = NO_VALUES if weights is None else weights
    count = draw_rows(n, weights, squared, labels, rate, floors, uniforms, index, new_weights)
    return index[:count], new_weights[:count]


def stratified_by_cluster(labels: Ints, count: int, rng: np.random.Generator) -> Indices:
    """`count` row numbers at random, in which each cluster has its share of the rows to within one or two.

    Labels must be under 32,768: as 16-bit numbers they get NumPy's radix sort.
    """
    positions = (np.arange(count) + rng.random(count)) * (len(labels) / count)
    return np.argsort(labels.astype(np.int16), kind="stable").take(positions.astype(np.int64), mode="clip")
