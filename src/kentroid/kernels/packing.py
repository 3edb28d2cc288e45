"""Packing rows and centres into a tile's precision: symmetric scalar quantization, with one step size for each point.

A packed point stands for `step * levels`, where the levels are the stored numbers. Its `residual` bounds how far that
is from the true point. By the triangle inequality, the distance between two packed points is then wrong by no more
than the sum of their residuals.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.quantization import Quantization, stays_in_float32
from kentroid.kernels.rows import (
    BATCH,
    MAX_LANES,
    DenseRows,
    RowPointer,
    batch_bytes,
    batch_size,
    open_batch,
    prefetch_rows,
    row_of,
)
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, cast_pointer, pointer, prefetch, stack_array
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.loads import load_common_dtype, load_float32
from kentroid.kernels.runtime.signatures import Any_1D, Float32_1D, Float32_2D, Int32_1D
from kentroid.kernels.runtime.simd import (
    Mask,
    Vector,
    convert,
    fma,
    iota,
    load,
    reduce_add_each,
    reduce_max_each,
    rint,
    splat,
    sqrt,
    store,
    vmax,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import TILE_VARIANTS, columns_per_word, largest_level, store_packed, zero_point
from kentroid.kernels.screening import EPSILON, HUGE, panel_offset

N_STATS = 3  # of a packed point
STEP, SQUARED_NORM, RESIDUAL = range(N_STATS)
MIN_RESIDUAL = 1e-12  # covers whatever underflows in float32
_MIN_NORM = MIN_RESIDUAL / 8  # a shorter point is packed as zeros
_MAX_LEVEL_NORM = 45_000  # the dot product of two such vectors of levels fits in int32

_WIDTH = max(LANES, 8)  # columns packed at a time
_VALUES_IN_L1 = 4096  # float32 values that wait between the two passes of `pack_rows`


class PackedRows(NamedTuple):
    """Pointers to packed rows. Row i has `levels[i * length:]` and `stats[i + stats_stride * STEP]`, and so on."""

    levels: Pointer
    length: int  # `packed_length(d)`
    stats: Pointer
    stats_stride: int


class RowCache(NamedTuple):
    """The first rows of a block, kept packed from sweep to sweep. Each array starts at its first cache line."""

    n_rows: int  # a multiple of `MAX_LANES`. The other rows are packed on use
    levels: Any_1D  # (n_rows, packed length)
    stats: Float32_1D  # (3, n_rows)
    is_filled: bool


class PackedCenters(NamedTuple):
    """Centres in *slots*. Each `LANES` slots make a panel, which interleaves their words."""

    members: Int32_1D  # (slots,): the centre in each slot, or -1
    panels: Any_1D  # in the tile's dtype, from its first cache line on
    stats: Float32_2D  # (3, slots). An empty slot has an infinite squared norm
    initial_sums: Int32_1D  # (slots,): cancels the zero point of the rows' levels
    residual_bounds: Float32_2D  # (2, parts): the largest residual, and the largest as a share of its centre's norm


def packed_length(d: int) -> int:
    return d + -d % MAX_LANES


def packing_bytes(padded: int) -> int:
    """The size of the buffer for `pack_rows`."""
    return batch_bytes(padded) + 4 * (max(_VALUES_IN_L1, padded) + 2 * MAX_LANES)


@inline_function
def packed_rows_for(cache: RowCache, first: int, count: int, uncached: PackedRows) -> tuple[PackedRows, bool]:
    """The place for `count` packed rows from `first` on, and whether they are there already."""
    if first + count > cache.n_rows:
        return uncached, False
    levels = aligned(pointer(cache.levels), cache.levels) + first * uncached.length
    stats = aligned(pointer(cache.stats), np.float32) + first
    return PackedRows(levels, uncached.length, stats, cache.n_rows), cache.is_filled


@inline_function
def product_error(levels: Pointer, d: int) -> float:
    """The rounding error in a squared distance between packed points, as a share of the sum of their squared norms."""
    dot_product_roundings = 0 if largest_level(levels) else d  # integer dot products are exact
    return (d / 8 + 20 + dot_product_roundings) * EPSILON


@inline_function
def _quantized(row: RowPointer, f: int, quantization: Quantization, in_float32: bool, next_row: int) -> Vector:
    """The `_WIDTH` columns from `f` on, in float32. Lanes past the last column hold anything."""
    prefetch(next_row + f * row.itemsize)
    if in_float32:
        values = load_float32(row.address + 4 * f, _WIDTH) - load(pointer(quantization.float32_origin) + f, _WIDTH)
        return values * quantization.unit
    prefetch(next_row + (f + 8) * row.itemsize)
    exact = load_common_dtype(row.address + f * row.itemsize, row.dtype_code, _WIDTH) * row.factor
    exact -= load(pointer(quantization.origin) + f, _WIDTH)
    return convert(exact * load(pointer(quantization.gain) + f, _WIDTH), np.float32)


@inline_function
def _quantize(
    row: RowPointer, d: int, quantization: Quantization, in_float32: bool, next_row: int, out: Pointer
) -> tuple[Vector, Vector]:
    """Write a row's quantized float32 values to `out`. Returns each lane's sum of squares and largest magnitude."""
    squares = peaks = splat(np.float32(0), _WIDTH)
    paired = d & -2 * _WIDTH  # two vectors at a time halve the chains of dependent operations
    for f in range(0, paired, 2 * _WIDTH):
        first = _quantized(row, f, quantization, in_float32, next_row)
        second = _quantized(row, f + _WIDTH, quantization, in_float32, next_row)
        squares += fma(first, first, second * second)
        peaks = vmax(vmax(abs(first), abs(second)), peaks)
        store(out + f, first)
        store(out + (f + _WIDTH), second)
    for f in range(paired, d, _WIDTH):
        values = where(iota(_WIDTH) < d - f, _quantized(row, f, quantization, in_float32, next_row), 0)
        squares = fma(values, values, squares)
        peaks = vmax(abs(values), peaks)
        store(out + f, values)
    return squares, peaks


@inline_function
def _round_to_levels(values: Pointer, step: Any, inverse_step: Any, out: Pointer) -> tuple[Vector, Vector]:
    """Store one vector of levels. Returns them, and their rounding errors."""
    exact = load(values, _WIDTH)
    levels = rint(exact * inverse_step) if largest_level(out) else exact
    store_packed(out, levels + zero_point(out) if zero_point(out) else levels)
    return levels, fma(levels, -step, exact)


@inline_function
def _store_levels(values: Pointer, d: int, step: Any, inverse_step: Any, out: Pointer) -> tuple[Vector, Vector]:
    """Round quantized values to levels. Returns, lane by lane, the sums of the squared levels and squared errors."""
    squares = errors = splat(np.float32(0), _WIDTH)
    if not step:
        for f in range(0, d, _WIDTH):
            store_packed(out + f, squares + zero_point(out))
        return squares, errors
    paired = d & -2 * _WIDTH
    for f in range(0, paired, 2 * _WIDTH):
        first, first_error = _round_to_levels(values + f, step, inverse_step, out + f)
        second, second_error = _round_to_levels(values + (f + _WIDTH), step, inverse_step, out + (f + _WIDTH))
        squares += fma(first, first, second * second)
        errors += fma(first_error, first_error, second_error * second_error)
    for f in range(paired, d, _WIDTH):
        levels, error = _round_to_levels(values + f, step, inverse_step, out + f)
        squares = fma(levels, levels, squares)
        errors = fma(error, error, errors)
    return squares, errors


@inline_function
def is_packable(norms: Vector) -> Mask:
    """Whether a point's square is within the range of float32. If it is not, the point is packed as zeros."""
    return (norms > _MIN_NORM) & (norms < HUGE)


