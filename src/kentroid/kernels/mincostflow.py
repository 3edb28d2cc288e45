"""Bringing cluster sizes within their limits at least cost: minimum-cost flow by successive shortest paths.

The nodes are the k clusters and a hub. Each cluster passes a *quota* of rows, within its limits, to the hub, and what
it holds beyond that is its *excess*. An *arc* lets one row move to one other cluster, and the *edge* from one cluster
to another costs as much as its cheapest arc. The clusters' prices are the node potentials: they keep every edge's
reduced cost at 0 or more, which proves the assignment the cheapest for its sizes.

Only rows near a border have arcs. For the other rows each edge has a *ceiling*, a lower bound on what they would cost.
A shortest path that depends on a ceiling cannot be used, and the caller must supply more arcs.

Ahuja, Magnanti and Orlin, "Network Flows", 1993, section 9.7. Bradley, Bennett and Demiriz, "Constrained K-Means
Clustering", 2000, pose size limits as this flow.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.pairing_heap import LINK_FIELDS, VALUE_FIELDS, Nodes, insert, key_of, links_of, remove
from kentroid.kernels.runtime.intrinsics import pointer, trailing_zeros
from kentroid.kernels.runtime.jit import device_function, inline_function, kernel
from kentroid.kernels.runtime.signatures import (
    Float32_1D,
    Float64_1D,
    Float64_2D,
    Int32_1D,
    Int32_2D,
    Int64_1D,
    Int64_2D,
)
from kentroid.kernels.runtime.simd import load, movemask, reduce_min, splat, store, vmax, vmin, where

# The fields of `CandidateArcs.links`. A row's arcs are adjacent, one for each cluster that it may belong to, including
# the one that it is in. Each of the others is a node in the heap of an edge.
FIELDS = LINK_FIELDS
CLUSTER = 0
FIRST = 1  # the row's first arc
ROW = 2  # only in the first arc
LENGTH = 3  # likewise: how many arcs the row has
COST = 0  # the field of `CandidateArcs.values`: the row's cost in the cluster, less that in its first arc's

LOW, HIGH, SIZE, QUOTA, EXCESS = range(5)  # the lines of `FlowGraph.counts`
TENTATIVE, SETTLED, PARENT, PRICE = range(4)  # the lines of `FlowGraph.paths`. The first three are Dijkstra's


class CandidateArcs(NamedTuple):
    links: Int32_2D  # (capacity, FIELDS)
    values: Float64_2D  # (capacity, 2)
    used: Int64_1D  # (1,)


class FlowGraph(NamedTuple):
    """Node k is the hub. `width` is k + 1, rounded up to a multiple of 8."""

    edges: Float64_2D  # (k + 1, width): their costs, infinite where there is none
    ceilings: Float64_2D  # (k, width)
    heaps: Int32_2D  # (k, width): the cheapest arc of each edge, or -1
    counts: Int64_2D  # (5, width)
    paths: Float64_2D  # (4, width)


@kernel
def update_sizes(labels: Int32_1D, rows: Int32_1D, old_labels: Int32_1D, sizes: Int64_1D) -> None:
    """Bring the clusters' `sizes` up to date with the `rows` whose labels were `old_labels`, or -1."""
    for m in range(rows.size):
        old = pointer(old_labels)[m]
        new = pointer(labels)[pointer(rows)[m]]
        if old != new:
            pointer(sizes)[new] += 1
            if old >= 0:
                pointer(sizes)[old] -= 1


@inline_function
def _arcs_of_row(arcs: Nodes, arc: int) -> range:
    first = links_of(arcs, arc)[FIRST]
    return range(first, first + links_of(arcs, first)[LENGTH])


@device_function
def _insert_arcs(graph: FlowGraph, arcs: Nodes, own_arc: int) -> None:
    """Put a row's other arcs in the heaps of the edges that leave the cluster of `own_arc`."""
    heaps = pointer(graph.heaps) + links_of(arcs, own_arc)[CLUSTER] * graph.heaps.shape[1]
    own_cost = arcs.values[own_arc * VALUE_FIELDS + COST]
    for arc in _arcs_of_row(arcs, own_arc):
        if arc != own_arc:
            target = links_of(arcs, arc)[CLUSTER]
            heaps[target] = insert(arcs, heaps[target], arc, arcs.values[arc * VALUE_FIELDS + COST] - own_cost)


