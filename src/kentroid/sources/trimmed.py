"""Rows of which the farthest pull on no centre."""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks import trimming
from kentroid.blocks.trimming import BINS, INFINITY, Cut
from kentroid.core.space import Space
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices
from kentroid.sources.base import Memory, Source
from kentroid.sources.limited import Limited

T = TypeVar("T")

_WIDEST = (INFINITY // BINS).bit_length()  # bins this wide hold every square


class Trimmed(Source):
    """Each sweep labels every row, and then leaves out the farthest `share` of the weight.

    Samples, strays and the inertia see only the rows that the last sweep kept. Until there has been one, they see
    those that the `pivots` keep: points among the clusters and not among the noise.
    """

    def __init__(self, rows: Source, share: float, pivots: Floats) -> None:
        super().__init__(rows.dtype, rows.cosine, rows.threads)
        self.rows, self.share, self.space, self.numbered = rows, share, rows.space, rows.numbered
        self.room = rows.room
        self._low, self._shift = 0, _WIDEST
        rows.sweep(pivots)
        self._cut_at(pivots, share + min(share / 2, 0.05))
        summary = replace(self.space.summary, low=pivots.min(axis=0), high=pivots.max(axis=0))
        self.space = replace(self.space, summary=summary)  # for seeding anywhere in the columns' range

    def _cut_at(self, centers: Floats, share: float) -> None:
        amount = share * self.space.summary.weight
        amounts = {0: amount} if self.rows.whole() else self._divide(centers, amount)
        self._cut = Cut(centers.copy(), amounts, not isinstance(self.rows, Limited))
        self._whole: Memory | None = None

    def _divide(self, centers: Floats, amount: float) -> dict[int, float]:
        """How much of the farthest `amount` of weight lies in each block.

        Histograms of the squares narrow down on the cut, from where it last was, until only one block has rows there.
        """
        low, shift = self._low, self._shift
        while True:
            firsts, found = zip(*self.rows.each(trimming.spread_of, centers, low, shift), strict=True)
            weights = np.array(found)
            above = np.cumsum(weights.sum(axis=0)[::-1])[::-1]
            at = max(int(np.count_nonzero(above > amount)) - 1, 0)
            if not 0 < at <= BINS and shift < _WIDEST:
                low, shift = 0, _WIDEST
                continue
            low += (at - 1) << shift
            if not shift or np.count_nonzero(weights[:, at]) <= 1:
                break
            shift = max(shift - BINS.bit_length() + 1, 0)
        change, centre = abs(low - self._low - (BINS // 2 << self._shift)), max(low, 0)
        self._shift = min(max((8 * change // BINS).bit_length(), 30), 42)
        self._low = centre - (BINS // 2 << self._shift)
        beyond, within = weights[:, at + 1 :].sum(axis=1), weights[:, at]
        shares = np.clip(amount - beyond.sum() - (np.cumsum(within) - within), 0, within)
        return dict(zip(firsts, (beyond + shares).tolist(), strict=True))

    def each(self, work: Callable[..., T], *arguments: Any) -> list[T]:
        return self.rows.each(trimming.on_kept, self._cut, work, *arguments)

    def sweep(self, centers: Floats) -> Tally:
        distances = self.rows.sweep(centers).distances
        self._cut_at(centers, self.share)
        tally: Tally = functools.reduce(operator.add, self.rows.each(trimming.kept_tally, self._cut))
        tally.distances = distances
        return tally

    def inertia(self, centers: Floats) -> float:
        if np.array_equal(centers, self._cut.centers):
            return sum(self.rows.each(trimming.kept_inertia, self._cut))
        return super().inertia(centers)

    def rearrange(self, origins: Indices) -> None:
        self.rows.rearrange(origins)

    def changes(self) -> int:
        return self.rows.changes()

    def labels(self) -> Any:
        return self.rows.labels()

    def outliers(self) -> NDArray[np.bool_]:
        rows, ends = zip(*self.rows.each(trimming.far_rows, self._cut), strict=True)
        mask = np.zeros(ends[-1], bool)
        mask[np.concatenate(rows)] = True
        return mask

    def whole(self) -> Memory | None:
        whole = self.rows.whole()
        if whole and self._whole is None:
            weights = self.rows.each(trimming.kept_weights, self._cut)[0]
            self._whole = Memory(whole.block.X, weights, self.cosine, self.threads)
            self._whole.enter(self._kept_space())
        return self._whole

    def sample(self, size: int, rng: np.random.Generator, swept: tuple[Floats, Tally] | None = None) -> Memory:
        sample = super().sample(size, rng, swept)
        sample.enter(self._kept_space())
        return sample

    def _kept_space(self) -> Space:
        """With about the extent of the kept rows, which beside that of wild ones could vanish in float32."""
        space, centers = self.space, self._cut.centers
        spread = np.sqrt(self.inertia(centers) * space.summary.rows / space.summary.weight)
        extent = float(((centers.max(axis=0) - centers.min(axis=0)) * space.scale).max() + spread)
        return replace(space, extent=min(extent, space.extent) or space.extent)
