"""Whole seedings in one call, for rows that fit in the CPU's cache. Python's overhead would otherwise take most of it.

Per-row arrays are padded to whole panels, and the padding has the weight 0.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.panels import PANEL, row_in, tile_squares
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, stack_array
from kentroid.kernels.runtime.jit import device_function, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float32_2D, Float64_1D, Float64_2D, Int32_1D
from kentroid.kernels.runtime.simd import fma, load, reduce_add, splat, store, vmin, where

TILE = 4  # candidates that are measured at once
_MAX_SPLIT_ITERATIONS = 8  # enough to tell a good start from a poor one
_MIN_SPLIT_GAIN = 1e-3  # of the inertia, in an iteration


class Workspace(NamedTuple):
    panels: Float32_1D
    d: int
    weights: Float32_1D  # (n,)
    candidates: Float32_1D  # room for one panel
    table: Float32_2D  # (1 + 2 * TILE, n): each row's squared distance to its nearest centre, then to candidates
    cumulative: Float64_1D  # (n_panels,): the running total of weight times the first of those


@kernel
def greedy_kmeans_plusplus(space: Workspace, uniforms: Float64_2D, chosen: Int32_1D, resume: bool) -> int:
    """Choose rows, each the best of as many candidates as `uniforms` (k, n_trials) has columns.

    With `resume`, they add to the centres whose squared distances are in `space.table[0]`.
    Returns how many were chosen: fewer than k if every row then lies on one of them.
    """
    return _choose(space, pointer(uniforms), uniforms.shape[1], pointer(chosen), chosen.size, resume)


@device_function
def _choose(space: Workspace, uniforms: Pointer, n_trials: int, chosen: Pointer, k: int, resume: bool) -> int:
    n = space.weights.size
    closest = pointer(space.table)
    drawn = stack_array(np.int64, TILE)
    inertias = stack_array(np.float32, TILE)
    if not resume:
        for i in range(0, n, PANEL):
            store(closest + i, splat(np.float32(1), PANEL))  # the first centre is drawn by weight alone
    total = _accumulate(space, closest, closest)

    for c in range(k):
        if not total > 0:
            return c
        least = np.inf
        best = closest
        half = 0  # of the table's rest, to write in. The other half keeps the best candidate so far
        is_first = c == 0 and not resume
        n_candidates = 1 if is_first else n_trials
        for first in range(0, n_candidates, TILE):
            count = min(TILE, n_candidates - first)
            for t in range(TILE):
                trial = first + min(t, count - 1)
                # Stratified: each candidate comes from its own equal share of the total, so no large share is missed.
                drawn[t] = _draw(space, total * (trial + uniforms[c * n_trials + trial]) / n_candidates)
            squares = closest + (1 + half * TILE) * n
            _measure(space, drawn, is_first, squares, inertias)
            previous = least
            for t in range(count):
                if inertias[t] < least:
                    least = inertias[t]
                    chosen[c] = drawn[t]
                    best = squares + t * n
            if least < previous:
                half = 1 - half
        total = _accumulate(space, best, closest)
    return k


@inline_function
def _accumulate(space: Workspace, squares: Pointer, closest: Pointer) -> float:
    """Copy `squares` to `closest`, and add them up by weight."""
    total = 0.0
    for i in range(0, space.weights.size, PANEL):
        values = load(squares + i, PANEL)
        store(closest + i, values)
        total += reduce_add(values * load(pointer(space.weights) + i, PANEL))
        pointer(space.cumulative)[i // PANEL] = total
    return total


@inline_function
def _draw(space: Workspace, position: float) -> int:
    """The row at which the running total passes `position`, or the last row that adds to it."""
    cumulative = pointer(space.cumulative)
    low = 0
    high = space.cumulative.size - 1
    while low < high:
        middle = (low + high) // 2
        if cumulative[middle] > position or cumulative[middle] == cumulative[high]:
            high = middle
        else:
            low = middle + 1
    running = cumulative[low - 1] if low else 0.0
    row = low * PANEL
    for i in range(low * PANEL, (low + 1) * PANEL):
        mass = pointer(space.table)[i] * pointer(space.weights)[i]
        if mass > 0 and running <= position:
            row = i
        running += mass
    return row


@inline_function
def _measure(space: Workspace, drawn: Pointer, is_first: bool, out: Pointer, inertias: Pointer) -> None:
    """For `TILE` candidates: each row's squared distance to its nearest centre if that one is added, and their sum."""
    n = space.weights.size
    d = space.d
    panels = pointer(space.panels)
    candidates = pointer(space.candidates)
    for t in range(TILE):
        for f in range(d):
            candidates[f * PANEL + t] = row_in(panels, d, drawn[t])[f * PANEL]

    zero = splat(np.float32(0), PANEL)
    squares = stack_array(zero, TILE)
    sums = stack_array(zero, TILE)
    for t in range(TILE):
        sums[t] = zero
    for i in range(0, n, PANEL):
        tile_squares(panels + i * d, candidates, d, TILE, squares)
        closest = zero + np.inf if is_first else load(pointer(space.table) + i, PANEL)
        for t in range(TILE):
            nearer = vmin(squares[t], closest)
            store(out + t * n + i, nearer)
            sums[t] = fma(nearer, load(pointer(space.weights) + i, PANEL), sums[t])
    for t in range(TILE):
        inertias[t] = reduce_add(sums[t])


