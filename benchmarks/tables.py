"""The command

Whole processes, on made-up tables; the reader was profiled on tables of these shapes. The script reads the CSV with
pandas, runs scikit-learn's `StandardScaler` and `KMeans` on its numbers, and writes the CSV. It makes no report, and
ignores text. This topic needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import overlapping
from benchmarks.timing import heading, row
from kentroid import datasets

COMMAND = [sys.executable, "-c", "from kentroid.cli.main import main; main()"]
SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pd.read_csv(sys.argv[1])
numbers = table.select_dtypes("number")
points = StandardScaler().fit_transform(numbers.fillna(numbers.mean()))
table["cluster"] = KMeans(int(sys.argv[2]), random_state=0).fit_predict(points)
table.to_csv(sys.argv[3], index=False)
"""
# A child starts with its parent's peak memory on its record, so a small process of its own launches each run.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*arguments, repeats=1, **environment):
    """The least seconds and megabytes of a process."""
    command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    environment = os.environ | environment
    runs = [subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(repeats)]
    if runs[-1].returncode:
        sys.exit(runs[-1].stderr)
    seconds, peak = np.min([list(map(float, done.stdout.split())) for done in runs], axis=0)
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def fit(path, k, *options, **settings):
    return run(*COMMAND, "fit", path, "-k", k, "-o", path.parent / "out", "--force", *options, **settings)


def script(path, k, **settings):
    return run(sys.executable, "-c", SCRIPT, path, k, path.parent / "script.csv", **settings)


def compare(case, ours, theirs):
    row(
        case,
        f"{ours[0]:.2f} s",
        f"{theirs[0]:.2f} s",
        f"{theirs[0] / ours[0]:.2f}x",
        f"{ours[1]:.0f} MB",
        f"{theirs[1]:.0f} MB",
    )


def small(folder):
    path = folder / "small.csv"
    datasets.customers(344).write_csv(path)
    compare("344 rows", fit(path, 3, repeats=3), script(path, 3, repeats=3))


def million(folder):
    path = folder / "million.csv"
    table = pl.DataFrame(overlapping(1_000_000, 20, 16, np.float64) * 10 + 100)
    for kind, cells in (("4 decimals", table), ("whole numbers", table.select(pl.all().round().cast(pl.Int32)))):
        cells.write_csv(path, float_precision=4)
        compare(f"1,000,000 x 20, {kind}", fit(path, 8, repeats=2), script(path, 8))
    random = np.random.default_rng(0)
    mixed = table[:, :8].with_columns(
        id=pl.format("C-{}", pl.int_range(pl.len())),
        region=random.choice(["North", "East", "South", "West"], len(table)),
        member=random.choice(["Yes", "No"], len(table)),
        joined=np.datetime64("2018-01-01") + random.integers(0, 2000, len(table)),
    )
    mixed.write_csv(path, float_precision=2)
    compare("1,000,000 x 12, with text and dates", fit(path, 8, repeats=2), script(path, 8))


def wide(folder):
    path = folder / "wide.csv"
    pl.DataFrame(overlapping(2000, 5000, 16)).write_csv(path, float_precision=2)
    compare("2,000 x 5,000", fit(path, 8, repeats=2), script(path, 8))


def streamed(folder, gigabytes=1.6, groups=10):
    """Parquet whose rows are sorted by group."""
    random, rows = np.random.default_rng(0), int(gigabytes * 1e9 / 8 / 20 / groups)
    paths = [folder / f"group-{group}.parquet" for group in range(groups)]
    for path in paths:
        pl.DataFrame(random.normal(random.normal(0, 3, 20), 1, (rows, 20))).write_parquet(
            path, use_pyarrow=True, compression="snappy"
        )
    size = sum(path.stat().st_size for path in paths) / 1e9
    for memory in ("1GB", "1TB"):
        seconds, peak = run(*COMMAND, "fit", *paths, "-k", groups, "-o", folder / "out", "--force", "--memory", memory)
        labels = (
            pl.read_parquet(folder / "out" / "clustered.parquet", columns=["cluster"]).to_numpy().reshape(groups, -1)
        )
        found = len({np.bincount(own).argmax() for own in labels if np.bincount(own).max() > 0.99 * rows})
        row(f"{size:.1f} GB", memory, f"{seconds:.1f} s", f"{peak:,.0f} MB", f"{found} of {groups}")


def main():
    with tempfile.TemporaryDirectory() as name:
        heading("CSV in and out", "table", "kentroid fit", "script", "speed", "our peak", "its peak")
        small(Path(name))
        million(Path(name))
        wide(Path(name))
        heading("Parquet, sorted by group", "size", "--memory", "time", "peak", "groups found")
        streamed(Path(name))
