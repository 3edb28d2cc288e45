"""Whether the rows thin out between each centre and its nearest.

The rows that count for a pair are those that would lie on its common border if slid along the line through it. They
fill a tube of constant width, so one continuous cloud shows no valley along that line.
"""

import math

import numpy as np

from kentroid.core.types import Floats, Ints, Singles
from kentroid.kernels.runtime.intrinsics import pointer, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import LANES, kernel
from kentroid.kernels.runtime.signatures import (
    Float32_2D,
    Float64_1D,
    Float64_2D,
    Int32_1D,
)
from kentroid.kernels.runtime.simd import fma, gather, iota, load, movemask, store

_BINS = 32  # along the line through a pair, whose centres lie 8 bins to either side of the middle
_WINDOW = 6  # bins counted together
_WINDOWS = _BINS - _WINDOW + 1
_MIDDLE = _WINDOWS // 2
_TALLY = _BINS + 2  # a pair's bins, then the sum of its rows' weights and of their squares
_SLIGHT = 1.05  # the root of how much fuller a peak may be by mere unevenness, however many rows there are
_HAIR = 1e-4  # a third centre must be nearer by this share, so that rounding cannot make one of the pair a third


def room(k: int) -> tuple[Ints, Singles, Floats]:
    """The last three arguments of `valleys`."""
    return np.zeros(k + LANES, np.int32), np.zeros((2 * k + 3, k + LANES), np.float32), np.zeros((k, _TALLY))


@kernel
def step_back(squares: Float32_2D, labels: Int32_1D, weights: Float64_1D, copies: float, sizes: Float64_1D) -> None:
    """Make each row's square to its own centre what it would be had the row not pulled that centre towards itself.

    With many columns and few rows, that pull alone opens a gap around every cluster. `sizes` (k,) starts at zero.
    """
    n, k = squares.shape
    square, label, weight, size = pointer(squares), pointer(labels), pointer(weights), pointer(sizes)
    for x in range(n):
        size[label[x]] += weight[x]
    for x in range(n):
        others = 1 - copies * weight[x] / size[label[x]]
        if others > 1e-3:
            square[x * k + label[x]] /= others * others


@kernel
def valleys(
    squares: Float32_2D,
    labels: Int32_1D,
    weights: Float64_1D,
    copies: float,
    noise: Float64_1D,
    centers: Float64_2D,
    steps: Float64_1D,
    apart: Float64_2D,
    depths: Float64_1D,
    partners: Int32_1D,
    table: Float32_2D,
    tallies: Float64_2D,
) -> None:
    """Lower each cluster's `depths` to that of its shallowest valley, in standard errors.

    `squares` (n, k) has the units of `apart`, and `LANES` values after its end. Rows are blurred by `noise` times
    their columns' `steps`, so that rounding opens no gaps. Every `copies` rows are the evidence of one.
    """
    (n, k), d, width = squares.shape, centers.shape[1], table.shape[1]
    between, center, partner, depth = pointer(apart), pointer(centers), pointer(partners), pointer(depths)
    # Sliding a row the whole way from i to its partner adds turns[i, m] to how much farther m is than i.
    turns, transposed = pointer(table), pointer(table) + k * width
    lengths, halves, blurs = transposed + k * width, transposed + (k + 1) * width, transposed + (k + 2) * width
    for i in range(k):
        j = 0 if i else 1
        for m in range(k):
            if m != i and between[i * k + m] < between[i * k + j]:
                j = m
        partner[i], length, blur = j, between[i * k + j], 0.0
        for m in range(k):
            turns[i * width + m] = transposed[m * width + i] = between[j * k + m] - between[i * k + m] - length
        for f in range(d):
            step = (center[i * d + f] - center[j * d + f]) * pointer(steps)[f] / length
            blur += step * step
        lengths[i] = math.nan if j < i and partner[j] == i else length  # no row counts for a pair's second copy
        halves[i], blurs[i] = 0.5 / length, math.sqrt(blur)

    slides, limits = stack_array(np.float32, LANES), stack_array(np.float32, LANES)
    for x in range(n):
        square, own, weight = pointer(squares) + x * k, pointer(labels)[x], pointer(weights)[x]
        for start in range(0, k, LANES):
            firsts = load(square + start)
            slide = (gather(square, load(partner + start)) - firsts) * load(halves + start)
            limit = firsts - (firsts + load(lengths + start)) * _HAIR
            may = fma(slide, load(transposed + own * width + start), square[own]) > limit  # most fail on their own
            pairs = movemask(may & (iota() < k - start))
            store(limits, limit)
            store(slides, slide)
            while pairs:
                lane = trailing_zeros(pairs)
                pairs &= pairs - 1
                i, nearer = start + lane, 0
                for m in range(0, k, LANES):
                    slid = fma(load(turns + i * width + m), slides[lane], load(square + m))
                    nearer |= movemask((slid < limits[lane]) & (iota() < k - m))
                place = (1 - slides[lane] + pointer(noise)[x] * blurs[i]) * (_BINS / 2)
                if not nearer and 0 <= place < _BINS:
                    tally = pointer(tallies) + i * _TALLY
                    tally[int(place)] += weight
                    tally[_BINS] += weight
                    tally[_BINS + 1] += weight * weight

    roots = stack_array(np.float64, _WINDOWS)
    for i in range(k):
        if math.isnan(lengths[i]):
            continue
        tally = pointer(tallies) + i * _TALLY
        for start in range(_WINDOWS):
            count = 0.0
            for b in range(_WINDOW):
                count += tally[start + b]
            count *= tally[_BINS] / (copies * tally[_BINS + 1] + 1e-300)
            roots[start] = math.sqrt(2 * count + 0.75)  # by chance, two of these differ by about 1
        valley, near, far = roots[_MIDDLE], 0.0, 0.0
        for shift in range(-3, 4):
            valley = min(valley, roots[_MIDDLE + shift])
        valley *= _SLIGHT
        for shift in range(6, 11):
            near, far = max(near, roots[_MIDDLE - shift]), max(far, roots[_MIDDLE + shift])
        depth[i], depth[partner[i]] = min(depth[i], near - valley), min(depth[partner[i]], far - valley)
