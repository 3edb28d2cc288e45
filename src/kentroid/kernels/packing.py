"""Rows and centres in a tile's precision, with what the rounding cost them.

A packed row stands for `size * stored numbers`. By the triangle inequality, the distance between two packed rows is
off by no more than their two `residual`s. Under 45,000 in length, whole numbers multiply without overflow.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, prefetch_rows, read_rows
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import (
    Any_1D,
    Bytes,
    Float32_1D,
    Float32_2D,
    Float64_2D,
    Int32_1D,
    Int32_2D,
)
from kentroid.kernels.runtime.simd import fma, load, reduce_add, reduce_max, rint, splat, store, vmax
from kentroid.kernels.runtime.tiles import (
    TILE_VARIANTS,
    columns_per_word,
    largest_level,
    store_packed,
)
from kentroid.kernels.runtime.tiles import zero_point as zero_point_of
from kentroid.kernels.screening import EPSILON, Quantization, drift_of, framed

SIZE, SQUARE, RESIDUAL = range(3)  # what is known of a packed row
FLOOR = 1e-12  # a residual that covers whatever underflows


class YinyangCenters(NamedTuple):
    """The centres, ready for a sweep. They sit in slots; `LANES` slots make a panel, and some panels a group."""

    members: Int32_2D  # (groups, slots in each): the centre in each slot, or -1
    panels: Int32_1D  # from its first cache line on: for each panel, its centres' first words, their second words, ...
    facts: Float32_2D  # (3, slots); an empty slot has an infinite square
    starts: Int32_1D  # (slots,), what each sum starts from
    before: Float64_2D  # (k, d), the centres of the last sweep
    drifts: Float32_1D  # (k padded to whole vectors,), how far they have gone since
    groups: Int32_1D  # as long: their groups
    shifts: Float32_1D  # (groups,), the longest drift in each
    widths: Int32_1D  # (groups,), the slots up to the last that is taken
    errors: Float32_1D  # the centres' largest residual, and their largest per unit of length


def scratch_size(padded: int) -> int:
    return 8 * BATCH * padded


@inline_function
def noise(packed: Pointer, d: int) -> float:
    """The rounding error in a squared distance from products, against the sum of the two squared lengths."""
    return (d / 8 + 20 + (0 if largest_level(packed) else d)) * EPSILON


@inline_function
def _size_up(row: Pointer, padded: int, frame: Quantization, top: int) -> tuple[Any, Any]:
    """Overwrite a row with its float32 values in the frame, and return its length and its size when packed."""
    squares = peaks = splat(np.float32(0), 8)
    for f in range(0, padded, 8):
        value = framed(row, pointer(frame.origin), pointer(frame.gain), f)
        squares, peaks = fma(value, value, squares), vmax(abs(value), peaks)
        store(aligned(row, np.float32) + f, value)
    length = math.sqrt(reduce_add(squares))
    return length, max(reduce_max(peaks) * (1 / top), length * (1 / 45_000)) if top else 1.0


@inline_function
def _round(seen: Pointer, padded: int, length: Any, size: Any, out: Pointer) -> tuple[Any, Any, Any]:
    """Store a row, and return its facts. One too short or too long for float32 is stored as zeros."""
    top, zero_point = largest_level(out), zero_point_of(out)
    squares = errors = splat(np.float32(0), 8)
    if not FLOOR / 8 < length < 1e18:
        for f in range(0, padded, 8):
            store_packed(out + f, squares + zero_point)
        return 0.0, 0.0, FLOOR if length < 1 else np.inf
    inverse = np.float32(1) / size
    for f in range(0, padded, 8):
        stored = rint(load(seen + f, 8) * inverse) if top else load(seen + f, 8)
        error = fma(stored, -size, load(seen + f, 8))
        squares, errors = fma(stored, stored, squares), fma(error, error, errors)
        store_packed(out + f, stored + zero_point if zero_point else stored)
    residual = math.sqrt(reduce_add(errors)) * (1 + noise(out, padded)) + 4 * EPSILON * length + FLOOR
    return size, np.float64(reduce_add(squares)) * size * size, residual


@device_function
def pack(
    rows: DenseRows,
    index: Pointer,
    count: int,
    frame: Quantization,
    room: Pointer,
    out: Pointer,
    facts: Pointer,
    step: int,
) -> None:
    """Pack each row `i` of `index[:count]` to line `i` of `out`, and its facts to `facts[i + step * fact]`."""
    padded, at_once = rows.padded, max(min(1024 // rows.padded, BATCH), 1)
    lengths, sizes = stack_array(np.float32, BATCH), stack_array(np.float32, BATCH)
    for start in range(0, count, at_once):
        some = min(at_once, count - start)
        if at_once == 1 or index[count - 1] - index[0] >= count:
            prefetch_rows(rows, index + (start + some), min(at_once, count - start - some))
        read_rows(rows, index + start, some, room)
        for r in range(some):
            lengths[r], sizes[r] = _size_up(room + r * padded, padded, frame, largest_level(out))
        for r in range(some):
            i, seen = index[start + r], aligned(room + r * padded, np.float32)
            size, square, residual = _round(seen, padded, lengths[r], sizes[r], out + i * padded)
            facts[i + SIZE * step], facts[i + SQUARE * step], facts[i + RESIDUAL * step] = size, square, residual


@generic_kernel(TILE_VARIANTS, dot_products=True)
def prepare(
    scratch: Bytes,
    centers: Float64_2D,
    as_rows: DenseRows,
    frame: Quantization,
    plan: YinyangCenters,
    packed: Any_1D,
) -> None:
    """Bring `plan` up to these centres. `packed` has room for one of them."""
    (groups, width), d, padded = plan.members.shape, as_rows.d, as_rows.padded
    line, facts, slots = aligned(pointer(packed), packed), pointer(plan.facts), groups * width
    columns, zero_point = columns_per_word(line), zero_point_of(line)
    words, panels = padded // columns, aligned(pointer(plan.panels), np.int32)
    room, index, found = aligned(pointer(scratch), np.float64), stack_array(np.int32, 16), stack_array(np.float32, 3)
    worst, steepest = 0.0, 0.0
    for slot in range(slots):
        j, group = pointer(plan.members)[slot], slot // width
        if slot % width == 0:
            pointer(plan.shifts)[group], pointer(plan.widths)[group] = 0, 1
        if j < 0:
            facts[SIZE * slots + slot], facts[SQUARE * slots + slot] = 0, np.inf
            continue
        drift = drift_of(pointer(centers) + j * d, pointer(plan.before) + j * d, pointer(frame.scale), d, frame.unit)
        pointer(plan.drifts)[j], pointer(plan.groups)[j], pointer(plan.widths)[group] = drift, group, slot % width + 1
        pointer(plan.shifts)[group] = max(pointer(plan.shifts)[group], drift)
        if drift:
            index[0] = j
            pack(as_rows, index, 1, frame, room, line + -j * padded, found + -j, 1)
            for fact in range(3):
                facts[fact * slots + slot] = found[fact]
            own, source, offset = panels + ((slot & -LANES) * words + (slot & LANES - 1)), aligned(line, np.int32), 0
            for w in range(words):
                own[w * LANES] = source[w] ^ zero_point * 0x01010101
            for f in range(padded if zero_point else 0):
                offset -= zero_point * (int(line[f]) - zero_point)
            pointer(plan.starts)[slot] = offset
        residual, square = facts[RESIDUAL * slots + slot], facts[SQUARE * slots + slot]
        worst = max(worst, residual)
        if residual > 1.01 * FLOOR:
            steepest = max(steepest, (residual - FLOOR) / math.sqrt(square))
    pointer(plan.errors)[0], pointer(plan.errors)[1] = worst, steepest * (1 + 4 * noise(line, d))
