"""Seeding and Hartigan's method on a float32 copy of few dense rows.

A sweep of few rows is mostly Python. Here a whole seeding, or a pass that both assigns rows and moves the means, is one
kernel call on one thread. Labels are only as good as float32, so the centres are for exact sweeps to start from.
"""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.panels import new_workspace, pack_panels
from kentroid.blocks.parts import NO_INTS, round_up
from kentroid.blocks.reductions import removal_costs
from kentroid.core.types import Floats, Ints
from kentroid.kernels import optimal_transfer, small_seeding
from kentroid.kernels.hartigan import Partition
from kentroid.kernels.optimal_transfer import Assignment, PanelRows
from kentroid.kernels.panels import PANEL
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import batch_bytes
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.tally import RemovalCosts

# Of the rows' summed squared lengths. Rounding the rows to float32 adds about 0.001% to such an inertia.
_MIN_INERTIA = 1e-10


class PanelSeeding:
    """Greedy k-means++, one centre at a time."""

    def __init__(self, block: Block, quantization: Quantization) -> None:
        origin, gain = quantization.origin, quantization.gain
        packed, squared_lengths = pack_panels(block.rows, NO_INTS, origin, gain, np.float32, block.threads)
        self.workspace = new_workspace(packed, block.n, block.d, block.weights)
        self.largest_weight = 1.0 if block.weights is None else float(block.weights.max())
        self._squared_unit = (1 / quantization.unit) ** 2  # the true size of a quantized squared distance of 1
        self._min_inertia = _MIN_INERTIA * float(block.weigh(squared_lengths).sum()) * self._squared_unit

    def resolves(self, inertia: float) -> bool:
        """Whether float32 has enough digits for clusters with that inertia."""
        return inertia > self._min_inertia

    def kmeans_plusplus(self, k: int, n_local_trials: int, rng: np.random.Generator) -> Ints | None:
        """The numbers of `k` rows; or None if float32 cannot tell that many apart."""
        chosen = self.choose(k, n_local_trials, rng, resume=False)
        inertia = float(self.workspace.cumulative[-1]) * self._squared_unit * self.largest_weight
        return chosen if len(chosen) == k and self.resolves(inertia) else None

    def choose(self, count: int, n_local_trials: int, rng: np.random.Generator, resume: bool) -> Ints:
        """The numbers of up to `count` rows. See `small_seeding.greedy_kmeans_plusplus`."""
        chosen = np.zeros(count, np.int32)
        uniforms = rng.random((count, n_local_trials))
        return chosen[: small_seeding.greedy_kmeans_plusplus(self.workspace, uniforms, chosen, resume)]


class PanelClustering:
    """The steps of a local search, for at most `max_k` centres at a time, on the panels of a `seeding`."""

    def __init__(self, block: Block, quantization: Quantization, seeding: PanelSeeding, max_k: int) -> None:
        self._block = block
        self._seeding = seeding
        self._max_k = max_k
        workspace = seeding.workspace
        padded_n = len(workspace.weights)
        labels, runners_up = np.empty((2, padded_n), np.int32)
        # Seeding resumes from the first line of its table.
        self._assignment = Assignment(labels, runners_up, workspace.table[0], np.empty(padded_n))
        padded_k = round_up(max_k, PANEL)
        self._data = PanelRows(
            rows=block.rows,
            weights=block.kernel_weights,
            quantization=quantization,
            panels=workspace.panels,
            relative_weights=workspace.weights,
            largest_weight=seeding.largest_weight,
            means=np.empty(padded_k * block.d, np.float32),
            inverse_weights=np.empty(padded_k, np.float32),
            sums=np.empty((max_k, block.rows.padded + optimal_transfer.SQUARE_PARTS)),
            scratch=np.empty(batch_bytes(block.rows.padded) + CACHE_LINE, np.uint8),
        )

    def labels(self) -> Ints:
        """Each row's cluster (n,) after the last step."""
        return self._assignment.labels[: self._block.n]

    def _assign(self, centers: Floats) -> Assignment:
        assert len(centers) <= self._max_k
        optimal_transfer.assign(self._data, centers, self._assignment)
        return self._assignment

    def far_rows(self, centers: Floats, count: int, n_local_trials: int, rng: np.random.Generator) -> Ints:
        """The numbers of up to `count` rows that greedy k-means++ would add to `centers` (k, d)."""
        self._assign(centers)
        return self._seeding.choose(count, n_local_trials, rng, resume=True)

    def start_partition(self, centers: Floats) -> tuple[Partition, float]:
        """The clusters of the rows nearest to each of `centers` (k, d), and their inertia."""
        labels, runners_up, _, _ = self._assign(centers)
        k, d = centers.shape
        means = np.empty(k * d + 8)[: k * d].reshape(k, d)  # the kernel reads whole vectors, and so past the last mean
        means[:] = centers
        partition = Partition(means, np.empty(k), np.empty(k), labels, runners_up)
        return partition, optimal_transfer.start_partition(self._data, partition)

    def transfer_pass(self, partition: Partition) -> float:
        """One pass of Hartigan's method on the last partition started. Returns the fall in inertia."""
        return optimal_transfer.transfer_pass(self._data, partition)  # type: ignore[no-any-return]

    def removal_costs(self, centers: Floats) -> RemovalCosts:
        """Assign the rows, and estimate the rise in inertia without each of `centers` (k, d)."""
        labels, runners_up, _, losses = self._assign(centers)
        scale = self._data.quantization.scale
        return removal_costs(self._block, centers, scale, labels, runners_up, losses[: self._block.n])
