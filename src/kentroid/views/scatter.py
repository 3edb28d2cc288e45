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
from kentroid.views.atlas import SegmentMap
from kentroid.views.axis import Floats, date_marks, padded
from kentroid.views.figures import axes, headline, label_axes, literal
from kentroid.views.findings import Findings
from kentroid.views.plane import Cloud, Columns, Plane

Labels = NDArray[np.int32]
MOST_NAMED = 12  # clusters in a legend


def draw_points(cloud: Cloud, ax: Axes | None = None, columns: Columns = None) -> Axes:
    plane = Plane.of(cloud, columns)
    ax = _prepared(ax, cloud, plane)
    dots(ax, _positions(plane, cloud.values, cloud.points, spread=True))
    headline(ax, counted(cloud.total, "row"), f"{plane.note} {cloud.note}".strip())
    return ax


def draw_clusters(
    cloud: Cloud,
    labels: Labels,
    outliers: NDArray[np.bool_],
    centers: Cloud,
    title: str,
    ax: Axes | None = None,
    columns: Columns = None,
) -> Axes:
    plane = Plane.of(cloud, columns)
    ax = _prepared(ax, cloud, plane)
    _clusters(ax, plane, cloud, labels, outliers, centers)
    notes = [plane.note, cloud.note, "Crosses are outliers." if outliers.any() else ""]
    headline(ax, title, " ".join(filter(None, notes)))
    return ax


def draw_findings(findings: Findings, ax: Axes | None = None, columns: Columns = None) -> Axes:
    """A table's segments, with their names."""
    sample = findings.sample
    segments = findings.segments
    atlas = SegmentMap.of(findings, columns)
    plane = atlas.chart.plane
    inside = atlas.inside
    cloud = Cloud.of(findings)
    named = 1 < len(segments) <= MOST_NAMED
    own = ax is None
    ax = _prepared(axes(ax, (9.8 if named else 7.0, 5.4)), cloud, plane)
    centers = replace(cloud, values=sample.centers if sample.cosine else sample.center_values, points=sample.centers)
    _clusters(ax, plane, cloud.only(inside), sample.labels[inside], sample.outliers[inside], centers)
    if named:
        names = [
            fill(f"{segment.cluster}  {shortened(segment.name, 76)}", 44, subsequent_indent="    ")
            for segment in segments
        ]
        _legend(ax, names, {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False} if own else {})
    notes = [atlas.note, "Crosses are outliers." if sample.outliers[inside].any() else ""]
    if any(map(cloud.is_logarithmic, plane.columns)):
        notes.append("Stars are means, which lie high on a log scale.")
    headline(ax, counted(len(segments), "segment"), " ".join(filter(None, notes)))
    return ax


def dots(ax: Axes, spots: Floats, labels: Labels | None = None) -> list[Artist]:
    """A dot for each row: grey, or in its cluster's colour and shape."""
    style: dict[str, Any] = {"s": (1.5 * palette.dot_radius(len(spots))) ** 2, "linewidths": 0, "zorder": 2}
    style["alpha"] = 0.9 if len(spots) <= 500 else 0.65
    if labels is None:
        return [ax.scatter(*xy(spots), color=palette.GREY, **style)]
    shapes = np.array([palette.shape(cluster) for cluster in labels.tolist()])
    return [
        ax.scatter(*xy(spots[shapes == shape]), c=colours(labels[shapes == shape]), marker=marker, **style)
        for shape, (marker, _) in enumerate(palette.SHAPES)
        if shape in shapes
    ]


def stars(ax: Axes, spots: Floats) -> list[Artist]:
    """A numbered star for each centre. The number tells clusters apart where the colour cannot."""
    k = len(spots)
    size, text = (330, 9.5) if k <= MOST_NAMED else (150 if k <= palette.MOST_NUMBERED else 60, 7.5)
    inks = colours(np.arange(k, dtype=np.int32))
    drawn: list[Artist] = [ax.scatter(*xy(spots), s=size, c=inks, marker="*", edgecolors=palette.INK, lw=0.9, zorder=4)]
    drawn[0].set_path_effects([withStroke(linewidth=3.5, foreground="white")])
    style: dict[str, Any] = {"fontsize": text, "fontweight": "bold", "color": palette.INK, "zorder": 5}
    style["path_effects"] = [withStroke(linewidth=2.5, foreground="white")]
    for cluster, (x, y) in enumerate(spots if 1 < k <= palette.MOST_NUMBERED else ()):
        drawn.append(ax.annotate(str(cluster), (x, y), (text * 0.6, text * 0.5), textcoords="offset points", **style))
    return drawn


def xy(spots: Floats) -> tuple[Floats, Floats]:
    return spots[:, 0], spots[:, 1]


def colours(labels: Labels) -> Floats:
    table = to_rgba_array([palette.colour(cluster) for cluster in range(labels.max(initial=0) + 1)])
    return np.asarray(table[labels], dtype=np.float64)


def _positions(plane: Plane, values: Floats, points: Floats, *, spread: bool = False) -> Floats:
    """Columns are drawn in original units, so that users can draw their own data over them."""
    return plane.place(values if plane.columns else points, spread=spread)


def _clusters(
    ax: Axes, plane: Plane, cloud: Cloud, labels: Labels, outliers: NDArray[np.bool_], centers: Cloud
) -> None:
    spots = _positions(plane, cloud.values, cloud.points, spread=True)
    dots(ax, spots[~outliers], labels[~outliers])
    if outliers.any():
        ax.scatter(*xy(spots[outliers]), s=26, c=colours(labels[outliers]), marker="x", linewidths=1.2, zorder=3)
    stars(ax, _positions(plane, centers.values, centers.points))


def _prepared(ax: Axes | None, cloud: Cloud, plane: Plane) -> Axes:
    ax = axes(ax, (7.0, 3.2 if len(plane.columns) == 1 else 5.4))
    label_axes(ax, *plane.titles)
    if len(plane.columns) == 1:
        ax.set(yticks=[], ylim=(-1.3, 1.3))
    if plane.columns == cloud.place:
        ax.set_aspect(1 / max(np.cos(np.radians(np.median(cloud.values[:, plane.columns[1]]))), 0.1), "datalim")
    for column, side, set_scale in zip(
        plane.columns, (ax.xaxis, ax.yaxis), (ax.set_xscale, ax.set_yscale), strict=False
    ):
        values = cloud.values[:, column]
        if cloud.names[column] in cloud.dated:
            marks = [(at, label) for at, label in date_marks(*padded(values)) if at >= values.min()]
            side.set_ticks([at for at, _ in marks], [label for _, label in marks])
        elif cloud.is_logarithmic(column) and values.min() > 0:
            set_scale("log")
        elif cloud.is_logarithmic(column) and values.max() > 0:
            set_scale("symlog", linthresh=10 ** np.ceil(np.log10(values[values > 0].min())), linscale=0.5)
    return ax


def _legend(ax: Axes, names: list[str], where: dict[str, Any]) -> None:
    marks = [
        Line2D([], [], linestyle="", color=palette.colour(cluster), marker=palette.SHAPES[palette.shape(cluster)][0])
        for cluster in range(len(names))
    ]
    for text in ax.legend(marks, names, fontsize=8.5, handletextpad=0.2, **where).get_texts():
        text.set(**literal(text.get_text()))
