"""`KMeans` among scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.cluster
from conformance import points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import ClassifierTags
from sklearn.utils.estimator_checks import parametrize_with_checks

from kentroid import BisectingKMeans, InputError, KMeans, MiniBatchKMeans

X = points("blobs", 600, 4, np.random.default_rng(0))
RANDOM_STARTS = "weights and repeated rows draw different first centres, as in scikit-learn's own"


class TwoClasses:
    """The checks on sparse data take anything with `predict_proba` for a classifier, and need this tag."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


class TaggedKMeans(TwoClasses, KMeans):
    pass


class TaggedMiniBatchKMeans(TwoClasses, MiniBatchKMeans):
    pass


@parametrize_with_checks(
    [KMeans(2), KMeans(2, standardize=True, effort="plain"), MiniBatchKMeans(2), BisectingKMeans(2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": RANDOM_STARTS for kind in ("dense", "sparse")
    },
)
def test_estimator_checks(estimator, check):
    if check.func.__name__ in ("check_estimator_sparse_array", "check_estimator_sparse_matrix"):
        tagged = {KMeans: TaggedKMeans, MiniBatchKMeans: TaggedMiniBatchKMeans}.get(type(estimator), type(estimator))
        estimator = tagged(**estimator.get_params())
    check(estimator)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_same_start_gives_scikit_learns_answer(tol, weighted):
    weights = np.random.default_rng(0).uniform(0.9, 1.1, len(X)) if weighted else None
    ours, theirs = (
        kind(9, init=X[:9], tol=tol).fit(X, sample_weight=weights) for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert ours.inertia_ <= theirs.inertia_ * (1 + 1e-12)
    if not tol:
        assert_array_equal(ours.labels_, theirs.labels_)
        assert_allclose(ours.transform(X), theirs.transform(X))
        assert ours.n_iter_ == theirs.n_iter_


def test_it_takes_every_parameter_of_scikit_learns_with_the_same_default():
    assert sklearn.cluster.KMeans().get_params().items() <= KMeans().get_params().items()


def test_a_scaler_in_a_pipeline_is_standardize():
    scaler, skewed = StandardScaler(), X * [1, 100, 0.01, 5] + 7
    start = scaler.fit_transform(skewed)[:5]
    pipeline = make_pipeline(scaler, KMeans(5, init=start, tol=0)).fit(skewed)
    direct = KMeans(5, init=skewed[:5], tol=0, standardize=True).fit(skewed)
    assert_array_equal(pipeline.predict(skewed), direct.labels_)
    assert_allclose(scaler.inverse_transform(pipeline[-1].cluster_centers_), direct.cluster_centers_)
    assert_allclose(pipeline.transform(skewed), direct.transform(skewed))
    assert_allclose(pipeline.score(skewed), -direct.inertia_)


def test_a_grid_search_prefers_the_lower_inertia():
    search = GridSearchCV(KMeans(random_state=0), {"n_clusters": [2, 7, 3]}, cv=3, error_score="raise").fit(X)
    assert search.best_params_ == {"n_clusters": 7}


@pytest.mark.parametrize("options", [{}, {"standardize": True, "history": True}, {"metric": "cosine"}])
def test_clone_and_pickle(options):
    model = KMeans(5, random_state=3, **options).fit(X)
    for copy in (pickle.loads(pickle.dumps(model)), clone(model).fit(X)):
        assert_array_equal(copy.transform(X), model.transform(X))
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


@pytest.mark.parametrize(("name", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output(name, kind):
    table = kind(dict(zip("abcd", X.T, strict=True)))
    model = KMeans(2, random_state=0).set_output(transform=name)
    for out in (model.fit_transform(table), model.transform(table)):
        assert isinstance(out, kind)
        assert list(out.columns) == ["kmeans0", "kmeans1"]
        assert_array_equal(out.to_numpy().argmin(axis=1), model.labels_)
    assert list(model.feature_names_in_) == list("abcd")


def test_frames_of_mixed_and_nullable_columns():
    columns = {"a": [0, 1, 10, 11], "b": [True, True, False, False], "c": [0.5, 0.5, 0.5, 0.5]}
    for table in (pd.DataFrame(columns), pd.DataFrame(columns).convert_dtypes(), pl.DataFrame(columns)):
        assert KMeans(2, random_state=0).fit(table).inertia_ == 1


@pytest.mark.parametrize("cell", [None, "n/a"])
@pytest.mark.parametrize("kind", [pd.DataFrame, lambda c: pd.DataFrame(c).convert_dtypes(), pl.DataFrame])
def test_a_frames_bad_cell_is_named(kind, cell):
    table = kind({"a": [0, 1, 2], "b": ["1", "2", cell] if cell else [1, 2, cell]})
    with pytest.raises(ValueError, match="row 2, column 1"):
        KMeans(2).fit(table)


def test_given_centres_are_ready_to_predict():
    model = KMeans.from_centers([[10, 0], [0, 0]])
    assert model.predict([[1, 1], [9, 9], [5, 0]]).tolist() == [1, 0, 0]
    assert model.score([[0, 3]]) == -9


def test_edited_centres_take_effect():
    model = KMeans(3, random_state=0).fit(X)
    model.predict(X)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    assert_array_equal(model.predict(X), 2 - model.labels_)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("init", "kmeans++"),
        ("init", np.full((2, 4), np.nan)),
        ("effort", "best"),
        ("n_init", 0),
        ("max_iter", 0),
        ("tol", -1),
        ("tol", np.nan),
        ("verbose", -1),
        ("random_state", "0"),
        ("algorithm", "full"),
        ("standardize", "yes"),
        ("metric", "manhattan"),
        ("empty", "drop"),
        ("callback", 3),
        ("n_jobs", 0),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=name):
        KMeans(2, **{name: value}).fit(X)
