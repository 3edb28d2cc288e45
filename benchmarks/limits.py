"""Size limits and trimming

Default fits of synthetic overlapping groups, on which the solvers were tuned. k-means-constrained makes one start
instead of its default ten, and is compared by CPU time, as it uses one thread. Trimming is timed on the public sets S1
(Fränti and Virmajoki) and A1 (Kärkkäinen and Fränti) with far noise added.
"""

import sys
import time
from functools import partial

import numpy as np

from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, heading, ms, row
from kentroid import KMeans

# Rows, columns, clusters and the peer's starts. Its default of ten would take hours on the larger cases.
PEER_CASES = [(10_000, 2, 10, 1), (4000, 16, 30, 1)]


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


def against_other_fits():
    heading("What limits cost", "rows x columns, k", "limits", "time", "compared with", "time ratio", "inertia")
    even = {"size_min": "97%", "size_max": "103%"}
    cases = [
        (1_000_000, 8, 50, "equal sizes", {"size_max": "100%"}, "no limits", {}),
        (10_000, 2, 1000, "equal sizes", {"size_max": "100%"}, "no limits", {}),
        (160_000, 16, 8000, "at most 150%", {"size_max": "150%"}, "no limits", {}),
        (15_000, 2, 20, "weights within 3%", even | {"size_by": "weight"}, "rows within 3%", even),
        (15_000, 16, 20, "weights within 3%", even | {"size_by": "weight"}, "rows within 3%", even),
    ]
    for n, d, k, name, limits, other_name, other_limits in cases:
        X = overlapping(n, d, k)
        weights = np.random.default_rng(0).lognormal(size=n) if "size_by" in limits else None
        (own, model), (other, other_model) = (
            best_of(partial(KMeans(k, random_state=0, **options).fit, X, sample_weight=weights), budget=1)
            for options in (limits, other_limits)
        )
        change = f"{model.inertia_ / other_model.inertia_ - 1:+.1%}"
        row(f"{n:,} x {d}, {k:,}", name, ms(own), other_name, f"{own / other:.1f}x", change)


def with_noise(X, rng):
    """2% more rows, two to ten times as far from the middle as the edge of the data is."""
    count, low, high = len(X) // 50, X.min(axis=0), X.max(axis=0)
    angles, reach = rng.uniform(0, 2 * np.pi, count), rng.uniform(1, 5, (count, 1)) * (high - low).max()
    return np.vstack([X, (low + high) / 2 + reach * np.column_stack([np.cos(angles), np.sin(angles)])])


def trimming(seeds=5):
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
    against_other_fits()
    try:
        against_peer()
    except ImportError:
        print("Install k-means-constrained to compare with it.", file=sys.stderr)
