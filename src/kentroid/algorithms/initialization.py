"""The initial centres: k-means++ or for very many a tree of small fits, random rows, or the caller's own."""

import math
from typing import Any

import numpy as np

from kentroid.algorithms.lloyd import LloydSettings
from kentroid.algorithms.seeding import kmeans_plusplus, random_rows
from kentroid.algorithms.training import Trainer
from kentroid.core.efforts import ROUGH_TRAINING, SampleSize
from kentroid.core.types import Floats
from kentroid.errors import InputError
from kentroid.inputs.arrays import as_centers
from kentroid.sources.base import Source

# k-means++ compares every candidate with a number of rows that grows with k, so its work grows as k squared.
MAX_KMEANS_PLUSPLUS = 1024
_RANDOM_SAMPLE = SampleSize(100, 4)  # from which k random rows are taken
_RANDOM_SLACK = 4  # that sample pays only if it is this many times smaller than the rows
_CALLABLE_SAMPLE = SampleSize(100_000, 10)  # given to a callable `init`, when the rows are not in memory


def initial_centers(source: Source, k: int, init: Any, rng: np.random.Generator) -> Floats:
    """`k` centres (k, d), as the `init` parameter of `KMeans` describes them."""
    if callable(init):
        return _validated(_call_init(source, k, init, rng), source, k)
    if not isinstance(init, str):
        return _validated(init, source, k)
    if init == "uniform":
        columns = source.space.columns
        return as_centers(rng.uniform(columns.low, columns.high, (k, len(columns.low))), "init", source.metric)
    if init == "random":
        return random_rows(source.sample_if_large(_RANDOM_SAMPLE.for_clusters(k), k, rng, _RANDOM_SLACK), k, rng)
    return default_centers(source, k, rng)


def default_centers(source: Source, k: int, rng: np.random.Generator) -> Floats:
    """What `init="k-means++"` gives, (k, d)."""
    if k <= MAX_KMEANS_PLUSPLUS:
        return kmeans_plusplus(source, k, rng)
    return Trainer(ROUGH_TRAINING, LloydSettings(), rng).from_tree(source, k).centers


def _call_init(source: Source, k: int, init: Any, rng: np.random.Generator) -> Any:
    X = source.sample_if_large(_CALLABLE_SAMPLE.for_clusters(k), k, rng, slack=math.inf).matrix
    if isinstance(X, np.ndarray):
        X = X.view()
        X.flags.writeable = False
    return init(X, k, random_state=np.random.RandomState(rng.integers(1 << 32)))


def _validated(given: Any, source: Source, k: int) -> Floats:
    centers = as_centers(given, "init", source.metric)
    d = len(source.space.scale)
    if centers.shape != (k, d):
        expected = f"clusters {k}" if len(centers) != k else f"features of the data {d}"
        raise InputError(f"The shape of the initial centers {centers.shape} does not match the number of {expected}.")
    return centers
