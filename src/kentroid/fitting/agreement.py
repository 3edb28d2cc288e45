"""How well two labellings agree."""

import numpy as np

from kentroid.core.types import Floats, Indices, Ints


def adjusted_rand_index(first: Ints, second: Ints, weights: Floats) -> float:
    """1 for the same partition, and about 0 for unrelated ones (Hubert and Arabie, 1985).

    Each pair of different rows counts by the product of their `weights`.
    """
    alone = float(weights @ weights)

    def pairs_together(labels: Indices) -> float:
        sizes = np.bincount(labels, weights)
        return float(sizes @ sizes) - alone

    in_first = pairs_together(first)
    in_second = pairs_together(second)
    in_both = pairs_together(np.unique(first.astype(np.int64) * (second.max() + 1) + second, return_inverse=True)[1])
    all_pairs = float(weights.sum()) ** 2 - alone
    by_chance = in_first * in_second / all_pairs if all_pairs > 0 else 0.0
    most = (in_first + in_second) / 2 - by_chance
    return (in_both - by_chance) / most if most > 1e-12 * all_pairs else 1.0
