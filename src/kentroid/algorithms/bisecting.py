"""Bisecting k-means (Steinbach, Karypis and Kumar, 2000): split one cluster in two by 2-means, until there are k."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.initialization import initial_centers
from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, converge
from kentroid.algorithms.solution import Solution
from kentroid.core.options import Options
from kentroid.core.types import Floats, Indices, Ints
from kentroid.model import Tree
from kentroid.sources.base import MemorySource

_ROOT = -1
_GAIN_PER_TOL = 0.2  # a split ends when an iteration takes less than this times `tol` off the cluster's inertia


class _Leaf(NamedTuple):
    rows: Indices
    mean: Floats  # (d,)
    inertia: float


def bisect(source: MemorySource, options: Options, by_size: bool) -> tuple[Tree | None, Floats, Ints]:
    """Returns the tree if there is any split, its leaves' means (k, d) from left to right, and the labels (n,).

    The next cluster to split is the one with most inertia, or if `by_size` with most rows. There are fewer than k
    leaves if no cluster can be split.
    """
    rng = options.generator()
    columns = source.space.columns
    # Clusters are known by the numbers of their centres in the tree.
    leaves = {_ROOT: _Leaf(np.arange(source.n_rows, dtype=np.int32), columns.mean, float(columns.scatter.sum()))}
    split_of: dict[int, int] = {}
    centers: list[Floats] = []
    queue = [(0.0, _ROOT)]
    while queue and len(leaves) < options.n_clusters:
        _, number = heapq.heappop(queue)
        leaf = leaves[number]
        found = _split(source if number == _ROOT else source.subset(leaf.rows), leaf, options, rng)
        if found is None:
            continue
        solution, sides = found
        del leaves[number]
        split_of[number] = len(centers) // 2
        for side, index in enumerate((leaf.rows.compress(~sides), leaf.rows.compress(sides))):
            child = leaves[len(centers)] = _Leaf(index, solution.centers[side], float(solution.errors[side]))
            if len(index) > 1:
                heapq.heappush(queue, (-len(index) if by_size else -child.inertia, len(centers)))
            centers.append(solution.swept_centers[side])

    labels = np.empty(source.n_rows, np.int32)
    order = _leaves_from_left(split_of)
    for label, number in enumerate(order):
        labels[leaves[number].rows] = label
    below = split_of | {number: ~label for label, number in enumerate(order)}
    tree = Tree(np.array(centers), np.array([below[j] for j in range(len(centers))], np.int32)) if centers else None
    return tree, np.array([leaves[number].mean for number in order]), labels


def _split(rows: MemorySource, leaf: _Leaf, options: Options, rng: np.random.Generator) -> tuple[Solution, Any] | None:
    """The best of `n_init` runs of 2-means, and each row's side; or None if the rows that count are all equal."""
    settings = LloydSettings(options.max_iter, relaxation=OVER_RELAXATION)
    best: Any = None
    for _ in range(options.n_starts):
        start = None if callable(options.init) else rows.start_of_split(leaf.mean, rng)
        if start is None:
            start = initial_centers(rows.open(False), 2, options.init if callable(options.init) else "k-means++", rng)
        state = converge(rows, start, settings, min_gain=_GAIN_PER_TOL * options.tol * leaf.inertia)
        solution = Solution.of(rows, state.centers, state.tally)
        if state.tally.counts.all() and (best is None or solution.inertia < best[0].inertia):
            best = solution, rows.labels().astype(bool)
    return best  # type: ignore[no-any-return]


def _leaves_from_left(split_of: dict[int, int]) -> list[int]:
    order = []
    pending = [_ROOT]
    while pending:
        number = pending.pop()
        if number in split_of:
            pending += 2 * split_of[number] + 1, 2 * split_of[number]
        else:
            order.append(number)
    return order
