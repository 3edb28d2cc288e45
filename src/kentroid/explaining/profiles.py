"""How each column differs from segment to segment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kentroid.core.types import Floats
from kentroid.explaining.evidence import Evidence
from kentroid.labelling.clustering import Clustering
from kentroid.preprocessing.encoders import DateEncoder, NumericEncoder, VectorEncoder
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.profiling.roles import CALENDAR
from kentroid.text import date_text, rounded, shortened
from kentroid.views.findings import ColumnFinding, Typical

_MOST_COORDINATES = 63  # the parts of a longer vector mean nothing one by one


@dataclass(frozen=True)
class ColumnSummary:
    """A column's finding, with what it takes to put it in words."""

    finding: ColumnFinding
    coverage: float  # the share of rows that have a value
    commonest: tuple[tuple[str, float, float], ...] = ()  # text: each segment's value, its share there and overall
    figures: tuple[str, ...] = ()  # number or date: each segment against everyone, in words
    is_flag: bool = False  # a number that is either 0 or 1


def summarize_columns(clustering: Clustering, evidence: Evidence) -> list[ColumnSummary]:
    """Used columns first, each part by how much of it the segments explain."""
    summaries = _Summarizer(clustering, evidence).all()
    return sorted(summaries, key=lambda summary: (not summary.finding.used, -summary.finding.explained))


class _Summarizer:
    def __init__(self, clustering: Clustering, evidence: Evidence) -> None:
        self._plan = clustering.problem.plan
        self._k = clustering.k
        self._batch = evidence.rows.batch.take(np.flatnonzero(evidence.stratified))
        self._labels = evidence.assigned.labels[evidence.stratified]
        self._uniform = evidence.uniform[evidence.stratified]
        self._by_cluster = np.argsort(self._labels, kind="stable")
        self._drawn = np.bincount(self._labels, minlength=self._k)
        self._stands_for = clustering.assignments.sizes / np.maximum(self._drawn, 1)  # table rows, for each one drawn

    def all(self) -> Iterator[ColumnSummary]:
        encoders = {encoder.name: encoder for encoder in self._plan.encoders}
        for name, role in self._plan.roles.items():
            if not role.describes:
                continue
            encoder = encoders.get(name)
            if role.categorical:
                yield self._categories(name, role.used)
            elif isinstance(encoder, VectorEncoder):
                if encoder.length <= _MOST_COORDINATES:
                    for part, values in zip(encoder.feature_names, encoder.read(self._batch).T, strict=True):
                        yield self._numbers(NumericEncoder(name=part), values.astype(np.float64), used=True)
            elif name not in self._plan.profile.vectors:
                scalar = encoder if isinstance(encoder, ScalarEncoder) else self._plain_encoder(name)
                yield self._numbers(scalar, scalar.read(self._batch)[:, 0], role.used)

    def _plain_encoder(self, name: str) -> ScalarEncoder:
        form = self._plan.table.formats[name]
        if form.kind == "date":
            return DateEncoder(name=name, order=form.date_order)
        return NumericEncoder(name=name, conventions=form.conventions, missing=self._plan.codes.get(name, ()))

    def _numbers(self, encoder: ScalarEncoder, values: Floats, used: bool) -> ColumnSummary:
        if (extreme := encoder.is_extreme(values[:, None])) is not None:
            values = np.where(extreme, np.nan, values)
        present = ~np.isnan(values)
        everyone = values[present & self._uniform]
        contrasts, deviation, explained = self._contrasts(encoder.compress(values[present]), self._labels[present])
        is_date = isinstance(encoder, DateEncoder)
        is_flag = not is_date and bool(((everyone == 0) | (everyone == 1)).all())
        is_year = self._plan.guessed.get(encoder.name) is CALENDAR
        is_percent = self._plan.table.is_percent(encoder.name)
        with np.errstate(all="ignore"):
            spread = float(everyone.std()) if len(everyone) else 0.0

        def shown(value: float) -> str:
            if is_date:
                return date_text(value)
            if is_flag:
                return f"{value:.0%}"
            if is_percent:
                return rounded(100 * value, 100 * spread) + "%"
            return f"{value:.0f}" if is_year else rounded(value, spread)

        def typical(group: Floats, contrast: float = 0.0) -> Typical:
            if not len(group):
                return Typical("")
            middle = float(group.mean() if is_flag else np.median(group))
            return Typical(shown(middle), middle, contrast)

        def figures(group: Floats, own: Typical) -> str:
            if own.value is None or overall.value is None:
                return ""
            shift = np.diff(encoder.compress(np.array([overall.value, own.value])))[0]
            if is_flag or shift * np.sign(own.contrast) > 0.25 * deviation:
                return f"{own.text} against {overall.text} overall"
            return f"a mean of {shown(group.mean())} against {shown(everyone.mean())} overall"  # medians would hide it

        groups = [group[~np.isnan(group)] for group in np.split(values[self._by_cluster], self._drawn.cumsum()[:-1])]
        overall = typical(everyone)
        segments = tuple(map(typical, groups, contrasts.tolist()))
        finding = ColumnFinding(encoder.name, "date" if is_date else "number", used, explained, overall, segments)
        return ColumnSummary(finding, float(present.mean()), (), tuple(map(figures, groups, segments)), is_flag)

    def _contrasts(self, values: Floats, labels: np.ndarray) -> tuple[Floats, float, float]:
        """Each segment's mean minus everyone's, in standard deviations; that deviation; and the variance explained."""
        counts = np.bincount(labels, minlength=self._k)
        sizes = counts * self._stands_for
        with np.errstate(all="ignore"):
            values = values - values[:1]  # so that a constant column has no variance, not even from rounding
            means = np.bincount(labels, values, self._k) / np.maximum(counts, 1)
            mean = sizes @ means / sizes.sum()
            deviation = np.sqrt(self._stands_for[labels] @ np.square(values - mean) / sizes.sum())
            contrasts = np.nan_to_num(np.where(counts > 0, (means - mean) / deviation, 0), posinf=0, neginf=0)
        return contrasts, float(deviation), min(1.0, float(sizes @ np.square(contrasts) / (sizes.sum() or 1)))

    def _categories(self, name: str, used: bool) -> ColumnSummary:
        public = self._plan.public_values(name)
        values = [shortened(value) for value in public] or [""]
        codes = self._batch.category_codes(name, public)
        cells = (self._labels.astype(np.int64) * len(values) + codes)[codes >= 0]
        counts = np.bincount(cells, minlength=self._k * len(values)).reshape(self._k, -1) * self._stands_for[:, None]
        sizes = self._drawn * self._stands_for
        shares = counts / np.maximum(sizes, 1e-300)[:, None]
        overall = counts.sum(axis=0) / (sizes.sum() or 1)
        # Goodman and Kruskal's tau: the share of the variance of the values' 0/1 columns that lies between segments.
        between = sizes @ np.square(shares - overall).sum(axis=1) / (sizes.sum() or 1)
        explained = min(1.0, float(between / (overall @ (1 - overall) or 1)))

        def typical(row: Floats) -> Typical:
            top = int(row.argmax())
            return Typical(f"{values[top]} ({row[top]:.0%})" if row[top] else "", None, float(row[top] - overall[top]))

        finding = ColumnFinding(name, "text", used, explained, typical(overall), tuple(map(typical, shares)))
        tops = enumerate(shares.argmax(axis=1))
        commonest = tuple((values[top], float(shares[cluster, top]), float(overall[top])) for cluster, top in tops)
        return ColumnSummary(finding, float((codes >= 0).mean()), commonest)
