"""What the screens share: the frame in which they round, their records, and per-centre look-ups."""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.rows import squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, pointer
from kentroid.kernels.runtime.jit import LANES, inline_function
from kentroid.kernels.runtime.signatures import (
    Float64_1D,
    Float64_2D,
    Int32_1D,
    Int32_2D,
)
from kentroid.kernels.runtime.simd import Vector, bitcast, convert, gather, load, permute, where

EPSILON = 2.0**-24  # the relative error of one rounding to float32
TINY = 1e-17  # covers squares too small for float32
HUGE = 1e18  # stands in for a distance whose square is too large for it
LAST = 0x7F800000  # infinity, tagged
_PERMUTED = {16: 256, 8: 32, 4: 0}[LANES]  # tables up to this long are quicker to search in registers


class Quantization(NamedTuple):
    """A screen sees `(x - origin) * gain`, where `gain` is each column's `scale` times a power of two, `unit`."""

    origin: Float64_1D  # each (padded,), with zeros after the last column
    scale: Float64_1D
    gain: Float64_1D
    unit: float


class LabelBuffers(NamedTuple):
    """What a sweep leaves behind, in parts of `size` rows."""

    size: int
    labels: Int32_1D  # (n, padded to whole parts of a vector), -1 before the first sweep
    moves: Int32_2D  # (2, as long): in each part, the rows that changed label, and their old labels. May be empty
    counts: Int32_1D  # (parts,), how many
    work: Float64_2D  # (parts, 2), a screen's own count of what it did
    bad_row: Int32_1D  # (1,): -1, or a row with no finite distance
    runners: Int32_1D  # each row's second nearest centre, roughly. Empty unless wanted


@inline_function
def framed(values: Pointer, origin: Pointer, gain: Pointer, f: int) -> Vector:
    """Eight columns of a row, as a screen sees them."""
    return convert((load(values + f, 8) - load(origin + f, 8)) * load(gain + f, 8), np.float32)


@inline_function
def lookup(table: Pointer, k: int, index: Vector) -> Vector:
    """`table[index]`, where the table has `k` entries and is padded to whole vectors."""
    if k > _PERMUTED:
        return gather(table, index)
    found = permute(load(table), index)
    for start in range(LANES, k, LANES):
        found = where(index < start, found, permute(load(table + start), index))
    return found


@inline_function
def note_moves(record: LabelBuffers, place: int, moved: Pointer, olds: Pointer, count: int) -> int:
    """Copy `count` rows and their old labels to the record, from `place` on."""
    for m in range(count):
        pointer(record.moves)[place + m] = moved[m]
    for m in range(count):
        pointer(record.moves)[record.moves.shape[1] + place + m] = olds[m]
    return count


@inline_function
def tag_mask(count: int) -> int:
    """The low bits that can number `count` things."""
    mask = 1
    while mask < count - 1:
        mask += mask + 1
    return mask


@inline_function
def tagged(scores: Vector, tags: Vector, mask: int) -> Vector:
    """Scores as integers in the same order, with their lowest bits replaced, so that the smallest names its centre."""
    return bitcast(scores, np.int32) & ~mask | tags


@inline_function
def untagged(values: Vector, mask: int) -> Vector:
    return bitcast(values & ~mask, np.float32)


@inline_function
def drift_of(center: Pointer, before: Pointer, scale: Pointer, d: int, unit: float) -> float:
    """How far a centre has gone, rounded up, and note where it is now. A new centre, NaN before, has gone far."""
    drift = math.sqrt(squared_distance(center, before, scale, d)) * unit * (1 + 4 * EPSILON)
    for f in range(d):
        before[f] = center[f]
    return drift if drift < HUGE else HUGE
