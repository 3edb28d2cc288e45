import numpy as np
import pytest
from scipy.special import softmax

from kentroid import memberships
from kentroid.fitting import Centers


def mixture(spread, n=1000):
    rng = np.random.default_rng(0)
    centers = np.zeros((3, len(spread)))
    centers[:, 0] = [0, 5, 10]
    return centers, centers[rng.integers(3, size=n)] + rng.normal(size=(n, len(spread))) * spread


@pytest.mark.parametrize("spread", [[1, 1], [1] + [0] * 50, [1] + [4] * 50])
def test_memberships_are_the_true_posterior_whatever_the_other_columns_do(spread):
    values, X = mixture(spread)
    centers = Centers(values).with_variance_of(X, np.ones(len(X)))
    assert centers.variance == pytest.approx(1, rel=0.12)
    truth = softmax(-((X[:, :1] - values[:, 0]) ** 2) / 2, axis=1)
    assert abs(centers.memberships(X) - truth).max() < 0.03


def test_memberships_follow_the_projection_and_missing_cells():
    values, X = mixture([1, 1, 1])
    rng = np.random.default_rng(1)
    X[rng.random(X.shape) < 0.2] = np.nan
    centers = Centers(values, rng.normal(size=(3, 2))).with_variance_of(X, np.ones(len(X)))
    found = centers.memberships(X)
    squares = ((np.nan_to_num(X[:, None] - values) @ centers.projection) ** 2).sum(axis=2)
    np.testing.assert_allclose(found, softmax(-squares / (2 * centers.variance), axis=1), atol=1e-6)
    assert (found.argmax(axis=1) == centers.nearest(X)).all()
    np.testing.assert_allclose(found[np.isnan(X[:, 0])], 1 / 3)  # only the first column tells the clusters apart


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (3000, 7), (2, 9000)])
def test_the_softmax_keeps_its_digits_over_the_whole_range(shape):
    squares = 10.0 ** np.random.default_rng(0).uniform(-3, 3.3, shape)
    expected = softmax(-squares / 2, axis=1)
    np.testing.assert_allclose(memberships.softmax(squares, 1.0, n_jobs=2), expected, rtol=1e-13, atol=1e-290)
