"""Refusing the states of a process in which Polars would hang or abort instead of raising an error."""

import ctypes
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from kentroid.errors import InputError
from kentroid.io.read_csv import CSV_SUFFIXES

_MB = 1_000_000
_M_ARENA_MAX = -8  # from malloc.h
_PROBE_SECONDS = 10
_checked_process: int | None = None  # a forked child inherits its parent's id here


def check_address_space(paths: Sequence[Path]) -> None:
    """Under `ulimit -v`, which counts reserved addresses too, a failed allocation in Polars ends the process."""
    if sys.platform != "linux":
        return
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)  # or glibc reserves 64 MB for each of a dozen threads
    # Measured peaks, rounded up: the libraries, the threads' stacks, and the batches in hand.
    size = sum(path.stat().st_size if path.is_file() else 100 * _MB for path in paths if os.path.exists(path))
    libraries = 1000 * _MB if all(path.suffix.lower() in CSV_SUFFIXES for path in paths) else 1500 * _MB
    needed = libraries + 10 * _MB * (os.cpu_count() or 1) + min(50 * size, 1700 * _MB)
    if limit < needed:
        raise InputError(
            f"This table needs about {needed / 1e9:.1f} GB of address space, most of it reserved but not used. "
            f"ulimit -v allows {limit / 1e9:.1f} GB: raise it."
        )


def check_fork() -> None:
    global _checked_process
    if _checked_process == os.getpid():
        return
    if _checked_process is not None or not _polars_answers():
        raise InputError(
            "This process was forked from one that had already used Polars, whose threads do not survive a fork. "
            'Start worker processes with spawn: multiprocessing.get_context("spawn").'
        )
    _checked_process = os.getpid()


def _polars_answers() -> bool:
    """Polars does not tell whether a parent process started its threads, so it is given a trivial task."""
    probe = threading.Thread(target=pl.read_csv, args=[b"a\n1\n"], daemon=True)
    probe.start()
    for _ in range(_PROBE_SECONDS):  # in steps, so that time spent suspended does not use up the wait
        probe.join(1)
    return not probe.is_alive()
