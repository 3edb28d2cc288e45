"""Putting together all that is said about a clustering."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kentroid.analysis.census import Census
from kentroid.analysis.modelfile import Recipe
from kentroid.analysis.naming import Wording
from kentroid.analysis.profiles import Profile, profiles
from kentroid.analysis.training import Training
from kentroid.analysis.verdicts import Judge
from kentroid.core.findings import Findings, Sample, Segment, WhyK
from kentroid.core.types import Floats, Indices
from kentroid.tables.objects import UNNAMED
from kentroid.tables.words import counted

_MAP_ROWS, _JUDGED_ROWS = 3000, 10_000


class Explanation:
    """Each part is worked out when it is first asked for, once the census has seen every row."""

    def __init__(self, training: Training, census: Census) -> None:
        self._training, self._census = training, census

    @cached_property
    def profiles(self) -> list[Profile]:
        return profiles(self._training, self._census)

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.profiles, self._training.k)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._wording.names())

    @property
    def recipe(self) -> Recipe:
        return replace(self._training.recipe, names=self.names)

    @property
    def unlabelled(self) -> int:
        return self._training.plan.survey.rows - int(self._census.sizes.sum())

    @property
    def notes(self) -> list[str]:
        notes = list(self._training.plan.notes)
        if self.unlabelled:
            notes.append(f"Left {counted(self.unlabelled, 'row')} with no usable value without a cluster.")
        return notes

    @cached_property
    def findings(self) -> Findings:
        training, census, sample = self._training, self._census, self._training.sample
        rows = self._some(_JUDGED_ROWS)
        rows = rows[~sample.prepared.wild[rows]]
        points = np.ascontiguousarray(sample.prepared.points[rows], np.float64)
        judge = Judge(points, sample.labels[rows], training.recipe.model, training.options)
        return Findings(
            title="Table" if training.table.name == UNNAMED else training.table.name,
            rows=training.plan.survey.rows,
            unlabelled=self.unlabelled,
            segments=self._segments(),
            columns=tuple(profile.finding for profile in self.profiles),
            explained=self._explained(),
            why_k=self._why_k(),
            separated=judge.separated(),
            repeatable=judge.repeatable(),
            outlier_count=census.outlier_count,
            outliers=census.examples.farthest(),
            row_columns=census.examples.columns,
            notes=tuple(self.notes),
            sample=self._map_sample(),
        )

    def _some(self, count: int) -> Indices:
        n = len(self._training.sample.labels)
        return np.sort(np.random.default_rng(0).choice(n, min(count, n), replace=False))

    def _segments(self) -> tuple[Segment, ...]:
        model, sizes, k = self._training.recipe.model, self._census.sizes, self._training.k
        neighbours = _neighbours(model.centers).tolist() if k > 1 else [None]
        segments, nearest = [], self._census.examples.nearest()
        for cluster, (name, size) in enumerate(zip(self.names, sizes.tolist(), strict=True)):
            neighbour = neighbours[cluster]
            difference = "" if neighbour is None else self._wording.difference(cluster, neighbour)
            traits, examples = self._wording.traits(cluster), nearest[cluster]
            segments.append(
                Segment(cluster, name, size, size / int(sizes.sum()), traits, neighbour, difference, examples)
            )
        return tuple(segments)

    def _explained(self) -> float:
        sample, model = self._training.sample, self._training.recipe.model
        tame = ~sample.prepared.wild
        points = sample.prepared.points[tame].astype(np.float64)
        if model.metric == "cosine":
            points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
        points -= points.mean(axis=0)
        labels, total = sample.labels[tame], float(np.square(points).sum())
        sums = np.array([np.bincount(labels, column) for column in points.T])
        return float(np.square(sums).sum(axis=0) @ (1 / np.maximum(np.bincount(labels), 1))) / total if total else 0.0

    def _why_k(self) -> WhyK:
        choice = self._training.fit.choice
        if choice is None:
            return WhyK(f"You asked for {self._training.k:,}. With -k auto, the data decides.", (), {}, {})
        return WhyK(choice.reason, tuple(choice.runners_up), dict(choice.scores), dict(choice.inertia))

    def _map_sample(self) -> Sample:
        features, sample, rows = self._training.plan.features, self._training.sample, self._some(_MAP_ROWS)
        blocks = zip(features, sample.prepared.values, strict=True)
        return Sample(
            features=tuple(name for feature in features for name in feature.coordinates),
            points=sample.prepared.points[rows].astype(np.float64),
            values=np.hstack([np.where(np.isnan(block[rows]), f.filler, block[rows]) for f, block in blocks]),
            labels=sample.labels[rows],
            outliers=sample.outliers[rows],
            centers=self._training.recipe.model.centers,
            center_values=self._census.centers,
            logarithmic=tuple(feature.log_shift is not None for feature in features for _ in range(feature.width)),
            cosine=self._training.recipe.model.metric == "cosine",
        )


def _neighbours(centers: Floats) -> Indices:
    """Each centre's nearest other. In NumPy, since the kernel for this would take longer to compile than to use."""
    centers = centers - centers.mean(axis=0)
    squares, found = np.vecdot(centers, centers), []
    for rows in np.array_split(np.arange(len(centers)), 1 + len(centers) ** 2 // 4_000_000):
        apart = squares - 2 * centers[rows] @ centers.T
        apart[np.arange(len(rows)), rows] = np.inf
        found.append(apart.argmin(axis=1))
    return np.concatenate(found)
