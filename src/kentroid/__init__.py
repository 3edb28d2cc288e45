"""Fast k-means that looks for the best clusters by default and shows what it did."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kentroid import datasets as datasets
    from kentroid import plot as plot
    from kentroid.animation import animate as animate
    from kentroid.choice import choose_k as choose_k
    from kentroid.errors import FitWarning as FitWarning
    from kentroid.errors import InputError as InputError
    from kentroid.estimator.bisecting import BisectingKMeans as BisectingKMeans
    from kentroid.estimator.functions import k_means as k_means
    from kentroid.estimator.functions import kmeans_plusplus as kmeans_plusplus
    from kentroid.estimator.kmeans import KMeans as KMeans
    from kentroid.estimator.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from kentroid.estimator.silhouette import silhouette_samples as silhouette_samples
    from kentroid.estimator.silhouette import silhouette_score as silhouette_score
    from kentroid.loading import load as load
    from kentroid.segments.pipeline import cluster as cluster

__version__ = "0.2.0"

# Each public name and its module. They load on first use, so that importing the package costs nothing.
_HOMES = {
    "BisectingKMeans": "kentroid.estimator.bisecting",
    "FitWarning": "kentroid.errors",
    "InputError": "kentroid.errors",
    "KMeans": "kentroid.estimator.kmeans",
    "MiniBatchKMeans": "kentroid.estimator.minibatch",
    "animate": "kentroid.animation",
    "choose_k": "kentroid.choice",
    "cluster": "kentroid.segments.pipeline",
    "datasets": "kentroid.datasets",
    "k_means": "kentroid.estimator.functions",
    "kmeans_plusplus": "kentroid.estimator.functions",
    "load": "kentroid.loading",
    "plot": "kentroid.plot",
    "silhouette_samples": "kentroid.estimator.silhouette",
    "silhouette_score": "kentroid.estimator.silhouette",
}
__all__ = list(_HOMES)


if not TYPE_CHECKING:  # a type checker would accept every misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'kentroid' has no attribute {name!r}")
        home = import_module(_HOMES[name])
        return home if _HOMES[name] == f"kentroid.{name}" else getattr(home, name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
