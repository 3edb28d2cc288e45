"""Optimal k-means of one column, by dynamic programming with Lagrangian relaxation (Grønlund et al., 2017).

In one dimension the best clusters are runs of the sorted values, so the task is to place k - 1 cuts. The textbook
dynamic programme takes k passes and k times the memory. Instead each cluster is charged a penalty, and one pass finds
the best cuts of any number. The penalty is then adjusted until that number is k.

Minimizing the inertia is the same as maximizing the "gain": the sum over clusters of (sum of values)^2 / weight.
A cut `i` lies before the `i`-th sorted value, and lists of cuts include both ends, 0 and n.
"""

from typing import NamedTuple

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.types import Floats, Indices
from kentroid.kernels.exact_1d import optimal_cuts
from kentroid.sources.base import Source

# Prefix sums keep about 16 digits of the largest squared value. Relative to that, a mean squared error above the first
# of these is computed accurately, and one below the second is lost in rounding.
_ACCURATE = 1e-7
_LOST = 1e-14
_GAIN_ROUNDING = 1e-12  # the relative error allowed for when gains are compared

# For smooth data the inertia falls as 1 / k^2, so the penalty that gives k clusters falls as 1 / k^3. The larger power
# overshoots on purpose, to get solutions on both sides of k.
_PENALTY_POWER = 3.5

# Pruning pays from this many values, and this many for each bin; tuned on benchmarks/choosing.py.
_MIN_PRUNED_VALUES = 2000
_MIN_VALUES_PER_BIN = 16


class PrefixSums(NamedTuple):
    """For each position where a cut may fall, the total weight and the weighted sum of the values before it."""

    weights: Floats  # (m + 1,)
    sums: Floats  # (m + 1,)

    def at(self, cuts: Indices) -> "PrefixSums":
        """The same problem with only these cuts allowed."""
        return PrefixSums(self.weights[cuts], self.sums[cuts])

    def gain(self, cuts: Indices) -> float:
        weights = np.diff(self.weights[cuts])
        sums = np.diff(self.sums[cuts])
        return float(np.divide(sums * sums, weights, out=np.zeros(len(sums)), where=weights > 0).sum())

    def solve(self, penalty: float) -> tuple[Indices, Floats]:
        """The best cuts with this penalty on each cluster, and the best penalized gain up to each position."""
        gains = np.empty(len(self.sums))
        workspace = np.empty((3, len(self.sums)), np.int32)
        count = optimal_cuts(self.weights, self.sums, penalty, gains, workspace)
        return workspace[0, :count][::-1].copy(), gains


def optimal_centers(source: Source, k: int) -> Floats | None:
    """The centres (k, 1) of least inertia, in rising order.

    Returns None unless the rows are one Euclidean column that can be gathered in memory, and float64 can solve it.
    """
    if len(source.space.scale) != 1 or not source.metric.centers_are_means:
        return None
    gathered = source.gather()
    if gathered is None:
        return None
    values, weights = _distinct_values(gathered[0].ravel(), gathered[1])
    del gathered
    if len(values) <= k:
        return np.pad(values, (0, k - len(values)), "edge")[:, None]

    positions = values
    last_inertia = np.inf
    while True:
        cuts, relative_error = _best_cuts(positions, weights, k)
        centers = _means(values, weights, cuts)
        if relative_error > _ACCURATE:
            return centers[:, None]
        # Far values may have swamped the digits that matter. A cluster that spanned a gap wider than `max_gaps` would
        # alone cost more than this solution, so such gaps can be narrowed without changing the optimum.
        inertia = float(dots(np.square(values - np.repeat(centers, np.diff(cuts))), weights))
        gaps = np.diff(values)
        max_gaps = 2 * np.sqrt(inertia) / np.sqrt(np.minimum(weights[:-1], weights[1:]))
        is_improving = 0 < inertia < last_inertia / 4
        if not (is_improving and (gaps > max_gaps).any()):
            return centers[:, None] if relative_error > _LOST else None
        positions = np.cumulative_sum(np.minimum(gaps, max_gaps), include_initial=True)
        last_inertia = inertia


