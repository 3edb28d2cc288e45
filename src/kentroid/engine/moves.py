"""What a search can do to a set of centres. Each move runs on the one loop, and the rows keep their bounds."""

from typing import NamedTuple

import numpy as np

from kentroid.core.dots import dots
from kentroid.core.loop import Rules, lloyd, move
from kentroid.core.tally import Tally
from kentroid.core.types import Floats, Indices, Ints
from kentroid.kernels import hartigan, selection
from kentroid.sources.base import Source

STRIDE = 1.7  # centres overshoot their means, which saves about a third of the steps
_FULL_SWEEP = 3  # what a sweep without bounds counts as


class Found(NamedTuple):
    centers: Floats  # (k, d), the means of the clusters
    errors: Floats  # (k,), their inertias
    inertia: float
    swept: Floats  # the centres that made these clusters


class Mover:
    """Makes moves on rows in one block, and counts the sweeps that they take."""

    def __init__(self, rows: Source, rng: np.random.Generator) -> None:
        whole = rows.whole()
        assert whole is not None
        self.rows, self.block, self.rng, self.sweeps = rows, whole.block, rng, 0
        self._runners = np.zeros(self.block.n + 64, np.int32)

    def settle(self, centers: Floats, steps: int, enough: float) -> Found:
        """Run the loop until a step gains less than `enough`."""
        for state in lloyd(self.rows, centers, Rules(steps, stride=STRIDE)):
            self.sweeps += 1
            if state.gain < enough:
                break
        return self._found(state.centers, state.tally)

    def _found(self, swept: Floats, tally: Tally) -> Found:
        means, _ = move(self.rows, swept, tally, relocate=False)
        errors = tally.errors(means, self.rows.space)
        if errors is None:
            squares = self.block.weigh(self.block.squares(means))
            errors = np.bincount(self.block.labels, squares, len(means)).astype(np.float64)
        return Found(means, errors, float(errors.sum()), swept)

    def grow(self, found: Found, count: int) -> Floats:
        """Split `count` clusters of large error, each along the way to one of its rows."""
        k, block = len(found.centers), self.block
        split = np.argsort(found.errors * self.rng.lognormal(0, 0.3, k))[-count:]
        pool = self.rng.integers(block.n, size=12 * k)
        if len(block.weights):
            pool = pool[block.weights[pool] > 0]
        member = np.full(k, -1)
        member[block.labels[pool]] = pool
        for j in split[member[split] < 0]:
            member[j] = block.weigh((block.labels == j).astype(float)).argmax()
        push = (block.take(member[split]) - found.centers[split]) * 0.3
        centers = np.concatenate([found.centers, found.centers[split] + push])
        centers[split] -= push
        self.rows.rearrange(np.concatenate([np.arange(k), np.full(len(split), -1)]))
        return _normal(centers) if self.rows.cosine else centers

    def scatter(self, found: Found, count: int) -> Floats:
        """Add centres on rows drawn by their error. That reaches a few far rows, which no split would."""
        block, drawn = self.block, np.empty(count, np.int32)
        selection.sample_by_mass(
            block.weigh(block.squares(found.centers)), (np.arange(count) + self.rng.random(count)) / count, drawn
        )
        self.rows.rearrange(np.concatenate([np.arange(len(found.centers)), np.full(count, -1)]))
        return np.concatenate([found.centers, block.take(drawn)])

    def _sweep_with_runners(self, centers: Floats) -> tuple[Tally, Ints]:
        self.sweeps += _FULL_SWEEP
        return self.block.sweep(centers, self._runners), self._runners[: self.block.n]

    def uses(self, centers: Floats) -> tuple[Floats, Ints]:
        """What the inertia would rise by without each centre, and which centre would take most of its rows."""
        block, (_, runners) = self.block, self._sweep_with_runners(centers)
        losses = block.squares(centers, runners)
        losses -= block.squares(centers)
        uses, heirs = np.zeros((2, len(centers))), np.full(len(centers), -1, np.int32)
        hartigan.accumulate_utilities(block.labels, runners, block.weigh(losses), uses, heirs)
        return uses[0], heirs

    def shrink(self, centers: Floats, k: int, keep_last: bool = False) -> Floats:
        """Drop the least useful centres, but never one that another leaves its rows to. The rest keep their numbers."""
        while (extra := len(centers) - k) > 0:
            uses, heirs = self.uses(centers)
            if keep_last:
                uses[k:] = np.inf
            order = np.argsort(uses, kind="stable")[: 3 * extra]
            needed: set[int] = set()
            dropped: dict[int, int] = {}
            for j, heir in zip(order.tolist(), heirs[order].tolist(), strict=True):
                if len(dropped) < extra and j not in needed and heir not in dropped:
                    needed.add(heir)
                    dropped[j] = heir
            origins = _renumbered(len(centers), dropped)
            centers = centers[origins]
            self.rows.rearrange(origins)
        return centers

    def polish(self, found: Found, rounds: int, enough: float) -> Found:
        """Hartigan's moves of single rows, which go on where Lloyd's have stopped."""
        for _ in range(rounds if self.block.trades else 0):
            tally, runners = self._sweep_with_runners(found.centers)
            found = self._found(found.centers, tally)
            gain = self.block.trade(found.centers, tally.weights.copy(), runners, enough / 10)
            found = found._replace(inertia=found.inertia - gain)
            if gain <= enough:
                break
        return found


def _renumbered(count: int, dropped: dict[int, int]) -> Indices:
    """Where each remaining centre was. The last ones fill the holes, each if it can that of a centre it succeeds."""
    origins = np.arange(count - len(dropped))
    spare, holes = {j for j in range(len(origins), count) if j not in dropped}, []
    for j, heir in dropped.items():
        if j < len(origins) and heir in spare:
            origins[j] = heir
            spare.remove(heir)
        elif j < len(origins):
            holes.append(j)
    origins[holes] = sorted(spare)
    return origins


def _normal(centers: Floats) -> Floats:
    lengths: Floats = np.sqrt(dots(centers, centers))[:, None]
    return centers / lengths
