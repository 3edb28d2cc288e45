"""The matrix-product tiles: all that differs between the precisions in which rows can be multiplied by centres.

A tile is identified by the dtype of its packed rows. A *word* is four bytes of a packed row, and holds 1, 2 or 4
columns. One instruction multiplies a word by the same columns of `LANES` centres, and adds up the products for each
centre. `compiler/lower_tiles.py` implements the operations.
"""

from typing import Any

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer
from kentroid.kernels.runtime.jit import intrinsic
from kentroid.kernels.runtime.simd import Vector
from kentroid.kernels.runtime.target import FEATURES, LANES

HAS_VNNI = "avx512vnni" in FEATURES or "avxvnni" in FEATURES
HAS_INT16 = {16: "avx512bw", 8: "avx2", 4: "sse2"}[LANES] in FEATURES

# The tiles that this CPU has instructions for, and the dtype of their packed rows.
TILES: dict[str, np.dtype[Any]] = {"float32": np.dtype(np.float32)}
if HAS_INT16:
    TILES["int16"] = np.dtype(np.int16)
if HAS_VNNI:
    TILES["int8"] = np.dtype(np.uint8)  # VNNI wants one side unsigned, so rows are stored with a zero point of 128

TILE_VARIANTS = [(dtype,) for dtype in TILES.values()]
# Only KENTROID_TILE chooses this one where there is a faster, so it is not built ahead of time.
UNUSED_TILE = TILES["float32"] if HAS_INT16 else None


@intrinsic
def columns_per_word(packed: Pointer) -> int:
    """1, 2 or 4, for the tile whose rows `packed` points to."""


@intrinsic
def largest_level(packed: Pointer) -> int:
    """The largest magnitude of a quantized value, or 0 if the tile holds floats."""


@intrinsic
def zero_point(packed: Pointer) -> int:
    """What is added to each quantized value of a row before it is stored."""


@intrinsic
def store_packed(packed: Pointer, values: Vector) -> None:
    """Store float32 lanes. For an integer tile they must be whole numbers within its range."""


@intrinsic
def dot_accumulate(sums: Vector, words: Vector, packed: Pointer) -> Vector:
    """Add the dot product of the word at `packed` with each lane of `words`. Float sums travel as int32 bits."""


@intrinsic
def dot_accumulate_lanes(sums: Vector, words: Vector, packed: Pointer) -> Vector:
    """`dot_accumulate`, but each lane of `words` meets a word of its own, of the `LANES` from `packed` on."""


@intrinsic
def sums_as_float32(sums: Vector, packed: Pointer) -> Vector:
    """The values of sums that `dot_accumulate` made."""
