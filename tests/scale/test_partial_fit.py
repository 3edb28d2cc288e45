"""Rows that are seen once."""

import pickle

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from kentroid import InputError, KMeans


def fed(X, size=3000, weights=None, k=5, **options):
    model = KMeans(k, random_state=0, **options)
    for start in range(0, X.shape[0], size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], sample_weight=None if weights is None else weights[rows])
    return model


def excess(model, X, weights=None):
    full = KMeans(**model.get_params()).fit(X, sample_weight=weights)
    return model.score(X, sample_weight=weights) / -full.inertia_ - 1


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine"}], ids=str)
@pytest.mark.parametrize("order", ["by group", "by a column", "shuffled"])
def test_any_order_comes_close_to_the_full_fit(groups, order, options):
    X = groups(120_000, 6, 12, apart=4)
    X = {"by group": X, "by a column": X[X[:, 0].argsort()], "shuffled": np.random.default_rng(0).permutation(X)}[order]
    assert excess(fed(X, k=12, **options), X) < 0.02


@pytest.mark.parametrize("at", [0, 70_000, 150_000])
def test_a_tiny_far_group_is_found_whenever_it_comes(groups, at):
    X = np.insert(groups(150_000, 3, 4, apart=8), at, np.full((3, 3), 3000.0), axis=0)
    assert_allclose(fed(X).cluster_centers_[-1], 3000)


def test_a_column_that_starts_to_vary_late_counts_once_standardized(groups):
    X = np.hstack([groups(150_000, 2, 4, apart=8), np.zeros((150_000, 1))])
    X[100_000:100_004, 2] = 1e-6
    model = fed(X, standardize=True)
    assert model.cluster_centers_[-1, 2] == pytest.approx(1e-6)
    assert_allclose(model.model_.scale, 1 / X.std(axis=0))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(cuts=st.lists(st.integers(0, 60_000) | st.integers(0, 4), max_size=12))
def test_how_the_stream_is_cut_has_no_effect(groups, cuts):
    X, model = groups(60_000, 2, 5), KMeans(5, random_state=0)
    for piece in np.split(X, sorted(cuts)):
        model.partial_fit(piece)
    assert_array_equal(model.cluster_centers_, fed(X, len(X)).cluster_centers_)


def test_weights_count_and_rows_of_none_do_not(groups):
    X, weights = groups(80_000, 3, 5, apart=3), np.random.default_rng(0).integers(3, size=80_000) * np.arange(80_000.0)
    X[weights == 0] = 1e9
    assert excess(fed(X, weights=weights), X, weights) < 0.02


def test_trim_sets_the_far_rows_of_the_last_piece_aside(groups):
    X = np.random.default_rng(0).permutation(groups(60_000, 2, 3, apart=20))
    X[::200] = np.random.default_rng(1).uniform(500, 900, (300, 2))
    model = fed(X, k=3, trim=0.01)
    assert abs(model.cluster_centers_).max() < 100
    assert model.outliers_[::200].all()
    assert 15 < model.outliers_.sum() < 60
    assert model.inertia_ < 2.1 * 3000


def test_sparse_pieces_and_dense_ones_among_them(groups):
    X = groups(60_000, 10, 5, apart=3)
    X[X < 2] = 0
    model = fed(sparse.csr_array(X[:50_000])).partial_fit(X[50_000:55_000]).partial_fit(sparse.coo_matrix(X[55_000:]))
    assert excess(model, X) < 0.02


def test_few_distinct_rows():
    model = fed(np.repeat([[0.1], [0.7], [5.0]], 40_000, axis=0), k=3)
    assert_allclose(np.sort(model.cluster_centers_.ravel()), [0.1, 0.7, 5])


def test_the_summary_stays_small_and_a_pickle_goes_on(groups):
    X = groups(400_000, 2, 5)
    model = fed(X[:399_000])
    saved = pickle.dumps(model)
    assert len(saved) < X.nbytes / 6
    copy = pickle.loads(saved).partial_fit(X[399_000:])
    assert_array_equal(copy.cluster_centers_, model.partial_fit(X[399_000:]).cluster_centers_)


