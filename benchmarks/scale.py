"""Disk, Dask and streams

Default fits of synthetic float32 rows, on a warm disk and on two local Dask workers of one thread, against the same fit
in memory. Samples are drawn block by block, so the number of iterations differs from source to source. `partial_fit`
makes one pass and reads the centres at the end; it was tuned on these data sets.
"""

from contextlib import contextmanager
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client, wait
from sklearn.cluster import MiniBatchKMeans

from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, heading, ms, row, summary
from kentroid import KMeans, engine
from kentroid.core.options import Options
from kentroid.sources.opening import source_for
from kentroid.sources.store import RowStore


def on_disk(cases=((8_000_000, 2, 16), (2_000_000, 16, 50), (300_000, 128, 64))):
    heading("On a warm disk with 64 MB, default fit", "rows x columns, k", "memory", "disk", "ratio", "inertia ratio")
    for n, d, k in cases:
        X, options, store = overlapping(n, d, k), Options(k, random_state=0), RowStore(64 << 20)
        store.append(X)

        engine.fit(X[:20_000], options)
        here, expected = best_of(lambda X=X, options=options: engine.fit(X, options), budget=1)
        there, found = best_of(lambda store=store, options=options: engine.fit(store, options), budget=1)
        ratios = f"{there / here:.2f}x", f"{found.inertia / expected.inertia:.4f}"
        row(f"{n:,} x {d}, {k}", f"{ms(here)}, {expected.n_iter} steps", f"{ms(there)}, {found.n_iter} steps", *ratios)


def separated(n, d, k):
    """Groups that are found in a few steps, so that a fit is mostly overhead."""
    rng = np.random.default_rng(0)
    return (rng.uniform(-10, 10, (k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(np.float32)


@contextmanager
def spread(X, chunks=16):
    """`X` on two workers of one thread each, which have loaded their kernels."""
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 40}
    with Client(n_workers=2, threads_per_worker=1, **where) as client:
        pieces = np.array_split(X, chunks)
        futures = zip(client.scatter(pieces), pieces, strict=True)
        rows = da.concatenate([da.from_delayed(future, piece.shape, X.dtype) for future, piece in futures]).persist()
        wait(rows)
        for few in (rows[::100], X[::100]):
            KMeans(50).fit(few)
        yield rows


def on_workers(n=2_000_000, d=16, k=50):
    heading(
        f"Two workers, {n:,} x {d}, k={k}", "groups", "memory", "Dask", "ratio", "inertia ratio", "an empty request"
    )
    for make in (separated, overlapping):
        X = make(n, d, k)
        with spread(X) as rows:
            here, expected = best_of(partial(KMeans(k, random_state=0).fit, X), budget=1)
            there, found = best_of(partial(KMeans(k, random_state=0).fit, rows), budget=1)
            with source_for(rows, None, Options()) as (source, _):
                request, _ = best_of(partial(source.open(standardize=False).each, "make_room", 0), 30)
        times = f"{ms(here)}, {expected.n_iter_} steps", f"{ms(there)}, {found.n_iter_} steps"
        row(make.__name__, *times, f"{there / here:.2f}x", f"{found.inertia_ / expected.inertia_:.4f}", ms(request))


def one_pass(estimator, X, size):
    for start in range(0, len(X), size):
        estimator.partial_fit(X[start : start + size])
    return estimator, estimator.cluster_centers_


def streams():
    yield "overlapping", overlapping(1_000_000, 16, 50), 50
    yield "overlapping", overlapping(2_000_000, 2, 16), 16
    yield "overlapping", overlapping(200_000, 128, 64), 64
    yield "overlapping", overlapping(100_000, 768, 32), 32
    yield "overlapping", overlapping(400_000, 32, 500), 500
    for name, k in (("birch1", 100), ("skin", 10), ("shuttle", 7), ("world_cities", 30), ("photo_coffee", 64)):
        if (X := public(name, np.float64)) is not None:
            yield name, X, k


def in_pieces():
    columns = "inertia above a full fit", "the peer's", "speed, pieces of 1,024", "of 16,384"
    heading("`partial_fit` against `MiniBatchKMeans`; the worse of shuffled and sorted rows", "data", *columns)
    large_pieces = []
    for name, X, k in streams():
        full = KMeans(k, random_state=0).fit(X)
        shuffled = np.random.default_rng(0).permutation(X)
        orders = shuffled, X[np.argsort(X[:, 0])]
        cells = []
        for kind in (KMeans, MiniBatchKMeans):
            centers = [one_pass(kind(k, random_state=0), rows, 4096)[1] for rows in orders]
            cells.append(f"{max(-KMeans.from_centers(each).score(X) for each in centers) / full.inertia_ - 1:.1%}")
        for size in (1024, 16384):
            ours, theirs = (time_one_pass(kind, k, shuffled, size) for kind in (KMeans, MiniBatchKMeans))
            cells.append(f"{theirs / ours:.1f}x")
        large_pieces.append(theirs / ours)
        row(f"{name} {len(X):,} x {X.shape[1]}, k={k}", *cells)
    summary(large_pieces, "Pieces of 16,384")


def time_one_pass(kind, k, X, size):
    return best_of(lambda: one_pass(kind(k, random_state=0), X, size), budget=0.3)[0]


def main():
    on_disk()
    on_workers()
    in_pieces()
