"""Each cluster's mean in original units, summed batch by batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices, Ints


class ClusterMeans:
    """A mean is over the values that a cluster has; with none, it is that of all the rows."""

    def __init__(self, k: int, features: int) -> None:
        self._sums = np.zeros((k, features))
        self._weights = np.zeros((k, features))

    def add(
        self, blocks: list[NDArray[Any]], labels: Ints, weights: Floats | None, left_out: NDArray[np.bool_]
    ) -> None:
        """Take in rows, whose features come in `blocks` of columns, with NaN for missing values."""
        k = len(self._sums)
        groups = np.where(left_out, k, labels).astype(np.intp)
        totals = np.bincount(groups, weights, k + 1)[:k, None]
        end = 0
        for block in blocks:
            columns = slice(end, end + block.shape[1])
            end = columns.stop
            missing = np.isnan(block)
            if missing.any():
                self._sums[:, columns] += _sums_by_group(np.where(missing, 0, block), groups, weights, k)
                self._weights[:, columns] += _sums_by_group(~missing, groups, weights, k)
            else:
                self._sums[:, columns] += _sums_by_group(block, groups, weights, k)
                self._weights[:, columns] += totals

    def means(self) -> Floats:
        overall = self._sums.sum(axis=0) / np.maximum(self._weights.sum(axis=0), 1e-300)
        return np.where(self._weights > 0, self._sums / np.maximum(self._weights, 1e-300), overall)


def _sums_by_group(block: NDArray[Any], groups: Indices, weights: Floats | None, k: int) -> Floats:
    """(k, width). Rows in group k count for nothing."""
    if block.shape[1] <= 32:
        columns = block.T if weights is None else block.T * weights
        return np.column_stack([np.bincount(groups, column, k + 1)[:k] for column in columns])
    from scipy.sparse import csc_array

    entries = np.ones(len(groups)) if weights is None else weights
    membership = csc_array((entries, groups, np.arange(len(groups) + 1)), (k + 1, len(groups)))
    return np.asarray(membership @ block.astype(np.float64, copy=False))[:k]
