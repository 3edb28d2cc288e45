"""Settings of the whole process that make a command faster. A library may not change them, but a program may."""

import gc
import os


def tune_process() -> None:
    """Call this before NumPy is imported."""
    gc.set_threshold(1_000_000)  # importing makes many objects and no garbage
    # After each product, OpenBLAS's threads would spin for 2**28 cycles, on cores that have other work to do.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
