"""What scikit-learn's own tests leave out, for `MiniBatchKMeans`, `BisectingKMeans` and the functions."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import kentroid
from kentroid import BisectingKMeans, FitWarning, InputError, KMeans, MiniBatchKMeans, k_means, kmeans_plusplus
from kentroid.model import Tree


def blobs(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    return 3 * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans", "BisectingKMeans", "k_means", "kmeans_plusplus"])
def test_takes_scikit_learns_parameters_and_gives_its_attributes(name):
    ours, theirs = getattr(kentroid, name), getattr(sklearn.cluster, name)
    parameters = inspect.signature(ours).parameters
    for parameter in inspect.signature(theirs).parameters.values():
        assert parameters[parameter.name].replace(annotation=parameter.annotation) == parameter
    if inspect.isclass(ours):
        X = blobs(100, 2, 3)
        fitted = ours(3).fit(X)
        assert all(hasattr(fitted, key) for key in vars(theirs(3).fit(X)) if not key.startswith("_"))


def test_k_means_is_the_estimator():
    X = blobs(200, 3, 4)
    model = KMeans(4, random_state=0).fit(X)
    expected = model.cluster_centers_, model.labels_, model.inertia_, model.n_iter_
    np.testing.assert_equal(k_means(X, 4, random_state=0, return_n_iter=True), expected)


def test_minibatch_counts_its_steps_and_may_keep_no_labels():
    X = blobs(3000, 3, 8)
    model = MiniBatchKMeans(30, max_iter=1, batch_size=1000, compute_labels=False, random_state=0)
    assert (model.fit_predict(X) == model.predict(X)).all()
    assert not hasattr(model, "labels_")
    assert (model.n_iter_, model.n_steps_) == (1, 3)
    assert model.inertia_ == pytest.approx(-model.score(X))
    assert model.partial_fit(X).n_steps_ == 4


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(12, 1500), st.sampled_from([1, 3, 40, 1100]), st.integers(1, 11), st.booleans(), st.booleans())
def test_bisecting_makes_nested_clusters_with_their_means(n, d, k, is_sparse, weighted):
    X = blobs(n if d < 100 else 60, d, 5)
    weights = np.resize([0.0, 1, 2.5, 1, 4], len(X)) if weighted else np.ones(len(X))
    weights[:12] += 1
    rows = sparse.csr_array(X) if is_sparse else X
    fewer, more = (BisectingKMeans(m, random_state=1).fit(rows, sample_weight=weights) for m in (k, k + 1))
    assert len(set(zip(fewer.labels_, more.labels_, strict=True))) == k + 1
    assert (pickle.loads(pickle.dumps(more)).predict(rows) == more.labels_).all()
    means = [np.average(X[more.labels_ == j], 0, weights[more.labels_ == j]) for j in range(k + 1)]
    np.testing.assert_allclose(more.cluster_centers_, means, atol=1e-9)
    assert more.inertia_ == pytest.approx(weights @ ((X - more.cluster_centers_[more.labels_]) ** 2).sum(axis=1))


def test_bisecting_splits_the_cluster_that_its_strategy_names():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(900, 2)), 1000 + 20 * rng.normal(size=(100, 2))])
    for strategy, split in [("biggest_inertia", slice(900, None)), ("largest_cluster", slice(900))]:
        labels = BisectingKMeans(3, bisecting_strategy=strategy, random_state=0).fit_predict(X)
        assert len(set(labels[split])) == 2


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e12)])
def test_any_scale(scale, offset):
    truth = np.arange(3000) % 4
    X = (np.array([0, 10, 100, 110])[truth, None] + 0.01 * blobs(3000, 2, 1)) * scale + offset
    assert len(set(zip(BisectingKMeans(4, random_state=0).fit_predict(X), truth, strict=True))) == 4
    assert set(truth[kmeans_plusplus(X, 4, random_state=0)[1]]) == {0, 1, 2, 3}


@pytest.mark.parametrize("n", [6, 900])
def test_fewer_different_rows_than_clusters(n):
    X = np.resize([[0.1, 0.7], [0.3, 0.2], [5.1, 0.9]], (n, 2))
    with pytest.warns(FitWarning, match=r"distinct clusters \(3\)"):
        model = BisectingKMeans(5, bisecting_strategy="largest_cluster").fit(X)
    assert model.cluster_centers_.shape == (5, 2)
    assert len(set(model.predict(X))) == 3
    assert len(np.unique(kmeans_plusplus(X, 5)[0], axis=0)) == 3


@pytest.mark.parametrize("n", [300, 100_000])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_kmeans_plusplus_finds_a_small_far_group_and_skips_zero_weights(n, container):
    X = blobs(n, 4, 3).astype(np.float32)
    X[5:7] += 1e5
    X[7] -= 1e5
    weights = np.arange(n) % 2.0
    weights[7] = 0
    centers, index = kmeans_plusplus(container(X), 12, sample_weight=weights, random_state=0, n_local_trials=11)
    assert centers.dtype == np.float32
    assert (centers == X[index]).all()
    assert 5 in index
    assert weights[index].all()
    assert len(set(index)) == 12


def test_kmeans_plusplus_draws_by_weight_times_squared_distance():
    X, weights = np.array([[0.0], [1], [3]]), np.array([1.0, 2, 1])
    counts = np.zeros((3, 3))
    rng = np.random.default_rng(0)
    for _ in range(3000):
        counts[tuple(kmeans_plusplus(X, 2, sample_weight=weights, n_local_trials=1, random_state=rng)[1])] += 1
    second = (X - X.T) ** 2 * weights
    expected = weights[:, None] / 4 * second / second.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(counts / 3000, expected, atol=0.025)


def test_a_seed_gives_the_same_bits_on_any_threads():
    X = blobs(60_000, 20, 10)
    np.testing.assert_equal(*(kmeans_plusplus(X, 30, random_state=0, n_jobs=jobs) for jobs in (1, 3)))
    np.testing.assert_equal(*(BisectingKMeans(random_state=0, n_jobs=j).fit(X).cluster_centers_ for j in (1, 3)))


@pytest.mark.parametrize("n", [50, 200_000])
def test_a_missing_value_is_named(n):
    X = blobs(n, 2, 3)
    model = BisectingKMeans(3).fit(X)
    X[40:, 1] = np.nan
    for call in (lambda X: kmeans_plusplus(X, 9), BisectingKMeans(3).fit, model.predict):
        with pytest.raises(InputError, match="NaN at row 40, column 1"):
            call(X)


@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("d", [3, 700])
def test_bisecting_sends_each_row_to_the_nearer_centre_of_each_split(d, kind):
    rng = np.random.default_rng(d)
    centers = rng.integers(1, 4, (6, d)) * (rng.random((6, d)) < max(0.02, 2 / d)) / 1.0
    children = np.array([1, 2, ~0, ~1, ~2, ~3], np.int32)
    pairs = centers.reshape(3, 2, d)[rng.integers(3, size=500)]
    beyond = rng.choice([-1, 0, 1], (500, 1)) * 2.0 ** -rng.integers(1, 20, (500, 1))  # exact ties and near ones
    X = pairs[:, 0] + (pairs[:, 1] - pairs[:, 0]) * (0.5 + beyond)
    sides = ((X[:, None] - centers) ** 2).sum(axis=2).reshape(500, 3, 2).argmin(axis=2)
    expected = np.where(sides[:, 0], 2 + sides[:, 2], sides[:, 1])
    assert (Tree(centers, children).predict(kind(X), 2) == expected).all()
    X[321, 2] = np.nan
    with pytest.raises(InputError, match="NaN at row 321, column 2"):
        Tree(centers, children).predict(kind(X), 2)
