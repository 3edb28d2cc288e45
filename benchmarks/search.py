"""The default fit

Whole default fits of 25 public data sets, with two values of k each, against scikit-learn's default single start. Times
are medians and inertias are means, over 5 seeds, or 2 above 8,000 rows. bkmeans, the reference implementation of
breathing k-means, is compared on the smaller sets. The search was tuned on these sets. The synthetic ones,
whose clusters overlap, have shapes that it was not tuned on.
"""

import csv
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import sklearn.cluster
from bkmeans import BKMeans

import kentroid
from benchmarks import peers
from benchmarks.data import overlapping, public
from benchmarks.timing import geometric_mean, heading, ms, row

PROBLEMS = {
    "iris_fisher": (3, 10),
    "ruspini": (4, 10),
    "wine": (3, 10),
    "hepta": (7, 12),
    "r15": (8, 15),
    "twodiamonds": (2, 9),
    "u1060": (10, 50),
    "yeast": (10, 30),
    "g2mg_2_30": (2, 12),
    "a1": (10, 20),
    "pcb3038": (25, 100),
    "d31": (15, 31),
    "s1": (15, 40),
    "s3": (15, 30),
    "unbalance": (8, 20),
    "a3": (25, 50),
    "glove50": (20, 100),
    "sift10k": (16, 64),
    "mnist_test": (5, 10),
    "letter": (10, 26),
    "shuttle": (7, 25),
    "world_cities": (20, 200),
    "birch1": (30, 100),
    "photo_coffee": (16, 64),
    "skin": (10, 25),
}
LABELLED = ["s1", "s3", "a1", "a3", "unbalance", "birch1", "d31", "r15"]
SYNTHETIC = [  # rows, columns and clusters
    (180, 6, 3),
    (350, 40, 6),
    (700, 2, 12),
    (900, 200, 4),
    (1500, 12, 5),
    (2500, 3, 25),
    (4500, 24, 10),
    (7000, 80, 16),
    (11_000, 4, 6),
    (25_000, 30, 12),
    (60_000, 200, 20),
    (150_000, 10, 50),
    (700_000, 3, 9),
]

MAX_SMALL = 8000  # rows


def measure(kind, X, k, seeds):
    """The mean inertia and the median time."""
    time.sleep(0.02)  # another library's idle threads spin for a moment
    inertias = []
    times = []
    for seed in range(seeds):
        start = time.perf_counter()
        model = kind(n_clusters=k, random_state=seed).fit(X)
        times.append(time.perf_counter() - start)
        inertias.append(peers.inertia(X, model.cluster_centers_))
    return np.mean(inertias), np.median(times)


def public_problems():
    for name, counts in PROBLEMS.items():
        if (X := public(name, np.float64)) is not None:
            yield from ((X, k) for k in counts)


def standard(title, problems):
    small, large, breathing = [], [], []
    for X, k in problems:
        kentroid.KMeans(k).fit(X[:2000])
        is_small = len(X) <= MAX_SMALL
        seeds = 5 if is_small else 2
        inertia, seconds = measure(kentroid.KMeans, X, k, seeds)
        for peer, results in [(sklearn.cluster.KMeans, small if is_small else large), (BKMeans, breathing)]:
            if is_small or peer is not BKMeans:
                peer_inertia, peer_seconds = measure(peer, X, k, seeds)
                results.append((seconds, peer_seconds / seconds, inertia / peer_inertia - 1))
    columns = "problems", "median time", "speed: geometric mean, lowest", "our inertia: mean, worst"
    heading(title, "against", *columns)
    titles = "scikit-learn, 150 to 8,000 rows", "scikit-learn, more rows", "bkmeans, 150 to 8,000 rows"
    for against, results in zip(titles, (small, large, breathing), strict=True):
        if results:
            times, ratios, changes = np.transpose(results)
            speed = f"{geometric_mean(ratios):.1f}x, {ratios.min():.1f}x"
            row(against, len(results), ms(np.median(times)), speed, f"{changes.mean():+.2%}, {changes.max():+.2%}")


def true_clusters(seeds=10):
    found = {kentroid.KMeans: [], sklearn.cluster.KMeans: []}
    names = [name for name in LABELLED if public(name) is not None]
    for name in names:
        X = public(name, np.float64)
        y = public(name, part="y")
        truth = kentroid.KMeans.from_centers([X[y == label].mean(axis=0) for label in np.unique(y)])
        k = truth.n_clusters_
        for kind, counts in found.items():
            fits = (kind(k, random_state=seed).fit(X) for seed in range(seeds))
            counts.append(sum(len(set(truth.predict(fit.cluster_centers_))) == k for fit in fits))
    heading(f"Seeds of {seeds} on which every true cluster gets a centre", "", *names)
    for title, counts in zip(("Kentroid", "scikit-learn"), found.values(), strict=True):
        row(title, *counts)


def thorough(max_rows=1100):
    path = Path(os.environ.get("KENTROID_DATA", "data"), "reference_inertia.csv")
    results = []
    for known in csv.DictReader(path.read_text().splitlines()) if path.exists() else ():
        X = public(known["data"], np.float64)
        if len(X) <= max_rows:
            inertia, seconds = measure(partial(kentroid.KMeans, effort="thorough"), X, int(known["k"]), seeds=1)
            results.append((inertia / float(known["lowest_known"]) - 1, seconds))
    if results:
        excess, seconds = np.max(results, axis=0)
        print(
            f'\nOn {len(results)} problems of up to {max_rows:,} rows, `effort="thorough"` ends at most '
            f"{excess:.3%} above the lowest known inertia, in at most {seconds:.1f} s."
        )


def main():
    standard("Public data sets", public_problems())
    standard("Synthetic data", ((overlapping(n, d, k, np.float64), k) for n, d, k in SYNTHETIC))
    true_clusters()
    thorough()
