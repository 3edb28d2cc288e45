import csv
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from kentroid.engine import RowStore
from kentroid.segments.result import Result

FILES = ["clustered.csv", "model.json", "report.html"]


def cells(path, **dialect):
    with open(path, newline="", encoding=dialect.pop("encoding", "utf-8")) as file:
        return list(csv.reader(file, **dialect))


@pytest.fixture
def fit(command, birds):
    birds.write_csv("birds.csv")
    return lambda *arguments, file="birds.csv", **status: command(
        "fit", file, "-k", 3, "-o", "out", *arguments, **status
    )


def test_the_demo_does_the_whole_job(command):
    assert "4 segments in 800 rows" in command("demo", "-o", "out").out
    assert sorted(path.name for path in Path("out").iterdir()) == FILES


def test_the_json_of_a_fit(fit, command, birds):
    found = fit("--json").json
    assert (found["rows"], found["k"], found["sizes"], found["converged"]) == (300, 3, [150, 100, 50], True)
    assert found["centers"][2] == pytest.approx([1, 0, 0, *birds[250:, 2:].mean().row(0)])
    assert found["files"] == [str(Path("out", name)) for name in FILES]
    assert found["columns"] == command("inspect", "birds.csv", "--json").json["columns"]
    assert found["inertia"] == pytest.approx((pl.read_csv("out/clustered.csv")["distance"] ** 2).sum())


def test_inspect_shows_each_decision(fit, command):
    lines = [
        " ".join(line.split()) for line in command("inspect", "birds.csv", "--exclude", "bill,depth").out.splitlines()
    ]
    assert "tag number 0 150 no: a row number" in lines
    assert [line.split()[0] for line in lines if line.endswith("yes")] == ["kind", "mass"]


def test_the_output_keeps_every_cell(fit, birds, kinds, small_batches):
    notes = ['say "hi"', "a;b", "two\nlines", " padded ", "", "Zoë", "-5", "NA", "1e3", "+4,5"] * 30
    birds = birds.with_columns(cluster=pl.Series(notes), trend=-pl.col("bill"))
    text = birds.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    Path("given.csv").write_bytes(text.encode("cp1252"))
    fit(file="given.csv")
    given, written = (cells(path, delimiter=";", encoding="cp1252") for path in ("given.csv", "out/clustered.csv"))
    assert [row[:-5] for row in written] == given
    assert written[0][-5:] == ["cluster_2", "distance", "outlier", "segment", "confidence"]
    assert [int(row[-5]) for row in written[1:]] == kinds.tolist()


def test_a_row_with_no_usable_value_has_empty_cells(fit):
    with open("birds.csv", "a") as file:
        file.write("0301,NA,NA,NA,NA\n0302,wren,38,18,3600\n")
    fit()
    assert cells("out/clustered.csv")[-2] == ["0301", "NA", "NA", "NA", "NA", "", "", "", "", ""]


@pytest.mark.parametrize("formula", ["=1+1", "@SUM(A1)", "+A1", "-2+3*A1", "\t=A1"])
def test_a_formula_stays_text(fit, command, birds, formula):
    birds[0, "kind"] = formula
    birds.rename({"tag": "=tag"}).write_csv("birds.csv")
    fit()
    written = cells("out/clustered.csv")
    assert (written[0][0], written[1][1]) == ("'=tag", "'" + formula)
    command("predict", "out/model.json", "birds.csv", "-o", "new.xlsx")
    sheet = openpyxl.load_workbook("new.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[2][:3]] == [
        ("0001", "s"),
        (formula, "s"),
        (birds[0, "bill"], "n"),
    ]


def test_a_workbook_comes_back_as_one(fit, birds, kinds):
    book = openpyxl.Workbook()
    rows = [(*birds.columns, "seen", "ringed"), *((*row, datetime(2020, 1, 2, 3, 4), True) for row in birds.rows())]
    for row in rows:
        book.active.append(row)
    book.save("birds.xlsx")
    fit(file="birds.xlsx")
    written = list(openpyxl.load_workbook("out/clustered.xlsx").active.values)
    assert [row[:-5] for row in written] == rows
    assert [row[-5] for row in written[1:]] == kinds.tolist()


def test_parquet_and_json_lines_come_back_as_they_were(fit, birds, kinds, small_batches):
    birds = birds.with_columns(
        pl.col("kind").cast(pl.Categorical), pl.col("bill").cast(pl.Float32), more=pl.struct("tag")
    )
    birds.write_parquet("birds.parquet")
    fit(file="birds.parquet")
    written = pl.read_parquet("out/clustered.parquet")
    assert written[birds.columns].equals(birds)
    assert written["cluster"].to_list() == kinds.tolist()
    birds.write_ndjson("birds.jsonl")
    fit("--force", file="birds.jsonl")
    given, written = (
        list(map(json.loads, Path(name).read_text().splitlines())) for name in ("birds.jsonl", "out/clustered.jsonl")
    )
    assert [{key: row[key] for key in birds.columns} for row in written] == given
    assert [row["cluster"] for row in written] == kinds.tolist()