@inline_function
def _refresh_edge(graph: FlowGraph, arcs: Nodes, source: int, target: int) -> None:
    cheapest = graph.heaps[source, target]
    graph.edges[source, target] = min(
        graph.ceilings[source, target], key_of(arcs, cheapest) if cheapest >= 0 else np.inf
    )


@inline_function
def _set_quota(graph: FlowGraph, j: int, quota: int) -> None:
    hub = len(graph.heaps)
    graph.counts[QUOTA, j] = quota
    graph.edges[j, hub] = 0.0 if quota < graph.counts[HIGH, j] else np.inf
    graph.edges[hub, j] = 0.0 if quota > graph.counts[LOW, j] else np.inf


@device_function
def _shortest_path(graph: FlowGraph, source: int) -> int:
    """Find the nearest node that lacks rows by Dijkstra's algorithm, and return it.

    The prices on the way are raised so that the path's reduced cost becomes 0.
    """
    width = graph.paths.shape[1]
    tentative = pointer(graph.paths) + TENTATIVE * width
    settled = pointer(graph.paths) + SETTLED * width
    parents = pointer(graph.paths) + PARENT * width
    prices = pointer(graph.paths) + PRICE * width
    for v in range(0, width, 8):
        store(tentative + v, splat(np.inf, 8))
        store(settled + v, splat(np.inf, 8))
    node = source
    distance = 0.0
    while graph.counts[EXCESS, node] >= 0:
        tentative[node] = np.nan  # it fails every comparison, so the node is never relaxed or chosen again
        settled[node] = distance
        edges = pointer(graph.edges) + node * width
        nearest = splat(np.inf, 8)
        for v in range(0, width, 8):
            known = load(tentative + v, 8)
            through_node = vmax(load(edges + v, 8) + load(prices + v, 8) - prices[node], 0.0) + distance
            store(parents + v, where(through_node < known, float(node), load(parents + v, 8)))
            known = vmin(through_node, known)
            store(tentative + v, known)
            nearest = vmin(known, nearest)
        distance = reduce_min(nearest)
        for v in range(0, width, 8):
            lanes = movemask(load(tentative + v, 8) <= distance)
            if lanes:
                node = v + trailing_zeros(lanes)
                break
    for v in range(0, width, 8):
        store(prices + v, load(prices + v, 8) + vmax(distance - load(settled + v, 8), 0.0))
    return node


@inline_function
def _path_capacity(graph: FlowGraph, arcs: Nodes, source: int, sink: int) -> int:
    """How many rows the shortest path can carry. It is 0 if the path depends on a ceiling."""
    hub = len(graph.heaps)
    counts = graph.counts
    capacity = min(counts[EXCESS, source], -counts[EXCESS, sink])
    head = sink
    while head != source:
        tail = int(graph.paths[PARENT, head])
        if tail == hub:
            capacity = min(capacity, counts[QUOTA, head] - counts[LOW, head])
        elif head == hub:
            capacity = min(capacity, counts[HIGH, tail] - counts[QUOTA, tail])
        else:
            cheapest = graph.heaps[tail, head]
            has_arc = cheapest >= 0 and key_of(arcs, cheapest) <= graph.edges[tail, head]
            capacity = min(capacity, 1 if has_arc else 0)
        head = tail
    return capacity


@inline_function
def _move_row(graph: FlowGraph, arcs: Nodes, old: int, new: int, labels: Int32_1D, gaps: Float32_1D) -> int:
    """Move the row of the cheapest arc from cluster `old` to `new`. Returns how many arcs that row has."""
    taken = graph.heaps[old, new]
    row_arcs = _arcs_of_row(arcs, taken)
    for arc in row_arcs:
        target = links_of(arcs, arc)[CLUSTER]
        if target != old:
            graph.heaps[old, target] = remove(arcs, graph.heaps[old, target], arc)
            _refresh_edge(graph, arcs, old, target)
    _insert_arcs(graph, arcs, taken)
    for arc in row_arcs:
        target = links_of(arcs, arc)[CLUSTER]
        if target != new:
            graph.edges[new, target] = min(graph.edges[new, target], key_of(arcs, arc))
    row = links_of(arcs, row_arcs.start)[ROW]
    labels[row] = new
    gaps[row] = -1.0  # so that the next round visits it
    graph.counts[SIZE, old] -= 1
    graph.counts[SIZE, new] += 1
    return len(row_arcs)


