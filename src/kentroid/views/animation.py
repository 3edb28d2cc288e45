"""An animation, and the files that it can be saved as."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from kentroid.core.steps import Step
from kentroid.errors import InputError
from kentroid.files import PathLike, atomic_write, write_text
from kentroid.text import counted
from kentroid.views.atlas import SegmentMap
from kentroid.views.axis import Floats
from kentroid.views.film import Film, Run
from kentroid.views.findings import Findings
from kentroid.views.plane import Cloud, Columns
from kentroid.views.player import render_player

SIGNATURE = "Kentroid animation"  # near the start of each file, to tell ours from the user's own
LAST_FRAME_HOLD = 5  # frames' worth of time, to read why it stopped before a GIF starts again


@dataclass(frozen=True, repr=False)
class Animation:
    """One run, or a few side by side. As the last value of a notebook's cell it shows as the player."""

    films: Sequence[Film]
    seconds: float = 0.5
    lesson: str = ""

    def __post_init__(self) -> None:
        check_seconds(self.seconds)

    def __len__(self) -> int:
        return max(len(film.frames) for film in self.films)

    def __repr__(self) -> str:
        return f"<Animation of {len(self)} frames>"

    def html(self) -> str:
        """The player, as one page that needs no network."""
        return render_player(self.films, self.lesson, self.seconds, SIGNATURE)

    def _repr_html_(self) -> str:
        # A frame keeps the player's styles and keys apart from the notebook's. The player then fits it to its height.
        look = "width: 100%; height: 760px; border: 0"
        return (
            f'<div><iframe title="k-means, step by step" style="{look}" srcdoc="{escape(self.html())}"></iframe></div>'
        )

    def save(self, path: PathLike) -> None:
        """Write a `.gif`, the player as `.html`, or numbered PNG frames into a folder."""
        form = form_of(path)
        if form == "html":
            write_text(path, self.html())
        elif form == "gif":
            self._save_gif(path)
        else:
            self._save_frames(Path(path))

    def _save_gif(self, path: PathLike) -> None:
        from PIL import Image

        from kentroid.views.stills import gif_palette, stills

        colours = gif_palette()
        first, *rest = (
            still.quantize(palette=colours, dither=Image.Dither.NONE) for still in stills(self.films, self.lesson)
        )
        pause = round(1000 * self.seconds)
        pauses = [pause] * len(rest) + [pause * LAST_FRAME_HOLD]
        with atomic_write(path) as draft:
            first.save(
                draft,
                "GIF",
                save_all=True,
                append_images=rest,
                duration=pauses,
                loop=0,
                comment=SIGNATURE,
                optimize=False,
            )

    def _save_frames(self, folder: Path) -> None:
        from PIL.PngImagePlugin import PngInfo

        from kentroid.views.stills import stills

        signed = PngInfo()
        signed.add_text("Software", SIGNATURE)
        paths = [folder / f"frame-{number:03}.png" for number in range(1, len(self) + 1)]
        with ExitStack() as drafts:
            for path, still in zip(paths, stills(self.films, self.lesson), strict=True):
                still.save(drafts.enter_context(atomic_write(path)), "PNG", pnginfo=signed, compress_level=3)
        for earlier in set(files_at(folder)) - set(paths):  # a longer run's last frames would pass for this one's
            if is_signed(earlier):
                earlier.unlink()


def check_seconds(seconds: float) -> None:
    if not (isinstance(seconds, int | float) and math.isfinite(seconds) and 0.02 <= seconds <= 60):
        raise InputError(f"A frame lasts from 0.02 to 60 seconds, not {seconds!r}.")


def refuse_limits(limited: bool) -> None:
    if limited:
        raise InputError(
            "A fit with size_min or size_max cannot be animated: its steps record only centres, and under size limits "
            "those do not tell a row's cluster. Plot the result, or leave the limits out."
        )


def form_of(path: PathLike) -> Literal["gif", "html", "frames"]:
    suffix = Path(path).suffix.lower()
    if suffix == ".gif":
        return "gif"
    if suffix in (".html", ".htm"):
        return "html"
    folder = (not suffix and not Path(path).is_file()) or Path(path).is_dir() or str(path).endswith(("/", "\\"))
    if folder and path != "":
        return "frames"
    raise InputError(
        f"Cannot write an animation to '{path}'. Name a .gif file, an .html file, or a folder for PNG frames."
    )


def files_at(path: PathLike) -> list[Path]:
    """The files that saving to `path` could replace."""
    if form_of(path) == "frames":
        return sorted(file for file in Path(path).glob("frame-[0-9][0-9][0-9].png") if file.is_file())
    return [Path(path)] if Path(path).is_file() else []


def is_signed(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return SIGNATURE.encode() in file.read(1024)
    except OSError:
        return False


class Recorded(Protocol):
    """A fit of the engine."""

    @property
    def history(self) -> Sequence[Step] | None: ...
    @property
    def converged(self) -> bool: ...
    @property
    def outliers(self) -> object: ...  # None unless it was trimmed


def animate_findings(
    findings: Findings,
    fit: Recorded,
    path: PathLike | None = None,
    *,
    assign: Callable[[Floats], NDArray[np.int32]],
    measure: Callable[[Floats], Floats],
    columns: Columns = None,
    seconds: float = 0.5,
) -> Animation:
    """Animate a fit to a table's prepared rows.

    For a step's centres, `assign` labels the sample, and `measure` places them.
    """
    assert fit.history is not None
    inside = SegmentMap.of(findings, columns).inside
    cloud = Cloud.of(findings).only(inside)
    if beyond := int((~inside).sum()):
        total = len(cloud.points) if cloud.total == len(inside) else cloud.total
        cloud = replace(cloud, total=total, remark=f"Too far out to draw: {counted(beyond, 'outlier')}.")
    run = Run(cloud, fit.history, fit.converged, lambda centers: assign(centers)[inside], measure)
    run = replace(run, trimmed=fit.outliers is not None)
    animation = Animation([Film.of(run, columns)], seconds)
    if path is not None:
        animation.save(path)
    return animation
