"""The assignment rule of trimmed k-means: after each sweep, it shares the trimmed weight out among the blocks."""

import functools
import operator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.assigner import Assigner
from kentroid.blocks.base import Block
from kentroid.constraints.trim.assigner import HISTOGRAM_BINS, TrimmedAssigner
from kentroid.core.space import Space
from kentroid.core.types import Floats
from kentroid.sources.rules import NEAREST, Assigners, AssignmentRule
from kentroid.tally import Tally

_INFINITY_BITS = 0x7FF0_0000_0000_0000
_WIDEST_SHIFT = (_INFINITY_BITS // HISTOGRAM_BINS).bit_length()  # bins of this width cover every float64
_BITS_PER_ROUND = HISTOGRAM_BINS.bit_length() - 1

# The first histogram of a sweep is centred on the last cut-off, and spans this many times its last change. Its bins'
# shift is held in this range, which makes the span from 0.1% of the cut-off to a factor of 16. They affect only speed.
_WINDOW_FACTOR = 8
_MIN_SHIFT = 30
_MAX_SHIFT = 42


class Trimmed(AssignmentRule):
    """Labels every row by the `inner` rule, and then leaves out the farthest `share` of the weight."""

    def __init__(self, share: float, inner: AssignmentRule = NEAREST) -> None:
        self.share = share
        self.keeps_numbering = inner.keeps_numbering
        self._inner = inner
        self._low = 0  # where the next histogram starts, as the bits of a squared distance
        self._shift = _WIDEST_SHIFT

    def new_assigner(self, block: Block, space: Space) -> Assigner:
        # A rule comes to a Dask worker as a copy, so `is NEAREST` would not do.
        inner_is_nearest = type(self._inner) is AssignmentRule
        return TrimmedAssigner(self._inner.new_assigner(block, space), inner_is_nearest)

    def finish_sweep(self, source: Assigners, centers: Floats, tally: Tally) -> Tally:
        kept: Tally = functools.reduce(operator.add, source.update("trim", self.amounts(source, self.share)))
        return replace(kept, n_distances=tally.n_distances)

    def outliers(self, source: Assigners) -> NDArray[np.bool_]:
        mask = np.zeros(source.n_rows, bool)
        for rows in source.each("outlier_rows"):
            mask[rows] = True
        return mask

    def space_for_samples(self, source: Assigners) -> Space:
        """The space with about the extent of the kept rows. Scaled to that of the outliers, they could underflow."""
        space = source.space
        centers = source.swept_centers
        assert centers is not None
        # No kept row of average weight can be farther from its centre than this.
        radius = np.sqrt(source.inertia(centers) * space.columns.n_rows / space.columns.weight)
        extent = float(((centers.max(axis=0) - centers.min(axis=0)) * space.scale).max() + radius)
        return replace(space, extent=min(extent, space.extent) or space.extent)

    def amounts(self, source: Assigners, share: float) -> dict[int, float]:
        """How much of the farthest `share` of the weight lies in each block, by the block's first row.

        This is a distributed radix selection. Ever finer histograms of the squared distances close in on the cut-off,
        until only one block has rows in its bin. No distances leave their block.
        """
        amount = share * source.space.columns.weight
        if source.n_blocks == 1:
            return {0: amount}
        low = self._low
        shift = self._shift
        while True:
            first_rows, by_block = zip(*source.each("distance_histogram", low, shift), strict=True)
            histograms = np.array(by_block)  # (blocks, bins)
            at_or_above = np.cumsum(histograms.sum(axis=0)[::-1])[::-1]
            cut_bin = max(int(np.count_nonzero(at_or_above > amount)) - 1, 0)
            outside_window = cut_bin in (0, HISTOGRAM_BINS + 1)
            if outside_window and shift < _WIDEST_SHIFT:
                low = 0
                shift = _WIDEST_SHIFT
                continue
            low += (cut_bin - 1) << shift
            if shift == 0 or np.count_nonzero(histograms[:, cut_bin]) <= 1:
                break
            shift = max(shift - _BITS_PER_ROUND, 0)
        self._center_window(low)

        beyond = histograms[:, cut_bin + 1 :].sum(axis=1)
        within = histograms[:, cut_bin]
        in_earlier_blocks = np.cumsum(within) - within  # of equally far rows, the first are trimmed
        from_cut_bin = np.clip(amount - beyond.sum() - in_earlier_blocks, 0, within)
        return dict(zip(first_rows, (beyond + from_cut_bin).tolist(), strict=True))

    def _center_window(self, cut_off: int) -> None:
        half = HISTOGRAM_BINS // 2
        change = abs(cut_off - self._low - (half << self._shift))
        self._shift = min(max((_WINDOW_FACTOR * change // HISTOGRAM_BINS).bit_length(), _MIN_SHIFT), _MAX_SHIFT)
        self._low = max(cut_off, 0) - (half << self._shift)
