"""How fast this machine can read memory and multiply, on all its threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.timing import best_of
from kentroid.core.host import thread_count
from kentroid.kernels.runtime.intrinsics import pointer, stack_array
from kentroid.kernels.runtime.jit import LANES, kernel
from kentroid.kernels.runtime.signatures import Float32_1D
from kentroid.kernels.runtime.simd import fma, load, reduce_add

ROUNDS = 10_000_000


@kernel
def _multiply(values: Float32_1D) -> float:
    x = load(pointer(values))
    sums = stack_array(x, 12)
    for r in range(12):
        sums[r] = load(pointer(values) + r)
    for _ in range(ROUNDS):
        for r in range(12):
            sums[r] = fma(x, x, sums[r])
    for r in range(12):
        x += sums[r]
    return reduce_add(x)


def ceilings():
    """Bytes a second, and float32 operations a second."""
    threads = thread_count(None)
    pieces = [np.ones(100_000_000 // threads, np.float32) for _ in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        reading, _ = best_of(lambda: list(pool.map(np.max, pieces)), 5)
        multiplying, _ = best_of(lambda: list(pool.map(_multiply, pieces)), 5)
    return sum(piece.nbytes for piece in pieces) / reading, threads * ROUNDS * 12 * LANES * 2 / multiplying
