"""Which workers of a Dask cluster to use, and which blocks to put on each."""

from typing import Any

from kentroid.errors import InputError

_WORKER_WAIT_SECONDS = 120  # for a first worker; an adaptive cluster may have to start a machine


def worker_threads(client: Any) -> dict[str, int]:
    """The number of threads of each worker, by address. Waits for the first worker to join."""
    while not (workers := dict(client.nthreads())):
        # An adaptive cluster starts a worker only when it has a task to run.
        demand = client.submit(int, pure=False)
        try:
            demand.result(timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError:
            address = client.scheduler.address
            raise InputError(f"The scheduler has no workers. Start some with: dask worker {address}") from None
        finally:
            demand.release()
    return workers


def busy_workers(client: Any, own_prefix: str) -> set[str]:
    """The workers whose threads are all taken by tasks other than ours, whose keys contain `own_prefix`."""
    threads = client.nthreads()
    others = {worker: sum(own_prefix not in str(key) for key in keys) for worker, keys in client.processing().items()}
    return {worker for worker, count in others.items() if worker in threads and count >= threads[worker]}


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
