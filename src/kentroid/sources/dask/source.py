"""The client's side of a fit on a Dask cluster: centres go out to the workers, and tallies come back."""

import operator
import time
import uuid
from abc import abstractmethod
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import numpy as np

from kentroid.core.metric import Metric
from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.sources.base import DEFAULT_SAMPLE_BYTES, Source
from kentroid.sources.dask.worker import Request, answer_all, answer_one, holds_any
from kentroid.sources.shard import ShardWork
from kentroid.tally import Tally

_WORKER_WAIT_SECONDS = 30  # for a first worker to join
_RELEASE_WAIT_SECONDS = 2  # for the workers to drop the blocks after a fit
_MAX_ATTEMPTS = 4  # at one request, each after a loss of rows


class DaskSource(Source):
    """Each block is a `RemoteBlock` that Dask owns. Subclasses put them there, and `close` releases them.

    A request is broadcast, which costs the scheduler one message for each worker instead of one task for each block.
    A block that does not answer gets the request again as a task, which leaves waiting and recomputing to Dask.
    """

    def __init__(
        self, client: Any, dtype: np.dtype[Any], metric: Metric, threads: int, sample_bytes: int = DEFAULT_SAMPLE_BYTES
    ) -> None:
        super().__init__(0, 0, dtype, metric, threads, sample_bytes)
        self.client = client
        self.futures: list[Any] = []  # one for each block
        self._prefix = f"kentroid-{uuid.uuid4().hex}"
        self._n_requests = 0
        # The journal from which a lost block is rebuilt, in three parts.
        self._start: list[ShardWork] = []  # making the assigner
        self._last_counted: list[ShardWork] = []  # the labels that `count_changes` last saw
        self._last_sweep: list[ShardWork] = []  # the last sweep, and the updates since

    @abstractmethod
    def resend(self, i: int) -> Any:
        """A new future for block `i`, which is lost and which Dask cannot recompute."""

    def key(self, name: int | str) -> str:
        return f"{self._prefix}-{name}"

    def add_block(self, future: Any, n_rows: int) -> None:
        """Append a block, whose future must have the key `self.key(self.n_blocks)`."""
        self.futures.append(future)
        self.n_blocks += 1
        self.n_rows += n_rows

    def close(self) -> None:
        while self.futures:
            self.futures.pop().release()
        deadline = time.monotonic() + _RELEASE_WAIT_SECONDS
        with suppress(OSError):  # the scheduler is gone, and the blocks with it
            while self.client.status == "running" and time.monotonic() < deadline:
                if not any(self.client.run(holds_any, self._prefix, on_error="ignore").values()):
                    break

    def visit(self, work: ShardWork) -> list[Any]:
        self._n_requests += 1
        request = Request(work, self._n_requests, self._start + self._last_counted + self._last_sweep)
        by_block: dict[int, Any] = {}
        for answers in self.client.run(answer_all, self._prefix, self.n_blocks, request, on_error="ignore").values():
            by_block.update(answers.by_block)
        missing = [i for i in range(self.n_blocks) if i not in by_block]
        if missing:
            by_block.update(self._retry_as_tasks(missing, request))
        results = [by_block[i] for i in range(self.n_blocks)]
        for result in results:
            if isinstance(result, InputError):
                raise result
        return results

    def _retry_as_tasks(self, missing: list[int], request: Request) -> dict[int, Any]:
        for _ in range(_MAX_ATTEMPTS):
            tasks = []
            try:
                tasks = [self.client.submit(answer_one, self.futures[i], request, pure=False) for i in missing]
                return dict(zip(missing, self.client.gather(tasks), strict=True))
            except CancelledError:
                for i in missing:
                    if self.futures[i].status != "finished":
                        self.futures[i] = self.resend(i)
            finally:
                for task in tasks:
                    task.release()
        raise InputError("The cluster keeps losing rows. See its workers' logs: they may need more memory.")

    # The calls that change a block's state also go into the journal.

    def _start_assigners(self, start: ShardWork) -> None:
        self._start = []
        self._last_counted = []
        self._last_sweep = []
        self.visit(start)
        self._start = [start]

    def sweep_blocks(self, centers: Floats, final: bool = False) -> Tally:
        tally = super().sweep_blocks(centers, final)
        self._last_sweep = [operator.methodcaller("call", "sweep", centers.copy(), final)]
        return tally

    def update(self, method: str, *arguments: Any) -> list[Any]:
        results = self.each(method, *arguments)
        self._last_sweep.append(operator.methodcaller("call", method, *arguments))
        return results

    def count_changes(self) -> int:
        count = super().count_changes()
        self._last_counted = [*self._last_sweep, operator.methodcaller("call", "count_changes")]
        return count


def worker_threads(client: Any) -> dict[str, int]:
    """The number of threads of each worker, by address. Waits for the first worker to join."""
    from distributed.exceptions import WorkerStartTimeoutError

    try:
        client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
    except WorkerStartTimeoutError:
        address = client.scheduler.address
        raise InputError(f"The scheduler has no workers. Start some with: dask worker {address}") from None
    return dict(client.nthreads())


def place_blocks(sizes: list[int], holders: list[str | None], workers: dict[str, int]) -> list[str]:
    """A worker for each block, so that every thread has about as many rows: longest-processing-time scheduling.

    A block stays on the worker that holds it now, as long as half of it fits within that worker's share.
    """
    rows_per_thread = sum(sizes) / sum(workers.values())
    capacity = {worker: threads * rows_per_thread for worker, threads in workers.items()}
    largest_first = sorted(range(len(sizes)), key=lambda i: -sizes[i])
    placed = {}
    for i in largest_first:
        holder = holders[i]
        if holder in capacity and capacity[holder] > sizes[i] / 2:
            placed[i] = holder
            capacity[holder] -= sizes[i]
    for i in largest_first:
        if i not in placed:
            placed[i] = max(capacity, key=capacity.__getitem__)
            capacity[placed[i]] -= sizes[i]
    return [placed[i] for i in range(len(sizes))]
