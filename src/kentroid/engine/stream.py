"""Clustering rows that are seen once: pieces go into a digest, and centres are fitted to it when they are asked for."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kentroid.blocks.kinds import block_of
from kentroid.blocks.parts import thread_count
from kentroid.core.options import Options
from kentroid.core.space import Space
from kentroid.core.types import Floats, Ints, Matrix
from kentroid.engine.digest import Digest, Sample
from kentroid.engine.fitting import fit
from kentroid.engine.inputs import as_matrix, as_weights
from kentroid.engine.model import Model
from kentroid.engine.moves import Mover
from kentroid.engine.seeding import plus_plus
from kentroid.errors import InputError
from kentroid.sources.base import Source

_ROOM_TO_CHOOSE = 40  # clusters that the digest allows for when k is "auto"
_PLAIN = 1e30  # values below this need no closer look
_SEARCH = 6e5  # rough cycles that a sweep of the search may take on a short stream
_ENOUGH = 2e-4  # the share of the inertia that a step must gain; the digest's own error is larger


class Solution(NamedTuple):
    model: Model
    inertia: float  # of the digest
    n_iter: int
    converged: bool
    reach: float = math.inf  # the distance beyond which `trim` sets a row aside


class Stream:
    last: tuple[Matrix, Floats | None]  # the latest piece, and its weights

    def __init__(self, options: Options) -> None:
        options.check_streamable()
        self._options, rng = replace(options, history=False, callback=None), options.generator()
        self._cosine, self._threads = options.metric == "cosine", thread_count(options.n_jobs)
        k = _ROOM_TO_CHOOSE if options.automatic else int(options.n_clusters)
        self._digest = Digest(k, options.standardize, self._cosine, rng)
        self._seed = int(rng.integers(1 << 62))  # asking for centres must not change which rows are kept
        self._needed = 1 if options.automatic else k
        self._seen = 0  # rows
        self._model: Model | None = None
        self._searched = 0.0, 0.0  # the weight, and the inertia for each unit of it, at the last full fit

    def resume(self, model: Model, weights: Floats) -> None:
        """Go on from fitted centres, each standing for that much weight."""
        used = weights > 0
        summary = block_of(model.centers[used], weights[used], self._cosine, 1).describe()
        if model.scale is not None:  # the rows were more spread out than their centres
            variances = np.divide(1, model.scale**2, out=np.zeros(len(model.scale)), where=model.scale > 0)
            summary = replace(summary, scatter=summary.weight * variances)
        self._digest.assume(model.centers[used], weights[used], summary)
        self._model = model

    def add(self, X: Any, weights: Any, width: int | None) -> None:
        """Take in a piece, which must have `width` columns if that is known. After an error nothing has changed."""
        X = as_matrix(X)
        n, d = X.shape
        if width not in (None, d):
            raise InputError(f"X has {d} features, but KMeans is expecting {width} features as input.")
        X, given = X.copy(), as_weights(weights, n)
        given = None if given is None else given.copy()
        counted = np.ones(n) if given is None else given
        if self._cosine or not -_PLAIN < float(X.min()) <= float(X.max()) < _PLAIN:
            block = block_of(X, given, self._cosine, self._threads)
            summary, counted = block.describe(), block.weigh(np.ones(n))
            if summary.rows:
                Space.of(summary, False, self._cosine)
        self.last, self._seen = (X, given), self._seen + n
        if (given is not None or self._cosine) and not counted.all():
            X, counted = X[np.flatnonzero(counted)], counted[counted > 0]
        self._digest.add(X, counted, self._threads)

    def about_last(self, model: Model, reach: float) -> tuple[Ints, float, NDArray[np.bool_] | None]:
        """The last piece's labels, inertia and outliers."""
        X, weights = self.last
        if not self._options.trim:
            return model.predict(X, self._threads), model.inertia(X, weights, self._threads), None
        labels, distances = model.nearest(X, 1, self._threads)
        far = distances[:, 0] > reach
        return labels[:, 0], model.inertia(X, ~far * (1.0 if weights is None else weights), self._threads), far

    @property
    def shortfall(self) -> int:
        """How many more rows it takes to place the centres."""
        return max(self._needed - self._digest.rows, 0)

    def solve(self, warning: type[Warning]) -> Solution:
        """Centres for all rows so far, numbered as at the last call.

        While the rows have neither grown by half nor spread out, the last centres only need to settle.
        """
        rows, before, options = self._digest.sample(self._threads), self._model, self._options
        weight, rng = float(rows.block.weights.sum()), np.random.default_rng(self._seed)
        free = not options.trim and options.empty == "relocate"
        if free and before is not None and weight < 1.5 * self._searched[0]:
            rows.open(options.standardize)
            found = self._settled(rows, before.centers, rng, by_size=False)
            if found.inertia <= 1.01 * weight * self._searched[1]:
                self._model = found.model
                return found
        found = self._search(rows, rng, free, warning)
        if before is not None and len(before.centers) == len(found.model.centers) and not options.given_centers:
            found = found._replace(model=_numbered_like(found.model, before))
        self._model, self._searched = found.model, (weight, found.inertia / weight)
        return found

    def _search(self, rows: Sample, rng: np.random.Generator, free: bool, warning: type[Warning]) -> Solution:
        """A fit of the digest. Where that would cost more than the stream did, a fit of part of it, then settled."""
        options, k, d = self._options, self._needed, self.last[0].shape[1]
        size = int(max(1000 + 40 * k, _SEARCH / (20 + k * (2 + d) / 16), self._seen / 256))
        searches = options.chosen_effort == "standard" and not (options.given_centers or options.automatic)
        if not (free and searches and self._digest.rows > 2 * size):
            result = fit(rows, replace(options, random_state=rng), warning=warning)
            found = Solution(result.model, result.inertia, result.n_iter, result.converged)
            if options.trim:
                distances = result.model.nearest(rows.block.X, 1, self._threads)[1]
                found = found._replace(reach=float(distances[~result.outliers].max()))
            return found
        rows.open(options.standardize)
        rough = plus_plus(rows, k, rng)
        few = rows.sample(size, rng, (rough, rows.sweep(rough))).block
        part = Sample(few.X, few.weights, self._cosine, self._threads, rows.space.summary)
        return self._settled(
            rows, fit(part, replace(options, random_state=rng), warning=warning).model.centers, rng, True
        )

    def _settled(self, rows: Source, centers: Floats, rng: np.random.Generator, by_size: bool) -> Solution:
        mover, options = Mover(rows, rng), self._options
        first = mover.settle(centers, 0, 0)
        found = mover.settle(first.centers, options.max_iter, _ENOUGH * first.inertia)
        centers = (
            found.centers[np.argsort(-rows.sweep(found.swept).weights, kind="stable")] if by_size else found.centers
        )
        model = Model(centers, rows.space.scale if options.standardize else None, options.metric)
        steps = mover.sweeps - 2
        return Solution(model, found.inertia / (2 if self._cosine else 1), steps, steps < options.max_iter)


def _numbered_like(model: Model, before: Model) -> Model:
    """Give each centre the number of an earlier one, so that they are as near as can be."""
    from scipy.optimize import linear_sum_assignment

    return model.moved_to(model.centers[linear_sum_assignment(model.transform(before.centers))[1]])
