"""Turning `size_min` and `size_max` into a lowest and highest size for each cluster, and refusing impossible ones."""

from typing import Any

import numpy as np

from kentroid.core.options import Options
from kentroid.core.types import Indices
from kentroid.errors import InputError

MAX_LIMITED_CLUSTERS = 4096  # the solver keeps about 50 bytes for each pair of clusters
_MAX_TERMS_SHOWN = 8  # of a sum in a message


def size_limits(n: int, k: int, options: Options) -> Indices:
    """The lowest and highest size of each of `k` clusters of `n` rows, (2, k)."""
    if k > MAX_LIMITED_CLUSTERS:
        raise InputError(
            f"Size limits take at most {MAX_LIMITED_CLUSTERS:,} clusters, not {k:,}. Split the rows into a few "
            "clusters with limits first, and then each of those."
        )
    low = _for_each_cluster(options.size_min, k, default=0)
    high = _for_each_cluster(options.size_max, k, default=n)
    if sum(low) > n:
        raise InputError(
            f"size_min asks for {_written_sum(low)} rows, but there are only {n:,}. "
            f"Lower it (with {k:,} clusters, to {n // k:,} each or less), or ask for fewer clusters."
        )
    if sum(high) < n:
        raise InputError(
            f"size_max leaves room for {_written_sum(high)} rows, but there are {n:,}. "
            f"Raise it (with {k:,} clusters, to {_divide_up(n, k):,} each or more), or ask for more clusters."
        )
    for j in range(k):
        if low[j] > high[j]:
            raise InputError(f"Cluster {j} has size_min={low[j]:,}, above its size_max={high[j]:,}. Change one.")
    return np.array([low, [min(size, n) for size in high]], np.int64)


def feasible_counts(n: int, options: Options) -> range:
    """The numbers of clusters into which `n` rows can go, given one `size_min` and one `size_max` for all."""
    low = int(options.size_min or 1)
    high = int(options.size_max or n)
    counts = range(_divide_up(n, high), min(n // low, MAX_LIMITED_CLUSTERS) + 1)
    if not counts:
        raise InputError(
            f"No number of clusters suits {n:,} rows: at most {high:,} rows each takes {counts.start:,} clusters or "
            f"more, and at least {low:,} rows each allows {counts.stop - 1:,} or fewer. Widen the size limits."
        )
    return counts


def tightened(limits: Indices, n: int) -> Indices:
    """The limits (2, k) with what the other clusters imply: a cluster must take the rows that they have no room for."""
    low, high = limits
    return np.stack([np.maximum(low, n - (high.sum() - high)), np.minimum(high, n - (low.sum() - low))])


def scaled_limits(limits: Indices, n_sampled: int, n: int) -> Indices:
    """The limits (2, k) for a sample of the `n` rows, rounded outwards so that they can still be met."""
    low, high = limits
    return np.stack([low * n_sampled // n, _divide_up(high * n_sampled, n)])


def _divide_up(dividend: Any, divisor: int) -> Any:
    return -(-dividend // divisor)


def _for_each_cluster(limit: Any, k: int, default: int) -> list[int]:
    """Python integers, so that the sum of absurdly large limits cannot overflow."""
    return [int(size) for size in np.broadcast_to(np.array(default if limit is None else limit, object), k)]


def _written_sum(sizes: list[int]) -> str:
    """Such as "3 x 33 = 99" or "10 + 20 = 30"."""
    if len(set(sizes)) == 1:
        return f"{len(sizes):,} x {sizes[0]:,} = {sum(sizes):,}"
    terms = [f"{size:,}" for size in sizes]
    if len(terms) > _MAX_TERMS_SHOWN:
        terms = [*terms[: _MAX_TERMS_SHOWN - 2], "...", terms[-1]]
    return f"{' + '.join(terms)} = {sum(sizes):,}"
