"""The frames of an animation as images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure
from PIL import Image

from kentroid.core.types import Floats
from kentroid.views import palette
from kentroid.views.captions import Frame, Scene
from kentroid.views.figures import label_axes, literal
from kentroid.views.scatter import colours, dots, stars, xy
from kentroid.views.storyboard import Storyboard
from kentroid.views.wording import figure as number

# In pixels. Every frame has one layout, so that nothing but the algorithm moves.
DPI = 100
PANEL_WIDTH = 640
MARGIN = 20
LINE_HEIGHT = 17  # of small print


@dataclass(frozen=True)
class _Panel:
    """The part of the image that shows one run."""

    board: Storyboard
    ax: Axes
    left: int
    top: int  # where the heading starts, in pixels from the top


def render_frames(boards: Sequence[Storyboard], lesson: str = "") -> Iterator[Image.Image]:
    """Each frame, with the runs side by side. The axes are drawn once, and the rest over them."""
    with style.context("default"):
        canvas = FigureCanvasAgg(Figure(dpi=DPI))
        panels = _lay_out(canvas.figure, boards, lesson)
        canvas.draw()  # type: ignore[no-untyped-call]
        background = canvas.copy_from_bbox(canvas.figure.bbox)  # type: ignore[no-untyped-call]
        for index in range(max(len(board.frames) for board in boards)):
            canvas.restore_region(background)  # type: ignore[no-untyped-call]
            for panel in panels:
                frame = panel.board.frame(index)
                for artist in sorted([*_marks(panel, frame), *_caption(panel, frame)], key=Artist.get_zorder):
                    canvas.figure.draw_artist(artist)
                    artist.remove()
            yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]


def gif_palette() -> Image.Image:
    """One palette for all frames, so that no colour flickers: each colour, in tints down to white."""
    inks = np.array([to_rgb(ink) for ink in (*palette.COLOURS, palette.INK, palette.GREY, palette.RULE)])
    tints = [1 - strength * (1 - inks) for strength in np.linspace(0.1, 1, 15)]
    shades = [(1 - strength) * inks + strength * np.array(to_rgb(palette.INK)) for strength in (0.25, 0.5, 0.75)]
    table = np.vstack([[1, 1, 1], *tints, *shades])
    table = table[(table.min(axis=1) < 0.965) | (table.min(axis=1) == 1)]  # Pillow would take a near white for white
    image = Image.new("P", (1, 1))
    image.putpalette((255 * table).round().astype(np.uint8).tobytes())
    return image


def _lay_out(figure: Figure, boards: Sequence[Storyboard], lesson: str) -> list[_Panel]:
    """Size the figure, and draw what never changes.

    From the top, a panel has its title, room for a heading, a caption and the inertia, then the axes and the notes.
    The lesson runs under all the panels. Positions are in pixels from the top left, and text widths in characters.
    """
    tick_lengths = [len(label) for board in boards for _, label in board.chart.y.ticks]
    axis_margin = 44 + 8 * max(tick_lengths) if tick_lengths else MARGIN  # one column has no y axis
    aspect = max(board.chart.aspect for board in boards)
    width = min(PANEL_WIDTH - axis_margin - 2 * MARGIN, int(520 / aspect))
    notes = [wrap(board.note, 88) for board in boards]
    lesson_lines = wrap(lesson, 88 * len(boards) - 10)
    top = 14 + 26 * any(board.title for board in boards)
    box_top = top + 92
    notes_top = box_top + int(width * aspect) + 54
    lesson_top = notes_top + LINE_HEIGHT * max(map(len, notes)) + 4
    height = lesson_top + (LINE_HEIGHT + 3) * len(lesson_lines) + 8
    figure.set_size_inches(PANEL_WIDTH * len(boards) / DPI, height / DPI)

    panels = []
    for place, (board, note) in enumerate(zip(boards, notes, strict=True)):
        left = place * PANEL_WIDTH + MARGIN
        box_height = width * board.chart.aspect
        pixels = np.array([left + axis_margin - 8, height - box_top - box_height, width, box_height])
        box = pixels / np.tile(figure.bbox.size, 2)  # Matplotlib wants shares of the figure, from the bottom left
        panels.append(_Panel(board, _axes(figure.add_axes(tuple(box)), board), left, top))
        _text(figure, left, 14, board.title, fontsize=11, color=palette.colour(0), fontweight="bold")
        _text(figure, left, notes_top, "\n".join(note), fontsize=8.5, color=palette.MUTED)
    _text(figure, MARGIN, lesson_top, "\n".join(lesson_lines), fontsize=10, color=palette.INK)
    return panels


def _axes(ax: Axes, board: Storyboard) -> Axes:
    for axis, side in ((board.chart.x, ax.xaxis), (board.chart.y, ax.yaxis)):
        side.set_ticks([at for at, _ in axis.ticks], [label for _, label in axis.ticks])
        side.label.set_fontsize(9 if len(axis.title) < 44 else 7.5)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.tick_params(labelsize=8.5, labelcolor=palette.MUTED, color=palette.RULE)
    ax.spines[:].set_color(palette.RULE)
    label_axes(ax, board.chart.x.title, board.chart.y.title)
    return ax


def _text(figure: Figure, x: float, below_top: float, text: str, **options: Any) -> Artist:
    width, height = figure.bbox.size
    return figure.text(x / width, 1 - below_top / height, text, va="top", **literal(text), **options)


def _caption(panel: _Panel, frame: Frame) -> Iterator[Artist]:
    figure = panel.ax.get_figure(root=True)
    assert figure is not None
    yield _text(figure, panel.left, panel.top, frame.heading, fontsize=14, fontweight="bold", color=palette.INK)
    caption = "\n".join(wrap(frame.caption, 74))
    yield _text(figure, panel.left, panel.top + 28, caption, fontsize=10.5, color=palette.INK)
    if frame.inertia is not None:
        inertia = f"Inertia: {number(frame.inertia)} {panel.board.unit}"
        yield _text(figure, panel.left, panel.top + 68, inertia, fontsize=10, color=palette.MUTED)


def _marks(panel: _Panel, frame: Frame) -> Iterator[Artist]:
    ax = panel.ax
    board = panel.board
    yield from _points(ax, board, frame)
    if frame.center_scene is None:
        return
    centers = board.scenes[frame.center_scene].centers
    if frame.placed is not None:  # Matplotlib draws nothing at NaN
        centers = np.where(np.isin(np.arange(len(centers)), frame.placed)[:, None], centers, np.nan)
    yield from stars(ax, centers)
    if frame.least_useful is not None:
        yield ax.scatter(
            *xy(centers[[frame.least_useful]]), s=1100, fc="none", ec=palette.INK, lw=1.6, ls="--", zorder=4
        )
    if frame.label_scene is not None:
        yield from _assignment(ax, board, frame, board.scenes[frame.label_scene], centers)


def _points(ax: Axes, board: Storyboard, frame: Frame) -> Iterator[Artist]:
    """A dot's area is its weight. A point of no weight is a cross, and one with a filled-in value is hollow."""
    positions = board.positions
    area = (1.5 * palette.dot_radius(len(positions))) ** 2
    if frame.chances is not None:
        inks = to_rgba_array(palette.INK, palette.shades(frame.chances))
        yield ax.scatter(*xy(positions), s=area, fc=inks, ec=palette.GREY, lw=0.5, zorder=2)
        return
    if frame.label_scene is None:
        yield from dots(ax, positions)
        return
    scene = board.scenes[frame.label_scene]
    areas = area * np.square(palette.dot_sizes(scene.weights))
    inks = colours(scene.labels)
    faces = np.where(board.filled[:, None], 1.0, inks)
    shapes = np.array([palette.shape(cluster) for cluster in scene.labels.tolist()])
    for shape in np.unique(shapes).tolist():
        rows = (shapes == shape) & (areas > 0)
        options: dict[str, Any] = {"marker": palette.SHAPES[shape][0], "alpha": 0.85, "lw": 1.0 * board.filled[rows]}
        yield ax.scatter(*xy(positions[rows]), s=areas[rows], fc=faces[rows], ec=inks[rows], zorder=2, **options)
    if (crosses := areas == 0).any():
        yield ax.scatter(*xy(positions[crosses]), s=30, c=inks[crosses], marker="x", lw=1.3, zorder=3, clip_on=False)


