"""Stratified sampling with unequal probabilities, in one pass over the rows.

The probabilities are laid end to end, and one position is drawn within each unit of that line. A row is taken once
for every position that falls on it. This has less variance than independent draws.
"""

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Int32_1D


@kernel
def draw_rows(
    n: int,
    weights: Float64_1D,
    squared: Float64_1D,
    labels: Int32_1D,
    rate: float,
    floors: Float64_1D,
    uniforms: Float64_1D,
    out_rows: Int32_1D,
    out_weights: Float64_1D,
) -> int:
    """Draw each of `n` rows with probability `weight * (rate * squared + floors[label])`, and return how many.

    Empty `weights` stand for ones. If `squared` is empty the probability is `weight * rate`. A row whose probability
    is 1 or more is always taken. `uniforms` are random numbers in [0, 1), which are reused in turn. The rows and their
    inverse-probability weights go to the `out` arrays, until those are full.
    """
    count = 0
    stratum = 0
    position = pointer(uniforms)[0]
    cumulative = 0.0
    for i in range(n):
        weight = pointer(weights)[i] if weights.size else 1.0
        if weight == 0:
            continue
        probability = rate
        if squared.size:
            probability = pointer(squared)[i] * rate + pointer(floors)[pointer(labels)[i]]
        probability *= weight
        if probability < 1:
            cumulative += probability
            if cumulative <= position:
                continue
            times = 0
            while position < cumulative:
                times += 1
                stratum += 1
                position = stratum + pointer(uniforms)[stratum % uniforms.size]
            weight *= times / probability
        if count == out_rows.size:
            break
        pointer(out_rows)[count] = i
        pointer(out_weights)[count] = weight
        count += 1
    return count
