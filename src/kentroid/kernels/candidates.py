"""From a row's approximate scores to its nearest centres: list the candidates, and rank them by float64 distances."""

from typing import Any

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer, popcount
from kentroid.kernels.runtime.jit import LANES, inline_function
from kentroid.kernels.runtime.simd import compress_store, iota, load, movemask, reduce_min, splat, store, vmin


@inline_function
def cutoff_score(scores: Pointer, slots: int, n_nearest: int, minima: Pointer) -> Any:
    """A score that at least `n_nearest` centres reach, and not many more.

    The centres are dealt into about `2 * n_nearest` buckets, and the cutoff is the n-th least of the buckets' minima.
    """
    if n_nearest == 1:
        smallest = load(scores)
        for slot in range(LANES, slots, LANES):
            smallest = vmin(load(scores + slot), smallest)
        return reduce_min(smallest)
    buckets = min((2 * n_nearest + LANES - 1) & -LANES, slots)
    for bucket in range(0, buckets, LANES):
        smallest = load(scores + bucket)
        slot = bucket + buckets
        while slot < slots:
            smallest = vmin(load(scores + slot), smallest)
            slot += buckets
        store(minima + bucket, smallest)
    cutoff = np.float32(np.inf)
    for bucket in range(buckets):
        rank = 0
        for other in range(0, buckets, LANES):
            rank += popcount(movemask(load(minima + other) <= minima[bucket]))
        cutoff = min(cutoff, minima[bucket] if rank >= n_nearest else cutoff)
    return cutoff


@inline_function
def list_candidates(scores: Pointer, k: int, limit: Any, candidates: Pointer) -> int:
    """List the centres whose score is not above `limit`, in order, and return how many they are."""
    count = 0
    for slot in range(0, k, LANES):
        count += compress_store(candidates + count, ~(load(scores + slot) > limit), iota() + slot)
    while count and candidates[count - 1] >= k:
        count -= 1
    return count


@inline_function
def write_nearest(
    candidates: Pointer, squared: Pointer, count: int, n_nearest: int, labels: Pointer, distances: Pointer
) -> None:
    """Write the `n_nearest` candidates and their `squared` distances, nearest first and the lowest first on a tie.

    Unless `n_nearest` is 1 the candidates must be in order. A label stays -1 if there are too few finite distances.
    """
    if n_nearest == 1:
        label = -1
        least = np.inf
        for c in range(count):
            is_nearer = (squared[c] < least) | ((squared[c] == least) & (candidates[c] < label))
            label = candidates[c] if is_nearer else label
            least = squared[c] if is_nearer else least
        labels[0] = label
        distances[0] = least
        return
    for rank in range(n_nearest):
        labels[rank] = -1
        distances[rank] = np.inf
    store(squared + count, splat(np.inf, 8))
    for c in range(count):
        rank = 0
        for other in range(0, count, 8):
            others = load(squared + other, 8)
            rank += popcount(movemask((others < squared[c]) | ((others == squared[c]) & (iota(8) < c - other))))
        if rank < n_nearest and squared[c] < np.inf:
            labels[rank] = candidates[c]
            distances[rank] = squared[c]
