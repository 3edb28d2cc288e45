import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics

from kentroid import InputError, silhouette_samples, silhouette_score


def by_definition(X, labels):
    X = np.asarray(X, float)
    return metrics.silhouette_samples(cdist(X, X), labels, metric="precomputed")


def blobs(n, d, k, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.concatenate([np.arange(k), (rng.random(n - k) ** 3 * k).astype(int)]))
    return rng.normal(size=(k, d))[labels] + spread * rng.normal(size=(n, d)), labels


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(3, 800), st.integers(1, 20), st.floats(0, 1), st.sampled_from(["f8", "f2", "i2"]), st.booleans())
def test_equals_the_definition(n, d, share, dtype, fortran):
    X, labels = blobs(n, d, 2 + int(share**3 * (n - 3)))
    X = np.asarray(3 * X, dtype, order="F" if fortran else "C")
    np.testing.assert_allclose(silhouette_samples(X, labels), by_definition(X, labels), atol=1e-12)
    expected = metrics.silhouette_samples(X.astype(float), labels, metric="cosine")
    if d > 2 and dtype != "i2":  # otherwise many rows share a direction, and 0 / 0 is left to rounding
        np.testing.assert_allclose(silhouette_samples(X, labels, metric="cosine"), expected, atol=1e-9)


@pytest.mark.parametrize("sizes", [[256, 256, 32], [32, 224, 1, 255], [1, 600], [512, 1]])
def test_clusters_that_end_where_a_strip_or_panel_does(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(labels), 3)) + labels[:, None]
    np.testing.assert_allclose(silhouette_samples(X, labels), by_definition(X, labels), atol=1e-12)


@pytest.mark.parametrize("case", ["plain", "offset", "tiny", "huge", "far pairs of clusters", "outlier"])
def test_large_jobs_keep_six_digits(case, monkeypatch):
    monkeypatch.setattr("kentroid.blocks.silhouette._MIN_FLOAT32_WORK", 0)
    X, labels = blobs(700, 200, 6)
    X = {"offset": X + 1e9, "tiny": X * 1e-60, "huge": X * 1e60}.get(case, X)
    if case == "far pairs of clusters":
        X[labels < 2] += 1e7
    if case == "outlier":
        X[0] = 1e30
    np.testing.assert_allclose(silhouette_samples(X, labels), by_definition(X, labels), atol=2e-7)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("density", [0.0, 0.01, 0.3])
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_rows_with_empty_and_repeated_ones(metric, density, container):
    X = sparse.random_array((300, 200), density=density, rng=0).toarray()
    X[:5] = X[5]
    labels = np.random.default_rng(0).integers(7, size=300)
    expected = metrics.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(silhouette_samples(container(X), labels, metric=metric), expected, atol=1e-8)


def test_sparse_rows_far_from_the_origin():
    X = sparse.random_array((203, 200), density=0.02, rng=0).toarray()
    labels = np.arange(203) % 4
    X[labels < 2, 100] += 1.7e9
    np.testing.assert_allclose(silhouette_samples(sparse.csr_array(X), labels), by_definition(X, labels), atol=1e-9)


def test_takes_what_scikit_learn_takes():
    X, numbers = blobs(200, 4, 3)
    frame, labels = pd.DataFrame(X), pd.Series(np.array(["a", "b", "c"])[numbers])
    for arguments in ({}, {"sample_size": 50, "random_state": 3}, {"metric": "manhattan"}, {"working_memory": 1}):
        expected = metrics.silhouette_score(frame, labels, **arguments)
        assert silhouette_score(frame, labels, **arguments) == pytest.approx(expected, abs=1e-9)
    assert silhouette_score(cdist(X, X), labels, metric="precomputed") == pytest.approx(silhouette_score(X, labels))
    assert silhouette_samples(X.astype(np.float32), labels).dtype == np.float32


def test_the_same_bits_on_any_threads_and_no_square_array():
    X, labels = blobs(4000, 2, 2000)
    one = silhouette_samples(X, labels, n_jobs=1)
    tracemalloc.start()
    three = silhouette_samples(X, labels, n_jobs=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (one == three).all()
    assert peak < 4000 * 2000 * 8 / 3


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_bad_input(metric):
    X, labels = blobs(20, 2, 2)
    for wrong, message in [
        (labels[1:], "one label for each row"),
        (labels * 0, "Number of labels is 1"),
        (np.arange(20), "Number of labels is 20"),
        (np.where(labels, np.nan, 1), "NaN"),
        ([None, *"ab" * 9, "a"], "one kind"),
    ]:
        with pytest.raises(InputError, match=message):
            silhouette_score(X, wrong, metric=metric)
    X[7, 1] = np.nan
    with pytest.raises(InputError, match="NaN at row 7, column 1"):
        silhouette_score(X, labels, metric=metric)
