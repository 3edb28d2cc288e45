"""The workers' side of a fit on a Dask cluster. This is the only module that uses a worker's internals.

Dask stores the rows, and may move them, spill them to disk or recompute them at any time. Labels and bounds do not
survive that. So every request carries a short journal of earlier calls, from which a block can rebuild its state.
"""

import asyncio
import threading
import time
from typing import Any, NamedTuple

from dask.sizeof import sizeof

from kentroid.blocks.factory import block_of
from kentroid.core.metric import Metric
from kentroid.core.types import Floats, Matrix
from kentroid.errors import InputError
from kentroid.sources.shard import Shard, ShardWork

_STATE_BYTES = 16  # for each row: its label, its moves and one bound. Dask uses the size to decide when to spill
_POLL_SECONDS = 0.1


class Request(NamedTuple):
    """One call for every block."""

    work: ShardWork
    number: int  # counts up; a block that did not answer the request before this one is rebuilt
    journal: list[ShardWork]  # the calls that bring a rebuilt block up to date


class RemoteBlock:
    """Rows on a worker. Only the rows are pickled; the shard is rebuilt when it is next needed."""

    def __init__(
        self, X: Matrix, weights: Floats | None, metric: Metric, first_row: int, max_threads: int | None
    ) -> None:
        self._X = X
        self._weights = weights
        self._metric = metric
        self._first_row = first_row
        self._max_threads = max_threads
        self._shard: Shard | None = None
        self._last_number = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteBlock, (self._X, self._weights, self._metric, self._first_row, self._max_threads)

    def __sizeof__(self) -> int:
        return int(sizeof(self._X) + sizeof(self._weights) + _STATE_BYTES * self._X.shape[0])

    def answer(self, request: Request, threads: int) -> Any:
        """The result of the request. An `InputError` is returned, so that the client can raise the first block's."""
        with self._lock:
            shard = self._shard
            self._shard = None  # if the work fails halfway, the state must not be used again
            try:
                if shard is None or self._last_number != request.number - 1:
                    shard = self._rebuild(request.journal, min(threads, self._max_threads or threads))
                result = request.work(shard)
            except InputError as error:
                return error.with_traceback(None)
            self._shard = shard
            self._last_number = request.number
            return result

    def _rebuild(self, journal: list[ShardWork], threads: int) -> Shard:
        shard = Shard(block_of(self._X, self._weights, self._metric, threads, self._first_row))
        for work in journal:
            work(shard)
        return shard


class Answers(NamedTuple):
    blocks: list[int]  # those that have answered
    results: dict[int, Any]  # by block; a sum of several stands under the first of them


async def answer_all(places: list[tuple[str, str | None]], request: Request, add_up: bool, dask_worker: Any) -> Answers:
    """Answer for the blocks that this worker owns and has. `places` has each block's key and owner."""

    def run() -> Answers:
        answers = Answers([], {})
        first_summed = None
        for i, (key, owner) in enumerate(places):
            block = dask_worker.data.get(key) if owner == dask_worker.address else None
            if block is None:
                continue
            result = block.answer(request, dask_worker.state.nthreads)
            answers.blocks.append(i)
            if not add_up or isinstance(result, InputError):
                answers.results[i] = result
            elif first_summed is None:
                first_summed = i
                answers.results[i] = result
            else:
                answers.results[first_summed] += result
        return answers

    # Not in the event loop, which must stay responsive; nor in the worker's own threads, which other tasks may hold.
    return await asyncio.to_thread(run)


def stay_busy() -> None:
    """A task that lasts until it is released. It gives up its thread, so other tasks still run."""
    from distributed import get_worker, secede
    from distributed.core import Status

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    secede()  # type: ignore[no-untyped-call]
    while task.state in ("executing", "long-running") and worker.status in (Status.running, Status.paused):
        time.sleep(_POLL_SECONDS)


def answer_one(block: RemoteBlock, request: Request) -> Any:
    """Answer as an ordinary task, for which the scheduler finds or recomputes the block."""
    from distributed import get_worker  # Dask without a cluster must work without this package

    return block.answer(request, get_worker().state.nthreads)


def holds_any(prefix: str, dask_worker: Any) -> bool:
    return any(prefix in str(key) for key in dask_worker.data)
