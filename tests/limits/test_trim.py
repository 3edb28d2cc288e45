"""Trimming, against a naive loop."""

import naive
import numpy as np
import pytest
from conformance import examples
from hypothesis import given
from hypothesis import strategies as st

from kentroid import KMeans, engine
from kentroid.core.metric import EUCLIDEAN
from kentroid.core.options import Options
from kentroid.errors import InputError
from kentroid.sources.store import RowStore


def naive_outliers(squares, weights, trim):
    order = np.argsort(-squares, kind="stable")
    mask = np.zeros(len(squares), bool)
    mask[order] = np.cumsum(weights[order]) - weights[order] / 2 <= trim * weights.sum()
    return mask


def grid(rng, side=4, each=150):
    centers = 12.0 * np.indices((side, side)).reshape(2, -1).T
    return np.repeat(centers, each, axis=0) + rng.normal(size=(side * side * each, 2)), centers


def noise(kind, count, rng):
    angles = rng.uniform(0, 2 * np.pi, (count, 1))
    ways = np.hstack([np.cos(angles), np.sin(angles)])
    return {
        "ring": 18 + 60 * ways,
        "every scale": ways * 10 ** rng.uniform(3, 30, (count, 1)),
        "clump": 500 + rng.normal(size=(count, 2)),
        "one code": np.full((count, 2), -9999.0),
    }[kind]


@examples(40)
@given(st.integers(0, 2**32), st.sampled_from([0.001, 0.02, 0.2, 0.5]), st.sampled_from([9, 70, 900]), st.booleans())
def test_each_step_is_the_naive_one(seed, trim, n, weighed):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_t(2, (n, 3)), rng.uniform(0.1, 3, n) if weighed else np.ones(n)
    model = KMeans(3, init=X[:3], trim=trim, tol=0, empty="keep", history=True)
    model.fit(X, sample_weight=weights if weighed else None)
    centers = X[:3]
    for step in model.history_:
        np.testing.assert_allclose(step.centers, centers, atol=1e-9)
        squares = naive.squares(X, step.centers)
        outliers = naive_outliers(squares.min(axis=1), weights, trim)
        assert step.inertia == pytest.approx(squares.min(axis=1) @ (weights * ~outliers), rel=1e-9, abs=1e-12)
        centers = naive.move(X, weights * ~outliers, squares.argmin(axis=1), step.centers)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-9)
    assert np.array_equal(model.outliers_, outliers)
    assert np.array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize("kind", ["ring", "every scale", "clump", "one code"])
@pytest.mark.parametrize(("side", "each"), [(4, 150), (8, 40), (3, 4000)])
def test_no_centre_is_spent_on_noise(kind, side, each):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        clean, centers = grid(rng, side, each)
        far = noise(kind, len(clean) // 50, rng) * side / 3
        model = KMeans(len(centers), trim=0.02, random_state=seed).fit(np.vstack([clean, far]))
        assert model.outliers_[len(clean) :].all()
        assert naive.squares(centers, model.cluster_centers_).min(axis=1).max() < 0.5


@pytest.mark.parametrize("effort", ["plain", "quick", "thorough"])
@pytest.mark.parametrize("init", ["k-means++", "random", "uniform"])
def test_every_effort_and_seeding_keeps_off_the_noise(effort, init):
    rng = np.random.default_rng(0)
    X = np.vstack([grid(rng, 2, 100)[0], noise("every scale", 8, rng)])
    model = KMeans(4, init=init, effort=effort, trim=0.02, random_state=0).fit(X)
    assert np.flatnonzero(model.outliers_).tolist() == list(range(400, 408))
    assert abs(model.cluster_centers_).max() < 20


def test_one_column_is_trimmed_too():
    model = KMeans(2, trim=0.2, random_state=0).fit([[0], [1], [10], [11], [1e20]])
    assert sorted(model.cluster_centers_[:, 0]) == [0.5, 10.5]
    assert model.inertia_ == 1


def test_equally_far_rows_give_the_exact_count():
    X = np.tile([[-1.0], [1.0], [0.0], [0.0]], (25, 1))
    assert KMeans(1, trim=0.1).fit(X).outliers_.sum() == 10


@pytest.mark.parametrize("shape", ["smooth", "weighed", "repeated"])
def test_rows_on_disk_give_the_same_answer(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, (60_000, 2))
    X = X[np.argsort(abs(X[:, 0]))].round(0 if shape == "repeated" else 16)
    weights = rng.uniform(0, 2, len(X)) if shape == "weighed" else None
    options, store = Options(3, init=[[-1, 0.1], [1, 0], [0, 1.3]], trim=0.05, tol=1e-3), RowStore(1 << 20)
    store.append(X, weights)
    with store.source(EUCLIDEAN, 1) as source:
        assert source.n_blocks > 2
        streamed = engine.fit(source, options)
    whole = engine.fit(X, options, weights)
    assert np.array_equal(streamed.outliers, whole.outliers)
    np.testing.assert_allclose(streamed.model.centers, whole.model.centers, atol=1e-9)
    assert streamed.inertia == pytest.approx(whole.inertia)


@pytest.mark.parametrize("trim", [-0.1, 0.6, 2, float("nan"), "2%", True, None])
def test_trim_must_be_a_share(trim):
    with pytest.raises(InputError, match="'trim' parameter must be a share"):
        KMeans(2, trim=trim).fit(np.eye(4))


def test_trimming_must_leave_a_row_for_each_cluster():
    with pytest.raises(InputError, match="keeps 3 of the 4 rows, too few for 4"):
        KMeans(4, trim=0.25).fit(np.eye(4))


@pytest.mark.parametrize("n", [50, 30_000])
@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_one_row_with_nearly_all_the_weight(n):
    X, weights = np.random.default_rng(0).normal(size=(n, 2)), np.append(1e6, np.ones(n - 1))
    model = KMeans(3, trim=0.05, random_state=0).fit(X, sample_weight=weights)
    assert not model.outliers_[0]
    assert np.array_equal(model.outliers_, naive_outliers(model.transform(X).min(axis=1), weights, 0.05))
