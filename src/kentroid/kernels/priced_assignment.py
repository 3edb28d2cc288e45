"""Size limits on a sparse graph: each row may join only a short list of candidate clusters.

A row belongs where its cost plus the cluster's price is least. A positive price means that the upper limit binds, and
a negative one the lower. `balance` restores the limits by successive shortest paths (Ahuja, Magnanti and Orlin, 1993):
Dijkstra's algorithm finds the cheapest chain of rows, each moving on to the next cluster, and the prices follow.

If all rows have size 1, the result is the cheapest assignment on the graph. With other sizes the problem is NP-hard.
Chains that would break a limit are then passed over, so the result is near the cheapest but not proven.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.runtime.intrinsics import pointer, trailing_zeros
from kentroid.kernels.runtime.jit import LANES, device_function, inline_function, kernel
from kentroid.kernels.runtime.signatures import Float32_1D, Float64_1D, Float64_2D, Int32_1D, Int32_2D, Int64_1D
from kentroid.kernels.runtime.simd import fma, load, movemask
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts

PART_ROWS = 32
_TIE = 1e-13  # a row stays where it is unless moving saves this share of its cost
_OUT = 1.0  # the direction of a search that takes rows out of a cluster,
_IN = -1.0  # and of one that brings rows in


class CandidateGraph(NamedTuple):
    """`n` rows with `c` candidates each. An arc is one of a row's candidates, numbered `row * c + position`."""

    candidates: Int32_2D  # (n, c), clusters
    costs: Float64_2D  # (n, c)
    sizes: Float64_1D  # (n,), what each row counts towards a limit
    chosen: Int32_1D  # (n,), the position of the row's cluster among its candidates
    arcs: Int64_1D  # (2 * n * c,): the arcs in use, grouped by cluster; then space for sorting them
    starts: Int64_1D  # (k + 2,), where each cluster's arcs begin


class ClusterState(NamedTuple):
    """Each (k,)."""

    low: Float64_1D
    high: Float64_1D
    loads: Float64_1D  # the total size of the cluster's rows
    prices: Float64_1D
    distances: Float64_1D  # Dijkstra's state: infinity between searches
    parents: Int32_1D  # the cluster from which this one was reached,
    parent_arcs: Int64_1D  # and the arc that a row takes between the two
    reached: Int32_1D  # the settled clusters, then the frontier


@kernel
def cheapest_candidates(
    queue: WorkQueue,
    squared: Float32_1D,
    factors: Float64_1D,
    prices: Float32_1D,
    out: Int32_2D,
    out_costs: Float64_2D,
) -> None:
    """Fill `out` (n, c) with each row's clusters of least `factor * squared + price`, and `out_costs` with that cost.

    `squared` is an (n, k) table, and like `prices` it is followed by `LANES` more values.
    """
    n, c = out.shape
    k = prices.size - LANES
    for part in claim_parts(queue):
        for i in range(part * PART_ROWS, min(n, (part + 1) * PART_ROWS)):
            best = pointer(out) + i * c
            costs = pointer(out_costs) + i * c
            for position in range(c):
                best[position] = position
                costs[position] = np.inf
            for start in range(0, k, LANES):
                priced = fma(load(pointer(squared) + i * k + start), pointer(factors)[i], load(pointer(prices) + start))
                cheaper = movemask(priced < costs[c - 1])
                while cheaper:
                    lane = trailing_zeros(cheaper)
                    cheaper &= cheaper - 1
                    cost = np.float64(priced[lane])
                    if start + lane < k and cost < costs[c - 1]:
                        position = c - 1
                        while position and cost < costs[position - 1]:
                            best[position] = best[position - 1]
                            costs[position] = costs[position - 1]
                            position -= 1
                        best[position] = start + lane
                        costs[position] = cost


