"""`cluster()`, and the result that it hands back."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kentroid.analysis.census import Census
from kentroid.analysis.explaining import Explanation
from kentroid.analysis.points import Room
from kentroid.analysis.segmenter import Segmenter
from kentroid.analysis.training import Training, train
from kentroid.core.findings import Findings
from kentroid.core.options import Options
from kentroid.core.types import Ints
from kentroid.errors import InputError
from kentroid.files import PathLike, refuse_inputs, write_text
from kentroid.tables.objects import Key, is_pandas
from kentroid.tables.piece import join
from kentroid.tables.plan import Names, Wishes
from kentroid.tables.reading import Reading, unique_names
from kentroid.tables.table import Table, silently

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from kentroid.views.animation import Animation


def cluster(
    data: Any,
    k: int | str = "auto",
    columns: Names | None = None,
    exclude: Names | None = None,
    scale: str = "auto",
    seed: Any = 0,
    key: Key | None = None,
    *,
    weights: str | int | None = None,
    missing: Sequence[float] | None = None,
    **options: Any,
) -> "Result":
    """Read a table, prepare its columns, and find its segments.

    `data` is a path or a list of paths, a frame, an array, a list of dicts, or any objects with
    `key=lambda item: (item.x, item.y)`. `columns` and `exclude` name columns to cluster on or to leave out, and
    `weights` one that holds each row's weight. `scale` is "auto", "zscore", "minmax" or "none". `missing` lists the
    numbers that stand for a gap. `options` are the parameters of `KMeans`, `memory`, `scheduler`, and those that
    say how to read a file: `sheet`, `header`, `separator`, `decimal`, `encoding`, `dates` and `keep_totals`.
    """
    reading, room = _taken(Reading, options), _taken(Room, options)
    for name, ours in (("n_clusters", "k="), ("random_state", "seed="), ("standardize", "scale='zscore'")):
        if name in options:
            raise InputError(f"cluster() takes {ours} in place of {name}.")
    if unknown := options.keys() - {field.name for field in fields(Options)}:
        raise TypeError(f"cluster() got an unexpected keyword argument {min(unknown)!r}")
    if isinstance(k, str) and not isinstance(init := options.get("init", ""), str) and not callable(init):
        k = len(init)
    wishes = Wishes(_names(columns), _names(exclude), scale, weights, missing)
    fitting = Options(n_clusters=k, random_state=seed, **options)
    return Result(train(Table(data, reading, key), wishes, fitting, room), key, is_pandas(data))


def _taken(kind: Any, options: dict[str, Any]) -> Any:
    """A dataclass, made from those `options` that are its fields. They are removed."""
    return kind(**{field.name: options.pop(field.name) for field in fields(kind) if field.name in options})


def _names(names: Any) -> Names:
    return () if names is None else [names] if isinstance(names, str | int) else list(names)


class Result:
    """A table's segments.

    `labels`, `distances` and `outliers` have an entry for each row; a row with no usable value has the label -1.
    `centers` holds each cluster's mean in original units, under `columns`.
    """

    def __init__(self, training: Training, key: Key | None, pandas: bool) -> None:
        self._training, self._key, self._pandas = training, key, pandas
        census = Census(training)
        parts = [labelled.columns() for labelled in census.counting(training.labelled("Labelling", silently))]
        self.labels, self.distances, self.outliers = map(np.concatenate, zip(*parts, strict=True))
        self.k, self.sizes, self.centers = training.k, census.sizes, census.centers
        self.columns = [name for feature in training.plan.features for name in feature.coordinates]
        self.inertia, self.converged = training.fit.inertia, training.fit.converged
        self._explanation = Explanation(training, census)
        self.notes = self._explanation.notes

    @property
    def names(self) -> tuple[str, ...]:
        """A few words for each cluster."""
        return self._explanation.names

    @property
    def findings(self) -> Findings:
        """All that the report says, as data."""
        return self._explanation.findings

    def __repr__(self) -> str:
        lines = [f"  {i}: {name} ({size:,})" for i, (name, size) in enumerate(zip(self.names, self.sizes, strict=True))]
        return "\n".join(
            [f"Result with k={self.k:,} for {len(self.labels):,} rows", *lines[:20], *["  …"] * (self.k > 20)]
        )

    def _repr_html_(self) -> str:
        from kentroid.views.report import render_summary

        return render_summary(self.findings)

    def groups(self) -> list[Any]:
        """For each cluster, the very rows or objects that were given. The rows of a file come as a Polars frame."""
        order = np.argsort(self.labels, kind="stable")[(self.labels < 0).sum() :]
        take = self._training.table.take or self._file_rows().__getitem__
        return [take(rows) for rows in np.split(order, self.sizes.cumsum()[:-1])]

    def _file_rows(self) -> pl.DataFrame:
        plan, whole = self._training.plan, join(list(self._training.table.pieces()))
        cells = whole.cells[list(plan.survey.columns)]
        numbers = [name for name in plan.values if plan.roles[name].describes and cells[name].dtype == pl.String]
        return cells.with_columns(pl.Series(name, whole.values(name), nan_to_null=True) for name in numbers)

    def summary(self) -> Any:
        """One row a cluster: its name, size, share and mean. A pandas frame if one was given, else a Polars frame."""
        heads = unique_names(["cluster", "name", "size", "share", *self.columns])
        values = [np.arange(self.k), list(self.names), self.sizes, self.sizes / self.sizes.sum(), *self.centers.T]
        columns = dict(zip(heads, values, strict=True))
        if self._pandas:
            import pandas

            return pandas.DataFrame(columns)
        return pl.DataFrame(columns)

    def predict(self, new_data: Any, key: Key | None = None, **reading: Any) -> Ints:
        """Each new row's cluster. Columns are matched by name; objects go through the `key` of the fit."""
        key = key or (self._key if isinstance(new_data, list | tuple) else None)
        return Segmenter(self._training.recipe).predict(new_data, key, **reading)

    def save(self, path: PathLike) -> None:
        """Write the model, with its preparation, for `kentroid.load` and `kentroid predict`."""
        refuse_inputs([path], self._training.table.paths)
        Segmenter(self._explanation.recipe).save(path)

    def report(self, path: PathLike) -> None:
        """Write the report: one HTML page that needs no network."""
        from kentroid.views.report import render_report

        refuse_inputs([path], self._training.table.paths)
        write_text(path, render_report(self.findings))

    def plot(self, ax: "Axes | None" = None, columns: Any = None) -> "Axes":
        """Draw the rows, coloured by segment: on two named `columns`, or else on the plane that shows most."""
        from kentroid.views.scatter import draw_findings

        return draw_findings(self.findings, ax, columns)

    def animate(self, path: PathLike | None = None, *, columns: Any = None, seconds: float = 0.5) -> "Animation":
        """The fit, step by step. `path` may name a `.gif`, an `.html` player, or a folder for PNG frames."""
        from kentroid.views.animation import animate_findings, refuse_limits

        refuse_limits(self._training.options.limited)
        refuse_inputs([path] if path else [], self._training.table.paths)
        fit = self._training.with_history()
        return animate_findings(
            self.findings,
            fit,
            path,
            assign=lambda centers, points: fit.model.moved_to(centers).predict(points),
            columns=columns,
            seconds=seconds,
        )
