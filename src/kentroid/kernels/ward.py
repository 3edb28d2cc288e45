"""Merging clusters by Ward's criterion: always the pair whose union adds least to the inertia.

Ward, "Hierarchical grouping to optimize an objective function", JASA 58, 1963.
"""

import math

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D
from kentroid.kernels.runtime.simd import fma, load, reduce_add, splat

_MIN_WEIGHT = 1e-300  # added to a sum of weights, so that two empty clusters do not divide by zero


@kernel
def center_distances(centers: Float64_2D, scale: Float64_1D, out: Float64_2D) -> None:
    """Fill `out` (k, k) with the squared distances between `centers` (k, d)."""
    k, d = centers.shape
    for i in range(k):
        for j in range(i + 1):
            first = pointer(centers) + i * d
            second = pointer(centers) + j * d
            sums = splat(0.0, 8)
            for f in range(0, d & -8, 8):
                differences = (load(first + f, 8) - load(second + f, 8)) * load(pointer(scale) + f, 8)
                sums = fma(differences, differences, sums)
            squared = reduce_add(sums)
            for f in range(d & -8, d):
                difference = (first[f] - second[f]) * pointer(scale)[f]
                squared += difference * difference
            pointer(out)[i * k + j] = squared
            pointer(out)[j * k + i] = squared


@kernel
def merge_clusters(centers: Float64_2D, weights: Float64_1D, squared_distances: Float64_2D, n_merges: int) -> None:
    """Make `n_merges` merges, updating all three arrays in place. A cluster that is merged away gets the weight -1."""
    k, d = centers.shape
    center = pointer(centers)
    weight = pointer(weights)
    squared = pointer(squared_distances)
    # The diagonal, zero at first, holds a lower bound on each cluster's cheapest merge. Merging the cheapest pair makes
    # no other merge cheaper, so a bound stays valid, and is brought up to date only when it is the least.
    for _ in range(n_merges):
        while True:
            first = -1
            for i in range(k):
                if weight[i] >= 0 and (first < 0 or squared[i * k + i] < squared[first * k + first]):
                    first = i
            least_cost = math.inf
            second = first
            for j in range(k):
                cost = squared[first * k + j] * (weight[first] * weight[j]) / (weight[first] + weight[j] + _MIN_WEIGHT)
                if weight[j] >= 0 and j != first and (cost < least_cost or second == first):
                    least_cost = cost
                    second = j
            if not least_cost > squared[first * k + first]:
                break
            squared[first * k + first] = least_cost
        kept = min(first, second)
        removed = max(first, second)

        share = weight[removed] / (weight[kept] + weight[removed] + _MIN_WEIGHT)
        for f in range(d):
            center[kept * d + f] += share * (center[removed * d + f] - center[kept * d + f])
        # The distances to the new centroid follow from the old ones, by the formula of Lance and Williams.
        correction = share * (1 - share) * squared[kept * k + removed]
        for j in range(k):
            squared[kept * k + j] += share * (squared[removed * k + j] - squared[kept * k + j]) - correction
            squared[j * k + kept] = squared[kept * k + j]
        squared[kept * k + kept] = 0.0
        weight[kept] += weight[removed]
        weight[removed] = -1.0
