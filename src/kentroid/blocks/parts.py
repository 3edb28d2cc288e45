"""How rows are divided into parts for threads, and what a screen keeps about them."""

import math
import os

import numpy as np

from kentroid.core.types import Floats
from kentroid.kernels.screening import LabelBuffers, Quantization

NO_INTS, NO_MOVES, NO_SINGLES = np.empty(0, np.int32), np.empty((2, 0), np.int32), np.empty(0, np.float32)


def thread_count(n_jobs: int | None) -> int:
    """`n_jobs` as scikit-learn reads it, but None is every CPU that this process may use."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib and Dask set it in their workers
    if limit.isdecimal() and int(limit) > 0:
        cpus = min(cpus, int(limit))
    return max(1, cpus + 1 + (n_jobs or -1))


def part_size(n: int, cost: float) -> int:
    """Rows in a part, if each takes about `cost` nanoseconds: long enough to be worth claiming, and never slow."""
    return (int(min(max(25_000 / cost, n / 256, min(n / 16, 255)), 2e7 / cost)) + 64) & -64


def count_parts(n: int, size: int) -> int:
    return -(-n // size)


def padded(values: Floats) -> Floats:
    """With zeros after it, up to whole vectors of 8."""
    result = np.zeros((len(values) + 7) & -8)
    result[: len(values)] = values
    return result


def frame_around(points: Floats, scale: Floats, extent: float = 0.0) -> Quantization:
    """A frame about the median of a few of the `points`, in which they and anything within `extent` suit float32."""
    few = np.sort(points[:: len(points) // 32 + 1], axis=0)
    origin = few[len(few) // 2]
    extent = extent or float((np.maximum(points.max(axis=0) - origin, origin - points.min(axis=0)) * scale).max())
    unit = math.ldexp(1.0, 36 - math.frexp(extent)[1]) if 1e-141 < extent < 1e141 else 1.0
    scale = padded(scale)
    return Quantization(padded(origin), scale, scale * unit, unit)


def new_record(n: int, size: int, lasting: bool) -> LabelBuffers:
    """Room for the labels of `n` rows; and, if they are `lasting`, for the moves between one sweep and the next."""
    parts, room = count_parts(n, size), (n + 63) & -64
    moves = np.empty((2, room), np.int32) if lasting else NO_MOVES
    labels, broken = np.full(room, -1, np.int32), np.full(1, -1, np.int32)
    return LabelBuffers(size, labels, moves, np.zeros(parts, np.int32), np.zeros((parts, 2)), broken, NO_INTS)
