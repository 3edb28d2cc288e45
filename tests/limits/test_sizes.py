"""Size limits, against a linear-programming solver."""

import tracemalloc
from unittest import mock

import naive
import numpy as np
import pytest
from conformance import examples
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from kentroid import KMeans
from kentroid.algorithms.lloyd import LloydSettings, lloyd
from kentroid.constraints.sizes import rule
from kentroid.constraints.sizes.rule import SizeLimited
from kentroid.core.metric import EUCLIDEAN
from kentroid.errors import InputError
from kentroid.sources.base import MemorySource


def cheapest(costs, low, high):
    n, k = costs.shape
    top = costs.max() or 1
    sizes, rows = sparse.kron(np.ones((1, n)), sparse.eye(k)), sparse.kron(sparse.eye(n), np.ones((1, k)))
    bounds = np.concatenate([np.broadcast_to(high, k), -np.broadcast_to(low, k)])
    return (
        linprog((costs * (1e4 / top)).ravel(), sparse.vstack([sizes, -sizes]), bounds, rows, np.ones(n)).fun * top / 1e4
    )


def assert_cheapest(costs, labels, low, high):
    sizes = np.bincount(labels, minlength=costs.shape[1])
    assert (sizes >= low).all()
    assert (sizes <= high).all()
    paid = costs[np.arange(len(labels)), labels].sum()
    assert paid == pytest.approx(cheapest(costs, low, high), rel=1e-7, abs=1e-9 * costs.max())
    return paid


def random_limits(n, k, rng):
    sizes = rng.multinomial(n, rng.dirichlet(np.ones(k)))
    slack = rng.integers(n // k + 2, size=(2, k)) * rng.integers(2, size=(2, 1))
    if rng.random() < 0.3:
        return np.full(k, n // k) * rng.integers(2), np.full(k, -(-n // k))
    return np.maximum(sizes - slack[0], 0), np.maximum(sizes + slack[1], 1)


def random_rows(n, d, rng):
    X = rng.normal(size=(n, d)) + 8 * rng.integers(3, size=(n, 1)) * rng.integers(2)
    return (X.round() if rng.random() < 0.4 else X) * 10.0 ** rng.integers(-30, 30)


@examples(50)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 8, 9, 17]), st.sampled_from([1, 2, 9]), st.booleans())
def test_every_sweep_is_the_cheapest_within_the_limits(seed, k, d, weighed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(k, 90))
    X, (low, high) = random_rows(n, d, rng), random_limits(n, k, rng)
    weights = np.append(1, rng.choice([0, 0.1, 1, 7], n - 1)) if weighed else None
    free = MemorySource.of(sparse.csr_matrix(X) if seed % 4 == 0 else X, weights, EUCLIDEAN, 1)
    free.open(False)
    source, centers = free.use(SizeLimited(np.array([low, np.minimum(high, n)]), n)), X[rng.integers(n, size=k)]
    for jump in (0, 0.03, 0.01, 0, 3, 0.1):
        centers = centers + jump * X.std() * rng.normal(size=centers.shape)
        tally, costs = source.sweep(centers), naive.squares(X, centers) * (weights[:, None] if weighed else 1)
        assert source.inertia(centers) == pytest.approx(assert_cheapest(costs, source.labels(), low, high))
        np.testing.assert_allclose(tally.weights, np.bincount(source.labels(), weights, k), atol=1e-9)


@examples(20)
@given(st.integers(0, 2**32), st.sampled_from(["plain", "quick", "standard"]), st.sampled_from([2, 3, 5]))
def test_a_fit_ends_on_the_cheapest_assignment(seed, effort, k):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(60, 3)) * [1, 10, 100]).astype(rng.choice(["f4", "f8"]))
    low, high = random_limits(60, k, rng)
    model = KMeans(k, size_min=low, size_max=high, effort=effort, standardize=bool(seed % 2), random_state=seed)
    labels = model.fit_predict(X)
    assert model.converged_
    scale = 1 / X.std(axis=0, dtype=float) if seed % 2 else 1.0
    costs = naive.squares(X.astype(float), model.cluster_centers_.astype(float), scale)
    assert model.inertia_ == pytest.approx(assert_cheapest(costs, labels, low, high))
    assert np.array_equal(model.predict(X), costs.argmin(axis=1))


