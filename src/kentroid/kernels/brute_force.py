"""Nearest centres by comparing every row with every centre in float64.

This is the definition of a label. It is also the quickest way for a tiny job, because it needs no preparation.
"""

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, read_range, squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Bytes, Float64_1D, Float64_2D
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


@kernel
def assign(scratch: Bytes, rows: DenseRows, centers: Float64_2D, scale: Float64_1D, buffers: LabelBuffers) -> None:
    """Label every row, on one thread. `scratch` has room for a batch."""
    batch = aligned(pointer(scratch), np.float64)
    labels = pointer(buffers.labels)
    for part in range(buffers.move_counts.size):
        begin = part * buffers.part_size
        end = min(begin + buffers.part_size, rows.n)
        n_moved = 0
        for i in range(begin, end):
            if i % BATCH == 0:
                read_range(rows, i, min(BATCH, end - i), batch)
            label, runner_up, squared, _ = two_nearest(batch + i % BATCH * rows.padded, centers, scale)
            if label < 0:
                pointer(buffers.bad_row)[0] = i
            if buffers.runners_up.size:
                pointer(buffers.runners_up)[i] = runner_up
            if buffers.squared_distances.size:
                pointer(buffers.squared_distances)[i] = squared
            if buffers.moves.size and label != labels[i]:
                record_move(buffers, begin + n_moved, i, labels[i])
                n_moved += 1
            labels[i] = label
        pointer(buffers.move_counts)[part] = n_moved
