"""Kernels that judge a clustering from the squared distances between its rows and its centres.

`count_valleys` projects rows onto the line through two neighbouring centres. It counts a row only if that row, slid
along the line, would lie on the border that the two clusters share. Those rows fill a tube of constant cross-section,
so the counts follow the density itself, and one continuous cloud shows no valley however it is cut.
"""

import math

import numpy as np

from kentroid.core.types import Floats, Singles
from kentroid.kernels.runtime.intrinsics import pointer, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import LANES, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float32_2D, Float64_1D, Float64_2D, Int32_1D
from kentroid.kernels.runtime.simd import fma, gather, iota, load, movemask, reduce_min, splat, store, vmin, where

_BINS = 32  # along the line through a pair, whose centres lie 8 bins to either side of the middle
_WINDOW = 6  # neighbouring bins that are counted together
_WINDOWS = _BINS - _WINDOW + 1
_MIDDLE = _WINDOWS // 2
_TOLERANCE = 1e-4  # a third centre must be nearer by this share, so that rounding cannot make one of the pair a third


def workspace(k: int) -> tuple[Singles, Floats]:
    """The last two arguments of `count_valleys`."""
    return np.zeros((2 * k + 2, k + LANES), np.float32), np.zeros((k, _BINS + 2))


@kernel
def silhouette(
    squares: Float32_2D, labels: Int32_1D, weights: Float64_1D, totals: Float64_2D, variances: Float32_1D
) -> float:
    """The mean silhouette (Rousseeuw, 1987), with root mean square distances in place of mean distances.

    The mean square from a row to a cluster's rows is its square to the centre plus the cluster's variance, so this
    takes O(n k) time. `totals` (2, k) starts at zero, and receives the clusters' weights and variances.
    `variances` (k + LANES,) is scratch, and `squares` is followed by `LANES` readable values.
    """
    n, k = squares.shape
    label = pointer(labels)
    weight = pointer(weights)
    size = pointer(totals)
    variance = pointer(totals) + k
    for x in range(n):
        if weight[x] > 0:
            size[label[x]] += weight[x]
            variance[label[x]] += weight[x] * pointer(squares)[x * k + label[x]]
    whole = 0.0
    for j in range(k):
        whole += size[j]
        variance[j] = variance[j] / size[j] if size[j] > 0 else math.inf
        pointer(variances)[j] = variance[j]

    infinite = splat(np.float32(math.inf))
    total = 0.0
    for x in range(n):
        square = pointer(squares) + x * k
        own = label[x]
        others = size[own] - weight[x]
        if weight[x] == 0 or others <= 1e-9 * size[own]:  # by convention, a row on its own scores 0
            continue
        inside = math.sqrt(max(square[own] + variance[own], 0.0) * size[own] / others)
        least = infinite
        for start in range(0, k, LANES):
            mean_squares = load(square + start) + load(pointer(variances) + start)
            is_other = (iota() < k - start) & (iota() != own - start)
            least = vmin(least, where(is_other, mean_squares, infinite))
        outside = math.sqrt(max(np.float64(reduce_min(least)), 0.0))
        if 0 < outside < math.inf:
            total += weight[x] * (outside - inside) / max(outside, inside)
    return total / whole


@kernel
def leave_one_out(squares: Float32_2D, labels: Int32_1D, weights: Float64_1D, copies: float, sizes: Float64_1D) -> None:
    """Replace each row's square to its own centre by that to the mean of the cluster's other rows.

    A row pulls its centre towards itself. With many columns and few rows, that alone opens a gap around every cluster.
    `sizes` (k,) are the clusters' weights, and a row's `copies` are left out with it.
    """
    n, k = squares.shape
    square = pointer(squares)
    label = pointer(labels)
    weight = pointer(weights)
    size = pointer(sizes)
    for x in range(n):
        others = 1 - copies * weight[x] / size[label[x]]
        if others > 1e-3:
            square[x * k + label[x]] /= others * others


