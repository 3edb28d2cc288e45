"""Fitted centres, and what can be asked of them."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kentroid.blocks.base import Block
from kentroid.blocks.factory import block_of
from kentroid.blocks.parts import new_label_buffers, part_size, quantization_around
from kentroid.blocks.screens import Screen
from kentroid.core.host import thread_count
from kentroid.core.metric import METRICS
from kentroid.core.options import is_whole, require
from kentroid.core.types import Floats, Ints
from kentroid.inputs.arrays import as_centers, as_matrix, as_weights, check_width
from kentroid.kernels import selection
from kentroid.kernels.screening import Quantization

_CELLS = 1 << 21  # distances held at a time while looking for the nearest few


class Model:
    """Centres in original units. `scale` multiplies each column's differences.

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
        fits = self._scale.shape == self.centers.shape[1:] and np.isfinite(self._scale).all()
        require(bool(fits), "scale", scale, "one finite number for each column")
        self._screens: dict[str, Screen] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.centers, self.scale, self.metric)  # the rest suits only this CPU

    def moved_to(self, centers: ArrayLike) -> "Model":
        """This model, or one like it if `centers` are not its own."""
        return self if np.array_equal(centers, self.centers) else Model(centers, self.scale, self.metric)

    @cached_property
    def _frame(self) -> Quantization:
        return quantization_around(self.centers, self._scale)

    def _block(self, X: Any, n_jobs: int | None, weights: Any = None, first_row: int = 0) -> Block:
        X = as_matrix(X)
        check_width(X.shape[1], self.centers.shape[1])
        return block_of(X, as_weights(weights, X.shape[0]), self._metric, thread_count(n_jobs), first_row)

    def _label(self, block: Block) -> Ints:
        kind = block.screen_kind(len(self.centers), bounded=False)
        if kind not in self._screens:
            screen = block.new_screen(self._frame, len(self.centers), 0)
            screen.prepare(self.centers)
            self._screens[kind] = screen
        buffers = new_label_buffers(block.n, part_size(block.n, block.row_cost(len(self.centers))), track_moves=False)
        block.assign_nearest(self._screens[kind], self.centers, buffers)
        return buffers.labels[: block.n]

    def _pieces(self, whole: Block, size: int) -> Iterator[tuple[slice, Block]]:
        for start in range(0, whole.n, size):
            rows = slice(start, start + size)
            yield rows, whole.subset(rows, None, start)

    def _from_squares(self, squares: NDArray[Any], block: Block) -> NDArray[Any]:
        distances = self._metric.distances(squares)
        distances[block.zero_rows] = 1
        return distances

    def predict(self, X: Any, n_jobs: int | None = None) -> Ints:
        """Each row's nearest centre by a direct float64 calculation; the lowest on a tie."""
        return self._label(self._block(X, n_jobs))

    def assign(self, X: Any, n_jobs: int | None = None) -> tuple[Ints, Floats]:
        """Each row's nearest centre, and its squared Euclidean distance to it: both (n,)."""
        block = self._block(X, n_jobs)
        labels = self._label(block)
        return labels, block.squared_distances(self.centers, self._scale, labels)

    def squared_distances(self, X: Any, labels: Ints) -> Floats:
        """Each row's squared Euclidean distance (n,) to the centre of its label, which need not be the nearest."""
        return self._block(X, None).squared_distances(self.centers, self._scale, labels)

    def inertia(self, X: Any, weights: Any = None, n_jobs: int | None = None) -> float:
        block = self._block(X, n_jobs, weights)
        return self._metric.loss(block.assigned_distances(self.centers, self._scale, self._label(block)))

    def transform(self, X: Any, n_jobs: int | None = None) -> NDArray[np.floating[Any]]:
        """Each row's distance to every centre, (n, k); in float32 if the rows are."""
        block = self._block(X, n_jobs)
        out = np.empty((block.n, len(self.centers)), np.float32 if block.X.dtype == np.float32 else np.float64)
        block.pairwise_distances(self.centers, self._frame, out, rough=False)
        if not out[:, 0].max() < np.inf:
            block.raise_not_finite(int(np.isfinite(out[:, 0]).argmin()))
        return self._from_squares(np.square(out, out=out), block) if self._metric.normalizes_rows else out

    def nearest(self, X: Any, count: int = 1, n_jobs: int | None = None) -> tuple[Ints, Floats]:
        """The `count` nearest centres of each row, nearest first, and the distances to them: both (n, count)."""
        k = len(self.centers)
        require(is_whole(count, 1) and count <= k, "count", count, f"a whole number from 1 to {k}")
        whole = self._block(X, n_jobs)
        if count == 1:
            labels, squares = self._label(whole), np.empty(whole.n)
            whole.assigned_distances(self.centers, self._scale, labels, squares)
            return labels[:, None], self._from_squares(squares, whole)[:, None]
        labels, squares = np.empty((whole.n, count), np.int32), np.empty((whole.n, count))
        for rows, block in self._pieces(whole, max(_CELLS // k, 64)):
            labels[rows], squares[rows] = self._nearest_few(block, count)
        labels[whole.zero_rows] = np.arange(count)
        return labels, self._from_squares(squares, whole)

    def _nearest_few(self, block: Block, count: int) -> tuple[Ints, Floats]:
        """Shortlist by distances good to eight digits, then measure the shortlist directly."""
        k = len(self.centers)
        near = np.empty((block.n, k))
        block.pairwise_distances(self.centers, self._frame, near, rough=False)
        if not near.max() < np.inf:
            block.raise_not_finite(int(np.isfinite(near).all(axis=1).argmin()))
        length = count
        while True:  # ties can make the list longer
            length = min(2 * length if length > count else count + 1, k)
            listed = np.empty((block.n, length), np.int32)
            selection.arg_smallest_per_row(near, listed)
            edge = np.take_along_axis(near, listed[:, [count - 1, -1]], axis=1)
            if length == k or (edge[:, 1] > edge[:, 0] * (1 + 1e-8)).all():
                break
        listed, squares = np.sort(listed, axis=1), np.empty((length, block.n))
        for labels, each in zip(listed.T, squares, strict=True):
            block.assigned_distances(self.centers, self._scale, np.ascontiguousarray(labels), each)
        order = np.argsort(squares.T, axis=1, kind="stable")[:, :count]
        return np.take_along_axis(listed, order, axis=1), np.take_along_axis(squares.T, order, axis=1)