def _assignment(ax: Axes, board: Storyboard, frame: Frame, scene: Scene, centers: Floats) -> Iterator[Artist]:
    """The lines from points to centres, the regions, the rings of points that switched, and the centres' trails."""
    positions = board.positions
    cluster_colours = colours(np.arange(len(centers), dtype=np.int32))
    labels = scene.labels[scene.weights > 0]
    spokes = list(np.stack([positions[scene.weights > 0], centers[labels]], axis=1))
    inks = cluster_colours[labels]
    inks[:, 3] = np.where(labels == frame.largest_error, 0.9, palette.spoke_opacity(len(positions)))
    yield ax.add_collection(LineCollection(spokes, colors=inks, lw=0.7, zorder=1), False)
    if scene.regions:
        drawn = [len(polygon) > 0 for polygon in scene.regions]
        polygons = [polygon for polygon in scene.regions if len(polygon)]
        yield ax.add_collection(PolyCollection(polygons, fc=cluster_colours[drawn], lw=0, alpha=0.1, zorder=0), False)
        yield ax.add_collection(PolyCollection(polygons, fc="none", ec="white", lw=1.2, zorder=0.5), False)
    if frame.kind == "assign" and len(scene.switched):
        gap = palette.ring_gap(len(positions))
        size = (1.5 * (palette.dot_radius(len(positions)) + gap)) ** 2
        # Under the dots, or a crowd of rings would hide their colours.
        yield ax.scatter(*xy(positions[scene.switched]), s=size, fc="none", ec=palette.INK, lw=0.4 * gap, zorder=1.5)
    if frame.kind in ("move", "jump"):
        trails = list(np.stack([scene.centers, centers], axis=1))
        dashes = "--" if frame.kind == "jump" else "-"
        yield ax.add_collection(LineCollection(trails, colors=palette.INK, lw=1.5, linestyles=dashes, zorder=3), False)
        yield ax.scatter(*xy(scene.centers), s=26, facecolors="white", edgecolors=palette.INK, zorder=3.5)
