"""Automatic names, and the user's own."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid import InputError, cluster, load
from kentroid.explaining.naming import phrase_headings

AWKWARD = '=Big <b>"spenders"</b>, & Zoë; \\1'


def groups(means, headings, sizes=None, noise=1.0):
    sizes = sizes or [100 - 10 * place for place in range(len(means))]
    values = np.repeat(means, sizes, axis=0) + np.random.default_rng(0).normal(0, noise, (sum(sizes), len(headings)))
    return pl.DataFrame(values, schema=headings, orient="row")


def phrases(result):
    return [set(name.lower().split(", ")) for name in result.names]


def test_a_name_tells_a_segment_from_its_neighbour():
    """Segments 1 and 2 stand out most in the first three columns, where they are alike."""
    table = groups([[20, 20, 20, 50], [80, 80, 80, 40], [80, 80, 80, 60]], ["height", "width", "depth", "price"])
    found = phrases(cluster(table, 3, scale="none"))
    assert "low price" in found[1]
    assert "high price" in found[2]


def test_a_large_segment_is_named_against_the_rest():
    assert cluster(groups([[10], [30]], ["spend"], sizes=[950, 50]), 2).names == ("Low spend", "Very high spend")


def test_a_bracket_stays_only_where_it_tells_columns_apart():
    table = groups([[20, 80, 20], [80, 20, 80]], ["Sales (2023)", "Sales (2024)", "Cost (k$)"])
    assert phrases(cluster(table[:, :2], 2))[0] == {"low sales (2023)", "high sales (2024)"}
    assert phrases(cluster(table[:, 1:], 2))[0] == {"high sales", "low cost"}


def test_long_questions_keep_the_words_that_differ():
    asked = [f"From one to ten, how pleased are you with the {topic} at our shops?" for topic in ("music", "lighting")]
    assert phrases(cluster(groups([[2, 8], [8, 2]], asked, noise=0.5), 2))[0] == {
        "pleased … music: low",
        "pleased … lighting: high",
    }


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["How", "much", "(kg)", "a_b", "a", "Price?", "x" * 30]), min_size=1)))
def test_short_headings_stay_distinct(words):
    headings = list({" ".join(heading) for heading in words})
    short = phrase_headings(headings, 20)
    assert len(set(short.values())) == len(headings)
    assert all(short.values())


def test_regions_are_named_by_the_compass_also_across_the_date_line():
    places = groups([[-10, 176], [-10, 184], [-20, 176], [-20, 184]], ["lat", "lon"], noise=0.3)
    places = places.with_columns(lon=(pl.col("lon") + 180) % 360 - 180)
    assert cluster(places, 4).names == ("North-west", "North-east", "South-west", "South-east")


def test_answers_are_named_in_their_own_words(shoppers):
    names = cluster(shoppers(), 2, ["Member"]).names
    assert names == ("Member: no", "Member: yes")
    assert all("Likes offers: " in name for name in cluster(shoppers(), 3, ["Likes offers"]).names)


def test_rename_gives_another_result(birds):
    result = cluster(birds, 3)
    automatic = result.findings.segments[0].name
    renamed = result.rename({0: "Wrens"}).rename({result.names[2]: "Gulls"})
    assert renamed.names == ("Wrens", result.names[1], "Gulls")
    assert result.names[0] == result.findings.segments[0].name == automatic
    assert renamed.table()["segment"][0] == renamed.summary()["name"][0] == renamed.findings.segments[0].name == "Wrens"
    renamed.save("model.json")
    assert load("model.json").rename({1: "Terns"}).names == ("Wrens", "Terns", "Gulls")


@pytest.mark.parametrize(
    ("names", "message"),
    [({3: "a"}, "no segment '3'"), ({0: " "}, "must be text"), ({0: "a", 1: "a"}, "Two segments"), (["a"], "all 3")],
)
def test_a_bad_name_is_refused(birds, names, message):
    with pytest.raises(InputError, match=message):
        cluster(birds, 3).rename(names)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_command_gives_the_files_that_a_renamed_result_writes(command, birds, suffix):
    birds = birds.with_columns(segment=pl.lit("mine"))
    file = f"birds.{suffix}"
    getattr(birds, f"write_{suffix.replace('jsonl', 'ndjson')}")(file)
    command("fit", file, "-k", 3, "-o", "out")
    command("rename", "out", "0=First", "2=Third")
    assert command("rename", "out", f"First={AWKWARD}", "--json").json["names"][::2] == [AWKWARD, "Third"]
    expected = cluster(file, 3).rename({0: AWKWARD, 2: "Third"}).write("expected", interface="command")
    table, model, report = (Path("out", path.name) for path in expected)
    read = getattr(pl, f"read_{suffix.replace('jsonl', 'ndjson')}")
    assert read(table).equals(read(expected[0]))
    assert json.loads(model.read_bytes()) == json.loads(expected[1].read_bytes())
    lines = [line for line in expected[2].read_text(encoding="utf-8").splitlines() if "data-name" in line]
    assert [line for line in report.read_text(encoding="utf-8").splitlines() if "data-name" in line] == lines


def test_a_rename_that_fails_changes_nothing(command, birds):
    birds.write_csv("birds.csv")
    command("fit", "birds.csv", "-k", 3, "-o", "out")
    Path("out/report.html").write_text("<p>Another page</p>")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert "not of the same fit" in command("rename", "out", "0=Wrens", status=2).err
    assert "in quotes" in command("rename", "out", "0=Big", "birds", status=2).err
    assert "holds no model.json" in command("rename", "elsewhere", "0=Wrens", status=2).err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize(("cells", "said"), [(("Female", "Male"), "Female"), ((0, 1), "0"), ((None, "x"), "no")])
def test_a_card_speaks_of_the_category_that_its_segment_has(cells, said):
    table = pl.DataFrame({"Genre": [cells[0]] * 60 + [cells[1]] * 40, "Age": np.arange(100) % 7 / 7})
    first, _ = cluster(table, 2, column_weights={"Age": 0.1}).findings.segments
    assert first.traits == (f"Genre is {said} in 100% of its rows, against 60% overall",)
    assert first.difference == f"Genre: {said} (100% against 0%)"


def test_a_rare_third_value_counts_for_neither_of_two_categories():
    genre = ["Female"] * 58 + ["Other"] * 2 + ["Male"] * 40
    table = pl.DataFrame({"Genre": genre, "Age": 30.5 * (np.arange(100) >= 60) + np.arange(100) % 7})
    first, _ = cluster(table, 2, columns=["Age"]).findings.segments
    assert first.descriptions == ("Genre is Female in 97% of its rows, against 58% overall",)
    assert cluster(table, 2, outcome="Genre").summary()["Genre: Female"][0] == pytest.approx(58 / 60)


def test_a_segment_differs_from_its_neighbour_by_a_category_of_its_own(birds):
    segments = cluster(birds, 3, columns=["kind"]).findings.segments
    assert [s.difference for s in segments] == [f"kind: {kind} (100% against 0%)" for kind in ("wren", "tern", "gull")]
