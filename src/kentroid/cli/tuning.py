"""Settings of the whole process that make a command faster. A library may not change them, but a program may."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD = -1  # from malloc.h
_M_MMAP_THRESHOLD = -3
_REUSED_BYTES = 32 << 20  # the most that glibc's own sliding threshold reaches


def tune_process() -> None:
    """Call this before NumPy is imported."""
    gc.set_threshold(1_000_000)  # importing makes many objects and no garbage
    # After each product, OpenBLAS's threads would spin for 2**28 cycles, on cores that have other work to do.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Each batch reuses the memory of the one before, which glibc would hand back to the system and fault in again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _REUSED_BYTES)
