"""The last resort for tight limits on weight: a local search by moves and swaps of single rows, as in bin packing."""

import numpy as np

from kentroid.blocks.base import Block
from kentroid.core.space import Space
from kentroid.core.types import Floats, Indices, Ints
from kentroid.errors import InputError

# One step compares up to this many rows of a cluster with this many others, drawn at random if there are more.
_MAX_MEMBERS = 64
_MAX_PARTNERS = 1024
_MAX_FAILURES = 300  # steps that reduce no violation, before the search gives up
_MIN_PROGRESS = 1e-9  # of a cluster's violation; anything less is rounding


def repair_by_exchanges(block: Block, centers: Floats, space: Space, labels: Ints, limits: Floats) -> None:
    """Change `labels` (n,) until each cluster's weight is within `limits` (2, k), or raise `InputError`.

    Each step takes a cluster that breaks a limit, and makes the exchange that adds least inertia for each unit of
    violation that it removes. If none removes any, a random one among the least harmful escapes the local optimum.
    """
    k = len(centers)
    rng = np.random.default_rng(0)
    weights = block.row_weights()
    failures = 0
    while True:
        loads = np.bincount(labels, weights, k).astype(np.float64)
        violations = _violations(loads, limits)
        if not violations.any():
            return
        if failures == _MAX_FAILURES:
            j = int(violations.argmax())
            raise InputError(
                f"No way was found to meet the limits with whole rows: a cluster that may weigh {limits[0, j]:,.6g} to "
                f"{limits[1, j]:,.6g} misses that by {violations[j]:,.3g}, and rows weigh "
                f"{weights[weights > 0].min():,.6g} to {weights.max():,.6g}. Widen size_min and size_max."
            )
        j = int(rng.choice(np.flatnonzero(violations)))
        members = rng.permutation(np.flatnonzero((labels == j) & (weights > 0)))[:_MAX_MEMBERS]
        partners = rng.permutation(np.flatnonzero((labels != j) & (weights > 0)))[:_MAX_PARTNERS]

        # Exchange (a, b) sends member a to partner b's cluster, and b to j. One extra member, and one extra partner in
        # each cluster, stand for "nothing", which turns a swap into a move.
        others = np.delete(np.arange(k), j)
        targets = np.append(labels[partners], others)
        sent = np.append(weights[members], 0)[:, None] - np.append(weights[partners], np.zeros(k - 1))
        removed = violations[j] - _violations(loads[j] - sent, limits[:, j])
        removed += violations[targets] - _violations(loads[targets] + sent, limits[:, targets])
        helps = removed > _MIN_PROGRESS * violations[j]
        if helps.any():
            added = np.vstack([_costs_of_moving(block, members, centers, space, labels), np.zeros(k)])[:, targets]
            added[:, : len(partners)] += _costs_of_moving(block, partners, centers, space, labels)[:, j]
            scores = np.where(helps, np.maximum(added, 0) / np.where(helps, removed, 1), np.inf)
        else:
            failures += 1
            scores = np.where(sent != 0, (violations[j] - removed) * rng.random(sent.shape), np.inf)
        a, b = np.unravel_index(scores.argmin(), scores.shape)
        if a < len(members):
            labels[members[a]] = targets[b]
        if b < len(partners):
            labels[partners[b]] = j


def _violations(loads: Floats, limits: Floats) -> Floats:
    low, high = limits
    violations: Floats = np.maximum(np.maximum(loads - high, low - loads), 0)
    return violations


def _costs_of_moving(block: Block, rows: Indices, centers: Floats, space: Space, labels: Ints) -> Floats:
    """The rise in inertia from moving each of the `rows` (m,) to each centre, (m, k)."""
    distances = np.empty((len(rows), len(centers)))
    if len(rows):
        subset = block.subset(rows, None)
        subset.pairwise_distances(centers, subset.quantization(space), distances, rough=False)
    squared = np.square(distances)
    costs: Floats = (squared - squared[np.arange(len(rows)), labels[rows], None]) * block.row_weights()[rows, None]
    return costs
