"""The rules for a column of numbers: codes for missing values, skew, wild values and scale."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kentroid.errors import InputError
from kentroid.tables.features import Feature
from kentroid.tables.survey import END_VALUES, Column, Moments, Survey
from kentroid.tables.words import quoted

_MOST_WILD = 20  # at each end of a column; more than these are a group of their own
_LOW_CODE = re.compile(r"-(9{2,}(\.9+)?|9{2,}[78]|[78]{3,}|200|32768)")
_HIGH_CODE = re.compile(r"9{2,}(\.9+)?")


@dataclass(frozen=True)
class Values:
    """A column's numbers without its codes for missing values: exact figures, and a sample."""

    count: int
    mean: float | None
    lows: NDArray[np.float64]  # the least values, rising, with repeats
    highs: NDArray[np.float64]  # the greatest, falling
    distinct: int  # exact if under END_VALUES
    sample: NDArray[np.float64]
    weights: NDArray[np.float64] | None


def evident_codes(column: Column) -> tuple[float, ...]:
    """The column's least or greatest value, where it plainly stands for 'missing'."""
    lows, highs = column.lows.values, -column.highs.values
    if len(lows) < 3:
        return ()
    codes = []
    gap, span, repeated = lows[1] - lows[0], highs[0] - lows[1], column.lows.counts[0] > 1
    text = f"{lows[0]:.10g}"
    nines = _LOW_CODE.fullmatch(text) and (repeated or "999" in text) and (lows[1] >= 0 or gap > span)
    small = text in ("-1", "-9") and repeated and lows[1] >= 0 and len(lows) > 10
    if nines or (small and gap > 8 * np.median(np.diff(lows))):
        codes.append(float(lows[0]))
    gap, span, repeated = highs[0] - highs[1], highs[1] - lows[len(codes)], column.highs.counts[0] > 1
    if _HIGH_CODE.fullmatch(f"{highs[0]:.10g}") and (repeated or highs[0] >= 9999) and gap > 2 * span > 0:
        codes.append(float(highs[0]))
    return tuple(codes)


def without_codes(column: Column, survey: Survey, codes: Sequence[float]) -> Values:
    ends = [(sign * end.values, end.counts) for sign, end in ((1, column.lows), (-1, column.highs))]
    seen = {value: int(n) for values, counts in ends for value, n in zip(values, counts, strict=True) if value in codes}
    sample = survey.sample.values(column.name)
    for code in set(codes) - seen.keys():  # a code in the midst of the values can only be counted in the sample
        seen[code] = round((sample == code).mean() * survey.rows)
    count = max(0, column.count - sum(seen.values()))
    total = column.moments.mean * column.count - sum(code * n for code, n in seen.items())
    mean = (total / count if seen else column.moments.mean) if count else None
    lows, highs = (
        np.repeat(values, np.where(np.isin(values, codes), 0, counts.clip(max=99))) for values, counts in ends
    )
    keep = ~np.isnan(sample) & ~np.isin(sample, codes)
    weights = None if survey.sample_weights is None else survey.sample_weights[keep]
    distinct = END_VALUES if len(column.lows.values) == END_VALUES else len(set(lows))
    return Values(count, None if mean is None else float(mean), lows, highs, distinct, sample[keep], weights)


def sampled(sample: NDArray[np.float64], weights: NDArray[np.float64] | None) -> Values:
    """The same figures for a column, such as one of dates, that is known only from the sample."""
    keep = ~np.isnan(sample)
    ordered = np.sort(sample[keep])
    weights = None if weights is None else weights[keep]
    return Values(len(ordered), ordered.mean(), ordered, ordered[::-1], len(set(ordered)), sample[keep], weights)


def fit_number(feature: Feature, values: Values, exact: Moments | None, scale: str) -> Feature:
    """Complete a feature from its values. `exact` holds their moments over the whole table, where these are known."""
    if scale == "auto":
        feature = _shape(feature, values)
    low, high = feature.fences or (-np.inf, np.inf)
    both = np.append(values.lows, values.highs)
    tame = both[(both >= low) & (both <= high)]
    ordinary = (values.sample >= low) & (values.sample <= high)
    if exact is None or len(tame) < len(both) or feature.log_shift is not None:
        weights = None if values.weights is None else values.weights[ordinary]
        exact = Moments().add(feature.shaped(values.sample[ordinary]), weights)
    least, greatest = feature.shaped(np.array([tame.min(), tame.max()]))
    with np.errstate(over="ignore"):
        center, spread, span = float(exact.mean), float(exact.deviation), float(greatest - least)
    if not np.isfinite([center, spread, span]).all() or (0 < span < 1e-150 and scale != "none"):
        raise InputError(f"The values of {quoted(feature.name)} are too large or too small to scale. Change its unit.")
    mean = values.sample[ordinary].mean() if ordinary.any() else tame.mean()
    feature = replace(feature, fill=(center,), usual=(float(tame.min()), float(mean), float(tame.max())))
    if scale == "minmax" or (scale == "auto" and is_flag(feature, values)):
        center, spread = float(least), span
    return (
        feature if scale == "none" else replace(feature, center=(center,), spread=(spread if span and spread else 1.0,))
    )


def is_flag(feature: Feature, values: Values) -> bool:
    """Whether a column has just two ordinary values, or nearly always the same one: z-scores would inflate it."""
    if not feature.fences:
        return True
    ordinary = values.lows[(values.lows >= feature.fences[0]) & (values.lows <= feature.fences[1])]
    return values.distinct < END_VALUES and len(set(ordinary)) == 2


def _bulk(values: Values) -> tuple[float, float]:
    """The column's range without the few most extreme values at each end."""
    few = min(values.count // 50 + 1, _MOST_WILD, len(values.lows) - 1) if values.count >= 6 else 0
    return float(values.lows[few]), float(values.highs[few])


def _shape(feature: Feature, values: Values) -> Feature:
    """Add a logarithm if the column is heavily skewed, and fences far beyond the bulk of its values."""
    low, high = _bulk(values)
    if low == high:
        return feature
    slack = 20 / values.count  # the ends of a short column say little about what is usual
    shift = _log_shift(values, low, high) if feature.kind == "number" else None
    with np.errstate(over="ignore"):
        if shift is None:
            reach = (1 + slack) * (np.float64(high) - low)
            fences = np.array([low - reach, high + reach])
        else:
            reach = ((high + shift) / np.float64(low + shift)) ** (0.6 + slack)
            fences = np.array([(low + shift) / reach - shift, (high + shift) * reach - shift])
    return replace(feature, log_shift=shift, fences=tuple(fences.clip(-1e308, 1e308).tolist()))


def _log_shift(values: Values, low: float, high: float) -> float | None:
    """What to add before taking logarithms, so that zeros lie next to the small values; None for no logarithm."""
    bulk = values.sample.clip(low, high)
    positive = bulk[bulk > 0]
    if values.lows[0] < 0 or values.distinct <= 10 or len(positive) < 10:
        return None
    shift, median = np.quantile(positive, [0.05, 0.5])
    skew = _skew(bulk / high)
    return float(shift) if skew > 1 and high >= 4 * median and _skew(np.log(bulk + shift)) < 0.7 * skew else None


def _skew(values: NDArray[np.float64]) -> float:
    centered = values - values.mean()
    squares = centered * centered
    return float((squares * centered).mean() / (squares.mean() ** 1.5 or 1))
