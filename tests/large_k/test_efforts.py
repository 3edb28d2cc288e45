"""`effort="rough"` and `"quick"`, and the seeding of very many centres."""

import itertools
import warnings

import naive
import numpy as np
import pytest
import scipy.sparse
from conformance import assert_nearest, examples, problems
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from kentroid import FitWarning, KMeans, engine
from kentroid.algorithms import training
from kentroid.blocks.final_screen import FinalScreen
from kentroid.blocks.seeding import SeedingState
from kentroid.kernels.runtime.tiles import TILES
from kentroid.sources.base import Source

both = pytest.mark.parametrize("effort", ["rough", "quick"])


def groups(n, d, k, spread=1.0, seed=0):
    """Rows, and the inertia of their true groups."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % k
    X = rng.normal(size=(k, d))[truth] + spread * rng.normal(size=(n, d))
    means = np.array([X[j::k].mean(axis=0) for j in range(k)])
    return X.astype(np.float32), np.square(X - means[truth]).sum()


def fit(X, k, effort, weights=None, **options):
    return KMeans(k, effort=effort, **{"random_state": 0, **options}).fit(X, sample_weight=weights)


def stored(X, memory, weights=None):
    store = engine.RowStore(memory)
    store.append(X, weights)
    return store


@examples(40)
@given(problems(rows=(300, 1500), columns=(2, 7, 17, 40), clusters=(5, 256, 300)), st.sampled_from(["rough", "quick"]))
def test_any_rows_get_exact_labels_and_as_many_clusters_as_they_can_fill(problem, effort):
    options = {"standardize": problem.standardize, "metric": problem.metric.name}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        model = fit(problem.X, problem.k, effort, problem.weights, **options)
    scale = model.model_.scale if problem.standardize else 1.0
    centers = model.model_.centers
    assert_nearest(model.labels_, problem.rows, centers, scale, problem.cosine)
    counted = problem.counted > 0
    sizes = np.bincount(model.labels_, problem.counted, problem.k)
    assert (sizes[:-1] >= sizes[1:] * (1 - 1e-9)).all()
    if problem.shape in ("blobs", "cloud") and counted.sum() >= problem.k:
        assert sizes.all()
    if not problem.cosine:
        assert_allclose(model.inertia_, naive.inertia(problem.rows, centers, problem.counted, scale), rtol=1e-9)


@pytest.mark.parametrize("tile", TILES)
def test_quick_finds_nearly_every_one_of_many_groups(tile, monkeypatch):
    monkeypatch.setenv("KENTROID_TILE", tile)
    X, optimum = groups(12_000, 48, 600, spread=0.5)
    rough, quick = (fit(X, 600, effort).inertia_ for effort in ("rough", "quick"))
    assert quick < 1.03 * optimum
    assert quick < rough < 1.5 * optimum


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_quick_matches_lloyds_algorithm_on_tiny_clusters_of_rows_of_uneven_length(metric):
    rng = np.random.default_rng(1)
    X = (rng.normal(size=(1500, 96)) * rng.lognormal(size=(1500, 1))).astype(np.float32)
    for k in (100, 300, 1000):
        assert fit(X, k, "quick", metric=metric).inertia_ < 1.03 * fit(X, k, "plain", metric=metric).inertia_


@both
@pytest.mark.parametrize("distance", [30, 1e3, 1e9])
def test_clusters_too_fine_for_the_fastest_precision_are_still_found(effort, distance):
    X, _ = groups(4000, 40, 400, spread=0.5)
    X = X.astype(np.float64)
    X[::2] += distance
    assert fit(X, 400, effort).inertia_ < 1.25 * fit(X, 400, "plain").inertia_


@both
@pytest.mark.parametrize("k", [8, 256])
def test_far_rows_that_a_uniform_sample_would_miss_get_centres(effort, k):
    X = np.random.default_rng(2).normal(size=(170_000, 2))
    X[[5, 90_000, 169_000]] = [[1e4, 0], [0, -1e4], [-1e4, 1e4]]
    assert fit(X, k, effort).inertia_ < 2 * len(X)


@both
def test_a_heap_of_nearly_equal_rows_does_not_become_one_long_list(effort):
    X, _ = groups(9000, 32, 300)
    X[:2000] = 0.01 * X[:2000]
    assert np.bincount(fit(X, 300, effort).labels_).max() < 20 * 30


@both
def test_weights_draw_the_centres_to_the_heavy_rows(effort):
    X, _ = groups(6000, 32, 300)
    X[3000:] += 5
    weights = np.where(np.arange(6000) < 3000, 1e3, 1e-3)
    weights[:10] = 0
    X[:10] = 1e6
    centers = fit(X, 300, effort, weights).cluster_centers_
    assert abs(centers).max() < 100
    assert np.count_nonzero(centers.mean(axis=1) < 2.5) > 280


@both
@pytest.mark.parametrize("kind", ["uneven weights", "copies"])
def test_centres_go_where_they_gain_most_however_uneven_the_gains(effort, kind):
    rng = np.random.default_rng(7)
    X = rng.normal(size=(3000, 16))
    weights = rng.lognormal(0, 4 if effort == "quick" else 2, 3000) if kind == "uneven weights" else None
    X = X[rng.integers(340, size=3000)] if kind == "copies" else X
    assert fit(X, 300, effort, weights).inertia_ < 1.25 * fit(X, 300, "plain", weights).inertia_


@both
def test_sparse_rows_do_about_as_well_as_a_plain_fit(effort):
    X = scipy.sparse.random_array((3000, 60), density=0.1, format="csr", rng=0)
    model = fit(X, 300, effort)
    assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ < 1.15 * fit(X, 300, "plain").inertia_


@both
@pytest.mark.parametrize("d", [3, 40])
def test_each_different_row_gets_a_centre_if_there_are_enough(effort, d):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(400, d))[np.minimum(rng.integers(800, size=8000), 399)]
    assert len(set(fit(X, 400, effort).labels_)) == 400
    with pytest.warns(FitWarning, match=r"distinct clusters \(400\)"):
        assert fit(X, 450, effort).inertia_ < 1e-20


@both
@pytest.mark.parametrize("d", [3, 40])
def test_a_seed_gives_the_same_bits_on_any_threads_and_watched_or_not(effort, d):
    X, _ = groups(20_000, d, 300)
    first, *others = (fit(X, 300, effort, **each) for each in ({"n_jobs": 1}, {"n_jobs": 3}, {"history": True}))
    for other in others:
        assert_array_equal(other.cluster_centers_, first.cluster_centers_)
        assert_array_equal(other.labels_, first.labels_)


@both
@pytest.mark.parametrize(("n", "d", "k"), [(20_000, 3, 6), (1500, 3, 6), (3000, 3, 300), (3000, 40, 300)])
def test_each_step_is_shown_and_measured_on_all_the_rows(effort, n, d, k):
    X = np.random.default_rng(4).normal(size=(n, d))
    seen = []
    model = fit(X, k, effort, history=True, callback=seen.append)
    assert len(seen) == len(model.history_) == model.n_iter_ + 1 >= 3
    assert [step.kind for step in seen] == ["start"] + ["move"] * model.n_iter_
    assert_array_equal(model.history_[-1].centers, model.cluster_centers_)
    for before, step in itertools.pairwise(seen[:3]):
        assert_allclose(step.inertia, naive.inertia(X, step.centers), rtol=1e-8)
        assert step.moved == np.count_nonzero(naive.assign(X, before.centers) != naive.assign(X, step.centers))


@both
@pytest.mark.parametrize(("d", "k"), [(3, 6), (3, 300), (40, 300)])
def test_a_callback_can_stop_the_training(effort, d, k):
    X = np.random.default_rng(5).normal(size=(9000, d))
    model = fit(X, k, effort, history=True, callback=lambda step: step.kind == "move")
    assert len(model.history_) == 2
    assert not model.converged_
    assert_array_equal(model.labels_, model.predict(X))


def test_max_iter_limits_the_passes():
    with pytest.warns(FitWarning, match="max_iter=2"):
        assert fit(groups(3000, 40, 300)[0], 300, "quick", max_iter=2).n_iter_ == 2


@both
def test_the_rows_are_searched_once_even_with_progress(effort, monkeypatch, capsys):
    X, _ = groups(6000, 64, 300)
    pairs = []
    assign = FinalScreen.assign
    monkeypatch.setattr(FinalScreen, "assign", lambda *given: pairs.append(assign(*given)) or pairs[-1])
    fit(X, 300, effort, verbose=1)
    assert 1 <= sum(pairs) / (len(X) * 300) < 1.05
    printed = capsys.readouterr().err
    assert all(stage in printed for stage in ("step 1 of", "step 2 of", "labelling every row"))


@both
def test_renumbering_keeps_the_lowest_number_on_a_tie(effort):
    X = np.random.default_rng(6).integers(2, size=(500, 64)).astype(np.float32)[:, np.arange(64) % 11]
    model = fit(X, 300, effort)
    assert_array_equal(model.labels_, naive.assign(X, model.cluster_centers_))


@both
def test_trimmed_rows_get_no_centres(effort):
    X, _ = groups(9000, 32, 300)
    X[:20] *= 1e3
    model = fit(X, 300, effort, trim=0.01)
    assert model.outliers_[:20].all()
    assert abs(model.cluster_centers_).max() < 10


@both
@pytest.mark.parametrize(("d", "weighted"), [(3, False), (32, False), (32, True)])
def test_rows_beyond_the_memory_budget_are_trained_on_cell_by_cell(effort, d, weighted, monkeypatch):
    X, _ = groups(15_000, d, 200)
    weights = np.arange(len(X)) % 3.0 if weighted else None
    held = []
    sample = Source.sample_of_cluster
    monkeypatch.setattr(Source, "sample_of_cluster", lambda *given: held.append(sample(*given)) or held[-1])
    budget = 2 * 4000 * (4 * d + 64)
    result = engine.fit(stored(X, budget, weights), engine.Options(300, effort=effort, random_state=0))
    assert max(rows.n_rows for rows in held) < 4100 < 0.6 * len(X) < sum(rows.n_rows for rows in held)
    assert_array_equal(result.labels[:], result.model.predict(X))
    assert result.inertia < 1.08 * fit(X, 300, effort, weights).inertia_


@pytest.mark.parametrize("d", [2, 16])
def test_thousands_of_centres_are_seeded_without_comparing_all_candidates_with_all_rows(d, monkeypatch):
    X, _ = groups(12_000, d, 500)
    pairs = []
    draw = SeedingState.next_centers

    def counted(self, count, n_candidates, *rest):
        pairs.append(self._block.n * n_candidates)
        return draw(self, count, n_candidates, *rest)

    monkeypatch.setattr(SeedingState, "next_centers", counted)
    model = fit(X, 3000, "plain")
    assert model.converged_
    assert sum(pairs) < 0.5 * len(X) * 3000  # greedy k-means++ would make it 8
    assert model.inertia_ < fit(X, 3000, "plain", init="random", n_init=1).inertia_


def test_given_centres_keep_their_order():
    X, _ = groups(6000, 32, training.MANY_CLUSTERS, spread=0.1)
    start = X[: training.MANY_CLUSTERS]
    assert_array_equal(fit(X, len(start), "rough", init=start).labels_, np.arange(len(X)) % len(start))
