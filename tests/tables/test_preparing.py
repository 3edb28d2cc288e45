import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from kentroid import FitWarning, InputError, cluster

MEASURES = ["bill", "depth", "mass"]
pytestmark = pytest.mark.filterwarnings("ignore::kentroid.decisions.DataWarning")


@pytest.fixture
def birds(birds):
    return birds.drop("kind")


def test_columns_count_alike_and_centres_keep_their_units(birds, kinds):
    result = cluster(birds, 3)
    assert (result.labels == kinds).all()
    assert result.columns == MEASURES
    np.testing.assert_allclose(result.centers, [birds[MEASURES].filter(kinds == i).mean().row(0) for i in range(3)])


def test_skewed_money_is_clustered_by_its_logarithm(kinds):
    money = np.exp(np.random.default_rng(0).normal(np.array([[3, 3], [6, 3], [6, 6]])[kinds], 0.6))
    assert adjusted_rand_score(kinds, cluster(money, 3).labels) > 0.9
    assert adjusted_rand_score(kinds, cluster(money, 3, scale="zscore").labels) < 0.7


def test_a_typo_is_flagged_at_its_true_distance_and_moves_no_centre(birds, kinds):
    birds[160, "mass"] *= 100
    result = cluster(birds, 3)
    assert (result.labels == kinds).all()
    assert result.outliers[160]
    assert result.distances[160] > 100
    assert result.centers[1, 2] == pytest.approx(birds["mass"][150:250].filter(birds["mass"][150:250] < 9000).mean())
    assert result.findings.outliers[0].number == 161
    assert result.findings.outliers[0].reason.startswith("mass is")
    assert cluster(birds, 3, scale="zscore").sizes[-1] == 1


@pytest.mark.parametrize("size", [6, 15, 40])
def test_a_tight_group_far_away_is_a_segment(small_sample, size):
    random = np.random.default_rng(0)
    spend = np.append(random.normal(500, 100, 3000), random.normal(40_000, 1500, size))
    result = cluster({"age": random.uniform(20, 70, len(spend)), "spend": spend}, 3)
    assert np.flatnonzero(result.labels == 2).tolist() == list(range(3000, 3000 + size))
    assert result.centers[2, 1] == pytest.approx(spend[3000:].mean())


def test_scattered_far_values_are_no_segment():
    spend = np.append(np.random.default_rng(0).normal(500, 100, 3000), 5000 * 3.0 ** np.arange(8))
    result = cluster(spend, 2)
    assert result.sizes.min() > 1000
    assert result.outliers[3000:].all()


def test_extreme_rows_count_when_clusters_are_numbered():
    values = np.concatenate([np.linspace(0, 1, 100), np.linspace(10, 11, 99), [5000, 6000]])
    assert cluster(values, 2).sizes.tolist() == [101, 100]


def test_a_row_is_placed_by_the_values_that_it_has(birds, kinds):
    birds[[0, 1], "depth"] = None
    for name in MEASURES:
        birds[5, name] = None
    result = cluster(birds, 3)
    assert result.labels.tolist() == [-1 if i == 5 else kind for i, kind in enumerate(kinds)]
    assert result.sizes.sum() == 299 == sum(map(len, result.groups()))
    assert "2 rows with missing values" in " ".join(result.notes)


def test_a_rare_flag_makes_no_segment_of_its_own(birds, kinds):
    table = birds.with_columns(ringed=np.arange(300) % 40 == 0).cast({"ringed": pl.Int8})
    assert (cluster(table, 3).labels == kinds).all()
    assert cluster(table, 4).sizes.min() > 8 == cluster(table, 4, scale="zscore").sizes.min()


@pytest.mark.parametrize("scale", ["none", "zscore", "minmax"])
def test_a_named_scale_does_just_that(scale):
    X = np.exp(np.random.default_rng(0).normal(0, 2, (200, 2)))
    X[:3, 0], X[7, 1] = -999, 1e6
    points = X / {"none": 1, "zscore": X.std(axis=0), "minmax": np.ptp(X, axis=0)}[scale]
    result = cluster(X, 4, scale=scale, tol=0)
    means = np.array([points[result.labels == i].mean(axis=0) for i in range(4)])
    assert result.inertia == pytest.approx(np.square(points - means[result.labels]).sum())


@pytest.mark.parametrize("seed", range(10))
def test_iris_reaches_its_optimum_whatever_the_seed(seed):
    result = cluster(load_iris().data, 3, scale="none", seed=seed)
    assert (result.sizes.tolist(), result.inertia) == ([62, 50, 38], pytest.approx(78.851441))


def test_weights_are_as_repeated_rows(birds):
    counts = np.arange(300) % 3 + 1
    weighted = cluster(birds.with_columns(n=counts), 3, weights="n", scale="zscore")
    repeated = cluster(birds[np.repeat(np.arange(300), counts)], 3, scale="zscore")
    np.testing.assert_allclose(weighted.centers, repeated.centers)
    assert weighted.inertia == pytest.approx(repeated.inertia)
    with pytest.raises(InputError, match="Row 1 has the weight -1"):
        cluster(birds.with_columns(n=counts - 2), 3, weights="n")


def test_first_centres_are_given_in_original_units(birds, kinds):
    assert (cluster(birds, init=[[52, 19, 3700], [47, 14, 5100], [38, 18, 3600]]).labels == 2 - kinds).all()


def test_arguments_that_would_have_no_effect_are_refused(birds):
    with pytest.raises(InputError, match=r"column_weights=\{'bill': 5\}"):
        cluster(birds, 3, columns={"bill": 5})
    cluster(birds, 3).save("model.json")
    with pytest.raises(InputError, match=r"original units, as in result\.centers"):
        cluster(birds, init=json.loads(Path("model.json").read_text())["centers"])


def test_column_weights_say_which_column_decides():
    random = np.random.default_rng(0)
    first, second = np.arange(400) % 2, np.arange(400) // 200
    table = {"a": random.normal(first, 0.1), "b": random.normal(second, 0.1)}
    for name, truth in (("a", first), ("b", second)):
        result = cluster(table, 2, column_weights={name: 3})
        assert adjusted_rand_score(truth, result.labels) == 1
        assert result.findings.shares[name] > 0.9
    assert cluster(table, 2, column_weights={"a": 0}).columns == ["b"]


def test_a_misspelt_column_gets_a_suggestion(birds):
    with pytest.raises(InputError, match="Did you mean 'depth'"):
        cluster(birds, 3, exclude=["dpth"])


def test_an_extreme_percentage_is_quoted_as_written():
    rates = [f"{rate}%" for rate in [*np.random.default_rng(0).integers(10, 31, 200), 188]]
    with pytest.warns(FitWarning, match=r"188% in 'rate' \(otherwise 10% to 30%\)"):
        cluster({"rate": rates}, 2)
