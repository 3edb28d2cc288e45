"""What the screens share: the frame in which they round, their records, and per-centre look-ups."""

import math
from typing import NamedTuple

import numpy as np

from kentroid.core.types import Floats, Ints
from kentroid.kernels.jit import LANES, inlined
from kentroid.kernels.primitives import Pointer, pointer
from kentroid.kernels.rows import exact
from kentroid.kernels.simd import Vector, convert, gather, load, pick_lanes, reinterpret, where

EPSILON = 2.0**-24  # the relative error of one rounding to float32
TINY = 1e-17  # covers squares too small for float32
HUGE = 1e18  # stands in for a distance whose square is too large for it
LAST = 0x7F800000  # infinity, tagged
_PERMUTED = {16: 256, 8: 32, 4: 0}[LANES]  # tables up to this long are quicker to search in registers


class Frame(NamedTuple):
    """A screen sees `(x - origin) * gain`, where `gain` is each column's `scale` times a power of two, `unit`."""

    origin: Floats  # each (padded,), with zeros after the last column
    scale: Floats
    gain: Floats
    unit: float


class Record(NamedTuple):
    """What a sweep leaves behind, in parts of `size` rows."""

    size: int
    labels: Ints  # (n, padded to whole parts of a vector), -1 before the first sweep
    moves: Ints  # (2, as long): in each part, the rows that changed label, and their old labels. May be empty
    counts: Ints  # (parts,), how many
    work: Floats  # (parts, 2), a screen's own count of what it did
    broken: Ints  # (1,): -1, or a row with no finite distance
    runners: Ints  # each row's second nearest centre, roughly. Empty unless wanted


@inlined
def framed(values: Pointer, origin: Pointer, gain: Pointer, f: int) -> Vector:
    """Eight columns of a row, as a screen sees them."""
    return convert((load(values + f, 8) - load(origin + f, 8)) * load(gain + f, 8), np.float32)


@inlined
def lookup(table: Pointer, k: int, index: Vector) -> Vector:
    """`table[index]`, where the table has `k` entries and is padded to whole vectors."""
    if k > _PERMUTED:
        return gather(table, index)
    found = pick_lanes(load(table), index)
    for start in range(LANES, k, LANES):
        found = where(index < start, found, pick_lanes(load(table + start), index))
    return found


@inlined
def note_moves(record: Record, place: int, moved: Pointer, olds: Pointer, count: int) -> int:
    """Copy `count` rows and their old labels to the record, from `place` on."""
    for m in range(count):
        pointer(record.moves)[place + m] = moved[m]
    for m in range(count):
        pointer(record.moves)[record.moves.shape[1] + place + m] = olds[m]
    return count


@inlined
def tag_mask(count: int) -> int:
    """The low bits that can number `count` things."""
    mask = 1
    while mask < count - 1:
        mask += mask + 1
    return mask


@inlined
def tagged(scores: Vector, tags: Vector, mask: int) -> Vector:
    """Scores as integers in the same order, with their lowest bits replaced, so that the smallest names its centre."""
    return reinterpret(scores, np.int32) & ~mask | tags


@inlined
def untagged(values: Vector, mask: int) -> Vector:
    return reinterpret(values & ~mask, np.float32)


@inlined
def drift_of(center: Pointer, before: Pointer, scale: Pointer, d: int, unit: float) -> float:
    """How far a centre has gone, rounded up, and note where it is now. A new centre, NaN before, has gone far."""
    drift = math.sqrt(exact(center, before, scale, d)) * unit * (1 + 4 * EPSILON)
    for f in range(d):
        before[f] = center[f]
    return drift if drift < HUGE else HUGE
