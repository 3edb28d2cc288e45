"""The screen for sparse rows: it holds the arrays of `kernels.sparse`, with one of Hamerly's gaps for each row."""

from typing import Any

import numpy as np

from kentroid.blocks.parts import count_parts, round_up
from kentroid.core.memory import aligned_zeros
from kentroid.core.types import Floats, Indices
from kentroid.kernels import sparse
from kentroid.kernels.quantization import Quantization
from kentroid.kernels.rows import NO_VALUES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers, total_work
from kentroid.kernels.sparse import GROUP, HALF_GROUP
from kentroid.kernels.sparse_rows import CENTER_STATS, DRIFT, NORM, SparseCenters, SparseRows


def new_table(k: int, d: int, scale: Floats, unit: float, dtype: Any) -> SparseCenters:
    """Room for `k` centres, transposed into `d` lines of whole or half cache lines."""
    padded_k = HALF_GROUP if k <= HALF_GROUP else round_up(k, GROUP)
    return SparseCenters(
        table=aligned_zeros(d * padded_k, dtype).reshape(d, padded_k),
        stats=np.zeros((CENTER_STATS, padded_k)),
        scale=scale,
        unit=unit,
        is_scaled=bool((scale != 1).any()),
        epsilon=float(np.finfo(dtype).eps) / 2,
    )


def quantized_table(k: int, d: int, quantization: Quantization, dtype: Any) -> SparseCenters:
    return new_table(k, d, quantization.scale[:d], quantization.unit, dtype)


def pack_centers(centers: Floats, packed: SparseCenters, threads: int) -> None:
    nanoseconds = centers.size
    parallel_for(sparse.pack_centers, threads, count_parts(len(centers), GROUP), nanoseconds, 0, centers, packed)


def center_norms(centers: Floats, scale: Floats, threads: int) -> SparseCenters:
    """The centres' statistics alone, with a table of no columns."""
    norms = new_table(len(centers), 0, scale, 1.0, np.float32)
    pack_centers(centers, norms, threads)
    return norms


def row_cost(rows: SparseRows, k: int) -> float:
    """Estimated nanoseconds to compare one row with `k` centres, from timings on an AMD Zen 5."""
    values_per_row = float(rows.starts[-1]) / max(rows.n, 1)
    return 30 + k + values_per_row * (1 + k / GROUP)


def scratch_bytes(rows: SparseRows, k: int) -> int:
    return 8 * (rows.d + 3 * (rows.max_row_length + k + GROUP))


class SparseScreen:
    def __init__(self, quantization: Quantization, k: int, d: int, bounded_rows: int, threads: int) -> None:
        self._quantization = quantization
        self._threads = threads
        self._packed = quantized_table(k, d, quantization, np.float32)
        self._gaps = np.zeros(bounded_rows, np.float32)
        self._gap_losses = NO_VALUES

    def reindex(self, origins: Indices) -> None:
        old = self._packed
        k = len(origins)
        self._packed = quantized_table(k, len(old.table), self._quantization, np.float32)
        self._packed.table[:, :k] = old.table.take(origins, axis=1)
        # An infinite norm gives a new centre an infinite drift, so that every row is visited.
        self._packed.stats[NORM, :k] = np.where(origins < 0, np.inf, old.stats[NORM, origins])

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing large."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        pack_centers(centers, self._packed, self._threads)
        # A gap loses at most the drift of the row's own centre plus the largest drift of any other.
        drifts = self._packed.stats[DRIFT, : len(centers)]
        second_largest, largest = np.sort(np.append(drifts, 0))[-2:]
        self._gap_losses = drifts + np.where(drifts == largest, second_largest, largest)

    def assign(self, rows: SparseRows, centers: Floats, buffers: LabelBuffers, threads: int) -> int:
        k = len(centers)
        parallel_for(
            sparse.assign,
            threads,
            len(buffers.move_counts),
            rows.n * row_cost(rows, k),
            scratch_bytes(rows, k),
            rows,
            centers,
            self._packed,
            buffers,
            self._gaps,
            self._gap_losses,
        )
        return int(total_work(buffers)[0]) * k
