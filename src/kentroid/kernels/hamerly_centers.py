"""The centres as the narrow screen needs them: in panels, with their near neighbours and what their moves cost.

A cluster's `span` bounds `2 * distance + gap` over its rows. A centre farther away than that cannot close a gap, so
what happens elsewhere adds nothing to the cluster's `loss`.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.kernels.runtime.intrinsics import Pointer, aligned, pointer, popcount, stack_array
from kentroid.kernels.runtime.jit import LANES, inline_function, kernel
from kentroid.kernels.runtime.signatures import (
    Float32_1D,
    Float32_2D,
    Float64_2D,
    Int32_2D,
)
from kentroid.kernels.runtime.simd import (
    compress_store,
    fma,
    iota,
    load,
    movemask,
    reduce_max,
    reduce_min,
    splat,
    sqrt,
    store,
    vmax,
    vmin,
    where,
)
from kentroid.kernels.screening import EPSILON, HUGE, TINY, Quantization, drift_of

LOSS, SPAN, SLACK, REACH, DRIFT, APART = range(6)  # lines of `Plan.notes`
MAX_NEIGHBORS = 64


class HamerlyCenters(NamedTuple):
    """The centres, ready for a sweep. A panel is `LANES` centres, column by column; infinity pads the last."""

    before: Float64_2D  # (k, d), the centres of the last sweep
    notes: Float32_2D  # (6, k padded to whole vectors)
    panels: Float32_1D  # from its first cache line on: all centres, then for each centre those near it, itself first
    near: Int32_2D  # (k, MOST_NEAR), who those are; any other is at least `REACH` away


@inline_function
def _list_near(j: int, k: int, d: int, count: int, notes: Pointer, step: int, panels: Pointer, near: Pointer) -> None:
    """List up to `count` centres nearest to centre `j`, by adjusting a radius from the one that served last time."""
    apart, radius, low, high = notes + APART * step, notes[REACH * step + j], 0.0, np.inf
    apart[j] = np.inf
    if not 0 < radius < HUGE / 2:
        nearest = splat(np.float32(HUGE))
        for start in range(0, k, LANES):
            nearest = vmin(load(apart + start), nearest)
        radius = reduce_max(nearest)
    for _ in range(40):
        inside = 0
        for start in range(0, k, LANES):
            inside += popcount(movemask(load(apart + start) < radius))
        if inside >= count:
            high = radius
        else:
            low = radius
            if 8 * inside >= 7 * (count - 1):
                break
        radius = np.float32((low + high) / 2 if high < np.inf else 1.2 * low)
    members, found, reach = stack_array(np.int32, 96), 1, splat(np.float32(HUGE))
    members[0] = j
    for start in range(0, k, LANES):
        within = load(apart + start) < low
        found += compress_store(members + found, within, iota() + start)
        reach = vmin(where(within, HUGE, load(apart + start)), reach)
    notes[REACH * step + j] = reduce_min(reach)
    own = panels + (step + j * count) * d
    for place in range(count):
        other = near[place] = members[place] if place < found else j
        source, target = panels + (other & -LANES) * d + (other & LANES - 1), own + (place & -LANES) * d
        for f in range(d):
            target[f * LANES + (place & LANES - 1)] = source[f * LANES] if place < found else np.inf


@kernel
def prepare(centers: Float64_2D, frame: Quantization, plan: HamerlyCenters, listed: int) -> None:
    """Bring `plan` up to these centres, with `listed` near centres for each."""
    k, d = centers.shape
    notes, step, panels = pointer(plan.notes), plan.notes.shape[1], aligned(pointer(plan.panels), np.float32)
    origin, gain, rounding = pointer(frame.origin), pointer(frame.gain), (d + 8) * EPSILON
    for j in range(step):
        center, square = pointer(centers) + j * d, 0.0
        for f in range(d):
            value = (center[f] - origin[f]) * gain[f] if j < k else np.inf
            panels[(j & -LANES) * d + f * LANES + (j & LANES - 1)] = value
            square += value * value
        if j < k:
            notes[SLACK * step + j] = min(8 * EPSILON * math.sqrt(square) + TINY, HUGE)
            notes[DRIFT * step + j] = drift_of(
                center, pointer(plan.before) + j * d, pointer(frame.scale), d, frame.unit
            )
    for j in range(k):
        drift, span, slack = notes[DRIFT * step + j], notes[SPAN * step + j], notes[SLACK * step + j]
        own, loss = panels + (j & -LANES) * d + (j & LANES - 1), splat(np.float32(0))
        beyond = (span + 2.0 * drift) * (1 + 4 * EPSILON)
        for start in range(0, k, LANES):
            others = load(notes + DRIFT * step + start)
            if listed or (span > 0 and (drift > 0 or movemask(others > 0))):
                sums = splat(np.float32(0))
                for f in range(d):
                    offset = load(panels + start * d + f * LANES) - own[f * LANES]
                    sums = fma(offset, offset, sums)
                apart = (
                    vmax(vmin(sqrt(sums), HUGE) * (1 - rounding) - slack, 0) if slack < 1e10 else splat(np.float32(0))
                )
                store(notes + APART * step + start, where(iota() < k - start, apart, np.inf))
                harm = vmin(others + drift, beyond - apart)
                loss = vmax(where((iota() != j - start) & (iota() < k - start), harm, 0), loss)
        worst = reduce_max(loss) * (1 + 4 * EPSILON)
        notes[LOSS * step + j] = worst if worst < span else np.inf
        notes[SPAN * step + j] = (beyond - worst) * (1 + 4 * EPSILON) if worst < span else 0.0
        if listed:
            _list_near(j, k, d, listed, notes, step, panels, pointer(plan.near) + j * MAX_NEIGHBORS)
