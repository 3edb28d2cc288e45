"""Which columns are clustered on, and which numbers stand for a missing value."""

import numpy as np
import polars as pl
import pytest

MEASURES = ["bill", "depth", "mass"]
RANDOM = np.random.default_rng(0)


@pytest.fixture
def birds(birds):
    return birds.drop("kind").sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("CustomerID", RANDOM.permutation(300) * 7),
        ("id_cliente", RANDOM.integers(1, 90, 300)),
        ("customerid", RANDOM.choice(9000, 300, replace=False) + 1000),
        ("Sample Number", RANDOM.integers(1, 150, 300)),
        ("__index_level_0__", RANDOM.permutation(900)[:300]),
        ("Código postal", RANDOM.choice([28001, 28004, 41001], 300)),
        ("year of birth", RANDOM.integers(1940, 2005, 300)),
        ("Patient", RANDOM.choice(["Aaa Bbb", "Ccc Ddd", "Eee Fff", "Ggg Hhh"], 300)),
        ("zip", RANDOM.integers(10_000, 10_050, 300)),
        ("thing", [str(10**19 + 977 * i) for i in range(300)]),
        ("thing", [f"{code:05}" for code in RANDOM.integers(1000, 30_000, 300)]),
        ("score", np.arange(1, 301)),
        ("thing", np.arange(300, 0, -1)),
        ("thing", RANDOM.permutation(300) + 5000),
        ("thing", 7100 + np.arange(300) // 3),
        ("thing", np.sort(RANDOM.choice([11, 35, 52], 300) * 10**6 + RANDOM.integers(0, 9000, 300))),
        ("thing", RANDOM.choice(900_000, 300, replace=False) + 100_000),
        ("thing", np.full(300, 4.5)),
        ("Vuosi", RANDOM.integers(2017, 2023, 300)),
        ("date", 2000 + np.arange(300) / 12),
        ("Month", RANDOM.integers(1, 13, 300)),
        ("Joined", RANDOM.normal(44_000, 200, 300).round()),
        ("Region", RANDOM.integers(1, 4, 300)),
        ("thing", np.where(np.arange(300) % 20, np.nan, RANDOM.random(300))),
    ],
)
def test_what_measures_nothing_is_set_aside(inspect, birds, name, values):
    table = birds.with_columns(pl.Series(name, values))
    found = inspect(table)
    assert found.used == MEASURES
    assert repr(name) in found.notes
    assert inspect(table, columns=[name, "bill"]).used == ["bill", name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("thing", RANDOM.choice(900_000, 300, replace=False)),
        ("Gaji", RANDOM.choice(60_000, 300, replace=False) + 30_000),
        ("Gaji", np.sort(RANDOM.integers(30_000, 90_000, 300))),
        ("thing", np.unique(RANDOM.normal(500_000, 90_000, 300).round())),
        ("thing", np.sort(RANDOM.random(300))),
        ("age", np.sort(RANDOM.integers(18, 80, 300))),
        ("number of visits", RANDOM.poisson(4, 300)),
        ("children_num", RANDOM.poisson(2, 300)),
        ("pop", (200_000 + RANDOM.normal(200, 30, 300).cumsum()).round()),
        ("paid", RANDOM.integers(0, 5000, 300)),
        ("lines of code", RANDOM.integers(20, 900, 300)),
        ("Year income", RANDOM.integers(33_000, 54_000, 300)),
        ("sku_count", RANDOM.integers(20, 60, 300)),
        ("zip_population", RANDOM.integers(2000, 60_000, 300)),
        ("hours_per_year", RANDOM.integers(1500, 2400, 300)),
        ("miles_to_date", RANDOM.normal(9000, 900, 300)),
        ("pupils_in_class", RANDOM.integers(18, 32, 300)),
        ("visits_store", RANDOM.integers(0, 6, 300)),
    ],
)
def test_a_measurement_is_kept_whatever_its_name(inspect, birds, name, values):
    assert inspect(birds.with_columns(pl.Series(name, values))).used == [*MEASURES, name]


