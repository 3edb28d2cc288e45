"""An animation, and the files that it can be saved as."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Literal

from kentroid.errors import InputError
from kentroid.files import PathLike, atomic_write, write_text
from kentroid.views.player import render_player
from kentroid.views.storyboard import Storyboard

SIGNATURE = "Kentroid animation"  # near the start of each file, to tell ours from the user's own
LAST_FRAME_DURATION = 5  # in multiples of `seconds`: time to read why the run stopped before a GIF starts again


@dataclass(frozen=True, repr=False)
class Animation:
    """One run, or a few side by side. As the last value of a notebook's cell it shows as the player."""

    storyboards: Sequence[Storyboard]
    seconds: float = 0.5
    lesson: str = ""

    def __post_init__(self) -> None:
        check_seconds(self.seconds)

    def __len__(self) -> int:
        return max(len(board.frames) for board in self.storyboards)

    def __repr__(self) -> str:
        return f"<Animation of {len(self)} frames>"

    def _durations(self) -> list[int]:
        """How long each frame lasts, in multiples of `seconds`."""
        return [max(board.frame(index).duration for board in self.storyboards) for index in range(len(self))]

    def html(self) -> str:
        """The player, as one page that needs no network."""
        return render_player(self.storyboards, self.lesson, self.seconds, self._durations(), SIGNATURE)

    def _repr_html_(self) -> str:
        # An iframe keeps the player's styles and keys apart from the notebook's. The player then sets its height.
        style = "width: 100%; height: 780px; border: 0"
        return (
            f'<div><iframe title="k-means, step by step" style="{style}" srcdoc="{escape(self.html())}"></iframe></div>'
        )

    def save(self, path: PathLike) -> None:
        """Write a `.gif`, the player as `.html`, or numbered PNG frames into a folder."""
        file_format = _format_of(path)
        if file_format == "html":
            write_text(path, self.html())
        elif file_format == "gif":
            self._save_gif(path)
        else:
            self._save_frames(Path(path))

    def _save_gif(self, path: PathLike) -> None:
        from PIL import Image

        from kentroid.views.frames import gif_palette, render_frames

        colours = gif_palette()
        first, *rest = (
            image.quantize(palette=colours, dither=Image.Dither.NONE)
            for image in render_frames(self.storyboards, self.lesson)
        )
        milliseconds = round(1000 * self.seconds)
        durations = [milliseconds * duration for duration in [*self._durations()[:-1], LAST_FRAME_DURATION]]
        with atomic_write(path) as draft:
            first.save(
                draft,
                "GIF",
                save_all=True,
                append_images=rest,
                duration=durations,
                loop=0,
                comment=SIGNATURE,
                optimize=False,
            )

    def _save_frames(self, folder: Path) -> None:
        from PIL.PngImagePlugin import PngInfo

        from kentroid.views.frames import render_frames

        metadata = PngInfo()
        metadata.add_text("Software", SIGNATURE)
        paths = [folder / f"frame-{number:03}.png" for number in range(1, len(self) + 1)]
        with ExitStack() as drafts:
            for path, image in zip(paths, render_frames(self.storyboards, self.lesson), strict=True):
                image.save(drafts.enter_context(atomic_write(path)), "PNG", pnginfo=metadata, compress_level=3)
        for earlier in set(files_at(folder)) - set(paths):  # a longer run's last frames would pass for this one's
            if is_animation(earlier):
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


def _format_of(path: PathLike) -> Literal["gif", "html", "frames"]:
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
    if _format_of(path) == "frames":
        return sorted(file for file in Path(path).glob("frame-[0-9][0-9][0-9].png") if file.is_file())
    return [Path(path)] if Path(path).is_file() else []


def is_animation(path: Path) -> bool:
    """Whether Kentroid wrote this file, so that it may be replaced without asking."""
    try:
        with path.open("rb") as file:
            return SIGNATURE.encode() in file.read(1024)
    except OSError:
        return False
