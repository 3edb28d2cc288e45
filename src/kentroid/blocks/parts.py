"""Dividing rows into parts for the threads, and allocating the buffers that kernels fill part by part."""

import numpy as np

from kentroid.blocks.screens import Keep, keep_in_memory
from kentroid.kernels.rows import NO_VALUES
from kentroid.kernels.screening import LabelBuffers

NO_INTS = np.empty(0, np.int32)
NO_SINGLES = np.empty(0, np.float32)
_NO_MOVES = np.empty((2, 0), np.int32)

_ROW_MULTIPLE = 64  # parts and per-row arrays are padded to this many rows, so that vectors never straddle their ends
_MIN_PART_NS = 25_000  # a shorter part is not worth the atomic operation that claims it
_MAX_PART_NS = 2e7  # a longer part would delay Ctrl-C
_MAX_PARTS = 256  # enough to balance many threads
_MIN_PARTS = 16  # wanted even for few rows, if they are expensive


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def count_parts(n: int, size: int) -> int:
    """How many parts of `size` it takes to cover `n`."""
    return -(-n // size)


def part_size(n: int, row_ns: float) -> int:
    """Rows in a part, if each takes about `row_ns` nanoseconds. It never depends on the number of threads."""
    size = max(_MIN_PART_NS / row_ns, n / _MAX_PARTS, min(n / _MIN_PARTS, 255))
    return round_up(int(min(size, _MAX_PART_NS / row_ns)) + 1, _ROW_MULTIPLE)


def new_label_buffers(n: int, size: int, track_moves: bool, keep: Keep = keep_in_memory) -> LabelBuffers:
    """Buffers for the labels of `n` rows, in parts of `size`, and optionally for the rows that change label."""
    parts = count_parts(n, size)
    length = round_up(n, _ROW_MULTIPLE)
    return LabelBuffers(
        part_size=size,
        # Screens that track moves compare with the old labels. The others write every label.
        labels=keep(np.full(length, -1, np.int32)) if track_moves else np.empty(length, np.int32),
        moves=keep(np.empty((2, length), np.int32)) if track_moves else _NO_MOVES,
        move_counts=np.zeros(parts, np.int32),
        work=np.zeros((parts, 3)),
        bad_row=np.array([-1], np.int32),
        runners_up=NO_INTS,
        squared_distances=NO_VALUES,
    )
