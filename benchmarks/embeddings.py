"""Wide data

float32 rows, against the fastest of scikit-learn, intelex, faiss and SuperKMeans, which draws its own start. Synthetic
data of this kind was used in tuning, and so were the real sets.
"""

import tracemalloc
from functools import partial

import numpy as np
import sklearn.cluster
from superkmeans import SuperKMeans

import kentroid
from benchmarks import peers
from benchmarks.data import overlapping, public, token_embeddings
from benchmarks.timing import best_of, heading, ms, row, summary

gpt2 = partial(token_embeddings, "openai-community/gpt2")


def cases(most=np.inf):
    """Those with no more than `most` products in a step."""
    for name, make, k in [
        ("SIFT", partial(public, "sift10k", np.float32), 256),
        ("MNIST", partial(public, "mnist_test", np.float32), 64),
        ("GPT-2", gpt2, 50),
        ("GPT-2", gpt2, 512),
        ("synthetic", partial(overlapping, 300_000, 96, 100), 100),
        ("synthetic", partial(overlapping, 100_000, 128, 1024), 1024),
        ("synthetic", partial(overlapping, 30_000, 1536, 128), 128),
        ("synthetic", partial(overlapping, 50_000, 96, 4096), 4096),
    ]:
        if (X := make()) is not None and X.size * k <= most:
            yield f"{name}, {len(X):,} x {X.shape[1]:,}, k={k:,}", X, k


def superkmeans(X, start, steps):
    """It takes no first centres, and draws its own rows."""
    settings = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X), "early_termination": False}
    return SuperKMeans(len(start), X.shape[1], hierarchical=False, iters=steps, **settings).train(X)


def lloyd():
    heading("20 steps from the same start", "case", "ours", "fastest peer", "ratio", "inertia against the peer's")
    ratios = []
    for name, X, k in cases():
        start = peers.random_rows(X, k)
        ours, centers = best_of(partial(peers.ours, X, start, 20), 3, 1.0)
        rivals = [*peers.contenders(X, start, peers.installed()), superkmeans]
        times = {peer: best_of(partial(peer, X, start, 20), 2, 0.5) for peer in rivals}
        fastest = min(times, key=lambda peer: times[peer][0])
        theirs, their_centers = times[fastest]
        ratios.append(theirs / ours)
        change = peers.inertia(X, centers) / peers.inertia(X, their_centers) - 1
        row(name, ms(ours), f"{ms(theirs)} ({fastest.__name__})", f"{ratios[-1]:.1f}x", f"{change:+.3%}")
    summary(ratios)


def default():
    heading("The default fit", "case", "ours", "scikit-learn", "ratio", "inertia")
    for name, X, k in cases(most=2e9):
        ours, model = best_of(partial(kentroid.KMeans(k, random_state=0).fit, X), 2, 2.0)
        theirs, rival = best_of(partial(sklearn.cluster.KMeans(k, random_state=0).fit, X), 2, 1.0)
        change = model.inertia_ / peers.inertia(X, rival.cluster_centers_) - 1
        row(name, ms(ours), ms(theirs), f"{theirs / ours:.1f}x", f"{change:+.2%}")


def memory():
    heading("Extra memory of a default fit, as a share of the input", "case", "float32", "float16", "uint8")
    for n, d, k in [(150_000, 128, 64), (40_000, 768, 32)]:
        X, shares = (overlapping(n, d, k) * 15 + 128).clip(0, 255), []
        for dtype in ("float32", "float16", "uint8"):
            rows = X.astype(dtype)
            tracemalloc.start()
            kentroid.KMeans(k, random_state=0).fit(rows)
            shares.append(f"{tracemalloc.get_traced_memory()[1] / rows.nbytes:.2f}")
            tracemalloc.stop()
        row(f"{n:,} x {d}, k={k}", *shares)


def main():
    lloyd()
    default()
    memory()
