"""Rows as dots and centres as stars, in Matplotlib."""

from __future__ import annotations

from dataclasses import replace
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from kentroid.text import counted, shortened
from kentroid.views import palette
from kentroid.views.axis import Floats, date_marks, padded
from kentroid.views.figures import axes, headline, label_axes, literal
from kentroid.views.findings import Findings
from kentroid.views.projection import Columns, PlotData, Projection
from kentroid.views.segment_map import SegmentMap

Labels = NDArray[np.int32]
MOST_NAMED = 12  # clusters in a legend


def draw_points(data: PlotData, ax: Axes | None = None, columns: Columns = None) -> Axes:
    projection = Projection.of(data, columns)
    ax = _prepared(ax, data, projection)
    dots(ax, _positions(projection, data.values, data.points, spread=True))
    headline(ax, counted(data.total, "row"), f"{projection.note} {data.note}".strip())
    return ax


def draw_clusters(
    data: PlotData,
    labels: Labels,
    outliers: NDArray[np.bool_],
    centers: PlotData,
    title: str,
    ax: Axes | None = None,
    columns: Columns = None,
) -> Axes:
    projection = Projection.of(data, columns)
    ax = _prepared(ax, data, projection)
    _clusters(ax, projection, data, labels, outliers, centers)
    notes = [projection.note, data.note, "Crosses are outliers." if outliers.any() else ""]
    headline(ax, title, " ".join(filter(None, notes)))
    return ax


def draw_findings(findings: Findings, ax: Axes | None = None, columns: Columns = None) -> Axes:
    """A table's segments, with their names."""
    sample = findings.sample
    segments = findings.segments
    segment_map = SegmentMap.of(findings, columns)
    projection = segment_map.chart.projection
    inside = segment_map.inside
    data = PlotData.of(findings)
    named = 1 < len(segments) <= MOST_NAMED
    own = ax is None
    ax = _prepared(axes(ax, (9.8 if named else 7.0, 5.4)), data, projection)
    centers = replace(data, values=sample.centers if sample.cosine else sample.center_values, points=sample.centers)
    _clusters(ax, projection, data.only(inside), sample.labels[inside], sample.outliers[inside], centers)
    if named:
        names = [
            fill(f"{segment.cluster}  {shortened(segment.name, 76)}", 44, subsequent_indent="    ")
            for segment in segments
        ]
        _legend(ax, names, {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False} if own else {})
    notes = [segment_map.note, "Crosses are outliers." if sample.outliers[inside].any() else ""]
    if any(map(data.is_logarithmic, projection.columns)):
        notes.append("Stars are means, which lie high on a log scale.")
    headline(ax, counted(len(segments), "segment"), " ".join(filter(None, notes)))
    return ax


def dots(ax: Axes, positions: Floats, labels: Labels | None = None) -> list[Artist]:
    """A dot for each row: grey, or in its cluster's colour and shape."""
    style: dict[str, Any] = {"s": (1.5 * palette.dot_radius(len(positions))) ** 2, "linewidths": 0, "zorder": 2}
    style["alpha"] = 0.9 if len(positions) <= 500 else 0.65
    if labels is None:
        return [ax.scatter(*xy(positions), color=palette.GREY, **style)]
    shapes = np.array([palette.shape(cluster) for cluster in labels.tolist()])
    return [
        ax.scatter(*xy(positions[shapes == shape]), c=colours(labels[shapes == shape]), marker=marker, **style)
        for shape, (marker, _) in enumerate(palette.SHAPES)
        if shape in shapes
    ]


def stars(ax: Axes, positions: Floats) -> list[Artist]:
    """A numbered star for each centre. The number tells clusters apart where the colour cannot."""
    k = len(positions)
    size, text = (330, 9.5) if k <= MOST_NAMED else (150 if k <= palette.MOST_NUMBERED else 60, 7.5)
    inks = colours(np.arange(k, dtype=np.int32))
    drawn: list[Artist] = [
        ax.scatter(*xy(positions), s=size, c=inks, marker="*", edgecolors=palette.INK, lw=0.9, zorder=4)
    ]
    drawn[0].set_path_effects([withStroke(linewidth=3.5, foreground="white")])
    style: dict[str, Any] = {"fontsize": text, "fontweight": "bold", "color": palette.INK, "zorder": 5}
    style["path_effects"] = [withStroke(linewidth=2.5, foreground="white")]
    for cluster, (x, y) in enumerate(positions if 1 < k <= palette.MOST_NUMBERED else ()):
        drawn.append(ax.annotate(str(cluster), (x, y), (text * 0.6, text * 0.5), textcoords="offset points", **style))
    return drawn


def xy(positions: Floats) -> tuple[Floats, Floats]:
    return positions[:, 0], positions[:, 1]


def colours(labels: Labels) -> Floats:
    table = to_rgba_array([palette.colour(cluster) for cluster in range(labels.max(initial=0) + 1)])
    return np.asarray(table[labels], dtype=np.float64)


def _positions(projection: Projection, values: Floats, points: Floats, *, spread: bool = False) -> Floats:
    """Columns are drawn in original units, so that users can draw their own data over them."""
    return projection.place(values if projection.columns else points, spread=spread)


def _clusters(
    ax: Axes, projection: Projection, data: PlotData, labels: Labels, outliers: NDArray[np.bool_], centers: PlotData
) -> None:
    positions = _positions(projection, data.values, data.points, spread=True)
    dots(ax, positions[~outliers], labels[~outliers])
    if outliers.any():
        ax.scatter(*xy(positions[outliers]), s=26, c=colours(labels[outliers]), marker="x", linewidths=1.2, zorder=3)
    stars(ax, _positions(projection, centers.values, centers.points))


def _prepared(ax: Axes | None, data: PlotData, projection: Projection) -> Axes:
    ax = axes(ax, (7.0, 3.2 if len(projection.columns) == 1 else 5.4))
    label_axes(ax, *projection.titles)
    if len(projection.columns) == 1:
        ax.set(yticks=[], ylim=(-1.3, 1.3))
    if projection.columns == data.place:
        ax.set_aspect(1 / max(np.cos(np.radians(np.median(data.values[:, projection.columns[1]]))), 0.1), "datalim")
    for column, side, set_scale in zip(
        projection.columns, (ax.xaxis, ax.yaxis), (ax.set_xscale, ax.set_yscale), strict=False
    ):
        values = data.values[:, column]
        if data.names[column] in data.dated:
            marks = [(at, label) for at, label in date_marks(*padded(values)) if at >= values.min()]
            side.set_ticks([at for at, _ in marks], [label for _, label in marks])
        elif data.is_logarithmic(column) and values.min() > 0:
            set_scale("log")
        elif data.is_logarithmic(column) and values.max() > 0:
            set_scale("symlog", linthresh=10 ** np.ceil(np.log10(values[values > 0].min())), linscale=0.5)
    return ax


def _legend(ax: Axes, names: list[str], where: dict[str, Any]) -> None:
    marks = [
        Line2D([], [], linestyle="", color=palette.colour(cluster), marker=palette.SHAPES[palette.shape(cluster)][0])
        for cluster in range(len(names))
    ]
    for text in ax.legend(marks, names, fontsize=8.5, handletextpad=0.2, **where).get_texts():
        text.set(**literal(text.get_text()))