@kernel
def best_split(space: Workspace, uniforms: Float64_2D, best: Float64_2D) -> bool:
    """Run 2-means from a k-means++ start for each row of `uniforms` (n_starts, 2), and write the best centres (2, d).

    Returns whether there are any, which takes two different rows.
    """
    d = space.d
    centers = pointer(space.candidates)  # as the first two rows of a panel
    pair = stack_array(np.int32, 2)
    least = np.inf
    for start in range(uniforms.shape[0]):
        if _choose(space, pointer(uniforms) + 2 * start, 1, pair, 2, False) < 2:
            return False
        for f in range(d):
            for c in range(2):
                centers[f * PANEL + c] = row_in(pointer(space.panels), d, pair[c])[f * PANEL]
        inertia = np.inf
        for _ in range(_MAX_SPLIT_ITERATIONS):
            previous = inertia
            inertia = _two_means_step(space, centers)
            if not inertia < previous * (1 - _MIN_SPLIT_GAIN):
                break
        if inertia < least:
            least = inertia
            for f in range(d):
                for c in range(2):
                    pointer(best)[c * d + f] = centers[f * PANEL + c]
    return least < np.inf


@inline_function
def _two_means_step(space: Workspace, centers: Pointer) -> float:
    """Move both centres to the means of their rows, and return the inertia before that move."""
    n = space.weights.size
    d = space.d
    panels = pointer(space.panels)
    shares = pointer(space.table)  # (2, n): each row's weight in each cluster
    zero = splat(np.float32(0), PANEL)
    squares = stack_array(zero, 2)
    inertia = first_weight = second_weight = zero
    for i in range(0, n, PANEL):
        tile_squares(panels + i * d, centers, d, 2, squares)
        weights = load(pointer(space.weights) + i, PANEL)
        in_second = where(squares[1] < squares[0], weights, zero)
        store(shares + i, weights - in_second)
        store(shares + n + i, in_second)
        first_weight += weights - in_second
        second_weight += in_second
        inertia = fma(vmin(squares[0], squares[1]), weights, inertia)

    if reduce_add(first_weight) > 0 and reduce_add(second_weight) > 0:
        for f in range(d):
            first_sum = second_sum = zero
            for i in range(0, n, PANEL):
                column = load(panels + i * d + f * PANEL, PANEL)
                first_sum = fma(column, load(shares + i, PANEL), first_sum)
                second_sum = fma(column, load(shares + n + i, PANEL), second_sum)
            centers[f * PANEL] = reduce_add(first_sum) / reduce_add(first_weight)
            centers[f * PANEL + 1] = reduce_add(second_sum) / reduce_add(second_weight)
    return reduce_add(inertia)