@kernel
def choose_cheapest(graph: CandidateGraph, clusters: ClusterState, margin: float) -> None:
    """Give each row its cheapest candidate at the current prices, add up the loads, and group the arcs by cluster.

    Arcs that cost a row over `margin` more than its cheapest are left out, and so are rows that have no other.
    """
    n, c = graph.candidates.shape
    k = clusters.prices.size
    candidates = pointer(graph.candidates)
    costs = pointer(graph.costs)
    prices = pointer(clusters.prices)
    starts = pointer(graph.starts)
    listed = pointer(graph.arcs) + n * c
    for j in range(k):
        pointer(clusters.loads)[j] = 0.0
    for j in range(k + 2):
        starts[j] = 0
    n_listed = 0
    for i in range(n):
        best = i * c + pointer(graph.chosen)[i]
        least = costs[best] + prices[candidates[best]] - _TIE * (costs[best] + abs(prices[candidates[best]]))
        for arc in range(i * c, (i + 1) * c):
            if costs[arc] + prices[candidates[arc]] < least:
                least = costs[arc] + prices[candidates[arc]]
                best = arc
        pointer(graph.chosen)[i] = best - i * c
        pointer(clusters.loads)[candidates[best]] += pointer(graph.sizes)[i]
        count = 0
        for arc in range(i * c, (i + 1) * c):
            listed[n_listed + count] = arc
            count += costs[arc] + prices[candidates[arc]] <= least + margin
        n_listed += count if count > 1 else 0

    # A counting sort.
    for position in range(n_listed):
        starts[candidates[listed[position]] + 2] += 1
    for j in range(k):
        starts[j + 2] += starts[j + 1]
    for position in range(n_listed):
        j = candidates[listed[position]]
        pointer(graph.arcs)[starts[j + 1]] = listed[position]
        starts[j + 1] += 1


@inline_function
def _may_change(clusters: ClusterState, j: int, change: float) -> bool:
    """Whether that change of load would keep cluster `j` within its limits, or take it no farther beyond them."""
    load = pointer(clusters.loads)[j] + change
    return (change <= 0 or load <= pointer(clusters.high)[j]) and (change >= 0 or load >= pointer(clusters.low)[j])


@inline_function
def _is_beyond(clusters: ClusterState, j: int, direction: float) -> bool:
    """Whether cluster `j` is above its upper limit (`_OUT`), or below its lower one (`_IN`)."""
    load = pointer(clusters.loads)[j]
    return load > pointer(clusters.high)[j] if direction > 0 else load < pointer(clusters.low)[j]


@inline_function
def _relax(clusters: ClusterState, n_reached: int, parent: int, child: int, arc: int, reduced_cost: float) -> int:
    distance = pointer(clusters.distances)[parent] + max(reduced_cost, 0.0)
    if distance < pointer(clusters.distances)[child]:
        if pointer(clusters.distances)[child] == np.inf:
            pointer(clusters.reached)[n_reached] = child
            n_reached += 1
        pointer(clusters.distances)[child] = distance
        pointer(clusters.parents)[child] = parent
        pointer(clusters.parent_arcs)[child] = arc
    return n_reached


@inline_function
def _scan(
    graph: CandidateGraph, clusters: ClusterState, j: int, direction: float, carried: float, n_reached: int
) -> int:
    """Relax the arcs by which a row can leave (`_OUT`) or join (`_IN`) cluster `j`, which gains or loses `carried`."""
    c = graph.candidates.shape[1]
    candidates = pointer(graph.candidates)
    costs = pointer(graph.costs)
    prices = pointer(clusters.prices)
    for position in range(pointer(graph.starts)[j], pointer(graph.starts)[j + 1]):
        arc = pointer(graph.arcs)[position]
        i = np.uint64(arc) // np.uint64(c)
        first = np.int64(i) * c
        own = first + pointer(graph.chosen)[i]
        if (own == arc) != (direction > 0):
            continue
        size = pointer(graph.sizes)[i]
        if size == 0 or not _may_change(clusters, j, direction * (carried - size)):
            continue
        own_cost = costs[own] + prices[candidates[own]]
        if direction > 0:
            for other in range(first, first + c):
                reduced_cost = costs[other] + prices[candidates[other]] - own_cost
                n_reached = _relax(clusters, n_reached, j, candidates[other], other, reduced_cost)
        else:
            n_reached = _relax(clusters, n_reached, j, candidates[own], arc, costs[arc] + prices[j] - own_cost)
    return n_reached


