"""One step of a fit, as history, callbacks and animations see it."""

from dataclasses import dataclass
from typing import Literal

from kentroid.core.types import Floats

Kind = Literal["start", "move", "jump"]


@dataclass(frozen=True, eq=False)
class Step:
    """Some centres, and what came of assigning every row to them."""

    centers: Floats  # (k, d), in original units
    inertia: float
    moved: int  # rows that changed cluster since the step before; at the start, all of them
    kind: Kind  # the first centres, centres moved to their means, or better ones found by the search
