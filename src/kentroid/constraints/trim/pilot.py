"""Starting trimmed k-means: deciding which rows are outliers before there are any centres.

k-means++ favours far rows, so it would spend centres on outliers, and a centre that lies on an outlier is never
trimmed away. So the rows are first trimmed by their distance to pilot points: sampled rows that have near neighbours
(the k-nearest-neighbour outlier score of Ramaswamy, Rastogi and Shim, 2000). Seeding sees only the rows that are kept.

The constants were tuned on benchmarks/limits.py and the kinds of noise in tests/limits/test_trim.py.
"""

import math
from dataclasses import replace

import numpy as np

from kentroid.constraints.trim.rule import Trimmed
from kentroid.core.efforts import SampleSize
from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.sources.base import Source
from kentroid.sources.rules import NEAREST

_SAMPLE = SampleSize(120, 4)
_MAX_SAMPLE_ROWS = 1500  # all the distances among them are computed
_MAX_SAMPLE_VALUES = 1 << 23  # they are made dense, which for very wide rows allows only `_MIN_SAMPLE`
_MIN_SAMPLE = SampleSize(32, 2)

_NOISE_DEVIATIONS = 3  # the sample is taken to hold this many standard deviations more outliers than expected,
_MAX_NOISE_SHARE = 0.75  # but no more than this share
_MIN_NEIGHBOR = 3  # a row is scored by the distance to at least its third neighbour,
_CLUSTER_SHARE = 0.7  # and at most the neighbour that spans this share of an average cluster
_MAX_ISOLATION = 2.5  # times the usual distance to the many-th neighbour; beyond it, a row is in a clump of outliers

_PILOTS_PER_CLUSTER = 3
_EDGE_PILOTS = 16  # the least central of the trusted rows are all used, as they cover sparse clusters

# Pilots are rougher than centres, so a larger share is trimmed by them: this many times as large, up to this much more.
_EXTRA_FACTOR = 0.5
_MAX_EXTRA_SHARE = 0.05


def check_enough_rows(source: Source, k: int, share: float) -> None:
    n = source.space.columns.n_rows
    kept = n - int(share * n + 0.5)
    if k > kept:
        raise InputError(
            f"trim={share} keeps {kept:,} of the {n:,} rows, too few for {k:,} clusters. "
            "Lower trim, or ask for fewer clusters."
        )


def start_trimming(source: Source, share: float, pilots: Floats) -> None:
    """Make the source trim `share` of the weight. Until its next sweep, it trims by the `pilots` (m, d)."""
    rule = Trimmed(share)
    # init="uniform" draws from the range of each column, which must not reach out to the outliers.
    columns = replace(source.space.columns, low=pilots.min(axis=0), high=pilots.max(axis=0))
    source.use(rule, replace(source.space, columns=columns))
    source.sweep_blocks(pilots)
    source.update("mark_outliers", rule.amounts(source, share + min(share * _EXTRA_FACTOR, _MAX_EXTRA_SHARE)))


def pilot_points(source: Source, k: int, share: float, rng: np.random.Generator) -> Floats:
    """A few rows (m, d) for each of `k` clusters, none of which is likely to be an outlier."""
    if source.rule is not NEAREST:
        source.use(NEAREST)
    affordable = max(_MAX_SAMPLE_VALUES // len(source.space.scale), _MIN_SAMPLE.for_clusters(k))
    sample = source.sample(min(_SAMPLE.for_clusters(k), _MAX_SAMPLE_ROWS, affordable), rng)
    n = sample.n_rows
    rows = sample.take(np.arange(n))
    to_neighbors = sample.distances_to(rows)
    to_neighbors.sort()  # column j is now the distance to the j-th nearest neighbour

    expected = share * n
    n_noise = min(math.ceil(expected + _NOISE_DEVIATIONS * math.sqrt(expected)), int(n * _MAX_NOISE_SHARE))
    neighbor = max(int(n * min(2 * share, _CLUSTER_SHARE / k)), _MIN_NEIGHBOR)
    trusted = np.argsort(to_neighbors[:, min(neighbor, n - 1)], kind="stable")[: n - n_noise]

    # Outliers in a tight clump have near neighbours too, but fewer than there can be outliers.
    isolation = to_neighbors[:, min(n_noise + 1, n - 1)]
    trusted = trusted[isolation[trusted] <= _MAX_ISOLATION * np.sort(isolation)[n - n_noise - 1]]

    stride = len(trusted) // (_PILOTS_PER_CLUSTER * k) + 1
    return rows.take(np.append(trusted[:-_EDGE_PILOTS:stride], trusted[-_EDGE_PILOTS:]), axis=0)