@device_function
def _augment(graph: CandidateGraph, clusters: ClusterState, source: int, direction: float, margin: float) -> int:
    """Move one row out of or into `source` along the cheapest chain, or else bring its price to 0 if that is cheaper.

    Returns the number of clusters that the search settled, negated if nothing costs under `margin`.
    """
    c = graph.candidates.shape[1]
    distances = pointer(clusters.distances)
    reached = pointer(clusters.reached)
    prices = pointer(clusters.prices)
    distances[source] = 0.0
    reached[0] = source
    n_reached = 1
    n_settled = 0
    end = -1
    length = margin
    while n_settled < n_reached:
        nearest = n_settled
        for position in range(n_settled + 1, n_reached):
            if distances[reached[position]] < distances[reached[nearest]]:
                nearest = position
        j = int(reached[nearest])
        if distances[j] >= length:
            break
        reached[nearest] = reached[n_settled]
        reached[n_settled] = j
        n_settled += 1

        # A chain can end here if the cluster absorbs the row. If its other limit binds, its price must first be 0.
        carried = 0.0 if j == source else pointer(graph.sizes)[pointer(clusters.parent_arcs)[j] // c]
        if _may_change(clusters, j, direction * carried) and not _is_beyond(clusters, j, direction):
            to_end = 0.0 if _is_beyond(clusters, j, -direction) else max(-direction * prices[j], 0.0)
            if distances[j] + to_end < length:
                end = j
                length = distances[j] + to_end
        if distances[j] < length:
            n_reached = _scan(graph, clusters, j, direction, carried, n_reached)

    if end >= 0:
        ends_at_zero = length > distances[end]
        for position in range(n_settled):
            prices[reached[position]] += direction * (length - distances[reached[position]])
        if ends_at_zero:
            prices[end] = 0.0
        j = end
        while j != source:
            parent = int(pointer(clusters.parents)[j])
            arc = pointer(clusters.parent_arcs)[j]
            pointer(graph.chosen)[arc // c] = arc % c
            pointer(clusters.loads)[j] += direction * pointer(graph.sizes)[arc // c]
            pointer(clusters.loads)[parent] -= direction * pointer(graph.sizes)[arc // c]
            j = parent
    for position in range(n_reached):
        distances[reached[position]] = np.inf
    return n_settled if end >= 0 else -n_settled


@kernel
def balance(
    graph: CandidateGraph, clusters: ClusterState, margin: float, slack: float, first: int, max_settled: int
) -> tuple[int, int]:
    """After `choose_cheapest`, bring each cluster within its limits, and within `slack` of a limit that has a price.

    There are 2k tasks, one for each cluster and direction. It starts at task `first`, and returns early once it has
    settled `max_settled` clusters. Returns the next task, and how many it settled.
    """
    k = clusters.prices.size
    total = 0
    for task in range(first, 2 * k):
        j = task % k
        direction = _OUT if task < k else _IN
        other_limit = pointer(clusters.low)[j] if task < k else pointer(clusters.high)[j]
        while True:
            is_mispriced = direction * pointer(clusters.prices)[j] < 0
            is_mispriced &= direction * (pointer(clusters.loads)[j] - other_limit) > slack
            if not (is_mispriced or _is_beyond(clusters, j, direction)):
                break
            if total >= max_settled:
                return task, total
            n_settled = _augment(graph, clusters, j, direction, margin)
            total += abs(n_settled)
            if n_settled <= 0:
                break
    return 2 * k, total
