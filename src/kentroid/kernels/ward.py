"""How far apart centres are, and which clusters to join."""

import math

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import (
    Float64_1D,
    Float64_2D,
    Int32_1D,
)
from kentroid.kernels.runtime.simd import fma, load, reduce_add, splat


@kernel
def center_distances(centers: Float64_2D, scale: Float64_1D, apart: Float64_2D) -> None:
    """Fill `apart` (k, k) with the squared distances between centres."""
    k, d = centers.shape
    for i in range(k):
        for j in range(i + 1):
            first, second, squares = pointer(centers) + i * d, pointer(centers) + j * d, splat(0.0, 8)
            for f in range(0, d - 7, 8):
                offsets = (load(first + f, 8) - load(second + f, 8)) * load(pointer(scale) + f, 8)
                squares = fma(offsets, offsets, squares)
            square = reduce_add(squares)
            for f in range(d & -8, d):
                offset = (first[f] - second[f]) * pointer(scale)[f]
                square += offset * offset
            pointer(apart)[i * k + j] = pointer(apart)[j * k + i] = square


@kernel
def merge_clusters(centers: Float64_2D, weights: Float64_1D, apart: Float64_2D, times: int) -> None:
    """Join the two clusters whose union adds least inertia, several times, in place. One that is gone weighs -1."""
    k, d = centers.shape
    center, weight, square = pointer(centers), pointer(weights), pointer(apart)
    for _ in range(times):
        least, kept, gone = math.inf, 0, 0
        for i in range(k):
            for j in range(i if weight[i] >= 0 else 0):
                cost = square[i * k + j] * weight[i] * (weight[j] / (weight[i] + weight[j] + 1e-300))
                if weight[j] >= 0 and cost < least:
                    least, kept, gone = cost, j, i
        share = weight[gone] / (weight[kept] + weight[gone] + 1e-300)
        for f in range(d):
            center[kept * d + f] += share * (center[gone * d + f] - center[kept * d + f])
        inner = share * (1 - share) * square[kept * k + gone]
        for j in range(k):
            square[kept * k + j] += share * (square[gone * k + j] - square[kept * k + j]) - inner
            square[j * k + kept] = square[kept * k + j]
        weight[kept] += weight[gone]
        weight[gone] = -1.0


@kernel
def spanning_tree(between: Float64_2D, parents: Int32_1D, lengths: Float64_1D) -> None:
    """Prim's minimum spanning tree of the centres, rooted at 0, given the squared distances `between` them.

    Fills `parents` (k,), which starts at zero, and `lengths` (k,) with the squared distance to each parent.
    """
    k = between.shape[0]
    square, parent, length = pointer(between), pointer(parents), pointer(lengths)
    for j in range(k):
        length[j] = square[j]
    length[0] = -1.0  # marks a centre that is in the tree
    for _ in range(k - 1):
        added = 0
        for j in range(k):
            if length[j] >= 0 and (added == 0 or length[j] < length[added]):
                added = j
        length[added] = -1.0
        for j in range(k):
            if square[added * k + j] < length[j]:
                length[j] = square[added * k + j]
                parent[j] = added
    for j in range(k):
        length[j] = square[j * k + parent[j]]
