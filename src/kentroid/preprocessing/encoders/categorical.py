"""The one-hot encoder of categories, Yes/No answers and tick boxes."""

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import numpy as np

from kentroid.core.types import Floats
from kentroid.parsing.numbers import EMPTY, UNKNOWN
from kentroid.preprocessing.encoders.base import Encoder, Geometry, Positive

if TYPE_CHECKING:
    from kentroid.parsing.batch import ParsedBatch


class CategoricalEncoder(Encoder, frozen=True, kw_only=True, tag="category"):
    """A coordinate for each category: `height` where the cell matches it, in any letter case, and else 0."""

    categories: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    drop_first: bool = False  # for two categories, where one coordinate says it all
    unknown: Literal["missing", "zeros"] = "missing"  # what a text that is no category counts as
    empty: Literal["missing", "zeros"] = "missing"  # and an empty cell: in a tick box it means "no"
    height: Positive = 1.0

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} = {category}" for category in self.categories[self.drop_first :]]

    @property
    def geometry(self) -> Geometry:
        return "category"

    def read(self, batch: "ParsedBatch") -> Floats:
        # The last two rows are those that the codes EMPTY and UNKNOWN pick.
        rows = np.eye(len(self.categories) + 2, len(self.categories))[:, self.drop_first :]
        rows[EMPTY] = np.nan if self.empty == "missing" else 0
        rows[UNKNOWN] = np.nan if self.unknown == "missing" else 0
        return rows[batch.category_codes(self.name, self.categories)]

    def transform(self, values: Floats) -> Floats:
        return values * self.height
