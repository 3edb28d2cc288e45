"""The nearest centres of a few rows, from the centres as they lie in the user's array.

Nothing is prepared, so nothing can be out of date, and each centre is read once. Sums of squared differences in float32
rule out all but a short list of candidates, which are then ranked by their float64 distances. Wherever something is
unusual, such as a value that is not finite, the search gives up and leaves the case to the general one.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.candidates import cutoff_score, list_candidates, write_nearest
from kentroid.kernels.rows import RowPointer, squared_distance, squared_distance_from
from kentroid.kernels.runtime.intrinsics import (
    Pointer,
    address_of,
    aligned,
    atomic_add,
    atomic_load,
    pointer,
    stack_array,
)
from kentroid.kernels.runtime.jit import LANES, device_function, generic_kernel, inline_function
from kentroid.kernels.runtime.loads import FLOAT32, FLOAT64
from kentroid.kernels.runtime.signatures import Any_2D, Float64_1D, Float64_2D, Int32_2D, Int64_1D
from kentroid.kernels.runtime.simd import Vector, convert, fma, load, movemask, reduce_add_each, splat, sqrt, store
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.screening import EPSILON, HUGE, TINY

DTYPES = np.dtype(np.float32), np.dtype(np.float64)  # of the centres
_FINISHED_PARTS, FAILURES = range(2)  # the counters at the start of the shared memory

_AT_ONCE = 4  # centres whose sums are added side by side
_SPARE_CANDIDATES = 256  # allowed beyond those asked for. Ranking them takes quadratic time
_MIN_SCALE = 1e-30  # a smaller one may lose digits in float32
_ROW_LENGTHS = 1e-100, 1e100  # between which a row can be normalized without care


class _Query(NamedTuple):
    """One thread's copy of the rows. A row of zeros follows them, for measuring lengths. Rows are `length` apart."""

    exact: Pointer  # float64, normalized if the metric asks for it
    rounded: Pointer  # in the centres' dtype, padded with zeros
    scale: Pointer  # float64, and not padded
    rounded_scale: Pointer  # like `rounded`. Its zeros cancel what a vector load reads of the next centre
    length: int


def memory_sizes(n: int, k: int, d: int) -> tuple[int, int]:
    """For `n` rows: the int64 values that the threads share (counters, then scores), and each one's scratch bytes."""
    return 16 + n * (k + LANES) // 2, 16 * (n + 2) * (d + LANES) + 16 * (k + LANES)


@inline_function
def _copy_query(X: Float64_2D, scale: Float64_1D, normalize: bool, like: Pointer, scratch: Pointer) -> _Query:
    """`like` points to the centres' dtype. A row or a scale that is out of range becomes NaN, which ends the search."""
    n, d = X.shape
    length = d + -d % LANES
    rounded = aligned(scratch + (n + 1) * length, like)
    rounded_scale = rounded + (n + 1) * length
    for f in range(length):
        scratch[n * length + f] = rounded[n * length + f] = rounded_scale[f] = 0
    for f in range(d):
        rounded_scale[f] = np.nan if 0 < abs(pointer(scale)[f]) < _MIN_SCALE else pointer(scale)[f]
    for i in range(n):
        row = pointer(X) + i * d
        factor = 1.0
        if normalize:
            norm = sqrt(squared_distance(row, scratch + n * length, pointer(scale), d))
            factor = 1 / norm if _ROW_LENGTHS[0] < norm < _ROW_LENGTHS[1] else np.nan
        store(rounded + ((i + 1) * length - LANES), load(rounded + n * length))  # zeros for the padding
        for f in range(d):
            rounded[i * length + f] = scratch[i * length + f] = row[f] * factor
    return _Query(scratch, rounded, pointer(scale), rounded_scale, length)


@device_function
def _measure(query: _Query, i: int, point: Pointer, d: int) -> float:
    """The float64 squared distance from row `i` to a point in the centres' dtype."""
    itemsize = address_of(point + 1) - address_of(point)
    row = RowPointer(address_of(point), 1.0, FLOAT32 if itemsize == 4 else FLOAT64, itemsize)
    return squared_distance_from(row, query.exact + i * query.length, query.scale, d, 0)


