"""Shares then and now, and a refit that follows an earlier model."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kentroid import FitWarning, InputError, cluster, load

VERSION_1 = Path(__file__).parent / "version-1"
USED = ["Age", "Visits", "Channel", "Likes offers"]


@pytest.fixture
def next_month(shoppers):
    """The largest group is now the smallest, so a fit of its own would number the segments otherwise."""
    rows = shoppers(seed=1)
    return rows.filter((pl.col("kind") > 0) | (pl.int_range(pl.len()) < 200)).with_columns(pl.col("Age") + 3)


def test_predict_shows_each_share_then_and_now(command, shoppers, next_month):
    result = cluster(shoppers(), 3, USED)
    result.save("model.json")
    next_month.write_csv("next.csv")
    then, now = result.sizes / 900, np.bincount(result.predict(next_month)) / len(next_month)
    printed = command("predict", "model.json", "next.csv", "-o", "out.csv").out.split()
    assert f"{then[0]:.1%} {now[0]:.1%} {100 * (now[0] - then[0]):+.1f} points" in " ".join(printed)
    found = command("predict", "model.json", "next.csv", "-o", "out.csv", "--force", "--json").json
    np.testing.assert_allclose([found["fitted_shares"], found["shares"]], [then, now])
    np.testing.assert_allclose(
        load("model.json").compare(next_month)["fitted_share", "share"].to_numpy().T, [then, now]
    )


def test_a_refit_keeps_the_preparation_the_numbers_and_the_names(shoppers, next_month, any_size):
    earlier = cluster(shoppers(), 3, USED).rename(["Young", "Middle", "Old"])
    result = cluster(next_month, like=earlier)
    assert result.names == earlier.names
    assert (result.labels == next_month["kind"].to_numpy()).mean() > 0.98
    assert (cluster(next_month, 3, USED).labels == result.labels).mean() < 0.5
    assert (result.model.features, result.model.projection) == (earlier.model.features, earlier.model.projection)
    age = result.columns.index("Age")
    assert f"Age {earlier.centers[1, age]:.3g} → {result.centers[1, age]:.3g}" in result.findings.change.shifts[1]


def test_a_refit_counts_the_rows_that_moved(command):
    random = np.random.default_rng(0)
    for name, shift in (("then.csv", 0), ("now.csv", 0.4)):
        pl.DataFrame(random.normal(shift, size=(500, 2))).write_csv(name)
    command("fit", "then.csv", "-k", 4, "-o", "then")
    change = command("fit", "now.csv", "--like", "then/model.json", "-o", "now", "--json").json["change"]
    before, after = load("then/model.json").predict("now.csv"), pl.read_csv("now/clustered.csv")["cluster"].to_numpy()
    assert change["moved"] == (before != after).sum() > 0
    assert change["gained"] == np.bincount(after[before != after], minlength=4).tolist()
    assert change["lost"] == np.bincount(before[before != after], minlength=4).tolist()
    assert f"{change['moved']} of these 500 rows" in Path("now/report.html").read_text(encoding="utf-8")
    assert (
        "is an input" in command("fit", "now.csv", "--like", "then/model.json", "-o", "then", "--force", status=2).err
    )


def test_what_was_excluded_stays_excluded(shoppers, next_month):
    secret = pl.format("Zed{}", "kind").alias("Diagnosis")
    earlier = cluster(shoppers().with_columns(secret), 3, USED, "Diagnosis", outcome="Churn", id="Customer")
    earlier.save("model.json")
    second = cluster(next_month.with_columns(secret), like="model.json")
    third = cluster(next_month.with_columns(secret), like=second, exclude="Spend")
    third.report("report.html")
    assert "Zed" not in Path("report.html").read_text(encoding="utf-8")
    assert third.findings.row_columns[:2] == ("Customer", "Churn")


def test_a_segment_with_no_rows_keeps_its_number(shoppers, next_month):
    earlier = cluster(shoppers(), 3, USED, outcome="Spend")
    result = cluster(next_month.filter(pl.Series(earlier.predict(next_month) != 1), pl.col("kind") != 1), like=earlier)
    assert (result.names, result.sizes[1]) == (earlier.names, 0)
    assert np.isnan(result.summary()["Age"][1])
    result.write("out")
    assert json.dumps(result.to_json(), allow_nan=False)


def test_a_refit_warns_of_another_unit(shoppers, next_month):
    with pytest.warns(FitWarning, match="'Visits' lie far outside"):
        cluster(next_month.with_columns(pl.col("Visits") / 1000), like=cluster(shoppers(), 3, USED))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"k": 4}, "the option k"),
        (None, {"scale": "minmax"}, "the option scale"),
        (None, {"exclude": "Age"}, "clusters on 'Age'"),
        (pl.exclude("Age"), {}, "lacks 'Age'"),
        ([pl.exclude("Age"), pl.lit("old").alias("Age")], {}, "must hold numbers"),
    ],
)
def test_what_a_refit_refuses(shoppers, next_month, change, options, message):
    with pytest.raises(InputError, match=message):
        cluster(
            next_month if change is None else next_month.select(change), like=cluster(shoppers(200), 3, USED), **options
        )


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
@pytest.mark.parametrize("name", ["default", "minmax", "text-and-dates"])
def test_a_version_1_model_can_be_followed(name):
    model, rows = VERSION_1 / f"{name}.json", VERSION_1 / "rows.csv"
    result = cluster(rows, like=model)
    assert result.names == load(model).names
    assert (result.labels != load(model).predict(rows)).sum() == result.findings.change.moved
    result.write("out")
