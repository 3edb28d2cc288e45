"""Small passes over per-row values, which NumPy would do slowly or with copies."""

from kentroid.core.types import Floats, Ints
from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel


@kernel
def sample_by_mass(mass: Floats, shares: Floats, out: Ints) -> None:
    """The row in which each of the rising `shares` of the whole `mass` falls. A row of no mass is never drawn."""
    each, whole, last = pointer(mass), 0.0, 0
    for i in range(mass.size):
        whole += each[i]
        if each[i] > 0:
            last = i
    i, passed = 0, each[0]
    for s in range(shares.size):
        while i < last and passed <= pointer(shares)[s] * whole:
            i += 1
            passed += each[i]
        pointer(out)[s] = i


@kernel
def sampling_mass(squares: Floats, rate: float, floors: Floats, labels: Ints) -> None:
    """`squares = squares * rate + floors[labels]`."""
    for i in range(squares.size):
        pointer(squares)[i] = pointer(squares)[i] * rate + pointer(floors)[pointer(labels)[i]]


@kernel
def relabel(labels: Ints, names: Ints) -> None:
    """`labels = names[labels]`, where -1 stays."""
    for i in range(labels.size):
        if pointer(labels)[i] >= 0:
            pointer(labels)[i] = pointer(names)[pointer(labels)[i]]


@kernel
def arg_largest(values: Floats, out: Ints) -> None:
    """Where the `out.size` greatest values are, in no order. `out` is a heap with the least of them on top."""
    value, heap, size = pointer(values), pointer(out), out.size
    for i in range(values.size):
        if i < size:
            at = i
            while at and value[i] < value[heap[(at - 1) // 2]]:
                heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
            heap[at] = i
        elif value[i] > value[heap[0]]:
            at = 0
            while 2 * at + 1 < size:
                child = 2 * at + 1
                child += child + 1 < size and value[heap[child + 1]] < value[heap[child]]
                if value[heap[child]] >= value[i]:
                    break
                heap[at], at = heap[child], child
            heap[at] = i


@kernel
def arg_smallest_per_row(values: Floats, out: Ints) -> None:
    """For each row of `values`, the columns of its smallest few, smallest first."""
    (n, k), length = values.shape, out.shape[1]
    for i in range(n):
        value, listed, limit = pointer(values) + i * k, pointer(out) + i * length, 0.0
        for j in range(k):
            if j < length or value[j] < limit:
                at = min(j, length - 1)
                while at and value[j] < value[listed[at - 1]]:
                    listed[at], at = listed[at - 1], at - 1
                listed[at] = j
                limit = value[listed[min(j, length - 1)]]
