"""Why a row is in its segment."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kentroid import InputError, KMeans, cluster, load

VERSION_1 = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("options", [{}, {"scale": "zscore"}, {"metric": "cosine"}, {"column_weights": {"Age": 3}}])
def test_the_columns_parts_add_up_to_the_margin(shoppers, options):
    table = shoppers(300)
    result = cluster(table, 4, exclude="kind", **options)
    confidences = result.table()["confidence"]
    for row in [0, 1, 2, table["Age"].is_null().arg_true()[0]]:
        why = result.explain(row)
        own, rival = why.segment, why.next_nearest
        assert (own.cluster, own.distance) == (result.labels[row], pytest.approx(result.distances[row]))
        assert own.confidence == pytest.approx(confidences[row], abs=1e-4)
        squares = 2 * (rival.distance - own.distance) if options.get("metric") else rival.distance**2 - own.distance**2
        assert sum(part.margin for part in why.columns) == pytest.approx(squares)


def test_it_names_the_column_that_decided_in_original_units(birds):
    why = cluster(birds, 3, ["bill", "depth", "mass"]).explain(-1)  # gulls differ from wrens in the bill alone
    assert (why.segment.cluster, why.next_nearest.cluster, why.deciding) == (2, 0, ["bill"])
    bill = why.columns[0]
    assert float(bill.value) == birds["bill"][-1]
    assert float(bill.segment_average) == pytest.approx(birds["bill"][250:].mean(), abs=0.05)
    assert float(bill.next_average) == pytest.approx(birds["bill"][:150].mean(), abs=0.05)
    assert "Decided mainly by bill." in str(why)


def test_a_row_is_found_by_its_sheet_number_or_its_id(command, shoppers, any_size):
    Path("shoppers.csv").write_text("Our shoppers\n\n" + shoppers(300).write_csv())
    result = cluster("shoppers.csv", 3, id="Customer")
    result.save("model.json")
    expected = str(result.explain(200))
    assert expected.startswith("Row 204 (Customer C200) is in segment")
    assert str(result.explain("C200")) == str(load("model.json").explain("shoppers.csv", 200)) == expected
    for row in (204, "C200", "customer=C200"):
        assert command("explain", "model.json", "shoppers.csv", "--row", row).out == expected + "\n"
    found = command("explain", "model.json", "shoppers.csv", "--row", 204, "--json").json
    assert found["segment"]["cluster"] == result.labels[200]
    assert "from 4 to 303" in command("explain", "model.json", "shoppers.csv", "--row", 3, status=2).err


@pytest.mark.parametrize(
    ("row", "message"),
    [(300, "from 0 to 299"), ("0007", "COLUMN=VALUE"), ("kind=wren", "149 rows"), ("tag=x", "No row"), (0, "no value")],
)
def test_a_row_that_cannot_be_explained(birds, row, message):
    for name in birds.columns[1:]:
        birds[0, name] = None
    with pytest.warns(UserWarning, match="no usable value"):
        result = cluster(birds, 3)
    with pytest.raises(InputError, match=message):
        result.explain(row)


def test_size_limits_are_named_as_the_cause(birds):
    result = cluster(birds, 3, size_max=100)
    row = np.flatnonzero(result.labels != result.predict(birds))[0]
    assert result.explain(row).segment.cluster == result.labels[row]
    assert "Size limits put it there" in str(result.explain(row))


def test_other_models_explain_too(command, birds):
    found = command("explain", VERSION_1 / "default.json", VERSION_1 / "rows.csv", "--row", 2, "--json").json
    assert all(part["segment_average"] for part in found["columns"])
    numbers = birds.select(pl.col("bill", "depth", "mass").cast(float))
    model = KMeans(3, standardize=True, random_state=0).fit(numbers)
    model.save("model.json")
    numbers.write_csv("birds.csv")
    found = command("explain", "model.json", "birds.csv", "--row", 301, "--json").json
    assert found["segment"]["cluster"] == model.labels_[-1]
    assert "All rows" in str(cluster(birds, 1).explain(0))
