"""What `cluster()` hands back."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kentroid.core.types import Floats, Ints
from kentroid.decisions import Decision, Interface, decisions_json, notes
from kentroid.explaining.explanation import Explanation
from kentroid.files import PathLike, atomic_write, atomic_write_all, refuse_inputs, write_text
from kentroid.io import Table, labelled_frame, output_suffix, unique_names
from kentroid.labelling.clustering import Clustering
from kentroid.labelling.output import added_columns, segment_frame
from kentroid.segments.changes import compare_with_earlier
from kentroid.segments.exporting import changed_headings, formatted_numbers
from kentroid.segments.model_file import ModelFile, SizeLimits
from kentroid.segments.records import fitted_with, stored_means
from kentroid.segments.renaming import NewNames, renamed
from kentroid.segments.row_lookup import explain_fitted_row
from kentroid.segments.segmenter import Key, ReadArguments, Segmenter
from kentroid.views.findings import Findings
from kentroid.views.row_explanation import RowExplanation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from kentroid.views.animation import Animation

_LISTED_SEGMENTS = 20


def result_paths(folder: PathLike, table: Table) -> list[Path]:
    """Where the labelled table, the model, the report and the workbook go."""
    names = f"clustered{output_suffix(table)}", "model.json", "report.html", "segments.xlsx"
    return [Path(folder, name) for name in names]


class Result:
    """A table's segments.

    `labels`, `distances` and `outliers` have an entry for each row given. A row of totals, or one with no usable
    value, has the label -1. `centers` holds each cluster's mean in original units, under `columns`.
    """

    def __init__(self, clustering: Clustering, key: Key | None = None, earlier: ModelFile | None = None) -> None:
        """`earlier` is the model that a refit followed."""
        self._names = None if earlier is None else earlier.names
        self._change = None
        if earlier is not None:
            self._change, decisions = compare_with_earlier(earlier, clustering)
            clustering = replace(clustering, decisions=(*decisions, *clustering.decisions))
        self._clustering = clustering
        self._table = clustering.problem.plan.table
        self._key = key
        self._explanation = Explanation(clustering)
        self.k = clustering.k
        self.sizes = clustering.assignments.sizes
        self.centers = clustering.means
        self.columns = clustering.problem.preprocessor.feature_names
        self.inertia = clustering.fit.inertia
        self.converged = clustering.fit.converged
        self.decisions = list(clustering.decisions)

    @property
    def labels(self) -> Ints:
        return self._arrays[0]

    @property
    def distances(self) -> Floats:
        return self._arrays[1]

    @property
    def outliers(self) -> NDArray[np.bool_]:
        return self._arrays[2]

    @cached_property
    def _arrays(self) -> tuple[Ints, Floats, NDArray[np.bool_]]:
        return self._clustering.assignments.arrays()

    @property
    def names(self) -> tuple[str, ...]:
        """A few words for each cluster."""
        return self._names or self._explanation.names

    def rename(self, names: NewNames) -> "Result":
        """A result with other names: `{0: "Big spenders"}`, or a list of them all. This one keeps its own."""
        result = object.__new__(Result)
        for attribute, value in vars(self).items():
            if not isinstance(getattr(Result, attribute, None), cached_property):  # those may hold the old names
                setattr(result, attribute, value)
        result._names = renamed(self.names, names)
        return result

    def explain(self, row: int | str) -> RowExplanation:
        """Why a row is in its segment and not in the next nearest.

        `row` is its position from 0, as in `labels`; or as text, its value in the `id` column, or "COLUMN=VALUE".
        """
        return explain_fitted_row(self._clustering, self.model, row)

    @property
    def model(self) -> ModelFile:
        """What `save` writes."""
        return self._segmenter.model

    @property
    def notes(self) -> list[str]:
        """Each of the `decisions` as a sentence, with the argument that undoes it."""
        return notes(self.decisions)

    @cached_property
    def findings(self) -> Findings:
        """All that the report says, as data."""
        return self._findings("python")

    def _findings(self, interface: Interface, compare: bool = True) -> Findings:
        findings = replace(self._explanation.findings(self.names, self.decisions, interface), change=self._change)
        return replace(findings, alternatives=self._explanation.comparison(findings)) if compare else findings

    def _write_table_and_prepare(self, path: Path, compare: bool) -> list[Decision]:
        """Write a large table on another thread, while this one runs the refits behind the findings.

        Only the main thread sees Ctrl-C. So it gets the refits, and the writer can be stopped after any batch.
        """
        added = self._added_columns()
        holds_gil = path.suffix == ".xlsx"
        saves_memory = self._clustering.problem.resources.memory is not None
        if self._table.is_small or holds_gil or saves_memory:
            return self._table.write(path, added)
        stop = Event()

        def until_stopped() -> Iterator[pl.DataFrame]:
            for frame in added:
                if stop.is_set():
                    raise CancelledError
                yield frame

        with ThreadPoolExecutor(1) as pool:
            try:
                writing = pool.submit(self._table.write, path, until_stopped())
                self._explanation.prepare(compare)
                return writing.result()
            finally:
                stop.set()

    def _added_columns(self) -> Iterator[pl.DataFrame]:
        clustering = self._clustering
        points = (rows.points for rows in clustering.problem.encoded("Writing"))
        n_jobs = clustering.problem.options.n_jobs
        return added_columns(clustering.assignments, points, clustering.fit.centers, self.names, n_jobs)

    def __repr__(self) -> str:
        lines = [f"Result with k={self.k:,} for {self._table.rows:,} rows"]
        for cluster, name in enumerate(self.names[:_LISTED_SEGMENTS]):
            lines.append(f"  {cluster}: {name} ({self.sizes[cluster]:,})")
        if self.k > _LISTED_SEGMENTS:
            lines.append("  …")
        return "\n".join(lines)

    def __reduce__(self) -> NoReturn:
        raise TypeError("A result holds the table's rows, and so is not pickled. Keep its model with save(path).")

    def _repr_html_(self) -> str:
        from kentroid.views.report import render_summary

        return render_summary(self.findings)

    def table(self) -> Any:
        """The rows as given, with the added columns. A pandas frame keeps its index; a file gives a Polars frame."""
        return labelled_frame(self._table.source, self._added_columns(), self._table.decimal_marks)

    def groups(self) -> list[Any]:
        """For each cluster, the very rows or objects that were given. The rows of a file come as a Polars frame."""
        labelled = np.flatnonzero(self.labels >= 0)
        members = np.split(labelled[np.argsort(self.labels[labelled], kind="stable")], self.sizes.cumsum()[:-1])
        if not self._table.source.paths:
            return [self._table.source.take(rows) for rows in members]
        plan = self._clustering.problem.plan
        frame = self._table.frame([name for name in plan.values if plan.guessed[name].describes or name in plan.used])
        return [frame[rows - np.searchsorted(self._table.totals, rows)] for rows in members]

    def summary(self) -> Any:
        """One row a cluster: its name, size, share, outcomes and means. It is a pandas frame if one was given."""
        outcomes = self._explanation.outcome_columns()
        headings = unique_names(["cluster", "name", "size", "share", *outcomes, *self.columns])
        means = np.where(self.sizes[:, None] > 0, self.centers, np.nan)
        shares = self.sizes / self.sizes.sum()
        values = [np.arange(self.k), list(self.names), self.sizes, shares, *outcomes.values(), *means.T]
        return segment_frame(dict(zip(headings, values, strict=True)), self._table.source)

    def predict(self, new_data: Any, key: Key | None = None, **reading: Unpack[ReadArguments]) -> Ints:
        """Each new row's cluster. Columns are matched by name; objects go through the `key` of the fit."""
        key = key or (self._key if isinstance(new_data, list | tuple) else None)
        return self._segmenter.predict(new_data, key, **reading)

    @cached_property
    def _segmenter(self) -> Segmenter:
        clustering = self._clustering
        model = ModelFile.of(
            clustering.fit.centers,
            size_limits=SizeLimits.of(clustering.problem.options),
            columns=tuple(self._table.all_columns) if self._table.source.has_header else None,
            features=tuple(clustering.problem.plan.encoders),
            per=clustering.problem.plan.options.per,
            headings=changed_headings(self._table),
            formatted=formatted_numbers(self._table, clustering.problem.preprocessor.number_columns),
            names=self.names,
            sizes=tuple(self.sizes.tolist()),
            means=stored_means(clustering),
            fitted_with=fitted_with(clustering.problem),
            outlier_thresholds=clustering.thresholds,
        )
        return Segmenter(model)

    def save(self, path: PathLike) -> None:
        """Write the model, with its preparation, for `kentroid.load` and `kentroid predict`."""
        refuse_inputs([path], self._table.source.paths)
        self._segmenter.save(path)

    def export(self, path: PathLike | None = None, dialect: str = "sqlite", table: str = "data") -> str:
        """The rule as one SQL query for the columns of `table` and `cluster`, also written to `path` if given."""
        refuse_inputs([path] if path else [], self._table.source.paths)
        return self._segmenter.export(path, dialect, table)

    def report(self, path: PathLike) -> None:
        """Write the report: one HTML page that needs no network, or a workbook if `path` ends in .xlsx."""
        from kentroid.views.report import render_report

        refuse_inputs([path], self._table.source.paths)
        if Path(path).suffix.lower() != ".xlsx":
            write_text(path, render_report(self.findings))
            return
        with atomic_write(path) as draft:
            self._write_workbook(draft)

    def _write_workbook(self, path: Path) -> None:
        from kentroid.segments.workbook import write_workbook

        excluded = self._clustering.problem.plan.options.exclude
        write_workbook(path, self.findings, self._table, self._added_columns(), excluded)

    def write(
        self, folder: PathLike, report: bool = True, interface: Interface = "python", workbook: bool = False
    ) -> list[Path]:
        """Write the labelled table, the model, the report and any workbook into a folder, and return their paths.

        They replace earlier results together or not at all. An earlier report or workbook that is not replaced goes,
        as it would be wrong.
        """
        paths = result_paths(folder, self._table.source)
        refuse_inputs(paths, self._table.source.paths)
        written = [path for path, wanted in zip(paths, (True, True, report, workbook), strict=True) if wanted]
        with atomic_write_all(written, remove=set(paths) - set(written)) as drafts:
            changes = self._write_table_and_prepare(drafts[0], compare=report)
            self.decisions = [*self._clustering.decisions, *changes]
            self.findings = self._findings(interface, compare=report)
            drafts[1].write_bytes(self._segmenter.to_json())
            if report:
                from kentroid.views.report import render_report

                drafts[2].write_bytes(render_report(self.findings).encode(errors="replace"))
            if workbook:
                self._write_workbook(drafts[-1])
        return written

    def to_json(self) -> dict[str, Any]:
        """What `kentroid fit --json` prints."""
        findings = self.findings
        return {
            **self._clustering.problem.plan.to_json(),
            **decisions_json(self.decisions),
            "k": self.k,
            "sizes": self.sizes.tolist(),
            "names": self.names,
            "features": self.columns,
            "centers": self.centers.tolist(),
            "shares": findings.shares,
            "inertia": self.inertia,
            "converged": self.converged,
            "explained": findings.explained,
            "separated": findings.separated.answer,
            "repeatable": findings.repeatable.answer,
            "runners_up": findings.why_k.runners_up,
            "outliers": findings.outlier_count,
            "outcomes": {
                name: [None if np.isnan(x) else x for x in values]
                for name, values in self._explanation.outcome_columns().items()
            },
            "change": self._change and asdict(self._change) | {"moved": self._change.moved},
        }

    def plot(self, ax: "Axes | None" = None, columns: Any = None) -> "Axes":
        """Draw the rows, coloured by segment: on two named `columns`, or else on the plane that shows most."""
        from kentroid.views.scatter import draw_findings

        return draw_findings(self.findings, ax, columns)

    def animate(self, path: PathLike | None = None, *, columns: Any = None, seconds: float = 0.5) -> "Animation":
        """The fit, step by step. `path` may name a `.gif`, an `.html` player, or a folder for PNG frames."""
        from kentroid.segments.animating import table_run
        from kentroid.views.animation import Animation, refuse_limits
        from kentroid.views.storyboard import Storyboard

        refuse_limits(self._clustering.problem.options.limited)
        refuse_inputs([path] if path else [], self._table.source.paths)
        run = table_run(self._clustering, self._explanation.drawing, self.findings, columns)
        animation = Animation([Storyboard.of(run, columns)], seconds)
        if path is not None:
            animation.save(path)
        return animation
