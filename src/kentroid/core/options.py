"""The parameters of a fit, validated once."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np

from kentroid.core.efforts import EFFORTS, Effort
from kentroid.core.metric import METRICS
from kentroid.core.steps import Step
from kentroid.errors import InputError

MAX_CLUSTERS = 1 << 20

SizeLimit = float | Sequence[float] | str | None  # one for all clusters, one for each, or a share such as "110%"
MAX_CHOSEN_CLUSTERS = 500  # up to here, choosing k scores every number

_ALLOWED_WORDS = {
    "effort": ("auto", *EFFORTS),
    "metric": tuple(METRICS),
    "empty": ("relocate", "keep"),
    "size_by": ("rows", "weight"),
}
_INIT_METHODS = ("k-means++", "random", "uniform")
_RANDOM_STARTS = 10  # what n_init="auto" means for random rows or a callable, as in scikit-learn


def is_whole(value: object, least: float = -math.inf) -> bool:
    """Whether `value` is an integer, not a bool, and at least `least`."""
    return isinstance(value, int | Integral) and not isinstance(value, bool) and int(value) >= least


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    """Unless the condition `holds`, raise the error for a bad parameter, in scikit-learn's words."""
    if not holds:
        raise InputError(f"The '{name}' parameter must be {wanted}. Got {value!r} instead.")


def _is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _one_of(words: tuple[str, ...]) -> str:
    return ", ".join(map(repr, words[:-1])) + f" or {words[-1]!r}"


def share_of_even_split(limit: str) -> Fraction | None:
    """The share that a size limit such as "110%" stands for, or None if it is not of that form."""
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d{1,12})?)\s*%\s*", limit)
    return Fraction(match[1]) / 100 if match else None


def _check_seed(seed: Any) -> None:
    is_seed = seed is None or is_whole(seed, 0) or isinstance(seed, np.random.Generator | np.random.RandomState)
    require(is_seed, "random_state", seed, "None, a whole number from 0 up, or a NumPy Generator or RandomState")


def generator_for(random_state: Any) -> np.random.Generator:
    """With no seed, the random numbers follow `numpy.random.seed`, as scikit-learn's do."""
    _check_seed(random_state)
    seed = np.random.mtrand._rand if random_state is None else random_state
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(1 << 31, size=4)
    return np.random.default_rng(seed)


def _check_size_limit(name: str, limit: Any, by_weight: bool) -> None:
    if limit is None:
        return
    is_upper = name == "size_max"

    def is_valid(size: object) -> bool:
        if isinstance(size, str):
            share = share_of_even_split(size) if isinstance(limit, str) else None
            return share is not None and (share >= 1 if is_upper else share <= 1)
        if by_weight:
            is_number = isinstance(size, Real) and not isinstance(size, bool) and math.isfinite(size)
            return is_number and (float(size) > 0 if is_upper else float(size) >= 0)  # type: ignore[arg-type]
        return is_whole(size, int(is_upper))

    sizes = np.array(limit, object)
    number = "a weight" if by_weight else f"a whole number of rows from {int(is_upper)} up"
    share = "at least '100%'" if is_upper else "at most '100%'"
    wanted = f"{number}, a list with one such number for each cluster, a share of an even split ({share}), or None"
    require(sizes.ndim <= 1 and all(map(is_valid, sizes.flat)), name, limit, wanted)


