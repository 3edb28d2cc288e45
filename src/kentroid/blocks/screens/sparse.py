"""The screen for sparse rows."""

from typing import Any

import numpy as np

from kentroid.blocks.parts import count_parts
from kentroid.core.types import Floats, Indices
from kentroid.kernels import sparse
from kentroid.kernels.rows import NO_VALUES
from kentroid.kernels.runtime.intrinsics import CACHE_LINE
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers, Quantization
from kentroid.kernels.sparse import GROUP
from kentroid.kernels.sparse_rows import DRIFT, LENGTH, SparseCenters, SparseRows


def new_table(k: int, d: int, scale: Floats, unit: float, dtype: Any) -> SparseCenters:
    """A plan for `k` centres, whose table has `d` lines and starts on a cache line."""
    step = count_parts(k, GROUP) * GROUP
    room = np.zeros(d * step + CACHE_LINE, dtype)
    skip = -room.ctypes.data % CACHE_LINE // room.itemsize
    table, epsilon = room[skip : skip + d * step].reshape(d, step), float(np.finfo(dtype).eps) / 2
    return SparseCenters(table, np.zeros((5, step)), scale, unit, bool((scale != 1).any()), epsilon)


def quantized_table(k: int, d: int, frame: Quantization, dtype: Any) -> SparseCenters:
    return new_table(k, d, frame.scale[:d], frame.unit, dtype)


def pack_centers(centers: Floats, plan: SparseCenters, threads: int) -> None:
    parallel_for(sparse.pack_centers, threads, count_parts(len(centers), GROUP), centers.size, 0, centers, plan)


def row_cost(rows: SparseRows, k: int) -> float:
    return 30 + k + float(rows.starts[-1]) / max(rows.n, 1) * (1 + k / GROUP)


def scratch_bytes(rows: SparseRows, k: int) -> int:
    return 8 * (rows.d + 3 * (rows.longest + k + GROUP))


class SparseScreen:
    """Centres ready for `kernels.sparse`, and one bound a row that carries over from sweep to sweep."""

    def __init__(self, frame: Quantization, k: int, d: int, bounded_rows: int, threads: int) -> None:
        self.frame, self._threads = frame, threads
        self._plan = quantized_table(k, d, frame, np.float32)
        self._gaps, self._losses = np.zeros(bounded_rows, np.float32), NO_VALUES

    def reindex(self, origins: Indices) -> None:
        old, k = self._plan, len(origins)
        self._plan = quantized_table(k, len(old.table), self.frame, np.float32)
        self._plan.table[:, :k] = old.table.take(origins, axis=1)
        self._plan.notes[LENGTH, :k] = np.where(origins < 0, np.inf, old.notes[LENGTH, origins])

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing large."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        pack_centers(centers, self._plan, self._threads)
        drifts = self._plan.notes[DRIFT, : len(centers)]
        second, most = np.sort(np.append(drifts, 0))[-2:]
        self._losses = drifts + np.where(drifts == most, second, most)

    def assign(self, rows: SparseRows, centers: Floats, record: LabelBuffers, threads: int) -> int:
        k, arguments = len(centers), (rows, centers, self._plan, record, self._gaps, self._losses)
        parallel_for(
            sparse.assign, threads, len(record.counts), rows.n * row_cost(rows, k), scratch_bytes(rows, k), *arguments
        )
        return int(record.work[:, 0].sum()) * k
