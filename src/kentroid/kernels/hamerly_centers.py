"""The centres as `hamerly` needs them: in float32 panels, with what their moves cost each cluster's gaps.

When centres move, a row's gap falls by at most its own centre's drift plus another's (Hamerly, 2010). A centre that is
far from the whole cluster cannot close a gap however it moves, so a drift elsewhere costs the cluster nothing. To know
what is far, each cluster keeps a *span*: an upper bound, over its rows, on `2 * distance + gap`.

With many centres, each also gets a list of its nearest neighbours. A row that is close to its centre need be compared
only with those, as in the Exponion algorithm (Newling and Fleuret, "Fast k-means with accurate bounds", ICML 2016).
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.quantization import Quantization
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, popcount, stack_array
from kentroid.kernels.runtime.jit import LANES, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float32_2D, Float64_2D, Int32_2D
from kentroid.kernels.runtime.simd import (
    Vector,
    compress_store,
    fma,
    iota,
    load,
    movemask,
    reduce_max,
    reduce_min,
    splat,
    sqrt,
    store,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.screening import EPSILON, HUGE, ROUND_UP, TINY, panel_offset, update_drift

# The lines of `HamerlyCenters.bounds`, all in quantized units.
GAP_LOSS = 0  # what this sweep takes from each gap in the cluster
SPAN = 1
MARGIN = 2  # covers rounding the centre, and rows near it, to float32
RADIUS = 3  # any centre that is not among the neighbours is at least this far
DRIFT = 4
SEPARATION = 5  # working space: lower bounds on the distances from one centre to all the others
BOUNDS = 6

MAX_NEIGHBORS = 64
_NEIGHBOR_ROOM = MAX_NEIGHBORS + 2 * LANES  # for vectors to overshoot
_MAX_MARGIN = 1e10  # a centre with a larger one is so far out that its squares may overflow
_MAX_RADIUS_STEPS = 40  # of bisection. Ties can make the wanted count impossible to meet
_RADIUS_GROWTH = 1.2
_MIN_FILL = 7 / 8  # of a list of neighbours, at which the search for a radius stops


class HamerlyCenters(NamedTuple):
    previous: Float64_2D  # (k, d): the centres of the last sweep
    bounds: Float32_2D  # (BOUNDS, k padded to whole vectors)
    # From its first cache line on: all the centres, then the neighbours of each. Infinity fills the unused places.
    panels: Float32_1D
    neighbors: Int32_2D  # (k, MAX_NEIGHBORS), each list starting with the centre itself. May be empty


@inline_function
def bounds_line(centers: HamerlyCenters, line: int) -> Pointer:
    return pointer(centers.bounds) + line * centers.bounds.shape[1]


@inline_function
def center_panels(centers: HamerlyCenters) -> Pointer:
    return aligned(pointer(centers.panels), np.float32)


@inline_function
def neighbor_panels(centers: HamerlyCenters, j: int, n_neighbors: int) -> Pointer:
    return center_panels(centers) + (centers.bounds.shape[1] + j * n_neighbors) * centers.previous.shape[1]


@inline_function
def _find_radius(separations: Pointer, k: int, wanted: int, radius: np.float32) -> float:
    """A radius with slightly fewer than `wanted` of the `separations` inside, by bisection from a guess."""
    if not 0 < radius < HUGE / 2:
        nearest = splat(np.float32(HUGE))
        for start in range(0, k, LANES):
            nearest = vmin(load(separations + start), nearest)
        radius = reduce_max(nearest)
    low = 0.0
    high = np.inf
    for _ in range(_MAX_RADIUS_STEPS):
        inside = 0
        for start in range(0, k, LANES):
            inside += popcount(movemask(load(separations + start) < radius))
        if inside >= wanted:
            high = radius  # type: ignore[assignment]
        else:
            low = radius  # type: ignore[assignment]
            if inside >= _MIN_FILL * (wanted - 1):
                break
        radius = np.float32((low + high) / 2 if high < np.inf else _RADIUS_GROWTH * low)
    return low


@inline_function
def _list_neighbors(centers: HamerlyCenters, j: int, n_neighbors: int) -> None:
    """Fill centre j's list and panels of neighbours, from its `SEPARATION`s."""
    k, d = centers.previous.shape
    separations = bounds_line(centers, SEPARATION)
    separations[j] = np.inf
    radius = _find_radius(separations, k, n_neighbors, bounds_line(centers, RADIUS)[j])

    found = stack_array(np.int32, _NEIGHBOR_ROOM)
    found[0] = j
    n_found = 1
    nearest_outside = splat(np.float32(HUGE))
    for start in range(0, k, LANES):
        inside = load(separations + start) < radius
        n_found += compress_store(found + n_found, inside, iota() + start)
        nearest_outside = vmin(where(inside, HUGE, load(separations + start)), nearest_outside)
    bounds_line(centers, RADIUS)[j] = reduce_min(nearest_outside)

    for position in range(n_neighbors):
        neighbor = found[position] if position < n_found else j
        pointer(centers.neighbors)[j * MAX_NEIGHBORS + position] = neighbor
        source = center_panels(centers) + panel_offset(neighbor, d)
        target = neighbor_panels(centers, j, n_neighbors) + panel_offset(position, d)
        for f in range(d):
            target[f * LANES] = source[f * LANES] if position < n_found else np.inf


