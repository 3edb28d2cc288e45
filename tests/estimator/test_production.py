"""Soft memberships, saving and loading, and ONNX."""

import io
import pickle
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kentroid import InputError, KMeans, MiniBatchKMeans, cluster, load

OPTIONS = [{}, {"standardize": True}, {"metric": "cosine"}]
CENTERS = np.array([[0.0, 0, 0], [5, 0, 0], [0, 5, 0]])


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return CENTERS[rng.integers(3, size=1500)] + rng.normal(size=(1500, 3))


def check_memberships(model, X):
    found = model.predict_proba(X)
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-12)
    assert (found.argmax(axis=1) == model.predict(X)).all()
    return found


@pytest.mark.parametrize("how", ["fit", "sparse", "stream", "weights", "trim", "trimmed stream"])
def test_memberships_are_the_posterior_of_a_true_mixture(X, how):
    model = KMeans(3, init=CENTERS, trim=0.01 if "trim" in how else 0.0)
    spoilt = np.vstack([np.full((15, 3), 500), X])
    if "stream" in how:
        model.partial_fit(spoilt if "trim" in how else X)
    elif how in ("weights", "trim"):
        model.fit(spoilt, sample_weight=(spoilt[:, 0] < 500) * 3.0 if how == "weights" else None)
    else:
        model.fit(sparse.csr_array(X) if how == "sparse" else X)
    truth = softmax(-((X[:, None] - CENTERS) ** 2).sum(axis=2) / 2, axis=1)
    assert abs(check_memberships(model, X) - truth).mean() < 0.002


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_memberships_agree_with_predict_on_ties_and_far_rows(options, dtype):
    grid = np.indices((9, 9)).reshape(2, -1).T.astype(dtype)
    model = KMeans(4, random_state=0, **options).fit(grid)
    check_memberships(model, np.vstack([grid, grid * np.float32(1e12)]))


def test_memberships_without_any_spread():
    assert (KMeans(3).fit(CENTERS).predict_proba(CENTERS).max(axis=1) == 1).all()
    assert (KMeans(1).fit(CENTERS).predict_proba(CENTERS) == 1).all()
    found = check_memberships(KMeans.from_centers([[0], [0], [10]]), [[0], [5], [9]])
    np.testing.assert_allclose(found[1], 1 / 3)
    assert 0.5 < check_memberships(KMeans.from_centers([[0], [10]]), [[4]])[0, 0] < 0.9


def test_memberships_of_dask_rows_are_lazy(X):
    import dask.array as da

    rows = da.from_array(X, chunks=(400, 3))
    model = KMeans(3, random_state=0).fit(rows)
    np.testing.assert_allclose(model.predict_proba(rows).compute(), model.predict_proba(X))


def test_a_pickle_has_the_variance_but_no_rows(X):
    model = KMeans(3, random_state=0).fit(X)
    pickled = pickle.dumps(model)
    assert X[0].tobytes() not in pickled
    assert (pickle.loads(pickled).predict_proba(X) == model.predict_proba(X)).all()


def test_a_fit_keeps_few_rows_if_they_are_long():
    X = np.random.default_rng(0).random((400, 20_000), np.float32)
    model = KMeans(2, init=X[:2])
    tracemalloc.start()
    model.fit(X)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < X.nbytes / 4


