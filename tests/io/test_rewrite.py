from pathlib import Path

import polars as pl
import pytest

from kentroid import InputError
from kentroid.io import rewrite_column, write_table

GIVEN = {
    "csv": 'sep=;\r\nname;segment\r\n"Zoë; ""Z""";1,50\r\nold, a;2\r\n"two\nlines";3\r\n'.encode("cp1252"),
    "tsv": 'name\tx\n"Heroes" (live)\t1\n"\t2\nold, a\t3\n',
    "txt": 'name x y\n"Ann Lee" 1 2\nBo 2\nCy 3 4\n',
    "jsonl": '{"x": 1, "o": {"segment": "old, a"}}\n{"x": 2}\n{"x": 3, "late": 1}\n',
}


def write_with_names(table, path, names):
    added = pl.DataFrame({"cluster": [1, None, 0], "segment": [names[1], None, names[0]], "confidence": [0.5, None, 1]})
    write_table(path, table, [added], decimal=",")


@pytest.mark.parametrize(("given", "suffix"), [*((name, name) for name in GIVEN), ("csv", "xlsx"), ("csv", "parquet")])
def test_a_rewritten_table_is_the_one_that_the_new_names_would_give(read, given, suffix):
    table = read(GIVEN[given], f"given.{given}").table
    new_names = ['Größe; "big", $1', "=small()"]
    write_with_names(table, f"old.{suffix}", ["old, a", 'old "b"; c'])
    write_with_names(table, f"expected.{suffix}", new_names)
    column = "segment_2" if given == "csv" else "segment"
    rewrite_column(f"old.{suffix}", f"new.{suffix}", column, "cluster", new_names)
    new, expected = Path(f"new.{suffix}"), Path(f"expected.{suffix}")
    assert read(new).rows == read(expected).rows
    assert suffix in ("xlsx", "parquet") or new.read_bytes() == expected.read_bytes()


def test_a_table_of_another_model_is_refused(read):
    write_with_names(read(GIVEN["tsv"]).table, "old.csv", "ab")
    with pytest.raises(InputError, match="does not match the model"):
        rewrite_column("old.csv", "new.csv", "segment", "cluster", ["only one"])
