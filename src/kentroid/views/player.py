"""The player: one HTML page that steps through films. Its script only draws what is computed here."""

from collections.abc import Sequence
from dataclasses import asdict

from kentroid.views import palette
from kentroid.views.axis import Floats
from kentroid.views.curve import Curve
from kentroid.views.film import Film
from kentroid.views.pages import render
from kentroid.views.wording import figure


def render_player(films: Sequence[Film], lesson: str, seconds: float, signature: str) -> str:
    curves = [
        Curve.of({scene.number: scene.inertia for scene in film.scenes}, "Round", "Inertia", from_zero=True)
        for film in films
    ]
    k = max(len(film.scenes[0].centers) for film in films)
    data = {
        "seconds": seconds,
        "colours": [palette.colour(cluster) for cluster in range(k)],
        "shapes": [palette.SHAPES[palette.shape(cluster)][1] for cluster in range(k)],
        "star": palette.STAR,
        "numbered": 1 < k <= palette.MOST_NUMBERED,
        "ink": palette.INK,
        "grey": palette.GREY,
        "films": [_film(film, curve) for film, curve in zip(films, curves, strict=True)],
    }
    return render(
        "player.html",
        panels=list(zip(films, curves, strict=True)),
        lesson=lesson,
        count=max(len(film.frames) for film in films),
        signature=signature,
        data=data,
    )


def _film(film: Film, curve: Curve | None) -> dict[str, object]:
    scenes = [
        {
            "centers": _brief(scene.centers),
            "labels": scene.labels.tolist(),
            "switched": scene.switched.tolist(),
            "regions": [_brief(polygon) for polygon in scene.regions],
            "inertia": figure(scene.inertia),
            "mark": curve.spots.get(scene.number) if curve else None,
        }
        for scene in film.scenes
    ]
    return {
        "spots": _brief(film.spots),
        "radius": palette.dot_radius(len(film.spots)),
        "gap": palette.ring_gap(len(film.spots)),
        "faint": palette.spoke_opacity(len(film.spots)),
        "scenes": scenes,
        "frames": [asdict(frame) for frame in film.frames],
    }


def _brief(positions: Floats) -> object:
    return positions.round(4).tolist()
