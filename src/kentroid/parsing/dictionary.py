"""Dictionary encoding of text, so that each different cell of a column is looked at only once."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

_PROBED_CELLS = 2000


def has_repeats(cells: pl.Series) -> bool:
    """Whether a column's first cells repeat, unlike ids and names."""
    head = cells.head(_PROBED_CELLS).drop_nulls()
    return head.n_unique() <= 0.9 * len(head)


def as_enum(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Enum(cells.drop_nulls().unique(maintain_order=True)))


class Dictionary(NamedTuple):
    distinct: pl.Series  # the different cells, without null
    codes: NDArray[np.integer]  # each cell's place among them; `len(distinct)` for null

    @classmethod
    def of(cls, cells: pl.Series) -> "Dictionary":
        """`cells` are String, or an Enum, which is encoded already."""
        if not isinstance(cells.dtype, pl.Enum):
            cells = as_enum(cells)
        assert isinstance(cells.dtype, pl.Enum)
        distinct = cells.dtype.categories
        return cls(distinct, cells.to_physical().cast(pl.Int32).fill_null(len(distinct)).to_numpy())

    def spread(self, values: NDArray[Any], for_null: object) -> NDArray[Any]:
        """A value for each cell, from one for each of the `distinct`."""
        return np.append(values, np.array(for_null, values.dtype)).take(self.codes)
