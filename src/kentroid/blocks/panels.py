"""Packing dense rows into panels, and the seedings that run on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.base import Block
from kentroid.blocks.parts import NO_INTS, count_parts, round_up
from kentroid.blocks.sampling import importance_sample, stratified_draw
from kentroid.core.memory import aligned_zeros
from kentroid.core.space import padded
from kentroid.core.types import Floats, Ints, Singles
from kentroid.kernels import panels, small_seeding
from kentroid.kernels.panels import PANEL
from kentroid.kernels.rows import DenseRows, batch_bytes, dense_rows
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.small_seeding import TILE, Workspace

_PART_ROWS = 256  # a multiple of every `PANEL`
# The largest squared length of a centred row must lie between these, so that float32 holds its sums and its digits.
_FLOAT32_RANGE = 1e-16, 1e28
_MIN_INERTIA = 1e-290  # keeps a sampling rate finite

# Tuned on benchmarks/family.py.
_SPLIT_SAMPLE_SHARE = 16  # a split starts from a sample this many times smaller than its cluster,
_SPLIT_SAMPLE_LIMITS = 192, 4096  # within these numbers of rows
_SPLIT_STARTS = 8
_WIDE_SPLIT_STARTS = 3  # for rows of more columns than the next, where starts cost more and differ less
_MAX_NARROW_COLUMNS = 32
_MAX_DENSIFIED_COLUMNS = 1024


def pack_panels(
    rows: DenseRows, index: Ints, origin: Floats, gain: Floats, dtype: Any, threads: int
) -> tuple[NDArray[Any], Floats]:
    """`(row - origin) * gain` in panels, flattened, and each one's squared length. An empty `index` means all rows."""
    n = len(index) or rows.n
    size = round_up(n, PANEL) * rows.d
    packed = aligned_zeros(size, dtype)
    squared_lengths = np.empty(n)
    arguments = rows, index, _PART_ROWS, padded(origin), padded(gain), packed, squared_lengths
    cost = n * (2 + 0.4 * rows.d)
    parallel_for(panels.pack, threads, count_parts(n, _PART_ROWS), cost, batch_bytes(rows.padded), *arguments)
    return packed, squared_lengths


def _workspace(X: NDArray[Any], index: Ints, weights: Floats | None, origin: Floats, threads: int) -> Workspace | None:
    """None if the rows are not finite, or their scale does not suit float32."""
    d = X.shape[1]
    packed, squared_lengths = pack_panels(dense_rows(X), index, origin, np.ones(d), np.float32, threads)
    if not _FLOAT32_RANGE[0] < squared_lengths.max() < _FLOAT32_RANGE[1]:
        return None
    return new_workspace(packed, len(squared_lengths), d, weights)


def new_workspace(packed: Singles, n: int, d: int, weights: Floats | None) -> Workspace:
    """For seeding on `n` packed rows. Its weights are relative to the largest."""
    n_padded = len(packed) // d
    single_weights = np.zeros(n_padded, np.float32)
    single_weights[:n] = 1 if weights is None else weights / weights.max()
    table = np.empty((1 + 2 * TILE, n_padded), np.float32)
    return Workspace(packed, d, single_weights, np.empty(PANEL * d, np.float32), table, np.empty(n_padded // PANEL))


def choose_rows(
    X: NDArray[Any], weights: Floats | None, k: int, n_trials: int, rng: np.random.Generator, threads: int
) -> Ints | None:
    """The numbers of `k` different rows, by greedy k-means++; or None if float32 cannot tell that many apart."""
    origin = np.sort(X[:: len(X) // 3 + 1], axis=0)[min(len(X) // 3, 1)].astype(np.float64)  # not an outlier
    space = _workspace(X, NO_INTS, weights, origin, threads)
    chosen = np.empty(k, np.int32)
    if space is None or small_seeding.greedy_kmeans_plusplus(space, rng.random((k, n_trials)), chosen, False) < k:
        return None
    return chosen


def start_of_split(block: Block, mean: Floats, rng: np.random.Generator) -> Floats | None:
    """The best two centres (2, d) of several short runs on a sample; or None if float32 finds none.

    Sparse rows that are too wide to pack start from two random ones.
    """
    X = block.X
    index = NO_INTS
    weights = block.weights
    is_sparse = not isinstance(X, np.ndarray)
    if is_sparse and block.d > _MAX_DENSIFIED_COLUMNS:
        return block.take(stratified_draw(block.row_weights(), 2, rng))  # such rows are all about equally far apart
    size = min(max(block.n // _SPLIT_SAMPLE_SHARE, _SPLIT_SAMPLE_LIMITS[0]), _SPLIT_SAMPLE_LIMITS[1])
    if block.n > 2 * size:
        index, weights = _sample_for_split(block, mean, size, rng)
    if is_sparse:
        X = (X[index] if len(index) else X).toarray()
        index = NO_INTS
    space = _workspace(X, index, weights, mean, 1)
    centers = np.empty((2, block.d))
    n_starts = _SPLIT_STARTS if block.d <= _MAX_NARROW_COLUMNS else _WIDE_SPLIT_STARTS
    if space is None or not small_seeding.best_split(space, rng.random((n_starts, 2)), centers):
        return None
    centers += mean
    return centers


def _sample_for_split(block: Block, mean: Floats, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """A lightweight coreset (Bachem, Lucic and Krause, 2018): half is drawn by weight, and half by squared distance."""
    labels = np.zeros(block.n, np.int32)
    squared = np.empty(block.n)
    inertia = block.assigned_distances(mean[None], np.ones(block.d), labels, squared)
    half = size / 2
    floor = np.array([half / (block.n if block.weights is None else block.weights.sum())])
    rate = half / inertia if inertia > _MIN_INERTIA else 0.0
    return importance_sample(block.n, size, block.weights, rate, rng, squared, labels, floor)
