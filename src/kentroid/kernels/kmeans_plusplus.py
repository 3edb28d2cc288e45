"""The per-row work of greedy k-means++."""

import numpy as np

from kentroid.kernels.runtime.intrinsics import pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, kernel
from kentroid.kernels.runtime.signatures import (
    Float32_1D,
    Float32_2D,
    Float64_1D,
    Int32_1D,
)
from kentroid.kernels.runtime.simd import fma, load, store, vmax

MAX_CANDIDATES = 256


@kernel
def choose_candidates(
    squares: Float32_2D, weights: Float32_1D, closest: Float32_1D, mass: Float64_1D, chosen: Int32_1D
) -> int:
    """Take candidates one by one, each time the one that lowers the error most; return how many were taken.

    `squares` is (rows, candidates in whole vectors). `closest` holds each row's square to its nearest centre so far,
    and `mass` that times its weight. It stops early once the error has halved, as the candidates are then stale.
    """
    n, width = squares.shape
    matrix, near, weight = pointer(squares), pointer(closest), pointer(weights)
    gains, error = stack_array(np.float32, MAX_CANDIDATES), 0.0
    for c in range(width):
        gains[c] = 0
    for i in range(n):
        error += pointer(mass)[i]
        for c in range(0, width, LANES):
            store(gains + c, fma(vmax(near[i] - load(matrix + i * width + c), 0), weight[i], load(gains + c)))
    left = error
    for taken in range(chosen.size):
        best = 0
        for c in range(width):
            if gains[c] > gains[best]:
                best = c
        if taken and not (gains[best] > 1e-6 * error and 2 * left > error):
            return taken
        pointer(chosen)[taken], left = best, left - gains[best]
        for i in range(n):
            old, new = near[i], matrix[i * width + best]
            if new < old:
                near[i], pointer(mass)[i] = new, new * weight[i]
                for c in range(0, width if taken + 1 < chosen.size else 0, LANES):
                    square = load(matrix + i * width + c)
                    store(gains + c, fma(vmax(new - square, 0) - vmax(old - square, 0), weight[i], load(gains + c)))
        gains[best] = -np.inf
    return chosen.size
