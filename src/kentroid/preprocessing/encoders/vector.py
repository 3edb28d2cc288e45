"""The encoder of a column of vectors, such as embeddings."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from numpy.typing import NDArray

from kentroid.preprocessing.encoders.base import Encoder, Geometry, Positive

if TYPE_CHECKING:
    from kentroid.parsing.batch import ParsedBatch


class VectorEncoder(Encoder, frozen=True, kw_only=True, tag="vector"):
    """Vectors are used as they are, in their own type, unless `center` and `spread` scale each coordinate."""

    length: Annotated[int, msgspec.Meta(ge=1)]
    center: tuple[float, ...] | None = None
    spread: tuple[Positive, ...] | None = None

    def __post_init__(self) -> None:
        if {len(numbers or ()) for numbers in (self.center, self.spread)} not in ({0}, {self.length}):
            raise ValueError("center and spread must each have a number for each coordinate")

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}[{i}]" for i in range(self.length)]

    @property
    def width(self) -> int:
        return self.length

    @property
    def geometry(self) -> Geometry:
        return "vector"

    def read(self, batch: "ParsedBatch") -> NDArray[Any]:
        return batch.vectors(self.name, self.length)

    def transform(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.center is None else (values - self.center) / self.spread
