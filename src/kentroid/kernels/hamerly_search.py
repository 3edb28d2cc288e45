"""The three ways in which `hamerly` finds the two nearest centres of the rows that it must visit.

Each takes a *tile* of rows that has been transposed, so that a vector holds one column of `LANES` rows, and writes a
`NearestTwo`. From cheapest to most precise:

- `search_neighbors` compares a row only with the centres near its old one.
- `search_by_products` compares it with all centres by int16 dot products.
- `search_by_differences` compares it with all centres by float32 differences, which do not suffer from cancellation.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.hamerly_centers import (
    MARGIN,
    MAX_NEIGHBORS,
    RADIUS,
    HamerlyCenters,
    bounds_line,
    center_panels,
    neighbor_panels,
)
from kentroid.kernels.packing import SQUARED_NORM, STEP, PackedCenters, is_packable, residuals_of
from kentroid.kernels.products import ErrorBounds, biased, lower_bound, upper_bound
from kentroid.kernels.quantization import Quantization, quantize, quantize_float32, stays_in_float32
from kentroid.kernels.rows import DenseRows, open_batch, row_of
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, cast_pointer, pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, inline_function
from kentroid.kernels.runtime.loads import load_transposed, load_transposed_float32
from kentroid.kernels.runtime.simd import (
    Vector,
    bitcast,
    convert,
    fma,
    gather,
    iota,
    load,
    reduce_two_smallest,
    rint,
    splat,
    sqrt,
    store,
    transpose,
    vmin,
    where,
)
from kentroid.kernels.runtime.tiles import dot_accumulate, sums_as_float32
from kentroid.kernels.screening import (
    EPSILON,
    HUGE,
    TAGGED_INFINITY,
    keep_two_smallest,
    lookup,
    panel_offset,
    tag_mask,
    tagged,
    untagged,
)

# A tile of rows is compared with `_CENTERS` centres at a time, so that the sums fill half of the vector registers.
_VECTORS = 4 if LANES == 16 else 2
_CENTERS = 4
_SUMS = _VECTORS * _CENTERS
TILE_SIZE = _VECTORS * LANES  # rows
_TILE_STATS = 4 * TILE_SIZE
_NEIGHBOR_ROWS = 8 if LANES == 16 else 4  # rows whose neighbours are compared at a time
_MAX_NARROW_COLUMNS = 12  # up to here, loading four columns at a time is quicker than transposing whole vectors
_LEVEL_NORM = 32_000  # of a row's int16 levels. No level can be larger, so none overflows


class NearestTwo(NamedTuple):
    """For each row of a list: the two centres that seem nearest, and bounds whose difference is at most its gap."""

    nearest: Pointer
    runners_up: Pointer
    upper_bounds: Pointer  # on the distance to `nearest`
    lower_bounds: Pointer  # on the distance to any other centre


@inline_function
def load_tile(rows: DenseRows, index: Pointer, quantization: Quantization, buffer: Pointer, tile: Pointer) -> None:
    """Quantize the rows `index[:LANES]`, and write column f of them to `tile[f * TILE_SIZE:]`.

    Up to `LANES - 1` columns after the last are written too.
    """
    batch = open_batch(rows, index, LANES, buffer)
    in_float32 = stays_in_float32(rows, batch, quantization)
    if rows.d > _MAX_NARROW_COLUMNS:
        block = stack_array(splat(np.float32(0)), LANES)
        for f in range(0, rows.d, LANES):
            if in_float32:
                for r in range(LANES):
                    block[r] = quantize_float32(row_of(batch, r), f, quantization)
            else:
                for r in range(LANES):
                    block[r] = quantize(row_of(batch, r), f, quantization)
            transpose(block)
            for column in range(LANES):
                store(tile + (f + column) * TILE_SIZE, block[column])
        return
    if in_float32:
        shift = pointer(quantization.float32_origin)
        unit = np.float32(quantization.unit)
        for f in range(0, rows.d, 4):
            columns = load_transposed_float32(batch.addresses, 4 * f)
            store(tile + f * TILE_SIZE, (columns[0] - shift[f]) * unit)
            store(tile + (f + 1) * TILE_SIZE, (columns[1] - shift[f + 1]) * unit)
            store(tile + (f + 2) * TILE_SIZE, (columns[2] - shift[f + 2]) * unit)
            store(tile + (f + 3) * TILE_SIZE, (columns[3] - shift[f + 3]) * unit)
        return
    factors = load(batch.factors)
    for f in range(0, rows.d, 4):
        exact = load_transposed(batch.addresses, f * batch.itemsize, batch.dtype_code)
        _store_quantized(exact[0] * factors, f, quantization, tile)
        _store_quantized(exact[1] * factors, f + 1, quantization, tile)
        if f + 2 < rows.d:
            _store_quantized(exact[2] * factors, f + 2, quantization, tile)
            _store_quantized(exact[3] * factors, f + 3, quantization, tile)


@inline_function
def _store_quantized(column: Vector, f: int, quantization: Quantization, tile: Pointer) -> None:
    quantized = (column - pointer(quantization.origin)[f]) * pointer(quantization.gain)[f]
    store(tile + f * TILE_SIZE, convert(quantized, np.float32))


@inline_function
def _store_findings(
    findings: NearestTwo, at: int, nearest: Vector, runners_up: Vector, upper: Vector, lower: Vector
) -> None:
    store(findings.nearest + at, nearest)
    store(findings.runners_up + at, runners_up)
    store(findings.upper_bounds + at, upper)
    store(findings.lower_bounds + at, lower)


@inline_function
def _upper_bound(scores: Vector, mask: int, d: int, margin: Vector) -> Vector:
    """From a tagged sum of `d` squared differences. Tagging lowers it, so only this bound has a term for that."""
    return fma(sqrt(untagged(scores, mask)), 1 + (mask + d + 16) * EPSILON, margin)


@inline_function
def _lower_bound(scores: Vector, mask: int, d: int) -> Vector:
    return vmin(sqrt(untagged(scores, mask)), HUGE) * (1 - (d + 16) * EPSILON)


@inline_function
def search_by_differences(tile: Pointer, centers: HamerlyCenters, findings: NearestTwo, at: int) -> None:
    """Write the findings for a whole tile, from position `at` on."""
    k, d = centers.previous.shape
    mask = tag_mask(k + _CENTERS - 1)
    firsts = stack_array(splat(np.int32(0)), _VECTORS)
    seconds = stack_array(splat(np.int32(0)), _VECTORS)
    sums = stack_array(splat(np.float32(0)), _SUMS)
    for v in range(_VECTORS):
        firsts[v] = seconds[v] = splat(np.int32(TAGGED_INFINITY))
    for j in range(0, k, _CENTERS):
        panel = center_panels(centers) + panel_offset(j, d)
        for c in range(_CENTERS):
            for v in range(_VECTORS):
                differences = load(tile + v * LANES) - panel[c]
                sums[c * _VECTORS + v] = differences * differences
        for f in range(1, d):
            for c in range(_CENTERS):
                for v in range(_VECTORS):
                    differences = load(tile + (f * TILE_SIZE + v * LANES)) - panel[f * LANES + c]
                    sums[c * _VECTORS + v] = fma(differences, differences, sums[c * _VECTORS + v])
        for c in range(_CENTERS):
            for v in range(_VECTORS):
                keep_two_smallest(tagged(sums[c * _VECTORS + v], splat(np.int32(j + c)), mask), firsts, seconds, v)

    for v in range(_VECTORS):
        nearest = vmin(firsts[v] & mask, k - 1)
        upper = _upper_bound(firsts[v], mask, d, lookup(bounds_line(centers, MARGIN), k, nearest))
        lower = _lower_bound(seconds[v], mask, d)
        _store_findings(findings, at + v * LANES, nearest, vmin(seconds[v] & mask, k - 1), upper, lower)


@inline_function
def search_neighbors(
    tile: Pointer,
    old_labels: Pointer,
    centers: HamerlyCenters,
    n_neighbors: int,
    wants_runners_up: bool,
    findings: NearestTwo,
    at: int,
) -> None:
    """Write the findings for `LANES` rows of a tile. Here a vector holds one row's distances to `LANES` neighbours."""
    k, d = centers.previous.shape
    mask = MAX_NEIGHBORS - 1
    firsts = stack_array(splat(np.int32(0)), LANES)
    seconds = stack_array(splat(np.int32(0)), LANES)
    old_scores = stack_array(np.int32, LANES)
    sums = stack_array(splat(np.float32(0)), _NEIGHBOR_ROWS)
    panels = stack_array(tile, _NEIGHBOR_ROWS)
    for top in range(0, LANES, _NEIGHBOR_ROWS):
        for position in range(0, n_neighbors, LANES):
            for r in range(_NEIGHBOR_ROWS):
                sums[r] = splat(np.float32(0))
                panels[r] = neighbor_panels(centers, old_labels[top + r], n_neighbors) + position * d
            for f in range(d):
                for r in range(_NEIGHBOR_ROWS):
                    differences = load(panels[r] + f * LANES) - tile[f * TILE_SIZE + top + r]
                    sums[r] = fma(differences, differences, sums[r])
            for r in range(_NEIGHBOR_ROWS):
                scores = tagged(sums[r], iota() + position, mask)
                if position == 0:
                    firsts[top + r] = scores
                    seconds[top + r] = splat(np.int32(TAGGED_INFINITY))
                    old_scores[top + r] = scores[0]
                else:
                    keep_two_smallest(scores, firsts, seconds, top + r)
    first, second = reduce_two_smallest(firsts, seconds)

    old = load(old_labels)
    nearest = gather(pointer(centers.neighbors), old * MAX_NEIGHBORS + (first & mask))
    runners_up = nearest
    if wants_runners_up:
        runners_up = gather(pointer(centers.neighbors), old * MAX_NEIGHBORS + (second & mask))
    margin = lookup(bounds_line(centers, MARGIN), k, nearest)
    upper = _upper_bound(first, mask, d, margin)
    lower = _lower_bound(second, mask, d)
    # By the triangle inequality, a centre outside the list is no nearer than the list's radius less this distance.
    to_old_center = _upper_bound(load(old_scores), mask, d, margin)
    lower = vmin(lower, lookup(bounds_line(centers, RADIUS), k, old) - to_old_center)
    _store_findings(findings, at, nearest, runners_up, upper, lower)


