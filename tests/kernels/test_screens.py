"""Each screen and each product tile, forced on rows of every shape, and on rows made to defeat its error margin."""

from unittest import mock

import naive
import numpy as np
import pytest
from conformance import Problem, assert_nearest, check_any_sweeps, check_lloyd, check_model, examples, problems
from hypothesis import given
from hypothesis import strategies as st

from kentroid import InputError
from kentroid.blocks.dense import DenseBlock
from kentroid.blocks.screens import bounded, elkan, hamerly
from kentroid.core.metric import COSINE, EUCLIDEAN
from kentroid.engine import Model
from kentroid.kernels.runtime.tiles import HAS_INT16, TILES
from kentroid.sources.base import MemorySource

long_rows = problems(rows=(1, 17, 300, 600), columns=(7, 64, 100, 129, 260), clusters=(1, 2, 17, 40, 100))


@pytest.fixture(autouse=True, params=["differences", *(["products", "elkan"] if HAS_INT16 else []), *TILES])
def screen(request, monkeypatch):
    tile = request.param in TILES
    is_elkan = request.param == "elkan"
    monkeypatch.setattr(DenseBlock, "screen_kind", lambda *_, **__: "yinyang" if tile or is_elkan else "hamerly")
    monkeypatch.setattr(elkan, "pays", lambda *_: is_elkan)
    monkeypatch.setattr(hamerly, "_MIN_PRODUCT_WORK", 0)
    monkeypatch.setattr(hamerly, "_product_ns", lambda k, d: 0.01 * k if request.param == "products" else np.inf)
    monkeypatch.setenv("KENTROID_TILE", request.param if tile else "")
    return request.param


def opened(X, weights=None, cosine=False, standardize=False):
    source = MemorySource.of(X, weights, COSINE if cosine else EUCLIDEAN, threads=2)
    source.open(standardize)
    return source


def source_of(problem):
    return opened(problem.X, problem.weights, problem.cosine, problem.standardize)


@examples(50)
@given(problems() | long_rows, st.booleans())
def test_any_sweep_is_exact(problem, cramped):
    with mock.patch.object(bounded, "_MIN_BUDGET", 0 if cramped else bounded._MIN_BUDGET):  # few packed rows are kept
        check_any_sweeps(problem, source_of(problem))


@examples(20)
@given(problems() | long_rows)
def test_each_step_and_each_prediction_is_exact(problem):
    check_lloyd(problem, source_of(problem), steps=8)
    check_model(problem, problem.X, count=1)
    check_model(problem, problem.X, count=min(problem.k, 1 + problem.seed % 40))


@pytest.mark.parametrize(("d", "k", "shape"), [(2, 130, "cloud"), (3, 300, "grid"), (8, 140, "outliers")])
def test_many_rows_and_centres(d, k, shape):
    problem = Problem(0, 7000, d, k, shape)
    check_lloyd(problem, source_of(problem), steps=5)
    check_any_sweeps(problem, source_of(problem), rounds=4)


def assert_exact(X, *sets_of_centers):
    source = opened(X)
    for centers in sets_of_centers:
        source.sweep(centers)
        assert_nearest(source.labels(), X, centers)
    assert_nearest(Model(centers).predict(X), X, centers)
    for rank, labels in enumerate(Model(centers).nearest(X, min(3, len(centers)))[0].T):
        expected = np.sort(naive.squares(X, centers), axis=1)[:, rank]
        np.testing.assert_allclose(((X - centers[labels]) ** 2).sum(axis=1), expected, rtol=1e-13)


