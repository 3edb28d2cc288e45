"""The minimum spanning tree of the centres, by Prim's algorithm."""

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Int32_1D


@kernel
def spanning_tree(squared_distances: Float64_2D, parents: Int32_1D, lengths: Float64_1D) -> None:
    """The tree rooted at centre 0, given the centres' `squared_distances` (k, k).

    Fills `parents` (k,), which starts at zero, and `lengths` (k,) with the squared distance to each parent.
    """
    k = len(squared_distances)
    squared = pointer(squared_distances)
    parent = pointer(parents)
    length = pointer(lengths)
    for j in range(k):
        length[j] = squared[j]
    length[0] = -1.0  # marks a centre that is in the tree
    for _ in range(k - 1):
        added = 0
        for j in range(k):
            if length[j] >= 0 and (added == 0 or length[j] < length[added]):
                added = j
        length[added] = -1.0
        for j in range(k):
            if squared[added * k + j] < length[j]:
                length[j] = squared[added * k + j]
                parent[j] = added
    for j in range(k):
        length[j] = squared[j * k + parent[j]]