def _distinct_values(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The distinct values in rising order, and the total weight of each. Overwrites its arguments."""
    if weights.min() == weights.max():
        values.sort()
    else:
        order = np.argsort(values)
        values = values[order]
        weights = weights[order]
    weights /= weights.max()
    is_first = np.append(True, values[1:] != values[:-1])
    if is_first.all():
        return values, weights
    starts = np.flatnonzero(is_first)
    return values[starts], np.add.reduceat(weights, starts)


def _means(values: Floats, weights: Floats, cuts: Indices) -> Floats:
    """Each cluster's mean, summed as offsets from its first value so that a large common offset costs no digits."""
    starts = cuts[:-1]
    offsets = np.repeat(values[starts], np.diff(cuts))
    offsets -= values
    offsets *= weights
    return values[starts] - np.add.reduceat(offsets, starts) / np.add.reduceat(weights, starts)


def _best_cuts(values: Floats, weights: Floats, k: int) -> tuple[Indices, float]:
    """The cuts for k clusters, and their mean squared error relative to the largest squared value."""
    n = len(values)
    values = values - dots(values, weights) / weights.sum()
    values /= max(-values[0], values[-1])
    prefix = PrefixSums(np.zeros(n + 1), np.zeros(n + 1))
    np.cumsum(weights, out=prefix.weights[1:])
    weighted_values = np.multiply(values, weights, out=prefix.sums[1:])
    total = float(dots(weighted_values, values))
    np.cumsum(prefix.sums, out=prefix.sums)

    penalty = 4 * total / k**3  # about right for a bell-shaped distribution
    n_bins = int(k * np.sqrt(n) / 4)  # balances the work on the bins against that on the cuts that are left
    if n > max(_MIN_VALUES_PER_BIN * n_bins, _MIN_PRUNED_VALUES):
        allowed, penalty = _prune_cuts(prefix, values, k, n_bins, penalty, _GAIN_ROUNDING * total)
        cuts = allowed[_solve_for_k(prefix.at(allowed), k, penalty)[0]]
    else:
        cuts, _ = _solve_for_k(prefix, k, penalty)
    return cuts, (total - prefix.gain(cuts)) / prefix.weights[-1]


def _solve_for_k(prefix: PrefixSums, k: int, penalty: float) -> tuple[Indices, float]:
    """The best cuts for k clusters and a penalty at which they are best, starting from a guess at that penalty.

    It keeps two optimal solutions that bracket k. Until both are found, the next penalty comes from the power law.
    After that it is the one at which the two tie, where any better solution has a number of clusters between theirs.
    """
    n_positions = len(prefix.sums)
    fewer: Indices = np.array([0, n_positions - 1])
    more: Indices = np.arange(n_positions)
    extrapolating = True
    while len(fewer) - 1 < k < len(more) - 1:
        if not extrapolating:
            penalty = (prefix.gain(more) - prefix.gain(fewer)) / (len(more) - len(fewer))
        cuts, _ = prefix.solve(penalty)
        n_clusters = len(cuts) - 1
        if len(fewer) < len(cuts) < len(more):
            if n_clusters <= k:
                fewer = cuts
            else:
                more = cuts
            extrapolating = n_clusters != k and (len(fewer) == 2 or len(more) == n_positions)
            penalty *= (n_clusters / k) ** _PENALTY_POWER
        elif extrapolating:
            extrapolating = False
        else:  # nothing beats the two, so every number of clusters between them ties at this penalty
            return _splice(fewer, more, k), penalty
    return (fewer if len(fewer) - 1 == k else more), penalty


def _splice(fewer: Indices, more: Indices, k: int) -> Indices:
    """From two optimal solutions at one penalty, an equally good one with k clusters: `more` first, then `fewer`.

    They are joined where a cluster of `more` lies within one of `fewer`. By the Monge property of the cost, exchanging
    their ends there loses nothing (Aggarwal, Schieber and Tokuyama, 1994).
    """
    extra = k + 1 - len(fewer)
    i = int(np.argmax(more[extra + 1 : extra + len(fewer)] <= fewer[1:]))
    return np.concatenate([more[: i + extra + 1], fewer[i + 1 :]])


def _prune_cuts(
    prefix: PrefixSums, values: Floats, k: int, n_bins: int, penalty: float, rounding: float
) -> tuple[Indices, float]:
    """The few cuts that can be part of the optimum, and a good guess at the penalty.

    The values are binned, and each bin's weight is moved out to its lowest and highest value, keeping its mean. Any
    centres gain at least as much on this small problem as on the real one, so it gives upper bounds. A bin holds no
    optimal cut if the bound for cutting there is below the gain of some real solution.
    """
    by_count = np.linspace(0, len(values), n_bins).astype(int)
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], n_bins))
    edges = np.union1d(by_count, by_value)
    at_edges = prefix.at(edges)
    low = values[edges[:-1]]
    high = values[edges[1:] - 1]
    weights = np.diff(at_edges.weights)
    low_weights = np.divide(high * weights - np.diff(at_edges.sums), high - low, out=weights / 2, where=high > low)
    low_weights = low_weights.clip(0, weights)

    relaxed = prefix.at(np.repeat(edges, 2)[:-1])  # even positions are edges; odd ones lie between a bin's two values
    relaxed.weights[1::2] += low_weights
    relaxed.sums[1::2] += low_weights * low

    relaxed_cuts, penalty = _solve_for_k(relaxed, k, penalty)
    real_cuts = np.searchsorted(prefix.weights, relaxed.weights[relaxed_cuts]).clip(max=len(values))
    _, gain_before = relaxed.solve(penalty)
    _, gain_after = PrefixSums(-relaxed.weights[::-1], -relaxed.sums[::-1]).solve(penalty)
    upper_bounds = gain_before + gain_after[::-1] + penalty * k
    possible = upper_bounds >= prefix.gain(real_cuts) - rounding
    possible[[0, -1]] = True

    bin_is_possible = possible[:-1:2] | possible[1::2] | possible[2::2]
    allowed = np.append(np.repeat(bin_is_possible, np.diff(edges)), True)
    allowed[1:] |= allowed[:-1]  # a bin's upper edge too
    allowed[real_cuts] = True
    return np.flatnonzero(allowed), penalty
