"""Trimmed k-means on one block: finding its outliers after a sweep, and summing the rows that are kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kentroid.blocks.assigner import Assigner
from kentroid.blocks.base import Block
from kentroid.blocks.sums import TrackingSums
from kentroid.core.types import Floats, Indices, Ints
from kentroid.tally import Duals, Tally

HISTOGRAM_BINS = 4096

# These affect only speed, and were tuned on benchmarks/limits.py.
_MIN_SHORTLISTED_ROWS = 20_000  # a smaller block measures all its rows at every sweep
_MAX_SHORTLIST_SHARE = 1 / 4  # a longer shortlist is not worth copying
_MAX_REUSED_SHARE = 1 / 8  # a threshold that more rows pass is estimated afresh
_QUANTILE_ROWS = 200  # sampled to estimate a threshold; ten times as many in a large block
_QUANTILE_FACTOR = 2.5  # the threshold aims to pass this many times the trimmed share,
_QUANTILE_EXTRA = 0.02  # plus this share of the rows

_ROUNDING = 1 + 1e-9  # widens a bound on distances to cover their rounding errors


class _Shortlist(NamedTuple):
    """The rows that were farthest from some earlier centres. While the centres stay close, the outliers are in it."""

    rows: Indices  # (m,), their numbers
    block: Block  # a copy of those rows
    centers: Floats  # (k, d)
    radius: float  # no other row was farther than this from its centre


class TrimmedAssigner(Assigner):
    """Labels all the rows by an `inner` assigner. `trim` then says how much of the farthest weight to leave out."""

    _centers: Floats  # of the last sweep
    _outliers: Indices

    def __init__(self, inner: Assigner, inner_is_nearest: bool) -> None:
        """`inner_is_nearest` says that `inner` gives each row its nearest centre, which allows a shortcut."""
        super().__init__(inner.block, inner.space)
        self._inner = inner
        self._inner_is_nearest = inner_is_nearest
        self._shortlist: _Shortlist | None = None
        self._threshold = np.inf  # a squared distance below that of the last outliers, and so probably of the next
        self._inertia: float | None = None  # of the kept rows about `_centers`, if it is known
        # The kept rows have sums of their own. Subtracting a huge outlier from the sums of all the rows would leave
        # only its rounding error.
        self._k = 0
        self._sums: TrackingSums

    def sweep(self, centers: Floats, final: bool = False) -> Tally:
        """The tally of all the rows, outliers included."""
        self._centers = centers.copy()
        self._inertia = None
        return self._inner.sweep(centers, final)

    def labels(self) -> Ints:
        return self._inner.labels()

    def reindex(self, origins: Indices) -> None:
        self._inner.reindex(origins)
        self._shortlist = None
        if self._k:
            self._sums.reindex(origins)
            self._k = len(origins)

    def duals(self) -> Duals | None:
        return self._inner.duals()

    def make_room(self, n_rows: int) -> None:
        self._inner.make_room(n_rows)

    def counted_block(self) -> Block:
        weights = self.block.row_weights()
        weights[self._outliers] = 0
        return self.block.with_weights(weights)

    def inertia(self, centers: Floats) -> float:
        if not np.array_equal(centers, self._centers):
            return super().inertia(centers)
        if self._inertia is None:
            self._inertia = self._kept_inertia(self.squared_distances(centers))
        return self._inertia

    def outlier_rows(self) -> Indices:
        """The outliers, numbered among the rows of all the blocks."""
        return self._outliers + self.block.first_row

    def distance_histogram(self, low: int, shift: int) -> tuple[int, Floats]:
        """The block's first row, and its weight by squared distance, (HISTOGRAM_BINS + 2,).

        Distances are binned by their bits, which for positive floats are in the same order as their values. The bins
        are `2**shift` wide and start at `low`. An extra bin at each end takes everything outside.
        """
        bins = self.squared_distances(self._centers).view(np.int64)
        bins -= low - (1 << shift)
        bins >>= shift
        np.clip(bins, 0, HISTOGRAM_BINS + 1, out=bins)
        return self.block.first_row, np.bincount(bins, self.block.weights, HISTOGRAM_BINS + 2).astype(float)

    def mark_outliers(self, amounts: dict[int, float]) -> None:
        """Leave out the farthest rows. `amounts` has the weight that each block must lose, by its first row."""
        amount = amounts[self.block.first_row]
        outliers = self._outliers_from_shortlist(amount)
        if outliers is not None:
            self._outliers = self.block.keep(outliers)
            return
        squared = self.squared_distances(self._centers)
        index, threshold = self._far_rows(squared, amount)
        self._outliers = self.block.keep(index[_farthest(squared[index], self.block.weights_at(index), amount)])
        self._remember(index, threshold, is_only_block=len(amounts) == 1)
        self._inertia = self._kept_inertia(squared)

    def trim(self, amounts: dict[int, float]) -> Tally:
        """`mark_outliers`, and return the tally of the other rows."""
        self.mark_outliers(amounts)
        if self._k != len(self._centers):
            self._k = len(self._centers)
            self._sums = TrackingSums(self.block, self.space, self._k)
        labels = self.labels().copy()
        labels[self._outliers] = -1
        return self._sums.update_to(labels, n_distances=0)

    def _kept_inertia(self, squared: Floats) -> float:
        squared[self._outliers] = 0
        return float(self.block.weigh(squared).sum())

    def _outliers_from_shortlist(self, amount: float) -> Indices | None:
        """The outliers, if the triangle inequality proves that no row outside the shortlist can be one."""
        if self._shortlist is None or self._shortlist.centers.shape != self._centers.shape:
            return None
        index, block, old_centers, radius = self._shortlist
        squared = block.squared_distances(self._centers, self.space.scale, self.labels()[index])
        farthest = _farthest(squared, block.weights, amount)
        drift = np.sqrt(np.square((self._centers - old_centers) * self.space.scale).sum(axis=1).max())
        # The proof is a kept row that is farther than any row outside the shortlist can now be.
        is_proof = (squared > ((radius + drift) * _ROUNDING) ** 2) & (block.row_weights() > 0)
        is_proof[farthest] = False
        return index[farthest] if is_proof.any() else None

    def _remember(self, far_rows: Indices, threshold: float, is_only_block: bool) -> None:
        """Keep what makes the next search for outliers cheaper: a shortlist in a large block, else the threshold."""
        n = self.block.n
        self._shortlist = None
        self._threshold = np.inf
        if n < _MIN_SHORTLISTED_ROWS:
            if len(far_rows) < _MAX_REUSED_SHARE * n:
                self._threshold = threshold
        elif self._inner_is_nearest and is_only_block and len(far_rows) <= _MAX_SHORTLIST_SHARE * n:
            block = self.block.subset(far_rows, self.block.weights_at(far_rows))
            self._shortlist = _Shortlist(far_rows, block, self._centers, threshold**0.5)

    def _far_rows(self, squared: Floats, amount: float) -> tuple[Indices, float]:
        """The rows at or beyond some squared distance, which weigh more than `amount`; and that squared distance.

        Selecting among these few is much faster than sorting all the rows.
        """
        weights = self.block.weights
        for threshold in self._falling_thresholds(squared, amount):
            index = np.flatnonzero(squared >= threshold)
            if (len(index) if weights is None else weights[index].sum()) > amount:
                return index, threshold
        return np.arange(len(squared)), 0.0

    def _falling_thresholds(self, squared: Floats, amount: float) -> Iterator[float]:
        """The last threshold, and then quantiles of a sample that let ever more rows pass."""
        yield self._threshold
        n = len(squared)
        n_sampled = _QUANTILE_ROWS if n < _MIN_SHORTLISTED_ROWS else 10 * _QUANTILE_ROWS
        sample = np.sort(squared[:: n // n_sampled + 1])[::-1]
        total_weight = n if self.block.weights is None else self.block.weights.sum()
        rank = int(len(sample) * (_QUANTILE_EXTRA + _QUANTILE_FACTOR * amount / (total_weight or 1)))
        while rank < len(sample):
            yield float(sample[rank])
            rank = 2 * rank + 1


def _farthest(squared: Floats, weights: Floats | None, amount: float) -> Indices:
    """The farthest rows whose total weight comes nearest to `amount`. Of equally far rows, the first are taken."""
    if weights is not None:
        order = np.argsort(-squared, kind="stable")
        ordered = weights[order]
        mostly_within = np.flatnonzero((np.cumsum(ordered) - ordered / 2 <= amount) & (ordered > 0))
        return order[: mostly_within[-1] + 1 if len(mostly_within) else 0]
    count = min(int(amount + 0.5), len(squared))
    least = np.partition(squared, -count)[-count] if count else np.inf
    index = np.flatnonzero(squared >= least)
    surplus = len(index) - count
    if surplus:
        ties = np.flatnonzero(squared[index] == least)
        return np.delete(index, ties[-surplus:])
    return index
