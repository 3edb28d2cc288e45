"""Two plain questions about a clustering: are its segments separated, and are they repeatable?"""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kentroid import engine
from kentroid.core.options import Options
from kentroid.core.types import Floats, Ints
from kentroid.errors import FitWarning
from kentroid.fitting import ColumnSpec, TableFit
from kentroid.text import joined
from kentroid.views.findings import Verdict

_MOST_SEGMENTS = 100
_REFITS = 5
_WINDOW = 0.18  # half its width, as a share of the way from one centre to the other
_THIN = 0.7  # a border is a gap if it has under this share of the rows that the lesser centre has


def verdicts(
    points: Floats,
    weights: Floats | None,
    labels: Ints,
    fit: TableFit,
    columns: list[ColumnSpec],
    options: Options,
    learn: bool,
) -> tuple[Verdict, Verdict]:
    """Whether the segments are separated, and whether they are repeatable."""
    centers = fit.centers
    model = engine.Model(centers.project(centers.values), centers.scale, centers.metric)
    judge = Judge(centers.project(centers.complete(points, labels)), labels, model, options)
    return judge.separated(), judge.repeatable()


class Judge:
    """Judges segments by a random sample of their rows."""

    def __init__(self, points: Floats, labels: Ints, model: engine.Model, options: Options) -> None:
        self._points, self._labels, self._model = points, labels, model
        self._k, self._limited = len(model.centers), options.limited
        self._options = replace(
            options,
            n_clusters=self._k,
            init="k-means++",
            random_state=0,
            size_min=None,
            size_max=None,
            history=False,
            callback=None,
        )

    def _objection(self) -> Verdict | None:
        if self._k == 1:
            return Verdict("not applicable", "There is only one segment.", "")
        if self._k > _MOST_SEGMENTS or len(self._points) < 4 * self._k:
            reason = f"It takes four rows or more for each segment, and at most {_MOST_SEGMENTS} segments."
            return Verdict("not applicable", "Not tested.", reason)
        return None

    def _fit(self, points: Floats) -> engine.Fit:
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            return engine.fit(points, self._options)

    def repeatable(self) -> Verdict:
        """Fit again on rows drawn with replacement, and see whether the same rows come together."""
        if objection := self._objection():
            return objection
        if self._limited:
            return Verdict("not applicable", "Not tested.", "Size limits tie each row's segment to all the other rows.")
        random, n = np.random.default_rng(0), len(self._points)
        refits = (self._fit(self._points[random.integers(n, size=n)]).model for _ in range(_REFITS))
        agreement = float(np.mean([adjusted_rand(self._labels, model.predict(self._points)) for model in refits]))
        evidence = (
            f"Fitted again on {_REFITS} random redraws of the rows, the segments agreed with these to "
            f"{agreement:.2f}, where 1 is the same and 0 is chance."
        )
        if agreement >= 0.85:
            return Verdict("yes", "The segments are repeatable.", evidence)
        if agreement >= 0.6:
            return Verdict("partly", "Much the same segments come back, but their borders move.", evidence)
        return Verdict("no", "Other rows of the same kind would give other segments.", evidence)

    def separated(self) -> Verdict:
        """Look for thinly filled borders. Cutting up one cloud makes some too, so an imitation sets the bar."""
        if objection := self._objection():
            return objection
        points = self._points
        if self._model.metric == "cosine":
            points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
        imitation = _one_cloud(points, np.random.default_rng(0))
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            cut = engine.fit(imitation, Options(self._k, random_state=0))
        by_chance = float(np.median(_borders(imitation, cut.labels, cut.model.centers)[0].max(axis=1)))
        borders, doubtful = _borders(points, self._labels, self._model.centers)
        groups = _connected(doubtful | (borders >= min(_THIN, 0.75 * by_chance)))
        if len(groups) == self._k:
            evidence = f"Even the fullest border is only {borders.max():.0%} as crowded as the centres beside it."
            evidence = evidence if borders.max() >= 0.005 else "Next to no rows lie on the borders between them."
            return Verdict("yes", "The segments are separated by real gaps.", evidence)
        if len(groups) == 1:
            evidence = "Their borders are as crowded as those in one cloud that is cut up. Slices can still be useful."
            return Verdict("no", "The segments are slices of a continuum.", evidence)
        merged = "; so do ".join(joined(list(map(str, group))) for group in groups if len(group) > 1)
        merged = (
            merged.replace("; so do", " run into each other; so do", 1)
            if ";" in merged
            else f"{merged} run into each other"
        )
        return Verdict("partly", f"Real gaps part the segments into {len(groups)} groups.", f"Segments {merged}.")


def adjusted_rand(first: Ints, second: Ints) -> float:
    """Hubert and Arabie's agreement of two labellings."""

    def pairs(labels: Ints) -> float:
        counts = np.bincount(labels)
        return float(counts @ (counts - 1) / 2)

    both, ones, others = pairs(first * (second.max() + 1) + second), pairs(first), pairs(second)
    chance = ones * others / (len(first) * (len(first) - 1) / 2)
    return (both - chance) / room if (room := (ones + others) / 2 - chance) else 1.0


def _one_cloud(points: Floats, random: np.random.Generator) -> Floats:
    """Gaussian rows that are spread as widely along their main axes as these."""
    centered = points - points.mean(axis=0)
    products = centered.T @ centered if len(points) > points.shape[1] else centered @ centered.T
    deviations = np.sqrt(np.linalg.eigvalsh(products / len(points)).clip(0))
    return random.normal(0, deviations, (len(points), len(deviations)))


def _borders(points: Floats, labels: Ints, centers: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """(k, k): the rows midway between two centres, over those at the sparser; and if that could be chance."""
    k = len(centers)
    at_centre, midway = np.zeros((2, k, k))
    for cluster, center in enumerate(centers):
        ways, offsets = centers - center, points[labels == cluster] - center
        # Each row is measured from the centre of the others: with many columns, its own pull would fake a gap.
        pull = 1 / max(len(offsets) - 1, 1)
        products, own = offsets @ ways.T, pull * np.vecdot(offsets, offsets)[:, None]
        along = (1 + pull) * (products + own) / np.maximum(np.vecdot(ways, ways) + pull * (2 * products + own), 1e-300)
        along[:, cluster] = 0
        at_centre[cluster] = (abs(along) < _WINDOW).sum(axis=0)
        midway[cluster] = (along > 0.5 - _WINDOW).sum(axis=0)
    border, sparser = midway + midway.T, np.minimum(at_centre, at_centre.T)
    doubtful = (border > 0) & (sparser - border < 2 * np.sqrt(sparser + border))
    return np.where(border > 0, (border + 1) / (sparser + 1), 0.0), doubtful


def _connected(links: NDArray[np.bool_]) -> list[list[int]]:
    groups = np.arange(len(links))
    for first, second in np.argwhere(links):
        groups[groups == groups[second]] = groups[first]
    return sorted(np.flatnonzero(groups == group).tolist() for group in np.unique(groups))
