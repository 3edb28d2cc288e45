"""The inner step of greedy k-means++: among sampled candidates, choose those that lower the inertia most.

Arthur and Vassilvitskii, "k-means++", SODA 2007, choose one centre from each sample. Here one sample, and one matrix of
distances, serves for several centres, and the candidates' gains are updated after each.
"""

import numpy as np

from kentroid.kernels.runtime.intrinsics import pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float32_2D, Float64_1D, Int32_1D
from kentroid.kernels.runtime.simd import fma, load, store, vmax

MAX_CANDIDATES = 256
_MIN_GAIN = 1e-6  # of the inertia. A smaller gain may be only the rounding of float32 sums
_MIN_REMAINING = 0.5  # of the inertia. Below it, the candidates no longer follow the D^2 distribution


@kernel
def choose_candidates(
    squared: Float32_2D, weights: Float32_1D, closest: Float32_1D, mass: Float64_1D, chosen: Int32_1D
) -> int:
    """Write at least one candidate to `chosen`, best first, and return how many.

    `squared` (n, candidates) has the squared distances to the candidates, whose number is a multiple of `LANES`.
    `closest` (n,) has each row's squared distance to its nearest centre so far, and `mass` that times its weight. Both
    are kept up to date.
    """
    n, n_candidates = squared.shape
    gains = stack_array(np.float32, MAX_CANDIDATES)
    for c in range(n_candidates):
        gains[c] = 0
    inertia = 0.0
    for i in range(n):
        inertia += pointer(mass)[i]
        row = pointer(squared) + i * n_candidates
        for c in range(0, n_candidates, LANES):
            saving = vmax(pointer(closest)[i] - load(row + c), 0)
            store(gains + c, fma(saving, pointer(weights)[i], load(gains + c)))

    remaining = inertia
    for n_chosen in range(chosen.size):
        best = 0
        for c in range(n_candidates):
            if gains[c] > gains[best]:
                best = c
        if n_chosen and not (gains[best] > _MIN_GAIN * inertia and remaining > _MIN_REMAINING * inertia):
            return n_chosen
        pointer(chosen)[n_chosen] = best
        remaining -= gains[best]
        for i in range(n):
            row = pointer(squared) + i * n_candidates
            old = pointer(closest)[i]
            new = row[best]
            if new < old:
                weight = pointer(weights)[i]
                pointer(closest)[i] = new
                pointer(mass)[i] = new * weight
                if n_chosen + 1 < chosen.size:
                    for c in range(0, n_candidates, LANES):
                        change = vmax(new - load(row + c), 0) - vmax(old - load(row + c), 0)
                        store(gains + c, fma(change, weight, load(gains + c)))
        gains[best] = -np.inf
    return chosen.size
