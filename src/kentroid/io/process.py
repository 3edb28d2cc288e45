"""Refusing the states of a process in which Polars would hang or abort instead of raising an error."""

import os
import threading

import polars as pl

from kentroid.errors import InputError

_PROBE_SECONDS = 10
_checked_process: int | None = None  # a forked child inherits its parent's id here


def check_process() -> None:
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