@pytest.mark.parametrize(("name", "dtype"), [("vectors.npy", np.uint8), ("vectors.parquet", np.float32)])
def test_vectors_are_used_as_they_are(fit, command, kinds, small_batches, name, dtype):
    X = (np.random.default_rng(0).random((300, 70)) * 5 + np.eye(70)[kinds] * 100).astype(dtype)
    np.save("vectors.npy", X)
    pl.DataFrame({"length": np.arange(300.0) ** 2, "embedding": X}).write_parquet("vectors.parquet")
    found = fit("--json", file=name).json
    means = np.array([X[kinds == i].mean(axis=0, dtype=float) for i in range(3)])
    np.testing.assert_allclose(found["centers"], means)
    assert found["inertia"] == pytest.approx(np.square(X - means[kinds]).sum(), rel=1e-5)
    assert command("predict", "out/model.json", "vectors.npy", "-o", "new.csv", "--json").json["sizes"] == [
        150,
        100,
        50,
    ]


@pytest.mark.parametrize("options", [(), ("--weights", "depth"), ("--trim", "0.05")])
def test_a_streamed_fit_gives_the_answer_of_one_in_memory(fit, small_batches, options, monkeypatch):
    whole = fit("--json", *options).json
    expected = pl.read_csv("out/clustered.csv")
    stored, append = [], RowStore.append
    monkeypatch.setattr(RowStore, "append", lambda store, X, *rest: stored.append(len(X)) or append(store, X, *rest))
    assert fit("--json", "--force", "--memory", "10kB", *options).json["inertia"] == pytest.approx(whole["inertia"])
    assert sum(stored) == 300
    assert pl.read_csv("out/clustered.csv").drop("distance").equals(expected.drop("distance"))


def test_a_fit_on_a_scheduler(fit, kinds):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        fit("--scheduler", cluster.scheduler_address, "--effort", "plain", "--n-init", 2)
        assert cluster.scheduler.transition_counter > 0
    assert pl.read_csv("out/clustered.csv")["cluster"].to_list() == kinds.tolist()


def test_trimmed_rows_are_the_outliers(fit):
    found = fit("--trim", "0.05", "--json").json
    written = pl.read_csv("out/clustered.csv")
    assert written.sort("distance")["outlier"].to_list() == [False] * 285 + [True] * 15
    assert found["centers"][0][3:] == pytest.approx(written.filter(cluster=0, outlier=False)[:, 2:5].mean().row(0))


def test_size_limits_hold_also_with_a_wild_row(fit, birds):
    birds[0, "mass"] *= 100
    birds.write_csv("birds.csv")
    assert fit("--size-max", 100, "--json").json["sizes"] == [100, 100, 100]
    assert pl.read_csv("out/clustered.csv")["outlier"][0]


def test_predict_warns_of_another_unit(fit, command, birds):
    fit()
    birds.with_columns(pl.col("mass") / 1000).write_csv("new.csv")
    assert "'mass' lie far outside" in command("predict", "out/model.json", "new.csv", "-o", "new.parquet").err
    assert pl.read_parquet("new.parquet")["outlier"].all()


def test_earlier_results_need_force_and_inputs_are_never_replaced(fit, command):
    fit()
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert "--force" in fit(status=2).err
    assert "is an input" in fit("--force", file="out/clustered.csv", status=2).err
    for output in ("birds.csv", "out/../out/model.json"):
        assert "is an input" in command("predict", "out/model.json", "birds.csv", "-o", output, "--force", status=2).err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    fit("--force", "--no-report")
    assert sorted(path.name for path in Path("out").iterdir()) == FILES[:2]


def test_an_input_that_changes_leaves_no_result(fit, small_batches, monkeypatch):
    write = Result.write

    def grow_and_write(*arguments, **options):
        with open("birds.csv", "a") as file:
            file.write("0301,wren,38,18,3600\n")
        return write(*arguments, **options)

    monkeypatch.setattr(Result, "write", grow_and_write)
    assert "changed while it was being read" in fit(status=2).err
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", "0"], "-k must be"),
        (["-k", "301"], "300 usable rows"),
        (["--scale", "log"], "--scale zscore"),
        (["--columns", "beak"], "no such column"),
        (["--exclude", "kind,bill,depth,mass"], "no column to cluster on"),
        (["--memory", "10kB", "--size-max", "200"], "all the rows in memory"),
        (["--memory", "4"], "with its unit"),
        (["--effort", "some"], "effort"),
        (["--size-min", "few"], "--size-min must be"),
        (["--missing", "x"], "--missing=-999,-1"),
        (["--column-weights", "bill"], "as in Spend=2"),
        (["--id", "tag", "--exclude", "tag"], "is excluded"),
        (["--encoding", "rune"], "not known"),
        (["absent.csv"], "Cannot read absent.csv"),
        (["-o", "birds.csv"], "birds.csv"),
    ],
)
def test_a_mistake_gets_a_short_message(fit, arguments, message):
    ended = fit(*arguments, "--json", status=2)
    assert message in ended.err
    assert not ended.out
