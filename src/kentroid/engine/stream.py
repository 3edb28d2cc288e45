"""Clustering rows that are seen once: pieces go into a digest, and centres are fitted to it when they are asked for."""

from dataclasses import replace
from typing import Any

import numpy as np

from kentroid.blocks.kinds import block_of
from kentroid.blocks.parts import thread_count
from kentroid.core.options import Options
from kentroid.core.space import Space
from kentroid.core.types import Floats, Matrix
from kentroid.engine.digest import Digest
from kentroid.engine.fitting import Fit, fit
from kentroid.engine.inputs import as_matrix, as_weights
from kentroid.engine.model import Model
from kentroid.errors import InputError

_ROOM_TO_CHOOSE = 40  # clusters that the digest allows for when k is "auto"
_PLAIN = 1e30  # values below this need no closer look


class Stream:
    last: tuple[Matrix, Floats | None]  # the latest piece, and its weights

    def __init__(self, options: Options) -> None:
        if options.limited:
            raise InputError("size_min and size_max need all the rows at once. Use fit, or leave them out.")
        self.options, self._rng = options, options.generator()
        self._cosine, self._threads = options.metric == "cosine", thread_count(options.n_jobs)
        k = _ROOM_TO_CHOOSE if options.automatic else int(options.n_clusters)
        self._digest = Digest(k, options.standardize, self._cosine, self._rng)
        self._seed = int(self._rng.integers(1 << 62))  # asking for centres must not change which rows are kept
        self._needed = 1 if options.automatic else k
        self._model: Model | None = None
        self._searched = 0.0, 0.0  # the weight, and the inertia for each unit of it, at the last full fit

    def resume(self, model: Model, weights: Floats) -> None:
        """Go on from fitted centres, each standing for that much weight."""
        used = weights > 0
        summary = block_of(model.centers[used], weights[used], self._cosine, 1).describe()
        if model.scale is not None:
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
        self.last = X, given
        if not counted.all():
            X, counted = X[np.flatnonzero(counted)], counted[counted > 0]
        self._digest.add(X, counted, self._threads)

    @property
    def shortfall(self) -> int:
        """How many more rows it takes to place the centres."""
        return max(self._needed - self._digest.rows, 0)

    def solve(self, warning: type[Warning]) -> Fit:
        """Centres for all rows so far, numbered as at the last call. The rest of the result is about the digest."""
        rows, before = self._digest.sample(self._threads), self._model
        weight, options = float(rows.block.weights.sum()), replace(self.options, random_state=self._seed)
        if before is not None and weight < 1.5 * self._searched[0]:
            nearby = replace(options, n_clusters=len(before.centers), init=before.centers, effort="plain", n_init=1)
            result = fit(rows, nearby, warning=warning)
            if result.inertia <= 1.01 * weight * self._searched[1]:
                self._model = result.model
                return result
        result = fit(rows, options, warning=warning)
        if before is not None and len(before.centers) == len(result.model.centers) and not options.given_centers:
            result = _numbered_like(result, before)
        self._model, self._searched = result.model, (weight, result.inertia / weight)
        return result


def _numbered_like(result: Fit, before: Model) -> Fit:
    """Give each centre the number of an earlier one, so that they are as near as can be."""
    from scipy.optimize import linear_sum_assignment

    _, order = linear_sum_assignment(result.model.transform(before.centers))
    history = result.history and tuple(replace(step, centers=step.centers[order]) for step in result.history)
    return replace(result, model=result.model.moved_to(result.model.centers[order]), history=history)
