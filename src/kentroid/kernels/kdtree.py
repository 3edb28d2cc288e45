"""Nearest centres by a k-d tree over the centres (Friedman, Bentley and Finkel, 1977), for fewer than 8 columns.

The tree is complete, and a node has `FANOUT` children. Each child is a bounding box; in the last level it is a single
centre. The distance to a box is computed in float64 by the operations of `rows.squared_distance`, in the same order.
Rounding is monotonic, so it is exact for a centre and never too large for a box, and no error margin is needed.
"""

from typing import NamedTuple

import numpy as np

from kentroid.kernels.rows import BATCH, DenseRows, read_range
from kentroid.kernels.runtime.intrinsics import Pointer, pointer, stack_array, trailing_zeros
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Float64_3D, Int32_1D
from kentroid.kernels.runtime.simd import Vector, load, movemask, reduce_max, reduce_min, splat, store, vmax
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.screening import LabelBuffers, record_move

FANOUT = 8
_LARGEST = float(np.finfo(np.float64).max)  # the first limit of a search, which rules out missing children
_MAX_PENDING = 128  # nodes: `FANOUT` for each level of a tree of up to 8**16 centres


class CenterTree(NamedTuple):
    """The levels of nodes are stored in order from the root, each only as long as it needs to be."""

    lows: Float64_3D  # (nodes, d, FANOUT): the boxes of each node's children. A missing child's is +infinity
    highs: Float64_3D  # -infinity
    first_children: Int32_1D  # (nodes above the last level,): where each one's children are stored
    members: Int32_1D  # (nodes in the last level * FANOUT,): the centre that each child is, or -1


class _Nearest(NamedTuple):
    label: int
    squared: float
    runner_up: int
    n_nodes: int  # that were opened


@inline_function
def _distances_to_children(row: Pointer, d: int, scale: Pointer, tree: CenterTree, node: int) -> Vector:
    totals = splat(0.0, FANOUT)
    for f in range(d):
        at = (node * d + f) * FANOUT
        value = splat(row[f], FANOUT)
        gaps = vmax(
            vmax(load(pointer(tree.lows) + at, FANOUT) - value, value - load(pointer(tree.highs) + at, FANOUT)), 0
        )
        gaps *= scale[f]
        totals += gaps * gaps
    return totals


@inline_function
def _search(row: Pointer, d: int, scale: Pointer, tree: CenterTree, wants_runner_up: bool) -> _Nearest:
    """Depth first, and into the nearest child first. The label is -1 if no distance is finite."""
    pending = stack_array(np.int64, _MAX_PENDING)
    pending_distances = stack_array(np.float64, _MAX_PENDING)
    distances = stack_array(np.float64, FANOUT)
    pending[0] = 0
    pending_distances[0] = 0
    n_pending = 1
    n_nodes = 0
    label = runner_up = -1
    best = second_best = limit = _LARGEST
    while n_pending:
        n_pending -= 1
        if pending_distances[n_pending] > limit:
            continue
        node = pending[n_pending]
        n_nodes += 1
        found = _distances_to_children(row, d, scale, tree, node)
        store(distances, found)
        within = movemask(found <= limit)
        nearest = within & movemask(found == reduce_min(found))
        if node >= tree.first_children.size:
            members = pointer(tree.members) + (node - tree.first_children.size) * FANOUT
            within = within if wants_runner_up or not nearest else nearest
            while within:
                child = trailing_zeros(within)
                within &= within - 1
                j = np.int64(members[child])
                squared = distances[child]
                if squared < best or (squared == best and j < label):
                    runner_up, second_best = label, best
                    label, best = j, squared  # type: ignore[assignment]
                elif squared < second_best:
                    runner_up, second_best = j, squared  # type: ignore[assignment]
            limit = second_best if wants_runner_up else best
        else:
            for children in (within & ~nearest, nearest):
                while children:
                    child = trailing_zeros(children)
                    children &= children - 1
                    pending[n_pending] = pointer(tree.first_children)[node] + child
                    pending_distances[n_pending] = distances[child]
                    n_pending += 1
    return _Nearest(label, best, runner_up, n_nodes)


@kernel
def assign(queue: WorkQueue, rows: DenseRows, scale: Float64_1D, tree: CenterTree, buffers: LabelBuffers) -> None:
    """Label every row, and count the nodes opened in `buffers.work[:, 0]`. A thread needs room for a batch."""
    batch = thread_scratch(queue, np.float64)
    labels = pointer(buffers.labels)
    for part in claim_parts(queue):
        begin = part * buffers.part_size
        end = min(begin + buffers.part_size, rows.n)
        n_moved = 0
        n_nodes = 0
        for i in range(begin, end):
            if i % BATCH == 0:
                read_range(rows, i, min(BATCH, end - i), batch)
            row = batch + i % BATCH * rows.padded
            found = _Nearest(np.int64(-1), np.inf, np.int64(-1), np.int64(0))  # type: ignore[arg-type]
            if movemask(abs(load(row, 8)) < np.inf) == 0xFF:
                found = _search(row, rows.d, pointer(scale), tree, buffers.runners_up.size > 0)
            n_nodes += found.n_nodes
            if found.label < 0:
                pointer(buffers.bad_row)[0] = i
            if buffers.runners_up.size:
                pointer(buffers.runners_up)[i] = max(found.runner_up, 0)
            if buffers.squared_distances.size:
                pointer(buffers.squared_distances)[i] = found.squared
            if buffers.moves.size and found.label != labels[i]:
                record_move(buffers, begin + n_moved, i, labels[i])
                n_moved += 1
            labels[i] = found.label
        pointer(buffers.move_counts)[part] = n_moved
        buffers.work[part, 0] = n_nodes


@kernel
def fit_boxes(centers: Float64_2D, tree: CenterTree) -> None:
    """Bring the boxes up to date with the centres (k, d), from the last level up."""
    n_nodes, d, _ = tree.lows.shape
    n_inner = tree.first_children.size
    lows = pointer(tree.lows)
    highs = pointer(tree.highs)
    for position in range(tree.members.size):
        j = pointer(tree.members)[position]
        for f in range(d if j >= 0 else 0):
            at = ((n_inner + position // FANOUT) * d + f) * FANOUT + position % FANOUT
            lows[at] = highs[at] = pointer(centers)[j * d + f]
    end = n_nodes
    for node in range(n_inner - 1, -1, -1):
        first = np.int64(pointer(tree.first_children)[node])
        for child in range(first, end):
            for f in range(d):
                at = (node * d + f) * FANOUT + (child - first)
                lows[at] = reduce_min(load(lows + (child * d + f) * FANOUT, FANOUT))
                highs[at] = reduce_max(load(highs + (child * d + f) * FANOUT, FANOUT))
        end = first
