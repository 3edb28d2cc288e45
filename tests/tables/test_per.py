"""From a log of orders to one row for each customer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kentroid

pytestmark = pytest.mark.filterwarnings("ignore::kentroid.FitWarning")


@pytest.fixture
def orders():
    """Customers 0 to 29 order often and cheaply; 30 to 59 seldom and dearly, and long ago."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(60), [12] * 30 + [3] * 30))
    rare = who >= 30
    return pd.DataFrame(
        {
            "Order ID": 70_000 + np.arange(len(who)),
            "Customer": [f"c{number:03}" for number in who],
            "Date": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, len(who)) + 200 * ~rare, "D"),
            "Amount": rng.normal(np.where(rare, 900, 20), 3).round(2),
            "Channel": np.where(
                rng.random(len(who)) < np.where(rare, 0.05, 0.8), "web", rng.choice(["shop", "app"], len(who))
            ),
            "Returned": np.where(rng.random(len(who)) < 0.03, "Yes", "No"),
            "Age": 20 + who * 7 % 45,
            "Note": [f"call {i}" for i in range(len(who))],
        }
    )


def expected(orders):
    groups = orders.groupby("Customer", sort=False)
    return pd.DataFrame(
        {
            "Count": groups.size(),
            "Days since last Date": (orders["Date"].max() - groups["Date"].max()).dt.days,
            "Total Amount": groups["Amount"].sum(),
            "Mean Amount": groups["Amount"].mean(),
            "Usual Channel": groups["Channel"].agg(lambda channels: channels.mode().min()),
            "Returned rate": groups["Returned"].agg(lambda answers: (answers == "Yes").mean()),
            "Age": groups["Age"].first(),
        }
    ).reset_index()


def test_the_rows_are_those_of_a_groupby(orders, any_size):
    result = kentroid.cluster(orders, 2, per="customer")
    table = result.table()
    pd.testing.assert_frame_equal(table.iloc[:, :-5], expected(orders), check_dtype=False)
    assert table.groupby("cluster")["Count"].unique().map(len).tolist() == [1, 1]
    assert {"Count", "Days since last Date", "Total Amount", "Mean Amount"} <= set(result.columns)
    assert "450 rows into 60" in " ".join(result.notes)
    assert "left out 'Order ID' and 'Note'" in " ".join(result.notes)
    assert "Customer c045" in str(result.explain("c045"))


def test_the_command_keeps_the_dialect_and_predict_sums_up_too(command, orders):
    orders.to_csv("orders.csv", sep=";", decimal=",", index=False)
    assert command("fit", "orders.csv", "-k", 2, "--per", "Customer", "-o", "out", "--json").json["rows"] == 60
    written = pd.read_csv("out/clustered.csv", sep=";", decimal=",")
    pd.testing.assert_frame_equal(written.iloc[:, :-5], expected(orders), check_dtype=False)
    assert "c001" not in Path("out/report.html").read_text() + Path("out/model.json").read_text()
    for source in ("orders.csv", "out/clustered.csv"):
        command("predict", "out/model.json", source, "-o", "new.csv", "--force")
        assert pd.read_csv("new.csv", sep=";").iloc[:, -5].tolist() == written["cluster"].tolist()
    assert command("inspect", "orders.csv", "--per", "Customer", "--json").json["rows"] == 60


def test_one_old_customer_is_still_long_ago(orders):
    result = kentroid.cluster(orders, 2, per="Customer", columns=["Date"])
    assert result.columns == ["Days since last Date"]
    label = result.table().set_index("Customer")["cluster"]["c045"]
    assert result.predict(orders[orders["Customer"] == "c045"]).tolist() == [label]


def test_options_take_the_names_of_the_log_or_of_the_sums(orders):
    result = kentroid.cluster(orders, 2, per="Customer", exclude=["Date,Mean Amount", 5], outcome="Channel")
    assert result.columns == ["Count", "Total Amount", "Age"]
    assert not {"Days since last Date", "Returned rate"} & set(result.table())
    assert "Returned" not in " ".join(result.notes)
    assert [outcome.name for outcome in result.findings.outcomes] == ["Usual Channel"]


def test_missing_values_and_rows_with_no_customer(orders):
    orders.loc[orders["Customer"] == "c007", "Amount"] = np.nan
    orders.loc[orders.index[orders["Customer"] == "c008"][:4], "Amount"] = -999
    orders.loc[orders.index[orders["Customer"] == "c009"][:3], "Customer"] = [None, "N/A", " c009 "]
    with pytest.warns(kentroid.FitWarning, match="2 rows with no 'Customer'"):
        table = kentroid.cluster(orders, 2, per="Customer").table().set_index("Customer")
    assert (len(table), table["Count"]["c009"]) == (60, 10)
    assert np.isnan(table["Total Amount"]["c007"])
    assert table["Mean Amount"]["c008"] == pytest.approx(20, abs=4)


