"""From a log to customers, the workbook and SQL

The orders are made up, and `--per` was profiled on a log of this kind. The script reads them with pandas, makes the
same columns with `groupby`, runs scikit-learn's `StandardScaler` and `KMeans` on the numbers, and writes the CSV.
Both are timed as whole processes, with no report. This topic needs Linux or macOS.
"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

import kentroid
from benchmarks.tables import compare, fit, run
from benchmarks.timing import best_of, heading, ms, row

SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

orders = pd.read_csv(sys.argv[1], parse_dates=["Date"])
groups = orders.groupby("Customer")
table = groups[["Amount", "Items"]].agg(["sum", "mean"])
table.columns = table.columns.map(" ".join)
table["Count"] = groups.size()
table["Days"] = (orders["Date"].max() - groups["Date"].max()).dt.days
points = StandardScaler().fit_transform(table)
for name in ("Channel", "Category"):
    table[name] = groups[name].value_counts().unstack(fill_value=0).idxmax(axis=1)
table["cluster"] = KMeans(5, random_state=0).fit_predict(points)
table.to_csv(sys.argv[2])
"""


def orders(n):
    """About ten orders for each customer. Five kinds of customer differ in how often they buy, and for how much."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(5, size=n // 10)
    rates = 2.0**kinds
    who = rng.choice(len(kinds), n, p=rates / rates.sum())
    return pl.DataFrame(
        {
            "Order ID": 100_000 + np.arange(n),
            "Customer": pl.select(pl.format("C{}", pl.Series(who))).to_series(),
            "Date": np.datetime64("2023-01-01") + np.sort(rng.integers(730, size=n)),
            "Amount": rng.lognormal(5 - 0.6 * kinds[who], 0.4).round(2),
            "Items": 1 + rng.poisson(1 + kinds[who] % 3),
            "Channel": rng.choice(["Web", "Shop", "Phone"], n),
            "Category": rng.choice(["Food", "Toys", "Books", "Garden", "Tools", "Music"], n),
        }
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        heading("`kentroid fit --per Customer -k 5`:", "orders", "Kentroid", "script", "speed", "our peak", "its peak")
        for n in (10_000, 1_000_000):
            path = Path(folder, "orders.csv")
            orders(n).write_csv(path)
            ours = fit(path, 5, "--per", "Customer", "--no-report", repeats=3)
            compare(f"{n:,}", ours, run(sys.executable, "-c", SCRIPT, path, Path(folder, "script.csv"), repeats=2))

        heading("After a fit of 12 columns:", "rows", "workbook", "writing the SQL", "running it on SQLite")
        for n in (1_000, 50_000):
            table = pl.DataFrame(np.random.default_rng(0).normal(size=(n, 12)))
            row(f"{n:,}", *map(ms, handover_times(table, Path(folder))))


def handover_times(table, folder):
    result = kentroid.cluster(table, 5)
    workbook, _ = best_of(lambda: result.report(folder / "segments.xlsx"))
    export, query = best_of(result.export)
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_pandas().to_sql("data", database, index=False)
        running, _ = best_of(lambda: database.execute(query).fetchall())
    return workbook, export, running
