"""Each feature of KMeans

Every feature is timed on few rows, on many and on wide ones, beside what a user of scikit-learn would run. A fit takes
20 steps from the same centres, unless its row is about defaults or starts. Each cell is the speed against
scikit-learn. These shapes were not used in tuning.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import sklearn.cluster
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from benchmarks.data import overlapping
from benchmarks.timing import best_of, geometric_mean, heading, row
from kentroid import KMeans

SHAPES = {"small": (1500, 6, 7), "tall": (300_000, 11, 12), "wide": (20_000, 200, 30)}  # rows, columns, k
Theirs = partial(sklearn.cluster.KMeans, random_state=0)
Ours = partial(KMeans, random_state=0)


def fits(X, k):
    """Name, our call and theirs. Each runs 20 steps from the same rows, unless it is about starting."""
    start = {"init": X[:k].astype(float), "max_iter": 20, "tol": 0}

    def both(rows, k=k, weights=None, **options):
        return [partial(kind(k, **options).fit, rows, sample_weight=weights) for kind in (Ours, Theirs)]

    def against(steps, **options):
        scaled = Theirs(k, **start | {"init": steps.fit_transform(X)[:k]})
        return partial(Ours(k, **start, **options).fit, X), partial(make_pipeline(steps, scaled).fit, X)

    names, whole = [f"c{f}" for f in range(X.shape[1])], (X * 12 + 128).clip(0, 255).round()
    yield "float64", *both(X, **start)
    yield "float32", *both(X.astype(np.float32), **start)
    yield "weights", *both(X, weights=np.random.default_rng(0).random(len(X)), **start)
    yield "Fortran order", *both(np.asfortranarray(X), **start)
    yield "pandas", *both(pd.DataFrame(X, columns=names), **start)
    yield "Polars", *both(pl.DataFrame(X, schema=names), **start)
    for dtype in ("uint8", "int64"):
        yield dtype, *both(whole.astype(dtype), **start | {"init": whole[:k]})
    yield "history", partial(Ours(k, history=True, **start).fit, X), both(X, **start)[1]
    yield "standardize", *against(StandardScaler(), standardize=True)
    yield "cosine", *against(Normalizer(), metric="cosine")
    yield "default fit", *both(X)
    yield "default fit, pandas", *both(pd.DataFrame(X, columns=names))
    yield "default fit, k=2", *both(X, 2)
    yield "default fit, 200 distinct rows", *both(X[np.random.default_rng(0).integers(200, size=len(X))])
    many = min(2000, len(X) // 10)
    yield "default fit, k of n / 10 up to 2,000", *both(X[: 10 * many], many)
    yield "n_init=10", *both(X[:50_000], n_init=10)
    yield "init='random'", *both(X[:50_000], init="random")


def uses(X, k):
    table = pd.DataFrame(X, columns=[f"c{f}" for f in range(X.shape[1])])
    for kind, rows in (("", X), (", float32", X.astype(np.float32)), (", pandas", table)):
        theirs = Theirs(k, init=X[:k], max_iter=5).fit(rows)
        ours = Ours(k, init=X[:k], max_iter=5).fit(rows)
        for method in ("predict", "transform", "score"):
            yield method + kind, *(partial(getattr(model, method), rows) for model in (ours, theirs))
        one = rows[:1]
        yield "one-row predict" + kind, *(partial(model.predict, one) for model in (ours, theirs))


def main():
    warnings.simplefilter("ignore")
    ratios = {}
    for n, d, k in SHAPES.values():
        X = overlapping(n, d, k, np.float64, seed=5)
        for name, *calls in (*fits(X, k), *uses(X, k)):
            calls[0]()
            ours, theirs = (best_of(call, repeats=50, budget=0.1)[0] for call in calls)
            ratios.setdefault(name, []).append(theirs / ours)
    heading("Speed against scikit-learn", "feature", *(f"{n:,} x {d}, k={k}" for n, d, k in SHAPES.values()))
    for name, values in ratios.items():
        row(name, *(f"{ratio:.1f}x" for ratio in values))
    every = [ratio for values in ratios.values() for ratio in values]
    print(f"\nGeometric mean {geometric_mean(every):.1f}x; worst {min(every):.1f}x.")
