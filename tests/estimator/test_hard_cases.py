"""The kinds of fault that users of k-means libraries report, each with its right answer."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conformance import points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from kentroid import FitWarning, InputError, KMeans

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*fork.*:DeprecationWarning")
efforts = pytest.mark.parametrize("effort", ["plain", "quick", "standard", "thorough"])


def col(*values, dtype=float):
    return np.array(values, dtype)[:, None]


B = col(0, 1, 10, 11)


def fitted(X, k, weights=None, **options):
    """A fit whose labels and inertia are checked against its own centres."""
    model = KMeans(k, **{"random_state": 0} | options).fit(X, sample_weight=weights)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(-model.score(X, sample_weight=weights), model.inertia_, rtol=1e-9)
    return model


def centers_of(model):
    return np.sort(model.cluster_centers_[:, 0].astype(float))


def assert_same_bits(one, other):
    assert_array_equal(one.cluster_centers_, other.cluster_centers_)
    assert_array_equal(one.labels_, other.labels_)
    assert (one.inertia_, one.n_iter_) == (other.inertia_, other.n_iter_)


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def blobs(n, d, seed=0):
    return points("blobs", n, d, np.random.default_rng(seed))


@efforts
@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, np.float64), (1e5, np.float32), (-1e15, np.float64)])
def test_a_large_offset(offset, dtype, effort):
    model = fitted((B + offset).astype(dtype), 2, effort=effort)
    assert_array_equal(centers_of(model) - offset, [0.5, 10.5])
    assert model.inertia_ == 1


@efforts
@pytest.mark.parametrize(("far", "dtype"), [(1e6, np.float32), (1e10, np.float64), (-1e30, np.float64)])
def test_a_far_outlier(far, dtype, effort):
    for seed in range(10):
        assert fitted(col(0, 1, 10, 11, far, dtype=dtype), 3, effort=effort, random_state=seed).inertia_ == 1


def test_long_float32_sums():
    X = np.repeat(col(0.1, 0.7, dtype=np.float32), 100_000, axis=0)
    assert_array_equal(centers_of(fitted(X, 2)), np.float32([0.1, 0.7]))


@pytest.mark.parametrize("X", [B * 1e130, B * 1e-130, (B * 1e19).astype("f4"), (B * 1e-30).astype("f4")])
@pytest.mark.parametrize("standardize", [False, True])
def test_an_extreme_scale_gives_the_two_pairs(X, standardize):
    a, b, c, d = fitted(X, 2, standardize=standardize).labels_
    assert a == b != c == d


@pytest.mark.parametrize("factor", [1e160, 1e-170])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_scale_beyond_float64_is_named(factor, standardize):
    with pytest.raises(InputError, match=r"Column 0 .* scale"):
        KMeans(2, standardize=standardize).fit(B * factor)


def test_an_outlier_does_not_loosen_tol():
    assert fitted(col(*range(100), 1e5), 3, init=col(0, 1, 1e5)).inertia_ <= 20850


@pytest.mark.parametrize("category", [FitWarning, ConvergenceWarning])
def test_reaching_max_iter_is_reported(category):
    with pytest.warns(category, match="max_iter=2"):
        model = fitted(col(*range(100)), 2, init=col(0, 1), max_iter=2)
    assert (model.converged_, model.n_iter_) == (False, 2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_ties(dtype):
    for n, k, seed in np.ndindex(4, 3, 8):
        X = col(*range(10 + n), dtype=dtype) / 10
        model = fitted(X, 2 + k, random_state=seed, effort="plain")
        assert_array_equal(model.labels_, naive.assign(X, model.cluster_centers_))


def test_empty_clusters_are_refilled():
    model = fitted(col(0, 1, 10, 11, 20, 21), 3, init=col(0, 500, 900))
    assert len(set(model.labels_)) == 3
    assert 0 <= model.cluster_centers_.min() <= model.cluster_centers_.max() <= 21


def test_an_empty_cluster_is_refilled_when_the_farthest_row_is_alone():
    assert fitted(col(0, 1, 10, 11, 100), 3, init=col(5, 70, 900)).inertia_ == 1


@efforts
@pytest.mark.parametrize("init", ["k-means++", "random", "uniform"])
@pytest.mark.parametrize("X", [col(2, 2, 2, 9, 9), np.repeat([[0.1, 0.3], [0.7, 1e3 / 3]], 7000, axis=0)])
def test_fewer_distinct_rows_than_clusters(X, init, effort):
    with pytest.warns(FitWarning, match=r"\(2\)"):
        model = fitted(X, 3, init=init, effort=effort)
    assert model.inertia_ <= (1e-12 if len(X) > 5 else 0)
    assert model.converged_
    assert model.n_iter_ < 10


@efforts
@pytest.mark.parametrize("init", ["k-means++", "random", "uniform"])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_row_of_zero_weight_is_as_if_absent(init, standardize, effort):
    for seed in range(5):
        options = {"init": init, "standardize": standardize, "effort": effort, "random_state": seed}
        model = fitted(col(0, 1, 10, 11, 1e12), 2, [1, 1, 1, 1, 0], **options)
        assert_array_equal(centers_of(model), [0.5, 10.5])
        assert_allclose(model.inertia_, 1 / B.var() if standardize else 1)


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine"}, {"tol": 0.01}])
def test_whole_weights_are_repeated_rows(options):
    X, weights = blobs(300, 3), np.random.default_rng(1).integers(4, size=300)
    weighted = fitted(X, 6, weights, init=X[:6] + 0.1, **options)
    repeated = fitted(np.repeat(X, weights, axis=0), 6, init=X[:6] + 0.1, **options)
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert_allclose(weighted.inertia_, repeated.inertia_)
    assert_array_equal(np.repeat(weighted.labels_, weights), repeated.labels_)
    assert weighted.n_iter_ == repeated.n_iter_


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_is_named(bad):
    for call in (KMeans(2).fit, fitted(B, 2).score):
        with pytest.raises(InputError, match="row 1"):
            call(B, sample_weight=[2, bad, 1, 1])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, np.ma.masked])
@pytest.mark.parametrize("shape", [(4, 1), (40_000, 3), (3000, 200)])
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine"}])
def test_a_bad_cell_is_named(bad, shape, options):
    X = blobs(*shape)
    model = KMeans(2, init=[X[0], -X[0]], empty="keep", **options).fit(X)
    row, column = shape[0] - 2, shape[1] // 2
    X = np.ma.array(X) if bad is np.ma.masked else X
    X[row, column] = bad
    for call in (model.predict, model.transform, model.score, lambda X: model.nearest(X, 2), model.fit):
        with pytest.raises(InputError, match=f"row {row}, column {column}"):
            call(X)


@pytest.mark.parametrize(("first", "second"), [("f4", "f8"), ("f8", "f4"), ("f4", "i8"), ("u1", "f2")])
def test_another_dtype_at_predict(first, second):
    model = fitted(B.astype(first), 2)
    assert_array_equal(model.predict(B.astype(second)), model.labels_)
    assert_array_equal(np.sort(model.transform(B.astype(second)))[0], [0.5, 10.5])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4"])
def test_integers_at_the_ends_of_their_range(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert_array_equal(centers_of(fitted(col(low, low + 1, high - 1, high, dtype=dtype), 2)), [low + 0.5, high - 0.5])


@pytest.mark.parametrize("dtype", ["u1", "i1", "f2", "i8", "u8", "?", "g", "O"])
@pytest.mark.parametrize("d", [3, 21, 130])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_any_dtype_is_as_its_values_in_float64(dtype, d, metric):
    X = (abs(blobs(500, d)) * 3).astype(dtype)
    X[::2, 0] = 0
    assert_same_bits(fitted(X, 2, init=X[:2], metric=metric), fitted(X.astype(float), 2, init=X[:2], metric=metric))


@pytest.mark.parametrize("dtype", ["u1", "i1", "f2", "f4"])
@pytest.mark.parametrize("d", [48, 256])
def test_a_memory_map_of_a_small_type_is_not_copied(dtype, d, tmp_path):
    n = 8_000_000 // d
    np.save(tmp_path / "rows.npy", np.tile((abs(blobs(n // 16, d)) * 8).astype(dtype), (16, 1)))
    X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = KMeans(7, random_state=0, n_jobs=2).fit(X)
    model.predict(X)  # compiling takes memory too
    assert peak_of(lambda: model.fit(X)) < 32 * n + 0.75 * X.nbytes
    assert peak_of(lambda: model.predict(X)) < 0.25 * X.nbytes


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "among NaN": lambda X: np.pad(X, 2, constant_values=np.nan)[2:-2, 2:-2],
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "read-only": read_only,
    "unaligned": unaligned,
    "unmasked": np.ma.array,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("d", "dtype"), [(1, "f8"), (5, "f4"), (19, "f8"), (140, "f4")])
def test_any_layout_gives_the_same_bits(layout, d, dtype):
    X = blobs(400, d).astype(dtype)
    laid_out = LAYOUTS[layout](X.copy())
    model, plain = fitted(laid_out, 5), fitted(X, 5)
    assert_same_bits(model, plain)
    assert_array_equal(model.transform(laid_out), plain.transform(X))
    assert_array_equal(laid_out, X)


@pytest.mark.parametrize("constant", [0, 0.1, 1e12 / 3])
def test_a_constant_column_counts_for_nothing(constant):
    model = fitted(np.hstack([np.tile(B, (30, 1)), np.full((120, 1), constant)]), 2, standardize=True)
    assert_array_equal(np.sort(model.cluster_centers_, axis=0), [[0.5, constant], [10.5, constant]])
    assert_allclose(model.inertia_, 30 / B.var())
    assert_array_equal(model.transform([[0, 77.0]]), model.transform([[0, constant]]))


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame, lambda X: pd.DataFrame(X, columns=["a", "b"]), lambda X: pl.DataFrame(X, schema=["a", "b"])],
)
def test_reordered_columns_are_refused(frame):
    table = frame(blobs(30, 2))
    model = fitted(table, 2)
    for call in (model.predict, model.transform, model.score):
        with pytest.raises(ValueError, match="order"):
            call(table[list(table.columns)[::-1]])


@pytest.mark.parametrize(("n", "d", "k"), [(60_000, 3, 40), (20_000, 20, 9), (4000, 200, 33)])
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"metric": "cosine", "effort": "quick"}])
def test_any_number_of_threads_gives_the_same_bits(n, d, k, options):
    X, weights = blobs(n, d), np.random.default_rng(0).random(n)
    one, two, seven = (fitted(X, k, weights, n_jobs=threads, **options) for threads in (1, 2, 7))
    assert_same_bits(one, two)
    assert_same_bits(one, seven)


def inertia_of(X):
    return KMeans(8, random_state=0, n_jobs=2).fit(X).inertia_


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_a_fit_after_a_fork():
    X = blobs(50_000, 4)
    before = inertia_of(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(inertia_of, [X]).get(timeout=120) == before == inertia_of(X)


@pytest.mark.parametrize("shape", [(50_000, 4), (5000, 150)])
def test_fits_and_predictions_in_a_thread_pool(shape):
    X = blobs(*shape)
    model = fitted(X, 8)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(inertia_of, [X] * 4)) == {model.inertia_}
        assert all((labels == model.labels_).all() for labels in pool.map(model.predict, [X] * 8))


def test_more_distances_than_an_int32_counts():
    X = np.random.default_rng(0).random((70_000, 1))
    model = KMeans(32_768, init=X[:32_768], callback=lambda step: step.kind == "move")
    assert peak_of(lambda: model.fit(X)) < 100e6
    assert_array_equal(model.labels_[-100:], naive.squares(model.cluster_centers_, X[-100:]).argmin(axis=0))


@efforts
@pytest.mark.parametrize(("n", "d", "k"), [(50, 3, 1), (50, 3, 50), (1, 1, 1), (1, 9, 1), (3, 500, 2), (3, 500, 3)])
def test_odd_shapes(n, d, k, effort):
    X = blobs(n, d)
    model = fitted(X, k, effort=effort)
    assert len(set(model.labels_)) == k
    assert_allclose(model.cluster_centers_, naive.move(X, np.ones(n), model.labels_, np.zeros((k, d))))


@pytest.mark.parametrize("k", [0, -1, 5, 2.5, True])
def test_an_impossible_number_of_clusters(k):
    with pytest.raises(InputError, match="n_clusters"):
        KMeans(k).fit(B)


@pytest.mark.parametrize("d", [2, 70])
def test_a_no_data_value_at_the_end_of_float32(d):
    X = blobs(500, d).astype(np.float32)
    X[5] = np.finfo(np.float32).min
    assert fitted(X, 30).cluster_centers_.dtype == np.float32


def test_given_centres_beyond_float32_stay_finite():
    model = fitted(B.astype(np.float32), 2, init=col(5, 1e100), empty="keep")
    assert_array_equal(model.cluster_centers_, col(5.5, 1e100))


@pytest.mark.parametrize("d", [1, 3])
def test_distinct_rows_that_differ_in_their_last_digits(d):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = np.repeat(rng.normal(size=(3, d)), 1000, axis=0) + 1e-14 * rng.normal(size=(3000, d))
        assert len(set(fitted(X, 6, random_state=seed).labels_)) == 6


def test_two_values_one_rounding_error_apart_are_two_clusters():
    X = np.repeat([[0.3, 1], [0.1 + 0.2, 1], [7, -2]], 1000, axis=0)
    assert fitted(X, 3, init="uniform").inertia_ == 0


@pytest.mark.parametrize("n", [100, 30_000])
def test_tiny_weights_give_the_same_clusters_or_an_error(n):
    X = blobs(n, 2) * 1e-100
    assert_allclose(fitted(X, 7, np.full(n, 1e-80)).inertia_ * 1e80, fitted(X, 7).inertia_, rtol=0.01)
    with pytest.raises(InputError, match="Multiply sample_weight"):
        KMeans(7).fit(X, sample_weight=np.full(n, 1e-150))


def test_an_image_is_told_how_to_become_pixels():
    with pytest.raises(InputError, match=r"reshape\(-1, 3\)"):
        KMeans(2).fit(np.zeros((20, 30, 3)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_from_centers_keeps_the_precision(dtype):
    assert KMeans.from_centers(B.astype(dtype)).cluster_centers_.dtype == dtype


@pytest.mark.parametrize("frame", [pa.table, pa.record_batch, pl.DataFrame, pd.DataFrame])
def test_a_frame_is_known_by_its_names_and_is_not_kept(frame):
    X = blobs(2000, 20).astype(np.float32)
    table = frame({f"x{i}": column for i, column in enumerate(X.T)})
    model = fitted(table, 3)
    assert_same_bits(model, fitted(X, 3))
    assert model.feature_names_in_[19] == "x19"
    assert len(pickle.dumps(model)) < model.labels_.nbytes + 5000
    with pytest.raises(ValueError, match="order"):
        model.predict(frame({f"x{19 - i}": column for i, column in enumerate(X.T)}))


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(InputError, match=r"collect\(\)"):
        KMeans(2).fit(pl.DataFrame(B).lazy())
