"""Rows with missing cells are placed by the cells that they have."""

import numpy as np
import pytest
from encoded import codes, fit, standardised, with_gaps
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score as agreement

from kentroid.fitting import Centers, Resources
from kentroid.fitting.missing import impute


def levels(n=90, d=8):
    truth = np.arange(n) % 3
    return truth[:, None] + np.random.default_rng(0).normal(0, 0.12, (n, d)), truth


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from(["plain", "projection", "scale"]))
def test_the_rule_against_a_direct_calculation(seed, d, kind):
    rng = np.random.default_rng(seed)
    X, values = with_gaps(rng.normal(size=(30, d)), 0.3, seed), rng.normal(size=(4, d))
    matrix = {"plain": np.eye(d), "projection": rng.normal(size=(d, 3)), "scale": np.diag(rng.random(d))}[kind]
    centers = Centers(
        values, matrix if kind == "projection" else None, scale=np.diag(matrix) if kind == "scale" else None
    )
    direct = np.linalg.norm(np.nan_to_num(X[:, None] - values) @ matrix, axis=2)
    labels = centers.nearest(X)
    assert labels.tolist() == direct.argmin(axis=1).tolist()
    np.testing.assert_allclose(centers.distances(X, labels), direct.min(axis=1))
    np.testing.assert_allclose(centers.distances(centers.complete(X, labels), labels), direct.min(axis=1))


@pytest.mark.parametrize("learn", [True, False])
def test_series_that_start_late_join_their_own_level(learn):
    X, truth = levels()
    X[:30, :5] = np.nan
    fitted = fit(standardised(X), 3, learn=learn)
    assert agreement(fitted.labels, truth) == 1
    assert fitted.decisions[codes(fitted).index("partial_distances")].count == 30


@pytest.mark.parametrize("resources", [Resources(), Resources(memory=20_000)], ids=["memory", "disk"])
def test_the_fit_and_the_rule_agree(resources):
    X = with_gaps(np.random.default_rng(0).normal(size=(700, 4)), 0.3)
    fitted = fit(X, 5, resources=resources, sampled=200)
    assert fitted.labels[:700].tolist() == fitted.centers.nearest(X).tolist()
    assert (np.diff(np.bincount(fitted.labels[:700])) <= 0).all()


def test_a_missing_cell_that_the_sample_did_not_show():
    X, truth = levels(300)
    X[-3:, 1:] = np.nan
    assert agreement(fit(X, 3, sampled=100).labels, truth) == 1


def test_imputation_predicts_from_the_other_cells():
    X = standardised(levels()[0])
    gapped = with_gaps(X, 0.3)
    filled, missing = impute(gapped, np.ones(len(X))), np.isnan(gapped)
    assert (filled == X)[~missing].all()
    assert np.abs(filled - X)[missing].mean() < 0.35 * np.abs(X)[missing].mean()
