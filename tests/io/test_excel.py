import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter

from kentroid import InputError
from kentroid.io import Table, check_output

ROWS = [(f"Site {i}", i * 1.5 + 0.25, i % 7) for i in range(20)]
BOOK = Path("book.xlsx")


def workbook(*above, below=()):
    book = openpyxl.Workbook()
    for row in [*above, ("site", "depth", "visits"), *ROWS, *below]:
        book.active.append(row)
    return book


def written(path="out.xlsx"):
    return list(openpyxl.load_workbook(path).active.values)


def test_the_sheet_with_the_data_is_found(read, any_size):
    book = workbook(["Sites"], [], below=[[], ["Source: our books"]])
    book.active.title = "Data"
    book.create_sheet("Read me", 0).append(["Read me first"])
    few = book.create_sheet("Few")
    for row in [["x"], [1.5], [2.5]]:
        few.append(row)
    book.save(BOOK)
    found = read(BOOK)
    assert (found.rows, found.lines) == (ROWS, list(range(4, 24)))
    assert list(found.decisions) == ["sheet", "titles", "footnotes"]
    assert read(BOOK, sheet="few").rows == [(1.5,), (2.5,)]
    with pytest.raises(InputError, match="'Data' and 'Few'"):
        read(BOOK, sheet="Other")


def test_a_workbook_is_known_by_its_content(read):
    workbook().save("book.xls")
    assert read(Path("book.xls")).rows == ROWS


def test_other_archives_are_named(read):
    np.savez("arrays.npz", np.ones(3))
    with zipfile.ZipFile("tables.zip", "w") as archive:
        archive.writestr("a.csv", "a\n1\n")
    for name, message in [("arrays.npz", "NumPy .npz"), ("tables.zip", "Unpack")]:
        with pytest.raises(InputError, match=message):
            read(Path(name))


def test_far_cells_change_neither_the_table_nor_its_line_numbers(read):
    book = workbook(["Sites"], [])
    book.active["XFD1048576"] = "oops"
    book.active["A900000"].number_format = "0.0"
    other = book.create_sheet("Other")
    other["A1"] = other["XFD1048576"] = 1
    book.save(BOOK)
    found = read(BOOK)
    assert (found.rows, found.lines) == (ROWS, list(range(4, 24)))
    assert found.decisions["footnotes"].rows == (1048576,)


def test_a_diagonal_sheet_is_refused(read):
    book = openpyxl.Workbook()
    for i in range(1, 4000):
        book.active.cell(i, i, 1)
    book.save(BOOK)
    with pytest.raises(InputError, match="spans"):
        read(BOOK)


def test_a_merged_value_holds_for_all_its_rows(read):
    book = workbook(["A title across the table"])
    book.active.merge_cells("A1:C1")
    book.active.merge_cells("B3:B5")
    book.save(BOOK)
    found = read(BOOK)
    assert found.cells["depth"][:4].to_list() == [0.25, 0.25, 0.25, 4.75]
    assert found.decisions["merged_cells"].count == 2


def test_hidden_cells_and_unsaved_formulas_are_reported(read):
    book = workbook()
    book.save(BOOK)
    assert read(BOOK).decisions == {}
    book.active["B2"] = book.active["B3"] = "=1+1"
    book.active.row_dimensions[5].hidden = True
    book.active.column_dimensions["C"].hidden = True
    book.active.column_dimensions["K"].hidden = True
    book.save(BOOK)
    found = read(BOOK)
    counts = {code: decision.count for code, decision in found.decisions.items()}
    assert (len(found.rows), counts) == (20, {"unsaved_formulas": 2, "hidden_rows": 1, "hidden_columns": 1})


@pytest.mark.parametrize(("values", "unsaved"), [((0, 0, 0), True), ((0, 2.5, 3), False)])
def test_formulas_that_all_give_zero_were_never_calculated(read, values, unsaved):
    with xlsxwriter.Workbook(BOOK) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        for row, value in enumerate(values, 1):
            sheet.write_number(row, 0, row)
            sheet.write_formula(row, 1, "=A2*2", None, value)
    assert ("unsaved_formulas" in read(BOOK).decisions) == unsaved


def test_a_number_among_text_cannot_pass_for_thousands(read):
    workbook(below=[["Quay", 1.234, 1], ["Pier", "1.234", 2], ["Dock", "#DIV/0!", 3]]).save(BOOK)
    assert read(BOOK).cells["depth"][-3:].to_list() == ["1.2340", "1.234", "#DIV/0!"]


def test_each_cell_of_a_workbook_keeps_its_type(write, any_size):
    cells = [
        "007",
        "1.10",
        1.1,
        3,
        True,
        datetime(2020, 1, 2, 3, 4),
        time(5, 6),
        timedelta(hours=30),
        "<r><t>a</t></r>",
    ]
    book = openpyxl.Workbook()
    rows = [("x", "mixed"), *((i + 0.5, cell) for i, cell in enumerate(cells * 5))]
    for row in rows:
        book.active.append(row)
    book.active.title = "n" * 31
    book.active._WorkbookChild__title = "n" * 40
    book.save(BOOK)
    write(Table(BOOK), "out.xlsx", numbers={"mixed": "."})
    assert [row[:-1] for row in written()] == rows


def test_only_columns_read_as_numbers_become_numbers(read, write):
    table = read("version;price\n1.10;2,50\n2;007\n=A1;0,30000000000000004\n3;n/a\n").table
    write(table, "out.xlsx", numbers={"price": ","})
    assert [row[:2] for row in written()[1:]] == [("1.10", 2.5), ("2", "007"), ("=A1", 0.1 + 0.2), ("3", "n/a")]
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["B2"].number_format, sheet["A4"].data_type) == ("0.00", "s")


def test_values_that_a_sheet_cannot_hold_become_text(write):
    frame = pl.DataFrame(
        {
            "day": [date(1850, 6, 1), date(2020, 6, 1)],
            "amount": [Decimal("12345678901234567.89"), Decimal("2.50")],
            "id": [2**60, 7],
            "at": [datetime(2020, 1, 1, tzinfo=UTC), None],
            "single": pl.Series([0.1, float("nan")], dtype=pl.Float32),
        }
    )
    write(Table(frame), "out.xlsx")
    assert written()[1:] == [
        ("1850-06-01", "12345678901234567.89", str(2**60), "2020-01-01 00:00:00+00:00", 0.1, 0),
        (datetime(2020, 6, 1), 2.5, 7, None, None, 1),
    ]


def test_the_limits_of_a_sheet_are_checked_first():
    tall = Table(np.zeros((1_048_576, 1)))
    check_output("out.csv", tall)
    with pytest.raises(InputError, match="1,048,576 rows"):
        check_output("out.xlsx", tall)
    with pytest.raises(InputError, match="16,387 columns"):
        check_output("out.xlsx", Table([dict.fromkeys(range(16_382), 1)]))
    with pytest.raises(InputError, match=r"Cannot write a \.pdf"):
        check_output("out.pdf", tall)
