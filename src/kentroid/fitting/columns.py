"""What the fit needs to know about the columns behind an encoded matrix."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats

Kind = Literal["number", "category", "place", "vector"]


class ColumnSpec(NamedTuple):
    """One column, encoded as `width` neighbouring coordinates that have already been multiplied by `weight`.

    Dates and ordered answers are numbers. A column of two values is a category, whatever its type.
    """

    name: str
    width: int = 1
    kind: Kind = "number"
    weight: float = 1.0


def spans(columns: Sequence[ColumnSpec]) -> list[slice]:
    """The coordinates of each column."""
    ends = np.cumsum([column.width for column in columns]).tolist()
    return [slice(end - column.width, end) for column, end in zip(columns, ends, strict=True)]


def coordinate_weights(columns: Sequence[ColumnSpec]) -> Floats:
    """The weight of each coordinate's column, (d,)."""
    return np.repeat([float(column.weight) for column in columns], [column.width for column in columns])


def categorical(columns: Sequence[ColumnSpec]) -> NDArray[np.bool_]:
    """Which coordinates belong to a category, (d,)."""
    return np.repeat([column.kind == "category" for column in columns], [column.width for column in columns])
