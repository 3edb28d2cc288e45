"""Hartigan and Wong's optimal-transfer stage, for rows that are few enough to keep in float32 panels.

A pass compares each panel of rows with all the means in float32. That only proposes moves: `hartigan.try_moves` decides
them in float64, and the next panel already sees the new means. Per-row arrays are padded to whole panels.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.hartigan import Partition, try_moves
from kentroid.kernels.panels import PANEL, strided_tile_squares
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import BATCH, DenseRows, load_columns, open_range, row_of, weight_of
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, inline_function, kernel
from kentroid.kernels.runtime.signatures import Bytes, Float32_1D, Float64_1D, Float64_2D, Int32_1D
from kentroid.kernels.runtime.simd import (
    Vector,
    compress_store,
    convert,
    fma,
    halves,
    iota,
    load,
    reduce_add,
    splat,
    store,
    vmin,
    where,
)
from kentroid.kernels.screening import HUGE, TAGGED_INFINITY, keep_two_smallest, lookup, tag_mask, tagged, untagged
from kentroid.kernels.sums import add_to

_TILE = 4  # means that a panel is compared with at a time
SQUARE_PARTS = 4  # lanes in which a cluster's squares are summed
_TWO_PANELS = 2 * PANEL


class PanelRows(NamedTuple):
    """The rows, both where they lie and quantized in panels, and working memory for some largest k."""

    rows: DenseRows
    weights: Float64_1D
    quantization: Quantization
    panels: Float32_1D
    relative_weights: Float32_1D  # (n,): the weights over the largest of them
    largest_weight: float
    means: Float32_1D  # (k, d), quantized. Infinite ones fill the last tile
    inverse_weights: Float32_1D  # (k,), padded to whole panels: one over each cluster's relative weight
    sums: Float64_2D  # (k, padded + SQUARE_PARTS): of the rows' offsets from their centre, then of their squares
    scratch: Bytes  # for a batch of rows


@inline_function
def _quantize_center(data: PanelRows, centers: Float64_2D, j: int) -> None:
    d = data.rows.d
    target = pointer(data.means) + j * d
    for f in range(d):
        offset = pointer(centers)[j * d + f] - pointer(data.quantization.origin)[f]
        target[f] = offset * pointer(data.quantization.gain)[f]


@inline_function
def _quantize_cluster(data: PanelRows, partition: Partition, j: int) -> None:
    _quantize_center(data, partition.means, j)
    pointer(data.inverse_weights)[j] = data.largest_weight / pointer(partition.weights)[j]


@inline_function
def _two_nearest_of_panel(data: PanelRows, start: int, k: int, mask: int, out: Pointer) -> None:
    """Write the tagged squared distances from a panel's rows to their nearest and second nearest means, (2, PANEL)."""
    d = data.rows.d
    squares = stack_array(splat(np.float32(0), PANEL), _TILE)
    smallest = stack_array(splat(np.int32(0), PANEL), 2)
    smallest[0] = smallest[1] = splat(np.int32(TAGGED_INFINITY), PANEL)
    for j in range(0, k, _TILE):
        strided_tile_squares(pointer(data.panels) + start * d, pointer(data.means) + j * d, d, 1, d, _TILE, squares)
        for t in range(_TILE):
            keep_two_smallest(tagged(squares[t], splat(np.int32(j + t), PANEL), mask), smallest, smallest + 1, 0)
    store(out, smallest[0])
    store(out + PANEL, smallest[1])


class Assignment(NamedTuple):
    """Each row's two nearest centres in float32."""

    labels: Int32_1D
    runners_up: Int32_1D
    squared: Float32_1D  # the quantized squared distance to the nearest
    losses: Float64_1D  # how much greater the true squared distance to the runner-up is


@kernel
def assign(data: PanelRows, centers: Float64_2D, out: Assignment) -> None:
    """Compare every row with `centers` (k, d)."""
    k, d = centers.shape
    for j in range(k):
        _quantize_center(data, centers, j)
    for i in range(k * d, (k + -k % _TILE) * d):
        pointer(data.means)[i] = np.inf
    mask = tag_mask(k + _TILE - 1)
    squared_unit = 1 / data.quantization.unit / data.quantization.unit
    found = stack_array(np.int32, _TWO_PANELS)
    for start in range(0, data.rows.n, PANEL):
        _two_nearest_of_panel(data, start, k, mask, found)
        first = load(found, PANEL)
        second = load(found + PANEL, PANEL)
        store(pointer(out.labels) + start, vmin(first & mask, k - 1))
        store(pointer(out.runners_up) + start, vmin(second & mask, k - 1))
        squared = vmin(untagged(first, mask), HUGE * HUGE)
        losses = vmin(untagged(second, mask), HUGE * HUGE) - squared
        store(pointer(out.squared) + start, squared)
        store(pointer(out.losses) + start, convert(losses, np.float64) * squared_unit)


@inline_function
def _add_offsets(offsets: Vector, weight: float, count: int, sums: Pointer, scale: Pointer, squares: Vector) -> Vector:
    """Add `count` columns, up to 8, to `sums`. Returns `squares` with theirs added."""
    add_to(sums, offsets, weight, count)
    scaled = offsets * load(scale, 8)
    return fma(scaled, scaled, squares)


