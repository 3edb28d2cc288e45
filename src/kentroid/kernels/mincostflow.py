"""Bringing cluster sizes within their limits at least cost: successive shortest paths among the clusters.

The nodes are the k clusters and a hub. Each cluster hands the hub a `quota` of rows, within its limits; what it holds
beyond that is its excess. An edge between two clusters costs what the cheapest row would add by crossing it. The
prices keep every edge's cost at 0 or more, which is what makes the assignment the cheapest for its sizes.

Only rows near a border make offers to cross it. For all the others an edge has a `ceiling`, the least that any of them
could ask. A path that needs a ceiling ends the work on that cluster, and the caller must look at more rows.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer, pointer, trailing_zeros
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

# A row's offers lie together, one for each cluster that it may join, and the first also names the row and counts them.
# Each offer but that for the row's present cluster is a node in the pairing heap of an edge.
CLUSTER, FIRST, ROW, LENGTH, CHILD, NEXT, BEFORE = range(7)
FIELDS = 8
COST, KEY = range(2)
LOW, HIGH, SIZE, QUOTA, EXCESS = range(5)  # lines of `Graph.books`
OPEN, REACHED, PARENT, PRICE = range(4)  # lines of `Graph.paths`

int64: Any = np.int64


class CandidateArcs(NamedTuple):
    links: Int32_2D  # (room, FIELDS)
    values: Float64_2D  # (room, 2)
    used: Int64_1D  # (1,)


class FlowGraph(NamedTuple):
    """`width` is k + 1, padded to whole vectors of 8."""

    edges: Float64_2D  # (k + 1, width)
    ceilings: Float64_2D  # (k, width)
    heaps: Int32_2D  # (k, width), the top of each edge's heap, or -1
    counts: Int64_2D  # (5, width)
    paths: Float64_2D  # (4, width)


@inline_function
def _meld(links: Pointer, values: Pointer, top: int, other: int) -> int:
    if top < 0 or other < 0:
        return max(top, other)
    if values[2 * other + KEY] < values[2 * top + KEY]:
        top, other = other, top
    child = links[top * FIELDS + CHILD]
    links[other * FIELDS + NEXT], links[other * FIELDS + BEFORE], links[top * FIELDS + CHILD] = child, top, other
    if child >= 0:
        links[child * FIELDS + BEFORE] = other
    return top


@device_function
def _without(links: Pointer, values: Pointer, top: int, node: int) -> int:
    """Take a node out of its heap, and return the new top."""
    if node == top:
        top = -1
    else:
        before, after = links[node * FIELDS + BEFORE], links[node * FIELDS + NEXT]
        links[before * FIELDS + (CHILD if links[before * FIELDS + CHILD] == node else NEXT)] = after
        if after >= 0:
            links[after * FIELDS + BEFORE] = before
    pairs, child = -1, int64(links[node * FIELDS + CHILD])
    while child >= 0:
        second = int64(links[child * FIELDS + NEXT])
        rest = links[second * FIELDS + NEXT] if second >= 0 else -1
        pair = _meld(links, values, child, second)
        links[pair * FIELDS + NEXT], pairs, child = pairs, pair, rest
    merged = -1
    while pairs >= 0:
        pair, pairs = pairs, links[pairs * FIELDS + NEXT]
        merged = _meld(links, values, merged, pair)
    return _meld(links, values, top, merged)


@device_function
def _post(links: Pointer, values: Pointer, heaps: Pointer, own: int) -> None:
    """Add a row's offers to the heaps of the cluster that its offer `own` names."""
    first = links[own * FIELDS + FIRST]
    for node in range(first, first + links[first * FIELDS + LENGTH]):
        if node != own:
            b = links[node * FIELDS + CLUSTER]
            values[2 * node + KEY], links[node * FIELDS + CHILD] = values[2 * node + COST] - values[2 * own + COST], -1
            heaps[b] = _meld(links, values, int64(heaps[b]), node)


@device_function
def _shortest(graph: FlowGraph, source: int) -> int:
    """Find the nearest node that lacks rows, raise the prices on the way so that the path is free, and return it."""
    width, paths = graph.paths.shape[1], pointer(graph.paths)
    frontier, reached, prices = paths + OPEN * width, paths + REACHED * width, paths + PRICE * width
    for v in range(0, width, 8):
        store(frontier + v, splat(np.inf, 8))
        store(reached + v, splat(np.inf, 8))
    node, far = source, 0.0
    while graph.counts[EXCESS, node] >= 0:
        frontier[node], reached[node], nearest = np.nan, far, splat(np.inf, 8)
        edges, parents = pointer(graph.edges) + node * width, paths + PARENT * width
        for v in range(0, width, 8):
            known = load(frontier + v, 8)
            through = vmax(load(edges + v, 8) + load(prices + v, 8) - prices[node], 0.0) + far
            store(parents + v, where(through < known, float(node), load(parents + v, 8)))
            known = vmin(through, known)
            store(frontier + v, known)
            nearest = vmin(known, nearest)
        far = reduce_min(nearest)
        for v in range(0, width, 8):
            found = movemask(load(frontier + v, 8) <= far)
            if found:
                node = v + trailing_zeros(found)
                break
    for v in range(0, width, 8):
        store(prices + v, load(prices + v, 8) + vmax(far - load(reached + v, 8), 0.0))
    return node


