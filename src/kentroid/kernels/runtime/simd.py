"""SIMD vectors for kernels. They are LLVM's portable vectors, and so become AVX-512, AVX2, SSE or NEON instructions.

The operators `+ - * / & | ~ < <= > == !=` and `abs` work lane by lane, and a scalar operand stands for every lane.
A comparison gives a mask. `vector[i]` is one lane. Nothing is fused or reordered unless the code says so.
A `width` must be a constant. `compiler/lower_simd.py` implements all of this.
"""

from typing import Any

from kentroid.kernels.runtime.intrinsics import Pointer
from kentroid.kernels.runtime.jit import intrinsic
from kentroid.kernels.runtime.target import LANES

Vector = Any
Mask = Any  # a vector of booleans


@intrinsic
def splat(scalar: Any, width: int = LANES) -> Vector:
    """A vector with `scalar` in every lane."""


@intrinsic
def iota(width: int = LANES) -> Vector:
    """The int32 vector 0, 1, 2, ..."""


@intrinsic
def load(start: Pointer, width: int = LANES) -> Vector:
    """`start[:width]`, at any alignment."""


@intrinsic
def store(start: Pointer, vector: Vector) -> None:
    """`start[:width] = vector`, at any alignment."""


@intrinsic
def masked_store(start: Pointer, vector: Vector, mask: Mask) -> None:
    """Store the float lanes where `mask` is true, and touch no other memory."""


@intrinsic
def compress_store(start: Pointer, mask: Mask, vector: Vector) -> int:
    """Store the int32 lanes where `mask` is true side by side, and return how many. It may overwrite `LANES` values."""


@intrinsic
def gather(table: Pointer, index: Vector) -> Vector:
    """`table[index]`."""


@intrinsic
def scatter(table: Pointer, index: Pointer, values: Pointer) -> None:
    """`table[index[:LANES]] = values[:LANES]`."""


@intrinsic
def permute(vector: Vector, index: Vector) -> Vector:
    """`vector[index % LANES]`, for 32-bit lanes."""


@intrinsic
def halves(vector: Vector) -> tuple[Vector, Vector]:
    """The first half of the lanes, and the second."""


@intrinsic
def transpose(vectors: Pointer) -> None:
    """Transpose, in place, as many vectors as each has lanes."""


@intrinsic
def convert(vector: Vector, element: Any) -> Vector:
    """Each lane as another type of number. `element` is a NumPy type, or an array or pointer of that type."""


@intrinsic
def bitcast(vector: Vector, element: Any) -> Vector:
    """The same bits as another type of the same size."""


@intrinsic
def movemask(mask: Mask) -> int:
    """A mask as an integer, with lane 0 in the lowest bit."""


@intrinsic
def where(mask: Mask, if_true: Vector, if_false: Vector) -> Vector:
    """As `numpy.where`."""


@intrinsic
def vmin(x: Vector, y: Vector) -> Vector:
    """The smaller of each pair of lanes; `y` where either is NaN."""


@intrinsic
def vmax(x: Vector, y: Vector) -> Vector:
    """The larger of each pair of lanes; `y` where either is NaN."""


@intrinsic
def fma(x: Vector, y: Vector, z: Vector) -> Vector:
    """`x * y + z`, rounded once if the CPU can, and otherwise twice."""


@intrinsic
def sqrt(x: Vector) -> Vector:
    """The correctly rounded square root of each lane, or of a float."""


@intrinsic
def rint(x: Vector) -> Vector:
    """Each lane rounded to the nearest whole number."""


@intrinsic
def reduce_add(x: Vector) -> Any:
    """The sum of the lanes, added pairwise, neighbours first, as NumPy adds its partial sums."""


@intrinsic
def reduce_min(x: Vector) -> Any:
    """The smallest lane."""


@intrinsic
def reduce_max(x: Vector) -> Any:
    """The largest lane."""


@intrinsic
def reduce_add_each(vectors: Pointer) -> Vector:
    """Given as many vectors as each has lanes: lane r is the sum of `vectors[r]`. It is far quicker than each alone."""


@intrinsic
def reduce_max_each(vectors: Pointer) -> Vector:
    """The same for the largest lane of each."""


@intrinsic
def reduce_two_smallest(firsts: Pointer, seconds: Pointer) -> tuple[Vector, Vector]:
    """The smallest and second smallest value for each of `LANES` rows, with row r in lane r.

    `firsts[r]` and `seconds[r]` are int32 vectors with the smallest and second smallest value that each lane has seen
    for row r.
    """
