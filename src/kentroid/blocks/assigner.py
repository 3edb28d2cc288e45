"""Assigners label one block's rows, and own everything that carries over from one sweep to the next.

`NearestAssigner` gives each row its nearest centre. The assigners for trimming and size limits are in `constraints/`.
A source calls their methods by name, so whatever a subclass overrides also counts on disk and on a Dask worker.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.final_screen import FinalScreen, suits_final_screen
from kentroid.blocks.parts import new_label_buffers, part_size
from kentroid.blocks.sampling import importance_sample
from kentroid.blocks.screens import Screen
from kentroid.blocks.sums import ClusterSums, relabel
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.kernels import selection
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.screening import LabelBuffers
from kentroid.tally import Duals, FarRows, Tally

_MAX_DENSE_VALUES = 1 << 17  # copied at a time (1 MB) by a pass that is written in NumPy
_MAX_SPACED_VALUES = 1 << 19  # that `evenly_spaced_rows` copies


class Assigner(ABC):
    """Subclasses implement `sweep`, `labels` and `reindex`. The other methods describe the last sweep."""

    def __init__(self, block: Block, space: Space) -> None:
        self.block = block
        self.space = space
        self._labels_last_counted: Ints | None = None

    @abstractmethod
    def sweep(self, centers: Floats, final: bool = False) -> Tally:
        """Assign every row to one of `centers` (k, d). `final` hints that the centres will not move again."""

    @abstractmethod
    def labels(self) -> Ints:
        """Each row's cluster, (n,). The next sweep may overwrite the array."""

    @abstractmethod
    def reindex(self, origins: Indices) -> None:
        """Get ready for a sweep whose centre `j` was `origins[j]` in the last one, or is new if that is -1.

        This lets labels and bounds survive when centres are added, dropped or renumbered.
        """

    def counted_block(self) -> Block:
        """The rows, with the weights by which they count towards the centres and the inertia."""
        return self.block

    def duals(self) -> Duals | None:
        """The prices of the last sweep and the work so far, if this assigner solves for prices."""
        return None

    def make_room(self, n_rows: int) -> None:  # noqa: B027
        """That many rows are about to be copied. Free any large cache that the next sweep can rebuild."""

    @cached_property
    def quantization(self) -> Quantization:
        return self.block.quantization(self.space)

    def inertia(self, centers: Floats) -> float:
        """The weighted sum of squared distances from the rows to `centers[labels]`."""
        return self.counted_block().assigned_distances(centers, self.space.scale, self.labels())

    def squared_distances(self, centers: Floats) -> Floats:
        """Each row's squared distance to `centers[labels]`, (n,)."""
        return self.block.squared_distances(centers, self.space.scale, self.labels())

    def cluster_errors(self, centers: Floats) -> Floats:
        """Each cluster's part of the inertia, (k,)."""
        errors = self.counted_block().weigh(self.squared_distances(centers))
        return np.bincount(self.labels(), errors, len(centers)).astype(np.float64)

    def summed_offsets(self, centers: Floats) -> Floats:
        """Each cluster's weighted sum of `row - centers[label]`, (k, d)."""
        block = self.counted_block()
        weights = block.row_weights()
        counted = np.flatnonzero(weights)
        sums = np.zeros_like(centers)
        step = _MAX_DENSE_VALUES // block.d + 1
        for start in range(0, len(counted), step):
            index = counted[start : start + step]
            labels = self.labels()[index]
            np.add.at(sums, labels, (block.take(index) - centers[labels]) * weights[index, None])
        return sums

    def farthest_rows(self, centers: Floats, count: int) -> FarRows:
        """Up to `count` rows of positive weight that are farthest from their centres."""
        block = self.counted_block()
        squared = self.squared_distances(centers)
        if block.weights is not None:
            squared[block.weights == 0] = -1
        index = np.empty(min(count, block.n), np.int32)
        selection.arg_largest(squared, index)
        index = index[np.lexsort((index, -squared[index]))]
        index = index[squared[index] >= 0]
        weights = np.ones(len(index)) if block.weights is None else block.weights[index]
        return FarRows(block.take(index), self.labels()[index], weights, squared[index])

    def sample_by_weight(self, seed: int, size: int, rate: float) -> tuple[Matrix, Floats]:
        """Draw each row with probability `rate * weight`, which for the whole source adds up to at most `size`.

        Returns the rows, and weights that make sums over them unbiased.
        """
        block = self.counted_block()
        rng = np.random.default_rng([seed, block.first_row])
        return self._copy_rows(*importance_sample(block.n, size, block.weights, rate, rng))

    def sample_by_sensitivity(
        self, seed: int, size: int, centers: Floats, rate: float, floors: Floats
    ) -> tuple[Matrix, Floats]:
        """The same with probability `weight * (rate * squared distance + floors[label])`."""
        block = self.counted_block()
        rng = np.random.default_rng([seed, block.first_row])
        drawn = importance_sample(
            block.n, size, block.weights, rate, rng, self.squared_distances(centers), self.labels(), floors
        )
        return self._copy_rows(*drawn)

    def sample_of_cluster(self, seed: int, cluster: int, size: int, rate: float | None) -> tuple[Matrix, Floats]:
        """`sample_by_weight` among the rows of one cluster. With no `rate`, all of them that have weight."""
        block = self.counted_block()
        weights = block.weigh((self.labels() == cluster).astype(np.float64))
        if rate is None:
            index = np.flatnonzero(weights)
            return self._copy_rows(index, weights[index])
        rng = np.random.default_rng([seed, block.first_row])
        return self._copy_rows(*importance_sample(block.n, size, weights, rate, rng))

    def _copy_rows(self, index: Indices, weights: Floats) -> tuple[Matrix, Floats]:
        self.make_room(len(index))
        return self.block.matrix_of(index), weights

    def evenly_spaced_rows(self, step: int) -> tuple[Matrix, Floats]:
        """A copy of one in every `step` of the rows of positive weight, and their weights. Fewer, if they are long."""
        block = self.counted_block()
        count = block.n if block.weights is None else np.count_nonzero(block.weights)
        step = max(step, int(count * block.values_per_row / _MAX_SPACED_VALUES))
        if block.weights is None:
            rows = block.X[::step].copy()
            return rows, np.ones(rows.shape[0])
        index = np.flatnonzero(block.weights)[::step]
        return block.X[index], block.weights[index]

    def counted_rows(self) -> tuple[Floats, Floats]:
        """All the rows of positive weight, dense (m, d), and their weights (m,)."""
        block = self.counted_block()
        if block.weights is None:
            return block.take(np.arange(block.n)), np.ones(block.n)
        index = np.flatnonzero(block.weights)
        return block.take(index), block.weights[index]

    def count_changes(self) -> int:
        """How many rows of positive weight have changed cluster since the last call. At first, all of them."""
        labels = self.labels()
        if self._labels_last_counted is None:
            self._labels_last_counted = self.block.keep(np.full(self.block.n, -1, np.int32))
        changed = labels != self._labels_last_counted
        self._labels_last_counted[:] = labels
        if self.block.weights is not None:
            changed &= self.block.weights > 0
        return int(np.count_nonzero(changed))

    def compact_labels(self, k: int) -> Indices:
        """The labels in the smallest integer type that holds them, for sending over a network."""
        return self.labels().astype(np.min_scalar_type(k - 1))


