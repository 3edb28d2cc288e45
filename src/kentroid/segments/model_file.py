"""A model as plain, versioned data, in JSON or in NumPy's .npz. docs/model-format.md describes it."""

import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import msgspec
import numpy as np

from kentroid.core.parameters import MetricName
from kentroid.engine import Model
from kentroid.errors import InputError
from kentroid.files import PathLike, atomic_write
from kentroid.fitting import Centers
from kentroid.inputs.arrays import in_precision_of
from kentroid.preprocessing.aggregates import Aggregation
from kentroid.preprocessing.encoders import AnyEncoder
from kentroid.preprocessing.encoders.base import Scale
from kentroid.segments import version_1

FORMAT = "kentroid-model"
VERSION = 2

NonNegative = Annotated[float, msgspec.Meta(ge=0)]
_ONE_ITEM_A_LINE = ("features", "means", "projection", "centers")
_ZIP_SIGNATURE = b"PK\x03\x04"


class EstimatorState(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What an estimator has besides its centres."""

    name: Literal["KMeans", "MiniBatchKMeans"] = "KMeans"
    dtype: Literal["float32", "float64"] = "float64"  # of `cluster_centers_`
    parameters: dict[str, Any] = {}
    inertia: NonNegative | None = None
    n_iter: int | None = None
    n_steps: int | None = None
    converged: bool | None = None
    weights: tuple[NonNegative, ...] | None = None  # of each cluster, for `partial_fit` to go on from
    column_numbers: tuple[int, ...] | None = None  # `columns`, if a frame had integers for names


class FittedWith(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The options that labelling does not need, but that a refit takes over."""

    scale: Scale = "auto"
    exclude: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    id: str | None = None
    weights: str | None = None
    trim: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.0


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
    metric: MetricName
    columns: tuple[str, ...] | None = None  # of the data that was fitted, if they had names
    features: tuple[AnyEncoder, ...] | None = None  # None: the numbers are taken as they are
    per: Aggregation | None = None  # how a log is summed up first
    headings: dict[str, str] = {}  # for SQL: the columns' headings as written, where they differ from their names
    formatted: dict[str, Literal[".", ","]] | None = None  # for SQL: the decimal mark of text such as $1,200
    names: tuple[str, ...] | None = None  # of the clusters
    sizes: tuple[int, ...] | None = None
    size_limits: SizeLimits | None = None
    means: list[list[float]] | None = None  # each cluster's, in original units
    fitted_with: FittedWith | None = None
    outlier_thresholds: tuple[NonNegative, ...] | None = None
    variance: NonNegative | None = None  # of the soft memberships
    scale: tuple[NonNegative, ...] | None = None
    projection: list[list[float]] | None = None
    estimator: EstimatorState | None = None
    centers: np.ndarray  # (k, d), float64

    def __post_init__(self) -> None:
        k, d = self.centers.shape
        if len(set(map(len, self.projection or ()))) > 1:
            raise ValueError("the rows of `projection` differ in length")
        lengths = {"names": k, "sizes": k, "means": k, "outlier_thresholds": k, "scale": d, "projection": d}
        if self.features is None:
            lengths["columns"] = d
        for name, length in lengths.items():
            if getattr(self, name) is not None and len(getattr(self, name)) != length:
                raise ValueError(f"`{name}` must have {length} entries")
        features = self.features or ()
        if self.features is not None and sum(feature.width for feature in features) != d:
            raise ValueError(f"its features do not make the {d} coordinates that its centres have")
        if self.means and set(map(len, self.means)) != {sum(len(feature.feature_names) for feature in features)}:
            raise ValueError("each row of `means` must have a number for each part of its features")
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
            centers=centers.values,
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
        return Centers(self.centers, projection, self.metric, scale, self.variance)

    def to_json(self) -> bytes:
        """A line for each key, and for each feature and centre, so that people can read and compare files."""
        entries = []
        for key, value in (msgspec.structs.asdict(self) | {"centers": self.centers.tolist()}).items():
            if key in _ONE_ITEM_A_LINE and value:
                text = b"[\n" + b",\n".join(b"    " + _line(item) for item in value) + b"\n  ]"
            else:
                text = _line(value)
            entries.append(b'  "%s": %s' % (key.encode(), text))
        return b"{\n" + b",\n".join(entries) + b"\n}\n"

    def save(self, path: PathLike) -> None:
        """Write JSON; or, if the path ends in .npz, the centres in binary beside the JSON of everything else."""
        with atomic_write(Path(path).expanduser()) as draft, draft.open("wb") as file:
            if Path(path).suffix.lower() != ".npz":
                file.write(self.to_json())
                return
            fields = msgspec.structs.asdict(self)
            centers = fields.pop("centers")
            singles = in_precision_of(centers, np.float32)
            model = np.frombuffer(msgspec.json.encode(fields), np.uint8)
            np.savez(file, model=model, centers=singles if np.array_equal(singles, centers) else centers)


def _line(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=0)


def read_model(path: PathLike) -> ModelFile:
    try:
        with Path(path).expanduser().open("rb") as file:
            start = file.read(1024)  # so that a large table, given by mistake, is not read to its end
            if start.startswith(_ZIP_SIGNATURE):
                fields = _read_npz(file, path)
            else:
                text = start + file.read() if b"{" in start else b""
                fields = msgspec.json.decode(text.removeprefix(b"\xef\xbb\xbf"))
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
        return msgspec.convert(version_1.migrate(fields) if version == 1 else fields, ModelFile, dec_hook=_as_matrix)
    except msgspec.ValidationError as error:
        reason = str(error).rstrip(".")
        raise InputError(f"The model {path} is damaged: {reason}. Restore it from a copy, or fit again.") from None


def _read_npz(file: BinaryIO, path: PathLike) -> Any:
    """The fields that `ModelFile.save` wrote, or None if this is some other archive."""
    try:
        file.seek(0)
        with np.load(file, allow_pickle=False) as arrays:
            if sorted(arrays) != ["centers", "model"]:
                return None
            return {**msgspec.json.decode(arrays["model"].tobytes()), "centers": arrays["centers"]}
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"The model {path} is damaged: {error}. Restore it from a copy, or fit again.") from None


def _as_matrix(_: type, value: Any) -> Any:
    """The centres of either form of file, as float64."""
    if not isinstance(value, np.ndarray):
        rows = msgspec.convert(value, list[list[float]])
        if len(set(map(len, rows))) > 1:
            raise ValueError("the rows of `centers` differ in length")
        value = np.array(rows)
    if value.ndim != 2 or value.dtype.kind != "f":
        raise ValueError("`centers` must be a table of numbers")
    return value.astype(np.float64, copy=False)
