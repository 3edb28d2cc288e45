"""Many centres for dense rows, trained on a packed copy of the rows through an inverted file.

1. Coarse cells divide the rows.
2. Bisecting k-means (Steinbach, Karypis and Kumar, 2000) grows the cells into `k` clusters. It always splits where
   that gains most, so no quotas are needed.
3. Passes of Hartigan's method, in mini-batches, let each row move to a cluster in the cells nearest to it. That mends
   the cuts which the tree made through natural groups.
4. Between passes, the clusters that are least use are dissolved, and as many others are split (as in Ismkhan's
   I-k-means-+, 2018).

`kernels.probing` explains the criterion of step 3. The constants were tuned on benchmarks/indexes.py.
"""

import numpy as np

from kentroid.core.efforts import Pass
from kentroid.core.types import Floats, Indices
from kentroid.sources.base import MemorySource, PackedClustering

_GROWTH = 0.5  # a round splits at most this share of the clusters, and fills at most this share of the empty ones
_LAST_ROUND = 0.03  # and this share of k besides, so that the rounds come to an end
_MIN_RELATIVE_GAIN = 0.5  # against the mean gain, for a cluster to be split in this round
_OVERSIZE = 10  # times the average size
_MAX_REMOVED_SIZE = 3  # likewise. Removing a larger cluster could make another oversized
_MAX_NOISE = 0.05  # the share of the inertia that may be the rounding of packed rows
_MIN_PROBES = 2
_MIN_CANDIDATES = 96  # fewer centres cost a row no less
_ROWS_PER_BATCH = 8  # for each cluster; packing the centres again after fewer would cost more than it gains
_BATCHES = 12, 32  # in a pass, at least and at most
_DONORS_PER_EMPTY = 4  # the clusters that are examined for each one that a pass has emptied


def grow_clusters(rows: MemorySource, cells: Floats, k: int, max_probes: int) -> PackedClustering | None:
    """Steps 1 and 2, in the fastest precision that can tell the clusters apart. Returns None if none can."""
    for precise in (False, True):
        clustering = rows.start_packed_clustering(cells, k, max_probes, precise)
        if clustering is None:
            break
        inertia = _fill_by_splitting(clustering, np.flatnonzero(clustering.counts))
        if clustering.counts.all() and clustering.rounding_noise() <= _MAX_NOISE * inertia:
            return clustering
        if clustering.is_precise:
            break
        del clustering
    return None


def make_pass(clustering: PackedClustering, plan: Pass) -> int:
    """Step 4 if the plan asks for it, and then step 3. Returns how many rows changed cluster."""
    k = len(clustering.counts)
    n_rows = int(clustering.counts.sum())
    if plan.min_gain is not None:
        _relocate(clustering, plan.min_gain)
    n_candidates = max(plan.share * k, _MIN_CANDIDATES)
    n_batches = int(np.clip(n_rows // (_ROWS_PER_BATCH * k), *_BATCHES))
    n_moved = clustering.reassign(n_candidates, _MIN_PROBES, n_batches, int(plan.exhaustive * n_rows))
    if n_empty := k - int(np.count_nonzero(clustering.counts)):
        _fill_by_splitting(clustering, _largest(clustering.counts, _DONORS_PER_EMPTY * n_empty))
    return n_moved


def _largest(values: Floats | Indices, count: int) -> Indices:
    return np.argsort(-values, kind="stable")[:count]


def _oversize_penalties(clustering: PackedClustering, gains: Floats) -> Floats:
    """What each cluster's size adds to the gain of splitting it (k,): nearly nothing, unless it is oversized.

    Embeddings often have thousands of rows that are nearly equal. By inertia alone they would form one cluster, and so
    one very long list in an index.
    """
    can_split = gains > 0
    if not can_split.any():
        return np.zeros(len(gains))
    sizes = clustering.relative_sizes() / _OVERSIZE
    return np.median(gains[can_split]) * np.square(np.square(sizes)) * can_split


def _fill_by_splitting(clustering: PackedClustering, donors: Indices) -> float:
    """Split the `donors` and their halves until no cluster is empty, or no split gains. Returns their final error."""
    k = len(clustering.counts)
    errors = np.zeros(k)
    gains = np.zeros(k)
    empty = np.flatnonzero(clustering.counts == 0)
    while len(empty):
        errors[donors], gains[donors] = clustering.find_splits(donors)
        priorities = gains + _oversize_penalties(clustering, gains)
        # A round leaves room for the halves of its clusters, which may gain more than the next clusters in line.
        n_filled = k - len(empty)
        n_worthy = int(np.count_nonzero(priorities > _MIN_RELATIVE_GAIN * gains.sum() / n_filled))
        room = min(len(empty), int(_GROWTH * len(empty) + _LAST_ROUND * k) + 1)
        count = min(n_worthy, room, int(_GROWTH * n_filled) + 1)
        if not count:
            break
        best = _largest(priorities, count)
        clustering.split(best, empty[:count])
        errors[best] -= gains[best]
        donors = np.concatenate([best, empty[:count]])
        empty = empty[count:]
    return float(errors.sum())


def _relocate(clustering: PackedClustering, min_gain: float) -> None:
    """Trade the cheapest removals for the best splits, while a split gains `min_gain` times what a removal costs.

    The cost is overstated, because the centres that take the rows in will move towards them. So `min_gain` can be
    under 1 if enough passes follow.
    """
    k = len(clustering.counts)
    errors, gains = clustering.find_splits(np.arange(k))
    rehoming_costs, successors = clustering.rehoming_costs()
    gains += _oversize_penalties(clustering, gains)
    costs = rehoming_costs - errors
    costs[clustering.relative_sizes() > _MAX_REMOVED_SIZE] = np.inf

    # Two centres that share a group are each cheap to remove, but only while the other stays.
    cheapest = np.argsort(costs, kind="stable")
    ranks = np.full(k + 1, k)  # the last is for a cluster with no successor
    ranks[cheapest] = np.arange(k)
    cheapest = cheapest[ranks[successors[cheapest]] > ranks[cheapest]][: k // 2]

    best_gains = gains[_largest(gains, len(cheapest))]
    removed = cheapest[best_gains > np.maximum(min_gain * costs[cheapest], 0)]
    gains[removed] = 0
    removed = removed[: np.count_nonzero(gains)]
    clustering.remove(removed)
    clustering.split(_largest(gains, len(removed)), removed)
