"""The best cuts of sorted values when every cluster has a price."""

from kentroid.kernels.runtime.intrinsics import Pointer, pointer
from kentroid.kernels.runtime.jit import inline_function, kernel
from kentroid.kernels.runtime.signatures import Float64_1D, Int32_2D


@inline_function
def _through(weights: Pointer, sums: Pointer, best: Pointer, start: int, end: int) -> float:
    """The gain up to `end` if the last cluster begins at `start`."""
    weight, total = weights[end] - weights[start], sums[end] - sums[start]
    gain: float = best[start] + (total * total / weight if weight > 0 else 0.0)
    return gain


@kernel
def optimal_cuts(
    running_weights: Float64_1D, running_sums: Float64_1D, price: float, gains: Float64_1D, room: Int32_2D
) -> int:
    """Fill `gains[j]` with the most that clusters of the first j values can gain, each less its `price`.

    A cluster gains its squared sum over its weight. Returns how many cuts the best clusters of all the values make,
    both ends included, and leaves them in `room[0]`, last first. `room` is (3, len(gains)).

    Once a later start beats an earlier one it does so for every later end. So a queue holds the starts that may
    still win, each with the first end at which it does.
    """
    weights, sums, best, last = pointer(running_weights), pointer(running_sums), pointer(gains), gains.size - 1
    starts, wins, before = pointer(room), pointer(room) + gains.size, pointer(room) + 2 * gains.size
    best[0] = starts[0] = wins[0] = head = tail = 0
    for j in range(1, last + 1):
        while head < tail and wins[head + 1] <= j:
            head += 1
        before[j] = starts[head]
        best[j] = _through(weights, sums, best, starts[head], j) - price
        if j == last or _through(weights, sums, best, j, last) <= _through(weights, sums, best, starts[tail], last):
            continue
        low = high = j
        while tail >= head:
            low = max(wins[tail], j + 1)
            if _through(weights, sums, best, j, low) <= _through(weights, sums, best, starts[tail], low):
                high = last
                break
            tail, high = tail - 1, low
        stride = 1
        while high - low > 1:  # it loses at `low` and wins at `high`, most often just after `low`
            end = min(low + stride, (low + high) // 2)
            if _through(weights, sums, best, j, end) > _through(weights, sums, best, starts[tail], end):
                high = end
            else:
                low, stride = end, 2 * stride
        tail += 1
        starts[tail], wins[tail] = j, high
    starts[0], count = last, 1
    while starts[count - 1]:
        starts[count] = before[starts[count - 1]]
        count += 1
    return count
