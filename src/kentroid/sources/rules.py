"""The interface of a way to assign rows to centres, and the usual way: to the nearest one."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.assigner import Assigner, NearestAssigner
from kentroid.blocks.base import Block
from kentroid.core.space import Space
from kentroid.core.types import Floats
from kentroid.tally import Tally


class Assigners(Protocol):
    """What a rule may ask of its source. See `Source`."""

    space: Space
    n_rows: int
    n_blocks: int
    swept_centers: Floats | None

    def each(self, method: str, *arguments: Any) -> list[Any]: ...

    def update(self, method: str, *arguments: Any) -> list[Any]: ...

    def inertia(self, centers: Floats) -> float: ...


class AssignmentRule:
    """Assigns every row to its nearest centre. The rules in `constraints/` override what they do differently.

    A rule makes an `Assigner` for each block, and does whatever part of a sweep involves all the blocks together. It
    is pickled on its way to Dask workers.
    """

    keeps_numbering = False  # whether cluster numbers have a meaning, so that a fit must not sort them by size

    def new_assigner(self, block: Block, space: Space) -> Assigner:
        return NearestAssigner(block, space)

    def finish_sweep(self, source: Assigners, centers: Floats, tally: Tally) -> Tally:
        """The result of a sweep, once every assigner has swept and their tallies add up to `tally`."""
        return tally

    def space_for_samples(self, source: Assigners) -> Space:
        """The space for a sample of the rows that counted in the last sweep."""
        return source.space

    def outliers(self, source: Assigners) -> NDArray[np.bool_] | None:
        """A mask (n,) of the rows that the last sweep left out, or None if this rule never leaves any out."""
        return None


NEAREST = AssignmentRule()
