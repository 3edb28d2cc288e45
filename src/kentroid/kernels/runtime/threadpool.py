"""A pool of threads that share the work of a kernel, part by part.

A parallel kernel takes a `WorkQueue` first, and loops over `claim_parts`. The calling thread runs it too, so a worker
that wakes late costs nothing. Parts follow the shape of the data and never the number of threads.

Workers stay in machine code: they never take the GIL or hold a Python object. Each has a mailbox in shared memory. The
kernel's entry point calls `post_job` to fill some mailboxes, and `await_workers` before it returns to Python.
"""

import ctypes
import os
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.runtime.intrinsics import (
    CACHE_LINE,
    Pointer,
    aligned,
    atomic_add,
    atomic_exchange,
    atomic_load,
    call_job,
    compare_and_swap,
    lock_acquire,
    lock_release,
    pointer,
    shared_range,
    yield_cpu,
)
from kentroid.kernels.runtime.jit import Compiled, device_function, inline_function, kernel
from kentroid.kernels.runtime.signatures import Bytes, Int64_2D

_MAX_WORKERS = 511
_NANOSECONDS_PER_THREAD = 10_000  # the least work worth another thread: waking one costs the caller about half of it
_NANOSECONDS_PER_CALL = 150_000_000  # between returns to Python, where Ctrl-C is noticed
_SCRATCH_SLACK = 2048  # bytes for aligning the pieces of a thread's scratch memory, and reading past their ends
_POLLS_PER_YIELD = 1000
_YIELDS_BEFORE_SLEEP = 400  # about 0.3 ms, which outlasts the Python code between two sweeps

# The fields of a mailbox. It spans two cache lines, so that no line has the fields of two mailboxes.
_STATE, _JOB, _LOCK = range(3)
_MAILBOX_SIZE = 2 * CACHE_LINE // 8
# The values of _STATE. Only the caller that has set _JOB makes it _POSTED, and only the worker _RUNNING or _ASLEEP.
_IDLE, _POSTED, _RUNNING, _ASLEEP = range(4)
# The counters at the start of `WorkQueue.memory`.
_NEXT_PART, _NEXT_SCRATCH = range(2)


class WorkQueue(NamedTuple):
    """The parts `first:end` of some work, and the means to share them."""

    first: int
    end: int
    memory: Bytes  # a cache line of counters, then `scratch_bytes` for each thread
    scratch_bytes: int
    max_workers: int  # besides the calling thread
    mailboxes: Int64_2D  # (workers, _MAILBOX_SIZE)


@inline_function
def _counters(queue: WorkQueue) -> Pointer:
    return aligned(pointer(queue.memory), np.int64)


@inline_function
def claim_parts(queue: WorkQueue) -> Iterator[int]:
    """The parts for this thread to do. Each part goes to the first thread that asks for another."""
    return shared_range(_counters(queue) + _NEXT_PART, queue.end)


@inline_function
def thread_scratch(queue: WorkQueue, element: Any) -> Pointer:
    """This thread's scratch memory, as a pointer to `element` on a cache line. Call it once in a kernel."""
    offset = atomic_add(_counters(queue) + _NEXT_SCRATCH, queue.scratch_bytes)
    return aligned(pointer(queue.memory) + offset, element)


@device_function
def post_job(queue: WorkQueue, job: int) -> None:
    """Offer the job at that address to up to `queue.max_workers` workers that no other caller is using."""
    counters = _counters(queue)
    counters[_NEXT_PART] = queue.first
    counters[_NEXT_SCRATCH] = 2 * CACHE_LINE
    wanted = queue.max_workers
    for worker in range(len(queue.mailboxes)):
        mailbox = pointer(queue.mailboxes) + worker * _MAILBOX_SIZE
        if wanted and compare_and_swap(mailbox + _JOB, 0, job):
            wanted -= 1
            if atomic_exchange(mailbox + _STATE, _POSTED) == _ASLEEP:
                lock_release(mailbox[_LOCK])


