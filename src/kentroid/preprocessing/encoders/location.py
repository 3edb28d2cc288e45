"""The encoder of a latitude and a longitude as one place.

A place is a unit vector in three dimensions (an n-vector). The straight distance between two such vectors rises
with the distance along the ground everywhere, also across the date line and near the poles.
"""

from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.parsing.numbers import Conventions
from kentroid.preprocessing.encoders.base import Encoder, Geometry, Positive

if TYPE_CHECKING:
    from kentroid.parsing.batch import ParsedBatch


class LocationEncoder(Encoder, frozen=True, kw_only=True, tag="location"):
    """`name` is the column of latitudes. All three coordinates share one `spread`, so a map is never stretched."""

    longitude: str
    center: tuple[float, float, float] = (0.0, 0.0, 0.0)
    spread: Positive = 1.0
    fence: float | None = None  # a unit vector farther than this from `center` is extreme

    @property
    def number_columns(self) -> tuple[str, ...]:
        return self.name, self.longitude

    @property
    def width(self) -> int:
        return 3

    @property
    def geometry(self) -> Geometry:
        return "place"

    def read(self, batch: "ParsedBatch") -> Floats:
        """Degrees, (n, 2). Both are missing if either is, or if it is off the globe."""
        degrees = np.column_stack([batch.values(name, Conventions()) for name in self.columns])
        on_globe = (abs(degrees) <= (90, 360)).all(axis=1, keepdims=True)
        return np.where(on_globe, degrees, np.nan)

    def transform(self, values: Floats) -> Floats:
        return (unit_vectors(values) - self.center) / self.spread

    def is_extreme(self, values: Floats) -> NDArray[np.bool_] | None:
        if self.fence is None:
            return None
        return np.asarray(np.linalg.norm(unit_vectors(values) - self.center, axis=1) > self.fence)

    def degrees(self, points: Floats) -> Floats:
        """The latitudes and longitudes (n, 2) above encoded points, which may lie inside the globe, as means do."""
        x, y, z = (points / self.weight * self.spread + self.center).T
        latitudes = np.degrees(np.arctan2(z, np.hypot(x, y)))
        return np.column_stack([latitudes, np.degrees(np.arctan2(y, x))])

    def renamed(self, names: dict[str, str]) -> Self:
        return msgspec.structs.replace(self, name=names[self.name], longitude=names[self.longitude])


def unit_vectors(degrees: Floats) -> Floats:
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
