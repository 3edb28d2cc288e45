"""Each cluster's means in original units, summed batch by batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices
from kentroid.fitting.moments import weights_by_cluster
from kentroid.parsing.numbers import EMPTY

_FEW_COLUMNS = 32
_FEW_CLUSTERS = 32  # for which a dense product is faster than a sparse one


@dataclass(frozen=True)
class Sums:
    """Weighted sums of some features by cluster, over the rows that have a value.

    The methods that add rows take their `groups`: a row's cluster, or k for a row that is left out.
    """

    totals: Floats  # (k, features)
    weights: Floats  # (k, features)
    missing: NDArray[np.int64]  # (features,): rows with no value

    @classmethod
    def zeros(cls, k: int, features: int) -> "Sums":
        return cls(np.zeros((k, features)), np.zeros((k, features)), np.zeros(features, np.int64))

    def __getitem__(self, features: slice) -> "Sums":
        """A view of some features."""
        return Sums(self.totals[:, features], self.weights[:, features], self.missing[features])

    @property
    def means(self) -> Floats:
        """(k, features), with NaN where a cluster has no value."""
        return _ratio(self.totals, self.weights)

    @property
    def overall(self) -> Floats:
        """(features,)"""
        return _ratio(self.totals.sum(axis=0), self.weights.sum(axis=0))

    def add(self, blocks: list[NDArray[Any]], groups: Indices, weights: Floats | None) -> None:
        """Add rows whose features come in `blocks` of columns, with NaN for missing values."""
        if not blocks:
            return
        if len(blocks) > _FEW_COLUMNS:  # a call for each column would cost more than the sums
            blocks = [np.concatenate([block.T for block in blocks]).T]
        k = len(self.totals)
        group_weights = np.bincount(groups, weights, k + 1)[:k, None]
        end = 0
        for block in blocks:
            part = self[end : end + block.shape[1]]
            end += block.shape[1]
            missing = np.isnan(block)
            if missing.any():
                part.totals[:] += _sums_by_group(np.where(missing, 0, block), groups, weights, k)
                part.weights[:] += _sums_by_group(~missing, groups, weights, k)
                part.missing[:] += missing.sum(axis=0)
            else:
                part.totals[:] += _sums_by_group(block, groups, weights, k)
                part.weights[:] += group_weights

    def add_categories(self, codes: NDArray[np.int32], groups: Indices, weights: Floats | None) -> None:
        """Add rows as one-hot features, so that the means are shares. An unlisted value counts towards the whole."""
        k, width = self.totals.shape
        present = codes != EMPTY
        slots = np.where(codes >= 0, codes, width)
        cells = np.where(present, groups, k) * (width + 1) + slots
        table = np.bincount(cells, weights, (k + 1) * (width + 1)).reshape(k + 1, width + 1)[:k]
        self.totals[:] += table[:, :width]
        self.weights[:] += table.sum(axis=1, keepdims=True)
        self.missing[:] += len(codes) - np.count_nonzero(present)


def _ratio(totals: Floats, weights: Floats) -> Floats:
    return np.asarray(np.divide(totals, weights, out=np.full(totals.shape, np.nan), where=weights > 0))


def _sums_by_group(block: NDArray[Any], groups: Indices, weights: Floats | None, k: int) -> Floats:
    """(k, width). Rows in group k count for nothing."""
    if block.shape[1] <= _FEW_COLUMNS:
        columns = block.T if weights is None else block.T * weights
        return np.column_stack([np.bincount(groups, column, k + 1)[:k] for column in columns])
    entries = np.ones(len(groups)) if weights is None else weights
    if k <= _FEW_CLUSTERS:
        membership = weights_by_cluster(groups, entries, k + 1)
    else:
        from scipy.sparse import csc_array

        membership = csc_array((entries, groups, np.arange(len(groups) + 1)), (k + 1, len(groups)))
    return np.asarray(membership @ block.astype(np.float64, copy=False))[:k]