class NearestAssigner(Assigner):
    """Gives each row its nearest centre by a direct float64 calculation, the lowest index on a tie."""

    _screen: Screen
    _buffers: LabelBuffers
    _sums: ClusterSums

    def __init__(self, block: Block, space: Space) -> None:
        super().__init__(block, space)
        self._k = 0  # the number of centres that the screen is built for; 0 before the first sweep

    def labels(self) -> Ints:
        return self._buffers.labels[: self.block.n]

    def sweep(self, centers: Floats, final: bool = False) -> Tally:
        if len(centers) != self._k:
            self._start(len(centers), final)
        self._screen.prepare(centers)
        return self._sums.update(self._buffers, self.block.assign_nearest(self._screen, centers, self._buffers))

    def sweep_with_runners_up(self, centers: Floats) -> tuple[Tally, Ints]:
        """Sweep, and also return a near second centre for each row, (n,). It is usually the second nearest."""
        if len(centers) != self._k or isinstance(self._screen, FinalScreen):
            self._start(len(centers), once=False)
        runners_up = np.zeros(len(self._buffers.labels) + LANES, np.int32)  # kernels write whole vectors
        self._screen.prepare(centers, every_row=True)
        n_distances = self.block.assign_nearest(self._screen, centers, self._buffers._replace(runners_up=runners_up))
        return self._sums.update(self._buffers, n_distances), runners_up[: self.block.n]

    def _start(self, k: int, once: bool) -> None:
        if self._k:
            del self._screen, self._buffers, self._sums  # first, so that old and new are never in memory together
            self._k = 0
        block = self.block
        size = part_size(block.n, block.row_cost(k) / 2)  # bounds save about half the work
        self._buffers = new_label_buffers(block.n, size, track_moves=True, keep=block.keep)
        if once and suits_final_screen(block, k):
            self._screen = FinalScreen(block, self.quantization)
        else:
            self._screen = block.new_screen(self.quantization, k, len(self._buffers.labels), once)
        self._sums = ClusterSums(block, self.space, k)
        self._k = k

    def reindex(self, origins: Indices) -> None:
        if self._k:
            relabel(self._buffers.labels, origins, self._k)
            self._screen.reindex(origins)
            self._sums.reindex(origins)
            self._k = len(origins)

    def make_room(self, n_rows: int) -> None:
        if self._k:
            self._screen.make_room(n_rows * self.block.d * self.block.X.dtype.itemsize)
