"""Each guess about a page, with its hard side: a real row that looks like a header, units or a footnote."""

import pytest

BODY = "".join(f"Site {i},{i * 13 % 50 + 3}.5,{i * 731 % 4000 + 90}\n" for i in range(60))
GRID = "".join(f"r{i},{i % 7}.5,{i % 5}.1,{i % 3}.2,{i % 4}.7\n" for i in range(30))


@pytest.mark.parametrize("row", [",m,kg", "unit,cm,kg", ",(metres),[tonnes]", "text,°C,mg/l", ",metres,tonnes", ",%,%"])
def test_a_row_of_units_is_skipped_and_can_be_kept(read, row):
    text = f"site,depth,mass\n{row}\n{BODY}"
    found = read(text)
    assert (found.columns, len(found.rows)) == (["site", "depth", "mass"], 60)
    assert (found.decisions["units"].rows, found.decisions["units"].remedy.values) == ((2,), (1,))
    assert len(read(text, header=1).rows) == 61


@pytest.mark.parametrize("first", ["site", ""])
@pytest.mark.parametrize(
    "row",
    [
        "Quay,pending,pending",
        "Quay,lost,refused",
        "Quay,n/a,-",
        "Quay,,",
        ",tbc,tbc",
        "Quay,3.5 m,40 kg",
        "Quay,m,",
        "Quay,(D),(S)",
        "Quay,n/k,n/k",
        "Quay,<5%,>9%",
    ],
)
def test_a_first_row_with_words_for_values_is_data(read, first, row):
    found = read(f"{first},depth,mass\n{row}\n{BODY}")
    assert (found.columns[1:], len(found.rows), found.decisions) == (["depth", "mass"], 61, {})


@pytest.mark.parametrize(("row", "n_rows"), [("cm,kg", 3), ("lost,refused", 4)])
def test_a_table_with_no_labels_needs_true_units(read, row, n_rows):
    assert len(read(f"depth,mass\n{row}\n1,2\n3,5\n4,4\n").rows) == n_rows


def test_an_empty_line_after_every_row_sets_none_apart(read):
    assert len(read(f"site,depth,mass\n{BODY}Quay,,\n".replace("\n", "\n\n")).rows) == 61


def test_words_that_the_data_uses_are_no_units(read):
    assert len(read(f"site,depth,mass\n,low,high\n{BODY}Pier,low,55\n").rows) == 62


@pytest.mark.parametrize(("width", "n_rows"), [(5, 10), (12, 9)])
def test_only_a_long_row_of_different_words_is_a_second_header(read, width, n_rows):
    rows = [[f"A{j}" for j in range(width)], list("nopqruvwxyzb"[:width]), *([str(i)] * width for i in range(9))]
    found = read("".join(",".join([f"r{i}", *row]) + "\n" for i, row in enumerate(rows)))
    assert (found.columns[1], len(found.rows)) == ("A0", n_rows)


@pytest.mark.parametrize(
    ("first", "n_rows"),
    [("who,town,plan,Email", 20), ("Ann,Rome,gold,", 21), ("ann@example.org,Oslo,tin,", 21)],
)
def test_a_table_of_text_may_have_no_header(read, first, n_rows):
    body = "".join(
        f"p{i},{['Rome', 'Bonn'][i % 2]},{['gold', 'blue'][i % 3 > 0]},{'Email' * (i % 2)}\n" for i in range(20)
    )
    assert len(read(f"{first}\n{body}").rows) == n_rows


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Town,Rent,,Wage,\n,low,high,low,high", "Town|Rent low|Rent high|Wage low|Wage high"),
        (",Rent,,Wage,\nTown,low,high,low,high", "Town|Rent low|Rent high|Wage low|Wage high"),
        (",Rent,Rent,Wage,Wage\n,low,high,low,high", "column 1|Rent low|Rent high|Wage low|Wage high"),
        ("Town,Rent,,Wage,\n,2020,2021,2020,2021", "Town|Rent 2020|Rent 2021|Wage 2020|Wage 2021"),
        ("Town,2020,,2021,\n,low,high,low,high", "Town|2020 low|2020 high|2021 low|2021 high"),
        (",In,,Out,\nTown,pay,gifts,rent,food", "Town|In pay|In gifts|Out rent|Out food"),
        ("Town,Size,Rent,,\n,,low,mid,high", "Town|Size|Rent low|Rent mid|Rent high"),
        ("Our towns,,,,\nTown,Rent,,Wage,\n,low,high,low,high", "Town|Rent low|Rent high|Wage low|Wage high"),
        ("Printed,2024-01-31,,,\nTown,a,b,c,d", "Town|a|b|c|d"),
        (",,Our towns,,\nTown,a,b,c,d", "Town|a|b|c|d"),
        ("Our towns,,,,\nTown,a,a,b,b", "Town|a|a_2|b|b_2"),
        ("Town,a,b,c,d\n,m,m,kg,kg", "Town|a|b|c|d"),
    ],
)
def test_two_header_rows_are_joined_but_titles_are_not(read, header, names):
    found = read(f"{header}\n{GRID}")
    assert (found.columns, len(found.rows)) == (names.split("|"), 30)


def test_the_names_of_the_last_header_row_are_still_known(read):
    found = read(f"Town,Rent,,Wage,\n,low,high,low,high\n{GRID}")
    assert found.table.find(["low_2", "rent low"], "columns") == ["Wage low", "Rent low"]


@pytest.mark.parametrize("first", ["Quay,1987", "Quay,2020"])
def test_a_first_value_that_could_be_a_year_is_data(read, first):
    found = read(first + "\n" + "".join(f"Site {i},{i * 731 % 9000 + 90}\n" for i in range(60)))
    assert (len(found.rows), found.decisions["no_header"].remedy.values) == (61, (1,))


@pytest.mark.parametrize("header", ["site,2020,2021", "site,1990,2020", ",0,1"])
def test_numbers_can_be_headings_and_it_is_said(read, header):
    found = read(header + "\n" + "".join(f"Site {i},{i}.5,{i * 3}.5\n" for i in range(9)))
    assert (found.columns[1:], len(found.rows)) == (header.split(",")[1:], 9)
    assert found.decisions["numeric_header"].remedy.values == (0,)


def test_a_short_line_above_data_with_no_header_is_a_title(read):
    found = read("8,made in,haste\n" + "1.5,2,3,4,5,6,7\n2.5,1,1,3,9,0,2\n" * 4)
    assert (len(found.rows), found.decisions["titles"].rows) == (8, (1,))


@pytest.mark.parametrize(
    "ending",
    [
        "Quay,,",
        "Quay,NA,NA",
        "Dock: North,,",
        "* Quay,,",
        "\nQuay,,",
        ",did not attend,",
        "Quay,4,",
        "\nQuay,4,",
        "Total,1700,99000",
        "Note: new,1,2",
    ],
)
def test_a_last_row_that_could_be_data_is_kept(read, any_size, ending):
    found = read(f"site,depth,mass\n{BODY}{ending}\n")
    assert len(found.rows) == 61
    assert "footnotes" not in found.decisions


def test_a_footnote_is_recorded_without_its_text_and_can_be_kept(read, any_size):
    text = f"site,depth,mass\n{BODY}\nAsk Ann Lee,,\n"
    footnotes = read(text).decisions["footnotes"]
    assert (footnotes.rows, footnotes.example) == ((63,), "'Ask Ann Lee'")
    assert "Ann" not in footnotes.text(private=True)
    assert len(read(text, keep_totals=True).rows) == 61
