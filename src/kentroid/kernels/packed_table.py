"""A whole training set in a tile's precision, and the running means of its clusters.

Approximate training reads every row many times, so it packs the rows once and never returns to the user's matrix.
Nothing here needs an error bound, because the labels that a fit returns come from a screen.
"""

from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.packing import STEP, PackedRows, pack_rows
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import BATCH, DenseRows, list_range, weight_of
from kentroid.kernels.runtime.intrinsics import CACHE_LINE, Pointer, address_of, aligned, pointer, prefetch, stack_array
from kentroid.kernels.runtime.jit import LANES, generic_kernel, inline_function, kernel
from kentroid.kernels.runtime.signatures import Any_1D, Float32_1D, Float32_2D, Float64_1D, Int32_1D
from kentroid.kernels.runtime.simd import Vector, convert, fma, load, store
from kentroid.kernels.runtime.threadpool import WorkQueue, claim_parts, thread_scratch
from kentroid.kernels.runtime.tiles import TILE_VARIANTS, zero_point

PREFETCH_ROWS = 8  # how far ahead in a list of rows to start loading
_PACKED_AT_ONCE = 16 * BATCH  # rows
_INDEX_LENGTH = _PACKED_AT_ONCE + BATCH
_STAGED_MOVES = 256  # picked out at a time, so that their rows can be loaded ahead


class PackedTable(NamedTuple):
    """`n` packed rows of `d` columns."""

    d: int
    length: int  # `packed_length(d)`
    levels: Any_1D  # (n, length), from its first cache line on
    stats: Float32_2D  # (3, n)
    weights: Float64_1D  # (n,), or empty


class Clusters(NamedTuple):
    """The clusters of a `PackedTable`, in its units. Each array starts on a cache line."""

    means: Float32_2D  # (k, length)
    weights: Float64_1D  # (k,)
    counts: Int32_1D  # (k,)
    changed: Float32_1D  # (k,): set to 1 when a mean moves. It has the type of `pack_centers`' drifts


@inline_function
def packed_rows_of(table: PackedTable) -> PackedRows:
    levels = aligned(pointer(table.levels), table.levels)
    return PackedRows(levels, table.length, pointer(table.stats), table.stats.shape[1])


@inline_function
def locate(rows: PackedRows, i: int) -> tuple[Pointer, Any]:
    """The levels and the step of row `i`."""
    return rows.levels + i * rows.length, rows.stats[STEP * rows.stats_stride + i]


@inline_function
def offset_from(mean: Pointer, levels: Pointer, step: Any, f: int) -> Vector:
    """A vector of columns of `row - mean`, from column `f` on."""
    values = convert(load(levels + f), np.float32)
    if zero_point(levels):
        values -= zero_point(levels)
    return fma(values, step, load(mean + f) * -1)


@inline_function
def prefetch_packed(rows: PackedRows, i: int) -> None:
    start = address_of(rows.levels + i * rows.length)
    for address in range(start & -CACHE_LINE, address_of(rows.levels + (i + 1) * rows.length), CACHE_LINE):
        prefetch(address)


@generic_kernel(TILE_VARIANTS, dot_products=True)
def pack_table(queue: WorkQueue, rows: DenseRows, part_size: int, quantization: Quantization, out: PackedTable) -> None:
    """Pack every row. A thread needs `packing_bytes` of scratch memory."""
    buffer = thread_scratch(queue, np.float64)
    index = stack_array(np.int32, _INDEX_LENGTH)
    for part in claim_parts(queue):
        end = min((part + 1) * part_size, rows.n)
        for first in range(part * part_size, end, _PACKED_AT_ONCE):
            for r in range(0, _PACKED_AT_ONCE, BATCH):
                list_range(first + r, index + r)
            pack_rows(rows, 0, index, min(_PACKED_AT_ONCE, end - first), quantization, buffer, packed_rows_of(out))


@inline_function
def _add_row(rows: PackedRows, i: int, weight: float, clusters: Clusters, j: int) -> None:
    """Update a mean for a row that joins, or that leaves if `weight` is negative (Welford, 1962)."""
    count = pointer(clusters.counts)[j] + (1 if weight > 0 else -1)
    total = pointer(clusters.weights)[j] + weight if count else 0.0
    pointer(clusters.counts)[j] = count
    pointer(clusters.weights)[j] = total
    pointer(clusters.changed)[j] = 1
    if total > 0:
        share = np.float32(weight / total)
        mean = pointer(clusters.means) + j * rows.length
        levels, step = locate(rows, i)
        for f in range(0, rows.length, LANES):
            store(mean + f, fma(offset_from(mean, levels, step, f), share, load(mean + f)))


@generic_kernel(TILE_VARIANTS, dot_products=True)
def move_rows(
    queue: WorkQueue,
    table: PackedTable,
    index: Int32_1D,
    old_labels: Int32_1D,
    new_labels: Int32_1D,
    n_parts: int,
    clusters: Clusters,
) -> None:
    """Move the rows `index` (m,) between clusters, where -1 is no cluster. Each part takes every n-th cluster.

    A cluster sees its moves in the same order however many parts there are.
    """
    rows = packed_rows_of(table)
    staged = stack_array(np.int32, _STAGED_MOVES)
    for part in claim_parts(queue):
        position = 0
        while position < index.size:
            count = 0
            while position < index.size and count < _STAGED_MOVES:
                old = pointer(old_labels)[position]
                new = pointer(new_labels)[position]
                staged[count] = position
                count += (old != new) & (_is_in_part(old, part, n_parts) | _is_in_part(new, part, n_parts))
                position += 1
            for m in range(count):
                prefetch_packed(rows, pointer(index)[staged[min(m + PREFETCH_ROWS, count - 1)]])
                i = pointer(index)[staged[m]]
                weight = weight_of(table.weights, i)
                if _is_in_part(pointer(old_labels)[staged[m]], part, n_parts):
                    _add_row(rows, i, -weight, clusters, pointer(old_labels)[staged[m]])
                if _is_in_part(pointer(new_labels)[staged[m]], part, n_parts):
                    _add_row(rows, i, weight, clusters, pointer(new_labels)[staged[m]])


@inline_function
def _is_in_part(label: int, part: int, n_parts: int) -> bool:
    """Clusters are dealt out in runs of 16, so that threads share no cache line. `n_parts` is a power of 2."""
    return (label >= 0) & ((label >> 4) & (n_parts - 1) == part)


@kernel
def sort_by_label(labels: Int32_1D, positions: Int32_1D, order: Int32_1D) -> None:
    """Counting sort: list each cluster's rows in `order`, from its place in `positions` (k,), which are used up."""
    for i in range(labels.size):
        j = pointer(labels)[i]
        if j >= 0:
            pointer(order)[pointer(positions)[j]] = i
            pointer(positions)[j] += 1
