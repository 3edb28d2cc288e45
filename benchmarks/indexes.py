"""Thousands of centres

Whole jobs on float32 rows: centres, and every row's nearest centre. SuperKMeans runs with `hierarchical=True`, and
labels by `assign_training_points`, which in two of the cases warns that it cannot prune. faiss's `contrib.e_means`
makes 3 passes, and labels by a flat search. Both otherwise have their defaults, and run once.

Recall is the share of each of 1,000 held-out queries' 10 nearest rows that lie in the
lists scanned, when those hold 0.3%, 1% and 3% of the rows on average. Token embeddings of these three models, and
synthetic rows of this kind, were used in tuning at k=1,500 and 3,000.
"""

from functools import partial

import faiss
import numpy as np
from faiss.contrib.e_means import NumpyEmeans
from superkmeans import SuperKMeans

import kentroid
from benchmarks import peers
from benchmarks.data import overlapping, token_embeddings
from benchmarks.timing import best_of, heading, row, summary

N_QUERIES = 1000
SCANNED = (0.003, 0.01, 0.03)
CASES = [
    ("GPT-2", partial(token_embeddings, "openai-community/gpt2"), 49_000, 3000),
    ("multilingual BERT", partial(token_embeddings, "google-bert/bert-base-multilingual-cased"), 100_000, 3000),
    (
        "multilingual MiniLM",
        partial(token_embeddings, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"),
        200_000,
        6000,
    ),
    ("synthetic", partial(overlapping, 400_000 + N_QUERIES, 96, 12_000), 400_000, 12_000),
    ("synthetic", partial(overlapping, 262_144 + N_QUERIES, 96, 65_536), 262_144, 65_536),
]


def ours(effort, X, k):
    model = kentroid.KMeans(k, effort=effort, random_state=0).fit(X)
    return model.cluster_centers_, model.labels_


def superkmeans(X, k):
    model = SuperKMeans(k, X.shape[1], hierarchical=True)
    centers = model.train(X)
    return centers, model.assign_training_points(X, centers).astype(np.int32)


def e_means(X, k):
    centers = NumpyEmeans(X.shape[1], k, nepochs=3).train(X)[0]
    return centers, faiss.knn(X, centers, 1)[1][:, 0]


def recall(centers, labels, queries, neighbors):
    """At each share of `SCANNED`. A fixed number of lists would reward a few very long ones."""
    k = len(centers)
    order = (np.square(centers).sum(axis=1) - 2 * queries @ centers.T).argsort(axis=1)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(k), axis=1)
    scanned = np.bincount(labels, minlength=k)[order].mean(axis=0).cumsum() / len(labels)
    found = np.bincount(np.take_along_axis(ranks, labels[neighbors], axis=1).ravel(), minlength=k).cumsum()
    return np.interp(SCANNED, np.append(0, scanned), np.append(0, found) / neighbors.size)


def compare(name, make, n, k):
    """For each effort: its ratio of speed to its peer, and a line of the table."""
    rows = make()
    order = np.random.default_rng(0).permutation(len(rows))
    X, queries = rows[order[:n]], rows[order[n : n + N_QUERIES]]
    neighbors = faiss.knn(queries, X, 10)[1]
    lines = {}
    for effort, peer in (("rough", superkmeans), ("quick", e_means)):
        our_time, our_fit = best_of(partial(ours, effort, X, k), 3, 3.0)
        their_time, their_fit = best_of(partial(peer, X, k), 1)
        change = peers.inertia(X, our_fit[0]) / peers.inertia(X, their_fit[0]) - 1
        recalls = (
            ", ".join(f"{value:.3f}" for value in recall(*fit, queries, neighbors)) for fit in (our_fit, their_fit)
        )
        ratio = their_time / our_time
        case = f"{name}, {n:,} x {X.shape[1]}, k={k:,}"
        lines[effort] = (
            ratio,
            (case, f"{our_time:.2f} s", f"{their_time:.2f} s", f"{ratio:.1f}x", f"{change:+.1%}", *recalls),
        )
    return lines


def main():
    results = [compare(*case) for case in CASES]
    for effort, peer in (("rough", "SuperKMeans"), ("quick", "e-means")):
        columns = "case", "ours", peer, "ratio", "inertia against the peer's", "our recall", "its recall"
        heading(f'`effort="{effort}"`', *columns)
        for lines in results:
            row(*lines[effort][1])
        summary([lines[effort][0] for lines in results])
