"""All the rows of a fit, as blocks."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from kentroid.blocks.base import Block
from kentroid.blocks.kinds import block_of, stacked
from kentroid.core.loop import Strays
from kentroid.core.space import Space, Summary
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices, Ints, Matrix
from kentroid.errors import InputError

T = TypeVar("T")


class Source(ABC):
    """Everything here is `each` over the blocks, with the answers put together in block order."""

    space: Space
    room = 1 << 28  # the most bytes that a search may draw from rows outside memory
    numbered = False  # whether the clusters' numbers have a meaning, and so must stay

    def __init__(self, dtype: np.dtype[Any], cosine: bool, threads: int) -> None:
        self.dtype, self.cosine, self.threads = dtype, cosine, threads

    @abstractmethod
    def each(self, work: Callable[..., T], *arguments: Any) -> list[T]:
        """`work(block, *arguments)` for every block, in order."""

    @abstractmethod
    def labels(self) -> Any:
        """Every row's label from the last sweep."""

    def outliers(self) -> Any:
        """A mask of the rows that the last sweep left out, if it can leave any out."""
        return None

    def open(self, standardize: bool) -> None:
        """Look at the columns, and settle how distances are measured."""
        summary: Summary = functools.reduce(operator.add, self.each(operator.methodcaller("describe")))
        if not summary.rows:
            blank = ", or is all zeros and so has no direction" if self.cosine else ""
            raise InputError(
                f"There is nothing to cluster: every row has zero weight{blank}. Give at least one that counts."
            )
        self.enter(Space.of(summary, standardize, self.cosine))

    def enter(self, space: Space) -> None:
        self.space = space
        self.each(operator.methodcaller("open", space))

    def rounded(self, centers: Floats) -> Floats:
        """Centres as a model of these rows keeps them: in float32 if the rows are. Else the very same array."""
        fits = self.dtype == np.float32 and abs(centers).max() < 3e38
        return centers.astype(np.float32).astype(np.float64) if fits else centers

    def sweep(self, centers: Floats) -> Tally:
        return functools.reduce(operator.add, self.each(Block.sweep, centers))

    def rearrange(self, origins: Indices) -> None:
        """See `Block.rearrange`."""
        self.each(Block.rearrange, origins)

    def inertia(self, centers: Floats) -> float:
        """The weighted sum of squared distances, by the labels of the last sweep."""
        return sum(self.each(Block.inertia, centers))

    def changes(self) -> int:
        return sum(self.each(Block.changes))

    def strays(self, centers: Floats, count: int) -> Strays:
        found = Strays(*map(np.concatenate, zip(*self.each(Block.strays, centers, count), strict=True)))
        order = np.argsort(-found.squares, kind="stable")[:count]
        return Strays(found.rows[order], found.labels[order], found.weights[order], found.squares[order])

    def whole(self) -> "Memory | None":
        """These rows as one block in memory, if that is how they lie."""
        return None

    def sample(self, size: int, rng: np.random.Generator, swept: tuple[Floats, Tally] | None = None) -> "Memory":
        """About `size` rows, weighted to stand for all, in the same space.

        Given the centres and tally of the last sweep, far rows and small clusters get a larger share, so that no
        small, distant group is lost.
        """
        weight, seed = self.space.summary.weight, int(rng.integers(1 << 62))
        if swept is None:
            drawn = self.each(Block.sample, seed, size / weight)
        else:
            centers, tally = swept
            by_cluster = np.divide(
                0.1 / len(centers), tally.weights, out=np.zeros(len(centers)), where=tally.counts > 0
            )
            error = self.inertia(centers)
            drawn = self.each(
                Block.sample, seed, error and 0.4 * size / error, centers, size * (0.5 / weight + by_cluster)
            )
        pieces, weights = zip(*drawn, strict=True)
        sample = Memory(stacked(list(pieces)), np.concatenate(weights), self.cosine, self.threads)
        sample.enter(self.space)
        return sample


class Memory(Source):
    """Rows in this process's memory, or mapped into it: one block, shared among threads."""

    def __init__(self, X: Matrix, weights: Floats | None, cosine: bool, threads: int) -> None:
        super().__init__(X.dtype, cosine, threads)
        self.block = block_of(X, weights, cosine, threads)

    def each(self, work: Callable[..., T], *arguments: Any) -> list[T]:
        return [work(self.block, *arguments)]

    def sweep(self, centers: Floats) -> Tally:
        return self.block.sweep(centers)

    def labels(self) -> Ints:
        return self.block.labels

    def whole(self) -> "Memory":
        return self
