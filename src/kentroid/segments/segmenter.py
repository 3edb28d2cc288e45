"""A model that labels the rows of tables."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import msgspec

from kentroid.core.types import Ints
from kentroid.decisions import warn_of_set_aside
from kentroid.files import PathLike
from kentroid.segments.model_file import ModelFile
from kentroid.segments.renaming import NewNames, renamed

if TYPE_CHECKING:
    from kentroid.segments.prediction import Prediction
    from kentroid.views.row_explanation import RowExplanation

Key = Callable[[Any], Any]


class ReadArguments(TypedDict, total=False):
    """How to read a file."""

    sheet: str | int | None
    header: int | None
    separator: str | None
    decimal: Literal[".", ","] | None
    encoding: str | None
    dates: Literal["dmy", "mdy"] | None
    keep_totals: bool


class Segmenter:
    """Centres, with the preparation that leads from a table's columns to them."""

    def __init__(self, model: ModelFile) -> None:
        self.model = model
        self.k = len(model.centers)
        self.names = model.names

    def __repr__(self) -> str:
        return f"<Kentroid model of {self.k} clusters>"

    def to_json(self) -> bytes:
        return self.model.to_json()

    def save(self, path: PathLike) -> None:
        self.model.save(path)

    def export(self, path: PathLike | None = None, dialect: str = "sqlite", table: str = "data") -> str:
        """The rule as one SQL query for the columns of `table` and `cluster`, also written to `path` if given."""
        from kentroid.segments.exporting import export_sql  # brings in Polars

        return export_sql(self.model, path, dialect, table)

    def rename(self, names: NewNames) -> "Segmenter":
        """A model with other names: `{0: "Big spenders"}`, or a list of them all."""
        return Segmenter(msgspec.structs.replace(self.model, names=renamed(self.model.segment_names, names)))

    def explain(self, data: Any, row: int | str, **reading: Unpack[ReadArguments]) -> "RowExplanation":
        """Why a row of `data` is in its segment. `row` is as for a result's `explain`."""
        from kentroid.io import ReadOptions, Table
        from kentroid.segments.row_lookup import explain_with_model

        return explain_with_model(self.model, Table(data, ReadOptions(**reading)), row)

    def compare(self, data: Any, key: Key | None = None, **reading: Unpack[ReadArguments]) -> Any:
        """A frame with a row for each cluster: its name, its size in `data`, and its share then and now."""
        prediction = self._predict_table(data, key, reading)
        warn_of_set_aside(prediction.decisions, also=prediction.warnings)
        return prediction.shares_frame()

    def predict(self, data: Any, key: Key | None = None, **reading: Unpack[ReadArguments]) -> Ints:
        """A cluster for each row given; -1 for a row of totals, or one with no usable value.

        `data` and `reading` are as in `cluster`. Columns are matched by name. A `FitWarning` tells of rows or values
        that were set aside, and of rows that lie far outside those that were fitted.
        """
        prediction = self._predict_table(data, key, reading)
        warn_of_set_aside(prediction.decisions, also=prediction.warnings)
        return prediction.assignments.arrays()[0]

    def _predict_table(self, data: Any, key: Key | None, reading: ReadArguments) -> "Prediction":
        from kentroid.io import ReadOptions, Table  # brings in Polars
        from kentroid.segments.prediction import predict_table

        return predict_table(self.model, Table(data, ReadOptions(**reading), key))
