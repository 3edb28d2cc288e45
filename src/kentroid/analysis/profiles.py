"""How each column differs from segment to segment."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from kentroid.analysis.census import Census
from kentroid.analysis.training import Training
from kentroid.core.findings import ColumnFinding, Typical
from kentroid.core.types import Floats
from kentroid.tables.dates import date_text
from kentroid.tables.features import Feature
from kentroid.tables.words import figure, shortened

_MOST_COORDINATES = 63  # the parts of a longer vector mean nothing one by one


@dataclass(frozen=True)
class Profile:
    """A column's finding, with what it takes to put it in words."""

    finding: ColumnFinding
    coverage: float  # the share of rows that have a value
    commonest: tuple[tuple[str, float, float], ...] = ()  # text: each segment's value, its share there and overall
    figures: tuple[str, ...] = ()  # number or date: each segment against everyone, in words
    flag: bool = False  # a number that is either 0 or 1


def profiles(training: Training, census: Census) -> list[Profile]:
    """Used columns first, each part by how much of it the segments explain."""
    found = list(_Profiler(training, census).all())
    return sorted(found, key=lambda profile: (not profile.finding.used, -profile.finding.explained))


class _Profiler:
    def __init__(self, training: Training, census: Census) -> None:
        self._plan, self._k = training.plan, training.k
        self._piece, self._labels = census.sample()
        self._order = np.argsort(self._labels, kind="stable")
        drawn = np.bincount(self._labels, minlength=self._k)
        self._edges = np.append(0, drawn.cumsum())
        self._stands_for = census.sizes / np.maximum(drawn, 1)  # rows of the table, for each one drawn
        self._everyone = training.sample

    def all(self) -> Iterator[Profile]:
        used = {feature.name: feature for feature in self._plan.features}
        for name, column in self._plan.survey.columns.items():
            role = self._plan.roles[name]
            if name not in used and not role.describes:
                continue
            if column.kind == "text" or role.category:
                yield self._text(name, name in used)
            elif column.width <= _MOST_COORDINATES and (name in used or not column.width):
                dates = column.orders[0] if column.kind == "date" else None
                feature = used.get(name) or Feature(
                    name, column.kind, dates=dates, missing=self._plan.codes.get(name, ())
                )
                everyone = feature.read(self._everyone.piece)[self._everyone.prepared.usable]
                for part, values, overall in zip(
                    feature.coordinates, feature.read(self._piece).T, everyone.T, strict=True
                ):
                    yield self._number(
                        part, feature, values.astype(np.float64), overall.astype(np.float64), name in used
                    )

    def _number(self, name: str, feature: Feature, values: Floats, everyone: Floats, used: bool) -> Profile:
        present = ~np.isnan(values)
        everyone = everyone[~np.isnan(everyone)]
        shaped, labels = feature.shaped(values[present]), self._labels[present]
        counts = np.bincount(labels, minlength=self._k)
        weights = counts * self._stands_for
        with np.errstate(all="ignore"):
            shaped = shaped - shaped[:1]
            means = np.bincount(labels, shaped, self._k) / np.maximum(counts, 1)
            mean = weights @ means / weights.sum()
            variance = self._stands_for[labels] @ np.square(shaped - mean) / weights.sum()
            contrasts = np.nan_to_num(np.where(counts > 0, (means - mean) / np.sqrt(variance), 0), posinf=0, neginf=0)
            spread = float(everyone.std()) if len(everyone) else 0.0
        flag = feature.kind == "number" and bool(((everyone == 0) | (everyone == 1)).all())

        def shown(value: float) -> str:
            if flag or feature.dates:
                return f"{value:.0%}" if flag else date_text(value)
            return str(int(value)) if _is_year(name, value) else figure(value, spread)

        def typical(group: Floats, contrast: float = 0.0) -> Typical:
            if not len(group):
                return Typical("")
            middle = float(group.mean() if flag else np.median(group))
            return Typical(shown(middle), middle, contrast)

        def figures(group: Floats, own: Typical) -> str:
            if own.value is None or overall.value is None:
                return ""
            shift = np.diff(feature.shaped(np.array([overall.value, own.value])))[0]
            if flag or shift * np.sign(own.contrast) > 0.25 * np.sqrt(variance):
                return f"{own.text} against {overall.text} overall"
            return f"a mean of {shown(group.mean())} against {shown(everyone.mean())} overall"  # medians would hide it

        groups = [group[~np.isnan(group)] for group in np.split(values[self._order], self._edges[1:-1])]
        overall, segments = typical(everyone), tuple(map(typical, groups, contrasts.tolist()))
        explained = min(1.0, float(weights @ np.square(contrasts) / (weights.sum() or 1)))
        finding = ColumnFinding(name, "date" if feature.dates else "number", used, explained, overall, segments)
        return Profile(finding, float(present.mean()), figures=tuple(map(figures, groups, segments)), flag=flag)

    def _text(self, name: str, used: bool) -> Profile:
        text = self._piece.text(name)
        keys = text.str.to_lowercase()
        first = keys.is_first_distinct() & keys.is_not_null()
        values = [shortened(value) for value in text.filter(first)] or [""]
        codes = keys.replace_strict(
            keys.filter(first), range(int(first.sum())), default=-1, return_dtype=pl.Int64
        ).to_numpy()
        cells = (self._labels.astype(np.int64) * len(values) + codes)[codes >= 0]
        counts = np.bincount(cells, minlength=self._k * len(values)).reshape(self._k, -1) * self._stands_for[:, None]
        sizes = np.diff(self._edges) * self._stands_for
        shares, overall = counts / np.maximum(sizes, 1e-300)[:, None], counts.sum(axis=0) / (sizes.sum() or 1)
        # Goodman and Kruskal's tau: the share of the variance of the values' 0/1 columns that lies between segments.
        between = sizes @ np.square(shares - overall).sum(axis=1) / (sizes.sum() or 1)
        explained = min(1.0, float(between / (overall @ (1 - overall) or 1)))

        def typical(row: Floats) -> Typical:
            top = int(row.argmax())
            return Typical(f"{values[top]} ({row[top]:.0%})" if row[top] else "", None, float(row[top] - overall[top]))

        finding = ColumnFinding(name, "text", used, explained, typical(overall), tuple(map(typical, shares)))
        tops = enumerate(shares.argmax(axis=1))
        commonest = tuple((values[top], float(shares[cluster, top]), float(overall[top])) for cluster, top in tops)
        return Profile(finding, float((codes >= 0).mean()), commonest)


def _is_year(name: str, value: float) -> bool:
    return 1800 <= value <= 2200 and "year" in name.casefold()
