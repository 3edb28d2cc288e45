"""The optimal clusters of sorted values when each cluster has a fixed penalty: the Lagrangian form of 1-D k-means.

It is a dynamic programme over where the last cluster starts. The cost has the Monge property, so once a later start
beats an earlier one, it does so for every later end. A queue of the starts that can still win then solves it in
O(n log n): Hirschberg and Larmore, "The least weight subsequence problem", SIAM Journal on Computing 16, 1987.
"""

from typing import NamedTuple

from kentroid.kernels.runtime.intrinsics import Pointer, pointer
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Int32_2D


class _Prefixes(NamedTuple):
    """For each j, figures about the first j values."""

    weights: Pointer
    sums: Pointer
    gains: Pointer  # of their best clustering


@inline_function
def _gain(prefixes: _Prefixes, start: int, end: int) -> float:
    """The gain of the first `end` values, before the last penalty, if the last cluster begins at `start`."""
    weight = prefixes.weights[end] - prefixes.weights[start]
    total = prefixes.sums[end] - prefixes.sums[start]
    return prefixes.gains[start] + (total * total / weight if weight > 0 else 0.0)


@inline_function
def _beats(prefixes: _Prefixes, start: int, other_start: int, end: int) -> bool:
    return _gain(prefixes, start, end) > _gain(prefixes, other_start, end)


@kernel
def optimal_cuts(
    prefix_weights: Float64_1D, prefix_sums: Float64_1D, penalty: float, gains: Float64_1D, workspace: Int32_2D
) -> int:
    """Fill `gains[j]` with the most that clusters of the first j values can gain, less `penalty` for each cluster.

    A cluster gains its squared sum over its weight, which is what it takes off the total sum of squares. `workspace` is
    (3, len(gains)). Its first line receives the cuts of the best clustering of all the values, last first and with
    both ends. Returns how many those are.
    """
    prefixes = _Prefixes(pointer(prefix_weights), pointer(prefix_sums), pointer(gains))
    n = gains.size - 1
    # The queue `head:tail + 1`: starts that may still win, each with the first end at which it does.
    starts = pointer(workspace)
    first_wins = starts + gains.size
    best_starts = first_wins + gains.size  # for each end
    head = tail = 0
    starts[0] = first_wins[0] = 0
    prefixes.gains[0] = 0

    for j in range(1, n + 1):
        while head < tail and first_wins[head + 1] <= j:
            head += 1
        best_starts[j] = starts[head]
        prefixes.gains[j] = _gain(prefixes, starts[head], j) - penalty
        if j == n or not _beats(prefixes, j, starts[tail], n):
            continue

        # Drop the starts that j beats wherever they would have won.
        loses_at = wins_at = j
        while tail >= head:
            loses_at = max(first_wins[tail], j + 1)
            if not _beats(prefixes, j, starts[tail], loses_at):
                wins_at = n
                break
            wins_at = loses_at
            tail -= 1
        # Find where j overtakes the last start that is left. That is usually soon, so gallop before bisecting.
        stride = 1
        while wins_at - loses_at > 1:
            end = min(loses_at + stride, (loses_at + wins_at) // 2)
            if _beats(prefixes, j, starts[tail], end):
                wins_at = end
            else:
                loses_at = end
                stride *= 2
        tail += 1
        starts[tail] = j
        first_wins[tail] = wins_at

    cuts = starts
    cuts[0] = n
    n_cuts = 1
    while cuts[n_cuts - 1]:
        cuts[n_cuts] = best_starts[cuts[n_cuts - 1]]
        n_cuts += 1
    return n_cuts
