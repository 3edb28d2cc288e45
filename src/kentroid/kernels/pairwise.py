"""The distance from every dense row to every centre, as `|x|^2 - 2 x.c + |c|^2`.

That expansion loses digits when a distance is small beside the two norms. Those distances are computed again directly.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import BATCH, MAX_LANES, DenseRows, read_range, squared_distance
from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import LANES, generic_kernel, inline_function
from kentroid.kernels.runtime.signatures import Any_1D, Any_2D, Float64_2D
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
from kentroid.kernels.screening import panel_offset

_TILE_ROWS = 8 if LANES >= 8 else 4  # rows whose sums fill the registers
# Outside these, a sum of squares may have underflowed or overflowed in float32.
_MIN_SQUARE = 1e-30
_MAX_SQUARE = 1e37


def allocate_panels(k: int, d: int, dtype: Any) -> NDArray[Any]:
    return np.empty((k + LANES) * (d + 1) + MAX_LANES, dtype)


@generic_kernel([(np.float32,), (np.float64,)])
def pack_centers(centers: Float64_2D, quantization: Quantization, panels: Any_1D) -> None:
    """Write the quantized centres in panels: each column times -2, then the squared norm. The last centre pads them."""
    k, d = centers.shape
    for j in range((k + LANES - 1) & -LANES):
        center = pointer(centers) + min(j, k - 1) * d
        target = aligned(pointer(panels), panels) + panel_offset(j, d + 1)
        squared_norm = 0.0
        for f in range(d):
            value = (center[f] - pointer(quantization.origin)[f]) * pointer(quantization.gain)[f]
            target[f * LANES] = -2 * value
            squared_norm += value * value
        target[d * LANES] = squared_norm


@inline_function
def _quantize(row: Pointer, padded: int, quantization: Quantization, out: Pointer) -> float:
    """Write a float64 row to `out` in the panels' precision, and return its squared norm."""
    squares = splat(0.0, 8)
    for f in range(0, padded, 8):
        values = (load(row + f, 8) - load(pointer(quantization.origin) + f, 8)) * load(
            pointer(quantization.gain) + f, 8
        )
        squares = fma(values, values, squares)
        store(out + f, convert(values, out))
    return reduce_add(squares)


@generic_kernel([(np.float32, np.float32), (np.float64, np.float32), (np.float64, np.float64)])
def pairwise_distances(
    queue: WorkQueue,
    rows: DenseRows,
    part_size: int,
    centers: Float64_2D,
    quantization: Quantization,
    panels: Any_1D,
    min_share: float,
    take_root: bool,
    out: Any_2D,
) -> None:
    """Fill `out` (n, k) with distances if `take_root`, and otherwise with squared distances in quantized units.

    The products have the precision of `panels`. A squared distance that is less than `min_share` of the sum of the two
    squared norms is computed again.
    """
    k, d = centers.shape
    padded = rows.padded
    batch = thread_scratch(queue, np.float64)
    quantized = aligned(batch + BATCH * padded, panels)
    zeros = convert(splat(0.0), panels)
    squared_norms = stack_array(zeros[0], BATCH)
    sums = stack_array(zeros, _TILE_ROWS)
    inaccurate = stack_array(np.int64, BATCH)  # for each row, a bit for each centre of the panel
    for part in claim_parts(queue):
        end = min((part + 1) * part_size, rows.n)
        for first in range(part * part_size, end, BATCH):
            count = min(BATCH, end - first)
            read_range(rows, first, count, batch)
            for r in range(count):
                squared_norms[r] = _quantize(batch + r * padded, padded, quantization, quantized + r * padded)

            for start in range(0, k, LANES):
                panel = aligned(pointer(panels), panels) + start * (d + 1)
                is_center = iota() < k - start
                for top in range(0, count, _TILE_ROWS):
                    for r in range(_TILE_ROWS):
                        sums[r] = zeros
                    for f in range(d):
                        for r in range(_TILE_ROWS):
                            sums[r] = fma(load(panel + f * LANES), quantized[(top + r) * padded + f], sums[r])
                    for r in range(_TILE_ROWS):
                        norms = load(panel + d * LANES) + squared_norms[top + r]
                        squared = norms + sums[r]
                        accurate = (squared > fma(norms, min_share, _MIN_SQUARE)) & (norms < _MAX_SQUARE)
                        inaccurate[top + r] = movemask(is_center & ~accurate)
                        result = sqrt(squared) * (1 / quantization.unit) if take_root else squared
                        if top + r < count:
                            masked_store(
                                pointer(out) + ((first + top + r) * k + start), convert(result, out), is_center
                            )

                for r in range(count):
                    lanes = inaccurate[r]
                    while lanes:
                        j = start + trailing_zeros(lanes)
                        lanes &= lanes - 1
                        exact = squared_distance(
                            batch + r * padded, pointer(centers) + j * d, pointer(quantization.scale), d
                        )
                        pointer(out)[(first + r) * k + j] = sqrt(exact) if take_root else exact * quantization.unit**2
