"""model.json: a model as plain, versioned data. docs/model-format.md describes it."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kentroid.engine import Model
from kentroid.errors import InputError
from kentroid.files import PathLike, write_text
from kentroid.tables.features import Feature

FORMAT, VERSION = "kentroid-model", 1


@dataclass(frozen=True)
class Recipe:
    """All that it takes to label a row."""

    model: Model
    columns: tuple[str, ...] | None = None  # of the data that was fitted, if they had names
    features: tuple[Feature, ...] | None = None  # None: the numbers are taken as they are
    reach: tuple[float, ...] | None = None  # for each cluster, the distance beyond which a row is an outlier
    names: tuple[str, ...] | None = None  # of the clusters


def save_model(path: PathLike, model: Model, columns: Sequence[object] | None = None) -> None:
    """Save centres that were fitted on numbers as they are."""
    write_text(path, to_json(Recipe(model, None if columns is None else tuple(map(str, columns)))))


def to_json(recipe: Recipe) -> str:
    model = recipe.model
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "metric": model.metric,
        "columns": recipe.columns,
        "features": recipe.features and [asdict(feature) for feature in recipe.features],
        "names": recipe.names,
        "reach": recipe.reach,
        "scale": None if model.scale is None else model.scale.tolist(),
        "centers": model.centers.tolist(),
    }

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    def entry(key: str, value: Any) -> str:
        if key in ("features", "centers") and value:
            return f'  "{key}": [\n' + ",\n".join(f"    {line(item)}" for item in value) + "\n  ]"
        return f'  "{key}": {line(value)}'

    return "{\n" + ",\n".join(entry(key, value) for key, value in fields.items()) + "\n}\n"


def read_model(path: PathLike) -> Recipe:
    try:
        with Path(path).expanduser().open("rb") as file:
            start = file.read(1024)  # so that a large table, given by mistake, is not read to its end
            fields = json.loads(start + file.read() if b"{" in start else b"")
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror or error}.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a model, or is damaged: it is not whole JSON. Give a model.json.") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError(f"{path} is not a Kentroid model. Give the model.json that `kentroid fit` or save() wrote.")
    version = fields.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(f"{path} is of version {version}, newer than the {VERSION} known here. Upgrade Kentroid.")
    try:
        return _recipe(_Fields(fields))
    except InputError as error:
        raise InputError(f"The model {path} is damaged: {error} Restore it from a copy, or fit again.") from None


class _Fields:
    """A JSON object whose entries are checked as they are taken."""

    def __init__(self, fields: dict[str, Any], place: str = "") -> None:
        self._fields, self._place = fields, place

    def one(self, key: str, holds: Callable[[Any], bool]) -> Any:
        if key not in self._fields:
            raise InputError(f"'{key}'{self._place} is missing.")
        if not holds(self._fields[key]):
            raise InputError(f"'{key}'{self._place} is not valid.")
        return self._fields[key]

    def many(self, key: str, holds: Callable[[Any], bool], *lengths: int, optional: bool = False) -> Any:
        def valid(items: Any) -> bool:
            if not isinstance(items, list):
                return optional and items is None
            return (not lengths or len(items) in lengths) and all(map(holds, items))

        items = self.one(key, valid)
        return None if items is None else tuple(float(item) if type(item) is int else item for item in items)


def _number(value: Any) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 1e308)


def _text(value: Any) -> bool:
    return isinstance(value, str) and value == value.encode(errors="replace").decode()


def _recipe(fields: _Fields) -> Recipe:
    fields.one("version", lambda version: type(version) is int and version == VERSION)
    centers = fields.many("centers", lambda row: isinstance(row, list) and all(map(_number, row)))
    metric = fields.one("metric", _text)
    model = Model(centers, fields.many("scale", lambda x: _number(x) and x >= 0, optional=True), metric)
    k, d = model.centers.shape
    entries = fields.many("features", lambda entry: isinstance(entry, dict), optional=True)
    features = entries and tuple(_feature(_Fields(entry, f" of feature {i}"), d) for i, entry in enumerate(entries, 1))
    if features is not None and sum(feature.width for feature in features) != d:
        raise InputError(f"its features do not make the {d} coordinates that its centres have.")
    columns = fields.many("columns", _text, *([] if features else [d]), optional=True)
    for names in (columns or (), [feature.name for feature in features or ()]):
        if len(set(names)) < len(names):
            raise InputError("two of its columns have one name.")
    reach = fields.many("reach", lambda x: _number(x) and x >= 0, k, optional=True)
    return Recipe(model, columns, features, reach, fields.many("names", _text, k, optional=True))


def _feature(fields: _Fields, most: int) -> Feature:
    kind = fields.one("kind", lambda kind: kind in ("number", "text", "date", "vector"))
    width = fields.one("width", lambda n: type(n) is int and 1 <= n <= (most if kind in ("text", "vector") else 1))
    fences = fields.many("fences", _number, 0, 2)
    fields.one("fences", lambda _: list(fences) == sorted(fences))
    fields.one("categories", lambda names: isinstance(names, list) and len(set(map(str, names))) == len(names))
    return Feature(
        name=fields.one("name", _text),
        kind=kind,
        width=width,
        categories=fields.many("categories", _text, width if kind == "text" else 0),
        dates=fields.one("dates", lambda order: order in (("dmy", "mdy") if kind == "date" else (None,))),
        missing=fields.many("missing", _number),
        fences=fences,
        log_shift=fields.one("log_shift", lambda shift: shift is None or _number(shift)),
        fill=fields.many("fill", _number, 1, width),
        center=fields.many("center", _number, 1, width),
        spread=fields.many("spread", lambda x: _number(x) and x > 0, 1, width),
        usual=fields.many("usual", _number, 0, 3),
    )
