"""A total is known by its arithmetic, is left out of the fit alone, and is never dropped."""

import numpy as np
import polars as pl
import pytest

from kentroid import FitWarning, cluster
from kentroid.io import ReadOptions, Table
from kentroid.parsing.table import ParsedTable

HEADER = ["name", "people", "sales", "rate"]


def shops(count, seed=0):
    random = np.random.default_rng(seed)
    figures = zip(random.integers(150, 400, count), random.uniform(50, 900, count), random.uniform(5, 25, count))  # noqa: B905
    return [(f"Shop {i}", int(a), round(b, 2), round(c, 1)) for i, (a, b, c) in enumerate(figures)]


def total(label, rows):
    _, people, sales, rates = zip(*rows, strict=True)
    return label, sum(people), round(sum(sales), 2), round(np.average(rates, weights=people), 1)


def average(label, rows):
    return label, *(round(np.mean(column), 2) for column in list(zip(*rows, strict=True))[1:])


def save(rows, header=HEADER):
    with open("given.csv", "w") as file:
        file.writelines(",".join(map(str, row)) + "\n" for row in [header, *rows])
    return "given.csv"


def totals_in(rows, header=HEADER, **options):
    return ParsedTable(Table(save(rows, header), ReadOptions(**options))).totals.tolist()


@pytest.mark.parametrize("label", ["Total", "Jumlah", ""])
@pytest.mark.parametrize("count", [4, 200])
def test_a_last_total_needs_no_known_word(any_size, label, count):
    rows = shops(count)
    assert totals_in([*rows, total(label, rows)]) == [count]
    assert totals_in([*rows, total(label, rows)], keep_totals=True) == []


def test_a_total_on_top_and_an_average_below(any_size):
    rows = shops(100)
    assert totals_in([total("All", rows), *rows]) == [0]
    assert totals_in([*rows, total("Total", rows), average("Average", rows)]) == [100, 101]
    assert totals_in([*rows, average("Promedio", rows)]) == [100]


@pytest.mark.parametrize("label", ["Subtotal", "Region"])
def test_subtotals_at_every_level_and_any_size(any_size, label):
    rows, data, expected = [], [], []
    for country in range(3):
        first = len(data)
        for region in range(8):
            group = shops(3 + region, seed=10 * country + region)
            data += group
            rows += [*group, total(label, group)]
            expected.append(len(rows) - 1)
        rows.append(total(label, data[first:]))
        expected.append(len(rows) - 1)
    assert totals_in([*rows, total(label, data)]) == [*expected, len(rows)]


@pytest.mark.parametrize("name", ["Total", "Total Energies", "All-Star Auto", "Dim Sum Palace", "Average Joe's"])
@pytest.mark.parametrize("seed", range(5))
def test_a_word_alone_makes_no_total(name, seed):
    rows = shops(30, seed)
    assert totals_in([(name, *row[1:]) if i % 10 == 9 else row for i, row in enumerate(rows)]) == []


@pytest.mark.parametrize(
    "rows",
    [
        np.vstack([np.eye(6, dtype=int), np.ones(6, int)]),
        np.column_stack([2 ** np.arange(40), np.arange(40) % 3]),
        np.arange(1, 7)[:, None] * [10, 100],
        np.arange(1, 25)[:, None] * [1.25, 14.0625],
        np.array([[100, 120], [150, 130], [250, 250]]),
        np.array([[1, 1], [3, 3], [2, 2]]),
        np.array([[0, 0], [12.25, 7.75], [12.25, 7.75], [3.5, 9.25]]),
        np.random.default_rng(0).integers(1, 6, (2000, 12)),
        np.random.default_rng(0).poisson(0.3, (5000, 3)),
        np.random.default_rng(0).normal(size=(20_000, 2)).round(2),
        np.random.default_rng(0).lognormal(3, 3, (5000, 2)).round(2),
    ],
)
def test_rows_that_add_up_by_chance_are_data(rows):
    assert totals_in(rows, [f"q{i}" for i in range(rows.shape[1])]) == []


def test_a_total_stays_in_the_output_with_no_cluster(any_size):
    rows = shops(60)
    path = save([*rows[:30], total("Subtotal", rows[:30]), *rows[30:]])
    with pytest.warns(FitWarning, match=r"row 32.*keep_totals=True"):
        result = cluster(path, 2)
    assert np.flatnonzero(result.labels < 0).tolist() == [30]
    assert sum(map(len, result.groups())) == result.sizes.sum() == 60
    assert result.groups()[result.labels[60]]["name"][-1] == "Shop 59"
    written = pl.read_csv(result.write("out")[0])
    assert written.drop("cluster", "distance", "outlier", "segment", "confidence", strict=False).equals(
        pl.read_csv(path)
    )
    assert written["cluster"].fill_null(-1).to_list() == result.labels.tolist()
    with pytest.warns(FitWarning, match="totals"):
        assert (result.predict(path) == result.labels).all()