@pytest.mark.parametrize("d", [3, 24, 128])
@pytest.mark.parametrize("trouble", ["none", "far centre", "far origin", "uneven columns"])
def test_near_ties_at_every_precision(d, trouble):
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(40, d)) * (10.0 ** rng.uniform(-5, 5, d) if trouble == "uneven columns" else 1)
    centers[:1] *= 1e9 if trouble == "far centre" else 1
    centers[::3] += 3e4 if trouble == "far origin" else 0
    own = rng.integers(40, size=1500)
    rivals = np.argsort(naive.squares(centers, centers), axis=1)[own, 1]
    beyond = rng.choice([-1, 1], (1500, 1)) * 10.0 ** rng.uniform(-16, -1, (1500, 1))
    X = centers[own] + (centers[rivals] - centers[own]) * (0.5 + beyond)
    assert_exact(X, centers, *(centers * (1 + size * rng.normal(size=centers.shape)) for size in (1e-12, 1e-7, 1e-3)))


@pytest.mark.parametrize("rounded", ["row", "centres"])
def test_rounding_errors_that_all_point_one_way(rounded):
    """One column sets int8's step, and the rest are off by almost half a step, all favouring the wrong centre."""
    d = 256
    peak, aside = 127 * np.eye(d)[0], np.eye(d)[1]
    step = np.append([0, 0], np.random.default_rng(0).choice([-1, 1], d - 2))
    if rounded == "row":
        row, right, wrong = peak + 0.499 * step, peak + step, peak + aside
    else:
        row, right, wrong = peak + step, peak + 0.499 * step, peak + 1.499 * step + aside
    zeros = np.zeros((5, d))  # they put the screen's origin at 0
    X, centers = np.vstack([row, zeros]), np.vstack([wrong, right, zeros])
    assert naive.assign(X, centers)[0] == 1
    assert_exact(X, centers)


def test_int16_rounding_errors_that_all_point_one_way():
    """The same for rows that are packed by their norm, whose residual is bounded and not measured."""
    d, rng = 100, np.random.default_rng(0)
    peak, signs = 32_000 * np.eye(d)[0], np.append(0, rng.choice([-1, 1], d - 1))
    X = np.vstack([peak + 0.49 * signs, np.zeros((5, d))])
    centers = np.vstack([peak - 2000 * signs, peak + 2000.9 * signs, np.zeros((5, d))])
    assert naive.assign(X, centers)[0] == 1
    assert_exact(X, centers)


@pytest.mark.parametrize("size", [1e-30, 1e-20, 1, 1e20, 1e37])
@pytest.mark.parametrize("d", [2, 21, 70])
def test_float32_rows_at_the_ends_of_their_range(size, d):
    X = (size * (3 + np.random.default_rng(d).normal(size=(400, d)))).astype(np.float32)
    centers = X[:30].astype(float)
    X[-1], X[-2], X[-3] = np.finfo(np.float32).min, 1e-45, 0
    assert_exact(X[:-1], centers)
    assert_exact(X, np.vstack([centers, X[-1]]))


@pytest.mark.parametrize("d", [1536, 40_000])
def test_long_rows_of_full_size_do_not_overflow(d):
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], d)
    X = signs * rng.choice([-1, 0, 1], (30, 1)) * np.where(rng.random((30, d)) < 0.02, -1, 1)
    assert_exact(X, X[:7], X[7:14])


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_a_row_with_no_distance_is_named(bad):
    X = np.random.default_rng(0).normal(size=(900, 70))
    model = Model(X[:20])
    X[700, 69] = bad
    with pytest.raises(InputError, match="row 700, column 69"):
        model.predict(X)


@examples(15)
@given(problems(rows=(150, 700), clusters=(2, 5, 40)))
def test_a_runner_up_is_another_centre_and_usually_the_next(problem):
    problem = Problem(problem.seed, problem.n, problem.d, problem.k)
    source, centers = opened(problem.X), problem.X[: problem.k]
    source.sweep(centers)
    _, runners = source.sweep_with_runners_up(centers)
    order = np.argsort(naive.squares(problem.X, centers), axis=1)
    assert (runners[: problem.n] != source.labels()).all()
    assert np.mean(runners[: problem.n] == order[:, 1]) > 0.8
