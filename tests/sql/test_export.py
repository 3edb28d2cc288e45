"""Exported SQL gives the labels of `predict`, on real databases."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlglot
from typer.testing import CliRunner

import kentroid
from kentroid.cli.main import app

pytestmark = pytest.mark.filterwarnings("ignore::kentroid.FitWarning")
VERSION_1 = Path(__file__).parents[1] / "tables" / "version-1"
N = 240
SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def check(database, dialect, model, frame, table="data", expected=None):
    expected = model.predict(frame) if expected is None else expected
    header, rows = database(frame, table, model.export(dialect=dialect, table=table))
    assert header[:-1] == frame.columns
    assert [-1 if row[-1] is None else int(row[-1]) for row in rows] == list(expected)
    assert len(set(expected) - {-1}) > 1
    return header[-1]


def mixed(seed):
    """Every kind of column, with missing values. The clusters overlap, so a wrong coordinate changes some labels."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "spend": np.append(rng.lognormal(4, 1.2, N - 2), [1e9, 0]),
            "age": np.where(rng.random(N) < 0.05, -999, rng.integers(18, 80, N)),
            "town": rng.choice(["Århus", "O'Fallon", "ÉVRY", "Leeds "], N),
            "happy": rng.choice(SCALE, N),
            "member": rng.random(N) < 0.4,
            "newsletter": rng.choice(["x", ""], N),
            "latitude": rng.uniform(-60, 60, N),
            "longitude": rng.uniform(-180, 180, N),
            "joined": [datetime(1999, 1, 1) + timedelta(hours=int(hours)) for hours in rng.integers(0, 50_000, N)],
        }
    )
    gaps = [np.append(True, rng.random(N - 1) < 0.1) for _ in frame.columns]
    return frame.with_columns(column.set(pl.Series(gap), None) for column, gap in zip(frame, gaps, strict=True))


@pytest.mark.parametrize(
    "options", [{}, {"scale": "zscore", "column_weights": {"age": 3}}, {"metric": "cosine", "scale": "minmax"}], ids=str
)
def test_every_kind_of_column(database, dialect, options):
    result = kentroid.cluster(mixed(0), 6, columns=mixed(0).columns, **options)
    new = mixed(1).with_columns(pl.col("town").replace({"Århus": "ÅRHUS", "Leeds ": "York", "O'Fallon": "N/A"}))
    for frame in (mixed(0), new, new.cast(pl.String)):
        check(database, dialect, result, frame)


def test_a_row_with_no_value_has_no_cluster(database, dialect):
    frame = mixed(0).select("spend", "age", "town")
    result = kentroid.cluster(frame, 3)
    assert result.labels[0] == -1
    check(database, dialect, result, frame)


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "dollars": lambda x: f"${x:,.2f} " if x > 0 else f"(${-x:,.0f})",
    "german": lambda x: german(x) + " €",
    "thousands": lambda x: f"{x:,.0f}".replace(",", ".") if x > 0 else german(x),
    "french": lambda x: german(x).replace(".", "\u202f").replace("-", "\u2212"),
    "percent": lambda x: f"{x / 50:.1f}%" if x > 0 else f"{x / 5000:.3f}",
    "flags": lambda x: f"{x:.1f}" + ["", "", " b", "+", "e1"][int(x) % 5],
    "magnitudes": lambda x: f"{x / 1000:.2f}k" if x > 1000 else f"{x:.0f}",
    "hemispheres": lambda x: f"{abs(x) / 100:.2f}° {'NS'[x < 0]}",
    "dashes": lambda x: f"{x:.0f}" if x > 1 else "-",
    "day first": lambda x: f"{datetime(2000, 2, 29) + timedelta(x):%d/%m/%Y}",
    "month first": lambda x: f"{datetime(2000, 2, 29) + timedelta(x):%m/%d/%y}",
    "named months": lambda x: f"{datetime(2000, 2, 29) + timedelta(x):{'%d %b %Y' if x > 0 else '%B %d, %Y'}}",
    "hours": lambda x: f"{datetime(2000, 2, 28) + timedelta(x / 3000):%Y-%m-%d %I:%M %p}",
    "iso": lambda x: f"{datetime(2000, 2, 28) + timedelta(x / 3000):%Y-%m-%dT%H:%M:%SZ}",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_is_read_as_in_a_file(database, dialect, spelling):
    cells = list(map(SPELLINGS[spelling], np.random.default_rng(0).normal(1000, 2000, N).tolist()))
    frame = pl.DataFrame({"x": [*cells, "n/a", None, "3-5"]})
    check(database, dialect, kentroid.cluster(frame, 12, columns=["x"]), frame)


