"""The search for a few plain rows, such as a service gets one request at a time. See `kernels.direct_search`.

At this size most of a general search's time goes to making a block, and to checking that the prepared centres are
still those of `cluster_centers_`. This does neither.
"""

import functools
from typing import Any

import numpy as np

from kentroid.core.host import thread_count
from kentroid.core.metric import Metric
from kentroid.core.types import Floats, Ints
from kentroid.inputs.arrays import UNIT_TOLERANCE
from kentroid.kernels import direct_search
from kentroid.kernels.direct_search import DTYPES, FAILURES
from kentroid.kernels.runtime.threadpool import parallel_for

# Where the general search became quicker, on an AMD Zen 5.
_MAX_ROWS = 4
_MAX_COUNT = 64
_BYTE_NS = 0.025  # to compare a row with one byte of the centres
_MAX_PART_NS = 2_000_000


class DirectSearch:
    """For any centres of one `shape`. It keeps none of their values."""

    def __init__(self, shape: tuple[int, ...], scale: Floats, metric: Metric) -> None:
        k, d = self._shape = shape
        self._scale = scale
        # A centre whose length is this close to 1 is surely used as it is.
        self._unit_tolerance = 0.99 * UNIT_TOLERANCE if metric.normalizes_rows else 0.0
        self._max_rows = 0 if metric.normalizes_rows and (scale != 1).any() else _MAX_ROWS
        self._max_count = min(k, _MAX_COUNT)
        self._sizes = [direct_search.memory_sizes(n, k, d) for n in range(_MAX_ROWS + 1)]
        self._thread_count = functools.cache(thread_count)  # asking each time would take a tenth of a search

    def nearest(self, centers: Any, X: Any, count: Any, n_jobs: int | None) -> tuple[Ints, Floats] | None:
        """Each row's `count` nearest centres and its squared distances to them; or None if the job does not suit.

        Nothing needs to have been validated. Whatever is wrong gives None, and the general search then names it.
        """
        if not (type(X) is type(centers) is np.ndarray and X.ndim == 2 and type(count) is int):
            return None
        n, d = X.shape
        if not (0 < n <= self._max_rows and 0 < count <= self._max_count and X.dtype.kind in "fiu"):
            return None
        if (
            centers.shape != self._shape
            or d != self._shape[1]
            or centers.dtype not in DTYPES
            or not centers.flags.c_contiguous
        ):
            return None
        threads = self._thread_count(n_jobs)
        cost = n * centers.nbytes * _BYTE_NS
        parts = threads + int(cost) // _MAX_PART_NS  # with one each, a thread tends to find its centres in its cache
        shared_size, scratch_bytes = self._sizes[n]
        shared = np.zeros(shared_size, np.int64)
        labels = np.empty((n, count), np.int32)
        squared = np.empty((n, count))
        parallel_for(
            direct_search.nearest_centers,
            threads,
            parts,
            cost,
            scratch_bytes,
            X.astype(np.float64, "C"),
            centers,
            self._scale,
            self._unit_tolerance,
            parts,
            shared,
            labels,
            squared,
        )
        return None if shared.item(FAILURES) else (labels, squared)