@inline_function
def _score_group(query: _Query, i: int, centers: Any_2D, first: int) -> Vector:
    """The scores of `LANES` centres from `first` on. Past the last centre they are infinite."""
    k, d = centers.shape
    if (first + LANES - 1) * d + query.length > centers.size:  # vector loads would reach past the end
        scores = stack_array(np.float32, LANES)
        for j in range(first, first + LANES):
            scores[j - first] = _measure(query, i, pointer(centers) + j * d, d) if j < k else np.inf
        return load(scores)
    sums = stack_array(splat(np.float32(0)), LANES)
    running = stack_array(splat(np.float32(0)), _AT_ONCE)
    for top in range(0, LANES, _AT_ONCE):
        start = pointer(centers) + (first + top) * d
        for c in range(_AT_ONCE):
            running[c] = splat(np.float32(0))
        for f in range(0, query.length, LANES):
            values = load(query.rounded + (i * query.length + f))
            scale = load(query.rounded_scale + f)
            for c in range(_AT_ONCE):
                differences = convert((values - load(start + (c * d + f))) * scale, np.float32)
                running[c] = fma(differences, differences, running[c])
        for c in range(_AT_ONCE):
            sums[top + c] = running[c]
    return reduce_add_each(sums)


@inline_function
def _rounding(d: int) -> float:
    """The relative error in the root of a score."""
    return (d + 16) * EPSILON


@device_function
def _select(
    query: _Query,
    i: int,
    centers: Any_2D,
    unit_tolerance: float,
    scores: Pointer,
    scratch: Pointer,
    labels: Int32_2D,
    squared_distances: Float64_2D,
) -> bool:
    """Write the results of row `i`, given its `scores`. Returns whether that succeeded."""
    k, d = centers.shape
    n, n_nearest = labels.shape
    slots = k + -k % LANES
    candidates = aligned(scratch, np.int32)
    squared = aligned(candidates + (slots + LANES), np.float64)
    # How far rounding has moved the row, and how far normalizing could move a centre.
    residual = sqrt(_measure(query, i, query.rounded + i * query.length, d)) + TINY
    if unit_tolerance:
        residual += 2 * (unit_tolerance + 2 * _rounding(d))
    cutoff = cutoff_score(scores, slots, n_nearest, aligned(squared, np.float32))
    limit = (sqrt(np.float64(cutoff)) * (1 + _rounding(d)) + 2 * residual) * (1 + 2 * _rounding(d))
    count = list_candidates(scores, k, np.float32(limit * limit), candidates)
    if count > n_nearest + _SPARE_CANDIDATES:
        return False
    for c in range(count):
        center = pointer(centers) + candidates[c] * d
        squared[c] = _measure(query, i, center, d)
        if unit_tolerance and not abs(sqrt(_measure(query, n, center, d)) - 1) < unit_tolerance:
            return False
    at = i * n_nearest
    write_nearest(candidates, squared, count, n_nearest, pointer(labels) + at, pointer(squared_distances) + at)
    return True


@generic_kernel([(dtype,) for dtype in DTYPES])
def nearest_centers(
    queue: WorkQueue,
    X: Float64_2D,
    centers: Any_2D,
    scale: Float64_1D,
    unit_tolerance: float,
    n_parts: int,
    shared: Int64_1D,
    labels: Int32_2D,
    squared_distances: Float64_2D,
) -> None:
    """Fill `labels` and `squared_distances` (n, n_nearest), nearest first, or else set `shared[FAILURES]`.

    `shared` must start as zeros. The parts are ranges of centres, and the thread that finishes last ranks them.
    Unless `unit_tolerance` is 0, the rows are normalized, and the centres must have lengths that close to 1.
    """
    k, d = centers.shape
    n = len(X)
    slots = k + -k % LANES
    counters = pointer(shared)
    scores = aligned(counters + 2, np.float32)
    query = _copy_query(X, scale, unit_tolerance > 0, pointer(centers), thread_scratch(queue, np.float64))
    for part in claim_parts(queue):
        failures = 0
        for group in range(slots // LANES * part // n_parts, slots // LANES * (part + 1) // n_parts):
            first = group * LANES
            lanes = (1 << min(k - first, LANES)) - 1
            for i in range(n):
                found = _score_group(query, i, centers, first)
                store(scores + (i * slots + first), found)
                failures |= lanes & ~movemask(found < HUGE * HUGE)
            if unit_tolerance:
                lengths = sqrt(_score_group(query, n, centers, first))
                failures |= lanes & ~movemask(abs(lengths - 1) < unit_tolerance + _rounding(d))
        if failures:
            atomic_add(counters + FAILURES, 1)
        if atomic_add(counters + _FINISHED_PARTS, 1) == n_parts - 1 and not atomic_load(counters + FAILURES):
            scratch = query.rounded_scale + query.length
            for i in range(n):
                if not _select(
                    query, i, centers, unit_tolerance, scores + i * slots, scratch, labels, squared_distances
                ):
                    counters[FAILURES] = 1