def test_numbers_that_look_issued_are_kept_if_they_tell_of_the_others(inspect, birds):
    values = np.sort(RANDOM.choice(900_000, 300, replace=False) + 100_000)[birds["mass"].rank("ordinal") - 1]
    assert inspect(birds.with_columns(thing=values)).used == [*MEASURES, "thing"]


def test_sorted_labels_are_set_aside_or_pointed_out(inspect, birds):
    table = birds[MEASURES].with_columns(stars=np.repeat([1, 2, 3], 100))
    assert inspect(table).decisions["sorted_column"]["columns"] == ("stars",)
    assert inspect(table.write_csv(include_header=False)).used == ["column 1", "column 2", "column 3"]


@pytest.mark.parametrize(("length", "used"), [(2, MEASURES), (32, ["list"])])
def test_only_an_embedding_displaces_the_numbers(inspect, birds, length, used):
    assert inspect(birds.with_columns(list=RANDOM.random((300, length)))).used == used


def test_rows_that_repeat_by_an_entity_are_pointed_out(inspect, birds):
    found = inspect(birds.with_columns(firm=pl.Series([f"firm {i % 50}" for i in range(300)])))
    assert found.used == MEASURES
    assert "repeat by 'firm', about 6" in found.notes


def with_value(values, value, times=4):
    return np.append(values[times:], [value] * times)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (RANDOM.normal(18, 2, 300), -999),
        (RANDOM.normal(0, 8, 300), -999.9),
        (RANDOM.uniform(0, 5000, 300), -99),
        (RANDOM.integers(1, 6, 300), 99),
        (RANDOM.integers(18, 80, 300), 999),
    ],
)
def test_an_impossible_run_of_nines_is_missing(inspect, small_sample, values, code):
    name = "age" if code == 999 else "x"
    table = {name: with_value(np.tile(values, 4), code)}
    found = inspect(table)
    assert found.columns[name]["missing"] == found.decisions["missing_code"]["count"] == 4
    assert found.means[name] == pytest.approx(table[name][:-4].mean())
    assert inspect(table, missing=[]).columns[name]["missing"] == 0


def test_a_survey_may_have_several_codes(inspect):
    answers = with_value(with_value(RANDOM.integers(1, 6, 300), 98), 99)
    assert inspect({"x": answers}).columns["x"]["missing"] == 8


@pytest.mark.parametrize(
    ("values", "real"),
    [
        (RANDOM.choice([9.99, 19.99], 300), 99.99),
        (RANDOM.uniform(3, 12, 300), 99.99),
        (RANDOM.choice([9, 19, 29], 300), 999),
        (RANDOM.integers(10, 50, 300), 999),
        (RANDOM.integers(0, 15, 300), 99),
        (RANDOM.integers(18, 70, 300), 99),
        (RANDOM.uniform(20, 3000, 300), -200),
        (RANDOM.uniform(20, 60, 300), -200),
        (RANDOM.uniform(-900, 3000, 300), -999),
        (RANDOM.integers(0, 40, 300), -1),
    ],
)
def test_a_real_value_that_looks_like_a_code_is_kept(inspect, values, real):
    table = {"x": with_value(values, real)}
    assert inspect(table).means["x"] == pytest.approx(table["x"].mean())


@pytest.mark.parametrize(("code", "low", "missing"), [(-200, 1, 4), (-1, 1, 4), (255, 1, 4), (-1, 0, 0), (0, 50, 0)])
def test_an_odd_value_is_missing_if_it_stands_apart_in_several_columns(inspect, code, low, missing):
    table = {name: with_value(RANDOM.integers(low, low + 5, 300), code) for name in "abc"}
    assert [column["missing"] for column in inspect(table).columns.values()] == [missing] * 3
