"""The verdicts on a table's segments can be trusted, for every kind of column."""

import numpy as np
import pandas as pd
import pytest
from encoded import groups, numbers
from sklearn.metrics import adjusted_rand_score

from kentroid import cluster
from kentroid.engine import Options
from kentroid.fitting import Centers
from kentroid.fitting.agreement import adjusted_rand_index
from kentroid.fitting.sample import TrainingSample
from kentroid.fitting.validation import Separation, separation


def one_factor(rng, n, d, correlation):
    return correlation**0.5 * rng.normal(size=(n, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(n, d))


NO_GROUPS = {
    "one column": lambda rng: rng.normal(size=(1000, 1)),
    "a box": lambda rng: rng.random((1000, 20)),
    "more columns than rows": lambda rng: rng.normal(size=(40, 60)),
    "a skewed cloud": lambda rng: np.exp(0.7 * one_factor(rng, 600, 4, 0.4)),
    "coin flips": lambda rng: rng.choice(["Yes", "No"], (800, 5)),
    "answers to one opinion": lambda rng: np.where(one_factor(rng, 400, 6, 0.7) > 0, "Yes", "No"),
    "dice": lambda rng: rng.choice(["red", "green", "blue", "grey"], (800, 3)),
    "rounded ratings": lambda rng: np.round(3 + one_factor(rng, 600, 8, 0.98)).clip(1, 5),
    "counts": lambda rng: rng.poisson(np.exp(one_factor(rng, 600, 4, 0.3))),
    "amounts that are often zero": lambda rng: rng.lognormal(size=(600, 3)) * (rng.random((600, 3)) < 0.5),
    "missing cells": lambda rng: np.where(rng.random((600, 5)) < 0.3, np.nan, one_factor(rng, 600, 5, 0.5)),
}


def answers(data, k="auto", **options):
    findings = cluster(data, k, **options).findings
    return findings.separated.answer, findings.repeatable.answer


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
@pytest.mark.parametrize("k", [2, "auto"])
@pytest.mark.parametrize("name", NO_GROUPS)
def test_a_table_with_no_groups_is_not_separated(name, k):
    assert answers(pd.DataFrame(NO_GROUPS[name](np.random.default_rng(0))).add_prefix("q"), k)[0] == "no"


def test_groups_in_answers_alone_are_separated():
    rng = np.random.default_rng(0)
    agrees = (np.arange(300)[:, None] % 3 == np.arange(12) % 3) ^ (rng.random((300, 12)) < 0.04)
    assert answers(pd.DataFrame(np.where(agrees, "Yes", "No")).add_prefix("q")) == ("yes", "yes")


def test_the_evidence_names_the_segments_that_touch():
    rng = np.random.default_rng(0)
    X = np.concatenate([rng.normal(size=(800, 2)) * [3, 1], rng.normal(size=(100, 2)) + np.array([0, 15])])
    verdict = cluster(X, 3, scale="none").findings.separated
    assert verdict.answer == "partly"
    assert verdict.evidence == "Segments 0 and 1 run into each other."


def test_closing_a_gap_passes_through_partly():
    order = ["no", "partly", "yes"]
    X, truth = groups(2, gap=20)
    means = np.array([X[truth == j].mean(axis=0) for j in range(2)])
    found = []
    for share in np.linspace(0.1, 0.22, 25):
        rows = TrainingSample(X - (1 - share) * means[truth], None, numbers(2))
        found.append(order.index(separation(rows, Centers(share * means), Options()).answer()))
    assert (found[0], found[-1]) == (0, 2)
    assert abs(np.diff(found)).max() == 1


def test_a_shallow_dip_is_no_gap_however_certain():
    assert Separation(np.array([[1, 0]]), np.array([30.0]), np.array([0.75])).answer() == "partly"


def test_weights_count_as_repeats():
    rng = np.random.default_rng(0)
    heavy = rng.normal(0, 0.3, (200, 2)) + np.repeat([[0, 0], [4, 0]], 100, axis=0)
    table = pd.DataFrame(np.concatenate([heavy, rng.normal(2, 6, (800, 2))]), columns=["x", "y"])
    assert answers(table, 2, scale="none")[0] == "no"
    table["w"] = np.repeat([1000, 1], [200, 800])
    assert answers(table, 2, scale="none", weights="w") == ("yes", "yes")


def test_uneven_weights_hide_no_gap():
    table = pd.DataFrame(groups(3, 200)[0], columns=["x", "y"])
    assert answers(table.assign(people=np.append(60, np.ones(199))), weights="people")[0] == "yes"
    assert answers(table.assign(people=np.random.default_rng(1).lognormal(8, 2, 200)), weights="people")[0] != "no"


def test_the_weighted_index_is_the_adjusted_rand_index():
    rng = np.random.default_rng(0)
    first = rng.integers(4, size=300)
    second = np.where(rng.random(300) < 0.3, 4, first)
    assert adjusted_rand_index(first, second, np.full(300, 0.2)) == pytest.approx(adjusted_rand_score(first, second))
    assert adjusted_rand_index(first, second, 1.0 * (second < 4)) == pytest.approx(1)
