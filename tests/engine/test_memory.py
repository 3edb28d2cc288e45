"""Dense rows in memory, held to the naive reference with the screen that the engine picks."""

import numpy as np
import pytest
from conformance import Conformance, check_model, examples, problems
from hypothesis import given
from hypothesis import strategies as st

from kentroid import KMeans
from kentroid.sources.base import MemorySource


class TestMemory(Conformance):
    def source(self, X, weights, metric):
        return MemorySource.of(X, weights, metric, threads=2)


@examples(100)
@given(problems(), st.integers(1, 4))
def test_a_model_agrees_with_direct_distances(problem, count):
    check_model(problem, problem.X, count)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(("n", "d"), [(15, 3), (16, 8), (1000, 2), (3001, 11), (700, 70)])
def test_column_major_rows_give_the_same_bits(n, d, dtype):
    X = np.random.default_rng(n).normal(size=(n, d)).astype(dtype)
    expected = KMeans(5, random_state=0).fit(X)
    for columns in (
        np.asfortranarray(X),
        np.asfortranarray(X.repeat(2, axis=0))[::2],
        np.asfortranarray(X[::-1])[::-1],
    ):
        model = KMeans(5, random_state=0).fit(columns)
        assert (model.cluster_centers_ == expected.cluster_centers_).all()
        assert (model.predict(columns) == expected.labels_).all()
        assert (model.transform(columns) == expected.transform(X)).all()
