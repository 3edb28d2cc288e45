"""The rest of scikit-learn's k-means family

Both sides take their defaults, and so their own sampling and early stopping. For the fits and the seeding, a time is
the median and an inertia the mean of up to 20 seeds; the inertia is over all the rows, against scikit-learn's.
The synthetic shapes like these were used in tuning, and the public sets were not.
"""

import statistics
import time
import warnings

import numpy as np
import sklearn.cluster
import sklearn.metrics
from scipy import sparse
from sklearn.preprocessing import normalize

import kentroid
from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, geometric_mean, heading, ms, row

SHAPES = [(5000, 2, 8), (5000, 20, 50), (5000, 300, 12), (40_000, 10, 15), (60_000, 100, 64), (1_000_000, 4, 10)]
PUBLIC = {"letter": 26, "sift10k": 64, "world_cities": 100, "skin": 16}
SILHOUETTE_ROWS = 30_000


def data_sets():
    for n, d, k in SHAPES:
        yield "synthetic", overlapping(n, d, k, np.float64 if d < 100 else np.float32, seed=3), k
    yield "synthetic, sparse", normalize(word_counts(20_000)), 20
    for name, k in PUBLIC.items():
        if (X := public(name, np.float64)) is not None:
            yield name, X, k


def over_seeds(call, budget=0.6):
    """The median time of `call(seed)`, and its results. It stops past `budget` seconds."""
    time.sleep(0.05)
    times, results = [], []
    while len(times) < 20 and sum(times) < budget:
        start = time.perf_counter()
        results.append(call(len(times)))
        times.append(time.perf_counter() - start)
    return statistics.median(times), results


def measure(module, name, X, k):
    """The time and the inertia of a module's estimator or function."""
    if name == "kmeans_plusplus":
        seconds, results = over_seeds(lambda seed: module.kmeans_plusplus(X, k, random_state=seed)[0])
        return seconds, statistics.mean(-kentroid.KMeans.from_centers(centers).score(X) for centers in results)
    seconds, results = over_seeds(lambda seed: getattr(module, name)(k, random_state=seed).fit(X).inertia_)
    return seconds, statistics.mean(map(float, results))


def compare(name):
    heading(f"`{name}`", "data", "shape", "k", "Kentroid", "scikit-learn", "ratio", "inertia")
    speeds, inertias = [], []
    for title, X, k in data_sets():
        (ours, our_inertia), (theirs, their_inertia) = (measure(m, name, X, k) for m in (kentroid, sklearn.cluster))
        speeds.append(theirs / ours)
        inertias.append(our_inertia / their_inertia)
        shape = f"{X.shape[0]:,} x {X.shape[1]:,}"
        row(title, shape, k, ms(ours), ms(theirs), f"{speeds[-1]:.1f}x", f"{inertias[-1] - 1:+.1%}")
    print(
        f"\nGeometric mean {geometric_mean(speeds):.1f}x, worst {min(speeds):.1f}x. "
        f"Inertia {geometric_mean(inertias) - 1:+.1%}, worst {max(inertias) - 1:+.1%}."
    )


def word_counts(n, d=20_000, length=40):
    rng = np.random.default_rng(0)
    words = (d ** rng.random(n * length)).astype(np.int32)  # Zipf's law
    return sparse.csr_array((np.ones(n * length), (np.repeat(np.arange(n, dtype=np.int32), length), words)), (n, d))


def silhouettes():
    heading("`silhouette_score`, 20 clusters", "rows", "metric", "Kentroid", "scikit-learn", "ratio", "difference")
    cases = [(overlapping(SILHOUETTE_ROWS, d, 20, np.float64), "euclidean") for d in (2, 16, 128)]
    cases += [
        (overlapping(SILHOUETTE_ROWS, 768, 20), "euclidean"),
        (overlapping(SILHOUETTE_ROWS // 3, 768, 20), "cosine"),
    ]
    cases += [(word_counts(SILHOUETTE_ROWS // 6), "euclidean"), (overlapping(500, 8, 20, np.float64), "euclidean")]
    for X, metric in cases:
        labels = kentroid.KMeans(20, effort="quick", random_state=0).fit_predict(X)
        (ours, our_score), (theirs, their_score) = (
            best_of(lambda m=m, X=X, y=labels, metric=metric: m.silhouette_score(X, y, metric=metric), budget=1)
            for m in (kentroid, sklearn.metrics)
        )
        shape = f"{X.shape[0]:,} x {X.shape[1]:,}" + (", sparse" if sparse.issparse(X) else "")
        row(shape, metric, ms(ours), ms(theirs), f"{theirs / ours:.1f}x", f"{abs(our_score - their_score):.0e}")


def main():
    warnings.simplefilter("ignore")
    for name in ("MiniBatchKMeans", "BisectingKMeans", "kmeans_plusplus"):
        compare(name)
    silhouettes()
