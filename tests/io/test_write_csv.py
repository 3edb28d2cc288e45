import csv
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kentroid.io import Table, output_suffix, write_table


def cells(path, encoding="utf-8", **dialect):
    with open(path, newline="", encoding=encoding) as file:
        return list(csv.reader(file, **dialect))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_each_record_comes_back_byte_for_byte(read, any_size, encoding):
    records = ['"Zoë";1,50;', '" two\r\nlines; ""2""";007;"x"', "Müller ;-5;NA"] * 20
    table = read("\r\n".join(["sep=;", "name;x;Cluster", *records]).encode(encoding)).table
    added = (
        pl.DataFrame({"cluster": [1] * len(batch), "distance": 0.5, "segment": pl.Series(["a;b"] * len(batch))})
        for batch in table.batches([])
    )
    assert write_table("out.csv", table, added, decimal=",") == []
    expected = ["sep=;", "name;x;Cluster;cluster_2;distance;segment", *(record + ';1;0,5;"a;b"' for record in records)]
    assert Path("out.csv").read_bytes() == ("\r\n".join(expected) + "\r\n").encode(encoding)


def test_a_tsv_without_quoting_stays_so(read, write):
    lines = ["title\tx", '"Heroes" (live)\t1', '"\t2', '12" mix\t3']
    write(read("\n".join(lines), "given.tsv").table, "out.tsv")
    assert [line.rpartition("\t")[0] for line in Path("out.tsv").read_text().splitlines()] == lines


def test_short_rows_are_filled_so_that_the_added_column_lines_up(read, write):
    write(read('a,b,c\n1,2,3\n"4,5",6\n7\n8,9,10,,\n').table, "out.csv")
    assert [row[2:] for row in cells("out.csv")] == [["c", "cluster"], ["3", "0"], ["", "1"], ["", "2"], ["10", "3"]]


HARMLESS = ["+44 (0)20 7946 0000", "+1-555-0100", "@ann_lee99", "-ve", "+/-", "-5", "-1.5E10", "-", "- to do", "a=f(x)"]
FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-2+3*$B$7", "\t=A1", "-2+3+cmd|' /C calc'!A0", '+hyperlink("x",\n"y")']


@pytest.mark.parametrize("output", ["out.csv", "out.tsv"])
def test_only_formulas_gain_an_apostrophe_and_they_are_counted(read, write, any_size, output):
    texts = HARMLESS + FORMULAS
    table = read(pl.DataFrame({"=x": range(len(texts)), "+/-": texts}).write_csv()).table
    (decision,) = write(table, output)
    header, *rows = cells(output, delimiter="," if output == "out.csv" else "\t")
    assert header == ["'=x", "+/-", "cluster"]
    assert [row[1] for row in rows] == HARMLESS + ["'" + formula for formula in FORMULAS]
    assert decision.count == len(FORMULAS) + 1


def test_added_text_cannot_be_a_formula_either(read):
    write_table("out.csv", read("x\n1\n").table, [pl.DataFrame({"segment": ["=evil()"]})])
    assert cells("out.csv")[1] == ["1", "'=evil()"]


def test_inputs_in_two_encodings_come_back_in_one_that_holds_both(write):
    Path("a.csv").write_bytes("name,x\nJürgen Müller,1\nFrançois,2\n".encode("cp1252"))
    Path("b.csv").write_bytes("name,x\n東京,3\n".encode())
    (decision,) = write(Table(["a.csv", "b.csv"]), "out.csv")
    assert [row[0] for row in cells("out.csv", "utf-8-sig")] == ["name", "Jürgen Müller", "François", "東京"]
    assert decision.code == "output_encoding"


def test_an_array_file_gives_row_positions(write, any_size):
    np.save("X.npy", np.ones((50, 3)))
    table = Table("X.npy")
    write(table, "out" + output_suffix(table))
    assert cells("out.csv") == [["row", "cluster"], *([str(i), str(i)] for i in range(50))]
