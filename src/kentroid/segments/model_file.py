"""model.json: a model as plain, versioned data. docs/model-format.md describes it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from kentroid.engine import Model
from kentroid.errors import InputError
from kentroid.files import PathLike, write_text
from kentroid.fitting import Centers
from kentroid.preprocessing.encoders import AnyEncoder
from kentroid.segments import version_1

FORMAT = "kentroid-model"
VERSION = 2

NonNegative = Annotated[float, msgspec.Meta(ge=0)]
_ONE_ITEM_A_LINE = ("features", "projection", "centers")


class SizeLimits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The limits of the fit, as they were given. They are only a record: labelling new rows ignores them."""

    min: float | list[float] | str | None
    max: float | list[float] | str | None
    by: Literal["rows", "weight"]

    @classmethod
    def of(cls, options: Any) -> "SizeLimits | None":
        """From the engine's options, or an estimator."""
        if options.size_min is None and options.size_max is None:
            return None
        return cls(np.array(options.size_min).tolist(), np.array(options.size_max).tolist(), options.size_by)


class ModelFile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All that it takes to label a row. It holds none of the rows that were fitted."""

    format: str = FORMAT
    version: int = VERSION
    metric: Literal["euclidean", "cosine"]
    columns: tuple[str, ...] | None = None  # of the data that was fitted, if they had names
    features: tuple[AnyEncoder, ...] | None = None  # None: the numbers are taken as they are
    headings: dict[str, str] = {}  # for SQL: the columns' headings as written, where they differ from their names
    formatted: dict[str, Literal[".", ","]] | None = None  # for SQL: the decimal mark of text such as $1,200
    names: tuple[str, ...] | None = None  # of the clusters
    sizes: tuple[int, ...] | None = None
    size_limits: SizeLimits | None = None
    outlier_thresholds: tuple[NonNegative, ...] | None = None
    variance: NonNegative | None = None  # of the soft memberships
    scale: tuple[NonNegative, ...] | None = None
    projection: list[list[float]] | None = None
    centers: Annotated[list[list[float]], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        k, d = len(self.centers), len(self.centers[0])
        for name in ("centers", "projection"):
            if len(set(map(len, getattr(self, name) or ()))) > 1:
                raise ValueError(f"the rows of `{name}` differ in length")
        lengths = {"names": k, "sizes": k, "outlier_thresholds": k, "scale": d, "projection": d}
        if self.features is None:
            lengths["columns"] = d
        for name, length in lengths.items():
            if getattr(self, name) is not None and len(getattr(self, name)) != length:
                raise ValueError(f"`{name}` must have {length} entries")
        features = self.features or ()
        if self.features is not None and sum(feature.width for feature in features) != d:
            raise ValueError(f"its features do not make the {d} coordinates that its centres have")
        if any(feature.fill is not None and len(feature.fill) not in (1, feature.width) for feature in features):
            raise ValueError("a feature's `fill` must have a number for each of its coordinates")
        for names in (self.columns or (), [name for feature in features for name in feature.columns]):
            if len(set(names)) < len(names):
                raise ValueError("two of its columns have one name")
        Model(self.centers, self.scale, self.metric)  # refuses values that no fit gives

    @classmethod
    def of(cls, centers: Centers, **fields: Any) -> "ModelFile":
        return cls(
            metric=centers.metric,  # type: ignore[arg-type]
            variance=centers.variance,
            scale=None if centers.scale is None else tuple(centers.scale.tolist()),
            projection=None if centers.projection is None else centers.projection.tolist(),
            centers=centers.values.tolist(),
            **fields,
        )

    @property
    def segment_names(self) -> tuple[str, ...]:
        """A model from `KMeans` has no names of its own."""
        return self.names or tuple(f"Cluster {cluster}" for cluster in range(len(self.centers)))

    @property
    def shares(self) -> list[float] | None:
        """Each cluster's share of the rows that were fitted, if the model says."""
        return [size / (sum(self.sizes) or 1) for size in self.sizes] if self.sizes else None

    def to_centers(self) -> Centers:
        projection = None if self.projection is None else np.array(self.projection)
        scale = None if self.scale is None else np.array(self.scale)
        return Centers(np.array(self.centers), projection, self.metric, scale, self.variance)

    def to_json(self) -> bytes:
        """A line for each key, and for each feature and centre, so that people can read and compare files."""
        entries = []
        for key, value in msgspec.structs.asdict(self).items():
            if key in _ONE_ITEM_A_LINE and value:
                text = b"[\n" + b",\n".join(b"    " + _line(item) for item in value) + b"\n  ]"
            else:
                text = _line(value)
            entries.append(b'  "%s": %s' % (key.encode(), text))
        return b"{\n" + b",\n".join(entries) + b"\n}\n"


def _line(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=0)


def save_model(path: PathLike, model: Model, columns: Sequence[object] | None = None, options: Any = None) -> None:
    """Save centres that were fitted on numbers as they are."""
    names = None if columns is None else tuple(map(str, columns))
    limits = None if options is None else SizeLimits.of(options)
    file = ModelFile.of(Centers(model.centers, None, model.metric, model.scale), columns=names, size_limits=limits)
    write_text(path, file.to_json().decode())


def read_model(path: PathLike) -> ModelFile:
    try:
        with Path(path).expanduser().open("rb") as file:
            start = file.read(1024)  # so that a large table, given by mistake, is not read to its end
            fields = msgspec.json.decode((start + file.read()).removeprefix(b"\xef\xbb\xbf") if b"{" in start else b"")
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror or error}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise InputError(f"{path} is not a model, or is damaged: it is not valid JSON. Give a model.json.") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f"{path} is not a Kentroid model. Give the model.json that `kentroid fit` or save() wrote.")
    version = fields.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(f"{path} is of version {version}, newer than the {VERSION} known here. Upgrade Kentroid.")
    try:
        if type(version) is not int or version < 1:
            raise msgspec.ValidationError("`version` must be a whole number from 1")
        return msgspec.convert(version_1.migrate(fields) if version == 1 else fields, ModelFile)
    except msgspec.ValidationError as error:
        reason = str(error).rstrip(".")
        raise InputError(f"The model {path} is damaged: {reason}. Restore it from a copy, or fit again.") from None
