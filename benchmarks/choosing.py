"""Choosing k

`choose_k` with default settings; only the exact number counts as right. Wine's columns are standardised first. The
scores were tuned on these public sets and on generated sets of the same kinds, so expect less on other data. The
scikit-learn sweep is a default fit and a silhouette for each k from 2 to `k_max`.
"""

from collections import Counter

import numpy as np
from sklearn.cluster import KMeans as TheirKMeans
from sklearn.metrics import silhouette_score

from benchmarks.data import public
from benchmarks.timing import best_of, heading, ms, row
from kentroid import KMeans, choose_k

PUBLIC = {"s1": 15, "s3": 15, "a1": 20, "a3": 50, "unbalance": 8, "birch1": 100, "d31": 31, "r15": 15, "hepta": 7}
PUBLIC |= {"twodiamonds": 2, "g2mg_2_30": 2, "ruspini": 4, "iris_fisher": 3, "wine": 3}
CLUSTERED = ("apart", "overlapping", "unequal sizes", "unequal spreads", "stretched", "heavy-tailed", "amid noise")
FORMLESS = {
    "a box": lambda rng, n, d: rng.random((n, d)) * rng.uniform(1, 3, d),
    "a long box": lambda rng, n, d: rng.random((n, d)) * np.append(rng.integers(2, 6), np.ones(d - 1)),
    "a tilted blob": lambda rng, n, d: rng.normal(size=(n, d)) @ rng.normal(size=(d, d)),
    "heavy tails": lambda rng, n, d: rng.standard_t(rng.integers(1, 5), (n, d)),
    "skewed columns": lambda rng, n, d: rng.lognormal(size=(n, d)),
    "wide noise": lambda rng, n, d: rng.normal(size=(n, 20 * d)),
    "ratings": lambda rng, n, d: rng.integers(1, 6, (n, d)),
}


def clustered(kind, rng):
    """2 to 30 clusters in 2 to 20 columns. Neighbours lie 6 deviations apart or more; 3.5 if they overlap."""
    k, d, size = rng.choice([2, 3, 4, 5, 7, 10, 15, 30]), rng.choice([2, 2, 3, 5, 10, 20]), rng.integers(50, 250)
    sizes = np.maximum(size * 20 ** rng.uniform(-0.5, 0.5, k), 20).astype(int) if kind == "unequal sizes" else size
    spreads = 4 ** rng.uniform(-0.5, 0.5, k) if kind == "unequal spreads" else np.ones(k)
    centers, side = np.empty((0, d)), 3.0
    while (found := len(centers)) < k:
        center, least = rng.uniform(0, side, d), (3.5 if kind == "overlapping" else 6) * (spreads + spreads[found]) / 2
        if (np.linalg.norm(centers - center, axis=1) >= least[:found]).all():
            centers = np.vstack([centers, center])
        side *= 1.002
    owners = np.repeat(np.arange(k), sizes)
    noise = rng.standard_t(5, (len(owners), d)) if kind == "heavy-tailed" else rng.normal(size=(len(owners), d))
    if kind == "stretched":
        shapes = np.linalg.qr(rng.normal(size=(k, d, d)))[0] * rng.uniform(0.3, 1.5, (k, 1, d))
        noise = np.einsum("nij,nj->ni", shapes[owners], noise)
    X = centers[owners] + spreads[owners, None] * noise
    if kind == "amid noise":
        X = np.vstack([X, rng.uniform(X.min(axis=0), X.max(axis=0), (len(X) // 20, d))])
    return X, k


def problems(each):
    """(kind, rows, true k)."""
    for name, k in PUBLIC.items():
        if (X := public(name, float)) is not None:
            yield "public", X / X.std(axis=0) if name == "wine" else X, k
    rng = np.random.default_rng(2027)
    for _ in range(each):
        for kind in CLUSTERED:
            yield kind, *clustered(kind, rng)
        for kind, make in FORMLESS.items():
            yield f"no structure: {kind}", make(rng, rng.choice([100, 300, 1000, 3000]), rng.choice([2, 3, 10])), 1


def accuracy(each=20):
    right, tried = Counter(), Counter()
    for kind, X, k in problems(each):
        tried[kind] += 1
        right[kind] += choose_k(X).k == k
    heading("Choosing k: exactly right", "data", "right")
    for kind in tried:
        row(kind, f"{right[kind]} of {tried[kind]}")
    row("all", f"{right.total() / tried.total():.1%}")


def sweep(X, k_max):
    """The usual recipe: a default scikit-learn fit for each k, and the best silhouette."""
    fits = {k: TheirKMeans(k, random_state=0).fit_predict(X) for k in range(2, k_max + 1)}
    return max(fits, key=lambda k: silhouette_score(X, fits[k]))


def speed():
    heading("Choosing k: time", "data", "k_max", "scikit-learn", "same k_max", "ratio", "no k_max", "ratio")
    for name, k_max in ("iris_fisher", 10), ("r15", 20), ("yeast", 15), ("s1", 20), ("sift10k", 6):
        if (X := public(name, float)) is not None:
            choose_k(X[:100])
            theirs, _ = best_of(lambda X=X, k_max=k_max: sweep(X, k_max), 5, 2)
            ours = [best_of(lambda X=X, limit=limit: choose_k(X, limit), 9, 1)[0] for limit in (k_max, None)]
            cells = [cell for time in ours for cell in (ms(time), f"{theirs / time:.1f}x")]
            row(f"{name}, {X.shape[0]:,} x {X.shape[1]}", k_max, ms(theirs), *cells)


def one_column():
    from ckmeans import ckmeans

    heading("One column, exactly", "values", "k", "ckmeans", "Kentroid", "ratio", "inertia against ckmeans")
    rng = np.random.default_rng(0)
    draws = {"normal": rng.standard_normal, "lognormal": lambda n: rng.lognormal(0, 2, n)}
    draws["whole numbers to 255"] = lambda n: rng.integers(256, size=n).astype(float)
    cases = [(name, 10**6, 7) for name in draws] + [("normal", 10**5, 100), ("normal", 10**4, 7), ("normal", 1000, 7)]
    for name, n, k in cases:
        values = draws[name](n)
        theirs, groups = best_of(lambda values=values, k=k: ckmeans(values, k))
        ours, model = best_of(lambda values=values, k=k: KMeans(k, random_state=0).fit(values[:, None]), 5)
        ratio = model.inertia_ / sum(group.var() * len(group) for group in groups)
        row(f"{n:,} {name}", k, ms(theirs), ms(ours), f"{theirs / ours:.1f}x", f"{ratio:.10f}")


def main():
    accuracy()
    speed()
    one_column()
