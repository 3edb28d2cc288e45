"""What a report, a summary and a model give away."""

from pathlib import Path

import polars as pl
import pytest

from kentroid import FitWarning, cluster


@pytest.fixture
def patients(birds, kinds):
    table = birds.with_columns(
        person=pl.Series([f"Zed{i}son" for i in range(300)]),
        mail=pl.Series([f"zed{i % 4}@example.org" for i in range(300)]),
        plan=pl.Series([f"Zed{i} told us" if i % 50 == 0 else "basic" if i % 2 else "full" for i in range(300)]),
        diagnosis=pl.Series([["Zedosis", "Zeditis", "Zedemia"][kind] for kind in kinds]),
        dose=pl.Series([77_123.25 + kind for kind in kinds]),
        mass=pl.Series(["ask Zed", "900000 says Zed", *map(str, birds["mass"][2:])]),
    )
    Path("patients.csv").write_text("Made for Zed\n\n" + table.write_csv())


def test_no_free_text_and_nothing_excluded_leaves_in_the_report_or_the_model(command, patients):
    printed = command("fit", "patients.csv", "-k", 3, "-o", "out", "--exclude", "diagnosis,dose").out
    for name in ("report.html", "model.json"):
        text = Path("out", name).read_text(encoding="utf-8").lower()
        assert "tern" in text
        assert not [
            secret for secret in ("zed0", "zed1", " zed", "zedo", "zedi", "zede", "77,12", "77123") if secret in text
        ]
    assert not [secret for secret in ("Zedosis", "Zeditis", "77,12") if secret in printed]
    assert "77123" not in command("inspect", "patients.csv", "--exclude", "dose", "--json").out
    assert pl.read_csv("out/clustered.csv")["diagnosis"][0] == "Zedosis"


def test_a_rows_date_is_shown_only_if_it_is_clustered_on(shoppers):
    assert "Joined" not in cluster(shoppers(100), 2).findings.row_columns
    assert "Joined" in cluster(shoppers(100), 2, ["Age", "Joined"]).findings.row_columns


def test_the_id_column_names_the_rows(patients):
    with pytest.warns(FitWarning):
        findings = cluster("patients.csv", 3, id="person").findings
    assert findings.row_columns[0] == "person"
    assert (findings.outliers[0].number, findings.outliers[0].cells[0]) == (5, "Zed1son")


def test_one_record_is_printed_in_each_interface(command, birds):
    birds[[3, 9], "depth"] = -999
    birds.write_csv("birds.csv")
    message = "Took -999 for a missing value in 2 cells of 'depth'. To keep it as a number, use "
    with pytest.warns(FitWarning, match=r"missing=\[\]"):
        assert message + "missing=[]." in cluster("birds.csv", 3).notes
    ended = command("fit", "birds.csv", "-k", 3, "-o", "out", "--json")
    assert message + "--missing none." in ended.json["notes"]
    assert [d["count"] for d in ended.json["decisions"] if d["code"] == "missing_code"] == [2]
    assert "Warning" not in ended.err
    assert "<code>--missing none</code>" in Path("out/report.html").read_text(encoding="utf-8")
