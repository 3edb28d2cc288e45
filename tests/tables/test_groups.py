"""The statistics of a log's rows by key, against plain Python."""

import math
from collections import Counter

import numpy as np
import polars as pl
import pytest

from kentroid.aggregation.groups import Groups
from kentroid.parsing.dictionary import Dictionary


@pytest.mark.parametrize(
    ("cells", "keys", "sizes"),
    [
        ([" b", "a", None, "b ", "n/a", "", "A"], ["b", "a", "A"], [2, 1, 1]),
        ([3, None, 1, 3], [3, 1], [2, 1]),
        ([2.5, math.nan, None, 2.5, 1.0], [2.5, 1.0], [2, 1]),
        (["-", None], [], []),
    ],
)
def test_keys_come_in_order_without_padding_or_missing_values(cells, keys, sizes):
    groups = Groups(pl.Series(cells))
    assert (groups.keys.to_list(), groups.sizes.tolist()) == (keys, sizes)


@pytest.mark.parametrize(("n_keys", "n_answers"), [(10, 3), (150, 2), (150, 40)])
def test_each_statistic(n_keys, n_answers):
    rng = np.random.default_rng(0)
    keys = rng.integers(n_keys, size=400)
    values = np.where(rng.random(400) < 0.3, np.nan, rng.normal(0, 100, 400).round(2))
    codes = np.where(np.isnan(values), n_answers, rng.integers(n_answers, size=400))
    groups = Groups(pl.Series(keys))
    modes = groups.mode(Dictionary(pl.Series(range(n_answers)), codes))
    found = zip(groups.count(values), groups.total(values), groups.maximum(values), modes, strict=True)
    for key, (count, total, maximum, mode) in zip(groups.keys, found, strict=True):
        rows = (keys == key) & ~np.isnan(values)
        assert count == rows.sum()
        if count:
            assert (total, maximum) == (round(math.fsum(values[rows]), 2), values[rows].max())
            assert mode == Counter(sorted(codes[rows])).most_common(1)[0][0]
        else:
            assert np.isnan([total, maximum]).all()
            assert mode is None


def test_totals_are_those_of_decimal_arithmetic():
    amounts = np.array([19.99, 5.01, -25, 12_345_678_901.23, 0.01, 0.02, 0.1, 0.2, 0, 1e-30, 0, 0, 1e17, 1e17, 0])
    totals = Groups(pl.Series(np.arange(15) // 3)).total(amounts)
    assert list(map(repr, totals.tolist())) == ["0.0", "12345678901.26", "0.3", "1e-30", "2e+17"]
