"""Refusing the states of a process in which Polars would hang or abort instead of raising an error."""

import os

from kentroid.errors import InputError

_first_user: int | None = None  # the process that read a table first, which a forked child inherits


def check_process() -> None:
    global _first_user
    _first_user = _first_user or os.getpid()
    if _first_user != os.getpid():
        raise InputError(
            "This process was forked from one that had already read a table, and Polars' threads do not survive a "
            'fork. Start worker processes with spawn: multiprocessing.get_context("spawn").'
        )
