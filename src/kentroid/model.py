"""Fitted centres, and the queries on them: nearest centres, distances and inertia."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kentroid.blocks.base import Block
from kentroid.blocks.direct_search import DirectSearch
from kentroid.blocks.factory import block_of
from kentroid.blocks.search import Search, choose_search
from kentroid.blocks.tree_search import TreeSearch
from kentroid.core.host import thread_count
from kentroid.core.metric import EUCLIDEAN, METRICS
from kentroid.core.options import is_whole, require
from kentroid.core.types import Floats, Ints, Matrix
from kentroid.inputs.arrays import as_centers, as_matrix, as_weights, check_width
from kentroid.kernels.compare import identical
from kentroid.kernels.quantization import Quantization, quantization_around


class Model:
    """Centres (k, d) in original units. `scale` (d,) multiplies each column's differences.

    A model never changes, so the centres are prepared for the kernels only once, on first use.

    Under the cosine metric a distance is 1 minus the cosine, and the inertia is the weighted sum of those. A row of
    zeros is at distance 1 from every centre, has label 0, and adds nothing to the inertia.
    """

    def __init__(self, centers: ArrayLike, scale: ArrayLike | None = None, metric: str = "euclidean") -> None:
        require(metric in tuple(METRICS), "metric", metric, "'euclidean' or 'cosine'")
        self.metric = metric
        self._metric = METRICS[metric]
        self.centers = as_centers(centers, "centers", self._metric)
        self.scale = None if scale is None else np.array(scale, np.float64)
        self._scale = np.ones(self.centers.shape[1]) if self.scale is None else self.scale
        is_valid = self._scale.shape == self.centers.shape[1:] and np.isfinite(self._scale).all()
        require(bool(is_valid), "scale", scale, "one finite number for each column")
        self._searches: dict[str, Search] = {}
        self._transforms: dict[tuple[type[Block], np.dtype[Any]], Callable[[Block, NDArray[Any]], None]] = {}
        # A copy of the array that `moved_to` last saw, and the model for it if that is not this one.
        self._last_seen: tuple[NDArray[Any], Model | None] = (self.centers, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.centers, self.scale, self.metric)  # the prepared centres suit only this CPU

    def moved_to(self, centers: ArrayLike, n_jobs: int | None = 1) -> "Model":
        """This model, or one like it if `centers` are not its own.

        The estimator calls this before every query, so the answer for the same array is kept.
        """
        last_centers, moved = self._last_seen
        if not (isinstance(centers, np.ndarray) and identical(centers, last_centers, thread_count(n_jobs))):
            moved = None if np.array_equal(centers, self.centers) else Model(centers, self.scale, self.metric)
            self._last_seen = np.array(centers), moved
        return moved or self

    @cached_property
    def direct_search(self) -> DirectSearch:
        """A search that gives what `moved_to(centers)` would, for a few rows, with far less overhead."""
        return DirectSearch(self.centers.shape, self._scale, self._metric)

    def predict(self, X: Any, n_jobs: int | None = None) -> Ints:
        """Each row's nearest centre by a direct float64 calculation, (n,); the lowest index on a tie."""
        labels, _ = self._query(self._block(X, n_jobs), 1, with_distances=False)
        return labels.ravel()

    def assign(self, X: Any, n_jobs: int | None = None) -> tuple[Ints, Floats]:
        """Each row's nearest centre, and its squared Euclidean distance to it: both (n,)."""
        labels, squared = self._query(self._block(X, n_jobs), 1, with_distances=True)
        return labels.ravel(), squared.ravel()

    def squared_distances(self, X: Any, labels: Ints) -> Floats:
        """Each row's squared Euclidean distance (n,) to the centre of its label, which need not be the nearest."""
        return self._block(X, None).squared_distances(self.centers, self._scale, labels)

    def inertia(self, X: Any, weights: Any = None, n_jobs: int | None = None) -> float:
        block = self._block(X, n_jobs, weights)
        _, squared = self._query(block, 1, with_distances=True)
        return self._metric.loss(float(block.weigh(squared.ravel()).sum()))

    def nearest(self, X: Any, count: int = 1, n_jobs: int | None = None) -> tuple[Ints, Floats]:
        """The `count` nearest centres of each row, nearest first, and the distances to them: both (n, count)."""
        k = len(self.centers)
        require(is_whole(count, 1) and count <= k, "count", count, f"a whole number from 1 to {k}")
        block = self._block(X, n_jobs)
        labels, squared = self._query(block, count, with_distances=True)
        return labels, self._distances(squared, block)

    def transform(self, X: Any, n_jobs: int | None = None) -> NDArray[np.floating[Any]]:
        """Each row's distance to every centre, (n, k); in float32 if the rows are."""
        block = self._block(X, n_jobs)
        out = np.empty((block.n, len(self.centers)), np.float32 if block.X.dtype == np.float32 else np.float64)
        kind = type(block), out.dtype
        if kind not in self._transforms:
            self._transforms[kind] = block.prepare_pairwise(self.centers, self._quantization, out.dtype, rough=False)
        self._transforms[kind](block, out)
        if not out[:, 0].max() < np.inf:
            block.raise_not_finite(int(np.isfinite(out[:, 0]).argmin()))
        return self._distances(np.square(out, out=out), block) if self._metric.normalizes_rows else out

    @cached_property
    def _quantization(self) -> Quantization:
        return quantization_around(self.centers, self._scale)

    def _block(self, X: Any, n_jobs: int | None, weights: Any = None) -> Block:
        X = as_matrix(X)
        check_width(X.shape[1], self.centers.shape[1])
        return block_of(X, as_weights(weights, X.shape[0]), self._metric, thread_count(n_jobs))

    def _query(self, block: Block, count: int, with_distances: bool) -> tuple[Ints, Floats]:
        search_class, name = choose_search(block, len(self.centers), count)
        if name not in self._searches:
            self._searches[name] = search_class(block, self.centers, self._quantization)
        labels, squared = self._searches[name].nearest(block, count, with_distances)
        if len(block.zero_rows):
            labels[block.zero_rows] = np.arange(count)
        return labels, squared

    def _distances(self, squared: NDArray[Any], block: Block) -> NDArray[Any]:
        """The metric's distances, from `squared` Euclidean ones, which are overwritten."""
        distances = self._metric.distances(squared)
        if len(block.zero_rows):
            distances[block.zero_rows] = 1
        return distances


class Tree:
    """A binary tree of centres (2m, d), in which a row goes to the nearer centre of each split, or on a tie the first.

    Split s has the centres 2s and 2s + 1. `children` (2m,) has the split below each centre, or for a leaf `~label`.
    """

    def __init__(self, centers: Floats, children: Ints) -> None:
        self._search = TreeSearch(centers, children)

    def predict(self, X: Matrix, n_jobs: int | None) -> Ints:
        """The label (n,) of the leaf that each row of a validated matrix reaches."""
        return self._search.labels(block_of(X, None, EUCLIDEAN, thread_count(n_jobs)))
