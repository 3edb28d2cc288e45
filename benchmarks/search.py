"""The default and thorough efforts on public point sets, against bkmeans, scikit-learn and the lowest known values."""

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
from benchmarks.data import public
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


def _means(kind, X, k, seeds):
    """The mean inertia and time."""
    time.sleep(0.05)
    runs = []
    for seed in range(seeds):
        start = time.perf_counter()
        model = kind(n_clusters=k, random_state=seed).fit(X)
        runs.append((time.perf_counter() - start, peers.inertia(X, model.cluster_centers_)))
    return np.mean(runs, axis=0)[::-1]


def standard():
    columns = "ours", "inertia against bkmeans", "speed against bkmeans", "against scikit-learn", "its inertia"
    heading("The default, mean of 10 seeds (3 from 8,000 rows)", "problem", *columns)
    found = []
    for name, counts in PROBLEMS.items():
        for k in counts if (X := public(name, np.float64)) is not None else ():
            kentroid.KMeans(k).fit(X)
            kinds, seeds = (kentroid.KMeans, BKMeans, sklearn.cluster.KMeans), 10 if len(X) < 8000 else 3
            ours, breathing, plain = (_means(kind, X, k, seeds) for kind in kinds)
            change, speed, lead = ours[0] / breathing[0] - 1, breathing[1] / ours[1], plain[1] / ours[1]
            found.append((len(X), change, speed, lead))
            cells = f"{change:+.2%}", f"{speed:.1f}x", f"{lead:.1f}x", f"{plain[0] / ours[0] - 1:+.1%}"
            row(f"{name}, k={k}", ms(ours[1]), *cells)
    heading("In all", "rows", "problems", "inertia: mean, worst", "bkmeans: mean, least", "scikit-learn: mean, least")
    for title, low, high in [("any", 0, np.inf), ("under 10,000", 0, 10_000), ("10,000 and more", 10_000, np.inf)]:
        if some := [figures for n, *figures in found if low <= n < high]:
            changes, *speeds = zip(*some, strict=True)
            spans = (f"{geometric_mean(ratios):.1f}x, {min(ratios):.1f}x" for ratios in speeds)
            row(title, len(some), f"{np.mean(changes):+.2%}, {max(changes):+.2%}", *spans)


def true_clusters():
    heading("Seeds of 20 on which every true cluster gets a centre", "set", "ours", "scikit-learn")
    for name in LABELLED:
        if (X := public(name, np.float64)) is not None:
            y = public(name, part="y")
            truth = kentroid.KMeans.from_centers([X[y == label].mean(axis=0) for label in np.unique(y)])
            k, counts = truth.n_clusters_, []
            for kind in (kentroid.KMeans, sklearn.cluster.KMeans):
                fits = (kind(k, random_state=seed).fit(X) for seed in range(20))
                counts.append(sum(len(set(truth.predict(fit.cluster_centers_))) == k for fit in fits))
            row(name, *counts)


def thorough(seeds=1):
    path = Path(os.environ.get("KENTROID_DATA", "data"), "reference_inertia.csv")
    heading(f"Thorough, mean of {seeds} seed(s)", "problem", "time", "above the lowest known")
    for known in csv.DictReader(path.read_text().splitlines()) if path.exists() else ():
        X, k = public(known["data"], np.float64), int(known["k"])
        inertia, seconds = _means(partial(kentroid.KMeans, effort="thorough"), X, k, seeds)
        row(f"{known['data']}, k={k}", ms(seconds), f"{inertia / float(known['lowest_known']) - 1:+.3%}")


def main():
    standard()
    true_clusters()
    thorough()
