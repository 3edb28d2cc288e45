"""Narrow data: Lloyd's steps, seeding, predict, small fits, memory and growth, against the fastest peer."""

import tracemalloc
from functools import partial

import numpy as np
import sklearn.cluster

import kentroid
from benchmarks import peers
from benchmarks.ceilings import ceilings
from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, geometric_mean, heading, ms, row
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
SMALL = [(200, 2, 3), (200, 10, 8), (1000, 4, 8), (3000, 2, 20), (10_000, 3, 5), (10_000, 16, 25)]


def cases():
    for n, d, k, dtype in SYNTHETIC:
        yield f"{n:,} x {d}, k={k}, {dtype}", overlapping(n, d, k, np.dtype(dtype)), k
    for name, k, dtype in REAL:
        if (X := public(name, np.dtype(dtype))) is not None:
            yield f"{name}, {len(X):,} x {X.shape[1]}, k={k}, {dtype}", X, k


def lloyd():
    bandwidth, peak = ceilings()
    print(f"\nMemory is read at {bandwidth / 1e9:.0f} GB/s, and float32 peaks at {peak / 1e9:.0f} GFLOP/s.")
    columns = "ours", "fastest peer", "ratio", "inertia against the peer's", "a step against a full one at the limit"
    heading("Lloyd from the same start", "case", "steps", *columns)
    ratios = []
    for name, X, k in cases():
        start, rivals = peers.random_rows(X, k), peers.installed()
        limit = max(X.nbytes / bandwidth, 2 * X.size * k / peak)
        for steps in (20, 100):
            ours, centers = best_of(partial(peers.ours, X, start, steps))
            times = {peer: best_of(partial(peer, X, start, steps), 2, 1.0) for peer in rivals}
            fastest = min(times, key=lambda peer: times[peer][0])
            theirs, their_centers = times[fastest]
            rivals = [peer for peer in rivals if times[peer][0] < 1.5 * theirs]
            taken = kentroid.KMeans(k, init=start, max_iter=steps, tol=0).fit(X).n_iter_
            ratios.append(theirs / ours)
            change = peers.inertia(X, centers) / peers.inertia(X, their_centers) - 1
            rival = f"{ms(theirs)} ({fastest.__name__})"
            row(name, steps, ms(ours), rival, f"{ratios[-1]:.1f}x", f"{change:+.3%}", f"{ours / taken / limit:.2f}")
    print(f"\nGeometric mean {geometric_mean(ratios):.1f}x, lowest {min(ratios):.1f}x.")


def _seed(X, k, seed):
    source = MemorySource.of(X, None, EUCLIDEAN, thread_count(None))
    source.open(False)
    return kmeans_plusplus(source, k, np.random.default_rng(seed))


def parts():
    columns = "seeding", "its inertia", "predict", "extra memory", "allowed"
    heading("Against scikit-learn (seeding: mean of 3 seeds)", "case", *columns)
    for name, X, k in cases():
        ours = [best_of(partial(_seed, X, k, seed), 1) for seed in range(3)]
        theirs = [best_of(partial(sklearn.cluster.kmeans_plusplus, X, k, random_state=seed), 1) for seed in range(3)]
        change = sum(peers.inertia(X, c) for _, c in ours) / sum(peers.inertia(X, c) for _, (c, _) in theirs) - 1
        models = [kind(k, init=ours[0][1], max_iter=1).fit(X) for kind in (kentroid.KMeans, sklearn.cluster.KMeans)]
        predict = [best_of(partial(model.predict, X), 5)[0] for model in models]
        tracemalloc.start()
        kentroid.KMeans(k, random_state=0).fit(X)
        extra = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seeding = min(time for time, _ in theirs) / min(time for time, _ in ours)
        megabytes = (f"{size / 1e6:.0f} MB" for size in (extra, 32 * len(X) + 0.75 * X.nbytes))
        row(name, f"{seeding:.0f}x", f"{change:+.1%}", f"{predict[1] / predict[0]:.1f}x", *megabytes)


def small():
    heading("A whole plain fit, mean of 20 seeds", "case", "ours", "scikit-learn", "ratio")
    for n, d, k in SMALL:
        X = overlapping(n, d, k, np.float64)

        def fits(kind, X=X, k=k):
            return [kind(k, random_state=seed).fit(X) for seed in range(20)]

        kinds = partial(kentroid.KMeans, effort="plain"), sklearn.cluster.KMeans
        ours, theirs = (best_of(partial(fits, kind))[0] / 20 for kind in kinds)
        row(f"{n:,} x {d}, k={k}", ms(ours), ms(theirs), f"{theirs / ours:.1f}x")


def growth():
    heading("Ten times the rows, 20 steps", "case", "time grows by")
    for n, d, k in [(500_000, 2, 16), (100_000, 16, 10), (100_000, 64, 64)]:
        X = overlapping(10 * n, d, k)
        few, many = (best_of(partial(peers.ours, rows, peers.random_rows(X, k), 20))[0] for rows in (X[:n], X))
        row(f"{n:,} to {10 * n:,} x {d}, k={k}", f"{many / few:.1f}x")


def main():
    lloyd()
    parts()
    small()
    growth()
