"""Fitting a `RowStore` on a Dask cluster: its rows are read from this machine's disk and scattered to the workers."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any

from distributed import Client
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from kentroid.core.metric import Metric
from kentroid.errors import InputError
from kentroid.sources.dask.source import DaskSource
from kentroid.sources.dask.worker import RemoteBlock
from kentroid.sources.disk import ChainedArray, DiskSource, WeightedRows
from kentroid.sources.rules import NEAREST
from kentroid.sources.scratch import Scratch

_CONNECT_SECONDS = 10
_SEND_ATTEMPTS = 5
_RETRY_SECONDS = 0.5  # for the scheduler to notice that a worker is gone
_BLOCKS_PER_WORKER = 2  # at least, so that the workers' shares come out nearly even
_MIN_BLOCKS = 8  # so that there are some to move to workers that join later
_MIN_BLOCK_ROWS = 1024  # a smaller block is all overhead


class DaskStoreSource(DaskSource):
    """The rows also stay on this machine's disk, so a block that is lost can be sent again."""

    def __init__(
        self, client: Any, pieces: list[WeightedRows], scratch: Scratch, metric: Metric, threads: int, sample_bytes: int
    ) -> None:
        super().__init__(client, pieces[0].X.dtype, metric, threads, sample_bytes)
        self._pieces = pieces
        self._scratch = scratch
        self._blocks: list[tuple[WeightedRows, int]] = []  # each with the number of its first row

    def send(self) -> None:
        """Cut the pieces into blocks, and send them to the workers in turn."""
        n_rows = sum(len(piece.X) for piece in self._pieces)
        n_blocks = max(_BLOCKS_PER_WORKER * len(self.usable_workers()), _MIN_BLOCKS)
        size = max(math.ceil(n_rows / n_blocks), _MIN_BLOCK_ROWS)
        for piece in self._pieces:
            for start in range(0, len(piece.X), size):
                rows = piece.sliced(slice(start, start + size))
                self._blocks.append((rows, self.n_rows))
                future, worker = self.resend(self.n_blocks)
                self.add_block(future, len(rows.X), worker)

    def resend(self, i: int) -> tuple[Any, str]:
        rows, first_row = self._blocks[i]
        block = RemoteBlock(rows.X, rows.weights, self.metric, first_row, max_threads=None)
        attempts_left = _SEND_ATTEMPTS
        while True:
            workers = list(self.usable_workers())
            worker = workers[i % len(workers)]
            key = self.new_key()
            attempts_left -= 1
            try:
                futures = self.client.scatter({key: block}, workers=[worker])
            except (KeyError, OSError):  # the worker died after it was listed
                if not attempts_left:
                    raise
                time.sleep(_RETRY_SECONDS)
            else:
                rows.release(self._scratch)
                return futures[key], worker

    def labels(self) -> ChainedArray:
        """Computed here by one more sweep, which leaves them on disk. Fetching them would hold them all in memory."""
        assert self.swept_centers is not None
        local = DiskSource(self._pieces, self._scratch, self.metric, self.threads).use(NEAREST, self.space)
        local.sweep(self.swept_centers, final=True)
        return local.labels()


@contextmanager
def scattered(
    address: str, pieces: list[WeightedRows], scratch: Scratch, metric: Metric, threads: int, sample_bytes: int
) -> Iterator[DaskStoreSource]:
    """Connect to the scheduler at `address`, and send it the rows. They are released afterwards."""
    try:
        client = Client(address, set_as_default=False, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start one with: dask scheduler"
        ) from None
    with client, closing(DaskStoreSource(client, pieces, scratch, metric, threads, sample_bytes)) as source:
        try:
            source.send()
            yield source
        except (CommClosedError, ClosedClientError, CancelledError) as error:
            raise InputError(f"Lost the Dask scheduler at {address}. Start it again, and fit again.") from error
