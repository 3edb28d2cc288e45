import json
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from kentroid.cli.main import main
from kentroid.io import ReadOptions, Table, input_file, reader
from kentroid.parsing import sampling
from kentroid.parsing import table as parsed_table
from kentroid.parsing.table import ParsedTable
from kentroid.preprocessing.options import ColumnOptions
from kentroid.preprocessing.plan import Plan


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    """Makes a small table take the path of a large one."""
    monkeypatch.setattr(reader, "BATCH_CELLS", 300)
    monkeypatch.setattr(reader, "BATCH_BYTES", 1500)
    monkeypatch.setattr(input_file, "SNAPSHOT_BYTES", 0)
    monkeypatch.setattr(parsed_table, "MAX_CACHE_BYTES", 3000)


@pytest.fixture
def small_sample(monkeypatch, small_batches):
    monkeypatch.setattr(sampling, "MAX_ROWS", 500)


@pytest.fixture(params=["one batch", "many batches"])
def any_size(request):
    if request.param == "many batches":
        request.getfixturevalue("small_batches")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command in this process, and checks its exit status."""
    for name in ("signal.signal", "gc.freeze", "kentroid.cli.main.tune_process"):
        monkeypatch.setattr(name, lambda *_: None)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["kentroid", *map(str, arguments)])
        with warnings.catch_warnings(action="always"), pytest.raises(SystemExit) as end:
            main()
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in arguments and out else None)

    return run


@pytest.fixture
def inspect(tmp_path):
    """What `kentroid inspect --json` says of a file's content, a path or a frame; with the columns by name."""

    def run(data, **options):
        if isinstance(data, str | bytes):
            (tmp_path / "given.csv").write_bytes(data.encode() if isinstance(data, str) else data)
            data = tmp_path / "given.csv"
        reading = {name: options.pop(name) for name in list(options) if hasattr(ReadOptions, name)}
        table = Table(data, ReadOptions(**reading))
        found = Plan(ParsedTable(table), ColumnOptions.resolve(table, **options)).to_json()
        columns = {column["name"]: column for column in found["columns"]}
        return SimpleNamespace(
            rows=found["rows"],
            columns=columns,
            used=[name for name, column in columns.items() if column["used"]],
            means={name: column["mean"] for name, column in columns.items()},
            notes=" ".join(found["notes"]),
            decisions={decision["code"]: decision for decision in found["decisions"]},
        )

    return run


@pytest.fixture
def birds():
    """Three kinds, of 150, 100 and 50 rows, measured on very different scales."""
    random, kind = np.random.default_rng(1), np.repeat([0, 1, 2], [150, 100, 50])
    means = np.array([[38, 18, 3600], [47, 14, 5100], [52, 19, 3700]])
    bill, depth, mass = random.normal(means[kind], [1.6, 0.6, 250]).T
    return pl.DataFrame(
        {
            "tag": [f"{i:04}" for i in range(1, 301)],
            "kind": np.array(["wren", "tern", "gull"])[kind],
            "bill": bill.round(1),
            "depth": depth.round(1),
            "mass": mass.round().astype(int),
        }
    )


@pytest.fixture
def kinds():
    return np.repeat([0, 1, 2], [150, 100, 50])


@pytest.fixture
def shoppers():
    """A function that makes a table with every kind of column. `kind` holds its three true groups."""

    def make(rows=900, seed=0):
        random = np.random.default_rng(seed)
        kind = random.choice(3, rows, p=[0.5, 0.3, 0.2])
        answers = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
        age = random.normal(np.array([28, 45, 63])[kind], 4).round()
        age[random.random(rows) < 0.05] = np.nan
        return pl.DataFrame(
            {
                "Customer": [f"C{number}" for number in range(rows)],
                "Age": pl.Series(age, nan_to_null=True),
                "Visits": random.normal(np.array([40, 12, 25])[kind], 3).round(1),
                "Member": np.where(random.random(rows) < np.array([0.1, 0.5, 0.9])[kind], "Yes", "No"),
                "Channel": np.array(["web", "shop", "phone"])[(kind + (random.random(rows) < 0.3)) % 3],
                "Likes offers": answers[np.clip(np.array([4, 2, 0])[kind] + random.integers(-1, 2, rows), 0, 4)],
                "Joined": np.datetime64("2020-01-01") + 300 * kind + random.integers(0, 200, rows),
                "Spend": random.gamma(4, np.array([20, 60, 200])[kind]).round(2),
                "Churn": np.where(random.random(rows) < np.array([0.4, 0.1, 0.03])[kind], "Yes", "No"),
                "Weight": random.uniform(0.5, 3, rows).round(2),
                "kind": kind,
            }
        )

    return make
