"""Rows on disk, on Dask workers and in a stream, against rows in memory and against other libraries."""

import pickle
import sys
from importlib.util import find_spec

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from benchmarks.data import overlapping, public
from benchmarks.timing import best_of, heading, ms, row
from kentroid import KMeans, engine
from kentroid.core.options import Options
from kentroid.sources.store import Store


def on_disk(cases=((16_000_000, 2, 16), (4_000_000, 16, 50), (400_000, 128, 256))):
    heading("On a warm disk with 64 MB, default fit", "rows x columns, k", "memory", "disk", "ratio", "inertia ratio")
    for n, d, k in cases:
        X, options, store = overlapping(n, d, k), Options(k, random_state=0), Store(64 << 20)
        store.append(X)

        def stored(store=store, options=options):
            with store.source() as source:
                return engine.fit(source, options)

        engine.fit(X[:20_000], options)
        here, expected = best_of(lambda X=X, options=options: engine.fit(X, options), 2)
        there, found = best_of(stored, 2)
        ratios = f"{there / here:.2f}x", f"{found.inertia / expected.inertia:.4f}"
        row(f"{n:,} x {d}, {k}", f"{ms(here)}, {expected.n_iter} steps", f"{ms(there)}, {found.n_iter} steps", *ratios)


def on_workers(n=4_000_000, d=16, k=50, chunks=16):
    import dask.array as da
    from distributed import Client, wait

    X = overlapping(n, d, k)
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 40}
    with Client(n_workers=2, threads_per_worker=1, **where) as client:
        pieces = client.scatter(np.array_split(X, chunks))
        rows = da.concatenate([da.from_delayed(piece, (n // chunks, d), X.dtype) for piece in pieces]).persist()
        wait(rows)
        KMeans(k).fit(rows[::100])
        KMeans(k).fit(X[::100])
        heading(f"Two workers, {n:,} x {d} in {chunks} chunks, k={k}", "fit", "time", "steps", "ratio", "inertia")
        for name, options in {"default": {}, "from given centres": {"init": X[:k], "max_iter": 100}}.items():
            here, expected = best_of(lambda options=options: KMeans(k, random_state=0, **options).fit(X), 2)
            there, found = best_of(lambda options=options: KMeans(k, random_state=0, **options).fit(rows), 2)
            row(f"in memory, {name}", ms(here), expected.n_iter_, "", f"{expected.inertia_:.6g}")
            row(f"Dask, {name}", ms(there), found.n_iter_, f"{there / here:.2f}x memory", f"{found.inertia_:.6g}")
        if find_spec("dask_ml"):
            from dask_ml.cluster import KMeans as Peer

            ours, _ = best_of(lambda: KMeans(k, random_state=0).fit(rows), 1)
            theirs, peer = best_of(lambda: Peer(k, random_state=0).fit(rows), 1)
            inertia = -KMeans.from_centers(peer.cluster_centers_).score(X)
            row("dask-ml, default", ms(theirs), peer.n_iter_, f"{theirs / ours:.1f}x ours", f"{inertia:.6g}")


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


def main(parts=(on_disk, on_workers, in_pieces)):
    for part in parts:
        part()


if __name__ == "__main__":
    main([globals()[name] for name in sys.argv[1:]])
