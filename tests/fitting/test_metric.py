"""The learned distance finds the columns that matter, and leaves alone what is right already."""

import numpy as np
import pandas as pd
import pytest
from encoded import codes, fit, groups, numbers, standardised
from sklearn.metrics import adjusted_rand_score as agreement

from kentroid import cluster
from kentroid.fitting import ColumnSpec


def with_noise(k, seed=0):
    X, truth = groups(k, 600, seed)
    return standardised(np.column_stack([X, np.random.default_rng(seed + 9).normal(size=(600, 10))])), truth


def with_copies(k, seed=0):
    X, truth = groups(k, 600, seed)
    rng = np.random.default_rng(seed + 9)
    return standardised(np.column_stack([X, rng.normal(size=(600, 1)) + 0.2 * rng.normal(size=(600, 5))])), truth


@pytest.mark.parametrize(("make", "k"), [(with_noise, 5), (with_copies, 2), (with_copies, 4)])
def test_noise_columns_and_copies_do_not_decide(make, k):
    X, truth = make(k)
    assert agreement(fit(X, k, learn=False).labels, truth) < 0.8
    fitted = fit(X, k)
    assert agreement(fitted.labels, truth) > 0.95
    assert fitted.shares[:2].sum() > 0.95
    assert fitted.shares.sum() == pytest.approx(1)


def test_an_unrelated_flag_does_not_take_over():
    X, truth = groups(2, gap=4.5)
    flag = np.random.default_rng(1).integers(2, size=len(X))
    columns = [*numbers(2), ColumnSpec("flag", kind="category")]
    assert agreement(fit(np.column_stack([standardised(X), flag]), 2, columns).labels, truth) > 0.85


@pytest.mark.parametrize(("values", "questions"), [(["No", "Yes"], 5), (["red", "green", "blue"], 6)])
def test_one_unrelated_number_does_not_beat_answers_that_agree(values, questions):
    rng = np.random.default_rng(0)
    truth = np.arange(400) % len(values)
    answers = np.where(
        rng.random((400, questions)) < 0.75, truth[:, None], rng.integers(len(values), size=(400, questions))
    )
    table = pd.DataFrame(np.array(values)[answers]).add_prefix("q").assign(age=rng.integers(18, 80, 400))
    assert agreement(cluster(table, len(values)).labels, truth) > 0.85


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    truth = np.arange(60) % 3
    X = standardised(0.6 * rng.normal(size=(3, 400))[truth] + rng.normal(size=(60, 400)))
    fitted = fit(X, 3)
    assert fitted.centers.projection.shape == (400, 64)
    assert agreement(fitted.labels, truth) == 1
    means = [X[fitted.labels == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(fitted.centers.values, means, atol=1e-9)


def test_a_weight_overrules_what_was_learned():
    X, _ = with_noise(3)
    columns = [*numbers(11), ColumnSpec("wanted", weight=10)]
    fitted = fit(X * [column.weight for column in columns], 3, columns)
    assert fitted.shares[-1] > 0.9
    assert fitted.decisions[-1].columns == ("wanted",)


def test_a_place_is_scaled_as_a_whole():
    X, _ = groups(3)
    place = np.column_stack([X * [0.3, 0.1], np.zeros(len(X))])
    other = standardised(X[:, 0] + np.random.default_rng(1).normal(size=len(X)))
    fitted = fit(np.column_stack([place, other]), 3, [ColumnSpec("place", 3, "place"), ColumnSpec("other")])
    projection = fitted.centers.projection
    np.testing.assert_allclose(projection[:3], projection[0, 0] * np.eye(3, 4), atol=1e-12)


@pytest.mark.parametrize(
    "arguments",
    [
        {"learn": False},
        {"metric": "cosine"},
        {"standardize": True},
        {"columns": [ColumnSpec("place", 3, "place")]},
        {"columns": [ColumnSpec("embedding", 2, "vector"), ColumnSpec("price")]},
    ],
)
def test_nothing_is_learned_where_the_geometry_is_given(arguments):
    fitted = fit(with_noise(3)[0][:, :3], 3, **arguments)
    assert fitted.centers.projection is None
    assert "learned_distance" not in codes(fitted)