@dataclass(frozen=True, eq=False)
class Options:
    """The parameters of `KMeans`, under the same names. Bad values raise `InputError`."""

    n_clusters: Any = 8  # a whole number, "auto", or (low, high)
    init: Any = "k-means++"
    effort: str = "auto"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = None
    standardize: bool = False
    metric: str = "euclidean"
    empty: str = "relocate"
    trim: float = 0.0
    size_min: Any = None
    size_max: Any = None
    size_by: str = "rows"
    history: bool = False
    callback: Callable[[Step], object] | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        self._check_start()
        self._check_numbers()
        self._check_switches()
        self._check_together()

    def _check_start(self) -> None:
        k = self.n_clusters
        if isinstance(k, tuple | list):
            is_range = len(k) == 2 and is_whole(k[0], 1) and is_whole(k[1], k[0]) and k[1] <= MAX_CLUSTERS
            wanted = f"a range (low, high) of whole numbers, with 1 <= low <= high <= {MAX_CLUSTERS:,}"
            require(is_range, "n_clusters", k, wanted)
        else:
            is_count = is_whole(k, 1) and int(k) <= MAX_CLUSTERS
            wanted = "a whole number from 1 to 1,048,576, 'auto', or a range (low, high)"
            require(is_count or self.automatic, "n_clusters", k, wanted)

        init = self.init
        if isinstance(init, str):
            is_valid = init in _INIT_METHODS
        else:
            is_valid = callable(init) or np.iterable(init) or hasattr(init, "__array__")
        if not is_valid:
            require(False, "init", init, "an array of centres, a callable, " + _one_of(_INIT_METHODS))

        is_valid = _is_word(self.n_init, "auto") or is_whole(self.n_init, 1)
        require(is_valid, "n_init", self.n_init, "1 or more, or 'auto'")

        _check_seed(self.random_state)

    def _check_numbers(self) -> None:
        require(is_whole(self.max_iter, 1), "max_iter", self.max_iter, "a whole number, 1 or more")
        require(isinstance(self.tol, float | Real) and 0 <= self.tol < math.inf, "tol", self.tol, "a number, 0 or more")
        jobs = self.n_jobs
        require(jobs is None or (is_whole(jobs) and jobs != 0), "n_jobs", jobs, "a number of threads, -1 or None")
        is_share = isinstance(self.trim, float | Real) and not isinstance(self.trim, bool) and 0 <= self.trim <= 0.5
        require(is_share, "trim", self.trim, "a share of the rows from 0 to 0.5, such as 0.02 for 2%")
        _check_size_limit("size_min", self.size_min, self.size_by == "weight")
        _check_size_limit("size_max", self.size_max, self.size_by == "weight")

    def _check_switches(self) -> None:
        for name, words in _ALLOWED_WORDS.items():
            if not _is_word(getattr(self, name), *words):
                require(False, name, getattr(self, name), _one_of(words))
        for name in ("standardize", "history"):
            require(isinstance(getattr(self, name), bool | np.bool_), name, getattr(self, name), "True or False")
        require(self.callback is None or callable(self.callback), "callback", self.callback, "a function or None")

    def _check_together(self) -> None:
        if self.standardize and METRICS[self.metric].normalizes_rows:
            raise InputError(
                "standardize=True does not go with metric='cosine': z-scores would change each row's direction. "
                "Leave one out, or scale the columns yourself first."
            )
        if self.automatic and self.given_centers:
            raise InputError(
                f"Centres given as init settle the number of clusters. Set n_clusters to it, not {self.n_clusters!r}."
            )
        for name in ("size_min", "size_max"):
            limit = getattr(self, name)
            if limit is not None and np.ndim(limit) and len(limit) != self.n_clusters:
                raise InputError(
                    f"{name} has {len(limit)} limits, one for each cluster, but n_clusters is {self.n_clusters!r}. "
                    f"Ask for {len(limit)} clusters, or give one limit for all."
                )

    def check_streamable(self) -> None:
        """Refuse options that cannot work on rows that come in pieces: by `partial_fit`, from disk or on a cluster."""
        if self.limited:
            raise InputError(
                "size_min and size_max need all the rows in memory at once, as each row's cluster depends on every "
                "other row. They do not go with streaming or a Dask cluster. Give fit one array (for the command, "
                "raise --memory and leave out --scheduler), or leave the limits out."
            )

    @property
    def automatic(self) -> bool:
        """Whether the number of clusters is still to be chosen."""
        return _is_word(self.n_clusters, "auto") or self.k_range is not None

    @property
    def k_range(self) -> range | None:
        """The numbers of clusters to choose among, if a range was given."""
        k = self.n_clusters
        return range(k[0], k[1] + 1) if isinstance(k, tuple | list) else None

    @property
    def limited(self) -> bool:
        """Whether the clusters have size limits."""
        return self.size_min is not None or self.size_max is not None

    @property
    def given_centers(self) -> bool:
        """Whether `init` is an array of centres."""
        return not (isinstance(self.init, str) or callable(self.init))

    @property
    def uses_kmeans_plusplus(self) -> bool:
        return _is_word(self.init, "k-means++")

    @property
    def resolved_effort(self) -> Effort:
        """The row of `EFFORTS` that `effort` names. "auto" searches only after the default seeding."""
        if self.effort != "auto":
            return EFFORTS[self.effort]
        return EFFORTS["standard" if self.uses_kmeans_plusplus else "plain"]

    @property
    def n_starts(self) -> int:
        """How many times to seed."""
        if self.given_centers:
            return 1
        if self.n_init != "auto":
            return int(self.n_init)
        return _RANDOM_STARTS if callable(self.init) or self.init == "random" else 1

    def generator(self) -> np.random.Generator:
        """Random numbers for one fit."""
        return generator_for(self.random_state)
