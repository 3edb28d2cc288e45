import io
import sys
from pathlib import Path

import pytest

from kentroid import InputError
from kentroid.io import ReadOptions, Table
from kentroid.io.csv_records import MAX_CELL
from kentroid.io.reader import MAX_COLUMNS

HEADER = ["name", "spend", "visits"]
NAMES = ["Müller", "Søren", "José", "Zoë", "Åsa", "Jürgen", "Renée", "François"]
ROWS = [(name, f"{i * 37 % 101}.25", str(i * 7 % 31)) for i, name in enumerate(NAMES * 10)]


def page(delimiter=",", above=(), below=(), header=HEADER, end="\n", before="", after="", quote=""):
    rows = [[quote + cell + quote for cell in row] for row in [header, *ROWS] if row]
    return end.join([*above, *(before + delimiter.join(row) + after for row in rows), *below]) + end


SPELLINGS = {
    "plain": page(),
    "tabs": page("\t"),
    "quoted tabs": page("\t", quote='"'),
    "bars": page("|"),
    "spaces": page(" "),
    "aligned": page("   ", before="  "),
    "quoted with spaces": page("  ", quote='"'),
    "quoted and padded": page(", ", quote='"'),
    "windows": page(end="\r\n").encode("utf-8-sig"),
    "old mac": page(end="\r"),
    "doubled returns": page(end="\r\r\n"),
    "no last newline": page().rstrip(),
    "cp1252": page().encode("cp1252"),
    "utf-16": page("\t").encode("utf-16"),
    "delimiter hint": page(";", above=["sep=;"]),
    "titles": page(above=["Customers", "Exported 2024-01-31,,", ""]),
    "a title in the middle": page(above=[",Customers,"]),
    "units": page().replace("visits\n", "visits\n,EUR,a year\n"),
    "empty rows": page(below=[",,", ""] * 200).replace("\nZoë", '\n\n"", ,\nZoë'),
    "empty columns": page(before=",", after=",,"),
    "a trailing delimiter on the rows only": page(after=",").replace("visits,", "visits"),
    "footnote after a gap": page(below=["", "Our own books,,"]),
    "footnotes": page(below=["Source: our own books,,", "Figures are provisional,,"]),
    "row count": page(below=["(80 rows)"]).rstrip(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_cells(read, any_size, spelling):
    found = read(SPELLINGS[spelling])
    assert (found.columns, found.rows) == (HEADER, ROWS)


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp932", "会社,売上①,利益"),
        ("gbk", "姓名,收入,年龄"),
        ("cp1251", "имя,доход,возраст"),
        ("cp1253", "όνομα,ηλικία,εισόδημα"),
        ("cp1252", "año,región,Größe"),
    ],
)
def test_the_encoding_is_found_and_reported(read, encoding, header):
    found = read(f"{header}\n1,2,3\n4,5,7\n".encode(encoding))
    assert found.columns == header.split(",")
    assert "encoding" in found.decisions


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, encoding):
    text = "name,price\n" + "Ann,5\n" * 60_000 + "Bob,£7\n"
    assert read(text.encode(encoding)).rows[-1] == ("Bob", "£7")


def test_lines_are_those_of_an_editor(read, any_size):
    found = read("Title\n\nnote,x\n" + '"one\ntwo, ""2""",1\n\nthree,2\n' * 50)
    assert found.rows == [('one\ntwo, "2"', "1"), ("three", "2")] * 50
    assert found.lines == [line + 4 * i for i in range(50) for line in (4, 7)]


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("titles", [['"', "b", '"'], ['"Heroes" (live)', '12" mix', "c"]])
@pytest.mark.parametrize("column", [0, 2])
def test_stray_quotes_are_text(read, any_size, delimiter, titles, column):
    rows = [[str(i), str(i % 7)] for i in range(300)]
    for row, title in zip(rows, ["song"] * 296 + [*titles, "end"], strict=True):
        row.insert(column, title)
    text = "".join(delimiter.join(row) + "\n" for row in [["a", "b", "c"], *rows])
    assert read(text).rows == list(map(tuple, rows))


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("cell", ["High St\nLeeds, UK", "\nstarts with a break", 'say "hi"', '"', "a\tb"])
def test_true_quoting_is_still_undone(read, delimiter, cell):
    field = '"' + cell.replace('"', '""') + '"'
    found = read(f"x{delimiter}address\n" + "".join(f"{i}{delimiter}{field}\n" for i in range(5)))
    assert found.rows == [(str(i), cell) for i in range(5)]


