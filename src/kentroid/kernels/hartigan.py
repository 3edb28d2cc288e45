"""Hartigan's method: move one row at a time, whenever that lowers the inertia once both means have followed it.

Moving a row of weight w from cluster A to B saves `w W_A / (W_A - w)` times its squared distance to A's mean, and costs
`w W_B / (W_B + w)` times that to B's. So it can pay even when A is nearer, where Lloyd's algorithm has stopped. Only
each row's runner-up is tried. Hartigan and Wong, "Algorithm AS 136", Applied Statistics 28, 1979.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, read_rows, squared_distance, weight_of
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Bytes, Float64_1D, Float64_2D, Int32_1D

_MIN_CLUSTER_WEIGHT = 1.001  # times the row's own. A row may not leave its cluster empty, or empty but for rounding
_MIN_SAVING = 1e-9  # as a share. Less may be rounding, which could move a row back and forth for ever
# A row stays a candidate while its cost is within `_CLOSE_CALL + _CLOSE_CALL_COLUMNS / d` times its saving. In few
# columns, the ratio changes more when a mean moves. Tuned on benchmarks/search.py.
_CLOSE_CALL = 1.02
_CLOSE_CALL_COLUMNS = 2


class Partition(NamedTuple):
    """The clusters of some rows. Every move keeps all of this up to date."""

    means: Float64_2D  # (k, d)
    weights: Float64_1D  # (k,)
    errors: Float64_1D  # (k,), each cluster's sum of squared distances to its mean
    labels: Int32_1D  # (n,)
    runners_up: Int32_1D  # (n,), the other cluster that each row may move to


@inline_function
def try_moves(
    rows: DenseRows,
    weights: Float64_1D,
    scale: Pointer,
    partition: Partition,
    candidates: Pointer,
    n_candidates: int,
    batch: Pointer,
) -> tuple[int, float]:
    """Move each of the rows `candidates` to its runner-up if that pays. `batch` has room for a batch of rows.

    The rows that came close to moving are left at the front of `candidates`. Returns how many they are, and the fall
    in inertia.
    """
    d = rows.d
    totals = pointer(partition.weights)
    n_close = 0
    gain = 0.0
    for start in range(0, n_candidates, BATCH):
        count = min(BATCH, n_candidates - start)
        read_rows(rows, candidates + start, count, batch)
        for r in range(count):
            i = candidates[start + r]
            old = pointer(partition.labels)[i]
            new = pointer(partition.runners_up)[i]
            weight = weight_of(weights, i)
            if old == new or not (weight > 0 and totals[old] > _MIN_CLUSTER_WEIGHT * weight):
                continue
            row = batch + r * rows.padded
            old_mean = pointer(partition.means) + old * d
            new_mean = pointer(partition.means) + new * d
            old_rate = weight / (totals[old] - weight)
            new_rate = weight / (totals[new] + weight)
            saving = squared_distance(row, old_mean, scale, d) * totals[old] * old_rate
            cost = squared_distance(row, new_mean, scale, d) * totals[new] * new_rate
            candidates[n_close] = i
            n_close += cost < saving * (_CLOSE_CALL + _CLOSE_CALL_COLUMNS / d)
            if cost < saving * (1 - _MIN_SAVING):
                for f in range(d):
                    old_mean[f] -= (row[f] - old_mean[f]) * old_rate
                    new_mean[f] += (row[f] - new_mean[f]) * new_rate
                totals[old] -= weight
                totals[new] += weight
                pointer(partition.errors)[old] = max(pointer(partition.errors)[old] - saving, 0.0)
                pointer(partition.errors)[new] += cost
                pointer(partition.labels)[i] = new
                pointer(partition.runners_up)[i] = old
                gain += saving - cost
    return n_close, gain


@kernel
def quick_transfer(
    scratch: Bytes, rows: DenseRows, weights: Float64_1D, scale: Float64_1D, partition: Partition, candidates: Int32_1D
) -> tuple[int, float]:
    """`try_moves` with the runners-up that are given: Hartigan and Wong's quick-transfer stage."""
    batch = aligned(pointer(scratch), np.float64)
    return try_moves(rows, weights, pointer(scale), partition, pointer(candidates), candidates.size, batch)
