"""Hierarchical k-means (Nister and Stewenius, 2006): divide the rows into cells, and fit each cell by itself.

With `sqrt(k)` cells, a row meets about `2 sqrt(k)` centres in place of `k`.
"""

import math
from collections.abc import Callable

import numpy as np

from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, converge
from kentroid.algorithms.seeding import kmeans_plusplus, random_rows
from kentroid.algorithms.solution import Solution
from kentroid.core.efforts import SampleSize
from kentroid.core.types import Floats, Indices
from kentroid.sources.base import MemorySource, Source

# Tuned on benchmarks/indexes.py.
_CELLS_PER_ROOT = 0.75, 1.5  # cells against the square root of k, for narrow rows and for wide ones
_USUAL_COLUMNS = 192  # at which that ratio is 1
_CELL_SAMPLE = SampleSize(1000, 100)
_CELL_ITERATIONS = LloydSettings(max_iter=6, relaxation=OVER_RELAXATION)
_LEAF_ITERATIONS = LloydSettings(max_iter=4, relaxation=OVER_RELAXATION)
_MAX_FLAT_CLUSTERS = 256  # more than this get a tree
_MAX_LEAF_CLUSTERS = 1024  # and a cell with more gets another level, whose many tiny fits cost much in Python
_MAX_DIMENSION = 16  # real data with more columns seldom fills more dimensions within a cell

FitCell = Callable[[int, int], Floats]  # takes a cell's number and its quota, and returns at most that many centres


def cell_count(k: int, d: int) -> int:
    """About the square root of `k`. Probing a cell has a fixed cost, which counts for less if the rows are long."""
    return min(math.ceil(np.clip(math.sqrt(d / _USUAL_COLUMNS), *_CELLS_PER_ROOT) * math.sqrt(k)), k)


def cell_centers(source: Source, n_cells: int, rng: np.random.Generator) -> Floats:
    """A few iterations on a sample, which is enough to divide the rows. Returns (n_cells, d).

    They start from random rows. k-means++ would spend cells on far rows, and leave the others large.
    """
    rows = source.sample_if_large(_CELL_SAMPLE.for_clusters(n_cells), n_cells, rng, slack=1)
    state = converge(rows, random_rows(rows, n_cells, rng), _CELL_ITERATIONS)
    return state.tally.means(state.centers, rows.space)


def tree_centers(rows: MemorySource, k: int, rng: np.random.Generator, cells: Floats | None = None) -> Floats:
    """At most `k` centres (m, d) from a tree of small fits, whose first level is `cells` if they are given."""
    if k > (_MAX_LEAF_CLUSTERS if cells is None else _MAX_FLAT_CLUSTERS):
        cells = cell_centers(rows, cell_count(k, len(rows.space.scale)), rng) if cells is None else cells
        tally = rows.sweep(cells, final=True)
        if np.count_nonzero(tally.counts) > 1:
            errors = Solution.of(rows, cells, tally).errors
            members = rows.clusters(len(cells))

            def fit_cell(cell: int, quota: int) -> Floats:
                return tree_centers(members(cell), quota, rng)

            return fit_cells(k, tally.counts, errors, cells.shape[1], fit_cell)
    state = converge(rows, kmeans_plusplus(rows, k, rng), _LEAF_ITERATIONS)
    return state.tally.means(state.centers, rows.space)[state.tally.counts > 0]


def fit_cells(k: int, counts: Floats, errors: Floats, d: int, fit_cell: FitCell) -> Floats:
    """Share `k` centres among cells with these row `counts` and `errors`, and return the centres that they yield.

    In D dimensions, q centres leave a cell `q^(-2/D)` of its error (Zador, 1982). The total is therefore least with
    quotas in proportion to `error^(D / (D + 2))`. A cell with too few different rows passes its surplus to the later
    ones, so those with the least error for each row go first.
    """
    dimension = min(d, _MAX_DIMENSION)
    cells: Indices = np.flatnonzero(counts)
    cells = cells[np.argsort(errors[cells] / counts[cells], kind="stable")]
    claims = (errors[cells] / (errors.max() or 1)) ** (dimension / (dimension + 2))
    remaining_claims = np.cumsum(claims[::-1])[::-1]
    later_rows = counts.sum() - np.cumsum(counts[cells])

    found = []
    remaining = k
    for i, cell in enumerate(cells.tolist()):
        later_cells = len(cells) - 1 - i
        share = claims[i] / remaining_claims[i] if claims[i] else 0
        least = max(remaining - later_rows[i], 1)
        most = min(remaining - later_cells, counts[cell])
        found.append(fit_cell(cell, int(min(max(round(remaining * share), least), most))))
        remaining -= len(found[-1])
    return np.concatenate(found)
