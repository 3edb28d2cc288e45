"""Outcomes, and the columns that the output gains."""

import numpy as np
import polars as pl
import pytest

from kentroid import InputError, cluster

USED = ["Age", "Visits"]


def test_an_outcome_has_no_part_in_the_fit(shoppers):
    table = shoppers().drop("kind")
    result = cluster(table, 3, outcome=["Churn", "Spend"])
    assert (result.distances == cluster(table.drop("Churn", "Spend"), 3).distances).all()
    assert (result.predict(table.drop("Churn", "Spend")) == result.labels).all()


def test_pandas_keeps_its_index_and_the_summary_has_the_outcomes(shoppers):
    frame = shoppers().to_pandas().set_index("Customer")
    result = cluster(frame, 3, USED, outcome=["Churn", "Spend"])
    table, summary = result.table(), result.summary()
    assert table.index.equals(frame.index)
    assert list(table.columns[-5:]) == ["cluster", "distance", "outlier", "segment", "confidence"]
    assert list(summary.columns[4:7]) == ["Churn", "Spend", "Spend share of total"]
    by_segment = table.assign(Churn=table["Churn"] == "Yes").groupby("cluster")
    np.testing.assert_allclose(summary[["Churn", "Spend"]], by_segment[["Churn", "Spend"]].mean())
    np.testing.assert_allclose(summary["Spend share of total"], by_segment["Spend"].sum() / table["Spend"].sum())
    notebook = result._repr_html_()
    assert all(average.text in notebook for average in result.findings.outcomes[1].measures[0].segments)


@pytest.mark.parametrize(
    ("values", "label"),
    [
        ([1, 0, 0], "x rate"),
        ([True, False, False], "x: true"),
        (["Left", "Stayed", "Stayed"], "x: Left"),
        (["X", None, None], "x: X"),
        (["No", "No", "No"], "x: Yes"),
        ([1, 4, 5], "average x"),
        ([0, 1, 7], "of all x"),
        (["5%", "7%", "9%"], "average x"),
        ([-50.5, 10.5, 10.5], "average x"),
        ([50.5, 10.5, 10.5], "of all x"),
    ],
)
def test_an_outcome_is_a_rate_an_average_or_a_share_of_the_total(birds, values, label):
    segment = cluster(birds.with_columns(x=pl.Series(values * 100)), 3, outcome="x").findings.segments[0]
    assert [headline.label for headline in segment.outcomes] == [label]


def test_the_summary_says_which_value_a_rate_counts(birds):
    table = birds.with_columns(status=pl.Series(["Left", "Stayed", "Stayed"] * 100), churn=pl.lit("No"))
    summary = cluster(table, 3, outcome=["status", "churn"]).summary()
    assert summary["status: Left", "status: Stayed", "churn"].row(0) == pytest.approx((1 / 3, 2 / 3, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "Customer"}, "free text"),
        ({"outcome": "Spend", "exclude": "Spend"}, "cannot be one"),
        ({"outcome": "Spend", "columns": ["Age", "Spend"]}, "cannot be one"),
        ({"outcome": "Empty"}, "has no values"),
    ],
)
def test_what_cannot_be_an_outcome(shoppers, options, message):
    with pytest.raises(InputError, match=message):
        cluster(shoppers().with_columns(Empty=None), 3, **options)


def test_an_extreme_value_of_a_describing_column_is_left_out_of_its_average(birds):
    birds[0, "mass"] = 10**9
    result = cluster(birds, 3, ["bill", "depth"])
    mass = next(column for column in result.findings.columns if column.name == "mass")
    assert mass.measures[0].overall.value == pytest.approx(birds["mass"][1:].mean())
    assert any("1 value far beyond the rest in 'mass'" in note for note in result.notes)


def test_confidence_is_the_soft_membership_in_fit_and_predict(command, any_size):
    points = np.random.default_rng(0).normal(size=(400, 2))
    pl.DataFrame(points).write_csv("points.csv")
    command("fit", "points.csv", "-k", 3, "--scale", "none", "-o", "out")
    command("predict", "out/model.json", "points.csv", "-o", "again.csv")
    written = pl.read_csv("out/clustered.csv")
    model = cluster("points.csv", 3, scale="none").model
    odds = np.exp(-np.square(points[:, None] - model.centers).sum(axis=2) / (2 * model.variance))
    np.testing.assert_allclose(written["confidence"], odds.max(axis=1) / odds.sum(axis=1), atol=1e-4)
    assert written["segment", "confidence"].equals(pl.read_csv("again.csv")["segment", "confidence"])
