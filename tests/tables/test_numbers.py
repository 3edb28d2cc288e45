"""Cells become the numbers that they spell, whatever the size of the file."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kentroid import InputError
from kentroid.io import Table
from kentroid.parsing.dates import date_orders, read_dates
from kentroid.parsing.table import ParsedTable
from kentroid.text import date_text

NAN = float("nan")
SPEND = [1234.5, 99.25, -15.0, 20500.75, 310.5, 7.0, 4400.25, 61.5]
quick = settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


def csv(delimiter=",", **columns):
    return pl.DataFrame({name: list(map(str, cells)) for name, cells in columns.items()}).write_csv(separator=delimiter)


def read(cells, delimiter=",", copies=1, **others):
    """The numbers in a column x of a CSV; None if it is not taken for numbers."""
    columns = {name: list(column) * copies for name, column in {"x": cells, **others}.items()}
    with open("given.csv", "w", encoding="utf-8") as file:
        file.write(csv(delimiter, name=[f"row {chr(97 + i % 26)}" for i in range(len(columns["x"]))], **columns))
    table = ParsedTable(Table("given.csv"))
    if table.formats["x"].kind != "number":
        return None
    values = np.concatenate([batch.values("x", table.formats["x"].conventions) for batch in table.batches("", ["x"])])
    return values[-len(cells) :].tolist()


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("delimiter", "spell"),
    [
        (";", lambda value: str(value).replace(".", ",")),
        (";", lambda value: german(value) + " €"),
        (",", german),
        (";", lambda value: german(value).replace(".", "\u202f")),
        (";", lambda value: f"CHF {value:,}".replace(",", "'")),
        (",", lambda value: f"${value:,.2f} "),
        (",", lambda value: f"({-value})" if value < 0 else f"{value:,}"),
        (",", lambda value: f"{value:.8E}"),
        (",", lambda value: f"{value} kg".replace("-", "\u2212")),
    ],
)
def test_every_spelling_gives_the_same_numbers(any_size, delimiter, spell):
    assert read(list(map(spell, SPEND)), delimiter, copies=20) == SPEND


@quick
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=3),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from("$€ "),
)
def test_any_amounts_are_read_back(cents, marks, sign):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) + sign for amount in cents]
    with open("given.csv", "w", encoding="utf-8") as file:
        file.write(csv(";", x=cells, y=["a"] * len(cells)))
    table = ParsedTable(Table("given.csv"))
    kept = np.delete(np.array(cents) / 100, table.totals)
    assert table.sample.column("x").figures.tolist() == kept.tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0 - Never", "3", "7", "10 - Always"], [0, 3, 7, 10]),
        (["1 = Poor", "2 = Fair", "3 = Good"], [1, 2, 3]),
        (["1. Poor", "2. Fair", "3. Good"], [1, 2, 3]),
        (["1", "2", "3", "5+"], [1, 2, 3, 5]),
        (["1", "2", "3", "4 or more"], [1, 2, 3, 4]),
        (["4.5", "<0.5", "about 7", "9", "2", "Good (4)", "1"], [4.5, 0.5, 7, 9, 2, 4, 1]),
        (["41.2 b", "39.3 e", "40.5 p", "38.1 e", "37.7 b"], [41.2, 39.3, 40.5, 38.1, 37.7]),
        (["1 year", "2 years", "5 years"], [1, 2, 5]),
        (["2.50° S", "1.25° N", "3° S"], [-2.5, 1.25, -3]),
        (["69.80 W", "12.25 E", "3.11 W"], [-69.8, 12.25, -3.11]),
        (["60 W", "61.08 W", "100 W"], [60, 61.08, 100]),
        (["2700K", "4000K", "6500K"], [2700, 4000, 6500]),
        (["12", "12B", "14", "15"], [12, 12, 14, 15]),
        (["$540k", "$1.2m", "$2B"], [540e3, 1.2e6, 2e9]),
        (["$850K", "$1.2M", "$1.250M", "$900"], [850e3, 1.2e6, 1.25e6, 900]),
    ],
)
def test_a_number_with_a_word_attached_is_that_number(any_size, cells, expected):
    assert read(cells, copies=40) == pytest.approx(expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["Shop 1", "Shop 2", "Shop 3"],
        ["500 g", "250 g", "1.2 kg", "2 kg"],
        ["128 GB", "256 GB", "1 TB"],
        ["12A", "14A", "12C", "15C"],
        ["0", "0", "1-2", "3-5", "6+", "0"],
        ["<=50K", ">50K"],
        [f"{i} {letter}{letter}wood Street" for i, letter in enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghij", 3)],
    ],
)
def test_texts_that_only_contain_a_number_stay_text(any_size, cells):
    assert read(cells, copies=20) is None


@pytest.mark.parametrize("blank", ["", "NA", "n/a", "#DIV/0!", "#N/A", "-", "null", "?", "inf", "ask Ann"])
def test_a_cell_with_no_number_is_missing(blank):
    assert read([*SPEND, blank, 5]) == pytest.approx([*SPEND, NAN, 5], nan_ok=True)


@pytest.mark.parametrize(
    ("cells", "meaning"),
    [
        (["1", "2", "None", "3"], 0),
        (["840", "1020", "-", "990"], 0),
        (["$840", "$1020", "$ -", *["$990", "$700"] * 2], 0),
        (["$340,000", "$520,000", "-", *["$290,000", "$410,000"] * 10], NAN),
        (["1", "5", "-", *["2", "4"] * 10], NAN),
        (["72", "180", "-", "95", "110", "130"], NAN),
        (["0", "2", "None", "3"], NAN),
        (["-4", "2", "-", "3"], NAN),
        (["31", "62", "-", *["45", "23"] * 10], NAN),
    ],
)
def test_a_dash_is_zero_only_in_a_count_or_an_amount_that_has_no_zero(any_size, cells, meaning):
    assert read(cells, copies=30)[2] == pytest.approx(meaning, nan_ok=True)


def test_dashes_can_be_declared_missing(inspect):
    table = {"children": ["1", "2", "-", "3"] * 10}
    assert (inspect(table).means["children"], inspect(table, missing=["-"]).means["children"]) == (1.5, 2)


def test_a_late_zero_counts_as_an_early_one_does(small_sample):
    assert np.isnan(read(["None", *["1", "2", "3"] * 2000, "0"])[0])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["58%", "7.5%", "120%"], [0.58, 0.075, 1.2]),
        (["58%", "0.58", "0.1", "10%"], [0.58, 0.58, 0.1, 0.1]),
        (["58%", "61", "12%", "9"], [58, 61, 12, 9]),
    ],
)
def test_a_share_is_the_same_number_however_it_is_spelt(any_size, cells, expected):
    assert read(cells, copies=40) == pytest.approx(expected)


def test_a_list_of_options_does_not_set_the_decimal_mark(any_size):
    tags = ["1,2", "3", "4,1"]
    assert read(["53.890", "48.669", "52.640"], copies=60, tags=tags) == [53.89, 48.669, 52.64]
    assert read(["58,451", "43,572", "75,098"], copies=60, tags=tags) == [58451, 43572, 75098]
    assert read(tags, copies=60) is None


def test_a_column_is_decided_by_its_own_cells_before_the_others(any_size):
    commas = ["0,25", "10,5", "3,75"]
    assert read(["1.234", "2.500", "7.5"], ";", copies=60, other=commas) == [1.234, 2.5, 7.5]
    assert read(["1.234", "2.500", "7"], ";", copies=60, other=commas) == [1234, 2500, 7]


def test_numbers_under_a_thousand_show_that_the_mark_separates_thousands(any_size):
    assert read(["45.296", "730", "1.125", "450"], copies=30) == [45296, 730, 1125, 450]


def test_the_last_cell_of_a_file_can_settle_the_first(small_batches):
    assert read([*["1.234", "2.500"] * 400, "1.000.000"], ";")[:2] == [1234, 2500]


def test_an_ambiguous_mark_is_refused_until_it_is_named(inspect):
    text = "a;b\n1.234;5\n2.500;6\n3.750;9\n"
    with pytest.raises(InputError, match=r"'a', 1\.234 .*decimal=','"):
        inspect(text)
    assert inspect(text, decimal=",").means["a"] == pytest.approx(7484 / 3)
    assert inspect(text, decimal=".").means["a"] == pytest.approx(7.484 / 3)
    assert inspect(text, exclude="a").used == ["b"]


def test_each_file_has_its_own_decimal_mark(inspect, birds):
    birds[:100].write_csv("a.csv", float_precision=3)
    birds[100:].with_columns(pl.col("bill") + 0.0625).write_csv("b.csv", separator=";", decimal_comma=True)
    assert inspect(["a.csv", "b.csv"]).means["bill"] == pytest.approx(birds["bill"].mean() + 0.0625 * 2 / 3)


def test_a_column_is_judged_on_the_whole_file(inspect, small_batches):
    rows = [f"{i % 7},{i % 11 if i < 400 else 'ab' + str(i)},{'' if i < 900 else i % 5 + 0.5}" for i in range(1000)]
    found = inspect("a,b,c\n" + "\n".join(rows))
    assert [column["kind"] for column in found.columns.values()] == ["number", "text", "number"]
    assert (found.columns["c"]["missing"], found.means["c"]) == (900, 2.5)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y 03:30 PM"])
def test_dates(form):
    cells = pl.Series([day.strftime(form) for day in (date(2021, 3, 4), date(2021, 12, 25))])
    (order,) = date_orders(cells)
    assert list(map(date_text, read_dates(cells, order))) == ["2021-03-04", "2021-12-25"]
