"""Predict, nearest, score and transform

Fitted centres answer new rows. `predict` is timed against the fastest of scikit-learn, intelex and faiss's flat index,
`nearest` against faiss, and `score` and `transform` against scikit-learn. The data is synthetic, and these shapes were
used in tuning.
"""

from functools import partial
from importlib.util import find_spec

import faiss
import numpy as np
import sklearn.cluster

import kentroid
from benchmarks.data import overlapping
from benchmarks.timing import best_of, heading, ms, row, summary

SHAPES = [
    (800_000, 6, 12, "float32"),
    (200_000, 10, 300, "float64"),
    (100_000, 12, 2000, "float32"),
    (400_000, 20, 8, "float32"),
    (150_000, 40, 64, "float32"),
    (100_000, 100, 30, "float64"),
    (60_000, 128, 1000, "float32"),
    (40_000, 300, 200, "float32"),
    (30_000, 768, 16, "float32"),
    (10_000, 768, 2000, "float32"),
]
TRANSFORM_CELLS = 4_000_000


def flat_index(centers):
    index = faiss.IndexFlatL2(centers.shape[1])
    index.add(centers)
    return index


def fitted_peers(X, centers):
    """scikit-learn's estimator with these centres, then intelex's if it is installed."""
    classes = [sklearn.cluster.KMeans]
    if find_spec("sklearnex"):
        from sklearnex.cluster import KMeans

        classes.append(KMeans)
    return [cls(len(centers), init=centers, n_init=1, max_iter=1).fit(X[: 2 * len(centers) + 1000]) for cls in classes]


def seconds(method, *arguments, repeats=5):
    return best_of(partial(method, *arguments), repeats, 0.4)[0]


def predict(shapes=SHAPES):
    heading("Ratios to the fastest peer", "case", "our predict", "predict", "score", "transform")
    ratios = []
    for n, d, k, dtype in shapes:
        X = overlapping(n, d, k, np.dtype(dtype))
        peers = fitted_peers(X, X[:k])
        centers = peers[0].cluster_centers_
        model = kentroid.KMeans.from_centers(centers)
        theirs = min(seconds(flat_index(centers).search, X, 1), *(seconds(peer.predict, X) for peer in peers))
        ours = seconds(model.predict, X)
        ratios.append(theirs / ours)
        score = seconds(peers[0].score, X) / seconds(model.score, X)
        few = X[: TRANSFORM_CELLS // k]
        transform = seconds(peers[0].transform, few) / seconds(model.transform, few)
        row(f"{n:,} x {d}, k={k:,}, {dtype}", ms(ours), *(f"{ratio:.1f}x" for ratio in (ratios[-1], score, transform)))
    summary(ratios, "predict")


def nearest():
    heading("`nearest(X, 8)` among 2,000 centres, in float32", "columns", "rows", "ours", "faiss", "ratio")
    for d in (32, 128, 768):
        X = overlapping(7000, d, 2000)
        model = kentroid.KMeans.from_centers(X[5000:])
        index = flat_index(X[5000:])
        for n, repeats in [(1, 300), (5000, 5)]:
            theirs, ours = (seconds(method, X[:n], 8, repeats=repeats) for method in (index.search, model.nearest))
            row(d, f"{n:,}", ms(ours), ms(theirs), f"{theirs / ours:.1f}x")


def main():
    predict()
    nearest()
