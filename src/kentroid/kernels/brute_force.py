"""Nearest centres by comparing every row with every centre in float64.

This is the definition of a label. It is also the quickest way for a tiny job, because it needs no preparation.
"""

import numpy as np

from kentroid.kernels.rows import DenseRows, read_range, squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, stack_array
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Bytes, Float64_1D, Float64_2D
from kentroid.kernels.runtime.simd import Vector, gather, iota, splat, store, vmax, vmin, where
from kentroid.kernels.screening import LabelBuffers, record_move


@inline_function
def two_nearest(row: Pointer, centers: Float64_2D, scale: Float64_1D) -> tuple[int, int, float, float]:
    """The nearest centre (-1 if no distance is finite) and the second nearest, then their squared distances."""
    k, d = centers.shape
    label = -1
    runner_up = 0
    best = np.inf
    second_best = np.inf
    for j in range(k):
        squared = squared_distance(row, pointer(centers) + j * d, pointer(scale), d)
        # Conditional expressions compile to selects. Branches here would be mispredicted often.
        runner_up = label if squared < best else j if squared < second_best else runner_up
        second_best = best if squared < best else squared if squared < second_best else second_best
        label = j if squared < best else label
        best = squared if squared < best else best
    return label, max(runner_up, 0), best, second_best


@inline_function
def _two_nearest_of_eight(batch: Pointer, centers: Float64_2D, scale: Float64_1D) -> tuple[Vector, Vector, Vector]:
    """`two_nearest` for 8 rows of fewer than 8 columns, with one row in each lane, and the same order of additions.

    Returns the labels, the runners-up and the least squared distances.
    """
    k, d = centers.shape
    columns = stack_array(splat(0.0, 8), 8)
    for f in range(d):
        columns[f] = gather(batch + f, iota(8) * 8)
    labels = splat(-1, 8)
    runners_up = splat(0, 8)
    best = second_best = splat(np.inf, 8)
    for j in range(k):
        squared = splat(0.0, 8)
        for f in range(d):
            differences = (columns[f] - pointer(centers)[j * d + f]) * pointer(scale)[f]
            squared += differences * differences
        runners_up = where(squared < best, labels, where(squared < second_best, j, runners_up))
        second_best = where(squared < best, best, vmin(squared, second_best))
        labels = where(squared < best, j, labels)
        best = vmin(squared, best)
    return labels, vmax(runners_up, 0), best


@kernel
def assign(scratch: Bytes, rows: DenseRows, centers: Float64_2D, scale: Float64_1D, buffers: LabelBuffers) -> None:
    """Label every row, on one thread. `scratch` has room for a batch."""
    batch = aligned(pointer(scratch), np.float64)
    nearest = stack_array(np.int64, 8)
    runners_up = stack_array(np.int64, 8)
    squared = stack_array(np.float64, 8)
    labels = pointer(buffers.labels)
    for part in range(buffers.move_counts.size):
        begin = part * buffers.part_size
        end = min(begin + buffers.part_size, rows.n)
        n_moved = 0
        for start in range(begin, end, 8):
            count = min(8, end - start)
            read_range(rows, start, count, batch)
            if rows.d < 8:
                found = _two_nearest_of_eight(batch, centers, scale)
                store(nearest, found[0])
                store(runners_up, found[1])
                store(squared, found[2])
            else:
                for r in range(count):
                    nearest[r], runners_up[r], squared[r], _ = two_nearest(batch + r * rows.padded, centers, scale)
            for r in range(count):
                i = start + r
                if nearest[r] < 0:
                    pointer(buffers.bad_row)[0] = i
                if buffers.runners_up.size:
                    pointer(buffers.runners_up)[i] = runners_up[r]
                if buffers.squared_distances.size:
                    pointer(buffers.squared_distances)[i] = squared[r]
                if buffers.moves.size:
                    record_move(buffers, begin + n_moved, i, labels[i])
                    n_moved += nearest[r] != labels[i]  # otherwise the next row overwrites it, which saves a branch
                labels[i] = nearest[r]
        pointer(buffers.move_counts)[part] = n_moved
