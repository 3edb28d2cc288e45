"""Turning `size_min` and `size_max` into a lowest and highest size for each cluster, and refusing impossible ones.

A size is a number of rows, or with `size_by="weight"` their total weight. A limit such as "110%" is that share of an
even split.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from kentroid.core.options import MAX_CLUSTERS, Options, share_of_even_split
from kentroid.core.types import Floats, Indices
from kentroid.errors import InputError

_MAX_TERMS_SHOWN = 8  # of a sum in a message
_WEIGHT_ROUNDING = 1e-12  # limits on weight are widened by this share, since sums of weights are rounded

Size = int | float


def row_limits(n: int, k: int, options: Options) -> Indices:
    """The lowest and highest number of rows in each of `k` clusters of `n` rows, (2, k)."""
    low = [math.ceil(size) for size in _sizes(options.size_min, n, k, default=0)]
    high = [math.floor(size) for size in _sizes(options.size_max, n, k, default=n)]
    # Rounding a share must not rule out an even split of whole rows.
    if isinstance(options.size_min, str):
        low = [min(size, n // k) for size in low]
    if isinstance(options.size_max, str):
        high = [max(size, math.ceil(n / k)) for size in high]
    _check_totals(low, high, n, by_weight=False)
    return np.array([low, [min(size, n) for size in high]], np.int64)


def weight_limits(weights: Floats, k: int, options: Options) -> Floats:
    """The lowest and highest weight of each of `k` clusters of rows with these `weights` (n,), (2, k)."""
    total = math.fsum(weights)
    low = np.array(_sizes(options.size_min, total, k, default=0), float) * (1 - _WEIGHT_ROUNDING)
    high = np.array(_sizes(options.size_max, total, k, default=total), float) * (1 + _WEIGHT_ROUNDING)
    if (weights == np.round(weights)).all():  # then a cluster's weight is whole too
        low = np.ceil(low)
        high = np.floor(high)
    _check_totals(low.tolist(), high.tolist(), total, by_weight=True)
    limits = np.stack([low, np.minimum(high, total * (1 + _WEIGHT_ROUNDING))])
    _check_whole_rows(weights, limits)
    return limits


def feasible_counts(n: int, options: Options, total_weight: float | None = None) -> range:
    """The numbers of clusters that suit `n` rows, given one `size_min` and one `size_max` for all."""
    total = total_weight if options.size_by == "weight" and total_weight is not None else n
    low, high = options.size_min, options.size_max
    fewest = 1 if high is None or isinstance(high, str) else math.ceil(total / high * (1 - _WEIGHT_ROUNDING))
    most = n if not low or isinstance(low, str) else math.floor(total / low * (1 + _WEIGHT_ROUNDING))
    counts = range(fewest, min(most, n, MAX_CLUSTERS) + 1)
    if not counts:
        raise InputError(
            f"No number of clusters suits {_amount(total)}: size_max={high!r} takes {fewest:,} clusters or more, and "
            f"size_min={low!r} allows {counts.stop - 1:,} or fewer. Widen the size limits."
        )
    return counts


def tightened(limits: Indices, n: int) -> Indices:
    """The limits (2, k) with what the other clusters imply: a cluster must take the rows that they have no room for."""
    low, high = limits
    return np.stack([np.maximum(low, n - (high.sum() - high)), np.minimum(high, n - (low.sum() - low))])


def scaled_limits(limits: Indices, n_sampled: int, n: int) -> Indices:
    """The limits (2, k) for a sample of the `n` rows, rounded outwards so that they can still be met."""
    low, high = limits
    return np.stack([low * n_sampled // n, -(-high * n_sampled // n)])


def limits_on_resample(limits: Floats, total_weight: float, n_drawn: int) -> Indices:
    """Limits on weight (2, k) as limits on the number of rows, among `n_drawn` that are drawn by weight."""
    low, high = limits * (n_drawn / total_weight)
    return np.stack([np.floor(low), np.minimum(np.ceil(high), n_drawn)]).astype(np.int64)


def _sizes(limit: Any, total: Size, k: int, default: Size) -> list[Any]:
    """A limit as an exact size for each cluster. They are Python numbers, whose sums cannot overflow."""
    if isinstance(limit, str):
        return [(share_of_even_split(limit) or 0) * Fraction(total) / k] * k
    sizes = np.broadcast_to(np.array(default if limit is None else limit, object), k)
    return [size.item() if isinstance(size, np.generic) else size for size in sizes]


def _check_totals(low: Sequence[Size], high: Sequence[Size], total: Size, by_weight: bool) -> None:
    k = len(low)
    unit = "" if by_weight else " rows"
    have = "the weights add up to" if by_weight else "there are"
    if sum(low) > total:
        each = total / k if by_weight else total // k
        raise InputError(
            f"size_min asks for {_written_sum(low)}{unit}, but {have} only {_written(total)}. "
            f"Lower it (with {k:,} clusters, to {_written(each)} each or less), or ask for fewer clusters."
        )
    if sum(high) < total:
        each = total / k if by_weight else math.ceil(total / k)
        raise InputError(
            f"size_max leaves room for {_written_sum(high)}{unit}, but {have} {_written(total)}. "
            f"Raise it (with {k:,} clusters, to {_written(each)} each or more), or ask for more clusters."
        )
    for j in range(k):
        if low[j] > high[j]:
            raise InputError(
                f"Cluster {j} has size_min={_written(low[j])}, above its size_max={_written(high[j])}. Change one."
            )


def _check_whole_rows(weights: Floats, limits: Floats) -> None:
    """Refuse limits on weight that counting whole rows shows to be impossible. The general problem is NP-hard."""
    low, high = limits
    if weights.max() > high.max():
        raise InputError(
            f"Row {weights.argmax()} alone weighs {_written(weights.max())}, but size_max lets a cluster weigh at most "
            f"{_written(high.max())}. Raise size_max, ask for fewer clusters, or split that row."
        )
    ascending = np.sort(weights[weights > 0])
    # Of the m heaviest rows, a cluster can hold at most as many as the lightest of them that fit.
    k = len(high)
    for m in {min(k + 1, len(ascending)), min(2 * k + 1, len(ascending)), len(ascending)}:
        room = np.searchsorted(np.cumsum(ascending[-m:]), high, side="right")
        if room.sum() < m:
            raise InputError(
                f"{m:,} rows weigh {_written(ascending[-m])} or more each, but size_max leaves room for only "
                f"{_written_sum(room.tolist())} of them. Raise size_max, or ask for more clusters."
            )
    needed = np.where(low > 0, np.searchsorted(np.cumsum(ascending[::-1]), low) + 1, 0)
    if needed.sum() > len(ascending):
        raise InputError(
            f"To reach size_min even with the heaviest rows, the clusters need {_written_sum(needed.tolist())} rows, "
            f"but only {len(ascending):,} have weight. Lower size_min, or ask for fewer clusters."
        )


def _written(size: Size) -> str:
    return f"{size:,}" if isinstance(size, int) else f"{size:,.10g}"


def _amount(total: Size) -> str:
    return f"{total:,} rows" if isinstance(total, int) else f"a total weight of {_written(total)}"


def _written_sum(sizes: Sequence[Size]) -> str:
    """Such as "3 x 33 = 99" or "10 + 20 = 30"."""
    if len(set(sizes)) == 1:
        return f"{len(sizes):,} x {_written(sizes[0])} = {_written(sum(sizes))}"
    terms = [_written(size) for size in sizes]
    if len(terms) > _MAX_TERMS_SHOWN:
        terms = [*terms[: _MAX_TERMS_SHOWN - 2], "...", terms[-1]]
    return f"{' + '.join(terms)} = {_written(sum(sizes))}"
