"""The distance from every row to every centre, as products, with those that cancel worked out directly."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.rows import BATCH, DenseRows, read_range, squared_distance
from kentroid.kernels.runtime.intrinsics import aligned, pointer, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import LANES, generic_kernel
from kentroid.kernels.runtime.signatures import (
    Any_1D,
    Any_2D,
    Float64_2D,
)
from kentroid.kernels.runtime.simd import (
    convert,
    fma,
    iota,
    load,
    masked_store,
    movemask,
    reduce_add,
    splat,
    sqrt,
    store,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.screening import Quantization

_TOGETHER = 8 if LANES >= 8 else 4


def allocate_panels(k: int, d: int, dtype: Any) -> NDArray[Any]:
    return np.empty((k + LANES) * (d + 1) + 16, dtype)


@generic_kernel([(np.float32,), (np.float64,)])
def pack_centers(centers: Float64_2D, frame: Quantization, room: Any_1D) -> None:
    """Write the centres in panels of `LANES`: minus twice each column, then their squared lengths."""
    k, d = centers.shape
    panels = aligned(pointer(room), room)
    for j in range(k + LANES - 1 & -LANES):
        own, square = panels + ((j & -LANES) * (d + 1) + (j & LANES - 1)), 0.0
        for f in range(d):
            value = (pointer(centers)[min(j, k - 1) * d + f] - pointer(frame.origin)[f]) * pointer(frame.gain)[f]
            own[f * LANES] = -2 * value
            square += value * value
        own[d * LANES] = square


@generic_kernel([(np.float32, np.float32), (np.float64, np.float32), (np.float64, np.float64)])
def pairwise_distances(
    queue: WorkQueue,
    rows: DenseRows,
    size: int,
    centers: Float64_2D,
    frame: Quantization,
    room: Any_1D,
    cancelled: float,
    plain: bool,
    out: Any_2D,
) -> None:
    """Fill `out` (n, k) with distances if `plain`, else with their squares in the frame's units.

    Products have the precision of `room`. A square under `cancelled` times the two squared lengths has lost too many
    digits, and is computed again.
    """
    k, d = centers.shape
    padded, panels = rows.padded, aligned(pointer(room), room)
    batch = thread_scratch(queue, np.float64)
    seen = aligned(batch + BATCH * padded, room)
    zero = convert(splat(0.0), room)
    lengths, sums = stack_array(zero[0], BATCH), stack_array(zero, _TOGETHER)
    for part in claim_parts(queue):
        end = min(rows.n, (part + 1) * size)
        for begin in range(part * size, end, BATCH):
            count = min(BATCH, end - begin)
            read_range(rows, begin, count, batch)
            for r in range(count):
                squares = splat(0.0, 8)
                for f in range(0, padded, 8):
                    value = load(batch + r * padded + f, 8) - load(pointer(frame.origin) + f, 8)
                    value *= load(pointer(frame.gain) + f, 8)
                    squares = fma(value, value, squares)
                    store(seen + r * padded + f, convert(value, room))
                lengths[r] = reduce_add(squares)
            for start in range(0, k, LANES):
                panel, real = panels + start * (d + 1), iota() < k - start
                doubts = stack_array(np.int64, BATCH)
                for top in range(0, BATCH, _TOGETHER):
                    for r in range(_TOGETHER):
                        sums[r] = zero
                    for f in range(d):
                        for r in range(_TOGETHER):
                            sums[r] = fma(load(panel + f * LANES), seen[(top + r) * padded + f], sums[r])
                    for r in range(_TOGETHER):
                        both = load(panel + d * LANES) + lengths[top + r]
                        squares_ = both + sums[r]
                        doubts[top + r] = movemask(real & ~((squares_ > fma(both, cancelled, 1e-30)) & (both < 1e37)))
                        result = sqrt(squares_) * (1 / frame.unit) if plain else squares_
                        if top + r < count:
                            masked_store(pointer(out) + (begin + top + r) * k + start, convert(result, out), real)
                for r in range(count):
                    doubt = doubts[r]
                    while doubt:
                        j = start + trailing_zeros(doubt)
                        doubt &= doubt - 1
                        square = squared_distance(batch + r * padded, pointer(centers) + j * d, pointer(frame.scale), d)
                        pointer(out)[(begin + r) * k + j] = math.sqrt(square) if plain else square * frame.unit**2
