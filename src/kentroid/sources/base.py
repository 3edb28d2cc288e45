"""The interface between the algorithms and the rows, and its implementation for rows in memory.

`Source` is what every algorithm can rely on, wherever the rows are. `MemorySource` adds the reductions that seeding
and the searches need. Those work on few enough rows to hold in memory, and get them from `Source.sample_if_large`.
"""

from __future__ import annotations

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks import reductions
from kentroid.blocks.assigner import NearestAssigner
from kentroid.blocks.base import Block, HartiganMoves
from kentroid.blocks.base import Partition as Partition
from kentroid.blocks.factory import block_of
from kentroid.blocks.packed_clustering import PackedClustering as PackedClustering
from kentroid.blocks.panel_clustering import PanelClustering as PanelClustering
from kentroid.blocks.panel_clustering import PanelSeeding
from kentroid.blocks.panels import start_of_split
from kentroid.blocks.sampling import stratified_by_cluster, stratified_draw
from kentroid.blocks.seeding import SeedingState
from kentroid.blocks.valleys import count_valleys
from kentroid.core.metric import Metric
from kentroid.core.space import ColumnStats, Space
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.errors import InputError
from kentroid.inputs.arrays import in_precision_of, stack_rows
from kentroid.kernels.copying import checked_copy as checked_copy
from kentroid.sources.rules import NEAREST, AssignmentRule
from kentroid.sources.sensitivity import Sensitivities
from kentroid.sources.shard import Shard, ShardWork
from kentroid.tally import Duals, FarRows, RemovalCosts, Tally

DEFAULT_SAMPLE_BYTES = 256 << 20  # the most that a sample may take, when the rows themselves are not in memory
_ROW_OVERHEAD_BYTES = 64  # a sampled row's weight, label, bounds and temporary values
_MIN_ROWS_PER_CLUSTER = 8  # a sample gets this many, whatever the memory budget
_MAX_GATHERED_ROWS = 1 << 20  # that `gather` brings together from disk or from workers

Guide = Floats | Callable[[], Floats] | None  # rough centres to sample by, or a function that finds them when needed


