"""Packing a training set into a tile's precision, and finding the nearest cells of packed rows.

The timings are estimates from an AMD Zen 5. They only divide work among threads.
"""

from typing import Any

import numpy as np

from kentroid.blocks.parts import count_parts, part_size
from kentroid.core.memory import aligned_zeros
from kentroid.core.types import Floats, Ints
from kentroid.kernels import packed_table, packing, probing
from kentroid.kernels.packed_table import Clusters, PackedTable
from kentroid.kernels.packing import RESIDUAL, SQUARED_NORM, PackedCenters
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import NO_VALUES, DenseRows
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import EPSILON


def scan_ns(table: PackedTable) -> float:
    """The time to read one packed row as floats."""
    return 10 + 0.1 * table.length


def search_ns(table: PackedTable, n_centers: float) -> float:
    """The time to score one packed row against that many centres."""
    return 20 + n_centers * (0.15 + 0.003 * table.length)


def pack_table(
    rows: DenseRows, quantization: Quantization, tile: np.dtype[Any], threads: int, weights: Floats = NO_VALUES
) -> PackedTable:
    length = packing.packed_length(rows.d)
    levels = np.empty(rows.n * length + CACHE_LINE, tile)
    table = PackedTable(rows.d, length, levels, np.empty((3, rows.n), np.float32), weights)
    row_ns = 3 * scan_ns(table)
    size = part_size(rows.n, row_ns)
    parallel_for(
        packed_table.pack_table,
        threads,
        count_parts(rows.n, size),
        rows.n * row_ns,
        packing.packing_bytes(rows.padded),
        *(rows, size, quantization, table),
    )
    return table


def empty_clusters(k: int, length: int) -> Clusters:
    means = aligned_zeros(k * length, np.float32).reshape(k, length)
    return Clusters(means, *(aligned_zeros(k, dtype) for dtype in (np.float64, np.int32, np.float32)))


def rounding_noise(table: PackedTable) -> float:
    """How much of an inertia on these rows is rounding: of the rows to levels, and of the scores to float32."""
    score_error = 4 * (table.d / 8 + 20) * EPSILON  # the bias of a score, as a share of the row's squared norm
    with np.errstate(over="ignore", invalid="ignore"):
        noise = np.square(table.stats[RESIDUAL]) + score_error * table.stats[SQUARED_NORM]
        if len(table.weights):
            return float((noise * table.weights).sum(where=table.weights > 0))
        return float(noise.sum(dtype=np.float64))


def nearest_cells(table: PackedTable, cells: PackedCenters, count: int, threads: int) -> Ints:
    """The `count` cells nearest to each row, nearest first, (n, count)."""
    n = table.stats.shape[1]
    probes = np.empty((n, count), np.int32)
    row_ns = search_ns(table, len(cells.members)) + 5 * count
    size = part_size(n, row_ns)
    scratch_bytes = probing.nearest_cells_bytes(cells)
    parallel_for(
        probing.nearest_cells, threads, count_parts(n, size), n * row_ns, scratch_bytes, table, size, cells, probes
    )
    return probes