@device_function
def await_workers(queue: WorkQueue, job: int) -> None:
    """Withdraw the job from the workers that have not started it, and wait for the others to finish."""
    for worker in range(len(queue.mailboxes)):
        mailbox = pointer(queue.mailboxes) + worker * _MAILBOX_SIZE
        if atomic_load(mailbox + _JOB) != job:
            continue
        if not compare_and_swap(mailbox + _STATE, _POSTED, _IDLE):
            polls = 0
            while atomic_load(mailbox + _STATE) == _RUNNING:
                polls += 1
                if polls % _POLLS_PER_YIELD == 0:
                    yield_cpu()
        atomic_exchange(mailbox + _JOB, 0)


@kernel
def _serve(mailboxes: Int64_2D, worker: int) -> None:
    """Run the jobs that are posted to one mailbox, for ever. Poll for a while after each, then sleep."""
    mailbox = pointer(mailboxes) + worker * _MAILBOX_SIZE
    polls = 0
    while worker >= 0:
        polls += 1
        if atomic_load(mailbox + _STATE) == _POSTED and compare_and_swap(mailbox + _STATE, _POSTED, _RUNNING):
            call_job(mailbox[_JOB])
            atomic_exchange(mailbox + _STATE, _IDLE)
            polls = 0
        elif polls > _POLLS_PER_YIELD * _YIELDS_BEFORE_SLEEP and compare_and_swap(mailbox + _STATE, _IDLE, _ASLEEP):
            lock_acquire(mailbox[_LOCK])
            polls = 0
        elif polls % _POLLS_PER_YIELD == 0:
            yield_cpu()


_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


class _Pool:
    def __init__(self) -> None:
        self._all_mailboxes = np.zeros((_MAX_WORKERS, _MAILBOX_SIZE), np.int64)
        self._growing = threading.Lock()
        self.mailboxes = self._all_mailboxes[:0]  # of the workers that have been started

    def grow(self, workers: int) -> None:
        """Start threads until there are that many."""
        with self._growing:
            for worker in range(len(self.mailboxes), min(workers, _MAX_WORKERS)):
                arguments = (self._all_mailboxes, worker)
                serve = _serve.entry_point_for(arguments)  # any compiling happens here, where Ctrl-C can stop it
                lock = _allocate_lock()
                _acquire_lock(lock, 0)
                self._all_mailboxes[worker, _LOCK] = lock
                self.mailboxes = self._all_mailboxes[: worker + 1]
                threading.Thread(target=serve, args=arguments, name="kentroid", daemon=True).start()


_pool = _Pool()
_NO_MAILBOXES = _pool.mailboxes

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]  # a forked child has no workers


def parallel_for(work: Compiled, threads: int, parts: int, cost: float, scratch_bytes: int, *arguments: Any) -> None:
    """Run `work(queue, *arguments)` over `parts` parts, which take roughly `cost` nanoseconds in all."""
    scratch_bytes += _SCRATCH_SLACK
    if cost < 2 * _NANOSECONDS_PER_THREAD:
        memory = np.empty(scratch_bytes + 2 * CACHE_LINE, np.uint8)
        work((0, parts, memory, scratch_bytes, 0, _NO_MAILBOXES), *arguments)
        return
    threads = max(min(threads, parts, int(cost / _NANOSECONDS_PER_THREAD)), 1)
    if len(_pool.mailboxes) < threads - 1:
        _pool.grow(threads - 1)
    memory = np.empty(threads * scratch_bytes + 2 * CACHE_LINE, np.uint8)
    parts_per_call = max(threads, int(parts * threads * _NANOSECONDS_PER_CALL / cost))
    for first in range(0, parts, parts_per_call):
        end = min(first + parts_per_call, parts)
        work((first, end, memory, scratch_bytes, threads - 1, _pool.mailboxes), *arguments)
