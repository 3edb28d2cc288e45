"""Bisecting k-means (Steinbach, Karypis and Kumar, 2000): split one cluster in two by 2-means, until there are k."""

import heapq
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.initialization import initial_centers
from kentroid.algorithms.lloyd import OVER_RELAXATION, LloydSettings, converge
from kentroid.algorithms.solution import Solution
from kentroid.core.options import Options
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.inputs.arrays import take_rows
from kentroid.model import Model
from kentroid.sources.base import MemorySource

_GAIN_PER_TOL = 0.2  # a split ends when an iteration takes less than this times `tol` off the cluster's inertia


class Split(NamedTuple):
    centers: Floats  # (2, d). A row goes to the child whose centre is nearer, or on a tie to the first
    children: tuple[int, int]  # their numbers in `Tree.nodes`


@dataclass
class Tree:
    nodes: list[Split | int]  # the root first. A leaf is its cluster's number
    _models: dict[int, Model] = field(default_factory=dict)

    def predict(self, X: Matrix, n_jobs: int | None) -> Ints:
        """The leaf that each row reaches."""
        labels = np.empty(X.shape[0], np.int32)
        pending = [(0, np.arange(X.shape[0]))]
        while pending:
            number, index = pending.pop()
            node = self.nodes[number]
            if not isinstance(node, Split):
                labels[index] = node
            elif len(index):
                if number not in self._models:
                    self._models[number] = Model(node.centers)
                sides = self._models[number].predict(take_rows(X, index) if number else X, n_jobs)
                pending += zip(node.children, _divide(index, sides), strict=True)
        return labels


class _Leaf(NamedTuple):
    rows: Indices
    mean: Floats  # (d,)
    inertia: float


def bisect(source: MemorySource, options: Options, by_size: bool) -> tuple[Tree, Floats, Ints]:
    """Returns the tree, its leaves' means (k, d) from left to right, and the labels (n,).

    The next cluster to split is the one with most inertia, or if `by_size` with most rows. There are fewer than k
    leaves if no cluster can be split.
    """
    rng = options.generator()
    columns = source.space.columns
    leaves = {0: _Leaf(np.arange(source.n_rows, dtype=np.int32), columns.mean, float(columns.scatter.sum()))}
    nodes: list[Split | int] = [0]
    queue = [(0.0, 0)]
    while queue and len(leaves) < options.n_clusters:
        _, number = heapq.heappop(queue)
        leaf = leaves[number]
        found = _split(source.subset(leaf.rows) if number else source, leaf, options, rng)
        if found is None:
            continue
        solution, sides = found
        children = len(nodes), len(nodes) + 1
        del leaves[number]
        nodes[number] = Split(solution.swept_centers, children)
        nodes += [0, 0]
        for side, index in enumerate(_divide(leaf.rows, sides)):
            child = leaves[children[side]] = _Leaf(index, solution.centers[side], float(solution.errors[side]))
            if len(index) > 1:
                heapq.heappush(queue, (-len(index) if by_size else -child.inertia, children[side]))

    labels = np.empty(source.n_rows, np.int32)
    order = _leaves_from_left(nodes)
    for label, number in enumerate(order):
        nodes[number] = label
        labels[leaves[number].rows] = label
    return Tree(nodes), np.array([leaves[number].mean for number in order]), labels


def _split(rows: MemorySource, leaf: _Leaf, options: Options, rng: np.random.Generator) -> tuple[Solution, Ints] | None:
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


def _divide(index: Indices, sides: Any) -> tuple[Indices, Indices]:
    return index.compress(sides == 0), index.compress(sides)


def _leaves_from_left(nodes: list[Split | int]) -> list[int]:
    order = []
    pending = [0]
    while pending:
        node = nodes[number := pending.pop()]
        if isinstance(node, Split):
            pending += reversed(node.children)
        else:
            order.append(number)
    return order
