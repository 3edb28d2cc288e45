"""One step of a fit, as `history_`, callbacks and animations see it."""

from dataclasses import dataclass
from typing import Literal

from kentroid.core.types import Floats, Indices

# "start": the initial centres. "move": one Lloyd iteration. "jump": better centres found by the search.
StepKind = Literal["start", "move", "jump"]


@dataclass(frozen=True, eq=False)
class Step:
    """A set of centres, and the result of assigning every row to them."""

    centers: Floats  # (k, d), in original units
    inertia: float
    moved: int  # rows that changed cluster since the step before; at the start, all of them
    kind: StepKind
    seeding_rounds: Indices | None = None  # (k,), at a start from k-means++: the round that drew each centre, from 0
