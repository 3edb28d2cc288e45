"""The workers' side of a fit on a cluster: pieces of rows that Dask holds, each with its block."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from dask.sizeof import sizeof

from kentroid.blocks.base import Block
from kentroid.blocks.kinds import block_of
from kentroid.core.types import Floats, Matrix
from kentroid.errors import InputError

Call = tuple[Callable[..., Any], tuple[Any, ...]]  # some work for a block, and its arguments


class Order(NamedTuple):
    """One call for every block."""

    call: Call
    number: int  # a block that has not carried out the order before this one is built afresh
    journal: list[Call]  # and brought up to date by these


class Held:
    """Rows on a worker. Their block goes when Dask releases, moves or spills them, and is rebuilt on demand."""

    def __init__(self, X: Matrix, weights: Floats | None, cosine: bool, first_row: int, threads: int | None) -> None:
        self._X, self._weights, self._cosine, self._first_row, self._threads = X, weights, cosine, first_row, threads
        self._block: Block | None = None
        self._number = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Held, (self._X, self._weights, self._cosine, self._first_row, self._threads)

    def __sizeof__(self) -> int:
        return int(sizeof(self._X) + sizeof(self._weights) + 16 * self._X.shape[0])

    def obey(self, order: Order, threads: int) -> Any:
        """The call's result. A mistake in the data is returned, so that the client can raise the first of them."""
        with self._lock:
            block, self._block = self._block, None
            try:
                if block is None or self._number != order.number - 1:
                    threads = min(threads, self._threads or threads)
                    block = block_of(self._X, self._weights, self._cosine, threads, self._first_row)
                    for work, arguments in order.journal:
                        work(block, *arguments)
                work, arguments = order.call
                result = work(block, *arguments)
            except InputError as error:
                return error.with_traceback(None)
            self._block, self._number = block, order.number
            return result


class Answers(NamedTuple):
    """By piece. Dask would look into a bare dictionary, and pack each value by itself."""

    found: dict[int, Any]


async def obey_all(name: str, count: int, order: Order, dask_worker: Any) -> Answers:
    """Carry out an order on whichever of the pieces are here, without holding up the worker's event loop."""

    def run() -> Answers:
        pieces = ((i, dask_worker.data.get(f"{name}-{i}")) for i in range(count))
        return Answers({i: piece.obey(order, dask_worker.state.nthreads) for i, piece in pieces if piece is not None})

    return await asyncio.get_running_loop().run_in_executor(dask_worker.executor, run)


def obey_one(piece: Held, order: Order) -> Any:
    """The same as an ordinary task, for which the scheduler finds or recomputes the piece."""
    from distributed import get_worker  # not needed where Dask runs without a cluster

    return piece.obey(order, get_worker().state.nthreads)


def holds_any(name: str, dask_worker: Any) -> bool:
    return any(name in str(key) for key in dask_worker.data)
