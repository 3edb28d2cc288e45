"""Random tables come back whole, and random bytes end in a table or an `InputError`.

KENTROID_FUZZ sets the number of examples.
"""

import csv
import json
import os
import random
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from kentroid import InputError
from kentroid.io import csv_plain, csv_records

N_EXAMPLES = int(os.environ.get("KENTROID_FUZZ", "30"))
seeded = settings(max_examples=N_EXAMPLES, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

AWKWARD = [
    "Total", "All ages", "Source: us", "TBD", "NA", "kg", "(cm)", "007", "1,234", "1.10", "2020", "a;b", "a,b", "a\tb",
    "a|b", '"', '""', '"a" b', '5"', "two\nlines", "cr\r\nlf", " padded ", "Zoë", "東京", "+44 20 7946", "@ann", "*",
    "^a$", "<r>x</r>", "#N/A", "sep=;", "\ufeffmark",
]  # fmt: skip
HEADINGS = [
    "id",
    "Income, net",
    'say "hi"',
    "two\nlines",
    "^a$",
    "*",
    "Größe",
    "a;b",
    "%",
    "+/-",
    "cluster",
    "a.b",
    "x",
]
texts = st.sampled_from(AWKWARD) | st.text("abcXYZ é,;\"'\n", min_size=1, max_size=5).filter(str.strip)
numbers = st.integers(-(10**9), 10**9) | st.floats(-1e12, 1e12).map(lambda value: value + 0.0)


@st.composite
def tables(draw):
    """Headings and rows. One column of numbers is complete; other cells may be missing."""
    headings = draw(st.lists(st.sampled_from(HEADINGS), min_size=2, max_size=5, unique=True))
    others = [draw(st.sampled_from([texts, numbers])) | st.none() for _ in headings[1:]]
    kinds = draw(st.permutations([numbers, *others]))
    return headings, draw(st.lists(st.tuples(*kinds), min_size=3, max_size=25))


def save(path, headings, rows):
    if path.suffix in (".csv", ".tsv", ".txt"):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=DELIMITERS[path.suffix]).writerows([headings, *rows])
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(dict(zip(headings, row, strict=True))) + "\n" for row in rows))
    elif path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), names=headings), path)
    else:
        with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for position, row in enumerate([headings, *rows]):
                for column, cell in enumerate(row):
                    if cell is not None:
                        (sheet.write_string if isinstance(cell, str) else sheet.write_number)(position, column, cell)


def load(path):
    """The heading and the cells, by a library other than the one under test where there is one."""
    if path.suffix in DELIMITERS:
        with path.open(newline="", encoding="utf-8") as file:
            return [[cell or None for cell in row] for row in csv.reader(file, delimiter=DELIMITERS[path.suffix])]
    if path.suffix == ".xlsx":
        return (
            CalamineWorkbook.from_path(path)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python(empty_as_none=True)
        )
    if path.suffix == ".jsonl":
        records = list(map(json.loads, path.read_text("utf-8").split("\n")[:-1]))
    else:
        import pyarrow.parquet as pq

        records = pq.read_table(path).to_pylist()
    return [list(records[0]), *(list(record.values()) for record in records)]


DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ";"}


@pytest.mark.parametrize("suffix", [*DELIMITERS, ".xlsx", ".parquet", ".jsonl"])
@seeded
@given(table=tables())
def test_every_row_and_cell_comes_back(read, write, small_batches, suffix, table):
    source = Path("given" + suffix)
    save(source, *table)
    expected = load(source)
    found = read(source)
    assert list(found.table.headings.values()) == table[0]
    assert list(map(list, found.rows)) == expected[1:]
    write(found.table, "out" + suffix)
    output = load(Path("out" + suffix))
    assert [row[:-1] for row in output] == expected
    assert [int(row[-1]) for row in output[1:]] == list(range(len(table[1])))


