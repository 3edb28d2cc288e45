"""The centres as the narrow screen needs them: in panels, with their near neighbours and what their moves cost.

A cluster's `span` bounds `2 * distance + gap` over its rows. A centre farther away than that cannot close a gap, so
what happens elsewhere adds nothing to the cluster's `loss`.
"""

import math
from typing import NamedTuple

import numpy as np

from kentroid.core.types import Floats, Ints, Singles
from kentroid.kernels.frame import EPSILON, HUGE, TINY, Frame, drift_of
from kentroid.kernels.jit import LANES, inlined, steady
from kentroid.kernels.primitives import Pointer, aligned, count_bits, pointer, stack
from kentroid.kernels.simd import (
    append,
    bits_of,
    fma,
    lane_numbers,
    largest,
    least,
    load,
    most,
    root,
    smallest,
    spread,
    store,
    where,
)

LOSS, SPAN, SLACK, REACH, DRIFT, APART = range(6)  # lines of `Plan.notes`
MOST_NEAR = 64


class Plan(NamedTuple):
    """The centres, ready for a sweep. A panel is `LANES` centres, column by column; infinity pads the last."""

    before: Floats  # (k, d), the centres of the last sweep
    notes: Singles  # (6, k padded to whole vectors)
    panels: Singles  # from its first cache line on: all centres, then for each centre those near it, itself first
    near: Ints  # (k, MOST_NEAR), who those are; any other is at least `REACH` away


@inlined
def _list_near(j: int, k: int, d: int, count: int, notes: Pointer, step: int, panels: Pointer, near: Pointer) -> None:
    """List up to `count` centres nearest to centre `j`, by adjusting a radius from the one that served last time."""
    apart, radius, low, high = notes + APART * step, notes[REACH * step + j], 0.0, np.inf
    apart[j] = np.inf
    if not 0 < radius < HUGE / 2:
        nearest = spread(np.float32(HUGE))
        for start in range(0, k, LANES):
            nearest = least(load(apart + start), nearest)
        radius = largest(nearest)
    for _ in range(40):
        inside = 0
        for start in range(0, k, LANES):
            inside += count_bits(bits_of(load(apart + start) < radius))
        if inside >= count:
            high = radius
        else:
            low = radius
            if 8 * inside >= 7 * (count - 1):
                break
        radius = np.float32((low + high) / 2 if high < np.inf else 1.2 * low)
    members, found, reach = stack(np.int32, 96), 1, spread(np.float32(HUGE))
    members[0] = j
    for start in range(0, k, LANES):
        within = load(apart + start) < low
        found += append(members + found, within, lane_numbers() + start)
        reach = least(where(within, HUGE, load(apart + start)), reach)
    notes[REACH * step + j] = smallest(reach)
    own = panels + (step + j * count) * d
    for place in range(count):
        other = near[place] = members[place] if place < found else j
        source, target = panels + (other & -LANES) * d + (other & LANES - 1), own + (place & -LANES) * d
        for f in range(d):
            target[f * LANES + (place & LANES - 1)] = source[f * LANES] if place < found else np.inf


@steady
def prepare(centers: Floats, frame: Frame, plan: Plan, listed: int) -> None:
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
        own, loss = panels + (j & -LANES) * d + (j & LANES - 1), spread(np.float32(0))
        beyond = (span + 2.0 * drift) * (1 + 4 * EPSILON)
        for start in range(0, k, LANES):
            others = load(notes + DRIFT * step + start)
            if listed or (span > 0 and (drift > 0 or bits_of(others > 0))):
                sums = spread(np.float32(0))
                for f in range(d):
                    offset = load(panels + start * d + f * LANES) - own[f * LANES]
                    sums = fma(offset, offset, sums)
                apart = (
                    most(least(root(sums), HUGE) * (1 - rounding) - slack, 0) if slack < 1e10 else spread(np.float32(0))
                )
                store(notes + APART * step + start, where(lane_numbers() < k - start, apart, np.inf))
                harm = least(others + drift, beyond - apart)
                loss = most(where((lane_numbers() != j - start) & (lane_numbers() < k - start), harm, 0), loss)
        worst = largest(loss) * (1 + 4 * EPSILON)
        notes[LOSS * step + j] = worst if worst < span else np.inf
        notes[SPAN * step + j] = (beyond - worst) * (1 + 4 * EPSILON) if worst < span else 0.0
        if listed:
            _list_near(j, k, d, listed, notes, step, panels, pointer(plan.near) + j * MOST_NEAR)
