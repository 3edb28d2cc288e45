"""Squared distances between packed points as `|x|^2 - 2 x.c + |c|^2`, and what they prove about true distances.

The result is called a *score*. It includes a bias that outweighs its rounding error, and so is never negative.
docs/exactness.md derives the bounds.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.packing import (
    MIN_RESIDUAL,
    RESIDUAL,
    SQUARED_NORM,
    STEP,
    PackedCenters,
    PackedRows,
    count_words,
)
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, prefetch, stack_array
from kentroid.kernels.runtime.jit import LANES, inline_function
from kentroid.kernels.runtime.simd import Vector, fma, load, splat, sqrt, store, vmax, vmin
from kentroid.kernels.runtime.tiles import columns_per_word, dot_accumulate, sums_as_float32
from kentroid.kernels.screening import EPSILON, HUGE, untagged

# A tile is this many rows by one or two panels of centres. Its sums fill half of the vector registers.
TILE_ROWS = 8 if LANES == 16 else 4
_MAX_TILE_SUMS = 2 * TILE_ROWS


class ErrorBounds(NamedTuple):
    """What the centres' packing and the arithmetic can add to a distance. All are float32."""

    rounding: Any  # as `packing.product_error`
    max_residual: Any  # of any centre
    max_residual_share: Any  # of any centre's norm


@inline_function
def error_bounds(centers: PackedCenters, rounding: float) -> ErrorBounds:
    n_parts = centers.residual_bounds.shape[1]
    max_residual = max_share = np.float32(0)
    for part in range(n_parts):
        max_residual = max(max_residual, pointer(centers.residual_bounds)[part])
        max_share = max(max_share, pointer(centers.residual_bounds)[n_parts + part])
    return ErrorBounds(np.float32(rounding), max_residual, max_share)


@inline_function
def biased(squared_norm: Any, errors: ErrorBounds) -> Any:
    """A row's squared norm as it goes into a score."""
    return squared_norm * (np.float32(1) + np.float32(4) * errors.rounding)


@inline_function
def scores_of(
    dots: Vector, steps: Vector, squares: Vector, center_steps: Vector, center_squares: Vector, errors: ErrorBounds
) -> Vector:
    """From the dot products of levels, and the steps and squared norms of the rows and the centres."""
    return fma(dots * (center_steps * -2), steps, fma(squares, biased(np.float32(1), errors), center_squares))


@inline_function
def score_tile(
    rows: PackedRows,
    index: Pointer,
    d: int,
    centers: PackedCenters,
    slot: int,
    n_panels: int,
    errors: ErrorBounds,
    out: Pointer,
    out_stride: int,
) -> None:
    """Score the rows `index[:TILE_ROWS]` against a constant 1 or 2 panels from `slot` on.

    The scores of the r-th row go to `out[r * out_stride:]`.
    """
    score_tile_prefetching(rows, index, d, centers, slot, n_panels, errors, out, out_stride, 0, 0)


@inline_function
def score_tile_prefetching(
    rows: PackedRows,
    index: Pointer,
    d: int,
    centers: PackedCenters,
    slot: int,
    n_panels: int,
    errors: ErrorBounds,
    out: Pointer,
    out_stride: int,
    address: int,
    bytes_per_word: int,
) -> None:
    """`score_tile`, which meanwhile asks for the memory from `address` on, unless `bytes_per_word` is a constant 0."""
    words = count_words(rows.levels, d)
    panels = aligned(pointer(centers.panels), np.int32) + slot * words
    sums = stack_array(splat(np.int32(0)), _MAX_TILE_SUMS)
    levels = stack_array(rows.levels, TILE_ROWS)
    for r in range(TILE_ROWS):
        levels[r] = rows.levels + index[r] * rows.length
        for p in range(n_panels):
            sums[2 * r + p] = load(pointer(centers.initial_sums) + (slot + p * LANES))
    for w in range(words):
        if bytes_per_word:
            prefetch(address + w * bytes_per_word)
        for r in range(TILE_ROWS):
            for p in range(n_panels):
                center_words = load(panels + (p * words + w) * LANES)
                row_word = levels[r] + w * columns_per_word(rows.levels)
                sums[2 * r + p] = dot_accumulate(sums[2 * r + p], center_words, row_word)

    slots = centers.members.size
    center_steps = stack_array(splat(np.float32(0)), 2)
    center_squares = stack_array(splat(np.float32(0)), 2)
    for p in range(n_panels):
        center_steps[p] = load(pointer(centers.stats) + (STEP * slots + slot + p * LANES))
        center_squares[p] = load(pointer(centers.stats) + (SQUARED_NORM * slots + slot + p * LANES))
    for r in range(TILE_ROWS):
        step = splat(rows.stats[STEP * rows.stats_stride + index[r]])
        square = splat(rows.stats[SQUARED_NORM * rows.stats_stride + index[r]])
        for p in range(n_panels):
            dots = sums_as_float32(sums[2 * r + p], rows.levels)
            scores = scores_of(dots, step, square, center_steps[p], center_squares[p], errors)
            store(out + (r * out_stride + p * LANES), scores)


@inline_function
def load_row_stats(rows: PackedRows, start: int) -> tuple[Vector, Vector]:
    """The squared norms and the residuals of `LANES` rows."""
    stats = rows.stats + start
    return load(stats + SQUARED_NORM * rows.stats_stride), load(stats + RESIDUAL * rows.stats_stride)


@inline_function
def _packing_error(distance: Vector, squared_norm: Vector, residual: Vector, errors: ErrorBounds) -> Vector:
    """How far the true distance can be from this `distance` between a packed row and a packed centre.

    The centre's norm is at most the row's plus the distance. That bounds its residual even if a far centre has a
    large one.
    """
    center_residual = vmin((sqrt(squared_norm) + distance) * errors.max_residual_share, errors.max_residual)
    return center_residual + (residual + MIN_RESIDUAL)


@inline_function
def upper_bound(scores: Vector, mask: int, squared_norm: Vector, residual: Vector, errors: ErrorBounds) -> Vector:
    """The most that a true distance can be, given a tagged score and the row's statistics."""
    distance = sqrt(untagged(scores, mask)) * (1 + 4 * errors.rounding + mask * EPSILON)
    return distance + _packing_error(distance, squared_norm, residual, errors)


@inline_function
def lower_bound(scores: Vector, mask: int, squared_norm: Vector, residual: Vector, errors: ErrorBounds) -> Vector:
    """The least that a true distance can be, for any centre with this tagged score or a larger one."""
    squared = untagged(scores, mask) * (1 - 8 * errors.rounding) - squared_norm * (8 * errors.rounding)
    distance = vmin(sqrt(vmax(squared, 0)), HUGE)
    return distance - _packing_error(distance, squared_norm, residual, errors)


@inline_function
def score_limit(distance: Vector, squared_norm: Vector, residual: Vector, errors: ErrorBounds) -> Vector:
    """A score that no centre exceeds if its true distance is at most `distance`."""
    known = distance + (residual + MIN_RESIDUAL)
    center_residual = splat(errors.max_residual)
    share = errors.max_residual_share
    if share < 0.5:
        center_residual = vmin((sqrt(squared_norm) + known) * (share / (1 - share)), center_residual)
    packed_distance = known + center_residual
    return fma(packed_distance * packed_distance, 1 + 4 * errors.rounding, squared_norm * (8 * errors.rounding))
