"""Every figure that the report prints is worked out again, with pandas, from the labelled table beside it."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from kentroid import cluster

pytestmark = pytest.mark.filterwarnings("ignore::kentroid.decisions.DataWarning")
STEPS = {"Strongly disagree": 1, "Disagree": 2, "Neutral": 3, "Agree": 4, "Strongly agree": 5}
OUTCOMES = ["Churn", "Spend"]
TYPO = 7


def page(path="out/report.html"):
    main = re.search("<main>.*</main>", Path(path).read_text(encoding="utf-8"), re.DOTALL)[0]
    return ElementTree.fromstring(main.replace("&nbsp;", " "))


def text(element):
    return " ".join("".join(element.itertext()).split())


def section(report, name):
    return report.find(f".//section[@id='{name}']")


def table_rows(element):
    return [[text(cell) for cell in row] for row in element.iter("tr")]


def assert_shows(printed, value):
    """That the text is the value, rounded to the digits that it has."""
    printed = printed.rstrip(" ▲▼").removesuffix(" of 5").replace(",", "")
    if re.fullmatch(r"\d{4}-\d\d-\d\d", printed):
        assert abs((pd.Timestamp(printed) - pd.Timestamp(0)).days - value) <= 0.5
        return
    if printed.endswith("%"):
        printed, value = printed[:-1], 100 * value
    if printed[0] in "<>":
        assert 0 < value < float(printed[1:]) if printed[0] == "<" else float(printed[1:]) < value < 100
        return
    assert abs(float(printed) - value) <= 0.5001 * 10.0 ** -len(printed.partition(".")[2]), (printed, value)


class Labelled:
    def __init__(self, weighted):
        self.rows = pd.read_csv("out/clustered.csv")
        self.weights = self.rows["Weight"] if weighted else pd.Series(1.0, self.rows.index)

    def values(self, label):
        column, _, category = label.partition(": ")
        cells = self.rows[column]
        if category:
            return (cells == category).astype(float)
        if column == "Joined":
            return (pd.to_datetime(cells) - pd.Timestamp(0)).dt.days
        return cells.map(STEPS) if column == "Likes offers" else cells

    def average(self, label, segment=None):
        values = self.values(label)
        rows = values.notna() & ((self.rows.index != TYPO) | (label.partition(":")[0] in OUTCOMES))
        if segment is not None:
            rows &= self.rows["cluster"] == segment
        return np.average(values[rows], weights=self.weights[rows])

    def share_of_total(self, label, segment):
        weighted = self.values(label) * self.weights
        return weighted[self.rows["cluster"] == segment].sum() / weighted.sum()


@pytest.fixture(params=["plain", "weighted", "larger than its sample"])
def fitted(request, command, shoppers):
    if request.param == "larger than its sample":
        request.getfixturevalue("small_sample")
    table = shoppers().drop("kind")
    table[TYPO, "Visits"] = 40_000
    weighted = request.param == "weighted"
    table.write_csv("shoppers.csv")
    options = ["--weights" if weighted else "--exclude", "Weight", "--id", "Customer", "--outcome", ",".join(OUTCOMES)]
    command("fit", "shoppers.csv", "-k", 3, "-o", "out", *options)
    return page(), Labelled(weighted)


def test_every_figure_follows_from_the_labelled_table(fitted):
    report, table = fitted
    check_overview(report, table)
    for segment, card in enumerate(report.iter("article")):
        check_card(card, segment, table)
    check_profiles(report, table)
    check_rows(report, table)
    assert text(report.find(".//*[@id='missing']")).endswith(f": {table.rows['Age'].isna().sum()} in Age.")
    assert "Left out, except from the outcomes: 1 row with" in text(section(report, "profiles"))


def check_overview(report, table):
    assert text(report.find(".//h1")) == "3 segments in 900 rows"
    bars = [
        [float(part.get("style").split()[1][:-1]) / 1000 for part in bar]
        for bar in report.iterfind(".//*[@class='bar']")
    ]
    totals = [[table.share_of_total(label, segment) for segment in range(3)] for label in ("Churn: Yes", "Spend")]
    np.testing.assert_allclose(bars, [np.bincount(table.rows["cluster"]) / 900, *totals], atol=1e-4)


def check_card(card, segment, table):
    members = table.rows["cluster"] == segment
    assert set(table.rows["segment"][members]) == {text(card.find("h3"))}
    assert f" {members.sum()} rows" in text(card.find("p"))
    size, churn, spend = map(text, card.find("*[@class='headlines']"))
    assert_shows(size.split()[0], members.mean())
    if by_weight := re.search(r"(\d+%) by weight", size):
        assert_shows(by_weight[1], table.weights[members].sum() / table.weights.sum())
    rate, overall = re.fullmatch(r"(\S+) Churn: Yes against (\S+) overall", churn).groups()
    assert_shows(rate, table.average("Churn: Yes", segment))
    assert_shows(overall, table.average("Churn: Yes"))
    share, mean, overall = re.fullmatch(r"(\S+) of all Spend average (\S+), against (\S+) overall", spend).groups()
    assert_shows(share, table.share_of_total("Spend", segment))
    assert_shows(mean, table.average("Spend", segment))
    assert_shows(overall, table.average("Spend"))

    traits = list(map(text, card.iter("li")))
    assert len(traits) >= 2
    for trait in traits:
        if found := re.fullmatch(r"(.+) is (.+) in (\S+) of its rows, against (\S+) overall", trait):
            label, word = f"{found[1]}: {found[2]}", ""
        else:
            found = re.fullmatch(r"(.+?)(?: is (.+))?: average (.+), against (.+) overall", trait)
            label, word = found[1], found[2] or ""
        assert_shows(found[3], table.average(label, segment))
        assert_shows(found[4], table.average(label))
        if word.endswith(("high", "late", "low", "early")):
            assert (table.average(label, segment) > table.average(label)) == word.endswith(("high", "late"))
    last = re.fullmatch(r"Most like segment (\d)\. Differs most in (.+) \((.+) against (.+)\)\.", text(card[-1]))
    assert_shows(last[3], table.average(last[2], segment))
    assert_shows(last[4], table.average(last[2], int(last[1])))


def check_profiles(report, table):
    _, sizes, *lines = (row for row in table_rows(section(report, "profiles")) if len(row) > 1)
    assert sizes == ["Rows", "900", *map(str, np.bincount(table.rows["cluster"]))]
    labels = {"Age", "Visits", "Member: Yes", "Channel: web", "Likes offers", "Joined", "Spend: share of the total"}
    assert labels < {line[0] for line in lines}
    for label, overall, *cells in lines:
        is_total = label.endswith("share of the total")
        assert_shows(overall, 1 if is_total else table.average(label))
        for segment, cell in enumerate(cells):
            assert_shows(cell, table.share_of_total("Spend", segment) if is_total else table.average(label, segment))
            if cell[-1] in "▲▼":
                assert (table.average(label, segment) > table.average(label)) == (cell[-1] == "▲")


def check_rows(report, table):
    outliers = section(report, "outliers")
    assert text(outliers.find("p")).startswith(f"{table.rows['outlier'].sum()} row")
    assert table_rows(outliers)[1][1] == str(TYPO + 2)
    for heading, *lines in map(table_rows, (section(report, "examples"), outliers)):
        assert lines
        for line in lines:
            shown = dict(zip(heading, line, strict=True))
            row = table.rows.loc[int(shown.pop("Row")) - 2]  # the header is row 1
            assert int(shown.pop("Segment")) == row["cluster"]
            assert_shows(shown.pop("Distance"), row["distance"])
            if found := re.match(r"(.+) is .+, against an average of (.+) in", shown.pop("What stands out", "")):
                assert_shows(found[2], table.average(found[1], row["cluster"]))
            for column, cell in shown.items():
                assert cell == (row[column] if isinstance(row[column], str) else f"{row[column]:g}".replace("nan", ""))


def test_say_explained_and_the_other_numbers_of_segments(command, birds):
    birds.select("bill", "depth", "mass").write_csv("birds.csv")
    command("fit", "birds.csv", "-k", "2-4", "--scale", "zscore", "-o", "out")
    rows = pd.read_csv("out/clustered.csv")
    scores = (rows.iloc[:, :3] - rows.iloc[:, :3].mean()) / rows.iloc[:, :3].std(ddof=0)

    def between(labels):
        return (scores.groupby(labels).transform("mean") ** 2).mean()

    report = page()
    for column, share, _ in table_rows(section(report, "say")):
        assert_shows(share, between(rows["cluster"])[column] / between(rows["cluster"]).sum())
    assert_shows(text(section(report, "tests").findall(".//dd/b")[-1]), between(rows["cluster"]).mean())
    panels = list(report.find(".//*[@class='alternatives']"))
    assert [text(panel.find("h3")) for panel in panels] == ["2 segments", "3 segments", "4 segments"]
    for k, panel in enumerate(panels, 2):
        other = cluster("birds.csv", k, scale="zscore")
        assert_shows(re.search(r"(\d+%) explained", text(panel))[1], between(other.labels).mean())
        shares = dict(re.match(r"(.+) (\S+%) of rows", line).groups() for _, line in table_rows(panel))
        for name, size in zip(other.names, other.sizes, strict=True):
            assert_shows(shares[name], size / 300)


def test_what_rests_on_a_sample_says_so(command, shoppers, small_sample):
    shoppers().write_csv("shoppers.csv")
    command("fit", "shoppers.csv", "-k", 3, "-o", "out")
    for name in ("tests", "compare", "map"):
        assert "random sample of 500" in text(section(page(), name))


@pytest.mark.parametrize(
    ("options", "note"),
    [
        (["--scale", "zscore"], "to z-scores"),
        (["--weights", "depth"], "Weighted each row by 'depth'"),
        (["--trim", "0.05"], "Trimmed the farthest 5%"),
        (["--metric", "cosine"], "cosine distances"),
        (["--max-iter", "1", "--tol", "0", "--effort", "plain"], "stopped before it converged"),
        (["--size-max", "60"], "at most 60"),
    ],
)
def test_every_step_is_listed_and_no_option_is_on_the_first_page(command, birds, options, note):
    birds.write_csv("birds.csv")
    command("fit", "birds.csv", "-k", 7, "-o", "out", *options)
    assert note in text(section(page(), "decisions"))
    assert not re.search(r"--\w|-k\b", text(page().find("*[@id='overview']")))
