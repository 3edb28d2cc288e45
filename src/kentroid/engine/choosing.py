"""How many clusters the rows hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from kentroid.core.options import Options
from kentroid.core.types import Floats
from kentroid.engine.ladder import descend
from kentroid.engine.seeding import greedy
from kentroid.engine.separation import Gauge
from kentroid.sources.base import Memory, Source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SAMPLE = 6000


@dataclass(frozen=True, eq=False)
class Choice:
    """A number of clusters, and the evidence for it."""

    k: int
    runners_up: tuple[int, ...]  # the next best, best first
    reason: str
    scores: dict[int, float] = field(repr=False)  # higher is better
    inertia: dict[int, float] = field(repr=False)
    centers: Floats = field(repr=False)  # (k, d), in original units

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each k's score and inertia."""
        from kentroid.views.evidence import draw_evidence

        return draw_evidence(self, ax)


def choose(source: Source, options: Options, rng: np.random.Generator, k_max: int | None = None) -> Choice:
    """Choose k for an opened source."""
    rows = _few_rows(source, rng)
    n = int(np.count_nonzero(rows.block.weigh(np.ones(rows.block.n))))
    top = min(k_max or min(max(n // 8, min(n // 2, 10)), 64), n) or 1
    gauge, rungs, apart = Gauge(rows, rng), [], []
    for rung in descend(rows, min(top + max(top // 4, 2), n), rng):
        rungs.append(rung)
        if 1 < len(rung.centers) <= top:
            apart.append(np.tanh((gauge.depths(rung) - 2) / 1.5).sum())
    rows.block.forget()
    rungs.reverse()
    inertia = np.array([rung.inertia for rung in rungs])
    falls = np.maximum(-np.diff(np.log(inertia + 1e-12 * inertia[0] + 1e-300)), 1e-4)
    falls = np.append(falls, [falls[-1:]] * 2)
    elbows = np.log(falls[:-2] / np.maximum(falls[1:-1], falls[2:])).clip(-1, 3)
    scores = np.append(2.8, np.array(apart[::-1]) + 2 * elbows[: top - 1])
    k, *others = (np.argsort(-scores, kind="stable") + 1).tolist()
    reason = f"{k} clusters stand apart best." if k > 1 else "The rows form one group, with no gaps inside it."
    inertias = (inertia[:top] / (2 if source.cosine else 1)).tolist()
    return Choice(
        k,
        tuple(others[:3]),
        reason,
        dict(enumerate(scores.tolist(), 1)),
        dict(enumerate(inertias, 1)),
        rungs[k - 1].centers,
    )


def _few_rows(source: Source, rng: np.random.Generator) -> Memory:
    """All the rows if they are few, else a sample that favours far rows and small groups."""
    whole = source.whole()
    if whole and whole.block.n <= _SAMPLE * 4 // 3:
        return whole
    rough = greedy(source.sample(_SAMPLE // 4, rng).block, 16, rng)
    return source.sample(_SAMPLE, rng, (rough, source.sweep(rough)))
