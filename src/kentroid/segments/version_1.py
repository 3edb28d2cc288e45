"""Migrating a model file of format version 1, so that it gives the labels that it gave.

Version 1 filled a missing value with the column's mean, moved an extreme value to its fence, read 58% as 58, and took
a number with a word attached for missing. Each of these is a setting of today's encoders.
"""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from kentroid.preprocessing.encoders.base import Positive

_CONVENTIONS = {"percent_as_fraction": False, "zero_words": False, "attached_words": False}
_NonEmpty = msgspec.Meta(min_length=1)


class _Feature(msgspec.Struct):
    name: str
    kind: Literal["number", "text", "date", "vector"]
    width: Annotated[int, msgspec.Meta(ge=1, le=1 << 24)]
    categories: list[str]
    dates: str | None
    missing: list[float]
    fences: list[float]
    log_shift: float | None
    fill: Annotated[list[float], _NonEmpty]
    center: Annotated[list[float], _NonEmpty]
    spread: Annotated[list[Positive], _NonEmpty]
    usual: list[float]

    def __post_init__(self) -> None:
        if not {len(self.fill), len(self.center), len(self.spread)} <= {1, self.width}:
            raise ValueError("`fill`, `center` and `spread` must have one number, or one for each coordinate")


class _File(msgspec.Struct):
    metric: Any
    columns: Any
    features: list[_Feature] | None
    names: Any
    reach: Any
    scale: Any
    centers: Any


def migrate(fields: dict[str, Any]) -> dict[str, Any]:
    """The same model in the keys of version 2, which the caller checks."""
    old = msgspec.convert(fields, _File)
    return {
        "metric": old.metric,
        "columns": old.columns,
        "features": old.features and [_encoder(feature) for feature in old.features],
        "names": old.names,
        "outlier_thresholds": old.reach,
        "scale": old.scale,
        "centers": old.centers,
    }


def _encoder(old: _Feature) -> dict[str, Any]:
    with np.errstate(over="ignore"):
        common = {"name": old.name, "fill": (np.subtract(old.fill, old.center) / old.spread).tolist()}
    if old.kind == "text":
        return common | {"kind": "category", "categories": old.categories, "unknown": "zeros"}
    if old.kind == "vector":
        if old.center != [0] or old.spread != [1]:
            common["center"] = np.broadcast_to(old.center, old.width).tolist()
            common["spread"] = np.broadcast_to(old.spread, old.width).tolist()
        return common | {"kind": "vector", "length": old.width}
    scalar = common | {
        "fences": old.fences or None,
        "clip": True,
        "log_shift": old.log_shift,
        "center": old.center[0],
        "spread": old.spread[0],
        "usual": old.usual or None,
    }
    if old.kind == "date":
        return scalar | {"kind": "date", "order": old.dates}
    return scalar | {"kind": "number", "conventions": _CONVENTIONS, "missing": old.missing}
