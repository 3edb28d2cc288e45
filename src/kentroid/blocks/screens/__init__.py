"""Screens find each row's nearest centre quickly and exactly.

A screen rules out most centres by distance bounds and low-precision arithmetic, with proven error margins, and decides
the remaining cases in float64. Each module here prepares the arguments of one family of kernels.
"""

from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from kentroid.core.types import Floats, Indices
from kentroid.kernels.screening import LabelBuffers

AnyArray = TypeVar("AnyArray", bound=NDArray[Any])


class Keep(Protocol):
    """Stores an array that must last between sweeps, and returns the array to use in its place.

    For rows on disk that is a copy in a scratch file, so that memory does not grow with the number of blocks.
    """

    def __call__(self, array: AnyArray, /) -> AnyArray: ...


def keep_in_memory(array: AnyArray, /) -> AnyArray:
    return array


def keep_all(keep: Keep, arrays: Any) -> Any:
    """A named tuple of arrays, with each of them kept."""
    return arrays._make(map(keep, arrays))


class Screen(Protocol):
    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        """Get ready for `centers` (k, d). `every_row` warns that runners-up are wanted, so no row can be skipped."""

    def assign(self, rows: Any, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        """Write the labels and moves for the prepared centres to `buffers`. Returns the distances computed."""

    def reindex(self, origins: Indices) -> None:
        """Carry the bounds over to new centres, where centre `j` was `origins[j]`, or is new if that is -1."""

    def make_room(self, n_bytes: int) -> None:
        """That many bytes are about to be allocated. Free any large cache that the next sweep can rebuild."""