@inline_function
def transposed_product_error(d: int) -> float:
    """As `packing.product_error`, for rows whose squared norms are added up in a single lane."""
    return (d + 20) * EPSILON


@inline_function
def _pack_tile(tile: Pointer, d: int) -> tuple[Vector, Vector, Vector]:
    """Pack `LANES` rows to int16 in place: word w replaces column w. Returns their statistics, as in `packing`."""
    store(tile + d * TILE_SIZE, splat(np.float32(0)))  # completes the last word if d is odd
    even_squares = odd_squares = splat(np.float32(0))
    for f in range(0, d, 2):
        even = load(tile + f * TILE_SIZE)
        odd = load(tile + (f + 1) * TILE_SIZE)
        even_squares = fma(even, even, even_squares)
        odd_squares = fma(odd, odd, odd_squares)
    norm = sqrt(even_squares + odd_squares)
    in_range = is_packable(norm)
    step = where(in_range, norm, 0) * (1 / _LEVEL_NORM)
    inverse = where(in_range, splat(np.float32(1)) / step, 0)

    even_squares = odd_squares = splat(np.float32(0))
    for f in range(0, d, 2):
        even = where(in_range, rint(load(tile + f * TILE_SIZE) * inverse), 0)
        odd = where(in_range, rint(load(tile + (f + 1) * TILE_SIZE) * inverse), 0)
        even_squares = fma(even, even, even_squares)
        odd_squares = fma(odd, odd, odd_squares)
        words = (convert(even, np.int32) & 0xFFFF) | (convert(odd, np.int32) * 0x10000)
        store(tile + f // 2 * TILE_SIZE, bitcast(words, np.float32))
    # Rounding moves each value by at most half a step.
    residual = residuals_of(norm, step * (0.501 * sqrt(np.float64(d))))
    return step, (even_squares + odd_squares) * step * step, residual


@inline_function
def search_by_products(
    tile: Pointer, k: int, d: int, centers: PackedCenters, errors: ErrorBounds, findings: NearestTwo, at: int
) -> None:
    """Write the findings for a whole tile, which is overwritten. The scores are those of `products`."""
    mask = tag_mask(k + _CENTERS - 1)
    n_words = (d + 1) // 2
    words = cast_pointer(tile, np.int32)
    slots = centers.members.size
    stats = stack_array(np.float32, _TILE_STATS)
    firsts = stack_array(splat(np.int32(0)), _VECTORS)
    seconds = stack_array(splat(np.int32(0)), _VECTORS)
    sums = stack_array(splat(np.int32(0)), _SUMS)
    for v in range(_VECTORS):
        step, squared_norm, residual = _pack_tile(tile + v * LANES, d)
        store(stats + v * LANES, step * -2)
        store(stats + (TILE_SIZE + v * LANES), biased(squared_norm, errors))
        store(stats + (2 * TILE_SIZE + v * LANES), squared_norm)
        store(stats + (3 * TILE_SIZE + v * LANES), residual)
    for v in range(_VECTORS):
        firsts[v] = seconds[v] = splat(np.int32(TAGGED_INFINITY))

    for j in range(0, k, _CENTERS):
        panel = aligned(pointer(centers.panels), np.int16) + 2 * panel_offset(j, n_words)
        for s in range(_SUMS):
            sums[s] = splat(np.int32(0))
        for w in range(n_words):
            for c in range(_CENTERS):
                for v in range(_VECTORS):
                    row_words = load(words + (w * TILE_SIZE + v * LANES))
                    sums[c * _VECTORS + v] = dot_accumulate(
                        sums[c * _VECTORS + v], row_words, panel + 2 * (w * LANES + c)
                    )
        for c in range(_CENTERS):
            center_step = pointer(centers.stats)[STEP * slots + j + c]
            center_square = pointer(centers.stats)[SQUARED_NORM * slots + j + c]
            for v in range(_VECTORS):
                products = sums_as_float32(sums[c * _VECTORS + v], panel) * center_step
                scores = fma(products, load(stats + v * LANES), load(stats + (TILE_SIZE + v * LANES)) + center_square)
                keep_two_smallest(tagged(scores, splat(np.int32(j + c)), mask), firsts, seconds, v)

    for v in range(_VECTORS):
        squared_norm = load(stats + (2 * TILE_SIZE + v * LANES))
        residual = load(stats + (3 * TILE_SIZE + v * LANES))
        upper = upper_bound(firsts[v], mask, squared_norm, residual, errors)
        lower = lower_bound(seconds[v], mask, squared_norm, residual, errors)
        nearest = vmin(firsts[v] & mask, k - 1)
        _store_findings(findings, at + v * LANES, nearest, vmin(seconds[v] & mask, k - 1), upper, lower)
