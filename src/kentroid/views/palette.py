"""The colour and shape of each cluster, the same in every view."""

import numpy as np

from kentroid.core.types import Floats

# From the colour-blind-safe sets of Okabe and Ito and of Paul Tol, ordered so that the first few lie farthest apart.
COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#882255",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#cc79a7",
    "#ddcc77",
    "#000000",
)
# When the colours run out they start again on another shape: Matplotlib's marker, and an SVG path of about radius 1.
SHAPES = (
    ("o", "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0z"),
    ("^", "M0-1.35L1.25.9H-1.25z"),
    ("s", "M-.9-.9H.9V.9H-.9z"),
    ("D", "M0-1.25L1.25 0L0 1.25L-1.25 0z"),
)
STAR = "M0-1L.27-.37L.95-.31L.44.14L.59.81L0 .46L-.59.81L-.44.14L-.95-.31L-.27-.37z"

MOST_NUMBERED = 60  # centres with their number beside them

INK = "#1c2430"
MUTED = "#5b6675"
GREY = "#9aa3af"
RULE = "#dde1e7"


def colour(cluster: int) -> str:
    return COLOURS[cluster % len(COLOURS)]


def shape(cluster: int) -> int:
    """The cluster's place in `SHAPES`."""
    return cluster // len(COLOURS) % len(SHAPES)


def dot_radius(count: int) -> float:
    """The radius of a dot in pixels, smaller in a crowd."""
    return float(min(4.5, max(1.4, 17 / max(count, 1) ** 0.28)))


def dot_sizes(weights: Floats) -> Floats:
    """Factors on the dots' radius that make their areas follow the weights; 0 for no weight."""
    counted = weights > 0
    if not counted.any():
        return weights
    usual = max(np.median(weights[counted]), weights.max() / 9)
    return np.where(counted, np.sqrt(weights / usual).clip(min=0.2), 0)


def shades(chances: Floats) -> Floats:
    """The opacity of each dot, in proportion to its chance."""
    return np.asarray(chances / (chances.max() or 1) * (0.45 if np.ptp(chances) == 0 else 1))


def ring_gap(count: int) -> float:
    """How far outside its dot the ring of a point that switched lies, in pixels; closer in a crowd."""
    return 0.45 + 0.55 * dot_radius(count)


def spoke_opacity(count: int) -> float:
    """How strong the line from a point to its centre is, fainter in a crowd."""
    return float(min(0.4, 4.5 / max(count, 1) ** 0.5))
