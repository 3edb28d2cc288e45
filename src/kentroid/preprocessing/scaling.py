"""Fitting the encoder of one coordinate: its logarithm, its fences for extreme values, and its scale."""

from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.preprocessing.encoders.base import Scale
from kentroid.preprocessing.encoders.numeric import NumericEncoder, ScalarEncoder
from kentroid.profiling.profile import Values
from kentroid.profiling.statistics import Moments
from kentroid.text import quoted

E = TypeVar("E", bound=ScalarEncoder)

INDICATOR_HEIGHT = 2**0.5  # two different values are then as far apart as two z-scores usually are
_MOST_EXTREME = 20  # values at each end of a column; more than these are part of its bulk
_LEAST_GROUP = 5  # so many far values near one another are a segment, and no mistake
_MOST_DEVIATIONS = 6  # that a column's range may span under "auto"; z-scores would inflate a rare value past it


def fit_scaling(encoder: E, values: Values, scale: Scale) -> E:
    """Complete an encoder from its column's values."""
    if scale == "auto":
        encoder = _with_fences(encoder, values)
    low, high = encoder.fences or (-np.inf, np.inf)
    tails = values.tails[(values.tails >= low) & (values.tails <= high)]
    ordinary = (values.sample >= low) & (values.sample <= high)
    moments = values.exact
    if moments is None or len(tails) < len(values.tails) or encoder.log_shift is not None:
        weights = None if values.weights is None else values.weights[ordinary]
        moments = Moments().add(encoder.compress(values.sample[ordinary]), weights)
    least, greatest = encoder.compress(tails[[0, -1]]).tolist()
    center = float(moments.mean)
    spread = float(moments.deviation)
    span = greatest - least
    if not np.isfinite([center, spread, span]).all() or (0 < span < 1e-150 and scale != "none"):
        raise InputError(f"The values of {quoted(encoder.name)} are too large or too small to scale. Change its unit.")

    mean = values.sample[ordinary].mean() if ordinary.any() else tails.mean()
    encoder = replace(encoder, usual=(float(tails[0]), float(mean), float(tails[-1])))
    if scale == "none":
        return encoder
    two_valued = values.distinct is not None and len(np.unique(tails)) == 2
    if scale == "auto" and (two_valued or encoder.fences is None):
        return replace(encoder, center=least, spread=(span or 1.0) / INDICATOR_HEIGHT, indicator=True)
    if scale == "minmax":
        return replace(encoder, center=least, spread=span or 1.0)
    if scale == "auto":
        bulk = encoder.compress(np.array(bulk_range(values)))
        spread = max(spread, float(bulk[1] - bulk[0]) / _MOST_DEVIATIONS)
    return replace(encoder, center=center, spread=spread if span and spread else 1.0)


def bulk_range(values: Values) -> tuple[float, float]:
    """A column's range without its 2% most extreme values at each end."""
    few = min(values.count // 50 + 1, _MOST_EXTREME, (len(values.tails) - 1) // 2) if values.count >= 6 else 0
    return float(values.tails[few]), float(values.tails[-1 - few])


def _with_fences(encoder: E, values: Values) -> E:
    """Add a logarithm if the column is heavily skewed, and fences far beyond the bulk of its values."""
    low, high = bulk_range(values)
    if low == high:
        return encoder
    slack = 20 / values.count  # the ends of a short column say little about what is usual
    shift = _log_shift(values, low, high) if isinstance(encoder, NumericEncoder) else None
    with np.errstate(over="ignore"):
        if shift is None:
            margin = (1 + slack) * (np.float64(high) - low)
            lower, upper = low - margin, high + margin
        else:
            factor = ((high + shift) / np.float64(low + shift)) ** (0.6 + slack)
            lower, upper = (low + shift) / factor - shift, (high + shift) * factor - shift
        lower_fence = -past_far_groups(-values.tails[::-1], -low, -lower)
        upper_fence = past_far_groups(values.tails, high, upper)
    return replace(encoder, log_shift=shift, fences=(max(lower_fence, -1e308), min(upper_fence, 1e308)))


def past_far_groups(rising: Floats, edge: float, fence: float) -> float:
    """An upper fence, moved out past any tight group of values beyond it. `edge` is where the bulk ends.

    A group is tight if its farthest value is at most twice as far from the bulk as its nearest.
    """
    if len(rising) < _LEAST_GROUP or not rising[-_LEAST_GROUP] > fence:
        return float(fence)
    distances = rising[rising > fence] - edge
    nearest = distances[: len(distances) - _LEAST_GROUP + 1]
    farthest = distances[_LEAST_GROUP - 1 :]
    tight = farthest[farthest <= 2 * nearest]
    return float(edge + 2 * tight[-1] if len(tight) else fence)


def _log_shift(values: Values, low: float, high: float) -> float | None:
    """What to add before taking logarithms, so that zeros lie next to the small values; None for no logarithm."""
    if values.tails[0] < 0 or (values.distinct or np.inf) <= 10:
        return None
    bulk = values.sample.clip(low, high)
    skew = _skewness(bulk / high) if len(bulk) else 0.0
    positive = bulk[bulk > 0]
    if skew <= 1 or len(positive) < 10:
        return None
    shift, median = np.quantile(positive, [0.05, 0.5])
    return float(shift) if high >= 4 * median and _skewness(np.log(bulk + shift)) < 0.7 * skew else None


def _skewness(values: Floats) -> float:
    centered = values - values.mean()
    squares = centered * centered
    return float((squares * centered).mean() / (squares.mean() ** 1.5 or 1))