def test_only_a_total_has_shares(orders):
    outcomes = kentroid.cluster(orders, 2, per="Customer", outcome="Amount").findings.outcomes
    assert [bool(outcome.measures[0].total_shares) for outcome in outcomes] == [True, False]


def test_a_mistyped_year_and_a_key_in_another_case_are_reported(orders):
    orders.loc[3, "Date"] = pd.Timestamp("2204-01-01")
    orders.loc[5, "Customer"] = orders.loc[5, "Customer"].upper()
    result = kentroid.cluster(orders, 2, per="Customer")
    found = {decision.code: decision for decision in result.decisions}
    assert (found["far_dates"].rows, found["key_case"].count) == ((4,), 1)
    assert result.table()["Days since last Date"].max() < 300


def test_a_log_may_have_the_names_of_sums(orders):
    orders = orders.rename(columns={"Age": "Count", "Channel": "Total Amount"})
    result = kentroid.cluster(orders, 2, per="Customer")
    assert result.predict(orders).tolist() == result.labels.tolist()


def test_a_key_of_numbers_is_not_clustered_on(orders):
    orders["Customer"] = orders["Customer"].str[1:].astype(int) ** 2 / 2
    assert "Customer" not in kentroid.cluster(orders, 2, per="Customer").columns


def test_a_refit_sums_up_alike(orders):
    first = kentroid.cluster(orders, 2, per="Customer")
    assert kentroid.cluster(orders, like=first).labels.tolist() == first.labels.tolist()
    with pytest.raises(kentroid.InputError, match="not summed up by 'Age'"):
        kentroid.cluster(orders, like=first, per="Age")
    with pytest.warns(kentroid.FitWarning, match="does not run on the log"):
        first.export()


def test_repeated_ids_suggest_it(orders):
    assert any("per='Customer'" in note for note in kentroid.cluster(orders, 2).notes)
    assert not any("per=" in note for note in kentroid.cluster(orders, 2, per="Customer").notes)


def test_a_few_common_values_among_single_ones_are_no_customers():
    languages = ["English"] * 30 + ["French"] * 25 + ["Spanish"] * 20 + ["Arabic"] * 15
    languages += [f"tongue {letter * 2}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    table = {"Language": languages, "Area": np.random.default_rng(0).normal(size=len(languages))}
    assert not any("per=" in note for note in kentroid.cluster(table, 2).notes)


def test_the_progress_bar_follows_both_tables(orders, command, small_sample, monkeypatch):
    pd.concat([orders] * 2).to_csv("orders.csv", index=False)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    done = command("fit", "orders.csv", "--per", "Customer", "-k", 2, "--no-report")
    assert "60 rows" in done.out
    assert "Writing" in done.err


@pytest.mark.parametrize("spelling", ["serial", "digits", "seconds", "milliseconds"])
def test_dates_may_be_numbers(orders, spelling, any_size):
    days = (orders["Date"] - pd.Timestamp(0)).dt.days
    numbers = {
        "serial": days + 25_569.5,
        "digits": orders["Date"].dt.strftime("%Y%m%d"),
        "seconds": days * 86_400 + 7,
        "milliseconds": days * 86_400_000,
    }[spelling]
    orders.assign(Date=numbers).to_csv("orders.csv", index=False)
    result = kentroid.cluster("orders.csv", 2, per="Customer", columns=["Date"])
    assert result.table()["Days since last Date"].to_list() == expected(orders)["Days since last Date"].tolist()
    assert f"counted to {orders['Date'].max():%Y-%m-%d}" in " ".join(result.notes)
    assert result.predict(orders).tolist() == result.predict("orders.csv").tolist() == result.labels.tolist()


def test_a_year_is_no_date(orders):
    orders["Date"] = 2020 + orders.index % 4
    assert "Days since last Date" not in kentroid.cluster(orders, 2, per="Customer").table()


def test_totals_keep_their_cents(orders):
    orders.loc[orders["Customer"] == "c040", "Amount"] = [19.99, 5.01, -25]
    orders.loc[orders["Customer"] == "c041", "Amount"] = [12_345_678_901.23, 0.01, 0.02]
    table = kentroid.cluster(orders, 2, per="Customer").table().set_index("Customer")
    assert table["Total Amount"][["c040", "c041"]].tolist() == [0, 12_345_678_901.26]
