"""What holds of every whole fit, whatever the effort."""

import warnings

import naive
import numpy as np
from conformance import EPS, assert_nearest, examples, problems
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kentroid import FitWarning, engine
from kentroid.core.options import Options

efforts = st.sampled_from(["plain", "quick", "standard", "thorough"])
small = problems(rows=(2, 7, 33, 150, 700), columns=(1, 2, 3, 9, 40, 130), clusters=(1, 2, 3, 5, 17))
large = problems(rows=(25_000,), columns=(2, 5), clusters=(3, 12))


def fit(problem, **options):
    metric = "cosine" if problem.cosine else "euclidean"
    k, seed = min(problem.k, problem.n), problem.seed
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", FitWarning)
        options = Options(k, standardize=problem.standardize, metric=metric, random_state=seed, **options)
        return engine.fit(problem.X, options, problem.weights)


def assert_truthful(problem, result, centers, inertia):
    scale = 1.0 if result.model.scale is None else result.model.scale
    expected = naive.inertia(problem.rows, centers, problem.counted, scale) / (1 + problem.cosine)
    assert_allclose(inertia, expected, rtol=1e-9, atol=1e-20 * problem.counted.sum() * problem.cosine)


def check_fit(problem, effort, init):
    result = fit(problem, effort=effort, init=init, n_init=1, tol=0, max_iter=3000)
    centers, scale = result.model.centers, 1.0 if result.model.scale is None else result.model.scale
    assert result.converged
    assert_nearest(result.labels, problem.rows, centers, scale, problem.cosine)
    assert_array_equal(result.model.predict(problem.X), result.labels)
    assert_truthful(problem, result, centers, result.inertia)
    counted = problem.counted > 0
    if problem.X.dtype == np.float64 and effort != "quick" and not problem.cosine:
        assert len(set(result.labels[counted])) == min(len(centers), len(np.unique(problem.rows[counted], axis=0)))
        if problem.shape != "grid":  # where numbering the clusters can tip a tie
            means = naive.move(problem.rows, problem.counted, result.labels, centers)
            assert_allclose(centers, means, rtol=1e3 * EPS, atol=1e-9 * np.ptp(problem.rows, axis=0).max())


@examples(120)
@given(small, efforts, st.sampled_from(["k-means++", "k-means++", "random", "uniform"]))
def test_a_fit_ends_on_means_with_every_cluster_in_use(problem, effort, init):
    check_fit(problem, effort, init)


@examples(8)
@given(large, st.sampled_from(["quick", "standard"]))
def test_so_does_a_fit_that_starts_on_a_sample(problem, effort):
    check_fit(problem, effort, "k-means++")