def test_too_few_rows_so_far_is_not_yet_fitted():
    model = KMeans(3).partial_fit([]).partial_fit(np.empty((0, 1))).partial_fit([[0], [10]])
    assert not hasattr(model, "cluster_centers_")
    with pytest.raises(NotFittedError, match="1 more row"):
        model.predict([[0]])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    check_is_fitted(model.partial_fit([[20]]))
    assert sorted(model.cluster_centers_.ravel()) == [0, 10, 20]


def test_labels_are_the_last_pieces_even_if_its_buffer_is_used_again(groups):
    X, buffer, model = groups(3000, 2, 3, apart=20, dtype=np.float32), np.empty((1000, 2), np.float32), KMeans(3)
    for piece in np.split(X, 3):
        buffer[:] = piece
        model.partial_fit(buffer)
    buffer[:] = np.nan
    assert model.cluster_centers_.dtype == np.float32
    assert excess(model, X) < 1e-6
    assert_array_equal(model.labels_, model.predict(X[2000:]))
    assert model.inertia_ == -model.score(X[2000:])


def test_clusters_keep_their_numbers_from_one_look_to_the_next():
    rng, model, probes = np.random.default_rng(0), KMeans(3, random_state=0), np.array([[0.0], [50], [100]])
    seen = set()
    for sizes in ([30, 20, 10], [1, 1, 1], [0, 100, 0], [0, 0, 1000]):
        piece = np.repeat(probes, sizes, axis=0)
        seen.add(tuple(model.partial_fit(piece + rng.normal(size=piece.shape)).predict(probes)))
    assert seen == {(0, 1, 2)}


def test_looking_after_every_piece_still_finds_late_groups(groups):
    X, model = groups(40_000, 4, 8, apart=10), KMeans(8, random_state=0)
    for piece in np.split(X, 20):
        model.partial_fit(piece).predict(piece)
    assert excess(model, X) < 0.02


def test_it_goes_on_from_a_fit_and_a_fit_starts_again():
    model = KMeans(2).fit([[0], [0], [100]], sample_weight=[1, 2, 1]).partial_fit([[4]])
    assert_allclose(model.cluster_centers_, [[1], [100]])
    assert_allclose(model.fit([[7], [7], [8]]).cluster_centers_, [[7], [8]])
    assert_allclose(model.partial_fit([[4]]).cluster_centers_.min(), 4)


def test_a_bad_piece_is_refused_and_changes_nothing(groups):
    X = pd.DataFrame(groups(500, 2, 3), columns=["a", "b"])
    model, broken = fed(X), X.copy()
    broken.iloc[7, 1] = np.nan
    for piece, weights, message in (
        (broken, None, "NaN at row 7, column 1"),
        (X * 1e200, None, "overflow"),
        (X[["b", "a"]], None, "same order"),
        (X, -np.ones(500), "sample_weight is -1"),
    ):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(piece, sample_weight=weights)
    assert_array_equal(model.cluster_centers_, fed(X).cluster_centers_)
    with pytest.raises(InputError, match="3 features"):
        fed(X.to_numpy()).partial_fit(np.ones((2, 3)))
    with pytest.raises(InputError, match="all the rows in memory"):
        fed(X, size_min=2)


@pytest.mark.parametrize("first_read", ["n_iter_", "labels_"])
def test_assigned_centres_stay(groups, first_read):
    X = groups(500, 2, 3) * [1, 100]
    model = KMeans(3, standardize=True).partial_fit(X)
    model.cluster_centers_ = X[::200]
    getattr(model, first_read)
    assert_array_equal(model.cluster_centers_, X[::200])
    assert_array_equal(model.labels_, naive.assign(X, X[::200], 1 / X.std(axis=0)))


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_a_model_with_empty_clusters_stays_fitted():
    model = KMeans(5).fit(np.repeat([[0.0], [10.0]], 3, axis=0)).partial_fit([[2.0]])
    check_is_fitted(model)
    assert model.cluster_centers_[model.predict([[0], [10]])].tolist() == [[0.5], [10]]
    assert len(np.unique(model.partial_fit([[20], [30]]).cluster_centers_)) == 5
