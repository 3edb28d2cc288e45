"""How each column differs from segment to segment: its means, and how far each lies from the overall mean."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kentroid.core.types import Floats
from kentroid.labelling.columns import NO, YES, CategoryColumn, Column, NumberColumn
from kentroid.labelling.statistics import ColumnMeans, SegmentStatistics
from kentroid.parsing.batch import ParsedBatch
from kentroid.preprocessing.encoders import DateEncoder, Encoder, LocationEncoder, OrdinalEncoder
from kentroid.preprocessing.encoders.numeric import ScalarEncoder
from kentroid.preprocessing.plan import Plan
from kentroid.profiling.roles import CALENDAR
from kentroid.text import date_text, rounded
from kentroid.views.findings import Average, ColumnFinding, Measure, Unit
from kentroid.views.wording import share_text

_MOST_COORDINATES = 63  # the parts of a longer vector mean nothing one by one
_NOTABLE = 0.45  # standard deviations from the overall mean, for a small segment to be high or low
_VERY = 2.0  # for it to be very high or very low
_VERY_LEAD = 0.85  # or by which it must pass another segment that is high or low
_FEW_COLUMNS = 2  # with no more, that lead is what tells names apart
_MOST_BOOST = 4  # of a high segment's contrast, in a skewed column
_STANDARD_ERRORS = 3  # that a column which is not used must differ by; less may be chance
_LEAST_SHARE_DEVIATION = 1 / 3  # or a rare category would stand out by a few percentage points
_LARGEST_RATING = 10
_COUNT_MEAN = 0.4  # as a share of the largest value
_COMPASS = (("south", "north"), ("west", "east"))


@dataclass(frozen=True)
class Profile:
    """One measure across the segments: a column's mean, or the share of one of its categories."""

    column: str
    unit: Unit
    means: Floats  # (k,), with NaN where a segment has no value
    overall: float
    contrasts: (
        Floats  # (k,): mean minus overall mean, in standard deviations; after a logarithm if the column is skewed
    )
    show: Callable[[float], str]
    levels: NDArray[np.int8]  # (k,), from -2 to 2: see `Average.level`
    explained: float
    coverage: float  # the share of rows that have a value
    category: str = ""
    opposite: "Profile | None" = None  # the other category of a column that has two
    is_rate: bool = False  # an outcome of 0 and 1
    steps: tuple[str, ...] = ()  # of an ordered scale
    compass: tuple[str, str] | None = None  # the directions of low and of high values, for a latitude or a longitude
    total_shares: Floats | None = None

    def typical_of(self, cluster: int) -> "Profile":
        """Of a column with two categories, the one that the segment has more of. Otherwise this profile."""
        return self.opposite if self.opposite and self.levels[cluster] < 0 else self

    def text(self, cluster: int | None = None) -> str:
        """A segment's mean, or the overall mean, for reading."""
        value = self.overall if cluster is None else float(self.means[cluster])
        return self.show(value) if np.isfinite(value) else ""

    def label(self, heading: str) -> str:
        if self.is_rate:
            return f"{heading} rate"
        return f"{heading}: {self.category}" if self.category else heading

    def measure(self) -> Measure:
        def average(cluster: int | None, value: float, contrast: float = 0.0, level: int = 0) -> Average:
            return Average(value if np.isfinite(value) else None, self.text(cluster), contrast, level)

        figures = self.means.tolist(), self.contrasts.tolist(), self.levels.tolist()
        segments = tuple(map(average, range(len(self.means)), *figures))
        total_shares = () if self.total_shares is None else tuple(self.total_shares.tolist())
        overall = average(None, self.overall)
        return Measure(self.label(self.column), self.category, self.unit, overall, segments, total_shares)


@dataclass(frozen=True)
class ColumnProfile:
    column: Column
    missing: int
    profiles: tuple[Profile, ...]

    @property
    def name(self) -> str:
        return self.profiles[0].column

    def finding(self) -> ColumnFinding:
        is_date = self.profiles[0].unit == "date"
        return ColumnFinding(
            name=self.name,
            kind="text" if isinstance(self.column, CategoryColumn) else "date" if is_date else "number",
            used=self.column.purpose == "used",
            explained=max(profile.explained for profile in self.profiles),
            missing=self.missing,
            measures=tuple(profile.measure() for profile in self.profiles),
        )


