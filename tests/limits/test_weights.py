"""Limits on the weight of clusters."""

import json

import naive
import numpy as np
import polars as pl
import pytest
from conformance import examples
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from typer.testing import CliRunner

import kentroid
from kentroid import FitWarning, InputError, KMeans
from kentroid.cli.main import app


def loads(model, weights):
    return np.bincount(model.labels_, weights, model.n_clusters_)


def cheapest_with_split_rows(squares, weights, low, high):
    """The linear programme in which a row may be divided among clusters, which no whole assignment can beat."""
    n, k = squares.shape
    sizes, rows = sparse.kron(weights[None], sparse.eye(k)), sparse.kron(sparse.eye(n), np.ones((1, k)))
    bounds = np.concatenate([np.full(k, high), np.full(k, -low)])
    return linprog((squares * weights[:, None]).ravel(), sparse.vstack([sizes, -sizes]), bounds, rows, np.ones(n)).fun


@pytest.mark.filterwarnings("error")
@examples(16)
@given(
    st.integers(0, 2**32),
    st.sampled_from([2, 5, 12]),
    st.sampled_from([{}, {"effort": "plain"}, {"effort": "quick"}, {"init": "random", "n_init": 2}]),
)
def test_weights_stay_within_limits_at_nearly_the_least_cost(seed, k, options):
    rng = np.random.default_rng(seed)
    X, weights = rng.lognormal(0, 0.5, (1200, 2)), rng.lognormal(0, 0.5, 1200) * (rng.random(1200) < 0.95)
    model = KMeans(k, size_min="97%", size_max="103%", size_by="weight", random_state=seed, **options)
    model.fit(X, sample_weight=weights)
    even = weights.sum() / k
    assert abs(loads(model, weights) / even - 1).max() <= 0.03 + 1e-9
    bound = cheapest_with_split_rows(naive.squares(X, model.cluster_centers_), weights, 0.97 * even, 1.03 * even)
    assert bound * (1 - 1e-6) <= model.inertia_ < 1.03 * bound


@pytest.mark.parametrize("options", [{"metric": "cosine"}, {"trim": 0.02}, {"standardize": True}], ids=str)
def test_each_van_has_its_own_capacity(options):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), rng.integers(1, 20, 300)
    capacities = np.array([0.52, 0.11, 0.4]) * weights.sum()
    model = KMeans(3, size_max=capacities, size_by="weight", random_state=0, **options)
    assert (loads(model.fit(sparse.csr_array(X), sample_weight=weights), weights) <= capacities).all()


def test_many_clusters():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(6000, 2)), rng.uniform(1, 3, 6000)
    model = KMeans(300, size_max="110%", size_by="weight", random_state=0).fit(X, sample_weight=weights)
    assert loads(model, weights).max() <= 1.1 * weights.sum() / 300 * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_an_exact_partition_is_found(seed):
    weights = np.array([9, 8, 7, 6, 5, 5, 4, 3, 3, 2, 1, 1])
    X = np.random.default_rng(seed).normal(size=(12, 2))
    model = KMeans(3, size_max=18, size_by="weight", random_state=seed).fit(X, sample_weight=weights)
    assert loads(model, weights).tolist() == [18] * 3


@pytest.mark.parametrize(
    ("weights", "limits", "message"),
    [
        ([2.5] * 4, {"size_max": 4.5}, r"2 x 4.5 = 9, but the weights add up to 10\."),
        ([2.5] * 4, {"size_min": 6}, "2 x 6 = 12, but the weights add up to only 10"),
        ([1, 1, 7, 1], {"size_max": "120%"}, r"Row 2 alone weighs 7, .* at most 6\."),
        ([2, 3, 3, 3], {"size_max": 5.9}, "2 x 5 = 10, but the weights add up to 11"),
        ([6, 6, 6, 1], {"size_max": 10}, "3 rows weigh 6 or more each, .* only 2 x 1 = 2 of them"),
        ([6, 6, 6, 0], {"size_min": 7}, "need 2 x 2 = 4 rows, but only 3 have weight"),
        ([2, 2, 4, 6], {"size_min": 7, "size_max": 7.5}, "No way was found .* 7 to 7 misses that by 1"),
    ],
)
def test_limits_that_whole_rows_cannot_meet_are_refused_with_the_arithmetic(weights, limits, message):
    with pytest.raises(InputError, match=message):
        KMeans(2, size_by="weight", **limits).fit(np.arange(4.0)[:, None], sample_weight=weights)


def test_an_automatic_k_has_room_for_the_weight():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(400, 2)), rng.uniform(5, 15, 400)
    model = KMeans("auto", size_max=900, size_by="weight", random_state=0).fit(X, sample_weight=weights)
    assert loads(model, weights).max() <= 900


def test_a_table_is_limited_by_a_column_and_its_model_says_so(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.normal(size=300), "y": rng.normal(size=300), "sales": rng.uniform(1, 9, 300)})
    result = kentroid.cluster(table, weights="sales", size_max=400.5, size_by="weight")
    assert np.bincount(result.labels, table["sales"]).max() <= 400.5

    table.write_csv(tmp_path / "shops.csv")
    arguments = ["-k", "4", "--weights", "sales", "--size-min", "97%", "--size-by", "weight", "--no-report"]
    assert (
        not CliRunner()
        .invoke(app, ["fit", str(tmp_path / "shops.csv"), "-o", str(tmp_path / "out"), *arguments])
        .exit_code
    )
    labels = pl.read_csv(tmp_path / "out" / "clustered.csv")["cluster"]
    assert np.bincount(labels, table["sales"]).min() >= 0.97 * table["sales"].sum() / 4 - 1e-6
    path = tmp_path / "out" / "model.json"
    assert json.loads(path.read_text())["size_limits"] == {"min": "97%", "max": None, "by": "weight"}
    with pytest.warns(FitWarning, match="size limits"):
        kentroid.load(path).predict(table)


def test_identical_rows_are_shared_out_by_weight():
    weights = np.resize([1.0, 2.0, 3.0], 60)
    model = KMeans(4, size_max="100%", size_by="weight", effort="plain", random_state=0)
    assert loads(model.fit(np.ones((60, 2)), sample_weight=weights), weights).tolist() == [30] * 4


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
def test_a_row_with_an_extreme_value_counts_towards_a_limit_on_weight():
    x = np.append(np.linspace(0, 1, 199), 500)
    sales = np.append(np.ones(199), 60)
    result = kentroid.cluster({"x": x, "sales": sales}, 2, weights="sales", size_max=131, size_by="weight")
    assert np.bincount(result.labels, sales).max() <= 131
