"""How far apart centres are, and whether the rows thin out between them."""

import math

from kentroid.core.types import Floats, Ints, Singles
from kentroid.kernels.jit import kernel
from kentroid.kernels.primitives import pointer

BINS = 32  # along the line through two centres, which lie at a quarter and at three quarters of it
_TUBE = 1.25  # the tube's squared radius, in deviations above the mean for a cluster's own rows
_BORDER = 0.15  # another cluster's row counts if one of the pair is this nearly its nearest, in squared pair distances


@kernel
def spacing(centers: Floats, scale: Floats, out: Floats) -> None:
    """Fill `out` (k, k) with squared distances, infinite from each centre to itself."""
    k, d = centers.shape
    for i in range(k):
        pointer(out)[i * k + i] = math.inf
        for j in range(i):
            square = 0.0
            for f in range(d):
                offset = (pointer(centers)[i * d + f] - pointer(centers)[j * d + f]) * pointer(scale)[f]
                square += offset * offset
            pointer(out)[i * k + j] = pointer(out)[j * k + i] = square


@kernel
def profiles(
    squares: Singles,
    labels: Ints,
    weights: Floats,
    noise: Floats,
    masses: Floats,
    pairs: Ints,
    lengths: Floats,
    blurs: Floats,
    room: Floats,
    out: Floats,
) -> None:
    """Add the rows' weights, and their squares, to a histogram `out` (pairs, 2, BINS) along each pair of centres."""
    n = len(squares)
    for x in range(n):
        own, weight = labels[x], weights[x]
        rest = masses[own] - weight
        squares[x, own] *= (masses[own] / rest) ** 2 if rest > 1e-3 * weight else 1.0
        for p in range(len(pairs)):
            if pairs[p, 0] == own or pairs[p, 1] == own:
                side = int(pairs[p, 1] == own)
                t = (squares[x, pairs[p, 0]] - squares[x, pairs[p, 1]]) / (2 * lengths[p]) + 0.5
                off = squares[x, pairs[p, 0]] / lengths[p] - t * t
                room[p, side, 0] += weight * off
                room[p, side, 1] += weight * off * off
    for p in range(len(pairs)):
        radius = 0.0
        for side in range(2):
            mass = masses[pairs[p, side]]
            mean = room[p, side, 0] / mass
            radius = max(radius, mean + _TUBE * math.sqrt(max(room[p, side, 1] / mass - mean * mean, 0.0)))
        room[p, 0, 0] = radius + 1e-3
    for x in range(n):
        own, weight = labels[x], weights[x]
        for p in range(len(pairs)):
            first, second = squares[x, pairs[p, 0]], squares[x, pairs[p, 1]]
            if min(first, second) - squares[x, own] < _BORDER * lengths[p]:
                t = (first - second) / (2 * lengths[p]) + 0.5
                place = (t + noise[x] * blurs[p] + 0.5) * (BINS / 2)
                if first / lengths[p] - t * t <= room[p, 0, 0] and 0 <= place < BINS:
                    out[p, 0, int(place)] += weight
                    out[p, 1, int(place)] += weight * weight
