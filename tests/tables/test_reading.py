import io
import sys
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kentroid import InputError
from kentroid.tables.cells import Marks, read_numbers
from kentroid.tables.dates import date_orders, date_text, read_dates
from kentroid.tables.reading import MAX_CELL, MAX_COLUMNS

NAMES = ["Müller", "Søren", "José", "Zoë", "Åsa", "Jürgen", "Renée", "François"]
SPEND = [1234.5, 99.25, -15.0, 20500.75, 310.5, 7.0, 4400.25, 61.5]
VISITS = [3, 14, 15, 9, 26, 5, 35, 8]
HEADER = ["name", "spend", "visits"]


def page(separator=",", spell=str, above=(), below=(), header=HEADER, end="\n", pad=""):
    cells = [[name, spell(spend), str(visits)] for name, spend, visits in zip(NAMES, SPEND, VISITS, strict=True)]
    rows = [[f'"{cell}"' if separator in cell else cell for cell in row] for row in [header, *cells] if row]
    return end.join([*above, *(pad + separator.join(row) + pad for row in rows), *below]) + end


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "plain": page(),
    "tabs": page("\t"),
    "bars": page("|"),
    "spaces": page(" "),
    "padded": page(", "),
    "windows": page(end="\r\n").encode("utf-8-sig"),
    "old mac": page(end="\r"),
    "no last newline": page().rstrip(),
    "cp1252": page().encode("cp1252"),
    "utf-16": page("\t").encode("utf-16"),
    "decimal commas": page(";", lambda value: str(value).replace(".", ",")),
    "german": page(";", lambda value: german(value) + " €"),
    "german in quotes": page(",", german),
    "french": page(";", lambda value: german(value).replace(".", "\u202f")),
    "swiss": page(";", lambda value: f"CHF {value:,}".replace(",", "'")),
    "dollars": page(",", lambda value: f"${value:,.2f} "),
    "accounting": page(",", lambda value: f"({-value})" if value < 0 else f"{value:,}"),
    "percent": page(",", lambda value: f"{value}%"),
    "exponents": page(",", lambda value: f"{value:.8E}"),
    "separator hint": page(";", above=["sep=;"]),
    "titles": page(above=["Customers", "Exported 2024-01-31,,", ""]),
    "units": page().replace("visits\n", "visits\n,EUR,a year\n"),
    "empty rows": page(below=[",,", "", ",,"]).replace("\nZoë", "\n\n,,\nZoë"),
    "empty columns": page(pad=","),
    "totals": page(below=[f"Total,{sum(SPEND)},{sum(VISITS)}"]),
    "bare totals": page(below=[f",{sum(SPEND)},{sum(VISITS)}"]),
    "totals first": page().replace("visits\n", f"visits\nTotal,{sum(SPEND)},{sum(VISITS)}\n"),
    "subtotals": page(
        below=[f"South total,{sum(SPEND[3:])},{sum(VISITS[3:])}", f"Grand total,{sum(SPEND)},{sum(VISITS)}"]
    ).replace("Zoë", f"North total,{sum(SPEND[:3])},{sum(VISITS[:3])}\nZoë"),
    "footnote": page(below=["", "Source: our own books"]),
    "stray quote": page().replace("José", 'José "Pepe" 5"'),
    "newline in a cell": page().replace("José", '"José\nMaría"'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(inspect, spelling):
    found = inspect(SPELLINGS[spelling])
    assert (found.rows, list(found.columns), found.used) == (8, HEADER, ["spend", "visits"])
    assert [found.columns[name]["mean"] for name in found.used] == pytest.approx([np.mean(SPEND), np.mean(VISITS)])


@pytest.mark.parametrize(
    ("encoding", "header"),
    [("cp932", "会社,売上①,利益"), ("gbk", "姓名,收入,年龄"), ("cp1251", "имя,доход,возраст"), ("cp1252", "£,°C,µg")],
)
def test_the_encoding_is_found_from_a_few_words(inspect, encoding, header):
    assert list(inspect(f"{header}\n1,2,3\n4,5,7\n".encode(encoding)).columns) == header.split(",")


def test_a_first_row_of_data_is_no_header(inspect):
    found = inspect(page(header=[]))
    assert (found.rows, found.used) == (8, ["column 2", "column 3"])
    assert "--header 1" in found.notes


def test_a_short_line_above_data_with_no_header_is_a_title(inspect):
    assert inspect("8,made in,haste\n" + "1.5,2,3,4,5,6,7\n2.5,1,1,3,9,0,2\n" * 4).rows == 8


def test_years_can_be_headings(inspect):
    assert inspect(page(header=["name", "2020", "2021"])).used == ["2020", "2021"]


def test_a_firm_may_be_called_total(inspect):
    assert inspect(page(below=["Total Energies,50,4"])).rows == 9


@pytest.mark.parametrize("blank", ["", "NA", "n/a", "#DIV/0!", "#N/A", "-", "null", "?", "inf", "about 5"])
def test_a_cell_with_no_number_is_a_gap(inspect, blank):
    column = inspect(page(spell=lambda value: blank if value == 7 else str(value))).columns["spend"]
    assert (column["kind"], column["missing"]) == ("number", 1)
    assert column["mean"] == pytest.approx((sum(SPEND) - 7) / 7)


def test_a_column_is_judged_on_the_whole_file(inspect, small_pieces):
    rows = [f"{i % 7},{i % 11 if i < 400 else 'ab' + str(i)},{'' if i < 900 else i % 5 + 0.5}" for i in range(1000)]
    found = inspect("a,b,c\n" + "\n".join(rows) + "\nTotal,,250\n")
    assert [column["kind"] for column in found.columns.values()] == ["number", "text", "number"]
    assert (found.rows, found.columns["c"]["missing"], found.columns["c"]["mean"]) == (1000, 900, 2.5)


def test_cells_with_newlines_survive_the_edges_of_pieces(inspect, small_pieces):
    found = inspect("note,x\n" + "".join(f'"line\nline, {i}\n""end""",{i % 9}.5\n' for i in range(900)))
    assert (found.rows, found.columns["x"]["mean"]) == (900, pytest.approx(4.5))


def test_an_ambiguous_mark_is_refused_until_it_is_named(inspect):
    text = "a;b\n1.234;5\n2.500;6\n3.750;9\n"
    with pytest.raises(InputError, match=r"'a', 1\.234 .*--decimal"):
        inspect(text)
    assert inspect(text, decimal=",").columns["a"]["mean"] == pytest.approx(7484 / 3)
    assert inspect(text, decimal=".").columns["a"]["mean"] == pytest.approx(7.484 / 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no data rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4 .* 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3 .* never closed"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n1,2", "cut short"),
        (b"\x1f\x8b\x08rest", "compressed"),
        (b"PK\x03\x04broken", "as a workbook"),
        (b"PAR1\x15broken", "as Parquet"),
        (bytes(500), "not text"),
        ('{"a": 1}\n{"a": \n', "Line 2 "),
        ("a,b\n1," + "x" * (MAX_CELL + 1) + "\n", "1,000,000 characters"),
        ("x," * MAX_COLUMNS + "x\n", "limit is 20,000"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_faulty_file_is_refused_with_its_cause(inspect, content, message):
    with pytest.raises(InputError, match=message):
        inspect(content)


def test_a_late_fault_has_the_right_line_number(inspect, small_pieces):
    with pytest.raises(InputError, match="Line 1503 "):
        inspect("a,b\n" + "1,2\n\n3,4\n" * 500 + "5,6\n7,8,9\n")


def test_the_sheet_with_the_data_is_found(inspect):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [["Customers"], [], HEADER, *zip(NAMES, SPEND, VISITS, strict=True), ["Total", sum(SPEND), sum(VISITS)]]:
        sheet.append(row)
    for row in [["x"], [1.5], [2.5]]:
        (book["Few"] if "Few" in book else book.create_sheet("Few")).append(row)
    book.save("book.xlsx")
    found = inspect(Path("book.xlsx"))
    assert (found.rows, found.columns["spend"]["mean"]) == (8, pytest.approx(np.mean(SPEND)))
    assert inspect(Path("book.xlsx"), sheet="few").used == ["x"]
    with pytest.raises(InputError, match="'Data' and 'Few'"):
        inspect(Path("book.xlsx"), sheet="Other")


def test_several_files_are_matched_by_name(inspect, birds):
    birds[:100].write_csv("a.csv")
    birds[100:].select(pl.all().name.to_uppercase())[:, ::-1].write_csv("b.csv", separator=";", decimal_comma=True)
    found = inspect(["a.csv", "b.csv"])
    assert (found.rows, found.columns["bill"]["mean"]) == (300, pytest.approx(birds["bill"].mean()))
    birds.drop("mass").write_csv("c.csv")
    with pytest.raises(InputError, match=r"c\.csv .* lacks 'mass'"):
        inspect(["a.csv", "c.csv"])


def test_standard_input(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SPELLINGS["german"].encode())))
    assert command("inspect", "-", "--json").json["columns"][1]["mean"] == pytest.approx(np.mean(SPEND))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y 03:30 PM"])
def test_dates(form):
    days = [date(2021, 3, 4), date(2021, 12, 25)]
    cells = pl.Series([day.strftime(form) for day in days])
    (order,) = date_orders(cells)
    assert list(map(date_text, read_dates(cells, order))) == ["2021-03-04", "2021-12-25"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from("$€ %"),
)
def test_any_amounts_are_read_back(cents, marks, sign):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) + sign for amount in cents]
    numbers = read_numbers(pl.DataFrame({"x": cells}), Marks("test", ";"))["x"]
    assert numbers.values.tolist() == [amount / 100 for amount in cents]
