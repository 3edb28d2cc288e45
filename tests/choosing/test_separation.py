"""The parts of the test of separation, against direct calculations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from kentroid import engine
from kentroid.kernels.ward import merge_clusters


def borders_of(X, k):
    fit = engine.fit(X, engine.Options(k, random_state=0, tol=0))
    return fit, engine.borders(X, np.ones(len(X)), engine.Rounding.of(X), fit.model.centers, engine.Options())


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.integers(2, 20), st.integers(1, 9))
def test_the_tree_and_the_silhouette(seed, k, d):
    X = np.random.default_rng(seed).normal(size=(80, d))
    fit, borders = borders_of(X, k)
    between = cdist(fit.model.centers, fit.model.centers)
    assert between[np.arange(1, k), borders.parents].sum() == pytest.approx(minimum_spanning_tree(between).sum())

    members = np.eye(k)[fit.labels]
    others = members.sum(axis=0) - members
    distances = np.sqrt(cdist(X, X, "sqeuclidean") @ members / np.maximum(others, 1))
    inside = distances[members == 1]
    outside = np.where(members == 1, np.inf, distances).min(axis=1)
    each = (outside - inside) / np.maximum(outside, inside) * (others[members == 1] > 0)
    assert borders.silhouette == pytest.approx(each.mean(), abs=2e-3)


def test_the_counts_follow_the_density():
    even = np.linspace(0, 1, 3200)[:, None]
    _, borders = borders_of(even, 2)
    np.testing.assert_allclose([*borders.peaks[:, 0], *borders.valleys], 3200 * 6 / 32, rtol=0.01)
    _, borders = borders_of(even + (even > 0.5), 2)
    assert borders.valleys.tolist() == [0]
    assert borders.scores().tolist() == pytest.approx([1, 1])


def test_steps_and_ratings_that_round_together():
    rng = np.random.default_rng(0)
    opinion = rng.normal(3, 1, 400)
    amount = rng.uniform(0, 100, 400) * (rng.random(400) < 0.5)
    X = np.column_stack([opinion.round(), 10 * (opinion + 0.05).round(), rng.integers(1, 6, 400), amount])
    rounding = engine.Rounding.of(X, point_masses=True)
    assert rounding.steps.tolist() == pytest.approx([1, 10, 1, 50], rel=0.1)
    assert rounding.shared.tolist() == [1, 1, 0, 0]
    assert rounding.blur(np.array([[1, 0.1, 0, 0], [1, 0, 1, 0]])).tolist() == pytest.approx([1, 0.5])
    assert engine.Rounding.of(X).steps[3] < 1


@pytest.mark.parametrize("remaining", [1, 7, 39])
def test_merges_are_those_of_wards_linkage(remaining):
    X = np.random.default_rng(remaining).normal(size=(40, 3))
    centers, weights = X.copy(), np.ones(40)
    merge_clusters(centers, weights, cdist(X, X, "sqeuclidean"), 40 - remaining)
    labels = fcluster(linkage(X, "ward"), remaining, "maxclust")
    expected = [X[labels == label].mean(axis=0) for label in set(labels)]
    assert np.count_nonzero(weights > 0) == remaining
    assert cdist(centers[weights > 0], expected).min(axis=0).max() < 1e-9
