import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kentroid

pytestmark = pytest.mark.filterwarnings("ignore::kentroid.FitWarning")


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    kind = rng.integers(0, 3, 200)
    frame = pd.DataFrame(
        {
            "=Yes!A1": rng.normal(30 + 15 * kind, 3).round(),
            "visits": rng.normal(20 - 5 * kind, 1).round(1),
            "plan": np.where(rng.random(200) < 0.3 * kind, "=paid()", "free"),
            "spend": rng.gamma(2, 50 + 100 * kind).round(2),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(kind * 300 + rng.integers(0, 99, 200), "D"),
            "diagnosis": rng.choice(["asthma", "eczema"], 200),
        }
    )
    frame.loc[:9, "visits"] = np.nan
    return frame


def sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def test_every_figure_follows_from_the_labelled_rows(people):
    result = kentroid.cluster(people, 3, outcome="spend", exclude="diagnosis")
    result.report("x.xlsx")
    book = sheets("x.xlsx")
    rows = pd.DataFrame(book["Rows"][1:], columns=book["Rows"][0])
    pd.testing.assert_frame_equal(
        rows, result.table().drop(columns="diagnosis").astype({"segment": str}), check_dtype=False
    )
    groups = rows.groupby("cluster")
    assert [row[:4] for row in book["Summary"][4:7]] == [
        (cluster, group["segment"].iloc[0], len(group), pytest.approx(len(group) / 200)) for cluster, group in groups
    ]
    assert book["Profiles"][3][3:] == result.names
    lines = {row[0]: row[2:] for row in book["Profiles"][4:] if row[1]}
    assert {"spend", "spend: share of the total", "=Yes!A1", "visits", "joined"} < lines.keys()
    for label, figures in lines.items():
        name, _, detail = label.partition(": ")
        parts = [rows[name], *(group[name] for _, group in groups)]
        if detail == "share of the total":
            assert figures == pytest.approx([part.sum() / rows[name].sum() for part in parts])
        elif name == "joined":
            assert all(
                abs(figure - part.mean()).total_seconds() < 1 for figure, part in zip(figures, parts, strict=True)
            )
        else:
            assert figures == pytest.approx([(part == detail if detail else part).mean() for part in parts])


def test_text_stays_text_and_an_excluded_column_is_absent(people):
    kentroid.cluster(people, 3, exclude="diagnosis").report("x.xlsx")
    with zipfile.ZipFile("x.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert not any("asthma" in xml or "<f>" in xml for xml in parts.values())
    charts = [xml for name, xml in parts.items() if "charts/chart" in name]
    assert len(charts) > 3
    assert {sheet for xml in charts for sheet in re.findall("<c:f>(.*?)!", xml)} == {"Summary", "Profiles"}


def test_rename_changes_the_names_and_nothing_else(command, people):
    names = kentroid.cluster(people, 3, exclude="diagnosis").names
    people.assign(segment=names[0]).to_csv("people.csv", index=False)
    command("fit", "people.csv", "-k", 3, "--exclude", "diagnosis", "--workbook", "-o", "out")
    before = sheets("out/segments.xlsx")
    assert before["Rows"][1][5] == names[0] == before["Summary"][4][1]
    command("rename", "out", "0=R&D <a>")
    after = sheets("out/segments.xlsx")
    for title, rows in before.items():
        for old, new in zip(rows, after[title], strict=True):
            kept = [5] if title == "Rows" else []
            assert list(new) == [
                "R&D <a>" if cell == names[0] and i not in kept else cell for i, cell in enumerate(old)
            ]
    pd.read_excel("out/segments.xlsx", "Rows").to_excel("out/segments.xlsx", engine="xlsxwriter")
    assert "another program" in command("rename", "out", "0=Other", status=2).err


def test_an_earlier_workbook_is_not_left_behind(command, people):
    people.to_csv("people.csv", index=False)
    command("fit", "people.csv", "-k", 3, "--workbook", "-o", "out")
    command("fit", "people.csv", "-k", 2, "-o", "out", "--force")
    assert not Path("out/segments.xlsx").exists()


def test_large_and_small_figures_can_be_read(people):
    people["revenue"] = people["spend"] * 2e9
    people["fee"] = (people["spend"] / 1000).round(3).astype(str) + "%"
    people["dose"] = people["spend"] * 1e-14
    kentroid.cluster(people, 3, outcome=["revenue", "fee", "dose"]).report("x.xlsx")
    sheet = openpyxl.load_workbook("x.xlsx")["Profiles"]
    overall = {row[0].value: row[2] for row in sheet.iter_rows(min_row=5)}
    assert sheet.column_dimensions["C"].width > len(f"{overall['revenue'].value:,.0f}")  # or it shows as ###
    assert (overall["fee"].number_format, overall["dose"].number_format) == ("0.0000%", "0.000E+00")
    with zipfile.ZipFile("x.xlsx") as archive:
        assert "0.00,,,&quot;bn&quot;" in archive.read("xl/charts/chart2.xml").decode()


@pytest.mark.parametrize(
    ("written", "value", "code"),
    [
        ("2,239", 2239, "#,##0"),
        ("$1,200.50", 1200.5, '"$"#,##0.00'),
        ("-$7", -7, '"$"0'),
        ("1.234,5 €", 1234.5, '#,##0.0" €"'),
        ("58.1%", 0.581, "0.0%"),
        ("12,34,567", 1234567, "#,##0"),
        ("5+", "5+", "General"),
        ("007", "007", "General"),
    ],
)
def test_a_formatted_number_is_a_number_that_looks_the_same(tmp_path, written, value, code):
    lines = [f"{written if row == 0 else row % 17};{row % 5 * 10 + row % 3}" for row in range(60)]
    (tmp_path / "in.csv").write_text("\n".join(["amount;visits", *lines]), encoding="utf-8")
    decimal = "," if "€" in written else "."
    kentroid.cluster(tmp_path / "in.csv", k=2, decimal=decimal).report(tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx")["Rows"]["A2"]
    assert (cell.value, cell.number_format) == (value, code)
