"""Size limits against k-means-constrained and against a fit without them; and `trim` on noisy S1 and A1."""

import sys
import time
import tracemalloc

import numpy as np
from sklearn.datasets import make_blobs

from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, heading, ms, row
from kentroid import KMeans

# Rows, columns, clusters and the peer's starts. Its default of ten would take hours on the larger cases.
PEER_CASES = [(10_000, 2, 10, 1), (10_000, 16, 30, 1), (10_000, 2, 100, 1), (100_000, 8, 10, 1)]


def cpu_seconds(model, X):
    """On all threads together, which gives Kentroid no credit for having more than the peer's one."""
    start = time.process_time()
    model.fit(X)
    return time.process_time() - start


def against_peer(cases=PEER_CASES):
    from k_means_constrained import KMeansConstrained

    heading(
        "Size limits, CPU time",
        "rows x columns, k",
        "limits",
        "Kentroid",
        "peer",
        "its starts",
        "ratio",
        "inertia over peer's",
    )
    for n, d, k, starts in cases:
        X = overlapping(n, d, k, np.float64)
        for name, low, high in ("equal", n // k, -(-n // k)), ("±40%", int(0.6 * n / k), int(1.4 * n / k)):
            ours = KMeans(k, size_min=low, size_max=high, random_state=0)
            theirs = KMeansConstrained(k, size_min=low, size_max=high, n_init=starts, random_state=0)
            own, peer = min(cpu_seconds(ours, X) for _ in range(2)), cpu_seconds(theirs, X)
            inertia = np.square(X - theirs.cluster_centers_[theirs.labels_]).sum()
            gap = f"{ours.inertia_ / inertia - 1:+.2%}"
            row(f"{n:,} x {d}, {k}", name, ms(own), ms(peer), starts, f"{peer / own:.0f}x", gap)


def a_million():
    n, k = 1_000_000, 50
    heading(f"{n:,} rows, k={k}", "data", "no limits", "equal sizes", "ratio", "peak memory")
    cases = {f"overlapping, {d} columns": lambda d=d: overlapping(n, d, k) for d in (2, 8, 32)}
    cases["60 separate groups, 8 columns"] = lambda: make_blobs(n, 8, centers=60, random_state=0)[0]
    cases["skewed, 2 columns"] = lambda: np.random.default_rng(0).lognormal(size=(n, 2))
    for name, make in cases.items():
        X = make()
        free, _ = best_of(lambda X=X: KMeans(k, random_state=0).fit(X), budget=2)
        equal, model = best_of(lambda X=X: KMeans(k, size_max=n // k, random_state=0).fit(X), budget=2)
        assert (np.bincount(model.labels_) == n // k).all()
        tracemalloc.start()
        model.fit(X)
        row(name, ms(free), ms(equal), f"{equal / free:.1f}x", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def with_noise(X, rng):
    """2% more rows, two to ten times as far from the middle as the edge of the data is."""
    count, low, high = len(X) // 50, X.min(axis=0), X.max(axis=0)
    angles, reach = rng.uniform(0, 2 * np.pi, count), rng.uniform(1, 5, (count, 1)) * (high - low).max()
    return np.vstack([X, (low + high) / 2 + reach * np.column_stack([np.cos(angles), np.sin(angles)])])


def trimming(seeds=10):
    columns = "all clusters found", "least noise flagged", "worst clean inertia", "clean fit", "trimmed", "ratio"
    heading(f"2% of far noise, trim=0.02, {seeds} seeds", "data", *columns)
    for name, k in ("s1", 15), ("a1", 20):
        X, y = public(name), public(name, part="y")
        if X is None:
            continue
        truth, results = np.array([X[y == label].mean(axis=0) for label in np.unique(y)]), []
        for seed in range(seeds):
            noisy = with_noise(X, np.random.default_rng(seed))
            base, clean = best_of(lambda X=X, k=k, seed=seed: KMeans(k, random_state=seed).fit(X), 5)
            own, model = best_of(lambda Z=noisy, k=k, seed=seed: KMeans(k, trim=0.02, random_state=seed).fit(Z), 5)
            found = len(set(model.predict(truth))) == k
            results.append((found, model.outliers_[len(X) :].mean(), -model.score(X) / clean.inertia_ - 1, base, own))
        found, flagged, excess, base, own = np.transpose(results)
        times = ms(base.mean()), ms(own.mean()), f"{own.mean() / base.mean():.2f}x"
        row(name.upper(), f"{found.sum():.0f} of {seeds}", f"{flagged.min():.0%}", f"{excess.max():+.2%}", *times)


def main():
    KMeans(4, size_max=5000, trim=0.01).fit(overlapping(20_000, 2, 4))
    trimming()
    a_million()
    try:
        against_peer()
    except ImportError:
        print("Install k-means-constrained to compare with it.", file=sys.stderr)
