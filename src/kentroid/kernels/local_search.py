"""What the moves of breathing k-means need to know about clusters (Fritzke, arXiv:2006.15666)."""

from kentroid.kernels.rows import squared_distance, weight_of
from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Int32_1D, Int64_1D

_VOTES_PER_CLUSTER = 40  # on average, at most
_GOLDEN_RATIO = 0.6180339887498949  # its multiples, modulo 1, spread evenly


@kernel
def removal_costs(
    labels: Int32_1D,
    runners_up: Int32_1D,
    losses: Float64_1D,
    weights: Float64_1D,
    centers: Float64_2D,
    scale: Float64_1D,
    out: Float64_2D,
    successors: Int32_1D,
) -> None:
    """Fill `out[:2]` and `successors` (k,) with the fields of `RemovalCosts`. `out` (4, k) starts as zeros.

    A utility is the weighted sum of the `losses` (n,) of a cluster's rows. The successor is the runner-up of most of
    some evenly spaced rows if one has a majority, by the Boyer-Moore majority vote.
    """
    k, d = centers.shape
    n = losses.size
    utilities = pointer(out)
    merge_costs = utilities + k
    totals = merge_costs + k
    votes = totals + k
    leaders = pointer(successors)
    for j in range(k):
        leaders[j] = -1
    for i in range(n):
        weight = weight_of(weights, i)
        if weight > 0:  # a row of no weight may be infinitely far
            j = pointer(labels)[i]
            utilities[j] += weight * pointer(losses)[i]
            totals[j] += weight
            leaders[j] = pointer(runners_up)[i]  # for a cluster that gets no vote
    for i in range(0, n, n // (_VOTES_PER_CLUSTER * k) + 1):
        if weight_of(weights, i) > 0:
            j = pointer(labels)[i]
            leaders[j] = leaders[j] if votes[j] else pointer(runners_up)[i]
            votes[j] += 1 if leaders[j] == pointer(runners_up)[i] else -1
    for j in range(k):
        if leaders[j] >= 0:
            other = leaders[j]
            squared = squared_distance(pointer(centers) + j * d, pointer(centers) + other * d, pointer(scale), d)
            merge_costs[j] = squared / (1 / totals[j] + 1 / totals[other])


@kernel
def random_members(
    labels: Int32_1D, weights: Float64_1D, clusters: Int64_1D, uniforms: Float64_1D, out: Int32_1D
) -> None:
    """Fill `out` with a row of positive weight from each of `clusters`, or any row for a cluster that has none.

    Rows are probed all over, from a place that `uniforms` gives. Only a cluster that `n` probes miss is scanned for.
    """
    n = labels.size
    for c in range(clusters.size):
        place = pointer(uniforms)[c]
        for probe in range(2 * n):
            i = min(int(place * n), n - 1) if probe < n else probe - n
            pointer(out)[c] = i
            if pointer(labels)[i] == pointer(clusters)[c] and weight_of(weights, i) > 0:
                break
            place += _GOLDEN_RATIO
            place -= place >= 1