def survives(read, write, path):
    """Whether a file is read. One that is must give a label to each of its rows, in every format."""
    try:
        found = read(path)
        lengths = [len(batch) for batch in found.table.batches([])]
    except InputError:
        return False
    assert lengths == [len(batch) for batch in found.table.batches()]
    for name in ("out.csv", "out.parquet", "out.jsonl"):
        write(found.table, name)
    assert pl.read_parquet("out.parquet")[:, -1].to_list() == list(range(len(found.rows)))
    return True


ODD = [*AWKWARD, "", " ", "-", "1e308", "-1e308", "inf", "=1", "\n", "\r", "\0", "٣", "0", "1", "2021", "1.5"]


def random_page(rng):
    width = rng.randint(1, 5)
    rows = [
        [rng.choice([rng.choice(ODD), str(rng.randint(-9, 99))]) for _ in range(width)]
        for _ in range(rng.randint(1, 14))
    ]
    if rng.random() < 0.5:
        rows = [['"' + cell.replace('"', '""') + '"' for cell in row] for row in rows]
    text = rng.choice(["\n", "\r\n", "\r"]).join(map(rng.choice(",;\t ").join, rows))
    return text.encode(rng.choice(["utf-8", "utf-16", "cp1252"]), "replace")


def random_bytes(rng):
    return bytes(rng.choices(rng.choice([range(256), b'1122,,;."\r\n\n a']), k=rng.randint(0, 60)))


def random_json(rng):
    values = [None, True, 1, 2.5, 10**30, float("nan"), "a", "\ud800", [], [1, 2], [1, "a"], [[1]], {}, {"a": 1}]
    keys = ["a", "b", "", "*", "^a$"]
    records = [
        {key: rng.choice(values) for key in rng.sample(keys, rng.randint(0, 3))} for _ in range(rng.randint(1, 5))
    ]
    return "\n".join(map(json.dumps, records)).encode()


@pytest.mark.parametrize(("make", "least_read"), [(random_page, 0.5), (random_bytes, 0.2), (random_json, 0.8)])
def test_any_text_is_read_or_refused(read, write, any_size, make, least_read):
    outcomes = Counter()
    for seed in range(2 * N_EXAMPLES):
        Path("fuzz").write_bytes(make(random.Random(seed)))
        outcomes[survives(read, write, Path("fuzz"))] += 1
    assert outcomes[True] >= least_read * outcomes.total()


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_a_damaged_file_is_read_or_refused(read, write, suffix):
    path = Path("given" + suffix)
    save(path, ["name", "x"], [(f"row {i}", i / 7) for i in range(40)])
    content = path.read_bytes()
    outcomes = set()
    for seed in range(2 * N_EXAMPLES):
        rng = random.Random(seed)
        damaged = bytearray(content)
        damaged[rng.randrange(5, len(content))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        outcomes.add(survives(read, write, path))
    assert outcomes == {True, False}


PLAIN_CELLS = ["1", "2.5", "ab", "é", "", " ", '"a"', '""', '" "', '"a,b"', '"a""b"', 'a"', '"', "\r", "x^", "\ufeffa"]


@pytest.mark.parametrize("seed", range(4))
def test_plain_blocks_read_as_any_others_do(read, small_batches, monkeypatch, seed):
    rng = random.Random(seed)
    counts = []

    def outcome(text, count_plain_rows):
        monkeypatch.setattr(csv_records, "count_plain_rows", count_plain_rows)
        try:
            found = read(text, header=1, separator=",", encoding="utf-8")
        except InputError as error:
            return str(error)
        return found.rows, found.lines, found.decisions

    def counting(*arguments):
        counts.append(csv_plain.count_plain_rows(*arguments))
        return counts[-1]

    monkeypatch.setattr(csv_plain, "_PIECE_BYTES", 40)
    for _ in range(25):
        cells = ["7"] * 4 + rng.sample(PLAIN_CELLS, 2)
        rows = [",".join(rng.choices(cells, k=3 - (rng.random() < 0.01))) for _ in range(50)]
        text = rng.choice(["\n", "\r\n"]).join(["a,b,c", *rows, ""])
        assert outcome(text, counting) == outcome(text, lambda *_: 0)
    assert 0 < counts.count(0) < len(counts)
