"""Memory and forks, each in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import kentroid

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")

# Prints how many MB the peak grows by while a file is read and written, after a small one has loaded the libraries.
ROUND_TRIP = """
import re, sys, polars as pl
from kentroid.io import Table, input_file, output_suffix, reader, write_table
reader.BATCH_BYTES, reader.BATCH_CELLS, input_file.SNAPSHOT_BYTES = 500_000, 100_000, 0
def peak_after(path):
    table = Table(path)
    lengths = [len(batch) for batch in table.batches(table.columns[:20])]
    write_table("out" + output_suffix(table), table, (pl.DataFrame({"cluster": range(n)}) for n in lengths))
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1000
before = peak_after(sys.argv[1])
print(peak_after(sys.argv[2]) - before)
"""

# Arrow's and Polars' allocators give freed pages back on a timer, so the peak would depend on how busy the machine is.
FREE_AT_ONCE = {"MIMALLOC_PURGE_DELAY": "0", "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"}


def run(program, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(kentroid.__file__).parents[1]), "POLARS_MAX_THREADS": "2"}
    environment |= FREE_AT_ONCE
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl", ".npy"])
def test_memory_does_not_grow_with_the_file(suffix):
    savers = {".csv": "write_csv", ".parquet": "write_parquet", ".jsonl": "write_ndjson"}
    n_rows = {".csv": 250_000, ".jsonl": 160_000}.get(suffix, 600_000)
    X = np.random.default_rng(0).random((n_rows, 20))
    for name, rows in [("small", X[:20_000]), ("large", X)]:
        if suffix == ".npy":
            np.save(name, rows)
        else:
            getattr(pl.DataFrame(rows), savers[suffix])(name + suffix)
    size = Path("large" + suffix).stat().st_size / 1e6
    assert size > 80
    assert int(run(ROUND_TRIP, "small" + suffix, "large" + suffix)) < 0.6 * size


def test_a_far_cell_costs_no_memory():
    book = openpyxl.Workbook()
    for row in [("a", "b"), *((i, i % 3) for i in range(30))]:
        book.active.append(row)
    book.save("small.xlsx")
    book.active["AZ1000000"] = "far"
    book.save("far.xlsx")
    assert int(run(ROUND_TRIP, "small.xlsx", "far.xlsx")) < 30


def test_varying_keys_cost_no_memory(read):
    for name, n_keys in [("small.jsonl", 10), ("varied.jsonl", 3000), ("too many.jsonl", 25_000)]:
        Path(name).write_text("".join(json.dumps({"x": i, f"key {i % n_keys}": 1}) + "\n" for i in range(25_000)))
    assert int(run(ROUND_TRIP, "small.jsonl", "varied.jsonl")) < 30
    with pytest.raises(kentroid.InputError, match="limit is 20,000"):
        read(Path("too many.jsonl"))


LIMITED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]) * 10**6, resource.RLIM_INFINITY))
from kentroid.io import Table
try:
    print(sum(batch.cells.height for batch in Table("given.csv").batches()))
except ValueError as error:
    print(error)
"""


@pytest.mark.skipif(os.cpu_count() > 8, reason="the libraries reserve memory for each core as they load")
@pytest.mark.parametrize(("megabytes", "printed"), [(1600, "25000"), (1100, "needs about 1.")])
def test_a_limit_on_address_space_is_met_or_named(megabytes, printed):
    pl.DataFrame(np.random.default_rng(0).random((25_000, 19))).write_csv("given.csv")
    assert printed in run(LIMITED, str(megabytes))


FORK = """
import multiprocessing, polars as pl
from kentroid.io import Table, process
def count(_):
    try:
        return Table("given.csv").count_rows()
    except ValueError as error:
        return str(error)
{}
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(count, [0]))
"""


@pytest.mark.parametrize(
    ("parent", "printed"),
    [("", "[2]"), ("count(0)", "spawn"), ("pl.read_csv('given.csv'); process._PROBE_SECONDS = 1", "spawn")],
)
def test_a_forked_child_works_or_says_to_spawn(parent, printed):
    Path("given.csv").write_text("a,b\n1,2\n3,4\n")
    assert printed in run(FORK.format(parent))
