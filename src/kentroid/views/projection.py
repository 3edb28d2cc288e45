"""How rows of any number of columns are laid on a flat picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.text import listed, short_headings, shortened
from kentroid.views.axis import Axis, Floats, logarithmic_marks, measured_marks, padded, round_marks
from kentroid.views.findings import Findings
from kentroid.views.wording import percent

Columns = Sequence[str | int] | str | int | None


@dataclass(frozen=True)
class PlotData:
    """The rows to draw: all of them, or a random sample."""

    names: tuple[str, ...]  # d names
    values: Floats  # (m, d), in original units
    points: Floats  # (m, d), in the units where distances are measured
    total: int  # the rows that the sample was taken from
    logarithmic: tuple[bool, ...] = ()  # d flags, or none
    remark: str = ""  # anything else that the picture should say
    dated: frozenset[str] = frozenset()  # the names of columns whose values are days since 1970
    whitening: Floats | None = None  # (d, m): distances are measured after it
    place: tuple[int, int] | None = None  # the columns of longitude and latitude

    @classmethod
    def of(cls, findings: Findings) -> PlotData:
        sample = findings.sample
        total = findings.rows - findings.unlabelled
        dated = frozenset(column.name for column in findings.columns if column.kind == "date")
        data = cls(sample.features, sample.values, sample.points, total, sample.logarithmic, dated=dated)
        data = replace(data, whitening=sample.projection, place=sample.place)
        return data.as_directions() if sample.cosine else data

    def as_directions(self) -> PlotData:
        """The rows as the cosine metric sees them."""
        points = unit_length(self.points)
        return PlotData(
            self.names, points, points, self.total, remark=f"{self.remark} Rows are scaled to length 1.".strip()
        )

    def only(self, rows: NDArray[np.bool_]) -> PlotData:
        return replace(self, values=self.values[rows], points=self.points[rows])

    def short_name(self, column: int, width: int) -> str:
        return shortened(short_headings(self.names, width)[self.names[column]], 2 * width)

    def is_logarithmic(self, column: int) -> bool:
        return bool(self.logarithmic) and self.logarithmic[column]

    @property
    def note(self) -> str:
        """What a reader must know of the rows drawn."""
        drawn = len(self.points)
        sampled = f"A random sample of {drawn:,} of the {self.total:,} rows." if drawn < self.total else ""
        return f"{sampled} {self.remark}".strip()


@dataclass(frozen=True)
class Projection:
    """One or two of the columns, or else the projection that holds most variance."""

    titles: tuple[str, str]
    note: str
    columns: tuple[int, ...] = ()
    principal_axes: tuple[Floats, Floats] | None = None  # origin (d,) and directions (d, 2)

    @classmethod
    def of(cls, data: PlotData, columns: Columns = None) -> Projection:
        width = len(data.names)
        columns = data.place if columns is None else columns
        if columns is None and width > 2:
            return _principal_projection(data)
        shown = tuple(range(width)) if columns is None else find_columns(columns, data.names)
        titles = [_axis_title(data, column) for column in shown]
        notes = [f"Showing {len(shown)} of the {width:,} columns."] if len(shown) < width else []
        if len(shown) == 1:
            notes.append("Height means nothing: it only spreads the points out.")
        return cls((titles[0], titles[1] if len(shown) == 2 else ""), " ".join(notes), shown)

    def place(self, rows: Floats, *, spread: bool = False) -> Floats:
        """The (n, 2) positions of rows. One column lies along a line, or with `spread` in a band about it."""
        if self.principal_axes is not None:
            origin, directions = self.principal_axes
            return (rows - origin) @ directions
        if len(self.columns) == 2:
            return rows[:, self.columns]
        height = np.random.default_rng(0).uniform(-1, 1, len(rows)) * spread
        return np.column_stack([rows[:, self.columns[0]], height])


@dataclass(frozen=True)
class Chart:
    """A plane with its axes. Positions are in measured units, so near looks near; ticks are in original units."""

    projection: Projection
    x: Axis
    y: Axis
    aspect: float  # height over width

    @classmethod
    def of(cls, data: PlotData, projection: Projection, centers: Floats) -> Chart:
        """The chart that holds the rows and every one of `centers`."""
        positions = np.vstack([projection.place(data.points, spread=True), projection.place(centers)])
        across, up = padded(positions[:, 0]), padded(positions[:, 1])
        if len(projection.columns) == 1:
            return cls(projection, _axis(data, projection, 0, across), Axis("", -1.3, 1.3), 0.4)
        ratio = (up[1] - up[0]) / (across[1] - across[0])
        aspect = min(1.0, max(0.6, ratio))
        # One scale for both axes, unless that would leave most of the picture empty. A map is never stretched.
        if 0.4 <= ratio <= 1.8 or projection.columns == data.place:
            across, up = _widened(across, max(1, ratio / aspect)), _widened(up, max(1, aspect / ratio))
        return cls(projection, _axis(data, projection, 0, across), _axis(data, projection, 1, up), aspect)

    def place(self, rows: Floats, *, spread: bool = False) -> Floats:
        """The (n, 2) positions of measured rows, from 0 to 1 on each axis."""
        positions = self.projection.place(rows, spread=spread)
        return np.column_stack([self.x.fraction(positions[:, 0]), self.y.fraction(positions[:, 1])])


def unit_length(rows: Floats) -> Floats:
    lengths = np.hypot.reduce(rows, axis=1, keepdims=True, initial=0.0)
    return np.asarray(rows / np.where(lengths == 0, 1.0, lengths))


def find_columns(columns: Sequence[str | int] | str | int, names: Sequence[str]) -> tuple[int, ...]:
    """The positions of one or two columns given by name or by position."""
    wanted = [columns] if isinstance(columns, str | int) else list(columns)
    if not 1 <= len(wanted) <= 2:
        raise InputError(f"A picture shows one or two columns, not {len(wanted)}. Name two, or none for a projection.")
    found = []
    for column in wanted:
        if str(column) in names:
            found.append(names.index(str(column)))
        elif isinstance(column, int | np.integer) and -len(names) <= column < len(names):
            found.append(int(column) % len(names))
        else:
            raise InputError(f"There is no column {column!r} to draw. Choose among {listed(names, 12)}.")
    return tuple(found)


def _axis_title(data: PlotData, column: int) -> str:
    name = data.short_name(column, 56)
    return f"{name} (log scale)" if data.is_logarithmic(column) else name


def _widened(ends: tuple[float, float], factor: float) -> tuple[float, float]:
    room = (ends[1] - ends[0]) * (factor - 1) / 2
    return ends[0] - room, ends[1] + room


def _axis(data: PlotData, projection: Projection, side: int, ends: tuple[float, float]) -> Axis:
    if not projection.columns:
        return Axis(projection.titles[side], *ends, round_marks(*ends))
    column = projection.columns[side]
    both = data.points[:, column], data.values[:, column]
    dated = data.names[column] in data.dated
    marks = logarithmic_marks(*both) if data.is_logarithmic(column) else measured_marks(*both, ends, dated=dated)
    return Axis(projection.titles[side], *ends, marks)


def _principal_projection(data: PlotData) -> Projection:
    origin = data.points.mean(axis=0)
    centred = data.points - origin
    centred /= np.abs(centred).max() or 1.0  # squares of very large or small values would overflow
    measured = centred if data.whitening is None else centred @ data.whitening
    directions = _principal_directions(measured)
    if data.whitening is not None:
        directions = data.whitening @ directions
    strongest = np.abs(directions).argmax(axis=0)
    directions *= np.sign(directions[strongest, [0, 1]])
    total = np.vdot(measured, measured)
    shares = np.square(centred @ directions).sum(axis=0) / total if total else np.array([1.0, 0.0])
    across, up = (f"Direction {side + 1} ({percent(shares[side])})" for side in (0, 1))
    across += f", rising with {data.short_name(strongest[0], 30)}"
    if shares[1] > 1e-9:
        up += f", rising with {data.short_name(strongest[1], 30)}"
    note = f"The rows are projected on a plane that holds {percent(shares.sum())} of the variance."
    return Projection((across, up), note, principal_axes=(origin, directions))


def _principal_directions(centred: Floats) -> Floats:
    """The two leading directions, (d, 2), by subspace iteration: a full decomposition is too slow for wide rows."""
    width = centred.shape[1]
    basis = np.random.default_rng(0).normal(size=(width, min(width, 20)))
    for _ in range(6):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    inside = centred @ basis
    directions: Floats = basis @ np.linalg.eigh(inside.T @ inside)[1][:, :-3:-1]
    return directions
