"""The search for better centres.

A breath (after Fritzke's breathing k-means) adds centres where the error is largest, lets all settle, takes away as
many where they are least use, and lets the rest settle again. Budgets count sweeps, so a seed repeats exactly.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from kentroid.core.types import Floats
from kentroid.engine.moves import Found, Mover
from kentroid.engine.seeding import plus_plus
from kentroid.sources.base import Source

Report = Callable[[Floats], bool]  # is shown better centres, as last swept; true stops the search

_WORTHWHILE = 2e-4  # the share of the inertia that a breath must save, to count as a success
_POOL, _MOST_POOLS = 6, 16


class _StoppedError(Exception):
    """The report asked for it."""


def improve(
    rows: Source,
    centers: Floats,
    rng: np.random.Generator,
    effort: str = "standard",
    sweeps: int = 300,
    report: Report | None = None,
) -> Floats | None:
    """Better centres for rows in memory, or None if about that many `sweeps` find none."""
    mover, k = Mover(rows, rng), len(centers)
    start = mover.settle(centers, 0, 0)
    if k == 1 or not start.inertia:
        return None
    search = _Search(mover, start.inertia, report)
    try:
        best = search.breathe(start, 5, sweeps)
        best = search.evolve(best, sweeps) if effort == "thorough" else mover.polish(best, 3, best.inertia * 2e-4)
    except _StoppedError:
        return None
    return best.centers if best.inertia < start.inertia * (1 - 1e-9) else None


class _Search:
    def __init__(self, mover: Mover, record: float, report: Report | None) -> None:
        self._mover, self._record, self._report = mover, record, report

    def _note(self, found: Found) -> None:
        if found.inertia < self._record:
            self._record = found.inertia
            if self._report and self._report(found.swept):
                raise _StoppedError

    def _is_clear(self, found: Found) -> bool:
        """Whether every centre is of far more use where it is than it could be anywhere else."""
        largest = found.errors.max()
        even = largest * len(found.errors) < 3 * found.inertia
        return bool(even and self._mover.uses(found.centers)[0].min() > 4 * largest)

    def breathe(self, best: Found, patience: int, sweeps: int) -> Found:
        """Breathe, less deeply after each failure, until `patience` failures in a row."""
        mover, k = self._mover, len(best.centers)
        now, depth, failures, end = best, 1.5 * math.sqrt(k), 0, mover.sweeps + sweeps
        while failures < patience and mover.sweeps < end and best.inertia:
            if not failures and self._is_clear(now):
                break
            count = min(max(round(depth), 1), k, mover.block.n - k)
            forced = failures == 3  # a centre may show its worth only once the others have made up for its old place
            count = min(count, 1) if forced else count
            if not count:
                break
            unit = best.inertia / k * math.sqrt(count)
            more = mover.settle((mover.scatter if failures % 2 else mover.grow)(now, count), 8, unit * 0.02)
            now = mover.settle(mover.shrink(more.centers, k, keep_last=forced), 20, unit * 0.01)
            self._note(now)
            if now.inertia < best.inertia * (1 - _WORTHWHILE):
                failures = 0
            else:
                failures, depth = failures + 1, depth * 0.7
            if now.inertia < best.inertia:
                best = now
            elif now.inertia > best.inertia * 1.003 and failures < patience:
                now = mover.settle(best.centers, 0, 0)
        return best

    def evolve(self, first: Found, sweeps: int) -> Found:
        """Breed solutions in separate small pools, which keeps them varied, and then breed the pools' best."""
        mover, k = self._mover, len(first.centers)
        champions, end, fresh_end = [self._finished(first)], mover.sweeps + sweeps, mover.sweeps + sweeps * 3 // 4
        while len(champions) < _MOST_POOLS and mover.sweeps < fresh_end:
            pool = [self._raised(plus_plus(mover.rows, k, mover.rng), first) for _ in range(_POOL)]
            champions.append(self._bred(pool, fresh_end))
        return self._bred(champions, end)

    def _bred(self, pool: list[Found], end: int) -> Found:
        """Cross solutions until that stops paying: the centres of two together, shrunk to k, make a third."""
        mover, k, size, stale = self._mover, len(pool[0].centers), len(pool), 0
        pool = _best_distinct(pool, size)
        while len(pool) > 1 and stale < 3 * size and mover.sweeps < end:
            one, other = mover.rng.choice(len(pool), 2, replace=False)
            centers = np.concatenate([pool[one].centers, pool[other].centers])
            while len(centers) > k:
                centers = mover.settle(mover.shrink(centers, k + (len(centers) - k) // 2), 1, 0).centers
            child = self._raised(centers, pool[0])
            stale = 0 if child.inertia < pool[0].inertia * (1 - 1e-5) else stale + 1
            pool = _best_distinct([*pool, child], size)
        return pool[0]

    def _raised(self, centers: Floats, like: Found) -> Found:
        return self._finished(self.breathe(self._mover.settle(centers, 30, like.inertia * 1e-4), 3, 300))

    def _finished(self, found: Found) -> Found:
        mover, enough = self._mover, found.inertia * 1e-7
        found = mover.polish(mover.settle(found.centers, 60, enough), 5, enough * 100)
        found = mover.settle(found.centers, 0, 0)
        self._note(found)
        return found


def _best_distinct(pool: list[Found], size: int) -> list[Found]:
    pool = sorted(pool, key=lambda found: found.inertia)
    distinct = (worse for better, worse in pairwise(pool) if worse.inertia > better.inertia * (1 + 1e-7))
    return [pool[0], *distinct][:size]
