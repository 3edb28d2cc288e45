"""The screen for thousands of centres in few columns: it builds the tree that `kernels.kdtree` searches.

Hamerly's bounds need the distances between all pairs of centres at every sweep. This keeps no bounds, and prepares in
time `k log k`.
"""

import math

import numpy as np

from kentroid.blocks.parts import count_parts
from kentroid.blocks.screens import Keep, keep_all
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import kdtree
from kentroid.kernels.kdtree import FANOUT, CenterTree
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import DenseRows, batch_bytes
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers, total_work

_SWEEPS_PER_TREE = 16  # in between, only the boxes follow the centres. A stale tree is slower, but as exact


def row_ns(k: int, d: int) -> float:
    """Estimated nanoseconds to find one row's centre, on an AMD Zen 5."""
    return 5 * math.log2(k) * 1.45**d


class KdTreeScreen:
    """Between two calls of `prepare` it does not change, so threads may share it."""

    def __init__(self, quantization: Quantization, keep: Keep) -> None:
        self._scale = quantization.scale
        self._keep = keep
        self._tree: CenterTree | None = None
        self._n_sweeps = 0

    def reindex(self, origins: Indices) -> None:
        self._tree = None

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing for each row."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        if self._tree is None or self._n_sweeps % _SWEEPS_PER_TREE == 0:
            self._tree = keep_all(self._keep, _new_tree(centers * self._scale[: centers.shape[1]]))
        self._n_sweeps += 1
        kdtree.fit_boxes(centers, self._tree)

    def assign(self, rows: DenseRows, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        parallel_for(
            kdtree.assign,
            threads,
            len(buffers.move_counts),
            rows.n * row_ns(len(centers), rows.d),
            batch_bytes(rows.padded),
            *(rows, self._scale, self._tree, buffers),
        )
        return FANOUT * int(total_work(buffers)[0])


def _new_tree(points: Floats) -> CenterTree:
    """A tree of the right shape for the `points` (k, d), with empty boxes."""
    k, d = points.shape
    level_sizes = [count_parts(k, FANOUT)]
    while level_sizes[0] > 1:
        level_sizes.insert(0, count_parts(level_sizes[0], FANOUT))
    next_levels = np.cumsum(level_sizes)
    first_children = [next_levels[level] + FANOUT * np.arange(size) for level, size in enumerate(level_sizes[:-1])]
    members = np.full(level_sizes[-1] * FANOUT, -1, np.int32)
    members[:k] = _spatial_order(points)
    shape = (next_levels[-1], d, FANOUT)
    return CenterTree(
        np.full(shape, np.inf), np.full(shape, -np.inf), np.concatenate([[], *first_children]).astype(np.int32), members
    )


def _spatial_order(points: Floats) -> Ints:
    """An order (k,) in which each aligned run of 2^m points is one half of a cut across its parent's widest column."""
    k = len(points)
    columns = np.ascontiguousarray(points.T)
    order = np.arange(k, dtype=np.int32)
    size = 1 << (k - 1).bit_length()
    while size > FANOUT:
        n_whole = k // size * size
        for runs in (order[:n_whole].reshape(-1, size), order[None, n_whole:]):
            if len(runs) and runs.shape[1] > size // 2:
                values = columns.take(runs, axis=1)
                widest = np.ptp(values, axis=2).argmax(axis=0)
                keys = values[widest, np.arange(len(runs))]
                runs[:] = np.take_along_axis(runs, np.argpartition(keys, size // 2, axis=1), axis=1)
        size //= 2
    return order
