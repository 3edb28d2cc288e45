"""The interface of a block: an immutable set of weighted rows, and the computations on them."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.screens import Keep, Screen, keep_in_memory
from kentroid.core.metric import Metric
from kentroid.core.space import MAX_MAGNITUDE, ColumnStats, Space
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.errors import InputError
from kentroid.inputs.arrays import take_rows
from kentroid.kernels.hartigan import Partition as Partition
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import NO_VALUES
from kentroid.kernels.screening import LabelBuffers

# Hartigan's single-row moves. Takes a partition, which it updates in place, and the gain of a pass at which to stop.
# Returns the fall in inertia.
HartiganMoves = Callable[[Partition, float], float]

_MIN_LENGTH = 1e-300  # a shorter row counts as all zeros, since one over its length could overflow


class Block(ABC):
    """`n` rows of `d` columns, read in place from the caller's matrix.

    A block never changes after it is built, so assigners and samples can share one. If the metric normalizes rows, the
    block reads each at length 1, and gives a row of zeros no weight.
    """

    rows: Any  # the description of `X` that this block's kernels take

    def __init__(
        self, X: Matrix, weights: Floats | None, metric: Metric, threads: int, first_row: int, keep: Keep
    ) -> None:
        self.X = X
        self.n: int = X.shape[0]
        self.d: int = X.shape[1]
        self.weights = weights  # (n,), or None if every row counts once
        self.metric = metric
        self.threads = threads
        self.first_row = first_row  # where these rows start among all the rows, for messages and random seeds
        self.keep = keep  # for large arrays that live as long as the block
        self.zero_rows: Indices = np.empty(0, np.int32)  # rows that cannot be normalized; their label is 0

    # What each kind of block implements.

    @property
    @abstractmethod
    def values_per_row(self) -> float:
        """The mean number of stored values in a row."""

    @abstractmethod
    def column_stats(self) -> ColumnStats:
        """Raises `InputError` if a row of positive weight holds anything but finite numbers."""

    @abstractmethod
    def take(self, index: Indices) -> Floats:
        """The rows `index` as a dense float64 array (m, d), normalized if the metric asks for it."""

    @abstractmethod
    def stored_values(self, row: int) -> NDArray[Any]:
        """The values that one row stores, unchanged."""

    @abstractmethod
    def assigned_distances(self, centers: Floats, scale: Floats, labels: Ints, out: Floats = NO_VALUES) -> float:
        """The weighted sum of squared distances from each row to `centers[labels]`.

        If `out` (n,) is given, it receives each row's squared distance, without its weight.
        """

    @abstractmethod
    def prepare_pairwise(
        self, centers: Floats, quantization: Quantization, dtype: np.dtype[Any], rough: bool
    ) -> Callable[[Self, NDArray[Any]], None]:
        """`pairwise_distances` for these centres, as a function of any block of this kind and an `out` of `dtype`."""

    @abstractmethod
    def quantization(self, space: Space) -> Quantization:
        """A shift and scale under which these rows keep their digits in float32."""

    @abstractmethod
    def new_screen(self, quantization: Quantization, k: int, bounded_rows: int, once: bool = False) -> Screen:
        """The fastest screen for `k` centres.

        It keeps bounds for `bounded_rows` rows, which is 0 for `predict`. `once` says that the centres will not move.
        """

    @abstractmethod
    def row_cost(self, k: int) -> float:
        """Estimated nanoseconds to compare one row with `k` centres. Only for dividing work among threads."""

    @abstractmethod
    def apply_moves(self, table: Floats, space: Space, labels: Ints, moves: Ints, counts: Ints, size: int) -> None:
        """Update a `ClusterSums` table for rows that changed cluster. The other arguments are as in `LabelBuffers`."""

    def screen_kind(self, k: int, bounded: bool) -> str:
        """A name for what `new_screen` would make. Blocks that give the same name can share a screen without bounds."""
        return type(self).__name__

    def hartigan_moves(self, space: Space) -> HartiganMoves | None:
        """Hartigan's method on these rows, if this kind of block has it."""
        return None

    # What all blocks share.

    @property
    def kernel_weights(self) -> Floats:
        """The weights as kernels take them: an empty array stands for all ones."""
        return NO_VALUES if self.weights is None else self.weights

    def pairwise_distances(self, centers: Floats, quantization: Quantization, out: NDArray[Any], rough: bool) -> None:
        """Fill `out` (n, k) with Euclidean distances.

        If `rough`, it gets float32 squared distances instead, good to three digits, in the quantization's units.
        """
        self.prepare_pairwise(centers, quantization, out.dtype, rough)(self, out)

    def row_weights(self) -> Floats:
        """A new array (n,) of the weights."""
        return np.ones(self.n) if self.weights is None else self.weights.copy()

    def weights_at(self, index: Indices) -> Floats | None:
        return None if self.weights is None else self.weights[index]

    def weigh(self, values: Floats) -> Floats:
        """Multiply `values` (n,) by the weights, in place, and return it."""
        if self.weights is not None:
            values[self.weights == 0] = 0  # otherwise an infinite value would become NaN
            values *= self.weights
        return values

    def matrix_of(self, index: Indices) -> Matrix:
        """A copy of the rows `index`, as they are stored."""
        return take_rows(self.X, index)

    def with_weights(self, weights: Floats) -> Self:
        """The same rows, not copied, with other weights (n,)."""
        block = copy.copy(self)
        block.weights = weights
        return block

    def subset(self, index: Indices | slice, weights: Floats | None, first_row: int = 0) -> Self:
        """A block in memory of the rows `index`, with these weights."""
        X = self.X[index] if isinstance(index, slice) else self.matrix_of(index)
        return type(self)(X, weights, self.metric, self.threads, first_row, keep_in_memory)

    def squared_distances(self, centers: Floats, scale: Floats, labels: Ints) -> Floats:
        """Each row's squared distance to `centers[labels]`, (n,)."""
        out = np.empty(self.n)
        self.assigned_distances(centers, scale, labels, out)
        return out

    def assign_nearest(self, screen: Screen, centers: Floats, buffers: LabelBuffers) -> int:
        """Write each row's nearest centre to `buffers`, by a prepared screen. Returns the distances computed."""
        n_distances = screen.assign(self.rows, centers, buffers, self.threads)
        if buffers.bad_row[0] >= 0:
            buffers.bad_row[0] = -1
            # Threads race to report a bad row. The first one without a label is the same on every run.
            self.raise_not_finite(int(np.argmin(buffers.labels[: self.n] >= 0)))
        if len(self.zero_rows):
            buffers.labels[self.zero_rows] = 0
        return n_distances

    def raise_not_finite(self, row: int) -> NoReturn:
        """Raise the error for a row whose distances are not finite, naming the cell to blame."""
        matrix = self.X[[row]]
        values = (matrix if isinstance(matrix, np.ndarray) else matrix.toarray())[0].astype(float)
        column = int(np.where(np.isnan(values), np.inf, abs(values)).argmax())
        value = values[column]
        place = f"row {self.first_row + row}, column {column}"
        if np.isfinite(value):
            raise InputError(
                f"At the scale of {place} ({value:.3g}) and the centres, squared distances overflow. "
                "Divide the data by a large number."
            )
        what = "NaN" if np.isnan(value) else "infinity"
        raise InputError(f"The input contains {what} at {place} (counting from 0). Fill that cell or drop the row.")

    def _normalize_rows(self) -> None:
        """The last step of a constructor under the cosine metric: give the kernels one over each row's length."""
        lengths = self.squared_distances(np.zeros((1, self.d)), np.ones(self.d), np.zeros(self.n, np.int32))
        np.sqrt(lengths, out=lengths)
        # The squares of very long or very short rows leave the range of float64. `hypot` does not square.
        reliable = (lengths > 1 / MAX_MAGNITUDE) & (lengths < MAX_MAGNITUDE)
        for row in np.flatnonzero(~reliable).tolist():
            values = self.stored_values(row)
            lengths[row] = math.hypot(*values[values != 0])
            if not math.isfinite(lengths[row]):
                self.raise_not_finite(row)

        has_direction = lengths > _MIN_LENGTH
        factors = np.divide(1, lengths, out=lengths, where=has_direction)
        self.rows = self.rows._replace(factors=self.keep(factors))
        if not has_direction.all():
            self.weights = self.keep(np.where(has_direction, self.row_weights(), 0.0))
            self.zero_rows = self.keep(np.flatnonzero(~has_direction))
