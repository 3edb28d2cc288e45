"""Sparse matrices give what their dense forms give, and are never made dense."""

import tracemalloc

import naive
import numpy as np
import pytest
from conformance import Conformance, check_any_sweeps, check_lloyd, check_model, examples, points, problems
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from kentroid import InputError, KMeans
from kentroid.algorithms.lloyd import LloydSettings, lloyd
from kentroid.core.metric import EUCLIDEAN
from kentroid.sources.base import MemorySource

SPACES = [{}, {"standardize": True}, {"metric": "cosine"}]


def thinned(problem):
    """The same problem with its columns spread among many, and a few rare ones, so that no row is written out."""
    X = np.zeros((problem.n, 900), problem.X.dtype)
    X[:, problem.rng.permutation(900)[: problem.d]] = problem.X
    for _ in range(problem.rng.integers(4)):
        X[np.arange(problem.n), problem.rng.integers(900, size=problem.n)] = np.median(abs(problem.X)) / 3
    problem.X, problem.d = X, 900
    problem.rows, problem.counted = naive.seen(X, problem.weights, problem.cosine)
    return problem


few_stored = problems(rows=(1, 7, 33, 120), columns=(1, 3, 9, 40), clusters=(1, 2, 5, 17)).map(thinned)


class TestSparse(Conformance):
    def source(self, X, weights, metric):
        return MemorySource.of(sparse.csr_array(X), weights, metric, threads=2)

    @examples(60)
    @given(few_stored)
    def test_mostly_empty_rows(self, problem):
        check_any_sweeps(problem, self.opened(problem), rounds=4)
        check_lloyd(problem, self.opened(problem), steps=4)


@examples(100)
@given(problems() | few_stored, st.integers(1, 4))
def test_a_model_agrees_with_direct_distances(problem, count):
    check_model(problem, sparse.csr_array(problem.X), count)


def documents(n, d, length=12, seed=0):
    """Counts of words, from ten topics, with each row's columns out of order and some of them twice."""
    rng = np.random.default_rng(seed)
    columns = (rng.zipf(1.3, (n, length)) + rng.integers(10, size=(n, 1)) * (d // 10)) % d
    return sparse.csr_matrix((rng.uniform(1, 2, n * length), columns.ravel(), np.arange(n + 1) * length), (n, d))


def with_long_indices(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def read_only(X):
    X = X.copy()
    X.sum_duplicates()
    for part in (X.data, X.indices, X.indptr):
        part.flags.writeable = False
    return X


def with_strided_values(X):
    X = X.copy()
    X.data = np.repeat(X.data, 2)[::2]
    return X


def with_stored_zeros(X):
    X = X.copy()
    X.data[: X.nnz // 3] = 0
    return X


FORMS = {
    "repeated entries": lambda X: X,
    "int64 indices": with_long_indices,
    "read-only": read_only,
    "strided": with_strided_values,
    "stored zeros": with_stored_zeros,
    "a large offset": lambda X: sparse.hstack([X, 1.7e9 + np.arange(X.shape[0])[:, None] % 3]),
    "a vast offset": lambda X: sparse.hstack([X, 1e15 + np.arange(X.shape[0])[:, None] % 3]),
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "lil": lambda X: X.copy().tolil(),
    "bool": lambda X: X.copy().astype(bool),
    "uint8": lambda X: X.copy().astype(np.uint8),
    "int64": lambda X: X.copy().astype(np.int64),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", SPACES)
def test_any_form_is_as_the_dense_matrix(form, options):
    X = FORMS[form](documents(300, 700))
    if "offset" in form and "metric" in options:
        X = X.multiply(1 / abs(X).max(axis=0).toarray().clip(1))
    dense, stored = X.toarray(), X.nnz
    start = np.array([dense[j::5].mean(axis=0) for j in range(5)]) + np.random.default_rng(0).random((5, 1)) * 1e-3
    ours, expected = (KMeans(5, init=start, tol=0, **options).fit(rows) for rows in (X, dense))
    assert_array_equal(ours.labels_, expected.labels_)
    assert_array_equal(ours.predict(X), ours.labels_)
    assert_allclose(ours.cluster_centers_, expected.cluster_centers_, atol=1e-12)
    assert_allclose([ours.inertia_, -ours.score(X)], expected.inertia_)
    assert_allclose(ours.transform(X), expected.transform(dense), atol=1e-12)
    assert X.nnz == stored
    assert_array_equal(X.toarray(), dense)


@pytest.mark.parametrize("options", SPACES)
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_default_fit_stays_sparse_and_repeats_on_any_threads(options, init):
    X = documents(12_000, 12_000)
    models = [KMeans(6, init=init, n_init=1, random_state=0, n_jobs=threads, **options) for threads in (1, 7)]
    with threadpool_limits(1):
        models[0].fit(X)
    tracemalloc.start()
    models[1].fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.04 * 8 * X.shape[0] * X.shape[1]
    assert_array_equal(models[0].cluster_centers_, models[1].cluster_centers_)
    assert_array_equal(models[0].labels_, models[1].predict(X))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("options", SPACES)
def test_a_bad_value_is_named(bad, options):
    X = documents(200, 700)
    model = KMeans(3, random_state=0, **options).fit(X)
    X.data[X.indptr[150]] = bad
    for call in (model.predict, model.transform, model.score, model.fit):
        with pytest.raises(InputError, match=f"row 150, column {X.indices[X.indptr[150]]} "):
            call(X)


@pytest.mark.parametrize(("part", "value"), [("indices", 700), ("indices", -1), ("indptr", 10**6)])
def test_a_damaged_matrix_is_refused(part, value):
    X = documents(200, 700)
    getattr(X, part)[100] = value
    with pytest.raises(InputError, match="Build the matrix again"):
        KMeans(3).fit(X)


def test_a_matrix_with_nothing_stored():
    model = KMeans(1).fit(sparse.csr_array((5, 1000)))
    assert (model.inertia_, model.cluster_centers_.any()) == (0, False)


def test_bounds_skip_rows():
    X = points("blobs", 20_000, 6, np.random.default_rng(0))
    source = MemorySource.of(sparse.csr_array(X), None, EUCLIDEAN, threads=2)
    source.open(standardize=False)
    counts = [state.tally.n_distances for state in lloyd(source, X[:10], LloydSettings(max_iter=60))]
    assert counts[0] == 10 * len(X)
    assert np.mean(counts) < 0.5 * counts[0]
