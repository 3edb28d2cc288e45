from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from kentroid.io import ReadOptions, Table, input_file, reader, write_table


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_batches(monkeypatch):
    """Makes a small table take the path of a large one."""
    monkeypatch.setattr(reader, "BATCH_CELLS", 40)
    monkeypatch.setattr(reader, "BATCH_BYTES", 150)
    monkeypatch.setattr(input_file, "SNAPSHOT_BYTES", 0)


@pytest.fixture(params=["one batch", "many batches"])
def any_size(request):
    if request.param == "many batches":
        request.getfixturevalue("small_batches")


@pytest.fixture(scope="session")
def read():
    """Reads a file's content, a `Path` or an object in one pass."""

    def run(data, name="given.csv", **options):
        if isinstance(data, str | bytes):
            Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
            data = name
        table = Table(data, ReadOptions(**options))
        batches = list(table.batches())
        cells = pl.concat([batch.cells for batch in batches], how="vertical_relaxed")
        return SimpleNamespace(
            table=table,
            columns=table.columns,
            cells=cells,
            rows=cells.rows(),
            lines=[line for batch in batches for line in batch.lines.tolist()],
            decisions={decision.code: decision for decision in table.decisions},
        )

    return run


@pytest.fixture(scope="session")
def labels():
    """An added column for each batch: every row's position."""
    return lambda table: (
        pl.DataFrame({"cluster": range(batch.start, batch.start + len(batch))}) for batch in table.batches([])
    )


@pytest.fixture(scope="session")
def write(labels):
    return lambda table, name, **options: write_table(name, table, labels(table), **options)
