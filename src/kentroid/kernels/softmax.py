"""The softmax of each row of squared distances, in one pass. NumPy takes seven, and is slow where `exp` underflows."""

import math

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer, pointer
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Float64_2D, Int32_1D
from kentroid.kernels.runtime.simd import (
    Vector,
    bitcast,
    convert,
    fma,
    gather,
    iota,
    load,
    masked_store,
    rint,
    splat,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, parallel_for

_MIN_EXPONENT = -680.0  # below it a probability is 0, so that none is subnormal
_LOG_2_HIGH = 0.693359375  # so short that its multiples are exact (Cody and Waite, 1980)
_LOG_2_LOW = -2.121944400546905827679e-4
_TAYLOR_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_PART_VALUES = 4096  # they stay in the L1 cache between the steps
_VALUE_NS = 1.5


@inline_function
def _exp(x: Vector) -> Vector:
    """To within a rounding or two, for 8 lanes that are not positive."""
    limited = vmax(x, _MIN_EXPONENT)
    exponent = rint(limited * (1 / math.log(2)))
    remainder = fma(exponent, -_LOG_2_LOW, fma(exponent, -_LOG_2_HIGH, limited))
    series = splat(0.0, 8)
    for coefficient in _TAYLOR_SERIES:
        series = fma(series, remainder, coefficient)
    power_of_two = bitcast((convert(convert(exponent, np.int32), np.int64) + 1023) * (1 << 52), np.float64)
    return where(x < _MIN_EXPONENT, 0.0, series * power_of_two)


@inline_function
def _make_largest(row: Pointer, k: int, label: int) -> None:
    """Raise `row[label]`, which nothing exceeds, by a rounding if an earlier value equals it."""
    n_equal = 0
    for j in range(k):
        n_equal += (row[j] == row[label]) & (j < label)
    if n_equal:
        row[label] *= 1 + 2.0**-52


@kernel
def _softmax(queue: WorkQueue, part_size: int, values: Float64_2D, factor: float, labels: Int32_1D) -> None:
    n, k = values.shape
    for part in claim_parts(queue):
        begin = part * part_size
        end = min(begin + part_size, n)
        for i in range(begin, end):
            row = pointer(values) + i * k
            least = row[0]
            for j in range(1, k):
                least = row[j] if row[j] < least else least
            for j in range(k):
                row[j] = (row[j] - least) * factor
            if labels.size:
                row[pointer(labels)[i]] = 0
        for position in range(begin * k, end * k, 8):
            start = pointer(values) + position
            count = min(end * k - position, 8)
            x = load(start, 8) if count == 8 else gather(start, vmin(iota(8), count - 1))
            masked_store(start, _exp(x), iota(8) < count)
        for i in range(begin, end):
            row = pointer(values) + i * k
            total = 0.0
            for j in range(k):
                total += row[j]
            for j in range(k):
                row[j] /= total
            if labels.size:
                _make_largest(row, k, pointer(labels)[i])


def softmax(values: Float64_2D, factor: float, labels: Int32_1D, threads: int) -> None:
    """Replace each row of `values` (n, k) by the softmax of it times a negative `factor`.

    Unless `labels` (n,) is empty, it says where each row has its least value, whatever rounding has made of that.
    """
    n, k = values.shape
    size = _PART_VALUES // k + 1
    parallel_for(_softmax, threads, -(-n // size), values.size * _VALUE_NS, 0, size, values, factor, labels)
