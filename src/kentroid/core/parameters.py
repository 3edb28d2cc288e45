"""The types of the public parameters, so that a type checker catches a misspelt option."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

import numpy as np


class SupportsArray(Protocol):
    """An array or a data frame. NumPy's `ArrayLike` would also let any string pass."""

    def __array__(self) -> Any: ...


Whole = int | np.integer[Any]
ClusterCount = Whole | tuple[int, int] | Literal["auto"]
StartCount = Whole | Literal["auto"]
Seed = Whole | np.random.Generator | np.random.RandomState | None

InitMethod = Literal["k-means++", "random", "uniform"]
Init = InitMethod | SupportsArray | Sequence[Sequence[float] | SupportsArray] | Callable[..., Any]
EffortName = Literal["auto", "plain", "rough", "quick", "standard", "thorough"]
MetricName = Literal["euclidean", "cosine"]
EmptyPolicy = Literal["relocate", "keep"]
Algorithm = Literal["lloyd", "elkan"]
BisectingStrategy = Literal["biggest_inertia", "largest_cluster"]
