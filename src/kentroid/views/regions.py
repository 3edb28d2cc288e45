"""The part of a flat picture that lies nearest to each centre."""

import math

import numpy as np

from kentroid.views.axis import Floats

Corner = tuple[float, float]


def regions(centers: Floats, low: Floats, high: Floats) -> list[Floats]:
    """A polygon for each of the (k, 2) centres, within the box from `low` to `high`, as fractions of that box."""
    unit = (high - low).max()
    positions = (centers - low) / unit
    size = (high - low) / unit
    width, height = size.tolist()
    box = [(0.0, 0.0), (width, 0.0), (width, height), (0.0, height)]
    return [np.reshape(_region(own, positions, box), (-1, 2)) / size for own in range(len(positions))]


def _region(own: int, positions: Floats, polygon: list[Corner]) -> list[Corner]:
    here = positions[own].tolist()
    gaps = np.hypot(*(positions - here).T)
    for other in np.argsort(gaps, kind="stable").tolist():
        if gaps[other] == 0 and other < own:  # of two centres in one place, the first takes all
            return []
        if not polygon or gaps[other] > 2 * max(math.dist(here, corner) for corner in polygon):
            break
        if gaps[other] > 0:
            polygon = _nearer_part(polygon, here, positions[other].tolist())
    return polygon


def _nearer_part(polygon: list[Corner], here: Corner, there: Corner) -> list[Corner]:
    """What is left of a convex polygon once the side nearer to `there` is cut off."""
    dx, dy = there[0] - here[0], there[1] - here[1]
    beyond = [(x - here[0] - dx / 2) * dx + (y - here[1] - dy / 2) * dy for x, y in polygon]
    kept = []
    for index, (x, y) in enumerate(polygon):
        before, now = beyond[index - 1], beyond[index]
        if (before > 0) != (now > 0):
            (last_x, last_y) = polygon[index - 1]
            share = before / (before - now)
            kept.append((last_x + share * (x - last_x), last_y + share * (y - last_y)))
        if now <= 0:
            kept.append((x, y))
    return kept
