"""A random clean table, in each format: every row and cell comes back, and every mean is the true one."""

import csv
import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kentroid import cluster

NAMES = ["price", "a, b", "Größe (m²)", 'the "best"', "total", "x; y", "2020 sales", "cluster", "名前", "zip_count"]
TEXTS = ["Total", "All ages", 'say "hi"', "a,b", "two\nlines", "Zoë", "+44 20 7946", "1;2", "NA Ltd", "1.10 Rd 4"]
VALUES = st.sampled_from([99.99, -200.0, 53.89, 999.0, 0.0, -1.0, 1e-7, 2020.0]) | st.integers(-(10**7), 10**7).map(
    lambda number: number / 1000
)


@st.composite
def tables(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=3, max_size=4, unique=True))
    rows = draw(st.integers(12, 30))
    random = np.random.default_rng(draw(st.integers(0, 999)))
    columns = {names[0]: random.choice(TEXTS, rows)}
    for name in names[1:]:
        columns[name] = random.normal(0, 300, rows).round(3)
        columns[name][random.integers(rows)] = draw(VALUES)
    return pl.DataFrame(columns)


def save(table, path):
    if path.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in [table.columns, *table.rows()]:
            book.active.append(row)
        book.save(path)
    elif path.endswith(("csv", "tsv")):
        table.write_csv(path, separator="\t" if path.endswith("tsv") else ",")
    else:
        (table.write_parquet if path.endswith("parquet") else table.write_ndjson)(path)


def cells(path):
    if path.endswith(".xlsx"):
        return [list(row) for row in openpyxl.load_workbook(path).active.values]
    if path.endswith("parquet"):
        return list(map(list, pl.read_parquet(path).rows()))
    with open(path, newline="", encoding="utf-8") as file:
        if path.endswith("jsonl"):
            return [list(json.loads(line).values()) for line in file]
        return list(csv.reader(file, delimiter="\t" if path.endswith("tsv") else ","))


@pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(table=tables())
def test_nothing_is_changed_or_lost(suffix, table):
    save(table, f"given{suffix}")
    result = cluster(f"given{suffix}", 2)
    written = result.write("out", report=False)[0]
    assert [row[: table.width] for row in cells(str(written))] == cells(f"given{suffix}")
    assert len(result.labels) == result.sizes.sum() == table.height
    means = [column["mean"] for column in result.to_json()["columns"][1:]]
    assert means == pytest.approx(table[:, 1:].mean().row(0))