class Spreads:
    """The standard deviations of the columns' ordinary values in the table's sample, each worked out once."""

    def __init__(self, sample: ParsedBatch) -> None:
        self._sample = sample
        self._found: dict[str, tuple[Floats, Floats]] = {}

    def of(self, encoder: Encoder) -> tuple[Floats, Floats]:
        """For each feature: in original units, and after any logarithm."""
        if encoder.name not in self._found:
            values = encoder.read(self._sample).astype(np.float64, copy=False)
            if (extreme := encoder.is_extreme(values)) is not None and extreme.any():
                values = values[~extreme]
            if isinstance(encoder, LocationEncoder):
                values = _wrapped(values - encoder.degrees(np.zeros((1, 3))))
            plain = compressed = _deviations(values)
            if isinstance(encoder, ScalarEncoder) and encoder.log_shift is not None:
                compressed = _deviations(encoder.compress(values))
            self._found[encoder.name] = plain, compressed
        return self._found[encoder.name]


class Profiler:
    """Turns the statistics of some segments, of these `sizes`, into profiles."""

    def __init__(self, plan: Plan, spreads: Spreads, statistics: SegmentStatistics, sizes: NDArray[np.int64]) -> None:
        self._plan = plan
        self._spreads = spreads
        self._statistics = statistics
        self._sizes = sizes
        self._shares = statistics.weights / (statistics.weights.sum() or 1)

    @np.errstate(all="ignore")  # a column that is not used may hold values whose squares overflow
    def profiles(self, columns: Sequence[Column]) -> list[ColumnProfile]:
        """A place gives two, and a vector one for each part."""
        found = []
        for column in columns:
            means = self._statistics.of(column)
            if isinstance(column, CategoryColumn):
                groups = [tuple(self._categories(column, means))]
            elif isinstance(column.encoder, ScalarEncoder):
                groups = [(self._scalar(column, column.encoder, means),)]
            else:
                groups = [(profile,) for profile in self._parts(column, means)]
            found += [ColumnProfile(column, means.missing, profiles) for profiles in groups if profiles]
        return found

    def _parts(self, column: NumberColumn, means: ColumnMeans) -> Iterator[Profile]:
        """The parts of a short vector, or a latitude and a longitude."""
        encoder = column.encoder
        if encoder.width > _MOST_COORDINATES:
            return
        is_place = isinstance(encoder, LocationEncoder)
        offsets = _wrapped(means.segments - means.overall) if is_place else means.segments - means.overall
        deviations, _ = self._spreads.of(encoder)
        for part, name in enumerate(encoder.feature_names):
            show = partial(rounded, spread=deviations[part])
            profile = self._profile(column, means, part, "number", offsets[:, part] / deviations[part], show)
            yield replace(profile, column=name, compass=_COMPASS[part] if is_place else None)

    def _scalar(self, column: NumberColumn, encoder: ScalarEncoder, means: ColumnMeans) -> Profile:
        is_date = isinstance(encoder, DateEncoder)
        if not is_date and _is_flag(self._plan, encoder.name):
            zeros = self._share(column, _complement(means), 0, "0")
            return replace(self._share(column, means, 0, "1"), opposite=zeros, is_rate=column.purpose == "outcome")
        compressed = encoder.compress(np.append(means.segments[:, 0], means.overall))
        (spread,), (deviation,) = self._spreads.of(encoder)
        contrasts = (compressed[:-1] - compressed[-1]) / (deviation or encoder.spread)
        if is_date:
            return self._profile(column, means, 0, "date", contrasts, lambda days: date_text(round(days)))
        if isinstance(encoder, OrdinalEncoder):
            top = len(encoder.levels)
            profile = self._profile(column, means, 0, "step", contrasts, lambda step: f"{step:.1f} of {top}")
            return replace(profile, steps=encoder.levels)
        if self._plan.table.is_percent(encoder.name):
            return self._profile(column, means, 0, "share", contrasts, lambda x: rounded(100 * x, 100 * spread) + "%")
        if self._plan.guessed[encoder.name] is CALENDAR:
            return self._profile(column, means, 0, "number", contrasts, "{:.1f}".format)
        has_both_signs = encoder.usual is not None and encoder.usual[0] < 0 < encoder.usual[2]
        show = partial(_signed_text if has_both_signs else rounded, spread=spread)
        profile = self._profile(column, means, 0, "number", contrasts, show)
        if column.purpose == "outcome" and _adds_up(self._plan, encoder.name):
            return replace(profile, total_shares=_shares_of_total(means.totals[:, 0]))
        return profile

    def _categories(self, column: CategoryColumn, means: ColumnMeans) -> Iterator[Profile]:
        """Of two categories one says it all: Yes if there is one, and else the rarer."""
        categories = column.categories
        profiles = [self._share(column, means, part, category) for part, category in enumerate(categories)]
        if len(categories) == 2:
            shown = 0 if categories[0].casefold() in YES or categories[1].casefold() in NO else 1
            yield replace(profiles[shown], opposite=profiles[1 - shown])
        elif column.is_tick_box and profiles:
            yield replace(profiles[0], opposite=self._share(column, _complement(means), 0, "no"))
        else:
            yield from profiles

    def _share(self, column: Column, means: ColumnMeans, part: int, category: str) -> Profile:
        shares = means.segments[:, part]
        overall = means.overall[part]
        deviation = max(np.sqrt(overall * (1 - overall)), _LEAST_SHARE_DEVIATION)
        largest = np.nan_to_num(shares).max()
        decimals = 0 if largest >= 0.1 or not largest else 1 if largest >= 0.01 else 2
        show = partial(share_text, decimals=decimals)
        profile = self._profile(column, means, part, "share", (shares - overall) / deviation, show)
        total_shares = _shares_of_total(means.totals[:, part]) if column.purpose == "outcome" else None
        return replace(profile, category=category, total_shares=total_shares)

    def _profile(
        self, column: Column, means: ColumnMeans, part: int, unit: Unit, contrasts: Floats, show: Callable[[float], str]
    ) -> Profile:
        contrasts = np.nan_to_num(contrasts, posinf=0, neginf=0)
        # In a skewed column, most segments lie below the overall mean. So one that is well above the middle segment
        # counts as high too, as far as the printed averages bear that out.
        from_middle = contrasts - self._shares @ contrasts
        evident = np.where(contrasts > 0, from_middle.clip(contrasts, _MOST_BOOST * abs(contrasts)), contrasts)
        # A large segment pulls the overall mean towards itself, so a smaller contrast sets it apart from the rest.
        notable = abs(evident) >= _NOTABLE * np.sqrt(np.maximum(1 - self._shares, 0.01))
        if column.purpose != "used":
            notable &= abs(evident) * np.sqrt(self._sizes) >= _STANDARD_ERRORS
        levels = _levels(evident, notable, graded=len(self._plan.encoders) <= _FEW_COLUMNS)
        between = self._shares @ np.square(from_middle)
        return Profile(
            column=column.name,
            unit=unit,
            means=means.segments[:, part],
            overall=float(means.overall[part]),
            contrasts=contrasts,
            show=show,
            levels=levels,
            explained=float(min(np.nan_to_num(between), 1)),
            coverage=1 - means.missing / self._sizes.sum(),
        )


