"""Animations and the report

Whole commands, with compiled kernels, on made-up data that nothing was tuned to.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import best_of, heading, ms, row


def command(*arguments):
    """The best time of a command, after a first run that compiles any kernels."""
    line = [sys.executable, "-c", "from kentroid.cli.main import main; main()", *map(str, arguments)]
    run = partial(subprocess.run, line, check=True, capture_output=True)
    run()
    return best_of(run, budget=8.0)[0]


def megabytes(path):
    return f"{path.stat().st_size / 1e6:.2f} MB"


def main():
    heading("Time and size of the output:", "work", "time", "size")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gif = folder / "kmeans.gif"
        row("the default GIF", ms(command("animate", "-o", gif)), megabytes(gif))

        rng = np.random.default_rng(0)
        X = rng.normal(size=(8, 20))[rng.integers(0, 8, 1_000_000)] + rng.normal(size=(1_000_000, 20))
        pl.DataFrame(X).write_parquet(folder / "rows.parquet", compression="uncompressed")
        fit = ("fit", folder / "rows.parquet", "-k", 8, "-o", folder / "out", "--force")
        bare, full = command(*fit, "--no-report"), command(*fit)
        added = f"{full - bare:+.2f} s, on {bare:.2f} s"
        row("the report, 1M rows x 20, k=8", added, megabytes(folder / "out" / "report.html"))
