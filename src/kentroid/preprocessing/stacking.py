"""Encoding many columns of numbers in one call. In a wide table, a call for each costs more than the arithmetic."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kentroid.core.types import Indices
from kentroid.preprocessing.encoders import Encoder, NumericEncoder

_LEAST_STACKS = 32  # so that a stack's share of a batch stays in the processor's cache


class Stack(NamedTuple):
    """Some of a table's encoders, as one whose parameters are arrays with an entry for each. Or just one of them."""

    encoder: Encoder
    members: list[int]  # their positions among the table's encoders
    coordinates: slice | Indices

    def gather(self, values: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """The members' columns side by side, from the `values` of all the encoders."""
        if len(self.members) == 1:
            return values[self.members[0]]
        return np.concatenate([values[member].T for member in self.members]).T


def stack_encoders(encoders: Sequence[Encoder], slices: Sequence[slice]) -> Iterator[Stack]:
    """Stack the encoders that only shift and scale, and that differ only in their numbers."""
    size = len(encoders) // _LEAST_STACKS
    alike: dict[object, dict[int, NumericEncoder]] = defaultdict(dict)
    for position, encoder in enumerate(encoders):
        if size > 1 and isinstance(encoder, NumericEncoder) and encoder.log_shift is None and encoder.fill is None:
            alike[encoder.fences is None, encoder.clip, encoder.weight][position] = encoder
        else:
            yield Stack(encoder, [position], slices[position])
    for group in alike.values():
        positions = list(group)
        for start in range(0, len(positions), size):
            members = positions[start : start + size]
            coordinates = np.array([slices[member].start for member in members])
            yield Stack(_stacked([group[member] for member in members]), members, coordinates)


def _stacked(encoders: list[NumericEncoder]) -> NumericEncoder:
    return replace(
        encoders[0],
        center=np.array([encoder.center for encoder in encoders]),
        spread=np.array([encoder.spread for encoder in encoders]),
        fences=encoders[0].fences and tuple(np.array([encoder.fences for encoder in encoders]).T),
    )
