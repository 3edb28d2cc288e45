"""The command against a pandas and scikit-learn script, as whole processes. Needs Linux or macOS."""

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
    runs = [
        subprocess.run(command, env=os.environ | environment, capture_output=True, text=True) for _ in range(repeats)
    ]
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


def start_up(folder):
    path, penguins = folder / "small.csv", Path(os.environ.get("KENTROID_DATA", "data"), "tables", "penguins.csv")
    if penguins.exists():
        path.write_bytes(penguins.read_bytes())
    else:
        datasets.customers(344).write_csv(path)
    theirs, cache = script(path, 3, repeats=3), str(folder / "cache")
    compare("344 rows, first run ever", fit(path, 3, "--no-report", NUMBA_CACHE_DIR=cache), theirs)
    compare("344 rows, no report", fit(path, 3, "--no-report", NUMBA_CACHE_DIR=cache, repeats=3), theirs)
    compare("344 rows", fit(path, 3, NUMBA_CACHE_DIR=cache, repeats=3), theirs)


def million(folder):
    path = folder / "million.csv"
    table = pl.DataFrame(overlapping(1_000_000, 20, 16, np.float64) * 10 + 100)
    for kind, cells in (("4 decimals", table), ("whole numbers", table.select(pl.all().round().cast(pl.Int32)))):
        cells.write_csv(path, float_precision=4)
        compare(f"1,000,000 x 20, {kind}", fit(path, 8, repeats=2), script(path, 8))


def streamed(folder, gigabytes=3.0, groups=10):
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
        start_up(Path(name))
        million(Path(name))
        heading("Parquet, sorted by group", "size", "--memory", "time", "peak", "groups found")
        for gigabytes in (0.9, 3.0):
            streamed(Path(name), gigabytes)
