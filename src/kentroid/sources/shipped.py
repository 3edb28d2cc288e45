"""Rows from this machine's disk, sent to the workers of a Dask scheduler."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any

from distributed import Client
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from kentroid.errors import InputError
from kentroid.sources.cluster import Cluster, workers_of
from kentroid.sources.disk import Disk, Joined, Piece
from kentroid.sources.held import Held
from kentroid.sources.scratch import Scratch

_PATIENCE = 10  # seconds to wait for the scheduler


class Shipped(Cluster):
    """The rows stay on disk too: a lost piece is sent again, and labels are worked out here."""

    def __init__(self, client: Any, pieces: list[Piece], scratch: Scratch, cosine: bool, threads: int) -> None:
        super().__init__(client, pieces[0][0].dtype, cosine, threads)
        self._pieces, self._scratch = pieces, scratch
        self._parts: list[tuple[Piece, int]] = []  # each with its first row

    def send(self) -> None:
        """Deal the rows out, in parts small enough for every worker to have a few."""
        workers, first_row = workers_of(self.client), 0
        size = max(-(-sum(len(X) for X, _ in self._pieces) // (2 * len(workers))), 1024)
        for X, weights in self._pieces:
            for start in range(0, len(X), size):
                rows = slice(start, start + size)
                self._parts.append(((X[rows], None if weights is None else weights[rows]), first_row + start))
            first_row += len(X)
        for i in range(len(self._parts)):
            self.futures.append(self.replace(i))

    def replace(self, i: int) -> Any:
        (X, weights), first_row = self._parts[i]
        workers = list(workers_of(self.client))
        held = Held(X, weights, self.cosine, first_row, None)
        future = self.client.scatter({self.key(i): held}, workers=[workers[i % len(workers)]])[self.key(i)]
        for array in (X, weights):
            if array is not None:
                self._scratch.release(array)
        return future

    def labels(self) -> Joined:
        here = Disk(self._pieces, self._scratch, self.cosine, self.threads)
        here.enter(self.space)
        here.sweep(self.centers)
        return here.labels()


@contextmanager
def shipped(address: str, pieces: list[Piece], scratch: Scratch, cosine: bool, threads: int) -> Iterator[Shipped]:
    try:
        client = Client(address, set_as_default=False, timeout=_PATIENCE)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start one with: dask scheduler"
        ) from None
    with client, closing(Shipped(client, pieces, scratch, cosine, threads)) as source:
        try:
            source.send()
            yield source
        except (CommClosedError, ClosedClientError, CancelledError) as error:
            raise InputError(f"Lost the Dask scheduler at {address}. Start it again, and fit again.") from error
