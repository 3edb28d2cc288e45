"""The course of a fit at each effort: which runs of the loop and which search, on which rows."""

from dataclasses import replace

import numpy as np

from kentroid.core.loop import Rules, State, last_of, lloyd, move, rough_inertia
from kentroid.core.options import Options
from kentroid.core.steps import Step
from kentroid.core.types import Floats
from kentroid.engine.line import exact_centers
from kentroid.engine.moves import STRIDE
from kentroid.engine.search import improve
from kentroid.engine.seeding import first_centers, hasty, plus_plus
from kentroid.engine.watching import Watcher
from kentroid.sources.base import Source


class Course:
    """Every method that returns a state leaves the source swept by its centres."""

    def __init__(self, source: Source, k: int, options: Options, rng: np.random.Generator, watcher: Watcher) -> None:
        self.source, self.k, self.options, self.rng, self.watcher = source, k, options, rng, watcher
        self.rules = Rules(options.max_iter, options.tol, options.empty == "relocate")

    def run(self, suggested: Floats | None) -> State:
        """`suggested` centres stand in for the first k-means++ seeding."""
        options, effort = self.options, self.options.chosen_effort
        if effort == "quick":
            return self._quick()
        if effort != "plain" and not (options.trim or options.limited or options.given_centers):
            optimum = exact_centers(self.source, self.k)
            if optimum is not None:
                return self._watched(optimum)
        state = self._plain(suggested if options.seeds_by_distance else None)
        if effort == "plain" or self.watcher.stopped or not state.converged:
            return state
        return self._searched(state, effort)

    def _watched(self, centers: Floats) -> State:
        for state in lloyd(self.source, centers, self.rules):
            if self.watcher.show(state.centers, "move" if state.iteration else "start", state.tally):
                break
        return state

    def _first_centers(self, suggested: Floats | None) -> Floats:
        return first_centers(self.source, self.k, self.options.init, self.rng) if suggested is None else suggested

    def _plain(self, suggested: Floats | None) -> State:
        """Run the loop from each start, and keep the best."""
        source, starts = self.source, self.options.starts
        best: tuple[float, State, list[Step]] | None = None
        for start in range(starts):
            state = self._watched(self._first_centers(None if start else suggested))
            inertia = source.inertia(state.centers) if starts > 1 else 0.0
            if best is None or inertia < best[0] * (1 - 1e-12):
                best = inertia, state, self.watcher.steps
            if self.watcher.stopped:
                break
        assert best is not None
        return state if best[1] is state else self._back_to(best[1], best[2])

    def _back_to(self, state: State, steps: list[Step]) -> State:
        state = replace(state, tally=self.source.sweep(state.centers))
        self.watcher.resume(steps, state.centers)
        return state

    def _at_most(self, size: int, swept: State | None = None) -> Source:
        """The rows to work on: all of them if they are at hand and not many more than `size`."""
        source, whole = self.source, self.source.whole()
        if whole and whole.block.n <= 2.6 * size:
            return whole
        if not whole:
            size = min(size, max(source.room // (len(source.space.scale) * source.dtype.itemsize + 64), 8 * self.k))
        return source.sample(size, self.rng, None if swept is None else (swept.centers, swept.tally))

    def _hurried(self, rows: Source, centers: Floats, share: float) -> State:
        """Run the loop with long strides, until a step gains less than that `share` of the inertia."""
        for state in lloyd(rows, centers, self.rules._replace(stride=STRIDE)):
            if not state.iteration:
                enough = share * rough_inertia(rows, state.centers, state.tally)
            elif state.gain < enough:
                return replace(state, converged=True)
        return state

    def _quick(self) -> State:
        """Train on an even sample. If that proves to have missed some far rows, draw again by distance."""
        state, expected = self._trained(None)
        if rough_inertia(self.source, state.centers, state.tally) > 1.03 * expected:
            state, _ = self._trained(state)
        self.watcher.show(state.centers, "start")
        return state

    def _trained(self, swept: State | None) -> tuple[State, float]:
        """Train on a sample and label all the rows. Also return the inertia that the sample promised."""
        source, options, runs = self.source, self.options, []
        rows = self._at_most(2000 + 256 * self.k, swept)
        for _ in range(options.starts):
            seeds = (plus_plus if swept else hasty)(rows, self.k, self.rng) if options.seeds_by_distance else None
            trained = self._hurried(rows, self._first_centers(seeds), 4e-5)
            means, _ = move(rows, trained.centers, trained.tally, relocate=False)
            runs.append((rough_inertia(rows, means, trained.tally), replace(trained, centers=means)))
        (expected, trained), whole = min(runs, key=lambda run: run[0]), source.whole()
        if whole and whole is not rows:
            whole.block.once = True
        del rows, runs
        centers = source.rounded(trained.centers)
        return replace(trained, centers=centers, tally=source.sweep(centers)), expected

    def _searched(self, plain: State, effort: str) -> State:
        """Search from a plain fit, finish on all the rows, and keep the better of the two."""
        source, watcher, thorough = self.source, self.watcher, effort == "thorough"
        before, shown = source.inertia(plain.centers), len(watcher.steps)
        if self.k == 1 or not before:
            return plain
        least = 8000 if plain.centers.shape[1] <= 32 else 3000
        rows = self._at_most(200_000 + 2000 * self.k if thorough else least + 150 * self.k, plain)
        direct, whole = rows is source, rows.whole()
        assert whole is not None
        centers = plain.centers if direct else self._hurried(rows, plain.centers, 1e-5).centers
        on_rows = whole.block.n * whole.block.row_cost(self.k)  # on sparse rows, moving the centres can cost far more
        sweeps = int(self._budget(whole.block.n, plain.iteration, thorough) * on_rows / (on_rows + 5 * centers.size))
        report = (lambda better: watcher.show(better, "jump")) if direct and watcher.active else None
        found = improve(rows, centers, self.rng, effort, sweeps, report)
        del rows, whole
        if watcher.stopped:
            assert watcher.shown is not None
            return replace(next(lloyd(source, watcher.shown, self.rules)), iteration=plain.iteration)
        if found is not None:
            found = found if direct else self._hurried(source, found, 1e-6 if thorough else 2e-5).centers
            state = last_of(lloyd(source, found, self.rules._replace(tol=0.0) if thorough else self.rules))
            if source.inertia(state.centers) < before:
                watcher.show(state.centers, "jump", last=True)
                return replace(state, iteration=plain.iteration)
        elif not direct:
            return plain
        return self._back_to(plain, watcher.steps[:shown])

    def _budget(self, rows: int, steps: int, thorough: bool) -> int:
        """Sweeps for the search: many where they cost next to nothing, and else a few times the plain fit's work."""
        cost = rows * (20 + self.k * (2 + len(self.source.space.scale)) / 16)  # rough cycles
        if thorough:
            return int(np.clip(5e10 / cost, 2000, 200_000))
        return int(np.clip(max(1.5e8 / cost, 1.5 * steps * self.source.space.summary.rows / rows), 40, 300))