@inline_function
def _augment(
    graph: FlowGraph, arcs: Nodes, source: int, sink: int, amount: int, labels: Int32_1D, gaps: Float32_1D
) -> int:
    """Send `amount` rows along the shortest path. Returns how many arcs that touched."""
    hub = len(graph.heaps)
    graph.counts[EXCESS, source] -= amount
    graph.counts[EXCESS, sink] += amount
    n_arcs = 0
    head = sink
    while head != source:  # backwards, so that a row which has just arrived cannot be the next to leave
        tail = int(graph.paths[PARENT, head])
        if tail == hub:
            _set_quota(graph, head, graph.counts[QUOTA, head] - amount)
        elif head == hub:
            _set_quota(graph, tail, graph.counts[QUOTA, tail] + amount)
        else:
            n_arcs += _move_row(graph, arcs, tail, head, labels, gaps)
        head = tail
    return n_arcs


@inline_function
def _start_quotas(graph: FlowGraph, prices: Float64_1D) -> bool:
    """Set the quotas that the prices call for, and the excesses. Returns whether any row must move.

    By complementary slackness a cluster with a positive price is full, and one with a negative price at its minimum.
    """
    hub = len(graph.heaps)
    counts = graph.counts
    graph.paths[PRICE, hub] = 0.0
    counts[EXCESS, hub] = 0
    any_excess = False
    for j in range(hub):
        graph.paths[PRICE, j] = prices[j]
        quota = min(max(counts[SIZE, j], counts[LOW, j]), counts[HIGH, j])
        if prices[j] != 0:
            quota = counts[HIGH, j] if prices[j] > 0 else counts[LOW, j]
        _set_quota(graph, j, quota)
        counts[EXCESS, j] = counts[SIZE, j] - quota
        counts[EXCESS, hub] -= counts[EXCESS, j]
        any_excess |= counts[EXCESS, j] != 0
    return any_excess


@inline_function
def _finish_prices(graph: FlowGraph) -> None:
    """Make the hub's price 0. A price's sign says which limit binds, so rounding must not give it a wrong one."""
    hub = len(graph.heaps)
    counts = graph.counts
    for j in range(hub):
        price = graph.paths[PRICE, j] - graph.paths[PRICE, hub]
        if counts[QUOTA, j] > counts[LOW, j]:
            price = max(price, 0.0)
        if counts[QUOTA, j] < counts[HIGH, j]:
            price = min(price, 0.0)
        graph.paths[PRICE, j] = price


@kernel
def successive_shortest_paths(
    graph: FlowGraph,
    candidates: CandidateArcs,
    first_arcs: Int32_1D,
    prices: Float64_1D,
    labels: Int32_1D,
    gaps: Float32_1D,
) -> tuple[int, int]:
    """Move rows until every size is within its limits, or the arcs run out.

    Each row must be in its cheapest cluster at these `prices`. `first_arcs` has the first arc of each visited row, or
    -1. The new prices are left in `graph.paths[PRICE]`. Returns the excess that remains, and a count of the work done.
    """
    k = len(graph.heaps)
    arcs = Nodes(pointer(candidates.links), pointer(candidates.values))
    if not _start_quotas(graph, prices):
        return 0, 0
    for edge in range(graph.heaps.size):
        pointer(graph.heaps)[edge] = -1
    for first in first_arcs:
        if first >= 0:
            _insert_arcs(graph, arcs, first)
    for source in range(k):
        for target in range(k):
            _refresh_edge(graph, arcs, source, target)

    remaining_excess = 0
    work = 0
    for source in range(k + 1):
        while graph.counts[EXCESS, source] > 0:
            sink = _shortest_path(graph, source)
            work += 4 + k // 8  # a search, in units of one arc's heap operations
            amount = _path_capacity(graph, arcs, source, sink)
            if not amount:
                remaining_excess += graph.counts[EXCESS, source]
                break
            work += _augment(graph, arcs, source, sink, amount, labels, gaps)
    _finish_prices(graph)
    return remaining_excess, work
