"""Choosing k for a fit that has constraints: without the outliers, and among the numbers that size limits allow."""

from dataclasses import replace

import numpy as np

from kentroid.algorithms.initialization import default_centers
from kentroid.constraints.sizes.limits import feasible_counts
from kentroid.constraints.trim.pilot import pilot_points, start_trimming
from kentroid.core.options import MAX_CHOSEN_CLUSTERS, Options
from kentroid.errors import InputError
from kentroid.selection.choose_k import MAX_RUNNERS_UP, Choice, choose
from kentroid.sources.base import Source

_PILOT_CLUSTERS = 32  # k is not known yet, so the pilot points for trimming allow for this many clusters


def choose_within_constraints(source: Source, options: Options, rng: np.random.Generator) -> Choice:
    if options.trim:
        start_trimming(source, options.trim, pilot_points(source, _PILOT_CLUSTERS, options.trim, rng))
    choice = choose(source, options, rng)
    if not options.limited:
        return choice

    allowed = allowed_counts(source.n_rows, options, source.space.columns.weight)
    if choice.k in allowed:
        return replace(choice, runners_up=tuple(k for k in choice.runners_up if k in allowed))
    ranked = [k for k in sorted(choice.scores, key=lambda k: -choice.scores[k]) if k in allowed]
    k, *others = ranked or [allowed.start]
    span = f"only {k}" if len(allowed) == 1 else f"{allowed.start} to {allowed.stop - 1}"
    reason = (
        f"The size limits allow {span} clusters, and {k} is the {'best' if ranked else 'fewest'} of those. "
        f"Without them the choice would be {choice.k}."
    )
    centers = default_centers(source, k, rng)
    return replace(choice, k=k, runners_up=tuple(others[:MAX_RUNNERS_UP]), reason=reason, centers=centers)


def allowed_counts(n_rows: int, options: Options, total_weight: float | None = None) -> range:
    """The numbers of clusters that both the options' range and their size limits on `n_rows` rows allow."""
    if not options.limited:
        return options.k_range or range(1, MAX_CHOSEN_CLUSTERS + 1)
    feasible = feasible_counts(n_rows, options, total_weight)
    asked = options.k_range or feasible
    allowed = range(max(asked.start, feasible.start), min(asked.stop, feasible.stop))
    if not allowed:
        raise InputError(
            f"The size limits allow {feasible[0]:,} to {feasible[-1]:,} clusters of {n_rows:,} rows, and none from "
            f"{asked[0]} to {asked[-1]}. Widen the range or the limits."
        )
    return allowed
