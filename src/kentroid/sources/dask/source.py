"""The client's side of a fit on a Dask cluster: centres go out to the workers, and tallies come back."""

import functools
import operator
import time
import uuid
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import numpy as np

from kentroid.core.metric import Metric
from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.sources.base import DEFAULT_SAMPLE_BYTES, Source
from kentroid.sources.dask.chunks import identity
from kentroid.sources.dask.placement import busy_workers, place_blocks, worker_threads
from kentroid.sources.dask.worker import Request, answer_all, answer_one, holds_any, stay_busy
from kentroid.sources.shard import ShardWork
from kentroid.tally import Tally

# Workers add up tallies that are larger than this before sending them. Smaller ones come back block by block, so that
# the rounding of their sum does not depend on which worker has which block.
_MAX_SEPARATE_BYTES = 1 << 16
_SPREAD_SECONDS = 1.0  # between looks for new workers
_RELEASE_WAIT_SECONDS = 2  # for the workers to drop the blocks after a fit
_MAX_ATTEMPTS = 4  # at one request, each after a loss of rows


class DaskSource(Source):
    """Each block is a `RemoteBlock` that Dask owns. Subclasses put them there, and `close` releases them.

    A request is broadcast, which costs the scheduler one message for each worker instead of one task for each block.
    A block that does not answer gets the request again as a task, which leaves waiting and recomputing to Dask.

    The scheduler does not see a broadcast as work. So each worker that holds blocks also runs one long task until the
    fit ends, which keeps an adaptive cluster from retiring it and an idle time-out from closing the cluster.
    """

    def __init__(
        self, client: Any, dtype: np.dtype[Any], metric: Metric, threads: int, sample_bytes: int = DEFAULT_SAMPLE_BYTES
    ) -> None:
        super().__init__(0, 0, dtype, metric, threads, sample_bytes)
        self.client = client
        self.prefix = f"kentroid-{uuid.uuid4().hex}"  # of every key
        self.futures: list[Any] = []  # for each block,
        self._sizes: list[int] = []  # its rows,
        self._owners: list[str | None] = []  # and the worker that answers for it, though others may have copies
        self._reservations: dict[str, Any] = {}  # the long task of each worker
        self._n_keys = 0
        self._n_requests = 0
        self._last_spread = time.monotonic()
        # The journal from which a lost block is rebuilt, in three parts.
        self._start: list[ShardWork] = []  # making the assigner
        self._last_counted: list[ShardWork] = []  # the labels that `count_changes` last saw
        self._last_sweep: list[ShardWork] = []  # the last sweep, and the updates since

    @abstractmethod
    def resend(self, i: int) -> tuple[Any, str]:
        """A new future for block `i`, which is lost and which Dask cannot recompute; and the worker that has it."""

    def new_key(self) -> str:
        self._n_keys += 1
        return f"{self.prefix}-{self._n_keys}"

    def submit_to(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a task on that worker, or on another if it is gone."""
        return self.client.submit(function, *arguments, key=self.new_key(), workers=[worker], allow_other_workers=True)

    def usable_workers(self) -> dict[str, int]:
        """The threads of each worker that has blocks already or is free; if there is none, of every worker."""
        workers = worker_threads(self.client)
        avoided = busy_workers(self.client, self.prefix).difference(self._owners)
        return {worker: threads for worker, threads in workers.items() if worker not in avoided} or workers

    def add_block(self, future: Any, n_rows: int, worker: str) -> None:
        self.futures.append(future)
        self._sizes.append(n_rows)
        self._owners.append(worker)
        self.n_blocks += 1
        self.n_rows += n_rows
        self._reserve(worker)

    def _reserve(self, worker: str) -> None:
        if worker not in self._reservations:
            self._reservations[worker] = self.client.submit(stay_busy, key=self.new_key(), workers=[worker])

    def close(self) -> None:
        while self.futures:
            self.futures.pop().release()
        while self._reservations:
            self._reservations.popitem()[1].release()
        deadline = time.monotonic() + _RELEASE_WAIT_SECONDS
        with suppress(OSError):  # the scheduler is gone, and the blocks with it
            while self.client.status == "running" and time.monotonic() < deadline:
                if not any(self.client.run(holds_any, self.prefix, on_error="ignore").values()):
                    break

    def visit(self, work: ShardWork, add_up: bool = False) -> list[Any]:
        """With `add_up`, each worker sends only the sum of its blocks' results."""
        self._n_requests += 1
        request = Request(work, self._n_requests, self._start + self._last_counted + self._last_sweep)
        places = [(future.key, owner) for future, owner in zip(self.futures, self._owners, strict=True)]
        results: dict[int, Any] = {}
        missing = set(range(self.n_blocks))
        for answers in self.client.run(answer_all, places, request, add_up, on_error="ignore").values():
            results.update(answers.results)
            missing.difference_update(answers.blocks)
        if missing:
            results.update(self._retry_as_tasks(sorted(missing), request))
            self._find_owners()
        in_order = [results[i] for i in sorted(results)]
        for result in in_order:
            if isinstance(result, InputError):
                raise result
        return in_order

    def _retry_as_tasks(self, missing: list[int], request: Request) -> dict[int, Any]:
        for _ in range(_MAX_ATTEMPTS):
            tasks = []
            try:
                tasks = [self.client.submit(answer_one, self.futures[i], request, key=self.new_key()) for i in missing]
                return dict(zip(missing, self.client.gather(tasks), strict=True))
            except CancelledError:
                for i in missing:
                    if self.futures[i].status != "finished":
                        self.futures[i], self._owners[i] = self.resend(i)
            finally:
                for task in tasks:
                    task.release()
        raise InputError("The cluster keeps losing rows. See its workers' logs: they may need more memory.")

    def _find_owners(self) -> None:
        """Ask the scheduler where the blocks are now, and reserve those workers."""
        who_has = self.client.who_has(self.futures)
        for i, future in enumerate(self.futures):
            holders = who_has.get(future.key, ())
            if self._owners[i] not in holders:
                self._owners[i] = next(iter(holders), None)
        for worker in self._reservations.keys() - set(self._owners):
            self._reservations.pop(worker).release()
        for owner in self._owners:
            if owner is not None:
                self._reserve(owner)

    def _spread_over_new_workers(self) -> None:
        """Now and then, move blocks to any workers that have joined or become free."""
        if time.monotonic() < self._last_spread + _SPREAD_SECONDS:
            return
        workers = self.usable_workers()
        unused = workers.keys() - set(self._owners)
        for i, place in enumerate(place_blocks(self._sizes, self._owners, workers) if unused else ()):
            if place in unused:
                old = self.futures[i]
                self.futures[i] = self.submit_to(place, identity, old)
                self._owners[i] = place
                self._reserve(place)
                old.release()
        self._last_spread = time.monotonic()

    # The calls that change a block's state also go into the journal.

    def _start_assigners(self, start: ShardWork) -> None:
        self._start = []
        self._last_counted = []
        self._last_sweep = []
        self.visit(start)
        self._start = [start]

    def sweep_blocks(self, centers: Floats, final: bool = False) -> Tally:
        self._spread_over_new_workers()
        self.swept_centers = centers
        self._tally = None
        sweep = operator.methodcaller("call", "sweep", centers.copy(), final)
        tally: Tally = functools.reduce(operator.add, self.visit(sweep, add_up=centers.nbytes > _MAX_SEPARATE_BYTES))
        self._last_sweep = [sweep]
        return tally

    def update(self, method: str, *arguments: Any) -> list[Any]:
        results = self.each(method, *arguments)
        self._last_sweep.append(operator.methodcaller("call", method, *arguments))
        return results

    def count_changes(self) -> int:
        count = super().count_changes()
        self._last_counted = [*self._last_sweep, operator.methodcaller("call", "count_changes")]
        return count
