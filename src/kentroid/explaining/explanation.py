"""Putting together all that is said about a clustering."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kentroid.core.types import Floats, Indices
from kentroid.decisions import Decision, Interface, Remedy, notes
from kentroid.explaining.drawing import Drawing
from kentroid.explaining.evidence import gather_evidence
from kentroid.explaining.examples import Examples
from kentroid.explaining.naming import Namer
from kentroid.explaining.profiles import ColumnSummary, summarize_columns
from kentroid.explaining.verdicts import verdicts
from kentroid.labelling.clustering import Clustering
from kentroid.views.findings import Findings, Segment, Verdict, WhyK

_DRAWN_ROWS = 3000
_JUDGED_ROWS = 10_000


class Explanation:
    """It reads the rows that it needs at once, and works out each part when that is first asked for."""

    def __init__(self, clustering: Clustering) -> None:
        self._clustering = clustering
        self._evidence = gather_evidence(clustering)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._namer.names())

    @cached_property
    def drawing(self) -> Drawing:
        return Drawing(self._clustering, self._evidence, self._random_rows(_DRAWN_ROWS))

    def findings(self, decisions: Sequence[Decision], interface: Interface) -> Findings:
        """All that the report says, with options spelt for this `interface`."""
        clustering = self._clustering
        table = clustering.problem.plan.table
        examples = Examples(clustering, self._evidence)
        separated, repeatable = self._verdicts
        return Findings(
            title="Table" if table.source.name == "the data" else table.source.name,
            rows=table.rows,
            unlabelled=clustering.assignments.unlabelled,
            segments=self._segments(examples),
            columns=tuple(summary.finding for summary in self._summaries),
            explained=self._explained(),
            why_k=self._why_k(interface),
            separated=separated,
            repeatable=repeatable,
            outlier_count=clustering.assignments.count_outliers(),
            outliers=examples.farthest(),
            row_columns=examples.columns,
            notes=tuple(notes(decisions, interface, private=True)),
            sample=self.drawing.sample(),
            shares=dict(zip(self._share_names(), clustering.fit.shares.tolist(), strict=True)),
        )

    @cached_property
    def _summaries(self) -> list[ColumnSummary]:
        return summarize_columns(self._clustering, self._evidence)

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self._summaries, self._clustering.k)

    @cached_property
    def _verdicts(self) -> tuple[Verdict, Verdict]:
        problem = self._clustering.problem
        rows = self._ordinary_rows()
        points = np.ascontiguousarray(self._evidence.rows.points[rows], np.float64)
        weights = problem.plan.profile.row_weights(self._evidence.rows.batch.take(rows))
        labels = self._evidence.assigned.labels[rows]
        return verdicts(points, weights, labels, self._clustering.fit, problem.columns, problem.options)

    def _share_names(self) -> list[str]:
        return [", ".join(encoder.columns) for encoder in self._clustering.problem.preprocessor.encoders]

    def _random_rows(self, count: int) -> Indices:
        rows = np.flatnonzero(self._evidence.uniform)
        return np.sort(np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False))

    def _ordinary_rows(self) -> Indices:
        rows = self._random_rows(_JUDGED_ROWS)
        return rows[~self._evidence.rows.extreme[rows]]

    def _segments(self, examples: Examples) -> tuple[Segment, ...]:
        centers = self._clustering.fit.centers
        sizes = self._clustering.assignments.sizes
        neighbours = _neighbours(centers.project(centers.values)).tolist() if len(sizes) > 1 else [None]
        return tuple(
            Segment(
                cluster=cluster,
                name=self.names[cluster],
                size=int(sizes[cluster]),
                share=float(sizes[cluster] / sizes.sum()),
                traits=self._namer.traits(cluster),
                neighbour=neighbour,
                difference="" if neighbour is None else self._namer.difference(cluster, neighbour),
                examples=rows,
            )
            for cluster, (neighbour, rows) in enumerate(zip(neighbours, examples.nearest(), strict=True))
        )

    def _explained(self) -> float:
        """The share of the encoded columns' variance that lies between the segments, over the values present."""
        rows = self._ordinary_rows()
        points = self._evidence.rows.points[rows].astype(np.float64)
        labels = self._evidence.assigned.labels[rows]
        if self._clustering.fit.centers.metric == "cosine":
            points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
        present = ~np.isnan(points)
        means = np.nansum(points, axis=0) / np.maximum(present.sum(axis=0), 1)
        points = np.where(present, points - means, 0)
        between = sum(
            (np.square(np.bincount(labels, column)) / np.maximum(np.bincount(labels, has_value), 1)).sum()
            for column, has_value in zip(points.T, present.T, strict=True)
        )
        total = np.square(points).sum()
        return float(between / total) if total else 0.0

    def _why_k(self, interface: Interface) -> WhyK:
        choice = self._clustering.fit.choice
        if choice is None:
            advice = Remedy("let the data decide", "k", "auto").text(interface)
            return WhyK(f"You asked for {self._clustering.problem.options.n_clusters:,}. {advice}", (), {}, {})
        return WhyK(choice.reason, tuple(choice.runners_up), dict(choice.scores), dict(choice.inertia))


def _neighbours(centers: Floats) -> Indices:
    """Each centre's nearest other."""
    centers = centers - centers.mean(axis=0)
    squares = np.vecdot(centers, centers)
    found = []
    for rows in np.array_split(np.arange(len(centers)), 1 + len(centers) ** 2 // 4_000_000):
        apart = squares - 2 * centers[rows] @ centers.T
        apart[np.arange(len(rows)), rows] = np.inf
        found.append(apart.argmin(axis=1))
    return np.concatenate(found)
