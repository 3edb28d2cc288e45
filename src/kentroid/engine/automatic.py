"""Choosing k for a fit that has constraints: without the outliers, and among the numbers that size limits allow."""

from dataclasses import replace

import numpy as np

from kentroid.algorithms.seeding import kmeans_plusplus
from kentroid.constraints.sizes.limits import feasible_counts
from kentroid.constraints.trim.pilot import pilot_points, start_trimming
from kentroid.core.options import Options
from kentroid.selection.choose_k import Choice, choose
from kentroid.sources.base import Source

_PILOT_CLUSTERS = 32  # k is not known yet, so the pilot points for trimming allow for this many clusters
_MAX_RUNNERS_UP = 3


def choose_within_constraints(source: Source, options: Options, rng: np.random.Generator) -> Choice:
    if options.trim:
        start_trimming(source, options.trim, pilot_points(source, _PILOT_CLUSTERS, options.trim, rng))
    choice = choose(source, options, rng)
    if not options.limited:
        return choice

    allowed = feasible_counts(source.n_rows, options)
    if choice.k in allowed:
        return replace(choice, runners_up=tuple(k for k in choice.runners_up if k in allowed))
    ranked = [k for k in sorted(choice.scores, key=lambda k: -choice.scores[k]) if k in allowed]
    k, *others = ranked or [allowed.start]
    span = f"only {k}" if len(allowed) == 1 else f"{allowed.start} to {allowed.stop - 1}"
    reason = (
        f"The size limits allow {span} clusters, and {k} is the {'best' if ranked else 'fewest'} of those. "
        f"Without them the choice would be {choice.k}."
    )
    centers = kmeans_plusplus(source, k, rng)
    return replace(choice, k=k, runners_up=tuple(others[:_MAX_RUNNERS_UP]), reason=reason, centers=centers)
