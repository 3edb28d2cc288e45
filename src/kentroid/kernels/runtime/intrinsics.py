"""Operations on pointers, bits and counters that threads share. `compiler/lower_intrinsics.py` implements them."""

from collections.abc import Iterator
from typing import Any

from kentroid.kernels.runtime.jit import intrinsic

# A C pointer. `p[i]` checks no bounds and does not wrap around, and `p + n` is n elements further on.
Pointer = Any

CACHE_LINE = 64  # bytes; also the size of the widest vector


@intrinsic
def pointer(array: Any) -> Pointer:
    """A pointer to the first element of an array."""


@intrinsic
def address_of(start: Pointer) -> int:
    """A pointer as an integer."""


@intrinsic
def cast_pointer(start: Pointer, element: Any) -> Pointer:
    """The same address as a pointer to `element`: a NumPy type, or an array or pointer of that type."""


@intrinsic
def aligned(start: Pointer, element: Any) -> Pointer:
    """The first cache line at or after `start`, as a pointer to `element`."""


@intrinsic
def stack_array(element: Any, count: int) -> Pointer:
    """Uninitialised stack space for a constant `count` of values. `element` is their NumPy type, or one such value.

    A short array that is indexed only by unrolled loops ends up in registers.
    """


@intrinsic
def prefetch(address: Pointer | int) -> None:
    """Start loading a cache line into the L2 cache, which can wait for far more lines at once than L1 can."""


@intrinsic
def popcount(bits: int) -> int:
    """The number of bits that are set."""


@intrinsic
def trailing_zeros(bits: int) -> int:
    """The position of the lowest bit that is set. `bits` must not be 0."""


@intrinsic
def atomic_add(counter: Pointer, amount: int) -> int:
    """Add to an int64 that threads share, and return its old value."""


@intrinsic
def atomic_max(target: Pointer, value: Any) -> None:
    """Raise a float32 that threads share to at least `value`. Neither may be negative."""


# What the thread pool is made of. The atomic operations are on int64, and sequentially consistent.


@intrinsic
def shared_range(counter: Pointer, end: int) -> Iterator[int]:
    """Iterate over `atomic_add(counter, 1)` while that is less than `end`."""


@intrinsic
def atomic_load(source: Pointer) -> int:
    """The present value."""


@intrinsic
def atomic_exchange(target: Pointer, value: int) -> int:
    """Store `value`, and return the old one."""


@intrinsic
def compare_and_swap(target: Pointer, expected: int, value: int) -> bool:
    """Store `value` if the old one is `expected`, and return whether it was."""


@intrinsic
def lock_acquire(lock: int) -> None:
    """Sleep until the `PyThread_type_lock` at that address is free, and take it."""


@intrinsic
def lock_release(lock: int) -> None:
    """Free a `PyThread_type_lock`. Any thread may do so."""


@intrinsic
def yield_cpu() -> None:
    """Let another thread run, if one is waiting for this CPU."""


@intrinsic
def call_job(job: int) -> None:
    """Call `f(job)`, where `job` is the address of a structure that starts with a pointer to `f`."""
