"""The arithmetic on centres between two sweeps. It reads no rows.

In NumPy it takes a dozen calls, which on small data cost more than the sweep itself.
"""

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D
from kentroid.kernels.runtime.simd import fma, load, reduce_add, splat


@kernel
def means(
    sums: Float64_2D, counts: Float64_1D, weights: Float64_1D, origin: Float64_1D, centers: Float64_2D, out: Float64_2D
) -> None:
    """Fill `out` (k, d) with `sums / weights + origin`. A cluster whose count is 0 gets its row of `centers`."""
    k, d = sums.shape
    for j in range(k):
        mean = pointer(out) + j * d
        if pointer(counts)[j] > 0:
            weight = pointer(weights)[j]
            for f in range(d):
                mean[f] = pointer(sums)[j * d + f] / weight + pointer(origin)[f]
        else:
            for f in range(d):
                mean[f] = pointer(centers)[j * d + f]


@kernel
def squared_shifts(
    centers: Float64_2D, moved: Float64_2D, scale: Float64_1D, weights: Float64_1D
) -> tuple[float, float]:
    """The sum of the squared shifts from `centers` to `moved` (k, d): weighted by cluster, and unweighted."""
    k, d = centers.shape
    weighted = 0.0
    unweighted = 0.0
    for j in range(k):
        old = pointer(centers) + j * d
        new = pointer(moved) + j * d
        lanes = splat(0.0, 8)
        for f in range(0, d - 7, 8):
            shifts = (load(new + f, 8) - load(old + f, 8)) * load(pointer(scale) + f, 8)
            lanes = fma(shifts, shifts, lanes)
        squared = reduce_add(lanes)
        for f in range(d & -8, d):
            shift = (new[f] - old[f]) * pointer(scale)[f]
            squared += shift * shift
        weighted += squared * pointer(weights)[j]
        unweighted += squared
    return weighted, unweighted


@kernel
def extrapolate(centers: Float64_2D, means: Float64_2D, factor: float, out: Float64_2D) -> None:
    """Fill `out` with `centers + factor * (means - centers)`, all (k, d)."""
    for i in range(out.size):
        pointer(out)[i] = pointer(means)[i] + (pointer(means)[i] - pointer(centers)[i]) * (factor - 1)


@kernel
def errors(
    sums: Float64_2D,
    weights: Float64_1D,
    squared_norms: Float64_1D,
    centers: Float64_2D,
    origin: Float64_1D,
    scale: Float64_1D,
    out: Float64_1D,
) -> tuple[float, float]:
    """Fill `out` (k,) with each cluster's `sum |x|^2 - 2 c . sum x + weight |c|^2`, or 0 if rounding makes it negative.

    Rows and centres are taken as scaled offsets from `origin`. Returns the total, and that of the squared norms.
    """
    k, d = centers.shape
    total = 0.0
    total_norms = 0.0
    for j in range(k):
        center = pointer(centers) + j * d
        row_sum = pointer(sums) + j * d
        weight = pointer(weights)[j]
        lanes = splat(0.0, 8)
        for f in range(0, d - 7, 8):
            offsets = load(center + f, 8) - load(pointer(origin) + f, 8)
            scales = load(pointer(scale) + f, 8)
            lanes = fma(offsets * scales, (offsets * weight - load(row_sum + f, 8) * 2.0) * scales, lanes)
        error = pointer(squared_norms)[j] + reduce_add(lanes)
        for f in range(d & -8, d):
            offset = center[f] - pointer(origin)[f]
            error += offset * pointer(scale)[f] * ((offset * weight - row_sum[f] * 2.0) * pointer(scale)[f])
        pointer(out)[j] = max(error, 0.0)
        total += error
        total_norms += pointer(squared_norms)[j]
    return total, total_norms