@inline_function
def residuals_of(norms: Vector, rounding_errors: Vector) -> Vector:
    """The residuals of points, given bounds on how far rounding to levels has moved those that are packable."""
    residuals = where(is_packable(norms), fma(norms, 4 * EPSILON, rounding_errors), 0) + MIN_RESIDUAL
    return where(norms < HUGE, residuals, np.inf)


@device_function
def pack_rows(
    rows: DenseRows,
    first: int,
    index: Pointer,
    count: int,
    quantization: Quantization,
    buffer: Pointer,
    out: PackedRows,
) -> None:
    """Pack each row `i` of `index[:count]` to position `i - first` of `out`."""
    quantized = aligned(buffer + batch_size(rows), np.float32)
    # Rows are packed several at a time, and their statistics are worked out together, with one row in each lane.
    at_once = max(min(_VALUES_IN_L1 // out.length, _WIDTH), 1)
    zeros = splat(np.float32(0), _WIDTH)
    squares = stack_array(zeros, _WIDTH)
    peaks = stack_array(zeros, _WIDTH)
    errors = stack_array(zeros, _WIDTH)
    for r in range(_WIDTH):
        squares[r] = peaks[r] = errors[r] = zeros
    prefetch_rows(rows, index, min(at_once, count))
    for start in range(0, count, at_once):
        size = min(at_once, count - start)
        batch = open_batch(rows, index + start, size, buffer)
        in_float32 = stays_in_float32(rows, batch, quantization)
        for r in range(size):
            ahead = start + r + at_once
            next_row = rows.address + (index[min(ahead, count - 1)] + max(ahead - count + 1, 0)) * rows.row_stride
            values = quantized + r * out.length
            squares[r], peaks[r] = _quantize(row_of(batch, r), rows.d, quantization, in_float32, next_row, values)

        norms = sqrt(reduce_add_each(squares))
        steps = zeros + 1
        if largest_level(out.levels):
            steps = vmax(reduce_max_each(peaks) * (1 / largest_level(out.levels)), norms * (1 / _MAX_LEVEL_NORM))
        inverse_steps = 1 / steps
        steps = where(is_packable(norms), steps, 0)
        for r in range(size):
            levels = out.levels + (index[start + r] - first) * out.length
            squares[r], errors[r] = _store_levels(
                quantized + r * out.length, rows.d, steps[r], inverse_steps[r], levels
            )

        squared_norms = reduce_add_each(squares) * steps * steps
        residuals = residuals_of(norms, sqrt(reduce_add_each(errors)) * (1 + product_error(out.levels, rows.d)))
        for r in range(size):
            stats = out.stats + (index[start + r] - first)
            stats[STEP * out.stats_stride] = steps[r]
            stats[SQUARED_NORM * out.stats_stride] = squared_norms[r]
            stats[RESIDUAL * out.stats_stride] = residuals[r]


@inline_function
def count_words(levels: Pointer, d: int) -> int:
    return (d + columns_per_word(levels) - 1) // columns_per_word(levels)


@inline_function
def _store_in_panel(levels: Pointer, d: int, packed: PackedCenters, slot: int) -> None:
    """Copy a packed point to its slot. Centres have signed levels, so any zero point is taken out again."""
    words = count_words(levels, d)
    source = cast_pointer(levels, np.int32)
    target = aligned(pointer(packed.panels), np.int32) + panel_offset(slot, words)
    for w in range(words):
        target[w * LANES] = source[w] ^ (zero_point(levels) * 0x01010101)
    level_sum = 0
    if zero_point(levels):
        for f in range(d):
            level_sum += int(levels[f]) - zero_point(levels)
    pointer(packed.initial_sums)[slot] = -zero_point(levels) * level_sum


@generic_kernel(TILE_VARIANTS, dot_products=True)
def pack_centers(
    queue: WorkQueue, centers: DenseRows, quantization: Quantization, drifts: Float32_1D, packed: PackedCenters
) -> None:
    """Bring `packed` up to date. A centre whose drift is 0 is not packed again; with no `drifts`, all are packed."""
    length = centers.d + -centers.d % MAX_LANES
    levels = thread_scratch(queue, packed.panels)
    buffer = aligned(levels + length, np.float64)
    one_center = PackedRows(levels, length, stack_array(np.float32, N_STATS), np.int64(1))  # type: ignore[arg-type]
    index = stack_array(np.int32, BATCH)
    slots = packed.members.size
    n_parts = packed.residual_bounds.shape[1]
    stats = pointer(packed.stats)
    for part in claim_parts(queue):
        max_residual = 0.0
        max_share = 0.0
        for slot in range(slots * part // n_parts, slots * (part + 1) // n_parts):
            j = pointer(packed.members)[slot]
            if j < 0:
                stats[STEP * slots + slot] = 0
                stats[SQUARED_NORM * slots + slot] = np.inf
                continue
            if not drifts.size or pointer(drifts)[j] > 0:
                store(index, splat(np.int32(j)))
                pack_rows(centers, j, index, 1, quantization, buffer, one_center)
                _store_in_panel(levels, centers.d, packed, slot)
                for statistic in range(N_STATS):
                    stats[statistic * slots + slot] = one_center.stats[statistic]
            residual = stats[RESIDUAL * slots + slot]
            max_residual = max(max_residual, residual)
            if residual > np.float32(MIN_RESIDUAL):  # `distance_bounds` adds that much in any case
                max_share = max(max_share, (residual - MIN_RESIDUAL) / sqrt(stats[SQUARED_NORM * slots + slot]))
        pointer(packed.residual_bounds)[part] = max_residual
        pointer(packed.residual_bounds)[n_parts + part] = max_share * (1 + 4 * product_error(levels, centers.d))
