"""The k-means and silhouette tests that ship inside the installed scikit-learn, run against ours."""

import importlib
import inspect
import re
from unittest import mock

import numpy as np
import pytest

import kentroid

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
    "test_minibatch_kmeans_init_size": "reads the private _init_size",
    "test_minibatch_declared_convergence": "progress is a bar on standard error",
    "test_minibatch_iter_steps": "a fit that has converged stops, even with max_no_improvement=None",
}
CLUSTERING = ["KMeans", "MiniBatchKMeans", "BisectingKMeans", "k_means", "kmeans_plusplus"]
SILHOUETTE = ["silhouette_score", "silhouette_samples"]
pytestmark = pytest.mark.filterwarnings("ignore::kentroid.FitWarning")


def their_tests(package, module, names):
    """The tests of one of scikit-learn's modules that mention any of `names`, which then stand for ours."""
    with mock.patch.multiple(package, **{name: getattr(kentroid, name) for name in names}):
        members = vars(importlib.import_module(f"{package}.tests.{module}"))
    assert all(members[name] is getattr(kentroid, name) for name in names if name in members)
    return {
        name: test
        for name, test in members.items()
        if name.startswith("test_") and re.search(rf"\b({'|'.join(names)})\b", inspect.getsource(test))
    }


THEIRS = [
    their_tests("sklearn.cluster", "test_k_means", CLUSTERING),
    their_tests("sklearn.cluster", "test_bisect_k_means", CLUSTERING),
    their_tests("sklearn.metrics.cluster", "test_unsupervised", SILHOUETTE),
]
for tests in THEIRS:
    globals().update(tests)


@pytest.fixture(params=[42, 7])
def global_random_seed(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture(autouse=True)
def _expect_differences(request):
    if reason := DIFFERENT.get(request.node.originalname):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))


def test_theirs_were_found_under_different_names():
    assert all(len(tests) >= least for tests, least in zip(THEIRS, (40, 9, 6), strict=True))
    assert sum(map(len, THEIRS)) == len(set().union(*THEIRS))
