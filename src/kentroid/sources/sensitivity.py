"""Sampling probabilities for a k-means coreset: sensitivity sampling (Bachem, Lucic and Krause, 2017).

A uniform sample misses small, distant groups, though they can hold much of the inertia. Given rough centres, a row's
sensitivity (its largest possible share of the inertia) is bounded by its squared distance and by the smallness of its
cluster. Rows are drawn in proportion to such a bound, and weighted by the inverse of their probability.
"""

from typing import NamedTuple, Self

import numpy as np

from kentroid.blocks.sampling import importance_sample
from kentroid.core.types import Floats, Ints

# The shares of a sample that are drawn in each way. Half is uniform, as in lightweight coresets (Bachem, Lucic and
# Krause, 2018), so that no row's weight more than doubles. The rest was tuned on benchmarks/search.py.
_BY_WEIGHT = 0.5
_BY_ERROR = 0.4
_BY_CLUSTER = 0.1  # equally from each cluster

_MIN_INERTIA = 1e-290  # keeps the rate finite when every row lies on a centre


class Sensitivities(NamedTuple):
    """A row is drawn with probability `weight * (rate * squared distance + floors[label])`, or 1 if that is more."""

    rate: float
    floors: Floats  # (k,)

    @classmethod
    def for_sample(cls, size: int, total_weight: float, cluster_weights: Floats, inertia: float) -> Self:
        """The probabilities that give about `size` rows, given the weights (k,) and inertia of a rough clustering."""
        k = len(cluster_weights)
        by_cluster = np.divide(_BY_CLUSTER / k, cluster_weights, out=np.zeros(k), where=cluster_weights > 0)
        return cls(_BY_ERROR * size / max(inertia, _MIN_INERTIA), size * (_BY_WEIGHT / total_weight + by_cluster))

    def draw(
        self, labels: Ints, squared: Floats, weights: Floats | None, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Draw from rows with these labels, squared distances and weights, each (n,).

        Returns the numbers of the drawn rows and their new weights.
        """
        n = len(labels)
        return importance_sample(n, n, weights, self.rate, rng, squared, labels, self.floors)
