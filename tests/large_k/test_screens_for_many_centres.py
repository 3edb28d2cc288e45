"""The k-d tree, and the screen for centres that will not move again."""

import naive
import numpy as np
import pytest
from conformance import Problem, assert_nearest, check_any_sweeps, check_lloyd, check_model, examples, problems
from hypothesis import given
from numpy.testing import assert_array_equal

from kentroid import InputError, KMeans
from kentroid.blocks import final_screen, search
from kentroid.blocks.dense import DenseBlock
from kentroid.core.metric import EUCLIDEAN
from kentroid.kernels.runtime.tiles import TILES
from kentroid.model import Model
from kentroid.sources.base import MemorySource


def source_of(problem):
    return MemorySource.of(problem.X, problem.weights, problem.metric, threads=2).open(problem.standardize)


@pytest.fixture
def kdtree(monkeypatch):
    monkeypatch.setattr(DenseBlock, "screen_kind", lambda *_, **__: "k-d tree")


@pytest.mark.usefixtures("kdtree")
@examples(60)
@given(problems(rows=(1, 17, 400), columns=(1, 2, 3, 6), clusters=(1, 2, 8, 9, 64, 65, 530)))
def test_the_kdtree_is_exact(problem):
    check_any_sweeps(problem, source_of(problem), rounds=4)
    check_model(problem, problem.X, count=1)


@pytest.mark.usefixtures("kdtree")
def test_the_kdtree_stays_exact_as_it_ages():
    problem = Problem(0, 3000, 2, 100, "cloud")
    check_lloyd(problem, source_of(problem), steps=20)


@pytest.mark.usefixtures("kdtree")
def test_the_kdtree_finds_the_second_nearest_centre():
    problem = Problem(0, 2000, 3, 600)
    centers = problem.rng.normal(size=(600, 3)) * 3
    _, runners_up = source_of(problem).sweep_with_runners_up(centers)
    assert_array_equal(runners_up, naive.squares(problem.rows, centers).argsort(axis=1)[:, 1])


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_the_kdtree_names_a_row_with_no_distance(bad):
    X = np.random.default_rng(0).random((10_000, 2))
    model = KMeans.from_centers(X.copy())
    X[77, 1] = bad
    with pytest.raises(InputError, match="row 77, column 1"):
        model.predict(X)


def test_narrow_rows_meet_only_a_few_of_very_many_centres():
    X = np.random.default_rng(0).random((40_000, 2))
    source = MemorySource.of(X, None, EUCLIDEAN, threads=2).open(False)
    assert source.sweep(X[:20_000].copy()).n_distances < 100 * len(X)


@examples(25)
@given(problems(rows=(300, 700), columns=(40, 70), clusters=(100, 300)))
def test_a_final_sweep_survives_any_later_change_of_centres(problem):
    source = source_of(problem)
    centers = problem.some_rows(problem.k) * problem.rng.uniform(0.9, 1.1, (problem.k, problem.d))
    centers[::9] *= -1  # so that some clusters are empty
    centers = naive.seen(centers, cosine=problem.cosine)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(final_screen, "_NS_PER_REPORT", 10_000)
        source.sweep(centers, final=True)
        for change in ("renumber", "refill", "renumber", "move", "refill", "renumber", "drop"):
            order = problem.rng.permutation(problem.k)[change == "drop" :]
            source.reindex(order)
            centers = problem.disturbed(centers[order]) if change == "move" else centers[order]
            if change == "refill":
                empty = np.setdiff1d(np.arange(problem.k), source.labels())
                centers[empty] = problem.some_rows(len(empty))
            tally = source.sweep(centers)
            assert_nearest(source.labels(), problem.rows, centers, source.space.scale, problem.cosine)
            assert_array_equal(tally.counts, np.bincount(source.labels()[problem.counted > 0], minlength=len(centers)))


def nearly_equal_centres():
    """400 centres, of which 300 are too close together for int8, and rows around both kinds."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(400, 64))
    centers[100:] = centers[100] + 0.002 * rng.normal(size=(300, 64))
    X = centers[rng.integers(400, size=900)] + 0.001 * rng.normal(size=(900, 64))
    return centers, X


@pytest.mark.parametrize("count", [1, 3])
def test_rows_among_nearly_equal_centres_are_exact(count, monkeypatch):
    monkeypatch.setattr(search, "_DEFERRED_CELLS", 64 * 100)
    centers, X = nearly_equal_centres()
    squares = naive.squares(X, centers)
    labels, distances = Model(centers).nearest(X, count)
    assert_array_equal(labels, squares.argsort(axis=1, kind="stable")[:, :count])
    np.testing.assert_allclose(np.square(distances), np.sort(squares, axis=1)[:, :count], rtol=1e-9)
    assert_array_equal(Model(centers).predict(X), labels[:, 0])


def test_a_bad_row_among_nearly_equal_centres_is_named():
    centers, X = nearly_equal_centres()
    X[700, 5] = np.nan
    with pytest.raises(InputError, match="row 700"):
        Model(centers).predict(X)


@pytest.mark.parametrize("tile", TILES)
@pytest.mark.parametrize("tied", [2, 3, 4])
def test_ties_within_one_vector_lane_go_to_the_lowest_centre(tied, tile, monkeypatch):
    monkeypatch.setenv("KENTROID_TILE", tile)
    rng = np.random.default_rng(0)
    centers = np.tile(rng.normal(size=(48, 120)), (tied, 1))
    centers[:48:2] += 1e-9 * rng.normal(size=(24, 120))  # for half of the rows a later copy is nearer
    X = centers[rng.integers(48, size=700)] + 0.1 * rng.normal(size=(700, 120))
    assert_array_equal(Model(centers).predict(X), naive.assign(X, centers))


@pytest.mark.skipif("int8" not in TILES, reason="this CPU has no int8 products")
@pytest.mark.parametrize(("noise", "expected"), [(0.1, np.uint8), (100, np.int16)])
def test_int8_is_given_up_if_it_leaves_many_candidates(noise, expected):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(200, 200))
    X = centers[rng.integers(200, size=1000)] + noise * rng.normal(size=(1000, 200))
    model = Model(centers)
    assert_array_equal(model.predict(X), naive.assign(X, centers))
    assert model._searches["flat"]._tile == expected
