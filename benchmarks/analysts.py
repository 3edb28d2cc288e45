"""The analyst's calls

Each call in Python, on a CSV of made-up customers with five numbers, a category, a date and an id, and k=4. The small
table is the best of three runs, and the large one a single run. None of these calls was tuned on them.
"""

import tempfile
import time
import warnings
from pathlib import Path

import kentroid
from benchmarks.timing import heading, ms, row
from kentroid.segments.renaming import rename_folder

SIZES = {1000: 3, 1_000_000: 1}  # rows, and runs


def run(folder, rows):
    """The seconds of each call, in the order of the job."""
    path = folder / "customers.csv"
    table = kentroid.datasets.customers(rows)
    table.with_columns(Spend=(table["Orders a year"] * table["Average order"]).round(2)).write_csv(path)
    seconds = {}

    def timed(name, call, *arguments, **options):
        start = time.perf_counter()
        value = call(*arguments, **options)
        seconds[name] = time.perf_counter() - start
        return value

    timed("`cluster`, with Spend excluded", kentroid.cluster, path, 4, exclude="Spend")
    result = timed("`cluster`, with Spend as an outcome", kentroid.cluster, path, 4, outcome="Spend", id="Customer ID")
    timed("`summary`, with the names", result.summary)
    timed("`report`, with four other values of k", result.report, folder / "report.html")
    timed("`table`, with the confidence", result.table)
    timed("`write`", result.write, folder / "out")
    timed("`rename`", result.rename, {0: "Bargain hunters"})
    timed("renaming in the folder's files", rename_folder, folder / "out", {0: "Bargain hunters"})
    timed("`explain`, by id", result.explain, "C-00017")
    model = kentroid.load(folder / "out" / "model.json")
    timed("`explain` from the saved model", model.explain, path, "C-00017")
    timed("`compare`", model.compare, path)
    timed("`cluster` with `like`", kentroid.cluster, path, like=model)
    return seconds


def main():
    warnings.simplefilter("ignore", kentroid.FitWarning)
    with tempfile.TemporaryDirectory() as folder:
        runs = [[run(Path(folder), rows) for _ in range(repeats)] for rows, repeats in SIZES.items()]
    heading("Time for each call:", "call", *(f"{rows:,} rows" for rows in SIZES))
    for call in runs[0][0]:
        row(call, *(ms(min(seconds[call] for seconds in repeated)) for repeated in runs))
