"""Putting together all that is said about a clustering."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kentroid.core.types import Indices
from kentroid.decisions import Decision, Interface, Remedy, notes
from kentroid.explaining.alternatives import alternatives, other_counts
from kentroid.explaining.drawing import Drawing
from kentroid.explaining.evidence import gather_evidence
from kentroid.explaining.examples import Examples
from kentroid.explaining.naming import Namer, nearest_neighbours
from kentroid.explaining.profiles import ColumnProfile, Profiler, Spreads
from kentroid.explaining.traits import Traits
from kentroid.explaining.variance import explained_variance
from kentroid.explaining.verdicts import verdicts
from kentroid.labelling.clustering import Clustering
from kentroid.labelling.columns import YES, Column, Purpose
from kentroid.preprocessing.encoders import LocationEncoder
from kentroid.text import counted, quoted
from kentroid.views.findings import Alternative, ColumnFinding, Findings, MapSample, Segment, Verdict, WhyK

_DRAWN_ROWS = 3000
_JUDGED_ROWS = 10_000
_PROFILED_COLUMNS = 200  # of those used, and again of those that describe
_TRAITS = 4
_DESCRIPTIONS = 2


class Explanation:
    """It reads the rows that it needs at once, and works out each part when that is first asked for."""

    def __init__(self, clustering: Clustering) -> None:
        self._clustering = clustering
        self._evidence = gather_evidence(clustering)
        self._spreads = Spreads(clustering.problem.plan.table.sample)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The automatic names. Groups of long vectors are named after the columns beside them."""
        sizes = self._clustering.assignments.sizes
        if self._profiles_of("used") or len(sizes) == 1:
            return tuple(self._namer.names())
        notable = [p for column in self._profiles_of("describes") for p in column.profiles if p.levels.any()]
        namer = Namer(notable, sizes, self._neighbours)
        phrases = (", ".join(namer.phrases(cluster)) for cluster in range(len(sizes)))
        return tuple(f"Group {cluster}: {words}".removesuffix(": ") for cluster, words in enumerate(phrases))

    @cached_property
    def drawing(self) -> Drawing:
        return Drawing(self._clustering, self._evidence, self._random_rows(_DRAWN_ROWS))

    def prepare(self, compare: bool) -> object:
        """Work out now the slow parts of `findings` and, to `compare`, of `comparison`. They are kept for later."""
        return self._verdicts, self._map, compare and self._alternatives

    def findings(self, names: Sequence[str], decisions: Sequence[Decision], interface: Interface) -> Findings:
        """All that the report says of segments with these `names`, with options spelt for this `interface`."""
        clustering = self._clustering
        table = clustering.problem.plan.table
        columns = self._columns()
        examples = Examples(clustering, self._evidence, columns)
        separated, repeatable = self._verdicts
        judged = len(self._random_rows(_JUDGED_ROWS))
        return Findings(
            title="Table" if table.source.name == "the data" else table.source.name,
            rows=table.rows,
            unlabelled=clustering.assignments.unlabelled,
            segments=self._segments(names, examples),
            outcomes=tuple(column.finding() for column in self._profiles_of("outcome")),
            columns=columns,
            used=len(clustering.problem.preprocessor.columns),
            unprofiled=len(clustering.statistics.columns) - len(self._profiled_columns),
            averages=self._averages(),
            shares=self._shares(),
            explained=self._explained,
            judged_rows=judged if judged < clustering.assignments.sizes.sum() else 0,
            why_k=self._why_k(interface),
            separated=separated,
            repeatable=repeatable,
            outlier_count=clustering.assignments.count_outliers(),
            outliers=examples.farthest(),
            row_columns=examples.columns,
            notes=tuple(notes(decisions, interface, private=True)),
            sample=self._map,
        )

    def comparison(self, findings: Findings) -> tuple[Alternative, ...]:
        """The chosen segments among those of nearby values of k, by rising k. It takes a fit for each."""
        if not self._alternatives:
            return ()
        chosen = Alternative(
            k=len(findings.segments),
            names=tuple(segment.name for segment in findings.segments),
            shares=tuple(segment.share for segment in findings.segments),
            explained=findings.explained,
            labels=self._evidence.assigned.labels[self._random_rows(_JUDGED_ROWS)],
        )
        return tuple(sorted([chosen, *self._alternatives], key=lambda alternative: alternative.k))

    def outcome_columns(self) -> dict[str, list[float]]:
        """Each outcome's mean or rate by segment, and its shares of the total, under headings for a frame."""
        columns = {}
        for profile in (profile for column in self._profiles_of("outcome") for profile in column.profiles):
            is_yes = profile.category.casefold() in YES
            label = profile.column if is_yes and profile.opposite else profile.label(profile.column)
            columns[label] = profile.means.tolist()
            if profile.opposite and not is_yes:
                columns[profile.opposite.label(profile.column)] = profile.opposite.means.tolist()
            if profile.total_shares is not None and not profile.category:
                columns[f"{label} share of total"] = profile.total_shares.tolist()
        return columns

    @cached_property
    def _map(self) -> MapSample:
        return self.drawing.sample()

    @cached_property
    def _profiles(self) -> list[ColumnProfile]:
        clustering = self._clustering
        profiler = Profiler(clustering.problem.plan, self._spreads, clustering.statistics, clustering.assignments.sizes)
        return profiler.profiles(self._profiled_columns)

    @cached_property
    def _profiled_columns(self) -> list[Column]:
        """The used columns that had most say, in that order; the outcomes; and the first of the others."""
        columns = self._clustering.statistics.columns
        by_say = np.argsort(-self._clustering.fit.shares, kind="stable")  # the used columns come first
        outcomes = [column for column in columns if column.purpose == "outcome"]
        others = [column for column in columns if column.purpose == "describes"]
        return [*(columns[index] for index in by_say[:_PROFILED_COLUMNS]), *outcomes, *others[:_PROFILED_COLUMNS]]

    @cached_property
    def _alternatives(self) -> list[Alternative]:
        if not other_counts(self._clustering):
            return []
        rows = self._evidence.rows.take(self._random_rows(_JUDGED_ROWS))
        used = [column for column in self._profiled_columns if column.purpose == "used"]
        return list(alternatives(self._clustering, rows, used, self._spreads))

    def _profiles_of(self, purpose: Purpose) -> list[ColumnProfile]:
        return [profile for profile in self._profiles if profile.column.purpose == purpose]

    @cached_property
    def _neighbours(self) -> Indices:
        centers = self._clustering.fit.centers
        return nearest_neighbours(centers.project(centers.values))

    @cached_property
    def _namer(self) -> Namer:
        profiles = [profile for column in self._profiles_of("used") for profile in column.profiles]
        return Namer(profiles, self._clustering.assignments.sizes, self._neighbours)

    @cached_property
    def _verdicts(self) -> tuple[Verdict, Verdict]:
        if self._clustering.k > 1 and not self._clustering.assignments.sizes.all():
            return (Verdict("not applicable", "Not tested.", "Some segments have no rows."),) * 2
        problem = self._clustering.problem
        rows = self._ordinary_rows(_JUDGED_ROWS)
        points = np.ascontiguousarray(self._evidence.rows.points[rows], np.float64)
        weights = problem.plan.profile.row_weights(self._evidence.rows.batch.take(rows))
        labels = self._evidence.assigned.labels[rows]
        return verdicts(points, weights, labels, self._clustering.fit, problem.columns, problem.options)

    @cached_property
    def _explained(self) -> float:
        rows = self._ordinary_rows(_JUDGED_ROWS)
        weights = self._clustering.problem.plan.profile.row_weights(self._evidence.rows.batch.take(rows))
        metric = self._clustering.fit.centers.metric
        return explained_variance(
            self._evidence.rows.points[rows], self._evidence.assigned.labels[rows], weights, metric
        )

    def _random_rows(self, count: int) -> Indices:
        rows = np.flatnonzero(self._evidence.uniform)
        return np.sort(np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False))

    def _ordinary_rows(self, count: int) -> Indices:
        rows = self._random_rows(count)
        return rows[~self._evidence.rows.extreme[rows]]

    def _shares(self) -> dict[str, float]:
        names = [", ".join(encoder.columns) for encoder in self._clustering.problem.preprocessor.encoders]
        return dict(sorted(zip(names, self._clustering.fit.shares.tolist(), strict=True), key=lambda item: -item[1]))

    def _columns(self) -> tuple[ColumnFinding, ...]:
        used = self._profiles_of("used")
        others = (profile.finding() for profile in self._profiles_of("describes"))
        return (*(profile.finding() for profile in used), *sorted(others, key=lambda column: -column.explained))

    def _averages(self) -> str:
        options = self._clustering.problem.plan.options
        sentences = ["An average is the mean over all the rows that have a value."]
        if options.weights:
            sentences.append(f"Averages and percentages are weighted by {quoted(options.weights)}.")
        if any(isinstance(encoder, LocationEncoder) for encoder in self._clustering.problem.plan.encoders):
            sentences.append("Longitudes are averaged as angles.")
        if count := self._clustering.statistics.rows_left_out:
            if self._clustering.problem.options.trim:
                rows = f"{counted(count, 'row')} that the fit trimmed or set aside"
            else:
                rows = f"{counted(count, 'row')} with a value far beyond the rest"
            sentences.append(
                f"Left out, except from the outcomes: {rows}." if options.outcome else f"Left out: {rows}."
            )
        return " ".join(sentences)

    def _segments(self, names: Sequence[str], examples: Examples) -> tuple[Segment, ...]:
        sizes = self._clustering.assignments.sizes
        weights = self._clustering.statistics.weights
        is_weighted = self._clustering.problem.plan.options.weights is not None
        used = Traits(self._profiles_of("used"))
        outcomes = Traits(self._profiles_of("outcome"))
        others = Traits(self._profiles_of("describes"))
        segments = []
        for cluster, rows in enumerate(examples.nearest()):
            neighbour = int(self._neighbours[cluster]) if len(sizes) > 1 else None
            gap = None if neighbour is None else self._namer.widest_gap(cluster, neighbour)
            segment = Segment(
                cluster=cluster,
                name=names[cluster],
                size=int(sizes[cluster]),
                share=float(sizes[cluster] / sizes.sum()),
                weight_share=float(weights[cluster] / weights.sum()) if is_weighted else None,
                outcomes=tuple(outcomes.headlines(cluster)),
                traits=used.strongest(cluster, _TRAITS, first=self._namer.chosen(cluster)),
                descriptions=others.strongest(cluster, _DESCRIPTIONS),
                neighbour=neighbour,
                difference="" if gap is None or neighbour is None else used.difference(gap, cluster, neighbour),
                examples=rows,
            )
            segments.append(segment)
        return tuple(segments)

    def _why_k(self, interface: Interface) -> WhyK:
        choice = self._clustering.fit.choice
        if self._clustering.problem.is_refit:
            return WhyK("The number of segments is that of the earlier model.", (), {}, {})
        if choice is None:
            advice = Remedy("let the data decide", "k", "auto").text(interface)
            return WhyK(f"You asked for {self._clustering.problem.options.n_clusters:,}. {advice}", (), {}, {})
        return WhyK(choice.reason, tuple(choice.runners_up), dict(choice.scores), dict(choice.inertia))
