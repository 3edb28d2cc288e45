"""The screen for rows of many columns."""

import os

import numpy as np

from kentroid.blocks.parts import count_parts
from kentroid.blocks.screens import Keep, keep_all
from kentroid.core.dots import dots
from kentroid.core.types import Floats, Indices, Ints
from kentroid.errors import InputError
from kentroid.kernels import packing, yinyang
from kentroid.kernels.rows import DenseRows, dense_rows
from kentroid.kernels.runtime.jit import LANES
from kentroid.kernels.runtime.threadpool import parallel_for
from kentroid.kernels.runtime.tiles import TILES
from kentroid.kernels.screening import LabelBuffers, Quantization

_MOST_GROUPS = 128
_LEAST_ROOM = 1 << 18  # bytes, however small the input


def choose_tile(k: int, d: int, bounded: bool) -> str:
    """The fastest tile. int8 multiplies fastest but leaves most rows in doubt, which pays only among many centres."""
    wanted = os.environ.get("KENTROID_TILE")
    if wanted and wanted not in TILES:
        raise InputError(f"KENTROID_TILE is {wanted!r}. On this CPU it may be {' or '.join(TILES)}, or left out.")
    if not wanted and "int8" in TILES and d >= 64 and k >= (2048 if bounded else 256):
        return "int8"
    return wanted or ("int16" if "int16" in TILES else "float32")


class YinyangScreen:
    """Centres ready for `kernels.yinyang`, and the bounds and packed rows that fit in 3/4 of the input's size."""

    def __init__(
        self, frame: Quantization, k: int, d: int, bounded_rows: int, row_bytes: int, once: bool, keep: Keep
    ) -> None:
        self._keep = keep
        self.frame, self._n, self._d = frame, bounded_rows, d
        self._tile = TILES[choose_tile(k, d, bounded_rows > 0 and not once)]
        self._share = 1.0  # of all the distances, what the last sweep computed
        self._groups, self._held, self.spare = 16, 0, 0.0  # and the bytes that it leaves over
        if once:
            self._groups = 1 + min(row_bytes // 32, 7)
        elif bounded_rows:
            # Labels, moves and passing values take 40 bytes a row, and a fit holds several copies of the centres.
            room = 0.72 * row_bytes + 32 * (d <= 64) - 40 + (_LEAST_ROOM - 60 * k * d) / bounded_rows
            packed = len(frame.origin) * self._tile.itemsize + 12
            # Rows must be long, or groups large, for the products to outweigh the bookkeeping.
            wanted = min(count_parts(k, LANES * (1 + 64 // d)), _MOST_GROUPS)
            self._groups = int(min(wanted, max(room - packed, min(room, k / 4), min(k, row_bytes) / 8, 16) // 4))
            self._held = int(np.clip((room - 4 * self._groups) / packed, 0, 1) * bounded_rows)
            self.spare = max(room - 4 * self._groups - packed, 0.02 * row_bytes) * bounded_rows
        self.shed()

    def make_room(self, n_bytes: int) -> None:
        if 1.5 * n_bytes > self.spare:
            self.shed()

    def shed(self) -> None:
        """Free the bounds and the packed rows. The next sweep makes them again."""
        self._plan: packing.YinyangCenters | None = None
        self._kept = self._new_memory(0, 0, 0)

    def _new_memory(self, n: int, groups: int, held: int) -> yinyang.YinyangState:
        bounds = self._keep(np.full(n * (groups + 1), 0, np.float32))
        facts = self._keep(np.empty((3, held and held + LANES), np.float32))
        return yinyang.YinyangState(
            bounds[:n], bounds[n:], self._keep(np.empty(held * len(self.frame.origin) + 64, self._tile)), facts, False
        )

    @staticmethod
    def cost(k: int, d: int) -> float:
        """Rough nanoseconds for a row to meet every centre."""
        return 6 + 0.1 * d + count_parts(k, LANES) * (2.5 + 0.12 * d)

    def _new_plan(self, centers: Floats) -> packing.YinyangCenters:
        k, panels = len(centers), count_parts(len(centers), LANES)
        width = count_parts(panels, self._groups) * LANES
        members = np.full((count_parts(k, width), width), -1, np.int32)
        if self._n and len(members) > 1:
            _group((centers - self.frame.origin[: self._d]) * self.frame.gain[: self._d], np.arange(k), members)
        else:
            members.flat[:k] = np.arange(k)
        self.shed()
        self._kept = self._new_memory(self._n, len(members), self._held)
        words = len(self.frame.origin) * self._tile.itemsize // 4
        plan = packing.YinyangCenters(
            members,
            np.zeros(members.size * words + 16, np.int32),
            np.zeros((3, members.size), np.float32),
            np.zeros(members.size, np.int32),
            np.full(centers.shape, np.nan),
            np.zeros(members.size, np.float32),
            np.zeros(members.size, np.int32),
            np.zeros(len(members), np.float32),
            np.zeros(len(members), np.int32),
            np.zeros(2, np.float32),
        )
        return keep_all(self._keep, plan)  # type: ignore[no-any-return]

    def reindex(self, origins: Indices) -> None:
        plan, self._plan = self._plan, None
        if plan is None or not plan.members.size / 2 <= len(origins) <= plan.members.size:
            return
        new, renamed = np.flatnonzero(origins < 0), np.full(len(plan.before) + 1, -1, np.int32)
        renamed[origins] = np.arange(len(origins))
        renamed[-1] = -1
        members, before = renamed[plan.members], plan.before[origins]
        members.flat[np.flatnonzero(members < 0)[: len(new)]] = new
        before[new] = np.nan
        self._plan = plan._replace(members=self._keep(members), before=self._keep(before))

    def prepare(self, centers: Floats, every_row: bool = False) -> None:
        self._plan, padded = self._plan or self._new_plan(centers), len(self.frame.origin)
        scratch, line = np.empty(packing.scratch_size(padded) + 256, np.uint8), np.empty(padded + 64, self._tile)
        packing.prepare(scratch, centers, dense_rows(centers), self.frame, self._plan, line)

    def assign(self, rows: DenseRows, centers: Floats, record: LabelBuffers, threads: int) -> int:
        """Label the rows by the prepared centres, and return how many distances that took."""
        plan, k = self._plan, len(centers)
        assert plan is not None
        cost = rows.n * (2 + self.cost(k, rows.d) * max(self._share, 0.2))
        scratch = yinyang.scratch_size(rows.padded, len(plan.members), self._tile.itemsize)
        parallel_for(
            yinyang.assign,
            threads,
            len(record.counts),
            cost,
            scratch,
            rows,
            centers,
            self.frame,
            plan,
            record,
            self._kept,
        )
        distances = int(record.work[:, 0].sum())
        if self._n:
            self._share, self._kept = distances / (rows.n * k), self._kept._replace(filled=True)
        return distances


def _group(points: Floats, index: Indices, members: Ints) -> None:
    """Deal the points `index` into the lines of `members`, near ones together, by halving across their longest axis."""
    if len(members) == 1:
        members[0, : len(index)] = index
        return
    own = np.nan_to_num(points[index]).clip(-1e15, 1e15)
    own -= own.mean(axis=0)
    along = dots(own, own[dots(own, own).argmax()])
    for _ in range(2):
        along = dots(own, np.einsum("i,ij->j", along / (abs(along).max() or 1), own))
    index, half = index[np.argsort(along, kind="stable")], len(members) // 2
    cut = half * members.shape[1]
    _group(points, index[:cut], members[:half])
    _group(points, index[cut:], members[half:])
