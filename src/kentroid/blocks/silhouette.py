"""Exact silhouette coefficients (Rousseeuw, 1987), in memory that is linear in the number of rows.

A row's coefficient is `(b - a) / max(a, b)`, where `a` is its mean distance to the other rows of its cluster, and `b`
its least mean distance to the rows of another cluster.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.base import Block
from kentroid.blocks.panels import pack_panels
from kentroid.blocks.parts import count_parts, part_size, round_up
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Matrix
from kentroid.kernels import silhouette
from kentroid.kernels.rows import dense_rows
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.silhouette import BLOCK, ClusterRuns, EarlierRows, SparseMatrix

_CHUNK_CELLS = 1 << 18  # values that NumPy works on at a time
_MIN_DENSITY = 0.07  # a sparse matrix with this share of values is faster to measure as a dense one
_MIN_COSINE_DISTANCE = 1e-14  # less is rounding error, between rows of one direction

# float32 is twice as fast, and is used where that matters and its error is known to be small.
_MIN_FLOAT32_WORK = 2e9  # rows squared, times columns
_FLOAT32_COLUMNS = range(12, 8192)  # with more, the rounding of their sum nears 1e-6
# Rounding a centred row to float32 moves it by up to 6e-8 of its length. That matters only to a row that lies much
# farther from the mean than from its neighbours.
_MAX_LENGTH_RATIO = 8


class _Distances(NamedTuple):
    """For each row, in the order of the clusters."""

    own_sums: Floats  # of the distances to its own cluster
    nearest: Floats  # the least mean distance to another cluster


def silhouettes(block: Block, labels: Indices) -> Floats:
    """The coefficient of each row, (n,). `labels` uses every number from 0 to its largest. A lone row has 0."""
    order = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)
    clusters = ClusterRuns(labels[order].astype(np.int32), np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64))
    if block.metric.normalizes_rows:
        own_sums, nearest = _cosine_distances(block, order, clusters)
    else:
        own_sums, nearest = _euclidean_distances(block, order, clusters)

    companions = sizes[clusters.labels] - 1
    own = own_sums / np.maximum(companions, 1)
    larger = np.maximum(own, nearest)
    coefficients = np.empty(block.n)
    coefficients[order] = np.divide(nearest - own, larger, out=np.zeros(block.n), where=(larger > 0) & (companions > 0))
    return coefficients


def _euclidean_distances(block: Block, order: Indices, clusters: ClusterRuns) -> _Distances:
    n, d = block.n, block.d
    space = Space.of(block.column_stats(), False, block.metric)  # refuses values that are not finite, or too large
    if block.values_per_row < _MIN_DENSITY * d:
        return _sparse_distances(block.X[order].astype(np.float64), clusters, block.threads)

    X = block.X if isinstance(block.X, np.ndarray) else block.X.toarray()
    rows = dense_rows(X)
    index = order.astype(np.int32)
    if d in _FLOAT32_COLUMNS and n * n * d >= _MIN_FLOAT32_WORK:
        unit = math.ldexp(1.0, 32 - math.frexp(space.extent)[1])  # leaves float32 room for large and small squares
        panels, squared_lengths = pack_panels(
            rows, index, space.columns.mean, np.full(d, unit), np.float32, block.threads
        )
        found = _dense_distances(panels, d, clusters, block.threads)
        if (np.sqrt(squared_lengths) <= _MAX_LENGTH_RATIO * found.nearest).all():
            return found
        del panels
    panels, _ = pack_panels(rows, index, np.zeros(d), np.ones(d), np.float64, block.threads)
    return _dense_distances(panels, d, clusters, block.threads)


def _dense_distances(panels: NDArray[Any], d: int, clusters: ClusterRuns, threads: int) -> _Distances:
    """Take the rows in strips. Each strip meets the later rows here, and has met the earlier ones in their turns.

    `sums` has a column for each row of the strip. It has a line for each piece into which the borders of blocks and of
    clusters cut the later rows, so a cluster's pieces are adjacent lines, and some lines stay 0. `open_sums` is what
    the strip's rows have added up so far for `first_cluster`, which may have begun in an earlier strip.
    """
    labels, starts = clusters
    n = len(labels)
    sizes = np.diff(starts)
    kernel = silhouette.measure_strip_float32 if panels.dtype == np.float32 else silhouette.measure_strip_float64
    part_ns = BLOCK * BLOCK * (0.3 + 0.004 * d * panels.itemsize)
    earlier = EarlierRows(np.zeros(len(panels) // d), np.full(len(panels) // d, np.inf))
    found = _Distances(np.empty(n), np.empty(n))

    for first in range(0, n, BLOCK):
        strip = slice(first, min(first + BLOCK, n))
        open_sums = earlier.open_sums[strip].copy()
        nearest = earlier.nearest[strip].copy()
        first_cluster = labels[first]
        n_clusters = len(sizes) - first_cluster  # that have rows in this strip or after it
        parts = count_parts(n - first, BLOCK)
        sums = np.zeros((parts + n_clusters, BLOCK))
        parallel_for(kernel, threads, parts, parts * part_ns, 0, panels, d, first, clusters, earlier, sums)

        first_blocks = np.maximum(starts[first_cluster:-1] - first, 0) // BLOCK
        totals = _sum_runs(sums, first_blocks + np.arange(n_clusters))[:, : len(nearest)]
        totals[0] += open_sums
        own = labels[strip] - first_cluster, np.arange(len(nearest))
        found.own_sums[strip] = totals[own]
        totals[own] = np.inf
        totals /= sizes[first_cluster:, None]
        found.nearest[strip] = np.minimum(nearest, totals.min(axis=0))
    return found


def _sum_runs(rows: Floats, firsts: Indices) -> Floats:
    """`np.add.reduceat(rows, firsts)`, which is slow when most runs are one row long."""
    totals = rows[firsts]
    ends = np.append(firsts[1:], len(rows))
    for run in np.flatnonzero(ends - firsts > 1).tolist():
        rows[firsts[run] : ends[run]].sum(axis=0, out=totals[run])
    return totals


def _sparse_distances(X: Matrix, clusters: ClusterRuns, threads: int) -> _Distances:
    n = X.shape[0]
    X.sort_indices()
    by_row, by_column = (
        SparseMatrix(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)
        for matrix in (X, X.tocsc())
    )
    squared_lengths = np.bincount(np.repeat(np.arange(n), np.diff(X.indptr)), X.data**2, round_up(n, 8))
    row_ns = 0.5 * n + float(np.square(np.diff(by_column.starts), dtype=float).sum()) / n
    size = part_size(n, row_ns)
    found = _Distances(np.empty(n), np.empty(n))
    arguments = size, by_row, by_column, squared_lengths.astype(np.float64), clusters, *found
    parallel_for(silhouette.measure_sparse, threads, count_parts(n, size), n * row_ns, 8 * (n + 8), *arguments)
    return found


def _cosine_distances(block: Block, order: Indices, clusters: ClusterRuns) -> _Distances:
    """A mean cosine is the dot product with the mean unit vector, so no pair of rows needs measuring.

    As in scikit-learn, a row of zeros is at distance 1 from every other row.
    """
    from scipy import sparse

    labels, starts = clusters
    n = block.n
    sizes = np.diff(starts)
    factors = block.rows.factors.copy()  # one over each row's length
    factors[block.zero_rows] = 0
    factors = factors[order]

    X = block.X.astype(np.float32) if block.X.dtype == np.float16 else block.X  # which SciPy cannot multiply
    means = sparse.csr_array((factors / sizes[labels], order, starts), (len(sizes), n)) @ X
    means = means.T.tocsr() if sparse.issparse(means) else means.T
    found = _Distances(np.empty(n), np.empty(n))
    for chunk in _chunks(n, max(len(sizes), int(block.values_per_row))):
        dots = X[order[chunk]] @ means
        distances = 1 - (dots.toarray() if sparse.issparse(dots) else dots) * factors[chunk, None]
        distances[distances < _MIN_COSINE_DISTANCE] = 0
        own = np.arange(len(distances)), labels[chunk]
        to_itself = factors[chunk] == 0
        found.own_sums[chunk] = np.maximum(distances[own] * sizes[labels[chunk]] - to_itself, 0)
        distances[own] = np.inf
        found.nearest[chunk] = distances.min(axis=1)
    return found


def _chunks(n: int, width: int) -> list[slice]:
    size = max(_CHUNK_CELLS // width, 64)
    return [slice(start, start + size) for start in range(0, n, size)]
