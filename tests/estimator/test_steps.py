"""The textbook algorithm through `KMeans`: starts, steps, and those who watch or stop them."""

import signal
import subprocess
import sys
import time

import naive
import numpy as np
import pytest
import sklearn.cluster
from conformance import points
from numpy.testing import assert_allclose, assert_array_equal

from kentroid import KMeans, datasets

X = points("blobs", 600, 4, np.random.default_rng(0))


def test_three_points_by_hand():
    rows, start = [(2, 1, 1), (2, 2, 5), (3, 1.5, 2.5)], [(2, 2, 5), (2.5, 1.25, 1.75)]
    model = KMeans(2, init=start, standardize=True, empty="keep", tol=0).fit(rows)
    assert model.labels_.tolist() == [1, 0, 1]
    assert_allclose(model.cluster_centers_, start)
    assert (model.n_iter_, model.converged_) == (1, True)


@pytest.mark.parametrize("d", [1, 2, 3, 11])
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine"}])
def test_the_history_is_the_textbooks(d, options):
    rows = datasets.boxes([(40, [1] * d, [5] * d), (70, [-4] * d, [3] * d), (30, [-9] * d, [-1] * d)]) * range(1, d + 1)
    k = 2 if "metric" in options and d == 1 else 6
    model = KMeans(k, init="uniform", empty="keep", tol=0, history=True, random_state=d, **options).fit(rows)
    steps = naive.lloyd(rows, model.history_[0].centers, None, "standardize" in options, "metric" in options)
    assert len(model.history_) == len(steps)
    before = -1
    for step, (centers, labels) in zip(model.history_, steps, strict=True):
        assert_allclose(step.centers, centers)
        assert step.moved == np.count_nonzero(labels != before)
        before = labels
    assert_array_equal(model.labels_, before)
    assert model.history_[-1].inertia == model.inertia_
    assert (np.diff([step.inertia for step in model.history_]) <= 1e-12).all()


def test_an_empty_cluster_can_keep_its_centre():
    model = KMeans(2, init=[[0], [500]], empty="keep").fit([[0], [1], [5]])
    assert model.cluster_centers_.tolist() == [[2], [500]]


def first_centers(rows, k, seed, weights=None, **options):
    model = KMeans(k, n_init=1, effort="plain", history=True, callback=lambda _: True, random_state=seed, **options)
    return model.fit(rows, sample_weight=weights).history_[0].centers


def test_uniform_starts_fill_each_columns_range():
    starts = np.vstack([first_centers(X, 20, seed, init="uniform") for seed in range(20)])
    shares = (starts - X.min(axis=0)) / np.ptp(X, axis=0)
    assert_allclose(np.quantile(shares, [0, 0.5, 1], axis=0).T, [[0, 0.5, 1]] * 4, atol=0.08)
    assert 0 <= shares.min() <= shares.max() <= 1


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_other_starts_are_distinct_rows(init):
    table = naive.squares(first_centers(X, 50, 0, init=init), X)
    assert not table.min(axis=1).any()
    assert len(set(table.argmin(axis=1))) == 50


@pytest.mark.parametrize(("n", "k"), [(2000, 10), (2000, 60), (30_000, 25)])
def test_seeding_is_as_good_as_scikit_learns(n, k):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, 3)) + 8 * rng.normal(size=(k, 3))[rng.zipf(1.5, n) % k]
    ours = np.mean([naive.inertia(rows, first_centers(rows, k, seed)) for seed in range(12)])
    theirs = np.mean(
        [naive.inertia(rows, sklearn.cluster.kmeans_plusplus(rows, k, random_state=s)[0]) for s in range(12)]
    )
    assert ours < 1.03 * theirs


def test_a_callable_start_is_tried_n_init_times_and_the_best_kept():
    starts = iter([[[0], [1], [15]], [[0], [10], [20]], [[5], [20], [21]]])
    model = KMeans(3, init=lambda X, k, random_state: next(starts), n_init=3).fit([[0], [1], [10], [11], [20], [21]])
    assert model.inertia_ == 1.5
    assert next(starts, None) is None
    assert_array_equal(model.labels_, model.predict([[0], [1], [10], [11], [20], [21]]))


def test_n_init_auto_is_ten_random_starts_or_one_good_one():
    for init, starts in (("random", 10), ("k-means++", 1)):
        steps = []
        KMeans(3, init=init, effort="plain", callback=steps.append).fit(X)
        assert [step.kind for step in steps].count("start") == starts


@pytest.mark.parametrize("init", ["random", "k-means++"])
@pytest.mark.parametrize("n", [100, 20_000])
def test_starts_follow_the_weights(init, n):
    rows = np.random.default_rng(0).random((n, 2))
    weights = np.resize([0, 1e-9, 1], n)
    chosen = naive.assign(first_centers(rows, 10, 0, weights, init=init), rows)
    assert (weights[chosen] == 1).all()


def test_clusters_are_numbered_by_size_unless_given():
    assert (np.diff(np.bincount(KMeans(9, random_state=0).fit_predict(X))) <= 0).all()
    assert KMeans(2, init=[[9], [0]]).fit_predict([[0], [1], [2], [9]]).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_a_seed_repeats(seed):
    first, again, other = (first_centers(X, 9, seed(number)) for number in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.filterwarnings("error")
def test_a_callback_stops_the_fit_with_a_usable_model():
    seen = []
    model = KMeans(20, random_state=0, callback=lambda step: seen.append(step) or len(seen) == 2).fit(X)
    assert (len(seen), model.converged_) == (2, False)
    assert_array_equal(model.labels_, naive.assign(X, model.cluster_centers_))
    assert_allclose(model.inertia_, seen[-1].inertia)


def test_verbose_shows_progress_and_changes_nothing(capsys):
    loud, quiet = (KMeans(5, random_state=0, verbose=level).fit(X) for level in (1, 0))
    assert_array_equal(loud.cluster_centers_, quiet.cluster_centers_)
    shown = capsys.readouterr()
    assert "inertia" in shown.err
    assert not shown.out


LONG_FIT = """
import numpy as np
from kentroid import KMeans

X = np.random.default_rng(0).random((300_000, 30), np.float32)
KMeans(40, effort="plain", n_jobs=2).fit(X[:20_000])
try:
    print("fitting", flush=True)
    KMeans(30_000, init=X[:30_000], tol=0, n_jobs=2).fit(X)
except KeyboardInterrupt:
    print("stopped", flush=True)
    print(KMeans(2, n_jobs=2).fit([[0], [1], [10], [11]]).inertia_)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_fit_and_leaves_the_library_usable():
    def heed_ctrl_c():  # a shell's background jobs start with it ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([sys.executable, "-c", LONG_FIT], stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c) as child:
        try:
            assert child.stdout.readline() == b"fitting\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0].split() == [b"stopped", b"1.0"]
        finally:
            child.kill()