def test_r_leaves_out_the_heading_of_its_row_names(read):
    found = read('"x" "y"\n"Ann Lee" 1.5 2\n"Bo" 2.5 3\n"Cy" 4.5 1\n')
    assert (found.columns, found.rows[0]) == (["column 1", "x", "y"], ("Ann Lee", "1.5", "2"))


def test_a_column_with_no_heading_is_kept_for_one_late_value(read, any_size):
    found = read(page(after=",") + "Ann,1,2,late\n")
    assert (found.columns, found.rows[-1]) == ([*HEADER, "column 4"], ("Ann", "1", "2", "late"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no data rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4 .* 3 cells"),
        ("a,b\n" + "1,2\n\n3,4\n" * 500 + "5,6\n7,8,9\n", "Line 1503 "),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3 .* never closed"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n1,2", "cut short"),
        ("value\n4,5\n2,25\n3,5\n", "decimal commas"),
        (b"\x1f\x8b\x08rest", "compressed"),
        (b"PK\x03\x04broken", "as a workbook"),
        (b"PAR1\x15broken", "as Parquet"),
        (b"\x93NUMPY\x01", "as a NumPy array"),
        (b"ARROW1\0\0", "Feather"),
        (b"\x89PNG\r\n\x1a\n", "an image"),
        ("<html><table><tr><td>1</td></tr></table></html>", "HTML"),
        (bytes(500), "not text"),
        ('{"a": 1}\n{"a": \n', "Line 2 "),
        ("a,b\n1," + "x" * (MAX_CELL + 1) + "\n", "1,000,000 characters"),
        ("x," * MAX_COLUMNS + "x\n", "limit is 20,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_faulty_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "option", [{"decimal": ";"}, {"dates": "ymd"}, {"header": True}, {"separator": "ab"}, {"encoding": "hex"}]
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(InputError, match=f"{next(iter(option))}="):
        ReadOptions(**option)


def test_standard_input(read, any_size, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(page(";").encode())))
    assert read(Path("-")).rows == ROWS


def test_several_files_are_matched_by_name(read):
    Path("a.csv").write_text("name,x\nAnn,1\nBo,2\n")
    Path("b.csv").write_text("X;Name\n3;Cy\n4;Di\n")
    table = Table(["a.csv", "b.csv"])
    batches = [(batch.start, batch.file, batch.cells.to_dict(as_series=False)) for batch in table.batches(["x"])]
    assert batches == [(0, 0, {"x": ["1", "2"]}), (2, 1, {"x": ["3", "4"]})]
    Path("c.csv").write_text("name,y\nEd,5\nFay,6\n")
    with pytest.raises(InputError, match=r"c\.csv .* lacks 'x' and also has 'y'"):
        Table(["a.csv", "c.csv"])


def test_a_large_file_that_changes_is_refused(read, small_batches):
    table = read(page()).table
    with open("given.csv", "a") as file:
        file.write("Ann,1,2\n")
    with pytest.raises(InputError, match="changed while"):
        list(table.batches())


def test_a_small_file_outlives_its_path(read):
    table = read(page()).table
    Path("given.csv").unlink()
    assert next(table.batches()).cells.rows() == ROWS


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        (["Income, net"], ["Income, net"]),
        (["age,income, NET,Income"], ["Age", "Income, net", "Income"]),
        (["Income, Age"], ["Income", "Age"]),
        ([0, 2020], ["Age", "2020"]),
    ],
)
def test_a_name_may_hold_a_comma(read, wanted, names):
    table = read('Age,"Income, net",Income,2020\n1,2,3,4\n5,6,7,9\n').table
    assert table.find(wanted, "columns") == names
    with pytest.raises(InputError, match="Did you mean 'Income'"):
        table.find(["Incme"], "columns")
