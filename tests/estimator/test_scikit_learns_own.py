"""The `KMeans` tests that ship inside the installed scikit-learn, run against ours."""

import importlib
import inspect
import re
from unittest import mock

import numpy as np
import pytest
from sklearn.cluster import MiniBatchKMeans

from kentroid import KMeans

# Each is explained in docs/scikit-learn.md.
DIFFERENT = {
    "test_kmeans_verbose": "progress is a bar on standard error",
    "test_warning_elkan_1_cluster": "`algorithm` changes nothing, so there is nothing to warn of",
    "test_kmeans_init_auto_with_initial_centroids": "reads the private _n_init",
    "test_n_init_auto": "reads the private _n_init",
    "test_sample_weight_init": "calls the private _init_centroids",
    "test_sample_weight_zero": "calls the private _init_centroids",
    "test_kmeans_tol_scaled_by_mean_feature_variance": "reads the private _tol",
    "test_kmeans_blas_limited_in_openmp_loop": "spies on scikit-learn's own loop",
}
pytestmark = pytest.mark.filterwarnings("ignore::kentroid.FitWarning")

with mock.patch("sklearn.cluster.KMeans", KMeans):
    theirs = vars(importlib.import_module("sklearn.cluster.tests.test_k_means"))
about_kmeans = {
    name: test
    for name, test in theirs.items()
    if name.startswith("test_") and re.search(r"\bKMeans\b", inspect.getsource(test))
}
globals().update(about_kmeans)


@pytest.fixture(params=[42, 7])
def global_random_seed(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture(autouse=True)
def _only_ours(request):
    cases = getattr(request.node, "callspec", None)
    if cases and any(value is MiniBatchKMeans for value in cases.params.values()):
        pytest.skip("about MiniBatchKMeans")
    if reason := DIFFERENT.get(request.node.originalname):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


def test_theirs_were_found_and_use_our_estimator():
    assert len(about_kmeans) > 25
    assert all(inspect.unwrap(test).__globals__["KMeans"] is KMeans for test in about_kmeans.values())
