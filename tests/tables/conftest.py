import gc
import json
import signal
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from kentroid.cli.main import main
from kentroid.tables import reading
from kentroid.tables import table as table_module
from kentroid.tables.plan import Wishes, make_plan
from kentroid.tables.reading import Reading
from kentroid.tables.table import Table


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_pieces(monkeypatch):
    """Makes a small table take the road of a large one."""
    monkeypatch.setattr(reading, "PIECE_CELLS", 300)
    monkeypatch.setattr(reading, "PIECE_CHARACTERS", 1500)
    monkeypatch.setattr(table_module, "_KEPT_CELLS", 0)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command in this process, and checks its exit status."""
    for module, name in ((signal, "signal"), (gc, "freeze"), (gc, "set_threshold")):
        monkeypatch.setattr(module, name, lambda *_: None)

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

    def run(data, wishes=None, **options):
        if isinstance(data, str | bytes):
            (tmp_path / "given.csv").write_bytes(data.encode() if isinstance(data, str) else data)
            data = tmp_path / "given.csv"
        table = Table(data, Reading(**options))
        found = make_plan(table, wishes or Wishes(), table.pieces()).to_json()
        columns = {column["name"]: column for column in found["columns"]}
        used = [name for name, column in columns.items() if column["used"]]
        return SimpleNamespace(rows=found["rows"], columns=columns, used=used, notes=" ".join(found["notes"]))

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
