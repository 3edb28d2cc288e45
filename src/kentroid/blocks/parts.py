"""Dividing rows into parts for the threads, and allocating the buffers that kernels fill part by part."""

import math

import numpy as np

from kentroid.blocks.screens import Keep, keep_in_memory
from kentroid.core.space import padded
from kentroid.core.types import Floats
from kentroid.kernels.screening import LabelBuffers, Quantization

NO_INTS = np.empty(0, np.int32)
NO_SINGLES = np.empty(0, np.float32)
_NO_MOVES = np.empty((2, 0), np.int32)

_ROW_MULTIPLE = 64  # parts and per-row arrays are padded to this many rows, so that vectors never straddle their ends
_MIN_PART_NS = 25_000  # a shorter part is not worth the atomic operation that claims it
_MAX_PART_NS = 2e7  # a longer part would delay Ctrl-C
_MAX_PARTS = 256  # enough to balance many threads
_MIN_PARTS = 16  # wanted even for few rows, if they are expensive
_MEDIAN_POINTS = 32  # enough for an origin that outliers do not pull away
# The data's extent is scaled to about 2**36. Squares of that, summed over 2**20 columns, still fit float32's 2**127.
_EXTENT_EXPONENT = 36


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def count_parts(n: int, size: int) -> int:
    """How many parts of `size` it takes to cover `n`."""
    return -(-n // size)


def part_size(n: int, row_ns: float) -> int:
    """Rows in a part, if each takes about `row_ns` nanoseconds. It never depends on the number of threads."""
    size = max(_MIN_PART_NS / row_ns, n / _MAX_PARTS, min(n / _MIN_PARTS, 255))
    return round_up(int(min(size, _MAX_PART_NS / row_ns)) + 1, _ROW_MULTIPLE)


def quantization_around(points: Floats, scale: Floats, extent: float = 0.0) -> Quantization:
    """A shift to the median of some of the `points` (m, d), and a power of two that brings `extent` into float32.

    Without an `extent`, that of the points is used.
    """
    few = np.sort(points[:: len(points) // _MEDIAN_POINTS + 1], axis=0)
    origin = few[len(few) // 2]
    if not extent:
        reach = np.maximum(points.max(axis=0) - origin, origin - points.min(axis=0))
        extent = float((reach * scale).max())
    unit = 1.0
    if 1e-141 < extent < 1e141:  # the range that `core.space` accepts
        unit = math.ldexp(1.0, _EXTENT_EXPONENT - math.frexp(extent)[1])
    scale = padded(scale)
    return Quantization(padded(origin), scale, scale * unit, unit)


def new_label_buffers(n: int, size: int, track_moves: bool, keep: Keep = keep_in_memory) -> LabelBuffers:
    """Buffers for the labels of `n` rows, in parts of `size`, and optionally for the rows that change label."""
    parts = count_parts(n, size)
    length = round_up(n, _ROW_MULTIPLE)
    labels = keep(np.full(length, -1, np.int32))
    moves = keep(np.empty((2, length), np.int32)) if track_moves else _NO_MOVES
    bad_row = np.full(1, -1, np.int32)
    return LabelBuffers(size, labels, moves, np.zeros(parts, np.int32), np.zeros((parts, 2)), bad_row, NO_INTS)