def test_plain_numbers_may_be_formatted_in_the_database(database, dialect):
    values = np.random.default_rng(0).integers(100, 5000, N)
    result = kentroid.cluster({"x": values}, 5, columns=["x"])
    check(database, dialect, result, pl.DataFrame({"x": [f"{value:,}" for value in values]}), expected=result.labels)


def test_a_column_that_was_text_may_have_a_type_in_the_database(database, dialect):
    values = np.random.default_rng(0).uniform(1, 9, N).round(3)
    Path("given.csv").write_text("x;y\n" + "".join(f"{value};1\n".replace(".", ",") for value in values))
    result = kentroid.cluster("given.csv", 5)
    check(database, dialect, result, pl.DataFrame({"x": values}), expected=result.labels)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": "zscore"}], ids=str)
def test_vectors(database, dialect, options):
    vectors = np.random.default_rng(0).normal(size=(60, 40)) * np.arange(1, 41)
    frame = pl.DataFrame({"embedding": [*vectors.tolist(), None]})
    check(database, dialect, kentroid.cluster(frame, 5, **options), frame)


def test_names_and_values_are_quoted(database, dialect):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            'a" FROM t; --': rng.random(N),
            "Density\n(P/km2) ": rng.random(N),
            "k_x_2": rng.choice(["it's", "'); DROP TABLE x; --", "back\\slash {0} k_x_2", "100%"], N),
            "Cluster": rng.random(N),
        }
    )
    result = kentroid.cluster(frame, 5, columns=[0, 1, 2])
    assert check(database, dialect, result, frame, table='my "table"; --') == "cluster_2"


def test_a_model_from_kmeans(database, dialect):
    frame = mixed(0).select("age", "latitude").drop_nulls()
    fitted = kentroid.KMeans(4, standardize=True, random_state=0).fit(frame)
    fitted.save("model.json")
    CliRunner().invoke(app, ["export", "model.json", "-o", "rule.sql", "--dialect", dialect, "--table", "people"])
    _, rows = database(frame, "people", Path("rule.sql").read_text())
    assert [int(row[-1]) for row in rows] == fitted.labels_.tolist()


@pytest.mark.parametrize("name", ["default", "minmax", "text-and-dates"])
def test_a_model_of_version_1(database, dialect, name):
    frame = pl.read_csv(VERSION_1 / "rows.csv", infer_schema=False)
    check(database, dialect, kentroid.load(VERSION_1 / f"{name}.json"), frame)


@pytest.mark.parametrize("dialect", ["duckdb"])
@pytest.mark.parametrize("other", ["bigquery", "snowflake", "mysql", "tsql", "spark", "trino"])
def test_other_dialects_say_the_same(database, dialect, other):
    frame = mixed(0).drop("joined", "member").with_row_index()
    result = kentroid.cluster(frame, 4, exclude="index")
    query = sqlglot.transpile(result.export(dialect=other), other, "duckdb")[0]
    header, rows = database(frame, "data", query)
    assert header == [*frame.columns, "cluster"]
    assert [-1 if row[-1] is None else row[-1] for row in sorted(rows)] == result.labels.tolist()


def test_a_schema_and_mistakes():
    result = kentroid.cluster(mixed(0), 2)
    assert 'FROM "sales"."v1.2" AS t' in result.export("rule.sql", table='sales."v1.2"')
    assert Path("rule.sql").read_text().startswith("SELECT")
    with pytest.raises(kentroid.InputError, match="no SQL dialect 'excel'"):
        result.export(dialect="excel")
    with pytest.raises(kentroid.InputError, match=r"with \.sql"):
        result.export("rule.py")
