"""Small passes over per-row values, which NumPy would do slowly or with copies."""

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Int32_1D, Int32_2D


@kernel
def sample_by_mass(mass: Float64_1D, shares: Float64_1D, out: Int32_1D) -> None:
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
def sampling_mass(squares: Float64_1D, rate: float, floors: Float64_1D, labels: Int32_1D) -> None:
    """`squares = squares * rate + floors[labels]`."""
    for i in range(squares.size):
        pointer(squares)[i] = pointer(squares)[i] * rate + pointer(floors)[pointer(labels)[i]]


@kernel
def relabel(labels: Int32_1D, names: Int32_1D) -> None:
    """`labels = names[labels]`, where -1 stays."""
    for i in range(labels.size):
        if pointer(labels)[i] >= 0:
            pointer(labels)[i] = pointer(names)[pointer(labels)[i]]


@kernel
def arg_largest(values: Float64_1D, out: Int32_1D) -> None:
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
def arg_smallest_per_row(values: Float64_2D, out: Int32_2D) -> None:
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
