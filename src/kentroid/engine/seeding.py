"""The first centres."""

from typing import Any

import numpy as np

from kentroid.blocks.base import Block
from kentroid.core.types import Floats
from kentroid.engine.inputs import as_centers
from kentroid.errors import InputError
from kentroid.kernels import kmeans_plusplus, selection
from kentroid.sources.base import Memory, Source

_CANDIDATES = 16  # a round's least; they cost no more than one


def first_centers(source: Source, k: int, init: Any, rng: np.random.Generator) -> Floats:
    if not isinstance(init, str):
        return _given(source, k, init, rng)
    if init == "uniform":
        summary = source.space.summary
        return as_centers(rng.uniform(summary.low, summary.high, (k, len(summary.low))), "init", source.cosine)
    if init == "random":
        return _random_rows(_at_most(source, 4 * k + 100, rng).block, k, rng)
    return plus_plus(source, k, rng)


def _given(source: Source, k: int, init: Any, rng: np.random.Generator) -> Floats:
    if callable(init):
        rows = source.whole() or source.sample(max(100_000, 10 * k), rng)
        X = rows.block.X
        if isinstance(X, np.ndarray):
            X = X.view()
            X.flags.writeable = False
        init = init(X, k, random_state=np.random.RandomState(rng.integers(1 << 32)))
    centers = as_centers(init, "init", source.cosine)
    for size, wanted, what in zip(
        centers.shape, (k, len(source.space.scale)), ("clusters", "features of the data"), strict=True
    ):
        if size != wanted:
            raise InputError(
                f"The shape of the initial centers {centers.shape} does not match the number of {what} {wanted}."
            )
    return centers


def _at_most(source: Source, size: int, rng: np.random.Generator, slack: int = 4) -> Memory:
    """All the rows if they are at hand and not many more than `size`, else a sample."""
    whole = source.whole()
    return whole if whole and whole.block.n <= slack * size else source.sample(size, rng)


def _random_rows(block: Block, k: int, rng: np.random.Generator) -> Floats:
    """Rows drawn by weight, none twice unless there are too few."""
    with np.errstate(divide="ignore"):
        waits = rng.exponential(size=block.n) / block.weigh(np.ones(block.n))
    order = np.argsort(waits)[: np.count_nonzero(waits < np.inf)]
    return block.take(np.resize(order, k))


def plus_plus(source: Source, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++. On many rows it runs on a sample, drawn by distance from a rough first try."""
    size, whole = 2000 + 12 * k + 8 * min(k, 256), source.whole()
    if whole and whole.block.n <= (2 if k * whole.block.d > 500 else 4) * size:
        return greedy(whole.block, k, rng)
    rough = greedy(source.sample(size // 4, rng).block, k, rng, each=2)
    return greedy(source.sample(size, rng, (rough, source.sweep(rough))).block, k, rng)


def hasty(source: Source, k: int, rng: np.random.Generator) -> Floats:
    """The same on an even sample and with fewer candidates, for a fifth of the work."""
    return greedy(_at_most(source, 1000 + 10 * k, rng, slack=1).block, k, rng, each=4, even=True)


def greedy(block: Block, k: int, rng: np.random.Generator, each: int = 8, even: bool = False) -> Floats:
    """In rounds, draw `each` candidates a centre by squared distance, and take those that lower the error most.

    In an `even` sample a row's own error says nothing of the rows that it stands for, and is not counted as its gain.
    """
    mass, frame = block.weigh(np.ones(block.n)), block.frame()
    weights = (mass / mass.max()).astype(np.float32)
    widest = int(
        np.clip(
            (1 << 19) / block.n + block.d * block.X.dtype.itemsize / 16, _CANDIDATES, kmeans_plusplus.MAX_CANDIDATES
        )
    )
    room = np.empty(block.n * min(widest, max(_CANDIDATES, each * k)), np.float32)
    centers, closest, found = np.empty((k, block.d)), np.empty(0, np.float32), 0
    while found < k:
        wanted = min(max(found // 2, 1), k - found, widest // each)
        drawn = np.empty(max(_CANDIDATES, wanted * each & -_CANDIDATES), np.int32)
        selection.sample_by_mass(mass, (np.arange(len(drawn)) + rng.random(len(drawn))) / len(drawn), drawn)
        candidates, squares = block.take(drawn), room[: block.n * len(drawn)].reshape(block.n, -1)
        block.distances(candidates, frame, squares, rough=True)
        taken = np.empty(wanted, np.int32)
        if found:
            if even:
                squares[drawn, np.arange(len(drawn))] = closest[drawn]
            taken = taken[: kmeans_plusplus.choose_candidates(squares, weights, closest, mass, taken)]
            if even:
                closest[drawn[taken]] = mass[drawn[taken]] = 0
        else:
            taken[0] = rng.integers(len(drawn))
            closest = np.where(weights > 0, squares[:, taken[0]], 0)
            np.multiply(closest, weights, out=mass)
        centers[found : found + len(taken)] = candidates[taken]
        found += len(taken)
        if found < k and not mass.any():  # every row is a centre already
            centers[found:] = centers[0]
            break
    return centers
