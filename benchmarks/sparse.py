"""Sparse matrices

Against scikit-learn, the only peer that takes them as they are. Articles and headlines are TF-IDF of made-up documents
on 80 topics, and noise is `scipy.sparse.random`. Data of these kinds was used in tuning.
"""

import warnings

import numpy as np
import sklearn.cluster
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.timing import best_of, heading, ms, row
from kentroid import KMeans

N, D, K = 30_000, 30_000, 50


def documents(n, d, words, dtype=np.float64, topics=80, seed=0):
    """TF-IDF of made-up documents: half their words are common to all, and the rest come from two topics."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(n), np.maximum(rng.lognormal(np.log(words), 0.5, n), 1).astype(int))
    ranks = (d ** rng.random(len(owner))).astype(int) - 1  # Zipf's law
    topic = rng.integers(topics, size=(n, 2))[owner, (rng.random(len(owner)) < 0.3).astype(int)]
    vocabularies = np.array([rng.permutation(d) for _ in range(topics + 1)])
    columns = vocabularies[np.where(rng.random(len(owner)) < 0.5, topic, topics), ranks]
    counts = sparse.csr_matrix((np.ones(len(owner), dtype), (owner, columns)), (n, d))
    return TfidfTransformer().fit_transform(counts).astype(dtype)


def cases():
    yield "articles, float64", documents(N, D, 120)
    yield "articles, float32", documents(N, D, 120, np.float32)
    yield "headlines, float64", documents(N, D, 15)
    yield "uniform noise, float64", sparse.random(N, D, 0.001, "csr", rng=0)


def compare(name, X, **options):
    KMeans(3).fit(X[:500])  # compiles
    ours, mine = best_of(lambda: KMeans(K, **options).fit(X), repeats=2)
    theirs, peer = best_of(lambda: sklearn.cluster.KMeans(K, **options).fit(X), 2, 1.0)
    steps, inertia = f"{mine.n_iter_}, {peer.n_iter_}", f"{mine.inertia_ / peer.inertia_ - 1:+.3%}"
    row(name, X.nnz // N, ms(ours), ms(theirs), f"{theirs / ours:.1f}x", steps, inertia)


def main():
    warnings.simplefilter("ignore")
    matrices = dict(cases())
    columns = "data", "values a row", "Kentroid", "scikit-learn", "ratio", "steps", "inertia against its"
    heading(f"Up to 20 Lloyd steps from the same rows, {N:,} x {D:,}, k={K}", *columns)
    for name, X in matrices.items():
        compare(name, X, init=X[:K].toarray(), max_iter=20, tol=0)
    heading("The default fit", *columns)
    for name, X in matrices.items():
        compare(name, X, random_state=0)
