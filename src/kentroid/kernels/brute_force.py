"""Nearest centres by float64 alone: the definition of a label, and the quickest way for a tiny job."""

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, read_range, squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import (
    Bytes,
    Float64_1D,
    Float64_2D,
)
from kentroid.kernels.screening import LabelBuffers


@inline_function
def two_nearest(row: Pointer, centers: Float64_2D, scale: Float64_1D) -> tuple[int, int, float, float]:
    """The nearest centre (-1 if no distance is finite) and the next, then their squared distances."""
    k, d = centers.shape
    label, runner, first, second = -1, 0, np.inf, np.inf
    for j in range(k):
        squared = squared_distance(row, pointer(centers) + j * d, pointer(scale), d)
        runner = label if squared < first else j if squared < second else runner
        second = first if squared < first else squared if squared < second else second
        label, first = j if squared < first else label, squared if squared < first else first
    return label, max(runner, 0), first, second


@kernel
def assign(scratch: Bytes, rows: DenseRows, centers: Float64_2D, scale: Float64_1D, record: LabelBuffers) -> None:
    batch, labels, moves = aligned(pointer(scratch), np.float64), pointer(record.labels), pointer(record.moves)
    for part in range(record.counts.size):
        begin, end, moved = part * record.size, min(rows.n, (part + 1) * record.size), 0
        for i in range(begin, end):
            if i % BATCH == 0:
                read_range(rows, i, min(BATCH, end - i), batch)
            label, runner, _, _ = two_nearest(batch + i % BATCH * rows.padded, centers, scale)
            if label < 0:
                pointer(record.bad_row)[0] = i
            if record.runners.size:
                pointer(record.runners)[i] = runner
            if record.moves.size and label != labels[i]:
                moves[begin + moved], moves[record.moves.shape[1] + begin + moved] = i, labels[i]
                moved += 1
            labels[i] = label
        pointer(record.counts)[part] = moved