def _complement(means: ColumnMeans) -> ColumnMeans:
    """The shares of the rows that lack a tick or a 1. Their totals are not known."""
    return means._replace(segments=1 - means.segments, overall=1 - means.overall, totals=np.zeros_like(means.totals))


def _levels(contrasts: Floats, notable: NDArray[np.bool_], graded: bool) -> NDArray[np.int8]:
    """From -2, very low, to 2, very high. If `graded`, a clear lead over another high or low segment is enough."""
    levels = np.zeros(len(contrasts), np.int8)
    for sign in (-1, 1):
        side = notable & (sign * contrasts > 0)
        sizes = abs(contrasts[side])
        very = min(_VERY, sizes.min(initial=np.inf) + _VERY_LEAD) if graded else _VERY
        levels[side] = sign * np.where(sizes >= very, 2, 1)
    return levels


def _signed_text(value: float, spread: float) -> str:
    """A mean of a column that has both signs. Near zero, its digits far below the spread are noise."""
    return rounded(round(value, 2 - math.floor(math.log10(spread))) if 0 < spread < np.inf else value, spread)


def _deviations(values: Floats) -> Floats:
    """Of each column of (n, features), over the values that are present."""
    present = (column[~np.isnan(column)] for column in values.T)
    return np.array([column.std() if len(column) else 0.0 for column in present])


def _wrapped(degrees: Floats) -> Floats:
    """Differences of longitude, from -180 to 180."""
    return (degrees + 180) % 360 - 180


def _is_flag(plan: Plan, name: str) -> bool:
    """Whether a column holds only 0 and 1."""
    values = plan.values.get(name)
    return values is not None and values.distinct is not None and bool(np.isin(values.tails, (0, 1)).all())


def _adds_up(plan: Plan, name: str) -> bool:
    """Whether a column's total means something. That of a rating, or of each customer's mean, does not."""
    made = plan.options.per.aggregates if plan.options.per else ()
    statistics = [one.statistic for one in made if one.name == name and one.column != name]
    return statistics[0] in ("count", "total") if statistics else not _is_rating(plan, name)


def _is_rating(plan: Plan, name: str) -> bool:
    """Whether a column looks like scores from 1 to 5 or 0 to 10, whose total means nothing."""
    values = plan.values[name]
    is_small_scale = plan.profile.numbers[name].whole and values.tails[0] >= 0 and values.tails[-1] <= _LARGEST_RATING
    piles_up_low = (values.mean or 0) < _COUNT_MEAN * values.tails[-1]  # as counts do
    return bool(is_small_scale and not piles_up_low)


def _shares_of_total(totals: Floats) -> Floats | None:
    """None unless the segments' totals are parts of a positive whole."""
    whole = totals.sum()
    return totals / whole if totals.min() >= 0 and 0 < whole < np.inf else None
