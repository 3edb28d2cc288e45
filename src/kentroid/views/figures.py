"""What all the Matplotlib views share: their Axes, and text that stays as it was written."""

from functools import cache
from itertools import pairwise
from textwrap import fill
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import Formatter, ScalarFormatter

from kentroid.views.axis import tick_label
from kentroid.views.palette import MUTED


def axes(ax: Axes | None, size: tuple[float, float] = (7.0, 5.4)) -> Axes:
    """The user's Axes, or new ones on a pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: str) -> dict[str, Any]:
    """Properties that show `text` as written: never as mathematics, and in fonts that have its letters."""
    families = [*rcParams["font.family"], *_fallbacks(frozenset(letter for letter in text if not letter.isascii()))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


class WholeLabels(Formatter):
    """Tick labels that need no multiplier in the corner, where a picture's small print stands."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        if len(values) < 2:
            return [self(value) for value in values]
        largest = max(abs(values[0]), abs(values[-1]))
        step = min(abs(after - before) for before, after in pairwise(values))
        if f"{step:.1e}".startswith("2.5"):  # one digit more than a step of 2 needs
            step /= 5
        return [tick_label(value if abs(value) > step / 1000 else 0, step * 1.001, largest) for value in values]


def label_axes(ax: Axes, across: str, up: str) -> None:
    ax.set_xlabel(across, **literal(across))
    ax.set_ylabel(up, **literal(up))
    for side in (ax.xaxis, ax.yaxis):
        if isinstance(side.get_major_formatter(), ScalarFormatter):
            side.set_major_formatter(WholeLabels())


def headline(ax: Axes, title: str, note: str = "") -> None:
    """A title, and under it in small print what the reader must know of the picture."""
    inches = ax.bbox.width / ax.figure.dpi
    note = fill(note, max(20, int(inches * 15)))
    if note:
        ax.annotate(note, (0, 1), (0, 5), "axes fraction", "offset points", va="bottom", fontsize=8.5, color=MUTED)
    ax.set_title(title, loc="left", pad=8 + 11 * len(note.splitlines()), **literal(title))


@cache
def _fallbacks(letters: frozenset[str]) -> tuple[str, ...]:
    """Installed families that between them have the letters; Matplotlib's own font has no Japanese, for one."""
    missing = {ord(letter) for letter in letters}
    families = []
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and "Last" not in font.name]
    fonts.sort(key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, font.weight != 400, font.name))
    for font in fonts:
        if not missing:
            break
        try:
            face = FT2Font(font.fname)
        except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives their files
            continue
        found = {code for code in missing if face.get_char_index(code)}
        if found and face.scalable:
            missing -= found
            families.append(font.name)
    return tuple(families)
