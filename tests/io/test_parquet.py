import json
import uuid
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kentroid import InputError
from kentroid.io import Table, is_vector

GIVEN = Path("given.parquet")
SPARK_VECTORS = [
    {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.0]},
    {"type": 0, "size": 3, "indices": [2], "values": [5.0]},
]
# Each column, and its first cell as read.
COLUMNS = {
    "uuid": (pa.array([uuid.UUID(int=i).bytes for i in (1, 2)], pa.uuid()), str(uuid.UUID(int=1))),
    "json": (pa.array(['{"a": 1}', None], pa.json_()), '{"a": 1}'),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8.0).reshape(2, 2, 2)), [0, 1, 2, 3]),
    "decimal256": (pa.array([Decimal("1.234"), Decimal(10**45)], pa.decimal256(60, 3)), "1.2340"),
    "decimal": (pa.array([Decimal("1.50"), None], pa.decimal128(5, 2)), Decimal("1.50")),
    "half": (pa.array(np.array([1.5, 2], np.float16)), 1.5),
    "spark": (pa.array(SPARK_VECTORS), [1, 2, 3]),
    "map": (pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())), ...),
    "offset": (pa.array([0, 1], pa.timestamp("ms", "+05:30")), pd.Timestamp(0, tz="UTC")),
    "nested offset": (pa.array([[0], [1]], pa.list_(pa.timestamp("ms", "+05:30"))), ...),
    "binary": (pa.array([b"\xff", None]), b"\xff"),
    "duration": (pa.array([1, 2], pa.duration("s")), pd.Timedelta(seconds=1)),
    "null": (pa.nulls(2), None),
    "a.b": (pa.array([2**63, 1], pa.uint64()), 2**63),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_is_read_and_comes_back(read, write, name):
    column, first = COLUMNS[name]
    pq.write_table(pa.table({"x": [1.5, 2.5], name: column}), GIVEN)
    found = read(GIVEN)
    assert first is ... or found.rows[0][1] == first
    write(found.table, "out.parquet")
    assert pq.read_table("out.parquet").drop_columns("cluster").equals(pq.read_table(GIVEN))
    for other in ("out.csv", "out.jsonl", "out.xlsx"):
        write(found.table, other)
        assert read(Path(other)).cells["cluster"].cast(int).to_list() == [0, 1]


def test_a_pandas_frame_comes_back_with_its_index_and_types(read, write, any_size):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3] * 20, "Int64"),
            "month": pd.period_range("2020-01", periods=60, freq="M"),
            "size": pd.Categorical(["S", "L", None] * 20, ["S", "M", "L"], ordered=True),
            "at": pd.date_range("2020", periods=60, tz="+05:30"),
        },
        index=pd.Index(np.arange(60) ** 2, name="customer"),
    )
    frame.to_parquet(GIVEN, row_group_size=7)
    found = read(GIVEN)
    assert (found.columns, found.cells["month"][0]) == (list(frame), "2020-01")
    assert found.cells["size"].dtype == pl.Enum(["S", "M", "L"])
    write(found.table, "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.read_parquet(GIVEN).assign(cluster=range(60)))
    write(found.table, "out.csv")
    assert pd.read_csv("out.csv")["customer"].tolist() == frame.index.tolist()


def test_pandas_can_read_back_integer_headings(write):
    pd.DataFrame(np.eye(3)).to_parquet(GIVEN)
    write(Table(GIVEN), "out.parquet")
    assert list(pd.read_parquet("out.parquet")) == ["0", "1", "2", "cluster"]


@pytest.mark.parametrize(("value", "unit"), [(datetime(9999, 12, 31), "us"), (pd.Timestamp(10**18 + 1), "ns")])
def test_int96_timestamps_keep_their_values(read, write, value, unit):
    given = pa.table({"end": pa.array([value], pa.timestamp(unit))})
    pq.write_table(given, GIVEN, use_deprecated_int96_timestamps=True, store_schema=False)
    found = read(GIVEN)
    assert found.rows[0][0].year == value.year
    write(found.table, "out.parquet")
    assert pq.read_table("out.parquet")["end"].equals(given["end"])


def test_spark_sees_its_vectors_and_the_added_column(read, write):
    key = b"org.apache.spark.sql.parquet.row.metadata"
    schema = {"type": "struct", "fields": [{"name": "features", "type": {"type": "udt"}}]}
    pq.write_table(pa.table({"features": SPARK_VECTORS}, metadata={key: json.dumps(schema)}), GIVEN)
    found = read(GIVEN)
    assert is_vector(found.cells["features"].dtype)
    assert found.rows == [([1, 2, 3],), ([0, 0, 5],)]
    write(found.table, "out.parquet")
    fields = json.loads(pq.read_schema("out.parquet").metadata[key])["fields"]
    assert [(field["name"], field["type"]) for field in fields] == [("features", {"type": "udt"}), ("cluster", "long")]


def test_a_partitioned_folder_is_one_table(read, write, any_size):
    given = pa.table({"x": np.arange(60.0), "year": [2020, 2021] * 30, "town": ["a/b", "c d", None] * 20})
    pq.write_to_dataset(given, "sales", partition_cols=["year", "town"])
    Path("sales/_SUCCESS").touch()
    found = read(Path("sales"))
    assert found.cells.sort("x").to_dicts() == given.to_pylist()
    assert found.lines == list(range(1, 61))
    write(found.table, "out.parquet")
    assert pq.read_table("out.parquet").drop_columns("cluster").sort_by("x").to_pylist() == given.to_pylist()
    Path("sales/notes.txt").write_text("hello")
    with pytest.raises(InputError, match="other things than Parquet"):
        Table("sales")


def test_batches_do_not_depend_on_the_columns(small_batches):
    pq.write_table(pa.table({"x": range(100), "kind": pa.array(["a", "b"] * 50).dictionary_encode()}), GIVEN, 7)
    table = Table(GIVEN)
    lengths = [list(map(len, table.batches(columns))) for columns in (None, [], ["x"], ["kind"])]
    assert len(lengths[0]) > 1
    assert lengths == [lengths[0]] * 4


def test_repeated_names_are_told_apart(read):
    pq.write_table(pa.table([[1], [2], [3]], names=["a", "", "a"]), GIVEN)
    assert next(Table(GIVEN).batches(["a_2", "column 2"])).cells.to_dicts() == [{"a_2": 3, "column 2": 2}]


def test_files_of_clashing_types_cannot_become_one(write):
    pl.DataFrame({"x": [1, 2]}).write_parquet("a.parquet")
    pl.DataFrame({"x": [2.5]}).write_parquet("b.parquet")
    write(Table(["b.parquet", "a.parquet"]), "out.parquet")
    assert pl.read_parquet("out.parquet")["x"].to_list() == [2.5, 1, 2]
    with pytest.raises(InputError, match="one type"):
        write(Table(["a.parquet", "b.parquet"]), "out.parquet")
