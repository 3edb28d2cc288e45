"""The search finds the clusters that a plain fit misses."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris

from kentroid import KMeans
from kentroid.blocks.dense import DenseBlock

IRIS = load_iris().data
IRIS_OPTIMA = [152.347952, 78.851441, 57.228473, 46.446182, 39.039987, 34.298230, 29.988944, 27.786092, 25.834055]


@pytest.mark.parametrize(("k", "optimum"), list(enumerate(IRIS_OPTIMA, 2)))
def test_thorough_reaches_the_proven_optima_of_iris(k, optimum):
    for seed in range(2):
        assert_allclose(KMeans(k, effort="thorough", random_state=seed).fit(IRIS).inertia_, optimum, rtol=0, atol=1e-6)


def test_the_default_fit_of_iris_is_the_optimum_whatever_the_seed():
    for seed in range(100):
        model = KMeans(3, random_state=seed).fit(IRIS)
        assert np.bincount(model.labels_).tolist() == [62, 50, 38]
        assert_allclose(model.inertia_, IRIS_OPTIMA[1], rtol=0, atol=1e-6)


def lattice(each, seed=0):
    """49 round groups that almost touch, and their centres."""
    centers = 4.5 * np.array(list(np.ndindex(7, 7)))
    return np.repeat(centers, each, axis=0) + np.random.default_rng(seed).normal(size=(49 * each, 2)), centers


def groups_found(model, centers):
    return len(set(naive.assign(model.cluster_centers_, centers)))


@pytest.mark.parametrize(("each", "form"), [(40, np.array), (40, np.float32), (40, sparse.csr_array), (900, np.array)])
def test_the_default_finds_every_group_where_plain_does_not(each, form):
    X, centers = lattice(each)
    found = {
        effort: [groups_found(KMeans(49, effort=effort, random_state=seed).fit(form(X)), centers) for seed in range(4)]
        for effort in ("plain", "auto")
    }
    assert min(found["plain"]) < 49
    assert found["auto"] == [49] * 4


@pytest.mark.parametrize("each", [40, 900])
def test_the_search_follows_the_weights(each):
    X, centers = lattice(each)
    decoys = np.random.default_rng(1).uniform(-100, 200, X.shape)
    weights = np.concatenate([np.full(len(X), 3.0), np.resize([0, 1e-9], len(X))])
    model = KMeans(49, random_state=0).fit(np.vstack([X, decoys]), sample_weight=weights)
    assert groups_found(model, centers) == 49
    assert model.inertia_ < 3 * naive.inertia(X, centers)


@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_a_sample_does_not_lose_a_small_distant_group(effort):
    rng = np.random.default_rng(0)
    X = rng.permutation(np.vstack([rng.normal(size=(150_000, 3)), 500 + rng.normal(size=(3, 3))]))
    for seed in range(3):
        assert np.bincount(KMeans(5, effort=effort, random_state=seed).fit_predict(X))[-1] == 3


def test_a_long_search_repeats_on_any_threads():
    X, _ = lattice(30)
    one, seven = (KMeans(12, effort="thorough", random_state=5, n_jobs=threads).fit(X) for threads in (1, 7))
    assert_array_equal(one.cluster_centers_, seven.cluster_centers_)


def test_a_search_from_given_centres_improves_on_them():
    X, centers = lattice(40)
    plain, searched = (KMeans(49, init=X[:49], effort=e, random_state=0).fit(X) for e in ("plain", "standard"))
    assert searched.inertia_ < plain.inertia_
    assert groups_found(searched, centers) == 49


def test_a_few_far_rows_get_a_centre_on_every_seed():
    """Far groups on several scales. Splitting the large cluster gains less than the last of them does."""
    rng = np.random.default_rng(0)
    bulk = rng.normal(size=(20_000, 4)) * [20, 20, 20, 30]
    places = [(3000, 0), (0, 2200), (0, -2200), (11_000, 0), (-11_000, 0), (-27_000, 0)]
    far = np.repeat(np.pad(places, ((0, 0), (0, 2))), [8, 5, 4, 3, 2, 1], axis=0)
    X = np.vstack([bulk, far + 300 * rng.normal(size=far.shape)])
    inertias = [KMeans(7, random_state=seed).fit(X).inertia_ for seed in range(30)]
    assert max(inertias) < 1.005 * min(inertias)


def test_the_estimated_speed_of_kernels_does_not_change_the_clusters(monkeypatch):
    X, _ = lattice(30)
    expected = KMeans(40, random_state=0).fit(X)
    monkeypatch.setattr(DenseBlock, "row_cost", lambda self, k: 0.01)
    assert_array_equal(KMeans(40, random_state=0).fit_predict(X), expected.labels_)