@pytest.mark.parametrize(("d", "weighed"), [(2, False), (5, False), (2, True)])
def test_bounds_skip_most_rows_and_lose_nothing(d, weighed):
    rng = np.random.default_rng(d)
    n, k = 24_000, 12
    X, weights = rng.lognormal(size=(n, d), sigma=0.5), rng.lognormal(size=n) if weighed else None
    free = MemorySource.of(X, weights, EUCLIDEAN, 2)
    free.open(False)
    source, distances = free.use(SizeLimited(np.full((2, k), n // k), n)), []
    for state in lloyd(source, X[:k], LloydSettings(40)):
        distances.append(state.tally.n_distances)
        assert (state.tally.counts == n // k).all()
        if state.iteration % 4 == 0:
            costs = naive.squares(X, state.centers) * (weights[:, None] if weighed else 1)
            assert not naive.has_cheaper_assignment(costs, source.labels(), source.rule.limits, 1e-10 * costs.mean())
    assert np.mean(distances[-10:]) < 0.4 * n * k


def test_many_rows_need_no_table_of_distances():
    n, k = 200_000, 100
    X = np.random.default_rng(0).normal(size=(n, 2))
    KMeans(4, size_max=5000, effort="plain").fit(X[:20_000])
    tracemalloc.start()
    model = KMeans(k, size_max=n // k, effort="quick", random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (np.bincount(model.labels_) == n // k).all()
    assert peak < 4 * n * k


def test_threads_do_not_change_the_answer():
    X = np.random.default_rng(0).normal(size=(30_000, 4)).round(1)
    one, *others = (KMeans(8, size_max=3750, effort="plain", random_state=0, n_jobs=jobs).fit(X) for jobs in (1, 2, 7))
    for other in others:
        assert np.array_equal(one.labels_, other.labels_)
        assert np.array_equal(one.cluster_centers_, other.cluster_centers_)


@pytest.mark.parametrize("effort", ["plain", "standard"])
def test_each_cluster_finds_the_limit_that_suits_it(effort):
    sizes = [30, 200, 60, 110]
    X = 50 * np.repeat(np.eye(4), sizes, axis=0) + np.random.default_rng(0).normal(size=(400, 4))
    for seed in range(5):
        model = KMeans(4, size_min=sizes, size_max=sizes, effort=effort, random_state=seed).fit(X)
        assert np.array_equal(model.labels_, np.repeat(np.arange(4), sizes))


def test_the_search_beats_plain_runs():
    X = np.random.default_rng(0).lognormal(size=(1500, 2))
    plain = [KMeans(15, size_min=50, size_max=150, effort="plain", random_state=seed).fit(X) for seed in range(6)]
    model = KMeans(15, size_min=50, size_max=150, random_state=0, history=True).fit(X)
    assert model.inertia_ <= min(each.inertia_ for each in plain) * 1.001
    assert model.inertia_ < np.median([each.inertia_ for each in plain])
    assert (np.diff([step.inertia for step in model.history_]) <= 1e-9 * model.inertia_).all()


@pytest.mark.parametrize(
    "X",
    [np.zeros((40, 2)), np.repeat([[0.0], [1.0]], [37, 3], axis=0), np.append(np.arange(39.0), 1e15)[:, None] + 1.7e9],
)
def test_repeated_and_far_rows_are_shared_out(X):
    model = KMeans(4, size_min=10, tol=0, random_state=0).fit(X)
    assert model.converged_
    assert np.bincount(model.labels_).tolist() == [10] * 4


def test_rows_with_no_direction_take_a_place():
    X = np.vstack([np.random.default_rng(0).normal(size=(30, 3)), np.zeros((30, 3))])
    assert np.bincount(KMeans(3, size_max=20, metric="cosine", random_state=0).fit_predict(X)).tolist() == [20] * 3


@pytest.mark.parametrize(("limits", "k"), [({"size_max": 60}, 5), ({"size_min": 140}, 2), ({"size_max": 3}, 100)])
def test_automatic_k_stays_within_what_the_limits_allow(limits, k):
    X = 30 * np.repeat(np.eye(3), 100, axis=0) + np.random.default_rng(0).normal(size=(300, 3))
    model = KMeans("auto", effort="plain", random_state=0, **limits).fit(X)
    sizes = np.bincount(model.labels_)
    assert limits.get("size_min", 0) <= sizes.min() <= sizes.max() <= limits.get("size_max", 300)
    assert len(sizes) >= k if "size_max" in limits else len(sizes) <= k


@pytest.mark.parametrize(
    ("k", "limits", "message"),
    [
        (3, {"size_max": 33}, "3 x 33 = 99 rows, but there are 100.* 34 each"),
        (3, {"size_min": 34}, "3 x 34 = 102 rows, but there are only 100.* 33 each"),
        (3, {"size_max": [10, 20, 30]}, r"10 \+ 20 \+ 30 = 60"),
        (2, {"size_min": 10**30}, "there are only 100"),
        (2, {"size_min": [0, 30], "size_max": [90, 20]}, "Cluster 1 has size_min=30, above its size_max=20"),
        (3, {"size_max": [50, 50]}, "size_max has 2 limits"),
        ("auto", {"size_max": [50, 50]}, "size_max has 2 limits"),
        (3, {"size_max": "99%"}, "at least '100%'"),
        (3, {"size_min": "lots"}, "at most '100%'"),
        (3, {"size_max": 50, "size_by": "mass"}, "'rows' or 'weight'"),
        ("auto", {"size_min": 40, "size_max": 45}, "takes 3 clusters or more.* allows 2 or fewer"),
        (3, {"size_max": 0.5}, "whole number of rows"),
        (3, {"size_min": -1}, "whole number of rows"),
        (2, {"size_max": [[50], [50, 1]]}, "whole number of rows"),
    ],
)
def test_impossible_limits_are_refused_with_the_arithmetic(k, limits, message):
    with pytest.raises(InputError, match=message):
        KMeans(k, **limits).fit(np.arange(100.0)[:, None])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_cell_is_refused_even_in_a_row_of_no_weight(form, bad):
    X, weights = np.random.default_rng(0).normal(size=(100, 2)), np.arange(100) != 3
    X[3, 1] = bad
    with pytest.raises(InputError, match="row 3, column 1"):
        KMeans(3, size_max=50).fit(form(X), sample_weight=weights)


@pytest.mark.parametrize(
    ("n", "limits", "sizes"),
    [(100, {"size_max": "110%"}, (0, 27)), (101, {"size_min": "100%", "size_max": "100%"}, (25, 26))],
)
def test_limits_as_a_share_of_an_even_split(n, limits, sizes):
    X = np.random.default_rng(0).lognormal(size=(n, 2))
    counts = np.bincount(KMeans(4, random_state=0, **limits).fit_predict(X))
    assert counts.min() >= sizes[0]
    assert counts.max() == sizes[1]


@examples(60)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 9, 40]), st.sampled_from([1, 2, 9]), st.booleans())
def test_lists_of_candidates_keep_the_limits_and_end_on_the_cheapest(seed, k, d, weighed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(k, 200))
    X, (low, high) = random_rows(n, d, rng), random_limits(n, k, rng)
    weights = np.append(1, rng.choice([0, 0.1, 1, 7], n - 1)) if weighed else None
    source = MemorySource.of(sparse.csr_matrix(X) if seed % 4 == 0 else X, weights, EUCLIDEAN, 2).open(False)
    with mock.patch.object(rule, "MAX_DENSE_CLUSTERS", 0):
        source.use(SizeLimited(np.array([low, np.minimum(high, n)]), n))
    centers = X[rng.integers(n, size=k)]
    for jump, final in (0, True), (0.03, False), (3, False), (0.01, True):
        centers = centers + jump * X.std() * rng.normal(size=centers.shape)
        source.sweep(centers, final)
        sizes = np.bincount(source.labels(), minlength=k)
        assert ((low <= sizes) & (sizes <= high)).all()
        if final:
            assert_cheapest(
                naive.squares(X, centers) * (weights[:, None] if weighed else 1), source.labels(), low, high
            )


@pytest.mark.parametrize("shape", ["skewed", "identical"])
def test_hundreds_of_equal_clusters(shape):
    X = np.random.default_rng(0).lognormal(size=(1500, 2)) * (shape == "skewed")
    model = KMeans(300, size_max="100%", random_state=0).fit(X)
    assert (np.bincount(model.labels_) == 5).all()
    costs = naive.squares(X, model.cluster_centers_)
    assert not naive.has_cheaper_assignment(costs, model.labels_, np.full((2, 300), 5), 1e-9)


def test_thousands_of_clusters_need_no_table_of_pairs():
    X = np.random.default_rng(0).normal(size=(15_000, 2))
    tracemalloc.start()
    model = KMeans(5000, size_max="150%", effort="plain", random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.bincount(model.labels_).max() == 4
    assert peak < 2 * 5000**2
