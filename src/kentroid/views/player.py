"""The player: one HTML page that steps through storyboards. Its script only draws what is computed here."""

from collections.abc import Sequence

from kentroid.core.types import Floats
from kentroid.views import palette
from kentroid.views.captions import Frame
from kentroid.views.curve import Curve
from kentroid.views.pages import render
from kentroid.views.storyboard import Storyboard
from kentroid.views.wording import figure


def render_player(
    boards: Sequence[Storyboard], lesson: str, seconds: float, durations: list[int], signature: str
) -> str:
    curves = [_inertia_curve(board) for board in boards]
    k = max(len(board.scenes[0].centers) for board in boards)
    data = {
        "seconds": seconds,
        "durations": durations,
        "colours": [palette.colour(cluster) for cluster in range(k)],
        "shapes": [palette.SHAPES[palette.shape(cluster)][1] for cluster in range(k)],
        "star": palette.STAR,
        "numbered": 1 < k <= palette.MOST_NUMBERED,
        "ink": palette.INK,
        "grey": palette.GREY,
        "runs": [_run_json(board, curve) for board, curve in zip(boards, curves, strict=True)],
    }
    return render(
        "player.html",
        panels=list(zip(boards, curves, strict=True)),
        lesson=lesson,
        count=max(len(board.frames) for board in boards),
        signature=signature,
        data=data,
    )


def _inertia_curve(board: Storyboard) -> Curve | None:
    inertias = {number: frame.inertia for number, frame in enumerate(board.frames, 1) if frame.inertia is not None}
    return Curve.of(inertias, "Frame", "Inertia", from_zero=True)


def _run_json(board: Storyboard, curve: Curve | None) -> dict[str, object]:
    """A storyboard as the JSON that player.js reads. `Scene` and `Frame` describe the fields."""
    scenes = []
    for scene in board.scenes:
        sizes = palette.dot_sizes(scene.weights)
        scenes.append(
            {
                "centers": _rounded(scene.centers),
                "labels": scene.labels.tolist(),
                "sizes": None if (sizes == 1).all() else _rounded(sizes),
                "switched": scene.switched.tolist(),
                "regions": [_rounded(polygon) for polygon in scene.regions],
            }
        )
    curve_points = curve.positions if curve else {}
    return {
        "positions": _rounded(board.positions),
        "hollow": board.filled.nonzero()[0].tolist(),
        "radius": palette.dot_radius(len(board.positions)),
        "ringGap": palette.ring_gap(len(board.positions)),
        "lineOpacity": palette.spoke_opacity(len(board.positions)),
        "scenes": scenes,
        "frames": [_frame_json(frame, curve_points.get(number)) for number, frame in enumerate(board.frames, 1)],
    }


def _frame_json(frame: Frame, curve_point: tuple[float, float] | None) -> dict[str, object]:
    return {
        "kind": frame.kind,
        "heading": frame.heading,
        "caption": frame.caption,
        "centerScene": frame.center_scene,
        "labelScene": frame.label_scene,
        "inertia": None if frame.inertia is None else figure(frame.inertia),
        "curvePoint": curve_point,
        "placed": frame.placed,
        "shades": None if frame.chances is None else palette.shades(frame.chances).round(2).tolist(),
        "leastUseful": frame.least_useful,
        "largestError": frame.largest_error,
    }


def _rounded(values: Floats) -> object:
    return values.round(4).tolist()
