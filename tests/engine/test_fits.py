"""What holds of every whole fit, whatever the effort."""

import warnings
from itertools import pairwise

import naive
import numpy as np
from conformance import EPS, assert_nearest, examples, problems
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kentroid import FitWarning, engine
from kentroid.core.options import Options

efforts = st.sampled_from(["plain", "quick", "standard"])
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


def scale_of(result):
    return 1.0 if result.model.scale is None else result.model.scale


def assert_truthful(problem, result, centers, inertia):
    scale = scale_of(result)
    expected = naive.inertia(problem.rows, centers, problem.counted, scale) / (1 + problem.cosine)
    assert_allclose(inertia, expected, rtol=1e-9, atol=1e-20 * problem.counted.sum() * problem.cosine)


def check_fit(problem, effort, init):
    result = fit(problem, effort=effort, init=init, n_init=1, tol=0, max_iter=3000)
    centers, scale = result.model.centers, scale_of(result)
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


def check_search(problem, effort):
    """It is no worse than the plain fit, watching it changes nothing, and every step shown is true."""
    seen = []
    plain, quiet = fit(problem, effort="plain"), fit(problem, effort=effort)
    watched = fit(problem, effort=effort, history=True, callback=seen.append)
    single = problem.X.dtype == np.float32  # its centres are rounded at the end
    rounding = (np.finfo(problem.X.dtype).eps * abs(quiet.model.centers).max(axis=0) * scale_of(quiet)) ** 2
    slack = (4 * rounding.sum() + 1e-20 * problem.cosine) * problem.counted.sum()
    within = 1e-6 if single else 1e-9
    assert quiet.inertia <= plain.inertia * (1 + within) + slack
    assert_array_equal(watched.model.centers, quiet.model.centers)
    assert_array_equal(watched.labels, quiet.labels)

    history = watched.history
    assert_array_equal(history[-1].centers, watched.model.centers)
    assert history[-1].inertia == watched.inertia
    assert [step.kind == "start" for step in history] == [True] + [False] * (len(history) - 1)
    assert {step.inertia for step in history[:-1]} <= {step.inertia for step in seen}
    for step in (*history[-6:], *seen[-3:]):
        assert_truthful(problem, watched, step.centers, step.inertia)
    for before, step in pairwise(history[-6:]):
        assert step.inertia <= before.inertia * (1 + within) + slack
        if problem.shape in ("blobs", "cloud") and problem.d > 1 and not single:  # no ties for the numbering to tip
            old, new = (naive.assign(problem.rows, s.centers, scale_of(watched)) for s in (before, step))
            assert step.moved == np.count_nonzero((old != new)[problem.counted > 0])

    last, shown = problem.rng.integers(max(len(seen) - 4, 0), len(seen)), []
    stopped = fit(problem, effort=effort, callback=lambda step: shown.append(step) or len(shown) > last)
    assert len(shown) == last + 1
    assert_allclose(stopped.inertia, shown[-1].inertia, rtol=100 * within, atol=slack)
    assert_nearest(stopped.labels, problem.rows, stopped.model.centers, scale_of(stopped), problem.cosine)


@examples(60)
@given(small)
def test_the_search_is_truthful_and_never_worse_than_plain(problem):
    check_search(problem, "standard")


@examples(6)
@given(problems(rows=(33, 150), columns=(2, 9), clusters=(3, 5)))
def test_so_is_the_long_search(problem):
    check_search(problem, "thorough")


@examples(4)
@given(large)
def test_so_is_a_search_on_a_sample(problem):
    check_search(problem, "standard")