@inline_function
def _separations(centers: HamerlyCenters, j: int, start: int) -> Vector:
    """Lower bounds on the distances from centre `j` to the centres from `start` on."""
    d = centers.previous.shape[1]
    margin = bounds_line(centers, MARGIN)[j]
    squares = splat(np.float32(0))
    if not margin < _MAX_MARGIN:
        return squares
    own = center_panels(centers) + panel_offset(j, d)
    others = center_panels(centers) + start * d
    for f in range(d):
        differences = load(others + f * LANES) - own[f * LANES]
        squares = fma(differences, differences, squares)
    return vmax(vmin(sqrt(squares), HUGE) * (1 - (d + 8) * EPSILON) - margin, 0)


@inline_function
def _bound_gap_loss(centers: HamerlyCenters, j: int, keep_separations: bool) -> None:
    """Set cluster j's `GAP_LOSS`, and its `SPAN` after that loss."""
    k = len(centers.previous)
    drifts = bounds_line(centers, DRIFT)
    span = bounds_line(centers, SPAN)[j]
    new_span = (span + 2.0 * drifts[j]) * ROUND_UP
    losses = splat(np.float32(0))
    for start in range(0, k, LANES):
        other_drifts = load(drifts + start)
        any_moved = drifts[j] > 0 or movemask(other_drifts > 0) != 0
        if keep_separations or (span > 0 and any_moved):
            exists = iota() < k - start
            separations = _separations(centers, j, start)
            store(bounds_line(centers, SEPARATION) + start, where(exists, separations, np.inf))
            loss = vmin(other_drifts + drifts[j], new_span - separations)
            losses = vmax(where(exists & (iota() != j - start), loss, 0), losses)
    largest_loss = reduce_max(losses) * ROUND_UP
    if largest_loss < span:
        bounds_line(centers, GAP_LOSS)[j] = largest_loss
        bounds_line(centers, SPAN)[j] = (new_span - largest_loss) * ROUND_UP
    else:  # no gap survives, so every row will be visited and will raise the span again
        bounds_line(centers, GAP_LOSS)[j] = np.inf
        bounds_line(centers, SPAN)[j] = 0


@kernel
def prepare(
    exact_centers: Float64_2D, quantization: Quantization, centers: HamerlyCenters, n_neighbors: int, has_gaps: bool
) -> None:
    """Bring `centers` up to date with `exact_centers` (k, d), with lists of `n_neighbors`, which may be 0."""
    k, d = exact_centers.shape
    origin = pointer(quantization.origin)
    gain = pointer(quantization.gain)
    for j in range(centers.bounds.shape[1]):
        center = pointer(exact_centers) + j * d
        target = center_panels(centers) + panel_offset(j, d)
        squared_norm = 0.0
        for f in range(d):
            value = (center[f] - origin[f]) * gain[f] if j < k else np.inf
            target[f * LANES] = value
            squared_norm += value * value
        if j < k:
            previous = pointer(centers.previous) + j * d
            bounds_line(centers, MARGIN)[j] = min(8 * EPSILON * sqrt(squared_norm) + TINY, HUGE)
            drift = update_drift(center, previous, pointer(quantization.scale), d, quantization.unit)
            bounds_line(centers, DRIFT)[j] = drift
    if not has_gaps:
        return
    for j in range(k):
        _bound_gap_loss(centers, j, n_neighbors > 0)
        if n_neighbors:
            _list_neighbors(centers, j, n_neighbors)
