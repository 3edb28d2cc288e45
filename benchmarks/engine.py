"""Narrow data

Lloyd's steps from the same rows with `tol=0`, against the fastest of scikit-learn, intelex and faiss, and the other
parts of a fit against scikit-learn. Data of these kinds was used in tuning.
"""

import tracemalloc
from functools import partial

import numpy as np
import sklearn.cluster

import kentroid
from benchmarks import peers
from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, heading, ms, row, summary
from kentroid.algorithms.seeding import kmeans_plusplus
from kentroid.core.host import thread_count
from kentroid.core.metric import EUCLIDEAN
from kentroid.sources.base import MemorySource

SYNTHETIC = [
    (5_000_000, 2, 16, "float32"),
    (1_000_000, 3, 64, "float64"),
    (500_000, 8, 32, "float64"),
    (1_000_000, 16, 10, "float32"),
    (200_000, 32, 100, "float32"),
    (200_000, 64, 8, "float64"),
    (100_000, 64, 256, "float32"),
]
REAL = [("birch1", 100, "float64"), ("photo_coffee", 64, "float32"), ("skin", 25, "float64")]


def synthetic(shapes):
    for n, d, k, dtype in shapes:
        yield f"{n:,} x {d}, k={k}, {dtype}", overlapping(n, d, k, np.dtype(dtype)), k


def cases():
    yield from synthetic(SYNTHETIC)
    for name, k, dtype in REAL:
        if (X := public(name, np.dtype(dtype))) is not None:
            yield f"{name}, {len(X):,} x {X.shape[1]}, k={k}, {dtype}", X, k


def lloyd(cases, step_counts):
    heading("Lloyd from the same start", "case", "steps", "ours", "fastest peer", "ratio", "inertia against the peer's")
    ratios = []
    for name, X, k in cases:
        start = peers.random_rows(X, k)
        rivals = peers.contenders(X, start, peers.installed())
        for steps in step_counts:
            ours, centers = best_of(partial(peers.ours, X, start, steps), 3, 0.7)
            times = {peer: best_of(partial(peer, X, start, steps), 2, 0.5) for peer in rivals}
            fastest = min(times, key=lambda peer: times[peer][0])
            theirs, their_centers = times[fastest]
            rivals = [fastest]
            ratios.append(theirs / ours)
            change = peers.inertia(X, centers) / peers.inertia(X, their_centers) - 1
            row(name, steps, ms(ours), f"{ms(theirs)} ({fastest.__name__})", f"{ratios[-1]:.1f}x", f"{change:+.3%}")
    summary(ratios)


def _seed(X, k, seed):
    source = MemorySource.of(X, None, EUCLIDEAN, thread_count(None))
    source.open(False)
    return kmeans_plusplus(source, k, np.random.default_rng(seed))


def parts():
    columns = "k-means++", "its inertia", "extra memory of a default fit, as a share of the input"
    heading("Seeding against scikit-learn, on a fifth of the rows", "case", *columns)
    for name, X, k in cases():
        few = X[::5].copy()
        ours = [best_of(partial(_seed, few, k, seed), 1) for seed in range(3)]
        theirs = [best_of(partial(sklearn.cluster.kmeans_plusplus, few, k, random_state=seed), 1) for seed in range(3)]
        change = sum(peers.inertia(X, c) for _, c in ours) / sum(peers.inertia(X, c) for _, (c, _) in theirs) - 1
        tracemalloc.start()
        kentroid.KMeans(k, random_state=0).fit(X)
        extra = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seeding = min(time for time, _ in theirs) / min(time for time, _ in ours)
        row(name, f"{seeding:.0f}x", f"{change:+.1%}", f"{extra / X.nbytes:.2f}")


def growth():
    heading("Ten times the rows, 20 steps", "case", "time grows by")
    for n, d, k in [(500_000, 2, 16), (100_000, 16, 10), (100_000, 64, 64)]:
        X = overlapping(10 * n, d, k)
        few, many = (best_of(partial(peers.ours, rows, peers.random_rows(X, k), 20))[0] for rows in (X[:n], X))
        row(f"{n:,} to {10 * n:,} x {d}, k={k}", f"{many / few:.1f}x")


def main():
    lloyd(cases(), [20, 100])
    parts()
    growth()