@inline_function
def _sum_offsets(data: PanelRows, partition: Partition, d: int) -> None:
    """Add each row to `data.sums` and to its cluster's weight. `d` may be rounded up to a multiple of 4."""
    rows = data.rows
    last = (d - 1) & -8  # the first column of the last vector
    scale = pointer(data.quantization.scale)
    buffer = aligned(pointer(data.scratch), np.float64)
    for start in range(0, rows.n, BATCH):
        count = min(BATCH, rows.n - start)
        batch = open_range(rows, start, count, buffer)
        for r in range(count):
            j = pointer(partition.labels)[start + r]
            weight = weight_of(data.weights, start + r)
            if not weight > 0:  # such a row may be infinitely far
                continue
            row = row_of(batch, r)
            center = pointer(partition.means) + j * rows.d
            sums = pointer(data.sums) + j * (last + 8 + SQUARE_PARTS)
            squares = splat(0.0, 8)
            for f in range(0, last, 8):
                offsets = load_columns(row, f) - load(center + f, 8)
                squares = _add_offsets(offsets, weight, 8, sums + f, scale + f, squares)
            offsets = where(iota(8) < rows.d - last, load_columns(row, last) - load(center + last, 8), 0.0)
            low, high = halves(_add_offsets(offsets, weight, d - last, sums + last, scale + last, squares))
            square_sums = sums + (last + 8)
            store(square_sums, fma(low + high if d > 4 else low, weight, load(square_sums, SQUARE_PARTS)))
            pointer(partition.weights)[j] += weight


@kernel
def start_partition(data: PanelRows, partition: Partition) -> float:
    """Given labels, and `partition.means` somewhere near the clusters, fill in the rest. Returns the inertia."""
    k, d = partition.means.shape
    padded = data.rows.padded
    scale = pointer(data.quantization.scale)
    totals = pointer(partition.weights)
    for j in range(k):
        totals[j] = 0
    for i in range(k * (padded + SQUARE_PARTS)):
        pointer(data.sums)[i] = 0
    if d <= 4:
        _sum_offsets(data, partition, 4)  # a copy of the code with a constant, for speed
    else:
        _sum_offsets(data, partition, d)

    inertia = 0.0
    for j in range(k):
        sums = pointer(data.sums) + j * (padded + SQUARE_PARTS)
        error = reduce_add(load(sums + padded, SQUARE_PARTS))
        for f in range(d if totals[j] > 0 else 0):
            shift = sums[f] / totals[j]
            pointer(partition.means)[j * d + f] += shift
            error -= shift * scale[f] * sums[f] * scale[f]
        pointer(partition.errors)[j] = max(error, 0.0)
        inertia += max(error, 0.0)
        _quantize_cluster(data, partition, j)
    return inertia


@inline_function
def _propose_moves(data: PanelRows, partition: Partition, start: int, mask: int, candidates: Pointer) -> int:
    """List the rows of a panel for which a move seems to pay, and make its target their runner-up."""
    k = len(partition.means)
    found = stack_array(np.int32, _TWO_PANELS)
    _two_nearest_of_panel(data, start, k, mask, found)
    count = 0
    for lane in range(0, PANEL, LANES):
        first = load(found + lane)
        second = load(found + (PANEL + lane))
        labels = load(pointer(partition.labels) + (start + lane))
        is_nearest = (first & mask) == labels
        targets = vmin(where(is_nearest, second, first) & mask, k - 1)
        store(pointer(partition.runners_up) + (start + lane), targets)
        # Hartigan's test for a row whose own mean is the nearest, with both sides multiplied out.
        weights = load(pointer(data.relative_weights) + (start + lane))
        cost = untagged(second, mask) * (1 - weights * lookup(pointer(data.inverse_weights), k, labels))
        saving = untagged(first, mask) * (1 + weights * lookup(pointer(data.inverse_weights), k, targets))
        pays = (~is_nearest | (cost < saving)) & (weights > 0)
        count += compress_store(candidates + count, pays, iota() + (start + lane))
    return count


@kernel
def transfer_pass(data: PanelRows, partition: Partition) -> float:
    """Offer every row one move, after `assign` and `start_partition`. Returns the fall in inertia."""
    mask = tag_mask(len(partition.means) + _TILE - 1)
    batch = aligned(pointer(data.scratch), np.float64)
    scale = pointer(data.quantization.scale)
    candidates = stack_array(np.int32, _TWO_PANELS)
    gain = 0.0
    for start in range(0, data.rows.n, PANEL):
        count = _propose_moves(data, partition, start, mask, candidates)
        n_close, panel_gain = try_moves(data.rows, data.weights, scale, partition, candidates, count, batch)
        gain += panel_gain
        for c in range(n_close):  # every row that moved is among these
            _quantize_cluster(data, partition, pointer(partition.labels)[candidates[c]])
            _quantize_cluster(data, partition, pointer(partition.runners_up)[candidates[c]])
    return gain