@kernel
def count_valleys(
    squares: Float32_2D,
    labels: Int32_1D,
    weights: Float64_1D,
    noise: Float64_1D,
    between: Float64_2D,
    parents: Int32_1D,
    blurs: Float64_1D,
    counts: Float64_2D,
    table: Float32_2D,
    histograms: Float64_2D,
) -> None:
    """For each cluster i from 1, count rows near its centre, near its parent's, and in the valley between them.

    `counts` (3, k) receives those three, as effective numbers of rows (Kish). `squares` (n, k) has the units of
    `between` (k, k); it and `parents` are followed by `LANES` readable values. A row's position on the line, from 0 at
    centre i to 1 at its parent, is moved by its `noise` times `blurs[i]`.
    """
    n, k = squares.shape
    width = table.shape[1]
    square_between = pointer(between)
    parent = pointer(parents)
    # Sliding a row the whole way from i to its parent adds turns[i, m] to how much farther m is than i.
    turns = pointer(table)
    transposed = turns + k * width
    lengths = transposed + k * width
    halves = lengths + width
    lengths[0] = math.nan  # the root has no parent, and no comparison with NaN holds
    for i in range(1, k):
        length = square_between[i * k + parent[i]]
        for m in range(k):
            turn = square_between[parent[i] * k + m] - square_between[i * k + m] - length
            turns[i * width + m] = turn
            transposed[m * width + i] = turn
        lengths[i] = length
        halves[i] = 0.5 / length

    slides = stack_array(np.float32, LANES)
    limits = stack_array(np.float32, LANES)
    for x in range(n):
        square = pointer(squares) + x * k
        own = pointer(labels)[x]
        weight = pointer(weights)[x]
        for start in range(0, k, LANES):
            # For each pair: how far the row must slide to reach the border, as a share of the line.
            firsts = load(square + start)
            slide = (gather(square, load(parent + start)) - firsts) * load(halves + start)
            limit = firsts - (firsts + load(lengths + start)) * _TOLERANCE
            # For most pairs the row's own centre is nearer to it there, which is cheap to rule out first.
            possible = fma(slide, load(transposed + own * width + start), square[own]) > limit
            pairs = movemask(possible & (iota() < k - start))
            store(limits, limit)
            store(slides, slide)
            while pairs:
                lane = trailing_zeros(pairs)
                pairs &= pairs - 1
                i = start + lane
                nearer = 0
                for m in range(0, k, LANES):
                    slid = fma(load(turns + i * width + m), slides[lane], load(square + m))
                    nearer |= movemask((slid < limits[lane]) & (iota() < k - m))
                place = (1 - slides[lane] + pointer(noise)[x] * pointer(blurs)[i]) * (_BINS / 2)
                if not nearer and 0 <= place < _BINS:
                    histogram = pointer(histograms) + i * (_BINS + 2)
                    histogram[int(place)] += weight
                    histogram[_BINS] += weight
                    histogram[_BINS + 1] += weight * weight

    windows = stack_array(np.float64, _WINDOWS)
    for i in range(1, k):
        histogram = pointer(histograms) + i * (_BINS + 2)
        rows_per_weight = histogram[_BINS] / (histogram[_BINS + 1] + 1e-300)
        for start in range(_WINDOWS):
            count = 0.0
            for b in range(_WINDOW):
                count += histogram[start + b]
            windows[start] = count * rows_per_weight
        valley = windows[_MIDDLE]
        for shift in range(-3, 4):
            valley = min(valley, windows[_MIDDLE + shift])
        near = 0.0
        far = 0.0
        for shift in range(6, 11):
            near = max(near, windows[_MIDDLE - shift])
            far = max(far, windows[_MIDDLE + shift])
        pointer(counts)[i] = near
        pointer(counts)[k + i] = far
        pointer(counts)[2 * k + i] = valley
