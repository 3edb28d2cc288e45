"""Lloyd's algorithm from given centres in each library, with sampling and early stopping turned off."""

import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import sklearn.cluster

import kentroid
from benchmarks.timing import best_of

warnings.filterwarnings("ignore")


def _estimator(kind, X, start, steps):
    return kind(len(start), init=start, n_init=1, max_iter=steps, tol=0).fit(X).cluster_centers_


def ours(X, start, steps):
    return _estimator(kentroid.KMeans, X, start, steps)


def scikit_learn(X, start, steps):
    return _estimator(sklearn.cluster.KMeans, X, start, steps)


def intelex(X, start, steps):
    from sklearnex.cluster import KMeans

    return _estimator(KMeans, X, start, steps)


def faiss(X, start, steps):
    import faiss

    model = faiss.Kmeans(X.shape[1], len(start), niter=steps, max_points_per_centroid=len(X), min_points_per_centroid=1)
    model.train(X, init_centroids=start.astype(np.float32))
    return model.centroids


def installed():
    modules = {scikit_learn: "sklearn", intelex: "sklearnex", faiss: "faiss"}
    return [peer for peer, module in modules.items() if find_spec(module)]


def contenders(X, start, rivals):
    """The peers that take under 1.5 times as long as the fastest for three steps. Only they are worth a long run."""
    times = {peer: best_of(partial(peer, X, start, 3), 2, 0.1)[0] for peer in rivals}
    return [peer for peer in rivals if times[peer] < 1.5 * min(times.values())]


def inertia(X, centers):
    return -kentroid.KMeans.from_centers(centers).score(X)


def random_rows(X, k):
    """Distinct rows to start from."""
    rows = np.unique(X[np.random.default_rng(1).choice(len(X), min(len(X), 4 * k), replace=False)], axis=0)
    return rows[np.random.default_rng(2).permutation(len(rows))[:k]]
