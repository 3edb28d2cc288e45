"""The screen for rows of few columns."""

import numpy as np

from kentroid.blocks.screens import Keep, keep_all
from kentroid.core.types import Floats, Indices
from kentroid.kernels import hamerly, hamerly_centers
from kentroid.kernels.rows import DenseRows
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.screening import LabelBuffers, Quantization


class HamerlyScreen:
    """Centres ready for `kernels.hamerly`, and the bounds that carry over from one sweep to the next."""

    def __init__(self, frame: Quantization, k: int, d: int, bounded_rows: int, keep: Keep) -> None:
        self.frame = frame
        self._keep = keep
        # Not np.zeros, whose untouched pages would fault twice: once to read, and once to write.
        self._gaps = keep(np.full(bounded_rows, 0, np.float32))
        self._near = 16 if d <= 3 else 32  # doubled when too many rows must look further
        self._listed, self._visits = 0, 0.0
        self._plan = self._new_plan(k, d)

    @staticmethod
    def cost(k: int, d: int) -> float:
        """Rough nanoseconds for a row to meet every centre."""
        return 2 + 0.15 * d + (k / LANES) * (0.4 + 0.16 * d)

    def _new_plan(self, k: int, d: int) -> hamerly_centers.HamerlyCenters:
        step = (k + LANES - 1) & -LANES
        lists = k if len(self._gaps) and k >= 64 else 0
        plan = hamerly_centers.HamerlyCenters(
            np.full((k, d), np.nan),
            np.zeros((6, step), np.float32),
            np.empty((step + lists * hamerly_centers.MAX_NEIGHBORS) * d + 16, np.float32),
            np.empty((lists, hamerly_centers.MAX_NEIGHBORS), np.int32),
        )
        return keep_all(self._keep, plan)  # type: ignore[no-any-return]

    def reindex(self, origins: Indices) -> None:
        old, kept = self._plan, np.flatnonzero(origins >= 0)
        self._plan = self._new_plan(len(origins), old.before.shape[1])
        self._plan.before[kept] = old.before[origins[kept]]
        self._plan.notes[:, kept] = old.notes[:, origins[kept]]

    def make_room(self, n_bytes: int) -> None:
        """It holds nothing large."""

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        k = len(centers)
        visits = len(self._gaps) if every_row else self._visits
        worth_listing = (
            self._near <= min(len(self._plan.near) // 4, hamerly_centers.MAX_NEIGHBORS) and visits > 12 * k + 3000
        )
        self._listed = self._near if worth_listing else 0
        hamerly_centers.prepare(centers, self.frame, self._plan, self._listed)

    def assign(self, rows: DenseRows, centers: Floats, record: LabelBuffers, threads: int) -> int:
        """Label the rows by the prepared centres, and return how many distances that took."""
        k, listed = len(centers), self._listed
        visits = rows.n if len(record.runners) or not self._visits else self._visits
        cost = 0.2 * rows.n + visits * self.cost(listed or k, rows.d)
        arguments = rows, centers, self.frame, self._plan, listed, record, self._gaps
        parallel_for(hamerly.assign, threads, len(record.counts), cost, hamerly.scratch_size(rows.padded), *arguments)
        local, everywhere = record.work[0].tolist() if len(record.work) == 1 else record.work.sum(axis=0).tolist()
        if len(self._gaps):
            self._visits = max(local, everywhere, 1)
            if local > 1000 and everywhere * k > local * listed * 1.5 and not len(record.runners):
                self._near *= 2
        return int(local * listed + everywhere * k)
