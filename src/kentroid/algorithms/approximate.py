"""The strategy of `effort="rough"` and `"quick"`: train approximately, and then label every row exactly, once."""

import numpy as np

from kentroid.algorithms.initialization import initial_centers
from kentroid.algorithms.lloyd import State, converge
from kentroid.algorithms.seeding import fast_kmeans_plusplus, kmeans_plusplus
from kentroid.algorithms.strategies import ShowStep, Strategy
from kentroid.algorithms.training import MANY_CLUSTERS, Trained, Trainer
from kentroid.core import progress
from kentroid.core.options import Options
from kentroid.core.types import Floats
from kentroid.sources.base import Source
from kentroid.tally import Tally

_MAX_REFILLS = 4
_SAMPLE_SLACK = 2.6  # a sample pays only if it is this many times smaller than the rows
# If all the rows have this many times a sample's inertia, beyond what fitting its centres explains, it missed far rows.
_MAX_SAMPLE_OPTIMISM = 1.03


class ApproximateStrategy(Strategy):
    """Seeding is part of the training, as are the starts that `n_init` asks for, so `run` does everything."""

    _seeds_plainly = False

    def __init__(self, source: Source, k: int, options: Options, rng: np.random.Generator) -> None:
        super().__init__(source, k, options, rng)
        assert self.effort.training is not None
        self._training = self.effort.training
        self.n_starts = 1
        self._suggested: Floats | None = None
        self._show: ShowStep | None = None
        self._shown: Floats | None = None  # the centres of the last step that was shown
        self._stopped = False
        self._sample_rows = 0  # in the uniform sample, if one was drawn

    def run(self, suggested: Floats | None, show: ShowStep | None) -> State:
        self._suggested = suggested
        self._show = show
        trained = self._train(guide=None)
        centers, tally = self._label(trained.centers)
        if self._sample_rows and not self._stopped:
            # Fitting k means to m rows lowers their inertia by about k / m, and raises that of other rows as much.
            allowed = (_MAX_SAMPLE_OPTIMISM + 2 * self.k / self._sample_rows) * trained.inertia
            if self.source.approximate_inertia(centers, tally) > allowed:
                trained = self._train(guide=centers)
                centers, tally = self._label(trained.centers)

        is_shown = self._shown is not None and np.array_equal(self._shown, trained.centers)
        if self.settings.relocate and not (self._stopped or tally.counts.all()):
            centers, tally = self._refill(centers, tally)
            is_shown = False
        if show is not None and not (is_shown or self._stopped):
            show(centers, "jump", tally)
        return State(centers, tally, trained.n_iter, converged=trained.converged)

    def _label(self, centers: Floats) -> tuple[Floats, Tally]:
        centers = self.source.rounded(centers)  # now, so that finishing the fit needs no further sweep
        progress.begin("labelling every row", self.source.n_rows)
        return centers, self.source.sweep(centers, final=True)

    def _refill(self, centers: Floats, tally: Tally) -> tuple[Floats, Tally]:
        """Move the centres of empty clusters to the farthest rows. The others stay, which makes the sweeps cheap."""
        for _ in range(_MAX_REFILLS):
            empty = np.flatnonzero(tally.counts == 0)
            if not len(empty):
                return centers, tally
            farthest = self.source.farthest_rows(centers, len(empty))
            rows = np.unique(farthest.rows[farthest.squared_distances > 0], axis=0)
            if not len(rows):
                return centers, tally
            centers = centers.copy()
            centers[empty[: len(rows)]] = self.source.rounded(rows)
            tally = self.source.sweep(centers, final=True)
        # The rows have many copies, or there are fewer different ones than centres.
        state = converge(self.source, centers, self.settings)
        return state.centers, state.tally

    def _train(self, guide: Floats | None) -> Trained:
        """The best of the starts. With a `guide`, their sample is a coreset."""
        source = self.source
        trainer = Trainer(self._training, self.settings, self.rng, self._show_step if self._show else None)
        from_tree = self.k >= MANY_CLUSTERS and self.options.uses_kmeans_plusplus and self._suggested is None
        if not from_tree:
            rows = source.sample_if_large(
                self._training.sample.for_clusters(self.k), self.k, self.rng, _SAMPLE_SLACK, guide
            )
            self._sample_rows = rows.n_rows if rows.n_rows < source.space.columns.n_rows else 0

        best = None
        for _ in range(self.options.n_starts):
            if from_tree:
                trained = trainer.from_tree(source, self.k)
            else:
                trained = trainer.from_centers(rows, self._first_centers(rows, is_coreset=guide is not None))
            if best is None or self._stopped or trained.inertia < best.inertia:
                best = trained
            if self._stopped:
                break
        assert best is not None
        return best

    def _first_centers(self, rows: Source, is_coreset: bool) -> Floats:
        suggested, self._suggested = self._suggested, None
        if suggested is not None:
            return suggested
        if not self.options.uses_kmeans_plusplus:
            return initial_centers(self.source, self.k, self.options.init, self.rng)
        # Fast seeding can miss far rows. After a sample the labelling would show that, but otherwise nothing does.
        is_careful = is_coreset or (self._training.seeds_as_plain and not self._sample_rows)
        return (kmeans_plusplus if is_careful else fast_kmeans_plusplus)(rows, self.k, self.rng)

    def _show_step(self, centers: Floats, is_first: bool) -> bool:
        """Steps are measured on all the rows, as for every effort."""
        assert self._show is not None
        is_swept = centers is self.source.swept_centers
        tally = self.source.tally_for(centers) if is_swept else self.source.sweep(centers, final=True)
        self._shown = centers
        self._stopped = self._show(centers, "start" if is_first else "move", tally)
        return self._stopped
