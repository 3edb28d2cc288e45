"""The leaf that each dense row reaches in a binary tree of centres, going to the nearer centre at each split.

Split s has the centres 2s and 2s + 1, and split 0 is the root. `children[j]` is the split below centre j, or for a leaf
the complement `~label` of its label. The first centre wins a tie.
"""

import numpy as np

from kentroid.kernels.rows import BATCH, PREFETCH_BYTES, DenseRows, open_range, row_of, squared_distance_from
from kentroid.kernels.runtime.intrinsics import pointer, prefetch, stack_array
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Int32_1D
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch

NO_LEAF = -(2**31)  # where a row with no finite distance ends. Its complement is no label


@inline_function
def child_of(children: Int32_1D, split: int, to_first: float, to_second: float) -> int:
    """Where a row goes from a split, given its squared distances."""
    child = pointer(children)[2 * split + (to_second < to_first)]
    return child if min(to_first, to_second) < np.inf else NO_LEAF


@kernel
def descend(
    queue: WorkQueue,
    rows: DenseRows,
    part_size: int,
    centers: Float64_2D,
    scale: Float64_1D,
    children: Int32_1D,
    labels: Int32_1D,
) -> None:
    """Fill `labels` (n,). A batch of rows goes down level by level, so that none waits for its own last decision."""
    d = rows.d
    buffer = thread_scratch(queue, np.float64)
    places = stack_array(np.int32, BATCH)
    pending = stack_array(np.int32, BATCH)
    ahead = max(PREFETCH_BYTES, BATCH * rows.row_stride)
    for part in claim_parts(queue):
        end = min((part + 1) * part_size, rows.n)
        for start in range(part * part_size, end, BATCH):
            count = min(BATCH, end - start)
            batch = open_range(rows, start, count, buffer)
            for r in range(count):
                prefetch(batch.addresses[r] + ahead)
                places[r] = 0
                pending[r] = r
            n_pending = count
            while n_pending:
                n_left = 0
                for position in range(n_pending):
                    r = pending[position]
                    first = pointer(centers) + 2 * places[r] * d
                    to_first = squared_distance_from(row_of(batch, r), first, pointer(scale), d, ahead)
                    to_second = squared_distance_from(row_of(batch, r), first + d, pointer(scale), d, 0)
                    places[r] = child_of(children, places[r], to_first, to_second)
                    pending[n_left] = r
                    n_left += places[r] >= 0
                n_pending = n_left
            for r in range(count):
                pointer(labels)[start + r] = ~places[r]
