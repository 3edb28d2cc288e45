"""Dictionary encoding of text, so that each different cell of a column is looked at only once."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

_PROBED_CELLS = 2000
_FEW_CELLS = 1000  # Python encodes so many in less time than Polars takes to make an Enum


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
        """`cells` are numbers, String, or an Enum, which is encoded already."""
        if cells.dtype.is_numeric():
            numbers = cells.drop_nulls().unique(maintain_order=True)
            places = cells.replace_strict(numbers, np.arange(len(numbers)), default=len(numbers), return_dtype=pl.Int32)
            return cls(numbers, places.to_numpy())
        if cells.dtype == pl.String and len(cells) <= _FEW_CELLS:
            listed = cells.to_list()
            texts = [text for text in dict.fromkeys(listed) if text is not None]
            place_of = {text: place for place, text in enumerate([*texts, None])}
            return cls(pl.Series(texts, dtype=pl.String), np.array([place_of[text] for text in listed], np.int32))
        if not isinstance(cells.dtype, pl.Enum):
            cells = as_enum(cells)
        assert isinstance(cells.dtype, pl.Enum)
        distinct = cells.dtype.categories
        codes = cells.to_physical().cast(pl.Int32)
        return cls(distinct, (codes.fill_null(len(distinct)) if codes.has_nulls() else codes).to_numpy())

    def spread(self, values: NDArray[Any], for_null: object) -> NDArray[Any]:
        """A value for each cell, from one for each of the `distinct`."""
        return np.append(values, np.array(for_null, values.dtype)).take(self.codes)
