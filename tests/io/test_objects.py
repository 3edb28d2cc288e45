import json
from collections import namedtuple
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kentroid import InputError
from kentroid.io import VECTOR, Table, labelled_frame

COLUMNS = {"name": ["Ann", "Bo", None], "x": [1.5, None, 3.5], "n": [1, 2, 3], "ok": [True, False, True]}
ROWS = list(zip(*COLUMNS.values(), strict=True))
Row = namedtuple("Row", COLUMNS)


@dataclass
class Record:
    name: str
    x: float
    n: int
    ok: bool


CONTAINERS = {
    "dict": COLUMNS,
    "pandas": pd.DataFrame(COLUMNS).convert_dtypes(),
    "polars": pl.DataFrame(COLUMNS),
    "lazy": pl.LazyFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
    "record batch": pa.record_batch(COLUMNS),
    "dicts": [row._asdict() for row in map(Row._make, ROWS)],
    "named tuples": list(map(Row._make, ROWS)),
    "dataclasses": [Record(*row) for row in ROWS],
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_cells(read, labels, container):
    found = read(CONTAINERS[container])
    assert (found.columns, found.rows, found.lines) == (list(COLUMNS), ROWS, [1, 2, 3])
    assert read(found.table.take(np.array([2, 0]))).rows == [ROWS[2], ROWS[0]]
    assert read(labelled_frame(found.table, labels(found.table))).rows == [(*row, i) for i, row in enumerate(ROWS)]


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_the_labelled_frame_is_of_the_given_library(labels, library):
    table = Table(CONTAINERS[library])
    assert type(labelled_frame(table, labels(table))) is type(CONTAINERS[library])


def test_pandas_keeps_its_index_and_its_own_cluster_column(read):
    frame = pd.DataFrame([[1, "a", 2], [3, 1.234, 4]], index=["p", "p"], columns=["cluster", "x", "x"])
    found = read(frame)
    assert (found.columns, found.cells["x"].to_list()) == (["cluster", "x", "x_2"], ["a", "1.2340"])
    labelled = labelled_frame(found.table, [pl.DataFrame({"cluster": [0, None]})])
    pd.testing.assert_frame_equal(labelled.iloc[:, :3], frame)
    assert labelled["cluster_2"].tolist() == [0, pd.NA]


def test_the_types_of_pandas(read):
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["L", "S"], ["S", "L"], ordered=True),
            "code": pd.Categorical([7, 3]),
            "band": pd.cut([1, 9], [0, 5, 10]),
            "at": pd.date_range("2020-01-01 23:00", periods=2, tz="+05:30"),
            "day": [date(2020, 1, 1), None],
            "sparse": pd.arrays.SparseArray([0.0, 2.5]),
            "long": np.array([1.5, 2], np.longdouble),
            "vector": [np.array([1, 0]), None],
        }
    )
    found = read(frame)
    assert found.rows[0] == ("L", "7", "(0, 5]", datetime(2020, 1, 1, 23), date(2020, 1, 1), 0, 1.5, [1, 0])
    assert found.cells["size"].dtype == pl.Enum(["S", "L"])


def test_any_objects_with_a_key():
    shops = [complex(i, -i) for i in range(3)]
    table = Table(shops, key=lambda shop: (shop.real, shop.imag))
    assert next(table.batches()).cells.rows() == [(0, 0), (1, -1), (2, -2)]
    assert table.take(np.array([1]))[0] is shops[1]


@pytest.mark.parametrize("dtype", ["u1", ">f4", "f2", np.longdouble, bool])
def test_arrays_say_how_they_were_read(read, any_size, dtype):
    X = (np.arange(5 * 64).reshape(5, 64) % 7).astype(dtype)
    np.save("narrow.npy", np.asfortranarray(X[:, :3]))
    for data, expected in [(X, X), (X.tolist(), X), (Path("narrow.npy"), X[:, :3])]:
        found = read(data)
        assert (found.columns, found.cells[VECTOR].to_list()) == ([VECTOR], expected.tolist())
        assert found.decisions["array_as_vectors"].remedy.values == ("zscore",)
    found = read(X[:, :63])
    assert (found.columns[-1], found.cells.to_numpy().tolist()) == ("column 63", X[:, :63].tolist())
    assert found.decisions["array_as_columns"].remedy.values == ("none",)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no rows"),
        (5, "Cannot cluster a int"),
        ([object()], "key="),
        ([(1, 2), (3,)], "Item 1"),
        ({"a": 1}, "single row in a list"),
        (np.ones((2, 2, 2)), "real numbers"),
        (pd.DataFrame({"a": []}), "no data rows"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_table_is_refused(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_json_lines_are_typed_over_the_whole_file(read, write, any_size):
    records = [{"n": i, "mixed": 1.234, "v": [i, 2], "tags": ["a"], "o": {"k": i}} for i in range(40)]
    records.append({"n": 0.5, "mixed": "none", "v": None, "late": float("nan")})
    found = read("\n\n".join(map(json.dumps, records)), "given.jsonl")
    assert found.rows[1] == (1, "1.2340", [1, 2], '["a"]', '{"k": 1}', None)
    assert (found.rows[-1][:2], found.lines[-1]) == ((0.5, "none"), 81)
    write(found.table, "out.jsonl")
    expected = [json.dumps(record)[:-1] + f',"cluster":{i}}}' for i, record in enumerate(records)]
    assert Path("out.jsonl").read_text().splitlines() == expected


def test_the_labelled_frame_of_a_csv_has_numbers_where_none_is_lost(read, labels):
    table = read("zip;n;x;price\n01;1;1,5;$2\n02;;2;$3\n").table
    frame = labelled_frame(table, labels(table), dict.fromkeys(table.columns, ","))
    assert frame.rows() == [("01", 1, 1.5, "$2", 0), ("02", None, 2.0, "$3", 1)]