@inline_function
def _set_quota(graph: FlowGraph, k: int, j: int, quota: int) -> None:
    counts = graph.counts
    counts[QUOTA, j] = quota
    graph.edges[j, k] = 0.0 if quota < counts[HIGH, j] else np.inf
    graph.edges[k, j] = 0.0 if quota > counts[LOW, j] else np.inf


@kernel
def update_sizes(labels: Int32_1D, listed: Int32_1D, olds: Int32_1D, sizes: Int64_1D) -> None:
    """Bring the sizes up to date with the `listed` rows, whose labels were `olds`."""
    for at in range(listed.size):
        old, new = pointer(olds)[at], pointer(labels)[pointer(listed)[at]]
        if old != new:
            pointer(sizes)[new] += 1
            pointer(sizes)[max(old, 0)] -= old >= 0


@kernel
def successive_shortest_paths(
    graph: FlowGraph,
    offers: CandidateArcs,
    firsts: Int32_1D,
    prices: Float64_1D,
    labels: Int32_1D,
    gaps: Float32_1D,
) -> tuple[int, int]:
    """Move rows until every size is within its limits or the offers run out.

    Each row must be in its cheapest cluster at these `prices`. The new prices are left in `graph.paths[PRICE]`.
    Returns how many rows are still in excess, and a count of the steps taken.
    """
    (k, width), counts = graph.heaps.shape, graph.counts
    links, values, heaps = pointer(offers.links), pointer(offers.values), pointer(graph.heaps)
    price, parent = pointer(graph.paths) + PRICE * width, pointer(graph.paths) + PARENT * width
    price[k], counts[EXCESS, k], wanted = 0.0, 0, 0
    for j in range(k):
        low, high, size, price[j] = counts[LOW, j], counts[HIGH, j], counts[SIZE, j], prices[j]
        quota = high if prices[j] > 0 else low if prices[j] < 0 else min(max(size, low), high)
        _set_quota(graph, k, j, quota)
        counts[EXCESS, j] = size - quota
        counts[EXCESS, k] -= size - quota
        wanted |= size != quota
    if not wanted:
        return 0, 0

    for at in range(k * width):
        heaps[at] = -1
    for first in firsts:
        if first >= 0:
            _post(links, values, heaps + links[first * FIELDS + CLUSTER] * width, int64(first))
    for a in range(k):
        for b in range(k):
            top = heaps[a * width + b]
            graph.edges[a, b] = min(graph.ceilings[a, b], values[2 * top + KEY] if top >= 0 else np.inf)

    left = steps = 0
    for source in range(k + 1):
        while counts[EXCESS, source] > 0:
            sink = b = _shortest(graph, source)
            steps += 4 + k // 8
            amount = min(counts[EXCESS, source], -counts[EXCESS, sink])
            while b != source:
                a = int(parent[b])
                if a == k or b == k:
                    amount = min(
                        amount, counts[QUOTA, b] - counts[LOW, b] if a == k else counts[HIGH, a] - counts[QUOTA, a]
                    )
                else:
                    top = heaps[a * width + b]
                    amount = min(amount, int(top >= 0 and values[2 * top + KEY] <= graph.edges[a, b]))
                b = a
            if not amount:
                left += counts[EXCESS, source]
                break
            counts[EXCESS, source] -= amount
            counts[EXCESS, sink] += amount
            b = sink
            while b != source:  # from the end, so that no row which arrives can be the next to leave
                a = int(parent[b])
                if a == k or b == k:
                    _set_quota(graph, k, min(a, b), counts[QUOTA, min(a, b)] + (-amount if a == k else amount))
                else:
                    taken = int64(heaps[a * width + b])
                    first = links[taken * FIELDS + FIRST]
                    nodes = range(first, first + links[first * FIELDS + LENGTH])
                    for node in nodes:
                        c = links[node * FIELDS + CLUSTER]
                        if c != a:
                            top = heaps[a * width + c] = _without(links, values, int64(heaps[a * width + c]), node)
                            ceiling = graph.ceilings[a, c]
                            graph.edges[a, c] = min(ceiling, values[2 * top + KEY]) if top >= 0 else ceiling
                    _post(links, values, heaps + b * width, taken)
                    for node in nodes:
                        c = links[node * FIELDS + CLUSTER]
                        if c != b:
                            graph.edges[b, c] = min(graph.edges[b, c], values[2 * node + KEY])
                    labels[links[first * FIELDS + ROW]], gaps[links[first * FIELDS + ROW]] = b, -1.0
                    steps += len(nodes)
                    counts[SIZE, a] -= 1
                    counts[SIZE, b] += 1
                b = a
    for j in range(k):  # a price says which limit binds, so rounding must not give it a sign
        low, high, quota, value = counts[LOW, j], counts[HIGH, j], counts[QUOTA, j], price[j] - price[k]
        price[j] = min(max(value, 0.0 if quota > low else -np.inf), 0.0 if quota < high else np.inf)
    return left, steps
