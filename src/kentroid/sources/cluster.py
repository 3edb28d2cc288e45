"""Rows on the workers of a Dask cluster. Centres travel to them, and tallies come back."""

import operator
import time
import uuid
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from kentroid.blocks.base import Block
from kentroid.core.space import Space
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices
from kentroid.errors import InputError
from kentroid.sources.base import Source
from kentroid.sources.held import Call, Order, holds_any, obey_all, obey_one

T = TypeVar("T")

_PATIENCE = 30  # seconds to wait for a first worker
_TIDYING = 2  # seconds to wait for the workers to let go of the pieces
_ATTEMPTS = 4  # at one order, each after a loss of rows


class Cluster(Source):
    """Each piece is a `Held` that Dask owns. `close` releases them.

    An order is broadcast, which costs the scheduler one message a worker and not one task a piece. Any piece that does
    not answer gets it again as a task, so that waiting, recomputing and reporting errors are left to Dask.
    """

    def __init__(self, client: Any, dtype: np.dtype[Any], cosine: bool, threads: int) -> None:
        super().__init__(dtype, cosine, threads)
        self.client = client
        self.futures: list[Any] = []
        self._name, self._number = f"kentroid-{uuid.uuid4().hex}", 0
        self._settled: list[Call] = []  # opening the block, and the labels that `changes` last saw
        self._recent: list[Call] = []  # the last sweep, and any rearranging since

    @abstractmethod
    def replace(self, i: int) -> Any:
        """A new future for piece `i`, which is lost and which Dask cannot recompute."""

    def key(self, i: int | str) -> str:
        return f"{self._name}-{i}"

    def close(self) -> None:
        while self.futures:
            self.futures.pop().release()
        deadline = time.monotonic() + _TIDYING
        with suppress(OSError):  # the scheduler is gone, and the pieces with it
            while self.client.status == "running" and time.monotonic() < deadline:
                if not any(self.client.run(holds_any, self._name, on_error="ignore").values()):
                    break

    def each(self, work: Callable[..., T], *arguments: Any) -> list[T]:
        self._number += 1
        order, count = Order((work, arguments), self._number, self._settled + self._recent), len(self.futures)
        found: dict[int, Any] = {}
        for answers in self.client.run(obey_all, self._name, count, order, on_error="ignore").values():
            found.update(answers.found)
        if len(found) < count:
            found.update(self._insist([i for i in range(count) if i not in found], order))
        results = [found[i] for i in range(count)]
        for result in results:
            if isinstance(result, InputError):
                raise result
        return results

    def _insist(self, missing: list[int], order: Order) -> dict[int, Any]:
        for _ in range(_ATTEMPTS):
            tasks = []
            try:
                tasks = [self.client.submit(obey_one, self.futures[i], order, pure=False) for i in missing]
                return dict(zip(missing, self.client.gather(tasks), strict=True))
            except CancelledError:
                for i in missing:
                    if self.futures[i].status != "finished":
                        self.futures[i] = self.replace(i)
            finally:
                for task in tasks:
                    task.release()
        raise InputError("The cluster keeps losing rows. See its workers' logs: they may need more memory.")

    def enter(self, space: Space) -> None:
        super().enter(space)
        self._settled = [(operator.methodcaller("open", space), ())]

    def sweep(self, centers: Floats) -> Tally:
        tally = super().sweep(centers)
        self.centers = centers.copy()
        self._recent = [(Block.sweep, (self.centers,))]
        return tally

    def rearrange(self, origins: Indices) -> None:
        super().rearrange(origins)
        self._recent.append((Block.rearrange, (origins.copy(),)))

    def changes(self) -> int:
        count = super().changes()
        self._settled[1:] = [*self._recent, (Block.changes, ())]
        return count


def workers_of(client: Any) -> dict[str, int]:
    """Each worker's threads, once there is a worker."""
    from distributed.exceptions import WorkerStartTimeoutError

    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except WorkerStartTimeoutError:
        address = client.scheduler.address
        raise InputError(f"The scheduler has no workers. Start some with: dask worker {address}") from None
    return dict(client.nthreads())


def balance(sizes: list[int], homes: list[str | None], workers: dict[str, int]) -> list[str]:
    """A worker for each piece, so that all threads have about as many rows. Where it can, a piece stays at home."""
    per_thread = sum(sizes) / sum(workers.values())
    room = {worker: threads * per_thread for worker, threads in workers.items()}
    chosen, largest_first = {}, sorted(range(len(sizes)), key=lambda i: -sizes[i])
    for i in largest_first:
        home = homes[i]
        if home in room and room[home] > sizes[i] / 2:
            chosen[i] = home
            room[home] -= sizes[i]
    for i in largest_first:
        if i not in chosen:
            chosen[i] = max(room, key=room.__getitem__)
            room[chosen[i]] -= sizes[i]
    return [chosen[i] for i in range(len(sizes))]
