"""Threads that share a kernel's work, part by part.

A shared kernel takes `(queue, scratch, ...)` and works on `claim`ed parts until none is left. The calling thread
works too, so a helper that wakes late costs nothing. Parts follow the data's shape and never the number of threads.
"""

import os
import threading
import time
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kentroid.kernels.runtime.intrinsics import atomic_add, pointer
from kentroid.kernels.runtime.jit import Compiled, inline_function, kernel

Queue = NDArray[np.int64]
Scratch = NDArray[np.uint8]

NEXT, END, DONE = 0, 1, 2
_WORTH_A_THREAD = 25_000  # nanoseconds of work
_WAVE = 150_000_000  # nanoseconds between returns to Python, where Ctrl-C is noticed
_SLACK = 2048  # scratch bytes for aligning its pieces

_jobs: SimpleQueue[tuple[Compiled, Queue, int, tuple[Any, ...], list[BaseException]]] = SimpleQueue()
_helpers: list[threading.Thread] = []


def _forget_helpers() -> None:
    global _jobs
    _jobs = SimpleQueue()
    _helpers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)


@inline_function
def next_part(queue: Queue, finished: int) -> int:
    """Report a part as `finished` (-1 at first), and return the next to do, or -1."""
    counters = pointer(queue)
    if finished >= 0:
        atomic_add(counters + DONE, 1)
    part: int = atomic_add(counters + NEXT, 1)
    return part if part < counters[END] else -1


@kernel
def _all_done(queue: Queue) -> bool:
    """Watch for a moment, which is far quicker than sleeping and being woken."""
    counters = pointer(queue)
    patience = 100_000
    while patience and atomic_add(counters + DONE, 0) < counters[END]:
        patience -= 1
    return patience > 0


def _help() -> None:
    while True:
        work, queue, scratch, arguments, failures = _jobs.get()
        try:
            if queue[NEXT] < queue[END]:
                work(queue, np.empty(scratch, np.uint8), *arguments)
        except Exception as error:
            failures.append(error)
        del arguments


def parallel_for(work: Compiled, threads: int, parts: int, cost: float, scratch: int, *arguments: Any) -> None:
    """Run a shared kernel over `parts`, which take roughly `cost` nanoseconds in all, with `scratch` bytes a thread."""
    room = np.empty(scratch + _SLACK, np.uint8)
    if cost < 2 * _WORTH_A_THREAD:
        work(np.array((0, parts, 0)), room, *arguments)
        return
    threads = min(threads, parts, int(cost / _WORTH_A_THREAD)) or 1
    wave = max(threads, int(parts * threads * _WAVE / cost))
    for start in range(0, parts, wave):
        queue = np.array((start, min(start + wave, parts), start))
        if threads == 1:
            work(queue, room, *arguments)
        else:
            _share_wave(work, threads, queue, room, arguments)


def _share_wave(work: Compiled, threads: int, queue: Queue, room: Scratch, arguments: tuple[Any, ...]) -> None:
    if not work.overloads:  # type: ignore[attr-defined]
        work(np.zeros(3, np.int64), room, *arguments)  # compile here, where Ctrl-C can stop it
    while len(_helpers) < threads - 1:
        helper = threading.Thread(target=_help, name="kentroid", daemon=True)
        helper.start()
        _helpers.append(helper)
    failures: list[BaseException] = []
    for _ in range(threads - 1):
        _jobs.put((work, queue, len(room), arguments, failures))
    try:
        work(queue, room, *arguments)
    finally:  # helpers hold bare addresses, so nothing may be freed before they finish
        while not (failures or _all_done(queue)):
            time.sleep(1e-4)
    if failures:
        raise failures[0]
