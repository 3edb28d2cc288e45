"""What every encoder does: read a column in its original units, and transform it to coordinates."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # opening a model must not import Polars
    from kentroid.parsing.batch import ParsedBatch

Scale = Literal["auto", "zscore", "minmax", "none"]
Geometry = Literal["number", "category", "place", "vector"]
Positive = Annotated[float, msgspec.Meta(gt=0)]


class Encoder(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind", forbid_unknown_fields=True):
    """Turns one column into coordinates. A missing value is NaN throughout, unless `fill` replaces it."""

    name: str
    weight: Positive = 1.0  # multiplies the coordinates
    fill: tuple[float, ...] | None = None  # the coordinates of a missing value, before the weight

    @property
    def number_columns(self) -> tuple[str, ...]:
        """The columns that `read` takes as numbers."""
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        """All the columns that `read` takes."""
        return self.number_columns or (self.name,)

    @property
    def feature_names(self) -> list[str]:
        """A name for each of the values that `read` gives."""
        return list(self.columns)

    @property
    def width(self) -> int:
        """How many coordinates `transform` gives."""
        return len(self.feature_names)

    @property
    def geometry(self) -> Geometry:
        """What the fit may do with the coordinates when it learns a distance."""
        return "number"

    def read(self, batch: "ParsedBatch") -> NDArray[Any]:
        """The column in its original units: (n, features)."""
        raise NotImplementedError

    def transform(self, values: NDArray[Any]) -> NDArray[Any]:
        """Coordinates (n, width) for what `read` gave."""
        raise NotImplementedError

    def is_extreme(self, values: NDArray[Any]) -> NDArray[np.bool_] | None:
        """Which rows hold a value so far out that it must not move a centre; None if none can."""
        return None

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        points = self.transform(values)
        if self.fill is not None and (missing := np.isnan(points)).any():
            points = np.where(missing, self.fill, points)
        return points if self.weight == 1 else points * self.weight

    def renamed(self, names: dict[str, str]) -> Self:
        """This encoder, for a table in which its columns have other names."""
        return msgspec.structs.replace(self, name=names[self.name])