@pytest.mark.parametrize("name", ["model.json", "model.npz"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", [*OPTIONS, {"n_clusters": (2, 4), "tol": 0.0}, {"size_max": [900] * 3}, None])
def test_load_returns_what_was_saved(X, name, dtype, options):
    frame = pd.DataFrame(X.astype(dtype), columns=["a", "b", "c"] if options else [7, 8, 9])
    saved = MiniBatchKMeans(3, batch_size=99) if options is None else KMeans(**{"n_clusters": 3} | options)
    saved.set_params(random_state=np.int64(4)).fit(frame).save(name)
    loaded = pickle.loads(pickle.dumps(load(name)))
    assert isinstance(loaded, type(saved))
    assert clone(loaded).get_params() == saved.get_params()
    assert loaded.cluster_centers_.dtype == dtype
    for attribute in ("cluster_centers_", "inertia_", "n_iter_", "n_clusters_", "n_features_in_", "feature_names_in_"):
        np.testing.assert_array_equal(getattr(loaded, attribute, None), getattr(saved, attribute, None))
    for method in ("predict", "transform", "nearest", "score", "predict_proba", "get_feature_names_out"):
        arguments = () if "names" in method else (frame,)
        np.testing.assert_array_equal(getattr(loaded, method)(*arguments), getattr(saved, method)(*arguments))


def test_a_loaded_estimator_still_reads_tables_by_name(X):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    saved = KMeans(3, random_state=0).fit(frame)
    saved.save("model.npz")
    loaded = load("model.npz")
    other = frame[["c", "a", "b"]].assign(note="x")
    other.to_csv("rows.csv", index=False, sep=";")
    for rows in (X, X.tolist(), frame.astype(str), other, other.to_dict("records"), "rows.csv"):
        assert (loaded.predict(rows) == saved.labels_).all()
    assert (loaded.predict("rows.csv", separator=";") == saved.labels_).all()
    assert (loaded.k, loaded.names) == (3, None)


def test_a_loaded_estimator_goes_on_from_the_weight_of_its_rows(X):
    KMeans(3, random_state=0).fit(X).save("model.json")
    before = load("model.json").cluster_centers_
    assert abs(load("model.json").partial_fit(X[:5] + 1).cluster_centers_ - before).max() < 0.05


@pytest.mark.parametrize("fit_first", [False, True])
def test_a_saved_stream_goes_on_from_the_weight_of_its_rows(X, fit_first):
    saved = MiniBatchKMeans(3, random_state=0)
    (saved.fit(X[:6]) if fit_first else saved).partial_fit(X).save("model.json")
    loaded = load("model.json")
    assert (loaded.inertia_, loaded.n_steps_) == (saved.inertia_, saved.n_steps_)
    assert abs(loaded.partial_fit(X[:5] + 1).cluster_centers_ - saved.cluster_centers_).max() < 0.05


@pytest.mark.parametrize("first", [3, 1490])
def test_the_variance_covers_a_fit_and_the_pieces_after_it(X, first):
    model = KMeans(3, random_state=0).fit(X[:first]).partial_fit(X[first:])
    expected = KMeans(3, random_state=0).fit(X).predict_proba(X).max(axis=1)
    assert abs(model.predict_proba(X).max(axis=1) - expected).mean() < 0.002


def test_a_loaded_estimator_refuses_missing_values_in_one_way(X):
    KMeans(3).fit(X).save("model.json")
    X[1] = np.nan
    for rows in (X, X.tolist(), pd.DataFrame(X)):
        with pytest.raises(InputError, match="NaN at row 1, column 0"):
            load("model.json").predict(rows)


def test_a_tables_model_can_be_binary_too(X):
    result = cluster(pd.DataFrame(X, columns=["a", "b", "c"]), 3)
    result.save("model.npz")
    assert zipfile.is_zipfile("model.npz")
    assert (load("model.npz").predict(pd.DataFrame(X, columns=["a", "b", "c"])) == result.labels).all()


def test_the_binary_form_is_small_and_refuses_pickles_and_damage(tmp_path):
    centers = np.random.default_rng(0).normal(size=(200, 100)).astype(np.float32)
    KMeans.from_centers(centers).save("model.npz")
    whole = (tmp_path / "model.npz").read_bytes()
    assert len(whole) < centers.nbytes + 2000
    header = np.load("model.npz")["model"]

    def archive(**arrays):
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    for content, message in [
        (whole[:5000], "damaged"),
        (whole[:5000] + b"\0\0" + whole[5002:], "damaged"),
        (archive(model=header, centers=centers.astype(object)), "damaged"),
        (archive(model=header, centers=centers[0]), "damaged"),
        (archive(model=header, centers=centers * np.nan), "damaged"),
        (archive(model=header[:9], centers=centers), "damaged"),
        (archive(X=centers), "not a Kentroid model"),
    ]:
        (tmp_path / "bad.npz").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load("bad.npz")


def test_a_service_needs_no_polars_and_skl2onnx_may_come_last(X):
    KMeans(3).fit(X).save("model.json")
    script = """
import sys, numpy, kentroid
model = kentroid.load("model.json")
model.predict([[1, 2, 3]]), model.predict_proba(numpy.ones((1, 3))), model.save("again.npz")
assert not {"polars", "skl2onnx"} & set(sys.modules)
import skl2onnx
skl2onnx.to_onnx(model, numpy.ones((1, 3)))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def run_onnx(model, X, **arguments):
    graph = to_onnx(model, X[:1], **arguments).SerializeToString()
    inputs = {name: X[[name]].to_numpy() for name in X} if isinstance(X, pd.DataFrame) else {"X": X}
    return onnxruntime.InferenceSession(graph).run(["label", "scores"], inputs)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_onnx_gives_our_labels_and_distances(X, options, dtype):
    offset = 0 if "metric" in options else 1e6
    rows = (X * [30, 3, 3] + offset).astype(dtype)
    model = KMeans(20, random_state=0, **options).fit(rows)
    rows[0] = 0
    labels, scores = run_onnx(model, rows)
    assert (labels == model.predict(rows)).all()
    assert scores.dtype == (np.float64 if dtype == np.float64 else np.float32)
    np.testing.assert_allclose(scores, model.transform(rows), rtol=1e-4, atol=1e-5)


def test_onnx_in_a_pipeline_from_a_frame_and_for_old_runtimes(X):
    pipeline = make_pipeline(StandardScaler(), MiniBatchKMeans(3, random_state=0)).fit(X)
    assert (run_onnx(pipeline, X)[0] == pipeline.predict(X)).all()
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).astype({"a": np.int64})
    model = KMeans("auto").fit(frame)
    assert (run_onnx(model, frame, target_opset=12)[0] == model.labels_).all()
    with pytest.raises(InputError, match="X has 2 features"):
        to_onnx(model, X[:1, :2])
