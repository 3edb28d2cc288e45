"""The largest fits

`effort="rough"` with `verbose=1`, run once, on synthetic rows. Extra memory is the peak of NumPy's allocations during
the fit. The narrow rows are uniform, with 16 for each centre: four times the centres would take 16 times as long if any
part were quadratic. None of these sizes was used in tuning.
"""

import time
import tracemalloc

import numpy as np

import kentroid
from benchmarks.data import overlapping
from benchmarks.timing import heading, row


def seconds_to_fit(X, k, **options):
    start = time.perf_counter()
    kentroid.KMeans(k, random_state=0, **options).fit(X)
    return time.perf_counter() - start


def narrow():
    seconds_to_fit(np.random.default_rng(0).random((4096, 2)), 256, effort="rough")  # for the imports
    heading("Narrow rows", "case", "rough", "quick", "plain")
    for k in (4096, 16_384, 65_536):
        X = np.random.default_rng(0).random((16 * k, 2))
        times = (seconds_to_fit(X, k, effort=effort) for effort in ("rough", "quick", "plain"))
        row(f"{len(X):,} x 2, k={k:,}", *(f"{seconds:.2f} s" for seconds in times))


def wide(n=4_000_000, d=96, k=262_144):
    X = overlapping(n, d, k, np.float16)
    tracemalloc.start()
    seconds = seconds_to_fit(X, k, effort="rough", verbose=1)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    heading("Wide rows in float16", "case", "time", "input", "extra memory", "against the input")
    sizes = (f"{size / 1e6:,.0f} MB" for size in (X.nbytes, extra))
    row(f"{n:,} x {d}, k={k:,}", f"{seconds:.0f} s", *sizes, f"{extra / X.nbytes:.2f}")


def main():
    narrow()
    wide()
