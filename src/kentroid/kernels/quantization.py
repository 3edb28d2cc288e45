"""The shift and scale under which rows and centres are rounded to float32. (This is not vector quantization.)

Nearest centres are first *screened* in float32 or less, and only close cases are decided in float64: see `screening`.
Rounding errors grow with a point's distance from the origin, so the origin is put among the data. A power of two then
brings the data's extent into the range of float32, without changing any digit.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.core.memory import aligned_zeros
from kentroid.kernels.rows import MAX_LANES, DenseRows, RowBatch, RowPointer
from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import LANES, inline_function
from kentroid.kernels.runtime.loads import FLOAT32, load_common_dtype, load_float32
from kentroid.kernels.runtime.signatures import Float32_1D, Float64_1D
from kentroid.kernels.runtime.simd import Vector, convert, load

_MEDIAN_POINTS = 32  # enough for an origin that outliers do not pull away
# The data's extent is scaled to about 2**36. Squares of that, summed over 2**20 columns, still fit float32's 2**127.
_EXTENT_EXPONENT = 36
_MAX_EXTENT = 1e141  # and one over it is the least: the range that `core.space` accepts
_MAX_FLOAT32_EXTENT = 1e25  # likewise, for which `unit` and the origin fit float32 with room to spare
_MAX_ORIGIN_SHIFT = 2.0**-10  # of the points' spread. Rounding the origin by less than this costs no precision

_NO_FLOAT32_ORIGIN = np.empty(0, np.float32)


class Quantization(NamedTuple):
    """Screens see a point `x` as `(x - origin) * gain`. Zeros pad the arrays to a multiple of `MAX_LANES`."""

    origin: Float64_1D
    scale: Float64_1D  # multiplies each column's differences in the true distance
    gain: Float64_1D  # scale * unit
    unit: float  # a power of two
    float32_origin: Float32_1D  # the origin, if it is exact in float32 and every scale is 1. Otherwise empty


def quantization_around(points: NDArray[np.float64], scale: NDArray[np.float64], extent: float = 0.0) -> Quantization:
    """A shift to the median of some of the `points` (m, d), and a unit that suits points within `extent` of that.

    Without an `extent`, that of the points is used.
    """
    d = points.shape[1]
    few = np.sort(points[:: len(points) // _MEDIAN_POINTS + 1], axis=0)
    median = few[len(few) // 2]
    if not extent:
        extent = float((np.maximum(points.max(axis=0) - median, median - points.min(axis=0)) * scale).max())
    unit = 1.0
    if 1 / _MAX_EXTENT < extent < _MAX_EXTENT:
        unit = math.ldexp(1.0, _EXTENT_EXPONENT - math.frexp(extent)[1])

    length = d + -d % MAX_LANES
    origin, padded_scale, gain, spare = aligned_zeros(4 * length, np.float64).reshape(4, length)
    origin[:d] = median
    padded_scale[:d] = scale
    gain[:d] = scale * unit
    float32_origin = _NO_FLOAT32_ORIGIN
    size = float(abs(median).max())
    if 1 / _MAX_FLOAT32_EXTENT < extent < _MAX_FLOAT32_EXTENT and size < _MAX_FLOAT32_EXTENT and (scale == 1).all():
        rounded = spare.view(np.float32)[:length]
        rounded[:] = origin
        spread = (few[len(few) * 3 // 4] - few[len(few) // 4]).max()
        if size * 2.0**-24 <= spread * _MAX_ORIGIN_SHIFT or (rounded == origin).all():
            origin[:] = rounded
            float32_origin = rounded
    return Quantization(origin, padded_scale, gain, unit, float32_origin)


@inline_function
def stays_in_float32(rows: DenseRows, batch: RowBatch, quantization: Quantization) -> bool:
    """Whether `(x - float32_origin) * unit` in float32 quantizes these rows. Like the general way, it rounds once."""
    return batch.dtype_code == FLOAT32 and quantization.float32_origin.size > 0 and rows.factors.size == 0


@inline_function
def quantize(row: RowPointer, f: int, quantization: Quantization) -> Vector:
    """The `LANES` columns from `f` on, in float32. Lanes past the last column hold anything."""
    values = load_common_dtype(row.address + f * row.itemsize, row.dtype_code, LANES) * row.factor
    values -= load(pointer(quantization.origin) + f)
    return convert(values * load(pointer(quantization.gain) + f), np.float32)


@inline_function
def quantize_float32(row: RowPointer, f: int, quantization: Quantization) -> Vector:
    """The same for a row that `stays_in_float32`."""
    return (
        load_float32(row.address + 4 * f, LANES) - load(pointer(quantization.float32_origin) + f)
    ) * quantization.unit
