"""What all screens share: their output buffers, the constants of their error margins, and argmin by tagging.

A screen finds each row's nearest centre. It rules centres out by cheap arithmetic with a proven error margin, and
leaves what remains in doubt to `rows.squared_distance`. docs/exactness.md derives every margin.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.rows import squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, pointer
from kentroid.kernels.runtime.jit import LANES, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Int32_1D, Int32_2D
from kentroid.kernels.runtime.simd import Vector, bitcast, gather, load, permute, sqrt, vmax, vmin, where

EPSILON = 2.0**-24  # the largest relative error of one rounding to float32
ROUND_UP = 1 + 4 * EPSILON  # a factor that outweighs the rounding of a few operations on positive numbers
ROUND_DOWN = 1 - 4 * EPSILON
TINY = 1e-17  # a distance that covers the squares that underflow in float32
HUGE = 1e18  # a distance whose square still fits float32. No lower bound is larger
TAGGED_INFINITY = 0x7F800000  # the bits of float32 infinity

# Up to this many entries, a table is quicker to search by permuting registers than by one load for each lane.
_MAX_PERMUTED_TABLE = {16: 256, 8: 32, 4: 0}[LANES]


class LabelBuffers(NamedTuple):
    """The output of a screen. Threads fill it in parts of `part_size` rows."""

    part_size: int
    labels: Int32_1D  # (n, padded to a multiple of 64); -1 before the first sweep
    # (2, as long), or empty if not wanted: the rows that changed label, and their old labels. A part's list starts at
    # the position of its first row.
    moves: Int32_2D
    move_counts: Int32_1D  # (parts,)
    work: Float64_2D  # (parts, 3): counts of what was done, whose meaning is the screen's own
    bad_row: Int32_1D  # (1,): -1, or a row that has no finite distance
    runners_up: Int32_1D  # each row's second nearest centre, or one nearly as close. Empty if not wanted
    squared_distances: (
        Float64_1D  # (n,), to the nearest centre. Empty if not wanted; only screens without bounds fill it
    )


@kernel
def total_work(buffers: LabelBuffers) -> tuple[float, float, float]:
    """`buffers.work.sum(axis=0)`, for which NumPy takes as long as a small sweep."""
    first = second = third = 0.0
    for part in range(len(buffers.work)):
        first += buffers.work[part, 0]
        second += buffers.work[part, 1]
        third += buffers.work[part, 2]
    return first, second, third


@inline_function
def record_move(buffers: LabelBuffers, position: int, row: int, old_label: int) -> None:
    moves = pointer(buffers.moves)
    moves[position] = row
    moves[buffers.moves.shape[1] + position] = old_label


@inline_function
def record_moves(buffers: LabelBuffers, position: int, rows: Pointer, old_labels: Pointer, count: int) -> None:
    moves = pointer(buffers.moves) + position
    for m in range(count):
        moves[m] = rows[m]
    for m in range(count):
        moves[buffers.moves.shape[1] + m] = old_labels[m]


@inline_function
def lookup(table: Pointer, k: int, index: Vector) -> Vector:
    """`table[index]`, for a table of `k` 32-bit entries that is padded to whole vectors."""
    if k > _MAX_PERMUTED_TABLE:
        return gather(table, index)
    found = permute(load(table), index)
    for start in range(LANES, k, LANES):
        found = where(index < start, found, permute(load(table + start), index))
    return found


@inline_function
def panel_offset(j: int, length: int) -> int:
    """Where centre `j` starts in panels. A panel interleaves `LANES` centres, so value f is `f * LANES` further."""
    return (j & -LANES) * length + (j & (LANES - 1))


# Floats that are not negative have the same order as their bits. Replacing the lowest bits of each score by the number
# of its centre, its *tag*, lets one integer minimum find both the smallest score and the centre that has it.


@inline_function
def tag_mask(count: int) -> int:
    """The low bits that can number `count` things."""
    mask = 1
    while mask < count - 1:
        mask = 2 * mask + 1
    return mask


@inline_function
def tagged(scores: Vector, tags: Vector, mask: int) -> Vector:
    return (bitcast(scores, np.int32) & ~mask) | tags


@inline_function
def untagged(scores: Vector, mask: int) -> Vector:
    """The scores again, rounded down by at most `2 * mask * EPSILON` of their size."""
    return bitcast(scores & ~mask, np.float32)


@inline_function
def keep_two_smallest(scores: Vector, smallest: Pointer, second_smallest: Pointer, i: int) -> None:
    """Update the vectors `smallest[i]` and `second_smallest[i]`, lane by lane."""
    second_smallest[i] = vmin(vmax(scores, smallest[i]), second_smallest[i])
    smallest[i] = vmin(scores, smallest[i])


@inline_function
def update_drift(center: Pointer, previous: Pointer, scale: Pointer, d: int, unit: float) -> float:
    """An upper bound on how far a centre has moved from `previous`, which is then overwritten by it.

    For a new centre `previous` is NaN, and the drift is `HUGE`.
    """
    drift = sqrt(squared_distance(center, previous, scale, d)) * unit * ROUND_UP
    for f in range(d):
        previous[f] = center[f]
    return drift if drift < HUGE else HUGE
