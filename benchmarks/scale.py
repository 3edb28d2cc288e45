"""Rows on disk, on Dask workers and in a stream, against rows in memory and against other libraries."""

import pickle
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import dask.array as da
import numpy as np
from distributed import Client, wait
from sklearn.cluster import MiniBatchKMeans

from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, heading, ms, row
from kentroid import KMeans, engine
from kentroid.algorithms.lloyd import LloydSettings, lloyd
from kentroid.core.options import Options
from kentroid.sources.opening import source_for
from kentroid.sources.store import RowStore


def on_disk(cases=((16_000_000, 2, 16), (4_000_000, 16, 50), (400_000, 128, 64))):
    heading("On a warm disk with 128 MB, default fit", "rows x columns, k", "memory", "disk", "ratio", "inertia ratio")
    for n, d, k in cases:
        X, options, store = overlapping(n, d, k), Options(k, random_state=0), RowStore(128 << 20)
        store.append(X)

        engine.fit(X[:20_000], options)
        here, expected = best_of(lambda X=X, options=options: engine.fit(X, options), 2)
        there, found = best_of(lambda store=store, options=options: engine.fit(store, options), 2)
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


def timed_fit(kind, k, rows):
    return best_of(lambda: kind(k, random_state=0).fit(rows), 3)


def on_workers(n=4_000_000, d=16, k=50):
    heading(f"Two workers, {n:,} x {d}, k={k}, default fit", "groups", "memory", "Dask", "ratio", "inertia ratio")
    for make in (separated, overlapping):
        X = make(n, d, k)
        with spread(X) as rows:
            (here, expected), (there, found) = timed_fit(KMeans, k, X), timed_fit(KMeans, k, rows)
        ratios = f"{there / here:.2f}x", f"{found.inertia_ / expected.inertia_:.4f}"
        row(make.__name__, f"{ms(here)}, {expected.n_iter_} steps", f"{ms(there)}, {found.n_iter_} steps", *ratios)


def against_dask_ml(n=4_000_000, d=16, k=50, makers=(separated, overlapping)):
    if not find_spec("dask_ml"):
        return
    from dask_ml.cluster import KMeans as Peer

    heading("The same against dask-ml", "groups", "Kentroid", "dask-ml", "speed", "its inertia against ours")
    for make in makers:
        X = make(n, d, k)
        with spread(X) as rows:
            (ours, found), (theirs, peer) = timed_fit(KMeans, k, rows), timed_fit(Peer, k, rows)
        inertia = -KMeans.from_centers(peer.cluster_centers_).score(X) / found.inertia_
        row(make.__name__, ms(ours), f"{ms(theirs)}, {peer.n_iter_} steps", f"{theirs / ours:.0f}x", f"{inertia:.4f}")


def one_step(n=4_000_000, d=16, k=50, steps=30):
    X = overlapping(n, d, k)
    with spread(X) as rows, source_for(rows, None, Options()) as (source, _):
        source.open(standardize=False)
        idle, _ = best_of(lambda: source.each("make_room", 0), 30)
        took, states = best_of(lambda: list(lloyd(source, X[:k].astype(float), LloydSettings(steps - 1))), 1)
    centers, tally = (len(pickle.dumps(part)) for part in (states[-1].centers, states[-1].tally))
    heading(f"One of the first {steps} steps", "centres", "a chunk's tally", "an empty request", "a row on one thread")
    row(f"{centers:,} bytes", f"{tally:,} bytes", ms(idle), f"{(took / steps - idle) * 2e9 / n:.0f} ns")


def one_pass(estimator, X, size):
    for start in range(0, len(X), size):
        estimator.partial_fit(X[start : start + size])
    return estimator, estimator.cluster_centers_


def streams():
    yield "overlapping", overlapping(1_000_000, 16, 50), 50
    yield "overlapping", overlapping(2_000_000, 2, 16), 16
    yield "overlapping", overlapping(200_000, 128, 64), 64
    for name, k in (("birch1", 100), ("skin", 10), ("shuttle", 7), ("world_cities", 30), ("photo_coffee", 64)):
        if (X := public(name, np.float64)) is not None:
            yield name, X, k


def in_pieces():
    columns = "shuffled", "by cluster", "by a column", "peer, worst", "pieces of 1,024", "of 16,384", "pickled"
    heading("partial_fit: inertia above the full fit's, and speed against MiniBatchKMeans", "data", *columns)
    for name, X, k in streams():
        full, shuffled = KMeans(k, random_state=0).fit(X), np.random.default_rng(0).permutation(X)
        orders = shuffled, X[np.argsort(full.labels_, kind="stable")], X[np.argsort(X[:, 0])]

        def excess(kind, rows, full=full, k=k):
            centers = one_pass(kind(k, random_state=0), rows, 4096)[1]
            return -KMeans.from_centers(centers).score(rows) / full.inertia_ - 1

        cells = [f"{excess(KMeans, rows):.1%}" for rows in orders]
        cells.append(f"{max(excess(MiniBatchKMeans, rows) for rows in orders):.0%}")
        for size in (1024, 16384):
            (ours, (model, _)), (theirs, _) = (
                best_of(lambda kind=kind, k=k, X=shuffled, size=size: one_pass(kind(k, random_state=0), X, size), 2)
                for kind in (KMeans, MiniBatchKMeans)
            )
            cells.append(f"{theirs / ours:.1f}x ({ms(ours)})")
        row(f"{name} {len(X):,} x {X.shape[1]}, k={k}", *cells, f"{len(pickle.dumps(model)) / 1e6:.1f} MB")


def main(parts=(on_disk, on_workers, one_step, against_dask_ml, in_pieces)):
    for part in parts:
        part()


if __name__ == "__main__":
    main([globals()[name] for name in sys.argv[1:]])
