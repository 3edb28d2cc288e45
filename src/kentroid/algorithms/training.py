"""Finding centres without labelling every row exactly at each step, by the method that suits the problem's shape.

| Shape | Method |
|---|---|
| few centres | k-means++ and Lloyd's algorithm, on a sample |
| many centres, dense rows | `inverted_file` |
| many centres, rows that are sparse, narrow or too fine to pack | `tree`, then Lloyd's algorithm |
| many centres, rows that exceed the memory budget | one of the last two for each of a few cells |
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kentroid.algorithms.inverted_file import grow_clusters, make_pass
from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, State, converge
from kentroid.algorithms.solution import Solution
from kentroid.algorithms.tree import cell_centers, cell_count, fit_cells, tree_centers
from kentroid.core import progress
from kentroid.core.efforts import TrainingEffort
from kentroid.core.types import Floats
from kentroid.sources.base import MemorySource, Source

# Tuned on benchmarks/indexes.py and benchmarks/embeddings.py.
MANY_CLUSTERS = 256
_MIN_PACKED_COLUMNS = 7  # on narrower rows, exact iterations with bounds are quicker
_SAMPLE_SLACK = 1.5
_SPARE_CELLS = 1.5  # cells are uneven, so there are this many times as many as would fit in memory if they were even
_MIN_CLUSTERS_PER_CELL = 16

# Is given the centres (k, d) at each step, and whether they are the first. Returning true stops the training.
OnStep = Callable[[Floats, bool], bool]


class Trained(NamedTuple):
    centers: Floats  # (k, d)
    inertia: float  # of the rows that were trained on; it estimates that of all the rows
    n_iter: int
    converged: bool  # or for a fixed number of passes, whether all were made


class Trainer:
    def __init__(
        self, effort: TrainingEffort, settings: LloydSettings, rng: np.random.Generator, on_step: OnStep | None = None
    ) -> None:
        self._effort = effort
        self._settings = settings
        self._rng = rng
        self._on_step = on_step

    def from_centers(self, rows: Source, centers: Floats) -> Trained:
        """Over-relaxed iterations, as many as the effort allows."""
        return self._iterate(rows, centers, self._effort.max_iter, OVER_RELAXATION)

    def from_tree(self, source: Source, k: int) -> Trained:
        """The method for `MANY_CLUSTERS` or more."""
        size = min(self._effort.tree_sample.for_clusters(k), source.n_rows)
        n_cells = min(math.ceil(_SPARE_CELLS * size / source.max_sample_rows), k // _MIN_CLUSTERS_PER_CELL)
        if size > source.max_sample_rows:
            return self._cell_by_cell(source, k, size, n_cells)
        progress.begin("dividing the rows into cells")
        cells = cell_centers(source, cell_count(k, len(source.space.scale)), self._rng)
        return self._in_memory(source.sample_if_large(size, k, self._rng, _SAMPLE_SLACK, cells), k, cells)

    def _in_memory(self, rows: MemorySource, k: int, cells: Floats) -> Trained:
        progress.begin(f"growing {len(cells):,} cells into {k:,} clusters")
        clustering = None
        if cells.shape[1] >= _MIN_PACKED_COLUMNS:
            clustering = grow_clusters(rows, cells, k, self._effort.max_probes)
        if clustering is None:
            return self.from_centers(rows, _padded(tree_centers(rows, k, self._rng, cells), k))

        def solution() -> tuple[Floats, float]:
            tally = clustering.tally()
            centers = tally.means(np.repeat(cells[:1], k, axis=0), rows.space)  # an empty cluster gets any centre
            errors = tally.errors(centers, rows.space)
            return centers, errors[1] if errors else 0.0

        passes = self._effort.passes
        n_iter = 0
        stopped = self._on_step is not None and self._on_step(solution()[0], True)
        while not stopped and n_iter < min(len(passes), self._settings.max_iter):
            n_moved = make_pass(clustering, passes[n_iter])
            n_iter += 1
            progress.begin(f"step {n_iter} of {len(passes)}: {n_moved:,} moved")
            stopped = self._on_step is not None and self._on_step(solution()[0], False)
        clustering.release_rows()
        return Trained(*solution(), n_iter, converged=n_iter == len(passes))

    def _cell_by_cell(self, source: Source, k: int, size: int, n_cells: int) -> Trained:
        """Bring one cell at a time into memory. Iterations on all the rows then mend the borders between cells."""
        cells = cell_centers(source, n_cells, self._rng)
        tally = source.sweep(cells, final=True)
        errors = Solution.of(source, cells, tally).errors
        unwatched = Trainer(self._effort, self._settings, self._rng)

        def fit_cell(cell: int, quota: int) -> Floats:
            rows = source.sample_of_cluster(cell, tally, math.ceil(size * quota / k * _SAMPLE_SLACK), quota, self._rng)
            quota = min(quota, rows.n_rows)
            subcells = cell_centers(rows, cell_count(quota, cells.shape[1]), self._rng)
            return np.unique(unwatched._in_memory(rows, quota, subcells).centers, axis=0)

        centers = _padded(fit_cells(k, tally.counts, errors, cells.shape[1], fit_cell), k)
        if self._effort.border_iter:
            return self._iterate(source, centers, self._effort.border_iter, relaxation=1.0)
        stopped = self._on_step is not None and self._on_step(centers, True)
        return Trained(centers, float(errors.sum()), 1, not stopped)

    def _iterate(self, rows: Source, centers: Floats, limit: int | None, relaxation: float) -> Trained:
        """Lloyd's algorithm. Its last move needs no sweep, as the caller labels all the rows next."""
        stopped = False

        def is_enough(state: State) -> bool:
            nonlocal stopped
            progress.begin(f"step {state.iteration}: {state.tally.n_moved:,} moved")
            stopped = self._on_step is not None and self._on_step(state.centers, state.iteration == 0)
            return stopped or state.iteration + 1 == limit

        settings = self._settings._replace(relaxation=relaxation)
        state = converge(rows, centers, settings, min_relative_gain=self._effort.min_gain, stop=is_enough)
        solution = Solution.of(rows, state.centers, state.tally)
        if stopped:
            return Trained(state.centers, solution.inertia, state.iteration, state.converged)
        if self._on_step is not None:
            self._on_step(solution.centers, False)
        n_iter = min(state.iteration + 1, settings.max_iter)
        return Trained(solution.centers, solution.inertia, n_iter, state.converged or n_iter == limit)


def _padded(centers: Floats, k: int) -> Floats:
    """Repeat centres up to `k`, where there were too few different rows. The copies' clusters stay empty."""
    return centers if len(centers) == k else np.resize(centers, (k, centers.shape[1]))
