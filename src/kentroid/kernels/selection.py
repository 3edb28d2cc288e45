"""Sampling, relabelling and partial sorting of per-row values, which NumPy would do slowly or with copies."""

from kentroid.kernels.runtime.intrinsics import pointer
from kentroid.kernels.runtime.jit import kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Float64_2D, Int32_1D, Int32_2D


@kernel
def sample_by_mass(mass: Float64_1D, quantiles: Float64_1D, out: Int32_1D) -> None:
    """Inverse transform sampling: fill `out` with the row at each of the ascending `quantiles` of the total `mass`.

    A row of zero mass is never drawn, whatever the rounding.
    """
    masses = pointer(mass)
    total = 0.0
    last_positive = 0
    for i in range(mass.size):
        total += masses[i]
        if masses[i] > 0:
            last_positive = i
    i = 0
    cumulative = masses[0]
    for draw in range(quantiles.size):
        while i < last_positive and cumulative <= pointer(quantiles)[draw] * total:
            i += 1
            cumulative += masses[i]
        pointer(out)[draw] = i


@kernel
def relabel(labels: Int32_1D, new_numbers: Int32_1D) -> None:
    """`labels[:] = new_numbers[labels]`, except that -1 stays."""
    for i in range(labels.size):
        if pointer(labels)[i] >= 0:
            pointer(labels)[i] = pointer(new_numbers)[pointer(labels)[i]]


@kernel
def arg_largest(values: Float64_1D, out: Int32_1D) -> None:
    """Fill `out` with the positions of the largest `values`, in no order. It is kept as a binary min-heap."""
    value = pointer(values)
    heap = pointer(out)
    for i in range(values.size):
        if i < out.size:  # sift up
            node = i
            while node and value[i] < value[heap[(node - 1) // 2]]:
                heap[node] = heap[(node - 1) // 2]
                node = (node - 1) // 2
            heap[node] = i
        elif value[i] > value[heap[0]]:  # replace the smallest, and sift down
            node = 0
            while 2 * node + 1 < out.size:
                child = 2 * node + 1
                if child + 1 < out.size and value[heap[child + 1]] < value[heap[child]]:
                    child += 1
                if value[heap[child]] >= value[i]:
                    break
                heap[node] = heap[child]
                node = child
            heap[node] = i


@kernel
def arg_smallest_per_row(values: Float64_2D, out: Int32_2D) -> None:
    """Fill `out` (n, m) with the columns of the m smallest in each row of `values` (n, k), by insertion sort."""
    n, k = values.shape
    m = out.shape[1]
    for i in range(n):
        row = pointer(values) + i * k
        smallest = pointer(out) + i * m
        largest_kept = 0.0
        for j in range(k):
            if j < m or row[j] < largest_kept:
                position = min(j, m - 1)
                while position and row[j] < row[smallest[position - 1]]:
                    smallest[position] = smallest[position - 1]
                    position -= 1
                smallest[position] = j
                largest_kept = row[smallest[min(j, m - 1)]]
