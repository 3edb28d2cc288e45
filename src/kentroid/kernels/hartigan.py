"""Hartigan's moves: one row at a time changes cluster, if that pays once both means have followed it."""

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, read_rows, squared_distance
from kentroid.kernels.runtime.intrinsics import aligned, pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import (
    Bytes,
    Float64_1D,
    Float64_2D,
    Int32_1D,
)


@kernel
def move_rows(
    scratch: Bytes,
    rows: DenseRows,
    weights: Float64_1D,
    scale: Float64_1D,
    means: Float64_2D,
    sizes: Float64_1D,
    todo: Int32_1D,
    labels: Int32_1D,
    runners: Int32_1D,
) -> tuple[int, float]:
    """Offer each row in `todo` to its runner-up, and keep `means`, their `sizes`, `labels` and `runners` up to date.

    Rows that came close stay at the front of `todo`. Return how many, and what the inertia fell by.
    """
    batch, d, size = aligned(pointer(scratch), np.float64), rows.d, pointer(sizes)
    kept, gain = 0, 0.0
    for start in range(0, todo.size, BATCH):
        count = min(BATCH, todo.size - start)
        read_rows(rows, pointer(todo) + start, count, batch)
        for r in range(count):
            i, row = pointer(todo)[start + r], batch + r * rows.padded
            old, new = pointer(labels)[i], pointer(runners)[i]
            weight = pointer(weights)[i] if weights.size else 1.0
            if old == new or not (weight > 0 and size[old] > 1.001 * weight):
                continue
            here, there = pointer(means) + old * d, pointer(means) + new * d
            leaving, joining = weight / (size[old] - weight), weight / (size[new] + weight)
            saved = squared_distance(row, here, pointer(scale), d) * size[old] * leaving
            spent = squared_distance(row, there, pointer(scale), d) * size[new] * joining
            pointer(todo)[kept] = i
            kept += spent < saved * (1.02 + 2 / d)
            if spent < saved * (1 - 1e-9):
                for f in range(d):
                    here[f] -= (row[f] - here[f]) * leaving
                    there[f] += (row[f] - there[f]) * joining
                size[old] -= weight
                size[new] += weight
                pointer(labels)[i], pointer(runners)[i] = new, old
                gain += saved - spent
    return kept, gain


@kernel
def accumulate_utilities(
    labels: Int32_1D, runners: Int32_1D, losses: Float64_1D, uses: Float64_2D, heirs: Int32_1D
) -> None:
    """Add each row's loss to its cluster's place in `uses[0]`, and elect the runner-up that most of its rows have."""
    use, lead, heir = pointer(uses), pointer(uses) + uses.shape[1], pointer(heirs)
    for i in range(losses.size):
        j, runner = pointer(labels)[i], pointer(runners)[i]
        use[j] += pointer(losses)[i]
        heir[j] = heir[j] if lead[j] else runner
        lead[j] += 2 * (heir[j] == runner) - 1
