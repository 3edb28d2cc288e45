"""The search for a few rows must give the general search's results to the bit, or leave the case to it."""

import numpy as np
import pytest
from conformance import examples, problems
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kentroid import InputError, KMeans
from kentroid.engine import Model


def assert_as_in_general(estimator, X, count):
    for found, expected in zip(estimator.nearest(X, count), estimator.model_.nearest(X, count), strict=True):
        assert_array_equal(found, expected, strict=True)
    assert_array_equal(estimator.predict(X), estimator.model_.predict(X), strict=True)


def is_direct(estimator, X, count=1):
    return estimator._search_directly(X, count) is not None


@examples(120)
@given(
    problems(rows=(1, 2, 4), columns=(1, 3, 16, 21, 64, 130), clusters=(1,)),
    st.sampled_from([1, 2, 16, 33, 300]),
    st.sampled_from([np.float32, np.float64]),
)
def test_any_rows_and_centres(problem, k, dtype):
    rng = problem.rng
    centers = problem.rows[rng.integers(problem.n, size=k)] * rng.normal(1, 10.0 ** rng.uniform(-9, 0), (k, problem.d))
    centers[~centers.any(axis=1)] = 1
    scale = 10.0 ** rng.uniform(-3, 3, problem.d) if problem.standardize else None
    estimator = KMeans.from_model(Model(centers, scale, problem.metric.name), dtype)
    assert_as_in_general(estimator, problem.X, min(k, 1 + problem.seed % 20))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("d", "k", "offset"), [(3, 40, 0), (24, 100, 3e4), (200, 1500, 0)])
def test_near_ties_at_every_precision(d, k, offset, dtype, metric):
    rng = np.random.default_rng(d)
    offset *= metric == "euclidean"
    estimator = KMeans.from_centers((rng.normal(size=(k, d)) + offset).astype(dtype), metric)
    estimator.n_jobs = 2
    own = estimator.cluster_centers_[rng.integers(k, size=150)].astype(float)
    rivals = estimator.cluster_centers_[estimator.nearest(own, 2)[0][:, 1]]
    beyond = rng.choice([-1, 1], (150, 1)) * 10.0 ** rng.uniform(-16, -4, (150, 1))
    for X in (own + (rivals - own) * (0.5 + beyond)).reshape(50, 3, d):
        assert is_direct(estimator, X)
        assert_as_in_general(estimator, X, 3)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_edited_centres_are_followed(metric):
    rng = np.random.default_rng(0)
    estimator = KMeans.from_centers(rng.normal(size=(50, 20)), metric)
    row = rng.normal(size=(1, 20))
    for j, length in enumerate([1, 1 + 3e-6, 7]):
        assert estimator.predict(row) != j
        estimator.cluster_centers_[j] = length * row / np.linalg.norm(row) if metric == "cosine" else row
        assert estimator.predict(row) == j
        assert_as_in_general(estimator, row, 4)
        estimator.cluster_centers_[j] = np.eye(20)[j]
    estimator.cluster_centers_ = estimator.cluster_centers_[::-2]
    assert_as_in_general(estimator, row, 4)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("j", [0, 49])
def test_bad_values_are_named(bad, j):
    estimator = KMeans.from_centers(np.random.default_rng(0).normal(size=(50, 20)))
    X = np.zeros((2, 20))
    assert is_direct(estimator, X)
    X[1, 19] = bad
    with pytest.raises(InputError, match="row 1, column 19"):
        estimator.predict(X)
    estimator.cluster_centers_[j, 7] = bad
    with pytest.raises(InputError, match=f"row {j}, column 7"):
        estimator.predict(X[:1])


@pytest.mark.parametrize("count", [0, 4, True, 1.0])
def test_a_bad_count_is_named(count):
    with pytest.raises(InputError, match="count"):
        KMeans.from_centers(np.eye(3)).nearest(np.zeros((1, 3)), count)
