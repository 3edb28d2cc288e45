"""The layout of an alluvial diagram: how the rows flow between segments as k grows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from kentroid.views.findings import Alternative

BAR_WIDTH = 0.028  # this and all positions are fractions of the picture, from its top left corner
_GAP = 0.03  # between the bars of one k
_THINNEST = 0.004  # the share of the rows below which a ribbon is not drawn
_MAIN_SOURCE = 0.2  # the share of a segment's rows that must come from a chosen segment for that one to be named


@dataclass(frozen=True)
class Bar:
    """One segment of one k."""

    cluster: int
    tag: str  # the chosen k has its numbers, and the others have letters
    name: str
    share: float
    sources: list[int]  # the chosen segments that most of its rows are in
    top: float
    height: float


@dataclass(frozen=True)
class Stage:
    alternative: Alternative
    x: float  # the middle of its bars
    bars: list[Bar]  # from the top


@dataclass(frozen=True)
class Ribbon:
    path: str  # for SVG
    cluster: int  # the chosen segment that most of its rows are in


class Flows:
    def __init__(self, alternatives: Sequence[Alternative], chosen_k: int) -> None:
        self._chosen_k = chosen_k
        self._chosen = next(each.labels for each in alternatives if each.k == chosen_k)
        self._scale = 1 - _GAP * (alternatives[-1].k - 1)  # the height of all the rows
        self.stages: list[Stage] = []
        heights = self._chosen.astype(np.float64)
        for place, alternative in enumerate(alternatives):
            bars = self._bars(alternative, heights)
            self.stages.append(Stage(alternative, (place + 0.5) / len(alternatives), bars))
            middles = {bar.cluster: bar.top + bar.height / 2 for bar in bars}
            heights = np.array([middles[cluster] for cluster in range(alternative.k)])[alternative.labels]
        self.ribbons = [ribbon for left, right in pairwise(self.stages) for ribbon in self._ribbons(left, right)]

    def _bars(self, alternative: Alternative, earlier_heights: NDArray[np.float64]) -> list[Bar]:
        """Ordered by the mean height of their rows at the k before, which keeps ribbons from crossing."""
        labels = alternative.labels
        k = alternative.k
        sizes = np.bincount(labels, minlength=k)
        order = np.argsort(np.bincount(labels, earlier_heights, k) / np.maximum(sizes, 1), kind="stable").tolist()
        top = (1 - self._scale - _GAP * (k - 1)) / 2
        bars = []
        for place, cluster in enumerate(order):
            origins = np.bincount(self._chosen[labels == cluster], minlength=1) / max(sizes[cluster], 1)
            main = np.argsort(-origins, kind="stable")[: max(1, int((origins >= _MAIN_SOURCE).sum()))].tolist()
            tag = str(cluster) if k == self._chosen_k else ascii_lowercase[place]
            height = self._scale * sizes[cluster] / len(labels)
            bars.append(Bar(cluster, tag, alternative.names[cluster], alternative.shares[cluster], main, top, height))
            top += height + _GAP
        return bars

    def _ribbons(self, left: Stage, right: Stage) -> Iterator[Ribbon]:
        start, end = left.x + BAR_WIDTH / 2, right.x - BAR_WIDTH / 2
        arrivals = {bar.cluster: bar.top for bar in right.bars}
        for source in left.bars:
            departure = source.top
            in_source = left.alternative.labels == source.cluster
            for target in right.bars:
                rows = self._chosen[in_source & (right.alternative.labels == target.cluster)]
                height = self._scale * len(rows) / len(self._chosen)
                arrival = arrivals[target.cluster]
                if len(rows) >= _THINNEST * len(self._chosen):
                    upper = _curve(start, departure, end, arrival)
                    lower = _curve(end, arrival + height, start, departure + height)
                    yield Ribbon(f"M{upper}L{lower}z", int(np.bincount(rows).argmax()))
                departure += height
                arrivals[target.cluster] += height


def _curve(x0: float, y0: float, x1: float, y1: float) -> str:
    """A cubic Bézier curve that leaves and arrives horizontally."""
    middle = (x0 + x1) / 2
    return f"{x0:.3f} {y0:.3f}C{middle:.3f} {y0:.3f} {middle:.3f} {y1:.3f} {x1:.3f} {y1:.3f}"
