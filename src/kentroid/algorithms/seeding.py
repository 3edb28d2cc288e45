"""Greedy k-means++ (Arthur and Vassilvitskii, 2007).

k-means++ draws each centre from the rows, with probability proportional to the squared distance from the centres so
far. The greedy variant draws several candidates and keeps the one that lowers the inertia most. Many rows are first
reduced to a coreset. With many centres or columns, one pass over the rows serves a whole round of centres, as in
k-means|| (Bahmani et al., 2012).
"""

import numpy as np

from kentroid.core.efforts import SampleSize
from kentroid.core.types import Floats, Indices
from kentroid.sources.base import MemorySource, Source

# Sample sizes and numbers of candidates were tuned on benchmarks/search.py and benchmarks/embeddings.py.
_LOCAL_TRIALS = 8  # candidates for each centre; scikit-learn draws 2 + ln k
_FAST_LOCAL_TRIALS = 4
_GUIDE_LOCAL_TRIALS = 2  # for the rough centres by which a coreset is drawn
_GUIDE_SHARE = 4  # those come from a uniform sample this many times smaller than the coreset
_CORESET = SampleSize(2000, 12)
_CORESET_EXTRA = SampleSize(0, 8)  # more rows for each of the first clusters, where they cost little,
_EXTRA_CLUSTERS = 256  # up to this many
_SLACK = 2  # a sample pays only if it is this many times smaller than the rows
# Nor does it pay while seeding on all the rows is cheap, and they fit the CPU's cache.
_MAX_UNSAMPLED_WORK = 3e6  # rows * k * (d + 2)
_MAX_UNSAMPLED_VALUES = 5e5  # rows * (d + 12)
_FAST_SAMPLE = SampleSize(1000, 10)
_SINGLE_DRAW_FACTOR = 2  # times as many candidates for a centre that cannot choose among those of a whole round
_MAX_SINGLE_DRAWS = 2500  # k * (d + 4), up to which every centre has a round of its own


def kmeans_plusplus(source: Source, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++, on a coreset if there are many rows."""
    size = _CORESET.for_clusters(k) + _CORESET_EXTRA.for_clusters(min(k, _EXTRA_CLUSTERS))
    d = len(source.space.scale)
    max_unsampled = min(_MAX_UNSAMPLED_WORK / (k * (d + 2)), _MAX_UNSAMPLED_VALUES / (d + 12))
    slack = max(_SLACK, max_unsampled / size)
    rows = source.sample_if_large(size, k, rng, slack, lambda: rough_centers(source, k, size, rng, _GUIDE_LOCAL_TRIALS))
    return greedy_kmeans_plusplus(rows, k, rng)


def fast_kmeans_plusplus(source: Source, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++ on a small uniform sample and with fewer candidates, for about a fifth of the work."""
    rows = source.sample_if_large(_FAST_SAMPLE.for_clusters(k), k, rng, slack=1)
    return greedy_kmeans_plusplus(rows, k, rng, _FAST_LOCAL_TRIALS, count_own_gain=rows.n_rows >= source.n_rows)


def rough_centers(
    source: Source, k: int, coreset_size: int, rng: np.random.Generator, n_local_trials: int = _LOCAL_TRIALS
) -> Floats:
    """Centres to guide the drawing of a coreset of that size, seeded on a smaller uniform sample."""
    return greedy_kmeans_plusplus(source.sample(coreset_size // _GUIDE_SHARE, rng), k, rng, n_local_trials)


def greedy_kmeans_plusplus(
    rows: MemorySource,
    k: int,
    rng: np.random.Generator,
    n_local_trials: int = _LOCAL_TRIALS,
    count_own_gain: bool = True,
) -> Floats:
    """`k` of the rows (k, d), chosen in rounds from `n_local_trials` candidates for each.

    Turn `count_own_gain` off for a uniform sample. There a row's own error says nothing about the rows that it stands
    for, and counting it would favour isolated rows.
    """
    d = len(rows.space.scale)
    if count_own_gain and _draws_singly(k, d):
        seeding = rows.start_panel_seeding()
        index = None if seeding is None else seeding.kmeans_plusplus(k, _SINGLE_DRAW_FACTOR * n_local_trials, rng)
        if index is not None:
            return rows.take(index)

    state = rows.start_seeding()
    centers = np.empty((k, d))
    centers[0] = state.first_center(rng)
    n_chosen = 1
    while n_chosen < k:
        if state.exhausted:  # there are fewer distinct rows than centres
            centers[n_chosen:] = centers[0]
            break
        count = min(_round_size(n_chosen, k, d), state.max_candidates // n_local_trials)
        chosen = state.next_centers(count, count * n_local_trials, rng, count_own_gain)
        centers[n_chosen : n_chosen + len(chosen)] = chosen
        n_chosen += len(chosen)
    return centers


def _draws_singly(k: int, d: int) -> bool:
    return k * (d + 4) <= _MAX_SINGLE_DRAWS


def _round_size(n_chosen: int, k: int, d: int) -> int:
    """A round adds at most half as many centres as there are, so that its candidates are not badly out of date."""
    return 1 if _draws_singly(k, d) else min(max(n_chosen // 2, 1), k - n_chosen)


def seeding_rounds(k: int, d: int) -> Indices:
    """The round in which k-means++ draws each of its centres, (k,), if no round is cut short."""
    sizes: list[int] = []
    while sum(sizes) < k:
        sizes.append(_round_size(sum(sizes), k, d))
    return np.repeat(np.arange(len(sizes)), sizes)


def random_rows(rows: MemorySource, k: int, rng: np.random.Generator) -> Floats:
    """Weighted sampling without replacement (Efraimidis and Spirakis, 2006). Rows repeat only if there are too few."""
    with np.errstate(divide="ignore"):
        keys = rng.exponential(size=rows.n_rows) / rows.row_weights()
    order = np.argsort(keys)[: np.count_nonzero(keys < np.inf)]
    return rows.take(np.resize(order, k))
