"""Centres packed for the matrix-product tiles, and the choice of a tile."""

import os
from typing import Any

import numpy as np

from kentroid.blocks.screens import Keep, keep_in_memory
from kentroid.core.types import Floats, Ints, Singles
from kentroid.errors import InputError
from kentroid.kernels import packing
from kentroid.kernels.packing import PackedCenters
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import DenseRows, dense_rows
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.runtime.tiles import TILES

MAX_COLUMNS = 1 << 20  # the error margins of products assume no more
_VALUES_PER_PART = 20_000  # of the centres: about 10 microseconds of packing
_MAX_PARTS = 16
_NO_DRIFTS = np.empty(0, np.float32)


def choose_tile(int8_pays: bool) -> np.dtype[Any]:
    """The dtype of the fastest tile. int8 multiplies twice as fast as int16, but leaves many more rows in doubt."""
    if wanted := os.environ.get("KENTROID_TILE"):
        if wanted not in TILES:
            raise InputError(f"KENTROID_TILE is {wanted!r}. On this CPU it may be {' or '.join(TILES)}, or left out.")
        return TILES[wanted]
    if int8_pays and "int8" in TILES:
        return TILES["int8"]
    return TILES.get("int16", TILES["float32"])


def slots_in_order(k: int) -> Ints:
    """`PackedCenters.members` with centre j in slot j."""
    members = np.arange(k + -k % LANES, dtype=np.int32)
    members[k:] = -1
    return members


def new_packed_centers(members: Ints, d: int, tile: np.dtype[Any], keep: Keep = keep_in_memory) -> PackedCenters:
    slots = len(members)
    n_parts = min(slots * d // _VALUES_PER_PART + 1, _MAX_PARTS)
    return PackedCenters(
        members=members,
        panels=keep(np.zeros(slots * packing.packed_length(d) + CACHE_LINE, tile)),
        stats=np.zeros((3, slots), np.float32),
        initial_sums=np.zeros(slots, np.int32),
        residual_bounds=np.zeros((2, n_parts), np.float32),
    )


def pack_centers(
    centers: Floats, quantization: Quantization, packed: PackedCenters, threads: int, drifts: Singles = _NO_DRIFTS
) -> None:
    """Pack the centres (k, d) whose drift is not 0, or with no `drifts` all of them."""
    pack_rows_as_centers(dense_rows(centers), quantization, packed, threads, drifts)


def pack_rows_as_centers(
    rows: DenseRows, quantization: Quantization, packed: PackedCenters, threads: int, drifts: Singles
) -> None:
    """The same for centres of any dtype, which may have factors."""
    scratch_bytes = 4 * rows.d + packing.packing_bytes(rows.padded)
    nanoseconds = rows.n * (30 + rows.d)
    n_parts = packed.residual_bounds.shape[1]
    parallel_for(packing.pack_centers, threads, n_parts, nanoseconds, scratch_bytes, rows, quantization, drifts, packed)