class Source(ABC):
    """All the rows of a fit, in one or more blocks. Call `open` first.

    A subclass implements `visit` and `labels`. Results from the blocks are always combined in block order, so that
    rounding does not depend on which finishes first.
    """

    space: Space

    def __init__(
        self,
        n_rows: int,
        n_blocks: int,
        dtype: np.dtype[Any],
        metric: Metric,
        threads: int,
        sample_bytes: int = DEFAULT_SAMPLE_BYTES,
    ) -> None:
        self.n_rows = n_rows  # including those of zero weight
        self.n_blocks = n_blocks
        self.dtype = dtype
        self.metric = metric
        self.threads = threads
        self.rule = NEAREST
        self.swept_centers: Floats | None = None  # the centres that the labels refer to
        self._tally: Tally | None = None  # of those centres
        self._sample_bytes = sample_bytes

    @abstractmethod
    def visit(self, work: ShardWork) -> Iterable[Any]:
        """The results of `work(shard)` for every block, in order."""

    @abstractmethod
    def labels(self) -> Any:
        """Every row's label from the last sweep: an int32 array (n,), or an object that is sliced like one."""

    def each(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method that changes nothing on every block's `Assigner`, and return the results in order."""
        return list(self.visit(operator.methodcaller("call", method, *arguments)))

    def update(self, method: str, *arguments: Any) -> list[Any]:
        """The same for a method that changes the assigner. A source that can lose a block repeats these calls."""
        return self.each(method, *arguments)

    # Setting up.

    @property
    def is_open(self) -> bool:
        return hasattr(self, "space")

    def column_stats(self) -> ColumnStats:
        stats: ColumnStats = functools.reduce(operator.add, self.visit(operator.methodcaller("column_stats")))
        return stats

    def open(self, standardize: bool, population: ColumnStats | None = None) -> Self:
        """Read the columns, and settle how distances are measured.

        If these rows are a sample of a `population`, standardizing uses the population's standard deviations.
        """
        columns = self.column_stats()
        if not columns.n_rows:
            or_zeros = ", or is all zeros and so has no direction" if self.metric.normalizes_rows else ""
            raise InputError(
                f"There is nothing to cluster: every row has zero weight{or_zeros}. Give at least one that counts."
            )
        if population is not None:
            columns = replace(columns, scatter=population.scatter * (columns.weight / population.weight))
        return self.use(NEAREST, Space.of(columns, standardize, self.metric))

    def use(self, rule: AssignmentRule, space: Space | None = None) -> Self:
        """From now on assign rows by `rule`, in another `space` if one is given. Labels and bounds are dropped."""
        self.rule = rule
        self.space = space or self.space
        self.swept_centers = self._tally = None
        self._start_assigners(operator.methodcaller("start", rule, self.space))
        return self

    def _start_assigners(self, start: ShardWork) -> None:
        list(self.visit(start))

    def rounded(self, centers: Floats) -> Floats:
        """`centers` rounded to the precision in which a model of these rows stores them, but still as float64."""
        return np.asarray(in_precision_of(centers, self.dtype), np.float64)

    # Sweeps.

    def sweep(self, centers: Floats, final: bool = False) -> Tally:
        """Assign every row to one of `centers` (k, d) by the current rule.

        `final` hints that the centres will not move again, so that little is worth keeping for later sweeps.
        """
        tally = self._tally = self.rule.finish_sweep(self, centers, self.sweep_blocks(centers, final))
        return tally

    def sweep_blocks(self, centers: Floats, final: bool = False) -> Tally:
        """The first half of a sweep, which each block does by itself."""
        self.swept_centers = centers
        self._tally = None
        tally: Tally = functools.reduce(
            operator.add, self.visit(operator.methodcaller("call", "sweep", centers, final))
        )
        return tally

    def tally_for(self, centers: Floats) -> Tally:
        """Sweep, unless the last sweep was with this same array."""
        if centers is self.swept_centers and self._tally is not None:
            return self._tally
        return self.sweep(centers)

    def reindex(self, origins: Indices) -> None:
        """Keep labels and bounds for a sweep whose centre `j` was `origins[j]` in the last, or is new if that is -1."""
        self.swept_centers = self._tally = None
        self.update("reindex", origins)

    # Reductions over the labels of the last sweep.

    def inertia(self, centers: Floats) -> float:
        """The weighted sum of squared distances from each row to `centers[label]`."""
        return float(sum(self.each("inertia", centers)))

    def approximate_inertia(self, centers: Floats, tally: Tally, digits: int = 5) -> float:
        """The same to that many digits, given the last sweep's `tally`. It seldom has to read the rows."""
        from_sums = tally.errors(centers, self.space, digits)
        return self.inertia(centers) if from_sums is None else from_sums[1]

    def approximate_errors(self, centers: Floats, tally: Tally) -> tuple[Floats, float]:
        """Likewise each cluster's part of the inertia (k,), and their total."""
        from_sums = tally.errors(centers, self.space)
        if from_sums is not None:
            return from_sums
        errors = self.cluster_errors(centers)
        return errors, float(errors.sum())

    def cluster_errors(self, centers: Floats) -> Floats:
        """Each cluster's part of the inertia, (k,), from the rows themselves."""
        errors: Floats = functools.reduce(operator.add, self.each("cluster_errors", centers))
        return errors

    def summed_offsets(self, centers: Floats) -> Floats:
        """Each cluster's weighted sum of `row - centers[label]`, (k, d). It is slow, and for rare cases."""
        sums: Floats = functools.reduce(operator.add, self.each("summed_offsets", centers))
        return sums

    def farthest_rows(self, centers: Floats, count: int) -> FarRows:
        """Up to `count` rows of positive weight that are farthest from their centres."""
        by_field = zip(*self.each("farthest_rows", centers, count), strict=True)
        found = FarRows(*map(np.concatenate, by_field))
        order = np.argsort(-found.squared_distances, kind="stable")[:count]
        return FarRows._make(field[order] for field in found)

    def count_changes(self) -> int:
        """How many rows have changed cluster since the last call."""
        return int(sum(self.each("count_changes")))

    def outliers(self) -> NDArray[np.bool_] | None:
        """A mask (n,) of the rows that the last sweep left out, or None if the rule never leaves any out."""
        return self.rule.outliers(self)

    # Samples. They hold only rows that counted in the last sweep, and assign each to its nearest centre.

    def sample(self, size: int, rng: np.random.Generator, guide: Floats | None = None) -> MemorySource:
        """About `size` rows, weighted so that sums over them estimate sums over all the rows.

        Rows are drawn by weight. Given rough centres as a `guide`, they are drawn by sensitivity instead, which gives
        a coreset. This source is then left swept by those centres.
        """
        total_weight = self.space.columns.weight
        if guide is None:
            drawn = self.each("sample_by_weight", int(rng.integers(1 << 62)), size, size / total_weight)
        else:
            tally = self.tally_for(guide)
            inertia = self.approximate_inertia(guide, tally)
            sensitivities = Sensitivities.for_sample(size, total_weight, tally.weights, inertia)
            drawn = self.each("sample_by_sensitivity", int(rng.integers(1 << 62)), size, guide, *sensitivities)
        rows, weights = zip(*drawn, strict=True)
        sample = MemorySource.of(stack_rows(rows), np.concatenate(weights), self.metric, self.threads)
        return sample.use(NEAREST, self.rule.space_for_samples(self))

    def sample_if_large(
        self, size: int, k: int, rng: np.random.Generator, slack: float, guide: Guide = None
    ) -> MemorySource:
        """Rows in memory on which to look for `k` centres: all of them, or a `sample` of about `size`.

        Sampling has a cost, so rows that are in memory are all used if they number at most `slack * size`. A sample
        of rows that are not in memory is also held to the memory budget.
        """
        return self.sample(self._affordable(size, k), rng, guide() if callable(guide) else guide)

    @property
    def max_sample_rows(self) -> int:
        """How many rows the memory budget lets a sample have."""
        return max(self._sample_bytes // (len(self.space.scale) * self.dtype.itemsize + _ROW_OVERHEAD_BYTES), 1)

    def _affordable(self, size: int, k: int) -> int:
        return min(size, max(self.max_sample_rows, _MIN_ROWS_PER_CLUSTER * k))

    def sample_of_cluster(
        self, cluster: int, tally: Tally, size: int, k: int, rng: np.random.Generator
    ) -> MemorySource:
        """Rows of one cluster of the last sweep, on which to look for `k` centres: all of them, or about `size`."""
        size = self._affordable(size, k)
        rate = size / tally.weights[cluster] if size < tally.counts[cluster] else None
        rows, weights = zip(
            *self.each("sample_of_cluster", int(rng.integers(1 << 62)), cluster, size, rate), strict=True
        )
        return self._part(block_of(stack_rows(rows), np.concatenate(weights), self.metric, self.threads))

    def _part(self, block: Block) -> MemorySource:
        """A source for some of these rows that does not stand for the others. All must have positive weight."""
        space = self.rule.space_for_samples(self)
        columns = replace(space.columns, n_rows=block.n, weight=float(block.row_weights().sum()))
        return MemorySource(block).use(NEAREST, replace(space, columns=columns))

    def evenly_spaced_rows(self, size: int) -> tuple[Matrix, Floats]:
        """A copy of about `size` rows, and their own weights. Unlike `sample`, it reads no other row."""
        step = -(-self.space.columns.n_rows // size)
        rows, weights = zip(*self.each("evenly_spaced_rows", step), strict=True)
        return stack_rows(rows), np.concatenate(weights)

    def gather(self) -> tuple[Floats, Floats] | None:
        """A dense copy (m, d) of all the rows of positive weight, and their weights; or None if they are too many."""
        if self.space.columns.n_rows > _MAX_GATHERED_ROWS:
            return None
        rows, weights = zip(*self.each("counted_rows"), strict=True)
        return np.concatenate(rows), np.concatenate(weights)


class MemorySource(Source):
    """Rows in this process's memory, or mapped into it: one block, shared among threads."""

    def __init__(self, block: Block) -> None:
        super().__init__(block.n, 1, block.X.dtype, block.metric, block.threads)
        self._block = block
        self._shard = Shard(block)

    @classmethod
    def of(cls, X: Matrix, weights: Floats | None, metric: Metric, threads: int) -> Self:
        """A source for a validated array or CSR matrix (n, d), and its weights (n,)."""
        return cls(block_of(X, weights, metric, threads))

    def visit(self, work: ShardWork) -> Iterable[Any]:
        return [work(self._shard)]

    def sweep_blocks(self, centers: Floats, final: bool = False) -> Tally:
        self.swept_centers = centers
        self._tally = None
        return self._shard.assigner.sweep(centers, final)  # directly: small fits spend most of their time in Python

    def labels(self) -> Ints:
        return self._shard.assigner.labels()

    def sample_if_large(
        self, size: int, k: int, rng: np.random.Generator, slack: float, guide: Guide = None
    ) -> MemorySource:
        if self.n_rows > slack * size:
            return self.sample(size, rng, guide() if callable(guide) else guide)
        return self if self.rule is NEAREST else self.unconstrained()

    @property
    def max_sample_rows(self) -> int:
        return self.n_rows

    def clusters(self, k: int) -> Callable[[int], MemorySource]:
        """A function that copies the rows of positive weight in any of the `k` clusters of the last sweep."""
        block = self._block
        labels = self.labels() if block.weights is None else np.where(block.weights > 0, self.labels(), k)
        order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")  # a radix sort, up to 16 bits
        members = np.split(order, np.cumsum(np.bincount(labels, minlength=k)))
        return lambda cluster: self._part(block.subset(members[cluster], block.weights_at(members[cluster])))

    def gather(self) -> tuple[Floats, Floats]:
        return self._shard.assigner.counted_rows()

    def unconstrained(self) -> MemorySource:
        """A new source that assigns these rows to their nearest centres. Rows that were left out get zero weight."""
        return MemorySource(self._shard.assigner.counted_block()).use(NEAREST, self.rule.space_for_samples(self))

    def stratified_sample(self, size: int, labels: Ints, rng: np.random.Generator) -> MemorySource:
        """Exactly `size` rows with their own weights, of which each cluster in `labels` (n,) has its share."""
        index = stratified_by_cluster(labels, size, rng)
        columns = self.space.columns
        columns = replace(columns, n_rows=size, weight=columns.weight * size / self.n_rows)
        sample = MemorySource(self._block.subset(index, self._block.weights_at(index)))
        return sample.use(NEAREST, replace(self.space, columns=columns))

    def resample(self, size: int, rng: np.random.Generator) -> MemorySource:
        """Exactly `size` unweighted rows, drawn with replacement in proportion to their weight."""
        sample = MemorySource(self._block.subset(stratified_draw(self.row_weights(), size, rng), None))
        columns = self.space.columns
        columns = replace(columns, n_rows=size, weight=size, scatter=columns.scatter * (size / columns.weight))
        return sample.use(NEAREST, replace(self.space, columns=columns))

    def subset(self, index: Indices) -> MemorySource:
        """A copy of the rows `index`, measured in this source's space."""
        rows = self._block.matrix_of(index)
        return MemorySource.of(rows, self._block.weights_at(index), self.metric, self.threads).use(NEAREST, self.space)

    def start_of_split(self, mean: Floats, rng: np.random.Generator) -> Floats | None:
        """Two centres (2, d) from which to bisect these rows, or None if only the usual seeding can find them."""
        return start_of_split(self._block, mean, rng)

    def inertia_of(self, centers: Floats, labels: Ints) -> float:
        """The weighted sum of squared distances from each row to `centers[labels]`, whatever the last sweep."""
        return self._block.assigned_distances(centers, self.space.scale, labels)

    def duals(self) -> Duals:
        """The prices of the last sweep and the work so far. The rule must include size limits."""
        duals = self._shard.assigner.duals()
        assert duals is not None
        return duals

    # The rows themselves.

    @property
    def matrix(self) -> Matrix:
        """The rows as they were given, (n, d)."""
        return self._block.X

    @property
    def values_per_row(self) -> float:
        """The mean number of stored values in a row: d, unless the rows are sparse."""
        return self._block.values_per_row

    def row_weights(self) -> Floats:
        """A new array (n,) of the weights."""
        return self._block.row_weights()

    def take(self, index: Indices) -> Floats:
        """The rows `index` as a dense array (m, d), normalized if the metric asks for it."""
        return self._block.take(index)

    def distances_to(self, points: Floats) -> Floats:
        """The Euclidean distance from every row to each of `points` (m, d), as (n, m)."""
        distances = np.empty((self.n_rows, len(points)))
        self._block.pairwise_distances(points, self._shard.assigner.quantization, distances, rough=False)
        return distances

    def squared_distances_to(self, point: Floats) -> Floats:
        """The squared distance (n,) from every row to one point (d,). Equal rows give exactly equal results."""
        return self._block.squared_distances(point[None], self.space.scale, np.zeros(self.n_rows, np.int32))

    # Reductions for seeding, the search and choosing k. They need the nearest-centre rule.

    @property
    def _nearest(self) -> NearestAssigner:
        assigner = self._shard.assigner
        assert isinstance(assigner, NearestAssigner)
        return assigner

    def start_seeding(self, centers: Floats | None = None) -> SeedingState:
        """The state for greedy k-means++: from nothing, or on top of the `centers` of the last sweep's clusters."""
        state = SeedingState(self._block, self._nearest.quantization)
        if centers is not None:
            state.resume(self._nearest.squared_distances(centers))
        return state

    def start_packed_clustering(self, cells: Floats, k: int, max_probes: int, precise: bool) -> PackedClustering | None:
        """The state for training through an inverted file, or None if these rows are sparse."""
        if not isinstance(self.matrix, np.ndarray):
            return None
        return PackedClustering(self._block, self.space, cells, k, max_probes, precise)

    def start_panel_seeding(self) -> PanelSeeding | None:
        """The state for greedy k-means++ in one call, or None if these rows are sparse."""
        return PanelSeeding(self._block, self._nearest.quantization) if isinstance(self.matrix, np.ndarray) else None

    def start_panel_clustering(self, max_k: int, inertia: float) -> PanelClustering | None:
        """The state for Hartigan's method; or None for sparse rows, or if float32 is too coarse for the inertia."""
        seeding = self.start_panel_seeding()
        if seeding is None or not seeding.resolves(inertia):
            return None
        return PanelClustering(self._block, self._nearest.quantization, seeding, max_k)

    def random_members(self, labels: Ints, clusters: Indices, rng: np.random.Generator) -> Floats:
        """A random row (m, d) of each of the `clusters` (m,), given each row's label."""
        return reductions.random_members(self._block, labels, clusters, rng)

    def removal_costs(self, centers: Floats) -> RemovalCosts:
        """Sweep, and estimate the rise in inertia without each of `centers` (k, d)."""
        tally, runners_up = self.sweep_with_runners_up(centers)
        squared = self._block.squared_distances(centers, self.space.scale, runners_up)
        costs = reductions.removal_costs(self._block, centers, self.space.scale, self.labels(), runners_up, squared)
        errors, _ = self.approximate_errors(centers, tally)
        return costs._replace(utilities=costs.utilities - errors)

    def hartigan_moves(self) -> HartiganMoves | None:
        """Hartigan's method on these rows, or None if the metric or the kind of rows does not allow it."""
        return self._block.hartigan_moves(self.space) if self.metric.centers_are_means else None

    def sweep_with_runners_up(self, centers: Floats) -> tuple[Tally, Ints]:
        """Sweep, and also return a near second centre for each row, (n,)."""
        self.swept_centers = centers
        self._tally, runners_up = self._nearest.sweep_with_runners_up(centers)
        return self._tally, runners_up

    def count_valleys(
        self,
        means: Floats,
        between: Floats,
        parents: Ints,
        blurs: Floats,
        weights: Floats,
        noise: Floats,
        copies: float,
    ) -> tuple[Floats, float]:
        """Count rows along the line from each cluster of the last sweep to its parent, and take the mean silhouette.

        Takes the clusters' `means` (k, d), the squared distances `between` them (k, k), and row `weights` (n,) of at
        most 1. A row is moved along line i by its `noise` times `blurs[i]`, and every `copies` rows count as one.
        The counts (3, k) are those near the cluster's centre, near its parent's, and in the valley between them.
        """
        return count_valleys(self._nearest, means, between, parents, blurs, weights, noise, copies)
