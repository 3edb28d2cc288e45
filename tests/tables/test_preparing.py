import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from kentroid import InputError
from kentroid.analysis import cluster
from kentroid.tables.plan import Wishes

MEASURES = ["bill", "depth", "mass"]
RANDOM = np.random.default_rng(0)


def test_columns_count_alike_and_centres_keep_their_units(birds, kinds):
    result = cluster(birds, 3)
    assert (result.labels == kinds).all()
    assert result.columns == MEASURES
    np.testing.assert_allclose(result.centers, [birds[MEASURES].filter(kinds == i).mean().row(0) for i in range(3)])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("CustomerID", RANDOM.permutation(300) * 7),
        ("Sample Number", RANDOM.integers(1, 150, 300)),
        ("__index_level_0__", RANDOM.permutation(900)[:300]),
        ("thing", [str(10**19 + 977 * i) for i in range(300)]),
        ("zip", RANDOM.integers(10_000, 10_050, 300)),
        ("thing", np.arange(1, 301)),
        ("thing", RANDOM.permutation(300) + 5000),
        ("thing", RANDOM.choice(900_000, 300, replace=False) + 100_000),
        ("thing", np.full(300, 4.5)),
        ("year", RANDOM.integers(2007, 2010, 300)),
        ("date", 2000 + np.arange(300) / 12),
        ("Month", RANDOM.integers(1, 13, 300)),
        ("Joined", RANDOM.normal(44_000, 200, 300).round()),
        ("Region", RANDOM.integers(1, 4, 300)),
    ],
)
def test_what_only_names_a_row_is_set_aside(inspect, birds, name, values):
    table = birds.with_columns(pl.Series(name, values))
    found = inspect(table)
    assert found.used == MEASURES
    assert repr(name) in found.notes
    assert inspect(table, Wishes([name, "bill"])).used == ["bill", name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", RANDOM.choice(900_000, 300, replace=False)),
        ("thing", np.unique(RANDOM.normal(500_000, 90_000, 300).round())),
        ("thing", np.sort(RANDOM.random(300))),
        ("number of visits", RANDOM.poisson(4, 300)),
        ("pop", (200_000 + RANDOM.normal(200, 30, 300).cumsum()).round()),
        ("children_num", RANDOM.poisson(2, 300)),
        ("humidity", RANDOM.integers(0, 100, 300)),
    ],
)
def test_a_measurement_is_kept(inspect, birds, name, values):
    assert inspect(birds.with_columns(pl.Series(name, values))).used == [*MEASURES, name]


def test_skewed_money_is_clustered_by_its_logarithm(kinds):
    money = np.exp(np.random.default_rng(0).normal(np.array([[3, 3], [6, 3], [6, 6]])[kinds], 0.6))
    assert adjusted_rand_score(kinds, cluster(money, 3).labels) > 0.9
    assert adjusted_rand_score(kinds, cluster(money, 3, scale="zscore").labels) < 0.7


def test_a_typo_is_labelled_and_flagged_but_pulls_on_no_centre(birds, kinds):
    birds[160, "mass"] *= 100
    result = cluster(birds, 3)
    assert (result.labels == kinds).all()
    assert result.outliers[160]
    assert result.centers[1, 2] == pytest.approx(birds["mass"][150:250].filter(birds["mass"][150:250] < 9000).mean())
    assert result.findings.outliers[0].number == 161
    assert result.findings.outliers[0].reason.startswith("mass is")
    assert cluster(birds, 3, scale="zscore").sizes[-1] == 1


def test_wild_rows_count_when_clusters_are_numbered():
    values = np.concatenate([np.linspace(0, 1, 100), np.linspace(10, 11, 99), [5000, 6000]])
    assert cluster(values, 2).sizes.tolist() == [101, 100]


@pytest.mark.parametrize("code", [-999, -200, 9999])
def test_a_code_for_missing_is_a_gap(inspect, birds, code):
    birds[[3, 50, 200], "depth"] = code
    assert inspect(birds).columns["depth"]["missing"] == 3
    assert inspect(birds, Wishes(missing=[])).columns["depth"]["missing"] == 0


def test_a_code_among_its_like_is_a_number(inspect, birds):
    balance = np.append(np.random.default_rng(0).integers(-199, 500, 298), [-200, -200])
    assert inspect(birds.with_columns(balance=balance)).columns["balance"]["missing"] == 0


def test_gaps_are_filled_and_an_empty_row_has_no_cluster(birds, kinds):
    birds[[0, 1], "depth"] = None
    for name in MEASURES:
        birds[5, name] = None
    result = cluster(birds, 3)
    assert result.labels.tolist() == [-1 if i == 5 else kind for i, kind in enumerate(kinds)]
    assert result.sizes.sum() == 299 == sum(map(len, result.groups()))
    assert "Filled 5 gaps" in " ".join(result.notes)


def test_a_rare_flag_makes_no_segment_of_its_own(birds, kinds):
    table = birds.with_columns(ringed=np.arange(300) % 40 == 0).cast({"ringed": pl.Int8})
    assert (cluster(table, 3).labels == kinds).all()
    assert cluster(table, 4).sizes.min() > 8 == cluster(table, 4, scale="zscore").sizes.min()


def test_text_is_clustered_on_only_when_named(birds, kinds):
    result = cluster(birds, 3, columns="kind")
    assert (result.labels == kinds).all()
    assert result.names == ("Kind wren", "Kind tern", "Kind gull")
    with pytest.raises(InputError, match="300 different texts"):
        cluster(birds.with_columns(t="t" + pl.col("tag")), 3, columns="t")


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
    with pytest.raises(InputError, match="Row 1 has the weight '-1'"):
        cluster(birds.with_columns(n=counts - 2), 3, weights="n")


def test_first_centres_are_given_in_original_units(birds, kinds):
    assert (cluster(birds, init=[[52, 19, 3700], [47, 14, 5100], [38, 18, 3600]]).labels == 2 - kinds).all()


def test_a_misspelt_column_gets_a_suggestion(birds):
    with pytest.raises(InputError, match="Did you mean 'depth'"):
        cluster(birds, 3, exclude=["dpth"])
